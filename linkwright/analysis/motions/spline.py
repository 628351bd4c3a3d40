"""The splines among which a motion is sought: those that a "spline" controller can follow."""

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, CubicHermiteSpline

from linkwright.analysis.motions.task import MotionTask
from linkwright.controllers.paths import not_a_knot
from linkwright.core.arrays import Array

_NUDGE = 0.01  # of the longest move of a joint


class MotionSpline:
    """A B-spline on even knots for each joint, as an affine function of a vector of unknowns.

    The unknowns are the coefficients that the task leaves open, in units of each joint's size. A B-spline stays
    between its least and its greatest coefficient, so bounds on them keep the joints within their ranges at all times.
    """

    def __init__(self, task: MotionTask) -> None:
        options = task.options
        degree = options.degree
        self.knots = np.linspace(0, task.scenario.duration, options.intervals + 1)
        """The times at which the polynomials meet, in s."""
        if task.rests.all():
            repeats = (degree + 1) // 2  # so many equal coefficients at an end bring the spline to rest there
            distinct = (np.arange(options.intervals + degree) - repeats + 1).clip(0, options.intervals)
            self._basis = BSpline(np.pad(self.knots, degree, "edge"), np.eye(len(self.knots))[distinct], degree)
            abscissae = self.knots
        else:
            self._basis = BSpline(not_a_knot(self.knots, degree), np.eye(len(self.knots)), degree)
            abscissae = np.convolve(self._basis.t[1:-1], np.ones(degree), "valid") / degree  # Greville's

        is_unknown = np.tile(~task.is_locked & (task.lower < task.upper), (len(self.knots), 1))
        is_unknown[0] = False
        is_unknown[-1] = task.is_end_free
        guess = _first_guess(task, abscissae / self.knots[-1])
        self._known = np.where(is_unknown, 0.0, guess).ravel()
        sizes = np.tile(task.sizes, len(self.knots))
        self._from_unknowns = sparse.diags_array(sizes).tocsc()[:, is_unknown.ravel()]
        self._joints = len(task.sizes)
        self.joint_of = np.nonzero(is_unknown)[1]
        """The index of the joint that each unknown belongs to."""
        self.guess = (guess / task.sizes)[is_unknown]
        """The unknowns of a smooth motion from the start to the end."""
        self.lower = (task.lower / task.sizes)[self.joint_of]
        self.upper = (task.upper / task.sizes)[self.joint_of]

    def state_map(self, times: Array) -> tuple[sparse.csc_matrix, Array]:
        """Return the matrix and the offset that give the raveled `states` from the unknowns."""
        matrix = sparse.kron(self._rows(times), sparse.eye(self._joints), "csc")
        return sparse.csc_matrix(matrix @ self._from_unknowns), matrix @ self._known

    def states(self, unknowns: Array, times: Array) -> Array:
        """Return a row of positions, speeds and accelerations for each time. Beyond its ends the motion is at rest."""
        coefficients = (self._from_unknowns @ unknowns + self._known).reshape(-1, self._joints)
        return (self._rows(times) @ coefficients).reshape(len(times), -1)

    def _rows(self, times: Array) -> Array:
        within = times.clip(0, self.knots[-1])
        rows = np.stack([self._basis(within, order) for order in range(3)], axis=1)
        rows[within != times, 1:] = 0
        return rows.reshape(-1, len(self.knots))


def _first_guess(task: MotionTask, phases: Array) -> Array:
    """Return coefficients that lead smoothly from the start to the end, and near `via` halfway."""
    move = task.end - task.start
    slopes = [move, move] if task.options.periodic else task.speeds * task.scenario.duration
    guess = CubicHermiteSpline([0, 1], [task.start, task.end], slopes)(phases)
    guess[[0, -1]] = task.start, task.end
    bump = (4 * phases * (1 - phases)) ** 2
    # A motion in a plane of symmetry can be a saddle point, which the search would never leave.
    travel = (task.travel / task.sizes).max()
    nudges = _NUDGE * travel * task.sizes * np.cos(np.arange(len(task.sizes))) * ~task.is_locked
    guess += np.outer(bump, nudges)
    for name, position in task.options.via.items():
        index = task.scenario.robot.independent.index(name)
        guess[:, index] += (position - (task.start + task.end)[index] / 2) * bump
    return guess.clip(task.lower, task.upper)
