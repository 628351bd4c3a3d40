"""The motions that leave a robot's equations as they are. A steady gait repeats up to one of them.

They are found by trial: the equations are evaluated at a few generic states, before and after each candidate.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered
from linkwright.core.rotations import axis_angle, from_rpy, hat, to_quaternion
from linkwright.mechanics.layout import JOINTS, ROOT_DOFS, X, Z
from linkwright.mechanics.model import Model, Terms, coordinate_scales
from linkwright.robots.description import independent_joints
from linkwright.scenario import Scenario
from linkwright.theory.planarity import generic_shapes

_GENERIC = 0.7390851  # a step, in rad or robot sizes, that is no simple share of a turn


class _Sample(NamedTuple):
    """The arguments of `Model.terms`."""

    xyz: Array
    rotation: Array
    shape: Array
    velocity: Array
    values: Array


class Symmetry:
    """The translations, rotations and motions of joints under which a scenario's equations stay the same.

    Args:
        scenario: The robot and its world.
        model: Their equations.
        values: Those of the model's parameters.
        period: The gait's period in s.
        is_planar: Whether the equations are reduced to the plane of the ground.
        tolerance: The change that counts as none, as a share of each term of the equations.
    """

    def __init__(
        self, scenario: Scenario, model: Model, values: Array, period: float, is_planar: bool, tolerance: float
    ) -> None:
        self._model = model
        self._scales = scales = coordinate_scales(scenario.plant)
        self._moving = np.arange(len(scales)) >= (0 if scenario.free_base else ROOT_DOFS)
        self._terms = Buffered(model.terms)
        random = np.random.default_rng(0)
        times = random.uniform(0, period, 3)
        root = scenario.start.root
        reach = 0.4 if scenario.free_base else 0.0  # of the root from its start, in rad and robot sizes
        self._samples = [
            _Sample(
                xyz=root.xyz + reach * scales[X] * random.uniform(-1, 1, 3),
                rotation=root.rotation @ from_rpy(reach * random.uniform(-1, 1, 3)),
                shape=shape,
                velocity=self._moving * scales * random.uniform(-1, 1, len(scales)) / period,
                values=row,
            )
            for shape, row in zip(
                generic_shapes(scenario),
                np.broadcast_to(model.values_at(values, times), (len(times), len(values))),
                strict=True,
            )
        ]
        self._originals = [self._invariants(sample, self._moving) for sample in self._samples]
        self._allowed = [[tolerance * np.abs(term).max() for term in self._invariants(each)] for each in self._samples]

        ground = scenario.plant.ground_axes.T
        self.translations = np.zeros((0, 3))
        """The directions along which the robot can be moved, as orthonormal rows."""
        self.axes = np.zeros((0, 3))
        """Those about which it can be rotated: none, one or three."""
        if scenario.free_base:
            self.translations = ground[[(is_planar and axis == Z) or self._can_move(ground[axis]) for axis in range(3)]]
            self.axes = self._find_axes(ground[Z:] if is_planar else _likely_axes(scenario))

        robot = scenario.robot
        joints = independent_joints(robot)
        steps = np.diag(scales[JOINTS])
        self.cyclic = [index for index in model.unprescribed if self.allows_joint_shift(_GENERIC * steps[index])]
        """The unprescribed joints on whose position nothing depends, such as those of balanced wheels."""
        self.winding = [
            index
            for index in model.unprescribed
            if joints[index].kind == "continuous" and self.allows_joint_shift(2 * np.pi * steps[index])
        ]
        """The unprescribed joints for which a whole turn changes nothing."""

    def _invariants(self, sample: _Sample, moving: NDArray[np.bool_] | None = None) -> list[Array]:
        """Return the terms of the equations in a form that does not depend on the axes of the constraints' rows.

        If `moving` is given, the other coordinates are left out, since a fixed base takes any force.
        """
        terms = Terms(*self._terms(sample.xyz, sample.rotation.T.ravel(), *sample[2:]))
        scales = self._scales if moving is None else moving * self._scales
        rows = terms.jacobian.reshape(len(scales), -1) * scales[:, None]
        mass = terms.mass * np.outer(scales, scales).ravel()
        return [mass, (terms.force - terms.bias) * scales, rows @ rows.T, np.r_[terms.gap, self._scales[X]]]

    def _is_unchanged_by(self, change: Callable[[_Sample], _Sample]) -> bool:
        return all(
            np.abs(after - before).max() <= allowed
            for sample, originals, limits in zip(self._samples, self._originals, self._allowed, strict=True)
            for before, after, allowed in zip(
                originals, self._invariants(change(sample), self._moving), limits, strict=True
            )
        )

    def _can_move(self, direction: Array) -> bool:
        step = _GENERIC * self._scales[X] * direction
        return self._is_unchanged_by(lambda sample: sample._replace(xyz=sample.xyz + step))

    def _can_rotate(self, axis: Array) -> bool:
        """Return whether the robot can be rotated about its root's origin, and moved anywhere across the axis."""
        across = hat(axis)
        rotation = axis_angle(axis, _GENERIC)
        return np.allclose(across @ self.translations.T @ self.translations, across) and self._is_unchanged_by(
            lambda sample: sample._replace(rotation=rotation @ sample.rotation)
        )

    def _find_axes(self, candidates: Array) -> Array:
        axes = np.array([axis for axis in candidates if self._can_rotate(axis)]).reshape(-1, 3)
        return np.eye(3) if len(axes) > 1 and np.linalg.matrix_rank(axes, 1e-6) > 1 else axes[:1]

    def allows_joint_shift(self, shift: Array) -> bool:
        """Return whether adding `shift` to the positions of the independent joints leaves the equations the same."""
        return self._is_unchanged_by(lambda sample: sample._replace(shape=sample.shape + shift))

    def generators(self, state: Array) -> Array:
        """Return a row for each continuous symmetry: the rate at which it changes a packed state."""
        layout = self._model.layout
        counts = np.cumsum([len(self.translations), len(self.axes), len(self.cyclic)])
        rows = np.zeros((counts[-1], len(state)))
        moving, rotating, spinning = np.split(rows, counts[:-1])
        moving[:, layout.xyz] = self.translations
        rotating[:, layout.rotation] = np.cross(self.axes[:, None], state[layout.rotation].reshape(3, 3)).reshape(-1, 9)
        spinning[:, layout.joint_positions] = np.eye(len(self._model.joints))[self.cyclic]
        return rows

    def brought_back(self, ends: Array, start: Array) -> Array:
        """Apply the symmetry that takes the end of a cycle nearest to its start.

        Args:
            ends: Duals of the packed state at the end, of shape (directions, 2, size). All have the same value.
            start: The packed state at the start.

        Returns:
            The duals after that symmetry, which is held fixed in their derivatives.
        """
        layout = self._model.layout
        result = ends.copy()
        end = ends[0, 0]
        turned = end[layout.rotation].reshape(3, 3).T @ start[layout.rotation].reshape(3, 3)
        if len(self.axes) == 1:
            quaternion = to_quaternion(turned)
            turned = axis_angle(self.axes[0], 2 * np.arctan2(quaternion[:3] @ self.axes[0], quaternion[3]))
        if len(self.axes):
            for part in (layout.xyz, layout.rotation):  # the latter holds one column of the matrix after another
                vectors = ends[..., part].reshape(len(ends), 2, -1, 3)
                result[..., part] = (vectors @ turned).reshape(len(ends), 2, -1)
        along = self.translations.T @ self.translations
        result[:, 0, layout.xyz] += (start[layout.xyz] - result[:, 0, layout.xyz]) @ along

        moved = end[layout.joint_positions] - start[layout.joint_positions]
        shift = np.zeros_like(moved)
        shift[self.winding] = 2 * np.pi * np.round(moved[self.winding] / (2 * np.pi))
        whole = self.cyclic + self._model.prescribed
        shift[whole] = moved[whole]
        result[:, 0, layout.joint_positions] -= shift
        return result


def _likely_axes(scenario: Scenario) -> Array:
    """Return the axes of the ground, with its normal first, and the direction of each constant force."""
    world = scenario.settings.world
    vectors = np.array([world.gravity, world.wind, *(load.force for load in scenario.settings.loads)])
    vectors = vectors[vectors.any(axis=1)]
    return np.vstack([scenario.plant.ground_axes.T[::-1], vectors / np.linalg.norm(vectors, axis=1, keepdims=True)])
