"""The ornithopter and the swimmers."""

from collections.abc import Iterator, Sequence
from math import pi, sqrt

import numpy as np

from linkwright.analysis.metrics import mean
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.findings import ValidationRow
from linkwright.validation.gaits import purcell_optima
from linkwright.validation.rows import (
    CROSS_CHECK,
    Case,
    Claims,
    above,
    agreement,
    below,
    ends_at,
    near,
    not_reproducible,
    verdict,
)

PAPER = "ornithopter paper"
STAGE_ENDS = np.array([(0, 45), (-45, 0), (0, -45), (45, -45)])
"""Of the inner and outer link, in degrees from the horizontal."""
CIRCLE = (-0.1484970643, 0.0402010991, 0.0)
_CREEPING = {"theory.inertia": False}
_SQUARE = {"kind": "waypoints", "points": [[1, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]], "times": [0, 1, 2, 3, 4]}
_SMALL = {"controller.offset": [0.5, 0.5], "controller.cos": [[0.5, 0]], "controller.sin": [[0, 0.5]]}
_RECIPROCAL = {"controller.offset": [0.3, 0], "controller.cos": [[1, -0.6]], "controller.sin": []}


def stage_misses(run: Trajectory) -> list[float]:
    """For each stage in turn, how near the right wing comes to its end angles, in degrees."""
    angles = np.degrees(np.cumsum(run.positions[:, :2], axis=1))
    distances = np.abs(angles[:, None] - STAGE_ENDS).max(axis=2)
    misses: list[float] = []
    row = 0
    while len(arrivals := np.flatnonzero(distances[row:, stage := len(misses) % 4] < 10)):
        row += arrivals[0]
        if not len(departures := np.flatnonzero(distances[row:, stage] > 10)):
            break
        misses.append(float(distances[row : row + departures[0], stage].min()))
    return misses


def _stages(case: Case) -> Iterator[ValidationRow]:
    for mass, label in ((1.0, ""), (0.9, ", wings 10 % lighter"), (1.1, ", wings 10 % heavier")):
        run = simulate(case.varied({"duration": 44.0, "engine.parameters.wing_mass": mass}))
        misses, widest = stage_misses(run), np.degrees(np.abs(np.cumsum(run.positions[:, :2], axis=1))).max()
        yield above(f"Cycles completed (engine{label})", PAPER, 19, len(misses) // 4)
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


def _switched(case: Case) -> Iterator[ValidationRow]:
    yield verdict(case)
    yield near("The engine follows the theory to 1 % of 45° (rad)", CROSS_CHECK, 0.0, case.check.difference, pi / 400)


def _centres(case: Case) -> Iterator[ValidationRow]:
    rigid = {"controller": {"kind": "sine", "amplitude": [0.5, 0, 0.5, 0]}, "start": None, "duration": 0.5}
    for run in (simulate(case.varied(rigid)), predict(case.varied(rigid))):
        claim = f"Centres of pressure of a straight wing, beyond each link's middle ({run.solver})"
        yield near(claim, "closed form", (1 / 4, 3 / 28), run.channels["drag_centre"][100, :2], 1e-10)


def _terminal(case: Case) -> Iterator[ValidationRow]:
    falling = case.varied({"controller": {"kind": "sine", "amplitude": [0] * 4}, "duration": 10.0})
    speed = sqrt(5 * 9.81 / (4 * 0.5 * 1.225 * 1.28 * 0.5))
    for run in (simulate(falling), predict(falling)):
        yield near(f"Terminal speed with flat wings ({run.solver})", "closed form", speed, -run.velocity[-1, 2], 1e-8)


def _lift_ratio(run: Trajectory) -> float:
    return float(mean(run, run.channels["drag_force"][:, :, 2].sum(axis=1))) / (9.81 * run.robot.mass)


def _too_heavy(case: Case) -> Iterator[ValidationRow]:
    note = "With the paper's masses, at one stroke in 2 s, the folding wing gives lift but far too little to fly."
    ratio = _lift_ratio(simulate(case.varied({"world.base": "fixed"})))
    yield above("Mean lift over weight with the body held (engine)", PAPER, 0, ratio)
    yield below("The same", "weight", 1, ratio, note)


def _climbs(case: Case) -> Iterator[ValidationRow]:
    held = simulate(case.varied({"parameters.guide": False}))
    yield above("Mean lift over weight with the body held (engine)", "weight", 1, _lift_ratio(held))
    yield above("Height gained in 1 s (m, engine)", "weight", 0.1, case.check.finest.joint("height")[-1])


def _light_limit(case: Case) -> Iterator[ValidationRow]:
    errors = []
    for mass in (0.04, 0.004):
        run = simulate(case.varied({"parameters.mass": mass, "engine.time_step": mass / 50}))
        errors.append(np.abs(run.planar[-1] - CIRCLE).max())
    yield below("The engine's distance from the inertia-free pose at a mass of 0.004", CROSS_CHECK, 1e-3, errors[1])
    yield above("The factor by which it shrinks when the mass falls tenfold", CROSS_CHECK, 8, errors[0] / errors[1])


CLAIMS: dict[str, Sequence[Claims]] = {
    "ornithopter": [_stages, _switched],
    "ornithopter-smooth": [_centres, agreement],
    "ornithopter-free": [_terminal, _too_heavy, agreement],
    "ornithopter-light": [_climbs, agreement],
    "purcell-swimmer": [
        ends_at(CIRCLE, "without inertia", _CREEPING),
        ends_at((-0.1522221795, 0.0971146093, 0), "on a square", _CREEPING | {"controller": _SQUARE, "duration": 4}),
        ends_at((-0.0578275335, 0.0095510599, -0.0385890140), "on a small circle off the origin", _CREEPING | _SMALL),
        ends_at((0.0, 0.0, 0.0), "of a reciprocal stroke", _CREEPING | _RECIPROCAL),
        _light_limit,
        agreement,
        purcell_optima,
    ],
    "n-link-swimmer": [agreement],
}
