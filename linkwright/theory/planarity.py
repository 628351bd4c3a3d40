"""Whether a scenario reduces to the plane, decided from its equations at a few generic states."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, qr

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import from_rpy
from linkwright.dynamics.model import Model, Terms, coordinate_scales
from linkwright.scenario import Scenario
from linkwright.theory.planar import Planar, planar_of

_ZERO = 1e-9


class NotReducible(TheoryError):
    """Only the full equations describe this scenario."""


@dataclass(frozen=True)
class _Sample:
    """The equations at one state, with the root's six velocities in the heading frame and lengths in robot sizes."""

    residual: Array
    jacobian: Array


def generic_shapes(scenario: Scenario, count: int = 3) -> Array:
    """Fixed pseudo-random shapes around the start. What holds at all of them holds identically."""
    size = len(scenario.robot.independent)
    changes = np.random.default_rng(0).uniform(-0.5, 0.5, (count, size)) * coordinate_scales(scenario.plant)[6:]
    return scenario.start.positions[scenario.robot.independent_indices] + changes


def reduce_to_plane(scenario: Scenario, model: Model, values: Array) -> Planar:
    if not scenario.free_base:
        raise NotReducible("its base is fixed")
    start = scenario.start.root
    inside, outside = [0, 1, *range(5, 6 + len(model.joints))], [2, 3, 4]
    normal, lateral = model.rows_of("normal"), model.rows_of("lateral")
    if len(normal) + len(lateral) < len(model.rows):
        raise NotReducible("it has closed loops")
    if start.velocity[2] or start.angular_velocity[:2].any():
        raise NotReducible("it starts with a velocity out of the horizontal plane")
    samples = _sample(scenario, model, values, inside)
    for sample in samples:
        carried, pushes = sample.jacobian[np.ix_(normal, outside)], sample.residual / np.abs(sample.residual).max()
        unbalanced = np.vstack([carried, sample.jacobian[np.ix_(lateral, outside)], pushes[outside]])
        if _rank(unbalanced) > _rank(carried) or _rank(sample.jacobian[np.ix_(normal, inside)]):
            raise NotReducible("it does not stay in the horizontal plane")
    wheels = samples[0].jacobian[np.ix_(lateral, inside)]
    rank, links = _rank(wheels[:, :3]), ", ".join(dict.fromkeys(f"'{model.rows[row].link}'" for row in lateral))
    if _rank(wheels) > rank:
        raise NotReducible(f"the wheels on {links} constrain its joints as well as its body")
    if rank == 3 and not _rank(wheels[:, 3:]):
        raise TheoryError(
            f"{scenario.name}: the wheels on {links} lock the robot in every shape, since their axle lines do not "
            'meet in one point; realign or remove one, or set world.base = "fixed"'
        )
    independent = qr(wheels[:, :3].T, mode="r", pivoting=True)[1][:rank] if rank else []
    return planar_of(model, tuple(sorted(lateral[row] for row in independent)))


def _sample(scenario: Scenario, model: Model, values: Array, inside: list[int]) -> list[_Sample]:
    size, random = 6 + len(model.joints), np.random.default_rng(1)
    tilt = from_rpy((*scenario.settings.start.rpy[:2], 0.0))
    scales = coordinate_scales(scenario.plant)
    to_root = block_diag(tilt.T, tilt.T, np.eye(size - 6)) * scales
    call, samples = Buffered(model.terms), []
    for shape in generic_shapes(scenario):
        velocity, acceleration = (to_root[:, inside] @ random.uniform(-1, 1, (size - 3, 2))).T
        terms = Terms(*call(0.0, tilt.T.ravel(), shape, velocity, values))
        residual = terms.mass.reshape(size, size) @ acceleration + terms.bias - terms.force
        samples.append(_Sample(residual @ to_root, terms.jacobian.reshape(size, -1).T @ to_root / scales[0]))
    return samples


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, _ZERO)) if matrix.size else 0
