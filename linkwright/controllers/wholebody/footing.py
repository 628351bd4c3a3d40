"""Where a round foot can rest on uneven ground, and how it gets there."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.bounds import bounding_box
from linkwright.world.environment import Environment

_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 13)] * 2), axis=-1).reshape(-1, 2)
_DISC = _GRID[np.linalg.norm(_GRID, axis=1) <= 1]
_RING = np.column_stack([np.cos(np.arange(16) * np.pi / 8), np.sin(np.arange(16) * np.pi / 8)])

_CANDIDATES = 31  # footholds along each side of the square that is searched
_RING_RADII = np.arange(1, 9) / 8  # of the circles on which the ground around a foothold is looked at
_FLAT = 0.03  # rad; ground that bends by less than this counts as flat
_MOST_GRIP = 0.7  # of the friction coefficient; the steepest slope that a foot is put on


class Footing:
    """The top of the terrain and of the fixed objects, as a foot that comes down from above meets it.

    An object counts as the bounding boxes of its shapes. Only a box is stood on, since only it fills its bounds.
    """

    def __init__(self, environment: Environment) -> None:
        self._ground = environment.ground
        shapes = [shape for _, shape in environment.fixed_shapes]
        self._boxes = [(bounding_box(shape), shape.kind == "box") for shape in shapes]
        self.centre = np.array([0.0, 0.0, np.inf])
        """The robot's centre of mass, in the world."""

    def ceiling(self, xy: Array) -> Array:
        """Return the height over world x and y above which the underside of an object is overhead, and no ground.

        It is that of the plane through `centre` along the ground's, which is level unless the ground is a slope.
        """
        normal = self._ground.axes[:, 2]
        return np.asarray(self.centre[2] - (xy - self.centre[:2]) @ normal[:2] / normal[2])

    def height(self, xy: Array, boxes_only: bool = False) -> Array:
        """Return the height of the ground, or of an object on it, over world x and y along the last axis."""
        height = self._ground.height(xy)
        for box, is_solid in self._boxes:
            if is_solid or not boxes_only:
                # Where a vertical line enters and leaves the slab between each pair of faces.
                start = (xy - box.xyz[:2]) @ box.rotation[:2] - box.xyz[2] * box.rotation[2]
                rates = np.where(box.rotation[2], box.rotation[2], 1e-30)
                crossings = np.array([(side * np.array(box.size) / 2 - start) / rates for side in (-1, 1)])
                bottom, top = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
                height = np.where((bottom < top) & (bottom < self.ceiling(xy)), np.maximum(height, top), height)
        return height

    def rest(self, xy: Array, radius: float) -> tuple[Array, Array]:
        """Lower a ball over `xy`. Return the position of its centre, and the normal of the ground where it touches."""
        offset = np.zeros(2)
        for spread in (1.0, 0.25, 0.05, 0.01):  # close in on the point of contact
            offsets = offset + spread * _DISC
            heights = self._centre_heights(xy, offsets, radius)
            offset = offsets[heights.argmax()]
        return np.r_[xy, heights.max()], np.r_[-offset, np.sqrt(abs(1 - offset @ offset))]

    def _centre_heights(self, xy: Array, offsets: Array, radius: float) -> Array:
        """Return how high a ball over `xy` is if it touches the ground at each of `offsets`, which are in radii."""
        depths = 1 - np.square(offsets).sum(axis=-1)
        heights = self.height(xy[..., None, :] + radius * offsets) + radius * np.sqrt(np.abs(depths))
        return np.where(depths >= 0, heights, -np.inf)

    def foothold(self, wanted: Array, reach: float, radius: float, room: float, friction: float) -> Array | None:
        """Choose a place for a ball within `reach` of the position `wanted`, and return its centre, or None.

        The best is near `wanted` in all three coordinates, nearly level, flat for a radius all around so that the ball
        can roll, and `room` away from any step.
        """
        steps = np.linspace(-reach, reach, _CANDIDATES)
        xy = wanted[:2] + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        heights = self.height(xy)
        nudge = 1e-6 * room
        slopes = (self.height(xy[:, None] + nudge * np.eye(2)) - heights[:, None]) / nudge
        steepness = np.linalg.norm(slopes, axis=1)

        def clear_share(distance: float, tolerance: Array | float) -> Array:
            """Return how much of `distance` the ground keeps to each place's tangent plane, in every direction."""
            offsets = distance * _RING_RADII[:, None, None] * _RING
            plane = heights[:, None, None] + np.einsum("cx,rax->cra", slopes, offsets)
            errors = np.abs(self.height(xy[:, None, None] + offsets) - plane).max(axis=2)
            return np.cumprod(errors < tolerance, axis=1).mean(axis=1)

        flatness = clear_share(radius, _FLAT * radius * _RING_RADII)
        room_share = clear_share(room, radius)

        normals = np.column_stack([-slopes, np.ones(len(xy))]) / np.hypot(steepness, 1)[:, None]
        centres = np.column_stack([xy, heights]) + radius * normals
        fits = self._centre_heights(centres[:, :2], _DISC, radius).max(axis=1) < centres[:, 2] + 1e-3 * radius
        usable = fits & (flatness > 0) & (steepness <= _MOST_GRIP * friction)
        usable &= centres[:, 2] < self.ceiling(centres[:, :2])
        usable &= self.height(xy, boxes_only=True) == heights
        if not usable.any():
            return None
        distances = np.linalg.norm((centres - wanted) * (1, 1, 0.3), axis=1)
        costs = (
            2 * (distances / reach) ** 2
            + 4 * (1 - flatness) ** 2
            + 8 * (1 - room_share)
            + (steepness / (friction or 1.0)) ** 2
        )
        return centres[np.where(usable, costs, np.inf).argmin()]

    def rise_along(self, path: Array, radius: float) -> Array:
        """Return how far each point of a path must be raised for a ball around it to be clear of the ground."""
        return np.maximum(self._centre_heights(path[:, :2], _DISC, radius).max(axis=1) - path[:, 2], 0.0)
