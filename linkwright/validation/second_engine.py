"""The cross-check of a built-in in MuJoCo, which is held to the same verdict and tolerance as that in PyBullet."""

from collections.abc import Iterable
from dataclasses import replace

from linkwright.analysis.crosscheck import Check, check
from linkwright.scenario import Scenario, load
from linkwright.sim.backends import unmodelled_in_mujoco
from linkwright.validation.results import EngineCheck, ValidationRow, error_row
from linkwright.validation.rows import VERDICT, equal, near, refused
from linkwright.validation.sources import CROSS_CHECK

_VERDICT = f"{VERDICT} in MuJoCo"
_ALL_PRESCRIBED = (
    "The whole motion is prescribed, so this shows nothing of the dynamics. The verdict compares the efforts."
)


def _is_all_prescribed(scenario: Scenario) -> bool:
    return not scenario.free_base and set(scenario.robot.independent) <= set(scenario.prescribed)


def outcome_of(result: Check) -> EngineCheck:
    """Return what the validation keeps of a cross-check."""
    return EngineCheck(result.verdict, result.reason, result.difference, result.scenario.settings.check.tolerance)


def expected_verdict(rows: Iterable[ValidationRow]) -> str:
    """Return the verdict that a scenario's rows expect of its cross-check in PyBullet, and so of that in MuJoCo."""
    return next((row.expected for row in rows if row.claim == VERDICT), "agree")


def check_in_mujoco(scenario: Scenario, expected: str) -> tuple[EngineCheck | None, list[ValidationRow]]:
    """Cross-check a scenario in MuJoCo. Return the outcome, or None after an error, and the rows that judge it.

    Args:
        scenario: The scenario, in any engine.
        expected: The verdict that it should get.
    """
    outcome = None
    if lacking := unmodelled_in_mujoco(scenario):
        outcome = EngineCheck("refused", f"there is no model of {', or of '.join(lacking)}")
        rows = [refused(_VERDICT, CROSS_CHECK, expected, f"In MuJoCo {outcome.reason}.")]
    else:
        try:
            outcome = outcome_of(check(load(scenario, {"engine.backend": "mujoco"})))
        except Exception as error:  # a check that cannot be run has failed, whatever the cause
            row = error_row(scenario.name, f"{type(error).__name__}: {error}")
            rows = [replace(row, claim=f"{row.claim} in MuJoCo")]
        else:
            rows = [equal(_VERDICT, CROSS_CHECK, expected, outcome.verdict)]
            if expected == "agree":
                tolerance = scenario.settings.check.tolerance
                claim = "MuJoCo follows the theory (m, rad)"
                note = _ALL_PRESCRIBED if _is_all_prescribed(scenario) else ""
                rows.append(near(claim, CROSS_CHECK, 0.0, outcome.difference, tolerance, note))
    return outcome, [replace(row, scenario=scenario.name, backend="mujoco") for row in rows]
