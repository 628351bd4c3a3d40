"""What a sweep cannot show: keys that its solver ignores, sums over sparse samples, and a test that cannot fail."""

from collections.abc import Iterator
from itertools import islice

from linkwright.core.errors import InputError
from linkwright.scenario import Scenario
from linkwright.scenario.loading import split_dotted_key
from linkwright.sweeps.plan import Plan
from linkwright.trajectory.falls import FallDetector

_IGNORED_TABLES = {
    "engine": ("theory", "check"),
    "theory": ("engine", "check"),
    "check": (),
    "audit": ("theory", "check"),
}
"""For each solver, the tables of a scenario that do not change its motion."""
_REFUSED = (["engine", "links"], ["engine", "joints"], ["check", "relative"])
"""To vary any other key of those tables gets a warning only, since existing studies may do so."""


def ignored_key_notes(plan: Plan) -> list[str]:
    """Return a note for each varied key that cannot change the motion in the plan's solver.

    Raises:
        InputError: It is one of the keys that are refused there.
    """
    notes = []
    for key in plan.keys:
        parts = split_dotted_key(key)
        if plan.solver == "audit" and parts == ["engine", "record_every"]:
            notes.append(f'{key} has no effect with the solver "audit", which chooses its own samples')
        if parts[0] not in _IGNORED_TABLES[plan.solver]:
            continue
        remedy = f'use the solver "{parts[0]}"'
        if parts[1:2] in (["links"], ["joints"], ["parameters"]):
            remedy += f", or vary {key.partition('.')[2]}, which also changes a controller's model"
        if parts[:2] in _REFUSED:
            raise InputError(f'{key}: has no effect with the solver "{plan.solver}"; {remedy}')
        effect = "sets when the run is sampled, but has" if parts[-1] in ("time_step", "record_every") else "has"
        notes.append(f'{key} {effect} no effect on the motion with the solver "{plan.solver}"; {remedy}')
    return notes


def sampling_notes(scenario: Scenario, plan: Plan) -> list[str]:
    """Return a note on the columns that are sums over the recorded samples, if these may be sparse."""
    if plan.solver == "audit":  # it chooses its own samples, and the error of the sums is in its bars
        return []
    if scenario.settings.engine.record_every == 1 and "engine.record_every" not in plan.keys:
        return []
    columns = "energy, cost_of_transport" + (" and electrical_energy" if plan.solver == "theory" else " and slip")
    return [f"with engine.record_every above 1, {columns} miss what changes between samples; set it to 1 to use them"]


def any_can_fall(scenarios: Iterator[Scenario], plan: Plan) -> bool:
    """Return whether the robot can fall at any of these points. The first decides, unless the world or robot varies."""
    may_differ = any(split_dotted_key(key)[0] in ("world", "robot") for key in plan.keys)
    return any(
        FallDetector(scenario, scenario.robot).can_fall for scenario in islice(scenarios, None if may_differ else 1)
    )
