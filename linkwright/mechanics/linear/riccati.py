"""The gain of a discrete-time linear-quadratic regulator, for a model that need not be fully controllable."""

from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.mechanics.linear.spectrum import eigenvalues

_OUT_OF_REACH = 1e-8  # how weakly the inputs act on a direction that counts as uncontrollable
_UNSTABLE_ABOVE = 1e-7
_DECAYING_BELOW = 1e-3


def controllable_basis(A: Array, B: Array) -> Array:
    """Return orthonormal columns that span the states which the inputs can reach. The model must be scaled."""
    basis = np.zeros((len(A), 0))
    newest = B
    threshold = _OUT_OF_REACH
    while newest.size and basis.shape[1] < len(A):
        for _ in range(2):  # the second pass removes the first one's rounding
            newest = newest - basis @ (basis.T @ newest)
        left, singular_values, _ = np.linalg.svd(newest, full_matrices=False)
        found = left[:, singular_values > threshold]
        basis = np.hstack([basis, found])
        newest = A @ found
        threshold = max(_OUT_OF_REACH, 1e-12 * np.abs(A).max())
    return basis


def lasting_errors(A: Array, reached: Array) -> list[int]:
    """Return the states that take part in modes which lie outside the `controllable_basis` and do not decay."""
    from scipy.linalg import null_space, schur

    beyond = null_space(reached.T) if reached.size else np.eye(len(A))
    if not beyond.size:
        return []
    _, modes, count = schur(beyond.T @ A.T @ beyond, sort=lambda real, imaginary: real > -_DECAYING_BELOW)
    return np.flatnonzero(np.linalg.norm(beyond @ modes[:, :count], axis=1) > 0.1).tolist()


def require_stabilisable(A: Array, B: Array, names: Sequence[str], rate: float) -> None:
    """Refuse a scaled model, whose unit of time is 1/`rate`, if an unstable mode is out of its inputs' reach."""
    for value in eigenvalues(A):
        if value.real < _UNSTABLE_ABOVE:
            return
        left, singular_values, _ = np.linalg.svd(np.hstack([A - value * np.eye(len(A)), B]))
        if singular_values[-1] < _OUT_OF_REACH:
            shares = np.abs(left[:, -1])
            involved = ", ".join(name for name, share in zip(names, shares, strict=True) if share > 0.2 * shares.max())
            raise InputError(
                f"joints: their efforts cannot control the unstable mode of {involved}, which grows at "
                f"{value.real * rate:.3g} 1/s; drive a joint that acts on it, or change the target"
            )


def discrete_gain(A: Array, B: Array, state_weights: Array, input_weights: Array, period: float) -> Array:
    """Return K such that u = −K·x, held over each period, minimises the sum of the weighted squares at the samples.

    States that the inputs cannot reach are left alone. The model must be scaled.
    """
    from scipy.linalg import expm, solve_discrete_are

    basis = controllable_basis(A, B)
    count, inputs = basis.shape[1], B.shape[1]
    if not count:
        return np.zeros((inputs, len(A)))
    generator = np.vstack([basis.T @ np.hstack([A @ basis, B]), np.zeros((inputs, count + inputs))])
    transition, response = np.hsplit(expm(generator * period)[:count], [count])
    largest = input_weights.max()
    effort_cost = np.diag(input_weights / largest)
    state_cost = basis.T * (state_weights / largest) @ basis
    try:
        cost = solve_discrete_are(transition, response, state_cost, effort_cost, balanced=False)
        gain = np.linalg.solve(effort_cost + response.T @ cost @ response, response.T @ cost @ transition)
        if np.abs(np.linalg.eigvals(transition - response @ gain)).max() < 1:
            return gain @ basis.T
    except (np.linalg.LinAlgError, ValueError):
        pass
    raise InputError(
        "state_weights: no stabilising gain was found; give every state that does not settle by itself a weight above "
        "zero, keep the weights within a few powers of ten of their defaults, or raise the rate"
    )
