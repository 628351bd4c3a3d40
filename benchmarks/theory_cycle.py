"""The two-link snake's theory and cross-check, against Kane's equations in SymPy under lambdify and solve_ivp."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from scipy.integrate import solve_ivp
from sympy.core.cache import clear_cache
from sympy.physics import mechanics

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright.mechanics import model
from linkwright.theory.planarity import reduce_to_plane
from linkwright.theory.rollout import Rollout

EXACT = np.array([-0.1804370572, -0.0340946506, 0.1247538368])
L, R, AMPLITUDE = 0.162, 0.486, 0.698


def derive_with_sympy() -> Callable[..., Any]:
    """The rate of (x, y, θ, forward speed), with the sideways speed and the spin eliminated by the wheels."""
    clear_cache()
    x, y, theta, forward, left, spin = mechanics.dynamicsymbols("x y theta u v w")
    t = mechanics.dynamicsymbols._t
    ground = mechanics.ReferenceFrame("N")
    first = ground.orientnew("A", "Axis", (theta, ground.z))
    first.set_ang_vel(ground, spin * ground.z)
    second = first.orientnew("B", "Axis", (AMPLITUDE * sp.sin(t), ground.z))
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
    return sp.lambdify([t, [x, y, theta, forward]], list(rate), "math", cse=True)


def loosest(cycle: Callable[[float], np.ndarray]) -> float:
    """The loosest power of ten at which an integrator ends within 1e-8 of the exact pose."""
    return next(10.0**-k for k in range(5, 14) if np.abs(cycle(10.0**-k) - EXACT).max() < 1e-8)


def rows() -> list[Row]:
    scenario, rate = lw.load("two-link-snake"), derive_with_sympy()
    symbolic, values = model.model_of(scenario.plant)
    equations, gait = reduce_to_plane(scenario, symbolic, values).equations, scenario.drive.gait
    start = model.pack_state(scenario.robot, scenario.start)
    rollout = Rollout(equations, gait.form, values)

    def ours(tolerance: float) -> np.ndarray:
        rollout.restart(start, tolerance)
        rollout.advance(gait.pieces[0], scenario.duration)
        return np.array([*rollout.state[:2], np.arctan2(rollout.state[4], rollout.state[3])])

    def peer(tolerance: float, rate: Callable[..., Any] = rate) -> np.ndarray:
        return solve_ivp(rate, (0, 2 * np.pi), np.zeros(4), "DOP853", rtol=tolerance, atol=tolerance).y[:3, -1]

    def check_from_nothing() -> None:
        model.derive.cache_clear()
        assert lw.check(scenario).verdict == "agree"

    mine, theirs = loosest(ours), loosest(peer)
    cycles = best_times(lambda: ours(mine), lambda: peer(theirs), rounds=200)
    whole = best_times(check_from_nothing, lambda: peer(theirs, derive_with_sympy()))
    return [
        Row("Theory cycle to 1e-8 / SymPy", *(1000 * time for time in cycles), "ms", "at most 0.125"),
        Row("Whole cross-check / SymPy deriving and integrating", *whole, "s", "below 1"),
    ]
