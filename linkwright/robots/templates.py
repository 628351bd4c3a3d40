"""Copying a built-in scenario and its robot, for a user to edit."""

import re
from pathlib import Path

from linkwright.core.errors import InputError, unknown
from linkwright.core.files import read_text, write_atomically
from linkwright.robots.catalogue import builtin_robots, builtin_scenarios


def copy_builtin(builtin: str, folder: Path) -> list[Path]:
    """Fill a new folder with a scenario and a robot of the folder's name, and the macros that the robot includes."""
    scenarios = builtin_scenarios()
    if builtin not in scenarios:
        raise InputError(f"--from: {unknown('built-in scenario', builtin, scenarios)}")
    if folder.exists():
        raise InputError(f"{folder}: exists already; choose another name")
    name = folder.name
    if not re.fullmatch(r"[^\W_][\w -]*", name):
        raise InputError(f"'{name}' cannot name a robot; use letters, digits, spaces and hyphens")
    before, robot, after = re.split(r'(?m)^robot = "(.*)"$', read_text(scenarios[builtin]))
    source = builtin_robots()[robot]
    texts = {
        f"{name}.toml": f'{before}robot = "{name}.xacro"{after}',
        f"{name}.xacro": read_text(source).replace(f'<robot name="{robot}"', f'<robot name="{name}"'),
    }
    to_scan = list(texts.values())
    while to_scan:
        for included in re.findall(r'<xacro:include filename="(.*?)"', to_scan.pop()):
            texts.setdefault(included, read_text(source.parent / included))
            to_scan.append(texts[included])
    for file, text in texts.items():
        with write_atomically(folder / file) as stream:
            stream.write(text.encode())
    return [folder / file for file in texts]
