"""The causes that a residual is tried against, each as the residual that it would leave."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from linkwright.analysis.auditing.moving_bodies import StepBatch
from linkwright.analysis.auditing.vectors import length, unit
from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import rotate, rotate_inverse
from linkwright.elements import AddedMass, Buoyancy
from linkwright.mechanics.layout import JOINTS, ROOT_DOFS
from linkwright.mechanics.model import pack_state, unpack_state
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import moving_links

CauseKind = Literal["mass", "centre", "inertia", "damping", "friction", "buoyancy", "added mass", "force", "torque"]

_DIFFERENCE_TIME = 1e-3  # of a step; the time over which a link's velocity is differenced for its acceleration
_AXES = np.eye(3)[:, None]


class Cause(NamedTuple):
    """A fault with a few unknown numbers that stay the same in all the steps."""

    kind: CauseKind
    place: str
    """The link or joint, as a message calls it."""
    residuals: Array
    """The residual for a unit of each number, of shape (numbers, steps, coordinates)."""
    describe: Callable[[Array], str]
    """Puts the fault with these numbers into words."""


class Causes:
    """The faults that a body could have in some steps. Links come heaviest first."""

    def __init__(self, batch: StepBatch) -> None:
        self._batch = batch
        self._body = body = batch.body
        moving = moving_links(body.robot, body.plant.free_base)
        numbers = [number for number, name in enumerate(body.robot.link_names) if name in moving]
        self.links = sorted(numbers, key=lambda number: -body.robot.links[number].mass)

    @cached_property
    def rigid_bodies(self) -> list[int]:
        """The heaviest link of each set of links that are welded together, with those nearer the root first."""
        robot, hosts = self._body.robot, [0]
        for number, joint in enumerate(robot.joints, 1):
            hosts.append(hosts[robot.link_index(joint.parent)] if joint.kind == "fixed" else number)
        heaviest = {hosts[link]: link for link in reversed(self.links)}
        return [heaviest[host] for host in sorted(heaviest)]

    def of_model(self) -> Iterator[Cause]:
        """Yield a wrong mass and centre of mass for each link, and a wrong damping and friction for each joint."""
        body = self._body
        for number in self.links:
            link, place = body.robot.links[number], body.link_label(number)
            alone, describe = -self._point_mass(number, link.com)[None], partial(_describe_mass, place, link.mass)
            if link.mass:  # its inertia can be off in proportion, or not at all
                yield Cause("mass", place, alone - self._spinning(number, link.inertia / link.mass), describe)
            yield Cause("mass", place, alone, describe)
        for number in self.links:
            link, place = body.robot.links[number], body.link_label(number)
            if link.mass:
                yield Cause("centre", place, -link.mass * self._shifted_mass(number), partial(_describe_centre, place))
        for column, joint in enumerate(body.robot.moving):
            place, direction = f"joint '{joint.name}'", np.r_[np.zeros(ROOT_DOFS), body.robot.gearing[0][column]]
            effort, rate = ("N", "N·s/m") if joint.kind == "prismatic" else ("N·m", "N·m·s/rad")
            damping = -np.outer(self._batch.before.speeds[:, column], direction)[None]
            yield Cause("damping", place, damping, partial(_describe_joint, place, "damping", joint.damping, rate))
            friction = -np.outer(np.sign(self._batch.after.speeds[:, column]), direction)[None]
            yield Cause(
                "friction", place, friction, partial(_describe_joint, place, "friction", joint.friction, effort)
            )

    def of_fluid(self) -> Iterator[Cause]:
        """Yield a wrong size for each buoyancy, and any change in the six numbers of each added mass."""
        body, frames = self._body, self._batch.frames
        for tag in body.robot.tags:
            if (
                not isinstance(tag, AddedMass | Buoyancy)
                or (number := body.robot.link_index(tag.link)) not in self.links
            ):
                continue
            place = body.link_label(number)
            if isinstance(tag, AddedMass):
                yield Cause("added mass", place, -self._added_mass(number, tag), partial(_describe_added_mass, place))
            else:
                upthrust = body.force_at(frames, number, frames[number].point(tag.xyz), -np.array(body.plant.gravity))
                yield Cause("buoyancy", place, upthrust[None], partial(_describe_buoyancy, place, tag.displaced_mass))

    def of_inertia(self) -> Iterator[Cause]:
        """Yield, for each rigid body, any change in its ten inertial parameters."""
        for number in self.rigid_bodies:
            link, place = self._body.robot.links[number], self._body.link_label(number)
            tensors = [np.outer(a, b) + np.outer(b, a) for k, a in enumerate(np.eye(3)) for b in np.eye(3)[k:]]
            spinning = [self._spinning(number, tensor) for tensor in tensors]
            residuals = -np.array([self._point_mass(number, link.com), *self._shifted_mass(number), *spinning])
            yield Cause("inertia", place, residuals, partial(_describe_inertia, place))

    def of_outside(self) -> Iterator[Cause]:
        """Yield a constant world force at each link's centre of mass, and a constant torque on each rigid body."""
        for number in self.links:
            yield self.force(number)
        for number in self.rigid_bodies:
            place = self._body.link_label(number)
            residuals = self._body.generalised_force(self._batch.frames, number, np.zeros(3), _AXES)
            yield Cause("torque", place, residuals, partial(_describe_push, "torque", "N·m about", place))

    def force(self, link: int, xyz: Array | None = None) -> Cause:
        """Return a constant world force at a point of a link, which is by default its centre of mass."""
        body, frames = self._body, self._batch.frames
        place = body.link_label(link)
        point = frames[link].point(body.robot.links[link].com if xyz is None else xyz)
        where = place if xyz is None else f"{place}, through {vector_text(xyz, body.size)} m in its frame"
        describe = partial(_describe_push, "force", "N along", where)
        return Cause("force", place, body.force_at(frames, link, point, _AXES), describe)

    def levers(self, link: int, force: Array) -> Array:
        """Return what moving a force by a metre along each of a link's axes adds to its residual."""
        frames = self._batch.frames
        moments = cross(np.moveaxis(frames[link].rotation, -1, 0), force)
        return self._body.generalised_force(frames, link, np.zeros(3), moments)

    def wrenches(self, link: int) -> Array:
        """Return the residuals of unit forces at a link's centre of mass, and then of unit torques on it."""
        torques = self._body.generalised_force(self._batch.frames, link, np.zeros(3), _AXES)
        return np.concatenate([self.force(link).residuals, torques])

    @cached_property
    def _accelerations(self) -> list[tuple[Array, Array]]:
        """The acceleration of each link's origin less gravity, and its angular acceleration, in world axes."""
        interval = _DIFFERENCE_TIME * self._batch.durations[:, None]
        later, earlier = (self._advanced(time).frames(self._body.robot) for time in (interval, -interval))
        return [
            (
                (new.velocity - old.velocity) / (2 * interval) - self._body.plant.gravity,
                (new.angular_velocity - old.angular_velocity) / (2 * interval),
            )
            for new, old in zip(later, earlier, strict=True)
        ]

    def _advanced(self, time: Array) -> RobotState:
        """Return the state a very short time into each step."""
        batch, robot = self._batch, self._body.robot
        root, velocity = batch.before.root, self._body.generalised_velocity(batch.before)
        turning = cross(root.angular_velocity[:, None], root.rotation.swapaxes(1, 2)).reshape(-1, 9)
        rates = np.hstack([root.velocity, turning, velocity[:, JOINTS], batch.acceleration(batch.before)])
        return unpack_state(robot, pack_state(robot, batch.before) + time * rates)

    def _acceleration_at(self, link: int, xyz: Array) -> Array:
        frame, (linear, angular) = self._batch.frames[link], self._accelerations[link]
        arm, spin = frame.rotation @ xyz, frame.angular_velocity
        return linear + cross(angular, arm) + cross(spin, cross(spin, arm))

    def _point_mass(self, link: int, xyz: Array) -> Array:
        """Return the generalised force that a kilogram at a point of a link needs."""
        frames = self._batch.frames
        return self._body.force_at(frames, link, frames[link].point(xyz), self._acceleration_at(link, xyz))

    def _shifted_mass(self, link: int) -> Array:
        """Return the derivative of that with respect to the point, at the link's centre of mass."""
        centre, size = self._body.robot.links[link].com, self._body.size
        ahead, behind = (
            np.array([self._point_mass(link, centre + step) for step in sign * size * np.eye(3)]) for sign in (1, -1)
        )
        return (ahead - behind) / (2 * size)  # exact, since it is quadratic in the point

    def _added_mass(self, link: int, tag: AddedMass) -> Array:
        """Return the generalised force that a unit of each of a tag's three masses and three moments needs."""
        body, frames = self._body, self._batch.frames
        frame = frames[link]
        velocity, spin = tag.twist(frame, body.plant.wind)
        acceleration = rotate_inverse(
            frame.rotation, self._acceleration_at(link, np.array(tag.xyz)) + body.plant.gravity
        )
        impulses = _AXES * velocity
        forces = rotate(frame.rotation, _AXES * (acceleration - cross(spin, velocity)) + cross(spin, impulses))
        munk_moments = rotate(frame.rotation, cross(velocity, impulses))
        masses = body.force_at(frames, link, frame.point(tag.xyz), forces)
        masses = masses + body.generalised_force(frames, link, np.zeros(3), munk_moments)
        return np.array([*masses, *(self._spinning(link, np.diag(axis)) for axis in np.eye(3))])

    def _spinning(self, link: int, inertia: Array) -> Array:
        """Return the generalised force that an inertia tensor in a link's axes needs."""
        frames = self._batch.frames
        rotation = frames[link].rotation
        spin = rotate_inverse(rotation, frames[link].angular_velocity)
        torque = rotate_inverse(rotation, self._accelerations[link][1]) @ inertia + cross(spin, spin @ inertia)
        return self._body.generalised_force(frames, link, np.zeros(3), rotate(rotation, torque))


def vector_text(vector: Array, size: float = 1.0) -> str:
    """Write a vector to three digits, with zeros for the entries that are negligible beside `size`."""
    return f"({', '.join(f'{part:.3g}' if abs(part) > 2e-3 * size else '0' for part in vector)})"


def _describe_mass(place: str, mass: float, change: Array) -> str:
    extra = float(change[0])
    share = f" ({abs(extra) / mass:.1%})" if mass else ""
    return f"the mass of {place} is {abs(extra):.3g} kg{share} {'more' if extra > 0 else 'less'} than described"


def _describe_centre(place: str, shift: Array) -> str:
    offset = vector_text(shift, float(length(shift)))
    return f"the centre of mass of {place} is off by about {offset} m in its frame"


def _describe_inertia(place: str, changes: Array) -> str:
    return f"the inertia of {place}, or of a link welded to it, is not as described"


def _describe_added_mass(place: str, changes: Array) -> str:
    return f"the added mass of {place}, or its own inertia, is not as described"


def _describe_buoyancy(place: str, displaced: float, change: Array) -> str:
    return f"the buoyancy of {place} is that of {displaced + change[0]:.3g} kg, where {displaced:.3g} kg is described"


def _describe_joint(place: str, key: str, described: float, units: str, change: Array) -> str:
    return f"the {key} of {place} is {described + change[0]:.3g} {units}, where {described:.3g} is described"


def _describe_push(kind: str, units: str, place: str, vector: Array) -> str:
    return f"a hidden {kind} of {length(vector):.3g} {units} {vector_text(unit(vector))} acts on {place}"
