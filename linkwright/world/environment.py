"""The `[world]` table, and the surroundings that it describes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from linkwright.core import limits
from linkwright.core.config import Config, Vec3
from linkwright.core.errors import InputError, errors_about
from linkwright.core.files import Attachments
from linkwright.elements import AddedMass, Buoyancy, Drag, Rolling, Support, Wheel
from linkwright.elements.support import MAX_FRICTION, Friction
from linkwright.robots.description import Link, Robot, Shape
from linkwright.robots.findings import some_of
from linkwright.robots.meshes import LEAST_CONVEX_FILL, least_fill
from linkwright.robots.reading.options import Restitution
from linkwright.robots.scale import moving_mass
from linkwright.world.contacts import GROUND
from linkwright.world.objects import ObjectConfig, WorldObject, load_objects
from linkwright.world.terrain import Ground, TerrainConfig


class WorldConfig(Config):
    """The `[world]` table: how the robot is mounted, and what surrounds it."""

    base: Literal["free", "fixed"] = "free"
    """Whether the root link moves freely, which is the default, or is fixed to the world."""
    ground: bool = True
    """Whether there is a ground, which is the plane z = 0 unless `terrain` says otherwise. By default there is."""
    gravity: Vec3 = (0.0, 0.0, -9.81)
    """The acceleration of gravity in world axes, in m/s². The default is (0, 0, −9.81)."""
    friction: Friction = 1.0
    """The factor by which the ground multiplies the friction coefficient of whatever touches it; 1 by default."""
    restitution: Restitution | None = None
    """The ground's coefficient of restitution. With None, the default, that of whatever touches it applies."""
    self_collision: bool = False
    """Whether the robot's links collide with each other; false by default."""
    wind: Vec3 = (0.0, 0.0, 0.0)
    """The velocity of the fluid in which `drag` tags move, in m/s and world axes; zero by default."""
    terrain: TerrainConfig | None = None
    """A slope, stairs, rough ground or a height map. With None, the default, the ground is level."""
    objects: tuple[ObjectConfig, ...] = ()
    """The other rigid bodies, fixed or free. None by default."""

    @property
    def has_contacts(self) -> bool:
        """Whether there is anything for a collision shape to touch."""
        return self.ground or bool(self.objects) or self.self_collision


@dataclass(frozen=True, eq=False)
class Environment:
    """The ground and the objects of a scenario, with their files read."""

    ground: Ground
    """The shape of the ground. It is level if the scenario has none."""
    objects: tuple[WorldObject, ...]
    bodies: tuple[str, ...]
    """The names of all that can touch: the robot's links, the objects and, last, the ground."""

    @property
    def is_plane(self) -> bool:
        """Whether the robot has nothing but a plane to touch."""
        return self.ground.is_plane and not self.objects

    @cached_property
    def has_triangles(self) -> bool:
        """Whether anything is a surface without thickness: a grid of heights, or a fixed mesh."""
        return self.ground.height_field is not None or any(shape.kind == "mesh" for _, shape in self.fixed_shapes)

    @cached_property
    def fixed_shapes(self) -> list[tuple[int, Shape]]:
        """The collision shapes of the fixed objects, placed in the world, each with its object's place in `objects`."""
        return [
            (number, replace(shape, xyz=item.start.point(shape.xyz), rotation=item.start.rotation @ shape.rotation))
            for number, item in enumerate(self.objects)
            if not item.is_free
            for shape in item.link.collisions
        ]

    @cached_property
    def free_objects(self) -> tuple[WorldObject, ...]:
        return tuple(item for item in self.objects if item.is_free)


def load_environment(world: WorldConfig, links: tuple[str, ...], files: Attachments) -> Environment:
    """Build the surroundings of a robot that has these `links`. An error names the wrong key."""
    if not world.ground:
        for key in ("terrain", "restitution", "friction"):
            if getattr(world, key) != WorldConfig.model_fields[key].default:
                raise InputError(f"world.{key}: there is no ground; set world.ground = true, or remove this key")
    with errors_about("world.terrain"):
        ground = world.terrain.ground(files) if world.terrain else Ground()
    objects = load_objects(world.objects, ground if world.ground else None, links, files)
    return Environment(ground, objects, (*links, *(item.name for item in objects), GROUND))


def require_comparable_masses(world: WorldConfig, robot: Robot) -> None:
    """Refuse a free object that is so much lighter or heavier than the robot that the solver would lose one."""
    for index, item in enumerate(world.objects):
        ratio = (item.mass or 0.0) / moving_mass(robot, world.base == "free")
        if ratio and not 1 / limits.OBJECT_MASS_RATIO <= ratio <= limits.OBJECT_MASS_RATIO:
            raise InputError(
                f"world.objects.{index}.mass: '{item.name}' has {ratio:.3g} times the robot's mass, past the limit of "
                f"{limits.OBJECT_MASS_RATIO:g} either way; change it, or remove the mass to fix the object"
            )


def is_soft(link: Link) -> bool:
    """Return whether a link's `<contact>` makes it a spring, whose damping then decides how it bounces."""
    return any(key in ("stiffness", "damping") for key, _ in link.contact)


def world_notes(world: WorldConfig, environment: Environment, robot: Robot) -> list[str]:
    """Say which keys of the world do less to this robot than their names suggest."""
    notes = [note for item in environment.objects for note in item.notes]
    for item in environment.free_objects:
        if (fill := least_fill(item.described)) < LEAST_CONVEX_FILL:
            notes.append(
                f"object '{item.name}' collides as its convex hull, of which it fills only {fill:.0%}; "
                "split its mesh into convex pieces, or fix it by removing its mass"
            )
    kinds = {type(tag) for tag in robot.tags}
    if any(world.wind) and not kinds & {Drag, AddedMass}:
        notes.append("world.wind acts through <drag> tags, and the robot has none; add some, or push it with `loads`")
    if Buoyancy in kinds and not any(world.gravity):
        notes.append("the <buoyancy> tags do nothing, since world.gravity is zero")
    if environment.free_objects and kinds & {Buoyancy, AddedMass}:
        notes.append("buoyancy and added mass act on the robot alone, so the free objects move as in a vacuum")
    if world.self_collision and sum(bool(link.collisions) for link in robot.links) < 2:
        notes.append("world.self_collision does nothing, since no two links have collision shapes")
    restitutions = [world.restitution, *(item.restitution for item in world.objects)]
    soft = [link for link in robot.links if link.collisions and is_soft(link)]
    if names := some_of(
        f"'{link.name}'" for link in soft if any(restitutions) or dict(link.contact).get("restitution")
    ):
        notes.append(f"no restitution acts on {names}, which bounce by the stiffness and damping of their <contact>")
    has_shapes = any(link.collisions for link in robot.links)
    if not (environment.is_plane or has_shapes):
        parts = "only its wheels, casters and feet" if world.ground and robot.tagged(Support) else "none of it"
        notes.append(f"the robot has no <collision>, so {parts} can touch the terrain or an object")
    ideal = [tag.link for tag in robot.tags if isinstance(tag, Wheel | Rolling) and tag.friction == MAX_FRICTION]
    if ideal and 0 < world.friction < 1:
        names = some_of(f"'{name}'" for name in ideal)
        notes.append(
            f"the wheels on {names} have the ideal friction of {MAX_FRICTION:g}, which world.friction lowers only to "
            f"{MAX_FRICTION * world.friction:g}; set links.NAME.friction to that of the tyre"
        )
    return notes
