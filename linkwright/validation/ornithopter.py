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
from linkwright.validation.rows import (
    ClaimGroup,
    ValidationCase,
    above,
    agreement,
    below,
    near,
    not_reproducible,
    verdict_agrees,
)
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, REQUIRED, Source

PAPER = Source(
    "ornithopter paper",
    "published figure",
    "“Study of the motion of a mechanical system due to the oscillatory motion of the side links”",
)
STAGE_ENDS = np.array([(0, 45), (-45, 0), (0, -45), (45, -45)])
"""The inner and outer link's angles at the end of each of a stroke's four stages, in degrees from the horizontal."""


def _wing_angles(run: Trajectory) -> Array:
    """Return the angles of the right wing's inner and outer link from the horizontal, in degrees, as (samples, 2)."""
    return np.degrees(np.cumsum(run.positions[:, :2], axis=1))


def stage_misses(run: Trajectory) -> list[float]:
    """Return, for each completed stage in turn, how near the right wing comes to its end angles, in degrees.

    A stage counts as completed once the wing has come within 10° of its end angles and has left them again.
    """
    distances = np.abs(_wing_angles(run)[:, None] - STAGE_ENDS).max(axis=2)  # (samples, stages)
    misses: list[float] = []
    row = 0
    while True:
        stage = len(misses) % len(STAGE_ENDS)
        arrivals = np.flatnonzero(distances[row:, stage] < 10)
        if len(arrivals) == 0:
            return misses
        row += arrivals[0]
        departures = np.flatnonzero(distances[row:, stage] > 10)
        if len(departures) == 0:
            return misses
        misses.append(float(distances[row : row + departures[0], stage].min()))


def _staged_stroke(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the wings repeat the paper's four stages, also when their mass is 10 % off."""
    for mass, label in ((1.0, ""), (0.9, ", wings 10 % lighter"), (1.1, ", wings 10 % heavier")):
        run = simulate(case.varied({"duration": 44.0, "engine.parameters.wing_mass": mass}))
        misses = stage_misses(run)
        widest = np.abs(_wing_angles(run)).max()
        yield above(f"Cycles completed (engine{label})", PAPER, 19, len(misses) // len(STAGE_ENDS))
        worst_miss = below(f"The worst miss of a stage's end angles (degrees{label})", PAPER, 2, max(misses))
        yield worst_miss
        yield below(f"The widest angle (degrees{label})", PAPER, 48, widest)
    yield not_reproducible(
        "Constant torques in each stage",
        PAPER,
        1,
        6,
        "The paper gives neither its torques, nor a chord, nor a drag coefficient. No periodic motion is known with "
        "one torque a stage and its signs, so each stage here has six, switched by the angles.",
        pinned_by=worst_miss,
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


def _lift_ratio(run: Trajectory) -> float:
    """Return the mean vertical drag force divided by the robot's weight."""
    lift = run.channels["drag_force"][:, :, 2].sum(axis=1)
    return float(cycle_mean(run, lift)) / (9.81 * run.robot.mass)


def _too_heavy_to_fly(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that with the paper's masses, the wings give lift but less than the weight."""
    note = "With the paper's masses, at one stroke in 2 s, the folding wing gives lift but far too little to fly."
    ratio = _lift_ratio(simulate(case.varied({"world.base": "fixed"})))
    yield above("Mean lift over weight with the body held (engine)", PAPER, 0, ratio)
    yield below("The same", REQUIRED, 1, ratio, note)


def _climbs(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the light ornithopter lifts more than its weight, and gains height."""
    held = simulate(case.varied({"parameters.guide": False}))
    yield above("Mean lift over weight with the body held (engine)", REQUIRED, 1, _lift_ratio(held))
    yield above("Height gained in 1 s (m, engine)", REQUIRED, 0.1, case.check.finest.joint("height")[-1])


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "ornithopter": [_staged_stroke, _staged_stroke_agrees],
    "ornithopter-smooth": [_centres_of_pressure, agreement],
    "ornithopter-free": [_terminal_speed, _too_heavy_to_fly, agreement],
    "ornithopter-light": [_climbs, agreement],
}
