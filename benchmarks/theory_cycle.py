"""The two-link snake's `predict`, `predict_batch` and `check`, against SymPy's Kane equations under solve_ivp."""

import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from scipy.integrate import solve_ivp
from sympy.core.cache import clear_cache
from sympy.physics import mechanics

import linkwright as lw
from benchmarks.measure import Row, best_times, forget_equations, in_fresh_process

EXACT = np.array([-0.1804370572, -0.0340946506, 0.1247538368])
L, R, AMPLITUDE = 0.162, 0.486, 0.698
GAITS = 100_000
_PEERS_GAITS = 200  # its time for the rest is scaled from these

# One cycle of each gait, at the default sampling. It prints the wall time with deriving and compiling, and some poses.
_BATCH = """
import json, sys, time
import numpy as np, scipy.integrate
from linkwright import load, predict_batch

amplitudes, omegas = np.load(sys.argv[1])
began = time.perf_counter()
vary = {"controller.amplitude": amplitudes, "controller.omega": omegas, "duration": 2 * np.pi / omegas}
batch = predict_batch(load("two-link-snake"), vary, tolerance=float(sys.argv[2]))
seconds = time.perf_counter() - began
assert (batch.status == "ok").all()
print(json.dumps([seconds, batch.planar[: int(sys.argv[3])].tolist()]))
"""


def derive_with_sympy() -> Callable[..., Any]:
    """The rate of (x, y, θ, forward speed), with the sideways speed and the spin eliminated by the wheels."""
    clear_cache()
    x, y, theta, forward, left, spin = mechanics.dynamicsymbols("x y theta u v w")
    t = mechanics.dynamicsymbols._t
    amplitude, omega = sp.symbols("amplitude omega")
    ground = mechanics.ReferenceFrame("N")
    first = ground.orientnew("A", "Axis", (theta, ground.z))
    first.set_ang_vel(ground, spin * ground.z)
    second = first.orientnew("B", "Axis", (amplitude * sp.sin(omega * t), ground.z))
    centre = mechanics.Point("c1")
    centre.set_vel(ground, forward * first.x + left * first.y)
    hinge = centre.locatenew("hinge", L / 2 * first.x)
    hinge.v2pt_theory(centre, ground, first)
    other = hinge.locatenew("c2", R / 2 * second.x)
    other.v2pt_theory(hinge, ground, second)
    bodies = [
        mechanics.RigidBody("link", point, frame, mass, (mechanics.inertia(frame, 0, 0, inertia), point))
        for point, frame, mass, inertia in ((centre, first, 0.0526, 0.01022), (other, second, 0.07488, 0.0199))
    ]
    rates = [centre.vel(ground).dot(ground.x), centre.vel(ground).dot(ground.y), spin]
    wheels = sp.Matrix([left, other.vel(ground).dot(second.y)])
    kinematics = [q.diff() - rate for q, rate in zip((x, y, theta), rates, strict=True)]
    kane = mechanics.KanesMethod(
        ground, [x, y, theta], [forward], kinematics, u_dependent=[left, spin], velocity_constraints=wheels
    )
    kane.kanes_equations(bodies, [])
    dependent = sp.Matrix([left, spin])
    solved = wheels.jacobian(dependent).LUsolve(-mechanics.msubs(wheels, {left: 0, spin: 0}))
    rate = sp.Matrix([*rates, kane.mass_matrix.LUsolve(kane.forcing)[0]])
    rate = mechanics.msubs(rate, dict(zip(dependent, solved, strict=True)))
    return sp.lambdify([t, [x, y, theta, forward], amplitude, omega], list(rate), "math", cse=True)


def sympy_cycle(
    rate: Callable[..., Any], tolerance: float, amplitude: float = AMPLITUDE, omega: float = 1.0
) -> np.ndarray:
    """The pose after one cycle."""
    span = 0, 2 * np.pi / omega
    return solve_ivp(rate, span, np.zeros(4), "DOP853", args=(amplitude, omega), rtol=tolerance, atol=tolerance).y[
        :3, -1
    ]


def loosest(poses: Callable[[float], np.ndarray], exact: np.ndarray, error: float) -> float:
    """The loosest power of ten at which an integrator ends within `error` of the exact poses."""
    return next(10.0**-k for k in range(6, 14) if np.abs(poses(10.0**-k) - exact).max() < error)


def _predict_rows(rate: Callable[..., Any]) -> list[Row]:
    sparse = lw.load("two-link-snake", {"engine.time_step": 0.126})
    exact = sympy_cycle(rate, 3e-14)
    assert np.abs(exact - EXACT).max() < 1e-10
    our_error = np.abs(lw.predict(sparse).planar[-1] - exact).max()
    equal, loose = (loosest(lambda each: sympy_cycle(rate, each), exact, error) for error in (our_error, 1e-8))
    ours, loaded, at_equal, at_loose = 1000 * np.array(
        best_times(
            lambda: lw.predict(sparse),
            lambda: lw.predict(lw.load(sparse, {"controller.amplitude": [AMPLITUDE]})),
            lambda: sympy_cycle(rate, equal),
            lambda: sympy_cycle(rate, loose),
            rounds=300,
        )
    )
    return [
        Row(f"predict at 50 samples / SymPy, both to {our_error:.0e}", ours, at_equal, "ms", "at most 0.125"),
        Row("The same / SymPy to 1e-8 only", ours, at_loose, "ms", "none"),
        Row("The same with loading a gait / SymPy at equal accuracy", loaded, at_equal, "ms", "none"),
    ]


def _batch_rows(rate: Callable[..., Any]) -> list[Row]:
    gaits = np.random.default_rng(0).uniform((0.1, 0.5), (1.0, 1.5), (GAITS, 2))

    def peer(tolerance: float) -> np.ndarray:
        return np.array([sympy_cycle(rate, tolerance, *gait) for gait in gaits[:_PEERS_GAITS].tolist()])

    exact = peer(1e-13)
    tolerance = loosest(peer, exact, 1e-8)
    cold, cached, looped = [], [], []
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, gaits.T)
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                for times in (cold, cached):
                    seconds, poses = in_fresh_process(_BATCH, file.name, 1e-9, _PEERS_GAITS, cache=cache)
                    assert np.abs(poses - exact).max() < 1e-8
                    times.append(seconds)
            began = time.perf_counter()
            peer(tolerance)
            looped.append((time.perf_counter() - began) * GAITS / _PEERS_GAITS)
    name = f"predict_batch of {GAITS:,} gaits to 1e-8, compiling included / a loop over SymPy"
    return [
        Row(name, min(cold), min(looped), "s", "at most 0.0033"),
        Row("The same with its code on disk", min(cached), min(looped), "s", "none"),
    ]


def _check_row() -> Row:
    scenario = lw.load("two-link-snake")

    def check_from_nothing() -> None:
        forget_equations()
        assert lw.check(scenario).verdict == "agree"

    times = best_times(check_from_nothing, lambda: sympy_cycle(derive_with_sympy(), 1e-9))
    return Row("Whole cross-check / SymPy deriving and integrating", *times, "s", "at most 0.5")


def rows() -> list[Row]:
    rate = derive_with_sympy()
    return [_check_row(), *_predict_rows(rate), *_batch_rows(rate)]
