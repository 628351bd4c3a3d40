"""The longest step at which forces that PyBullet applies explicitly stay stable."""

import math
from collections.abc import Collection

import numpy as np
from scipy.linalg import eigh

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.elements import Drag, Spring
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.effects import effects_of

_SHAPES = 12


def stable_step(scenario: Scenario, saturated: Collection[str] = ()) -> float:
    """1/λ, for the fastest decay rate or natural frequency λ along the gait. At twice that step a run diverges.

    Prescribed joints add none, but for those that are `saturated`.
    """
    robot, drive = scenario.engine_robot, scenario.drive
    gearing, offset = robot.gearing
    joints = np.zeros((6 + len(robot.independent),) * 2)
    joints[6:, 6:] = gearing.T @ np.diag([joint.damping for joint in robot.moving]) @ gearing
    springs = np.zeros_like(joints)
    for spring in robot.tagged(Spring):
        springs[6:, 6:] += spring.stiffness * np.outer(*[gearing[robot.joint_index(spring.joint)]] * 2)
    free = [*range(6 * scenario.free_base)]
    free += [6 + i for i, name in enumerate(robot.independent) if name not in scenario.prescribed or name in saturated]
    shape, speeds = scenario.engine_start.positions[robot.leaders], scenario.engine_start.speeds[robot.leaders]
    driven = [robot.independent.index(name) for name in drive.joints] if drive.tracks else []
    effects, fastest = effects_of(scenario), 0.0
    for time in np.linspace(0, min(scenario.duration, 2 * drive.gait.time_scale), _SHAPES if driven else 1):
        if driven:
            shape[driven], speeds[driven], _ = drive.gait.state(time)
        motions = unit_motions(robot, gearing @ shape + offset)
        speed = _flow_speed(scenario, motions, speeds)
        damping = (joints + sum(effect.damping(motions, speed) for effect in effects))[np.ix_(free, free)]
        stiffness = springs[np.ix_(free, free)]
        if damping.any() or stiffness.any():
            mass = mass_matrix(robot, motions)[np.ix_(free, free)]
            decay, squared = (eigh(matrix, mass, eigvals_only=True)[-1] for matrix in (damping, stiffness))
            fastest = max(fastest, decay, math.sqrt(squared))
        elif not robot.tagged(Drag):
            break
    return 1 / fastest if fastest else math.inf


def _flow_speed(scenario: Scenario, motions: list[Frame], speeds: Array) -> float:
    """An estimate of the fastest flow over a link with quadratic drag, from the start, drive and steady forces."""
    robot, root = scenario.engine_robot, scenario.engine_start.root
    tags = [tag for tag in robot.tagged(Drag) if tag.law == "quadratic" and tag.along + tag.across]
    if not tags:
        return 0.0
    velocity = np.r_[root.velocity @ root.rotation, root.angular_velocity @ root.rotation, speeds]
    ends = [(motions[robot.link_index(tag.link)], end) for tag in tags for end in (tag.start, tag.end)]
    moving = max(np.linalg.norm(velocity @ frame.velocity_at(frame.point(end))) for frame, end in ends)
    push = robot.mass * math.hypot(*scenario.settings.world.gravity)
    push += sum(math.hypot(*load.force) for load in scenario.settings.loads)
    drive, resistance = scenario.drive, sum(max(tag.along, tag.across) * tag.length for tag in tags)
    if drive.joints and not drive.prescribed and not drive.feedback:
        # The tip of one link turns this fast when its drag, c·v²·l²/4, balances the largest torque.
        times = np.linspace(0, min(scenario.duration, drive.gait.period), 50)
        torque = max(np.abs(drive.gait.state(time)[0]).max() for time in times)
        moving += math.sqrt(4 * torque / min(max(tag.along, tag.across) * tag.length**2 for tag in tags))
    terminal = math.sqrt(push / resistance)
    return float(moving) + min(terminal, push / robot.mass * scenario.duration)


def stable_grid(scenario: Scenario) -> Grid:
    """The scenario's grid, with as many substeps as stability needs and `engine.max_substeps` allows."""
    grid, feedback = Grid.of(scenario), scenario.drive.feedback
    step, limit = min(grid.step, scenario.duration, feedback.period if feedback else math.inf), stable_step(scenario)
    if (parts := max(1, math.ceil(step / limit))) > scenario.settings.engine.max_substeps:
        unit = 10.0 ** (math.floor(math.log10(limit)) - 1)
        raise InputError(
            f"{scenario.name}: engine.time_step: {step:.3g} s is too long for the damping, drag or springs, which "
            f"the engine applies explicitly; set engine.time_step = {math.floor(limit / unit) * unit:.2g} or less, "
            f"or engine.max_substeps = {parts}"
        )
    return grid.refined(parts)
