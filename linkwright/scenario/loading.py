"""Reading a scenario file and applying overrides to it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.core import limits
from linkwright.core.config import parse
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import Attachments, read_text
from linkwright.robots.catalogue import builtin_robots, builtin_scenarios
from linkwright.robots.description import Robot
from linkwright.robots.urdf import load_robot
from linkwright.scenario.bare import resolve_bare
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings


def load(source: str | os.PathLike[str] | Scenario, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Load a built-in scenario by name, a TOML scenario file, or a bare URDF or xacro file; or vary a scenario.

    `overrides` maps dotted keys, such as "controller.amplitude" or "loads.0.force", to values; None removes a key.
    """
    overrides = overrides or {}
    if not isinstance(overrides, Mapping):
        raise InputError(f'overrides: got {overrides!r}; give a dictionary of dotted keys, such as {{"duration": 1}}')
    if isinstance(source, Scenario):
        data, path, bare = keys_of(source), Path(source.name), False
        label, name, files = source.name, source.name, Attachments(source.origin.folder, dict(source.files))
    else:
        path = _find(str(source), builtin_scenarios(), Path(), "scenario")
        if path.suffix.lower() == ".npz":
            raise InputError(f"{path}: is a saved run; give a scenario or a robot file, or read it with load_run")
        bare = path.suffix.lower() in (".urdf", ".xacro", ".xml", ".sdf")
        data = {"robot": path.name} if bare else read_toml(path)
        folder = Path() if str(source) in builtin_scenarios() else path.parent
        label, name, files = str(source), path.stem, Attachments(folder.absolute())
    try:
        settings = overridden(data, overrides)
        same = isinstance(source, Scenario) and _robot_keys(source.settings) == _robot_keys(settings)
        robots = source.origin.robots if isinstance(source, Scenario) and same else _robots(settings, files.folder)
        if bare:
            return resolve_bare(name, settings, *robots, files)
        assumptions = kept_assumptions(source, settings) if isinstance(source, Scenario) else ()
        return resolve(name, settings, *robots, files, assumptions)
    except InputError as error:
        named = str(error).startswith((f"{path}:", f"{path.absolute()}:"))
        raise InputError(str(error) if named else f"{label}: {error}") from None


def keys_of(scenario: Scenario) -> dict[str, Any]:
    """A copy of the keys that were given, as TOML would hold them."""
    return plain(scenario.settings.model_dump(exclude_unset=True))


def overridden(data: dict[str, Any], overrides: Mapping[str, Any]) -> Settings:
    for key, value in overrides.items():
        _override(data, key, value)
    return parse(Settings, data)


def kept_assumptions(scenario: Scenario, varied: Settings) -> tuple[str, ...]:
    """The scenario's assumptions, unless a variation changes what they are about: the robot, its base or the ground."""
    before, after = ((each.robot, each.world.base, each.world.ground) for each in (scenario.settings, varied))
    return scenario.assumptions if before == after else ()


def robot_file(settings: Settings, folder: Path | None) -> Path:
    if folder is None and settings.robot not in builtin_robots():
        raise InputError("parameters: a saved run holds its robot expanded; load the scenario's own file to change it")
    return _find(settings.robot, builtin_robots(), folder or Path(), "robot")


def _robot_keys(settings: Settings) -> object:
    return settings.robot, settings.parameters, settings.engine.parameters, settings.repair_inertia


def _robots(settings: Settings, folder: Path | None) -> tuple[Robot, Robot]:
    """The theory's and the engine's."""
    path, own = robot_file(settings, folder), settings.engine.parameters
    robot = load_robot(path, settings.parameters, settings.repair_inertia)
    return robot, load_robot(path, settings.parameters | own, settings.repair_inertia) if own else robot


def _find(name: str, builtins: Mapping[str, Path], folder: Path, kind: str) -> Path:
    if name in builtins:
        return builtins[name]
    # Unlike those of `Path`, these functions raise nothing for an unknown ~user or an impossible name.
    path = folder / os.path.expanduser(name)  # noqa: PTH111
    if os.path.isfile(inside := path / f"{path.name}.toml"):  # noqa: PTH113
        raise InputError(f"{name}: is a folder; give the file in it, {inside}")
    if not path.suffix and not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{unknown(f'built-in {kind}', name, builtins)}, or give the path of a file")
    return path


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limits.DESCRIPTION_BYTES))
    except (RecursionError, ValueError) as error:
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
            data[index] = plain(value)
        elif isinstance(data, list) or index in data:
            del data[index]
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(f"cannot set '{key}': there is no such table or list entry; set the whole value") from None


def plain(value: Any) -> Any:
    """A copy made of the types TOML gives, so that later overrides can edit it and a run file can hold it."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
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
