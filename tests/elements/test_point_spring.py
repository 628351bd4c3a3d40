"""The spring between two points, in both solvers, against the damped oscillator and the balance of energy."""

import numpy as np
import pytest
from conftest import attributes
from engines import in_every_engine

import linkwright as lw
from linkwright.analysis.energy import mechanical_energy

pytestmark = in_every_engine


def spring(**values):
    ends = {"link": "a", "xyz": (0, 0, 0), "to_link": "b", "to_xyz": (0, 0, 0)}
    return f"<linkwright><spring {attributes(**ends | values)}/></linkwright>"


def slider(shop, tag, settings=None):
    """Masses of 2 and 3 kg on one line, in space."""
    parts = [
        shop.link("a", 2.0),
        shop.link("b", 3.0),
        shop.joint("j", "a", "b", "prismatic", axis=(0.6, 0, 0.8), extra='<limit lower="-9" upper="9"/>'),
    ]
    space = {"world.ground": False, "world.gravity": [0, 0, 0], "start.rpy": [0.3, 0.5, 2], "start.joints.j": 0.7}
    return shop.load([*parts, tag], space | (settings or {}))


def folding(shop, scale=1.0, damping=0.0, ratio=1.0):
    """A spring across a hinge, off every axis, on a robot that tumbles."""
    moments, mass = np.array([0.1, 0.15, 0.2]) * scale**5, scale**3
    ends = {"xyz": np.multiply((-0.1, 0.2, 0.1), scale), "to_xyz": np.multiply((0.4, 0, -0.1), scale)}
    parts = [
        shop.link("a", ratio * mass, ratio * moments, np.multiply((0.1, -0.2, 0.3), scale), (0.3, -0.5, 0.9)),
        shop.link("b", mass, moments, np.multiply((0.2, 0.1, -0.1), scale), (1.0, 0.2, -0.4)),
        shop.joint("j", "a", "b", xyz=np.multiply((0.5, 0.1, 0), scale), axis=(0, 0.6, 0.8)),
        spring(stiffness=30 * mass, rest=0.6 * scale, damping=damping * mass, **ends),
    ]
    start = {"start.rpy": [0.4, -0.7, 2.0], "start.angular_velocity": [1, 0, 0.5], "start.joints.j": 1.0}
    return shop.load(parts, {"world.ground": False, "world.gravity": [0, 0, 0], "duration": 0.5} | start)


@pytest.mark.parametrize("rest", [0.5, 0.0])
def test_two_masses_are_a_damped_oscillator(shop, rest):
    result = lw.check(slider(shop, spring(stiffness=30, rest=rest, damping=2)))
    assert result.verdict == "agree", result.reason
    decay = 2 / (2 * 1.2)  # the reduced mass is 1.2 kg
    omega, time = np.sqrt(30 / 1.2 - decay**2), result.theory.time
    expected = rest + (0.7 - rest) * np.exp(-decay * time) * (
        np.cos(omega * time) + decay / omega * np.sin(omega * time)
    )
    for run in (result.engine, result.theory):
        np.testing.assert_allclose(run.joint("j"), expected, atol=1e-6)
        toward_b = (run.point("b")[0] - run.point("a")[0]) / 0.7
        tension = 30 * (expected - rest) + 2 * run.speeds[:, 0]
        np.testing.assert_allclose(run.channels["spring_force"][:-1, 0], np.outer(tension[:-1], toward_b), atol=3e-5)


@pytest.mark.parametrize(("scale", "ratio"), [(1.0, 1.0), (1e-3, 1000.0)])
def test_the_solvers_agree_off_axis_at_any_scale(shop, scale, ratio):
    result = lw.check(folding(shop, scale, damping=1.0, ratio=ratio))
    assert result.verdict == "agree", result.reason


def test_its_energy_is_counted(shop):
    run = lw.predict(folding(shop))
    assert np.ptp(run.joint("j")) > 0.5
    assert np.ptp(mechanical_energy(run)) < 1e-9


@pytest.mark.parametrize(
    ("values", "step"), [({"stiffness": 1.3e8}, "9.6e-05"), ({"stiffness": 0, "damping": 7e3}, "0.00017")]
)
def test_too_long_a_step_is_refused_with_one_that_works(shop, values, step):
    """Those are √(m/k) and m/c, for the reduced mass."""
    with pytest.raises(lw.InputError, match=f"set engine.time_step = {step} or less"):
        lw.simulate(slider(shop, spring(rest=0.7, **values), {"engine.time_step": 0.001}))


def test_a_damper_whose_ends_start_together_limits_the_step_too(shop):
    start = {"start.joints.j": 0.0, "start.joint_speeds.j": 1.0, "engine.time_step": 0.001}
    with pytest.raises(lw.InputError, match=r"set engine\.time_step"):
        lw.simulate(slider(shop, spring(stiffness=0, rest=0, damping=7e3), start))


@pytest.mark.parametrize(("step", "events"), [(1e-3, ["<spring>"]), (5e-5, [])])
def test_a_damper_that_leaves_its_dead_centre_can_become_too_stiff(shop, step, events):
    damper = spring(link="base", xyz=(2, 0, 0), to_link="rotor", to_xyz=(1, 0, 0), stiffness=0, rest=1, damping=2000)
    torque = {"kind": "step", "target": [200.0], "drive": "torque"}
    run = lw.simulate(shop.rotor({"duration": 0.2, "engine.time_step": step, "controller": torque}, more=[damper]))
    assert [event.name for event in run.events if event.kind == "stiff"] == events


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"stiffness": 1}, "rest: is required"),
        ({"stiffness": 1, "rest": -1}, "rest: should be greater than or equal to 0"),
        ({"stiffness": 1, "rest": 1, "to_link": "a"}, "are the same"),
        ({"stiffness": 1, "rest": 1, "to_link": "c"}, "to_link: unknown link 'c'"),
        ({"stiffness": 1, "rest": 1, "joint": "j"}, "unknown key 'joint'"),
    ],
)
def test_a_wrong_tag_is_refused(shop, values, message):
    with pytest.raises(lw.InputError, match=f"<spring>: .*{message}"):
        slider(shop, spring(**values))
