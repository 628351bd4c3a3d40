"""A wheeled robot seen from above: where its wheels are, how far they roll, and which joints turn and steer them.

Points and vectors on the ground are complex numbers, with the real axis ahead and the imaginary axis to the left.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle
from linkwright.elements import Loop, Rolling, Support
from linkwright.robots.description import Joint, Robot
from linkwright.robots.ground import links_against_ground, lowest_height, lowest_point, sphere_centres
from linkwright.robots.kinematics import RobotState, carrying_joints
from linkwright.robots.plant import Plant

_UPRIGHT = 0.8  # the least cosine between a swivel's axis and the vertical
_CASTER_TRAIL = 0.25  # wheel radii; a swivel with more trail is a caster's or a hitch, and with less it steers
_NEAR = 0.25  # wheel radii; a smaller height or distance counts as none
_RESTING_LEAN = 0.15  # rad; a robot on one axle may lean this far onto a skid
_PARALLEL = 0.1  # the largest sine of the angle between two unsteered wheels


@dataclass(frozen=True)
class Swivel:
    """The upright hinge that turns a wheel."""

    joint: str
    """The independent joint that moves it, which is itself unless it mimics one."""
    pivot: complex
    """Where its axis meets the ground."""
    ratio: float
    """How far it turns to the left for each radian of `joint`."""
    position: float
    """The position of `joint` at which the wheel is described."""


@dataclass(frozen=True)
class RoadWheel:
    """A wheel that stands on the ground, and that a joint can spin."""

    link: str
    radius: float
    joint: str
    """The independent joint that spins it."""
    contact: complex
    """Where it touches the ground."""
    travel: complex
    """How far it rolls for each radian of `joint`, and in which direction."""
    swivel: Swivel | None
    """None if the wheel is not steered."""
    carriers: tuple[str, ...]
    """The independent joints between the root link and the wheel."""

    @property
    def direction(self) -> complex:
        """The unit vector along which it rolls, pointing ahead rather than back."""
        return self.travel / abs(self.travel) * (1 if self.travel.real >= 0 else -1)

    @property
    def lead(self) -> float:
        """How far the wheel is ahead of its swivel, along its own direction. It is negative for a caster's trail."""
        return ((self.contact - self.swivel.pivot) / self.direction).real if self.swivel else 0.0

    def seen_from(self, origin: complex, ahead: complex) -> "RoadWheel":
        """Return the wheel in the coordinates with that origin and unit vector ahead."""
        swivel = self.swivel and replace(self.swivel, pivot=(self.swivel.pivot - origin) / ahead)
        return replace(self, contact=(self.contact - origin) / ahead, travel=self.travel / ahead, swivel=swivel)


@dataclass(frozen=True)
class Chassis:
    """The wheels of a robot, in coordinates whose origin is the middle of the unsteered ones."""

    origin: Array
    """That origin, in the root link's frame."""
    ahead: Array
    """The unit vector along which the unsteered wheels roll, in the root link's axes."""
    fixed: tuple[RoadWheel, ...]
    """The wheels that are not steered."""
    steered: tuple[RoadWheel, ...]
    trailing: tuple[RoadWheel, ...]
    """The wheels of casters and trailers, which follow wherever they are pulled."""

    def pose(self, root: Frame) -> tuple[complex, complex]:
        """Return the origin and the unit vector ahead, in the world's x and y."""
        ahead = _on_ground(root.rotation @ self.ahead)
        return _on_ground(root.point(self.origin)), ahead / abs(ahead)

    def default_joints(self, robot: Robot) -> tuple[str, ...]:
        """Return the joints of all wheels or, if some are steered, the steering joints and one steered wheel.

        A second driven wheel on a car would fight the first through the ground, at the least error in their speeds.
        """
        names = {wheel.joint for wheel in self.fixed}
        if self.steered:
            central = min(self.steered, key=lambda wheel: round(abs(wheel.contact.imag) / wheel.radius, 3))
            names = {central.joint, *(wheel.swivel.joint for wheel in self.steered if wheel.swivel)}
        return tuple(name for name in robot.independent if name in names)

    def driven_by(self, joints: Collection[str], robot: Robot) -> "Chassis":
        """Return the chassis without the steered wheels whose swivels are left passive.

        Raises:
            InputError: These joints cannot both move and turn the robot, or one of them has to be passive.
        """
        remedy = f"leave out `joints` to drive {', '.join(self.default_joints(robot))}"
        own = {name for wheel in (*self.fixed, *self.steered) for name in wheel.carriers}
        steered = tuple(wheel for wheel in self.steered if wheel.swivel and wheel.swivel.joint in joints)
        for wheel in self.trailing:
            if listed := [name for name in wheel.carriers if name in joints and name not in own]:
                raise InputError(
                    f"joints: '{listed[0]}' carries link '{wheel.link}', which trails like a caster or a trailer and "
                    f"has to be free; remove it, or {remedy}"
                )
        for wheel in self.steered:
            if wheel.swivel and wheel not in steered and wheel.joint in joints:
                raise InputError(
                    f"joints: drives '{wheel.joint}' but not '{wheel.swivel.joint}', its steering; add that"
                )
        driven = [wheel for wheel in (*self.fixed, *steered) if wheel.joint in joints]
        if not driven:
            raise InputError(f"joints: none of them spins a wheel; add one that does, or {remedy}")
        if steered:
            _require_steerable(steered, robot)
        else:
            sides = {name: [wheel.contact.imag for wheel in driven if wheel.joint == name] for name in joints}
            if np.ptp([np.mean(offsets) for offsets in sides.values() if offsets]) < _NEAR * driven[0].radius:
                raise InputError(
                    f"joints: {', '.join(joints)} cannot turn the robot; drive a steering joint too, or a wheel on "
                    "each side with a joint of its own"
                )
        return replace(self, steered=steered)


def _require_steerable(steered: tuple[RoadWheel, ...], robot: Robot) -> None:
    if robot.tagged(Loop):
        raise InputError(
            "kind: the path follower cannot steer a robot with <loop> tags; replace a steering linkage by a joint for "
            "each wheel, or write a controller"
        )
    for wheel in steered:
        if abs(wheel.contact.real) < _NEAR * wheel.radius:
            raise InputError(
                f"joints: link '{wheel.link}' is steered, but is in line with the unsteered axle and so cannot turn "
                "the robot; list only the unsteered wheels"
            )


def chassis_of(plant: Plant, start: RobotState) -> Chassis:
    """Work out a robot's chassis from its `rolling` tags and joints, as it stands at the start.

    Joints that neither spin nor swivel a wheel, such as those of a suspension, are taken to stay where they are.

    Raises:
        InputError: The robot has neither differential nor Ackermann steering, or has to balance.
    """
    robot = plant.robot
    if not (plant.free_base and plant.ground):
        raise InputError('kind: following a path needs world.base = "free" and world.ground = true; set them')
    start = plant.in_ground_axes(start)
    frames = dict(zip(robot.link_names, start.frames(robot), strict=True))
    tags = robot.tagged(Rolling)
    contacts = [lowest_point(tag, frames[tag.link]) for tag in tags]
    floor = min((contact[2] for contact in contacts), default=0.0)
    standing = [tag for tag, contact in zip(tags, contacts, strict=True) if contact[2] - floor < _NEAR * tag.radius]
    wheels = [wheel for tag in standing if (wheel := _road_wheel(robot, tag, frames, start.positions))]
    if not wheels:
        raise InputError(
            "kind: the path follower needs wheels that joints spin; give them <rolling> tags, or set "
            "detect_wheels = true"
        )
    fixed = [wheel for wheel in wheels if not wheel.swivel]
    _require_stands(robot, frames, floor, wheels[0].radius)
    if not fixed:
        raise InputError(
            "kind: every wheel swivels, and the path follower needs an unsteered axle on the root link's body; fix the "
            "swivels of one axle, or write a controller"
        )

    ahead = _ahead(fixed, start.root.rotation)
    origin = complex(np.mean([wheel.contact for wheel in fixed]))
    wheels = [wheel.seen_from(origin, ahead) for wheel in wheels]
    swivelling = [wheel for wheel in wheels if wheel.swivel]
    towed = {
        wheel.swivel.joint for wheel in swivelling if wheel.swivel and abs(wheel.lead) > _CASTER_TRAIL * wheel.radius
    }
    return Chassis(
        origin=([origin.real, origin.imag, floor] - start.root.xyz) @ start.root.rotation,
        ahead=np.array([ahead.real, ahead.imag, 0.0]) @ start.root.rotation,
        fixed=tuple(wheel for wheel in wheels if not wheel.swivel),
        steered=tuple(wheel for wheel in swivelling if towed.isdisjoint(wheel.carriers)),
        trailing=tuple(wheel for wheel in swivelling if not towed.isdisjoint(wheel.carriers)),
    )


def _road_wheel(robot: Robot, tag: Rolling, frames: dict[str, Frame], positions: Array) -> RoadWheel | None:
    """Describe a wheel in the ground's x and y. Return None if no joint spins it, or it is a freely rolling ball."""
    chain = list(compress(robot.moving, carrying_joints(robot)[robot.link_index(tag.link)]))
    hinges = [joint for joint in chain if joint.kind != "prismatic" and _leader(joint)[1]]
    axes = {joint.name: frames[joint.child].rotation @ joint.axis for joint in hinges}
    upright = [joint for joint in hinges if abs(axes[joint.name][2]) > _UPRIGHT]
    if not hinges or hinges[-1] is not chain[-1] or hinges[-1] in upright:
        return None
    spin = hinges[-1]
    level = [axes[joint.name] for joint in hinges if joint not in upright]
    if tag.axis is None and any(np.linalg.norm(cross(axis, axes[spin.name])) > _PARALLEL for axis in level):
        return None
    contact = lowest_point(tag, frames[tag.link])
    swivel = None
    if upright:
        hinge = upright[0]  # behind a hitch, everything trails
        axis, point = axes[hinge.name], frames[hinge.child].xyz
        name, multiplier = _leader(hinge)
        pivot = _on_ground(point + axis * (contact[2] - point[2]) / axis[2])
        swivel = Swivel(name, pivot, multiplier * float(axis[2]), float(positions[robot.joint_index(name)]))
    name, multiplier = _leader(spin)
    travel = multiplier * _on_ground(cross(axes[spin.name], frames[spin.child].xyz - contact))
    carriers = tuple(_leader(joint)[0] for joint in chain)
    return RoadWheel(tag.link, tag.radius, name, _on_ground(contact), travel, swivel, carriers)


def _ahead(fixed: list[RoadWheel], root_rotation: Array) -> complex:
    """Return the way that the unsteered wheels roll: toward the root's x or, if that is across it, its y or its z."""
    first = fixed[0].direction
    turns = [wheel.direction / first for wheel in fixed]
    for wheel, turn in zip(fixed, turns, strict=True):
        if abs(turn.imag) > _PARALLEL:
            raise InputError(
                f"kind: the unsteered wheels on links '{fixed[0].link}' and '{wheel.link}' are not parallel, which is "
                "neither differential nor Ackermann steering; write a controller for this robot"
            )
    ahead = first * sum(turn if turn.real > 0 else -turn for turn in turns)
    ahead /= abs(ahead)
    along = next(share for share in [ahead.real, ahead.imag, 0.0] @ root_rotation if abs(share) > 0.5)
    return complex(ahead if along > 0 else -ahead)


def _require_stands(robot: Robot, frames: dict[str, Frame], floor: float, radius: float) -> None:
    """Refuse a robot whose supports are all in one line, unless a slight lean rests it on a collision shape."""
    centres = np.vstack([frames[tag.link].point(sphere_centres(tag)) for tag in robot.tagged(Support)])
    middle = centres.mean(axis=0)
    _, spreads, directions = np.linalg.svd((centres - middle)[:, :2])
    if len(centres) > 2 and spreads[1] > _NEAR * radius:
        return
    for angle in (-_RESTING_LEAN, _RESTING_LEAN):
        lean = axis_angle((*directions[0], 0.0), angle)
        for link in links_against_ground(robot):
            frame = frames[link.name]
            leaning = replace(frame, xyz=middle + lean @ (frame.xyz - middle), rotation=lean @ frame.rotation)
            if any(lowest_height(shape, leaning) < floor - 0.02 * radius for shape in link.collisions):
                return
    raise InputError(
        "kind: the robot's wheels are in one line, and the path follower does not balance it; add a <caster>, or use "
        'the kind "lqr"'
    )


def _leader(joint: Joint) -> tuple[str, float]:
    """Return the independent joint that moves a joint, and the joint's rate for a unit rate of that one."""
    return (joint.mimic.leader, joint.mimic.multiplier) if joint.mimic else (joint.name, 1.0)


def _on_ground(vector: Array) -> complex:
    return complex(vector[0], vector[1])
