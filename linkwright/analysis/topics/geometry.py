"""The geometry section of an analysis: the connection, curvature and momentum that explain a planar robot's motion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.geometry.closure import is_closed_loop
from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.geometry.drawing import AXES, ConnectionPlotter, pose_table
from linkwright.analysis.geometry.estimates import SampledGait, displacements
from linkwright.analysis.geometry.plane import plane_through
from linkwright.analysis.geometry.readable import format_equations
from linkwright.analysis.quadrature import running_integral
from linkwright.analysis.topics.parking import parking
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import rotate
from linkwright.elements import Drag, Foot, Rolling, Wheel
from linkwright.reports.page import Code, Part
from linkwright.reports.style import GREY, escape_label, legend, panels, plot_stride, styled
from linkwright.theory import reduce
from linkwright.theory.joint_roles import wheel_joints
from linkwright.theory.reduction import Reduction, columns_of, holding, symbols_of, trails_connection
from linkwright.trajectory import Trajectory

_ESTIMATE_LABELS = {
    "exact": "Exact",
    "bvi_root": "Body velocity integral, root frame",
    "curvature_root": "Curvature integral, root frame",
    "bvi_minimum_perturbation": "Body velocity integral, minimum-perturbation frame",
    "curvature_minimum_perturbation": "Curvature integral, minimum-perturbation frame",
}


def geometry(run: Trajectory, plane: Sequence[str] | None) -> Topic | None:
    """Analyse the first cycle of a run's gait with the reduced equations, or return None if it is no locomotor.

    Args:
        run: The run to analyse.
        plane: The two joints that span the plotted plane of the shape space, or None to have it chosen from the gait.
    """
    if not run.joints or run.robot.tagged(Foot):
        return None
    try:
        reduction = reduce(run.scenario)
        symbols_of(reduction)  # raises if the robot leaves the horizontal plane
    except TheoryError as error:
        is_locomotor = run.scenario.free_base and any(isinstance(tag, Wheel | Rolling | Drag) for tag in run.robot.tags)
        if not is_locomotor:
            return None
        return Topic("Geometry", [f"There is none to show: {error}."], {"reason": str(error)})
    if not reduction.joints:
        return Topic("Geometry", ["There is none to show: rolling decides every joint."], {"class": reduction.kind})

    period = run.scenario.drive.gait.period
    first_cycle = slice(max(2, np.searchsorted(run.time, period * (1 + 1e-9), "right")))
    time = run.time[first_cycle]
    joint_count = len(reduction.joints)
    columns = columns_of(reduction)
    coordinates = run.positions[first_cycle, columns]  # the shape, and then the trailing joints
    shapes = coordinates[:, :joint_count]
    speeds = run.speeds[first_cycle, columns[:joint_count]]
    wheels = [run.robot.independent[joint] for joint in wheel_joints(run.robot)]
    held = holding(reduction, coordinates[0, joint_count:])
    shape_plane = plane_through(shapes, reduction.joints, plane, wheels)
    plotter = ConnectionPlotter(held, shape_plane, shapes[plot_stride(shapes)])

    # The body velocity is the sum of a part from the joints' motion and a part from the momentum.
    geometric_velocity = -rotate(reduction.connection(coordinates), speeds)
    if reduction.momenta:
        momentum = reduction.momentum(run)[first_cycle]
        dynamic_velocity = rotate(reduction.gamma(coordinates), momentum)
    else:
        momentum = np.zeros((len(time), 0))
        dynamic_velocity = np.zeros((len(time), 3))
    geometric_phase = running_integral(geometric_velocity, time)
    dynamic_phase = running_integral(dynamic_velocity, time)

    arrays = {
        "cycle_time": time,
        "body_velocity": reduction.body_velocity(run)[first_cycle],
        "momentum": momentum,
        "geometric_phase": geometric_phase,
        "dynamic_phase": dynamic_phase,
        "shapes": plotter.shapes,
        "regularity": plotter.regularity,
        "connection": held.connection(plotter.shapes),
        "metric": held.metric(plotter.shapes),
    }
    values: dict[str, Any] = {
        "class": reduction.kind,
        "geometric_phase": geometric_phase[-1].tolist(),
        "dynamic_phase": dynamic_phase[-1].tolist(),
    }
    held_positions = dict(zip(reduction.trailing, coordinates[0, joint_count:].tolist(), strict=True))
    held_text = ", ".join(f"{name} = {position:.3g}" for name, position in held_positions.items())
    if wheels:
        values |= {"shape": list(reduction.joints), "dependent": list(reduction.dependent), "held": held_positions}
    inertia_remark = "" if reduction.inertia else ", with its inertia left out"
    if joint_count > 1:
        caption = "The gait is drawn in black, and any singular shapes are dashed in green."
    else:
        caption = "With one joint a gait encloses no area, so the height functions and the curvature vanish."
    parts: list[Part | Plot] = [
        f"The robot is {reduction.kind}{inertia_remark}. "
        f"Its body velocity is ξ = −A(r)·ṙ + Γ(r)·p. Over the first {time[-1]:.4g} s, "
        "the integral of the first term is the geometric phase, and that of the second the dynamic phase.",
        *([_describe_roles(reduction, held_text)] if reduction.dependent else []),
        pose_table("Phase", {"Geometric": geometric_phase[-1], "Dynamic": dynamic_phase[-1]}),
        Plot("cycle", lambda: _draw_cycle(arrays)),
        caption,
        Plot("connection", lambda: plotter.fields(held)),
    ]
    if reduction.momenta:
        arrays["gamma"] = held.gamma(plotter.shapes)
        if reduction.has_integrating_factor:
            arrays["gamma"] = arrays["gamma"] / reduction.integrating_factor(plotter.shapes)[..., None, None]
            parts.append("The gamma functions are Γ/f, which multiplies the scaled momentum ρ = f·p.")
        parts.append(Plot("gamma", lambda: plotter.gamma(arrays["gamma"])))
    parts.append(Plot("metric", lambda: plotter.metric(escape_label(f" at {held_text}") if held_text else "")))
    drives_wheels = bool(set(wheels) & set(reduction.joints))
    if joint_count > 1:
        # The frame that moves least would stay behind on the ground as the wheels drive away from it.
        has_optimal_frame = not (drives_wheels or trails_connection(reduction))
        _add_curvature(run, plotter, shapes if has_optimal_frame else None, parts, values, arrays)
    if drives_wheels and not reduction.momenta and len(pair := plane or reduction.joints) == 2:
        brackets = parking(run.scenario, reduction, coordinates[0], pair, wheels)
        parts += brackets.parts
        values |= brackets.values
        arrays |= brackets.arrays
    if joint_count <= 2 and all(joint.quantity == "angle" and not joint.mimic for joint in run.robot.moving):
        values["equations"] = format_equations(reduction)
    if values.get("equations"):
        parts += [
            "The equations, where ′ is a rate and D their determinant; p′ leaves out applied forces.",
            Code("\n".join(values["equations"])),
        ]
    return Topic("Geometry", parts, values, arrays)


def _describe_roles(reduction: Reduction, held_text: str) -> str:
    """Say which joints are the shape, and where the plots hold the trailing ones."""
    text = (
        f"Its shape r is ({', '.join(reduction.joints)}). Rolling dictates the speeds of "
        f"{', '.join(reduction.dependent)}, whose inertia is counted."
    )
    if held_text:
        is_connection_held = "So does the connection." if trails_connection(reduction) else "The connection does not."
        text += (
            f" The metric can depend on the position of {', '.join(reduction.trailing)}. {is_connection_held} "
            f"The plots over the shapes are for {held_text}, as at the start."
        )
    return text


def _add_curvature(
    run: Trajectory,
    plotter: ConnectionPlotter,
    gait_shapes: Array | None,
    parts: list[Part | Plot],
    values: dict[str, Any],
    arrays: dict[str, Array],
) -> None:
    """Add the curvature, and its estimates of a cycle's displacement, to the topic's parts, values and arrays.

    The minimum-perturbation frame is fitted over the plots and `gait_shapes`, and is left out if those are None.
    """
    reduction = plotter.reduction
    drive = run.scenario.drive
    curvature = reduction.curvature(plotter.shapes)
    arrays |= curvature._asdict()
    parts += [
        "An anticlockwise gait moves the robot by about the volume that it encloses under the total curvature.",
        Plot("curvature", lambda: plotter.curvature(curvature)),
    ]
    optimal_frame = None
    if gait_shapes is not None:
        shapes = np.vstack([plotter.shapes.reshape(-1, gait_shapes.shape[1]), gait_shapes])
        optimal_frame = frame = MinimumPerturbationFrame(
            reduction, shapes.min(axis=0) - 1e-3, shapes.max(axis=0) + 1e-3
        )
        arrays["frame"] = frame.frame(plotter.shapes)
        parts += [
            "In minimum-perturbation coordinates the body frame moves least, so that volume is nearer the truth.",
            Plot("connection_minimum_perturbation", lambda: plotter.fields(frame)),
            Plot(
                "curvature_minimum_perturbation",
                lambda: plotter.curvature(frame.transform_curvature(curvature, plotter.shapes)),
            ),
        ]
    if is_closed_loop(drive, reduction.joints) and not trails_connection(reduction):
        gait = SampledGait(drive.gait, drive.columns(reduction.joints))
        estimates = displacements(gait, reduction, optimal_frame)
        values["displacement"] = {name: pose.tolist() for name, pose in estimates.items()}
        labelled = {_ESTIMATE_LABELS[name]: pose for name, pose in estimates.items()}
        parts.append(pose_table("The root after a cycle without momentum", labelled))


@styled
def _draw_cycle(arrays: dict[str, Array]) -> Figure:
    """Plot the body velocity, the phases and any momentum over one cycle."""
    rows = plot_stride(arrays["cycle_time"])
    time = arrays["cycle_time"][rows]
    momenta = arrays["momentum"].shape[1]
    figure, axes = panels(3 if momenta else 2, height=3.6)
    velocity_panel, phase_panel = axes[:2]
    for index, axis in enumerate(AXES):
        colour = f"C{index}"
        velocity_panel.plot(time, arrays["body_velocity"][rows, index], color=colour, label=f"ξ {axis}")
        phase_panel.plot(time, arrays["geometric_phase"][rows, index], color=colour, label=f"geometric {axis}")
        if momenta:
            phase_panel.plot(time, arrays["dynamic_phase"][rows, index], "--", color=colour, label=f"dynamic {axis}")
    if momenta:
        momentum_panel = axes[2]
        momentum_panel.plot(
            time,
            arrays["momentum"][rows].round(12),
            color=GREY if momenta == 1 else None,
            label=[f"p{index + 1}" for index in range(momenta)],
        )
    titles_and_units = [("Body velocity", "m/s, rad/s"), ("Phases", "m, rad"), ("Momentum", "")]
    for panel, (title, unit) in zip(axes, titles_and_units, strict=False):
        panel.set(title=title, xlabel="time (s)", ylabel=unit)
        legend(panel)
    return figure
