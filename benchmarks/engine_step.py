"""What the engine adds to PyBullet: time for a recorded step, and memory for a long run."""

import math
import tracemalloc
from contextlib import closing
from typing import Any

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright.sim.backends.pybullet.backend import PyBulletBackend
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.world import UNLIMITED
from linkwright.trajectory.events import EventLog

STEPS, STEP = 6000, 0.001


def by_hand(scenario: lw.Scenario) -> list[tuple[Any, ...]]:
    """The snake's loop written out: the engine's calls on the engine's world, with no check of their answers."""
    with closing(PyBulletBackend(scenario, (), EventLog())) as backend:
        world = backend.world
        backend.start(scenario.start, STEP)
        backend.commands(np.zeros((1, 1)), STEP)
        body, joints, client = world.body, world.joints, world.client.id
        mode, record = pybullet.POSITION_CONTROL, []
        for step in range(1, STEPS + 1):
            target = (0.698 * math.sin(step * STEP),)
            pybullet.setJointMotorControlArray(
                body, joints, mode, target, (0.0,), (UNLIMITED,), (1.0,), (1.0,), physicsClientId=client
            )
            pybullet.stepSimulation(physicsClientId=client)
            pose = pybullet.getBasePositionAndOrientation(body, physicsClientId=client)
            velocity = pybullet.getBaseVelocity(body, physicsClientId=client)
            joint = pybullet.getJointStates(body, joints, physicsClientId=client)[0]
            loads = [point[9] for point in pybullet.getContactPoints(body, physicsClientId=client)]
            record.append((*pose[0], *pose[1], *velocity[0], *velocity[1], joint[0], joint[1], joint[3], *loads))
        return record


def peak_megabytes(scenario: lw.Scenario) -> float:
    tracemalloc.start()
    lw.simulate(scenario)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def snake(steps: int, record_every: int = 1) -> lw.Scenario:
    engine = {"time_step": STEP, "record_every": record_every}
    return lw.load("two-link-snake", {"duration": steps * STEP, "engine": engine})


def rows() -> list[Row]:
    scenario = snake(STEPS)
    np.testing.assert_allclose(by_hand(scenario)[-1][:3], lw.simulate(scenario).xyz[-1], atol=1e-6)
    ours, peer = (1e6 * best / STEPS for best in best_times(lambda: lw.simulate(scenario), lambda: by_hand(scenario)))
    long, short = peak_megabytes(snake(30_000, record_every=10)), peak_megabytes(snake(3000))
    return [
        Row("Recorded engine step, against a hand-written PyBullet loop", ours, peer, "µs", "at most 1.3"),
        Row("Peak memory of 10 times the steps, against the same samples", long, short, "MB", "about 1"),
    ]
