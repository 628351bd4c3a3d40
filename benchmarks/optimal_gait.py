"""The Purcell swimmer's best stroke, against SciPy with finite differences over solve_ivp."""

import time
from functools import lru_cache

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import linkwright as lw
from benchmarks.measure import Row, best_times, forget_equations

ORDER, BEST = 7, 0.31059672
K = np.arange(1, ORDER + 1)


def body_velocity(shape: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """Resistive force theory for three unit rods, written by hand."""
    drag = np.zeros((5, 5))
    for side, angle, column in ((0, 0.0, 3), (-1, -shape[0], 3), (1, shape[1], 4)):
        c, s = np.cos(angle), np.sin(angle)
        rows = np.array([[c, s, side * s / 2, 0, 0], [-s, c, side * (c + 1) / 2, 0, 0], [0, 0, 1, 0, 0]])
        rows[1:, column] = abs(side) / 2, side
        drag += rows.T * (1, 2, 1 / 6) @ rows
    return np.linalg.solve(drag[:3, :3], -drag[:3, 3:] @ speed)


def with_scipy() -> float:
    @lru_cache(maxsize=128)
    def pose(point: tuple[float, ...]) -> np.ndarray:
        offset, cos, sin = np.split(np.reshape(point, (-1, 2)), [1, 1 + ORDER])

        def rate(t: float, g: np.ndarray) -> list[float]:
            c, s = np.cos(K * t), np.sin(K * t)
            x, y, spin = body_velocity(offset[0] + c @ cos + s @ sin, K * c @ sin - K * s @ cos)
            return [x * np.cos(g[2]) - y * np.sin(g[2]), x * np.sin(g[2]) + y * np.cos(g[2]), spin]

        return solve_ivp(rate, (0, 2 * np.pi), np.zeros(3), "DOP853", rtol=1e-8, atol=1e-10).y[:, -1]

    phases = np.outer(np.linspace(0, 2 * np.pi, 180), K)
    waves = np.kron(np.column_stack([np.ones(180), np.cos(phases), np.sin(phases)]), np.eye(2))
    start = np.zeros((2 * ORDER + 1, 2))
    start[1, 0] = start[1 + ORDER, 1] = 1
    rules = [
        {"type": "eq", "fun": lambda x: pose(tuple(x))[2]},
        {
            "type": "ineq",
            "fun": lambda x: 2 - np.r_[waves @ x, -waves @ x],
            "jac": lambda x: np.vstack([-waves, waves]),
        },
    ]
    options = {"ftol": 1e-8, "eps": 1e-6, "maxiter": 300}
    found = minimize(
        lambda x: -np.hypot(*pose(tuple(x))[:2]), start.ravel(), method="SLSQP", constraints=rules, options=options
    )
    return -found.fun


def rows() -> list[Row]:
    def ours() -> None:
        forget_equations()
        assert abs(lw.optimize(lw.load("purcell-swimmer"), "distance", ORDER).objective - BEST) < 1e-5

    (mine,), began = best_times(ours, rounds=3), time.process_time()
    assert abs((reached := with_scipy()) - BEST) < 1e-4, reached
    theirs, long = time.process_time() - began, lw.load("n-link-swimmer", {"parameters.links": 10})
    (ten,) = best_times(lambda: lw.optimize(long, "efficiency", 3), rounds=1)

    def in_modes() -> None:
        forget_equations()
        lw.optimize(lw.load("serpenoid-swimmer", {"parameters.links": 30}), "efficiency", 3)

    (thirty,) = best_times(in_modes, rounds=1)
    return [
        Row("Purcell optimum at order 7 / SciPy", mine, theirs, "s", "at most 0.05, and 3 s"),
        Row("Ten-link swimmer / the same SciPy run", ten, theirs, "s", "under a minute"),
        Row("Thirty links in two modes / the same SciPy run", thirty, theirs, "s", "under 10 s"),
    ]
