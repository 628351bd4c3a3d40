"""Integration of smooth functions from their values at fixed nodes, and of sampled signals."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from linkwright.core.arrays import Array


@lru_cache(maxsize=16)
def gauss_legendre(count: int) -> tuple[Array, Array, Array]:
    """Return `count` Gauss–Legendre nodes in [0, 1], their weights, and the matrix that integrates from 0 to each."""
    nodes, weights = legendre.leggauss(count)
    coefficients = (np.arange(count)[:, None] + 0.5) * legendre.legvander(nodes, count - 1).T * weights
    cumulative = legendre.legvander(nodes, count) @ legendre.legint(coefficients, lbnd=-1)
    return (nodes + 1) / 2, weights / 2, cumulative / 2


def peak(values: Array) -> float:
    """Return the maximum of a smooth function from its values at Gauss nodes, with a parabola at each crest."""
    before, here, after = values[:-2], values[1:-1], values[2:]  # the nodes are nearly even in the arc cosine of time
    bend = 2 * here - before - after
    is_crest = (here >= before) & (here >= after) & (bend > 0)
    crests = here[is_crest] + (after - before)[is_crest] ** 2 / (8 * bend[is_crest])
    return float(max(values.max(), crests.max(initial=-np.inf)))


def running_integral(values: Array, time: Array) -> Array:
    """Integrate samples, one in each row, from the first `time` to each, by the trapezoidal rule."""
    areas = (np.diff(time) * (values[1:] + values[:-1]).T / 2).T
    return np.concatenate([np.zeros_like(values[:1]), areas.cumsum(axis=0)])
