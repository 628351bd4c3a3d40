"""Copying, pickling and dropping a Gymnasium environment."""

import copy
import gc
import pickle

import gymnasium
import numpy as np
import pytest

import linkwright as lw
from linkwright.gym import Env

for_each_way_to_copy = pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "deep", "pickle"]
)


def noisy_snake():
    scenario = lw.load("two-link-snake", {"controller": {"kind": "python", "function": lambda state: [0.0]}})
    scenario = lw.load(scenario, {"controller.position_noise": 0.01, "controller.delay": 0.02})
    return Env(scenario, scale=0.005, randomize={"parameters.mass1": (0.04, 0.07)})


def leg_with_a_servo():
    return Env("exoskeleton-leg-servo", action="position", scale=0.01)


@for_each_way_to_copy
@pytest.mark.parametrize("make", [noisy_snake, leg_with_a_servo])
def test_a_copy_in_mid_episode_goes_on_as_the_original_does(make, duplicate):
    env = make()
    actions = np.random.default_rng(0).uniform(-1, 1, (3, len(env.joints)))
    env.reset(seed=1, options={"duration": 0.06})
    env.step(actions[0])
    clone = duplicate(env)

    def finish_and_reset(environment):
        steps = [environment.step(action) for action in actions[1:]]
        return steps, environment.trajectory().positions, environment.reset()

    expected = finish_and_reset(env)
    env.close()
    np.testing.assert_equal(finish_and_reset(clone), expected)


def test_a_copy_needs_no_files_and_calls_no_reward(shop):
    rewards = []

    def reward(before, command, after):
        rewards.append(command)
        return 0.0

    env = Env(shop.rotor({}), reward=reward)
    env.step([1.0])
    (shop.folder / "robot0.urdf").unlink()
    clone = copy.deepcopy(env)
    assert len(rewards) == 1
    np.testing.assert_equal(clone.step([0.5]), env.step([0.5]))


@for_each_way_to_copy
def test_a_copy_of_a_finished_or_closed_episode_asks_for_a_reset(duplicate):
    env = Env(lw.load("pendulum", {"duration": 0.02}))
    _, _, _, truncated, _ = env.step([0.0])
    assert truncated
    finished = duplicate(env)
    env.close()
    for clone in (finished, duplicate(env)):
        with pytest.raises(lw.InputError, match="call reset"):
            clone.step([0.0])
        clone.reset()
        clone.step([0.0])


def test_a_copy_that_does_not_reach_the_same_state_asks_for_a_reset():
    """As may happen on another kind of machine. Here the stored actions are changed instead."""
    env = Env("pendulum")
    env.step([1.0])
    env._simulator._inputs[0].command[0] /= 2
    clone = copy.deepcopy(env)
    with pytest.raises(lw.InputError, match=r"did not reach the original's state.*call reset"):
        clone.step([0.0])
    clone.reset()
    clone.step([0.0])


def test_a_wrapped_environment_can_be_pickled():
    env = gymnasium.make("Linkwright-v0", scenario="pendulum")
    env.reset(seed=0)
    np.testing.assert_equal(pickle.loads(pickle.dumps(env)).step(np.ones(1)), env.step(np.ones(1)))


@pytest.mark.parametrize("duplicate", [lambda env: env, copy.deepcopy], ids=["original", "copy"])
def test_a_dropped_environment_gives_its_world_back(duplicate):
    import pybullet

    def bodies():
        return sum(pybullet.getNumBodies(client) for client in range(1024) if pybullet.isConnected(client))

    gc.collect()
    before = bodies()
    env = duplicate(Env("pendulum"))
    env.step([0.0])
    run = env.trajectory()
    assert bodies() > before
    del env
    assert bodies() == before
    assert run.time[-1] == pytest.approx(0.02)
