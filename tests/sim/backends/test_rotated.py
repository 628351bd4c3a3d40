"""An engine that sees the scene rotated gives the same run, in the scenario's own axes."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.sim.backends import BACKENDS
from linkwright.sim.backends.rotated import rotated_backend
from linkwright.sim.run import simulate_on
from linkwright.sim.stability import stable_grid
from linkwright.trajectory.record import ARRAYS

pytestmark = pytest.mark.parametrize("backend", [load() for load in BACKENDS.values()], ids=list(BACKENDS))


def assert_same_when_rotated(scenario, backend, tolerance):
    grid = stable_grid(scenario)
    plain, rotated = simulate_on(grid, backend), simulate_on(grid, rotated_backend(backend, 0.5))
    assert not np.array_equal(plain.xyz, rotated.xyz)
    pairs = {name: (getattr(plain, name), getattr(rotated, name)) for name in ARRAYS if name != "quaternion"}
    pairs |= {name: (values, rotated.channels[name]) for name, values in plain.channels.items()}
    pairs["rpy"] = plain.rpy, rotated.rpy
    pairs["ground"] = plain.contact_force("ground").mean(axis=0), rotated.contact_force("ground").mean(axis=0)
    for name, (expected, got) in pairs.items():
        if "quaternion" not in name:
            scale = max(1.0, np.abs(expected).max(initial=0.0))
            np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * scale, err_msg=name)
    return rotated


def test_wind_loads_and_slanting_gravity(backend):
    keys = {
        "duration": 0.05,
        "start.rpy": [0.2, -0.3, 1.0],
        "start.xyz": [1, 2, 3],
        "world.wind": [0.1, 0.2, 0],
        "world.gravity": [0.1, 0, -0.2],
    }
    swimmer = lw.load("purcell-swimmer", keys)
    link = swimmer.robot.link_names[1]
    loads = [{"link": link, "force": [0.01, 0, 0]}, {"link": link, "force": [0, 0.02, 0], "start": 0.01, "stop": 0.03}]
    assert_same_when_rotated(lw.load(swimmer, {"loads": loads}), backend, 1e-9)


def test_wheels_on_a_slope(backend):
    keys = {"duration": 0.1, "start.rpy": [0, 0, 0.3], "world.terrain": {"kind": "slope", "angle": 0.1, "heading": 1}}
    assert_same_when_rotated(lw.load("chaplygin-sleigh", keys), backend, 1e-3)


@pytest.mark.parametrize(
    "terrain",
    [
        {"kind": "stairs", "rise": 0.1, "run": 0.3, "start": 0.5, "heading": 0.2},
        {"kind": "heightmap", "heights": [[0.1, 0.4], [0.3, 0.6]], "size": [2, 2], "xy": [1.5, 0.8]},
    ],
    ids=lambda terrain: terrain["kind"],
)
def test_terrain_objects_and_rays(shop, backend, terrain):
    keys = {
        "duration": 0.1,
        "start.xyz": [1.2, 0.3],
        "links.ball.friction": 0,
        "start.velocity": [0.01, 0.02, 0],
        "world.terrain": terrain,
        "world.objects": [
            {"name": "wall", "box": [0.2, 1, 2], "xyz": [2, 0.3, 1], "rpy": [0, 0, 0.4]},
            {"name": "stone", "sphere": 0.05, "xyz": [1, 1, 2], "mass": 1, "velocity": [1, 0, 0]},
        ],
        "sensors.ahead": {"kind": "range", "link": "ball", "max_range": 3},
    }
    ball = shop.load([shop.link("ball", shape='<sphere radius="0.05"/>')], keys)
    run = assert_same_when_rotated(ball, backend, 2e-3)
    assert run.contacts.on("ball", "ground") and run.channels["sensors.ahead"].max() < 1
