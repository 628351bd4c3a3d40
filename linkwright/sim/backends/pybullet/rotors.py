"""The inertia of motors' rotors.

PyBullet's joints have none of their own. Each rotor is therefore a flywheel in a second, fixed body, which a gear
constraint ties to its joint. Unlike a gear within one body, this one is right in the direct solver too.
"""

from collections.abc import Sequence

from linkwright.robots.scale import joint_scales
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.fields import JOINT_POSITION, JOINT_SPEED
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.world import SPEEDS, UNLIMITED, RawState, World, let_move_freely

_LEAST_INERTIA = 1e-15  # in PyBullet's units; it freezes a joint that has much less
_ORIGIN = (0.0, 0.0, 0.0)
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_AXIS = (0.0, 0.0, 1.0)


class Flywheels:
    """A flywheel for each of some joints, which turns as fast as the joint. All values are in PyBullet's units."""

    def __init__(self, world: World, names: Sequence[str]) -> None:
        self._client = client = world.client
        self._robot_body = world.body
        count = len(names)
        self.columns = [world.robot.joint_index(name) for name in names]
        self.joints = [world.joints[column] for column in self.columns]
        """PyBullet's indices of the robot's joints."""
        self.indices = list(range(count))
        """Those of the flywheels' joints, in `body`."""
        self.body = client.createMultiBody(
            baseMass=0.0,
            linkMasses=[1.0] * count,
            linkCollisionShapeIndices=[-1] * count,
            linkVisualShapeIndices=[-1] * count,
            linkPositions=[_ORIGIN] * count,
            linkOrientations=[_UPRIGHT] * count,
            linkInertialFramePositions=[_ORIGIN] * count,
            linkInertialFrameOrientations=[_UPRIGHT] * count,
            linkParentIndices=[0] * count,
            linkJointTypes=[client.JOINT_REVOLUTE] * count,
            linkJointAxis=[_AXIS] * count,
        )
        let_move_freely(client, self.body)
        client.setJointMotorControlArray(self.body, self.indices, client.VELOCITY_CONTROL, forces=[0.0] * count)
        self._gears = []
        for index, (name, column, joint) in enumerate(zip(names, self.columns, self.joints, strict=True)):
            unit = float(world.effort_units[column] / world.joint_units[column])
            inertia = max(world.robot.actuators[name].reflected_inertia / unit, _LEAST_INERTIA)
            client.changeDynamics(self.body, index, localInertiaDiagonal=[inertia] * 3)
            gear = client.createConstraint(
                world.body, joint, self.body, index, client.JOINT_GEAR, _AXIS, _ORIGIN, _ORIGIN
            )
            client.changeConstraint(gear, gearRatio=-1.0, maxForce=UNLIMITED**2)
            self._gears.append(gear)
        self._zeros = [(0.0,)] * count

    def set_speeds(self, speeds: Sequence[float]) -> None:
        self._client.resetJointStatesMultiDof(self.body, self.indices, self._zeros, [*zip(speeds)])

    def speeds(self) -> list[float]:
        return [state[JOINT_SPEED] for state in self._client.getJointStates(self.body, self.indices)]

    def joint_speeds(self) -> list[float]:
        return [state[JOINT_SPEED] for state in self._client.getJointStates(self._robot_body, self.joints)]

    def engage(self, index: int, engaged: bool) -> None:
        """Tie one flywheel to its joint, or let it turn freely."""
        self._client.changeConstraint(self._gears[index], maxForce=UNLIMITED**2 if engaged else 0.0)

    def effort_on_joint(self, index: int) -> float:
        """Return the effort that one flywheel's gear put on its joint in the last attempt."""
        return self._client.getConstraintState(self._gears[index])[0]


class Rotors(EngineConstraint):
    """The rotors that have no backlash.

    They start at their joints' speeds, and then keep their own. What the iterative solver leaves of a difference is
    thus made up in the next step, and no momentum is lost.
    """

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._names = [name for name, each in self.robot.actuators.items() if each.rotor_inertia and not each.backlash]
        self._speeds: list[float] = []
        """Those of the flywheels after the last step."""
        self._has_moved_on = True
        """Whether an attempt has changed the flywheels since."""

    @property
    def active(self) -> bool:
        return bool(self._names)

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        super().attach(world, solver)
        self._flywheels = flywheels = Flywheels(world, self._names)
        self._start = (self.scenario.engine_start.positions / world.joint_units)[flywheels.columns].tolist()
        self._scales = joint_scales(self.robot, world.size_in_units).tolist()

    def during_impulse(self, force: float) -> None:
        """Set the speeds in the first substep alone, so that later ones take out what the gears yielded in it."""
        states = self.client.getJointStates(self.body, self._flywheels.joints)
        if [state[JOINT_POSITION] for state in states] == self._start:
            self.before_step()

    def before_step(self) -> None:
        if self._has_moved_on:
            self._flywheels.set_speeds(self._speeds or self._flywheels.joint_speeds())
        self._has_moved_on = True

    def position_errors(self, before: RawState, after: RawState) -> list[tuple[float, str]]:
        """Return how far each gear slipped. The iterative solver's own residual can miss that."""
        if self.solver.direct:
            return []
        joint_speeds, time_step = after[SPEEDS], self.world.time_step
        return [
            (abs(speed - joint_speeds[column]) * time_step / self._scales[column], name)
            for name, column, speed in zip(self._names, self._flywheels.columns, self._flywheels.speeds(), strict=True)
        ]

    def after_step(self) -> None:
        self._speeds = self._flywheels.speeds()
        self._has_moved_on = False
