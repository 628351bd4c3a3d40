"""A force element of your own: the torque m × B on a permanent magnet in a uniform field that oscillates."""

import casadi as ca
import numpy as np

import linkwright as lw


class MagneticTorque(lw.ForceElement):
    """The field is steady + oscillating · sin(omega · t), in tesla and world axes."""

    channels = ("magnetic_torque",)

    link: str
    moment: tuple[float, float, float]
    """The magnet's dipole moment, in A·m² and the link's axes."""
    steady: tuple[float, float, float]
    oscillating: tuple[float, float, float] = (0.0, 0.0, 0.0)
    omega: float = 0.0
    """In rad/s."""

    def numeric(self, robot: lw.NumericRobot) -> None:
        field = np.array(self.steady) + np.array(self.oscillating) * np.sin(self.omega * robot.time)
        torque = np.cross(robot.link(self.link).rotation @ self.moment, field)
        robot.apply_torque(self.link, torque)
        robot.record("magnetic_torque", torque)

    def symbolic(self, robot: lw.SymbolicRobot) -> None:
        # This works in the link's axes, so that one slip of the pen is unlikely to be made in both laws.
        rotation = robot.link(self.link).rotation
        field = rotation.T @ (ca.DM(self.steady) + ca.DM(self.oscillating) * ca.sin(self.omega * robot.time))
        torque = rotation @ ca.skew(ca.DM(self.moment)) @ field
        robot.apply_torque(self.link, torque)
        robot.record("magnetic_torque", torque)
