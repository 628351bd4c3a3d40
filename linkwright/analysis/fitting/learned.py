"""A connection from measurements alone: ξ = −A(r)·ṙ, with polynomials for A."""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.fitting.measured import Measured
from linkwright.analysis.geometry.polynomials import Polynomials
from linkwright.core import se2
from linkwright.core.arrays import Array

_MOST_TERMS = 400


class Learned:
    """Of the lowest degree that predicts the last quarter of the fitted samples nearly as well as any."""

    def __init__(self, data: Measured) -> None:
        times, count = data.times, data.cycles[data.fitted - 1].stop - 1
        self._middles, self._changes = (
            data.shape.curve((times[1:] + times[:-1]) / 2),
            np.diff(data.shape.curve(times), axis=0),
        )
        poses, joints = data.pose.curve(times), data.shapes.shape[1]
        self._twists = se2.log(se2.compose(se2.inverse(poses[:-1]), poses[1:]))
        errors, tested = [], slice(3 * count // 4, count)
        for degree in range(1 + Polynomials.most_degree(joints, min(_MOST_TERMS, count // 4) // joints or 1)):
            self._fit(degree, tested.start)
            errors.append(np.linalg.norm((self._predicted() - self._twists)[tested]))
        self.degree = int(np.argmax(errors <= 1.1 * np.min(errors)))
        self.partial = self._fit(1, count) < joints * (1 + joints)
        """Whether the strokes are too alike to tell what other directions would do."""
        self._fit(self.degree, count)

    def _fit(self, degree: int, count: int) -> int:
        """Returns how many terms the data decide."""
        self._basis = Polynomials(self._middles.min(axis=0), self._middles.max(axis=0), degree)
        rows = self._changes[:count, :, None] * self._basis(self._middles[:count])[:, None]
        weights, _, _, sizes = np.linalg.lstsq(rows.reshape(count, -1), -self._twists[:count], 1e-3)
        self._weights = weights.reshape(*rows.shape[1:], 3)
        return int(np.count_nonzero(sizes > 0.02 * sizes[0]))

    def _predicted(self) -> Array:
        return -np.einsum("kaj,kj->ka", self(self._middles), self._changes)

    def __call__(self, shape: ArrayLike) -> Array:
        return np.einsum("...t,jta->...aj", self._basis(np.asarray(shape, dtype=float)), self._weights)

    def poses(self) -> Array:
        """At the measured times, from the origin."""
        return se2.chain(se2.exp(self._predicted()))
