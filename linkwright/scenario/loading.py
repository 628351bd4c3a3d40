"""Reading a scenario file and applying overrides to it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.errors import InputError, unknown
from linkwright.files import Attachments, read_text
from linkwright.robots.catalogue import builtin_robots, builtin_scenarios
from linkwright.robots.urdf import load_robot
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings
from linkwright.schema import parse


def load(source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Load a built-in scenario by name, a TOML scenario file, or a bare URDF or xacro file.

    `overrides` maps dotted keys, such as "controller.amplitude" or "loads.0.force", to values; None removes a key.
    """
    path = _find(str(source), builtin_scenarios(), Path(), "scenario")
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path}: is a saved run; give a scenario or a robot file, or read it with load_run")
    data = {"robot": path.name} if path.suffix.lower() in (".urdf", ".xacro") else _read(path)
    try:
        for key, value in (overrides or {}).items():
            _override(data, key, value)
        settings = parse(Settings, data)
        folder = Path() if str(source) in builtin_scenarios() else path.parent
        robot_path = _find(settings.robot, builtin_robots(), folder, "robot")
        robot = engine_robot = load_robot(robot_path, settings.parameters)
        if settings.engine.parameters:
            engine_robot = load_robot(robot_path, settings.parameters | settings.engine.parameters)
        return resolve(path.stem, settings, robot, engine_robot, Attachments(folder))
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(f"{path}:") else f"{source}: {error}") from None


def _find(name: str, builtins: Mapping[str, Path], folder: Path, kind: str) -> Path:
    if name in builtins:
        return builtins[name]
    path = folder / name
    if not path.suffix and not path.is_file():
        raise InputError(f"{unknown(f'built-in {kind}', name, builtins)}, or give the path of a file")
    return path


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}; correct that line") from error


def _override(data: Any, key: str, value: Any) -> None:
    *parents, last = _split(key)
    try:
        for part in parents:
            if value is None and isinstance(data, dict) and part not in data:
                return
            data = data[int(part)] if isinstance(data, list) else data.setdefault(part, {})
        index: Any = int(last) if isinstance(data, list) else last
        if value is not None:
            data[index] = _plain(value)
        elif isinstance(data, list) or index in data:
            del data[index]
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(f"cannot set '{key}': there is no such table or list entry; set the whole value") from None


def _plain(value: Any) -> Any:
    """A copy made of the types TOML gives, so that later overrides can edit it and a run file can hold it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _split(key: str) -> list[str]:
    """The parts of a dotted key, in which a part can be quoted as in TOML."""
    try:
        nested = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        raise InputError(f"'{key}' is not a dotted key; write it like controller.omega") from None
    parts = []
    while isinstance(nested, dict):
        part, nested = nested.popitem()
        parts.append(part)
    return parts
