"""The validation's machinery. CI runs all its rows from an installed wheel."""

import json

import pytest

from linkwright.robots.catalogue import builtin_scenarios
from linkwright.validation.claims import CLAIMS
from linkwright.validation.rows import ends_at
from linkwright.validation.validate_scenario import validate_scenario


@pytest.mark.slow
def test_the_report_has_every_part_and_measures_the_defaults(command, tmp_path):
    status, out, _ = command("validate", "two-link-snake", "pendulum", "--json", "--out", tmp_path / "v.html")
    result, page = json.loads(out), (tmp_path / "v.html").read_text()
    assert (status, {row["status"] for row in result["rows"]}) == (0, {"pass", "not reproducible"})
    assert result["rows"][0].keys() >= {"scenario", "claim", "expected", "got", "tolerance", "status"}
    snake = result["defaults"]["two-link-snake"]
    assert snake["defaults"] > 0.1 > 10 * snake["same_step"] > 1e3 * snake["extrapolated"]
    assert (page.count('src="data:image/jpeg'), page.count('src="data:image/svg'), page.count("src=")) == (2, 2, 4)
    assert "not agreement with hardware" in page and "linkwright validate two-link-snake pendulum" in page


def test_a_wrong_value_and_a_broken_run_fail_and_exit_1(command, monkeypatch, tmp_path):
    assert CLAIMS.keys() <= builtin_scenarios().keys()
    monkeypatch.setitem(CLAIMS, "snakeboard", [ends_at((0, 0, 0)), ends_at((0, 0, 0), "", {"duration": -1})])
    monkeypatch.setattr("linkwright.validation.run.validate", lambda *_: list(validate_scenario("snakeboard")))
    status, out, _ = command("validate", "--out", tmp_path / "v.html")
    assert (status, "0 rows pass, 2 fail" in out) == (1, True)
    assert "duration" in (tmp_path / "v.html").read_text()
