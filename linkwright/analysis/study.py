"""Everything worth knowing about one run of a robot, as values, figures and a report."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from linkwright.analysis.report.page import Section, save_page
from linkwright.analysis.topics.drag import drag
from linkwright.analysis.topics.loops import loops
from linkwright.analysis.topics.motion import motion
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.scenario import Scenario
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory

_TOPICS: Sequence[Callable[[Trajectory], Topic | None]] = (motion, drag, loops)


class Analysis:
    """The result of `analyze`."""

    def __init__(self, run: Trajectory) -> None:
        self.run = run
        self._topics = {study.__name__: topic for study in _TOPICS if (topic := study(run))}

    def __repr__(self) -> str:
        return f"<Analysis of {self.run.scenario.name}: {', '.join(self._topics)}>"

    @property
    def values(self) -> dict[str, dict[str, Any]]:
        """Plain values by topic, as `linkwright analyze --json` prints them."""
        return {name: dict(topic.values) for name, topic in self._topics.items()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Matplotlib figures by name."""
        parts = (part for topic in self._topics.values() for part in topic.parts)
        return {part.name: part.draw() for part in parts if isinstance(part, Plot)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained HTML file."""
        scenario = self.run.scenario
        summary = [scenario.settings.description, f"From a run of {self.run.time[-1]:g} s in the {self.run.solver}."]
        if (every := scenario.settings.engine.record_every) > 1:
            summary.append(f"Only one step in {every} was recorded, so means, peaks and integrals may be coarse.")
        sections = [
            Section(topic.title, [self.figures[part.name] if isinstance(part, Plot) else part for part in topic.parts])
            for topic in self._topics.values()
        ]
        save_page(Path(path), f"Analysis of {scenario.name}", [Section("", summary), *sections])


def analyze(subject: Scenario | Trajectory) -> Analysis:
    """Analyse a run of either solver. A scenario is run in the engine first."""
    return Analysis(subject if isinstance(subject, Trajectory) else simulate(subject))
