"""Writes all that can touch as MuJoCo's geoms: collision shapes, wheels, casters, feet, terrain and objects."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import axis_angle, frame_along
from linkwright.elements import Rolling, Support, Wheel
from linkwright.elements.support import MAX_FRICTION
from linkwright.robots.description import Link, Shape
from linkwright.robots.ground import DEFAULT_DAMPING, DEFAULT_FRICTION, DEFAULT_STIFFNESS, links_against_ground
from linkwright.robots.meshes import mesh_hulls, require_collision_meshes
from linkwright.robots.neighbours import pairs_apart
from linkwright.scenario import Scenario
from linkwright.sim.backends.mujoco.document import Document, add, time_constant
from linkwright.sim.backends.mujoco.limbs import limbs
from linkwright.world.environment import is_soft
from linkwright.world.height_field import HeightField

WORLD_GROUP, ROBOT_GROUP, HIDDEN_GROUP = 0, 1, 3
"""MuJoCo's groups of geoms. Rays hit the first alone."""

# Bits of `contype`. Two geoms can touch if either has the other's in its `conaffinity`.
_SHAPE, _SUPPORT, _OBJECT = 1, 2, 4
_THIN = 1e-9  # of its radius; the thickness of the ellipsoid that stands for a disc
_LEAST_CROWN = 0.005  # of the radius, on terrain and among objects
_LIMB_DAMPING_RATIO = 2.0  # one step undoes a sixteenth of an overlap, so that a foot does not bounce
_LEAST_DEPTH = 1e-4  # of a hull's size; MuJoCo cannot take the hull of a flat mesh


@dataclass(frozen=True, eq=False)
class GeomSurface:
    """What one or several geoms stand for. Two that touch multiply their coefficients."""

    owner: int
    """The place of its link or object, or of the ground, among the scenario's bodies."""
    friction: float
    """Its Coulomb coefficient. For a foot it is the least of the three."""
    restitution: float | None
    support: Support | None = None
    """The wheel, caster or foot, whose geoms have a body of their own with x ahead and y along the axle."""
    rounding: float = 0.0
    """What MuJoCo's distance is when the surface touches another, in the document's units."""
    has_margin: bool = False
    """Whether it is a crowned wheel on terrain or among objects, whose points of contact have to be moved."""
    is_limb: bool = False
    """Whether it is one of the `limbs`, whose contacts are never corrected."""
    spring: tuple[float, float] | None = None
    """The stiffness in N/m and the damping in N·s/m of a soft link."""
    spinning: float = 0.0
    """The greatest torque about the normal for a unit load, in m. The other side's coefficient multiplies it."""

    @property
    def is_plain(self) -> bool:
        """Whether a native step can get its contacts right."""
        return not (self.spring or self.spinning or self.has_margin)

    @property
    def is_frictionless(self) -> bool:
        """Whether it has no friction in any direction."""
        keys = self.support.frictions if self.support else ()
        return not (self.friction or any(getattr(self.support, key) for key in keys))


def geom_attributes(document: Document, shape: Shape, name: str) -> list[dict[str, Any]]:
    """Return the attributes of the geoms that make up a shape. The hulls of a mesh are added as assets."""
    pose, length = document.pose(shape.xyz, shape.rotation), document.units.length
    if shape.kind != "mesh":
        halves = {"box": (0.5, 0.5, 0.5), "sphere": (1.0,)}.get(shape.kind, (1.0, 0.5))
        size = np.multiply(shape.size, halves) / length
        return [{"type": shape.kind, "size": size.clip(min=_THIN * size.max() or _THIN), **pose}]
    geoms = []
    for corners in mesh_hulls(shape):
        if len(corners) > limits.MUJOCO_HULL_CORNERS:
            raise InputError(
                f"'{name}': the convex hull of '{shape.file}' has {len(corners):,} corners, past MuJoCo's limit of "
                f'{limits.MUJOCO_HULL_CORNERS:,}; use a coarser mesh, or set engine.backend = "pybullet"'
            )
        mesh = document.unused_name(f"{name}/mesh {len(document['asset'])}")
        add(document["asset"], "mesh", name=mesh, vertex=with_depth(corners / length))
        geoms.append({"type": "mesh", "mesh": mesh, **pose})
    return geoms


def with_depth(corners: Array) -> Array:
    """Return the corners of a hull, with more of them if it is flat."""
    centre = corners.mean(axis=0)
    axes = np.linalg.eigh((corners - centre).T @ (corners - centre))[1].T
    extents = np.ptp(corners @ axes.T, axis=0)
    depth = _LEAST_DEPTH * extents.max()
    for axis in axes[extents < depth]:
        corners = np.vstack([corners + axis * depth / 2, corners - axis * depth / 2])
    return corners


def _friction_of(support: Support) -> float:
    return min((getattr(support, key) for key in support.frictions), default=0.0)


class Geoms:
    """The geoms of a scenario, which making this adds to the `document`.

    Args:
        document: The model.
        scenario: The robot and its world.
        bodies: The elements of the links and free objects, by name.
        reach: The distance within which contacts are looked for, in the document's units.
    """

    def __init__(self, document: Document, scenario: Scenario, bodies: Mapping[str, Element], reach: float) -> None:
        self._document = document
        self._scenario = scenario
        self._bodies = bodies
        self._reach = reach
        self.surfaces: list[GeomSurface] = []
        """Those of the supports come first, in the order of their tags."""
        self.surface_of: dict[str, int] = {}
        """By the name of a geom, its place in `surfaces`."""

        world, environment, robot = scenario.settings.world, scenario.environment, scenario.engine_robot
        self._plane = document.unused_name("ground")
        for number, support in enumerate(scenario.engine_robot.tagged(Support) if world.ground else ()):
            self._add_support(number, support)
        if world.has_contacts:
            links = links_against_ground(robot) if world.ground else list(robot.links)
            require_collision_meshes(links)
            self._add_links(links)
        for number, item in enumerate(environment.objects, len(robot.links)):
            self.surfaces.append(GeomSurface(number, item.config.friction, item.config.restitution))
            affinity = _SHAPE | _SUPPORT | _OBJECT
            if item.is_free:
                self._add_shapes(bodies[item.name], item.link, contype=_OBJECT, conaffinity=affinity, gap=reach)
            else:
                frame = add(document["worldbody"], "frame", **document.pose(item.start.xyz, item.start.rotation))
                self._add_shapes(frame, item.link, contype=0, conaffinity=affinity)
        if world.ground:
            self.surfaces.append(GeomSurface(len(environment.bodies) - 1, world.friction, world.restitution))
            self._add_ground()

    def _add_geom(self, parent: Element, name: str, **attributes: Any) -> str:
        """Add a geom of the last surface, and return its name.

        MuJoCo takes the geometric mean of two coefficients, so it is given their squares to get their product.
        """
        self.surface_of[name] = len(self.surfaces) - 1
        surface = self.surfaces[-1]
        law: dict[str, Any] = {"friction": (surface.friction**2, 0, 0)}
        if surface.is_frictionless:
            law |= {"condim": 1, "priority": 1}
        elif surface.is_limb:  # it meets nothing but the ground, and overrules that
            settings = self._scenario.settings
            friction = min(surface.friction * settings.world.friction, MAX_FRICTION)
            reference = time_constant(settings.engine.time_step), _LIMB_DAMPING_RATIO
            law = {"friction": (friction, 0, 0), "priority": 1, "solref": reference, "adhesion": 0, "gap": 0}
        add(parent, "geom", name=name, **attributes | law)
        return name

    def _add_shapes(self, parent: Element, link: Link, **attributes: Any) -> None:
        for number, shape in enumerate(link.collisions):
            for geom in geom_attributes(self._document, shape, link.name):
                self._add_geom(parent, self._document.unused_name(f"{link.name}/{number}"), **geom, **attributes)

    def _add_links(self, links: list[Link]) -> None:
        meets_itself = self._scenario.settings.world.self_collision
        shaped = [number for number, link in enumerate(links) if link.collisions]
        yielding = limbs(self._scenario)
        for number in shaped:
            link = links[number]
            self.surfaces.append(self._surface_of_link(number, link, link.name in yielding))
            filters = {"contype": _SHAPE, "conaffinity": _SHAPE if meets_itself else 0}
            self._add_shapes(self._bodies[link.name], link, **filters, gap=self._reach, group=ROBOT_GROUP)
        if meets_itself:
            apart = pairs_apart(self._scenario.engine_robot)
            for pair in combinations(shaped, 2):
                if not apart[pair]:
                    first, second = (self._bodies[links[number].name].attrib["name"] for number in pair)
                    add(self._document["contact"], "exclude", body1=first, body2=second)

    def _surface_of_link(self, number: int, link: Link, gives_way: bool) -> GeomSurface:
        contact = dict(link.contact)
        friction, restitution = contact.get("lateral_friction", DEFAULT_FRICTION), contact.get("restitution")
        spring = None
        if is_soft(link):
            spring = contact.get("stiffness", DEFAULT_STIFFNESS), contact.get("damping", DEFAULT_DAMPING)
            restitution = 0.0
        surface = GeomSurface(
            number, friction, restitution, spring=spring, spinning=contact.get("spinning_friction", 0)
        )
        has_friction = friction * self._scenario.settings.world.friction > 0
        return replace(surface, is_limb=gives_way and has_friction and surface.is_plain)

    def _add_support(self, number: int, support: Support) -> None:
        """Add a wheel, caster or foot. With a bare plane it makes an explicit pair, and otherwise is an ordinary geom.

        On a plane, an axle is a capsule, whose contacts have their first tangent along it. A tread is a flat ellipsoid,
        which a margin rounds into a torus. Its own plane lies lower by the crown, so that the point of contact, which
        MuJoCo puts midway between two geoms, is on the ground.
        """
        document, robot = self._document, self._scenario.engine_robot
        on_plane = self._scenario.environment.is_plane
        radius, rounding, margin = support.radius / document.units.length, 0.0, 0.0
        rotation = axis_angle((0, 0, 1), support.heading)
        geoms: list[dict[str, Any]] = [{"type": "sphere", "size": radius}]
        if isinstance(support, Wheel):
            ends = np.outer(support.offsets, (0, 1, 0)) / document.units.length
            spheres = [{"type": "sphere", "size": radius, "pos": end} for end in ends]
            geoms = [{"type": "capsule", "size": radius, "fromto": ends}] if on_plane else spheres
        elif isinstance(support, Rolling) and support.axis is not None and support.crown < support.radius:
            rotation = np.roll(frame_along(support.axis), 1, axis=1)
            crown = support.crown / document.units.length
            size = radius - crown, _THIN * radius, radius - crown
            if on_plane:
                rounding = 2 * crown
            elif crown < _LEAST_CROWN * radius:  # this width gives the rim that curvature
                size = radius, math.sqrt(_LEAST_CROWN) * radius, radius
            else:
                rounding = margin = crown
            geoms = [{"type": "ellipsoid", "size": size, "margin": margin or None}]
        owner = robot.link_index(support.link)
        restitution = dict(robot.links[owner].contact).get("restitution")
        self.surfaces.append(GeomSurface(owner, _friction_of(support), restitution, support, rounding, margin > 0))
        name = f"{support.link}/{support.tag} {number}"
        body = document.add_frame(self._bodies[support.link], name, support.xyz, rotation)
        filters = {"contype": 0 if on_plane else _SUPPORT, "conaffinity": 0, "gap": self._reach, "group": ROBOT_GROUP}
        for geom in geoms:
            geom_name = self._add_geom(body, document.unused_name(name), **geom, **filters)
            if on_plane:
                self._add_pair(geom_name, self.surfaces[-1])

    def _add_pair(self, geom: str, surface: GeomSurface) -> None:
        document, ground = self._document, self._scenario.environment.ground
        plane = self._plane
        if surface.rounding:
            plane = document.unused_name(f"{geom}/plane")
            pose = document.pose(-surface.rounding / 2 * document.units.length * ground.axes[:, 2], ground.axes)
            filters = {"contype": 0, "conaffinity": 0, "group": HIDDEN_GROUP}
            add(document["worldbody"], "geom", name=plane, type="plane", size="0 0 1", **pose, **filters)
        friction = min(surface.friction * self._scenario.settings.world.friction, MAX_FRICTION)
        is_axle = isinstance(surface.support, Wheel)
        add(
            document["contact"],
            "pair",
            name=geom,
            geom1=plane,
            geom2=geom,
            condim=1 if surface.is_frictionless or not self._scenario.settings.world.friction else 3,
            friction=(friction, 0 if is_axle else friction, 0, 0, 0),
            margin=surface.rounding,
            gap=self._reach,
        )

    def _add_ground(self) -> None:
        document, ground = self._document, self._scenario.environment.ground
        world, filters = document["worldbody"], {"contype": 0, "conaffinity": _SHAPE | _SUPPORT | _OBJECT}
        pose = document.pose((0, 0, ground.floor), ground.axes)
        self._add_geom(world, self._plane, type="plane", size="0 0 1", **pose, **filters)
        for number, block in enumerate(ground.blocks):
            (geom,) = geom_attributes(document, block, "ground")
            self._add_geom(world, document.unused_name(f"ground/step {number}"), **geom, **filters)
        if ground.height_field:
            name = document.unused_name("ground/heights")
            self._add_geom(world, name, **self._height_field(name, ground.height_field), **filters)

    def _height_field(self, name: str, field: HeightField) -> dict[str, Any]:
        """Add the asset of a grid of heights, and return the attributes of its geom.

        MuJoCo splits each cell along the other diagonal, so it is given the grid turned by a quarter turn.
        """
        document = self._document
        heights = field.heights.T  # MuJoCo's x is the grid's y, and its rows are written from its highest y down
        lowest, span = heights.min(), np.ptp(heights)
        half_extent = field.cell * np.subtract(field.heights.shape[::-1], 1) / 2
        size = np.array([*half_extent[::-1], span, field.cell.max()]) / document.units.length
        rows, columns = heights.shape
        elevation = (heights - lowest) / span
        add(document["asset"], "hfield", name=name, nrow=rows, ncol=columns, size=size, elevation=elevation)
        centre = field.axes @ (*(field.corner + half_extent), lowest)
        pose = document.pose(centre, field.axes @ axis_angle((0, 0, 1), math.pi / 2))
        return {"type": "hfield", "hfield": name, **pose}
