"""Tuning a controller in a live session: which of its numbers get sliders, and what the arrow keys change."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from linkwright.controllers.modes import DriveModes
from linkwright.core.arrays import Array
from linkwright.scenario import Scenario, load
from linkwright.viewer.picture import Slider

_SIGNED_KEYS = {"amplitude", "offset", "cos", "sin", "target", "points", "stages"}
_ANGLE_KEYS = {"phase", "lag"}
_KEYS_BY_JOINT = {*_SIGNED_KEYS, "phase", "kp", "kd", "ki"}
_KEYS_WITHOUT_SLIDERS = {
    "times",
    "pieces",
    "family",
    "steps",
    "start",
    "goal",
    "degree",
    "blend",
    "contacts",
    "walk",
    "reach",
    "boundaries",
    "waypoints",
    "function",
}
_ARROW_DIRECTIONS = {  # forward, left, up
    "up": (1, 0, 0),
    "down": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "page_up": (0, 0, 1),
    "page_down": (0, 0, -1),
}


def _controller_values(scenario: Scenario) -> dict[str, Any]:
    """Return the keys of the controller's table, with defaults filled in."""
    drive = scenario.drive
    values = {}
    for config in filter(None, (drive.servo, drive.source)):
        for key, value in config.model_dump().items():
            if value is None and key in ("phase", "offset"):
                value = [0.0] * drive.signal_count
            values[key] = value
    return values


def _numbers_in(key: str, value: Any) -> Iterator[tuple[str, float]]:
    """Yield every number in a nested value, with its dotted key."""
    if isinstance(value, Mapping):
        for name, entry in value.items():
            yield from _numbers_in(f"{key}.{name}", entry)
    elif isinstance(value, list | tuple):
        for index, entry in enumerate(value):
            yield from _numbers_in(f"{key}.{index}", entry)
    elif type(value) in (int, float):
        yield key, value


def _signal_drives(scenario: Scenario) -> DriveModes:
    """Return the drive of each joint or, if the controller has shape modes, of the joint that each mode moves most."""
    drive = scenario.drive
    if not drive.shape_modes:
        return drive.modes
    return DriveModes(tuple(drive.modes.names[joint] for joint in np.abs(drive.shape_modes.patterns).argmax(axis=1)))


def _command_scales(scenario: Scenario) -> Array:
    """Return the typical size of each signal: one radian, or the amplitude of a gait of torques or speeds."""
    modes = _signal_drives(scenario)
    scales = np.ones(len(modes.names))
    amplitude = _controller_values(scenario).get("amplitude")
    if amplitude is not None:
        for selected in (modes.is_torque, modes.is_velocity):
            scales[selected] = np.abs(selected * amplitude).max() or 1.0
    return scales


def _slider_size(scenario: Scenario, key: str, name: str, numbers: Mapping[str, float]) -> float:
    """Return half the upper end of the slider for `name`, which is one of the `numbers` of a key that has a sign.

    Where the key has a number for each joint, only joints with the same drive share their size.
    """
    if key in _ANGLE_KEYS:
        return max(*map(abs, numbers.values()), math.pi / 2)
    scales = _command_scales(scenario)
    if key not in _SIGNED_KEYS or name == key:
        return max(*map(abs, numbers.values()), float(scales.min()) / 4)
    drives = _signal_drives(scenario).names
    columns = {other: int(other.rpartition(".")[2]) for other in numbers}
    alike = [abs(value) for other, value in numbers.items() if drives[columns[other]] == drives[columns[name]]]
    return max(*alike, float(scales[columns[name]]) / 4)


def controller_sliders(scenario: Scenario, most: int = 16) -> dict[str, Slider]:
    """Return the controller's sliders, by dotted key within its table.

    A key gets a slider for all of its numbers or for none. Beyond `most` sliders, the longest keys are left out.
    """
    numbers_by_key = {
        key: dict(_numbers_in(key, value))
        for key, value in _controller_values(scenario).items()
        if key not in _KEYS_WITHOUT_SLIDERS
    }
    if "gaze" in numbers_by_key:
        numbers_by_key["gaze"] = {name: value for name, value in numbers_by_key["gaze"].items() if ".target." in name}

    result: dict[str, Slider] = {}
    for key in sorted(numbers_by_key, key=lambda key: len(numbers_by_key[key])):
        numbers = numbers_by_key[key]
        if len(result) + len(numbers) > most:
            continue
        for name, value in numbers.items():
            if key in _SIGNED_KEYS or key in _ANGLE_KEYS or ".target." in name:
                high = 2 * _slider_size(scenario, key, name, numbers)
                low = -high
            elif value != 0:  # a gain or a rate, which keeps its sign
                low, high = sorted((value / 20, 3 * value))
            elif key == "parameters":
                low, high = -1.0, 1.0
            else:
                low, high = 0.0, 1.0
            result[name] = Slider(low, high, value)
    return result


def slider_labels(scenario: Scenario, keys: Iterable[str]) -> dict[str, str]:
    """Return a label for each slider's dotted key: the key, with the name of its joint if each joint has a number."""
    drive = scenario.drive
    values = _controller_values(scenario)

    def label(key: str) -> str:
        table, *indices = key.split(".")
        if not indices or table not in _KEYS_BY_JOINT or drive.shape_modes:
            return key
        numbers = values[table]
        for index in indices[:-1]:
            numbers = numbers[int(index)]
        return f"{key} ({drive.joints[int(indices[-1])]})" if len(numbers) == len(drive.joints) else key

    return {key: label(key) for key in keys}


def with_controller_values(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """Return the scenario with those dotted keys of its controller set. An integer key's value is rounded."""
    current = _controller_values(scenario)
    integer_keys = [key for key, value in current.items() if isinstance(value, int)]
    # To set one entry of a list that the file leaves at its default, the whole list must be set first.
    top_level_keys = [name.split(".")[0] for name in values]
    overrides = {f"controller.{key}": current[key] for key in top_level_keys}
    for name, value in values.items():
        overrides[f"controller.{name}"] = round(value) if name in integer_keys else value
    return load(scenario, overrides)


def arrow_key_changes(scenario: Scenario, key: str, radius: float) -> dict[str, Any]:
    """Return the controller's new values after a key press, which are none unless it is an arrow or page key.

    The key moves the last target of a reach by a twentieth of `radius`, in m. Without a reach, left and right change
    the gait's offset, and up and down its frequency.
    """
    if key not in _ARROW_DIRECTIONS:
        return {}
    current = _controller_values(scenario)
    direction = np.array(_ARROW_DIRECTIONS[key])
    if current.get("reach"):
        *earlier_targets, last_target = current["reach"]["targets"]
        return {"reach.targets": [*earlier_targets, (last_target + 0.05 * radius * direction).round(6)]}
    forward, left, _ = direction
    if left and "offset" in current:
        offset = np.array(current["offset"])
        scales = _command_scales(scenario)
        return {"offset": (offset - 0.05 * (scales if offset.ndim else scales.min()) * left).round(9)}
    if forward and "omega" in current:
        return {"omega": current["omega"] * 1.15 ** float(forward)}
    return {}
