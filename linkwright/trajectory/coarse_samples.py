"""The remark on a motor whose power changes too fast for a run's samples to give its work and energy."""

from dataclasses import replace

import numpy as np

from linkwright.trajectory.electrical import ELECTRICAL_POWER, full_voltage_signs
from linkwright.trajectory.events import Event
from linkwright.trajectory.record import Trajectory
from linkwright.trajectory.rotors import motor_speeds

_MOST_DOUBT = 0.05  # of the energy that passes through the motor
_FEWEST_SAMPLES = 20  # with fewer, even a steady rise of the power would count


def with_sampling_remarks(run: Trajectory) -> Trajectory:
    """Return the run with a remark on each torque-driven motor, with a lag or at full voltage, that is too quick.

    A sum over samples can be off by half a step for each change in the power. Sparse records have their own caveat.
    """
    scenario = run.scenario
    if scenario.settings.engine.record_every > 1 or len(run.time) < _FEWEST_SAMPLES:
        return run
    remarks = []
    all_speeds = motor_speeds(run)
    for number, (name, actuator) in enumerate(run.robot.actuators.items()):
        column = run.robot.joint_index(name)
        efforts, speeds = run.efforts[:, column], all_speeds[:, column]
        if name in scenario.prescribed or not (actuator.lag or full_voltage_signs(actuator, efforts, speeds).any()):
            continue
        powers = np.array([efforts * speeds, run.channels[ELECTRICAL_POWER][:, number]])
        doubts = np.abs(np.diff(powers)) * np.diff(run.time) / 2
        if np.any(doubts.sum(axis=1) > _MOST_DOUBT * np.trapezoid(np.abs(powers), run.time)):
            text = (
                f"the work and energy of joint '{name}' may be off by more than 5 %, so shorten engine.time_step: its "
                "motor's power changes within a few steps, as it does"
            )
            remarks.append(Event(float(run.time[doubts[1].argmax()]), "remark", text))
    return replace(run, events=tuple(sorted([*run.events, *remarks]))) if remarks else run
