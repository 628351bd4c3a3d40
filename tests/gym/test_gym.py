"""The Gymnasium environment."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import linkwright as lw
from linkwright.gym import Env


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("two-link-snake", "torque"),
        ("n-link-snake", "position"),
        ("exoskeleton-leg-servo", "position"),
        ("sarrus-linkage", "torque"),
    ],
)
def test_check_env_passes(name, action):
    env = gymnasium.make("Linkwright-v0", scenario=name, action=action, render_mode="rgb_array")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(env.unwrapped)


def test_a_torque_action_accelerates_a_rotor_as_newton_says(shop):
    def reward(before, command, after):
        return command[0] * (after.positions[0] - before.positions[0])

    env = Env(shop.rotor({}), scale=2.0, observations=["speeds", "time"], reward=reward)
    env.reset()
    work = 0.0
    truncated = False
    while not truncated:
        observation, step_work, _, truncated, _ = env.step([0.25])
        work += step_work
    assert (observation["time"][0], observation["speeds"][0], work) == pytest.approx((1, 5, 1.25), rel=2e-3)
    assert env.trajectory().speeds[-1] == observation["speeds"]
    with pytest.raises(lw.InputError, match="call reset"):
        env.step([0.0])


def test_a_position_action_is_reached(shop):
    env = Env(shop.rotor({}), action="position", scale=0.1, observations={"twice": lambda state: 2 * state.positions})
    env.reset()
    assert env.step([0.5])[0]["twice"] == pytest.approx([0.1])


def test_randomisation_follows_the_seed():
    env = Env("two-link-snake", randomize={"parameters.mass1": (0.04, 0.07)})
    first, again, other = (env.reset(seed=seed)[1]["drawn"]["parameters.mass1"] for seed in (1, 1, 2))
    assert first == again != other == env.scenario.robot.links[0].mass


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_wrappers_give_what_single_environments_do(mode):
    options = {
        "scenario": lw.load("two-link-snake", {"duration": 0.1}),
        "randomize": {"parameters.mass1": (0.04, 0.07)},
    }
    many = gymnasium.make_vec("Linkwright-v0", 2, mode, **options)
    one = Env(**options)
    many.reset(seed=3)
    one.reset(seed=4)
    actions = np.ones((2, 1))
    observations, *_ = many.step(actions)
    observation, *_ = one.step([1.0])
    assert np.array_equal(observations["speeds"][1], observation["speeds"])
    steps = [many.step(actions) for _ in range(6)]
    assert [truncated.all() for _, _, _, truncated, _ in steps] == [False, False, False, True, False, False]
    many.close()


def test_wrong_arguments_are_named():
    with pytest.raises(lw.InputError, match="did you mean 'speeds'"):
        Env("pendulum", observations=["speed"])
    with pytest.raises(lw.InputError, match="one finite number for each of swing"):
        Env("pendulum").step([np.nan])


def test_random_positions_do_not_throw_a_robot():
    env = Env("n-link-snake", action="position")
    for action in np.random.default_rng(0).uniform(-1, 1, (20, len(env.joints))):
        env.step(action)
    assert np.abs(env.trajectory().xyz).max() < 1
    assert np.abs(env.trajectory().speeds).max() < 5.01


@pytest.mark.parametrize("bounds", [(0.05,), 0.05, (2, 1), (1, 2, 3)])
def test_a_wrong_range_is_refused_by_key(bounds):
    with pytest.raises(lw.InputError, match=r"parameters\.mass1"):
        Env("two-link-snake", randomize={"parameters.mass1": bounds})
