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
from linkwright.robots.reading.urdf import load_robot, parse_robot
from linkwright.scenario.bare import forget_assumptions, resolve_bare
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings, read_options, xacro_arguments

_ROBOT_SUFFIXES = (".urdf", ".xacro", ".xml", ".sdf")


def load(source: str | os.PathLike[str] | Scenario, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Load a scenario, or make a variation of one.

    Loading executes none of the Python files that the scenario names.

    Args:
        source: The name of a built-in scenario, such as "pendulum"; the path of a TOML scenario file; the path of a
            URDF or xacro file, which gets default settings and no controller; or a `Scenario` to vary.
        overrides: Values by dotted key, such as `{"duration": 2, "controller.amplitude.0": 0.5}`. They are applied in
            order, before the scenario is checked. A dictionary replaces a whole table, and None removes a key so that
            its default applies. `Settings` describes the keys.

    Returns:
        A new scenario. Its `notes` say what was skipped, repaired or assumed in reading the robot. A robot without
        mass loads too, and the functions that need its dynamics refuse it.

    Raises:
        InputError: A file cannot be read, or a name, key or value is wrong. The message says which.
    """
    overrides = overrides or {}
    if not isinstance(overrides, Mapping):
        raise InputError(f'overrides: got {overrides!r}; give a dictionary of dotted keys, such as {{"duration": 1}}')

    if isinstance(source, Scenario):
        name = label = source.name
        path = Path(source.name)
        is_bare_robot = False
        data = given_keys(source)
        files = Attachments(source.origin.folder, dict(source.files))
        # The root may now have mass, or the robot wheels to stand on.
        turns_on = any(overrides.get(key) and not data.get(key) for key in ("estimate_inertia", "detect_wheels"))
        if turns_on or any(str(key).partition(".")[0] == "links" for key in overrides):
            is_bare_robot = forget_assumptions(data, source.assumptions)
    else:
        label = str(source)
        path = _find_file(label, builtin_scenarios(), Path(), "scenario")
        if path.suffix.lower() == ".npz":
            raise InputError(f"{path}: is a saved run; give a scenario or a robot file, or read it with load_run")
        name = path.stem
        is_bare_robot = path.suffix.lower() in _ROBOT_SUFFIXES
        data = {"robot": path.name} if is_bare_robot else read_toml(path)
        folder = Path() if label in builtin_scenarios() else path.parent
        files = Attachments(folder.absolute())

    try:
        earlier = source if isinstance(source, Scenario) else None
        return _read_and_resolve(name, apply_overrides(data, overrides), files, earlier, is_bare_robot)
    except InputError as error:
        names_the_file = str(error).startswith((f"{path}:", f"{path.absolute()}:"))
        raise InputError(str(error) if names_the_file else f"{label}: {error}") from None


def load_keys(name: str, keys: dict[str, Any], folder: Path) -> Scenario:
    """Load a scenario from its keys, as `given_keys` returns them and a sweep stores them.

    The files that the keys name are looked for from `folder`.
    """
    return _read_and_resolve(name, parse(Settings, keys), Attachments(folder))


def _read_and_resolve(
    name: str, settings: Settings, files: Attachments, earlier: Scenario | None = None, is_bare_robot: bool = False
) -> Scenario:
    """Read the robot that the settings name, and build the scenario. `earlier` is the scenario that they vary."""
    read_robots = _RobotReader(files.folder, earlier)
    if is_bare_robot:
        return resolve_bare(name, settings, read_robots, files)
    assumptions = kept_assumptions(earlier, settings) if earlier else ()
    return resolve(name, settings, *read_robots(settings), files, assumptions)


def given_keys(scenario: Scenario) -> dict[str, Any]:
    """Return a copy of the keys that the scenario's file and overrides gave, as TOML would hold them."""
    return to_toml_types(scenario.settings.model_dump(exclude_unset=True))


def with_filled_lists(scenario: Scenario, point: Mapping[str, Any]) -> dict[str, Any]:
    """Return a point's overrides, in which a single number for one of the controller's lists is repeated to fill it."""
    overrides = dict(point)
    for name, current in (scenario.settings.controller or {}).items():
        key = f"controller.{name}"
        if isinstance(current, list) and isinstance(point.get(key), int | float):
            overrides[key] = [point[key]] * len(current)
    return overrides


def value_of(settings: Settings, key: str) -> Any:
    """Return the value of a dotted key, be it given or a default, or None if it has none."""
    value = settings.model_dump()
    try:
        for part in split_dotted_key(key):
            value = value[part] if isinstance(value, dict) else value[int(part)]
    except (LookupError, TypeError, ValueError):
        return None
    return value


def apply_overrides(data: dict[str, Any], overrides: Mapping[str, Any]) -> Settings:
    """Change the keys in `data` in place, and validate the result."""
    for key, value in overrides.items():
        _apply_override(data, key, value)
    return parse(Settings, data)


def kept_assumptions(scenario: Scenario, varied: Settings) -> tuple[str, ...]:
    """Return the scenario's assumptions, or none if a variation changes their subject: the robot, base or ground."""
    before, after = ((each.robot, each.world.base, each.world.ground) for each in (scenario.settings, varied))
    return scenario.assumptions if before == after else ()


def robot_file(settings: Settings, folder: Path | None) -> Path:
    """Return the path of the scenario's robot file. `folder` is None for the scenario of a saved run."""
    if folder is None and settings.robot not in builtin_robots():
        raise InputError(
            "parameters, estimate_inertia or detect_wheels: a saved run holds its robot expanded; "
            "load the scenario's own file to change it"
        )
    return _find_file(settings.robot, builtin_robots(), folder or Path(), "robot")


def _text_keys(settings: Settings) -> object:
    """Return the settings that decide the robot's URDF text."""
    wheels = read_options(settings).joint_ranges if settings.detect_wheels else None  # they decide what can spin
    return settings.robot, settings.parameters, settings.engine.parameters, settings.estimate_inertia, wheels


class _RobotReader:
    """Gives the theory's robot and the engine's, which are one object unless `engine.parameters` is set.

    It does only the work that differs from that of its last call, or from that of loading the scenario `earlier`.
    """

    def __init__(self, folder: Path | None, earlier: Scenario | None) -> None:
        self._folder = folder
        self._last = (earlier.settings, earlier.origin.robots) if earlier else None

    def __call__(self, settings: Settings) -> tuple[Robot, Robot]:
        options = read_options(settings)
        if self._last is None or _text_keys(self._last[0]) != _text_keys(settings):
            path = robot_file(settings, self._folder)
            robots = [load_robot(path, arguments, options) for arguments in xacro_arguments(settings)]
        else:
            robots = list(dict.fromkeys(self._last[1]))
            if read_options(self._last[0]) != options:
                robots = [parse_robot(robot.urdf, options, robot.arguments) for robot in robots]
        self._last = settings, (robots[0], robots[-1])
        return robots[0], robots[-1]


def _find_file(name: str, builtins: Mapping[str, Path], folder: Path, kind: str) -> Path:
    """Return the file of a built-in, or else `name` as a path relative to `folder`. `kind` is for the error message."""
    if name in builtins:
        return builtins[name]
    # Unlike those of `Path`, these functions raise nothing for an unknown ~user or an impossible name.
    path = folder / os.path.expanduser(name)  # noqa: PTH111
    file_inside = path / f"{path.name}.toml"
    if os.path.isfile(file_inside):  # noqa: PTH113
        raise InputError(f"{name}: is a folder; give the file in it, {file_inside}")
    if not path.suffix and not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{unknown(f'built-in {kind}', name, builtins)}, or give the path of a file")
    return path


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or raise an `InputError` that names it."""
    try:
        return tomllib.loads(read_text(path, limits.DESCRIPTION_BYTES))
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid TOML: {error}; correct that line") from error


def _apply_override(data: Any, key: str, value: object) -> None:
    """Set one dotted key in nested tables and lists, creating tables as needed. A value of None removes the key."""
    *parents, last = split_dotted_key(key)
    try:
        for part in parents:
            if value is None and isinstance(data, dict) and part not in data:
                return
            data = data[int(part)] if isinstance(data, list) else data.setdefault(part, {})
        index: Any = int(last) if isinstance(data, list) else last
        if value is not None:
            data[index] = to_toml_types(value)
        elif isinstance(data, list) or index in data:
            del data[index]
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(f"cannot set '{key}': there is no such table or list entry; set the whole value") from None


def to_toml_types(value: Any) -> Any:
    """Copy a value into the types that TOML gives, so that later overrides can edit it and a run file can hold it."""
    if isinstance(value, Mapping):
        return {key: to_toml_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_toml_types(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def split_dotted_key(key: str) -> list[str]:
    """Split a dotted key into its parts. A part can be quoted, as in TOML."""
    try:
        nested = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        raise InputError(f"'{key}' is not a dotted key; write it like controller.omega") from None
    parts = []
    while isinstance(nested, dict):
        part, nested = nested.popitem()
        parts.append(part)
    return parts
