"""The Gymnasium environment with sensors, overrides of links, terrain and objects."""

import pickle

import numpy as np
import pytest

import linkwright as lw
from linkwright.gym import Env

IMU = {"kind": "imu", "link": "rotor", "gyro_noise": 0.01}


def test_sensors_are_observed_only_when_asked_for(shop):
    scenario = shop.rotor({"sensors.imu": IMU})
    assert list(Env(scenario).reset()[0]) == ["positions", "speeds", "rotation", "body_velocity"]
    env = Env(scenario, scale=1.0, observations="sensors.imu")
    first, again, other = (env.reset(seed=seed)[0]["sensors.imu"] for seed in (1, 1, 2))
    assert first[0] == again[0] != other[0]
    twin = pickle.loads(pickle.dumps(env))
    observation, *_ = env.step([1.0])
    assert observation in env.observation_space
    assert observation["sensors.imu"] == pytest.approx([0, 0, 0.2, 0, 0, 9.81], abs=0.04)
    assert np.array_equal(twin.step([1.0])[0]["sensors.imu"], observation["sensors.imu"])
    with pytest.raises(lw.InputError, match=r"did you mean 'sensors\.imu'"):
        Env(scenario, observations=["sensors.imo"])


def test_the_mass_and_damping_of_a_plain_urdf_are_randomised(shop):
    env = Env(shop.rotor({}), scale=1.0, rate=5, randomize={"links.rotor.mass": (2, 4), "joints.j.damping": (0, 1)})
    for seed in (0, 1):
        mass, damping = env.reset(seed=seed)[1]["drawn"].values()
        speed = (1 - np.exp(-0.2 * damping / (0.1 * mass))) / damping
        assert mass % 1
        assert env.step([1.0])[0]["speeds"] == pytest.approx([speed], rel=2e-3)


def test_each_episode_stands_on_its_own_terrain():
    rough = {"kind": "rough", "height": 0.05, "cell": 0.5, "size": [2, 2]}
    down = {"kind": "range", "directions": [[0, 0, -1]]}
    scenario = lw.load("balancer", {"world.terrain": rough, "sensors.down": down, "start.velocity": [0, 0, 0]})
    env = Env(scenario, observations=["xyz", "sensors.down"], randomize={"world.terrain.seed": (0, 1)})
    heights = {}
    for seed in range(4):
        observation, info = env.reset(seed=seed)
        ground = observation["xyz"][2] - observation["sensors.down"][0]
        heights[info["drawn"]["world.terrain.seed"]] = ground
        assert ground == pytest.approx(env.scenario.environment.ground.height(observation["xyz"][:2]), abs=1e-4)
        for _ in range(3):
            after, *_ = env.step([0, 0])
        assert after["xyz"] == pytest.approx(observation["xyz"], abs=0.005)
    assert sorted(heights) == [0, 1]
    assert abs(heights[0] - heights[1]) > 1e-3
    with pytest.raises(lw.InputError, match=r"world\.terrain\.seed.*whole numbers"):
        Env(scenario, randomize={"world.terrain.seed": (0, 0.5)})


def test_an_object_is_placed_at_random_and_observed(shop):
    ball = {"name": "ball", "sphere": 0.1, "xyz": [1, 0, 2], "mass": 1.0}
    env = Env(
        shop.rotor({"world.objects": [ball]}),
        rate=5,
        observations={"ball": lambda state: state.objects["ball"].xyz},
        randomize={"world.objects.0.xyz.0": (2, 3)},
    )
    (x,) = env.reset(seed=0)[1]["drawn"].values()
    assert env.step([0.0])[0]["ball"] == pytest.approx([x, 0, 2 - 9.81 * 0.2**2 / 2], abs=2e-3)


def test_a_fall_ends_the_episode_in_the_step_that_has_it():
    env = Env(lw.load("balancer", {"start.rpy": [0, 0.3, 1]}), terminate=["fall", lambda state: state.time > 2])
    for _ in range(2):
        env.reset()
        while not env.step([0, 0])[2]:
            pass
        run = env.trajectory()
        (fall,) = (event for event in run.events if event.kind == "fall")
        assert run.time[-1] - 0.02 <= fall.time <= run.time[-1] < 1
    with pytest.raises(lw.InputError, match="free base"):
        Env("pendulum", terminate="fall")
    with pytest.raises(lw.InputError, match="terminate: got 'slip'"):
        Env("balancer", terminate="slip")
