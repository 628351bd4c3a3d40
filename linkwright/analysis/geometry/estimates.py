"""The displacement that the connection gives for a closed gait: exactly, and by integrals over what it encloses."""

import numpy as np

from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2
from linkwright.theory import Reduction


class SampledGait:
    """One period of a gait, sampled at Gauss nodes. `columns` puts the gait's joints in the reduction's order."""

    def __init__(self, gait: Gait, columns: list[int]) -> None:
        spans = list(gait.spans(gait.period))
        nodes, self._weights, self._cumulative = gauss_legendre(max(12, 240 // len(spans)))
        shapes = [piece.at(nodes * (end - start), 0) for start, end, piece in spans]
        rates = [piece.at(nodes * (end - start), 1) * (end - start) for start, end, piece in spans]
        # Each has the shape (pieces, nodes, joints). The rates are per piece rather than per second.
        self.shapes, self.rates = np.array([shapes, rates])[..., columns]
        self.start_shape = gait.state(0.0)[0, columns]

    def _twists(self, frame: Reduction | MinimumPerturbationFrame) -> Array:
        return -np.einsum("...aj,...j->...a", frame.connection(self.shapes), self.rates)

    def exact_displacement(self, reduction: Reduction) -> Array:
        """Return the root's (x, y, θ) after the stroke, by integrating the connection."""
        vx, vy, yaw_rate = np.moveaxis(self._twists(reduction), -1, 0)
        translations = (np.exp(1j * yaw_rate @ self._cumulative.T) * (vx + 1j * vy)) @ self._weights
        return SE2.chain(np.column_stack([translations.real, translations.imag, yaw_rate @ self._weights]))[-1]

    def body_velocity_integral(self, frame: Reduction | MinimumPerturbationFrame) -> Array:
        """Return ∮ξ dt, which is also the volume under the height functions."""
        return (self._weights @ self._twists(frame)).sum(axis=0)

    def curvature_integral(self, frame: Reduction | MinimumPerturbationFrame) -> Array:
        """Integrate the total curvature over the surface that joins the stroke to its centre by straight lines."""
        centre = (self._weights @ self.shapes).mean(axis=0)
        radii, radial_weights, _ = gauss_legendre(8)
        offsets = self.shapes - centre
        total = np.zeros(3)
        for radius, weight in zip(radii, radial_weights * radii, strict=True):
            curvature = frame.curvature(centre + radius * offsets).total
            total += weight * np.einsum("pkaij,pki,pkj,k->a", curvature, offsets, self.rates, self._weights)
        return total


def displacements(
    stroke: SampledGait, reduction: Reduction, coordinates: MinimumPerturbationFrame | None
) -> dict[str, Array]:
    """Return the root's (x, y, θ) after one cycle: exactly, and by each estimate in the root's frame and any other."""
    poses = {"exact": stroke.exact_displacement(reduction)}
    frames: list[tuple[str, Reduction | MinimumPerturbationFrame, Array]] = [("root", reduction, np.zeros(3))]
    if coordinates:
        frames.append(("minimum_perturbation", coordinates, coordinates.frame(stroke.start_shape)))
    for frame_name, frame, frame_pose in frames:
        for method, twist in (
            ("bvi", stroke.body_velocity_integral(frame)),
            ("curvature", stroke.curvature_integral(frame)),
        ):
            moved_frame = SE2.compose(frame_pose, SE2.exp(twist))
            poses[f"{method}_{frame_name}"] = SE2.compose(moved_frame, SE2.inverse(frame_pose))
    return poses
