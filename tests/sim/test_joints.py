"""Drives, and what a URDF says about a joint, against closed forms for a body of 1 kg and 0.1 kg·m²."""

import re

import numpy as np
import pytest
from engines import in_every_engine
from numpy.testing import assert_allclose

import linkwright as lw

pytestmark = in_every_engine


def torque(value):
    return {"controller": {"kind": "sine", "joints": ["j"], "amplitude": [0], "offset": [value], "drive": "torque"}}


def swing(amplitude, omega=1.0):
    return {"controller": {"kind": "sine", "joints": ["j"], "amplitude": [amplitude], "omega": omega}}


def kinds(run):
    return {event.kind for event in run.events}


def test_a_passive_joint_keeps_a_high_speed(shop):
    run = lw.simulate(shop.rotor({"duration": 0.1, "start.joint_speeds.j": 300.0}))
    assert_allclose(run.speeds, 300, rtol=1e-12)


def test_a_torque_acts_once_a_step(shop):
    run = lw.simulate(shop.rotor({"duration": 0.6} | torque(0.3)))
    assert_allclose(run.speeds[:, 0], 3 * run.time, atol=1e-10)
    assert_allclose(run.efforts, 0.3)


def test_a_prescribed_joint_is_on_its_gait_at_every_step(shop):
    run = lw.simulate(shop.rotor({"duration": 0.6} | swing(0.5, 3.0)))
    assert_allclose(run.joint("j"), 0.5 * np.sin(3 * run.time), atol=1e-12)


def test_recorded_effort_is_inertia_plus_damping_plus_friction_plus_weight(shop, extrapolated):
    extra = '<limit lower="-1" upper="1"/><dynamics damping="0.4" friction="0.2"/>'
    scenario = shop.rotor({"duration": 0.5} | swing(0.5, 2.0), extra, "prismatic")
    time = np.linspace(0, 0.5, 101)[1:-1]
    expected = -2 * np.sin(2 * time) + 0.4 * np.cos(2 * time) + 0.2 + 9.81
    assert_allclose(extrapolated(scenario, lambda run: run.efforts[1:-1, 0]), expected, atol=1e-6, rtol=0)


def test_damping_decays_the_speed(shop, extrapolated):
    scenario = shop.rotor({"start.joint_speeds.j": 2.0}, '<dynamics damping="0.1"/>')
    assert extrapolated(scenario, lambda run: run.speeds[-1, 0]) == pytest.approx(2 / np.e, abs=1e-7)


@pytest.mark.parametrize("step", [0.001, 0.01])
def test_dry_friction_stops_a_joint_and_holds_it(shop, step):
    settings = {"start.joint_speeds.j": 1.0, "engine.time_step": step}
    run = lw.simulate(shop.rotor(settings, '<dynamics friction="0.2"/>'))
    assert_allclose(
        run.speeds[:, 0], np.maximum(1 - 2 * run.time, 0), atol=3e-4 * step
    )  # the start takes 1e-4 of a step


@pytest.mark.parametrize(("applied", "speed"), [(0.15, 0.0), (0.5, 0.3)])
def test_a_torque_must_overcome_dry_friction(shop, applied, speed):
    run = lw.simulate(shop.rotor({"duration": 0.1} | torque(applied), '<dynamics friction="0.2"/>'))
    assert run.speeds[-1, 0] == pytest.approx(speed, abs=1e-9)


def test_a_passive_joint_stops_at_its_limit(shop):
    run = lw.simulate(shop.rotor({"start.joint_speeds.j": 1.0}, '<limit lower="-1" upper="0.3"/>', "revolute"))
    assert run.joint("j").max() == pytest.approx(0.3, abs=1.1e-3)  # a step's travel
    assert [(event.kind, event.time) for event in run.events] == [("limit", pytest.approx(0.3, abs=2e-3))]


@pytest.mark.parametrize(("up", "events"), [(1, {"limit"}), (-1, set())])
def test_a_joint_that_starts_at_its_limit_hits_it_only_if_pushed_that_way(shop, up, events):
    run = lw.simulate(shop.rotor({"duration": 0.01}, '<limit lower="0" upper="1"/>', "prismatic", axis=(0, 0, up)))
    assert kinds(run) == events


def test_a_gait_is_cut_at_a_limit(shop):
    run = lw.simulate(shop.rotor(swing(1.0), '<limit lower="-1" upper="0.5"/>', "revolute"))
    assert_allclose(run.joint("j"), np.minimum(np.sin(run.time), 0.5), atol=1e-9)
    assert [(event.kind, event.time) for event in run.events] == [("limit", pytest.approx(np.pi / 6, abs=2e-3))]


def test_a_torque_is_cut_to_the_effort_limit(shop):
    run = lw.simulate(shop.rotor({"duration": 0.1} | torque(5.0), '<limit effort="0.2"/>'))
    assert run.speeds[-1, 0] == pytest.approx(0.2)
    assert kinds(run) == {"saturation"}


@pytest.mark.parametrize("friction", [0.0, 1.0])
def test_a_prescribed_joint_lags_at_its_effort_limit(shop, friction):
    """The gait asks for 100 m/s² along the ground."""
    gait = {"kind": "sine", "joints": ["j"], "amplitude": [-1], "offset": [1], "phase": [np.pi / 2], "omega": 10}
    extra = f'<limit lower="-9" upper="9" effort="3"/><dynamics friction="{friction}"/>'
    run = lw.simulate(shop.rotor({"duration": 0.1, "controller": gait}, extra, "prismatic", axis=(1, 0, 0)))
    assert run.speeds[-1, 0] == pytest.approx(0.1 * (3 - friction))
    assert_allclose(run.efforts, 3)
    assert kinds(run) == {"saturation"}


@pytest.mark.parametrize("drive", [torque(1.0), swing(2.0)])
def test_a_driven_joint_keeps_to_its_speed_limit(shop, drive):
    run = lw.simulate(shop.rotor({"duration": 0.2} | drive, '<limit velocity="0.5"/>'))
    assert run.speeds.max() <= 0.5101  # a step's acceleration
    assert run.speeds[-1, 0] >= 0.4999
    assert kinds(run) == {"speed"}


@pytest.mark.parametrize("kind", ["revolute", "prismatic"])
@pytest.mark.parametrize("multiplier", [-2.0, 0.5, 0.0])
def test_a_mimic_joint_follows_and_loads_its_leader(shop, kind, multiplier):
    extra = f'<limit lower="-9" upper="9"/><mimic joint="j" multiplier="{multiplier}" offset="0.3"/>'
    follower = shop.link("follower"), shop.joint("f", "base", "follower", kind, axis=(1, 0, 0), extra=extra)
    run = lw.simulate(shop.rotor({"duration": 0.2} | torque(1.0), more=follower))
    assert_allclose(run.joint("f"), multiplier * run.joint("j") + 0.3, atol=1e-9)
    inertia = 0.1 + multiplier**2 * (0.1 if kind == "revolute" else 1.0)
    assert run.speeds[-1, run.joints.index("j")] == pytest.approx(0.2 / inertia)


@pytest.mark.parametrize("damped", ["joint", "wheel"])
def test_too_long_a_step_for_the_damping_is_refused_with_one_that_works(shop, damped):
    def scenario(step):
        settings = {"duration": 0.01, "engine.time_step": step}
        if damped == "joint":
            return shop.rotor(settings | {"start.joint_speeds.j": 1.0}, '<dynamics damping="330"/>')
        return shop.cart(settings | {"start.velocity": [1, 0, 0]}, rolling_damping=3300)

    with pytest.raises(lw.InputError, match=r"engine\.time_step") as refusal:
        lw.simulate(scenario(0.001))
    step = float(re.search(r"= (\S+) or less", str(refusal.value))[1])
    assert step == pytest.approx(1 / 3300, rel=0.05)
    cut = lw.simulate(lw.load(scenario(0.001), {"engine.max_substeps": 4}))
    assert len(cut.time) == 11 and np.abs([*cut.speeds[-1], *cut.velocity[-1]]).max() < 1e-8
    run = lw.simulate(scenario(step))
    assert np.abs([*run.speeds[-1], *run.velocity[-1]]).max() < 1e-8
