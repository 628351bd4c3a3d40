"""The whole-body controller in the engine."""

import numpy as np
import pytest
from other_robots import EXAMPLE_ROBOTS

import linkwright as lw
from linkwright import wholebody as wb
from linkwright.analysis.metrics import travel_metrics


@pytest.mark.slow
def test_twenty_seeded_targets():
    targets = np.random.default_rng(0).uniform((0.7, 0.35, 0.3), (1.0, 0.75, 0.75), (20, 3))
    scenario = lw.load("simian-reach", {"duration": 43, "controller.reach.targets": targets})
    run = lw.simulate(scenario)
    closest = wb.Proximity(scenario)
    misses = np.linalg.norm(run.point("fl_tip")[:, None] - targets, axis=2)
    arrivals = (misses < 0.005).argmax(axis=0)
    assert misses.min(axis=0).max() < 0.005
    slides = np.add.reduceat(run.channels["foot_slip"], [0, *np.sort(arrivals)]) * 0.01
    assert slides.max() < 0.002
    assert min(closest(run.posture[row], 0.2).distances.min() for row in range(0, len(run.time), 10)) > 0
    assert {event.kind for event in run.events} == {"lift"}


@pytest.mark.slow
@pytest.mark.parametrize("equilibrium", [True, False])
def test_a_far_target(equilibrium):
    keys = {"controller.reach.targets": [[2.2, 1.2, 0.8]], "controller.equilibrium": equilibrium}
    run = lw.simulate(lw.load("simian-reach", keys | {"duration": 14, "engine.iterations": 200}))
    assert any(event.kind == "collision" for event in run.events) != equilibrium
    if equilibrium:
        assert "short of (2.2, 1.2, 0.8), held back by equilibrium" in str(run.events[-1])


@pytest.mark.slow
def test_a_quadruped_from_example_robot_data():
    legs = ["FL", "FR", "RL", "RR"]
    target = [0.3, 0.15, 0.15]
    controller = {
        **{"kind": "whole-body", "rate": 200, "margin": 0.025, "lift": 0.05, "speed": 0.1, "clearance": 0.005},
        "contacts": [{"link": f"{leg}_foot", "radius": 0.02} for leg in legs],
        "reach": {"link": "FL_foot", "targets": [target]},
    }
    joints = {f"{leg}_{name}_joint": angle for leg in legs for name, angle in (("thigh", 0.8), ("calf", -1.6))}
    keys = {"duration": 5, "engine.time_step": 0.0025, "start.joints": joints, "controller": controller}
    run = lw.simulate(lw.load(EXAMPLE_ROBOTS / "a1_description/urdf/a1.urdf", keys))
    assert np.linalg.norm(run.point("FL_foot")[-1] - target) < 0.005
    assert {event.name for event in run.events} == {f"{leg}_foot" for leg in legs}


def test_the_theory_says_why_it_does_not_apply():
    with pytest.raises(lw.TheoryError, match="makes and breaks contacts"):
        lw.predict(lw.load("simian-reach"))


@pytest.mark.slow
def test_a_target_in_the_ground_stops_the_limb_above_it():
    run = lw.simulate(lw.load("simian-reach", {"duration": 7, "controller.reach.targets": [[0.8, 0.6, -0.1]]}))
    assert travel_metrics(run)["slip"] < 2e-3
    assert "the boundary of 'fl_tip'" in str(run.events[-1])


def ur5_hand_path(targets, **controller):
    keys = {"world.base": "fixed", "world.ground": False, "duration": 7, "engine.time_step": 0.01}
    keys["start.joints"] = {"shoulder_lift_joint": -1.0, "elbow_joint": 1.0}
    reach = {"link": "tool0", "targets": targets}
    keys["controller"] = {"kind": "whole-body", "rate": 100, "reach": reach, **controller}
    return lw.simulate(lw.load(EXAMPLE_ROBOTS / "ur_description/urdf/ur5_robot.urdf", keys)).point("tool0")


def test_links_built_within_the_clearance_do_not_lock_an_arm():
    assert ur5_hand_path([[0.4, 0.3, 0.4]])[-1] == pytest.approx([0.4, 0.3, 0.4], abs=2e-3)


def test_the_hand_does_not_jolt_when_the_target_changes():
    targets = [[0.5, 0.25, 0.3], [0.4, 0.3, 0.4], [0.5, 0.2, 0.4]]
    hand = ur5_hand_path(targets, self_collision=False)  # a clearance that starts to bind is a jolt of its own
    assert np.linalg.norm(hand[:, None] - targets, axis=2).min(axis=0).max() < 2e-3
    # A line of minimum jerk starts with 60 · distance / duration³, which is at most 5.1 m/s³ for these three.
    assert np.linalg.norm(np.diff(hand, 3, axis=0), axis=1).max() / 0.01**3 < 5.1
