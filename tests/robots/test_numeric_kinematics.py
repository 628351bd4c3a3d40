"""The reader and the numeric kinematics against Pinocchio, on random spatial trees."""

import numpy as np
import pinocchio as pin
import pytest
from input_samples import write
from random_robots import random_tree
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy, to_rpy
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.kinematics import RobotState


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-11)  # round-off on values of up to a few hundred


@pytest.mark.parametrize("seed", range(8))
def test_trees_match_pinocchio(seed, tmp_path):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng)
    robot = lw.load(write(tmp_path / "tree.urdf", urdf)).robot
    model = pin.buildModelFromXML(urdf, pin.JointModelFreeFlyer())
    data = model.createData()
    columns = [model.joints[model.getJointId(name)].idx_v for name in robot.joint_names]

    rotations = Rotation.from_rotvec(rng.normal(size=(3, 3)))
    xyz, velocity, angular_velocity = rng.normal(size=(3, 3, 3))
    positions, speeds = rng.uniform(-3, 3, (2, 3, len(columns)))
    posture = RobotState(Frame(xyz, rotations.as_matrix(), velocity, angular_velocity), positions, speeds)
    frames = posture.frames(robot)
    for row in range(3):
        shape, v = np.zeros((2, model.nv))
        shape[columns] = positions[row]
        v[columns] = speeds[row]
        v[:6] = rotations[row].inv().apply([velocity[row], angular_velocity[row]]).ravel()
        q = pin.integrate(model, pin.neutral(model), shape)
        q[:7] = *xyz[row], *rotations[row].as_quat()
        pin.forwardKinematics(model, data, q, v)
        for name, frame in zip(robot.link_names, frames, strict=True):
            index = model.getFrameId(name)
            pose = pin.updateFramePlacement(model, data, index)
            twist = pin.getFrameVelocity(model, data, index, pin.LOCAL_WORLD_ALIGNED)
            assert_close(frame.xyz[row], pose.translation)
            assert_close(frame.rotation[row], pose.rotation)
            assert_close(frame.velocity[row], twist.linear)
            assert_close(frame.angular_velocity[row], twist.angular)
        assert_close(posture.centre_of_mass(robot)[row], pin.centerOfMass(model, data, q))
        order = [*range(6), *columns]
        assert_close(
            mass_matrix(robot, unit_motions(robot, positions[row])), pin.crba(model, data, q)[np.ix_(order, order)]
        )


@pytest.mark.parametrize("pitch", [0.4, np.pi / 2, -np.pi / 2, np.pi / 2 - 1e-9])
def test_roll_pitch_yaw_survive_gimbal_lock(pitch):
    rotation = pin.rpy.rpyToMatrix(0.3, pitch, -2.0)
    assert_close(from_rpy([0.3, pitch, -2.0]), rotation)
    assert_close(pin.rpy.rpyToMatrix(to_rpy(rotation)), rotation)
