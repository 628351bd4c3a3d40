"""The geometry section for a `Connection` that the user supplies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkwright.analysis.geometry.connection import Connection, built_gait
from linkwright.analysis.geometry.cycle import cycle_arrays, draw_cycle, pose_table
from linkwright.analysis.geometry.drawing import ConnectionPlotter
from linkwright.analysis.geometry.estimates import estimates
from linkwright.analysis.geometry.local_connection import Resolution
from linkwright.analysis.geometry.plane import ShapePlane, plane_through, within_limits
from linkwright.analysis.topics.shape_space import ShapeMaps, displacement_section
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.groups import GROUPS
from linkwright.reports.page import Part
from linkwright.reports.style import plot_stride

_CYCLE_SAMPLES = 2000


def own_model(model: Connection, plane: Sequence[str] | None) -> Topic:
    """Map a model's connection, curvature and metric, and integrate its gait if it has one.

    Args:
        model: The connection.
        plane: The two joints that span the plotted plane, or None to have it chosen.
    """
    gait = built_gait(model)
    introduction = f"The body moves on {model.group}, and its velocity is ξ = −A(r)·ṙ."
    topic = Topic("Geometry", [introduction], {"group": model.group, "doubts": list(model.doubts)})
    if gait:
        time, shapes, speeds = _samples(gait)
        topic += _cycle(model, time, model.velocity(shapes, speeds))
        path = shapes[plot_stride(shapes)]
        units = {name: name for name in model.joints}  # for all we know, each has its own
        around_gait = plane_through(shapes, model.joints, plane, units=units)
        shape_plane = within_limits(around_gait, model.limits, shapes.mean(axis=0))
        if not np.all(shape_plane.low < shape_plane.high):
            raise InputError(f"{model.name}: the gait's principal plane leaves the limits at once; give a `plane`")
    else:
        path = np.zeros((0, len(model.joints)))
        shape_plane = _whole_plane(model, plane)
    maps = ShapeMaps(ConnectionPlotter(model, shape_plane, path, Resolution(), size=0))
    frame = maps.fit_frame(model.limits)
    topic += maps.connection()
    if not model.has_metric:
        topic += Topic("", ["No metric was given, so it is the identity: every change of shape costs its length."])
    topic += maps.metric() + maps.curvature(frame)
    if gait:
        poses = {"exact": model.displacement()}
        if len(model.joints) > 1:
            poses |= estimates(model, gait, frame, Resolution())
        topic += displacement_section(GROUPS[model.group], poses)
    return topic


def _samples(gait: Gait) -> tuple[Array, Array, Array]:
    """Return times, shapes and speeds over a cycle. Where two pieces meet, each has a sample, since ṙ can jump."""
    spans = list(gait.spans(gait.period))
    count = max(_CYCLE_SAMPLES, int(40 * gait.period / gait.time_scale) if len(spans) == 1 else 0)
    samples = []
    for start, end, piece in spans:
        elapsed = np.linspace(0, end - start, 1 + max(8, count // len(spans)))
        samples.append((start + elapsed, piece.at(elapsed), piece.at(elapsed, 1)))
    time, shapes, speeds = map(np.concatenate, zip(*samples, strict=True))
    return time, shapes, speeds


def _cycle(model: Connection, time: Array, velocity: Array) -> Topic:
    group = GROUPS[model.group]
    arrays = cycle_arrays(time, velocity, velocity, np.zeros_like(velocity), np.zeros((len(time), 0)))
    phase = arrays["geometric_phase"][-1]
    parts: list[Part] = [
        f"Its integral over the gait's {time[-1]:.4g} s is the geometric phase. There is no dynamic one.",
        pose_table("Phase", {"Geometric": phase}, group),
    ]
    values = {"geometric_phase": phase.tolist(), "dynamic_phase": [0.0] * group.dimension}
    return Topic("", [*parts, Plot("cycle", lambda: draw_cycle(arrays, group))], values, arrays)


def _whole_plane(model: Connection, chosen: Sequence[str] | None) -> ShapePlane:
    """Return the plane of two joints from limit to limit. A joint has a range of 2 where it lacks a limit."""
    low, high = model.limits.T
    low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    box = np.array([low, np.where(np.isfinite(high), high, low + 2)])
    plane = plane_through(box, model.joints, chosen or (model.joints[:2] if len(model.joints) > 2 else None))
    low, high = plane.project(box)
    return within_limits(replace(plane, low=low, high=high), box.T, box.mean(axis=0))
