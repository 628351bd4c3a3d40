"""Writing a scenario file."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from linkwright.core.errors import InputError
from linkwright.core.files import write_atomically
from linkwright.core.python_files import NOT_STORED
from linkwright.robots.catalogue import builtin_robots
from linkwright.scenario.settings import Settings


def save_scenario(settings: Settings, folder: Path, path: Path) -> None:
    """Write `settings` to `path`. The files that they name relative to `folder` are named relative to the new file."""
    data: dict[str, Any] = settings.plain(exclude_unset=True, exclude_none=True)
    controller = data.get("controller", {})
    if controller.get("function") == NOT_STORED:
        raise InputError(f'{path}: cannot hold a Python object; name the controller like "my_controller.py:name"')
    elements = data.get("elements", [])
    if any(element["kind"] == NOT_STORED for element in elements):
        raise InputError(f'{path}: cannot hold a Python class; name each element\'s kind like "my_force.py:Name"')

    file_keys = [(controller, "file"), (controller, "function")]
    file_keys += [(element, "kind") for element in elements]
    world = data.get("world", {})
    file_keys += [(world.get("terrain", {}), "file")]
    file_keys += [(item, key) for item in world.get("objects", []) for key in ("mesh", "urdf")]
    if data["robot"] not in builtin_robots():
        data["robot"] = os.path.expanduser(data["robot"])  # noqa: PTH111  (as `load` does)
        file_keys.append((data, "robot"))
    for table, key in file_keys:
        if table.get(key):
            table[key] = _relative_name(folder / table[key], path.parent)
    with write_atomically(path) as stream:
        tomli_w.dump(data, stream)


def _relative_name(file: Path, folder: Path) -> str:
    """Return a path that leads from `folder` to `file`. Symbolic links stay in it, unless they would mislead a `..`."""
    name = os.path.relpath(file, folder)
    if os.path.realpath(folder / name) != os.path.realpath(file):
        name = os.path.relpath(os.path.realpath(file), os.path.realpath(folder))
    return Path(name).as_posix()
