"""The steady topic: what the gait settles into, where its first cycle does not tell that."""

from linkwright.analysis.steady.gait import steady
from linkwright.analysis.steady.later_cycles import later_cycles
from linkwright.analysis.steady.report import draw_gait, gait_tables, warning_banners
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.errors import InputError, TheoryError
from linkwright.reports.page import Banner, Part
from linkwright.theory.periodic.repetition import endless, period_of
from linkwright.theory.scope import has_inertia
from linkwright.trajectory import Trajectory


def steady_gait(run: Trajectory) -> Topic | None:
    """Report the steady gait of a free robot whose later cycles differ from its first, or that it has none."""
    scenario = run.scenario
    is_endless = scenario.drive.gait.cycles == float("inf")
    # Analysing a run executes none of a user's code.
    if scenario.settings.elements or not (scenario.free_base and is_endless and has_inertia(scenario)):
        return None
    try:
        later = later_cycles(endless(scenario), period_of(scenario))
    except (InputError, TheoryError):  # no gait repeats, or the theory does not model the robot
        return None
    if not later.misleads:
        return None
    parts: list[Part | Plot] = [Banner("warn", f"in the theory, {later.comparison}")]
    try:
        gait = steady(scenario)
    except TheoryError as error:
        reason = str(error).removeprefix(f"{scenario.name}: ")
        return Topic(
            "Steady gait", [*parts, f"`steady` answers: {reason}."], {"warning": later.comparison, "none": reason}
        )
    values = gait.as_dict()
    parts += [f"The steady gait is {gait.stability}.", *warning_banners(gait.warnings), *gait_tables(values)]
    parts.append(Plot("steady", lambda: draw_gait(gait.run, gait.multipliers)))
    return Topic("Steady gait", parts, {"warning": later.comparison, **values})
