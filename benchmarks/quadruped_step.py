"""A recorded step of a trotting Go1 with its controller, against a plain PyBullet loop that loads the same URDF."""

from importlib.metadata import files
from types import SimpleNamespace
from typing import Any

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from examples import quadruped_trot as example
from linkwright.sim.backends.pybullet.client import pybullet, silenced

STEP = 0.001
ENGINE_SETTINGS = {"numSolverIterations": 200, "solverResidualThreshold": 1e-18}


def by_hand(scenario: lw.Scenario, solver: dict[str, float]) -> list[tuple[Any, ...]]:
    """The same run as one would write it: no checks, no pushes, and PyBullet's tuples as the record."""
    urdf = next(file for file in files("example-robot-data") or () if file.name == "go1.urdf").locate()
    flags = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_IGNORE_VISUAL_SHAPES
    with silenced():
        client = pybullet.connect(pybullet.DIRECT)
        on = {"physicsClientId": client}
        body = pybullet.loadURDF(str(urdf), scenario.start.root.xyz.tolist(), flags=flags, **on)
    _add_ground(scenario, client)
    pybullet.setGravity(0, 0, -9.81, **on)
    pybullet.setPhysicsEngineParameter(fixedTimeStep=STEP, **solver, **on)
    infos = [pybullet.getJointInfo(body, index, **on) for index in range(pybullet.getNumJoints(body, **on))]
    index_of = {info[field].decode(): info[0] for info in infos for field in (1, 12)}
    joints = [index_of[name] for name in example.JOINTS]
    limits = np.array([infos[joint][10] for joint in joints])
    for joint, name in zip(joints, example.JOINTS, strict=True):
        pybullet.resetJointState(body, joint, scenario.settings.start.joints[name], **on)
    frictions = [infos[joint][7] for joint in joints]  # PyBullet reads them, but leaves it to the motors to apply them
    pybullet.setJointMotorControlArray(body, joints, pybullet.VELOCITY_CONTROL, forces=frictions, **on)

    controller, record = example.Trot(), []
    root = SimpleNamespace()
    state = SimpleNamespace(posture=SimpleNamespace(root=root), contacts=SimpleNamespace())
    for step in range(round(scenario.duration / STEP)):
        xyz, quaternion = pybullet.getBasePositionAndOrientation(body, **on)
        velocity, spin = pybullet.getBaseVelocity(body, **on)
        positions, speeds, _, _ = zip(*pybullet.getJointStates(body, joints, **on), strict=True)
        points = pybullet.getContactPoints(body, **on)
        loaded = {point[3] for point in points if point[9] > 0}
        root.rotation = np.reshape(pybullet.getMatrixFromQuaternion(quaternion), (3, 3))
        state.time, state.velocity = step * STEP, np.array(velocity)
        state.positions, state.speeds = np.array(positions), np.array(speeds)
        state.contacts.touching = lambda *feet, loaded=loaded: np.array([index_of[foot] in loaded for foot in feet])
        torques = np.clip(controller(state), -limits, limits).tolist()
        pybullet.setJointMotorControlArray(body, joints, pybullet.TORQUE_CONTROL, forces=torques, **on)
        pybullet.stepSimulation(**on)
        record.append((xyz, quaternion, velocity, spin, positions, speeds, torques, points))
    pybullet.disconnect(client)
    return record


def _add_ground(scenario: lw.Scenario, client: int) -> None:
    on = {"physicsClientId": client}
    field = scenario.environment.ground.height_field
    shape, height = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **on), 0.0
    if field:
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_HEIGHTFIELD,
            meshScale=[*field.cell, 1],
            heightfieldData=field.heights.ravel().tolist(),
            numHeightfieldRows=field.heights.shape[1],
            numHeightfieldColumns=field.heights.shape[0],
            **on,
        )
        height = field.heights.max() / 2
    ground = pybullet.createMultiBody(0, shape, basePosition=(0, 0, height), **on)
    pybullet.changeDynamics(ground, -1, lateralFriction=1.0, **on)


def _rows(name: str, scenario: lw.Scenario) -> list[Row]:
    for solver in (ENGINE_SETTINGS, {}):  # both trot about as far
        np.testing.assert_allclose(by_hand(scenario, solver)[-1][0], lw.simulate(scenario).xyz[-1], atol=0.35)
    tasks = lambda: lw.simulate(scenario), lambda: by_hand(scenario, ENGINE_SETTINGS), lambda: by_hand(scenario, {})
    ours, equal, default = (1e6 * best * STEP / scenario.duration for best in best_times(*tasks, rounds=5))
    return [
        Row(f"Recorded Go1 step {name}, against a plain loop at equal settings", ours, equal, "µs", "at most 1.3"),
        Row("The same, against PyBullet's default solver settings", ours, default, "µs", "none"),
    ]


def rows() -> list[Row]:
    rough = lw.load(example.scenario(), {"loads": None})
    return [*_rows("on level ground", lw.load(rough, {"world.terrain": None})), *_rows("on rough ground", rough)]
