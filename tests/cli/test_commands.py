"""The command line's contract: output, JSON and exit status."""

import json
import subprocess
import sys

import pytest
from input_samples import CART, edited, joint, write

import linkwright as lw


def test_help_and_list_load_no_numerical_library():
    for argument in ("--help", "list"):
        done = subprocess.run([sys.executable, "-X", "importtime", "-m", "linkwright", argument], capture_output=True)
        assert done.returncode == 0
        assert b"snake" in done.stdout or b"validate" in done.stdout
        assert not any(name in done.stderr for name in (b"numpy", b"casadi", b"pybullet", b"matplotlib"))


@pytest.mark.parametrize("scenario", ["two-link-snake", "pendulum"])
def test_a_run_loads_no_heavy_library_that_it_does_not_need(scenario):
    command = [sys.executable, "-X", "importtime", "-m", "linkwright", "run", scenario, "--set", "duration=0.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    heavy = {"PIL", "daqp", "distributed", "jinja2", "llvmlite", "matplotlib", "mujoco", "scipy", "sympy", "trimesh"}
    assert not loaded & heavy


def test_json_is_all_that_a_real_process_prints():
    done = subprocess.run(
        [sys.executable, "-m", "linkwright", "check", "two-link-snake", "--json"], capture_output=True
    )
    result = json.loads(done.stdout)
    assert (done.returncode, done.stderr, result["verdict"]) == (0, b"", "agree")
    assert result["engine"]["final"]["xyz"][:2] == pytest.approx([-0.1804370572, -0.0340946506], abs=1e-6)
    assert result["theory"]["final"]["rpy"][2] == pytest.approx(0.1247538368, abs=1e-8)


def test_run_saves_what_it_prints(command, tmp_path):
    sets = "--set", "controller.phase=[1.5707963267948966]", "--set", "world.base=free"
    status, out, _ = command(
        "run", "two-link-snake", "--solver", "theory", *sets, "--out", tmp_path / "a.npz", "--json"
    )
    assert status == 0
    assert json.loads(out)["final"]["xyz"][:2] == pytest.approx([-0.1530970986, -0.0995697034], abs=1e-8)
    assert lw.load_run(tmp_path / "a.npz").final == json.loads(out)["final"]


def test_inspect_gives_the_class_or_why_there_is_none(command):
    assert "principally kinematic" in command("inspect", "three-link-snake")[1]
    assert "its base is fixed" in json.loads(command("inspect", "pendulum", "--json")[1])["locomotion"]["reason"]


def test_a_check_that_does_not_agree_exits_1(command):
    status, out, _ = command("check", "snakeboard", "--set", "engine.parameters.mass=5")
    assert (status, "disagree" in out) == (1, True)


def test_a_failed_run_exits_1_and_keeps_what_it_had(command, tmp_path):
    singular = "three-link-snake", "--set", "controller.offset=[0,0]", "--solver", "theory"
    status, _, err = command("run", *singular, "--out", tmp_path / "a.npz")
    assert (status, "singular shape" in err) == (1, True)
    assert lw.load_run(tmp_path / "a.npz").time[-1] > 0.78


@pytest.mark.parametrize(
    ("urdf", "cause"),
    [
        (edited(CART, "</robot>", joint("back", "arm", "body") + "</robot>"), "cycle"),
        (edited(CART, "</robot>", '<link name="lost"/></robot>'), "2 roots"),
        (edited(CART, '"1.5"', '"abc"'), "bad number"),
        (edited(CART, '"1.5"', '"-1.5"'), "negative"),
        (edited(CART, 'wheel link="body"', 'wheel link="bodi"'), "unknown link 'bodi'"),
        (edited(CART, "<wheel", "<weel"), "unknown tag 'weel'"),
        (CART[:300], "cut short"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_robot_exits_2_naming_the_cause(command, tmp_path, urdf, cause):
    status, out, err = command("run", write(tmp_path / "broken.urdf", urdf))
    assert (status, out) == (2, "")
    assert "broken.urdf" in err
    assert cause in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "pendulum", "--set", "duraton=2"], "did you mean 'duration'"),
        (["run", "pendulum", "--set", "duration"], "has no value"),
        (["run", "pendulum", "--set", "start.rpy=[0,0"], "not a TOML value"),
        (["check", "pendulm"], "did you mean 'pendulum'"),
        (["validate", "snek"], "unknown built-in scenario"),
    ],
)
def test_a_bad_argument_exits_2_naming_the_cause(command, arguments, cause):
    status, _, err = command(*arguments)
    assert (status, cause in err) == (2, True)


def test_an_output_cannot_replace_a_scenario(command, tmp_path):
    path = write(tmp_path / "mine.toml", 'robot = "two-link-snake"')
    assert command("run", path, "--out", path)[0] == 2
    assert path.read_text() == 'robot = "two-link-snake"'


def test_wrong_usage_still_prints_json(command):
    status, out, _ = command("run", "--json")
    assert (status, list(json.loads(out))) == (2, ["error"])
