"""Integration of smooth functions from their values at fixed nodes."""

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
