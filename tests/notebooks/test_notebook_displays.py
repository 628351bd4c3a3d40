"""What Jupyter shows of scenarios, runs, checks, audits, analyses and sweeps."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from html import unescape

import pytest
from IPython.core.formatters import HTMLFormatter

import linkwright as lw

FLOATING = {"world.ground": False, "world.gravity": [0, 0, 0], "duration": 0.1}
BALL = '<sphere radius="0.1"/>'


def shown(subject):
    """The HTML that IPython takes from an object, without the pages of its playbacks, and the text of that."""
    html = re.sub(r'srcdoc="[^"]*"', "", HTMLFormatter()(subject))
    text = " ".join(unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", html)).split())
    assert "could not be drawn" not in text, text
    return html, text


def test_a_scenario_shows_its_robot_and_its_facts_without_simulating(shop):
    scenario = shop.rotor({"duration": 1e6, "description": "A wheel", "controller": {"kind": "sine", "amplitude": [1]}})
    html, text = shown(scenario)
    assert "data:image/jpeg" in html and len(html) < 100_000
    assert (
        "A wheel Robot Mass (kg) Links Base Controller Duration (s) Engine test 1 2 fixed sine 1e+06 PyBullet" in text
    )
    assert "j continuous base rotor – prescribed" in text


def test_a_robot_without_mass_is_shown_with_the_remedy(shop):
    link = '<link name="a"><visual><geometry><box size="1 1 1"/></geometry></visual></link>'
    html, text = shown(shop.load([link], {"world.base": "free"}))
    assert "data:image/jpeg" in html and "Warning: this robot cannot be simulated" in text
    assert "estimate_inertia" in text


def test_a_run_shows_its_playback_and_its_figures(shop):
    run = lw.simulate(shop.load([shop.link("a", shape=BALL)], FLOATING | {"start.velocity": [3, 4, 0]}))
    html, text = shown(run)
    assert html.count("<iframe") == 1 and "Warning" not in text
    assert "Displacement (m) Forward (m) Speed (m/s)" in text and f"0.1 {len(run.time)} 0.5 0.3 5 " in text


def test_a_fall_and_other_events_stand_above_the_playback():
    run = lw.simulate(lw.load("balancer", {"controller": None, "duration": 1.5, "start.rpy": [0, 0.3, 0]}))
    html, text = shown(run)
    above = unescape(html.partition("<iframe")[0])
    assert "the robot fell" in above and all(event.kind in above or str(event) in above for event in run.events)
    assert len(run.events) > 1 and all(str(event) in text for event in run.events)


@pytest.mark.parametrize("fails_at", [0.0, 0.05])
def test_a_partial_run_says_that_it_is_one(fails_at):
    def law(state):
        return [1 / (state.time < fails_at)]

    with pytest.raises(lw.SimulationError) as failure:
        lw.simulate(lw.load("pendulum", {"duration": 1, "controller": {"kind": "python", "function": law, "rate": 20}}))
    run = failure.value.partial or lw.Simulator(lw.load("pendulum", {"duration": 1})).trajectory()
    html, text = shown(run)
    assert f"Warning: the run ends at t = {fails_at:g} s, before its duration of 1 s" in text and "<iframe" in html


def test_showing_a_loaded_run_executes_none_of_its_code(tmp_path):
    marker = tmp_path / "executed"
    (tmp_path / "own.py").write_text(
        f"import linkwright as lw\nopen({str(marker)!r}, 'w').close()\n"
        "def law(state):\n    return [0.1]\n"
        "class Push(lw.ForceElement):\n    def numeric(self, robot):\n"
        "        robot.apply_force('link1', [0.1, 0, 0], [0, 0, 0])\n"
    )
    keys = {
        "duration": 0.05,
        "controller": {"kind": "python", "function": f"{tmp_path}/own.py:law", "joints": ["alpha"]},
        "elements": [{"kind": f"{tmp_path}/own.py:Push"}],
    }
    lw.simulate(lw.load("two-link-snake", keys)).save(tmp_path / "run.npz")
    marker.unlink()
    run = lw.load_run(tmp_path / "run.npz")
    for subject in (run, run.scenario, lw.analyze(run)):
        assert "two-link-snake" in shown(subject)[1]
    assert not marker.exists()


def test_a_check_shows_its_verdict_and_the_worst_quantity_first():
    result = lw.check(
        lw.load("n-link-swimmer", {"duration": 0.2, "parameters.links": 8, "engine.parameters.across": 2.2})
    )
    html, text = shown(result)
    assert result.verdict == "disagree" and f"Disagree: {result.reason}" in text and html.count("<iframe") == 1
    assert f"These are the first 12 of {len(result.quantities)} quantities" in text
    statuses = re.findall(r'<td data-is="(.*?)"', html)
    assert len(statuses) == 12 and statuses[0] == "fail" and statuses == sorted(statuses, key="pass".__eq__)


def test_a_check_without_a_theory_shows_the_engine_alone(shop):
    html, text = shown(lw.check(shop.load([shop.link("a", shape=BALL)], {"duration": 0.05})))
    assert "Inconclusive: the theory does not apply" in text and "<iframe" in html and "ghost" not in text


def test_names_stay_text_and_no_style_reaches_the_notebook(shop):
    name = "&lt;b>$x$"
    parts = [shop.link("a", shape=BALL), shop.link(name, shape=BALL), shop.joint(name, "a", name)]
    scenario = shop.load(parts, FLOATING | {"description": "<script>alert(1)</script>", "start.velocity": [1, 0, 0]})
    run = lw.simulate(scenario)
    for subject in (scenario, run, lw.check(scenario), lw.audit(scenario), lw.analyze(run)):
        html, text = shown(subject)
        assert not re.search(r"<(b|script|html|body|h1|h2)\b| id=", html)
        assert subject is run or "<script>alert(1)</script>" in text
        assert html.startswith('<div class="linkwright tex2jax_ignore mathjax_ignore">')
        selectors = re.findall(r"([^{}]+)\{", "".join(re.findall(r"(?s)<style>(.*?)</style>", html)))
        assert selectors and all(
            re.fullmatch(r"\s*\w*\.linkwright\b[^,]*", re.sub(r"\(.*\)", "", each)) for each in selectors
        )
    assert "<b>$x$ continuous" in shown(scenario)[1]


def test_a_sweep_shows_its_counts_first_rows_and_plot_however_far_it_got(tmp_path):
    vary = {"controller.omega": [*range(1, 30), "<b>"]}
    result = lw.sweep(lw.load("two-link-snake", {"duration": 0.1}), tmp_path, vary=vary, solver="theory", workers=1)
    html, text = shown(result)
    assert "30 points by the theory: 29 ok, 1 invalid" in text and "These are the first 8 of 30 points" in text
    assert f"1 ok {result.rows[0]['speed']:.3g} " in text and "<b> invalid: " in text and "<b>" not in html
    assert "data:image/svg" in html

    for change, headline in (
        ("UPDATE plan SET key = NULL, refusal = NULL", "Unfinished: 30"),
        ("DELETE FROM plan", "0"),
    ):
        with closing(sqlite3.connect(tmp_path / "sweep.sqlite")) as database, database:
            database.execute(change)
        html, text = shown(result)
        assert f"{headline} points by the theory" in text and "<img" not in html and "failures" not in text
    assert result.to_dataframe().shape == (0, 15)


def test_a_run_is_shown_whichever_module_was_imported_first_and_loads_no_viewer_before():
    script = (
        "import sys; from linkwright.scenario import load; from linkwright.sim import simulate\n"
        "run = simulate(load('pendulum', {'duration': 0.01}))\n"
        "assert not {'viser', 'matplotlib', 'pandas'} & sys.modules.keys()\n"
        "assert '<iframe' in run._repr_html_()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
