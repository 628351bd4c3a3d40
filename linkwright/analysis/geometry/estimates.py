"""The displacement that the connection gives for a closed gait: exactly, and by integrals over what it encloses."""

import numpy as np

from linkwright.analysis.geometry.coordinates import Coordinates
from linkwright.analysis.quadrature import gauss
from linkwright.controllers.gait import Gait
from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.theory import Reduction


class Stroke:
    """One period of a gait at Gauss nodes. `columns` puts its joints in the reduction's order."""

    def __init__(self, gait: Gait, columns: list[int]) -> None:
        spans = list(gait.spans(gait.period))
        nodes, weights, self._running = gauss(max(12, 240 // len(spans)))
        rows = [
            [piece.at(nodes * (end - start), k) * (end - start) ** k for start, end, piece in spans] for k in (0, 1)
        ]
        self.shapes, self.rates = np.array(rows)[..., columns]
        self.start, self._weights = gait.state(0.0)[0, columns], weights

    def _twists(self, frame: Reduction | Coordinates) -> Array:
        return -np.einsum("...aj,...j->...a", frame.connection(self.shapes), self.rates)

    def exact(self, reduction: Reduction) -> Array:
        twists = self._twists(reduction)
        way = (np.exp(1j * twists[..., 2] @ self._running.T) * (twists[..., 0] + 1j * twists[..., 1])) @ self._weights
        return se2.chain(np.column_stack([way.real, way.imag, twists[..., 2] @ self._weights]))[-1]

    def body_velocity_integral(self, frame: Reduction | Coordinates) -> Array:
        """∮ξ dt, which is also the volume under the height functions."""
        return (self._weights @ self._twists(frame)).sum(axis=0)

    def curvature_integral(self, frame: Reduction | Coordinates) -> Array:
        """Over the cone from the stroke's middle."""
        middle, (radii, weights, _) = (self._weights @ self.shapes).mean(axis=0), gauss(8)
        spokes, total = self.shapes - middle, np.zeros(3)
        for radius, weight in zip(radii, weights * radii, strict=True):
            curvature = frame.curvature(middle + radius * spokes).total
            total += weight * np.einsum("pkaij,pki,pkj,k->a", curvature, spokes, self.rates, self._weights)
        return total


def displacements(stroke: Stroke, reduction: Reduction, best: Coordinates) -> dict[str, Array]:
    """The root's pose after a cycle, exactly and by each estimate."""
    found = {"exact": stroke.exact(reduction)}
    for name, frame, pose in (
        ("root", reduction, np.zeros(3)),
        ("minimum_perturbation", best, best.frame(stroke.start)),
    ):
        for kind, twist in (
            ("bvi", stroke.body_velocity_integral(frame)),
            ("curvature", stroke.curvature_integral(frame)),
        ):
            found[f"{kind}_{name}"] = se2.compose(se2.compose(pose, se2.exp(twist)), se2.inverse(pose))
    return found
