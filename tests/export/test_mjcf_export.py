"""Exported MJCF in a plain MuJoCo loop, against the theory and closed forms."""

import mujoco
import numpy as np
import pytest
from input_samples import write
from numpy.testing import assert_allclose
from other_robots import EXAMPLE_ROBOTS
from random_robots import random_tree

import linkwright as lw
from linkwright.export.mjcf import export_mjcf

BOX = '<box size="0.2 0.2 0.1"/>'
CONTACTS = {"rigid contacts", "time constants"}


def started(scenario):
    model = mujoco.MjModel.from_xml_string(export_mjcf(scenario).text)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("start").id)
    return model, data


def final(scenario, controls=0.0):
    model, data = started(scenario)
    data.ctrl[:] = controls
    mujoco.mj_step(model, data, round(scenario.duration / model.opt.timestep))
    assert not data.warning.number.any()
    return data


def losses(scenario):
    return dict(export_mjcf(scenario).losses)


@pytest.mark.parametrize("base", ["fixed", "free"])
@pytest.mark.parametrize("seed", range(2))
def test_a_random_tree_has_the_theorys_mass_matrix_and_bias(seed, base, tmp_path):
    rng = np.random.default_rng(seed)
    bare = lw.load(write(tmp_path / "tree.urdf", random_tree(rng)), {"world.base": base, "world.ground": False})
    names = bare.robot.joint_names
    keys = {"start.rpy": [0.4, -1.0, 2.0], f"actuators.{names[0]}": {"gear_ratio": 10, "rotor_inertia": 1e-3}}
    keys |= {f"start.{key}.{name}": rng.uniform(-1, 1) for name in names for key in ("joints", "joint_speeds")}
    scenario = lw.load(bare, keys)
    model, data = started(scenario)
    mujoco.mj_forward(model, data)
    mass, axes = np.zeros((model.nv, model.nv)), np.eye(model.nv)
    mujoco.mj_fullM(model, data, mass)
    if base == "free":  # MuJoCo has the root's velocity in the world's axes
        axes[:3, :3] = scenario.start.root.rotation
    dynamics = lw.dynamics(scenario)
    assert_allclose(axes.T @ mass @ axes, dynamics.mass_matrix(scenario.start), atol=1e-10)
    assert_allclose(axes.T @ data.qfrc_bias, dynamics.bias(scenario.start), atol=1e-9)


@pytest.mark.parametrize("name", ["pendulum", "four-bar", "chaplygin-sleigh", "rolling-disc", "bicycle"])
def test_a_plain_loop_follows_the_theory(name):
    """The tolerance is the error of a first-order step of 0.1 ms, and of contacts that yield by 0.1 µm."""
    scenario = lw.load(name, {"duration": 0.5, "engine.time_step": 1e-4, "engine.record_every": 1000})
    theory, data = lw.predict(scenario), final(scenario)
    assert_allclose(data.qpos[7 * scenario.free_base :], theory.positions[-1], atol=2e-3)
    assert_allclose(data.xpos[1], theory.xyz[-1], atol=1e-3)


def test_springs_follow_the_theory(shop):
    springs = '<spring joint="j" stiffness="2" rest="0.5"/><spring joint="j" stiffness="1" rest="-0.1"/>'
    springs += '<spring link="base" xyz="1 0.4 0.2" to_link="rotor" to_xyz="0.3 0 0" stiffness="20" rest="0.4" '
    springs += 'damping="1.5"/>'
    scenario = shop.rotor({"engine.time_step": 1e-4}, more=[f"<linkwright>{springs}</linkwright>"])
    assert_allclose(final(scenario).qpos, lw.predict(scenario).positions[-1], atol=2e-4)
    assert not losses(scenario)


def test_a_motor_stops_at_its_effort_limit(shop):
    scenario = shop.rotor({}, '<limit effort="0.3" velocity="0"/>')
    assert final(scenario, controls=5.0).qvel[0] == pytest.approx(0.3 / 0.1)


def test_limits_mimics_and_backlash_hold(shop):
    follower = [shop.link("b"), shop.joint("k", "base", "b", extra='<mimic joint="j" multiplier="-2" offset="0.1"/>')]
    keys = {"actuators.j": {"rotor_inertia": 0.01, "backlash": 0.02}, "duration": 2.0}
    data = final(shop.rotor(keys, '<limit lower="-1" upper="0.4"/>', "revolute", follower), controls=1.0)
    assert_allclose(data.qpos, [0.4, -0.7, 0.41], atol=1e-4)


def test_a_light_leader_with_a_spring_stops_its_heavy_follower(shop):
    parts = ['<link name="base"/>', shop.link("a", 1e-3, (1e-7,) * 3), shop.link("b")]
    parts += [shop.joint("j", "base", "a", "revolute", extra='<limit lower="-1" upper="0.5"/>')]
    parts += [shop.joint("k", "base", "b", extra='<mimic joint="j"/>')]
    spring = (
        '<linkwright><spring link="base" xyz="0 1 0" to_link="b" to_xyz="1 0 0" stiffness="1" rest="0"/></linkwright>'
    )
    scenario = shop.load([*parts, spring], {"world.base": "fixed", "world.ground": False})
    assert_allclose(final(scenario).qpos, 0.5, atol=1e-4)
    assert "rigid mimics" in losses(scenario)


def test_a_box_skids_as_far_as_coulombs_law_says(shop):
    box = shop.link("box", moments=(0.004, 0.004, 0.007), shape=BOX)
    data = final(shop.load([box], {"start.velocity": [2, 0, 0], "world.friction": 0.8}))
    assert_allclose(data.qpos[:3], [2**2 / (2 * 0.5 * 0.8 * 9.81), 0, 0.05], rtol=0.005, atol=1e-4)


def test_stiff_damping_and_springs_stay_stable(shop):
    damped = shop.rotor({"duration": 0.1}, '<dynamics damping="3500"/>')
    assert final(damped, controls=7.0).qvel[0] == pytest.approx(7 / 3500) and "fast motion" in losses(damped)
    spring = '<spring link="base" xyz="1 0 0" to_link="rotor" to_xyz="0 0 0" stiffness="1e8" rest="0.9"/>'
    slide = '<limit lower="-1" upper="1"/>'
    sprung = shop.rotor({}, slide, "prismatic", [f"<linkwright>{spring}</linkwright>"], axis=(1, 0, 0))
    assert final(sprung).qpos[0] == pytest.approx(0.1)


def test_links_that_overlap_at_the_start_pass_through_each_other(shop):
    parts = [shop.link(name, shape=BOX) for name in "abc"]
    parts += [shop.joint("j", "a", "b", xyz=(0, 0, 0.5)), shop.joint("k", "b", "c", xyz=(0.05, 0, -0.47))]
    world = {"self_collision": True, "ground": False, "gravity": [0, 0, 0]}
    assert not final(shop.load(parts, {"world": world, "duration": 0.05})).qvel.any()


def test_free_objects_start_where_they_should(shop):
    ball = {"name": "ball", "sphere": 0.1, "mass": 1.0, "xyz": [2, 0, 3], "velocity": [1, 0, 0]}
    data = final(shop.load([shop.link("box", shape=BOX)], {"world.objects": [ball], "duration": 0.2}))
    assert_allclose(data.qpos[7:10], [2.2, 0, 3 - 9.81 * 0.2**2 / 2], atol=2e-3)


@pytest.mark.slow
def test_a_go1_stands_and_is_drawn():
    bent = {"thigh": 0.8, "calf": -1.6}
    joints = {f"{leg}_{part}_joint": angle for leg in ("FL", "FR", "RL", "RR") for part, angle in bent.items()}
    model, data = started(
        lw.load(EXAMPLE_ROBOTS / "go1_description/urdf/go1.urdf", {"start.joints": joints, "repair_inertia": True})
    )
    start = data.qpos.copy()
    for _ in range(2000):
        data.ctrl[:] = 200 * (start[7:] - data.qpos[7:]) - 2 * data.qvel[6:]
        mujoco.mj_step(model, data)
    assert np.abs(data.qpos[:3] - start[:3]).max() < 0.01 and np.abs(data.qvel).max() < 0.01
    assert data.ncon == 4 and model.nmesh > 4


def test_only_the_losses_that_apply_are_named(shop):
    assert losses(lw.load("pendulum")) == {}
    assert losses(lw.load("rolling-disc")).keys() == CONTACTS
    assert {"controller", "prescribed motion", "drag"} <= losses(lw.load("purcell-swimmer")).keys()
    assert "directional friction" in losses(lw.load("n-link-snake-scales"))
    step = {"name": "step", "box": [1, 1, 0.1], "xyz": [5, 0], "restitution": 0.5}
    found = losses(shop.cart({"world.objects": [step]}, rolling_damping=1.0))
    assert found.keys() - CONTACTS == {"rolling damping", "rolling of axles", "restitution"}
    assert "object 'step'" in found["restitution"]
    assert "2 <wheel>" in losses(shop.cart({"world.ground": False}))["supports"]
    ball = shop.link("ball", shape='<sphere radius="0.1"/>')
    assert losses(shop.load([ball], {"world.ground": False})).keys() == {"collision shapes"}
    rough = ball.replace("</link>", '<contact><rolling_friction value="0.1"/></contact></link>')
    assert "<rolling_friction> of link 'ball'" in losses(shop.load([rough]))["not modelled"]
    motor = {"stall_torque": 1.0, "no_load_speed": 10.0, "lag": 0.01, "efficiency": 0.8}
    keys = {"actuators.j": motor, "loads": [{"link": "rotor", "force": [1, 0, 0]}]}
    keys["sensors.gyro"] = {"kind": "imu", "link": "rotor"}
    found = losses(shop.rotor(keys, '<limit effort="1" velocity="2"/>'))
    assert found.keys() == {"speed limits", "torque-speed lines", "motor lag", "gear losses", "loads", "sensors"}


def test_a_microscopic_robot_is_said_to_be_too_small(shop):
    assert "scale" in losses(shop.load([shop.link("cell", 1e-12, [1e-23] * 3)], {"world.ground": False}))
