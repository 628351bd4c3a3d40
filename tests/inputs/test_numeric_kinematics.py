"""The reader and the numeric kinematics against Pinocchio, on random spatial trees."""

import numpy as np
import pinocchio as pin
import pytest
from input_samples import joint, write
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.kinematics import Frame, centre_of_mass, link_frames
from linkwright.robots.rotations import from_rpy, to_rpy

KINDS = ["revolute", "continuous", "prismatic", "fixed"]


def random_tree(rng):
    def words(values):
        return " ".join(map(str, values))

    def origin():
        return f'<origin xyz="{words(rng.uniform(-1, 1, 3))}" rpy="{words(rng.uniform(-3, 3, 3))}"/>'

    parts = []
    for index, kind in enumerate([None, *rng.permutation(2 * KINDS)]):
        moments = {"xx": 2, "yy": 2, "zz": 2, "xy": 0, "xz": 0, "yz": 0}
        inertia = words(f'i{axes}="{value + rng.uniform(-0.2, 0.2)}"' for axes, value in moments.items())
        inertial = f'<inertial>{origin()}<mass value="{rng.uniform(0.5, 2)}"/><inertia {inertia}/></inertial>'
        parts.append(f'<link name="l{index}">{inertial}</link>')
        if kind:
            inside = f'<axis xyz="{words(rng.normal(size=3))}"/><limit lower="-9" upper="9" effort="1" velocity="1"/>'
            parts.append(joint(f"j{index}", f"l{rng.integers(index)}", f"l{index}", kind, origin() + inside))
    return f'<robot name="tree">{"".join(rng.permutation(parts))}</robot>'


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-11)  # round-off on values of up to a few hundred


@pytest.mark.parametrize("seed", range(8))
def test_trees_match_pinocchio(seed, tmp_path):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng)
    robot = lw.load(write(tmp_path / "tree.urdf", urdf)).robot
    model = pin.buildModelFromXML(urdf, pin.JointModelFreeFlyer())
    data = model.createData()
    columns = [model.joints[model.getJointId(name)].idx_v for name in robot.joint_names]

    turns = Rotation.from_rotvec(rng.normal(size=(3, 3)))
    xyz, velocity, spin = rng.normal(size=(3, 3, 3))
    positions, speeds = rng.uniform(-3, 3, (2, 3, len(columns)))
    frames = link_frames(robot, Frame(xyz, turns.as_matrix(), velocity, spin), positions, speeds)
    for row in range(3):
        shape, v = np.zeros((2, model.nv))
        shape[columns], v[columns] = positions[row], speeds[row]
        v[:6] = turns[row].inv().apply([velocity[row], spin[row]]).ravel()
        q = pin.integrate(model, pin.neutral(model), shape)
        q[:7] = *xyz[row], *turns[row].as_quat()
        pin.forwardKinematics(model, data, q, v)
        for name, frame in zip(robot.link_names, frames, strict=True):
            index = model.getFrameId(name)
            pose = pin.updateFramePlacement(model, data, index)
            twist = pin.getFrameVelocity(model, data, index, pin.LOCAL_WORLD_ALIGNED)
            close(frame.xyz[row], pose.translation)
            close(frame.rotation[row], pose.rotation)
            close(frame.velocity[row], twist.linear)
            close(frame.angular_velocity[row], twist.angular)
        close(centre_of_mass(robot, frames)[row], pin.centerOfMass(model, data, q))
        order = [*range(6), *columns]
        close(mass_matrix(robot, unit_motions(robot, positions[row])), pin.crba(model, data, q)[np.ix_(order, order)])


@pytest.mark.parametrize("pitch", [0.4, np.pi / 2, -np.pi / 2, np.pi / 2 - 1e-9])
def test_roll_pitch_yaw_survive_gimbal_lock(pitch):
    rotation = pin.rpy.rpyToMatrix(0.3, pitch, -2.0)
    close(from_rpy([0.3, pitch, -2.0]), rotation)
    close(pin.rpy.rpyToMatrix(to_rpy(rotation)), rotation)
