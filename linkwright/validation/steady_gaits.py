"""Claims about the steady gaits of the Twistcar and the elastic swimmer."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.steady.gait import steady
from linkwright.analysis.steady.strides import over_cycles, strides
from linkwright.core.groups import SE2
from linkwright.sim import simulate
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, near
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK


def _small_swings(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the Twistcar's mean speed and its multiplier for small swings of a fork without mass."""
    length, trail, centre, mass, inertia, damping, omega, swing = 0.6, 0.15, 0.2, 30.0, 1.0, 1.5, math.pi, 1e-3
    keys = {"parameters.fork_mass": 1e-6, "parameters.fork_inertia": 1e-8, "controller.amplitude": [swing]}
    gait = steady(case.varied(keys))
    thrust = trail * (inertia + mass * centre * (centre + trail)) / (2 * (length - trail) ** 2)
    claim = "The steady speed over the square of a small swing (m/s/rad²)"
    yield near(claim, CLOSED_FORM, thrust * omega**2 / (2 * damping), gait.speed / swing**2, 1e-4)
    exact = math.exp(-2 * damping / mass * gait.period)
    yield near("The Floquet multiplier for a small swing", CLOSED_FORM, exact, gait.largest_multiplier, 1e-6)


def _decay_in_the_engine(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that each stride's gain on the last shrinks by the multiplier, once the engine is near the steady gait."""
    gait = steady(case.scenario)
    decays = []
    for step in (0.005, 0.0025):
        gains = np.diff(strides(simulate(over_cycles(case.scenario, gait.period, 32, step)), gait.period, SE2)[:, 0])
        decays.append(gains[-1] / gains[-2])
    claim = "The Floquet multiplier is the decay in the engine's 32nd cycle from rest"
    note = f"Extrapolated from {decays[0]:.4f} and {decays[1]:.4f}, at steps of 5 and 2.5 ms."
    yield near(claim, CROSS_CHECK, gait.largest_multiplier, 2 * decays[1] - decays[0], 1e-3, note)


def _best_frequency(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that small strokes go furthest at the rate at which the spring relaxes, 81·k / (8·across·length³)."""
    best, swing, ratio = 81 * 0.2 / (8 * 2.0), 1e-3, 1.2
    keys = {"theory.inertia": False, "controller.amplitude": [swing]}
    slower, middle, faster = (
        steady(case.varied(keys | {"controller.omega": best * ratio**power})).displacement[0] / swing**2
        for power in (-1, 0, 1)
    )
    peak = best * ratio ** ((slower - faster) / (2 * (slower - 2 * middle + faster)))  # of a parabola through them
    yield near("The frequency at which a small stroke goes furthest (rad/s)", CLOSED_FORM, best, peak, 1e-4)
    yield near(
        "That stroke's distance over its amplitude squared (m/rad²)", CLOSED_FORM, 55 * math.pi / 2592, middle, 1e-6
    )


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "twistcar": [agreement, _small_swings, _decay_in_the_engine],
    "elastic-swimmer": [agreement, _best_frequency],
}
