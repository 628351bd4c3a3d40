"""Study files: TOML files that name a scenario and give the plan of its sweep."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from linkwright.core.config import parse
from linkwright.core.errors import errors_about
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import read_toml
from linkwright.sweeps.plan import Overrides, Plan


class _Study(Plan):
    """The keys of a study file."""

    scenario: str
    """The name of a built-in, or a path relative to the study file."""
    set: Overrides = Field(default_factory=dict)
    """Overrides that apply to every point."""
    metrics: dict[str, str] = Field(default_factory=dict)
    """Functions of the run by name, each as "file.py:name" with a path relative to the study file."""
    success: str | None = None
    """The test of success, named likewise."""


def read_study(source: str, overrides: Mapping[str, Any], flags: Mapping[str, Any]) -> tuple[Scenario, dict[str, Any]]:
    """Combine a study file with the command line's flags, which take precedence.

    A key that `overrides` sets or `flags` varies is no longer varied by the file.

    Args:
        source: A study file, or else anything that `load` takes, in which case the flags are the whole plan.
        overrides: Scenario keys to set at every point.
        flags: Keys of the plan, such as `vary` and `solver`.

    Returns:
        The scenario, and the plan as keyword arguments for `sweep`.
    """
    data = read_toml(Path(source)) if source.lower().endswith(".toml") else {}
    if "robot" in data or not data:
        return load(source, overrides), dict(flags)
    with errors_about(source):
        file_plan = parse(_Study, data).model_dump(exclude_unset=True)

    name = file_plan.pop("scenario")
    scenario_source = name if name in builtin_scenarios() else Path(source).parent / name
    scenario = load(scenario_source, file_plan.pop("set", {}) | dict(overrides))

    flagged_keys = {*overrides, *flags.get("vary", ()), *flags.get("sample", ())}

    def without_flagged_keys(table: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if key not in flagged_keys}

    def beside_study(function: str) -> str:
        return str(Path(source).parent / function)

    if "success" in file_plan:
        file_plan["success"] = beside_study(file_plan["success"])
    plan = file_plan | dict(flags)
    file_metrics = {name: beside_study(function) for name, function in file_plan.get("metrics", {}).items()}
    plan["metrics"] = file_metrics | flags.get("metrics", {})
    for section in ("vary", "sample"):
        plan[section] = without_flagged_keys(file_plan.get(section, {})) | flags.get(section, {})
    plan["points"] = [without_flagged_keys(point) for point in file_plan.get("points", ())]
    return scenario, plan
