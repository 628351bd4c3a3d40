"""Claims about the two-link snake: exact values, and the statements of the paper that it comes from."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import pi
from typing import NamedTuple

import numpy as np

from linkwright.analysis.convergence import distance, extrapolate, weights
from linkwright.analysis.equations.symbolic_equations import SymbolicEquations, equations, report_parts
from linkwright.analysis.steady.gait import steady
from linkwright.core.arrays import Array
from linkwright.reports.page import Part, ReportTable
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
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
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, INDEPENDENT, SYMMETRY, Source

PAPER = Source("two-link snake paper", "published figure", "“Modeling and control of two-link snake”")
# The paper's symbols for links 1 and 2.
L, R = 0.162, 0.486  # lengths, m
M_L, M_R = 0.0526, 0.07488  # masses, kg
J_L, J_R = 0.01022, 0.0199  # moments of inertia, kg·m²
_FINAL_POSE = (-0.1804370572, -0.0340946506, 0.1247538368)
_SHAPES = (-0.5, 0.3, 2.0)  # values of α, rad
_UNIFORM_RODS = {"parameters.inertia1": M_L * L**2 / 12, "parameters.inertia2": M_R * R**2 / 12}
_IDENTICAL_LINKS = {"parameters.length2": L, "parameters.mass2": M_L, "parameters.inertia2": J_L}
PAPER_SYMBOLS = {"length1": "L", "length2": "R", "mass1": "m_L", "mass2": "m_R", "inertia1": "J_L", "inertia2": "J_R"}
"""The paper's symbol for each argument of the robot file."""
ERRATA = (
    (
        "The direction Ω of the momentum",
        "(sin α, 0, −(R + L cos α)/2)",
        "That is the row of the second constraint, and so the motion that the constraint forbids.",
    ),
    (
        "The kinetic energy of the masses",
        "(m_L + m_R)·(ẋ² + ẏ²)/2",
        "That puts both at link 1's centre. In D, each mass has the square of its own link's rolling speed along Ω.",
    ),
    (
        "The momentum p",
        "J_L + 2·J_R in its term in ξ_θ",
        "Its own Lagrangian gives J_L + J_R there. The error passes into D and ṗ.",
    ),
    (
        "The denominator D",
        "sin α·(R + L cos α)·(J_L + 2·J_R − m_L − m_R)",
        "That subtracts masses from inertias, and is zero at α = 0, where the gait starts. The true D is a sum of "
        "squares, and is positive there.",
    ),
    (
        "The reduced dynamics",
        "M·α̈ = τ",
        "Its M squares the numerators of A without dividing by D². It also sets the velocity terms b to zero, which "
        "they are not.",
    ),
)
"""Where the paper's equations differ from the derived ones: the quantity, what it prints, and what is wrong."""


def _displacement_mm(run: Trajectory) -> float:
    """Return how far the centre of mass ends from its start, in millimetres."""
    return float(1000 * np.linalg.norm(run.displacement))


def _small_amplitude(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a gait of small amplitude accelerates the snake at the closed-form rate."""
    amplitude = 0.002
    speed = predict(case.varied({"controller.amplitude": [amplitude]})).velocity[-1, 0]
    expected = (J_R * L - J_L * R) / ((M_L + M_R) * (L + R) ** 2)
    yield near(
        "Mean acceleration over a²ω², at small amplitude", CLOSED_FORM, expected, speed / 2 / pi / amplitude**2, 1e-6
    )


class _Reduced(NamedTuple):
    """The terms of ξ = −A·α̇ + Γ·p and ṗ = ½·σ_rr·α̇² + σ_pr·p·α̇ at one α. Vectors leave out ξ_y, which is zero."""

    direction: Array
    connection: Array
    gamma: Array
    sigma_rr: float
    sigma_pr: float


def _closed_form(alpha: float) -> _Reduced:
    """Return the reduced equations in closed form.

    Link 1's axle gives ξ_y = 0, and link 2's gives −ξ_x·sin α + k·ξ_θ + α̇·R/2 = 0. With the joint locked, the snake
    can only circle about the point where the axles' lines meet: link 1 rolls at k, link 2 at h, and both turn at sin α.
    The momentum p is taken along that motion, and changes only because the motion changes with α.
    """
    sin, cos = np.sin(alpha), np.cos(alpha)
    k, h = (R + L * cos) / 2, (L + R * cos) / 2
    # p = a·ξ_x + b·ξ_θ + J_R·sin α·α̇, since link 2 rolls at ξ_x·cos α + ξ_θ·sin α·L/2.
    a = M_L * k + M_R * h * cos
    b = (M_R * h * L / 2 + J_L + J_R) * sin
    locked_inertia = a * k + b * sin
    direction = np.array([k, sin])
    gamma = direction / locked_inertia
    connection = np.array([J_R * k * sin - b * R / 2, J_R * sin**2 + a * R / 2]) / locked_inertia

    def momentum_rate(forward: float, turning: float, joint_speed: float) -> float:
        """ṗ over α̇: each link's momentum times the derivative of k, h or sin α."""
        rolling = forward * cos + turning * sin * L / 2
        spin = J_L * turning + J_R * (turning + joint_speed)
        return spin * cos - (M_L * forward * L + M_R * rolling * R) * sin / 2

    sigma_rr = 2 * momentum_rate(-connection[0], -connection[1], 1.0)
    return _Reduced(direction, connection, gamma, sigma_rr, momentum_rate(gamma[0], gamma[1], 0.0))


def _reduced_equations(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the reduction gives the closed-form equations, which the paper's printed ones are not."""
    reduction = reduce(case.scenario)
    for alpha in _SHAPES:
        exact, sigma = _closed_form(alpha), reduction.sigma([alpha])
        for name, expected, got in (
            ("The local connection A", exact.connection, reduction.connection([alpha])),
            ("The velocity Γ of a unit momentum", exact.gamma, reduction.gamma([alpha])),
        ):
            yield near(f"{name} at α = {alpha:g}", CLOSED_FORM, np.insert(expected, 1, 0.0), got[:, 0], 1e-10)
        yield near(
            f"The momentum equation's σ_rr, σ_pr and σ_pp at α = {alpha:g}",
            CLOSED_FORM,
            (exact.sigma_rr, exact.sigma_pr, 0.0),
            (sigma.rr.item(), sigma.pr.item(), sigma.pp.item()),
            1e-10,
        )
    direction = reduction.directions([0.0])[:, 0]
    claim = "The direction along which momentum is taken, at α = 0"
    allowed = near(claim, CLOSED_FORM, np.insert(_closed_form(0.0).direction, 1, 0.0), direction, 1e-12)
    yield allowed
    yield not_reproducible(
        "The same, in the printed equations",
        PAPER,
        (0.0, 0.0, -(R + L) / 2),
        direction,
        "The paper's method is sound, but its printed equations are not. Its Lagrangian puts both masses at the "
        "centre of link 1. Its momentum direction is the row of the constraint, not the motion that the constraint "
        "allows, which is ((R + L cos α)/2, 0, sin α). Its denominator subtracts masses from inertias and is zero at "
        "α = 0, where its gait starts and the true system is regular.",
        pinned_by=allowed,
    )


@lru_cache(maxsize=1)
def _exported(scenario: Scenario) -> SymbolicEquations:
    return equations(scenario, list(PAPER_SYMBOLS), names=PAPER_SYMBOLS, time_limit=None)


def _exported_equations(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the text which `linkwright equations` prints, read back and evaluated, gives the closed form."""
    import sympy as sp

    exported = _exported(case.scenario)
    symbols = {each.name: each for each in (*exported.definitions, *exported.values, *exported.momentum)}
    sides = (each["text"].split(" = ") for each in exported.as_dict()["equations"])
    printed = {left: sp.parse_expr(right, symbols) for left, *_, right in sides}
    rate, (speed,), (momentum,) = printed["p_dot"], exported.speed, exported.momentum
    terms = [printed[f"{letter}_{axis}"] for letter in ("Omega", "A", "Gamma") for axis in ("x", "theta")]
    terms += [rate.diff(speed, 2), rate.diff(speed, momentum)]
    errors = []
    for alpha in _SHAPES:
        values = dict(zip(sp.symbols("L R m_L m_R J_L J_R alpha"), (L, R, M_L, M_R, J_L, J_R, alpha), strict=True))
        values[symbols["D"]] = printed["D"].xreplace(values)
        errors.append([float(each.xreplace(values)) for each in terms] / np.hstack(_closed_form(alpha)) - 1)
    claim = "The exported Ω, A, Γ and σ, read back and evaluated (relative error)"
    yield near(claim, CLOSED_FORM, 0.0, np.abs(errors).max(), 1e-10)


def _equations_and_errata(case: ValidationCase) -> list[Part]:
    """Return the exported equations, and then the places where the paper prints something else."""
    return [
        "These are the equations that linkwright equations derives, in the paper's symbols.",
        *report_parts(_exported(case.scenario)),
        ReportTable(["Quantity", "The paper prints", "What is wrong"], ERRATA),
    ]


def _distance_in_a_period(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that unequal links move, as the paper says, and by how much, which is not what it says."""
    note = "The paper says only that the distance is not zero. The bound stands for that."
    moved = _displacement_mm(case.check.engine)
    yield above("Unequal links move (mm in a period, engine)", PAPER, 10, moved, note)
    x, y, heading = _FINAL_POSE
    centre = M_R / (M_L + M_R) * (L + R) / 2  # of mass, ahead of the root while the snake is straight
    expected = 1000 * np.hypot(x + centre * (np.cos(heading) - 1), y + centre * np.sin(heading))
    predicted = _displacement_mm(case.theory)
    ideal = near("Distance in a period on ideal wheels (mm)", INDEPENDENT, expected, predicted, 1e-5)
    yield ideal
    yield not_reproducible(
        "Distance in a period (mm)",
        PAPER,
        83.86,
        round(predicted, 2),
        "The published 83.86 mm comes from a CAD simulation whose friction is not stated. On ideal wheels nothing "
        "takes momentum away, so the snake goes further, and gains speed in every period.",
        pinned_by=ideal,
    )


def _exchanged_links_reverse(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the snake with its links exchanged moves the opposite way."""
    product = case.check.engine.xyz[-1, 0] * ValidationCase("two-link-snake").engine.xyz[-1, 0]
    yield below("Exchanging the links reverses the direction (product of the two x, engine)", PAPER, 0, product)


def _identical_links_stay(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a snake of identical links has no net motion."""
    yield near("Identical links stay put (mm, engine)", PAPER, 0.0, _displacement_mm(case.check.engine), 1e-3)


def _wheels_skid(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that where the joint's speed jumps, the engine's wheels skid, and that the cross-check says so."""
    note = "No finite friction gives the impulse that a jump in joint speed needs, so the engine's wheels skid there."
    yield equal(VERDICT, CROSS_CHECK, "inconclusive", case.check.verdict, note)
    first_event = next((event.kind for event in case.check.finest.events), "none")
    yield equal("The event it names", CROSS_CHECK, "slip", first_event)
    extrapolated = extrapolate([case.engine, simulate_on(Grid.of(case.scenario).halved())], weights([2, 1]))
    yield near("The engine stays near the theory (m, rad)", CROSS_CHECK, 0.0, distance(extrapolated, case.theory), 1e-3)


def _equal_links_on_two_rates(case: ValidationCase) -> Iterator[ValidationRow]:
    """Evaluate the paper's statement that the two-rate gait moves links of equal length."""
    ideal = predict(case.varied(_IDENTICAL_LINKS))
    stays = near("The final (x, y, θ) with identical links", SYMMETRY, (0.0, 0.0, 0.0), ideal.planar[-1], 1e-8)
    yield stays
    yield not_reproducible(
        "Distance in a period with equal links (mm)",
        PAPER,
        17.84,
        round(_displacement_mm(ideal), 2),
        "On ideal wheels, identical links move by exactly nothing under any gait. The published 17.84 mm needs "
        "unequal masses or slip, and the paper gives neither those links' masses nor a friction.",
        pinned_by=stays,
    )


def _damped_cycle(case: ValidationCase) -> Iterator[ValidationRow]:
    gait = steady(case.varied({"parameters.rolling_damping": 0.05}))
    claim = "The (x, y, θ) of the steady cycle with a rolling damping of 0.05 N·s/m"
    yield near(claim, INDEPENDENT, (-0.1090172326, 0.0042261654, 0.0), gait.displacement, 1e-8)


EXHIBITS: dict[str, Callable[[ValidationCase], list[Part]]] = {"two-link-snake": _equations_and_errata}
"""What the report shows after a scenario's claims."""

CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "two-link-snake": [
        ends_at(_FINAL_POSE),
        ends_at((-0.7172636692, -0.0676378415, 0.2495076736), "after two cycles", {"duration": 4 * pi}),
        ends_at((-0.1530970986, -0.0995697034, 0.0), "of a cosine gait from rest", {"controller.phase": [pi / 2]}),
        ends_at((0.0366329151, 0.0063736806, -0.0267498304), "with the inertias of uniform rods", _UNIFORM_RODS),
        _small_amplitude,
        _damped_cycle,
        reduces_to("mixed", PAPER),
        agreement,
        _reduced_equations,
        _exported_equations,
        _distance_in_a_period,
    ],
    "two-link-snake-exchanged": [
        ends_at((0.1829550791, 0.0062208272, -0.1247538368)),
        agreement,
        _exchanged_links_reverse,
    ],
    "two-link-snake-identical": [ends_at((0.0, 0.0, 0.0), source=SYMMETRY), agreement, _identical_links_stay],
    "two-link-snake-two-rate": [
        ends_at((-0.5416848004, -0.0245622835, 0.1663384491)),
        _wheels_skid,
        _equal_links_on_two_rates,
    ],
    "two-link-snake-smooth": [reduces_to("mixed"), agreement],
    "two-link-snake-torque": [reduces_to("mixed"), agreement],
}
