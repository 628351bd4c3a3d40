"""What the user has changed in the page, as overrides of the scenario on disk."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from linkwright.scenario import Scenario
from linkwright.scenario.loading import given_keys
from linkwright.workbench.gait_design import DESCRIPTION

Fields = dict[str, tuple[str, float | bool]]
"""The label and the value of each of some keys that the page can set, by dotted key."""

_KEYS_OF_A_DESIGN = ("controller", "duration", "description", "start")
_FOURIER_COEFFICIENTS = ("offset", "cos", "sin")


def dotted_key(*parts: str) -> str:
    """Join the parts of a key, and quote those that need it, such as a link's name with a dot."""
    quoted = (
        part if re.fullmatch(r"[\w-]+", part, re.ASCII) else json.dumps(part, ensure_ascii=False) for part in parts
    )
    return ".".join(quoted)


def parameter_fields(scenario: Scenario) -> Fields:
    """Return those xacro arguments of the robot file that are finite numbers or truth values."""
    fields: Fields = {}
    for name, text in scenario.robot.arguments:
        with suppress(ValueError):
            value = text.lower() == "true" if text.lower() in ("true", "false") else float(text)
            if math.isfinite(value):
                fields[dotted_key("parameters", name)] = name, value
    return fields


def mass_fields(scenario: Scenario) -> Fields:
    """Return the mass of each link that has one, or whose mass the scenario sets, be it to zero."""
    given = given_keys(scenario).get("links", {})
    links = [link for link in scenario.robot.links if link.mass or "mass" in given.get(link.name, {})]
    return {dotted_key("links", link.name, "mass"): (link.name, float(link.mass)) for link in links}


def damping_fields(scenario: Scenario) -> Fields:
    """Return the damping of each moving joint."""
    joints = scenario.robot.moving
    return {dotted_key("joints", joint.name, "damping"): (joint.name, float(joint.damping)) for joint in joints}


def edits_between(before: Scenario, after: Scenario) -> dict[str, Any]:
    """Return the overrides with which `load` makes the keys of `before` those of `after`."""
    old_keys, keys = given_keys(before), given_keys(after)
    edits = dict(_differences(old_keys, keys, ()))
    old_controller, controller = old_keys.get("controller", {}), keys.get("controller", {})
    has_new_gait = any(old_controller.get(name) != controller.get(name) for name in _FOURIER_COEFFICIENTS)
    is_redesigned = has_new_gait and after.settings.description == DESCRIPTION  # the file may be a saved design
    if has_design(edits) or is_redesigned:  # its numbers mean nothing apart
        edits = {key: value for key, value in edits.items() if not key.startswith("controller.")}
        edits |= {"description": DESCRIPTION, "controller": controller, "duration": after.duration}
    return edits


def has_design(edits: Mapping[str, Any]) -> bool:
    """Return whether some edits replace the file's controller by a gait that was designed in the page."""
    return edits.get("description") == DESCRIPTION


def apart_from_design(edits: Mapping[str, Any]) -> dict[str, Any]:
    """Return the edits of the robot, the world and the engine, without those of the keys that a designed gait sets."""
    return {key: value for key, value in edits.items() if key.partition(".")[0] not in _KEYS_OF_A_DESIGN}


def _differences(
    before: Mapping[str, Any], after: Mapping[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[str, Any]]:
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if isinstance(new, dict) and (old is None or (isinstance(old, dict) and old.get("kind") == new.get("kind"))):
            yield from _differences(old or {}, new, (*path, name))
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            yield from _differences(_by_index(old), _by_index(new), (*path, name))
        elif old != new:
            yield dotted_key(*path, name), new


def _by_index(entries: list[Any]) -> dict[str, Any]:
    return {str(index): entry for index, entry in enumerate(entries)}


def _changed_keys(before: Scenario, after: Scenario) -> list[str]:
    """Return the keys whose values differ, whether the scenario or the robot file gives them."""
    old_keys, new_keys = given_keys(before), given_keys(after)
    # A removed table is a single None among the differences. Its keys are those that the way back adds.
    both_ways = [*_differences(old_keys, new_keys, ()), *_differences(new_keys, old_keys, ())]
    changed = [key for key, value in both_ways if value is not None]
    for fields_of in (parameter_fields, mass_fields, damping_fields):
        new_fields = fields_of(after)
        changed += [key for key, field in fields_of(before).items() if new_fields.get(key) != field]
    if before.drive.joints != after.drive.joints or any(key.startswith("controller.modes") for key in changed):
        changed.append("controller")  # since the entries of its lists now belong to other joints
    return changed


def surviving_edits(edits: Mapping[str, Any], before: Scenario, after: Scenario) -> dict[str, Any]:
    """Return those edits that still hold once the files have changed from `before` to `after`.

    The later change wins, so an edit goes if the files have changed its value, a table around it or a key within it.
    Only a designed gait stays whole, since it is too much work to lose.
    """
    changed = _changed_keys(before, after)
    unprotected = apart_from_design(edits) if has_design(edits) else edits
    return {
        key: value
        for key, value in edits.items()
        if key not in unprotected
        or not any(f"{other}.".startswith(f"{key}.") or key.startswith(f"{other}.") for other in changed)
    }
