"""The impulse that gives a robot a starting velocity which its wheels and prescribed joints allow."""

from collections.abc import Sequence
from dataclasses import replace

from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.world import ROOT_SPIN, ROOT_VELOCITY, SPEEDS, World

_INSTANT = 2e-6  # of a step
_SOFTNESS = 0.1  # how much a contact yields to an impulse, relative to the robot as a free mass
_DIRECT_SOFTNESS = 1e-4  # enough that rounding in the height of a support cannot take the load off it
_DIRECT_PRESSES = (10.0, 0.1, 1e-3, 0.0)  # each instant takes out most of what that softness left in the one before
_INSTANTS = 50  # for the iterative solver
_EXACT = 8  # the last instants, which get more solver iterations; the others only let the robot settle


def start(
    world: World,
    solver: ConstraintSolver,
    motors: Motors,
    constraints: Sequence[EngineConstraint],
    posture: RobotState,
    step: float,
) -> None:
    """Place the robot, with the velocity that an impulse in its prescribed joints and constraints gives it.

    Starting with any other velocity would skid the wheels. The impulse is a few very short steps without gravity,
    after which the pose is put back. Their length is proportional to `step`, so what they add extrapolates away.
    """
    instant = _INSTANT * step
    world.place(posture)
    reading = world.read()
    fastest = max(map(abs, [*reading[ROOT_VELOCITY], *reading[ROOT_SPIN], *reading[SPEEDS], *motors.launch]))
    if not fastest:
        return
    client, mass = world.client, world.robot.mass / world.units.mass
    reach = max(1.0, world.size_in_units)  # from angular speeds to those of links

    def push(share: float = 1.0) -> bool:
        for constraint in constraints:
            constraint.during_impulse(share * mass * reach * fastest / instant)
        return not solver.failed(client.stepSimulation())

    client.setPhysicsEngineParameter(erp=0.0, contactERP=1.0)
    world.set_gravity((0.0, 0.0, 0.0))
    world.reclaim()
    solver.set_step(step)
    motors.set_step(instant)
    motors.before_impulse()
    solver.configure(instant)
    if solver.direct:
        if world.scenario.supports:
            client.setPhysicsEngineParameter(globalCFM=_DIRECT_SOFTNESS * instant / (mass * reach**2))
        if not all(map(push, _DIRECT_PRESSES)):
            world.restore(reading)
            solver.iterate()
    if not solver.direct:
        if not solver.has_direct:
            # Contacts are springs meanwhile, on which the robot settles: rigid ones can leave an axle without any load.
            client.setPhysicsEngineParameter(globalCFM=_SOFTNESS * instant / mass)
        for left in reversed(range(_INSTANTS)):
            if left == _EXACT:
                client.setPhysicsEngineParameter(numSolverIterations=10 * world.scenario.settings.engine.iterations)
            push()
    moved = world.posture(world.read())
    world.configure()
    root = replace(posture.root, velocity=moved.root.velocity, angular_velocity=moved.root.angular_velocity)
    world.place(replace(posture, root=root, speeds=moved.speeds))
