"""The parts of the geometry section that a derived and a supplied connection share: its maps and its displacement."""

from collections.abc import Mapping

import numpy as np

from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.geometry.cycle import pose_table
from linkwright.analysis.geometry.drawing import ConnectionPlotter
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.groups import GROUPS, SE2, SE3, Group
from linkwright.reports.page import Part
from linkwright.theory.reduction import Curvature

_LABELS = {
    "run": "In this run",
    "exact": "Exact",
    "linear": "By the best linear connection",
    "bvi_root": "Body velocity integral, root frame",
    "curvature_root": "Curvature integral, root frame",
    "bvi_minimum_perturbation": "Body velocity integral, minimum-perturbation frame",
    "curvature_minimum_perturbation": "Curvature integral, minimum-perturbation frame",
}


class ShapeMaps:
    """A connection, its curvature and its metric over the plotter's grid, and the sections that show them."""

    def __init__(self, plotter: ConnectionPlotter) -> None:
        self.plotter = plotter
        model, shapes = plotter.model, plotter.shapes
        self._group = GROUPS[model.group]
        # In this order, dry friction is solved for once.
        self._curvature: Curvature | None = model.curvature(shapes) if len(model.joints) > 1 else None
        self._connection = model.connection(shapes)
        self._metric = model.metric(shapes)

    def connection(self) -> Topic:
        """Return the section with the vector fields."""
        plotter = self.plotter
        if self._curvature is None:
            caption = (
                "With one joint a gait encloses no area, so the height functions and the curvature vanish. "
                "Only a joint that keeps turning one way then gets anywhere by the connection."
            )
        else:
            caption = "The gait is drawn in black" if len(plotter.path) else "There is no gait to draw"
            caption += ", and the singular shapes are dashed in green." if np.ptp(np.sign(plotter.regularity)) else "."
        arrays = {"shapes": plotter.shapes, "regularity": plotter.regularity, "connection": self._connection}
        return Topic("", [caption, Plot("connection", lambda: plotter.fields(self._connection))], {}, arrays)

    def metric(self, remark: str = "") -> Topic:
        """Return the section with the metric. `remark` ends the figure's title."""
        plot = Plot("metric", lambda: self.plotter.metric(self._metric, remark))
        return Topic("", [plot], {}, {"metric": self._metric})

    def fit_frame(self, limits: Array | None = None) -> MinimumPerturbationFrame | None:
        """Fit the minimum-perturbation frame over the plots and the gait. There is none in space, or for one joint."""
        plotter = self.plotter
        if self._group is not SE2 or self._curvature is None:
            return None
        shapes = np.vstack([plotter.shapes.reshape(-1, plotter.path.shape[1]), plotter.path])
        widths = np.ptp(shapes, axis=0)
        margin = 1e-3 * np.minimum(1, np.where(plotter.plane.is_square | (widths == 0), widths.max(), widths))
        low, high = shapes.min(axis=0) - margin, shapes.max(axis=0) + margin
        if limits is not None:
            low, high = np.clip([low, high], *limits.T)
        return MinimumPerturbationFrame(plotter.model, low, high, plotter.resolution.frame_samples)

    def curvature(self, frame: MinimumPerturbationFrame | None) -> Topic:
        """Return the section with the height functions, in the root's frame and in any other."""
        if self._curvature is None:
            return Topic("", [])
        plotter, connection, shapes = self.plotter, self._connection, self.plotter.shapes
        first_axis, second_axis = plotter.plane.axes.T
        total = self._curvature.total @ second_axis @ first_axis
        arrays = self._curvature._asdict()
        parts: list[Part | Plot] = [
            "An anticlockwise gait moves the body by about the volume that it encloses under the total curvature. "
            "The thin lines are zero contours: a gait that follows one encloses the most of one sign.",
            Plot("curvature", lambda: plotter.curvature(connection, total, slice(0, 3))),
        ]
        if self._group is SE3:
            parts.append(Plot("curvature_rotation", lambda: plotter.curvature(connection, total, SE3.angular)))
        if self._group is not SE2:
            parts.append("These are in the root's frame. Minimum-perturbation coordinates are given only in the plane.")
        if frame:
            arrays["frame"] = frame.frame(shapes)
            parts += [
                "In minimum-perturbation coordinates the body frame moves least, so that volume is nearer the truth.",
                Plot(
                    "connection_minimum_perturbation",
                    lambda: plotter.fields(frame.transform_connection(connection, shapes)),
                ),
                Plot(
                    "curvature_minimum_perturbation",
                    lambda: plotter.curvature(
                        frame.transform_connection(connection, shapes),
                        frame.transform_twist(total, shapes),
                        slice(0, 3),
                    ),
                ),
            ]
        return Topic("", parts, {}, arrays)


def displacement_section(group: Group, poses: Mapping[str, Array], in_run: Array | None = None) -> Topic:
    """Tabulate the poses after one cycle without momentum, by their keys in `values`, and any that a run reached."""
    values: dict[str, object] = {"displacement": {name: pose.tolist() for name, pose in poses.items()}}
    labelled = {_LABELS[name]: pose for name, pose in poses.items()}
    parts: list[Part] = [pose_table("The root after a cycle without momentum", labelled, group)]
    if in_run is not None:
        values["run_displacement"] = in_run.tolist()
        parts.append(pose_table("The root after the first cycle", {_LABELS["run"]: in_run}, group))
    if group is not SE2:
        parts.append("(θx, θy, θz) is a rotation vector: the axis, in the root's frame at the start, times the angle.")
    return Topic("", parts, values)
