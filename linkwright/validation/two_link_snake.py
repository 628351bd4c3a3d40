"""Claims about the two-link snake: exact values, and the statements of the paper that it comes from."""

from collections.abc import Iterator, Sequence
from math import pi

import numpy as np

from linkwright.analysis.convergence import distance, extrapolate, weights
from linkwright.scenario.grid import Grid
from linkwright.sim import simulate
from linkwright.sim.run import simulate_on
from linkwright.theory import predict, reduce
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import (
    VERDICT,
    ClaimGroup,
    ValidationCase,
    above,
    agreement,
    below,
    ends_at,
    equal,
    near,
    not_reproducible,
    reduces_to,
)
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, Source

PAPER = Source("two-link snake paper", "published figure", "“Modeling and control of two-link snake”")
# The paper's symbols for links 1 and 2.
L, R = 0.162, 0.486  # lengths, m
M_L, M_R = 0.0526, 0.07488  # masses, kg
J_L, J_R = 0.01022, 0.0199  # moments of inertia, kg·m²
_UNIFORM_RODS = {"parameters.inertia1": M_L * L**2 / 12, "parameters.inertia2": M_R * R**2 / 12}
_IDENTICAL_LINKS = {"parameters.length2": L, "parameters.mass2": M_L, "parameters.inertia2": J_L}


def _displacement_mm(run: Trajectory) -> float:
    """Return how far the centre of mass ends from its start, in millimetres."""
    return float(1000 * np.linalg.norm(run.centre_of_mass[-1] - run.centre_of_mass[0]))


def _small_amplitude(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a gait of small amplitude accelerates the snake at the closed-form rate."""
    amplitude = 0.002
    speed = predict(case.varied({"controller.amplitude": [amplitude]})).velocity[-1, 0]
    expected = (J_R * L - J_L * R) / ((M_L + M_R) * (L + R) ** 2)
    yield near(
        "Mean acceleration over a²ω², at small amplitude", CLOSED_FORM, expected, speed / 2 / pi / amplitude**2, 1e-6
    )


def _paper_claims(case: ValidationCase) -> Iterator[ValidationRow]:
    """Evaluate the paper's statements about unequal links, including two that cannot be reproduced."""
    reduction = reduce(case.scenario)
    moves = above("Unequal links move (mm in a period, engine)", PAPER, 10, _displacement_mm(case.check.engine))
    yield moves
    yield near(
        "The height functions vanish: the gait has no geometric phase ∮A·dα",
        PAPER,
        (0.0, 0.0, 0.0),
        np.trapezoid(reduction.connection(case.theory.positions)[..., 0], case.theory.positions, axis=0),
        1e-8,
        "With one joint a closed gait encloses no area, so all net motion comes from momentum.",
    )
    yield not_reproducible(
        "The printed equations: the direction along which momentum is taken, at α = 0",
        PAPER,
        (0.0, 0.0, -(R + L) / 2),
        reduction.directions([0.0])[:, 0],
        "The paper's method is sound, but its printed equations are not. Its Lagrangian puts both masses at the "
        "centre of link 1. Its momentum direction is the row of the constraint, not the motion that the constraint "
        "allows, which is ((R + L cos α)/2, 0, sin α). Its denominator subtracts masses from inertias and is zero at "
        "α = 0, where its gait starts and the true system is regular.",
        moves,
    )
    yield not_reproducible(
        "Distance in a period (mm)",
        PAPER,
        83.86,
        round(_displacement_mm(case.theory), 2),
        "The published 83.86 mm comes from a CAD simulation whose friction is not stated. On ideal wheels nothing "
        "takes momentum away, so the snake goes further, and gains speed in every period.",
        moves,
    )


def _exchanged_links_reverse(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the snake with its links exchanged moves the opposite way."""
    product = case.check.engine.xyz[-1, 0] * simulate(ValidationCase("two-link-snake").scenario).xyz[-1, 0]
    yield below("Exchanging the links reverses the direction (product of the two x, engine)", PAPER, 0, product)


def _identical_links_stay(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a snake of identical links has no net motion."""
    yield near("Identical links stay put (mm, engine)", PAPER, 0.0, _displacement_mm(case.check.engine), 1e-3)


def _two_rate_gait(case: ValidationCase) -> Iterator[ValidationRow]:
    """Evaluate the paper's gait whose joint speed jumps, which makes the engine's wheels slip."""
    note = "No finite friction gives the impulse that a jump in joint speed needs, so the engine's wheels skid there."
    yield equal(VERDICT, CROSS_CHECK, "inconclusive", case.check.verdict, note)
    yield equal("The event it names", CROSS_CHECK, "slip", case.check.finest.events[0].kind)
    extrapolated = extrapolate([case.engine, simulate_on(Grid.of(case.scenario).halved())], weights([2, 1]))
    stays_near = near(
        "The engine stays near the theory (m, rad)", CROSS_CHECK, 0.0, distance(extrapolated, case.theory), 1e-3
    )
    yield stays_near
    yield not_reproducible(
        "Distance in a period with equal links (mm)",
        PAPER,
        17.84,
        round(_displacement_mm(predict(case.varied(_IDENTICAL_LINKS))), 2),
        "On ideal wheels, identical links move by exactly nothing under any gait. The published 17.84 mm needs "
        "unequal masses or slip, and the paper gives no friction. The next row shows slip moving them.",
        stays_near,
    )
    slipping = simulate(case.varied(_IDENTICAL_LINKS | {"parameters.friction": 0.001}))
    yield above(
        "The same gait moves identical links at a friction of 0.001 (mm, engine)",
        PAPER,
        0.5,
        _displacement_mm(slipping),
    )


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "two-link-snake": [
        ends_at((-0.1804370572, -0.0340946506, 0.1247538368)),
        ends_at((-0.7172636692, -0.0676378415, 0.2495076736), "after two cycles", {"duration": 4 * pi}),
        ends_at((-0.1530970986, -0.0995697034, 0.0), "of a cosine gait from rest", {"controller.phase": [pi / 2]}),
        ends_at((0.0366329151, 0.0063736806, -0.0267498304), "with the inertias of uniform rods", _UNIFORM_RODS),
        _small_amplitude,
        reduces_to("mixed"),
        agreement,
        _paper_claims,
    ],
    "two-link-snake-exchanged": [
        ends_at((0.1829550791, 0.0062208272, -0.1247538368)),
        agreement,
        _exchanged_links_reverse,
    ],
    "two-link-snake-identical": [ends_at((0.0, 0.0, 0.0)), agreement, _identical_links_stay],
    "two-link-snake-two-rate": [
        ends_at((-0.5416848004, -0.0245622835, 0.1663384491)),
        ends_at((0.0, 0.0, 0.0), "with identical links", _IDENTICAL_LINKS),
        _two_rate_gait,
    ],
    "two-link-snake-smooth": [reduces_to("mixed"), agreement],
    "two-link-snake-torque": [reduces_to("mixed"), agreement],
}
