"""What a gait is to be good at, and what it must keep to meanwhile."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from linkwright.analysis.gaits.cycle import GaitCycle
from linkwright.analysis.gaits.duals import dual_constant, dual_power, dual_product, dual_square
from linkwright.analysis.gaits.systems import GaitSystem
from linkwright.core.arguments import require_count
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.core.groups import SE2, Group

GaitObjective = Literal["attitude", "distance", "efficiency", "rotation", "sideways", "speed"]

OMEGA = "omega"
"""The name under which the gait's angular frequency can be made a free parameter."""

_MAX_ORDER = 30
_MAX_STARTS = 100
_NO_MOTION = 1e-9  # in rad or robot sizes
_SMALL_TURN = 0.02  # rad
_STAGE = 0.4  # rad by which the target attitude is approached at a time


@dataclass(frozen=True)
class GaitSpecification:
    """What to optimise. The first fields are the arguments of `optimize`."""

    objective: GaitObjective
    order: int
    effort: float | None
    free: Mapping[str, Sequence[float] | Array]
    max_excursion: float
    starts: int = 1
    attitude: Array | None = None
    """For "attitude", the roll, pitch and yaw to reach, in rad."""
    turn: Array | None = None
    """For "attitude", the angular entries of the pose to reach."""
    start_shape: Array | None = None
    """For "attitude", where the gait begins and ends."""

    def __post_init__(self) -> None:
        if self.objective not in get_args(GaitObjective):
            raise InputError(f"objective: {unknown('objective', self.objective, get_args(GaitObjective))}")
        if not (isinstance(self.order, int) and 1 <= self.order <= _MAX_ORDER):
            raise InputError(f"order: is {self.order}; give a whole number from 1 to {_MAX_ORDER}")
        if self.objective == "attitude" and self.order == 1:
            raise InputError("order: is 1, at which joints that start at rest can only move in step; give at least 2")
        for name, value in (("effort", self.effort), ("max_excursion", self.max_excursion)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name}: is {value}; give a positive number")
        for name, ends in self.free.items():
            floor = 0 if name == OMEGA else -math.inf
            positive = ", both positive" if name == OMEGA else ""
            if not (np.shape(ends) == (2,) and floor < ends[0] < ends[1] < math.inf):
                raise InputError(
                    f"free: '{name}' has the range {ends}; give its lowest and its highest value{positive}"
                )
        require_count("starts", self.starts, 1, _MAX_STARTS)

    @property
    def needs_metric(self) -> bool:
        return self.objective in ("efficiency", "attitude")


class Goal:
    """The objective and the conditions on the final pose. The starting gait's cycle decides which way to go.

    `fixed` is a dual array of the other functions that the search holds at zero.
    """

    def __init__(self, spec: GaitSpecification, system: GaitSystem, first: GaitCycle, fixed: Array) -> None:
        self._name = name = spec.objective
        self._group = group = system.group
        self._to_wheel_axes = system.to_wheel_axes
        if name not in ("rotation", "attitude") and not group.linear.stop:
            raise InputError(f'objective: on {group.name} the body only turns; choose "rotation" or "attitude"')
        self._to_sizes = system.to_wheel_axes.copy()  # so that the tolerances suit a microswimmer too
        self._to_sizes[group.linear] /= system.size
        pose = self._to_sizes @ first.pose[:, 0]
        self.direction = -1.0 if pose[1 if name == "sideways" else -1] < -1e-6 else 1.0
        """The sign of the planar rotation, or of the sideways displacement, that is maximised."""
        entries = range(group.dimension)
        held = {"rotation": [], "sideways": [entry for entry in entries if entry != 1]}.get(
            name, entries[group.angular]
        )
        self._held = self._to_sizes[list(held)]
        self._turn = spec.turn
        self._wanted = np.zeros(len(held))
        # A condition that holds for every gait, as a flat robot's do out of its plane, makes the programme degenerate.
        self._independent = np.eye(len(held))
        if len(held):
            slopes = self._held @ first.pose[:, 1:]
            slopes -= slopes @ np.linalg.pinv(fixed[:, 1:]) @ fixed[:, 1:]
            combinations, strengths, _ = np.linalg.svd(slopes, full_matrices=False)
            is_needed = strengths > max(1e-10, 1e-7 * strengths[0])
            if not is_needed.all() or len(strengths) < len(held):
                self._independent = combinations.T[is_needed]

    def objective(self, cycle: GaitCycle, length: Array, frequency: Array) -> Array:
        """Return the objective. The robot's total length and the gait's frequency in Hz are dual arrays, like it."""
        translation, rotation = cycle.pose[self._group.linear], cycle.pose[self._group.angular]
        if self._name == "rotation":
            return self.direction * rotation[0] if self._group is SE2 else dual_power(dual_square(rotation), 0.5)
        if self._turn is not None:
            # Beside the starting gait's value, a small turn's would look like noise. At the target both forms agree.
            if np.linalg.norm(self._turn) < _SMALL_TURN:
                rotation = dual_constant(self._turn, rotation)
            return dual_product(dual_square(rotation), dual_power(cycle.path_energy, -1))
        if self._name == "sideways":
            return self.direction * (self._to_wheel_axes[1] @ cycle.pose)
        if self._name == "efficiency":
            return dual_product(dual_product(dual_square(translation), length), dual_power(cycle.path_length, -2))
        distance = dual_power(dual_square(translation), 0.5)
        return dual_product(distance, frequency) if self._name == "speed" else distance

    def equalities(self, cycle: GaitCycle) -> Array:
        """Return the functions of the final pose that must be zero."""
        return self._independent @ (self._held @ cycle.pose - dual_constant(self._wanted, cycle.pose))

    def inequalities(self, cycle: GaitCycle) -> list[Array]:
        """Return those that must not be negative. In space, more than half a turn is less than that the other way."""
        if self._name != "rotation" or self._group is SE2:
            return []
        return [(dual_constant(1.0, cycle.pose) - dual_square(cycle.pose[self._group.angular]) / np.pi**2)[None]]

    def miss(self, cycle: GaitCycle) -> float:
        """Return how far the final pose is from all its conditions, in rad or robot sizes."""
        pose = cycle.pose[:, 0]
        wanted = (
            self._wanted if self._turn is None else nearest_turn(self._group, self._turn, pose[self._group.angular])
        )
        return float(np.abs(self._held @ pose - wanted).max(initial=0))

    def is_achieved(self, cycle: GaitCycle) -> bool:
        """Return whether the cycle makes more of the wanted motion than rounding would."""
        pose = self._to_sizes @ cycle.pose[:, 0]
        if self._name == "sideways" or (self._name == "rotation" and self._group is SE2):
            return self.direction * pose[1 if self._name == "sideways" else -1] > _NO_MOTION
        part = self._group.angular if self._name in ("rotation", "attitude") else self._group.linear
        return float(np.linalg.norm(pose[part])) ** (2 if self._name == "efficiency" else 1) > _NO_MOTION

    def stages(self, cycle: GaitCycle) -> list[Array]:
        """Return the values for `aim_at` that lead from this cycle's rotation to the target in small steps."""
        if self._turn is None:
            return [self._wanted]
        start = cycle.pose[self._group.angular, 0]
        end = nearest_turn(self._group, self._turn, start)
        return list(np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / _STAGE))[1:])

    def aim_at(self, stage: Array) -> None:
        self._wanted = stage


def nearest_turn(group: Group, turn: Array, rotation: Array) -> Array:
    """Return `turn` or, near half a turn in space, the other way round to the same attitude if that is nearer."""
    angle = np.linalg.norm(turn)
    if group is SE2 or angle < 0.9 * np.pi:
        return turn
    return min(turn, turn * (1 - 2 * np.pi / angle), key=lambda way: float(np.linalg.norm(way - rotation)))
