"""Which forces of a run the equations leave open, because its constraints are redundant."""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.dynamics.model import Model, coordinate_scales, model_of, pack
from linkwright.elements import CONSTRAINT_CHANNEL
from linkwright.trajectory import Trajectory

# Constraints that are nearly redundant magnify every error in their forces, so they count as redundant too.
_REDUNDANT = 1e-4  # a singular value of their Jacobian, with lengths in robot sizes
_NEAR_SINGULAR = 0.03  # of the most that the same singular value reaches in the run


class SelfStresses(NamedTuple):
    """The ways in which efforts and constraint forces can push against each other without moving anything.

    Any amount of these can be added to a solution, so two solvers need not agree along them. Ways that do not exist at
    a sample are zero there.
    """

    efforts: Array
    """Of shape (samples, ways, joints)."""
    forces: dict[str, Array]
    """By channel, of shape (samples, ways, tags, 3), or (samples, ways, rows) for users' constraints."""
    singular: NDArray[np.bool_]
    """The samples that are near a singular pose, where forces can grow without bound."""


def self_stresses(run: Trajectory) -> SelfStresses:
    plant, robot = run.scenario.plant, run.robot
    model, values = model_of(plant)
    efforts = np.zeros((len(run.time), len(model.rows), len(robot.moving)))
    if not model.rows:
        return SelfStresses(efforts, {}, np.zeros(len(run.time), dtype=bool))
    jacobian, directions = evaluate(_constraints(model), pack(robot, run.posture), values)
    scales = coordinate_scales(plant)
    left, singular, _ = np.linalg.svd((jacobian * scales / scales[0])[..., model.free])
    strengths = np.pad(singular, ((0, 0), (0, len(model.rows) - singular.shape[1])))
    is_open, strongest = strengths < _REDUNDANT, strengths.max(axis=0)
    near_singular = (strengths < _NEAR_SINGULAR * strongest) & (strongest >= _REDUNDANT)
    multipliers = left.swapaxes(1, 2) * is_open[..., None]
    if plant.prescribed:
        efforts[..., plant.columns] = -multipliers @ jacobian[..., 6:][..., model.driven]
    forces: dict[str, list[Array]] = {}
    for index, tag in enumerate(plant.acting):
        if (own := np.equal(model.owners, index)).any():
            force = multipliers[..., own] @ directions[..., own].swapaxes(1, 2)
            forces.setdefault(str(tag.force_channel), []).append(force)
    stacked = {name: np.stack(parts, axis=2) for name, parts in forces.items()}
    if user_rows := model.rows_of("user"):
        stacked[CONSTRAINT_CHANNEL] = multipliers[..., user_rows]
    return SelfStresses(efforts, stacked, near_singular.any(axis=1))


@lru_cache(maxsize=32)
def _constraints(model: Model) -> ca.Function:
    terms = model.at(model.state)
    return compile_function("constraints", [model.state.packed, model.parameters], [terms.jacobian, terms.directions])
