"""Every way to run a scenario takes its steps in the engine that `engine.backend` names."""

import copy
import json
import pickle

import numpy as np
import pytest

import linkwright as lw
from linkwright.gym import Env
from linkwright.sim.backends import BACKENDS
from linkwright.viewer.sources import Live

MUJOCO = ("--set", "engine.backend=mujoco")
SHORT = ("--set", "duration=0.2")


@pytest.fixture
def engines(monkeypatch, tmp_path):
    """The names of the engines that have been asked for. They run as usual."""
    monkeypatch.chdir(tmp_path)
    asked = set()
    for name, find in BACKENDS.items():
        monkeypatch.setitem(BACKENDS, name, lambda name=name, find=find: asked.add(name) or find())
    return asked


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "pendulum", *SHORT),
        ("check", "pendulum", *SHORT),
        ("render", "pendulum", *SHORT, "--width", 40, "--fps", 5),
        pytest.param(("analyze", "pendulum", *SHORT), marks=pytest.mark.slow),
        pytest.param(("optimize", "two-link-snake", "--order", 1, "--effort", 1e-5), marks=pytest.mark.slow),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_command_uses_mujoco_alone(arguments, command, engines):
    status, out, _ = command(*arguments, *MUJOCO)
    assert (status, engines) == (0, {"mujoco"})
    if arguments[0] in ("run", "check"):
        assert "MuJoCo" in out and json.loads(command(*arguments, *MUJOCO, "--json")[1])["backend"] == "mujoco"


def test_the_windows_session_uses_mujoco(engines):
    scenario = lw.load("two-link-snake", {"engine.backend": "mujoco", "duration": 0.2})
    live = Live(scenario)
    live.play(0.1)
    live.tune({"amplitude.0": 0.5})
    live.play(np.inf)
    assert (live.run.time[-1], engines) == (pytest.approx(0.2), {"mujoco"})


def test_an_environment_and_its_copies_use_mujoco(engines):
    env = Env(lw.load("two-link-snake-torque", {"engine.backend": "mujoco"}))
    env.reset(seed=0)
    env.step([0.01])
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step([-0.02])[0]
    for each in copies:
        np.testing.assert_equal(each.step([-0.02])[0], expected)
    assert engines == {"mujoco"}
