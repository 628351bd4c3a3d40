"""Whether a scenario reduces to the plane, decided from its equations at a few generic states."""

from dataclasses import dataclass

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered
from linkwright.core.errors import TheoryError
from linkwright.core.frames import in_axes
from linkwright.core.rotations import from_rpy
from linkwright.mechanics.layout import JOINTS, PITCH, ROLL, ROOT_DOFS, YAW, X, Y, Z
from linkwright.mechanics.model import Model, Terms, coordinate_scales
from linkwright.robots.plant import level_rotation
from linkwright.scenario import Scenario
from linkwright.theory.planar import BODY, BODY_DOFS, PlanarReduction, planar_of

_RANK_TOLERANCE = 1e-9
_OUT_OF_PLANE = [Z, ROLL, PITCH]


class NotReducible(TheoryError):
    """Only the full equations describe this scenario."""


@dataclass(frozen=True)
class SampledEquations:
    """The equations at one state, with the root's six velocities in the heading frame and lengths in robot sizes."""

    residual: Array
    """The generalised force that the constraints and drives must supply for a random motion in the plane."""
    jacobian: Array
    """The constraint Jacobian."""


def generic_shapes(scenario: Scenario) -> Array:
    """Return three fixed pseudo-random shapes around the start. What holds at all three is taken to hold always."""
    joint_count = len(scenario.robot.independent)
    joint_scales = coordinate_scales(scenario.plant)[JOINTS]
    changes = np.random.default_rng(0).uniform(-0.5, 0.5, (3, joint_count)) * joint_scales
    return scenario.start.positions[scenario.robot.independent_indices] + changes


def reduce_to_plane(scenario: Scenario, model: Model, values: Array) -> PlanarReduction:
    """Return the planar reduction in which every joint is shape, given the model and the values of its parameters.

    Raises:
        NotReducible: There is none. The message is the reason, as a clause about the robot.
        TheoryError: The wheels lock the robot in every shape.
    """
    require_free_open_chain(scenario, model)
    if model.rows_of("rolling"):
        raise NotReducible("its wheels roll, so not every joint is free")
    require_level_start(scenario)
    normal_rows = model.rows_of("normal")
    lateral_rows = model.rows_of("lateral")
    in_plane = in_plane_dofs(model)
    samples = sample_equations(scenario, model, values, generic_shapes(scenario))
    for sample in samples:
        # The supports must be able to balance all that acts out of the plane, without hindering any motion in it.
        if is_unbalanced(sample, normal_rows) or _rank(sample.jacobian[np.ix_(normal_rows, in_plane)]):
            raise NotReducible("it does not stay in the horizontal plane")

    wheels = samples[0].jacobian[np.ix_(lateral_rows, in_plane)]
    axle_count = _rank(wheels[:, BODY])
    links = model.quoted_links(lateral_rows)
    if _rank(wheels) > axle_count:
        raise NotReducible(f"the wheels on {links} constrain its joints as well as its body")
    if axle_count == BODY_DOFS and not _rank(wheels[:, BODY_DOFS:]):
        raise TheoryError(
            f"{scenario.name}: the wheels on {links} lock the robot in every shape, since their axle lines do not "
            'meet in one point; realign or remove one, or set world.base = "fixed"'
        )
    independent_rows = []
    if axle_count:
        from scipy.linalg import qr

        _, pivots = qr(wheels[:, BODY].T, mode="r", pivoting=True)
        independent_rows = sorted(lateral_rows[pivot] for pivot in pivots[:axle_count])
    return planar_of(model, tuple(independent_rows))


def require_free_open_chain(scenario: Scenario, model: Model) -> None:
    """Raise `NotReducible` for a fixed base, and for any constraint other than those of the ground."""
    if not scenario.free_base:
        raise NotReducible("its base is fixed")
    if any(row.kind not in ("normal", "lateral", "rolling") for row in model.rows):
        raise NotReducible("it has closed loops")


def require_level_start(scenario: Scenario) -> None:
    """Raise `NotReducible` unless the root's starting velocity is in the horizontal plane."""
    ground = scenario.environment.ground
    start = in_axes(scenario.start.root, ground.axes)
    rounding = 1e-14 if ground.is_sloping else 0.0
    rises = abs(start.velocity[Z]) > rounding * np.abs(start.velocity).max()
    if rises or np.abs(start.angular_velocity[[X, Y]]).max() > rounding * np.abs(start.angular_velocity).max():
        raise NotReducible("it starts with a velocity out of the horizontal plane")


def in_plane_dofs(model: Model) -> list[int]:
    """Return the columns of a sample that belong to ξ and to the joints."""
    return [X, Y, YAW, *range(ROOT_DOFS, ROOT_DOFS + len(model.joints))]


def is_unbalanced(sample: SampledEquations, normal_rows: list[int]) -> bool:
    """Return whether the motion or another constraint exerts a force out of the plane that no support can balance."""
    from_motion = sample.residual / np.abs(sample.residual).max()
    acting = np.vstack([sample.jacobian, from_motion])[:, _OUT_OF_PLANE]
    return _rank(acting) > _rank(acting[normal_rows])


def sample_equations(scenario: Scenario, model: Model, values: Array, shapes: Array) -> list[SampledEquations]:
    """Evaluate the equations at each of `shapes`, with one random velocity and acceleration in the plane for each.

    The forces are taken at another heading each time, since those of a slope, a wind or a load depend on it.
    """
    in_plane = in_plane_dofs(model)
    joint_count = len(model.joints)
    dof_count = ROOT_DOFS + joint_count
    random = np.random.default_rng(1)
    tilt = level_rotation(scenario.plant)
    scales = coordinate_scales(scenario.plant)
    robot_size = scales[X]
    heading_to_root = np.eye(dof_count)
    heading_to_root[:ROOT_DOFS, :ROOT_DOFS] = np.kron(np.eye(2), tilt.T)
    heading_to_root *= scales
    terms_function = Buffered(model.terms)
    samples = []
    ground = scenario.plant.ground_axes
    for heading, shape in enumerate(shapes):
        velocity, acceleration = (heading_to_root[:, in_plane] @ random.uniform(-1, 1, (len(in_plane), 2))).T
        turned = ground @ from_rpy((*scenario.plant.tilt, heading))
        force = Terms(*terms_function(0.0, turned.T.ravel(), shape, velocity, values)).force.copy()
        terms = Terms(*terms_function(0.0, (ground @ tilt).T.ravel(), shape, velocity, values))
        residual = terms.mass.reshape(dof_count, dof_count) @ acceleration + terms.bias - force
        jacobian = terms.jacobian.reshape(dof_count, -1).T
        samples.append(SampledEquations(residual @ heading_to_root, jacobian @ heading_to_root / robot_size))
    return samples


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, _RANK_TOLERANCE)) if matrix.size else 0
