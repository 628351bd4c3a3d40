"""What drag adds to an engine step, and how that grows with the number of links."""

import math
from typing import Any

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright.sim.backends.pybullet.body import Probe
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.world import World
from linkwright.sim.laws import force_laws

STEPS, STEP = 4000, 0.001


def by_hand(scenario: lw.Scenario) -> list[tuple[Any, ...]]:
    """The engine's PyBullet calls for a torque-driven robot with drag, and none of its arithmetic."""
    probes = [Probe(site.link, site.xyz, site.rotation) for law in force_laws(scenario) for site in law.sites]
    record = []
    with World(scenario, probes, direct=True) as world:
        body, joints, client = world.body, world.joints, world.client.id
        links, zero, local = [world.probes[probe] for probe in probes], (0.0, 0.0, 0.0), pybullet.LINK_FRAME
        pybullet.setTimeStep(STEP, physicsClientId=client)
        pybullet.setJointMotorControlArray(
            body, joints, pybullet.VELOCITY_CONTROL, forces=[0.0] * len(joints), physicsClientId=client
        )
        for step in range(STEPS):
            pybullet.getLinkStates(body, links, True, True, physicsClientId=client)
            for link in links:
                pybullet.applyExternalForce(body, link, zero, zero, local, physicsClientId=client)
                pybullet.applyExternalTorque(body, link, zero, local, physicsClientId=client)
            torques = [math.sin(step * STEP)] * len(joints)
            pybullet.setJointMotorControlArray(
                body, joints, pybullet.TORQUE_CONTROL, forces=torques, physicsClientId=client
            )
            pybullet.stepSimulation(physicsClientId=client)
            pose = pybullet.getBasePositionAndOrientation(body, physicsClientId=client)
            velocity = pybullet.getBaseVelocity(body, physicsClientId=client)
            states = pybullet.getJointStates(body, joints, physicsClientId=client)
            record.append((*pose[0], *pose[1], *velocity[0], *velocity[1], *(s[k] for s in states for k in (0, 1, 3))))
    return record


def swimmer(links: int, drive: str) -> lw.Scenario:
    controller = {"controller.drive": drive, "controller.amplitude": 0.3 if drive == "prescribed" else 0.05}
    return lw.load("n-link-swimmer", {"parameters.links": links, "duration": 1000 * STEP} | controller)


def rows() -> list[Row]:
    bird = lw.load("ornithopter-smooth", {"duration": STEPS * STEP})
    times = best_times(lambda: lw.simulate(bird), lambda: by_hand(bird))
    found = [
        Row("Ornithopter step / the same calls with no drag", *(1e6 * t / STEPS for t in times), "µs", "at most 2")
    ]
    for drive in ("torque", "prescribed"):
        long, short = swimmer(30, drive), swimmer(3, drive)
        times = best_times(lambda s=long: lw.simulate(s), lambda s=short: lw.simulate(s), rounds=3)
        name = f"Step for each link of a {drive} swimmer: 30 links / 3 links"
        found.append(Row(name, 1000 * times[0] / 30, 1000 * times[1] / 3, "µs", "at most 1"))
    return found
