"""The motors of a robot that has both prescribed and torque-driven joints, and the choice of motors for any robot."""

from collections.abc import Sequence

from linkwright.core.arrays import Array
from linkwright.robots.description import commanded_joints
from linkwright.sim.backends.pybullet.motors import GearedMotors, Motors, TorqueMotors
from linkwright.sim.backends.pybullet.prescribed import PrescribedMotors
from linkwright.sim.backends.pybullet.world import RawState, World


def motors_of(world: World) -> Motors:
    """Return the motors of the scenario's drive. Without a controller, all independent joints can be given torques."""
    drive = world.scenario.drive
    if not drive.prescribed:
        return _torque_motors(world, commanded_joints(world.robot, drive.joints))
    has_backlash = any(actuator.backlash for actuator in world.robot.actuators.values())
    return PrescribedMotors(world) if drive.prescribed == drive.joints and not has_backlash else MixedMotors(world)


def _torque_motors(world: World, names: Sequence[str]) -> TorqueMotors:
    is_geared = any(actuator.backlash or actuator.has_losses for actuator in world.robot.actuators.values())
    return GearedMotors(world, names) if is_geared else TorqueMotors(world, names)


class MixedMotors(PrescribedMotors):
    """Prescribed motors, with torque motors on the other driven joints. A command lists positions, and then torques."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        by_torque = [name for name in self.drive.joints if name not in self.drive.prescribed]
        self._torque_motors = _torque_motors(world, by_torque)

    def commands(self, signal: Array) -> list[list[float]]:
        is_prescribed = self.drive.modes.is_prescribed
        positions = super().commands(signal[:, is_prescribed])
        torques = self._torque_motors.commands(signal[:, ~is_prescribed])
        return [first + second for first, second in zip(positions, torques, strict=True)]

    def send(self, command: list[float]) -> None:
        count = len(self._controlled)
        super().send(command[:count])
        self._torque_motors.send(command[count:])

    def loose_rotor_speed(self, column: int) -> float | None:
        return self._torque_motors.loose_rotor_speed(column)

    def revise_saturation(self, state: RawState) -> bool:
        return super().revise_saturation(state) or self._torque_motors.revise_saturation(state)

    def after_step(self) -> None:
        super().after_step()
        self._torque_motors.after_step()

    def latest_efforts(self, motor_torques: Array, speeds: Array) -> Array:
        by_torque = self._torque_motors.latest_efforts(motor_torques, speeds)
        return super().latest_efforts(motor_torques, speeds) + by_torque

    def efforts(self, motor_torques: Array, speeds: Array) -> Array:
        return super().efforts(motor_torques, speeds) + self._torque_motors.efforts(motor_torques, speeds)
