"""The lines "energy" and "momentum": whether their changes over a run are what the forces account for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, graded, worst
from linkwright.analysis.auditing.contact_points import ContactPoints
from linkwright.analysis.auditing.moving_bodies import MovingBody
from linkwright.analysis.auditing.residuals import BodyBalance
from linkwright.analysis.auditing.vectors import dot, length
from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import rotate, rotate_inverse
from linkwright.elements import AddedMass
from linkwright.mechanics.layout import ANGULAR, LINEAR
from linkwright.robots.scale import moving_links
from linkwright.trajectory import Trajectory
from linkwright.trajectory.rotors import motor_speeds

LIMIT = 0.02
"""The largest imbalance that passes, as a fraction of the energy or the momentum that the run turns over."""

_FAILS_ABOVE = 0.2
_LEAST_ENERGY = 1e-4  # of the body's weight times its size; the scale for one that stands still
_LEAST_IMPULSE = 1e-3  # of its weight times the length of the run; likewise
_WORK_NAMES = ("drives and joint friction", "damping and drag", "pushes", "your own elements")


class Motion(NamedTuple):
    """What one body's motion holds, with a row for each sample."""

    kinetic: Array
    """The kinetic energy of its links and their added mass in J, without that of rotors."""
    potential: Array
    """That of gravity, buoyancy, springs and constant loads."""
    centre: Array
    """The centre of mass."""
    linear: Array
    """The momentum, with that of the added mass, as has the next."""
    angular: Array
    """The angular momentum about the centre of mass."""
    gross: Array
    """The sum of the sizes of the links' momenta, and of their spins divided by the body's size, in kg·m/s."""
    added: Array
    """The part of `linear` that the added mass holds. It need not lie along the velocity of the centre of mass."""


def motion_of(body: MovingBody) -> Motion:
    """Return the energy and the momentum of a body at every sample."""
    spans = [slice(0, 1), *(slice(batch.steps[0] + 1, batch.steps[-1] + 2) for batch in body.batches())]
    return Motion(*(np.concatenate(parts) for parts in zip(*(_motion(body, span) for span in spans), strict=True)))


def _motion(body: MovingBody, samples: slice) -> Motion:
    robot, states = body.robot, body.states[samples]
    frames = dict(zip(robot.link_names, states.frames(robot), strict=True))
    moving = moving_links(robot, body.plant.free_base)
    kinetic, potential, gross = np.zeros((3, len(states.positions)))
    first_moment, linear, angular, added = np.zeros((4, len(states.positions), 3))
    for link in robot.links:
        if link.name not in moving:
            continue
        frame = frames[link.name]
        centre = frame.point(link.com)
        velocity, arm = frame.velocity_at(centre), centre - states.root.xyz
        spin = rotate(frame.rotation, rotate_inverse(frame.rotation, frame.angular_velocity) @ link.inertia)
        kinetic += (link.mass * dot(velocity, velocity) + dot(spin, frame.angular_velocity)) / 2
        potential -= link.mass * centre @ body.plant.gravity
        gross += link.mass * length(velocity) + length(spin) / body.size
        first_moment += link.mass * arm
        linear += link.mass * velocity
        angular += link.mass * cross(arm, velocity) + spin
    for tag in robot.tagged(AddedMass):
        frame = frames[tag.link]
        velocity, spin = tag.twist(frame)
        impulse, couple = rotate(frame.rotation, velocity * tag.mass), rotate(frame.rotation, spin * tag.inertia)
        kinetic += (velocity**2 @ tag.mass + spin**2 @ tag.inertia) / 2
        gross += length(impulse) + length(couple) / body.size
        added += impulse
        angular += cross(frame.point(tag.xyz) - states.root.xyz, impulse) + couple
    linear += added
    positions = dict(zip(robot.joint_names, states.positions.T, strict=True))
    for element in (*body.plant.loads, *robot.tags):
        potential += element.potential_energy(frames, positions, body.plant.gravity)
    offset = first_moment / body.mass
    return Motion(kinetic, potential, states.root.xyz + offset, linear, angular - cross(offset, linear), gross, added)


def energy_line(
    run: Trajectory, contacts: ContactPoints, balances: Sequence[BodyBalance], motions: Sequence[Motion]
) -> AuditLine:
    """Hold the change in the energy of the robot and the free objects against the work that was done on them."""
    inertias = np.zeros(len(run.joints))
    for name, actuator in run.scenario.robot.actuators.items():
        inertias[run.scenario.robot.joint_index(name)] = actuator.reflected_inertia
    kinetic = np.sum([motion.kinetic for motion in motions], axis=0) + motor_speeds(run) ** 2 @ inertias / 2
    potential = np.sum([motion.potential for motion in motions], axis=0)
    # A sample's velocity is the mean over the step before it, so it belongs with the potential half a step earlier.
    before_start = potential[0] + sum(balance.steps.conservative_work[0] for balance in balances)
    energy = kinetic + (potential + np.r_[before_start, potential[:-1]]) / 2

    work = np.sum([balance.steps.work for balance in balances], axis=0)
    by_contacts = np.cumsum(np.bincount(contacts.step, contacts.work, len(work)))
    created = np.maximum.accumulate(by_contacts.clip(min=0))  # contacts can return what they took, but no more
    imbalance = energy[1:] - energy[0] - np.cumsum(work.sum(axis=1)) - (by_contacts - created)

    least = _LEAST_ENERGY * max(balance.force_scale * balance.body.size for balance in balances)
    turnover = max(kinetic.max(), np.ptp(potential), work.clip(min=0).sum(), least)
    step = int(np.abs(imbalance).argmax())
    value = float(abs(imbalance[step]) / turnover)
    verdict, scale = graded(value, LIMIT, _FAILS_ABOVE), f"the energy that the run turns over, {turnover:.3g} J"
    if verdict == "pass":
        reason = f"energy balances to {abs(imbalance[step]):.2g} J, which is {value:.2g} of {scale}"
    else:
        totals = dict(zip(_WORK_NAMES, work[: step + 1].sum(axis=0), strict=True)) | {"contacts": by_contacts[step]}
        sources = ", ".join(f"{name} {total:.3g} J" for name, total in totals.items() if total) or "none"
        reason = (
            f"by t = {run.time[step + 1]:.4g} s, {abs(imbalance[step]):.3g} J had been "
            f"{'created' if imbalance[step] > 0 else 'lost'}, which is {value:.1%} of {scale} (work: {sources})"
        )
        if created[step] > abs(imbalance[step]) / 2:
            reason += "; contacts gave back more than they took"
    return AuditLine("energy", verdict, reason, value, LIMIT, scale)


def momentum_line(balances: Sequence[BodyBalance], motions: Sequence[Motion]) -> AuditLine:
    """Hold the change in each free body's linear and angular momentum against the impulse from outside."""
    pairs = [pair for pair in zip(balances, motions, strict=True) if pair[0].body.plant.free_base]
    if not pairs:
        return AuditLine("momentum", "skipped", "the base is fixed, and the force that holds it is not recorded")
    return worst(_momentum_line(*pair) for pair in pairs)


def _momentum_line(balance: BodyBalance, motion: Motion) -> AuditLine:
    body = balance.body
    root, durations = body.states[:-1].root, np.diff(body.time)[:, None]
    force, moment = (rotate(root.rotation, balance.steps.outside[:, part]) for part in (LINEAR, ANGULAR))
    moment -= cross(motion.centre[:-1] - root.xyz, force)
    moment -= cross(np.diff(motion.centre, axis=0) / durations, motion.added[:-1])  # the point of reference moves
    impulses = durations * force, durations * moment / body.size
    momenta = motion.linear, motion.angular / body.size
    errors = [length(now[1:] - now[0] - np.cumsum(each, axis=0)) for now, each in zip(momenta, impulses, strict=True)]
    exchanged = max(float(length(each).sum()) for each in impulses)
    turnover = max(motion.gross.max(), exchanged, _LEAST_IMPULSE * balance.force_scale * body.time[-1])
    is_angular, step = np.unravel_index(np.argmax(errors), np.shape(errors))
    error = float(errors[is_angular][step])
    value, scale = error / turnover, f"the momentum that {body.label} turns over, {turnover:.3g} kg·m/s"
    verdict = graded(value, LIMIT, _FAILS_ABOVE)
    if verdict == "pass":
        reason = f"linear and angular momentum balance to {value:.2g} of {scale}"
    else:
        amount = f"{error * body.size:.3g} kg·m²/s of angular" if is_angular else f"{error:.3g} kg·m/s of linear"
        reason = (
            f"by t = {body.time[step + 1]:.4g} s, {amount} momentum had no impulse to account for it, which is "
            f"{value:.1%} of {scale}"
        )
    return AuditLine("momentum", verdict, reason, float(value), LIMIT, scale)
