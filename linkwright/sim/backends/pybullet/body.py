"""Builds a robot's body in PyBullet from its checked description, so that PyBullet has no file to misread."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_quaternion
from linkwright.robots.description import Joint, Link, Robot
from linkwright.robots.ground import DEFAULT_DAMPING, DEFAULT_STIFFNESS
from linkwright.robots.merging import Placement, merge_links
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.colliders import Collider, create_collider
from linkwright.sim.backends.pybullet.fields import JOINT_CHILD_NAME
from linkwright.sim.backends.units import Units

MAX_JOINTS = 127
"""The most joints, fixed ones included, that a body can have in PyBullet."""

_JOINT_TYPES = {
    "revolute": pybullet.JOINT_REVOLUTE,
    "continuous": pybullet.JOINT_REVOLUTE,
    "prismatic": pybullet.JOINT_PRISMATIC,
    "fixed": pybullet.JOINT_FIXED,
}
_NO_SHAPE = -1


@dataclass(frozen=True, eq=False)
class Probe:
    """A massless link that is fixed to `link`, at `xyz` (in metres) and with `rotation` in that link's frame.

    PyBullet reports states, applies forces and orients friction in a link's principal-inertia frame. For a probe that
    is the frame asked for, whatever the inertia of the link it sits on.
    """

    link: str
    xyz: Sequence[float] | Array
    rotation: Array = field(default_factory=lambda: np.eye(3))
    collisions: Collider = ()
    first: bool = False
    """Whether PyBullet numbers it before all other links."""
    movable: bool = False
    """Whether it hangs on three massless slides along its own axes, which hold it rigidly wherever they are set."""


def slide_indices(probe: int) -> tuple[int, int, int]:
    """Return PyBullet's indices of the slides along x, y and z of the movable probe that has the index `probe`."""
    return probe - 2, probe - 1, probe


class EngineBody(NamedTuple):
    """A robot in a PyBullet world."""

    id: int
    """PyBullet's id of the body."""
    links: dict[str, int]
    """PyBullet's index of each link and of the joint that carries it, by name. The root's is −1.

    A link that was merged into another has the index of that one.
    """
    built_links: dict[str, Link]
    """The links that PyBullet has, by name. They are the robot's own, unless welded ones were merged into them."""
    probes: dict[Probe, int]
    """PyBullet's index of each probe."""
    colliding_links: dict[int, Link]
    """For each of PyBullet's links that carries some of a link's collision shapes, by index, that link."""
    placements: dict[str, Placement]
    """Where each of the robot's links is, in the one of the `built_links` that it is or is part of."""


class _EngineLink(NamedTuple):
    """One of PyBullet's links, in SI units."""

    owner: Link | Probe
    """The link or probe that it is, or the link whose further shapes it carries."""
    joint: Joint
    collider: Collider
    mass: float = 0.0
    com: Array = np.zeros(3)
    moments: Array = np.zeros(3)
    axes: Array = np.eye(3)


def principal_inertia(link: Link) -> tuple[Array, Array]:
    """Return a link's principal moments of inertia, and its principal axes as the columns of a rotation matrix.

    The moments are nudged inside the triangle inequality, so that even a thin rod has some about its length.
    """
    if np.count_nonzero(link.inertia - np.diag(np.diag(link.inertia))) == 0:
        moments, axes = np.diag(link.inertia), np.eye(3)
    else:
        moments, axes = np.linalg.eigh(link.inertia)
        axes = axes * np.sign(np.linalg.det(axes))
    shortfall = max(0.0, 2 * moments.max() - moments.sum())
    return moments + shortfall + 1e-12 * moments.max(), axes


def create_body(
    client: Client,
    robot: Robot,
    probes: Sequence[Probe],
    colliders: Mapping[str, Sequence[Collider]],
    free_base: bool,
    units: Units,
    rounded: bool = False,
    self_collision: bool = False,
    merged_away: Collection[str] = (),
) -> EngineBody:
    """Add a robot and its probes to a world. Its joints have no limits there, because `JointStops` enforces them.

    Args:
        client: The world's connection.
        robot: The robot. Its own collision shapes are not used.
        probes: Massless links to add.
        colliders: What each link collides with, by its name. Each after the first gets a massless link of its own.
        free_base: Whether the root can move.
        units: The world's units.
        rounded: Whether its shapes get a margin, for contacts with anything but a plane.
        self_collision: Whether pairs of its links may be made to collide.
        merged_away: The welded links to make part of their parents. The `colliders` are those of the merged links.

    Raises:
        InputError: There are more links than PyBullet can hold.
    """
    links, placements = _with_welds_merged(robot, merged_away, probes, colliders, free_base)
    built = {link.joint.child: link.owner for link in links if link.joint.child and isinstance(link.owner, Link)}
    if len(links) - 1 > MAX_JOINTS:
        raise InputError(
            f"robot '{robot.name}': {len(built) - 1} joints and {len(links) - len(built)} frames for tags, "
            f"loads and shapes are more than the {MAX_JOINTS} that PyBullet can hold; "
            "remove some, such as fixed links that carry nothing"
        )
    root, *others = links
    numbers = {link.joint.child: number for number, link in enumerate(links) if link.joint.child}
    shapes = [create_collider(client, link.collider, units, rounded) if link.collider else _NO_SHAPE for link in links]
    body = client.createMultiBody(
        baseMass=root.mass / units.mass,
        baseCollisionShapeIndex=shapes[0],
        baseInertialFramePosition=(root.com / units.length).tolist(),
        baseInertialFrameOrientation=to_quaternion(root.axes).tolist(),
        linkMasses=[link.mass / units.mass for link in others],
        linkCollisionShapeIndices=shapes[1:],
        linkVisualShapeIndices=[_NO_SHAPE] * len(others),
        linkPositions=[(link.joint.xyz / units.length).tolist() for link in others],
        linkOrientations=[to_quaternion(link.joint.rotation).tolist() for link in others],
        linkInertialFramePositions=[(link.com / units.length).tolist() for link in others],
        linkInertialFrameOrientations=[to_quaternion(link.axes).tolist() for link in others],
        linkParentIndices=[numbers[link.joint.parent] for link in others],
        linkJointTypes=[_JOINT_TYPES[link.joint.kind] for link in others],
        linkJointAxis=[link.joint.axis.tolist() for link in others],
        flags=pybullet.URDF_USE_SELF_COLLISION if self_collision else 0,
    )
    indices = {0: -1} | link_indices(client, body)
    for number, link in enumerate(links):
        _set_dynamics(client, body, indices[number], link, units)
    owners = [(link.owner, bool(link.collider), indices[number]) for number, link in enumerate(links)]
    return EngineBody(
        body,
        {name: indices[numbers[placement.host]] for name, placement in placements.items()},
        built,
        {owner: index for owner, _, index in owners if isinstance(owner, Probe)},
        {index: owner for owner, collides, index in owners if collides and isinstance(owner, Link)},
        placements,
    )


def link_indices(client: Client, body: int) -> dict[int, int]:
    """Map the number in each link's name, `link<i>`, to PyBullet's index of that link. The root is left out."""
    indices = {}
    for index in range(client.getNumJoints(body)):
        name = client.getJointInfo(body, index)[JOINT_CHILD_NAME]
        indices[int(name.removeprefix(b"link"))] = index
    return indices


def _engine_links(
    robot: Robot, probes: Sequence[Probe], colliders: Mapping[str, Sequence[Collider]], free_base: bool
) -> list[_EngineLink]:
    """Return all of PyBullet's links, beginning with the root. It numbers the children of a link in this order."""
    own = []
    carriers = []
    for link, joint in zip(robot.links, (_weld("", child=robot.links[0].name), *robot.joints), strict=True):
        collider, *further = colliders.get(link.name) or [()]
        own.append(_EngineLink(link, joint, collider, link.mass, link.com, *principal_inertia(link)))
        carriers += [_EngineLink(link, _weld(link.name), collider) for collider in further]
    # PyBullet welds a root to the world if, and only if, its mass is 0.
    root = own[0]._replace(mass=(own[0].mass or 1e-15 * robot.mass) if free_base else 0.0)
    first: list[_EngineLink] = []
    last: list[_EngineLink] = []
    for probe in probes:
        (first if probe.first else last).extend(_probe_links(probe))
    return [root, *first, *own[1:], *last, *carriers]


def _probe_links(probe: Probe) -> list[_EngineLink]:
    """Return the link of a probe, after those of its first two slides if it is movable."""
    joint = Joint("", "fixed", probe.link, "", np.asarray(probe.xyz), probe.rotation, np.zeros(3))
    if not probe.movable:
        return [_EngineLink(probe, joint, probe.collisions)]
    links = []
    for number, axis in enumerate(np.eye(3)):
        name = f"<slide {number} of probe {id(probe)}>"
        slide = replace(joint, kind="prismatic", child=name, axis=axis)
        links.append(_EngineLink(probe, slide, probe.collisions if number == 2 else ()))
        joint = _weld(name)
    return links


def _with_welds_merged(
    robot: Robot,
    names: Collection[str],
    probes: Sequence[Probe],
    colliders: Mapping[str, Sequence[Collider]],
    free_base: bool,
) -> tuple[list[_EngineLink], dict[str, Placement]]:
    """Return the `_engine_links` without the named ones, and where in them each of the robot's links is."""
    merged, placements = merge_links(robot, names)
    links = []
    for link in _engine_links(merged, probes, colliders, free_base):
        if isinstance(link.owner, Probe) and link.joint.parent == link.owner.link:
            host, xyz, rotation = placements[link.owner.link]
            xyz = xyz + rotation @ link.joint.xyz
            link = link._replace(
                joint=replace(link.joint, parent=host, xyz=xyz, rotation=rotation @ link.joint.rotation)
            )
        links.append(link)
    return links, placements


def _weld(parent: str, child: str = "") -> Joint:
    """Return a fixed joint at the origin of a link."""
    return Joint("", "fixed", parent, child, np.zeros(3), np.eye(3), np.zeros(3))


def _set_dynamics(client: Client, body: int, index: int, link: _EngineLink, units: Units) -> None:
    """Give a link its moments of inertia, its joint's damping and the values of its `<contact>` but restitution."""
    values: dict[str, object] = {}
    if link.mass or (index >= 0 and link.moments.any()):  # PyBullet's are those of its collision shape, or zero
        values["localInertiaDiagonal"] = (link.moments / units.torque).tolist()
    if link.joint.kind != "fixed" and link.joint.damping:
        values["jointDamping"] = link.joint.damping / (units.mass if link.joint.kind == "prismatic" else units.torque)
    contact = dict(link.owner.contact) if isinstance(link.owner, Link) else {}
    for key, keyword, unit in (
        ("lateral_friction", "lateralFriction", 1.0),
        ("rolling_friction", "rollingFriction", units.length),
        ("spinning_friction", "spinningFriction", units.length),
    ):
        if key in contact:
            values[keyword] = contact[key] / unit
    if "stiffness" in contact or "damping" in contact:
        values["contactStiffness"] = contact.get("stiffness", DEFAULT_STIFFNESS) / units.mass
        values["contactDamping"] = contact.get("damping", DEFAULT_DAMPING) / units.mass
    if "friction_anchor" in contact:
        values["frictionAnchor"] = 1
    if values:
        client.changeDynamics(body, index, **values)
