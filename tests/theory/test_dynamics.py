"""`lw.dynamics` against Pinocchio, closed forms and both solvers."""

import copy
import pickle

import numpy as np
import pinocchio as pin
import pytest
from input_samples import write
from numpy.testing import assert_allclose
from other_robots import EXAMPLE_ROBOTS
from random_robots import random_tree
from scipy.spatial.transform import Rotation

import linkwright as lw


def assert_matches_pinocchio(scenario, rng):
    """Pinocchio's model has every moving joint, so `spread` applies any gearing to it."""
    robot, free = scenario.robot, scenario.free_base
    reference = pin.buildModelFromXML(robot.urdf, *([pin.JointModelFreeFlyer()] if free else []))
    data = reference.createData()
    dynamics = lw.dynamics(scenario)
    count, root_count = len(dynamics.coordinates), 6 * free
    columns = [reference.joints[reference.getJointId(name)].idx_v for name in robot.joint_names]
    gearing, offset = robot.gearing
    spread = np.zeros((reference.nv, count))
    spread[:root_count, :root_count] = np.eye(root_count)
    spread[columns, root_count:] = gearing

    shape = rng.uniform(-1, 1, len(robot.independent))
    v, a = rng.normal(size=(2, count))
    displacement = np.zeros(reference.nv)
    displacement[columns] = gearing @ shape + offset
    q = pin.integrate(reference, pin.neutral(reference), displacement)
    state = shape, v
    if free:
        xyz, rotation = rng.normal(size=3), Rotation.random(rng=rng)
        q[:7] = *xyz, *rotation.as_quat()
        root = lw.Frame(xyz, rotation.as_matrix(), rotation.apply(v[:3]), rotation.apply(v[3:6]))
        state = lw.RobotState(root, displacement[columns], gearing @ v[6:])

    def assert_close(ours, theirs):
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10)

    mass = spread.T @ pin.crba(reference, data, q) @ spread
    bias = spread.T @ pin.nonLinearEffects(reference, data, q, spread @ v)
    damping = -reference.damping * (spread @ v)
    force = spread.T @ (pin.rnea(reference, data, q, spread @ v, spread @ a) - damping)
    assert_close(dynamics.velocity(state), v)
    assert_close(dynamics.mass_matrix(state), mass)
    assert_close(dynamics.bias(state), bias)
    assert_close(dynamics.gravity(state), spread.T @ pin.computeGeneralizedGravity(reference, data, q))
    assert_close(dynamics.passive_force(state), spread.T @ damping)
    assert_close(dynamics.inverse_dynamics(state, a), force)
    assert_close(dynamics.forward_dynamics(state, force), a)

    link, xyz = robot.link_names[-1], rng.normal(size=3)
    body = reference.frames[reference.getFrameId(link, pin.BODY)]
    placement = body.placement * pin.SE3(np.eye(3), xyz)
    frame = reference.addFrame(pin.Frame("point", body.parentJoint, 0, placement, pin.OP_FRAME))
    data = reference.createData()
    jacobian = pin.computeFrameJacobian(reference, data, q, frame, pin.LOCAL_WORLD_ALIGNED)
    assert_close(dynamics.jacobian(state, link, xyz), jacobian @ spread)
    pin.forwardKinematics(reference, data, q, spread @ v, 0 * spread @ v)
    drift = pin.getFrameClassicalAcceleration(reference, data, frame, pin.LOCAL_WORLD_ALIGNED)
    assert_close(dynamics.jacobian_bias(state, link, xyz), drift.vector)


@pytest.mark.parametrize("base", ["fixed", "free"])
def test_a_random_tree_matches_pinocchio(base, tmp_path):
    rng = np.random.default_rng(len(base))
    path = write(tmp_path / "tree.urdf", random_tree(rng))
    assert_matches_pinocchio(lw.load(path, {"world.ground": False, "world.base": base}), rng)


@pytest.mark.parametrize(
    ("file", "base"),
    [
        ("panda_description/urdf/panda.urdf", "fixed"),  # one finger mimics the other, and the joints are damped
        pytest.param("ur_description/urdf/ur5_robot.urdf", "fixed", marks=pytest.mark.slow),
        pytest.param("solo_description/robots/solo12.urdf", "free", marks=pytest.mark.slow),
    ],
)
def test_a_public_robot_matches_pinocchio(file, base):
    scenario = lw.load(EXAMPLE_ROBOTS / file, {"world.ground": False, "world.base": base})
    assert_matches_pinocchio(scenario, np.random.default_rng(0))


def test_rolling_wheels_decide_how_a_differential_drive_accelerates():
    scenario = lw.load("differential-drive", {"start.rpy": [0, 0, 2.0], "controller.joints": ["right", "left"]})
    dynamics = lw.dynamics(scenario)
    assert dynamics.coordinates[5:] == ("base.wz", "left", "right")
    assert dynamics.constraints[:3] == (("left_wheel", "normal"), ("left_wheel", "lateral"), ("left_wheel", "rolling"))
    forward = 2 * 0.01 / 0.05 / (3.0 + 3 * 0.2)
    acceleration = dynamics.forward_dynamics(scenario.start, dynamics.actuation @ [0.01, 0.01])
    assert_allclose(acceleration, [forward, 0, 0, 0, 0, 0, forward / 0.05, forward / 0.05], atol=1e-12)
    turning = dynamics.forward_dynamics(scenario.start, dynamics.actuation @ [0.03, 0.01])
    assert turning[5] > 0
    assert_allclose(dynamics.drive_efforts(scenario.start, turning[[7, 6]]), [0.03, 0.01])


def test_a_moving_parallelogram_keeps_its_loop_closed():
    lengths = {"frame": 0.4, "crank": 0.2, "coupler": 0.4, "rocker": 0.2}
    dynamics = lw.dynamics(lw.load("four-bar", {"parameters": lengths}))
    follow = np.array([1, -1, 1])
    state = 1.3 * follow, 2.0 * follow
    inertia, weight = 2 * (2 * 0.2**3 / 3 + 0.4 * 0.2**2), 2 * 9.81 * (0.2**2 + 0.4 * 0.2) * np.cos(1.3)
    acceleration = dynamics.forward_dynamics(state, [0.5, 0, 0])
    assert_allclose(acceleration, (0.5 - weight) / inertia * follow)
    assert_allclose(dynamics.constraint_jacobian(state) @ acceleration, -dynamics.constraint_bias(state), atol=1e-12)
    assert_allclose(dynamics.drive_efforts(state, acceleration), 0.5 / 3 * follow)
    with pytest.raises(lw.InputError, match="accelerations: the constraints do not allow"):
        dynamics.drive_efforts(state, [1, 0, 0])


def test_plain_arrays_keep_the_pose_of_a_fixed_base():
    dynamics = lw.dynamics(lw.load("pendulum", {"start.rpy": [0, 0.4, 1.0]}))
    assert_allclose(dynamics.gravity([0.7]), [9.81 * np.sin(0.7 - 0.4)])


class Tracker:
    """Computed torque, from a model that it was given or else from its state."""

    def __init__(self, dynamics=None):
        self.dynamics = dynamics

    def __call__(self, state):
        dynamics = self.dynamics or lw.dynamics(state)
        assert lw.dynamics(state) is lw.dynamics(state)
        return dynamics.inverse_dynamics(state, -100 * (state.positions - 2.0) - 20 * state.speeds)


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_a_controller_can_use_the_dynamics(solve):
    scenario = lw.load("pendulum", {"start.joints.swing": 1.0, "duration": 0.3, "joints.swing.damping": 2.0})
    kept = pickle.loads(pickle.dumps(copy.deepcopy(lw.dynamics(scenario))))
    for tracker in (Tracker(), Tracker(kept)):
        run = solve(lw.load(scenario, {"controller": {"kind": "python", "function": tracker}}))
        assert_allclose(run.joint("swing"), 2 - (1 + 10 * run.time) * np.exp(-10 * run.time), atol=5e-3)


def test_wrong_arguments_are_named():
    pendulum, sleigh = lw.load("pendulum"), lw.load("chaplygin-sleigh")
    dynamics = lw.dynamics(pendulum)
    for call, message in [
        (lambda: lw.dynamics("pendulum"), "is not a scenario"),
        (lambda: dynamics.bias([0.1, 0.2]), "state: got .* the positions of swing"),
        (lambda: dynamics.bias([np.nan]), "state: got"),
        (lambda: dynamics.bias(sleigh.start), "state: its joint arrays have the shape"),
        (lambda: lw.dynamics(sleigh).bias([]), "do not place a free base"),
        (lambda: dynamics.forward_dynamics([0.1], [1, 2]), "force: got"),
        (lambda: dynamics.jacobian([0.1], "bib"), "unknown link 'bib'"),
        (lambda: dynamics.jacobian([0.1], "bob", (1, 2)), "xyz: got"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            call()
