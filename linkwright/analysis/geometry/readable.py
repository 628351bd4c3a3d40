"""The reduced equations of a small robot as text.

With hinges alone, each term is a trigonometric polynomial over a power of one determinant. A Fourier transform of its
values recovers the coefficients exactly.
"""

from collections.abc import Sequence

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Batched
from linkwright.theory.reduction import Reduction, symbols_of

_GRID, _LONGEST = 32, 16
_TWIST = ("ξx", "ξy", "ξθ")


def readable(reduction: Reduction) -> list[str]:
    """Lines of equations. Those too long to read are left out."""
    (model, values, plane, reduced), names = symbols_of(reduction), reduction.joints
    angles = np.meshgrid(*[2 * np.pi * np.arange(_GRID) / _GRID + _shift(k) for k in range(len(names))], indexing="ij")
    shapes, speeds = np.stack(angles, axis=-1), [f"{name}′" for name in names]
    momenta = ["p"] if reduction.momenta == 1 else [f"p{k + 1}" for k in range(reduction.momenta)]
    rows = Batched({"shape": reduced.shape}, ca.SX(reduced.rows), model.parameters, values)(shapes)
    determinant, axles = np.linalg.det(rows[..., :3]), plane.wheels.size1()
    lines = [
        _equation(side, rows[..., k, :], [*_TWIST, *speeds], names)
        for k, side in enumerate(["0"] * axles + (momenta or ["0"] * (3 - axles)))
    ]
    moves = np.concatenate([-reduction.connection(shapes), *([reduction.gamma(shapes)] if momenta else [])], axis=-1)
    solved = [
        _equation(f"D·{_TWIST[k]}", moves[..., k, :] * determinant[..., None], speeds + momenta, names)
        for k in range(3)
    ]
    if all(solved) and (text := _polynomial(determinant, names, np.abs(determinant).max())):
        lines += [f"D = {text}", *solved]
        if len(momenta) == 1:
            rr, pr, pp = (part[..., 0, :, :] for part in reduction.sigma(shapes))
            pairs = list(zip(*np.triu_indices(len(names)), strict=True))
            terms = [
                *(rr[..., i, j] / (1 + (i == j)) for i, j in pairs),
                *np.moveaxis(pr[..., 0, :], -1, 0),
                pp[..., 0, 0] / 2,
            ]
            factors = [*(f"{speeds[i]}·{speeds[j]}" for i, j in pairs), *(f"p·{speed}" for speed in speeds), "p²"]
            lines.append(_equation("D·p′", np.stack(terms, axis=-1) * determinant[..., None], factors, names))
    return [line for line in lines if line]


def _shift(joint: int) -> float:
    """Keeps the grid off the singular shapes."""
    return 0.05 + 0.06 * joint


def _equation(side: str, terms: Array, factors: Sequence[str], names: Sequence[str]) -> str:
    scale = np.abs(terms).max()
    texts = [_polynomial(terms[..., k], names, scale if scale > 1e-14 else 1.0) for k in range(len(factors))]
    parts = [f"({text})·{factor}" for text, factor in zip(texts, factors, strict=True) if text != "0"]
    return f"{side} = " + (f"\n{' ' * len(side)} + ".join(parts) or "0") if all(texts) else ""


def _polynomial(values: Array, names: Sequence[str], scale: float) -> str:
    """Empty if it has too many terms."""
    spectrum, terms = np.fft.fftn(values) / values.size, []
    indices = [
        tuple(int(k) for k in (index + _GRID // 2) % _GRID - _GRID // 2)
        for index in np.argwhere(np.abs(spectrum) > 1e-9 * scale)
    ]
    for index in sorted((index for index in indices if index >= (0,) * len(names)), key=lambda k: sum(map(abs, k))):
        amount = spectrum[index] * np.exp(-1j * sum(k * _shift(j) for j, k in enumerate(index))) * (1 + any(index))
        angle = _sum([(k, name) for k, name in zip(index, names, strict=True) if k])
        terms += (
            [(amount.real, f"cos({angle})"), (-amount.imag, f"sin({angle})")] if any(index) else [(amount.real, "")]
        )
    terms = [(amount, name) for amount, name in terms if abs(amount) > 1e-9 * scale]
    return _sum(terms) if len(terms) <= _LONGEST else ""


def _sum(terms: Sequence[tuple[float, str]]) -> str:
    texts = [
        ("− " if amount < 0 else "+ ") + f"{abs(amount):.6g}·{name}".removeprefix("1·" if name else "").rstrip("·")
        for amount, name in terms
    ]
    text = " ".join(texts)
    return ("−" if text.startswith("−") else "") + text[2:] if texts else "0"
