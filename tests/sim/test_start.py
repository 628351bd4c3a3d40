"""The impulse that starts a run."""

import numpy as np
import pytest
from engines import in_every_engine
from numpy.testing import assert_allclose

import linkwright as lw
from linkwright.core.frames import Frame
from linkwright.elements import Wheel
from linkwright.robots.inertia import mass_matrix
from linkwright.robots.kinematics import link_frames

pytestmark = in_every_engine


def nearest_allowed_velocity(scenario, joint_speeds):
    """Gauss's principle: the least change in the kinetic-energy norm that keeps every support on its track."""
    robot, start = scenario.robot, scenario.start
    unit = np.eye(6 + len(robot.moving))
    root = Frame(start.root.xyz, start.root.rotation, unit[:, :3], unit[:, 3:6])
    frames = link_frames(robot, root, start.positions, unit[:, 6:])
    rows = [*unit[6:], *unit[2:5]]
    for wheel in robot.tagged(Wheel):
        frame = frames[robot.link_index(wheel.link)]
        axle = frame.rotation @ (-np.sin(wheel.yaw), np.cos(wheel.yaw), 0)
        rows.append(frame.velocity_at(frame.point(wheel.xyz)) @ axle)
    rows, wanted = np.array(rows), np.r_[joint_speeds, np.zeros(len(rows) - len(joint_speeds))]
    before = np.r_[start.root.velocity, start.root.angular_velocity, start.speeds]
    yielding = np.linalg.solve(mass_matrix(robot, frames), rows.T)
    return before + yielding @ np.linalg.solve(rows @ yielding, wanted - rows @ before)


@pytest.mark.parametrize("seed", [*range(24), 28, 43, 133])
def test_a_random_chain_starts_with_the_velocity_of_an_impulse(shop, seed):
    random, count = np.random.default_rng(seed), 1 + seed % 3
    parts = []
    for i in range(count):
        com = random.uniform((0.1, -0.05, 0), (0.4, 0.05, 0.1))
        moments = random.uniform(0.02, 0.04, 3)
        parts.append(shop.link(f"l{i}", random.uniform(0.5, 2), moments, com, random.uniform(-1, 1, 3)))
        parts.append(
            shop.tag(
                "wheel", f"l{i}", (random.uniform(0, 0.2), 0, 0), track=0.3, yaw=random.uniform(-0.3, 0.3) * (seed % 2)
            )
        )
        if i:
            parts.append(shop.joint(f"j{i}", f"l{i - 1}", f"l{i}", xyz=(0.5, 0, 0)))
    parts.append(shop.tag("caster", f"l{count - 1}", (0.5, 0, 0)))
    speeds = random.uniform(-1, 1, count - 1)
    settings = {
        "duration": 0.005,
        "start.rpy": [0, 0, (0, np.pi / 2, random.uniform(-3, 3), random.uniform(-3, 3))[seed // 6 % 4]],
        "start.velocity": [*random.uniform(-0.5, 0.5, 2).tolist(), 0],
        "start.angular_velocity": [0, 0, random.uniform(-1, 1)],
    }
    if count > 1:
        joints, offset = [f"j{i}" for i in range(1, count)], [0.8, -0.8][: count - 1]
        settings["controller"] = {"kind": "sine", "joints": joints, "amplitude": speeds.tolist(), "offset": offset}
    scenario = shop.load(parts, settings)
    run = lw.simulate(scenario)
    got = np.r_[run.velocity[0], run.angular_velocity[0], run.speeds[0]]
    # The impulse lasts 1e-7 s, in which accelerations of a few m/s² act too.
    assert_allclose(got, nearest_allowed_velocity(scenario, speeds), rtol=0, atol=1e-6)
    assert_allclose(run.xyz[0], scenario.start.root.xyz, atol=1e-14)


def test_a_sleigh_pushed_sideways_keeps_its_momentum_about_the_blade():
    """m·a·v = (I + m·a²)·ω, with m = 1, a = 0.5 and I = 0.25."""
    settings = {"duration": 0.01, "start.velocity": [0.3, 0.8, 0], "start.angular_velocity": [0, 0, 0]}
    run = lw.simulate(lw.load("chaplygin-sleigh", settings))
    assert_allclose(np.r_[run.velocity[0], run.angular_velocity[0]], (0.3, 0, 0, 0, 0, 0.8), atol=1e-6)
    assert not run.events


def test_a_box_without_tags_keeps_its_start_velocity_and_slides_to_rest(shop):
    """PyBullet's default friction coefficient is 0.5."""
    box = shop.link("box", shape='<box size="0.4 0.4 0.1"/>')
    run = lw.simulate(shop.load([box], {"duration": 0.3, "start.velocity": [1, 0, 0]}))
    assert_allclose(run.velocity[0], (1, 0, 0), atol=1e-9)
    assert_allclose(run.velocity[100, 0], 1 - 0.5 * 0.981, atol=0.03)  # it rattles from corner to corner
    assert_allclose(run.velocity[-1], 0, atol=1e-3)
    assert [(event.kind, event.name) for event in run.events] == [("collision", "box")]


def test_a_cart_thrown_upward_leaves_the_ground(shop):
    run = lw.simulate(shop.cart({"duration": 0.01, "start.velocity": [0, 0, 1]}))
    assert_allclose(run.velocity[-1], (0, 0, 1 - 0.0981), atol=1e-9)
    assert [event.kind for event in run.events] == ["lift"]


def test_a_cart_in_the_air_keeps_its_sideways_velocity(shop):
    run = lw.simulate(shop.cart({"duration": 0.01, "start.xyz": [0, 0, 0.06], "start.velocity": [0, 1, 0]}))
    assert_allclose(run.velocity[-1], (0, 1, -0.0981), atol=1e-9)
