"""Static equilibrium: where the centre of mass can be for forces in the friction cones to carry it.

That region is a convex prism along gravity, and changes only with the contacts. Finding its section once keeps the
forces out of every step's programme, and gives the margin in metres.
"""

from dataclasses import dataclass

import daqp
import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, QhullError

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.problem import Problem
from linkwright.controllers.wholebody.stance import Stance
from linkwright.core.arrays import Array, cross
from linkwright.core.config import Vec3
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import frame_along

_EDGES = 8  # of the pyramid inside each cone
_FINE = 1e-4  # m; how closely the region is traced
_MOVED = 2e-3  # m; how far a ball rolls before the region is found again


@dataclass
class Equilibrium:
    """Keeps the centre of mass `margin` inside the region. A weld holds anything, and a soft contact is a point."""

    stance: Stance
    gravity: Vec3 = (0.0, 0.0, -9.81)
    margin: float = 0.05
    gain: float = 1.5
    recovery: float = 0.05

    def __post_init__(self) -> None:
        self._places = self.stance.places
        self._traced: Vec3 = ()

    @property
    def region(self) -> tuple[Array, Array]:
        """(N, d) with N·c ≤ d, where the rows of N are unit vectors."""
        places = self.stance.places
        if self._traced != tuple(self.gravity) or np.abs(places - self._places).max() > _MOVED:
            self._region, self._places, self._traced = self._trace(places), places, tuple(self.gravity)
        return self._region

    def add(self, body: Body, problem: Problem) -> None:
        normals, offsets = self.region
        gaps = offsets - self.margin - normals @ body.centre
        problem.keep_clear("equilibrium", normals @ body.centre_jacobian, gaps, self.gain, self.recovery)

    def nearest(self, centre: Array, margin: float) -> Array:
        """The place nearest to `centre` that is `margin` inside the region."""
        normals, offsets = self.region
        found, _, status, _ = daqp.solve(np.eye(3), -centre, normals, offsets - margin)
        if status < 1:
            raise SimulationError(f"the support of {self._links} is too narrow for the margin; lower it")
        return found

    @property
    def _links(self) -> str:
        return ", ".join(dict.fromkeys(f"'{contact.link}'" for contact in self.stance.contacts))

    def _trace(self, places: Array) -> tuple[Array, Array]:
        contacts = self.stance.contacts
        if not np.any(self.gravity) or any(contact.kind == "weld" for contact in contacts):
            return np.zeros((0, 3)), np.zeros(0)
        axes, middle = frame_along(np.negative(self.gravity)), places.mean(axis=0)
        local, frames = (places - middle) @ axes, [axes.T @ contact.axes for contact in contacts]
        level = np.ptp(local[:, 0]) < _FINE and all(frame[0, 2] > 1 - 1e-12 for frame in frames)
        try:
            sides = ConvexHull(local[:, 1:]).equations if level else self._project(local, frames)
        except QhullError:
            raise SimulationError(f"the contacts of {self._links} enclose no area to balance on; add one") from None
        normals = np.ascontiguousarray(sides[:, :2] @ axes[:, 1:].T)
        return normals, normals @ middle - sides[:, 2]

    def _project(self, places: Array, frames: list[Array]) -> Array:
        """Push each side of a polygon outward, by a linear programme, until none moves. Up is x here."""
        angles, wrenches = 2 * np.pi * np.arange(_EDGES) / _EDGES, []
        for place, frame, contact in zip(places, frames, self.stance.contacts, strict=True):
            forces = frame[:, 2] + contact.friction * np.column_stack([np.cos(angles), np.sin(angles)]) @ frame[:, :2].T
            wrenches.append(np.hstack([forces, cross(place, forces)]))
        balance = np.vstack([*wrenches, [0, 0, 0, 0, 0, 1], [0, 0, 0, 0, -1, 0]]).T
        reach = 10 * np.abs(places).max()  # contacts that face each other can hold a centre that is anywhere
        bounds = [(0, None)] * (_EDGES * len(places)) + [(-reach, reach)] * 2

        def furthest(direction: Array) -> Array:
            found = linprog(np.r_[np.zeros(len(bounds) - 2), -direction], None, None, balance, np.eye(6)[0], bounds)
            if not found.success:
                raise SimulationError(
                    f"no forces in the friction cones of {self._links} carry the robot; it would slide"
                )
            return found.x[-2:]

        corners = [furthest(np.array([np.cos(angle), np.sin(angle)])) for angle in angles]
        while True:
            sides = ConvexHull(corners).equations
            beyond = [corner for side in sides if side[:2] @ (corner := furthest(side[:2])) + side[2] > _FINE]
            if not beyond:
                return sides
            corners += beyond
