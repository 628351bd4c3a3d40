"""The impulse that gives a robot a starting velocity which its wheels and prescribed joints allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkwright.sim.effect import Effect
from linkwright.sim.motors import Motors
from linkwright.sim.world import World

_INSTANTS = 50
_EXACT = 8  # the last instants, which get more solver iterations; the others only let the robot settle
_SOFTNESS = 0.1  # how much a contact yields to an impulse, relative to the robot as a free mass


def start(world: World, motors: Motors, effects: Sequence[Effect], step: float) -> None:
    """Place the robot, with the velocity that an impulse in its prescribed joints and constraints gives it.

    Starting with any other velocity would skid the wheels. The impulse is a few very short steps without gravity,
    after which the pose is put back. Their length is proportional to `step`, so what they add extrapolates away.
    Contacts are springs meanwhile, on which the robot settles: rigid ones can leave an axle without any load.
    """
    scenario, client, mass = world.scenario, world.client, world.robot.mass
    posture, instant = scenario.start, 2e-6 * step
    world.place(posture)
    fastest = np.abs([*posture.root.velocity, *posture.root.angular_velocity, *posture.speeds, *motors.launch]).max()
    if not fastest:
        return
    client.setPhysicsEngineParameter(erp=0.0, contactERP=1.0, globalCFM=_SOFTNESS * instant / mass)
    client.setGravity(0, 0, 0)
    motors.set_step(instant)
    motors.before_impulse()
    for left in reversed(range(_INSTANTS)):
        if left == _EXACT:
            client.setPhysicsEngineParameter(numSolverIterations=10 * scenario.settings.engine.iterations)
        for effect in effects:
            effect.during_impulse(mass * fastest / instant)
        client.stepSimulation()
    moved = world.posture(world.read())
    world.configure()
    root = replace(posture.root, velocity=moved.root.velocity, angular_velocity=moved.root.angular_velocity)
    world.place(replace(posture, root=root, speeds=moved.speeds))
