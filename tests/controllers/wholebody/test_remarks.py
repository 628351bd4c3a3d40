"""A whole-body run that ends far from what was asked says so, and one that does not stays silent."""

import re

import numpy as np
import pytest
from other_robots import EXAMPLE_ROBOTS

import linkwright as lw

LEGS = ["FL", "FR", "RL", "RR"]
WALK = {"walk": {"by": [0.08, 0], "stride": 0.1}}
SHOVE = {"link": "trunk", "force": [0, -45, 0], "xyz": [0, 0, -0.25]}


def quadruped(controller, keys):
    """Run Unitree's A1, whose feet stand 0.3 m below its trunk."""
    controller = {
        **{"kind": "whole-body", "rate": 100, "margin": 0.025, "lift": 0.04, "clearance": 0.005},
        "contacts": [{"link": f"{leg}_foot", "radius": 0.02} for leg in LEGS],
        **controller,
    }
    joints = {f"{leg}_{name}_joint": angle for leg in LEGS for name, angle in (("thigh", 0.8), ("calf", -1.6))}
    keys = {"duration": 1, "engine.time_step": 0.01, "start.joints": joints, "controller": controller} | keys
    return lw.simulate(lw.load(EXAMPLE_ROBOTS / "a1_description/urdf/a1.urdf", keys))


def remarks(run):
    return [event.name for event in run.events if event.kind == "remark"]


def metres_in(remark):
    return float(re.search(r"([\d.e-]+) m ", remark)[1])


@pytest.mark.parametrize("friction", [0.1, 1.0])
def test_a_robot_that_slides_down_a_slope_says_so(friction):
    run = quadruped({}, {"world.terrain": {"kind": "slope", "angle": 0.15, "heading": 1}, "world.friction": friction})
    has_slid = bool(np.linalg.norm(run.displacement) > 0.01)
    assert has_slid == (friction < 1)
    assert ["the feet slid" in remark for remark in remarks(run)] == [True] * has_slid


def test_noisy_readings_are_not_taken_for_a_slide_or_a_miss():
    reach = {"link": "trunk", "targets": [[0.01, 0, 0.28]]}
    assert remarks(quadruped({"position_noise": 0.03, "reach": reach}, {"duration": 2})) == []


def test_a_point_that_is_pushed_off_its_target_is_reported():
    reach = {"link": "trunk", "targets": [[0.01, 0, 0.28]]}
    keys = {"duration": 2.5, "world.friction": 0.2, "loads": [SHOVE | {"start": 2.0, "stop": 2.4}]}
    run = quadruped({"reach": reach}, keys)
    miss = np.linalg.norm(run.point("trunk")[-2] - reach["targets"][0])
    assert miss > 0.05 and metres_in(remarks(run)[-1]) == pytest.approx(miss, rel=0.01)


def test_a_servo_that_sags_is_reported():
    """A proportional servo holds the pendulum's weight only with an error."""
    target = lw.simulate(lw.load("pendulum", {"duration": 0.01, "start.joints.swing": 1.0}))
    link, xyz = target.robot.link_names[-1], [0, 0, -1]
    reach = {"link": link, "xyz": xyz, "targets": [target.point(link, xyz)[0].tolist()]}
    controller = {"kind": "whole-body", "rate": 200, "speed": 2, "reach": reach, "drive": "pid", "kp": 200, "kd": 20}
    run = lw.simulate(lw.load("pendulum", {"duration": 4, "start.joints.swing": 0.8, "controller": controller}))
    (remark,) = remarks(run)
    miss = np.linalg.norm(run.point(link, xyz)[-1] - reach["targets"][0])
    assert "lag or sag" in remark and metres_in(remark) == pytest.approx(miss, rel=0.05)


def test_a_run_that_ends_while_the_robot_finds_its_feet_says_so():
    run = quadruped(WALK, {"duration": 0.1, "world.terrain": {"kind": "rough", "height": 0.02, "size": [2, 2]}})
    assert "still finding its feet" in remarks(run)[-1]


@pytest.mark.slow
def test_a_walk_that_ends_in_its_last_shift_of_weight_says_so():
    whole = quadruped(WALK, {"duration": 12})
    assert remarks(whole) == []
    last_motion = whole.time[np.abs(whole.velocity[:, 0]) > 0.01][-1]
    assert "made all its steps" in remarks(quadruped(WALK, {"duration": round(last_motion - 0.3, 2)}))[0]


def sprawler(shop, controller, keys):
    """Walk a low robot 0.1 m along x. Its feet are 0.3 m ahead of its trunk and behind it, and under 0.1 m below."""
    parts, joints = [shop.link("trunk", 3, (0.02, 0.04, 0.05))], {}
    for leg, x, y in (("fl", 1, 1), ("fr", 1, -1), ("hl", -1, 1), ("hr", -1, -1)):
        out, across = np.array([x, y, 0]) / np.sqrt(2), np.array([-y, x, 0]) / np.sqrt(2)
        parts += [shop.link(f"{leg}_{part}", 0.1, (1e-4,) * 3) for part in ("hip", "thigh", "shin")]
        parts += [
            shop.joint(f"{leg}1", "trunk", f"{leg}_hip", xyz=(0.18 * x, 0.1 * y, 0)),
            shop.joint(f"{leg}2", f"{leg}_hip", f"{leg}_thigh", axis=tuple(across.tolist())),
            shop.joint(
                f"{leg}3", f"{leg}_thigh", f"{leg}_shin", xyz=tuple((0.16 * out).tolist()), axis=tuple(across.tolist())
            ),
            shop.tag("foot", f"{leg}_shin", tuple((0.2 * out).tolist()), 0.01, forward=0.8, backward=0.8, sideways=0.8),
        ]
        joints |= {f"{leg}2": -0.8, f"{leg}3": 1.9}
    controller = {"kind": "whole-body", "rate": 100, "lift": 0.03, "margin": 0.016, **controller}
    controller["walk"] = {"by": [0.1, 0], "stride": 0.1}
    keys = {"duration": 16, "engine.time_step": 0.01, "start.joints": joints, "controller": controller} | keys
    return lw.simulate(shop.load(parts, keys))


@pytest.mark.slow
def test_a_walk_whose_body_is_held_back_says_so(shop):
    run = sprawler(shop, {"boundaries": [{"link": "trunk", "normal": [2, 0, 0], "limit": 0.07}]}, {})
    (remark,) = remarks(run)
    assert run.xyz[-1, 0] == pytest.approx(0.068, abs=0.002)  # the limit is a distance, whatever the normal's length
    assert "the walk left the body" in remark and "the boundary of 'trunk'" in remark
    assert metres_in(remark) == pytest.approx(0.1 - run.displacement[0], abs=0.002)


@pytest.mark.slow
def test_a_far_object_does_not_change_a_walk_on_a_slope(shop):
    keys = {"world.terrain": {"kind": "slope", "angle": 0.33}}
    run = sprawler(shop, {}, keys | {"world.objects": [{"name": "far", "sphere": 0.05, "xyz": [-5, 5]}]})
    assert run.point("fl_shin", (0.1414, 0.1414, 0))[0, 2] > run.xyz[0, 2] + 0.02  # a foot is above the trunk
    assert run.displacement[0] == pytest.approx(0.1, abs=0.02) and remarks(run) == []


@pytest.mark.parametrize("keys", [{"delay": 0.8}, {"drive": "pd-gravity", "kp": 30, "kd": 2.5}])
def test_a_point_that_arrives_late_gets_no_remark(keys):
    reach = {"link": "bob", "xyz": [0, 0, -1], "targets": [[np.sin(1), 0, -np.cos(1)]]}
    controller = {"kind": "whole-body", "rate": 200, "speed": 2, "reach": reach} | keys
    run = lw.simulate(lw.load("pendulum", {"duration": 6, "start.joints.swing": -0.5, "controller": controller}))
    assert np.linalg.norm(run.point("bob", reach["xyz"])[-1] - reach["targets"][0]) < 0.002
    assert remarks(run) == []
