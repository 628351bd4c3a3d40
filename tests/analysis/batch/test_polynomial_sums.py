"""The closed-form sum of |polynomial| equals the sum over its samples."""

import casadi as ca
import numpy as np
from numpy.polynomial import polynomial

from linkwright.analysis.batch.polynomial_sums import AbsoluteSums
from linkwright.core.native.program import Machine, Program
from linkwright.core.native.statements import Assign, Routine, While


def test_sums_of_polynomials_with_any_roots():
    random = np.random.default_rng(0)
    roots = [random.uniform(-1.2, 1.2, count) for count in range(9) for _ in range(6)]
    roots += [[0.3, 0.3], [0.3, 0.3001], [-1, 1], [0, 0, 0]]
    rows = [np.zeros(9), *(np.pad(polynomial.polyfromroots(each), (0, 8 - len(each))) for each in roots)]
    rows = np.array(rows) * 10 ** random.uniform(-30, 30, (len(rows), 1))
    counts = random.choice([10, 11, 57, 3001], len(rows))

    sums = AbsoluteSums(1, 9)
    coefficients, samples, total = ca.SX.sym("c", 1, 9), ca.SX.sym("n"), ca.SX.sym("total")
    body = [Assign((total, 0)), sums.begin(coefficients, samples, 1), While(sums.is_summing, [sums.stride(total, 1)])]
    routine = Routine(body, ca.vertcat(coefficients.T, samples), total)
    program = Program([routine.inputs, total, *sums.symbols], [routine], in_lanes=True)
    (found,) = Machine(program).run(routine, np.vstack([rows.T, counts]))
    expected = [
        np.abs(polynomial.polyval(np.linspace(-1, 1, n)[:-1], row)).sum() for row, n in zip(rows, counts, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-11)
