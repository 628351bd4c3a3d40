"""The displacement that the connection gives for a closed gait, estimated by integrals over what the gait encloses."""

import numpy as np

from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.geometry.local_connection import LocalConnection, Resolution
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array
from linkwright.core.groups import GROUPS
from linkwright.core.rotations import rotate


def estimates(
    model: LocalConnection, gait: Gait, frame: MinimumPerturbationFrame | None, resolution: Resolution
) -> dict[str, Array]:
    """Return the root's pose after one cycle by each estimate, made in the root's frame and in any other.

    "bvi" is the body velocity integral ∮ξ dt, which is also the volume under the height functions. "curvature" is the
    integral of the total curvature over the surface that joins the gait to its centre by straight lines.
    """
    group = GROUPS[model.group]
    shapes, steps, weights = _gauss_nodes(gait, resolution.gait_nodes)
    connection = model.connection(shapes)

    centre = weights @ shapes
    radii, radial_weights, _ = gauss_legendre(resolution.radial_nodes)
    surface = centre + radii[:, None, None] * (shapes - centre)
    fluxes = np.array(
        [
            weight * np.einsum("kaij,ki,kj->ka", model.curvature(ring).total, shapes - centre, steps)
            for ring, weight in zip(surface, radial_weights * radii, strict=True)
        ]
    )

    def poses(connection: Array, fluxes: Array) -> dict[str, Array]:
        twists = {"bvi": -rotate(connection, steps).sum(axis=0), "curvature": fluxes.sum(axis=(0, 1))}
        return {method: group.exp(twist) for method, twist in twists.items()}

    result = {f"{method}_root": pose for method, pose in poses(connection, fluxes).items()}
    if frame:
        start = frame.frame(gait.state(0.0)[0])
        in_frame = poses(frame.transform_connection(connection, shapes), frame.transform_twist(fluxes, surface))
        for method, pose in in_frame.items():
            result[f"{method}_minimum_perturbation"] = group.compose(group.compose(start, pose), group.inverse(start))
    return result


def _gauss_nodes(gait: Gait, count: int) -> tuple[Array, Array, Array]:
    """Return about `count` shapes along one period, the change of shape that each stands for, and its weight."""
    spans = list(gait.spans(gait.period))
    nodes, weights, _ = gauss_legendre(max(count // len(spans), count // 20, 4))
    shapes = [piece.at(nodes * (end - start), 0) for start, end, piece in spans]
    steps = [piece.at(nodes * (end - start), 1) * (end - start) * weights[:, None] for start, end, piece in spans]
    return np.vstack(shapes), np.vstack(steps), np.tile(weights, len(spans)) / len(spans)
