"""The nonlinear programme of a motion at a set of sample times, and its solution by IPOPT.

Its variables are the spline's unknowns, a bound on the cost of each joint's work at each quadrature point, one
shortfall by which every limit may be missed, and a bound on `Ends.restoring_estimate`. Each sample depends on the
unknowns only through its own state, which is linear in them. So the derivatives are taken once for a single sample, and
put together by sparse products.
"""

from collections.abc import Callable
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from linkwright.analysis.motions.ends import Ends
from linkwright.analysis.motions.instant import Instant
from linkwright.analysis.motions.spline import MotionSpline
from linkwright.analysis.motions.task import REACHED, MotionTask
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function

PADDING = 5e-3
"""The margin that is asked for at the samples beyond the reserve, so that the reserve is kept between them too."""

_SMOOTHING = 0.02  # of the typical speed; see `Instant.smoothing`
_IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "max_iter": 500,
    "tol": 1e-5,
    "acceptable_tol": 1e-4,
    "mu_init": 1e-4,
    "mu_target": 1e-6,  # what is left of the barrier rounds the corners of |power|, which would take long to settle
    "mumps_pivot_order": 0,  # approximate minimum degree
}


class Weights(NamedTuple):
    """The factors of the three terms of the objective."""

    energy: float
    """Of the energy, in units of the programme's `energy_unit`."""
    roughness: float
    """Of the mean of the squared accelerations, in joint sizes for each squared duration."""
    shortfall: float
    """Of the share by which the limits are missed. If it is zero, they may not be."""


class Solution(NamedTuple):
    """Where IPOPT stopped."""

    unknowns: Array
    energy: float
    """In J, as the quadrature has it."""
    shortfall: float
    limit_multipliers: Array
    """How much each limit holds the objective back at each sample, of shape (samples, limits)."""
    range_multipliers: Array
    """The same for the bounds of each unknown."""
    status: str
    converged: bool
    iterations: int


class MotionProgram:
    """The parts of the programme that do not depend on the sample times."""

    def __init__(self, task: MotionTask, spline: MotionSpline, instant: Instant, ends: Ends) -> None:
        self._task = task
        self._spline = spline
        self._costs = instant.costs.numel()
        duration = task.scenario.duration
        level = task.options.reserve + PADDING
        travel = max(float((task.travel / task.sizes).max()), 1e-3)
        roughness = ca.sumsqr(instant.state[-len(task.sizes) :] * duration**2 / task.sizes)
        rooms = [limit.room - level * limit.whole for limit in instant.limits]
        outputs = ca.vertcat(instant.heat, roughness, ca.vec(instant.costs), *rooms)
        outputs = ca.cse(ca.substitute(outputs, instant.smoothing, _SMOOTHING * travel / duration))
        self._sample = _Derivatives.of(outputs, instant.state)
        self._ends = _Derivatives.of(ca.vertcat(ends.restoring_estimate, ends.misses), ends.states)

    def solver(
        self, times: Array, imposed: NDArray[np.bool_], quadrature: Array, energy_unit: float
    ) -> Callable[[Array, Weights], Solution]:
        """Return a function that solves the programme from a guess at the unknowns.

        Args:
            times: The sample times, in s.
            imposed: Which limits are imposed at which of them, of shape (samples, limits).
            quadrature: The weights with which the first of those times integrate over the motion, which sum to 1.
            energy_unit: An energy of the order of the optimum's, in J.
        """
        spline = self._spline
        per_watt = self._task.scenario.duration / energy_unit
        unknowns = ca.MX.sym("unknowns", len(spline.guess))
        bounds = ca.MX.sym("cost", len(quadrature) * self._costs // 2)
        shortfall = ca.MX.sym("shortfall")
        restoring = ca.MX.sym("restoring")
        weights = ca.MX.sym("weights", len(Weights._fields))
        for_energy, for_roughness, for_shortfall = ca.vertsplit(weights)
        samples = self._sample.at(unknowns, *spline.state_map(times))
        ends = self._ends.at(unknowns, *spline.state_map(spline.knots[[0, -1]]))

        # The objective and the constraints are linear in the samples' outputs and in the other variables.
        heat, roughness, costs, rooms = np.split(
            np.arange(samples.values.numel()).reshape(len(times), -1), np.cumsum([1, 1, self._costs]), axis=1
        )
        rooms = rooms[imposed]
        pick = sparse.eye(samples.values.numel(), format="csr")
        points = len(quadrature)
        mean_heat, mean_roughness = (ca.DM(quadrature @ pick[rows[:points, 0]]) for rows in (heat, roughness))
        of_samples = for_energy * per_watt * mean_heat + for_roughness * mean_roughness
        cost_weights = ca.DM(np.repeat(quadrature, self._costs // 2))
        cost_rows = per_watt * pick[costs[:points].ravel()]
        by_samples = _matrix(sparse.vstack([-cost_rows, pick[rooms]]))
        by_bounds = sparse.kron(sparse.eye(bounds.numel()), np.ones((2, 1)))
        misses = ends.values.numel() - 1
        by_ends = _matrix(sparse.diags(np.r_[-1 / energy_unit, np.ones(misses)]))
        by_others = _matrix(sparse.block_diag([by_bounds, np.ones((rooms.size, 1)), np.eye(1 + misses, 1)]))
        others = ca.vertcat(bounds, shortfall, restoring)

        variables = ca.vertcat(unknowns, others)
        objective = ca.dot(of_samples, samples.values) + for_energy * (ca.dot(cost_weights, bounds) + restoring)
        objective += for_shortfall * shortfall
        constraints = ca.vertcat(by_samples @ samples.values, by_ends @ ends.values) + by_others @ others
        inequalities = by_samples.size1()
        jacobian = ca.horzcat(ca.vertcat(by_samples @ samples.jacobian, by_ends @ ends.jacobian), by_others)
        factor = ca.MX.sym("factor")
        multipliers = ca.MX.sym("multipliers", constraints.numel())
        hessian = samples.hessian(factor * of_samples + by_samples.T @ multipliers[:inequalities, 0])
        hessian += ends.hessian(by_ends @ multipliers[inequalities:, 0])
        hessian = ca.diagcat(ca.triu(hessian), ca.MX(others.numel(), others.numel()))
        options = {
            "jac_g": ca.Function("jac_g", [variables, weights], [constraints, jacobian]),
            "hess_lag": ca.Function("hess_lag", [variables, weights, factor, multipliers], [hessian]),
            "no_nlp_grad": True,
            "calc_lam_p": False,
            "print_time": False,
            "show_eval_warnings": False,
            "ipopt": _IPOPT,
        }
        ipopt = ca.nlpsol("motion", "ipopt", {"x": variables, "p": weights, "f": objective, "g": constraints}, options)
        outputs_of = ca.Function("outputs", [unknowns], [samples.values, ends.values[0]])
        tolerances = np.full(misses, REACHED)

        def measure(guess: Array) -> tuple[Array, float, float]:
            """Return the least values that the other variables can have, the energy, and the shortfall."""
            outputs, estimate = (output.full().ravel() for output in outputs_of(guess))
            tightest = (cost_rows @ outputs).reshape(points, -1, 2).max(axis=2)
            least_restoring = max(estimate[0] / energy_unit, 0)
            energy = least_restoring + quadrature @ (tightest.sum(axis=1) + per_watt * outputs[heat[:points, 0]])
            missed = -float(outputs[rooms].min(initial=0))
            return np.r_[tightest.ravel(), missed, least_restoring], float(energy_unit * energy), missed

        def solve(guess: Array, chosen: Weights) -> Solution:
            unbounded = np.full(bounds.numel(), np.inf)
            result = ipopt(
                x0=np.r_[guess, measure(guess)[0]],
                p=chosen,
                lbx=np.r_[spline.lower, -unbounded, 0, 0],
                ubx=np.r_[spline.upper, unbounded, np.inf if chosen.shortfall else 0, np.inf],
                lbg=np.r_[np.zeros(inequalities + 1), -tolerances],
                ubg=np.r_[np.full(inequalities + 1, np.inf), tolerances],
            )
            found, of_bounds, of_rows = (result[key].full().ravel() for key in ("x", "lam_x", "lam_g"))
            found = found[: len(guess)].clip(spline.lower, spline.upper)
            of_limits = np.zeros(imposed.shape)
            of_limits[imposed] = -of_rows[inequalities - rooms.size : inequalities]
            stats = ipopt.stats()
            outcome = stats["return_status"], stats["success"], stats["iter_count"]
            return Solution(found, *measure(found)[1:], of_limits, np.abs(of_bounds[: len(guess)]), *outcome)

        return solve


class _Sampled(NamedTuple):
    """A function of the state at many samples, with its derivatives with respect to the unknowns."""

    values: ca.MX
    jacobian: ca.MX
    hessian: Callable[[ca.MX], ca.MX]
    """Gives the Hessian of a weighted sum of `values`, from the weights."""


class _Derivatives(NamedTuple):
    """A function of one sample's state, its Jacobian, and the Hessian of a weighted sum of its outputs."""

    value: ca.Function
    jacobian: ca.Function
    hessian: ca.Function

    @staticmethod
    def of(outputs: ca.SX, state: ca.SX) -> "_Derivatives":
        weights = ca.SX.sym("weights", outputs.numel())
        hessian, _ = ca.hessian(ca.dot(weights, outputs), state)
        return _Derivatives(
            compile_function("value", [state], [outputs]),
            ca.Function("jacobian", [state], [ca.jacobian(outputs, state)], {"cse": True}),
            ca.Function("hessian", [state, weights], [hessian], {"cse": True}),
        )

    def at(self, unknowns: ca.MX, matrix: sparse.csc_matrix, offset: Array) -> _Sampled:
        """Apply the chain rule, for states that are `matrix @ unknowns + offset`."""
        count = len(offset) // self.value.numel_in(0)
        slopes = _matrix(matrix)
        states = ca.reshape(slopes @ unknowns + offset, -1, count)

        def blocks(function: ca.Function, *arguments: ca.MX) -> ca.MX:
            side_by_side = function.map(count)(states, *arguments)
            return ca.sparsity_cast(side_by_side, ca.diagcat(*[function.sparsity_out(0)] * count))

        def hessian(weights: ca.MX) -> ca.MX:
            weights = ca.reshape(weights, self.value.numel_out(0), count)
            return slopes.T @ (blocks(self.hessian, weights) @ slopes)

        return _Sampled(ca.vec(self.value.map(count)(states)), blocks(self.jacobian) @ slopes, hessian)


def _matrix(matrix: sparse.spmatrix) -> ca.DM:
    compressed = sparse.csc_matrix(matrix)
    compressed.eliminate_zeros()
    compressed.sort_indices()
    return ca.DM(compressed)
