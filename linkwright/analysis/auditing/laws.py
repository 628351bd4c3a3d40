"""Tests one recorded run against the laws of mechanics. docs/audit-laws.md describes each line."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.analysis.auditing.balances import energy_line, momentum_line, motion_of
from linkwright.analysis.auditing.contact_laws import contact_lines
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.dynamics_line import dynamics_line
from linkwright.analysis.auditing.moving_bodies import MovingBody, moving_bodies
from linkwright.analysis.auditing.penetration import penetration_line
from linkwright.analysis.auditing.residuals import BodyEquations
from linkwright.core.errors import TheoryError
from linkwright.elements import BUILTIN_CHANNELS
from linkwright.trajectory import Trajectory
from linkwright.trajectory.record import ARRAYS, OBJECT_CHANNELS

LAW_NAMES = ("dynamics", "energy", "momentum", "penetration", "pulling", "friction cone", "friction direction")

_ROUNDING = 1e-14  # of a position


def law_lines(run: Trajectory) -> list[AuditLine]:
    """Test a run against the equations derived from its scenario's robot, and against the laws of contact.

    Nothing is simulated. If the scenario has elements of the user's own, their symbolic laws are executed.

    Args:
        run: A run of either engine, recorded at every step.

    Returns:
        One line for each of `LAW_NAMES`, in that order. Those that this run cannot show are "skipped".

    Raises:
        InputError: The run comes from a file, and its contacts, meshes or elements can no longer be read.
    """
    if run.solver != "engine":
        return untested_lines(LAW_NAMES, "the run is the theory's, and only an engine's steps are tested")
    if len(run.time) < 2:
        return untested_lines(LAW_NAMES, "the run has no step")
    if not _is_finite(run):
        reason = "the run holds values that are not numbers"
        return [AuditLine(LAW_NAMES[0], "fail", reason), *untested_lines(LAW_NAMES[1:], reason)]
    bodies = moving_bodies(run)
    if _omits_steps(run, bodies):
        reason = "the run was not recorded at every step; set engine.record_every and engine.max_substeps to 1"
        return untested_lines(LAW_NAMES, reason)
    contacts = ContactPoints(run, bodies)
    return [
        *_motion_lines(run, bodies, contacts),
        penetration_line(run, bodies, contacts),
        *contact_lines(run, contacts),
    ]


def untested_lines(names: Sequence[str], reason: str) -> list[AuditLine]:
    """Return the lines of laws that apply to a run, but could not be tested."""
    return [AuditLine(name, "skipped", reason, untested=reason) for name in names]


def _is_finite(run: Trajectory) -> bool:
    arrays = [*(getattr(run, name) for name in ARRAYS), run.contacts.point, run.contacts.normal, run.contacts.force]
    arrays += [values for name, values in run.channels.items() if name in (*BUILTIN_CHANNELS, *OBJECT_CHANNELS)]
    return all(np.isfinite(values).all() for values in arrays)


def _omits_steps(run: Trajectory, bodies: Sequence[MovingBody]) -> bool:
    """Return whether the settings allow several steps from one sample to the next, and the run shows that it took them.

    In one step a position advances by the new velocity. Over several, it falls short of that by at least a quarter of
    the change in velocity times the time.
    """
    engine, durations = run.scenario.settings.engine, np.diff(run.time)[:, None]
    if engine.record_every > 1 and np.median(durations) > 1.5 * engine.time_step:
        return True
    if engine.record_every == engine.max_substeps == 1:
        return False
    for body in bodies:
        states = body.states
        pivots = states.root.point(body.pivot)
        positions = np.hstack([pivots / body.size, states.positions])
        speeds = np.hstack([states.root.velocity_at(pivots) / body.size, states.speeds])
        missed = np.abs(np.diff(positions, axis=0) - durations * speeds[1:])
        changes = np.abs(durations * np.diff(speeds, axis=0))
        if np.minimum(missed, changes).sum() > 0.1 * changes.sum() + _ROUNDING * np.abs(positions).sum():
            return True
    return False


def _motion_lines(run: Trajectory, bodies: Sequence[MovingBody], contacts: ContactPoints) -> list[AuditLine]:
    if not any(body.to_newtons.any() for body in bodies):
        return [AuditLine(name, "skipped", "nothing can move") for name in LAW_NAMES[:3]]
    try:
        balances = [BodyEquations(run, contacts, body).balance() for body in bodies]
    except TheoryError as error:
        lines = untested_lines(LAW_NAMES[:3], str(error))
        return lines if any(body.plant.free_base for body in bodies) else [*lines[:2], momentum_line([], [])]
    motions = [motion_of(body) for body in bodies]
    dynamics = dynamics_line(balances)
    advice = '; see the line "dynamics"' if dynamics.verdict == "fail" else "; shorten engine.time_step"
    lines = [energy_line(run, contacts, balances, motions), momentum_line(balances, motions)]
    return [
        dynamics,
        *(replace(line, reason=line.reason + advice) if line.verdict in ("warn", "fail") else line for line in lines),
    ]
