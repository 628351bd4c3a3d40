"""Claims about optimal gaits, and about the snake of many links, whose wheels cannot all grip."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.gaits.optimum import optimize
from linkwright.analysis.gaits.search import GaitObjective
from linkwright.analysis.metrics import travel_metrics
from linkwright.sim import simulate
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, above, below, equal, near
from linkwright.validation.sources import CROSS_CHECK, INDEPENDENT, REQUIRED


def purcell_optima(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that `optimize` finds the independently computed best gaits of Purcell's swimmer."""
    optima: dict[GaitObjective, float] = {"distance": 0.31059672, "efficiency": 0.01236415}
    for objective, expected in optima.items():
        best = optimize(case.scenario, objective, 7)
        yield near(f"The best {objective} at order 7", INDEPENDENT, expected, best.objective, 1e-5 * expected)
    best = optimize(case.scenario, "efficiency", 11, free={"middle_length": (0.3, 2.0)})
    yield near("The best efficiency with a free middle length", INDEPENDENT, 0.01306848, best.objective, 1.3e-7)
    yield near("That length", INDEPENDENT, 0.7483, best.free["middle_length"], 1e-3)


def _advances_and_steers(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the snake moves at a useful speed, and that a joint offset turns it."""
    yield above("Its speed (m/s, engine)", REQUIRED, 0.2, travel_metrics(case.engine)["speed"])
    steered = simulate(case.varied({"controller.offset": 0.1}))
    yield below(
        "An offset of 0.1 rad turns it to the right (rad, engine)", REQUIRED, -1, travel_metrics(steered)["rotation"]
    )


def _ideal_wheels_lock(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the cross-check is inconclusive, and for the right reason: wheels that never slip lock it."""
    result = ValidationCase(case.name, {"duration": 1.0}).check
    outcome = result.verdict if "lock the robot" in result.reason else result.reason
    yield equal("The verdict of check, since ideal wheels lock", CROSS_CHECK, "inconclusive", outcome)


def _passes_waypoints(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the centre of mass passes close to every waypoint."""
    waypoints = (case.scenario.settings.controller or {})["waypoints"]
    for number, waypoint in enumerate(waypoints, 1):
        nearest = np.linalg.norm(case.engine.centre_of_mass[:, :2] - waypoint, axis=1).min()
        yield below(f"The nearest that it comes to waypoint {number} (m, engine)", REQUIRED, 0.1, nearest)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "n-link-snake": [_advances_and_steers, _ideal_wheels_lock],
    "n-link-snake-scales": [_advances_and_steers],
    "n-link-snake-waypoints": [_passes_waypoints],
}
