"""The `[[world.objects]]` tables: rigid bodies beside the robot, which are fixed or free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from linkwright.core import limits
from linkwright.core.arrays import frozen
from linkwright.core.config import Config, Positive, Vec3
from linkwright.core.errors import InputError, errors_about
from linkwright.core.files import Attachments
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy
from linkwright.elements.support import Friction
from linkwright.robots.description import Link, Robot, Shape
from linkwright.robots.merging import merge_links
from linkwright.robots.meshes import mesh_hulls
from linkwright.robots.reading.options import ReadOptions, Restitution
from linkwright.robots.reading.urdf import parse_robot, robot_text
from linkwright.robots.solids import combined, solid_of
from linkwright.world.contacts import GROUND
from linkwright.world.resting import OVERLAP, height_above
from linkwright.world.terrain import Coordinate, Ground, Length

_SHAPE_KEYS = ("box", "sphere", "cylinder", "mesh", "urdf")


class ObjectConfig(Config):
    """One table of `[[world.objects]]`. It has exactly one of `box`, `sphere`, `cylinder`, `mesh` and `urdf`."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    """What contacts and runs call it."""
    box: Annotated[tuple[Length, ...], Field(min_length=3, max_length=3)] | None = None
    """The three edges of a box, in m."""
    sphere: Length | None = None
    """The radius of a sphere, in m."""
    cylinder: Annotated[tuple[Length, ...], Field(min_length=2, max_length=2)] | None = None
    """The radius of a cylinder and its length along z, in m."""
    mesh: str | None = None
    """A mesh file, relative to the scenario file."""
    urdf: str | None = None
    """A URDF or xacro file without moving joints, relative to the scenario file."""
    scale: Positive = 1.0
    """The length in m of a mesh's unit, such as 0.001 for millimetres."""
    xyz: Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=3)] = (0.0, 0.0)
    """The world position of its frame in m, which is a primitive's centre. Without z, it rests on the ground."""
    rpy: Vec3 = (0.0, 0.0, 0.0)
    """Its fixed-axis roll, pitch and yaw, in rad. If it rests on a slope, they are measured from the slope."""
    velocity: Annotated[tuple[Coordinate, ...], Field(min_length=3, max_length=3)] = (0.0, 0.0, 0.0)
    """The starting velocity of a free object, in m/s and world axes."""
    mass: Positive | None = None
    """In kg. Without one, it is fixed."""
    friction: Friction = 1.0
    """The factor by which it multiplies the friction coefficient of whatever touches it."""
    restitution: Restitution | None = None
    """Its coefficient of restitution, or None to leave that to whatever touches it."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        given = [key for key in _SHAPE_KEYS if getattr(self, key) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "no shape"
            raise ValueError(f"'{self.name}' has {found}; give exactly one of {', '.join(_SHAPE_KEYS)}")
        if self.scale != 1 and self.mesh is None:
            raise ValueError(f"'{self.name}' has a scale, which only a mesh takes; remove it")
        if any(self.velocity) and self.mass is None:
            raise ValueError(f"'{self.name}' has a velocity, but is fixed; give it a mass, or remove the velocity")
        return self


@dataclass(frozen=True, eq=False)
class WorldObject:
    """An object in a scenario. Its meshes are read only when they are needed, so that a saved run opens without."""

    config: ObjectConfig
    described: Link
    """Its shapes in its own frame, with the inertia that its file gives, if any."""
    ground: Ground | None
    notes: tuple[str, ...] = ()
    """What was skipped or assumed in reading its file."""

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def is_free(self) -> bool:
        return self.config.mass is not None

    @cached_property
    def link(self) -> Link:
        """The rigid body. A free one has its file's distribution of mass, or else is a uniform solid."""
        link, mass = self.described, self.config.mass
        if mass is None:
            return replace(link, mass=0.0, com=np.zeros(3), inertia=np.zeros((3, 3)))
        if link.mass and np.linalg.eigvalsh(link.inertia)[0] > 0:
            return replace(link, mass=mass, inertia=link.inertia * mass / link.mass)
        solid = combined([solid_of(shape) for shape in link.collisions])
        if not solid.volume:
            raise InputError(f"'{self.name}' encloses no volume, so it has no inertia; give it depth, or remove mass")
        return replace(link, mass=mass, com=solid.centre, inertia=solid.inertia * mass / solid.volume)

    @property
    def size(self) -> float:
        """The size of its largest primitive in m, or that of its distribution of mass; ∞ for a fixed mesh."""
        link = self.link
        sizes = [max(shape.size) for shape in link.collisions if shape.kind != "mesh"]
        if link.mass:
            sizes.append(2 * float(np.sqrt(np.trace(link.inertia) / link.mass)))
        return max(sizes, default=np.inf)

    @property
    def body(self) -> Robot:
        """The object as a robot of one link."""
        return Robot(self.name, (self.link,), (), (), "")

    @cached_property
    def start(self) -> Frame:
        """The pose and velocity of its frame at t = 0."""
        config = self.config
        still = frozen(np.zeros(3))
        frame = Frame(frozen((*config.xyz, 0.0)[:3]), frozen(from_rpy(config.rpy)), frozen(config.velocity), still)
        if len(config.xyz) == 3 or self.ground is None:
            return frame
        frame = replace(frame, rotation=frozen(self.ground.axes @ frame.rotation))
        height = height_above(self.ground, self.body, [frame]) or 0.0
        return replace(frame, xyz=frozen((*config.xyz, 0.0 - height)))


def load_objects(
    configs: Sequence[ObjectConfig], ground: Ground | None, links: Sequence[str], files: Attachments
) -> tuple[WorldObject, ...]:
    """Read and check the objects of a world, whose robot has these `links`. An error names the object."""
    if len(configs) > limits.OBJECTS:
        raise InputError(f"world.objects: {len(configs):,} are past the limit of {limits.OBJECTS:,}; merge some")
    objects: list[WorldObject] = []
    for index, config in enumerate(configs):
        if config.name in (GROUND, *links, *(earlier.name for earlier in objects)):
            raise InputError(
                f"world.objects.{index}.name: '{config.name}' is the name of the ground, a link or another object; "
                "choose another"
            )
        key = next(key for key in _SHAPE_KEYS if getattr(config, key) is not None)
        with errors_about(f"world.objects.{index}.{key} ('{config.name}')"):
            link, notes = _described_link(config, files)
            objects.append(WorldObject(config, link, ground, notes))
            if files.folder is not None:  # a saved run need not have its meshes
                _require_solid(objects[-1])
                _require_above_ground(objects[-1])
    return tuple(objects)


def _require_solid(item: WorldObject) -> None:
    """Refuse a mesh that cannot be read, or a free object without volume, now and not when a run starts."""
    for shape in item.described.collisions:
        if shape.kind == "mesh":
            mesh_hulls(shape)
    _ = item.link


def _require_above_ground(item: WorldObject) -> None:
    if item.is_free and item.ground and len(item.config.xyz) == 3:
        depth = -(height_above(item.ground, item.body, [item.start]) or 0.0)
        if depth > OVERLAP * item.size:
            raise InputError(f"starts {depth:.3g} m inside the ground; raise it, or give only [x, y] as its xyz")


def _described_link(config: ObjectConfig, files: Attachments) -> tuple[Link, tuple[str, ...]]:
    if config.urdf is not None:
        return _welded_urdf(config.name, config.urdf, files)
    origin = frozen(np.zeros(3)), frozen(np.eye(3))
    if config.mesh is not None:
        path = files.converted(config.mesh, lambda path: str(path.absolute()))
        shape = Shape("mesh", (config.scale,) * 3, *origin, file=path)
    elif config.sphere is not None:
        shape = Shape("sphere", (config.sphere,), *origin)
    else:
        shape = Shape("box" if config.box else "cylinder", config.box or config.cylinder or (), *origin)
    return Link(config.name, 0.0, np.zeros(3), np.zeros((3, 3)), visuals=(shape,), collisions=(shape,)), ()


def _welded_urdf(name: str, file: str, files: Attachments) -> tuple[Link, tuple[str, ...]]:
    """Return all the links of a file as one, and the notes on it."""
    options = ReadOptions(repair_inertia=True)

    def expanded(path: Path) -> str:
        return robot_text(path, {}, options)[0]

    robot = parse_robot(files.converted(file, expanded), options)
    if robot.moving:
        raise InputError(
            f"{file}: joint '{robot.moving[0].name}' moves, and an object is rigid; "
            "make the joint fixed, or make the mechanism a part of the robot"
        )
    if robot.tags:
        raise InputError(f"{file}: has a <{robot.tags[0].tag}> tag, which acts only on the robot; remove it")
    (link,) = merge_links(robot, robot.link_names[1:])[0].links
    if not link.collisions:
        raise InputError(f"{file}: has no <collision>, so nothing could touch it; add one")
    notes = [note for note in robot.notes if "for massless" not in note]
    if any(part.contact for part in robot.links):
        notes.append("ignored its <contact>; set the object's friction and restitution instead")
    return replace(link, name=name, contact=()), tuple(f"object '{name}': {note}" for note in notes)
