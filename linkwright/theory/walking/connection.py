"""A walker's body velocity as a function of its shape and that shape's rate, to which a connection is fitted."""

from copy import copy
from typing import Self

import numpy as np

from linkwright.core.arrays import Array
from linkwright.mechanics.layout import Z
from linkwright.theory.rate_independent import Balance, RateIndependent
from linkwright.theory.walking.resting import Flags, is_on_ground
from linkwright.theory.walking.scope import walking_refusal
from linkwright.theory.walking.walker import Rest, Walker

_LOOK_AHEAD = 1e-6  # how far the shape moves along its rate, in radians or robot sizes, to see which feet stay down
_DIFFERENCE = 1e-4  # the same for the central differences that give derivatives by the shape


class StanceFriction(RateIndependent):
    """The balance of friction in the stance that each shape has, or else in one that is held.

    Results are NaN where the robot cannot stand, or where the friction of its stance does not decide its motion.

    Args:
        walker: The robot.
        to_joints: The matrix that takes the shape r, as a row, to the positions of the independent joints.
        scales: A large change in each entry of (ξ, ṙ).
    """

    def __init__(self, walker: Walker, to_joints: Array, scales: Array) -> None:
        if walker.is_pushed_along_ground:
            reason = (
                "a slope or a load along the ground makes the motion depend on the heading, so it has no connection"
            )
            raise walking_refusal(walker.scenario, reason, "remove that, or use predict")
        super().__init__(scales, slice(0, 3))
        self.walker = walker
        self._to_joints = to_joints
        self._held: Flags | None = None

    def holding(self, stance: Flags) -> Self:
        """Return a copy in which these feet are on the ground in every shape, and the others are left out."""
        held = copy(self)
        held._held = stance
        held._last_fit = None
        return held

    def _rest(self, shapes: Array, stances: Flags) -> Rest:
        return self.walker.rest(shapes @ self._to_joints, np.zeros(len(shapes)), stances)

    def stances(self, shapes: Array) -> Flags:
        """Return the stable stance in each shape, with no foot where there is none, or where it is not the held one."""
        walker = self.walker
        if self._held is not None:
            stances = np.tile(self._held, (len(shapes), 1))
            return stances & self._rest(shapes, stances).is_stable[:, None]
        distinct, places = np.unique(shapes, axis=0, return_inverse=True)
        stances = np.zeros((len(distinct), len(walker.feet)), dtype=bool)
        for row, joints in enumerate(distinct @ self._to_joints):
            if (
                np.isfinite(joints).all()
                and (stance := walker.nearest_stance(joints, 0, walker.start_tilt)) is not None
            ):
                stances[row] = stance
        return stances[places.ravel()]

    def solve(self, shapes: Array, speeds: Array, with_slopes: bool = False) -> Balance:
        sizes = np.linalg.norm(speeds / self._shape_scales, axis=1, keepdims=True)
        ahead = shapes + _LOOK_AHEAD * speeds / np.where(sizes > 0, sizes, 1)
        if self._held is None:
            stances = self.stances(shapes)
            is_left = ~self._rest(ahead, stances).is_stable & stances.any(axis=1)
            stances[is_left] = self.stances(ahead[is_left])
        else:
            stances = np.tile(self._held, (len(shapes), 1))
            stances &= is_on_ground(self._rest(ahead, stances).gaps, stances)[:, None]
        velocity, power, efforts = self._balance(shapes, speeds, stances)
        by_shape = np.zeros((len(shapes), 0))
        if with_slopes:
            slopes = []
            for step in _DIFFERENCE * np.diag(self._shape_scales):
                above, below = (self._balance(shapes + sign * step, speeds, stances)[0] for sign in (1, -1))
                slopes.append((above - below) / (2 * step.sum()))
            by_shape = np.stack(slopes, axis=-1)
        return Balance(np.hstack([velocity, speeds]), power, efforts, by_shape)

    def _balance(self, shapes: Array, speeds: Array, stances: Flags) -> tuple[Array, Array, Array]:
        """Return ξ, the power that friction dissipates, and the efforts on r."""
        velocity, power, efforts = (np.full((len(shapes), *size), np.nan) for size in ((3,), (), shapes.shape[1:]))
        rest = self._rest(shapes, stances)
        rows = np.flatnonzero(rest.carries(rest.wrench) & np.isfinite(speeds).all(axis=1))
        if len(rows):
            rest = self._rest(shapes[rows], stances[rows])
            balance = self.walker.balance(rest, speeds[rows] @ self._to_joints)
            velocity[rows] = balance.planar_velocity
            power[rows] = -(balance.forces[..., :Z] * balance.slips).sum(axis=(1, 2))
            efforts[rows] = balance.efforts @ self._to_joints.T
            undecided = rows[~self.walker.resists_every_motion(rest)]
            velocity[undecided] = power[undecided] = efforts[undecided] = np.nan
        return velocity, power, efforts
