"""Everything worth knowing about a run, or about several side by side, as values, figures and a report."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from linkwright.analysis.topics.drag import drag
from linkwright.analysis.topics.energy import energy
from linkwright.analysis.topics.geometry import geometry
from linkwright.analysis.topics.loops import loops
from linkwright.analysis.topics.motion import motion
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.analysis.topics.tracking import comparison, tracking
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.reports.page import Section, save_page, scenario_notes
from linkwright.scenario import Scenario
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory


class Analysis:
    """The result of `analyze` or `compare`."""

    def __init__(self, title: str, summary: Sequence[str], topics: Mapping[str, Topic | None]) -> None:
        self._title, self._summary = title, summary
        self._topics = {name: topic for name, topic in topics.items() if topic}

    def __repr__(self) -> str:
        return f"<{self._title}: {', '.join(self._topics)}>"

    @property
    def values(self) -> dict[str, dict[str, Any]]:
        """Plain values by topic, as `--json` prints them."""
        return {name: dict(topic.values) for name, topic in self._topics.items()}

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: array for topic in self._topics.values() for name, array in topic.arrays.items()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Matplotlib figures by name."""
        parts = (part for topic in self._topics.values() for part in topic.parts)
        return {part.name: part.draw() for part in parts if isinstance(part, Plot)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained HTML file."""
        sections = [
            Section(topic.title, [self.figures[part.name] if isinstance(part, Plot) else part for part in topic.parts])
            for topic in self._topics.values()
        ]
        save_page(Path(path), self._title, [Section("", self._summary), *sections])


def _run_of(subject: Scenario | Trajectory) -> Trajectory:
    run = subject if isinstance(subject, Trajectory) else simulate(subject)
    if len(run.time) < 2:
        raise InputError(f"{run.scenario.name}: the run ended before its first step, so there is nothing to analyse")
    return run


def analyze(
    subject: Scenario | Trajectory, *, runs: float = 1000, efficiency: float = 0.7, plane: Sequence[str] | None = None
) -> Analysis:
    """Analyse a run of either solver; a scenario is run in the engine first.

    The battery is sized for `runs` repetitions of the run, with drives of the given efficiency. `plane` names
    two joints over which to draw the geometry.
    """
    run = _run_of(subject)
    settings = run.scenario.settings
    summary = [settings.description, f"From a run of {run.time[-1]:g} s in the {run.solver}."]
    summary += scenario_notes(run.scenario.notes)
    if (every := settings.engine.record_every) > 1:
        summary.append(f"Only one step in {every} was recorded, so means, peaks and integrals may be coarse.")
    topics = {study.__name__: study(run) for study in (motion, tracking, drag, loops)}
    return Analysis(
        f"Analysis of {run.scenario.name}",
        summary,
        topics | {"geometry": geometry(run, plane), "energy": energy(run, runs, efficiency)},
    )


def compare(runs: Mapping[str, Scenario | Trajectory]) -> Analysis:
    """Several labelled runs in one table and one figure. Scenarios are run in the engine first."""
    if not (isinstance(runs, Mapping) and runs):
        raise InputError('compare: give a dictionary of labelled runs, such as {"stiff": first, "soft": second}')
    return Analysis("Comparison", [], {"runs": comparison({str(label): _run_of(run) for label, run in runs.items()})})
