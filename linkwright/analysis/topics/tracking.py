"""The tracking topic: how well the servos of one run, or of several side by side, followed their references."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.energy import work
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.analysis.tracking import tracking_errors
from linkwright.reports.page import named_rows_table
from linkwright.reports.style import GREY, escape_label, panels, plot_stride, series_style, styled
from linkwright.trajectory import Trajectory

_UNITS = dict.fromkeys(["rms_error", "max_error", "final_error"], "rad, m")
_UNITS |= {"rise_time": "s", "settling_time": "s", "peak_effort": "N·m, N", "absolute_work": "J"}


def tracking(run: Trajectory) -> Topic | None:
    """Report the tracking errors of a run, or return None if it has no servo."""
    errors = tracking_errors(run)
    if not errors:
        return None
    plot = Plot("tracking", lambda: _draw({run.solver: run}))
    return Topic("Tracking", [named_rows_table("Joint", errors, _UNITS), plot], errors)


def comparison(runs: Mapping[str, Trajectory]) -> Topic:
    """Report the tracking errors, peak effort and absolute work of each driven joint in several labelled runs."""
    values: dict[str, dict[str, Any]] = {}
    for label, run in runs.items():
        errors = tracking_errors(run)
        driving_work, braking_work = work(run)
        values[label] = {}
        for name, column in zip(run.scenario.drive.joints, run.scenario.plant.driven_indices, strict=True):
            values[label][name] = {
                **errors.get(name, {}),
                "peak_effort": float(np.abs(run.efforts[:, column]).max()),
                "absolute_work": float(driving_work[column] + braking_work[column]),
            }
    rows = {f"{name}: {label}": row for label, joints in values.items() for name, row in joints.items()}
    rows_by_joint = {title: rows[title] for title in sorted(rows, key=lambda title: title.partition(":")[0])}
    table = named_rows_table("Joint and run", rows_by_joint, _UNITS)
    return Topic("Runs", [table, Plot("comparison", lambda: _draw(runs))], values)


@styled
def _draw(runs: Mapping[str, Trajectory]) -> Figure:
    """Plot the position, tracking error and effort of up to twelve joints, with one colour per run."""
    names = list(dict.fromkeys(name for run in runs.values() for name in run.scenario.drive.joints or run.joints))[:12]
    figure, axes = panels(3 * max(len(names), 1), height=2.0 if len(names) > 1 else 3.2)
    handles = {}
    for number, (label, run) in enumerate(runs.items()):
        drive = run.scenario.drive
        style = series_style(number, len(runs)) if len(runs) > 8 else {"color": f"C{number}"}
        rows = plot_stride(run.time)
        time = run.time[rows]
        references = drive.gait.at(time)
        for index, name in enumerate(names):
            if name not in run.joints:
                continue
            position_panel, error_panel, effort_panel = axes[3 * index : 3 * index + 3]
            column = run.robot.joint_index(name)
            actual = run.joint(name)[rows]
            handles[escape_label(label)] = position_panel.plot(time, actual, **style)[0]
            effort_panel.plot(time, run.efforts[rows, column], **style)
            if name in drive.on_gait:
                reference = references[:, drive.joints.index(name)]
                handles["reference"] = position_panel.plot(time, reference, ":", color=GREY)[0]
                error_panel.plot(time, reference - actual, **style)
            position_unit, effort_unit = ("m", "N") if run.robot.moving[column].kind == "prismatic" else ("rad", "N·m")
            position_panel.set(title=f"{escape_label(name)}: position", ylabel=position_unit)
            error_panel.set(title=f"{escape_label(name)}: error", ylabel=position_unit)
            effort_panel.set(title=f"{escape_label(name)}: effort", ylabel=effort_unit)
    for panel in axes[-3:]:
        panel.set_xlabel("time (s)")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=4)
    return figure
