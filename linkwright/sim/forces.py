"""Forces applied to links and joints at every step."""

from linkwright.robots.kinematics import Frame
from linkwright.robots.rotations import Array, about
from linkwright.robots.tags import Spring, Wheel
from linkwright.scenario import Scenario
from linkwright.sim.effect import Effect
from linkwright.sim.model import Probe
from linkwright.sim.world import World


class Loads(Effect):
    """Constant world forces."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.probes = [Probe(load.link, load.xyz) for load in scenario.settings.loads]

    def before_step(self) -> None:
        for index, state, load in zip(self.indices, self.states(False), self.scenario.settings.loads, strict=True):
            self.client.applyExternalForce(self.body, index, load.force, state[0], self.client.WORLD_FRAME)


class Springs(Effect):
    """PyBullet adds these torques to the drive's."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.springs = [spring for spring in self.robot.tagged(Spring) if spring.stiffness]

    @property
    def active(self) -> bool:
        return bool(self.springs)

    def attach(self, world: World) -> None:
        super().attach(world)
        # PyBullet keeps one torque for each joint in a call, so the springs on a joint are added up.
        names = list(dict.fromkeys(spring.joint for spring in self.springs))
        self._joints = [world.joints[self.robot.joint_index(name)] for name in names]
        groups = [[spring for spring in self.springs if spring.joint == name] for name in names]
        self._laws = [(sum(s.stiffness * s.rest for s in group), sum(s.stiffness for s in group)) for group in groups]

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
        self.probes = [Probe(wheel.link, wheel.xyz, about((0, 0, 1), wheel.yaw)) for wheel in self.wheels]

    def before_step(self) -> None:
        for index, state, wheel in zip(self.indices, self.states(True), self.wheels, strict=True):
            (x, y, z, w), (vx, vy, vz) = state[1], state[6]
            rolling = (1 - 2 * (y * y + z * z)) * vx + 2 * (x * y + w * z) * vy + 2 * (x * z - w * y) * vz
            force = (-wheel.rolling_damping * rolling, 0.0, 0.0)
            self.client.applyExternalForce(self.body, index, force, (0.0, 0.0, 0.0), self.client.LINK_FRAME)

    def damping(self, motions: list[Frame], speed: float) -> Array | float:
        total: Array | float = 0.0
        for wheel, probe in zip(self.wheels, self.probes, strict=True):
            frame = motions[self.robot.link_index(wheel.link)]
            rolling = frame.velocity_at(frame.point(wheel.xyz)) @ (frame.rotation @ probe.rotation[:, :1])
            total = total + wheel.rolling_damping * rolling @ rolling.T
        return total
