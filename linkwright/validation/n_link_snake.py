"""Claims about the snake of many links, whose wheels cannot all grip."""

from collections.abc import Iterator, Sequence
from math import pi, sin, tan

import numpy as np
from scipy.special import j0

from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, equal, near
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, Source

_SERPENOID = Source(
    "serpenoid path",
    "closed form",
    "Links of length l on a wave of amplitude a, lag β and frequency ω roll without slip at v = l·ω / (2 tan(β/2)). "
    "They advance at v·J₀(a / (2 sin(β/2))), and turn at v/l times the joints' offset. That is exact only for small "
    "angles, and is held to 2 %",
)
LENGTH = 0.15  # of a link, m
AMPLITUDE, LAG, OMEGA = 0.6, pi / 3, pi  # of the wave: rad, rad and rad/s
PERIOD = 2 * pi / OMEGA
OFFSET = 0.1  # of the steered runs, rad
_ROLLING_SPEED = LENGTH * OMEGA / (2 * tan(LAG / 2))
_SPEED = _ROLLING_SPEED * j0(AMPLITUDE / (2 * sin(LAG / 2)))
_TURN_CLAIM = f"Its rate of turn at an offset of {OFFSET} rad (rad/s, engine)"


def _speed_and_turn_rate(run: Trajectory) -> tuple[float, float]:
    """Return the mean speed of the centre of mass, and the head's mean rate of turn, in the last period."""
    end = run.time[-1]
    path = np.column_stack([run.centre_of_mass[:, :2], run.planar[:, 2]])
    x, y, heading = (np.diff(np.interp([end - PERIOD, end], run.time, column)).item() for column in path.T)
    return np.hypot(x, y) / PERIOD, heading / PERIOD


def _near_serpenoid(claim: str, expected: float, got: float) -> ValidationRow:
    return near(claim, _SERPENOID, expected, got, 0.02 * abs(expected))


def _turns(steered: Trajectory) -> ValidationRow:
    _, turn_rate = _speed_and_turn_rate(steered)
    return _near_serpenoid(_TURN_CLAIM, -OFFSET * _ROLLING_SPEED / LENGTH, turn_rate)


def _follows_its_wave(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that on wheels the snake advances and turns as its wave dictates."""
    speed, _ = _speed_and_turn_rate(case.engine)
    yield _near_serpenoid("Its speed (m/s, engine)", _SPEED, speed)
    yield _turns(simulate(case.varied({"controller.offset": OFFSET, "duration": PERIOD})))


def _ideal_wheels_lock(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the cross-check is inconclusive, and for the right reason: wheels that never slip lock it."""
    result = ValidationCase(case.name, {"duration": 0.2}).check
    outcome = result.verdict if "lock the robot" in result.reason else result.reason
    note = "Six axles put six conditions on the body's three velocities, and at a finite amplitude they conflict."
    yield equal("The verdict of check, since ideal wheels lock", CLOSED_FORM, "inconclusive", outcome, note)


def _scales_agree(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that on scales, the engine's snake settles to the speed and the rate of turn of the theory's."""
    note = "Twelve feet can share the weight in many ways, so the solvers are held to 3 %, in the last period."
    (expected, _), (got, _) = (_speed_and_turn_rate(run) for run in (case.theory, case.engine))
    yield near("Its speed (m/s, engine)", CROSS_CHECK, expected, got, 0.03 * expected, note)
    steered = case.varied({"controller.offset": OFFSET})
    (_, expected), (_, got) = (_speed_and_turn_rate(solve(steered)) for solve in (predict, simulate))
    yield near(_TURN_CLAIM, CROSS_CHECK, expected, got, 0.03 * abs(expected), note)


def _controller_makes_the_wave(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that once the steering controller's wave has grown, the snake advances and turns as that wave dictates."""
    speed, _ = _speed_and_turn_rate(simulate(case.varied({"duration": 2 * PERIOD})))
    yield _near_serpenoid("Its speed toward the first waypoint (m/s, engine)", _SPEED, speed)
    yield _turns(
        simulate(case.varied({"controller.waypoints": [], "controller.offset": OFFSET, "duration": 3 * PERIOD}))
    )


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "n-link-snake": [_follows_its_wave, _ideal_wheels_lock],
    "n-link-snake-scales": [_scales_agree],
    "n-link-snake-waypoints": [_controller_makes_the_wave],
}
