"""One robot in a PyBullet world of its own, with PyBullet's approximations switched off."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import SimulationError
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_quaternion, rotate, to_quaternion
from linkwright.robots.description import Link
from linkwright.robots.ground import links_against_ground
from linkwright.robots.kinematics import RobotState
from linkwright.robots.meshes import require_collision_meshes
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.body import Probe, create_body, principal_inertia
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.colliders import ground_colliders
from linkwright.sim.backends.pybullet.units import Units, units_of

UNLIMITED = 1e12
"""A force or speed that no run reaches, in PyBullet's units."""

CONTACT_ERP = 0.08
"""The share of a penetration that one step undoes. With more, a body that lands would bounce."""

RawState = tuple[float, ...]
"""A robot's state as PyBullet has it, in PyBullet's units. The slices below name its parts.

It holds the position, quaternion, velocity and angular velocity of the root's principal-inertia frame, and then the
position, speed and motor torque of each moving joint. It is a flat tuple because one is made and kept at every step.
"""

_FIRST_JOINT = 13
_ROOT = slice(0, _FIRST_JOINT)
ROOT_POSITION = slice(0, 3)
ROOT_QUATERNION = slice(3, 7)
ROOT_VELOCITY = slice(7, 10)
ROOT_ANGULAR_VELOCITY = slice(10, 13)
POSITIONS = slice(_FIRST_JOINT, None, 3)
SPEEDS = slice(_FIRST_JOINT + 1, None, 3)
MOTOR_TORQUES = slice(_FIRST_JOINT + 2, None, 3)


def with_speeds_of(moving: RawState, posed: RawState) -> RawState:
    """Return the pose of one state with the speeds of another."""
    state = list(posed)
    for part in (ROOT_VELOCITY, ROOT_ANGULAR_VELOCITY, SPEEDS):
        state[part] = moving[part]
    return tuple(state)


def link_rotation(quaternion: Sequence[float], principal_axes: Array) -> Array:
    """Return the rotation matrix of a link's URDF frame, from PyBullet's quaternion of its principal-inertia frame."""
    x, y, z, w = quaternion
    half_rotation = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    return 2 * np.dot(half_rotation, principal_axes.T)


class World:
    """A PyBullet world that holds a scenario's robot and its ground. Close it, or use it in a `with` block.

    Its methods take and return SI units, except in a `RawState`. Whatever goes through `client` is in `units`.

    Args:
        scenario: The robot, and the settings of the world.
        probes: Massless links to add to the robot.
        direct: Whether the world gets PyBullet's direct constraint solver.
    """

    body: int
    """PyBullet's id of the robot."""
    ground: int
    """PyBullet's id of the ground plane. It is set only if the scenario has a ground."""
    links: dict[str, int]
    """PyBullet's index of each link, by name."""
    built_links: dict[str, Link]
    """The links that PyBullet has, by name. They are the robot's own, unless welded ones had to be merged into them."""
    probes: dict[Probe, int]
    """PyBullet's index of each probe."""
    colliding_links: dict[int, Link]
    """For each of PyBullet's links that carries some of a link's collision shapes, by index, that link."""
    joints: list[int]
    """PyBullet's index of each moving joint, by column."""

    def __init__(self, scenario: Scenario, probes: Sequence[Probe] = (), direct: bool = False) -> None:
        robot = scenario.engine_robot
        self.scenario = scenario
        self.robot = robot
        self.size = typical_length(robot, scenario.free_base)
        """The robot's size, in metres."""
        self.units = self.choose_units()
        self.size_in_units = self.size / self.units.length
        """The robot's size, in PyBullet's units."""
        self.joint_units = joint_scales(robot, self.units.length)
        """For each moving joint, PyBullet's unit of position, in radians or metres."""
        self.effort_units = self.units.torque / self.joint_units
        """For each moving joint, PyBullet's unit of torque or force, in N·m or N."""
        self._state_units = self._raw_state_units()
        if not scenario.free_base:
            # PyBullet takes anything welded to its first link for part of a fixed base, and then drops its contacts and
            # constraints. This probe becomes that first link.
            probes = [Probe(robot.links[0].name, (0.0, 0.0, 0.0), first=True), *probes]
        colliders = {}
        # Links pass through each other, so only a ground needs their shapes.
        links = links_against_ground(robot)
        if scenario.settings.world.ground and any(link.collisions for link in links):
            require_collision_meshes(links)
            starts = zip(links, scenario.engine_start.frames(robot), strict=True)
            colliders = {link.name: ground_colliders(link, start) for link, start in starts}
        _, self._root_principal_axes = principal_inertia(robot.links[0])
        self.client = Client(direct=direct)
        self.time_step = 0.0
        """PyBullet's present time step, in seconds. `Motors.set_time_step` sets it."""
        self.planes: dict[int, float] = {}
        """By the id of the ground and of each private plane, the share of a penetration that one step undoes."""
        try:
            self.configure()
            if scenario.settings.world.ground:
                self.ground = self.add_plane()
            body = create_body(self.client, robot, probes, colliders, scenario.free_base, self.units)
            self.body, self.links, self.built_links, self.probes, self.colliding_links = body
            self.joints = [self.links[joint.child] for joint in robot.moving]
            self.remove_damping_and_speed_cap()
            self._verify_inertia()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> World:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the connection. `decode` and `decode_one` still work afterwards."""
        self.client.release()

    def choose_units(self) -> Units:
        return units_of(self.scenario)

    def _raw_state_units(self) -> Array:
        """Return the factors that convert the entries of a `RawState` to SI units."""
        units = np.ones(_FIRST_JOINT + 3 * len(self.joint_units))
        units[ROOT_POSITION] = self.units.length
        units[ROOT_VELOCITY] = self.units.length
        units[POSITIONS] = self.joint_units
        units[SPEEDS] = self.joint_units
        units[MOTOR_TORQUES] = self.effort_units
        return units

    def configure(self) -> None:
        """Set gravity, and replace those of PyBullet's defaults that give wrong answers."""
        self.client.setPhysicsEngineParameter(
            enableFileCaching=0,  # a cached file is served even after it changes
            enableConeFriction=0,  # the cone couples the two friction directions, and then a wheel cannot roll freely
            erp=1.0,  # each step closes the whole gap that the last one left in a loop or a gear
            contactERP=CONTACT_ERP,
            contactSlop=0.0,  # by default everything sinks 0.01 mm
            deterministicOverlappingPairs=1,
            reportSolverAnalytics=1,
        )
        self.set_gravity(self.scenario.settings.world.gravity)

    def reset_shared_settings(self) -> None:
        """Undo what other PyBullet code may have done to a setting that all worlds in a process share."""
        self.client.setPhysicsEngineParameter(contactBreakingThreshold=0.02)

    def set_gravity(self, gravity: Sequence[float]) -> None:
        self.client.setGravity(*(component / self.units.length for component in gravity))

    def add_plane(self, erp: float = CONTACT_ERP) -> int:
        """Add a fixed plane at z = 0, and return its id."""
        plane = self.client.createMultiBody(0, self.client.createCollisionShape(self.client.GEOM_PLANE))
        self.client.changeDynamics(plane, -1, lateralFriction=1.0)  # the coefficients of two bodies multiply
        self.planes[plane] = erp
        return plane

    def add_private_plane(self, link: int, erp: float = CONTACT_ERP) -> int:
        """Add a plane that takes the ground's place for the link with this index alone, and return its id."""
        plane = self.add_plane(erp)
        self.client.setCollisionFilterGroupMask(plane, -1, 0, 0)
        self.client.filter_pair(plane, self.body, link, collide=True)
        self.client.filter_pair(self.ground, self.body, link, collide=False)
        return plane

    def remove_damping_and_speed_cap(self) -> None:
        """Switch off the damping that PyBullet gives every body, and its cap on speeds."""
        # These three redirect a whole changeDynamics call to the base, so they get a call of their own.
        self.client.changeDynamics(self.body, -1, linearDamping=0.0, angularDamping=0.0, maxJointVelocity=UNLIMITED)

    def _verify_inertia(self) -> None:
        """Raise `SimulationError` unless PyBullet has the mass and the three moments that each link should have."""
        units = np.array([self.units.mass, *[self.units.torque] * 3])
        negligible = 1e-14 * self.robot.mass * np.array([1, *[self.size**2] * 3])
        root, *others = self.built_links.values()
        for link in [root, *others] if self.scenario.free_base else others:
            mass, _, moments, *_ = self.client.getDynamicsInfo(self.body, self.links[link.name])
            expected_moments, _ = principal_inertia(link)
            expected = np.array([link.mass, *expected_moments])
            if np.any(np.abs(units * (mass, *moments) - expected) > 1e-9 * expected + negligible):
                raise SimulationError(f"PyBullet changed the inertia of link '{link.name}' on loading it")

    def set_state(self, state: RobotState) -> None:
        """Set the robot's pose and velocity. PyBullet is given those of the root's principal-inertia frame."""
        root = state.root
        com = root.point(self.robot.links[0].com)
        quaternion = to_quaternion(root.rotation @ self._root_principal_axes)
        joints = np.column_stack([state.positions, state.speeds, np.zeros(len(self.joints))])
        values = np.concatenate([com, quaternion, root.velocity_at(com), root.angular_velocity, joints.ravel()])
        self.restore(tuple((values / self._state_units).tolist()))

    def restore(self, state: RawState) -> None:
        """Put the robot back in a state that `read` returned."""
        client = self.client
        client.resetBasePositionAndOrientation(self.body, state[ROOT_POSITION], state[ROOT_QUATERNION])
        client.resetBaseVelocity(self.body, state[ROOT_VELOCITY], state[ROOT_ANGULAR_VELOCITY])
        if self.joints:
            # PyBullet takes a sequence of values for each joint, so `zip` wraps each number in a tuple.
            positions, speeds = [*zip(state[POSITIONS])], [*zip(state[SPEEDS])]
            client.resetJointStatesMultiDof(self.body, self.joints, positions, speeds)

    def read(self) -> RawState:
        """Return the present state. `decode` and `decode_one` convert such states to SI units and URDF frames."""
        body = self.body
        connection = self.client.id
        com, quaternion = pybullet.getBasePositionAndOrientation(body, connection)
        velocity, angular_velocity = pybullet.getBaseVelocity(body, connection)
        state = com + quaternion + velocity + angular_velocity
        if self.joints:
            for position, speed, _, torque in pybullet.getJointStates(body, self.joints, connection):
                state += position, speed, torque
        return state

    def decode(self, states: Sequence[RawState]) -> tuple[RobotState, Array]:
        """Convert raw states to arrays with one row each. Where the root has diverged, its motion is NaN.

        Returns:
            The states, and the motor torques in the steps that led to them.
        """
        table = np.fromiter(chain.from_iterable(states), float).reshape(len(states), -1)
        diverged = ~(np.abs(table[:, _ROOT]) < UNLIMITED).all(axis=1) | ~table[:, ROOT_QUATERNION].any(axis=1)
        table[diverged, _ROOT] = np.nan
        table[diverged, ROOT_QUATERNION] = (0, 0, 0, 1)
        with np.errstate(over="ignore"):
            table *= self._state_units
        rotation = from_quaternion(table[:, ROOT_QUATERNION]) @ self._root_principal_axes.T
        origin_to_com = rotate(rotation, self.robot.links[0].com)
        angular_velocity = table[:, ROOT_ANGULAR_VELOCITY]
        velocity = table[:, ROOT_VELOCITY] - cross(angular_velocity, origin_to_com)
        root = Frame(table[:, ROOT_POSITION] - origin_to_com, rotation, velocity, angular_velocity)
        return RobotState(root, table[:, POSITIONS], table[:, SPEEDS]), table[:, MOTOR_TORQUES]

    def decode_one(self, state: RawState) -> RobotState:
        """Convert one raw state that has not diverged, at a fraction of the cost of `decode`."""
        values = self._state_units * state
        rotation = link_rotation(state[ROOT_QUATERNION], self._root_principal_axes)
        origin_to_com = rotation @ self.robot.links[0].com
        # The cross product is written out in plain floats, for speed.
        wx, wy, wz = state[ROOT_ANGULAR_VELOCITY]
        x, y, z = origin_to_com.tolist()
        velocity = values[ROOT_VELOCITY] - (wy * z - wz * y, wz * x - wx * z, wx * y - wy * x)
        root = Frame(values[ROOT_POSITION] - origin_to_com, rotation, velocity, values[ROOT_ANGULAR_VELOCITY])
        return RobotState(root, values[POSITIONS], values[SPEEDS])
