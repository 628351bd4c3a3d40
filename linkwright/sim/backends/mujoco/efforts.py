"""The efforts that prescribed joints take, from the force and torque sensors at their axes."""

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.robots.scale import joint_scales
from linkwright.sim.backends.motor_laws import GearLosses
from linkwright.sim.backends.mujoco.model import CompiledModel

_REST_SPEED = 1e-7  # rad/s, or robot sizes a second; a joint that is slower has no direction for its dry friction


class PrescribedEfforts:
    """Everything here is in MuJoCo's units. Make it while the joints have their true armature and friction.

    Args:
        model: The robot.
        held: The columns of the prescribed joints and their followers, in the order of their sensors.
        gearing: The rate of each moving joint for a unit rate of each prescribed one.
    """

    def __init__(self, model: CompiledModel, held: NDArray[np.int_], gearing: Array) -> None:
        self._model = model
        self._gearing = gearing
        m, robot, dofs = model.m, model.robot, model.joint_dofs
        axes = np.array([robot.moving[column].axis for column in held]).reshape(-1, 3, 1)
        self._from_sensors = (axes * gearing[held, None]).reshape(3 * len(held), gearing.shape[1])
        self._from_speeds = m.dof_damping[dofs, None] * gearing
        self._from_accelerations = m.dof_armature[dofs, None] * gearing
        self._from_directions = m.dof_frictionloss[dofs, None] * gearing
        self._rest_speeds = _REST_SPEED * joint_scales(robot, model.mjcf.size) / model.mjcf.joint_units
        self._lossy_gears = [
            (number, robot.joint_index(name), GearLosses.of(actuator))
            for number, name in enumerate(model.scenario.prescribed)
            if (actuator := robot.actuators.get(name)) and actuator.has_losses
        ]
        self._has_friction = bool(self._from_directions.any() or self._lossy_gears)

    def directions(self, speeds: Array) -> Array:
        """Return the signs of the moving joints' speeds, with 0 for those at rest."""
        return np.sign(speeds) * (np.abs(speeds) > self._rest_speeds)

    def of_steps(self, before: Array, after: Array, sensors: Array, applied: Array | None) -> Array:
        """Return the efforts in some steps, with one row each and a column for each prescribed joint.

        Args:
            before: The speeds of the moving joints at the start of each step.
            after: Those at its end.
            sensors: MuJoCo's sensor data.
            applied: The efforts that force elements applied to the joints, if any.
        """
        efforts = sensors[:, : len(self._from_sensors)].dot(self._from_sensors) + before.dot(self._from_speeds)
        efforts += (after - before).dot(self._from_accelerations) / self._model.time_step
        if applied is not None:
            efforts -= applied.dot(self._gearing)
        if self._has_friction:
            directions = self.directions(after)
            efforts += directions.dot(self._from_directions)
            for number, column, losses in self._lossy_gears:
                efforts[:, number] = losses.motor_efforts(efforts[:, number], directions[:, column])
        return efforts
