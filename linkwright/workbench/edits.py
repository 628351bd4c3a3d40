"""What the user has changed in the page, as overrides of the scenario on disk."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from linkwright.scenario import Scenario
from linkwright.scenario.loading import given_keys


def dotted_key(*parts: str) -> str:
    """Join the parts of a key, and quote those that need it, such as a link's name with a dot."""
    quoted = (
        part if re.fullmatch(r"[\w-]+", part, re.ASCII) else json.dumps(part, ensure_ascii=False) for part in parts
    )
    return ".".join(quoted)


def edits_between(before: Scenario, after: Scenario) -> dict[str, Any]:
    """Return the overrides with which `load` makes the keys of `before` those of `after`."""
    return dict(_differences(given_keys(before), given_keys(after), ()))


def _differences(
    before: Mapping[str, Any], after: Mapping[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[str, Any]]:
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if isinstance(new, dict) and (old is None or (isinstance(old, dict) and old.get("kind") == new.get("kind"))):
            yield from _differences(old or {}, new, (*path, name))
        elif old != new:
            yield dotted_key(*path, name), new


def surviving_edits(edits: Mapping[str, Any], before: Scenario, after: Scenario) -> dict[str, Any]:
    """Return those edits that still hold once a file has changed from `before` to `after`.

    The later change wins, so an edit goes if the file has changed its key, a table around it or a key within it.
    """
    changed = [f"{key}." for key in edits_between(before, after)]
    old_arguments, new_arguments = dict(before.robot.arguments), dict(after.robot.arguments)
    changed += [
        f"{dotted_key('parameters', name)}."
        for name, value in old_arguments.items()
        if new_arguments.get(name) != value
    ]
    return {
        key: value
        for key, value in edits.items()
        if not any(other.startswith(f"{key}.") or f"{key}.".startswith(other) for other in changed)
    }
