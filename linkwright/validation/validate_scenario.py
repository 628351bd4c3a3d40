"""Validating one built-in scenario: its claims, its check in MuJoCo, its error with PyBullet's defaults, its images."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from linkwright.analysis.checking.report import check_figure
from linkwright.analysis.convergence import distance
from linkwright.core.errors import SimulationError
from linkwright.reports.page import EmbeddedImage, embed_figure, embed_image
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import STOCK_STEP
from linkwright.sim.run import simulate_on, simulate_stock
from linkwright.trajectory import Trajectory
from linkwright.validation.claims import claims_of
from linkwright.validation.results import FinalErrors, ScenarioValidation, ValidationRow, error_row
from linkwright.validation.rows import ValidationCase
from linkwright.validation.second_engine import check_in_mujoco, expected_verdict, outcome_of
from linkwright.validation.two_link_snake import EXHIBITS
from linkwright.viewer.displays.pybullet.camera import Camera


def validate_scenario(name: str) -> Iterator[ScenarioValidation]:
    """Evaluate a built-in's claims. The one result is yielded, because this is the handler of a child process."""
    case = ValidationCase(name)
    rows: list[ValidationRow] = []
    for claims in claims_of(name):
        try:
            rows += [replace(row, scenario=name) for row in claims(case)]
        except Exception as error:  # a claim that cannot be evaluated has failed, whatever the cause
            rows.append(error_row(name, f"{type(error).__name__}: {error}"))

    result = ScenarioValidation(name, rows, case.scenario.settings.description)
    if name in EXHIBITS:
        with suppress(SimulationError):  # the claim about it has then failed, and says why
            result.exhibit = EXHIBITS[name](case)
    if case.has_computed("check"):
        result.checks["pybullet"] = outcome_of(case.check)
        outcome, mujoco_rows = check_in_mujoco(case.scenario, expected_verdict(rows))
        result.rows += mujoco_rows
        if outcome:
            result.checks["mujoco"] = outcome
        if case.check.verdict == "agree":
            result.final_errors = _final_errors(case)
        result.plots = embed_figure(check_figure(case.check))
        result.picture = _picture(case.check.finest)
    elif case.has_computed("engine"):
        result.picture = _picture(case.engine)
    yield result


def _picture(run: Trajectory) -> EmbeddedImage:
    """Draw the robot a third of the way through a run."""
    row = len(run.time) // 3
    camera = Camera(run.scenario, run.posture[:: 1 + len(run.time) // 50], (400, 260))
    return embed_image(camera(run.time[row], run.posture[row]))


def _final_errors(case: ValidationCase) -> FinalErrors:
    def final_error(run: Trajectory) -> float:
        assert case.check.theory
        return distance(_final_pose_only(run), _final_pose_only(case.check.theory))

    defaults = None
    with suppress(SimulationError):
        defaults = final_error(simulate_stock(case.scenario))
    same_step = None
    with suppress(SimulationError):
        same_step = final_error(simulate_on(Grid(case.scenario, STOCK_STEP)))
    return FinalErrors(defaults, same_step, final_error(case.check.engine))


def _final_pose_only(run: Trajectory) -> Trajectory:
    """Cut the arrays that `distance` compares down to their last sample."""
    return replace(run, xyz=run.xyz[-1:], quaternion=run.quaternion[-1:], positions=run.positions[-1:])
