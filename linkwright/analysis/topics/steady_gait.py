"""The steady topic: what the gait settles into, where its first cycle does not tell that."""

import numpy as np

from linkwright.analysis.steady.gait import steady
from linkwright.analysis.steady.later_cycles import MISLEADING, later_cycles
from linkwright.analysis.steady.report import draw_gait, gait_tables, warning_banners
from linkwright.analysis.steady.strides import stride_difference
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.errors import InputError, TheoryError, reason_of
from linkwright.reports.page import Banner, Part
from linkwright.theory.periodic.repetition import endless, period_of
from linkwright.theory.scope import feels_only_gravity, has_inertia
from linkwright.trajectory import Trajectory


def steady_gait(run: Trajectory) -> Topic | None:
    """Report the steady gait of a free robot whose later cycles differ from its first, or that it has none."""
    scenario = run.scenario
    is_endless = scenario.drive.gait.cycles == float("inf")
    # Analysing a run executes none of a user's code.
    if scenario.settings.elements or not (scenario.free_base and is_endless and has_inertia(scenario)):
        return None
    if feels_only_gravity(scenario) and not scenario.supports:  # it floats or falls, and nothing settles
        return None
    try:
        period = period_of(scenario)
        if run.time[-1] < 0.99 * period:  # whole cycles of a stiff robot could take far longer than the run did
            return None
        later = later_cycles(endless(scenario), period)
    except (InputError, TheoryError):  # no gait repeats, or the theory does not model the robot
        return None
    if later.has_settled and not later.misleads:
        return None
    warning = later.comparison
    try:
        gait = steady(scenario)
    except TheoryError as error:
        reason = reason_of(error, scenario.name)
        parts: list[Part | Plot] = [Banner("warn", f"in the theory, {warning}"), f"`steady` answers: {reason}."]
        return Topic("Steady gait", parts, {"warning": warning, "none": reason})
    if not later.misleads:  # it may drift too slowly for twenty cycles to show
        is_comparable = gait.group == later.group.name and gait.stability == "stable"
        if (
            not is_comparable
            or stride_difference(later.strides[0], gait.displacement, later.group, scenario) <= MISLEADING
        ):
            return None
        warning += f", and a steady one covers {np.linalg.norm(gait.displacement[later.group.linear]):.3g} m"
    values = gait.as_dict()
    parts = [Banner("warn", f"in the theory, {warning}"), f"The steady gait is {gait.stability}."]
    parts += [*warning_banners(gait.warnings), *gait_tables(values)]
    parts.append(Plot("steady", lambda: draw_gait(gait.run, gait.multipliers)))
    return Topic("Steady gait", parts, {"warning": warning, **values})
