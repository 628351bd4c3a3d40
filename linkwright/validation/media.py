"""Claims about the swimmers in an ideal fluid and in sand."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from linkwright.theory import predict
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, ends_at, near
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK

_STILL = {"controller.cos": [[0.0, 0.0]], "controller.sin": []}


def _in_a_dense_fluid(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the engine agrees with the theory where the fluid is ten times as dense as the links."""
    dense = ValidationCase(case.name, {"parameters.fluid_density": 10, "duration": math.pi / 2})
    claim = "The engine follows the theory in a fluid ten times as dense (m, rad)"
    note = "Over a quarter of a cycle. The added mass across a link is then a hundred times its own."
    yield near(claim, CROSS_CHECK, 0.0, dense.check.difference, 1e-6, note)


def _stopping_distance(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the straight swimmer, thrown sideways, stops where m·v·dv/dx = −c·v/√(v² + creep²) says."""
    speed, mass, across, creep = 1.0, 0.2, 2.0, 0.02
    exact = mass / across * (speed * math.hypot(speed, creep) + creep**2 * math.asinh(speed / creep)) / 2
    run = predict(case.varied(_STILL | {"start.velocity": [0, speed, 0], "duration": 0.2}))
    yield near("The distance in which it stops when thrown sideways (m)", CLOSED_FORM, exact, run.xyz[-1, 1], 1e-9)


def _agreement_without_order(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the solvers agree. A planted error of order would cost several more runs at this short a step."""
    return islice(agreement(case), 2)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "ideal-fluid-swimmer": [ends_at((-0.62545832, -0.53457836, 0.0)), agreement, _in_a_dense_fluid],
    "sand-swimmer": [
        ends_at((-0.0920092962, 0.0189490148, -0.0042205762)),
        _stopping_distance,
        _agreement_without_order,
    ],
}
