"""Eigenvalues of a state matrix, with those that are zero by symmetry exactly zero.

Position and heading give chains of zero eigenvalues. Rounding by ε splits a chain of n into values of size ε^(1/n),
which would look like a slow instability.
"""

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array

_SINGULAR_BELOW = 2e-14  # of the largest singular value


def eigenvalues(matrix: Array) -> NDArray[np.complex128]:
    """Return the eigenvalues by falling real part, from each group of states that all depend on each other."""
    from scipy.linalg.lapack import dgebal
    from scipy.sparse.csgraph import connected_components

    values: list[complex] = []
    count, groups = connected_components(matrix != 0, connection="strong")
    for group in range(count):
        block, *_ = dgebal(matrix[np.ix_(groups == group, groups == group)], scale=True)  # balances rows and columns
        values += _deflated_eigenvalues(block)
    return np.array(sorted(values, key=lambda value: (-value.real, -value.imag)), dtype=complex) + 0.0


def _deflated_eigenvalues(block: Array) -> list[complex]:
    """Split off null vectors until there are none, which finds the symmetries that move several states at once."""
    count = len(block)
    norm = np.linalg.norm(block, 2)
    while len(block):
        _, singular_values, right = np.linalg.svd(block)
        kept = right[singular_values > _SINGULAR_BELOW * norm]
        if len(kept) == len(block):
            break
        block = kept @ block @ kept.T
    values = np.linalg.eigvals(block).astype(complex)
    values.real[np.abs(values.real) < _SINGULAR_BELOW * norm] = 0.0
    return values.tolist() + [0j] * (count - len(block))
