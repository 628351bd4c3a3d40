"""The validation's machinery. CI runs all its rows from an installed wheel."""

import json
import re

import pytest

import linkwright as lw
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.validation import walkers
from linkwright.validation.claims import CLAIMS
from linkwright.validation.report import save_validation_report
from linkwright.validation.results import ScenarioValidation
from linkwright.validation.rows import ValidationCase, ends_at, near, not_reproducible
from linkwright.validation.second_engine import check_in_mujoco
from linkwright.validation.sources import CLOSED_FORM, Source
from linkwright.validation.validate_scenario import validate_scenario


@pytest.mark.slow
def test_the_report_has_every_part_and_measures_the_defaults(command, tmp_path):
    status, out, _ = command("validate", "two-link-snake", "pendulum", "--json", "--out", tmp_path / "v.html")
    result, page = json.loads(out), (tmp_path / "v.html").read_text()
    assert (status, {row["status"] for row in result["rows"]}) == (0, {"pass", "not reproducible"})
    assert result["rows"][0].keys() >= {"scenario", "claim", "expected", "got", "tolerance", "status"}
    assert {row["evidence"] for row in result["rows"]} == {
        "published figure",
        "closed form",
        "independent code",
        "two solvers",
    }
    snake = result["defaults"]["two-link-snake"]
    assert snake["defaults"] > 0.1 > 10 * snake["same_step"] > 1e3 * snake["extrapolated"]
    assert (page.count('src="data:image/jpeg'), page.count('src="data:image/svg'), page.count("src=")) == (2, 2, 4)
    assert [list(checks) for checks in result["checks"].values()] == [["pybullet", "mujoco"]] * 2
    assert sum(row["backend"] == "mujoco" for row in result["rows"]) == 4 and "<th>MuJoCo</th>" in page
    assert "not agreement with hardware" in page and "linkwright validate two-link-snake pendulum" in page


def test_a_wrong_value_and_a_broken_run_fail_and_exit_1(command, monkeypatch, tmp_path):
    assert CLAIMS.keys() <= builtin_scenarios().keys()
    monkeypatch.setitem(CLAIMS, "snakeboard", [ends_at((0, 0, 0)), ends_at((0, 0, 0), "", {"duration": -1})])
    monkeypatch.setattr("linkwright.validation.run.validate", lambda *_: list(validate_scenario("snakeboard")))
    status, out, _ = command("validate", "--out", tmp_path / "v.html")
    assert (status, "0 rows pass, 2 fail" in out) == (1, True)
    assert "duration" in (tmp_path / "v.html").read_text()


@pytest.mark.parametrize(("mass", "status"), [(1.0, "pass"), (1.01, "fail")])
def test_mujoco_is_held_to_the_theory(mass, status):
    damped = {"duration": 1.0, "joints.swing.damping": 0.5, "engine.parameters.mass": mass}
    _, rows = check_in_mujoco(lw.load("pendulum", damped), "agree")
    assert [(row.backend, row.status) for row in rows] == [("mujoco", status)] * 2


@pytest.mark.slow
def test_a_walkers_row_about_mujoco_has_that_backend():
    case = ValidationCase("inchworm")
    rows = [row for row in walkers._strides_in_the_engines(case) if row.status == "pass"]
    assert [("MuJoCo" in row.claim, row.backend) for row in rows] == [(False, "pybullet"), (True, "mujoco")]


def test_a_refusal_is_shown_by_name_and_is_no_pass(shop, tmp_path):
    link = shop.link("ball", shape='<sphere radius="0.1"/>')
    scenario = shop.load([link.replace("</link>", '<contact><rolling_friction value="0.1"/></contact></link>')])
    outcome, rows = check_in_mujoco(scenario, "agree")
    assert [row.status for row in rows] == [outcome.verdict] == ["refused"]
    save_validation_report([ScenarioValidation("ball", rows, checks={"mujoco": outcome})], [], tmp_path / "v.html")
    page = (tmp_path / "v.html").read_text()
    assert "0 rows pass, 0 fail, 1 are refused" in page and "rolling_friction" in page
    assert '<td data-is="pass"' not in page


def test_the_report_counts_rows_by_evidence_and_lists_a_new_source(tmp_path):
    paper = Source("my paper", "published figure", "A. Author, “A title”")
    rows = []
    for got in (1.0, 1.0, 2.0):
        pin = near("Exact", CLOSED_FORM, 1.0, got, 0.1)
        rows += [pin, not_reproducible("Printed", paper, 3.0, got, "It gives no masses.", pin)]
    assert [row.status for row in rows] == [*["pass", "not reproducible"] * 2, "fail", "fail"]
    save_validation_report([ScenarioValidation("mine", rows)], [], tmp_path / "v.html")
    page = (tmp_path / "v.html").read_text()
    table = [re.findall(r"<td[^>]*>(.*?)</td>", line) for line in page.splitlines() if "<td" in line]
    counts = {cells[0]: cells[-3:] for cells in table if len(cells) == 6}
    assert (counts["published figure"], counts["closed form"]) == (["0", "2", "1"], ["2", "0", "1"])
    assert list(paper) in table and ["Exact", "closed form"] in [cells[:2] for cells in table]
