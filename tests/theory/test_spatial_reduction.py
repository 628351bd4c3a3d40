"""Reductions in space and in shape modes, against Pinocchio and the full equations."""

import numpy as np
import pinocchio as pin
import pytest
from input_samples import write
from numpy.testing import assert_allclose
from random_robots import random_chain, random_tree
from scipy.integrate import cumulative_simpson
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.analysis.gaits.systems import RobotSystem

TUMBLING = {"start.rpy": [0.4, -0.9, 2.0], "start.velocity": [0.3, -0.1, 0.2], "start.angular_velocity": [0.5, 1, -0.7]}


def floating_tree(seed, tmp_path, keys):
    urdf = random_tree(np.random.default_rng(seed)).replace('effort="1" velocity="1"', 'effort="1e4" velocity="1e4"')
    return urdf, lw.load(write(tmp_path / "tree.urdf", urdf), {"world.ground": False, **keys})


def sine(count, **keys):
    random = np.random.default_rng(count)
    return {"kind": "sine", "amplitude": random.uniform(0.2, 0.5, count), "phase": random.uniform(-3, 3, count), **keys}


@pytest.mark.parametrize("seed", range(3))
def test_a_floating_trees_connection_and_metric_follow_from_pinocchios_mass_matrix(seed, tmp_path):
    urdf, scenario = floating_tree(seed, tmp_path, TUMBLING)
    reduction = lw.reduce(scenario)
    reference = pin.buildModelFromXML(urdf, pin.JointModelFreeFlyer())
    joints = [reference.joints[reference.getJointId(name)].idx_v for name in reduction.joints]
    displacement = np.random.default_rng(seed).normal(size=reference.nv)
    mass = pin.crba(reference, reference.createData(), pin.integrate(reference, pin.neutral(reference), displacement))
    connection = np.linalg.solve(mass[:6, :6], mass[:6, joints])
    shape = displacement[joints]
    assert (reduction.group, reduction.momenta) == ("SE(3)", 6)
    assert_allclose(reduction.connection(shape), connection, rtol=0, atol=1e-10)
    assert_allclose(reduction.gamma(shape), np.linalg.inv(mass[:6, :6]), rtol=0, atol=1e-10)
    reduced_mass = mass[np.ix_(joints, joints)] - mass[:6, joints].T @ connection
    assert_allclose(reduction.metric(shape), reduced_mass, rtol=0, atol=1e-10)


def test_the_momentum_equation_and_the_efforts_in_space_are_those_of_the_full_equations(tmp_path):
    keys = TUMBLING | {"controller": sine(6), "duration": 1, "world.gravity": [0, 0, 0]}
    run = lw.predict(floating_tree(0, tmp_path, keys)[1])
    reduction = lw.reduce(run.scenario)
    shapes, speeds = reduction.shape_of(run)
    p = reduction.momentum(run)
    sigma = reduction.sigma(shapes)
    forms = [(0.5 * speeds, sigma.rr, speeds), (p, sigma.pr, speeds), (0.5 * p, sigma.pp, p)]
    rate = sum(np.einsum("tj,tijk,tk->ti", *factors) for factors in forms)
    assert np.ptp(p, axis=0).min() > 0.1
    assert_allclose(p[0] + cumulative_simpson(rate, x=run.time, axis=0, initial=0), p, atol=1e-8)
    assert_allclose(reduction.torque(shapes, speeds, -shapes, p), run.efforts, atol=1e-9)
    twist = reduction.velocity(shapes, speeds) + np.einsum("tij,tj->ti", reduction.gamma(shapes), p)
    assert_allclose(twist, reduction.body_velocity(run), atol=1e-11)


def test_the_curvature_predicts_a_small_loop_to_third_order(tmp_path):
    def error(radius):
        loop = {"kind": "fourier", "cos": [radius * np.eye(6)[0]], "sin": [radius * np.eye(6)[3]]}
        keys = {"controller": loop, "duration": 2 * np.pi, "world.gravity": [0, 0, 0], "engine.time_step": 0.1}
        run = lw.predict(floating_tree(1, tmp_path, keys)[1])
        moved = np.r_[run.xyz[-1] - run.xyz[0], Rotation.from_quat(run.quaternion[-1]).as_rotvec()]
        estimate = np.pi * radius**2 * lw.reduce(run.scenario).curvature(np.zeros(6)).total[:, 0, 3]
        assert np.linalg.norm(moved - estimate) < 0.05 * np.linalg.norm(estimate)
        return np.linalg.norm(moved - estimate)

    assert np.log2(error(0.02) / error(0.01)) == pytest.approx(3, abs=0.1)


def in_modes(name, shop, tmp_path):
    """A scenario in two modes. Its driven joints are not in the robot's order."""
    if name == "tree":
        scenario = floating_tree(2, tmp_path, {"world.gravity": [0, 0, 0], "start.rpy": [1, 0.3, 2]})[1]
    elif name == "wheeled":
        scenario = random_chain(shop, np.random.default_rng(4), axles=3)
    else:
        scenario = lw.load("n-link-swimmer", {"theory.inertia": name == "heavy swimmer"})
    joints = scenario.robot.independent[::-1]
    patterns = np.eye(2, len(joints)) + np.random.default_rng(0).uniform(-0.2, 0.2, (2, len(joints)))
    controller = sine(2, joints=joints, modes=patterns, offset=[-0.9, 0.9])
    return lw.load(scenario, {"controller": controller, "duration": 2 * np.pi, "engine.time_step": 0.01}), patterns


@pytest.mark.parametrize("name", ["swimmer", "heavy swimmer", "wheeled", "tree"])
def test_a_reduction_in_modes_is_the_joints_pulled_back_and_gives_each_joints_effort(name, shop, tmp_path):
    scenario, patterns = in_modes(name, shop, tmp_path)
    patterns = patterns[:, ::-1]
    modes, joints = lw.reduce(scenario), lw.reduce(lw.load(scenario, {"controller": None}))
    shape = np.array([-0.7, 1.1])
    assert modes.joints == ("mode1", "mode2")
    assert_allclose(modes.joint_positions(shape), shape @ patterns)
    assert_allclose(modes.connection(shape), joints.connection(shape @ patterns) @ patterns.T, atol=1e-11)
    assert_allclose(modes.metric(shape), patterns @ joints.metric(shape @ patterns) @ patterns.T, atol=1e-10)
    assert_allclose(
        modes.curvature(shape).total, patterns @ joints.curvature(shape @ patterns).total @ patterns.T, atol=1e-10
    )

    run = lw.predict(scenario)
    shapes, speeds = modes.shape_of(run)
    system = RobotSystem(scenario)
    system.centre_on([], np.zeros(0))
    equations = system.nodes(with_torques=True, with_metric=False)
    momenta = modes.momentum(run) if equations.momenta else np.zeros((len(shapes), 0))
    states = np.hstack([momenta, shapes, speeds, [-0.9, 0.9] - shapes])
    efforts = equations.outputs(states, system.parameters(np.zeros(0))[0][:-1], np.zeros(0))[:, -len(run.joints) :, 0]
    assert_allclose(efforts, run.efforts, atol=1e-8 * np.abs(run.efforts).max())


def test_modes_are_no_shape_variables_where_the_joints_need_not_keep_to_them():
    joints = lw.load("serpenoid-swimmer").robot.independent
    off_the_modes = {"controller.drive": "velocity", "start.joints": {joints[0]: 0.3}}
    for keys in ({"controller.drive": "torque"}, off_the_modes):
        assert lw.reduce(lw.load("serpenoid-swimmer", keys)).joints == joints
