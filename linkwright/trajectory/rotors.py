"""The channels in which the engine records its actuators' rotors, and the energy that they have drawn."""

from linkwright.core.arrays import Array
from linkwright.trajectory.record import Trajectory

ROTOR_SPEED = "actuators.rotor_speed"
"""The speed of each rotor divided by its gear ratio. It is recorded only if some actuator has backlash."""
ELECTRICAL_ENERGY = "actuators.energy"
"""What each motor has taken from its supply so far, in J, summed over every step."""


def motor_speeds(run: Trajectory) -> Array:
    """Return the speeds at which `run.efforts` act: those of the joints, or of their rotors if these have play."""
    if ROTOR_SPEED not in run.channels:
        return run.speeds
    speeds = run.speeds.copy()
    speeds[:, [run.robot.joint_index(name) for name in run.robot.actuators]] = run.channels[ROTOR_SPEED]
    return speeds
