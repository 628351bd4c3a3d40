"""A program written against release d02bc28: `linkwright.gym`."""

import numpy as np
import pytest
from pytest import approx

import linkwright as lw

gymnasium = pytest.importorskip("gymnasium")
Env = pytest.importorskip("linkwright.gym", exc_type=ModuleNotFoundError).Env


def test_defaults():
    env = Env(lw.load("two-link-snake", {"duration": 0.04}))
    observation, info = env.reset(seed=0)
    assert set(observation) == {"positions", "speeds", "rotation", "body_velocity"} and info["drawn"] == {}
    assert observation in env.observation_space and observation["rotation"] == approx(np.eye(3).ravel())
    assert list(env.joints) == ["alpha"] and env.action_space == gymnasium.spaces.Box(-1, 1, (1,))

    _, first, terminated, truncated, info = env.step(np.ones(1))
    assert not terminated and not truncated
    _, second, terminated, truncated, info = env.step(action=np.ones(1))
    assert truncated and not terminated
    run = env.trajectory()
    assert isinstance(run, lw.Trajectory) and run.time[-1] == approx(0.04)
    assert first + second == approx(run.xyz[-1, 0] - run.xyz[0, 0])
    assert gymnasium.wrappers.FlattenObservation(env).reset()[0].shape == (17,)
    env.close()


def test_every_argument():
    sizes = {"time": 1, "positions": 1, "speeds": 1, "xyz": 3, "rotation": 9}
    sizes |= {"velocity": 3, "angular_velocity": 3, "body_velocity": 6}
    env = Env(
        scenario="pendulum",
        action="torque",
        scale=2.0,
        rate=20,
        observations=list(sizes),
        reward=lambda before, command, after: command[0] * (after.time - before.time),
        terminate=lambda state: state.time > 0.075,
        randomize={"parameters.mass": (2.0, 3.0)},
        render_mode="rgb_array",
    )
    observation, info = env.reset(seed=1, options={"start.joints.swing": 0.25})
    assert {name: len(value) for name, value in observation.items()} == sizes
    assert observation["positions"] == approx([0.25]) and 2 <= info["drawn"]["parameters.mass"] <= 3

    observation, reward, terminated, *_ = env.step([0.5])
    assert observation["time"] == approx([0.05]) and reward == approx(0.05) and not terminated
    assert env.step([0.5])[2]
    assert env.trajectory().scenario.robot.mass == approx(info["drawn"]["parameters.mass"])
    assert env.render().shape[2] == 3
    assert env.reset(seed=1)[1]["drawn"] == info["drawn"]
    env.close()


def test_positions_and_observations_of_ones_own():
    env = Env("two-link-snake", action="position", scale=[0.05], observations={"bend": lambda state: state.positions})
    env.reset(seed=0)
    assert env.step([1.0])[0]["bend"] == approx([0.05], abs=1e-3)
    env.close()


def test_a_run_that_diverges():
    env = Env("pendulum", scale=1e12)
    env.reset(seed=0)
    _, _, terminated, _, info = env.step([1.0])
    assert terminated and "swing" in info["error"]
    env.close()


def test_the_registered_name():
    many = gymnasium.make_vec("linkwright.gym:Linkwright-v0", 2, scenario="two-link-snake", action="position")
    many.reset(seed=0)
    assert many.step(np.zeros((2, 1)))[0]["positions"].shape == (2, 1)
    many.close()
