"""Writing a scenario file."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from linkwright.controllers.user import NOT_STORED
from linkwright.core.errors import InputError
from linkwright.core.files import write_atomically
from linkwright.robots.catalogue import builtin_robots
from linkwright.scenario.settings import Settings


def save_scenario(settings: Settings, folder: Path, path: Path) -> None:
    """Write `settings` to `path`. The files that they name relative to `folder` are named relative to the new file."""
    data: dict[str, Any] = settings.plain(exclude_unset=True, exclude_none=True)
    controller = data.get("controller", {})
    if controller.get("function") == NOT_STORED:
        raise InputError(f'{path}: cannot hold a Python object; name the controller like "my_controller.py:name"')
    for table, key in ((data, "robot"), (controller, "file"), (controller, "function")):
        if table.get(key) and not (key == "robot" and table[key] in builtin_robots()):
            table[key] = Path(os.path.relpath(folder / table[key], path.parent)).as_posix()
    with write_atomically(path) as stream:
        tomli_w.dump(data, stream)
