"""The report of one cross-check."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from linkwright.analysis.convergence import errors
from linkwright.analysis.report.page import (
    Banner,
    Listing,
    Part,
    Section,
    save_page,
    scenario_keys,
    scenario_notes,
)
from linkwright.analysis.report.style import BLUE, GREY, ORANGE, RED, legend, panels, plain, styled, widest_plane
from linkwright.formatting import rounded
from linkwright.robots.rotations import Array
from linkwright.trajectory import Trajectory

if TYPE_CHECKING:
    from linkwright.analysis.crosscheck import Check

_FLOOR = 1e-16  # a logarithmic axis cannot show zero


def save_check(result: Check, path: Path) -> None:
    scenario = result.scenario
    summary: list[Part] = [scenario.settings.description, Banner(result.verdict, result.reason), check_figure(result)]
    summary += scenario_notes(scenario.notes)
    method = (
        "The engine runs at halving steps. While the motion is smooth its error is proportional to the step, so three "
        "runs in a row can be extrapolated to a step of zero. Errors are the largest along the run, in metres and "
        "radians. "
        + ("The runs agree to round-off." if result.order is None else f"The measured order is {result.order:.2f}.")
    )
    levels = [[rounded(value) for value in vars(level).values()] for level in result.levels]
    finals = [[run.solver, *run.final.values()] for run in (_trusted(result), result.theory) if run]
    sections = [
        Section("", summary),
        Section("Convergence", [method, Listing(["Step (s)", "Raw error", "Extrapolated error"], levels)]),
        Section("Final pose", [Listing(["Solver", "xyz (m)", "rpy (rad)", "Joints"], finals)]),
    ]
    if events := result.finest.events:
        sections.append(Section("Events in the engine", [Listing(["First time only"], [[event] for event in events])]))
    settings = scenario.settings.plain(exclude_defaults=True, exclude={"description"})
    sections.append(Section("Scenario", [scenario_keys(settings)]))
    save_page(path, f"Engine against theory: {scenario.name}", sections)


def _trusted(result: Check) -> Trajectory:
    """After an event, or without an order, an extrapolation means nothing."""
    return result.finest if result.verdict == "inconclusive" else result.engine


@styled
def check_figure(result: Check) -> Figure:
    """Both paths, the error over time, and the error against the step."""
    figure, axes = panels(3 if result.theory else 1)
    _paths(axes[0], result)
    if result.theory:
        _error_over_time(axes[1], result, result.theory)
        _convergence(axes[2], result)
        for panel in axes[1:]:
            panel.axhline(result.scenario.settings.check.tolerance, color=GREY, linestyle=":", label="tolerance")
            panel.set_ylabel("error (m, rad)")
            # Minor ticks and typeset powers would take most of the time to draw.
            panel.yaxis.set(major_formatter="{x:.0e}", minor_locator=NullLocator())
    for panel in axes:
        legend(panel)
    return figure


def _paths(panel: Any, result: Check) -> None:
    """A free robot's root, or else the link that moves most, seen in the plane where it moves most."""
    robot = result.scenario.robot
    links = robot.links[:1] if result.scenario.free_base else robot.links

    def centres(run: Trajectory) -> list[Array]:
        pairs = zip(links, run.frames(), strict=False)
        return [frame.xyz if link is robot.links[0] else frame.point(link.com) for link, frame in pairs]

    spreads = np.array([np.ptp(path, axis=0) for path in centres(result.finest)])
    link = int(spreads.sum(axis=1).argmax())
    shown = widest_plane(centres(result.finest)[link])
    straight = spreads[link][shown].min() < 0.01 * spreads[link].max()
    for run, look in (
        (result.theory, {"color": ORANGE, "linewidth": 3.5, "label": "theory"}),
        (_trusted(result), {"color": BLUE, "linewidth": 1.2, "label": "engine"}),
    ):
        if run:
            path = centres(run)[link].round(6)
            x, y = (run.time, path[:, spreads[link].argmax()]) if straight else path[:, shown].T
            panel.plot(x, y, **look)
    panel.plot(x[0], y[0], "o", color=GREY, label="start")
    panel.set_title(f"Path of {plain(links[link].name)}")
    if straight:
        panel.set(xlabel="time (s)", ylabel=f"{'xyz'[spreads[link].argmax()]} (m)")
    else:
        panel.set(xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
        panel.set_aspect("equal", "datalim")


def _error_over_time(panel: Any, result: Check, theory: Trajectory) -> None:
    for run, (colour, label) in {result.engine: (BLUE, "extrapolated"), result.finest: (GREY, "shortest step")}.items():
        largest = np.max(list(errors(run, theory).values()), axis=0)
        panel.semilogy(run.time[1:], np.maximum(largest[1:], _FLOOR), color=colour, label=label)
    for event in result.finest.events[:1]:
        panel.axvline(event.time, color=RED, linewidth=1, label=f"first {event.kind}")
    panel.set(title="Error over time", xlabel="time (s)")


def _convergence(panel: Any, result: Check) -> None:
    steps, raw, extrapolated = np.array([list(vars(level).values()) for level in result.levels], dtype=float).T
    panel.loglog(steps, np.maximum(raw, _FLOOR), "o-", color=GREY, label="raw")
    if result.engine is not result.finest:
        panel.loglog(steps, np.maximum(extrapolated, _FLOOR), "s-", color=BLUE, label="extrapolated")
    ticks = steps[:: 1 + len(steps) // 5]
    panel.set_xticks(ticks, [f"{1000 * step:.3g}" for step in ticks])
    panel.set_xticks([], minor=True)
    panel.set(title="Convergence", xlabel="step (ms)")
