"""A local connection and a metric that the user supplies, in place of those derived from a robot file."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.geometry import tables
from linkwright.analysis.geometry.differences import derivative
from linkwright.analysis.geometry.gait_tables import closed_gait, extremes
from linkwright.analysis.geometry.integration import NotIntegrable, integrate_gait
from linkwright.analysis.geometry.shape_functions import ManyShapes, ShapeFunction
from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, errors_about, unknown
from linkwright.core.groups import GROUPS, GroupName
from linkwright.core.rotations import rotate
from linkwright.theory.reduction import Curvature

_SLACK = 1e-9  # how far a shape may lie beyond a limit, as a share of the joint's range
_ROUNDING = 1e-9  # the asymmetry of a metric that is put down to rounding
_ROUGH = 1e-2  # the disagreement of two finite differences at which a derivative is refused


class Connection:
    """Your own model of locomotion: the body velocity ξ = −A(r)·ṙ, and a metric for the cost of changing the shape r.

    Note the minus sign. If your formula is ξ = B(r)·ṙ, give A = −B. `analyze` plots the model, `displacement`
    integrates it, and `optimize` finds its best gait. ξ is in the body's own axes, in m/s and rad/s:

    - "SE(2)": forward, to the left, and the rate of turn (vx, vy, ω).
    - "SO(3)": the angular velocity (ωx, ωy, ωz).
    - "SE(3)": the linear and then the angular velocity (vx, vy, vz, ωx, ωy, ωz).

    The methods take shapes with any leading axes, written "..." here, which their results keep. They raise `InputError`
    for a shape outside `limits`, and if your function fails or returns anything but finite numbers of the right shape.

    Args:
        connection: A function that takes one shape, an array with a number for each joint, and returns A(r): a row for
            each entry of ξ, and a column for each joint. It is called for one shape at a time, within `limits`.
        metric: A function like it that returns M(r), a symmetric, positive definite matrix with a row and a column for
            each joint. ṙᵀ·M·ṙ is the cost of moving, such as the dissipated power. If there is none, M is the identity,
            so that a gait costs its length in the space of shapes.
        joints: A name for each variable of the shape.
        group: "SE(2)", "SO(3)" or "SE(3)".
        limits: The lowest and the highest position of each joint, between which the model holds. By default it holds
            everywhere.
        gait: A closed gait, as the keys of a scenario's controller, such as `{"kind": "sine", "amplitude": [1, 1],
            "phase": [0, 1.57]}`. Its kind is "sine", "wave", "fourier", "piecewise", "waypoints" or "spline".
        name: What reports and messages call the model.

    Raises:
        InputError: An argument is wrong, or the gait is open or leaves the limits.
    """

    joints: tuple[str, ...]
    """The names of the shape's variables."""
    group: GroupName
    """The name of the group on which the body moves."""
    limits: Array
    """The lowest and the highest position of each joint, shape (joints, 2). They are infinite if none were given."""
    name: str
    """What reports and messages call the model."""
    has_metric: bool
    """Whether a metric was given. If not, it is the identity."""
    doubts: tuple[str, ...]
    """Warnings that come with the model: that its table is coarse, or those of the `fit` that learned it."""

    def __init__(
        self,
        connection: Callable[[Array], ArrayLike],
        metric: Callable[[Array], ArrayLike] | None = None,
        *,
        joints: Sequence[str],
        group: GroupName = "SE(2)",
        limits: ArrayLike | None = None,
        gait: Mapping[str, Any] | None = None,
        name: str = "your model",
    ) -> None:
        self.name = str(name)
        with errors_about(self.name):
            self.joints = _joint_names(joints)
            self.group = _group_name(group)
            self.limits = _limits(limits, self.joints)
            for argument, function in (
                ("connection", connection),
                ("metric", connection if metric is None else metric),
            ):
                if not callable(function):
                    raise InputError(f"{argument}: give a function of the shape; for values on a grid, use from_table")
        self.has_metric = metric is not None
        self.doubts = ()
        self._connection = ShapeFunction(connection, f"{name}: connection", self.joints, GROUPS[self.group].axes)
        self._metric = None if metric is None else ShapeFunction(metric, f"{name}: metric", self.joints, self.joints)
        self._gait = None if gait is None else self._checked_gait(gait)
        self._table = deepcopy(gait)

    @staticmethod
    def from_table(
        table: str | os.PathLike[str] | Sequence[ArrayLike],
        connection: ArrayLike | None = None,
        metric: ArrayLike | None = None,
        *,
        joints: Sequence[str],
        group: GroupName = "SE(2)",
        gait: Mapping[str, Any] | None = None,
        name: str = "your table",
    ) -> Connection:
        """Make a model from values on a grid, which cubic splines join. The grid's ends are its limits.

        Args:
            table: For each joint, a list of at least four increasing positions. Or the path of a CSV file with a row
                for each point of such a grid. It has a column for each joint, and one for each entry of A, in SI units:
                `A_x_JOINT`, `A_y_JOINT` and `A_theta_JOINT`, or in space `A_z_JOINT` and `A_thetax_JOINT` to
                `A_thetaz_JOINT`. A metric is in the columns `M_JOINT_JOINT`, of which one triangle is enough.
            connection: With lists of positions, A(r) in ξ = −A(r)·ṙ. For two joints, `connection[i, j]` is the matrix
                at position i of the first and position j of the second.
            metric: M(r), in the same layout. If there is none, it is the identity.
            joints: A name for each variable of the shape. There can be up to six.
            group: "SE(2)", "SO(3)" or "SE(3)".
            gait: A closed gait within the grid, as for `Connection`.
            name: What reports and messages call the model.

        Raises:
            InputError: The values are no full grid of finite numbers, or the metric is asymmetric or indefinite.
        """
        with errors_about(name):
            joints = _joint_names(joints)
            motions = GROUPS[_group_name(group)]
            if len(joints) > tables.MAX_JOINTS:
                raise InputError(f"joints: a table can have {tables.MAX_JOINTS}; give the connection as a function")
            if not isinstance(table, str | os.PathLike):
                values = tables.table_of_arrays(table, connection, metric, joints, motions)
            elif connection is None and metric is None:
                values = tables.table_of_file(Path(table), joints, motions)
            else:
                raise InputError("table: a file holds the connection and the metric too; give nothing else with it")
        grid = values.grid
        model = Connection(
            ManyShapes(tables.spline(grid, values.connection)),
            None if values.metric is None else ManyShapes(tables.spline(grid, values.metric)),
            joints=joints,
            group=group,
            limits=[positions[[0, -1]] for positions in grid],
            gait=gait,
            name=name,
        )
        model.doubts = (*values.doubts, *tables.coarseness("connection", grid, values.connection))
        if values.metric is not None:
            model.metric(np.stack(np.meshgrid(*grid), axis=-1))  # which refuses a wrong one now
            model.doubts += tuple(tables.coarseness("metric", grid, values.metric))
        return model

    def __repr__(self) -> str:
        return f"<Connection {self.name}: {', '.join(self.joints)} on {self.group}>"

    @property
    def gait(self) -> Mapping[str, Any] | None:
        """The keys of the model's gait, as they were given, or None. To change it, use `with_gait`."""
        return deepcopy(self._table)

    def with_gait(self, gait: Mapping[str, Any] | None) -> Connection:
        """Return the same model with another gait, or raise `InputError` if that is open or leaves the limits."""
        model = copy(self)
        model._gait = None if gait is None else self._checked_gait(gait)
        model._table = deepcopy(gait)
        return model

    def connection(self, shape: ArrayLike) -> Array:
        """Evaluate A(r) at shapes (..., joints). The result has the shape (..., entries of ξ, joints)."""
        rows, leading = self._rows(shape)
        return _with_leading(leading, self._connection(rows))

    def velocity(self, shape: ArrayLike, speed: ArrayLike) -> Array:
        """Evaluate ξ = −A(r)·ṙ, shape (..., entries of ξ). The leading axes of `shape` and `speed` are broadcast."""
        return -rotate(self.connection(shape), self._per_joint("speed", speed))

    def metric(self, shape: ArrayLike) -> Array:
        """Evaluate M(r), shape (..., joints, joints). One that is asymmetric or indefinite raises `InputError`."""
        rows, leading = self._rows(shape)
        if self._metric is None:
            return np.tile(np.eye(len(self.joints)), (*leading, 1, 1))
        metrics = self._metric(rows)
        # Scaled to a unit diagonal, so that the joints' units do not matter.
        scales = np.sqrt(np.abs(np.diagonal(metrics, axis1=1, axis2=2))) + 1e-150
        scaled = metrics / scales[:, None] / scales[..., None]
        is_asymmetric = np.abs(scaled - scaled.swapaxes(1, 2)).max(axis=(1, 2)) > _ROUNDING
        if is_asymmetric.any():
            raise self._metric.error(rows[is_asymmetric.argmax()], "is not symmetric; make M[i, j] equal M[j, i]")
        is_indefinite = np.linalg.eigvalsh(scaled)[:, 0] <= 1e-14
        if is_indefinite.any():
            raise self._metric.error(
                rows[is_indefinite.argmax()],
                "is not positive definite, so some motion would cost nothing or less; check its signs, or set limits "
                "that avoid this shape",
            )
        return _with_leading(leading, (metrics + metrics.swapaxes(1, 2)) / 2)

    def curvature(self, shape: ArrayLike) -> Curvature:
        """Evaluate the constraint curvature and its two parts, each of shape (..., entries of ξ, joints, joints).

        A small loop of signed area a in joints i and j moves the body by a·total[:, i, j]. The derivatives are finite
        differences with a controlled step, good to about 1e-9 for a smooth function. At a jump they raise `InputError`.
        """
        rows, leading = self._rows(shape)
        connection = self._connection(rows)
        derivatives = np.empty((*connection.shape, len(self.joints)))
        for joint, limits in enumerate(self.limits):
            derivatives[..., joint], errors = derivative(self._connection, rows, connection, joint, limits)
            if errors.max(initial=0) > _ROUGH:
                raise self._connection.error(
                    rows[errors.argmax()],
                    f"is not smooth in {self.joints[joint]}, so it has no curvature; smooth it, "
                    "or tabulate it for from_table",
                )
        curl = derivatives - derivatives.swapaxes(-1, -2)
        bracket = GROUPS[self.group].brackets(connection)
        return Curvature(*(_with_leading(leading, part) for part in (curl, bracket, curl + bracket)))

    def regularity(self, shape: ArrayLike) -> Array:
        """Return 1 for each shape, in an array of shape (...), as a `Reduction` without singular shapes does."""
        return np.ones(self._rows(shape)[1])

    def displacement(self, gait: Mapping[str, Any] | None = None) -> Array:
        """Integrate the connection over one cycle of a gait, to 1e-10 of the distance and the angle covered on the way.

        Args:
            gait: The keys of a closed gait. By default it is the model's own.

        Returns:
            The body's pose after the cycle, in its own frame at the start: (x, y, θ) on SE(2), a rotation vector on
            SO(3), and (x, y, z) followed by a rotation vector on SE(3). A rotation vector is the axis times the angle.

        Raises:
            InputError: There is no gait; it is open or leaves the limits; or the connection is singular along it.
        """
        built = self._gait if gait is None else self._checked_gait(gait)
        if built is None:
            raise InputError(f"{self.name}: has no gait; give one here, to Connection or to with_gait")
        try:
            return integrate_gait(GROUPS[self.group], self.velocity, built)
        except NotIntegrable as error:
            remedy = "avoid its singular shapes; if it is noisy or in single precision, tabulate it for from_table"
            raise InputError(f"{self.name}: {error}; {remedy}") from None

    def _checked_gait(self, table: Mapping[str, Any]) -> Gait:
        with errors_about(f"{self.name}: gait"):
            gait = closed_gait(table, self.joints)
            self._require_within_limits(extremes(gait).T)
        return gait

    def _per_joint(self, argument: str, values: ArrayLike) -> Array:
        try:
            array = np.atleast_1d(np.asarray(values, dtype=float))
        except (TypeError, ValueError):
            array = np.zeros(0)
        if array.shape[-1] != len(self.joints) or not np.isfinite(array).all():
            raise InputError(
                f"{self.name}: {argument}: give a finite number for each of {', '.join(self.joints)}, "
                "along the last axis"
            )
        return array

    def _rows(self, shape: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        """Check the shapes that a user gave, and return them as rows, with their leading axes."""
        shapes = self._per_joint("shape", shape)
        rows = shapes.reshape(-1, len(self.joints))
        with errors_about(f"{self.name}: shape"):
            self._require_within_limits(rows)
        return np.clip(rows, *self.limits.T), shapes.shape[:-1]

    def _require_within_limits(self, rows: Array) -> None:
        for name, positions, (low, high) in zip(self.joints, rows.T, self.limits, strict=True):
            excess = np.maximum(low - positions, positions - high)
            slack = _SLACK * (high - low if np.isfinite(high - low) else np.abs(positions).max(initial=0))
            if excess.max(initial=0) > slack:
                raise InputError(
                    f"{name} reaches {positions[excess.argmax()]:.10g}, outside its limits {low:.10g} to {high:.10g}, "
                    "beyond which the model is not known; stay within them"
                )


def built_gait(model: Connection) -> Gait | None:
    """Return one cycle of a model's gait, with a column for each of its joints, or None if it has no gait."""
    return model._gait


def _with_leading(leading: tuple[int, ...], rows: Array) -> Array:
    return rows.reshape(*leading, *rows.shape[1:])


def _joint_names(joints: object) -> tuple[str, ...]:
    names = tuple(joints) if isinstance(joints, list | tuple) else ()
    if not (names and all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)):
        raise InputError(f'joints: got {joints!r}; give a list of different names, such as ["front", "rear"]')
    return names


def _group_name(group: object) -> GroupName:
    if str(group) not in GROUPS:
        raise InputError(f"group: {unknown('group', str(group), GROUPS)}")
    return GROUPS[str(group)].name


def _limits(limits: ArrayLike | None, joints: Sequence[str]) -> Array:
    try:
        array = np.array([(-np.inf, np.inf)] * len(joints) if limits is None else limits, dtype=float)
    except (TypeError, ValueError):
        array = np.zeros(0)
    if array.shape != (len(joints), 2) or not np.all(array[:, 0] < array[:, 1]):
        raise InputError(f"limits: got {limits!r}; give [lowest, highest] for each of {', '.join(joints)}")
    return frozen(array)
