"""Analysis of one run, or comparison of several, as values, arrays, figures and an HTML report."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from linkwright.analysis.metrics import fall_time
from linkwright.analysis.playback import playback_parts
from linkwright.analysis.topics.bolted_base import bolted_base
from linkwright.analysis.topics.drag import drag
from linkwright.analysis.topics.energy import energy
from linkwright.analysis.topics.geometry import geometry
from linkwright.analysis.topics.loops import loops
from linkwright.analysis.topics.motion import motion
from linkwright.analysis.topics.stance import stance
from linkwright.analysis.topics.steady_gait import steady_gait
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.analysis.topics.tracking import comparison, tracking
from linkwright.analysis.topics.walking import walking
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.reports.page import Banner, Part, Section, embed_figure, notebook_html, save_page, scenario_notes
from linkwright.reports.quick_axes import quick_figures
from linkwright.scenario import Scenario
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory

if TYPE_CHECKING:
    from linkwright.analysis.geometry.connection import Connection


class Analysis:
    """The values, arrays and figures that `analyze` or `compare` computed.

    The results are grouped into topics. `analyze` gives those of "base", "motion", "steady", "stance", "walking",
    "tracking", "drag", "loops", "geometry" and "energy" that apply to the robot. `compare` gives the topic "runs", and
    "falls" if a robot fell.
    """

    def __init__(
        self,
        title: str,
        summary: Sequence[Part | Trajectory],
        topics: Mapping[str, Topic | None],
        runs: Iterable[Trajectory],
    ) -> None:
        self._uses_mujoco = any(run.scenario.settings.engine.backend == "mujoco" for run in runs)
        self._title = title
        self._summary = summary
        """What the report opens with. A run among these parts stands for its playback, which is made only then."""
        self._topics = {name: topic for name, topic in topics.items() if topic}

    def __repr__(self) -> str:
        return f"<{self._title}: {', '.join(self._topics)}>"

    @property
    def values(self) -> dict[str, dict[str, Any]]:
        """The results as JSON-compatible values, by topic and then by name, as `--json` prints them.

        An example is `values["motion"]["speed"]`. Units are SI and angles are radians, but battery capacity is in W·h.
        """
        return {name: dict(topic.values) for name, topic in self._topics.items()}

    @property
    def arrays(self) -> dict[str, Array]:
        """The arrays of all topics, by name.

        The base topic gives "centre_of_pressure" in m and the root link's frame, of shape (samples, 3).
        The stance topic gives "height" in m and "tilt" in rad, of shape (samples,).
        The energy topic gives "mechanical_energy" in J, shape (samples,), and, where the theory applies,
        "inverse_dynamics" in N·m or N, shape (samples, driven joints). The geometry topic gives arrays over the first
        gait cycle, such as "body_velocity", and arrays over the grid "shapes", such as "connection".
        """
        return {name: array for topic in self._topics.values() for name, array in topic.arrays.items()}

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The Matplotlib figures of the report, by name, such as "motion". All are drawn on first access."""
        parts = (part for topic in self._topics.values() for part in topic.parts)
        return {part.name: part.draw() for part in parts if isinstance(part, Plot)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML file.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        save_page(Path(path), self._title, self._sections(), self._uses_mujoco)

    def _repr_html_(self) -> str:
        return notebook_html(self._title, self._sections())

    def _sections(self) -> list[Section]:
        opening: list[Part] = []
        for item in self._summary:
            opening += playback_parts(item) if isinstance(item, Trajectory) else [item]
        sections = [Section("", opening)]
        for topic in self._topics.values():
            shown = [part for part in topic.parts if not isinstance(part, Plot) or part.is_in_report]
            parts = [self._for_report(part) if isinstance(part, Plot) else part for part in shown]
            sections.append(Section(topic.title, parts))
        return sections

    def _for_report(self, plot: Plot) -> Part:
        """Return the figure as the user may have changed it. If `figures` was never read, draw it the quick way."""
        if "figures" in vars(self):
            return self.figures[plot.name]
        with quick_figures():
            return embed_figure(plot.draw())


def _as_trajectory(subject: Scenario | Trajectory) -> Trajectory:
    """Return a run as it is, or simulate a scenario. A run of a single sample is refused."""
    run = subject if isinstance(subject, Trajectory) else simulate(subject)
    if len(run.time) < 2:
        raise InputError(f"{run.scenario.name}: the run ended before its first step, so there is nothing to analyse")
    return run


def _fall_banner(subject: str, time: float) -> Banner:
    return Banner("fail", f"{subject} fell at t = {time:.4g} s. The values below include the time after that")


def analyze(
    subject: Scenario | Trajectory | Connection,
    *,
    runs: float = 1000,
    efficiency: float = 0.7,
    plane: Sequence[str] | None = None,
    equations: bool = False,
) -> Analysis:
    """Analyse the motion, stance, tracking, drag, closed loops, geometry and energy of a run, or your own model.

    Means, peaks and integrals come from the recorded samples, so they are best with `engine.record_every = 1`.

    Args:
        subject: A run from `simulate`, `predict` or `load_run`, or a scenario, which is simulated in the engine first.
            A `Connection` has only the topic "geometry".
        runs: How many repetitions of the run the battery is sized for. It must be positive.
        efficiency: The efficiency of the drives, in (0, 1], for sizing the battery.
        plane: The names of two joints, or of two shape modes, over which to plot the geometry, with the others held
            at their mean. By default it is plotted over all if there are at most two, and otherwise over the gait's
            principal plane.
        equations: Whether to add the topic "equations", which typesets the result of `equations` in the report.

    Returns:
        The values, arrays and figures of every topic that applies to the robot.

    Raises:
        InputError: An argument is wrong, or the run has fewer than two samples.
        SimulationError: A scenario was given, and its run diverged or its controller failed.
        TheoryError: The equations are wanted, and `equations` refuses the robot.
    """
    if not isinstance(subject, Scenario | Trajectory):
        if equations:
            raise InputError("analyze: only a scenario or a run has exact equations; leave out equations=True")
        return _analyze_model(subject, plane)
    exact = _exact_equations(subject) if equations else None  # first, since it may be refused
    run = _as_trajectory(subject)
    settings = run.scenario.settings
    source = f"From a run of {run.time[-1]:g} s in the {run.solver}."
    summary: list[Part | Trajectory] = [settings.description, source, run]
    if (fall := fall_time(run)) is not None:
        summary.insert(0, _fall_banner("the robot", fall))
    summary += scenario_notes(run.scenario.notes)
    record_every = settings.engine.record_every
    if record_every > 1:
        summary.append(f"Only one step in {record_every} was recorded, so means, peaks and integrals may be coarse.")
    with threadpool_limits(1):  # the matrices are so small that threads would only wait for each other
        walk = walking(run)
        topics = {
            "base": bolted_base(run),
            "motion": motion(run),
            "steady": steady_gait(run),
            "stance": stance(run, has_gait_diagram=walk is not None),
            "walking": walk,
            "tracking": tracking(run),
            "drag": drag(run),
            "loops": loops(run),
            "geometry": geometry(run, plane),
            "energy": energy(run, runs, efficiency),
            "equations": exact,
        }
    return Analysis(f"Analysis of {run.scenario.name}", summary, topics, [run])


def _exact_equations(subject: Scenario | Trajectory) -> Topic:
    from linkwright.analysis.equations.symbolic_equations import equations, report_parts

    derived = equations(subject.scenario if isinstance(subject, Trajectory) else subject)
    return Topic("Equations", report_parts(derived), {"difference": derived.difference})


def _analyze_model(model: Connection, plane: Sequence[str] | None) -> Analysis:
    from linkwright.analysis.geometry.connection import Connection
    from linkwright.analysis.topics.own_model import own_model

    if not isinstance(model, Connection):
        raise InputError(f"analyze: got {model!r:.80}; give a scenario from load, a run, or a Connection")
    with threadpool_limits(1):
        topic = own_model(model, plane)
    summary: list[Part] = [Banner("inconclusive", doubt) for doubt in model.doubts]
    summary.append("From a connection that was supplied or learned, and so is not checked against an engine.")
    return Analysis(f"Analysis of {model.name}", summary, {"geometry": topic}, [])


def compare(runs: Mapping[str, Scenario | Trajectory]) -> Analysis:
    """Compare the tracking error, peak effort and work of several runs in one table and one figure.

    Args:
        runs: At least one run, by label. A scenario is simulated in the engine first.

    Returns:
        An analysis with the figure "comparison". For each driven joint, `values["runs"][label][joint]` holds
        "peak_effort" in N·m or N, "absolute_work" in J and, for a servo, the tracking errors in rad or m.
        If a robot fell, `values["falls"][label]` is the time of that in s.

    Raises:
        InputError: `runs` is empty or not a mapping, or a run has fewer than two samples.
        SimulationError: The run of a scenario diverged, or its controller failed.
    """
    if not (isinstance(runs, Mapping) and runs):
        raise InputError('compare: give a dictionary of labelled runs, such as {"stiff": first, "soft": second}')
    trajectories = {str(label): _as_trajectory(run) for label, run in runs.items()}
    falls = {label: time for label, run in trajectories.items() if (time := fall_time(run)) is not None}
    banners = [_fall_banner(f"the robot of '{label}'", time) for label, time in falls.items()]
    topics = {"falls": Topic("", banners, falls) if falls else None, "runs": comparison(trajectories)}
    return Analysis("Comparison", [], topics, trajectories.values())
