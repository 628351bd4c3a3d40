"""Robots that stand on light, prescribed legs."""

import numpy as np
import pytest

import linkwright as lw


@pytest.mark.parametrize("objects", [[], [{"name": "far", "sphere": 0.1, "xyz": [5, 5], "mass": 1}]])
def test_rigid_legs_on_a_slope_stick_and_do_not_push_against_each_other(objects):
    slope = {"kind": "slope", "angle": 0.2, "heading": 1.0}
    run = lw.simulate(lw.load("simian-reach", {"duration": 0.6, "world.terrain": slope, "world.objects": objects}))
    assert {event.kind for event in run.events} <= {"lift", "remark"}  # that the reach is unfinished
    assert run.channels["foot_slip"].sum(axis=0).max() * 0.01 < 1e-4

    forces, mass = run.channels["foot_force"], run.robot.mass
    acceleration = np.diff(run.centre_of_mass, 2, axis=0) / 0.01**2
    assert forces.sum(axis=1)[1:-1] == pytest.approx(mass * (acceleration + np.array([0, 0, 9.81])), abs=1.0)
    normal = run.scenario.environment.ground.axes[:, 2]
    friction = np.linalg.norm(forces - (forces @ normal)[..., None] * normal, axis=2)
    assert np.median(friction.sum(axis=1)) < 1.2 * mass * 9.81 * np.sin(0.2)


def test_rigid_legs_slide_down_a_slope_that_is_too_steep():
    still = {"kind": "sine", "amplitude": [0.0] * 28, "offset": lw.load("simian-reach").start.positions.tolist()}
    keys = {"duration": 0.3, "engine.time_step": 0.002, "parameters.friction": 0.1, "controller": still}
    keys |= {"world.terrain": {"kind": "slope", "angle": 0.2, "heading": 1.0}}
    run = lw.simulate(lw.load("simian-reach", keys | {"start": None}))
    exact = 9.81 * (np.sin(0.2) - 0.1 * np.cos(0.2)) * 0.3**2 / 2
    has_warned = any(event.kind in ("unconverged", "unresolved") for event in run.events)
    assert np.linalg.norm(run.displacement) == pytest.approx(exact, rel=0.1 if has_warned else 0.02)


def test_a_foot_stays_on_a_stair_that_it_only_just_touches(shop):
    """A hop of a hundredth of a millimetre must not let it fall through a whole step of free fall."""
    foot = shop.tag("foot", "ball", forward=1, backward=1, sideways=1)
    stairs = {"kind": "stairs", "rise": 0.1, "run": 1.0, "start": -0.5, "heading": 0.4}
    keys = {"duration": 0.1, "engine.time_step": 0.01, "world.terrain": stairs, "start.xyz": [0, 0, 0.15001]}
    assert lw.simulate(shop.load([shop.link("ball"), foot], keys)).xyz[:, 2].min() > 0.15 - 1e-5


def splits(shop, friction, spin):
    """Two legs slide apart at 2 cm/s each, under a trunk that carries a spinning rotor."""
    parts = [shop.link("trunk", 10.0), shop.link("rotor", 0.05, (1e-5,) * 3), shop.joint("spin", "trunk", "rotor")]
    for name, side in (("left", 1), ("right", -1)):
        limit = '<limit lower="-1" upper="1" effort="0" velocity="0"/>'
        parts.append(shop.link(name, 0.01, (1e-6,) * 3))
        parts.append(shop.joint(name, "trunk", name, "prismatic", (0, 0.3 * side, -0.1), (0, side, 0), limit))
        grips = dict.fromkeys(("forward", "backward", "sideways"), friction)
        parts += [shop.tag("foot", name, (x, 0, 0), **grips) for x in (-0.3, 0.3)]
    controller = {
        "kind": "step",
        "drive": "velocity",
        "joints": ["spin", "left", "right"],
        "target": [spin, 0.02, 0.02],
    }
    return shop.load(parts, {"duration": 0.5, "engine.time_step": 0.005, "controller": controller})


@pytest.mark.parametrize("spin", [0, 60])
def test_feet_that_must_slide_have_all_their_friction_whatever_else_moves(shop, spin):
    run = lw.simulate(splits(shop, 0.3, spin))
    effort = run.efforts[-20:, run.joints.index("left")].mean()
    assert effort == pytest.approx(0.3 * 9.81 * run.robot.mass / 2, rel=0.02)
