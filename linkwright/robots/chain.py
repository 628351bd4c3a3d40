"""Measuring a chain of parallel hinges, such as the spine of a snake or a swimmer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements.drag import Drag
from linkwright.robots.description import Joint, Robot, moving_joint
from linkwright.robots.kinematics import frames_at_zero, rigid_body_roots

_PARALLEL = 0.01  # rad; files round π to 3.14


class HingeChain(NamedTuple):
    """Hinges that join rigid bodies end to end."""

    joints: tuple[str, ...]
    """The hinges in order along the chain."""
    senses: Array
    """1 for a hinge whose positive angle bends the chain anticlockwise on the way along it, and otherwise −1.

    That is about the hinges' direction in the root's axes, taken with its largest component positive.
    """
    lengths: Array
    """The length of each body in m, which is one more than there are hinges.

    Between two hinges it is the distance of their axes. An end body reaches as far as its `drag` segments do, and
    without any it is as long as its neighbour.
    """


def hinge_chain(robot: Robot, names: Sequence[str]) -> HingeChain:
    """Measure the chain that some joints form at position zero, starting from the end that comes first in `names`.

    Raises:
        InputError: They are not a chain of parallel hinges. The message is a clause that says why.
    """
    body_of = rigid_body_roots(robot)
    hinges, bodies = _in_order([moving_joint(robot, name) for name in names], body_of)

    frames = frames_at_zero(robot)
    axes = np.array([frames[hinge.child].rotation @ hinge.axis for hinge in hinges])
    normal = axes[0] * np.sign(axes[0, np.abs(axes[0]).round(6).argmax()])

    def in_plane(vectors: Array) -> Array:
        return np.asarray(np.linalg.norm(np.cross(vectors, normal), axis=-1))

    if (tilts := in_plane(axes)).max() > _PARALLEL:
        raise InputError(f"the axis of '{hinges[tilts.argmax()].name}' is not parallel to that of '{hinges[0].name}'")
    origins = np.array([frames[hinge.child].xyz for hinge in hinges])
    between = in_plane(np.diff(origins, axis=0))
    if (between <= 1e-9 * np.abs(origins).max()).any():
        index = between.argmin()
        raise InputError(f"'{hinges[index].name}' and '{hinges[index + 1].name}' turn about the same line")

    ends = []
    for end in (0, -1):
        drags = [tag for tag in robot.tagged(Drag) if body_of[tag.link] == bodies[end]]
        tips = [frames[link].point(xyz) for tag in drags for link, xyz in tag.points()]
        reach = in_plane(np.array(tips) - origins[end]).max() if tips else 0.0
        ends.append(reach or (between[end] if len(between) else 1.0))
    outwards = [1 if hinge.child == body else -1 for hinge, body in zip(hinges, bodies[1:], strict=True)]
    senses = np.sign(axes @ normal) * outwards
    return HingeChain(tuple(hinge.name for hinge in hinges), senses, np.r_[ends[0], between, ends[1]])


def _in_order(joints: list[Joint], body_of: dict[str, str]) -> tuple[list[Joint], list[str]]:
    """Return the joints, and the bodies that they join, from one end of their chain to the other."""
    joints_at = defaultdict(list)
    for joint in joints:
        if joint.kind == "prismatic":
            raise InputError(f"'{joint.name}' slides")
        for body in (body_of[joint.parent], joint.child):
            joints_at[body].append(joint)
            if len(joints_at[body]) > 2:
                raise InputError(f"the joints branch at link '{body}'")
    bodies = [next(body for body, attached in joints_at.items() if len(attached) == 1)]
    ordered: list[Joint] = []
    while onward := [joint for joint in joints_at[bodies[-1]] if joint not in ordered[-1:]]:
        joint = onward[0]
        ordered.append(joint)
        bodies.append(body_of[joint.parent] if joint.child == bodies[-1] else joint.child)
    if len(ordered) < len(joints):
        apart = next(joint for joint in joints if joint not in ordered)
        raise InputError(f"a joint that is not driven lies between '{ordered[0].name}' and '{apart.name}'")
    return ordered, bodies
