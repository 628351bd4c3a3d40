"""Claims about the swimmers, which move by viscous drag."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.gaits.objectives import GaitObjective
from linkwright.analysis.gaits.optimum import optimize
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import (
    ClaimGroup,
    ValidationCase,
    above,
    agreement,
    below,
    ends_at,
    near,
)
from linkwright.validation.sources import CLOSED_FORM, INDEPENDENT, SYMMETRY

CIRCLE_FINAL_POSE = (-0.1484970643, 0.0402010991, 0.0)
"""The (x, y, θ) of Purcell's swimmer after its built-in circular gait, without inertia."""
BACKBONE_DISPLACEMENT = 0.17072885486
"""How far the serpenoid swimmer's gait takes a continuous backbone in one cycle, without inertia, in body lengths."""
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
    note = "The effect of a small inertia is in proportion to the mass, so the factor tends to 10."
    yield below("The engine's distance from the inertia-free pose at a mass of 0.004", INDEPENDENT, 1e-3, light)
    yield above("The factor by which it shrinks when the mass falls tenfold", CLOSED_FORM, 8, heavy / light, note)


def _best_gaits(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that `optimize` finds the independently computed best gaits of Purcell's swimmer."""
    optima: dict[GaitObjective, float] = {"distance": 0.31059672, "efficiency": 0.01236415}
    for objective, expected in optima.items():
        best = optimize(case.scenario, objective, 7)
        yield near(f"The best {objective} at order 7", INDEPENDENT, expected, best.objective, 1e-5 * expected)
    best = optimize(case.scenario, "efficiency", 11, free={"middle_length": (0.3, 2.0)})
    yield near("The best efficiency with a free middle length", INDEPENDENT, 0.01306848, best.objective, 1.3e-7)
    yield near("That length", INDEPENDENT, 0.7483, best.free["middle_length"], 1e-3)


def _continuous_limit(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the serpenoid swimmer tends to the continuous backbone at second order in its links' length."""
    coarse, fine = (
        np.linalg.norm(predict(case.varied(_NO_INERTIA | {"parameters.links": links})).xyz[-1]) for links in (15, 30)
    )
    order = np.log2(abs((coarse - BACKBONE_DISPLACEMENT) / (fine - BACKBONE_DISPLACEMENT)))
    claim = "The displacement without inertia, extrapolated from 15 and 30 links to a continuous backbone (m)"
    yield near(claim, INDEPENDENT, BACKBONE_DISPLACEMENT, (4 * fine - coarse) / 3, 2e-5)
    yield near("Its order of convergence in the number of links", INDEPENDENT, 2, order, 0.05)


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
        ends_at((0.0, 0.0, 0.0), "of a reciprocal stroke", _NO_INERTIA | _RECIPROCAL, SYMMETRY),
        _inertia_free_limit,
        agreement,
        _best_gaits,
    ],
    "n-link-swimmer": [agreement],
    "serpenoid-swimmer": [_continuous_limit, agreement],
}
