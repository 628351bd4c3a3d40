"""Whether a hinged body is round about its hinge, and the discs, tyres or balls that stand for it."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import frame_along
from linkwright.robots.detection.bodies import BodyShape, RigidBody

OFF_CENTRE = 0.05
"""How far a shape may be off the hinge's axis, in radii, or be tilted from it, in rad."""

_TREAD_DEPTH = 0.02  # radii; what reaches this near to the largest radius is part of the tread
_LEAST_ROUNDNESS = 0.94  # a mesh's smallest radius over its largest; a decagon has 0.95 and an octagon 0.92
_WIDEST = 4.0  # radii; a wider tread is a roller, which stands on both ends
_DIRECTIONS = np.linspace(0, 2 * np.pi, 120, endpoint=False)
_LEANS = np.array([0.5, 1.0])  # rad; a mesh has a crown if it stands as a torus would at both of these
_CROWN_SCATTER = 0.2


class Tread(NamedTuple):
    """The surface on which a wheel rolls."""

    piece: BodyShape
    """The shape that it is taken from."""
    centre: Array
    """Its centre in the root's frame, which is on the hinge's axis."""
    radius: float
    crown: float
    off_centre: float
    """How far the shape's own centre is from the axis, in m."""


class _Band(NamedTuple):
    """A shape, with how far it reaches from a hinge's axis, and where it starts and ends along it."""

    piece: BodyShape
    points: Array
    """Its outline, along the axis and then in two directions across it."""
    reach: float
    start: float
    end: float


def find_treads(body: RigidBody, pieces: list[BodyShape]) -> tuple[list[Tread], list[BodyShape]]:
    """Return a hinged body's treads, and the shapes that reach as far out. Both are empty unless those are round.

    Shapes side by side, such as a tyre and its rim, make one tread. A solid axle has one at each end.

    Raises:
        InputError: A mesh cannot be read.
    """
    axes = frame_along(body.axis)
    bands = []
    for piece in pieces:
        points, ball = piece.outline()
        points = (points - body.frame.xyz) @ axes
        reach = np.hypot(points[:, 1], points[:, 2]).max() + ball
        bands.append(_Band(piece, points, reach, points[:, 0].min() - ball, points[:, 0].max() + ball))
    reach = max((band.reach for band in bands), default=0.0)
    outermost = [band for band in bands if band.reach > (1 - _TREAD_DEPTH) * reach]

    groups: list[list[_Band]] = []
    for band in sorted(outermost, key=lambda band: band.start):
        if not groups or band.start > max(other.end for other in groups[-1]) + reach:
            groups.append([])
        groups[-1].append(band)
    treads = [_of_primitives(body, group) or _of_corners(body, group) for group in groups]
    if not all(treads):
        return [], []
    return [tread for group in treads for tread in group], [band.piece for band in outermost]


def _of_primitives(body: RigidBody, bands: list[_Band]) -> list[Tread]:
    """Return the treads of the largest cylinders, capsules or spheres that are concentric with the hinge."""
    pieces = [band.piece for band in bands if is_concentric(body, band.piece)]
    if not pieces:
        return []
    largest = max(pieces, key=lambda piece: piece.shape.size[0])
    radius = largest.shape.size[0]
    shapes = [piece.shape for piece in pieces if piece.shape.size[0] == radius]
    middles = np.array([(shape.xyz - body.frame.xyz) @ body.axis for shape in shapes])
    lengths = np.array([0.0 if shape.kind == "sphere" else shape.size[1] for shape in shapes])
    start, end = (middles - lengths / 2).min(), (middles + lengths / 2).max()
    off_centre = float(np.linalg.norm(body.from_axis(largest.shape.xyz)))
    crown = radius if largest.shape.kind == "sphere" and start == end else 0.0
    return [Tread(largest, centre, radius, crown, off_centre) for centre in _centres(body, start, end, radius)]


def is_concentric(body: RigidBody, piece: BodyShape) -> bool:
    """Return whether a shape is a cylinder, capsule or sphere that its body's hinge spins in place."""
    shape = piece.shape
    if shape.kind in ("box", "mesh") or np.linalg.norm(body.from_axis(shape.xyz)) >= OFF_CENTRE * shape.size[0]:
        return False
    return shape.kind == "sphere" or bool(np.linalg.norm(cross(shape.rotation[:, 2], body.axis)) < OFF_CENTRE)


def _of_corners(body: RigidBody, bands: list[_Band]) -> list[Tread]:
    """Return the treads of meshes whose hull is round about the hinge. Their corners are taken to lie on the tread."""
    if any(band.piece.shape.kind != "mesh" for band in bands):
        return []
    points = np.concatenate([band.points for band in bands])
    directions = np.array([np.cos(_DIRECTIONS), np.sin(_DIRECTIONS)])
    reaches = np.array([(points[:, 1:] @ direction).max() for direction in directions.T])
    middle = 2 * directions @ reaches / len(reaches)
    along = points[:, 0]
    radial = np.linalg.norm(points[:, 1:] - middle, axis=1)
    radius = float(radial.max())
    off_centre = float(np.linalg.norm(middle))
    if off_centre >= OFF_CENTRE * radius or (reaches - middle @ directions).min() < _LEAST_ROUNDNESS * radius:
        return []
    outer = along[radial > (1 - _TREAD_DEPTH) * radius]
    centres = _centres(body, outer.min(), outer.max(), radius)
    crown = _crown(np.abs(along - (outer.min() + outer.max()) / 2), radial, radius) if len(centres) == 1 else 0.0
    return [Tread(bands[0].piece, centre, radius, crown, off_centre) for centre in centres]


def _crown(sideways: Array, radial: Array, radius: float) -> float:
    """Return the radius of a mesh's cross-section if that is an arc, and otherwise 0."""
    heights = np.array([(radial * np.cos(lean) + sideways * np.sin(lean)).max() for lean in _LEANS])
    slight, steep = (heights - radius * np.cos(_LEANS)) / (1 - np.cos(_LEANS))
    if abs(slight - steep) > _CROWN_SCATTER * steep or steep < _TREAD_DEPTH * radius:
        return 0.0
    return radius if steep > _LEAST_ROUNDNESS * radius else float(f"{steep:.3g}")


def _centres(body: RigidBody, start: float, end: float, radius: float) -> list[Array]:
    """Return the point of the axis at the middle of a tread, or the two at the ends of a roller."""
    places = (start, end) if end - start > _WIDEST * radius else ((start + end) / 2,)
    return [body.frame.xyz + place * body.axis for place in places]
