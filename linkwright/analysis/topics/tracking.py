"""One run, or several side by side, against the reference of their servos."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.energy import work
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.analysis.tracking import tracking_errors
from linkwright.reports.page import by_name
from linkwright.reports.style import GREY, panels, plain, styled, thinned
from linkwright.trajectory import Trajectory

_UNITS = dict.fromkeys(["rms_error", "max_error", "final_error"], "rad, m")
_UNITS |= {"rise_time": "s", "settling_time": "s", "peak_effort": "N·m, N", "absolute_work": "J"}


def tracking(run: Trajectory) -> Topic | None:
    if not (errors := tracking_errors(run)):
        return None
    return Topic(
        "Tracking", [by_name("Joint", errors, _UNITS), Plot("tracking", lambda: _draw({run.solver: run}))], errors
    )


def comparison(runs: Mapping[str, Trajectory]) -> Topic:
    values: dict[str, dict[str, Any]] = {}
    for label, run in runs.items():
        errors, spent = tracking_errors(run), sum(work(run))
        values[label] = {
            name: errors.get(name, {})
            | {
                "peak_effort": float(np.abs(run.efforts[:, column]).max()),
                "absolute_work": float(np.take(spent, column)),
            }
            for name, column in zip(run.scenario.drive.joints, run.scenario.plant.columns, strict=True)
        }
    rows = {f"{name}: {label}": row for label, joints in values.items() for name, row in joints.items()}
    table = by_name("Joint and run", dict(sorted(rows.items(), key=lambda row: row[0].partition(":")[0])), _UNITS)
    return Topic("Runs", [table, Plot("comparison", lambda: _draw(runs))], values)


@styled
def _draw(runs: Mapping[str, Trajectory]) -> Figure:
    names = list(dict.fromkeys(name for run in runs.values() for name in run.scenario.drive.joints or run.joints))[:12]
    figure, axes = panels(3 * max(len(names), 1), height=2.0 if len(names) > 1 else 3.2)
    handles = {}
    for number, (label, run) in enumerate(runs.items()):
        drive, rows = run.scenario.drive, thinned(run.time)
        time, wanted = run.time[rows], drive.gait.at(run.time[rows])
        for name, position, error, effort in zip(names, axes[::3], axes[1::3], axes[2::3], strict=False):
            if name not in run.joints:
                continue
            column, actual = run.robot.joint_index(name), run.joint(name)[rows]
            (handles[plain(label)],) = position.plot(time, actual, color=f"C{number}")
            effort.plot(time, run.efforts[rows, column], color=f"C{number}")
            if drive.tracks and name in drive.joints:
                (handles["reference"],) = position.plot(time, wanted[:, drive.joints.index(name)], ":", color=GREY)
                error.plot(time, wanted[:, drive.joints.index(name)] - actual, color=f"C{number}")
            units = ("m", "m", "N") if run.robot.moving[column].kind == "prismatic" else ("rad", "rad", "N·m")
            for panel, title, unit in zip(
                (position, error, effort), ("position", "error", "effort"), units, strict=True
            ):
                panel.set(title=f"{plain(name)}: {title}", ylabel=unit)
    for panel in axes[-3:]:
        panel.set_xlabel("time (s)")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=4)
    return figure
