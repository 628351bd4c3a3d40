"""The cross-check, the analysis, batches and the optimiser on robots whose feet lift and land."""

import json
import re

import numpy as np
import pytest
from walking_robots import crawl, quadruped

import linkwright as lw
from linkwright.analysis.fitting.parametric import ParameterEstimator
from linkwright.analysis.topics.geometry import geometry
from linkwright.analysis.topics.stance import stance
from linkwright.analysis.topics.walking import walking

MUJOCO = {"engine.backend": "mujoco"}
FAST = {"controller.omega": np.pi / 2, "duration": 4.0}


def test_a_walker_agrees_and_one_with_longer_links_in_the_engine_disagrees():
    assert lw.check(lw.load("inchworm", MUJOCO)).verdict == "agree"
    wrong = lw.check(lw.load("inchworm", MUJOCO | {"engine.parameters.length": 0.11}))
    assert wrong.verdict == "disagree"
    assert "the root's position" in wrong.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        (FAST, "too fast for a theory without inertia"),
        ({"engine.parameters.mass": 0.055}, "leaves out inertia and impacts"),
        ({"check": {}}, "set check.extrapolate = false"),
    ],
    ids=["too fast", "wrong mass", "extrapolated"],
)
def test_a_difference_that_the_model_could_explain_is_inconclusive(keys, reason):
    result = lw.check(lw.load("inchworm", MUJOCO | keys))
    assert result.verdict == "inconclusive"
    assert reason in result.reason


@pytest.mark.slow
def test_forces_that_statics_leaves_open_are_not_compared(tmp_path):
    scenario = quadruped(tmp_path, crawl() | MUJOCO | {"check": {"extrapolate": False, "tolerance": 0.001}})
    assert lw.check(scenario).verdict == "agree"


@pytest.mark.parametrize("solve", [lw.predict, lw.simulate])
def test_the_analysis_has_the_hexapods_two_tripods(solve):
    topic = walking(solve(lw.load("hexapod", MUJOCO)))
    values = json.loads(json.dumps(topic.values))
    assert list(values["duty_factors"].values()) == pytest.approx([0.5] * 6, abs=0.01)
    first, second = values["stances"]
    assert first["feet"] == ["left_middle_leg", "right_front_leg", "right_rear_leg"]
    assert second["feet"] == ["left_front_leg", "left_rear_leg", "right_middle_leg"]
    # Swinging moves the body by about a leg's reach a radian, one way on each tripod.
    assert [each["connection"][0][0] for each in (first, second)] == pytest.approx([-0.09, 0.09], abs=0.005)
    figures = {part.name: part.draw() for part in topic.parts if hasattr(part, "draw")}
    assert list(figures) == ["gait_diagram", "stance_connections"]
    bars = figures["gait_diagram"].axes[0].collections[1].get_paths()
    assert max(np.ptp(bar.vertices[:, 0]) for bar in bars) == pytest.approx(3.0, abs=0.03)


def test_the_analysis_shows_doubts_and_no_single_connection():
    run = lw.predict(lw.load("inchworm", FAST))
    assert "too fast" in walking(run).parts[0].text
    assert "a connection for each stance" in lw.analyze(run).values["geometry"]["reason"]
    (text,) = geometry(run, None).parts
    assert "a connection for each stance" in text and "none to show" not in text
    assert walking(lw.predict(lw.load("pendulum"))) is None


def test_a_batch_walks_each_point_and_names_its_doubt():
    scenario = lw.load("inchworm", {"engine.time_step": 0.05})
    batch = lw.predict_batch(scenario, {"controller.omega": [np.pi / 5, np.pi / 2], "duration": [10.0, 4.0]})
    assert batch.planar[:, 0] == pytest.approx([0.107817] * 2, abs=1e-6)
    assert batch.event[0] is None
    assert "too fast" in batch.event[1]


def test_the_optimiser_of_one_connection_refuses_a_walker():
    with pytest.raises(lw.TheoryError, match="its feet lift and land"):
        lw.optimize(lw.load("inchworm"))


@pytest.mark.slow
def test_the_report_has_the_footfalls_and_duty_factors_once():
    run = lw.simulate(lw.load("hexapod", MUJOCO | {"duration": 4.0}))
    alone, beside_walking = stance(run), stance(run, has_gait_diagram=True)
    assert beside_walking.values == alone.values
    assert "duty" in str(alone.parts).lower()
    assert "duty" not in str(beside_walking.parts).lower()
    plot = beside_walking.parts[-1]
    assert plot.name == "stance"
    assert not (plot.is_in_report and any("Footfalls" in panel.get_title() for panel in plot.draw().axes))


@pytest.mark.slow
def test_a_starting_velocity_is_not_blamed_on_the_gait():
    run = lw.predict(lw.load("hexapod", {"start.velocity": [0.5, 0, 0], "engine.time_step": 0.05}))
    (doubt,) = [event.name for event in run.events if event.kind == "doubt"]
    assert "ignores start.velocity" in doubt


@pytest.mark.slow
def test_a_walker_without_friction_and_a_shape_that_is_no_number_are_named():
    with pytest.raises(lw.TheoryError, match=r"world\.friction: the feet have no friction"):
        lw.predict(lw.load("hexapod", {"world.friction": 0}))
    with pytest.raises(lw.InputError, match="shape: is 'a'; give 2 numbers"):
        lw.reduce(lw.load("hexapod")).stance("a")


def fit_without_a_search(scenario, data, monkeypatch):
    """The search takes hundreds of predictions, so the scenario's own length stands in for its result."""
    monkeypatch.setattr(ParameterEstimator, "solve", lambda self, progress: (self._initial, np.array([1e-4])))
    return lw.fit(scenario, data, ["length"])


def test_a_fit_has_the_doubts_of_its_prediction(monkeypatch):
    """At this pace the engine falls 3.7 % short of the theory, and the body's slides span many pieces of the spline."""
    scenario = lw.load("inchworm", MUJOCO | {"controller.omega": np.pi / 3, "duration": 6.0, "engine.record_every": 10})
    (doubt,) = fit_without_a_search(scenario, lw.simulate(scenario), monkeypatch).doubts
    assert re.search("more than their standard errors.* too fast .* roughly [34]%", doubt)


def test_a_fit_to_a_slow_straight_walk_doubts_a_heading_that_veers_and_not_its_noise(monkeypatch, tmp_path):
    scenario = lw.load("inchworm", {"engine.time_step": 0.1, "engine.record_every": 1})
    run = lw.predict(scenario)

    def doubts_with(heading):
        table = np.column_stack([run.time, run.planar[:, :2], heading, run.positions])
        np.savetxt(tmp_path / "a.csv", table, delimiter=",", header=",".join(["time", "x", "y", "theta", *run.joints]))
        return list(fit_without_a_search(scenario, tmp_path / "a.csv", monkeypatch).doubts)

    assert doubts_with(np.random.default_rng(0).normal(0, 1e-9, len(run.time))) == []
    assert "badly predicted" in doubts_with(0.02 * run.time)[0]
