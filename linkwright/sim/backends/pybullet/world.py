"""One robot in a PyBullet world of its own, with PyBullet's approximations switched off."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from math import hypot
from typing import Any

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import SimulationError
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import from_quaternion, rotate, rotation_entries, to_quaternion
from linkwright.elements import Support, Wheel
from linkwright.robots.description import Link
from linkwright.robots.ground import links_against_ground, lowest_height
from linkwright.robots.kinematics import RobotState, state_in_axes
from linkwright.robots.merging import merge_links
from linkwright.robots.meshes import require_collision_meshes
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.body import Probe, create_body, principal_inertia
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.colliders import Collider, ground_colliders, solid_colliders
from linkwright.sim.backends.pybullet.welds import FEW_LINKS, mergeable_links
from linkwright.sim.backends.units import Units, units_of

UNLIMITED = 1e12
"""A force or speed that no run reaches, in PyBullet's units."""

CONTACT_ERP = 0.08
"""The share of a penetration that one step undoes. With more, a body that lands would bounce."""

_SINKING = 4e-6  # of the size of the robot, or of a free object that is smaller
_STANDING_HEIGHT = 5e-3  # robot sizes; a robot is taken to stand on the links that start this near its lowest point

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
    return np.array(rotation_entries(w, x, y, z)).reshape(3, 3).dot(principal_axes.T)


def let_move_freely(client: Client, body: int) -> None:
    """Switch off the damping that PyBullet gives every body, and its cap on speeds."""
    # These three redirect a whole changeDynamics call to the base, so they get a call of their own.
    client.changeDynamics(body, -1, linearDamping=0.0, angularDamping=0.0, maxJointVelocity=UNLIMITED)


class World:
    """A PyBullet world that holds a scenario's robot and its ground. Close it, or use it in a `with` block.

    Its methods take and return SI units, except in a `RawState`. Whatever goes through `client` is in `units`,
    and in the `axes` of the ground, so that a slope is the plane z = 0 under a tilted gravity.

    Args:
        scenario: The robot, and the settings of the world.
        probes: Massless links to add to the robot.
        direct: Whether the world gets PyBullet's direct constraint solver.
        shapes_apart: Whether every link with collision shapes stays a link of its own.
    """

    body: int
    """PyBullet's id of the robot."""
    ground: int
    """PyBullet's id of the ground plane. It is set only if the scenario has a ground."""
    links: dict[str, int]
    """PyBullet's index of each link, by name."""
    built_links: dict[str, Link]
    """The links that PyBullet has, by name. They are the robot's own, unless welded ones were merged into them."""
    probes: dict[Probe, int]
    """PyBullet's index of each probe."""
    colliding_links: dict[int, Link]
    """For each of PyBullet's links that carries some of a link's collision shapes, by index, that link."""
    joints: list[int]
    """PyBullet's index of each moving joint, by column."""

    def __init__(
        self, scenario: Scenario, probes: Sequence[Probe] = (), direct: bool = False, shapes_apart: bool = False
    ) -> None:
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
        environment, settings = scenario.environment, scenario.settings.world
        self.typical_gravity = hypot(*settings.gravity) or 9.81
        """The strength of gravity in m/s² or, without any, the Earth's. It scales gains and tolerances."""
        self.axes = environment.ground.axes
        """The rotation from PyBullet's axes to the world's."""
        self.is_sloping = environment.ground.is_sloping
        self.is_uneven = not environment.is_plane
        """Whether there is terrain or an object. Supports are then ordinary collision shapes."""
        supports = robot.tagged(Support) if settings.ground else ()
        has_shapes = self.is_uneven or any(link.collisions for link in links_against_ground(robot))
        self.has_cone = has_shapes and not any(isinstance(tag, Wheel) for tag in supports)
        """Whether friction is limited by a cone, which shapes are better with, or by the box that axles need."""
        self.is_standing = False
        """Whether the next attempt has the explicit forces of `StandingFriction`."""
        self.loaded_links: set[str] = set()
        """While it does, the links that carried the robot in the last attempt."""
        self._points: Sequence[Any] | None = None
        self.committed_points: Sequence[Any] = ()
        """The `contact_points` of the last step, if its constraints have read them."""
        self._state_units = self._raw_state_units()
        if not scenario.free_base:
            # PyBullet takes anything welded to its first link for part of a fixed base, and then drops its contacts and
            # constraints. This probe becomes that first link.
            probes = [Probe(robot.links[0].name, (0.0, 0.0, 0.0), first=True), *probes]
        meets_solids = self.is_uneven or settings.self_collision
        self._links = links_against_ground(robot) if settings.ground else list(robot.links)
        if not (meets_solids or settings.ground):
            self._links = [replace(link, collisions=()) for link in self._links]
        standing = self._standing_links()
        apart = robot.link_names if settings.self_collision or shapes_apart else standing
        is_small = len(robot.links) + len(probes) <= FEW_LINKS
        merged_away = set() if is_small else mergeable_links(replace(robot, links=tuple(self._links)), apart)
        if shapes_apart:
            merged_away -= {link.name for link in robot.links if link.collisions}
        colliders = self._colliders(merged_away, standing, meets_solids)
        _, self._root_principal_axes = principal_inertia(robot.links[0])
        self._root_com = robot.links[0].com if robot.links[0].com.any() else None
        self.client = Client(direct=direct)
        self.time_step = 0.0
        """PyBullet's present time step, in seconds. `Motors.set_time_step` sets it."""
        self.planes: list[int] = []
        """PyBullet's ids of the ground's plane and of each private one."""
        self.rigid_parts: dict[tuple[int, int], float] = {}
        """By the body and link of what is fixed, the share of a penetration that one step undoes."""
        self.soft_parts: dict[tuple[int, int], Link] = {}
        """The same keys for the parts of free objects, with the object."""
        try:
            self.configure()
            if scenario.settings.world.ground:
                self.ground = self.add_plane()
            body = create_body(
                self.client,
                robot,
                probes,
                colliders,
                scenario.free_base,
                self.units,
                rounded=meets_solids,
                self_collision=settings.self_collision,
                merged_away=merged_away,
            )
            self.body, self.links, self.built_links, self.probes, self.colliding_links, self.placements = body
            self.joints = [self.links[joint.child] for joint in robot.moving]
            self.remove_damping_and_speed_cap()
            self._verify_inertia()
        except BaseException:
            self.close()
            raise

    def _standing_links(self) -> set[str]:
        """Return the links that a free robot stands on at the start."""
        require_collision_meshes(self._links)
        if not (self.scenario.free_base and any(link.collisions for link in self._links)):
            return set()
        heights = {
            link.name: min(float(lowest_height(shape, self._start_frames[link.name])) for shape in link.collisions)
            for link in self._links
            if link.collisions
        }
        return {
            name for name, height in heights.items() if height < min(heights.values()) + _STANDING_HEIGHT * self.size
        }

    @cached_property
    def _start_frames(self) -> dict[str, Frame]:
        frames = state_in_axes(self.scenario.engine_start, self.axes).frames(self.robot)
        return dict(zip(self.robot.link_names, frames, strict=True))

    def _colliders(self, merged_away: set[str], standing: set[str], meets_solids: bool) -> dict[str, list[Collider]]:
        """Return what each link that is left collides with. `meets_solids` says that there is more than a plane."""
        merged, _ = merge_links(replace(self.robot, links=tuple(self._links)), merged_away)
        return {
            link.name: solid_colliders(link, link.name in standing, self.scenario.environment.has_triangles)
            if meets_solids
            else ground_colliders(link, self._start_frames[link.name], link.name in standing)
            for link in merged.links
            if link.collisions
        }

    def shaped_links_in(self, host: str) -> list[Link]:
        """Return the robot's links whose collision shapes one of the `built_links` has."""
        return [link for link in self._links if link.collisions and self.placements[link.name].host == host]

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
        least_size = min([self.size, *(item.size for item in self.scenario.environment.free_objects)])
        self.client.setPhysicsEngineParameter(
            enableFileCaching=0,  # a cached file is served even after it changes
            enableConeFriction=self.has_cone,  # it couples the two directions, and then an axle cannot roll freely
            erp=1.0,  # each step closes the whole gap that the last one left in a loop or a gear
            contactERP=CONTACT_ERP,
            # By default everything sinks 0.01 mm. But a box or a level triangle is seen only once a shape reaches
            # into it, so that one which rested exactly on it would hop.
            contactSlop=_SINKING * least_size / self.units.length if self.is_uneven else 0.0,
            deterministicOverlappingPairs=1,
            reportSolverAnalytics=1,
        )
        self.set_gravity(self.scenario.settings.world.gravity)

    def reset_shared_settings(self) -> None:
        """Undo what other PyBullet code may have done to a setting that all worlds in a process share."""
        self.client.setPhysicsEngineParameter(contactBreakingThreshold=0.02)

    def set_gravity(self, gravity: Sequence[float]) -> None:
        self.client.setGravity(*(gravity @ self.axes / self.units.length).tolist())

    def add_plane(self, erp: float = CONTACT_ERP) -> int:
        """Add a fixed plane at the height of the floor, and return its id."""
        position = (0.0, 0.0, self.scenario.environment.ground.floor / self.units.length)
        plane = self.client.createMultiBody(0, self.client.createCollisionShape(self.client.GEOM_PLANE), -1, position)
        self.client.changeDynamics(plane, -1, lateralFriction=1.0)  # the coefficients of two bodies multiply
        self.planes.append(plane)
        self.rigid_parts[plane, -1] = erp
        return plane

    def add_private_plane(self, link: int, erp: float = CONTACT_ERP) -> int:
        """Add a plane that takes the ground's place for the link with this index alone, and return its id."""
        plane = self.add_plane(erp)
        self.client.setCollisionFilterGroupMask(plane, -1, 0, 0)
        self.client.filter_pair(plane, self.body, link, collide=True)
        self.client.filter_pair(self.ground, self.body, link, collide=False)
        return plane

    def remove_damping_and_speed_cap(self) -> None:
        """Switch off PyBullet's own damping of the robot, and its cap on the robot's speeds."""
        let_move_freely(self.client, self.body)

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
        root = state_in_axes(state, self.axes).root if self.is_sloping else state.root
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

    def step(self) -> Sequence[Any]:
        """Make one attempt at a step, and return the solver's report."""
        self._points = None
        return pybullet.stepSimulation(self.client.id)

    def contact_points(self) -> Sequence[Any]:
        """Return PyBullet's points of contact in the last attempt. Forces are those on each point's first body.

        Asked for one body's points, PyBullet would turn their normals, but not their friction.
        """
        if self._points is None:
            self._points = pybullet.getContactPoints(-1, -1, -2, -2, self.client.id)  # any bodies, any links
        return self._points

    def replace_contact_points(self, points: Sequence[Any]) -> None:
        """Make `contact_points` return these until the next step."""
        self._points = points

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
        if self.is_sloping:
            root = in_axes(root, self.axes.T)
        return RobotState(root, table[:, POSITIONS], table[:, SPEEDS]), table[:, MOTOR_TORQUES]

    def decode_one(self, state: RawState) -> RobotState:
        """Convert one raw state that has not diverged, at a fraction of the cost of `decode`."""
        values = self._state_units * state
        rotation = link_rotation(state[ROOT_QUATERNION], self._root_principal_axes)
        xyz, velocity = values[ROOT_POSITION], values[ROOT_VELOCITY]
        if self._root_com is not None:
            origin_to_com = rotation @ self._root_com
            # The cross product is written out in plain floats, for speed.
            wx, wy, wz = state[ROOT_ANGULAR_VELOCITY]
            x, y, z = origin_to_com.tolist()
            xyz, velocity = xyz - origin_to_com, velocity - (wy * z - wz * y, wz * x - wx * z, wx * y - wy * x)
        root = Frame(xyz, rotation, velocity, values[ROOT_ANGULAR_VELOCITY])
        if self.is_sloping:
            root = in_axes(root, self.axes.T)
        return RobotState(root, values[POSITIONS], values[SPEEDS])
