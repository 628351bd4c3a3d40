"""What the joints and links did."""

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.metrics import travel
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.reports.page import Listing, figures
from linkwright.reports.style import GREY, legend, panels, plain, styled, thinned, widest_plane
from linkwright.trajectory import Trajectory

_UNITS = {"displacement": "m", "speed": "m/s", "rotation": "rad", "slip": "m"}


def motion(run: Trajectory) -> Topic:
    values = travel(run)
    events = [Listing(["Events, first time only"], [[event] for event in run.events])] if run.events else []
    return Topic(
        "Motion",
        [figures(values, _UNITS), *events, Plot("motion", lambda: _draw(run))],
        values | {"events": list(map(str, run.events))},
    )


@styled
def _draw(run: Trajectory) -> Figure:
    robot, driven, rows = run.robot, run.scenario.drive.joints, thinned(run.time)
    figure, axes = panels(1 + bool(run.joints) + bool(driven), height=3.6)
    for column, name in enumerate(run.joints):
        look = {
            "color": f"C{column}",
            "label": plain(name),
            "linestyle": "--" if 2 * column >= len(run.joints) > 2 else "-",
        }
        axes[1].plot(run.time[rows], run.positions[rows, column], **look)
        if name in driven:
            axes[2].plot(run.time[rows], run.efforts[rows, column], drawstyle="steps-post", **look)
    for panel, title, unit in zip(axes[1:], ("Joint positions", "Drive efforts"), ("rad, m", "N·m, N"), strict=False):
        panel.set(title=title, xlabel="time (s)", ylabel=unit)
    frames = run.frames()
    paths = {
        link.name: frame.point(link.com)[rows] for link, frame in zip(robot.links, frames, strict=True) if link.mass
    }
    shown = widest_plane(np.concatenate(list(paths.values())))
    for name, path in paths.items():
        axes[0].plot(*path[:, shown].T, label=plain(name), linewidth=1.2)
        axes[0].plot(*path[0, shown], ".", color=GREY)
    axes[0].set(title="Paths of the link centres", xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
    axes[0].set_aspect("equal", "datalim")
    for panel in axes:
        legend(panel)
    return figure
