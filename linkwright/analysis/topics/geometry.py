"""Why a planar robot moved: its connection, curvature and momentum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.integrate import cumulative_trapezoid

from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.geometry.drawing import AXES, ConnectionPlotter
from linkwright.analysis.geometry.estimates import SampledGait, displacements
from linkwright.analysis.geometry.plane import plane_through
from linkwright.analysis.geometry.readable import format_equations
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.formatting import rounded
from linkwright.core.rotations import rotate
from linkwright.elements import Drag, Foot, Wheel
from linkwright.reports.page import Code, Part, ReportTable
from linkwright.reports.style import GREY, legend, panels, plot_stride, styled
from linkwright.theory import reduce
from linkwright.theory.reduction import symbols_of
from linkwright.trajectory import Trajectory

_ESTIMATES = {
    "exact": "Exact",
    "bvi_root": "Body velocity integral, root frame",
    "curvature_root": "Curvature integral, root frame",
    "bvi_minimum_perturbation": "Body velocity integral, minimum-perturbation frame",
    "curvature_minimum_perturbation": "Curvature integral, minimum-perturbation frame",
}


def geometry(run: Trajectory, chosen: Sequence[str] | None) -> Topic | None:
    if not run.joints or run.robot.tagged(Foot):
        return None
    try:
        symbols_of(reduction := reduce(run.scenario))
    except TheoryError as error:
        moves = run.scenario.free_base and any(isinstance(tag, Wheel | Drag) for tag in run.robot.tags)
        return Topic("Geometry", [f"There is none to show: {error}."], {"reason": str(error)}) if moves else None
    scenario, names = run.scenario, reduction.joints
    rows = slice(max(2, np.searchsorted(run.time, scenario.drive.gait.period * (1 + 1e-9), "right")))
    time, path, speeds = (
        run.time[rows],
        run.positions[rows, run.robot.independent_indices],
        run.speeds[rows, run.robot.independent_indices],
    )
    atlas = ConnectionPlotter(reduction, plane_through(path, names, chosen), path[plot_stride(path)])
    momentum = reduction.momentum(run)[rows] if reduction.momenta else np.zeros((len(time), 0))
    rates = [
        -rotate(reduction.connection(path), speeds),
        rotate(reduction.gamma(path), momentum) if reduction.momenta else 0 * path[:, :1] + np.zeros(3),
    ]
    geometric, dynamic = cumulative_trapezoid(rates, time, axis=1, initial=0)
    arrays = {"cycle_time": time, "body_velocity": reduction.body_velocity(run)[rows], "momentum": momentum}
    arrays |= {
        "geometric_phase": geometric,
        "dynamic_phase": dynamic,
        "shapes": atlas.shapes,
        "regularity": atlas.regularity,
    }
    arrays |= {"connection": reduction.connection(atlas.shapes), "metric": reduction.metric(atlas.shapes)}
    values: dict[str, Any] = {
        "class": reduction.kind,
        "geometric_phase": geometric[-1].tolist(),
        "dynamic_phase": dynamic[-1].tolist(),
    }
    parts: list[Part | Plot] = [
        f"The robot is {reduction.kind}{'' if reduction.inertia else ', with its inertia left out'}. "
        f"Its body velocity is ξ = −A(r)·ṙ + Γ(r)·p. Over the first {time[-1]:.4g} s, "
        "the integral of the first term is the geometric phase, and that of the second the dynamic phase.",
        _poses("Phase", {"Geometric": geometric[-1], "Dynamic": dynamic[-1]}),
        Plot("cycle", lambda: _draw_cycle(arrays)),
        "The gait is drawn in black, and any singular shapes are dashed in green."
        if len(names) > 1
        else "With one joint a gait encloses no area, so the height functions and the curvature vanish.",
        Plot("connection", lambda: atlas.fields(reduction)),
    ]
    if reduction.momenta:
        arrays["gamma"] = reduction.gamma(atlas.shapes)
        if reduction.has_integrating_factor:
            arrays["gamma"] = arrays["gamma"] / reduction.integrating_factor(atlas.shapes)[..., None, None]
            parts.append("The gamma functions are Γ/f, which multiplies the scaled momentum ρ = f·p.")
        parts.append(Plot("gamma", lambda: atlas.gamma(arrays["gamma"])))
    parts.append(Plot("metric", atlas.metric))
    if len(names) > 1:
        _add_curvature(run, atlas, path, parts, values, arrays)
    if len(names) <= 2 and all(joint.quantity == "angle" and not joint.mimic for joint in run.robot.moving):
        values["equations"] = format_equations(reduction)
        parts += [
            "The equations, where ′ is a rate and D their determinant; p′ leaves out applied forces.",
            Code("\n".join(values["equations"])),
        ]
    return Topic("Geometry", parts, values, arrays)


def _add_curvature(
    run: Trajectory,
    atlas: ConnectionPlotter,
    path: Array,
    parts: list[Part | Plot],
    values: dict[str, Any],
    arrays: dict[str, Array],
) -> None:
    reduction, drive = atlas.reduction, run.scenario.drive
    covered = np.vstack([atlas.shapes.reshape(-1, path.shape[1]), path])
    best = MinimumPerturbationFrame(reduction, covered.min(axis=0) - 1e-3, covered.max(axis=0) + 1e-3)
    arrays |= reduction.curvature(atlas.shapes)._asdict() | {"frame": best.frame(atlas.shapes)}
    parts += [
        "An anticlockwise gait moves the robot by about the volume that it encloses under the total curvature.",
        Plot("curvature", lambda: atlas.curvature(reduction)),
        "In minimum-perturbation coordinates the body frame moves least, so that volume is nearer the truth.",
        Plot("connection_minimum_perturbation", lambda: atlas.fields(best)),
        Plot("curvature_minimum_perturbation", lambda: atlas.curvature(best)),
    ]
    if drive.tracks and np.isfinite(drive.gait.period) and len(drive.joints) == len(reduction.joints):
        found = displacements(
            SampledGait(drive.gait, [drive.joints.index(name) for name in reduction.joints]), reduction, best
        )
        values["displacement"] = {name: pose.tolist() for name, pose in found.items()}
        parts.append(
            _poses("The root after a cycle without momentum", {_ESTIMATES[name]: pose for name, pose in found.items()})
        )


def _poses(title: str, poses: dict[str, Array]) -> ReportTable:
    rows = [[name, *(rounded(entry, 6) for entry in pose.round(9) + 0.0)] for name, pose in poses.items()]
    return ReportTable([title, "x (m)", "y (m)", "θ (rad)"], rows)


@styled
def _draw_cycle(arrays: dict[str, Array]) -> Figure:
    rows, momenta = plot_stride(arrays["cycle_time"]), arrays["momentum"].shape[1]
    figure, axes = panels(2 + bool(momenta), height=3.6)
    time = arrays["cycle_time"][rows]
    for k, axis in enumerate(AXES):
        axes[0].plot(time, arrays["body_velocity"][rows, k], color=f"C{k}", label=f"ξ {axis}")
        axes[1].plot(time, arrays["geometric_phase"][rows, k], color=f"C{k}", label=f"geometric {axis}")
        if momenta:
            axes[1].plot(time, arrays["dynamic_phase"][rows, k], "--", color=f"C{k}", label=f"dynamic {axis}")
    if momenta:
        axes[2].plot(
            time,
            arrays["momentum"][rows].round(12),
            color=GREY if momenta == 1 else None,
            label=[f"p{k + 1}" for k in range(momenta)],
        )
    for panel, title, unit in zip(
        axes, ("Body velocity", "Phases", "Momentum"), ("m/s, rad/s", "m, rad", ""), strict=False
    ):
        panel.set(title=title, xlabel="time (s)", ylabel=unit)
        legend(panel)
    return figure
