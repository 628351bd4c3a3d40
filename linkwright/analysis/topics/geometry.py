"""The geometry section of an analysis: the connection, curvature and momentum that explain a robot's motion."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.geometry.body_shapes import silhouettes
from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.geometry.cycle import draw_cycle, pose_table
from linkwright.analysis.geometry.drawing import ConnectionPlotter
from linkwright.analysis.geometry.estimates import estimates
from linkwright.analysis.geometry.first_cycle import FirstCycle
from linkwright.analysis.geometry.integration import NotIntegrable, integrate_gait
from linkwright.analysis.geometry.local_connection import Resolution, dry_resolution
from linkwright.analysis.geometry.plane import plane_through
from linkwright.analysis.geometry.readable import format_equations
from linkwright.analysis.topics.linear_fit import compare_displacements, misfit_section
from linkwright.analysis.topics.parking import parking
from linkwright.analysis.topics.shape_space import ShapeMaps, displacement_section
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.errors import TheoryError, reason_of
from linkwright.core.groups import GROUPS
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import AddedMass, Drag, Rolling, Wheel
from linkwright.reports.page import Code, Part
from linkwright.reports.style import escape_label, plot_stride
from linkwright.robots.plant import level_rotation
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, load
from linkwright.theory import reduce
from linkwright.theory.joint_roles import wheel_joints
from linkwright.theory.reduction import Reduction, holding, shape_gait, trails_connection, variables_of
from linkwright.theory.scope import feels_only_gravity, has_friction
from linkwright.trajectory import Trajectory

_MOST_MAPPED = 8  # shape variables mapped unasked, in space or under dry friction. The cost grows as their square.
_LINEAR_TOLERANCE = 1e-3  # of the displacement by a fitted connection, each of whose values is costly


def geometry(run: Trajectory, plane: Sequence[str] | None) -> Topic | None:
    """Analyse the first cycle of a run's gait with the reduced equations, or return None if it is no locomotor.

    Args:
        run: The run to analyse.
        plane: The two joints or modes that span the plotted plane, or None to have it chosen from the gait.
    """
    scenario = run.scenario
    if not run.joints:
        return None
    reduction = None
    try:
        reduction = reduce(scenario)
        if not reduction.joints:
            return Topic("Geometry", ["There is none to show: rolling decides every joint."], {"class": reduction.kind})
        if not _is_on_feet_by_default(scenario):
            return _geometry(run, reduction, plane)
        try:
            reduction = reduce(load(scenario, {"theory.inertia": False}))
        except TheoryError:
            remark = "Another force acts beside the friction of its feet, so it has no best linear connection."
            return _geometry(run, reduction, plane) + Topic("", [remark])
        return _geometry(run, reduction, plane)
    except TheoryError as error:
        is_locomotor = any(isinstance(tag, Wheel | Rolling | Drag | AddedMass) for tag in run.robot.tags)
        if has_friction(scenario):  # a walker needs no word on why it does not slide in the plane
            is_locomotor = reduction is not None or scenario.settings.theory.inertia is False
        if not (scenario.free_base and is_locomotor):
            return None
        text = f"There is none to show: {reason_of(error, scenario.name)}."
        if reduction is not None and reduction.feet:
            text = (
                "Its feet lift and land, so it has a connection for each stance. Curvature and phases need a single "
                "connection for the whole gait, and are left out."
            )
        return Topic("Geometry", [text], {"reason": str(error)})


def _is_on_feet_by_default(scenario: Scenario) -> bool:
    """Return whether a robot slides on feet, and its scenario leaves open whether inertia counts."""
    return scenario.settings.theory.inertia is None and has_friction(scenario)


def _geometry(run: Trajectory, reduction: Reduction, plane: Sequence[str] | None) -> Topic:
    scenario = run.scenario
    joint_count = len(reduction.joints)
    cycle = FirstCycle(run, reduction)
    wheels = [run.robot.independent[joint] for joint in wheel_joints(run.robot)]
    held = dict(zip(reduction.trailing, cycle.coordinates[0, joint_count:].tolist(), strict=True))
    held_text = ", ".join(f"{name} = {position:.3g}" for name, position in held.items())
    topic = _phases(scenario, reduction, cycle, held_text)
    if wheels:
        topic += Topic("", [], {"shape": list(reduction.joints), "dependent": list(reduction.dependent), "held": held})
    elif variables_of(reduction).in_modes:
        topic += Topic("", [], {"shape": list(reduction.joints)})

    resolution = Resolution() if reduction.is_linear else dry_resolution(joint_count)
    is_large = joint_count > _MOST_MAPPED and (reduction.group == "SE(3)" or not reduction.is_linear)
    is_slow = joint_count > 2 and not reduction.is_linear and _is_on_feet_by_default(scenario)
    if (is_large or is_slow) and not plane:
        remedy = "To map its connection, choose two of them with --plane, or drive it in controller.modes."
        if not is_large:
            topic += misfit_section(reduction, None, cycle)
            remedy += " With theory.inertia = false, a run in the engine is mapped on its gait's principal plane."
        topic += Topic("", [f"Its shape has {joint_count} variables. {remedy}"])
        return topic + _displacement(scenario, reduction, cycle, resolution, None, False, with_linear=not is_large)
    if is_large:
        resolution = resolution._replace(grid=min(resolution.grid, 20), radial_nodes=min(resolution.radial_nodes, 4))

    kind = "mode" if variables_of(reduction).in_modes else "joint"
    on_plane = holding(reduction, cycle.coordinates[0, joint_count:])
    units = {joint.name: joint.quantity for joint in run.robot.moving} if kind == "joint" else None
    shape_plane = plane_through(cycle.shapes, reduction.joints, plane, wheels, kind, units)
    path = cycle.shapes[plot_stride(cycle.shapes)]
    plotter = ConnectionPlotter(on_plane, shape_plane, path, resolution, typical_length(run.robot))
    maps = ShapeMaps(plotter)
    if not reduction.is_linear:
        topic += misfit_section(reduction, plotter, cycle)
    # The frame that moves least would stay behind on the ground as the wheels drive away from it.
    drives_wheels = bool(set(wheels) & set(reduction.joints))
    frame = None if drives_wheels or trails_connection(reduction) else maps.fit_frame()
    if not set(shape_plane.labels) <= set(wheels):
        caption = "The robot at each shape of a grid, all to one scale, with its root link in orange."
        topic += Topic("", [caption, Plot("body_shapes", lambda: _draw_bodies(scenario, reduction, plotter, frame))])
    topic += maps.connection()
    if reduction.momenta:
        topic += _gamma(on_plane, plotter)
    topic += maps.metric(escape_label(f" at {held_text}") if held_text else "") + maps.curvature(frame)
    if joint_count > 1 or not reduction.is_linear:
        topic += _displacement(scenario, on_plane, cycle, resolution, frame, with_estimates=joint_count > 1)
    if drives_wheels and reduction.is_linear and not reduction.momenta and len(pair := plane or reduction.joints) == 2:
        topic += parking(scenario, reduction, cycle.coordinates[0], pair, wheels)
    return topic + _equations(scenario, reduction)


def _phases(scenario: Scenario, reduction: Reduction, cycle: FirstCycle, held_text: str) -> Topic:
    """Say what moves the robot, and split its body velocity into a geometric and a dynamic phase."""
    group = GROUPS[reduction.group]
    geometric, dynamic = (cycle.arrays[name][-1] for name in ("geometric_phase", "dynamic_phase"))
    text = f"The robot is {reduction.kind}{'' if reduction.inertia else ', with its inertia left out'}. "
    if reduction.is_linear:
        text += (
            f"Its body velocity is ξ = −A(r)·ṙ + Γ(r)·p. Over the first {cycle.time[-1]:.4g} s, "
            "the integral of the first term is the geometric phase, and that of the second the dynamic phase."
        )
    else:
        text += (
            "Under dry friction its body velocity ξ doubles when the joints' speeds ṙ do, but is not linear in them. "
            f"The geometric phase is the integral of that exact ξ over the first {cycle.time[-1]:.4g} s."
        )
    parts: list[Part | Plot] = [text]
    if variables_of(reduction).in_modes:
        parts.append(f"Its shape r is ({', '.join(reduction.joints)}), in the modes of its controller.")
    if reduction.dependent:
        parts.append(_describe_roles(reduction, held_text))
    if reduction.group == "SE(3)":
        parts.append(
            "It moves in space, and ξ is the root's linear and angular velocity in its own axes. Rotations about "
            "different axes do not commute, so the phases add up to the net motion only if the robot turns little, or "
            "about one axis."
        )
        if reduction.kind == "externally forced" and reduction.momenta and feels_only_gravity(scenario):
            parts.append(
                "The linear part of the dynamic phase holds the fall, as seen from the turning root. Weight has "
                "no torque about the centre of mass, so it adds nothing to the angular part."
            )
    if not reduction.inertia and reduction.kind == "externally forced":
        parts.append("Gravity or a load also makes the robot drift, which is in neither phase.")
    parts += [
        pose_table("Phase", {"Geometric": geometric, "Dynamic": dynamic}, group),
        Plot("cycle", lambda: draw_cycle(cycle.arrays, group)),
    ]
    values = {
        "class": reduction.kind,
        "group": reduction.group,
        "geometric_phase": geometric.tolist(),
        "dynamic_phase": dynamic.tolist(),
    }
    return Topic("Geometry", parts, values, cycle.arrays)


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


def _gamma(reduction: Reduction, plotter: ConnectionPlotter) -> Topic:
    gamma = reduction.gamma(plotter.shapes)
    parts: list[Part | Plot] = []
    if reduction.has_integrating_factor:
        gamma = gamma / reduction.integrating_factor(plotter.shapes)[..., None, None]
        parts.append("The gamma functions are Γ/f, which multiplies the scaled momentum ρ = f·p.")
    if reduction.group == "SE(3)":
        parts.append("Of the 36 gamma functions these are the diagonal: each velocity for a unit of its own momentum.")
    return Topic("", [*parts, Plot("gamma", lambda: plotter.gamma(gamma))], {}, {"gamma": gamma})


def _displacement(
    scenario: Scenario,
    reduction: Reduction,
    cycle: FirstCycle,
    resolution: Resolution,
    frame: MinimumPerturbationFrame | None,
    with_estimates: bool,
    with_linear: bool = True,
) -> Topic:
    """Integrate and estimate the displacement of one cycle, if the gait is a closed loop of shapes.

    `with_linear` adds that of the best linear connection, under dry friction.
    """
    gait = shape_gait(reduction)
    if gait is None or trails_connection(reduction):
        return Topic("", [])
    group = GROUPS[reduction.group]
    try:
        poses = {"exact": integrate_gait(group, reduction.velocity, gait, resolution.tolerance)}
        if with_linear and not reduction.is_linear:
            poses["linear"] = integrate_gait(
                group, lambda shapes, speeds: -rotate(reduction.connection(shapes), speeds), gait, _LINEAR_TOLERANCE
            )
    except NotIntegrable as error:
        return Topic("", [f"The displacement of a cycle is not given: {error}."])
    if with_estimates:
        poses |= estimates(reduction, gait, frame, resolution)
    in_run = cycle.displacement()
    topic = displacement_section(group, poses, in_run)
    if reduction.is_linear:
        return topic
    swing = np.ptp(cycle.arrays["geometric_phase"], axis=0)
    return topic + compare_displacements(group, poses, in_run, typical_length(scenario.robot), swing)


def _draw_bodies(
    scenario: Scenario, reduction: Reduction, plotter: ConnectionPlotter, frame: MinimumPerturbationFrame | None
) -> Figure:
    """Draw the robot over the plane of shapes. Any trailing joints are as the scenario starts them."""
    _, shapes = plotter.body_grid()
    positions = reduction.joint_positions(shapes)
    is_planar = reduction.group == "SE(2)"
    angles = -frame.frame(shapes)[:, 2] if frame else np.zeros(len(shapes))
    rotations = axis_angle((0, 0, 1), angles) @ (level_rotation(scenario.plant) if is_planar else np.eye(3))
    bodies = silhouettes(scenario.robot, positions, rotations, is_planar)
    side = "above" if is_planar else f"({', '.join(f'{entry:g}' for entry in bodies.viewpoint.round(1) + 0.0)})"
    axes = "minimum-perturbation frame" if frame else "root's frame"
    return plotter.bodies(bodies, f"Shapes in the {axes}, seen from {side}")


def _equations(scenario: Scenario, reduction: Reduction) -> Topic:
    """Write out the equations of a planar robot with one or two hinges, and say how to get exact ones."""
    if not reduction.is_linear or variables_of(reduction).in_modes:
        return Topic("", [])
    parts: list[Part] = []
    values = {}
    has_only_hinges = all(joint.quantity == "angle" and not joint.mimic for joint in scenario.robot.moving)
    if reduction.group == "SE(2)" and len(reduction.joints) <= 2 and has_only_hinges:
        values["equations"] = format_equations(reduction)
    if values.get("equations"):
        parts += [
            "The equations, where ′ is a rate and D their determinant; p′ leaves out applied forces.",
            Code("\n".join(values["equations"])),
        ]
    if len(scenario.robot.moving) <= 3:
        parts.append("With --equations, the report ends with the exact equations, in the robot file's arguments.")
    return Topic("", parts, values)
