"""Runs in MuJoCo through Linkwright, against plain MuJoCo loops that check and record nothing."""

import time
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
from linkwright.sim.backends.mujoco.backend import MuJoCoBackend
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel
from linkwright.sim.backends.units import SI
from linkwright.trajectory.events import EventLog

SNAKE_STEPS = 1508  # 1/240 s each, as in `accuracy`
RATE = 50
STEPS_PER_ACTION = 20
ACTIONS = 413  # the recorder converts steps to arrays four times in these, the last time in the last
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


class PlainEnv:
    """An environment as one would write it, with the default observations and reward of Linkwright's."""

    def __init__(self, model: mujoco.MjModel, start: np.ndarray) -> None:
        self.model, self.data, self.start = model, mujoco.MjData(model), start

    def _observe(self) -> Observation:
        data, rotation = self.data, np.zeros(9)
        mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
        body_velocity = np.concatenate([data.qvel[:3] @ rotation.reshape(3, 3), data.qvel[3:6]])
        joints = {"positions": data.qpos[7:].copy(), "speeds": data.qvel[6:].copy()}
        return joints | {"rotation": rotation, "body_velocity": body_velocity}

    def reset(self) -> tuple[Observation, dict]:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:] = self.start
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float]:
        data = self.data
        before = data.qpos[0]
        data.ctrl[:] = TORQUE * np.clip(action, -1, 1)
        mujoco.mj_step(self.model, data, STEPS_PER_ACTION)
        return self._observe(), data.qpos[0] - before


def step_time(env: Env | PlainEnv, policy: Policy) -> float:
    """The mean CPU time of a step of one episode, in µs."""
    observation, _ = env.reset()
    total = 0.0
    for number in range(ACTIONS):
        action = policy(number, observation)
        began = time.process_time()
        observation, *_ = env.step(action)
        total += time.process_time() - began
    assert observation["rotation"][8] > 0.9  # it has stayed upright
    return 1e6 * total / ACTIONS


def _plain_model(scenario: lw.Scenario, tolerance: float) -> mujoco.MjModel:
    """The same bodies, shapes and contacts, with a motor on each joint and no sensors."""
    mjcf = Mjcf(scenario, SI)
    for joint in scenario.robot.joint_names:
        add(mjcf["actuator"], "motor", joint=joint)
    model = CompiledModel(mjcf).m
    model.opt.tolerance = tolerance
    return model


def _policy(lift: float) -> Policy:
    """A proportional law for damped joints. Diagonal legs bend in turn, by `lift` radians at the thigh."""
    sides, bend = np.repeat((1, -1, -1, 1), 3), np.tile((0, 1, -2), 4)

    def policy(number: int, observation: Observation) -> np.ndarray:
        wave = sides * np.sin(2 * np.pi * 3 * number / RATE)
        wanted = STANDING + lift * wave.clip(min=0) * bend
        return 40 * (wanted - observation["positions"]) / TORQUE

    return policy


def _gym_rows() -> list[Row]:
    keys = {"engine.backend": "mujoco", "world.terrain": None, "loads": None, "controller": None}
    keys |= {f"joints.{joint}.damping": 1.0 for joint in example.JOINTS}
    scenario = lw.load(example.scenario(), keys | {"duration": ACTIONS / RATE})
    tolerances = MuJoCoBackend(scenario, (), EventLog()).model.m.opt.tolerance, mujoco.MjOption().tolerance
    models = [_plain_model(scenario, tolerance) for tolerance in tolerances]
    start = np.r_[models[0].qpos0[:7], scenario.start.positions]
    envs = Env(scenario, scale=TORQUE, rate=RATE), *(PlainEnv(model, start) for model in models)
    rows = []
    for name, policy in (("trotting", _policy(0.3)), ("standing", _policy(0.0))):
        ours, equal, default = np.min([[step_time(env, policy) for env in envs] for _ in range(9)], axis=0)
        rows.append(Row(f"Gymnasium step of a {name} Go1 / a plain loop", ours, equal, "µs", "at most 1.5"))
        rows.append(Row("The same, against MuJoCo's default tolerance", ours, default, "µs", "none"))
    return rows


def rows() -> list[Row]:
    return [*_snake_rows(), *_gym_rows()]
