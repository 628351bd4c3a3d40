"""Claims about the ornithopters."""

from collections.abc import Iterator, Sequence
from math import pi, sqrt

import numpy as np

from linkwright.analysis.metrics import cycle_mean
from linkwright.core.arrays import Array
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, near, not_reproducible, verdict_agrees
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, INDEPENDENT, Source

PAPER = Source(
    "ornithopter paper",
    "published figure",
    "“Study of the motion of a mechanical system due to the oscillatory motion of the side links”",
)
STAGE_ENDS = np.array([(0, 45), (-45, 0), (0, -45), (45, -45)])
"""The inner and outer link's angles at the end of each of a stroke's four stages, in degrees from the horizontal."""
AMPLITUDE = 45
"""The paper's links oscillate within this many degrees of the horizontal."""
_TARGETS = (
    "The paper's angles are the controller's targets, so this shows that piecewise-constant torques can meet them, and "
    "does not test the dynamics. The paper has one torque a stage, and its signs change in another order than those "
    "found here."
)

# From a planar model that sums the drag over strips, in tests/validation/test_ornithopter_flight.py.
HELD_LIFT = 0.56338
"""The mean lift of the stroke of `ornithopter-free` with the body held, in N."""
CLIMB = 0.4432
"""The mean rate of climb of `ornithopter-light` in its second stroke, in m/s."""
POWER = 1.6988
"""The mean of its drives' summed |torque · speed| in that stroke, in W."""


def _wing_angles(run: Trajectory) -> Array:
    """Return the angles of the right wing's inner and outer link from the horizontal, in degrees, as (samples, 2)."""
    return np.degrees(np.cumsum(run.positions[:, :2], axis=1))


def _last_stage_ends(run: Trajectory, pieces: int) -> Array:
    """Return the wing's angles at the ends of the stages of the last whole cycle, counted by the changes of torque."""
    switches = np.flatnonzero(np.diff(run.efforts, axis=0).any(axis=1)) + 1
    ends = switches[pieces - 1 :: pieces]
    whole_cycles = ends[: len(ends) - len(ends) % len(STAGE_ENDS)]
    return _wing_angles(run)[whole_cycles[-len(STAGE_ENDS) :]]


def _six_torques_a_stage(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the built-in passes through the paper's angles, and keeps to its range."""
    run = case.engine
    ends = _last_stage_ends(run, 6).round(2)
    widest = np.abs(_wing_angles(run)).max().round(2)
    yield near("The stages' end angles, with six torques a stage (degrees)", PAPER, STAGE_ENDS, ends, 0.5, _TARGETS)
    yield near("The links' widest angle, with six torques a stage (degrees)", PAPER, AMPLITUDE, widest, 1, _TARGETS)


def _one_torque_a_stage(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that one constant torque a stage reaches the paper's angles too, though not within its range."""
    run = simulate(case.varied({"controller.pieces": 1, "duration": 4.5}))
    ends = _last_stage_ends(run, 1).round(2)
    reached = near("The stages' end angles, with one torque a stage (degrees)", PAPER, STAGE_ENDS, ends, 2, _TARGETS)
    yield reached
    yield not_reproducible(
        "The links' widest angle, with one torque a stage (degrees)",
        PAPER,
        AMPLITUDE,
        np.abs(_wing_angles(run)).max().round(),
        "The paper gives neither its torques, nor the stages' durations, nor a chord or a drag coefficient. In the "
        "periodic motion found here, the links pass the stages' ends at speed and swing wider between them.",
        pinned_by=reached,
    )


def _staged_stroke_agrees(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the engine follows the theory, to the wider tolerance of torques that switch on the state."""
    yield verdict_agrees(case)
    yield near("The engine follows the theory to 1 % of 45° (rad)", CROSS_CHECK, 0.0, case.check.difference, pi / 400)


def _centres_of_pressure(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a straight wing that turns about its root has the closed-form centres of pressure."""
    rigid = {"controller": {"kind": "sine", "amplitude": [0.5, 0, 0.5, 0]}, "start": None, "duration": 0.5}
    for run in (simulate(case.varied(rigid)), predict(case.varied(rigid))):
        claim = f"Centres of pressure of a straight wing, beyond each link's middle ({run.solver})"
        yield near(claim, CLOSED_FORM, (1 / 4, 3 / 28), run.channels["drag_centre"][100, :2], 1e-10)


def _terminal_speed(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that with its wings held flat, the robot falls at the speed at which drag balances weight."""
    falling = case.varied({"controller": {"kind": "sine", "amplitude": [0] * 4}, "duration": 10.0})
    speed = sqrt(5 * 9.81 / (4 * 0.5 * 1.225 * 1.28 * 0.5))  # weight = 4 links × ½ρ·Cd·area × speed²
    for run in (simulate(falling), predict(falling)):
        yield near(f"Terminal speed with flat wings ({run.solver})", CLOSED_FORM, speed, -run.velocity[-1, 2], 1e-8)


def _held_lift(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the folding stroke gives the lift of the planar model."""
    run = simulate(case.varied({"world.base": "fixed"}))
    lift = cycle_mean(run, run.channels["drag_force"][:, :, 2].sum(axis=1))
    note = "That is about 1 % of the weight, with the paper's masses and a stroke in 2 s."
    yield near("Mean lift with the body held (N, engine)", INDEPENDENT, HELD_LIFT, lift, 0.005 * HELD_LIFT, note)


def _steady_climb(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the planar model's rate of climb and power, and a mean lift that equals the weight."""
    period = case.scenario.drive.gait.period
    scenario = case.varied({"duration": 2 * period, "engine.time_step": 2e-4})
    for run, relative in ((simulate(scenario), 0.01), (predict(scenario), 0.001)):
        power = np.abs(run.efforts * run.speeds).sum(axis=1)
        lift = run.channels["drag_force"][:, :, 2].sum(axis=1)
        for claim, source, expected, values in (
            ("Rate of climb (m/s", INDEPENDENT, CLIMB, run.speeds[:, 0]),
            ("Mean of the drives' absolute power (W", INDEPENDENT, POWER, power),
            ("Mean lift in a steady climb, which is the weight (N", CLOSED_FORM, 0.02 * 9.81, lift),
        ):
            second = run.time >= period - 1e-9
            mean = np.trapezoid(values[second], run.time[second]) / period
            yield near(f"{claim}, {run.solver})", source, expected, mean, relative * expected)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "ornithopter": [_six_torques_a_stage, _one_torque_a_stage, _staged_stroke_agrees],
    "ornithopter-smooth": [_centres_of_pressure, agreement],
    "ornithopter-free": [_terminal_speed, _held_lift, agreement],
    "ornithopter-light": [_steady_climb, agreement],
}
