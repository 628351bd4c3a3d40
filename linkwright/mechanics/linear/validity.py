"""The reasons why a linear model may mislead: a motion that is not steady, and what the equations leave out."""

from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Foot
from linkwright.mechanics.elimination import REDUNDANT_BELOW, ConstraintSpace
from linkwright.mechanics.forces import joints_with_unmodelled_friction
from linkwright.mechanics.linear.chart import Chart
from linkwright.mechanics.linear.linearizer import Linearizer, LocalModel

_TOLERANCE = 1e-6  # relative; a steady motion that is typed to seven digits passes
_LATER = (0.73, 11.3)  # how far the fastest coordinate has moved, in rad or robot sizes, when the model is made again
_OPEN_GAP = 1e-3  # robot sizes
_LISTED = 4


def unsteadiness(linearizer: Linearizer, chart: Chart, local: LocalModel) -> str | None:
    """Say why the state is neither an equilibrium nor part of a steady motion, or return None if it is one."""
    if changes := accelerating(linearizer, local):
        return f"this is no equilibrium or steady motion, since {changes}; the model holds at this instant only"
    rate = _fastest_rate(linearizer, local)
    if rate <= _TOLERANCE**2 * linearizer.gravity_rate:
        if not linearizer.model.has_user_elements:
            return None
        rate = 1.0
    for distance in _LATER:
        duration = distance / rate
        if change := _change_after(linearizer, chart, local, duration):
            return (
                f"nothing accelerates now, but the motion is not steady: after {duration:.3g} s at these speeds, "
                f"{change}; the model holds at this instant only"
            )
    return None


def _fastest_rate(linearizer: Linearizer, local: LocalModel) -> float:
    """Return the highest speed, in radians or robot sizes a second."""
    coordinates = linearizer.coordinates
    speeds = local.point.speeds[coordinates.dofs]
    return float(np.abs(speeds / np.where(coordinates.is_length, coordinates.size, 1.0)).max(initial=0))


def accelerating(linearizer: Linearizer, local: LocalModel) -> str:
    """List the speeds that change, fastest first. The text is empty if none does."""
    coordinates = linearizer.coordinates
    positions, speeds = local.choice
    rows = slice(len(positions), None)
    scales = coordinates.scales[speeds]
    nominal = local.point.speeds[coordinates.dofs]
    fastest = np.abs(nominal / coordinates.scales).max(initial=0) ** 2 * scales
    by_pose = np.abs(local.A[rows, : len(positions)]) @ coordinates.scales[positions]
    by_speed = np.abs(local.A[rows, rows]) @ np.abs(nominal[speeds])
    # The motion excuses an acceleration only as far as it acts on that speed, or a fast rotor would hide a fall.
    own = np.minimum(fastest, by_pose + by_speed)
    rounding = by_pose + np.abs(local.B[rows]) @ np.abs(local.trim)
    allowed = _TOLERANCE * (linearizer.gravity_rate**2 * scales + own) + 1e-10 * rounding + 1e-12 * fastest
    accelerations = local.drift[rows]
    parts = [
        f"{coordinates.speed_names[speeds[row]]} changes at {accelerations[row]:.3g} "
        + ("m/s²" if coordinates.is_length[speeds[row]] else "rad/s²")
        for row in np.argsort(-np.abs(accelerations) / scales)
        if abs(accelerations[row]) > allowed[row]
    ]
    more = f" and {len(parts) - _LISTED} more" if len(parts) > _LISTED else ""
    return ", ".join(parts[:_LISTED]) + more


def _change_after(linearizer: Linearizer, chart: Chart, local: LocalModel, duration: float) -> str:
    """Say what is different once the robot has kept its speeds for a while. The text is empty if nothing is."""
    coordinates = linearizer.coordinates
    point = local.point.after(duration)
    terms = linearizer.expansion.terms(chart, point)
    speeds = point.speeds[coordinates.dofs]
    rate = _fastest_rate(linearizer, local)
    slipping = np.abs(terms.jacobian @ speeds) - np.abs(local.terms.jacobian @ speeds) > _TOLERANCE * rate
    broken = np.flatnonzero(slipping | (np.abs(terms.gap - local.terms.gap) > _TOLERANCE))
    if len(broken):
        return f"the constraints on '{linearizer.model.rows[broken[0]].link}' would not hold"
    try:
        later = linearizer.about(chart, point, local.trim, local.choice)
    except np.linalg.LinAlgError:
        return "the constraints would leave other motions free"
    if changes := accelerating(linearizer, later):
        return changes
    scales = coordinates.scales[local.choice.positions + local.choice.speeds]
    scales[len(local.choice.positions) :] *= max(rate, linearizer.gravity_rate) or 1.0
    change = max(
        _relative_change(local.A * scales, later.A * scales, scales), _relative_change(local.B, later.B, scales)
    )
    return f"A or B would differ by {change:.2g} of its size" if change > _TOLERANCE else ""


def _relative_change(before: Array, after: Array, scales: Array) -> float:
    size = np.abs(np.hstack([before, after]) / scales[:, None]).max(initial=0)
    return float(np.abs((after - before) / scales[:, None]).max() / size) if size else 0.0


def omissions(linearizer: Linearizer, chart: Chart, local: LocalModel, held: Sequence[int] = ()) -> list[str]:
    """List what acts on the robot in this state, but not on the linear model, with the coordinates `held` constant."""
    singularity = _singularity(linearizer, chart, local, list(held))
    found = [_open_constraint(linearizer, local), _lifting(linearizer, local), singularity]
    found += [*_joint_omissions(linearizer, local), *_actuator_omissions(linearizer, local)]
    return [*filter(None, found), *_friction_omissions(linearizer)]


def _open_constraint(linearizer: Linearizer, local: LocalModel) -> str | None:
    gaps = np.abs(local.terms.gap)
    if gaps.max(initial=0) < _OPEN_GAP:
        return None
    row = linearizer.model.rows[gaps.argmax()]
    distance = gaps.max() * linearizer.coordinates.size
    if row.kind == "loop":
        return f"the loop on link '{row.link}' is open by {distance:.3g} m, but the model takes it as closed"
    return f"the support on link '{row.link}' is {distance:.3g} m off the ground, but the model takes it as touching"


def _lifting(linearizer: Linearizer, local: LocalModel) -> str | None:
    """Name a support that would have to pull on the ground, however redundant constraints share their load."""
    from scipy.optimize import linprog

    rows = linearizer.model.rows_of("normal")
    largest = np.abs(local.multipliers).max(initial=0)
    if not (rows and largest):
        return None
    loads = local.multipliers[rows] / largest + _TOLERANCE
    if loads.min() >= 0:
        return None
    shifts = local.velocities.redundancies[:, rows].T.round(9)
    if shifts.any() and linprog(np.zeros(shifts.shape[1]), -shifts, loads, bounds=(-1e3, 1e3)).success:
        return None
    link = linearizer.model.rows[rows[loads.argmin()]].link
    return f"the support on link '{link}' would lift off, but the model holds it on the ground"


def _singularity(linearizer: Linearizer, chart: Chart, local: LocalModel, held: list[int]) -> str | None:
    """Name constraints that are redundant in this pose but not in those around it, or that are nearly redundant."""
    velocities = local.velocities
    coordinates = linearizer.coordinates
    is_doubtful = np.abs(np.log10(velocities.singular_values / REDUNDANT_BELOW + 1e-300)) < 1
    if is_doubtful.any():
        return (
            "some constraints are nearly redundant, as with wheels that are slightly out of line or a linkage near a "
            "singular pose, so the number of states is in doubt"
        )
    if not velocities.redundancies.size:
        return None
    motions, changes = (_without(space, held) for space in (velocities, local.poses))
    # The test is bilinear in the velocity and the change of pose, so one velocity without a pattern stands for all.
    speeds = np.zeros(len(local.point.speeds))
    speeds[coordinates.dofs] = motions @ np.cos(1.0 + np.arange(motions.shape[1]) ** 2)
    count = len(coordinates.scales)
    slopes = linearizer.expansion.slopes(chart, local.point._replace(speeds=speeds), np.zeros(count), local.multipliers)
    conflicts = velocities.redundancies @ slopes.velocity[:, :count] @ changes
    by_row = np.abs(velocities.redundancies.T @ conflicts).max(axis=1, initial=0)
    if by_row.max() < 10 * REDUNDANT_BELOW:
        return None
    rows = np.flatnonzero(by_row > 0.1 * by_row.max())
    links = linearizer.model.quoted_links(rows)
    return (
        f"the constraints on {links} are redundant in this pose but not in all poses near it, so the model allows "
        "some motions that the robot cannot make"
    )


def _without(space: ConstraintSpace, held: list[int]) -> Array:
    """Return the allowed motions that leave the coordinates `held` as they are."""
    from scipy.linalg import null_space

    return space.basis @ null_space(space.unit_basis[held], 1e-9) if held and space.basis.size else space.basis


def _joint_omissions(linearizer: Linearizer, local: LocalModel) -> list[str]:
    """Name the joints that are on a stop, and those whose drive is too weak for the trim effort."""
    robot = linearizer.plant.robot
    coordinates = linearizer.coordinates
    efforts = dict(zip(local.inputs, local.trim.tolist(), strict=True))
    positions = local.point.coordinates[coordinates.dofs]
    found = []
    for (name, index), column in zip(coordinates.index.items(), robot.independent_indices, strict=True):
        joint = robot.moving[column]
        if index in coordinates.prescribed:
            continue
        if not joint.lower < positions[index] < joint.upper:
            found.append(f"joint '{name}' is at its limit, but the model lets it move both ways")
        if abs(efforts.get(index, 0.0)) > joint.effort:
            found.append(f"joint '{name}' needs an effort of {efforts[index]:.4g}, past its limit of {joint.effort:g}")
    return found


def _actuator_omissions(linearizer: Linearizer, local: LocalModel) -> list[str]:
    """Name what the actuators do besides adding inertia. A torque-speed line does nothing until it is reached."""
    coordinates = linearizer.coordinates
    efforts = dict(zip(local.inputs, local.trim.tolist(), strict=True))
    speeds = local.point.speeds[coordinates.dofs]
    left_out: dict[str, list[str]] = {"backlash": [], "lag": [], "gear losses": []}
    found = []
    for name, actuator in linearizer.plant.robot.actuators.items():
        index = coordinates.index[name]
        if actuator.backlash:
            left_out["backlash"].append(f"'{name}'")
        if index in coordinates.prescribed or index not in efforts:
            continue
        if actuator.lag:
            left_out["lag"].append(f"'{name}'")
        if actuator.has_losses:
            left_out["gear losses"].append(f"'{name}'")
        if abs(efforts[index] + actuator.back_emf_damping * speeds[index]) > (1 - _TOLERANCE) * actuator.stall_effort:
            found.append(f"joint '{name}' needs an effort of {efforts[index]:.4g}, past its motor's torque-speed line")
    return found + [f"the model leaves out the {key} of {', '.join(names)}" for key, names in left_out.items() if names]


def _friction_omissions(linearizer: Linearizer) -> list[str]:
    plant = linearizer.plant
    found = []
    if rubbing := [f"'{name}'" for name in joints_with_unmodelled_friction(plant)]:
        found.append(f"the dry friction of {', '.join(rubbing)} has no linear model, and is left out")
    if any(isinstance(tag, Foot) and tag.has_friction for tag in plant.active_elements):
        found.append("the friction of feet has no linear model at rest, where it appears as a damping set by `creep`")
    return found
