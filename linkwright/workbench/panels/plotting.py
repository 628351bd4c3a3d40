"""The live plot of any channel of the run."""

import math
import time
from typing import Any

import numpy as np
import viser
from matplotlib.colors import TABLEAU_COLORS

from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory
from linkwright.workbench.panels.markup import paragraph
from linkwright.workbench.series import channel_names, channel_title, curves, rows_to_plot
from linkwright.workbench.session import WorkbenchSession

_MAX_CURVES = len(TABLEAU_COLORS)
_STRETCHES = 300  # about one for each pixel
_LEAST_INTERVAL = 0.2  # s between two updates
_GREATEST_SHARE = 0.1  # of the wall time, since collecting a long run takes a while
_ALL = "all columns"


def add_chart(gui: viser.GuiApi) -> viser.GuiUplotHandle:
    """Add an empty chart. It stands above the tabs, so that it can be watched while tuning."""
    empty = np.zeros(1)
    scales: Any = {"x": {"time": False}}
    axes: Any = ({"size": 36}, {"space": 16})
    return gui.add_uplot((empty, empty), ({}, {}), scales=scales, axes=axes, height=130, visible=False)


class PlotTab:
    """Chooses a channel and its columns, and plots them as far as the run has got."""

    def __init__(self, gui: viser.GuiApi, session: WorkbenchSession, chart: viser.GuiUplotHandle) -> None:
        self._session = session
        self._channel = gui.add_dropdown("Channel", ["positions"])
        self._column = gui.add_dropdown("Column", [_ALL])
        self._remark = gui.add_html("")
        self._chart = chart
        self._drawn: tuple[object, ...] = ()
        self._next_update = 0.0

    def refresh(self) -> None:
        viewer, chart = self._session.viewer, self._chart
        chart.visible = viewer is not None and not self._session.design
        if not viewer or time.monotonic() < self._next_update:
            return
        progress = viewer.live.time if viewer.live else None
        wanted = viewer, viewer.restarts, progress, self._channel.value, self._column.value
        if wanted != self._drawn:
            start = time.thread_time()
            self._drawn = wanted
            self._draw(chart, viewer.source.run)
            self._next_update = time.monotonic() + max(_LEAST_INTERVAL, (time.thread_time() - start) / _GREATEST_SHARE)

    def _draw(self, chart: viser.GuiUplotHandle, run: Trajectory) -> None:
        if len(run.time) > 1 or self._channel.value not in channel_names(run):  # at first it has no channels yet
            _offer(self._channel, channel_names(run))
        name = self._channel.value
        columns = curves(run, name)
        _offer(self._column, [_ALL, *columns])
        labels = [self._column.value] if self._column.value in columns else list(columns)[:_MAX_CURVES]
        is_cut = len(labels) == _MAX_CURVES < len(columns)
        self._remark.content = paragraph(
            f"The first {_MAX_CURVES} of {len(columns)} columns are drawn." if is_cut else "", "quiet"
        )

        rows = rows_to_plot([columns[label] for label in labels], _STRETCHES)
        values = np.array([columns[label][rows] for label in labels]).astype(float)
        value_unit, time_unit = _unit_for(values), _unit_for(np.array(run.scenario.duration))
        chart.title = channel_title(name) + (f", in units of {value_unit:g}" if value_unit != 1 else "")
        colours = list(TABLEAU_COLORS.values())
        series = [{"label": label, "stroke": colours[number], "width": 1.5} for number, label in enumerate(labels)]
        chart.series = ({"label": "time (s)" if time_unit == 1 else f"time ({time_unit:g} s)"}, *series)  # type: ignore[arg-type]
        chart.scales = {"x": {"time": False, "range": (0.0, max(run.scenario.duration, run.time[-1]) / time_unit)}}
        chart.data = (run.time[rows] / time_unit, *(values / value_unit))


def _offer(dropdown: viser.GuiDropdownHandle, options: list[str]) -> None:
    """Set a dropdown's options, and choose the first if its value is not among them."""
    if tuple(options) != dropdown.options or dropdown.value not in options:
        dropdown.options = options


def _unit_for(values: Array) -> float:
    """Return a power of 1000 in which to plot values, since the chart prints only three decimals."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0.0)
    return 1.0 if not largest or 0.1 <= largest < 1e4 else 1000.0 ** math.floor(math.log10(max(largest, 1e-30)) / 3)
