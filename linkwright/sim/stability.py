"""The longest step at which forces that PyBullet applies explicitly stay stable."""

import math

import numpy as np
from scipy.linalg import eigh

from linkwright.errors import InputError
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.scenario import Scenario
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
    shape = scenario.start.positions[[robot.joint_index(name) for name in robot.independent]]
    driven = [robot.independent.index(name) for name in scenario.prescribed]
    effects, fastest = effects_of(scenario), 0.0
    for time in np.linspace(0, min(scenario.duration, 2 * drive.gait.time_scale), _SHAPES if driven else 1):
        if driven:
            shape[driven] = drive.gait.state(time)[0]
        motions = unit_motions(robot, gearing @ shape + offset)
        damping = (joints + sum(effect.damping(motions, 0.0) for effect in effects))[np.ix_(free, free)]
        if not damping.any():
            break
        fastest = max(fastest, eigh(damping, mass_matrix(robot, motions)[np.ix_(free, free)], eigvals_only=True)[-1])
    return 1 / fastest if fastest else math.inf


def require_stable(scenario: Scenario, step: float) -> None:
    if step > (limit := stable_step(scenario)):
        unit = 10.0 ** (math.floor(math.log10(limit)) - 1)
        raise InputError(
            f"{scenario.name}: engine.time_step: {step:.3g} s is too long for this robot's damping, which the engine "
            f"applies explicitly; set engine.time_step = {math.floor(limit / unit) * unit:.2g} or less"
        )
