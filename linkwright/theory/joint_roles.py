"""Which joints of a robot on rolling wheels are its shape, and which follow from it.

It is decided from the constraints at many positions of the joints. Arrays of constraints have the shape (samples, rows,
columns), with the model's rows, and with columns for ξ and then for every independent joint.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, islice

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered
from linkwright.elements import Rolling
from linkwright.mechanics.layout import JOINTS, ROOT_DOFS
from linkwright.mechanics.model import Model, Terms, coordinate_scales
from linkwright.robots.description import Robot, independent_joints, leader_name
from linkwright.robots.plant import level_rotation
from linkwright.robots.wheels import spin_joint
from linkwright.scenario import Scenario
from linkwright.theory.planar import BODY_DOFS, YAW_RATE
from linkwright.theory.planarity import (
    NotReducible,
    generic_shapes,
    in_plane_dofs,
    is_unbalanced,
    require_free_open_chain,
    require_level_start,
    sample_equations,
)
from linkwright.theory.rolling import Ball, JointRoles, Pivot, RollingReduction, rolling_of

_SAMPLE_COUNT = 41
_MISALIGNMENT = 1e-6  # rad or robot sizes. Wheels that conflict by less count as aligned, as in the full equations.
_ROUNDING = 1e-12
_MAX_CHOICES = 20_000
_BODY = list(range(BODY_DOFS))


def reduce_on_wheels(scenario: Scenario, model: Model, values: Array) -> RollingReduction:
    """Return the reduction of a scenario with rolling wheels, given its model and the values of its parameters.

    Raises:
        NotReducible: There is none. The message is the reason, as a clause about the robot.
    """
    require_free_open_chain(scenario, model)
    samples = sample_equations(scenario, model, values, _spread_positions(scenario))
    normal_rows = model.rows_of("normal")
    if is_unbalanced(samples[0], normal_rows):  # the first is the start, where every support is on the ground
        raise NotReducible(
            "it can lean or tip over, since its wheels and casters do not hold it level; predict and linearize take it"
        )
    constraints = np.array([sample.jacobian[:, in_plane_dofs(model)] for sample in samples])
    lifting = np.abs(constraints[:, normal_rows, BODY_DOFS:]).max(axis=0, initial=0)
    if lifting.max(initial=0) > _MISALIGNMENT:
        row, joint = np.unravel_index(lifting.argmax(), lifting.shape)
        raise NotReducible(
            f"it does not stay in the horizontal plane, since joint '{model.joints[joint]}' raises or lowers the "
            f"support on link '{model.rows[normal_rows[row]].link}'"
        )
    if any(is_unbalanced(sample, normal_rows) for sample in samples):
        raise NotReducible("it does not stay in the horizontal plane")
    require_level_start(scenario)

    constraints[:, normal_rows] = 0
    balls = _turn_balls(scenario, model, constraints)
    wheels = wheel_joints(scenario.robot)
    dependent = _dependent_joints(constraints, model.driven, wheels)
    _require_rolling_freely(model, constraints, dependent, wheels)
    symmetric = tuple(joint for joint in wheels if _is_symmetric(scenario, model, values, joint))
    # Each wheel takes its own row first. Of the other joints, those far from the root appear in the fewest rows.
    pivots = _eliminate(constraints, sorted(dependent, key=lambda joint: (joint not in wheels, -joint)))
    constraints[:, [pivot.row for pivot in pivots]] = 0
    roles = JointRoles(
        shape=tuple(joint for joint in range(len(model.joints)) if joint not in dependent),
        trailing=tuple(joint for joint in sorted(dependent) if joint not in symmetric),
        symmetric=symmetric,
        balls=balls,
        pivots=pivots,
        body_rows=_independent_rows(constraints[..., _BODY]),
    )
    return rolling_of(model, roles)


def wheel_joints(robot: Robot) -> list[int]:
    """Return the indices, among the independent joints, of those that spin a rolling wheel."""
    joints = {_spinning(robot, wheel) for wheel in robot.tagged(Rolling)}
    return sorted(joint for joint in joints if joint is not None)


def _spinning(robot: Robot, wheel: Rolling) -> int | None:
    joint = spin_joint(robot, wheel.link)
    if joint is None:
        return None
    return robot.independent.index(leader_name(joint))


def _spread_positions(scenario: Scenario) -> Array:
    """Return the independent joints' starting positions, and then fixed pseudo-random ones over their whole range."""
    robot = scenario.robot
    start = scenario.start.positions[robot.independent_indices]
    reach = np.pi * coordinate_scales(scenario.plant)[JOINTS]
    joints = independent_joints(robot)
    low = np.maximum(start - reach, [joint.lower for joint in joints])
    high = np.minimum(start + reach, [joint.upper for joint in joints])
    return np.vstack([start, low + (high - low) * np.random.default_rng(0).random((_SAMPLE_COUNT - 1, len(joints)))])


def _turn_balls(scenario: Scenario, model: Model, constraints: Array) -> tuple[Ball, ...]:
    """Turn the rows of each ball on a hinge, in place, so that they are those of a disc. Return those balls."""
    balls = []
    for index, wheel in enumerate(scenario.plant.active_elements):
        if not isinstance(wheel, Rolling) or wheel.axis is not None:
            continue
        joint = _spinning(scenario.robot, wheel)
        if joint is None:
            continue
        (lateral_row,), (rolling_row,) = (
            [row for row in model.rows_of(kind) if model.owners[row] == index] for kind in ("lateral", "rolling")
        )
        rows = constraints[:, rolling_row] + 1j * constraints[:, lateral_row]
        spin = rows[:, [BODY_DOFS + joint]]
        if np.abs(spin).min() > _MISALIGNMENT:
            rows *= -np.abs(spin) / spin
            constraints[:, rolling_row] = rows.real
            constraints[:, lateral_row] = rows.imag
            balls.append(Ball(lateral_row, rolling_row, joint))
    return tuple(balls)


def _columns(joints: Iterable[int]) -> list[int]:
    return [BODY_DOFS + joint for joint in joints]


def _rank(matrices: Array) -> int:
    """Return the rank that the matrices have at most samples."""
    if not matrices.size:
        return 0
    return int((np.median(np.linalg.svd(matrices, compute_uv=False), axis=0) > _MISALIGNMENT).sum())


def _dependent_joints(constraints: Array, driven: Sequence[int], wheels: Sequence[int]) -> list[int]:
    """Choose the joints whose speeds are to follow from those of the others and of the body.

    With a controller, they are every passive joint that can be, and as few driven ones as possible. Without one they
    are as few as possible, and wheels are kept in the shape rather than hitches and swivels.
    """
    joints = range(constraints.shape[-1] - BODY_DOFS)
    dependent: list[int] = []
    if driven:
        for joint in sorted(set(joints) - set(driven), key=lambda joint: (joint not in wheels, -joint)):
            if _rank(constraints[..., _columns([*dependent, joint])]) > len(dependent):
                dependent.append(joint)

    # What neither the body nor those joints can take up are constraints among the other joints.
    taken_up = constraints[..., _BODY + _columns(dependent)]
    basis = np.linalg.svd(taken_up).U[..., : _rank(taken_up)]
    remaining = constraints - basis @ (basis.swapaxes(1, 2) @ constraints)
    tied = [joint for joint in joints if _rank(remaining[..., _columns([joint])])]
    if not tied:
        return dependent
    # Each speed is measured by how fast it moves the contacts, so that a small wheel has no advantage.
    units = np.abs(constraints[..., _columns(tied)]).max(axis=(0, 1))
    among_tied = remaining[..., _columns(tied)] / units
    motions = np.linalg.svd(among_tied).Vh[:, _rank(remaining[..., _columns(tied)]) :]

    def merit(free: tuple[int, ...]) -> tuple[bool, int, float]:
        """Whether these of the tied joints can be the free ones, how many are preferred, and how regular they are."""
        volumes = np.abs(np.linalg.det(motions[..., list(free)]))
        preferred = sum((tied[index] in wheels) != bool(driven) for index in free)
        return bool(np.median(volumes) > _MISALIGNMENT), preferred, round(float(volumes.min()), 9)

    free = max(islice(combinations(range(len(tied)), motions.shape[1]), _MAX_CHOICES), key=merit)
    if not merit(free)[0]:
        raise NotReducible("its wheels tie too many joints together; list the free ones in controller.joints")
    return dependent + [joint for index, joint in enumerate(tied) if index not in free]


def _require_rolling_freely(model: Model, constraints: Array, dependent: list[int], wheels: list[int]) -> None:
    """Raise `NotReducible` if the robot could not do what its joints are there for without a wheel slipping."""
    links = model.quoted_links(model.rows_of("lateral"))
    columns = range(constraints.shape[-1])
    rank = _rank(constraints)

    def is_held(held: list[int]) -> bool:
        """Whether the constraints keep all of these columns at zero."""
        return rank == len(held) + _rank(constraints[..., [column for column in columns if column not in held]])

    powered = [joint for joint in wheels if joint in model.driven or not model.driven]
    tied_wheels = [joint for joint in powered if joint in dependent]
    if is_held(_BODY) or (model.driven and powered and tied_wheels == powered):
        raise NotReducible(
            f"the wheels on {links} cannot all roll at most positions of its joints, so some must slip. That is so "
            "unless the steering itself keeps all axle lines meeting in one point (Ackermann's condition), and wheels "
            "on a curve are free to turn at different speeds"
        )
    if tied_wheels and len(powered) > 1 and is_held([YAW_RATE]):
        raise NotReducible(f"the wheels on {links} must slip for it to turn, as in skid steering; use the engine")
    if tied := [model.joints[joint] for joint in dependent if joint in model.driven and joint not in wheels]:
        raise NotReducible(
            f"the wheels on {links} constrain its driven joints as well as its body; leave {', '.join(tied)} passive"
        )


def _is_symmetric(scenario: Scenario, model: Model, values: Array, joint: int) -> bool:
    """Return whether a wheel's joint has no limits, and no term of the equations depends on its position."""
    robot = scenario.robot
    hinge = robot.moving[robot.independent_indices[joint]]
    if np.isfinite([hinge.lower, hinge.upper]).any():
        return False
    scales = coordinate_scales(scenario.plant)
    rotation = scenario.plant.ground_axes @ level_rotation(scenario.plant)
    velocity = scales * np.random.default_rng(2).uniform(-1, 1, len(scales))
    positions = generic_shapes(scenario)[0]
    function = Buffered(model.terms)
    evaluations = []
    for angle in (0.0, 1.0, 2.5):
        positions[joint] = angle
        evaluations.append([part.copy() for part in function(0.0, rotation.T.ravel(), positions, velocity, values)])
    terms = Terms(*(np.array(part) for part in zip(*evaluations, strict=True)))
    dof_count = ROOT_DOFS + len(model.joints)
    inertias = terms.mass[0, :: dof_count + 1]
    return all(
        np.all(np.ptp(term, axis=0) <= _ROUNDING * size)
        for term, size in (
            (terms.mass, np.sqrt(np.outer(inertias, inertias)).ravel()),
            (terms.force * scales, np.abs(terms.force * scales).max()),
            (terms.jacobian, np.repeat(scales[0] / scales, len(model.rows))),
        )
    )


def _eliminate(constraints: Array, dependent: list[int]) -> tuple[Pivot, ...]:
    """Solve for each dependent joint in turn, in place, from the row in which its coefficient is furthest from zero."""
    pivots: list[Pivot] = []
    for joint in dependent:
        coefficients = constraints[..., BODY_DOFS + joint].copy()
        sizes = np.abs(coefficients)
        merits = sizes.min(axis=0) + _MISALIGNMENT * np.median(sizes, axis=0)
        merits[[pivot.row for pivot in pivots]] = -1
        row = int(merits.argmax())
        others = [int(other) for other in np.flatnonzero(sizes.max(axis=0) > _ROUNDING) if other != row]
        constraints[:, row] /= np.where(sizes[:, [row]] > _ROUNDING, coefficients[:, [row]], np.inf)
        constraints[:, others] -= coefficients[:, others, None] * constraints[:, [row]]
        pivots.append(Pivot(joint, row, tuple(others), bool(np.ptp(coefficients[:, row]) < _ROUNDING)))
    return tuple(pivots)


def _independent_rows(on_body: Array) -> tuple[int, ...]:
    """Choose as many rows as the constraints on ξ have rank, and those that stay furthest from being dependent."""
    rank = _rank(on_body)
    if not rank:
        return ()
    distinct: list[int] = []
    for row in range(on_body.shape[1]):
        if _rank(on_body[:, [row]]) and all(_rank(on_body[:, [other, row]]) == 2 for other in distinct):
            distinct.append(row)

    def merit(rows: tuple[int, ...]) -> tuple[bool, float]:
        least = np.linalg.svd(on_body[:, list(rows)], compute_uv=False)[:, -1]
        return bool(np.median(least) > _MISALIGNMENT), round(float(least.min()), 9)

    return max(combinations(distinct, rank), key=merit)
