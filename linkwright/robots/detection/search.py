"""Which of a robot's bodies are wheels: those that are round about their hinge, and on which it can stand."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.detection.bodies import UP, Piece, RigidBody, bodies_by_link, in_link, rest_frames
from linkwright.robots.detection.treads import OFF_CENTRE, Tread, find_treads
from linkwright.robots.findings import Findings
from linkwright.robots.ground import lowest_point
from linkwright.robots.standing import MAX_TILT

FULL_TURN = 6.27
"""The least range of a wheel's joint, in rad, unless it has none at all. This lets ±3.14 pass."""

_MAX_CAMBER = 0.8  # rad
_OVERLAP = 0.1  # radii; how far other shapes may reach below a wheel that still counts as standing
_LEAST_ROLLERS = 4


class FoundWheel(NamedTuple):
    """A wheel, with what it was found from."""

    tag: Rolling
    body: RigidBody
    tread: Tread
    outermost: list[Piece]
    """The shapes of its body that reach out as far as the tread."""


def round_bodies(robot: Robot, slippery: Collection[str], findings: Findings) -> list[FoundWheel]:
    """Return a wheel for each tread that can touch the ground. Bodies with a support tag are passed over.

    So are treads on the `slippery` links, which have no friction to roll with.
    """
    bodies = bodies_by_link(robot)
    frames = rest_frames(robot)
    tagged = {bodies[support.link] for support in robot.tagged(Support)}
    wheels = []
    for body in dict.fromkeys(bodies.values()):
        if body in tagged or body.children or not body.is_hinged or abs(body.axis[2]) > np.sin(_MAX_CAMBER):
            continue
        try:
            treads, outermost = find_treads(body, body.collisions or body.visuals)
        except InputError:
            findings.note(
                "cannot tell whether {places} is a wheel, since its mesh cannot be read", f"'{body.links[0]}'"
            )
            continue
        for tread in treads:
            link = tread.piece.link
            if link not in slippery and not is_ball_jointed(body, tread):
                axis = None if tread.crown == tread.radius else tuple(body.axis @ frames[link].rotation)
                xyz = in_link(tread.centre, frames[link])
                tag = Rolling(link=link, xyz=xyz, radius=tread.radius, crown=tread.crown, axis=axis)
                wheels.append(FoundWheel(tag, body, tread, outermost))
    if not wheels:
        return []
    undersides = _undersides(robot, bodies)
    return [wheel for wheel in wheels if _can_roll(wheel, undersides, frames[wheel.tag.link], findings)]


def is_ball_jointed(body: RigidBody, tread: Tread) -> bool:
    """Return whether a tread is a ball that can spin about two level axes. One that is only steered cannot."""
    hinges = []
    for carrier in body.chain():
        if not carrier.is_hinged or np.linalg.norm(carrier.from_axis(tread.centre)) > OFF_CENTRE * tread.radius:
            break
        hinges.append(carrier.axis)
    is_steered = len(hinges) == 2 and abs(hinges[1][2]) > np.sin(_MAX_CAMBER)
    return tread.crown == tread.radius and np.linalg.matrix_rank(hinges, OFF_CENTRE) > 1 and not is_steered


def _can_roll(wheel: FoundWheel, undersides: dict[str, Array], frame: Frame, findings: Findings) -> bool:
    """Return whether a round body can touch the ground and turn on it. If it can only touch, note why."""
    joint = wheel.body.joint
    assert joint is not None
    if _is_roller(wheel.body):
        text = "left {places} as collision shapes: they are the rollers of an omni or mecanum wheel, which has no tag"
        findings.note(text, f"'{wheel.tag.link}'")
        return False
    others = [points for link, points in undersides.items() if link not in wheel.body.links]
    if _least_overlap(np.concatenate([np.zeros((0, 3)), *others]) - lowest_point(wheel.tag, frame), wheel) > _OVERLAP:
        return False
    if 0 < joint.upper - joint.lower < FULL_TURN:
        findings.note(
            "took {places} for no wheel, since its joint cannot make a full turn; "
            'if it is one, set joints.NAME.type = "continuous"',
            f"'{wheel.tag.link}' (joint '{joint.name}')",
        )
        return False
    return True


def _is_roller(body: RigidBody) -> bool:
    """Return whether a body is one of a ring of rollers, which are set crosswise around a hub."""
    hub = body.parent
    if hub is None or not hub.is_hinged or abs(hub.axis[2]) > np.sin(_MAX_CAMBER):
        return False
    distances = [np.linalg.norm(hub.from_axis(child.frame.xyz)) for child in hub.children]
    is_ring = len(distances) >= _LEAST_ROLLERS and np.ptp(distances) < 0.1 * max(distances)
    return bool(is_ring and np.linalg.norm(cross(body.axis, hub.axis)) > 0.5)


def _undersides(robot: Robot, bodies: dict[str, RigidBody]) -> dict[str, Array]:
    """Return, by link, points that the ground cannot pass. Visual shapes count where a body has no collision shape."""
    frames = rest_frames(robot)
    points: dict[str, list[Array]] = {}
    for body in dict.fromkeys(bodies.values()):
        for piece in body.collisions or body.visuals:
            with suppress(InputError):  # a run that needs the mesh refuses it
                outline, radius = piece.outline()
                points.setdefault(piece.link, []).append(outline - radius * UP)
    for support in robot.tagged(Support):
        points.setdefault(support.link, []).append(lowest_point(support, frames[support.link])[None])
    return {link: np.concatenate(parts) for link, parts in points.items()}


def _least_overlap(points: Array, wheel: FoundWheel) -> float:
    """Return how deep the points must be, in radii, in a ground through the origin that may slope up to `MAX_TILT`."""
    points = points[points[:, 2] < MAX_TILT * np.abs(points[:, :2]).sum(axis=1)] / wheel.tag.radius
    if (points[:, 2] > -_OVERLAP).all():
        return 0.0
    rows = np.column_stack([points[:, :2], -np.ones(len(points))])
    return float(linprog([0, 0, 1], rows, points[:, 2], bounds=[(-MAX_TILT, MAX_TILT)] * 2 + [(0, None)]).fun)
