"""The longest step at which forces that PyBullet applies explicitly stay stable."""

import math

import numpy as np
from scipy.linalg import eigh

from linkwright.errors import InputError
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.kinematics import Frame
from linkwright.robots.rotations import Array
from linkwright.robots.tags import Drag
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.effects import effects_of

_SHAPES = 12


def stable_step(scenario: Scenario) -> float:
    """1/λ, for the fastest decay rate λ along the gait. Past it damping overshoots; at twice it, it diverges."""
    robot, drive = scenario.engine_robot, scenario.drive
    gearing, offset = robot.gearing
    joints = np.zeros((6 + len(robot.independent),) * 2)
    joints[6:, 6:] = gearing.T @ np.diag([joint.damping for joint in robot.moving]) @ gearing
    free = [*range(6 * scenario.free_base)]
    free += [6 + i for i, name in enumerate(robot.independent) if name not in scenario.prescribed]
    shape, speeds = scenario.start.positions[robot.leaders], scenario.start.speeds[robot.leaders]
    driven = [robot.independent.index(name) for name in drive.joints] if drive.tracks else []
    effects, fastest = effects_of(scenario), 0.0
    for time in np.linspace(0, min(scenario.duration, 2 * drive.gait.time_scale), _SHAPES if driven else 1):
        if driven:
            shape[driven], speeds[driven], _ = drive.gait.state(time)
        motions = unit_motions(robot, gearing @ shape + offset)
        speed = _flow_speed(scenario, motions, speeds)
        damping = (joints + sum(effect.damping(motions, speed) for effect in effects))[np.ix_(free, free)]
        if damping.any():
            mass = mass_matrix(robot, motions)[np.ix_(free, free)]
            fastest = max(fastest, eigh(damping, mass, eigvals_only=True)[-1])
        elif not robot.tagged(Drag):
            break
    return 1 / fastest if fastest else math.inf


def _flow_speed(scenario: Scenario, motions: list[Frame], speeds: Array) -> float:
    """An estimate of the fastest flow over a link with quadratic drag, from the start, gait and steady forces."""
    robot, root = scenario.engine_robot, scenario.start.root
    tags = [tag for tag in robot.tagged(Drag) if tag.law == "quadratic" and tag.along + tag.across]
    if not tags:
        return 0.0
    velocity = np.r_[root.velocity @ root.rotation, root.angular_velocity @ root.rotation, speeds]
    ends = [(motions[robot.link_index(tag.link)], end) for tag in tags for end in (tag.start, tag.end)]
    moving = max(np.linalg.norm(velocity @ frame.velocity_at(frame.point(end))) for frame, end in ends)
    push = robot.mass * math.hypot(*scenario.settings.world.gravity)
    push += sum(math.hypot(*load.force) for load in scenario.settings.loads)
    terminal = math.sqrt(push / sum(max(tag.along, tag.across) * tag.length for tag in tags))
    return float(moving) + min(terminal, push / robot.mass * scenario.duration)


def require_stable(grid: Grid) -> None:
    scenario = grid.scenario
    step = min(grid.step, scenario.duration, scenario.drive.feedback.period if scenario.drive.feedback else math.inf)
    if step > (limit := stable_step(scenario)):
        unit = 10.0 ** (math.floor(math.log10(limit)) - 1)
        raise InputError(
            f"{scenario.name}: engine.time_step: {step:.3g} s is too long for this robot's damping and drag, which "
            f"the engine applies explicitly; set engine.time_step = {math.floor(limit / unit) * unit:.2g} or less"
        )
