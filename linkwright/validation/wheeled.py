"""Claims about the robots on rolling wheels."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from linkwright.core.arrays import Array
from linkwright.theory import reduce
from linkwright.theory.linearization import linearize
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, near
from linkwright.validation.sources import CLOSED_FORM, INDEPENDENT, Source

_PAPER = Source(
    "Meijaard et al. (2007)",
    "published figure",
    "Meijaard, Papadopoulos, Ruina and Schwab, “Linearized dynamics equations for the balance and steer of a "
    "bicycle: a benchmark and review”, Proc. R. Soc. A 463",
)
_KINEMATICS = Source(
    "kinematic equations", "independent code", "The textbook equations of a car and its trailer, integrated by SciPy"
)
_GRAVITY = 9.81


def _eigenvalues(case: ValidationCase, speed: float = 0.0, spin: float = 0.0) -> NDArray[np.complex128]:
    """Return the eigenvalues of upright running that are not zero."""
    start = {"velocity": [speed, 0, 0], "angular_velocity": [0, spin, 0]}
    values = linearize(case.varied({"start": start})).eigenvalues
    return values[np.argsort(np.abs(values))[-4 if case.name == "bicycle" else -2 :]]


def _bicycle_eigenvalues(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the benchmark's eigenvalues, and the two speeds between which it is stable."""
    at_rest = np.sort_complex(_eigenvalues(case)).real
    expected = (-5.53094371765393, -3.13164324790656, 3.13164324790656, 5.53094371765393)
    yield near("The eigenvalues at rest (1/s)", _PAPER, expected, at_rest, 1e-9)
    castering, weave, _, capsize = np.sort_complex(_eigenvalues(case, 5.0))
    yield near(
        "At 5 m/s: castering, capsize, and the weave's real and imaginary parts (1/s)",
        _PAPER,
        (-14.078389692798, -0.322866429004, -0.775341882196, 4.464867713788),
        (castering.real, capsize.real, weave.real, abs(weave.imag)),
        1e-9,
    )
    for name, published, bracket in (("weave", 4.29238253634111, (4, 5)), ("capsize", 6.02426201538837, (5, 7))):
        speed = brentq(lambda speed: _eigenvalues(case, speed).real.max(), *bracket, xtol=1e-13)
        yield near(f"The {name} speed (m/s)", _PAPER, published, speed, 1e-9)


def _bicycle_run(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim where the bicycle is 2 s after its nudge."""
    final = case.theory.final
    yield near("The rear hub at 2 s (m)", INDEPENDENT, (9.0856383846, -1.6499436811, 0.2995266820), final["xyz"], 1e-8)
    yield near("The roll and yaw at 2 s (rad)", INDEPENDENT, (0.0561808113, -0.1926461646), final["rpy"][::2], 1e-8)


def _disc_critical_speed(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the speed at which the disc's two eigenvalues turn from real to imaginary."""
    radius = case.scenario.supports[0].radius
    speed = brentq(lambda speed: (_eigenvalues(case, speed, speed / radius)[0] ** 2).real, 0.5, 1.5, xtol=1e-13)
    yield near("The critical speed, √(g·r/3) (m/s)", CLOSED_FORM, np.sqrt(_GRAVITY * radius / 3), speed, 1e-9)


def _balancer_falls(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the rate at which the balancer falls without control."""
    body, wheel, _ = case.scenario.robot.links
    first_moment = body.mass * body.com[2]
    about_axle = body.inertia[1, 1] + first_moment * body.com[2]
    whole_mass = body.mass + 2 * (wheel.mass + wheel.inertia[1, 1] / case.scenario.supports[0].radius ** 2)
    rate = np.sqrt(_GRAVITY * first_moment / (about_axle - first_moment**2 / whole_mass))
    yield near("The rate of falling (1/s)", CLOSED_FORM, rate, _eigenvalues(case).real.max(), 1e-9)


def _sideways_bracket(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the Lie bracket of the differential drive's two wheels is a sideways motion."""
    left, right = case.scenario.robot.moving
    size = case.scenario.supports[0].radius ** 2 / (left.xyz[1] - right.xyz[1])
    bracket = reduce(case.scenario).curvature([0.0, 0.0]).bracket[:, 0, 1]
    yield near("The bracket of the wheels, (0, −r²/w, 0)", CLOSED_FORM, (0.0, -size, 0.0), bracket, 1e-12)


def _trailer_follows(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the car and its trailer end where the textbook's kinematic equations take them."""
    size = {name: float(text) for name, text in case.scenario.robot.arguments if name != "trailer"}

    def rates(time: float, state: Array) -> list[float]:
        _, _, heading, hitch = state
        (steer, _), (_, spin), _ = case.scenario.drive.gait.state(time)
        speed, turning = size["radius"] * spin * np.array([np.cos(steer), np.sin(steer) / size["wheelbase"]])
        swing = (speed * np.sin(hitch) + size["hitch_offset"] * turning * np.cos(hitch)) / size["trailer_length"]
        return [speed * np.cos(heading), speed * np.sin(heading), turning, -turning - swing]

    expected = solve_ivp(rates, (0, case.scenario.duration), np.zeros(4), "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    final = (*case.theory.planar[-1], case.theory.joint("hitch")[-1])
    yield near("The final (x, y, θ) and hitch angle", _KINEMATICS, expected, final, 1e-8)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "differential-drive": [_sideways_bracket, agreement],
    "car-with-trailer": [_trailer_follows, agreement],
    "balancer": [_balancer_falls, agreement],
    "rolling-disc": [_disc_critical_speed, agreement],
    "bicycle": [_bicycle_eigenvalues, _bicycle_run, agreement],
}
