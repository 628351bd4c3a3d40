"""Which forces of a run the equations leave undetermined, because its constraints are redundant."""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.elements import CONSTRAINT_CHANNEL
from linkwright.mechanics.elimination import REDUNDANT_BELOW
from linkwright.mechanics.layout import JOINTS, X
from linkwright.mechanics.model import Model, coordinate_scales, model_of, pack_state
from linkwright.theory.scope import switches_contacts
from linkwright.theory.walking.stresses import by_channel, walking_stresses
from linkwright.theory.walking.walker import Walker
from linkwright.trajectory import Trajectory

_NEAR_SINGULAR_BELOW = 0.03  # a share of the most that the same singular value reaches in the run


class SelfStresses(NamedTuple):
    """The modes in which efforts and constraint forces can push against each other without moving anything.

    Any amount of these can be added to a solution, so two solvers need not agree along them. A mode that does not exist
    at a sample is zero there.
    """

    efforts: Array
    """The joint efforts of each mode, shape (samples, modes, joints)."""
    forces: dict[str, Array]
    """The forces by channel, shape (samples, modes, tags, 3), or (samples, modes, rows) for users' constraints."""
    singular: NDArray[np.bool_]
    """Whether each sample is near a singular pose, where forces can grow without bound."""


def self_stresses(run: Trajectory) -> SelfStresses:
    """Find the self-stresses at each sample of a run, from the left null space of the constraint Jacobian."""
    if switches_contacts(run.scenario):
        return _of_walker(run)
    plant = run.scenario.plant
    robot = run.robot
    model, values = model_of(plant)
    efforts = np.zeros((len(run.time), len(model.rows), len(robot.moving)))
    if not model.rows:
        return SelfStresses(efforts, {}, np.zeros(len(run.time), dtype=bool))

    jacobian, directions = evaluate(_constraint_function(model), pack_state(robot, run.posture), values)
    scales = coordinate_scales(plant)
    robot_size = scales[X]
    left_vectors, singular_values, _ = np.linalg.svd((jacobian * scales / robot_size)[..., model.free_dofs])
    singular_values = np.pad(singular_values, ((0, 0), (0, len(model.rows) - singular_values.shape[1])))
    peak_values = singular_values.max(axis=0)
    is_redundant = singular_values < REDUNDANT_BELOW  # nearly redundant rows magnify every error in their forces
    is_near_singular = (singular_values < _NEAR_SINGULAR_BELOW * peak_values) & (peak_values >= REDUNDANT_BELOW)
    multipliers = left_vectors.swapaxes(1, 2) * is_redundant[..., None]

    columns = [robot.joint_index(name) for name in plant.prescribed]
    efforts[..., columns] = -multipliers @ jacobian[..., JOINTS][..., model.prescribed]
    tag_forces: dict[str, list[Array]] = {}
    for index, tag in enumerate(plant.active_elements):
        tag_rows = np.equal(model.owners, index)
        if tag_rows.any():
            force = multipliers[..., tag_rows] @ directions[..., tag_rows].swapaxes(1, 2)
            tag_forces.setdefault(str(tag.force_channel), []).append(force)
    forces = {name: np.stack(parts, axis=2) for name, parts in tag_forces.items()}
    if user_rows := model.rows_of("user"):
        forces[CONSTRAINT_CHANNEL] = multipliers[..., user_rows] * directions[:, None, 0, user_rows]
    return SelfStresses(efforts, forces, is_near_singular.any(axis=1))


def _of_walker(run: Trajectory) -> SelfStresses:
    walker = Walker(run.scenario)
    independent, forces = walking_stresses(walker, run.posture)
    efforts = np.zeros((*independent.shape[:2], len(run.joints)))
    efforts[..., run.robot.independent_indices] = independent
    return SelfStresses(efforts, by_channel(walker, forces), np.zeros(len(run.time), dtype=bool))


@lru_cache(maxsize=32)
def _constraint_function(model: Model) -> ca.Function:
    """Return the function from a packed state and the parameters to the constraints' Jacobian and directions."""
    terms = model.terms_at(model.state)
    return compile_function("constraints", [model.state.packed, model.parameters], [terms.jacobian, terms.directions])
