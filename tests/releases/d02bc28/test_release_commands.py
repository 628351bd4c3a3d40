"""A program written against release d02bc28: the commands, their flags, JSON and exit status."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pytest import approx

import linkwright as lw

SHORT = ("--set", "duration=0.3")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ask(command):
    """The JSON of a command that must end with `status`."""

    def document(*arguments, status=0):
        ended, out, errors = command(*arguments, "--json")
        assert ended == status, errors
        return json.loads(out)

    return document


@pytest.fixture
def display(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb, which is not installed")
    line = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-noreset"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        yield
        server.terminate()


def is_report(name):
    return "</html>" in Path(name).read_text(encoding="utf-8")


def test_version_and_help(command):
    status, out, _ = command("--version")
    assert status == 0 and re.match(r"linkwright \d+\.\d+", out)
    status, out, _ = command("--help")
    assert status == 0 and "validate" in out


def test_list(command, ask):
    assert "pendulum" in {entry["name"]: entry["description"] for entry in ask("list")["scenarios"]}
    assert "pendulum" in command("list")[1]


def test_inspect(ask):
    facts = ask("inspect", "two-link-snake", "--set", "parameters.mass1=0.1")
    assert (facts["robot"], facts["mass"], facts["notes"]) == ("two-link-snake", approx(0.17488), [])
    assert float(facts["parameters"]["mass1"]) == 0.1
    assert [link["name"] for link in facts["links"]] == ["link1", "link2"]
    assert [joint["name"] for joint in facts["joints"]] == ["alpha"]
    assert [tag["tag"] for tag in facts["tags"]].count("wheel") == 2
    assert facts["locomotion"].items() >= {"class": "mixed", "momenta": 1, "integrating_factor": True}.items()
    fixed = ask("inspect", "pendulum")["locomotion"]
    assert fixed["class"] is None and fixed["reason"]


def test_new(ask):
    made = ask("new", "mine")
    assert Path(made["scenario"]) == Path("mine/mine.toml")
    assert all(Path(file).is_file() for file in (made["robot"], *made["includes"]))
    assert list(lw.load(made["scenario"]).robot.joint_names) == ["alpha"]
    assert list(lw.load(ask("new", "board", "--from", "snakeboard")["scenario"]).robot.joint_names) == ["psi"]


@pytest.mark.parametrize("solver", ["engine", "theory"])
def test_run(ask, solver):
    sets = (*SHORT, "--set", "controller.amplitude=[0.5]", "--set", "controller.kind=sine")
    facts = ask("run", "two-link-snake", *sets, "--solver", solver, "--out", "run.npz")
    run = lw.load_run("run.npz")
    assert (facts["time"], facts["events"], facts["notes"], run.solver) == (approx(0.3), [], [], solver)
    assert facts["final"]["joints"] == approx({"alpha": 0.5 * np.sin(0.3)}, abs=1e-4)
    assert (facts["final"]["xyz"], facts["final"]["rpy"]) == (approx(run.xyz[-1]), approx(run.rpy[-1]))


def test_the_events_of_a_run(ask):
    event = ask("run", "two-link-snake", *SHORT, "--set", "parameters.friction=0.0001")["events"][0]
    assert event["kind"] == "slip" and event["name"] in ("link1", "link2") and 0 <= event["time"] <= 0.3


def test_a_failed_run_keeps_its_beginning(ask):
    Path("late.py").write_text("def late(state):\n    return [1 / (state.time < 0.05)]\n")
    controller = 'controller={kind="python", function="late.py:late"}'
    assert ask("run", "pendulum", "--set", controller, "--out", "part.npz", status=1)["error"]
    assert lw.load_run("part.npz").time[-1] == approx(0.05, abs=0.005)


def test_bad_input(command, ask):
    assert "nothing" in ask("run", "nothing", status=2)["error"]
    assert ask("run", "pendulum", "--no-such-flag", status=2)["error"]
    assert command("run", "pendulum", "--set", "duration=-1")[0] == 2


def test_check(ask):
    facts = ask("check", "pendulum", *SHORT, "--set", "check.tolerance=1e-5", "--out", "check.html")
    assert (facts["verdict"], facts["tolerance"], facts["events"]) == ("agree", 1e-5, [])
    assert facts["reason"] and facts["order"] == approx(1, abs=0.1) and facts["difference"] < 1e-5
    assert facts["engine"]["final"]["joints"] == approx(facts["theory"]["final"]["joints"], abs=1e-5)
    last = facts["levels"][-1]
    assert 0 < last["step"] < facts["levels"][0]["step"] and last["extrapolated"] < last["raw"]
    assert is_report("check.html")
    assert ask("check", "pendulum", *SHORT, "--set", "engine.parameters.length=1.1", status=1)["verdict"] == "disagree"


def test_analyze(ask):
    ask("run", "pendulum", *SHORT, "--out", "run.npz")
    assert ask("analyze", "run.npz")["motion"]["displacement"] == approx(0.44, abs=0.02)
    assert is_report("analysis.html")


@pytest.mark.slow
def test_analyze_with_every_flag(ask):
    flags = ("--solver", "theory", "--runs", 3600, "--efficiency", 0.5, "--plane", "alpha1,alpha2")
    values = ask("analyze", "floating-snake", "--set", "engine.time_step=0.02", *flags, "--out", "report.html")
    paid = values["energy"]["braking"]["paid"]
    assert paid["battery"] == approx(paid["work"] / 0.5)
    assert values["geometry"]["displacement"]["exact"][2] == approx(values["motion"]["rotation"], abs=1e-4)
    assert is_report("report.html")


@pytest.mark.slow
def test_compare(ask):
    servo = {"kind": "step", "target": [0.5], "drive": "computed-torque", "rate": 100}
    scenario = lw.load("pendulum", {"duration": 0.1, "controller": servo})
    lw.simulate(scenario).save("run.npz")
    scenario.save("servo.toml")
    assert set(ask("compare", "run.npz", "servo.toml", "--solver", "theory")["runs"]) == {"run.npz", "servo.toml"}
    assert is_report("comparison.html")


@pytest.mark.slow
def test_compare_scenarios(ask):
    values = ask("compare", "exoskeleton-leg", "exoskeleton-leg-servo", "--set", "duration=0.05", "--out", "both.html")
    assert values["runs"]["exoskeleton-leg-servo"]["knee_pitch"]["max_error"] < 0.01 and is_report("both.html")


def test_optimize(ask):
    flags = ("--objective", "speed", "--order", 1, "--effort", 1e-5, "--free", "omega=0.8:1.2")
    facts = ask("optimize", "two-link-snake", "--set", "engine.time_step=0.005", *flags, "--out", "gait.toml")
    assert (facts["name"], facts["scenario"], facts["events"], facts["confirmed"]) == ("speed", "gait.toml", [], True)
    assert facts["theory"] == approx(facts["objective"], rel=0.01)
    assert facts["engine"] == approx(facts["theory"], rel=0.02) and facts["effort"] == approx(1e-5, rel=0.1)
    assert facts["iterations"] > 0 and "reason" in facts
    assert lw.load("gait.toml").settings.controller["omega"] == approx(facts["free"]["omega"])


@pytest.mark.slow
def test_a_gait_that_the_engine_does_not_confirm(ask):
    sets = ("--set", "engine.time_step=0.02", "--set", "engine.parameters.across=1.2")
    facts = ask("optimize", "purcell-swimmer", "--order", 1, *sets, status=1)
    assert not facts["confirmed"] and facts["reason"]
    assert Path("purcell-swimmer-distance.toml").is_file()


@pytest.mark.slow
def test_fit(ask):
    sets = ("--set", "duration=3", "--set", "engine.time_step=0.05", "--set", "start.joints.swing=0.5")
    ask("run", "pendulum", *sets, "--set", "parameters.length=0.9", "--solver", "theory", "--out", "swing.csv")
    facts = ask("fit", "pendulum", "swing.csv", *sets, "--parameter", "length", "--out", "fit.html")
    assert facts["parameters"] == approx({"length": 0.9}, rel=0.01) and facts["uncertainties"]["length"] < 0.01
    assert facts["held_out"]["cycles"] >= 1 and facts["doubts"] == [] and is_report("fit.html")


def test_render(ask):
    flags = ("--solver", "theory", "--width", 40, "--height", 20, "--fps", 5, "--speed", 0.5)
    assert ask("render", "pendulum", *SHORT, *flags, "--out", "swing.gif")["out"] == "swing.gif"
    with Image.open("swing.gif") as film:
        assert film.size == (40, 20) and 3 <= film.n_frames <= 5
    ask("run", "pendulum", *SHORT, "--out", "run.npz")
    assert Image.open(ask("render", "run.npz", "--width", 40, "--fps", 5)["out"]).size == (40, 30)


@pytest.mark.slow
def test_gui(command, ask, display):
    facts = ask("gui", "two-link-snake", *SHORT, "--speed", 2, "--out", "run.npz", "--tuned", "tuned.toml")
    assert (facts["time"], facts["events"], facts["notes"]) == (approx(0.3), [], [])
    assert facts["final"] == lw.load_run("run.npz").final == lw.simulate(lw.load("tuned.toml")).final
    assert command("gui", "run.npz", "--once")[0] == 0


@pytest.mark.slow
def test_validate(ask):
    facts = ask("validate", "two-link-snake", "--out", "report.html")
    assert {row["status"] for row in facts["rows"]} == {"pass", "not reproducible"}
    for row in facts["rows"]:
        assert {"scenario", "claim", "source", "expected", "got", "tolerance", "status", "note"} <= set(row)
    errors = facts["defaults"]["two-link-snake"]
    assert errors["extrapolated"] < errors["same_step"] < errors["defaults"]
    assert is_report("report.html")


@pytest.mark.slow
def test_validate_several(ask):
    rows = ask("validate", "snakeboard", "chaplygin-sleigh")["rows"]
    assert {row["scenario"] for row in rows} == {"snakeboard", "chaplygin-sleigh"} and is_report("validation.html")
