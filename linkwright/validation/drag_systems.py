"""Claims about the mechanisms that move by drag: the ornithopter and the swimmers."""

from collections.abc import Iterator, Sequence
from math import pi, sqrt

import numpy as np

from linkwright.analysis.metrics import cycle_mean
from linkwright.core.arrays import Array
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.gaits import purcell_optima
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import (
    CROSS_CHECK,
    ClaimGroup,
    ValidationCase,
    above,
    agreement,
    below,
    ends_at,
    near,
    not_reproducible,
    verdict_agrees,
)

PAPER = "ornithopter paper"
STAGE_ENDS = np.array([(0, 45), (-45, 0), (0, -45), (45, -45)])
"""The inner and outer link's angles at the end of each of a stroke's four stages, in degrees from the horizontal."""
CIRCLE_FINAL_POSE = (-0.1484970643, 0.0402010991, 0.0)
"""The (x, y, θ) of Purcell's swimmer after its built-in circular gait, without inertia."""
_NO_INERTIA = {"theory.inertia": False}
_SQUARE_GAIT = {"kind": "waypoints", "points": [[1, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]], "times": [0, 1, 2, 3, 4]}
_SMALL_CIRCLE = {"controller.offset": [0.5, 0.5], "controller.cos": [[0.5, 0]], "controller.sin": [[0, 0.5]]}
_RECIPROCAL = {"controller.offset": [0.3, 0], "controller.cos": [[1, -0.6]], "controller.sin": []}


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
        yield below(f"The worst miss of a stage's end angles (degrees{label})", PAPER, 2, max(misses))
        yield below(f"The widest angle (degrees{label})", PAPER, 48, widest)
    yield not_reproducible(
        "Constant torques in each stage",
        PAPER,
        1,
        6,
        "The paper gives neither its torques, nor a chord, nor a drag coefficient. No periodic motion is known with "
        "one torque a stage and its signs, so each stage here has six, switched by the angles.",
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
        yield near(claim, "closed form", (1 / 4, 3 / 28), run.channels["drag_centre"][100, :2], 1e-10)


def _terminal_speed(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that with its wings held flat, the robot falls at the speed at which drag balances weight."""
    falling = case.varied({"controller": {"kind": "sine", "amplitude": [0] * 4}, "duration": 10.0})
    speed = sqrt(5 * 9.81 / (4 * 0.5 * 1.225 * 1.28 * 0.5))  # weight = 4 links × ½ρ·Cd·area × speed²
    for run in (simulate(falling), predict(falling)):
        yield near(f"Terminal speed with flat wings ({run.solver})", "closed form", speed, -run.velocity[-1, 2], 1e-8)


def _lift_ratio(run: Trajectory) -> float:
    """Return the mean vertical drag force divided by the robot's weight."""
    lift = run.channels["drag_force"][:, :, 2].sum(axis=1)
    return float(cycle_mean(run, lift)) / (9.81 * run.robot.mass)


def _too_heavy_to_fly(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that with the paper's masses, the wings give lift but less than the weight."""
    note = "With the paper's masses, at one stroke in 2 s, the folding wing gives lift but far too little to fly."
    ratio = _lift_ratio(simulate(case.varied({"world.base": "fixed"})))
    yield above("Mean lift over weight with the body held (engine)", PAPER, 0, ratio)
    yield below("The same", "weight", 1, ratio, note)


def _climbs(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the light ornithopter lifts more than its weight, and gains height."""
    held = simulate(case.varied({"parameters.guide": False}))
    yield above("Mean lift over weight with the body held (engine)", "weight", 1, _lift_ratio(held))
    yield above("Height gained in 1 s (m, engine)", "weight", 0.1, case.check.finest.joint("height")[-1])


def _inertia_free_limit(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the engine's swimmer tends to the inertia-free motion as its mass tends to zero."""
    errors = []
    for mass in (0.04, 0.004):
        run = simulate(case.varied({"parameters.mass": mass, "engine.time_step": mass / 50}))
        errors.append(np.abs(run.planar[-1] - CIRCLE_FINAL_POSE).max())
    heavy, light = errors
    yield below("The engine's distance from the inertia-free pose at a mass of 0.004", CROSS_CHECK, 1e-3, light)
    yield above("The factor by which it shrinks when the mass falls tenfold", CROSS_CHECK, 8, heavy / light)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "ornithopter": [_staged_stroke, _staged_stroke_agrees],
    "ornithopter-smooth": [_centres_of_pressure, agreement],
    "ornithopter-free": [_terminal_speed, _too_heavy_to_fly, agreement],
    "ornithopter-light": [_climbs, agreement],
    "purcell-swimmer": [
        ends_at(CIRCLE_FINAL_POSE, "without inertia", _NO_INERTIA),
        ends_at(
            (-0.1522221795, 0.0971146093, 0), "on a square", _NO_INERTIA | {"controller": _SQUARE_GAIT, "duration": 4}
        ),
        ends_at(
            (-0.0578275335, 0.0095510599, -0.0385890140),
            "on a small circle off the origin",
            _NO_INERTIA | _SMALL_CIRCLE,
        ),
        ends_at((0.0, 0.0, 0.0), "of a reciprocal stroke", _NO_INERTIA | _RECIPROCAL),
        _inertia_free_limit,
        agreement,
        purcell_optima,
    ],
    "n-link-swimmer": [agreement],
}
