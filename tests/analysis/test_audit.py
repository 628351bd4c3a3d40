"""What an audit finds, on scenarios and on finished runs."""

import json
import math
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import linkwright as lw
from linkwright.core.formatting import with_error_bar
from linkwright.sim.backends import BACKENDS, StockPyBullet
from linkwright.sweeps.point import _audit_columns

SWING = {"duration": 0.1}


def lines_of(result):
    return {line.name: line for line in result.lines}


def box(shop, keys, size=(0.2, 0.2, 0.05), name="box"):
    x, y, z = size
    moments = np.array([y * y + z * z, x * x + z * z, x * x + y * y]) / 12
    return shop.load([shop.link(name, 1.0, moments, shape=f'<box size="{x} {y} {z}"/>')], keys)


def test_the_command_its_json_and_its_report(command, tmp_path):
    description = "description='<script>$a_$</script>'"
    report = tmp_path / "report.html"
    status, output, _ = command("audit", "pendulum", "--set", "duration=0.1", "--set", description, "--out", report)
    assert status == 0 and re.search(r"\nspeed 0\.\d+ ± 0\.\d+ m/s, mostly from the time step", output)
    page = report.read_text()
    assert "&lt;script&gt;$a_$" in page and "<script>" not in page
    # The playback's program holds addresses. test_report_playback.py shows in a browser that it asks for none.
    assert "http" not in re.sub(r'src="data:.*"|srcdoc="[^"]*"', "", page)

    status, output, _ = command("audit", "pendulum", "--set", "duration=1", "--set", "engine.time_step=0.1", "--json")
    document = json.loads(output)
    assert status == 1 and document["verdict"] != "pass" and document["horizon"] < 1
    assert {line["name"]: line["verdict"] for line in document["lines"]}["horizon"] == "warn"
    assert document["metrics"]["displacement"]["unit"] == "m"
    assert command("audit", "pendulum", "--time-limit", "0")[0] == 2


def test_wrong_arguments_are_refused_with_a_remedy():
    scenario = lw.load("pendulum", SWING)
    for arguments, words in [
        (["pendulum"], "linkwright.load"),
        ([scenario, math.nan], "time_limit"),
        ([scenario, "60"], "time_limit"),
        ([lw.predict(scenario)], "the theory's"),
        ([lw.Simulator(scenario).trajectory()], "no steps"),
        (["missing.npz"], "missing.npz"),
    ]:
        with pytest.raises(lw.InputError, match=words):
            lw.audit(*arguments)


@pytest.mark.parametrize("every", [1, 7])
def test_a_saved_run_gets_the_audit_of_its_scenario(tmp_path, every):
    scenario = lw.load("pendulum", SWING | {"engine.record_every": every})
    lw.simulate(scenario).save(tmp_path / "run.npz")
    result = lw.audit(tmp_path / "run.npz")
    assert lines_of(result)["repeat"].verdict == lines_of(result)["dynamics"].verdict == "pass"
    assert result.metrics == lw.audit(scenario).metrics


def test_the_laws_are_tested_on_the_given_run_itself():
    run = lw.simulate(lw.load("pendulum", SWING))
    assert lines_of(lw.audit(replace(run, efforts=run.efforts + 1)))["dynamics"].verdict == "fail"


@pytest.mark.parametrize("steps", [30, 130])
def test_a_run_that_was_stepped_by_hand_is_audited_to_its_own_end(steps):
    with lw.Simulator(lw.load("pendulum", SWING)) as simulator:
        for _ in range(steps):
            simulator.step()
        result = lw.audit(simulator.trajectory())
    assert result.verdict == "pass" and result.horizon == pytest.approx(steps / 1000)


def test_a_run_that_its_scenario_does_not_give_gets_no_error_bars():
    scenario = lw.load("pendulum", SWING)
    runs = {"another motion": replace(lw.simulate(lw.load(scenario, {"start.joints.swing": -1})), scenario=scenario)}
    for words, keys in [("first pushed", {}), ("external", {"controller": {"kind": "external", "joints": ["swing"]}})]:
        with lw.Simulator(lw.load(scenario, keys)) as simulator:
            if not keys:
                simulator.push("bob", [0, 0, 1e-9])
            for _ in range(20):
                simulator.step([1.0] if keys else None)
            runs[words] = simulator.trajectory()
    for words, run in runs.items():
        result = lw.audit(run)
        lines = lines_of(result)
        assert lines["repeat"].verdict == "warn" and words in lines["repeat"].reason and "dynamics" in lines
        assert result.horizon is None and result.run is run
        assert all(metric.error is None and "no error bar" in str(metric) for metric in result.metrics.values())


def test_a_controller_with_a_world_direction_is_not_blamed_on_the_engine(shop):
    def toward_x(state):
        return [state.posture.root.rotation[0, 1] - state.velocity[1] + 0.5]

    parts = [shop.link("a"), shop.link("b", xyz=(0.3, 0, 0)), shop.joint("j", "a", "b", xyz=(0.2, 0, 0))]
    keys = {"duration": 0.1, "world.ground": False, "controller": {"kind": "python", "function": toward_x}}
    assert lines_of(lw.audit(shop.load(parts, keys)))["rotated scene"].value < 1e-9


def test_friction_that_depends_on_the_heading_is_named(shop, monkeypatch):
    """The engine is real PyBullet, with the box of friction that it has if its cone is off, and no correction."""

    class BoxFriction(StockPyBullet):
        def start(self, state, time_step):
            super().start(state, time_step)
            self.world.client.setPhysicsEngineParameter(enableConeFriction=0)

    scenario = box(shop, {"duration": 0.3, "start.velocity": [1, 0, 0]})
    assert lines_of(lw.audit(scenario))["rotated scene"].verdict == "pass"
    monkeypatch.setitem(BACKENDS, "pybullet", lambda: BoxFriction)
    result = lw.audit(scenario)
    line = lines_of(result)["rotated scene"]
    assert result.verdict == line.verdict == "fail" and "depends on the heading" in line.reason


def test_a_fall_that_hangs_on_the_step_is_a_finding(shop):
    """In the air, the root turns by 24.5·t²·(1 + 1/steps) rad. That passes 60° with 10 steps, and not with 20."""
    parts = [
        shop.link("a", shape='<box size="0.1 0.1 0.1"/>'),
        shop.link("b"),
        shop.joint("j", "a", "b", axis=(0, 1, 0)),
    ]
    controller = {"kind": "step", "drive": "torque", "target": [4.9]}
    keys = {"duration": 0.2, "engine.time_step": 0.02, "start.xyz": [0, 0, 5], "controller": controller}
    result = lw.audit(shop.load(parts, keys))
    line = lines_of(result)["halved step"]
    assert line.verdict == "warn" and "does not fall" in line.reason and result.metrics["fall"].error is None


def test_a_variation_that_fails_is_a_finding(shop):
    def needs_exact_start(state):
        return [0.0 if state.time or not state.positions[0] else math.nan]

    result = lw.audit(shop.rotor({"duration": 0.01, "controller": {"kind": "python", "function": needs_exact_start}}))
    line = lines_of(result)["disturbed start"]
    assert line.verdict == "fail" and "returned nan" in line.reason
    assert "leaves out rounding" in str(result.metrics["energy"]) and result.horizon == 0


def test_the_time_limit_shortens_the_run_and_says_so():
    start = time.monotonic()
    result = lw.audit(lw.load("pendulum", {"duration": 10_000}), time_limit=1)
    assert time.monotonic() - start < 5
    line = lines_of(result)["time limit"]
    assert result.verdict == line.verdict == "warn" and "of 10000 s were audited" in line.reason
    assert all("in the first" in str(metric) for metric in result.metrics.values())


def test_a_long_run_is_held_to_the_laws_to_its_end_or_warns(monkeypatch):
    late_push = {"link": "bob", "force": [0, 0, 1], "xyz": [0, 0, -1], "start": 0.2, "stop": 0.25}
    scenario = lw.load("pendulum", {"duration": 0.3})
    whole = lw.audit(scenario)
    monkeypatch.setattr("linkwright.analysis.auditing.timed_runs.MAX_SAMPLES", 100)
    result = lw.audit(scenario)
    assert result.verdict == "pass" and lines_of(result)["dynamics"] == lines_of(whole)["dynamics"]
    assert len(result.run.time) <= 101 and result.metrics["speed"] == whole.metrics["speed"]
    faulty = lw.load(scenario, {"world.gravity": [0, 0, 0], "loads": [late_push], "engine.links.bob.mass": 3})
    assert lines_of(lw.audit(faulty))["dynamics"].verdict == "fail"

    monkeypatch.setattr("linkwright.analysis.auditing.timed_runs.MAX_LAW_NUMBERS", 0)
    result = lw.audit(faulty)
    assert lines_of(result)["dynamics"].reason.startswith("in the first 0.1 s")
    assert result.verdict == "warn" and "warnings: untested laws" in result.reason
    assert "only the first 0.1 s of 0.3 s" in lines_of(result)["untested laws"].reason


def test_a_law_that_applies_but_cannot_be_tested_is_a_warning():
    class EngineOnly(lw.ForceElement):
        def numeric(self, robot):
            robot.apply_force("bob", [0, 0, 1e-3], [0, 0, 0])

    scenario = lw.load("pendulum", SWING)
    plain = lw.audit(scenario)
    assert plain.verdict == "pass" and lines_of(plain)["momentum"].verdict == "skipped"
    result = lw.audit(lw.load(scenario, {"elements": [{"kind": EngineOnly}]}))
    assert result.verdict == "warn" and "warnings: untested laws" in result.reason
    assert re.search(r"in dynamics, energy: .*`symbolic`", lines_of(result)["untested laws"].reason)


def test_the_time_limit_bounds_a_given_run_and_the_repeat_says_how_far_it_went():
    run = lw.simulate(lw.load("pendulum", {"duration": 5}))
    lines = lines_of(lw.audit(run, time_limit=1e-3))
    assert "only the first 0.999 s of 5 s were tested" in lines["untested laws"].reason
    assert lines["repeat"].verdict == "warn" and "gives the first" in lines["repeat"].reason


@pytest.mark.parametrize("terrain", [0.0, 0.3], ids=["level", "slope"])
def test_a_ball_that_rolls_over_has_no_rotation_and_passes(shop, terrain):
    ball = shop.link("ball", 0.1, (1.6e-5,) * 3, shape='<sphere radius="0.02"/>')
    rolling = {"start.velocity": [1, 0, 0], "start.angular_velocity": [0, 50, 0]} if not terrain else {}
    keys = {"duration": 0.25, "world.terrain": {"kind": "slope", "angle": terrain}} | rolling
    result = lw.audit(shop.load([ball], keys))
    rotation = result.metrics["rotation"]
    assert result.verdict == "pass" and rotation.value is None and rotation.error is None
    assert re.match(r"rotation undefined \(the root pitches", str(rotation))
    assert json.loads(json.dumps(result.as_dict()))["metrics"]["rotation"]["value"] is None
    assert _audit_columns(result)["rotation"] is None


def test_a_bar_of_the_last_digits_is_put_down_to_rounding(shop):
    parts = [shop.link("a"), shop.link("b", xyz=(0.3, 0, 0)), shop.joint("j", "a", "b", axis=(0, 1, 0))]
    keys = {"duration": 0.1, "world.base": "fixed", "world.ground": False}
    result = lw.audit(shop.load(parts, keys | {"controller": {"kind": "sine", "amplitude": [0.5], "omega": 3}}))
    assert {result.metrics[name].source for name in ("displacement", "forward", "speed")} == {"rounding"}


@pytest.mark.parametrize("start", [0.0, 0.05])
def test_a_controller_that_does_not_repeat_itself_is_named(shop, start):
    random = np.random.default_rng(0)  # shared by all runs

    def noisy(state):
        return [random.normal() if state.time >= start else 0.0]

    scenario = shop.rotor({"duration": 0.1, "controller": {"kind": "python", "function": noisy}})
    for source in (scenario, lw.simulate(scenario)):
        result = lw.audit(source)
        line = lines_of(result)["repeat"]
        assert result.verdict == line.verdict == "warn" and "two runs of the same scenario differ" in line.reason
        assert "other engine" not in lines_of(result) and result.metrics["energy"].error is None


def test_a_sparse_run_is_told_that_the_figures_are_those_of_the_repeat(shop):
    controller = {"kind": "sine", "amplitude": [0.5], "omega": 30}
    run = lw.simulate(shop.rotor({"duration": 0.3, "engine.record_every": 105, "controller": controller}))
    line = lines_of(lw.audit(run))["repeat"]
    assert line.verdict == "warn" and re.search("those of the repeat.* its own energy, .* outside the bar", line.reason)


def test_an_inconclusive_check_points_to_the_audit(shop):
    thrown = box(shop, {"duration": 0.02, "world.objects": [{"name": "wall", "box": [1, 1, 1], "xyz": [3, 0]}]})
    for scenario in (thrown, lw.load("two-link-snake", {"duration": 0.2, "parameters.friction": 1e-4})):
        assert "linkwright audit" in lw.check(scenario).reason


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.13, 0.02, "0.13 ± 0.02"),
        (0.1349, 0.0251, "0.13 ± 0.03"),
        (0.1349, 0.029, "0.13 ± 0.04"),
        (-1.23456, 0.00123, "-1.2346 ± 0.0013"),
        (-0.001, 0.3, "0.0 ± 0.4"),
        (177.9, 42.0, "180 ± 50"),
        (4.1e-7, 3e-8, "(4.1 ± 0.3)e-07"),
        (0.0, 0.0, "0 ± 0"),
    ],
)
def test_the_digits_follow_the_bar_and_the_printed_interval_holds_the_exact_one(value, error, text):
    assert with_error_bar(value, error) == text


def test_events_that_make_a_run_unreliable_fail_it():
    run = lw.simulate(lw.load("pendulum", SWING))
    for kind, verdict in [("unconverged", "fail"), ("friction", "warn"), ("limit", "pass")]:
        result = lw.audit(replace(run, events=(lw.Event(0.05, kind, "swing"),)))
        assert result.verdict == lines_of(result)["events"].verdict == verdict


@pytest.mark.slow
def test_other_peoples_robots_are_audited_standing_still_in_bounded_time():
    words = [sys.executable, "-m", "benchmarks.standing", "solo12|r2d2|husky", "--time-limit", "4"]
    output = subprocess.run(words, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout
    seconds = re.findall(r"\.urdf +(?:pass|warn|fail) +([\d.]+) s", output)
    assert len(seconds) == 3 and max(map(float, seconds)) < 12, output
    assert re.search(r"solo12\.urdf +(pass|warn)", output) and "time limit: warn" in output
