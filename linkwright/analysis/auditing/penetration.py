"""The line "penetration": how deep bodies got into each other, and whether contacts acted where they touch."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, graded
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.distances import grid_normal, to_ground, to_shape
from linkwright.analysis.auditing.moving_bodies import MovingBody
from linkwright.analysis.auditing.surface_samples import SurfaceSamples, surface_samples
from linkwright.analysis.auditing.tunnelling import crossings, inner_points
from linkwright.analysis.auditing.vectors import Indices, dot, length, rows_of
from linkwright.core.arrays import Array
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import rotate_inverse
from linkwright.elements import Support
from linkwright.robots.description import Link, Shape
from linkwright.robots.findings import some_of
from linkwright.robots.ground import links_against_ground, lowest_height, support_gaps
from linkwright.robots.scale import moving_links, typical_length
from linkwright.trajectory import Trajectory
from linkwright.world.environment import is_soft
from linkwright.world.objects import WorldObject
from linkwright.world.terrain import Ground

NAME = "penetration"

LIMIT = 0.01
"""The greatest depth that passes, as a fraction of the size of the smaller body."""

_FAILS_ABOVE = 0.1
_POINTS_AT_ONCE = 20_000  # of one shape against one solid in one batch of steps; beyond that, steps are left out


class _Overlap(NamedTuple):
    share: float
    """The depth as a fraction of the size of the smaller body."""
    depth: float
    time: float
    what: str
    is_soft: bool = False
    is_crossing: bool = False
    """Whether one body went right through the other. The depth is then the length of its path in that step."""


class _Solid(NamedTuple):
    """Something that a shape can get into, in some steps."""

    name: str
    size: float
    distance: Callable[[Array, float, Indices], Array]
    """From balls of a radius, with world centres of shape (steps, balls, 3), in these of the steps."""
    clearance: Callable[[Array], Array]
    """No more than the distance from one world point in each step."""


def penetration_line(run: Trajectory, bodies: Sequence[MovingBody], contacts: ContactPoints) -> AuditLine:
    """Measure the deepest overlap from the recorded poses and the described shapes."""
    bounds = _object_bounds(run)
    overlaps = [found for body in bodies for found in nlargest(1, _overlaps(run, body, bounds), key=_severity)]
    omitted = _not_examined(run)
    if len(contacts):
        overlaps += _at_contacts(run, contacts)
    untested = "the depth in a fixed mesh is not measured" if np.isnan(contacts.distances).any() else ""
    if not overlaps:
        reason = f"there is no pair of shapes that could be examined{omitted}"
        return AuditLine(NAME, "skipped", reason, untested=untested)
    deepest = max(overlaps, key=_severity)
    value, scale = max(deepest.share, 0.0), "the size of the smaller body"
    if deepest.is_crossing:
        reason = f"{deepest.what} in the step at t = {deepest.time:.4g} s, in which it moved by {deepest.depth:.2g} m"
        reason += "; shorten engine.time_step, or make the bodies thicker"
        return AuditLine(NAME, "fail", reason + omitted, value, LIMIT, scale, untested)
    verdict = graded(value, LIMIT, np.inf if deepest.is_soft else _FAILS_ABOVE)
    reason = "no two bodies overlapped"
    if value:
        reason = f"{deepest.what} by {deepest.depth:.2g} m at t = {deepest.time:.4g} s, which is {value:.2g} of {scale}"
    if verdict != "pass":
        reason += "; its <contact> makes it soft" if deepest.is_soft else "; shorten engine.time_step"
    return AuditLine(NAME, verdict, reason + omitted, value, LIMIT, scale, untested)


def _severity(overlap: _Overlap) -> tuple[bool, bool, float]:
    return overlap.is_crossing, overlap.share > _FAILS_ABOVE and not overlap.is_soft, overlap.share


def _not_examined(run: Trajectory) -> str:
    scenario = run.scenario
    parts = []
    if meshes := some_of(f"'{item.name}'" for item in scenario.environment.objects if _is_fixed_mesh(item)):
        parts.append(f"not examined: the fixed meshes {meshes}")
    if scenario.settings.world.self_collision:
        parts.append("links were held against each other only where they had a recorded contact")
    return "".join(f"; {part}" for part in parts)


def _is_fixed_mesh(item: WorldObject) -> bool:
    return not item.is_free and any(shape.kind == "mesh" for shape in item.link.collisions)


def _at_contacts(run: Trajectory, contacts: ContactPoints) -> Iterator[_Overlap]:
    """Yield the deepest recorded contact, and the one that acted across the widest gap."""
    known = np.flatnonzero(~np.isnan(contacts.distances).any(axis=1) & ~contacts.is_merged)
    if not len(known):
        return
    links = run.scenario.robot.links
    gaps = contacts.distances.sum(axis=1)
    # A contact may begin in the step in which its gap closes, and a rebound comes a step or two after the impact.
    closing = np.maximum(
        *(np.abs(dot(each, contacts.normal)) for each in (contacts.velocity_before, contacts.velocity))
    )
    apart = contacts.distances.max(axis=1) - 2 * contacts.duration * closing
    for depths, words in ((-gaps, "sank"), (apart, "carried a force while apart")):
        row = known[(depths / contacts.size)[known].argmax()]
        soft = any(is_soft(links[index]) for index in contacts.pair[row] if index < len(links))
        what = f"{contacts.describe(row)} {words}"
        yield _Overlap(float(depths[row] / contacts.size[row]), float(depths[row]), contacts.time[row], what, soft)


def _swept_box(frame: Frame, surfaces: Sequence[SurfaceSamples]) -> Array:
    """Return the lowest and highest world coordinates that a link's shapes can have in some poses."""
    reach = max((float(length(surface.middle)) + surface.reach for surface in surfaces), default=0.0)
    return np.array([frame.xyz.min(axis=0) - reach, frame.xyz.max(axis=0) + reach])


def _object_bounds(run: Trajectory) -> Array:
    """Return the box that each object sweeps in the whole run, of shape (objects, 2, 3)."""
    objects = run.scenario.environment.objects
    surfaces = [[] if _is_fixed_mesh(item) else [*surface_samples(item.link, [])] for item in objects]
    boxes = [_swept_box(run.objects[item.name], own) for item, own in zip(objects, surfaces, strict=True)]
    return np.reshape(boxes, (-1, 2, 3))


def _overlaps(run: Trajectory, body: MovingBody, bounds: Array) -> Iterator[_Overlap]:
    """Yield the deepest overlap of each of a body's links with each thing that it could meet, batch by batch."""
    scenario, robot = run.scenario, body.robot
    ground = scenario.environment.ground if scenario.settings.world.ground else None
    if ground is None and not scenario.environment.objects:
        return
    moving = moving_links(robot, body.plant.free_base)
    links = links_against_ground(robot) if ground else robot.links
    parts = {
        number: (link, [tag for tag in scenario.supports if body.is_robot and tag.link == link.name])
        for number, link in enumerate(links)
        if link.name in moving
    }
    surfaces = (
        {} if scenario.environment.is_plane else {number: [*surface_samples(*part)] for number, part in parts.items()}
    )
    for batch in body.batches():
        samples = np.r_[batch.steps, batch.steps[-1] + 1]
        frames, times = body.states[samples].frames(robot), body.time[samples]
        level = [in_axes(frame, ground.axes) for frame in frames] if ground and ground.is_sloping else frames
        terrain, solids_of = [*_terrain(ground)], cache(partial(_object_solids, run, body, samples))
        for number, (link, supports) in parts.items():
            found = partial(_deepest, body, link, times)
            if ground:
                heights = [lowest_height(shape, level[number]) for shape in link.collisions]
                heights += [support_gaps(robot, level, support).min(axis=-1) for support in supports]
                if heights:
                    yield found("the ground", np.inf, ground.floor - np.min(heights, axis=0))
            if not surfaces.get(number):
                continue
            lowest, highest = _swept_box(frames[number], surfaces[number])
            near = np.flatnonzero(((lowest <= bounds[:, 1]) & (highest >= bounds[:, 0])).all(axis=1)).tolist()
            if not all(map(_is_fixed_mesh, scenario.environment.objects)):
                yield found("an object", np.inf, np.zeros(1))  # one that is out of reach has been examined too
            for solid in chain(terrain, *map(solids_of, near)):
                depths = [_depths(surface, frames[number], solid) for surface in surfaces[number]]
                yield found(solid.name, solid.size, np.max(depths, axis=0))
            for item in (scenario.environment.objects[index] for index in near):
                if _can_meet(body, item):
                    item_frame = rows_of(run.objects[item.name], samples)
                    yield from _crossings(body, link, supports, frames[number], item, item_frame, times)


def _can_meet(body: MovingBody, item: WorldObject) -> bool:
    """Return whether an object is another than the body itself, and has shapes that can be measured."""
    return not _is_fixed_mesh(item) and (body.is_robot or item.name != body.robot.name)


def _crossings(
    body: MovingBody,
    link: Link,
    supports: list[Support],
    frame: Frame,
    item: WorldObject,
    item_frame: Frame,
    times: Array,
) -> Iterator[_Overlap]:
    """Yield the first step in which a link passes through an object, and likewise for a free object through it."""
    size = min(body.size, typical_length(item.body)) if item.is_free else body.size
    paths = {
        f"'{link.name}' passed through '{item.name}'": (inner_points(link, supports), frame, item.link, item_frame)
    }
    if item.is_free:
        paths[f"'{item.name}' passed through '{link.name}'"] = (inner_points(item.link), item_frame, link, frame)
    for what, path in paths.items():
        lengths = crossings(*path, least_travel=LIMIT * size)
        if lengths.any():
            step = int(np.argmax(lengths > 0))
            yield _Overlap(float(lengths[step] / size), float(lengths[step]), times[step], what, is_crossing=True)


def _deepest(body: MovingBody, link: Link, times: Array, other: str, size: float, depths: Array) -> _Overlap:
    depth, what = float(depths.max()), f"'{link.name}' sank into {other}"
    return _Overlap(depth / min(body.size, size), depth, times[depths.argmax()], what, is_soft(link))


def _depths(surface: SurfaceSamples, frame: Frame, solid: _Solid) -> Array:
    """Return how deep a shape is in a solid at each instant, or zero where it is clear of it or was left out."""
    depths = np.zeros(len(frame.xyz))
    near = np.flatnonzero(solid.clearance(frame.point(surface.middle)) < surface.reach)
    near = near[:: 1 + len(near) * len(surface.centres) // _POINTS_AT_ONCE]
    if len(near):
        centres = frame.xyz[near, None] + surface.centres @ frame.rotation[near].swapaxes(1, 2)
        depths[near] = -solid.distance(centres, surface.radius, near).min(axis=1)
    return depths


def _terrain(ground: Ground | None) -> Iterator[_Solid]:
    if ground and (grid := ground.height_field):
        top = float(grid.heights.max())
        yield _Solid("the ground", np.inf, partial(_to_grid, ground), lambda points: points[:, 2] - top)
    elif ground and ground.blocks:
        to_stairs = partial(to_ground, ground)
        yield _Solid("the ground", np.inf, lambda centres, radius, _: to_stairs(centres) - radius, to_stairs)


def _object_solids(run: Trajectory, body: MovingBody, samples: Indices, number: int) -> list[_Solid]:
    """Return the shapes of one of the world's objects, unless it is the body itself or a fixed mesh."""
    item = run.scenario.environment.objects[number]
    if not _can_meet(body, item):
        return []
    frame = rows_of(run.objects[item.name], samples)
    size = typical_length(item.body) if item.is_free else np.inf
    return [
        _Solid(f"'{item.name}'", size, partial(_to_object, shape, frame), partial(_clear_of, shape, frame))
        for shape in item.link.collisions
    ]


def _to_grid(ground: Ground, centres: Array, radius: float, rows: Indices) -> Array:
    """Measure from the point of each ball that faces the triangle under its centre."""
    if radius and ground.height_field:
        centres = centres - radius * grid_normal(ground.height_field, centres)
    return to_ground(ground, centres)


def _to_object(shape: Shape, frame: Frame, centres: Array, radius: float, rows: Indices) -> Array:
    return to_shape(shape, (centres - frame.xyz[rows, None]) @ frame.rotation[rows]) - radius


def _clear_of(shape: Shape, frame: Frame, points: Array) -> Array:
    return to_shape(shape, rotate_inverse(frame.rotation, points - frame.xyz))
