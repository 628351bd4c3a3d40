"""The topic of a fixed base that stands on the ground: whether it would stay flat without its bolts."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.metrics import time_integral
from linkwright.analysis.sole import Sole, base_wrenches, sole_on_ground
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.formatting import percent
from linkwright.reports.page import Banner, Part, values_table
from linkwright.reports.style import GREY, legend, panels, styled
from linkwright.trajectory import Trajectory

_TITLE = "Bolted base"


def bolted_base(run: Trajectory) -> Topic | None:
    """Report the centre of pressure of a fixed base, or return None if no face of one lies on the ground."""
    scenario = run.scenario
    if scenario.free_base or not (run.robot.moving and any(scenario.settings.world.gravity)):
        return None
    sole = sole_on_ground(scenario)
    if sole is None:
        return None
    wrenches = base_wrenches(run)
    if wrenches is None:
        reason = "The centre of pressure is not worked out, since contacts, a fluid or elements act on the robot."
        return Topic(_TITLE, [reason], {"time_off_sole": None, "warning": None})
    points = sole.centres_of_pressure(wrenches)
    share = float(time_integral(run, np.where(sole.contains(points), 0.0, 1.0)) / run.time[-1])
    parts: list[Part | Plot] = [values_table({"time_off_sole": share}, {}), Plot("sole", lambda: _draw(sole, points))]
    warning = None
    if share:
        warning = (
            f"the centre of pressure is off the base's sole for {percent(share)} of the run. A base that is not bolted "
            "down would tip, and these efforts and energies would not apply to it"
        )
        parts.insert(0, Banner("warn", warning))
    in_root_frame = sole.centre + points @ sole.axes[:, :2].T
    return Topic(_TITLE, parts, {"time_off_sole": share, "warning": warning}, {"centre_of_pressure": in_root_frame})


def plot_sole(panel: Any, sole: Sole, points: Array) -> None:
    """Draw a sole from above, with the path of the centre of pressure."""
    panel.fill(*sole.corners.T, color=GREY, alpha=0.25, label="sole")
    panel.plot(*points.T, label="centre of pressure")
    panel.plot(*points[0], "o", label="start")
    panel.set(title="Centre of pressure", xlabel="m from the sole's centre", ylabel="m", aspect="equal")
    view = 5 * np.abs(sole.corners).max()  # the point runs away as the load vanishes
    panel.set(xlim=np.clip(panel.get_xlim(), -view, view), ylim=np.clip(panel.get_ylim(), -view, view))
    legend(panel)


@styled
def _draw(sole: Sole, points: Array) -> Figure:
    figure, (panel,) = panels(1)
    plot_sole(panel, sole, points)
    return figure
