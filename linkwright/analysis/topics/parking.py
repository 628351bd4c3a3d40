"""The part of the geometry section that shows parallel parking as a Lie bracket."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.geometry.brackets import Manoeuvre, bracket, perform
from linkwright.analysis.geometry.cycle import pose_table
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.reports.page import Part
from linkwright.reports.style import BLUE, GREY, ORANGE, escape_label, legend, panels, styled
from linkwright.robots.description import moving_joint
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.theory import Reduction

_STROKE = 0.25  # the most that one joint's amplitude moves the robot, in robot sizes or rad
_STEERING = 0.3  # the largest amplitude of a joint that is no wheel, in rad, or in robot sizes for a slider
_NEGLIGIBLE = 1e-5  # a share of the twists that are compared


def parking(
    scenario: Scenario, reduction: Reduction, start: Array, pair: Sequence[str], wheels: Sequence[str]
) -> Topic:
    """Tabulate the brackets of two joints, and perform the first that slides the robot where no joint can drive it.

    Args:
        scenario: The scenario that was reduced.
        reduction: Its reduction, which has no momentum.
        start: The positions of the shape, and then of the trailing joints, at which to take the brackets.
        pair: The names of the two joints.
        wheels: The names of the joints that spin wheels.
    """
    joints = reduction.joints
    fields = -reduction.connection(start)
    if not (np.isfinite(fields).all() and reduction.regularity(start)):
        return Topic("Parking", ["The run starts at a singular shape, so no Lie brackets are given."])
    first, second = sorted((joints.index(name) for name in pair), key=lambda joint: joints[joint] in wheels)
    manoeuvres = [Manoeuvre(first, second, 1), Manoeuvre(first, second, 2), Manoeuvre(second, first, 2)]
    brackets = {each: bracket(reduction, each, start) for each in manoeuvres}
    twists = {joints[joint]: fields[:, joint] for joint in (first, second)}
    twists |= {each.label(joints): twist for each, twist in brackets.items()}
    values: dict[str, Any] = {"brackets": {name: twist.tolist() for name, twist in twists.items()}}
    parts: list[Part | Plot] = [
        "A joint's motion is its column of −A. A small loop of two joints moves the robot along their Lie bracket, "
        "which is the total curvature, and a figure of eight moves it along the next bracket. These are at the start.",
        pose_table("Motion for a unit of each joint", twists),
    ]

    size = typical_length(scenario.robot)
    units = np.array([size, size, 1])
    sliding = [each for each in manoeuvres if _is_new_translation(brackets[each] / units, fields / units[:, None])]
    if not sliding:
        return Topic("Parking", parts, values)
    manoeuvre = sliding[0]
    a, b = (
        _amplitude(scenario, joints[joint], start[joint], fields[:, joint] / units, joints[joint] in wheels)
        for joint in (manoeuvre.inner, manoeuvre.outer)
    )
    path = perform(reduction, manoeuvre, a, b, start) if a and b else None
    if path is None:
        return Topic("Parking", parts, values)
    coordinates, poses = path
    estimate = manoeuvre.weight(a, b) * brackets[manoeuvre]
    inner, outer, label = joints[manoeuvre.inner], joints[manoeuvre.outer], manoeuvre.label(joints)
    values["parking"] = {
        "bracket": label,
        "amplitudes": {inner: a, outer: b},
        "estimate": estimate.tolist(),
        "exact": poses[-1].tolist(),
    }
    angle, factor = ("t", "π·a·b") if manoeuvre.harmonic == 1 else ("2t", "−π·a·b²/2")
    shapes = coordinates[:, [manoeuvre.inner, manoeuvre.outer]]
    parts += [
        f"Parallel parking is {label}: it slides the robot, without turning it, in a direction that no joint drives. "
        f"Below, {inner} moves by a·sin({angle}) and {outer} by b·(1 − cos(t)), with a = {a:.3g} and b = {b:.3g}. "
        f"For small amplitudes the robot ends {factor} times that bracket from where it began.",
        Plot("parking", lambda: _draw(shapes, poses, estimate, (inner, outer), label)),
        pose_table("The root after this manoeuvre", {"Exact": poses[-1], "From the bracket": estimate}),
    ]
    return Topic("Parking", parts, values, {"parking_shapes": coordinates[:, : len(joints)], "parking_poses": poses})


def _is_new_translation(twist: Array, fields: Array) -> bool:
    """Whether a dimensionless twist has no rotation, and is no combination of the columns of `fields`."""
    beyond = twist - fields @ np.linalg.lstsq(fields, twist, rcond=_NEGLIGIBLE)[0]
    is_new = np.linalg.norm(beyond) > _NEGLIGIBLE * np.linalg.norm(fields) ** 2
    return bool(is_new and abs(twist[2]) < _NEGLIGIBLE * np.linalg.norm(twist))


def _amplitude(scenario: Scenario, name: str, position: float, field: Array, is_wheel: bool) -> float:
    """Return an amplitude that is small enough for the bracket to tell the motion, and within the joint's limits."""
    robot = scenario.robot
    joint = moving_joint(robot, name)
    largest = [_STROKE / max(float(np.linalg.norm(field)), 1e-3), (joint.upper - position) / 2, position - joint.lower]
    if not is_wheel:
        largest.append(_STEERING * (typical_length(robot) if joint.quantity == "length" else 1))
    return float(f"{max(min(largest), 0):.2g}")


@styled
def _draw(shapes: Array, poses: Array, estimate: Array, names: Sequence[str], label: str) -> Figure:
    """Plot the manoeuvre in the plane of its joints, and the path of the root from above."""
    figure, (joint_panel, ground_panel) = panels(2, height=4.0)
    for panel, path in ((joint_panel, shapes), (ground_panel, poses[:, :2])):
        panel.plot(*path.T, color="black", linewidth=1.5)
        for row in np.array([3, 13]) * len(path) // 20:
            arrow = {"arrowstyle": "-|>", "color": "black", "mutation_scale": 16}
            panel.annotate("", path[row + 1], path[row], arrowprops=arrow)
        panel.plot(*path[0], "o", color=GREY, label="start")
    ground_panel.plot(*poses[-1, :2], "o", color=BLUE, label="end")
    ground_panel.plot(*estimate[:2], "x", color=ORANGE, markersize=9, markeredgewidth=2, label="end, from the bracket")
    joint_panel.set(title="The manoeuvre", xlabel=escape_label(names[0]), ylabel=escape_label(names[1]))
    ground_panel.set(
        title=escape_label(f"Parking along {label}, seen from above"),
        xlabel="x from the start (m)",
        ylabel="y from the start (m), on its own scale",
    )
    legend(ground_panel)
    return figure
