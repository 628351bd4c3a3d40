"""The staged-torque controller, mostly on robots other than the one it was made for."""

import numpy as np
import pybullet_data
import pytest

import linkwright as lw
from linkwright.controllers.sampled import SampledController

COARSE = {"controller.rate": 500, "engine.time_step": 0.002}


def staged(stages, stage_time=0.5, **keys):
    controller = {"kind": "staged", "stages": stages, "stage_time": stage_time, "rate": 500, **keys}
    return {"controller": controller, "engine.time_step": 0.002}


def switches(run):
    """The samples at which the torques change."""
    return np.flatnonzero(np.diff(run.efforts, axis=0).any(axis=1)) + 1


def misses(run):
    """Each completed stage's error in the driven joints, from the recorded torques and positions alone."""
    keys = run.scenario.drive.source
    rows = switches(run)[keys.pieces - 1 :: keys.pieces]
    positions = run.positions[rows][:, run.scenario.plant.driven_indices]
    return positions - np.resize(keys.stages, positions.shape)


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_a_rotor_gets_the_bang_bang_torque(shop, solve):
    """A quarter of a second each way over 1 rad is 16 rad/s², or 1.6 N·m."""
    keys = {"kind": "staged", "stages": [[1.0], [0.0]], "stage_time": 0.5, "pieces": 2, "rate": 4000}
    run = solve(shop.rotor({"controller": keys, "duration": 0.9}))
    assert np.interp([0.1, 0.4, 0.6, 0.85], run.time, run.efforts[:, 0]) == pytest.approx(
        [1.6, -1.6, -1.6, 1.6], rel=0.02
    )
    assert np.count_nonzero(np.diff(run.efforts[:, 0])) == 3
    assert run.joint("j").max() == pytest.approx(1.0, abs=2e-3)


def test_a_wheeled_snake_swings_between_its_stages():
    keys = {"kind": "staged", "stages": [[0.5], [-0.5]], "stage_time": 1.0, "rate": 500}
    angle = lw.simulate(lw.load("two-link-snake", {"controller": keys, "start.joints.alpha": -0.5, "duration": 4}))
    assert [angle.joint("alpha").max(), angle.joint("alpha")[1500:].min()] == pytest.approx([0.5, -0.5], abs=0.01)


def test_a_stage_that_goes_nowhere_is_refused(shop):
    with pytest.raises(lw.InputError, match=r"stages\.1: ends where"):
        shop.rotor({"controller": {"kind": "staged", "stages": [[1], [1], [0]], "stage_time": 1}})


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_one_torque_a_stage_swings_a_rotor_through_four_stages(shop, solve):
    """From rest, 1 rad in half a second is 8 rad/s², or 0.8 N·m, which the next stage reverses."""
    keys = staged([[0.0], [1.0], [0.0], [-1.0]], pieces=1) | {"start.joints.j": -1.0, "duration": 1.9}
    run = solve(shop.rotor(keys))
    torques = np.interp([0.25, 0.75, 1.25, 1.75], run.time, run.efforts[:, 0])
    assert torques == pytest.approx([0.8, -0.8, -0.8, 0.8], rel=0.03)
    assert len(switches(run)) == 3 and np.abs(misses(run)).max() < 0.01 and not run.events


def test_ends_that_one_torque_a_stage_cannot_meet_are_reported_with_the_miss(shop):
    """Under two constant torques a periodic rotor switches at one place, so it misses two ends by half their gap."""
    run = lw.simulate(shop.rotor(staged([[1.0], [0.0]], pieces=1) | {"duration": 4}))
    assert misses(run)[-2:, 0] ** 2 == pytest.approx([0.25, 0.25], rel=0.05)
    assert run.channels["stage_miss"][-1] == pytest.approx(misses(run)[-1])
    text, size = run.events[-1].name.removesuffix(" rad").split(" by ")
    assert text.startswith("staged: joint 'j' missed the end of stages.")
    assert float(size) == pytest.approx(np.abs(misses(run)).max(), rel=0.1)


def test_a_swing_beyond_the_stages_is_reported():
    run = lw.simulate(lw.load("ornithopter", COARSE | {"controller.pieces": 1}))
    *_, remark = (event.name for event in run.events if "elbow' swung beyond" in event.name)
    elbow = run.joint("right_elbow")
    beyond = max(elbow.max() - np.pi / 4, -np.pi / 2 - elbow.min())
    assert beyond > 0.5 and float(remark.split()[-2]) == pytest.approx(beyond, rel=0.1)


def test_a_drive_too_weak_for_a_stage_is_reported(shop):
    run = lw.simulate(shop.rotor(staged([[1.0], [0.0]], effort_limit=0.2) | {"duration": 1}))
    assert any("missed the end of stages.0" in event.name for event in run.events)


@pytest.mark.parametrize("is_stuck", [False, True])
def test_a_short_slide_beside_a_long_swing_is_judged_by_its_own_travel(shop, is_stuck):
    """A miss of 5 mm is the whole slide, though as a number it is under 1 % of the swing of 1 rad."""
    limit = '<limit lower="-1" upper="1" effort="0" velocity="0"/>'
    slider = [shop.link("slider", 2.0), shop.joint("s", "base", "slider", "prismatic", axis=(1, 0, 0), extra=limit)]
    keys = staged([[1.0, 0.005], [0.0, 0.0]], joints=["j", "s"], pieces=2) | {"duration": 0.6}
    run = lw.simulate(shop.rotor(keys | {"engine.joints.s.friction": 100.0 if is_stuck else 0.0}, more=slider))
    assert (abs(misses(run)[0, 1]) > 5e-4) == is_stuck
    assert [event.name.split(" by ")[0] for event in run.events] == (
        ["staged: joint 's' missed the end of stages.0"] if is_stuck else []
    )


@pytest.mark.parametrize(("offset", "travel"), [(0.0, 1e-17), (0.008, 0.0)])
def test_a_slide_that_is_to_stand_still_is_judged_by_the_robots_size(shop, offset, travel):
    """8 mm is under 1 % of the swing of 1 rad as a number, but not of the arc that this small robot sweeps."""
    limit = '<limit lower="-1" upper="1" effort="0" velocity="0"/>'
    slider = [shop.link("slider", 2.0), shop.joint("s", "base", "slider", "prismatic", axis=(1, 0, 0), extra=limit)]
    keys = staged([[1.0, travel], [0.0, 0.0]], joints=["j", "s"], pieces=2) | {"duration": 0.6}
    run = lw.simulate(shop.rotor(keys | {"engine.joints.s.friction": 1e3, "start.joints.s": offset}, more=slider))
    assert ["joint 's' missed" in event.name for event in run.events] == [True] * bool(offset)


@pytest.mark.parametrize(("mass", "error", "pieces"), [(1e-3, 0.5, 6), (1.0, 2.0, 5), (1e3, 0.7, 3)])
def test_a_pendulum_of_the_wrong_mass_is_learnt(mass, error, pieces):
    keys = {"parameters.mass": mass, "engine.parameters.mass": error * mass, "start": None, "duration": 2.3}
    found = misses(lw.simulate(lw.load("pendulum", staged([[1.0], [0.0]], pieces=pieces) | keys)))
    assert len(found) == 4 and np.abs(found[1:]).max() < 0.005


def test_a_crank_carries_its_loop_along():
    keys = staged([[1.0], [0.0]], pieces=3, joints=["crank"]) | {"duration": 1.6}
    assert np.abs(misses(lw.simulate(lw.load("four-bar", keys)))[1:]).max() < 0.01


def test_an_arm_learns_a_load_that_it_was_not_told_of():
    stages = [[0.5, 0.6, -0.4, -1.0, 0.3, 0.8, 0.5], [-0.3, 0.2, 0.3, -0.5, -0.4, 0.2, 0.0], [0.0] * 7]
    keys = {"world.base": "fixed", "world.ground": False, "start.rpy": [0.4, 0.2, 1.0], "duration": 4.5}
    keys |= {"engine.links.lbr_iiwa_link_7.mass": 1.0, "engine.links.lbr_iiwa_link_3.mass": 2.0}
    arm = lw.load(f"{pybullet_data.getDataPath()}/kuka_iiwa/model.urdf", staged(stages, 1.0) | keys)
    found = misses(lw.simulate(arm))
    assert len(found) == 4 and np.abs(found[1:]).max() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_the_ornithopter_keeps_its_stroke_for_twenty_cycles_with_its_wings_30_percent_off(factor):
    wrong = {"engine.parameters.wing_mass": factor, "engine.parameters.drag_coefficient": 1.28 * (2 - factor)}
    run = lw.simulate(lw.load("ornithopter", COARSE | wrong | {"duration": 40.3}))
    assert len(misses(run)) == 80 and np.abs(misses(run)).max() < np.radians(0.5) and not run.events


def test_one_torque_a_stage_has_a_limit_on_the_stages(shop):
    with pytest.raises(lw.InputError, match=r"pieces: 1 allows 100 positions in `stages`, which has 102"):
        shop.rotor(staged([[1.0], [0.0]] * 51, pieces=1))


def test_new_keys_hold_from_the_next_stage(shop, monkeypatch):
    scenario = shop.rotor(staged([[1.0], [0.0]]) | {"duration": 1.1})
    new = shop.rotor(staged([[1.0], [0.5]], pieces=2)).drive
    act = SampledController.torques

    def retune_midway(controller, state, *arguments):
        if state.time > 0.3:
            new.source.retune(controller.law, new.context)
        return act(controller, state, *arguments)

    monkeypatch.setattr(SampledController, "torques", retune_midway)
    run = lw.simulate(scenario)
    assert np.interp([0.5, 1.0], run.time, run.joint("j")) == pytest.approx([1.0, 0.5], abs=0.01)
    assert len(switches(run)) == 6 + 2 and not run.events
