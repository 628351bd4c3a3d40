"""The numbers in a controller's table that a live session can change."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from linkwright.scenario import Scenario, load
from linkwright.viewer.picture import Slider

_MOST = 16
_SIGNED = {"amplitude", "offset", "cos", "sin", "target", "points", "stages"}
_ANGLES = {"phase", "lag"}
_FIXED = {"times", "pieces", "degree", "blend", "contacts", "walk", "reach", "boundaries", "waypoints", "function"}
_ARROWS = {
    "up": (1, 0, 0),
    "down": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "page_up": (0, 0, 1),
    "page_down": (0, 0, -1),
}


def _values(scenario: Scenario) -> dict[str, Any]:
    """With their defaults."""
    drive, values = scenario.drive, {}
    for table in filter(None, (drive.servo, drive.source)):
        for key, value in table.model_dump().items():
            values[key] = [0.0] * len(drive.joints) if value is None and key in ("phase", "offset") else value
    return values


def _numbers(key: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, Mapping | list | tuple):
        for part, entry in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _numbers(f"{key}.{part}", entry)
    elif type(value) in (int, float):
        yield key, value


def _unit(scenario: Scenario) -> float:
    """A radian or, for a gait of torques, its amplitude."""
    if scenario.drive.tracks or scenario.drive.feedback or (amplitude := _values(scenario).get("amplitude")) is None:
        return 1.0
    return float(np.abs(amplitude).max() or 1.0)


def sliders(scenario: Scenario) -> dict[str, Slider]:
    """By dotted key within the controller's table. If there are too many, the keys with the most entries go."""
    groups = {key: dict(_numbers(key, value)) for key, value in _values(scenario).items() if key not in _FIXED}
    if "gaze" in groups:
        groups["gaze"] = {name: value for name, value in groups["gaze"].items() if ".target." in name}
    found: dict[str, Slider] = {}
    for key, numbers in sorted(groups.items(), key=lambda group: len(group[1])):
        for name, value in numbers.items() if len(found) + len(numbers) <= _MOST else ():
            if key in _SIGNED | _ANGLES or ".target." in name:
                reach = 2 * max(*map(abs, numbers.values()), math.pi / 2 if key in _ANGLES else _unit(scenario) / 4)
                found[name] = Slider(-reach, reach, value)
            else:
                ends = sorted((value / 20, 3 * value)) if value else (-1.0 if key == "parameters" else 0.0, 1.0)
                found[name] = Slider(ends[0], ends[1], value)
    return found


def changed(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """The scenario with those keys set. A count stays whole."""
    known = _values(scenario)
    counts = [key for key, value in known.items() if isinstance(value, int)]
    overrides = {f"controller.{key}": known[key] for key in (name.split(".")[0] for name in values)}
    for name, value in values.items():
        overrides[f"controller.{name}"] = round(value) if name in counts else value
    return load(scenario, overrides)


def steered(scenario: Scenario, key: str, radius: float) -> dict[str, Any]:
    """What an arrow key changes: the last target of a reach, or else a gait's offset and frequency."""
    if key not in _ARROWS:
        return {}
    known, way = _values(scenario), np.array(_ARROWS[key])
    if known.get("reach"):
        targets = known["reach"]["targets"]
        return {"reach.targets": [*targets[:-1], (targets[-1] + 0.05 * radius * way).round(6)]}
    if way[1] and "offset" in known:
        return {"offset": (np.array(known["offset"]) - 0.05 * _unit(scenario) * way[1]).round(9)}
    return {"omega": known["omega"] * 1.15 ** float(way[0])} if way[0] and "omega" in known else {}
