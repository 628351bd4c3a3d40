"""The loops topic: how a robot with closed loops assembles, and the effort and power over its stroke."""

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.linkage import linkage
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.reports.page import Part, ReportTable, values_table
from linkwright.reports.style import BLUE, GREY, escape_label, legend, panels, plot_stride, styled, widest_plane
from linkwright.robots.description import Robot
from linkwright.robots.loops import LoopClosure
from linkwright.scenario.start import initial_joint_guess
from linkwright.trajectory import Trajectory


def loops(run: Trajectory) -> Topic | None:
    """Report the freedom, assembly and singular poses of a linkage, or return None if the robot has no loop."""
    if not run.robot.tagged(Loop):
        return None
    scenario = run.scenario
    mechanism = linkage(scenario)
    guess = initial_joint_guess(scenario.settings.start, scenario.robot, scenario.drive)
    summary = {
        "freedom": mechanism.freedom,
        "redundant": mechanism.redundant,
        "inputs": list(mechanism.inputs),
        "largest_gap": float(run.channels["loop_gap"].max()),
    }
    singular = [{"kind": kind, "pose": pose.round(6).tolist()} for kind, pose in mechanism.singular_poses]
    poses = [["guessed", *guess.round(6)], ["solved", *mechanism.pose.round(6)]]
    poses += [[kind, *pose.round(6) + 0.0] for kind, pose in mechanism.singular_poses]  # adding 0 turns −0 into 0
    parts: list[Part | Plot] = [
        values_table(summary, {"largest_gap": "m"}),
        ReportTable(["Pose", *mechanism.joints], poses),
    ]
    parts.append(Plot("assembly", lambda: _draw_assembly(scenario.robot, guess, mechanism.pose)))
    if scenario.drive.joints:
        parts.append(Plot("stroke", lambda: _draw_stroke(run)))
    return Topic("Closed loops", parts, summary | {"pose": mechanism.pose.tolist(), "singular_poses": singular})


def _skeleton(robot: Robot, shape: Array) -> Array:
    """Lines from each link's origin to its joints and loop points, shape (lines, 2, 3)."""
    frames = dict(zip(robot.link_names, LoopClosure(robot).motions(shape), strict=True))
    ends = [(joint.parent, joint.xyz) for joint in robot.joints]
    for loop in robot.tagged(Loop):
        ends += [(loop.link, np.array(loop.xyz)), (loop.to_link, np.array(loop.to_xyz))]
    return np.array([(frames[link].xyz, frames[link].point(xyz)) for link, xyz in ends])


@styled
def _draw_assembly(robot: Robot, guess: Array, pose: Array) -> Figure:
    """Plot the guessed and the solved pose: in one view for a planar linkage, and in three for a spatial one."""
    guessed, solved = _skeleton(robot, guess), _skeleton(robot, pose)
    points = solved.reshape(-1, 3)
    is_spatial = np.ptp(points, axis=0).min() > 1e-9
    views = [[0, 1], [0, 2], [1, 2]] if is_spatial else [widest_plane(points)]
    figure, axes = panels(len(views), height=3.4)
    for panel, view in zip(axes, views, strict=True):
        for lines, colour, dashes, label in ((guessed, GREY, "--", "guessed"), (solved, BLUE, "-", "solved")):
            drawn = panel.plot(*lines[..., view].T, color=colour, linestyle=dashes, marker="o", markersize=3)
            drawn[0].set_label(label)
        panel.set(xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)")
        panel.set_aspect("equal", "datalim")
    axes[0].set_title("Guessed and solved poses")
    legend(axes[0])
    return figure


@styled
def _draw_stroke(run: Trajectory) -> Figure:
    """Plot each drive's effort and power against its position."""
    figure, (effort_panel, power_panel) = panels(2)
    for name, column in zip(run.scenario.drive.joints, run.scenario.plant.driven_indices, strict=True):
        position, speed, effort = (
            array[plot_stride(array), column] for array in (run.positions, run.speeds, run.efforts)
        )
        effort_panel.plot(position, effort, label=escape_label(name))
        power_panel.plot(position, effort * speed, label=escape_label(name))
    effort_panel.set(title="Effort over the stroke", xlabel="position (rad, m)", ylabel="N·m, N")
    power_panel.set(title="Power over the stroke", xlabel="position (rad, m)", ylabel="W")
    legend(effort_panel)
    legend(power_panel)
    return figure
