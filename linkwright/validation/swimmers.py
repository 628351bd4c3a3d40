"""Claims about the swimmers, which move by viscous drag."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.sim import simulate
from linkwright.validation.gaits import purcell_optima
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import (
    ClaimGroup,
    ValidationCase,
    above,
    agreement,
    below,
    ends_at,
)
from linkwright.validation.sources import CROSS_CHECK

CIRCLE_FINAL_POSE = (-0.1484970643, 0.0402010991, 0.0)
"""The (x, y, θ) of Purcell's swimmer after its built-in circular gait, without inertia."""
_NO_INERTIA = {"theory.inertia": False}
_SQUARE_GAIT = {"kind": "waypoints", "points": [[1, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]], "times": [0, 1, 2, 3, 4]}
_SMALL_CIRCLE = {"controller.offset": [0.5, 0.5], "controller.cos": [[0.5, 0]], "controller.sin": [[0, 0.5]]}
_RECIPROCAL = {"controller.offset": [0.3, 0], "controller.cos": [[1, -0.6]], "controller.sin": []}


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
