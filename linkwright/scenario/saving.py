"""Writing a scenario file."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from linkwright.controllers.custom import NOT_STORED
from linkwright.errors import InputError
from linkwright.files import write_atomically
from linkwright.robots.catalogue import builtin_robots
from linkwright.scenario.resolved import Scenario


def save_scenario(scenario: Scenario, path: Path) -> None:
    data: dict[str, Any] = scenario.settings.plain(exclude_unset=True, exclude_none=True)
    controller, folder = data.get("controller", {}), scenario.origin.folder or Path()
    if controller.get("function") == NOT_STORED:
        raise InputError(f'{path}: cannot hold a Python object; name the controller like "my_controller.py:name"')
    for table, key in ((data, "robot"), (controller, "file"), (controller, "function")):
        if table.get(key) and not (key == "robot" and table[key] in builtin_robots()):
            table[key] = Path(os.path.relpath(folder / table[key], path.parent)).as_posix()
    with write_atomically(path) as stream:
        tomli_w.dump(data, stream)
