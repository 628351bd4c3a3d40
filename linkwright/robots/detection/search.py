"""Which of a robot's bodies are wheels: those that are round about their hinge, and on which it can stand."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import InputError
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.detection.bodies import UP, BodyShape, RigidBody, bodies_by_link, in_link, rest_frames
from linkwright.robots.detection.treads import OFF_CENTRE, Tread, find_treads, is_concentric
from linkwright.robots.findings import Findings
from linkwright.robots.ground import lowest_point
from linkwright.robots.standing import MAX_TILT

_FULL_TURN = 6.27  # rad; ±3.14 passes
_MAX_CAMBER = 0.8  # rad
_OVERLAP = 0.1  # radii; how far other shapes may reach below a wheel that still counts as standing
_LEAST_ROLLERS = 4


class FoundWheel(NamedTuple):
    """A wheel, with what it was found from."""

    tag: Rolling
    body: RigidBody
    tread: Tread
    outermost: list[BodyShape]
    """The shapes of its body that reach out as far as the tread."""
    is_lowest: bool
    """Whether it touches the ground while the robot is level."""


def find_wheels(robot: Robot, slippery: Collection[str], findings: Findings) -> list[FoundWheel]:
    """Return a wheel for each tread that can touch the ground and roll. Bodies with a support tag are passed over.

    So are treads on the `slippery` links, which have no friction to roll with.
    """
    bodies = bodies_by_link(robot)
    frames = rest_frames(robot)
    round_parts = list(_round_parts(robot, bodies, findings))
    undersides = _undersides(robot, bodies) if round_parts else {}
    wheels = []
    held_up = []
    for body, tread, outermost in round_parts:
        link = tread.piece.link
        if link in slippery or _is_ball_jointed(body, tread):
            continue
        frame = frames[link]
        axis = None if tread.crown == tread.radius else tuple(body.axis @ frame.rotation)
        tag = Rolling(link=link, xyz=in_link(tread.centre, frame), radius=tread.radius, crown=tread.crown, axis=axis)
        others = [np.zeros((0, 3)), *(points for name, points in undersides.items() if name not in body.links)]
        obstacles = (np.concatenate(others) - lowest_point(tag, frame)) / tag.radius
        is_lowest = bool((obstacles[:, 2] > -_OVERLAP).all())
        if not (is_lowest or _clears_sloping_ground(obstacles)):
            held_up.append(link)
        elif _can_roll(body, link, findings):
            wheels.append(FoundWheel(tag, body, tread, outermost, is_lowest))
    if held_up and not (wheels or robot.tagged(Support)):
        lowest = min(undersides, key=lambda name: undersides[name][:, 2].min())
        for link in held_up:
            findings.note(f"took {{places}} for no wheel, since link '{lowest}' keeps it off the ground", f"'{link}'")
    return wheels


def _round_parts(
    robot: Robot, bodies: dict[str, RigidBody], findings: Findings
) -> Iterator[tuple[RigidBody, Tread, list[BodyShape]]]:
    """Yield each tread of the untagged bodies that end a chain on a roughly level hinge, with its outermost shapes."""
    tagged = {bodies[support.link] for support in robot.tagged(Support)}
    for body in dict.fromkeys(bodies.values()):
        if body in tagged or body.children or not body.is_hinged or abs(body.axis[2]) > np.sin(_MAX_CAMBER):
            continue
        try:
            treads, outermost = find_treads(body, body.collisions or body.visuals)
        except InputError:
            findings.note("took {places} for no wheel, since a mesh of it cannot be read", f"'{body.links[0]}'")
            continue
        for tread in treads:
            yield body, tread, outermost


def note_idle_discs(robot: Robot, used: Collection[str], findings: Findings) -> None:
    """Say why a cylinder that stands on its rim at the bottom of the robot is no wheel, unless its link is `used`."""
    bodies = bodies_by_link(robot)
    ground = None
    for body in dict.fromkeys(bodies.values()):
        for piece in body.collisions:
            shape = piece.shape
            is_disc = shape.kind == "cylinder" and shape.size[1] < 2 * shape.size[0]
            if not is_disc or abs(shape.rotation[2, 2]) > OFF_CENTRE or any(link in used for link in body.links):
                continue
            if ground is None:
                ground = min(points[:, 2].min() for points in _undersides(robot, bodies).values())
            if shape.xyz[2] - shape.size[0] > ground + _OVERLAP * shape.size[0]:
                continue
            text = "took {places} for no wheel, though it has a disc on the ground: "
            if not (body.is_hinged and is_concentric(body, piece)):
                text += "no hinge spins that about its own axis; check the joint's type, <axis> and <origin>"
            elif body.children:
                text += "it carries other joints; if it is a wheel, give it a <rolling> tag"
            elif not _is_outermost(body, piece):
                text += "another shape of it reaches further out; if it is a wheel, give it a <rolling> tag"
            else:
                continue
            findings.note(text, f"'{piece.link}'")


def _is_outermost(body: RigidBody, piece: BodyShape) -> bool:
    with suppress(InputError):  # that has a note of its own
        return any(other is piece for other in find_treads(body, body.collisions)[1])
    return True


def _is_ball_jointed(body: RigidBody, tread: Tread) -> bool:
    """Return whether a tread is a ball that can spin about two level axes. One that is only steered cannot."""
    hinges = []
    for carrier in body.chain():
        if not carrier.is_hinged or np.linalg.norm(carrier.from_axis(tread.centre)) > OFF_CENTRE * tread.radius:
            break
        hinges.append(carrier.axis)
    is_steered = len(hinges) == 2 and abs(hinges[1][2]) > np.sin(_MAX_CAMBER)
    return tread.crown == tread.radius and np.linalg.matrix_rank(hinges, OFF_CENTRE) > 1 and not is_steered


def _can_roll(body: RigidBody, link: str, findings: Findings) -> bool:
    """Return whether a round body on the ground can roll as a wheel does. If not, note why."""
    joint = body.joint
    assert joint is not None
    if _is_roller(body):
        text = "left {places} as collision shapes: they are the rollers of an omni or mecanum wheel, which has no tag"
        findings.note(text, f"'{link}'")
        return False
    if 0 < joint.upper - joint.lower < _FULL_TURN:
        findings.note(
            "took {places} for no wheel, since its joint cannot make a full turn; "
            'if it is one, set joints.NAME.type = "continuous"',
            f"'{link}' (joint '{joint.name}')",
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


def _clears_sloping_ground(points: Array) -> bool:
    """Return whether a ground through the origin, sloping by up to `MAX_TILT`, can pass under points in radii."""
    from scipy.optimize import linprog

    points = points[points[:, 2] < MAX_TILT * np.abs(points[:, :2]).sum(axis=1)]
    rows = np.column_stack([points[:, :2], -np.ones(len(points))])  # the unknowns are two slopes and an overlap
    return bool(linprog([0, 0, 1], rows, points[:, 2], bounds=[(-MAX_TILT, MAX_TILT)] * 2 + [(0, None)]).fun < _OVERLAP)
