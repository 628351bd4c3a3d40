"""The speed of `sarrus-crawler-motor` without inertia, from statics alone. It uses neither solver nor the robot file.

At each angle of the motor one pair of feet sticks and the other two slide. The balance of forces and moments gives
the load on each, virtual work gives the motor's torque, and its torque-speed line the time that the angle takes.
Arrays of three are for the rear, middle and front plates; x is uphill and z is normal to the ground.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import bisect

from linkwright.core.arrays import Array

GRAVITY = 9.81  # m/s²
LINK = 0.06  # m
CHAINS_MASS = 0.08  # kg, of the four links of one linkage
END_MASS = 0.1  # kg, of the rear or the front plate
HALF_MIDDLE_MASS = 0.12  # kg, of the plate on either side of the waist
PLATE_HEIGHT = 0.03  # m, of the plates' centres above the waist's hinge and the feet's centres
FOOT_RADIUS = 0.006  # m
FOLDS = (0.25, 1.0)  # rad, the angle −qA of the rear linkage at the ends of the stroke; the front one has the opposite
FORWARD_FRICTION = 0.1
BACKWARD_FRICTION = 1.0
_SAMPLES = 100  # of the midpoint rule over a stroke

StallCause = Literal["motor", "grip"]


class Crawl(NamedTuple):
    """The mean speed in m/s, which is 0 if the crawler stalls, and what stalls it, if anything does."""

    speed: float
    stall: StallCause | None


@dataclass(frozen=True)
class CrawlerStatics:
    """The crawler's motor and load. The defaults are those of the built-in."""

    stall_torque: float = 0.4
    """In N·m."""
    no_load_speed: float = np.pi
    """In rad/s."""
    pull: float = 0.0
    """A drawbar load in N, which pulls the rear plate backward at the height of its feet's centres."""
    slope: float = 0.0
    """In rad, uphill."""
    payload: float = 0.0
    """In kg, at the centre of the middle plate."""

    def crawl(self) -> Crawl:
        """Return the mean speed over a cycle, or the cause of the stall."""
        step = (FOLDS[1] - FOLDS[0]) / _SAMPLES
        folds = FOLDS[0] + step * (np.arange(_SAMPLES) + 0.5)
        advance = time = 0.0
        for direction in (1, -1):
            for fold in folds:
                motion = self._motion(fold, direction)
                if motion is None:
                    return Crawl(0.0, "grip")
                rate, torque = motion
                if torque >= self.stall_torque:
                    return Crawl(0.0, "motor")
                advance += rate * step
                time += step / (self.no_load_speed * (1 - torque / self.stall_torque))
        return Crawl(float(advance / time), None) if advance > 1e-9 else Crawl(0.0, "grip")

    def stall_load(self, kind: Literal["pull", "slope", "payload"], beyond: float) -> float:
        """Return the least load of that kind that stalls the crawler, to 1e-4 of `beyond`, which is one that does."""

        def moves(load: float) -> float:
            return -1.0 if replace(self, **{kind: load}).crawl().stall else 1.0

        return float(bisect(moves, 0.0, beyond, xtol=1e-4 * beyond))

    def _motion(self, fold: float, direction: int) -> tuple[float, float] | None:
        """Return the middle plate's advance for each radian of the motor and the torque, or None if no feet can hold.

        `direction` is 1 while the rear linkage folds, and −1 while it opens.
        """
        folds = np.array([fold, sum(FOLDS) - fold])
        relative = 2 * LINK * direction * np.array([np.sin(folds[0]), 0.0, np.sin(folds[1])])  # the Jacobian
        for anchor in np.argsort(relative):
            rates = relative - relative[anchor]
            loads, friction = self._ground_forces(folds, rates, anchor)
            if -FORWARD_FRICTION * loads[anchor] <= friction[anchor] <= BACKWARD_FRICTION * loads[anchor]:
                if loads.min() < 0:
                    raise ValueError("a pair of feet lifts off the ground, which these statics leave out")
                masses = np.array([END_MASS, 2 * HALF_MIDDLE_MASS + self.payload, END_MASS])
                masses += CHAINS_MASS * np.array([0.5, 1.0, 0.5])
                knees_rise = direction * LINK / 8**0.5 * (np.cos(folds[0]) - np.cos(folds[1]))
                lifting = np.sin(self.slope) * masses @ rates + np.cos(self.slope) * CHAINS_MASS * knees_rise
                return rates[1], GRAVITY * lifting + self.pull * rates[0] - friction @ rates
        return None

    def _ground_forces(self, folds: Array, rates: Array, anchor: int) -> tuple[Array, Array]:
        """Return the normal and forward forces on the three pairs of feet, in N, if only the pair `anchor` sticks."""
        along, normal = GRAVITY * np.sin(self.slope), GRAVITY * np.cos(self.slope)
        mass = 2 * (END_MASS + HALF_MIDDLE_MASS + CHAINS_MASS) + self.payload
        rear, front = 2 * LINK * np.cos(folds)
        # The moments of each half's weight about the waist. The middle feet and the payload belong to the front half.
        upright = normal * (END_MASS + CHAINS_MASS / 2) * np.array([-rear, front])
        chain_heights = PLATE_HEIGHT + LINK / 8**0.5 * (1 + np.sin(folds))
        plate_masses = END_MASS + HALF_MIDDLE_MASS + np.array([0.0, self.payload])
        moments = upright - along * (plate_masses * PLATE_HEIGHT + CHAINS_MASS * chain_heights)
        equations = [
            [1, 1, 1, 0, 0, 0],
            [0, 0, 0, 1, 1, 1],
            [-rear, 0, 0, FOOT_RADIUS, 0, 0],
            [0, 0, front, 0, FOOT_RADIUS, FOOT_RADIUS],
        ]
        for pair, unit in enumerate(np.eye(3)):
            if pair != anchor:
                coefficient = FORWARD_FRICTION if rates[pair] > 0 else -BACKWARD_FRICTION
                equations.append([*(coefficient * unit), *unit])
        forces = np.linalg.solve(np.array(equations), [mass * normal, mass * along + self.pull, *moments, 0, 0])
        return forces[:3], forces[3:]
