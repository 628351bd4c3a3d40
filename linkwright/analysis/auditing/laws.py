"""Tests one recorded run against the laws of mechanics. docs/audit-laws.md describes each line."""

from dataclasses import replace

import numpy as np

from linkwright.analysis.auditing.balances import energy_line, momentum_line, motion_of
from linkwright.analysis.auditing.contact_laws import contact_lines
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.dynamics_line import dynamics_line
from linkwright.analysis.auditing.lines import AuditLine
from linkwright.analysis.auditing.moving_bodies import MovingBody, moving_bodies
from linkwright.analysis.auditing.penetration import penetration_line
from linkwright.analysis.auditing.residuals import BodyEquations
from linkwright.core.errors import TheoryError
from linkwright.trajectory import Trajectory

LAW_NAMES = ("dynamics", "energy", "momentum", "penetration", "pulling", "friction cone", "friction direction")


def law_lines(run: Trajectory) -> list[AuditLine]:
    """Test a run against the equations derived from its scenario's robot, and against the laws of contact.

    Nothing is simulated. If the scenario has elements of the user's own, their symbolic laws are executed.

    Args:
        run: A run of either engine, recorded at every step.

    Returns:
        One line for each of `LAW_NAMES`, in that order. Those that this run cannot show are "skipped".
    """
    if refusal := _why_untestable(run):
        return [AuditLine(name, "skipped", refusal) for name in LAW_NAMES]
    bodies = moving_bodies(run)
    contacts = ContactPoints(run, bodies)
    return [
        *_motion_lines(run, bodies, contacts),
        penetration_line(run, bodies, contacts),
        *contact_lines(run, contacts),
    ]


def _why_untestable(run: Trajectory) -> str | None:
    if run.solver != "engine":
        return "the run is the theory's, and only an engine's steps are tested"
    if len(run.time) < 2:
        return "the run has no step"
    if np.median(np.diff(run.time)) > run.scenario.settings.engine.time_step * (1 + 1e-5) and (
        run.scenario.settings.engine.record_every > 1
    ):
        return "the run was not recorded at every step; set engine.record_every = 1"
    return None


def _motion_lines(run: Trajectory, bodies: list[MovingBody], contacts: ContactPoints) -> list[AuditLine]:
    try:
        balances = [BodyEquations(run, contacts, body).balance() for body in bodies]
    except TheoryError as error:
        return [AuditLine(name, "skipped", str(error)) for name in LAW_NAMES[:3]]
    motions = [motion_of(body) for body in bodies]
    dynamics = dynamics_line(balances)
    advice = '; see the line "dynamics"' if dynamics.verdict == "fail" else "; shorten engine.time_step"
    lines = energy_line(run, contacts, balances, motions), momentum_line(balances, motions)
    return [
        dynamics,
        *(replace(line, reason=line.reason + advice) if line.verdict in ("warn", "fail") else line for line in lines),
    ]
