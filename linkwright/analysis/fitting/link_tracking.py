"""The root's pose and the joints' positions, from the markers and rigid bodies on a robot's links."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkwright.analysis.fitting.marker_geometry import link_origin, turn_angle, typical
from linkwright.analysis.fitting.tracked_objects import TrackedObject
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import axis_angle, from_rpy, rotate
from linkwright.robots.description import Joint, Robot
from linkwright.robots.loops import loop_scale
from linkwright.scenario import Scenario

_VERTICAL = np.array([0.0, 0.0, 1.0])
_JOINT_MISMATCH = 0.05  # as a fraction of the robot's size
_PAST_LIMIT = 0.2  # rad


class _LinkMotion(NamedTuple):
    """The world position of a link's origin, (samples, 3), and its rotation matrices, (samples, 3, 3)."""

    origin: Array
    rotation: Array


def carrying_link(robot: Robot, link: str) -> str:
    """Return the link nearest the root of those that fixed joints hold to `link`."""
    joint = next((joint for joint in robot.joints if joint.child == link), None)
    return carrying_link(robot, joint.parent) if joint and joint.kind == "fixed" else link


class LinkTracking:
    """Follows a robot from its root outwards, and finds each joint's position from the link that it carries.

    Args:
        file: The recording's name, for messages.
        scenario: The robot. Its start is the pose of a fixed root that has no markers.
        objects: The markers or the rigid body on each tracked link.
        joints: The positions of the other independent joints, which were measured directly.
        poses: The root's (x, y, θ), shape (samples, 3). It is used if the root is free and has no markers.

    Raises:
        InputError: The measurements contradict the robot or the places of the markers.
    """

    def __init__(
        self,
        file: str,
        scenario: Scenario,
        objects: Mapping[str, Sequence[TrackedObject]],
        joints: Mapping[str, Array],
        poses: Array,
    ) -> None:
        self.joints = dict(joints)
        """The position of every independent joint. Angles that come from markers wrap."""
        self.poses = poses
        """The root's (x, y, θ). If it comes from markers, θ wraps."""
        self.doubts: list[str] = []
        """Warnings that two links disagree on where the joint between them is."""
        self._scenario = scenario
        robot = scenario.robot
        self._objects = _gather_on_carrying_links(robot, objects)
        root = robot.links[0].name
        motions: dict[str, _LinkMotion] = {}
        problems = []
        try:
            motions[root] = self._locate_root(self._objects.get(root, []))
        except InputError as error:
            problems.append(f"{file}: link '{root}' {error}")
        self._is_placed = scenario.free_base or root in self._objects
        for joint in robot.joints:
            try:
                if joint.parent in motions and (motion := self._locate_child(joint, motions[joint.parent])):
                    motions[joint.child] = motion
            except InputError as error:
                problems.append(f"{file}: link '{joint.child}' {error}")
        if not problems:
            problems = [
                f"{file}: link '{link}' cannot be used, since the pose of its parent is unknown; in `columns` "
                "(--column), name a column for the joint that the parent mimics"
                for link in self._objects
                if link not in motions
            ]
        if problems:
            raise InputError("\n".join(problems))

    def _locate_root(self, objects: Sequence[TrackedObject]) -> _LinkMotion:
        start = self._scenario.settings.start
        count = len(self.poses)
        origin = np.tile(self._scenario.start.root.xyz, (count, 1))
        roll, pitch, yaw = start.rpy
        if self._scenario.free_base:
            level = from_rpy((roll, pitch, 0))
            if not objects:
                origin[:, :2] = self.poses[:, :2]
                return _LinkMotion(origin, axis_angle(_VERTICAL, self.poses[:, 2]) @ level)
            heading = turn_angle(objects, np.tile(level, (count, 1, 1)), level.T @ _VERTICAL, None)
            rotation = axis_angle(_VERTICAL, heading) @ level
            origin = link_origin(objects, rotation)
            self.poses = np.column_stack([origin[:, :2], heading])
            return _LinkMotion(origin, rotation)
        # The markers on a fixed root tell where the file's origin is, and how its axes are turned.
        rotation = np.tile(from_rpy((roll, pitch, yaw)), (count, 1, 1))
        if len(objects) > 1 or (objects and objects[0].rotations is not None):
            axis = _VERTICAL if objects[0].view_axis is None else objects[0].view_axis
            rotation = axis_angle(axis, turn_angle(objects, rotation, rotation[0].T @ axis, None)) @ rotation
        return _LinkMotion(link_origin(objects, rotation) if objects else origin, rotation)

    def _locate_child(self, joint: Joint, parent: _LinkMotion) -> _LinkMotion | None:
        """Return the motion of a joint's child, or None if the joint mimics one that has not been found yet."""
        at_zero = _LinkMotion(parent.origin + rotate(parent.rotation, joint.xyz), parent.rotation @ joint.rotation)
        objects = self._objects.get(joint.child, [])
        if joint.kind == "fixed":
            return at_zero
        if joint.mimic:
            if objects:
                raise InputError(f"is on a joint that mimics '{joint.mimic.leader}'; track that joint's link instead")
            if joint.mimic.leader not in self.joints:
                return None
            position = joint.mimic.multiplier * self.joints[joint.mimic.leader] + joint.mimic.offset
        elif objects:
            find = _slide if joint.kind == "prismatic" else _angle
            position = self.joints[joint.name] = find(joint, objects, at_zero)
        else:
            position = self.joints[joint.name]
        if joint.kind == "prismatic":
            slid = at_zero.origin + rotate(at_zero.rotation, joint.axis) * position[:, None]
            return _LinkMotion(slid, at_zero.rotation)
        rotation = at_zero.rotation @ axis_angle(joint.axis, position)
        if not objects or (len(objects) == 1 and objects[0].rotations is None):
            return _LinkMotion(at_zero.origin, rotation)
        origin = link_origin(objects, rotation)
        if self._is_placed:
            self._compare_joint_positions(joint, objects, origin - at_zero.origin, rotate(rotation, joint.axis))
        return _LinkMotion(origin, rotation)

    def _compare_joint_positions(
        self, joint: Joint, objects: Sequence[TrackedObject], offsets: Array, axes: Array
    ) -> None:
        distance = typical(np.linalg.norm(np.cross(offsets, axes), axis=1))
        size = max(loop_scale(self._scenario.robot), *(float(np.linalg.norm(each.xyz)) for each in objects))
        if distance > _JOINT_MISMATCH * size:
            self.doubts.append(
                f"links '{joint.parent}' and '{joint.child}' put joint '{joint.name}' in places {distance:.2g} m "
                "apart; check the places of their markers or rigid bodies"
            )


def _angle(joint: Joint, objects: Sequence[TrackedObject], at_zero: _LinkMotion) -> Array:
    """Return a revolute joint's angle, within half a turn of the middle of its range."""
    angles = turn_angle(objects, at_zero.rotation, joint.axis, at_zero.origin)
    middle = (joint.lower + joint.upper) / 2 if np.isfinite([joint.lower, joint.upper]).all() else 0.0
    angles = middle + (angles - middle + np.pi) % (2 * np.pi) - np.pi
    if typical(np.maximum(joint.lower - angles, angles - joint.upper)) > _PAST_LIMIT:
        raise InputError(f"puts joint '{joint.name}' outside its limits; check that its markers are not exchanged")
    return angles


def _slide(joint: Joint, objects: Sequence[TrackedObject], at_zero: _LinkMotion) -> Array:
    """Return a prismatic joint's position."""
    axes = rotate(at_zero.rotation, joint.axis)
    offsets = link_origin(objects, at_zero.rotation) - at_zero.origin
    positions = (offsets * axes).sum(axis=1)
    across = offsets - positions[:, None] * axes
    view_axis = objects[0].view_axis
    if view_axis is not None:
        across -= np.outer(across @ view_axis, view_axis)
    across = across[np.isfinite(positions)]
    is_hidden = view_axis is not None and typical(np.abs(axes @ view_axis)) > 0.1
    if is_hidden or (len(across) > 1 and np.sqrt(across.var(axis=0).sum()) > 0.2 * np.nanstd(positions)):
        raise InputError(f"does not move along joint '{joint.name}'; check `up` (--up) and the file's axes")
    return positions


def _gather_on_carrying_links(
    robot: Robot, objects: Mapping[str, Sequence[TrackedObject]]
) -> dict[str, list[TrackedObject]]:
    """Move the objects on each link that hangs on a fixed joint to its parent. A rigid body comes first on its link."""
    gathered = {link: list(on_link) for link, on_link in objects.items()}
    for joint in reversed(robot.joints):
        if joint.kind == "fixed" and joint.child in gathered:
            gathered.setdefault(joint.parent, []).extend(
                replace(each, xyz=joint.xyz + joint.rotation @ each.xyz, rotation=joint.rotation @ each.rotation)
                for each in gathered.pop(joint.child)
            )
    return {link: sorted(on_link, key=lambda each: each.rotations is None) for link, on_link in gathered.items()}
