"""How a robot with closed loops assembles, and what its stroke takes."""

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.linkage import linkage
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.reports.page import Listing, Part, figures
from linkwright.reports.style import BLUE, GREY, legend, panels, plain, styled, thinned, widest_plane
from linkwright.robots.description import Robot
from linkwright.robots.loops import Closure
from linkwright.scenario.start import guessed_shape
from linkwright.trajectory import Trajectory


def loops(run: Trajectory) -> Topic | None:
    if not run.robot.tagged(Loop):
        return None
    scenario, mechanism = run.scenario, linkage(run.scenario)
    guess = guessed_shape(scenario.settings.start, scenario.robot, scenario.drive)
    summary = {
        "freedom": mechanism.freedom,
        "redundant": mechanism.redundant,
        "inputs": list(mechanism.inputs),
        "largest_gap": float(run.channels["loop_gap"].max()),
    }
    singular = [{"kind": kind, "pose": pose.round(6).tolist()} for kind, pose in mechanism.singular_poses]
    poses = [["guessed", *guess.round(6)], ["solved", *mechanism.pose.round(6)]]
    poses += [[kind, *pose.round(6) + 0.0] for kind, pose in mechanism.singular_poses]
    parts: list[Part | Plot] = [figures(summary, {"largest_gap": "m"}), Listing(["Pose", *mechanism.joints], poses)]
    parts.append(Plot("assembly", lambda: _assembly(scenario.robot, guess, mechanism.pose)))
    if scenario.drive.joints:
        parts.append(Plot("stroke", lambda: _stroke(run)))
    return Topic("Closed loops", parts, summary | {"pose": mechanism.pose.tolist(), "singular_poses": singular})


def _skeleton(robot: Robot, shape: Array) -> Array:
    """Lines from each link's origin to its joints and loop points."""
    frames = dict(zip(robot.link_names, Closure(robot).motions(shape), strict=True))
    ends = [(joint.parent, joint.xyz) for joint in robot.joints]
    ends += [
        (link, np.array(xyz)) for t in robot.tagged(Loop) for link, xyz in ((t.link, t.xyz), (t.to_link, t.to_xyz))
    ]
    return np.array([(frames[link].xyz, frames[link].point(xyz)) for link, xyz in ends])


@styled
def _assembly(robot: Robot, guess: Array, pose: Array) -> Figure:
    guessed, solved = _skeleton(robot, guess), _skeleton(robot, pose)
    spread, first = np.ptp(solved.reshape(-1, 3), axis=0), widest_plane(solved.reshape(-1, 3))
    views = [[0, 1], [0, 2], [1, 2]] if spread.min() > 1e-9 else [first]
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
def _stroke(run: Trajectory) -> Figure:
    figure, (torque, power) = panels(2)
    for name, column in zip(run.scenario.drive.joints, run.scenario.plant.columns, strict=True):
        position, speed, effort = (rows[thinned(rows), column] for rows in (run.positions, run.speeds, run.efforts))
        torque.plot(position, effort, label=plain(name))
        power.plot(position, effort * speed)
    torque.set(title="Effort over the stroke", xlabel="position (rad, m)", ylabel="N·m, N")
    power.set(title="Power over the stroke", xlabel="position (rad, m)", ylabel="W")
    legend(torque)
    return figure
