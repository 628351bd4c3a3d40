"""A run's arrays as curves to plot."""

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.elements import BUILTINS
from linkwright.trajectory import Trajectory

_JOINT_ARRAYS = ("positions", "speeds", "efforts")
_UNITS = {
    "positions": "rad or m",
    "speeds": "rad/s or m/s",
    "efforts": "N·m or N",
    "xyz": "m",
    "rpy": "rad",
    "velocity": "m/s",
    "angular_velocity": "rad/s",
}
_UNITS_OF_TAGS = {"force": "N", "slip": "m/s", "gap": "m", "power": "W"}  # by the last word of a tag's channel


def channel_names(run: Trajectory) -> list[str]:
    """Return the names of all the arrays of a run that have something to plot."""
    return [name for name in (*_UNITS, *run.channels) if _array(run, name).size]


def channel_title(name: str) -> str:
    """Return a channel's name, with its unit if that is known."""
    is_of_tag = any(name in kind.channels for kind in BUILTINS)
    unit = _UNITS_OF_TAGS.get(name.rpartition("_")[2]) if is_of_tag else _UNITS.get(name)
    return f"{name} ({unit})" if unit else name


def curves(run: Trajectory, name: str) -> dict[str, Array]:
    """Return each column of a channel over time, by a label that names its joint, link or axis where it has one."""
    array = _array(run, name)
    axes = [[str(index) for index in range(count)] for count in array.shape[1:]]
    links = [tag.link for kind in BUILTINS if name in kind.channels for tag in run.robot.tagged(kind)]  # type: ignore[attr-defined]
    if name in _JOINT_ARRAYS:
        axes = [list(run.joints)]
    elif name == "rpy":
        axes = [["roll", "pitch", "yaw"]]
    elif name in _UNITS:
        axes = [["x", "y", "z"]]
    elif links and len(links) == len(axes[0]):
        axes = [[f"{index} {link}" for index, link in enumerate(links)], *[["x", "y", "z"]] * (array.ndim - 2)]
    return {
        " ".join(labels[index] for labels, index in zip(axes, column, strict=True)) or name: array[:, *column]
        for column in np.ndindex(array.shape[1:])
    }


def _array(run: Trajectory, name: str) -> Array:
    return getattr(run, name) if name in _UNITS else run.channels[name]


def rows_to_plot(columns: list[Array], stretches: int) -> NDArray[np.int_]:
    """Return the samples that draw long curves faithfully: each one's least and greatest in every short stretch."""
    count = len(columns[0])
    length = count // stretches
    if length < 2:
        return np.arange(count)
    starts = np.arange(0, count, length)
    padded = np.pad(np.array(columns, dtype=float), ((0, 0), (0, -count % length)), mode="edge")
    blocks = padded.reshape(len(columns), len(starts), length)
    extremes = [starts + blocks.argmin(axis=2), starts + blocks.argmax(axis=2)]
    return np.unique(np.r_[0, np.ravel(extremes), count - 1])
