"""The mean effort of each torque drive between two samples, for sums of work and energy that a jump does not spoil."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.actuator import IDEAL, Actuator
from linkwright.trajectory import Trajectory
from linkwright.trajectory.electrical import full_voltage_signs


def efforts_between_samples(run: Trajectory) -> dict[str, Array]:
    """Return, by joint, the mean effort from each sample to the next, where it is known better than from those two.

    A sampled controller holds its command until the next sample. In the theory, a motor's torque-speed line then still
    acts at every instant, whereas the engine takes it once in each step. Joints with backlash are left out.
    """
    drive, robot = run.scenario.drive, run.robot
    means = {}
    for number, name in enumerate(drive.joints):
        actuator = robot.actuators.get(name, IDEAL)
        if name in drive.prescribed or actuator.backlash:
            continue
        column = robot.joint_index(name)
        efforts = run.efforts[:-1, column]
        if run.solver == "engine" or not (actuator.line or actuator.lag):
            if drive.feedback:
                means[name] = efforts
        elif not actuator.lag:  # with one, the effort is continuous
            if drive.feedback:
                signs = full_voltage_signs(actuator, efforts, run.speeds[:-1, column])
                commands = np.where(signs, np.copysign(np.inf, signs), efforts)
            else:
                commands = drive.gait.at((run.time[:-1] + run.time[1:]) / 2)[:, number]
            limit = robot.moving[column].effort
            speeds = np.diff(run.positions[:, column]) / np.diff(run.time)
            means[name] = _within_line(actuator, commands.clip(-limit, limit), speeds)
    return means


def _within_line(actuator: Actuator, commands: Array, speeds: Array) -> Array:
    shorted = -actuator.back_emf_damping * speeds
    return commands.clip(shorted - actuator.stall_effort, shorted + actuator.stall_effort)
