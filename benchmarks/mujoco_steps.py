"""Runs in MuJoCo through Linkwright, against plain MuJoCo loops that check and record nothing."""

from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np

import linkwright as lw
from benchmarks.accuracy import mujoco_cycle
from benchmarks.measure import Row, best_times
from benchmarks.theory_cycle import EXACT
from examples import quadruped_trot as example
from linkwright.gym import Env
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.units import SI

SNAKE_STEPS = 1508  # 1/240 s each, as in `accuracy`
RATE = 50
STEPS_PER_ACTION = 20
ACTIONS = 200
TORQUE = 20.0  # N·m, for an action of 1
STANDING = np.array(example.leg_angles(0, 0, -example.HEIGHT) * 4)

Observation = dict[str, np.ndarray]
Policy = Callable[[int, Observation], np.ndarray]


def _snake_rows() -> list[Row]:
    snake = lw.load("two-link-snake", {"engine.backend": "mujoco", "engine.time_step": 2 * np.pi / SNAKE_STEPS})
    peer = partial(mujoco_cycle, lw.predict(snake), SNAKE_STEPS)
    np.testing.assert_allclose([lw.simulate(snake).planar[-1], peer()], [EXACT, EXACT], atol=1e-3)
    times = best_times(lambda: lw.simulate(snake), peer, rounds=15)
    return [Row("Recorded snake cycle / the hand-written model", *(1e3 * t for t in times), "ms", "at most 2")]


def plain_episode(model: mujoco.MjModel, start: np.ndarray, policy: Policy) -> Observation:
    """An episode as one would write it, with the environment's default observations and reward."""
    data = mujoco.MjData(model)
    data.qpos[:] = start

    def observe() -> Observation:
        rotation = np.zeros(9)
        mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
        body_velocity = np.concatenate([data.qvel[:3] @ rotation.reshape(3, 3), data.qvel[3:6]])
        joints = {"positions": data.qpos[7:].copy(), "speeds": data.qvel[6:].copy()}
        return joints | {"rotation": rotation, "body_velocity": body_velocity}

    observation, total = observe(), 0.0
    for number in range(ACTIONS):
        before = data.qpos[0]
        data.ctrl[:] = TORQUE * np.clip(policy(number, observation), -1, 1)
        mujoco.mj_step(model, data, STEPS_PER_ACTION)
        observation, total = observe(), total + data.qpos[0] - before
    return observation


def episode(env: Env, policy: Policy) -> Observation:
    observation, _ = env.reset()
    for number in range(ACTIONS):
        observation, *_ = env.step(policy(number, observation))
    return observation


def _plain_model(scenario: lw.Scenario) -> mujoco.MjModel:
    """The same bodies, shapes and solver settings, with a motor on each joint."""
    mjcf = Mjcf(scenario, SI)
    for joint in scenario.robot.joint_names:
        add(mjcf["actuator"], "motor", joint=joint)
    return mujoco.MjModel.from_xml_string(mjcf.text())


def _policy(lift: float) -> Policy:
    """A PD law, soft enough for its rate. Diagonal legs bend in turn, by `lift` radians at the thigh."""
    bends = np.outer((1, -1, -1, 1), (0, 1, -2)).ravel()

    def policy(number: int, observation: Observation) -> np.ndarray:
        wave = np.sin(2 * np.pi * 2.5 * number / RATE) * np.repeat((1, -1, -1, 1), 3)
        wanted = STANDING + lift * wave.clip(min=0) * np.abs(bends) * np.tile((0, 1, -1), 4)
        return (20 * (wanted - observation["positions"]) - 0.3 * observation["speeds"]) / TORQUE

    return policy


def _gym_rows() -> list[Row]:
    keys = {"engine.backend": "mujoco", "world.terrain": None, "loads": None, "controller": None}
    scenario = lw.load(example.scenario(), keys | {"duration": ACTIONS / RATE})
    env, model = Env(scenario, scale=TORQUE, rate=RATE), _plain_model(scenario)
    start = np.r_[model.qpos0[:7], scenario.start.positions]
    rows = []
    for name, policy in (("standing", _policy(0.0)), ("stepping", _policy(0.3))):
        tasks = partial(episode, env, policy), partial(plain_episode, model, start, policy)
        assert all(task()["rotation"][8] > 0.9 for task in tasks)  # both stay upright
        times = [1e6 * best / ACTIONS for best in best_times(*tasks, rounds=5)]
        rows.append(Row(f"Gymnasium step of a {name} Go1 / a plain loop", *times, "µs", "at most 1.5"))
    return rows


def rows() -> list[Row]:
    return [*_snake_rows(), *_gym_rows()]
