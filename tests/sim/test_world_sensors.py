"""Contact and range sensors, against weights and distances that geometry gives."""

from math import cos, pi, sin, tan

import numpy as np
import pytest
from engines import in_every_engine

import linkwright as lw

pytestmark = in_every_engine

G = 9.81


def last(scenario, name):
    return lw.simulate(scenario).channels[f"sensors.{name}"][-1]


def test_contact_sensors_share_the_weight_by_the_lever_rule(shop):
    parts = [shop.link("body", 6.0, xyz=(0.25, 0, 0))]
    feet = {"front": (0.5, 0, 0), "left": (-0.5, 0.3, 0), "right": (-0.5, -0.3, 0), "raised": (0, 0, 0.2)}
    for name, xyz in feet.items():
        parts.append(shop.link(name, 0.0, (0, 0, 0), shape='<sphere radius="0.05"/>'))
        parts.append(shop.joint(f"to_{name}", "body", name, "fixed", xyz))
    pads = {"kind": "contact", "links": list(feet)}
    sensors = {"pads": pads, "switches": pads | {"threshold": 10, "noise": 0.1}}
    run = lw.simulate(shop.load(parts, {"sensors": sensors, "duration": 0.2, "start.rpy": [0, 0, 0.8]}))
    assert run.channels["sensors.pads"][0].tolist() == [0, 0, 0, 0]
    assert run.channels["sensors.pads"][-1] == pytest.approx(6 * G * np.array([0.75, 0.125, 0.125, 0]), rel=0.01)
    assert run.channels["sensors.switches"][-1].tolist() == [1, 0, 0, 0]


def test_a_contact_sensor_on_wheels_leaves_friction_out(shop):
    keys = {"world.gravity": [0, 2, -5], "duration": 0.05, "sensors.load": {"kind": "contact", "links": ["cart"]}}
    assert last(shop.cart(keys), "load") == pytest.approx([2 * 5], rel=1e-3)


def test_a_contact_sensor_can_feel_one_body_alone(shop):
    crate = {"name": "crate", "box": [0.1, 0.1, 0.1], "xyz": [0, 0, 0.15], "mass": 2.0}
    pad = {"kind": "contact", "links": ["tray"]}
    sensors = {"all": pad, "crate": pad | {"other": "crate"}, "ground": pad | {"other": "ground"}}
    keys = {"world.objects": [crate], "sensors": sensors, "duration": 0.3}
    run = lw.simulate(shop.load([shop.link("tray", shape='<box size="0.4 0.4 0.1"/>')], keys))
    forces = [run.channels[f"sensors.{name}"][-1, 0] for name in sensors]
    assert forces == pytest.approx([5 * G, 2 * G, 3 * G], rel=0.01)


@pytest.mark.parametrize(("heading", "size"), [(0, 1), (pi / 4, 0.01), (2.2, 30)])
def test_a_fan_measures_a_wall_through_the_robot(shop, heading, size):
    ahead = np.array([cos(heading), sin(heading), 0])
    wall = {"name": "wall", "box": size * np.array([0.2, 20, 4]), "xyz": 2.1 * size * ahead, "rpy": [0, 0, heading]}
    fan = {
        "kind": "range",
        "xyz": [-0.5 * size, 0, 0],
        "rpy": [0, 0, 0.2],
        "rays": 5,
        "fov": 2.0,
        "max_range": 5 * size,
    }
    keys = {"world.base": "fixed", "world.objects": [wall], "start.xyz": [0, 0, size], "start.rpy": [0, 0, heading]}
    body = shop.link("body", 1.0, [0.1 * size**2] * 3, shape=f'<sphere radius="{0.2 * size}"/>')
    reading = last(shop.load([body], keys | {"sensors.fan": fan, "duration": 0.001}), "fan")
    assert reading / size == pytest.approx([*(2.5 / np.cos([-0.8, -0.3, 0.2, 0.7])), 5], rel=1e-3)


def test_an_altimeter_follows_a_fall_onto_a_slope(shop):
    beams = {"kind": "range", "directions": [[0, 0, -2], [0, 0, 1]], "max_range": 4}
    keys = {"world.terrain": {"kind": "slope", "angle": 0.3, "heading": 1.0}, "start.xyz": [1, 2, 3], "duration": 0.2}
    keys |= {"sensors": {"exact": beams, "noisy": beams | {"noise": 0.01}}}
    run = lw.simulate(shop.load([shop.link("body", shape='<sphere radius="0.1"/>')], keys))
    exact, noisy = run.channels["sensors.exact"], run.channels["sensors.noisy"]
    assert exact[:, 0] == pytest.approx(3 - G * run.time**2 / 2 - tan(0.3) * (cos(1) + 2 * sin(1)), rel=1e-3)
    assert (noisy - exact)[:, 0].std() == pytest.approx(0.01, rel=0.15)
    assert (noisy[:, 1] == 4).all()


def test_rays_find_each_stair(shop):
    stairs = {"kind": "stairs", "rise": 0.1, "run": 0.3, "steps": 3, "start": 1.0}
    treads = np.array([[0.5, 0, -2], [1.15, 0, -1.9], [1.45, 0, -1.8], [3, 0, -1.7]])
    keys = {"world.base": "fixed", "world.terrain": stairs, "start.xyz": [0, 0, 2], "duration": 0.001}
    reading = last(shop.load([shop.link("body")], keys | {"sensors.s": {"kind": "range", "directions": treads}}), "s")
    assert reading == pytest.approx(np.linalg.norm(treads, axis=1), rel=1e-3)
