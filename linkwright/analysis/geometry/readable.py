"""The reduced equations of a small robot as text.

With hinges alone, each term is a trigonometric polynomial over a power of one determinant. A Fourier transform of its
values recovers the coefficients exactly.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.theory.reduction import Reduction, TrailingNeeded, evaluate_at, symbols_of

_GRID_SIZE = 32  # samples per revolution of each joint
_MAX_TERMS = 16  # in a polynomial that is still worth printing
_TWIST = ("ξx", "ξy", "ξθ")


def format_equations(reduction: Reduction) -> list[str]:
    """Return the constraints, the body velocity and the momentum equation as text, leaving out any too long to read.

    Equations that depend on a trailing joint are not written, so `reduction` must hold none at a position.
    """
    try:
        return _format_equations(reduction)
    except TrailingNeeded:
        return []


def _format_equations(reduction: Reduction) -> list[str]:
    symbols = symbols_of(reduction)
    joints = reduction.joints
    angles = [2 * np.pi * np.arange(_GRID_SIZE) / _GRID_SIZE + _grid_offset(joint) for joint in range(len(joints))]
    shapes = np.stack(np.meshgrid(*angles, indexing="ij"), axis=-1)
    speeds = [f"{name}′" for name in joints]
    momenta = ["p"] if reduction.momenta == 1 else [f"p{k + 1}" for k in range(reduction.momenta)]

    # Three linear equations in (ξ, ṙ) determine ξ: one per axle, and then momenta or a balance of forces.
    reduced = symbols.reduced
    rows = evaluate_at(reduction, ca.SX(reduced.rows), shapes)
    axles = symbols.inertial.wheels.size1()
    left_sides = ["0"] * axles + momenta if momenta else ["0"] * 3
    lines = [_format_equation(side, rows[..., k, :], [*_TWIST, *speeds], joints) for k, side in enumerate(left_sides)]

    determinant = np.linalg.det(rows[..., :3])
    twist_coefficients = -reduction.connection(shapes)
    if momenta:
        twist_coefficients = np.concatenate([twist_coefficients, reduction.gamma(shapes)], axis=-1)
    twist_lines = [
        _format_equation(f"D·{name}", twist_coefficients[..., k, :] * determinant[..., None], speeds + momenta, joints)
        for k, name in enumerate(_TWIST)
    ]
    determinant_text = _format_polynomial(determinant, joints, np.abs(determinant).max())
    if all(twist_lines) and determinant_text:
        lines += [f"D = {determinant_text}", *twist_lines]
        if len(momenta) == 1:
            lines.append(_format_momentum_equation(reduction, shapes, determinant, speeds))
    return [line for line in lines if line]


def _format_momentum_equation(reduction: Reduction, shapes: Array, determinant: Array, speeds: Sequence[str]) -> str:
    """The equation of a single momentum, D·ṗ as a quadratic form in the joint speeds and p."""
    rr, pr, pp = (part[..., 0, :, :] for part in reduction.sigma(shapes))
    terms = {}
    for i, j in combinations_with_replacement(range(len(speeds)), 2):
        terms[f"{speeds[i]}·{speeds[j]}"] = rr[..., i, j] / (2 if i == j else 1)
    for i, speed in enumerate(speeds):
        terms[f"p·{speed}"] = pr[..., 0, i]
    terms["p²"] = pp[..., 0, 0] / 2
    coefficients = np.stack(list(terms.values()), axis=-1) * determinant[..., None]
    return _format_equation("D·p′", coefficients, list(terms), reduction.joints)


def _grid_offset(joint: int) -> float:
    """An angle that keeps the grid off the singular shapes."""
    return 0.05 + 0.06 * joint


def _format_equation(left_side: str, coefficients: Array, factors: Sequence[str], joints: Sequence[str]) -> str:
    """Write `left_side` = Σ coefficient·factor, or return "" if a coefficient has too many terms."""
    scale = np.abs(coefficients).max()
    if not scale > 1e-14:
        scale = 1.0
    texts = [_format_polynomial(coefficients[..., k], joints, scale) for k in range(len(factors))]
    if not all(texts):
        return ""
    products = [f"({text})·{factor}" for text, factor in zip(texts, factors, strict=True) if text != "0"]
    separator = f"\n{' ' * len(left_side)} + "
    return f"{left_side} = {separator.join(products) or '0'}"


def _format_polynomial(values: Array, joints: Sequence[str], scale: float) -> str:
    """Write the trigonometric polynomial with these values on the grid, or return "" if it has too many terms.

    Terms below 1e-9 of `scale` are dropped.
    """
    spectrum = np.fft.fftn(values) / values.size
    frequencies = [
        tuple(int(k) for k in (index + _GRID_SIZE // 2) % _GRID_SIZE - _GRID_SIZE // 2)
        for index in np.argwhere(np.abs(spectrum) > 1e-9 * scale)
    ]
    # The spectrum of real values is symmetric, so one of each pair of opposite frequencies is enough.
    frequencies = [frequency for frequency in frequencies if frequency >= (0,) * len(joints)]
    terms = []
    for frequency in sorted(frequencies, key=lambda multiples: sum(map(abs, multiples))):
        phase = sum(k * _grid_offset(joint) for joint, k in enumerate(frequency))
        amplitude = spectrum[frequency] * np.exp(-1j * phase)
        if any(frequency):
            angle = _format_sum([(k, name) for k, name in zip(frequency, joints, strict=True) if k])
            terms += [(2 * amplitude.real, f"cos({angle})"), (-2 * amplitude.imag, f"sin({angle})")]
        else:
            terms.append((amplitude.real, ""))
    terms = [(coefficient, name) for coefficient, name in terms if abs(coefficient) > 1e-9 * scale]
    return _format_sum(terms) if len(terms) <= _MAX_TERMS else ""


def _format_sum(terms: Sequence[tuple[float, str]]) -> str:
    """Write a sum of (coefficient, name) terms, such as "2·a − b + 0.5". An empty name stands for a constant."""
    text = ""
    for coefficient, name in terms:
        if text:
            text += " − " if coefficient < 0 else " + "
        elif coefficient < 0:
            text += "−"
        magnitude = f"{abs(coefficient):.6g}"
        text += f"{magnitude}·{name}".removeprefix("1·") if name else magnitude
    return text or "0"
