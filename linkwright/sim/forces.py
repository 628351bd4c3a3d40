"""Forces applied to links and joints at every step."""

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle
from linkwright.elements import Spring, Wheel
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.effect import Effect
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.urdf import Probe
from linkwright.sim.backends.pybullet.world import World


class Loads(Effect):
    """Constant world forces."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.probes = [Probe(load.link, load.xyz) for load in scenario.settings.loads]

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        super().attach(world, solver)
        self._forces = [[part / self.units.force for part in load.force] for load in self.scenario.settings.loads]

    def before_step(self) -> None:
        for index, state, force in zip(self.indices, self.states(False), self._forces, strict=True):
            self.client.applyExternalForce(self.body, index, force, state[0], self.client.WORLD_FRAME)


class Springs(Effect):
    """PyBullet adds these torques to the drive's."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.springs = [spring for spring in self.robot.tagged(Spring) if spring.stiffness]

    @property
    def active(self) -> bool:
        return bool(self.springs)

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        super().attach(world, solver)
        # PyBullet keeps one torque for each joint in a call, so the springs on a joint are added up.
        self._joints, self._laws = [], []
        for name in dict.fromkeys(spring.joint for spring in self.springs):
            column, group = self.robot.joint_index(name), [spring for spring in self.springs if spring.joint == name]
            preload = sum(spring.stiffness * spring.rest for spring in group) / world.effort_units[column]
            stiffness = (
                sum(spring.stiffness for spring in group) * world.joint_units[column] / world.effort_units[column]
            )
            self._joints.append(world.joints[column])
            self._laws.append((float(preload), float(stiffness)))

    def before_step(self) -> None:
        pairs = zip(self._laws, self.client.getJointStates(self.body, self._joints), strict=True)
        torques = [preload - stiffness * state[0] for (preload, stiffness), state in pairs]
        self.client.setJointMotorControlArray(self.body, self._joints, self.client.TORQUE_CONTROL, forces=torques)


class RollingDamping(Effect):
    """A force at an axle's centre against its rolling velocity."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        wheels = self.robot.tagged(Wheel) if scenario.supports else ()
        self.wheels = [wheel for wheel in wheels if wheel.rolling_damping]
        self.probes = [Probe(wheel.link, wheel.xyz, axis_angle((0, 0, 1), wheel.yaw)) for wheel in self.wheels]

    def before_step(self) -> None:
        for index, state, wheel in zip(self.indices, self.states(True), self.wheels, strict=True):
            (x, y, z, w), (vx, vy, vz) = state[1], state[6]
            rolling = (1 - 2 * (y * y + z * z)) * vx + 2 * (x * y + w * z) * vy + 2 * (x * z - w * y) * vz
            force = (-wheel.rolling_damping / self.units.mass * rolling, 0.0, 0.0)
            self.client.applyExternalForce(self.body, index, force, (0.0, 0.0, 0.0), self.client.LINK_FRAME)

    def damping(self, motions: list[Frame], speed: float) -> Array | float:
        total: Array | float = 0.0
        for wheel, probe in zip(self.wheels, self.probes, strict=True):
            frame = motions[self.robot.link_index(wheel.link)]
            rolling = frame.velocity_at(frame.point(wheel.xyz)) @ (frame.rotation @ probe.rotation[:, :1])
            total = total + wheel.rolling_damping * rolling @ rolling.T
        return total
