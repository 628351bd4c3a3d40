"""A study file: a scenario, and the plan of its sweep."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from linkwright.core.config import parse
from linkwright.core.errors import InputError
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import read_toml
from linkwright.sweeps.plan import Plan, Point


class _Study(Plan):
    scenario: str
    set: Point = Field(default_factory=dict)


def read_study(source: str, overrides: Mapping[str, Any], flags: Mapping[str, Any]) -> tuple[Scenario, dict[str, Any]]:
    """The scenario and the plan's keys. A key that `overrides` sets or `flags` varies is no longer varied by the file.

    A source that is not a study file is a scenario with no plan of its own.
    """
    data = read_toml(Path(source)) if source.lower().endswith(".toml") else {}
    if "robot" in data or not data:
        return load(source, overrides), dict(flags)
    try:
        plan = parse(_Study, data).model_dump(exclude_unset=True)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    name, taken = plan.pop("scenario"), {*overrides, *flags.get("vary", ()), *flags.get("sample", ())}
    scenario = load(
        name if name in builtin_scenarios() else Path(source).parent / name, plan.pop("set", {}) | dict(overrides)
    )

    def left(table: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if key not in taken}

    ways = {way: left(plan.get(way, {})) | flags.get(way, {}) for way in ("vary", "sample")}
    return scenario, plan | dict(flags) | ways | {"points": list(map(left, plan.get("points", ())))}
