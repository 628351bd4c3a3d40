"""The longest step at which forces that the engine applies explicitly stay stable."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from linkwright.controllers.feedback import FeedbackConfig
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.elements import Buoyancy, Drag
from linkwright.robots.description import Robot, commanded_joints, independent_joints
from linkwright.robots.inertia import apparent_mass_matrix, unit_motions
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.coordinates import JOINTS
from linkwright.sim.laws import force_laws, general_elements
from linkwright.sim.righting import righting_stiffness
from linkwright.sim.stiffness import fastest_rate, free_coordinates, stiffness_and_damping

_SHAPES = 12  # at which the gait is examined


def stable_step(scenario: Scenario, saturated: Collection[str] = ()) -> float:
    """1/λ, for the fastest decay rate or natural frequency λ along the gait. At twice that step a run diverges.

    Prescribed joints add none, but for those that are `saturated`.
    """
    robot, motor_damping, fastest = _with_motors(scenario)
    drive = scenario.drive
    start = scenario.engine_start
    gearing, offset = robot.gearing
    laws = force_laws(scenario)
    general = general_elements(scenario)
    has_buoyancy = bool(robot.tagged(Buoyancy))
    joint_damping = np.zeros((6 + len(robot.independent),) * 2)
    joint_damping[JOINTS, JOINTS] = gearing.T @ np.diag([joint.damping for joint in robot.moving]) @ gearing
    joint_damping[JOINTS, JOINTS] += np.diag(motor_damping)
    rates = dict(zip(robot.joint_names, np.hstack([np.zeros((len(gearing), 6)), gearing]), strict=True))
    springs = np.zeros_like(joint_damping) + sum(law.stiffness(rates) for law in laws)
    free = free_coordinates(scenario, saturated)
    block = np.ix_(free, free)
    shape, speeds = start.positions[robot.independent_indices], start.speeds[robot.independent_indices]
    driven = [robot.independent.index(name) for name in drive.on_gait]
    horizon = min(scenario.duration, 2 * drive.gait.time_scale)
    for time in np.linspace(0, horizon, _SHAPES if driven or general else 1):
        if driven:
            shape[driven], speeds[driven], _ = drive.gait.state(time)[:, drive.columns(drive.on_gait)]
        positions = gearing @ shape + offset
        motions = unit_motions(robot, positions)
        by_link = dict(zip(robot.link_names, motions, strict=True))
        speed = _flow_speed(scenario, motions, speeds)
        damping = (joint_damping + sum(law.damping(by_link, speed) for law in laws))[block]
        stiffness = springs[block]
        if has_buoyancy:  # unlike weight, it can be any multiple of what it moves
            stiffness = stiffness + righting_stiffness(scenario, motions)[block]
        if general and free:
            state = RobotState(start.root, positions, gearing @ speeds)
            more_stiffness, more_damping = stiffness_and_damping(scenario, general, state, float(time), free)
            stiffness, damping = stiffness + more_stiffness, damping + more_damping
        if damping.any() or stiffness.any():
            mass = apparent_mass_matrix(robot, motions)[block]
            fastest = max(fastest, fastest_rate(mass, stiffness, damping))
        elif not (robot.tagged(Drag) or general or has_buoyancy):
            break
    return 1 / fastest if fastest else math.inf


def _with_motors(scenario: Scenario) -> tuple[Robot, list[float], float]:
    """Return what the actuators change about stability.

    Returns:
        The engine's robot without the rotors that have backlash, since a joint can move without those. Then the
        damping that a torque-speed line gives each independent joint, and the fastest rate of decay of those rotors.
    """
    robot = scenario.engine_robot
    driven = commanded_joints(robot, scenario.drive.joints)
    damping = dict.fromkeys(robot.independent, 0.0)
    loose_rates = {}
    for name, actuator in robot.actuators.items():
        slope = actuator.back_emf_damping if name in driven else 0.0
        if actuator.backlash:
            loose_rates[name] = slope / actuator.reflected_inertia
        else:
            damping[name] = slope
    if loose_rates:
        robot = replace(
            robot, _actuators=tuple((name, each) for name, each in robot.actuators.items() if not each.backlash)
        )
    return robot, list(damping.values()), max(loose_rates.values(), default=0.0)


def _flow_speed(scenario: Scenario, motions: list[Frame], speeds: Array) -> float:
    """An estimate of the fastest flow over a link with quadratic drag, from the start, wind, drive and forces."""
    robot, root = scenario.engine_robot, scenario.engine_start.root
    tags = [tag for tag in robot.tagged(Drag) if tag.law == "quadratic" and tag.along + tag.across]
    if not tags:
        return 0.0
    velocity = np.r_[root.velocity @ root.rotation, root.angular_velocity @ root.rotation, speeds]
    ends = [(motions[robot.link_index(tag.link)], end) for tag in tags for end in (tag.start, tag.end)]
    moving = max(np.linalg.norm(velocity @ frame.velocity_at(frame.point(end))) for frame, end in ends)
    moving += math.hypot(*scenario.settings.world.wind)
    displaced = sum(tag.displaced_mass for tag in robot.tagged(Buoyancy))
    push = max(robot.mass, displaced) * math.hypot(*scenario.settings.world.gravity)
    impulse = push * scenario.duration
    for load in scenario.settings.loads:
        push += math.hypot(*load.force)
        impulse += math.hypot(*load.force) * min(scenario.duration, (load.stop or math.inf) - load.start)
    drive = scenario.drive
    resistance = sum(max(tag.along, tag.across) * tag.length for tag in tags)
    if drive.modes.is_torque.any() and not isinstance(drive.source, FeedbackConfig):
        # The tip of one link turns this fast when its drag, c·v²·l²/4, balances the largest torque.
        times = np.linspace(0, min(scenario.duration, drive.gait.period), 50)
        torque = max(np.abs(drive.gait.state(time)[0, drive.modes.is_torque]).max() for time in times)
        moving += math.sqrt(4 * torque / min(max(tag.along, tag.across) * tag.length**2 for tag in tags))
    terminal = math.sqrt(push / resistance)
    return float(moving) + min(terminal, impulse / robot.mass)


def stable_grid(scenario: Scenario) -> Grid:
    """The scenario's grid, with as many substeps as stability needs and `engine.max_substeps` allows."""
    grid = Grid.of(scenario)
    step = grid.step_length
    limit = stable_step(scenario)
    parts = max(1, math.ceil(step / limit))
    if parts > scenario.settings.engine.max_substeps:
        own = " and elements" if scenario.settings.elements else ""
        if scenario.engine_robot.tagged(Buoyancy):
            own += " and buoyancy"
        if any(actuator.line for actuator in scenario.robot.actuators.values()):
            own += ", and the motors' back-EMF"
        remark = _most_damped_joint(scenario, 1 / limit)
        if any(tag.creep for tag in scenario.engine_robot.tagged(Drag)):
            remark += ". Coulomb drag allows a step in proportion to its creep"
        unit = 10.0 ** (math.floor(math.log10(limit)) - 1)
        raise InputError(
            f"{scenario.name}: engine.time_step: {step:.3g} s is too long for the damping, drag or springs{own}, which "
            f"the engine applies explicitly; set engine.time_step = {math.floor(limit / unit) * unit:.2g} or less, "
            f"or engine.max_substeps = {parts}{remark}"
        )
    return grid.refined(parts)


def _most_damped_joint(scenario: Scenario, fastest_rate: float) -> str:
    """Return a clause that names the joint whose own damping explains much of the `fastest_rate`, if there is one."""
    robot = scenario.engine_robot
    inertias = np.diag(apparent_mass_matrix(robot, unit_motions(robot, scenario.engine_start.positions)))[JOINTS]
    joints = independent_joints(robot)
    rates = {joint.name: joint.damping / inertia for joint, inertia in zip(joints, inertias, strict=True)}
    name = max(rates.keys() - set(scenario.prescribed), key=lambda name: (rates[name], name), default=None)
    if name is None or not 0.1 < rates[name] / fastest_rate < 10:
        return ""
    return f". Joint '{name}' has the most damping for its inertia, and joints.{name}.damping changes that"
