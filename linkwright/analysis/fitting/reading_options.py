"""What the user says about a CSV file of measurements: which column is what, and the facts that the file leaves out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from linkwright.core.arguments import is_finite_number
from linkwright.core.arrays import Array, Vector, finite_vector
from linkwright.core.errors import InputError, unknown
from linkwright.core.rotations import axis_angle
from linkwright.robots.description import Robot

ColumnMap = Mapping[str, str | Mapping[str, Vector]]
UpAxis = Literal["x", "y", "z", "-x", "-y", "-z"]

DEFAULT_MIN_LIKELIHOOD = 0.6  # DeepLabCut's own default
QUATERNION_NAMES = ("qx", "qy", "qz", "qw")
POSE_NAMES = ("x", "y", "theta", *QUATERNION_NAMES)
FILE_TO_WORLD: dict[str, Array] = {
    "x": axis_angle((0, 1, 0), -math.pi / 2).round(),
    "y": axis_angle((1, 0, 0), math.pi / 2).round(),
    "z": np.eye(3),
    "-x": axis_angle((0, 1, 0), math.pi / 2).round(),
    "-y": axis_angle((1, 0, 0), -math.pi / 2).round(),
    "-z": axis_angle((1, 0, 0), math.pi).round(),
}
"""For each axis of a file that can point up, the rotation from the file's axes to the world's."""


@dataclass(frozen=True)
class ReadingOptions:
    """The arguments of `fit` that describe a CSV file. `fit` documents them."""

    columns: ColumnMap = field(default_factory=dict)
    rate: float | None = None
    scale: float | None = None
    up: UpAxis | None = None
    min_likelihood: float = DEFAULT_MIN_LIKELIHOOD

    @property
    def renamed(self) -> dict[str, str]:
        """The file's name for each column that the user named."""
        return {name: source for name, source in self.columns.items() if isinstance(source, str)}

    @property
    def placements(self) -> dict[str, Mapping[str, Vector]]:
        """For each tracked link, the names of its markers or its rigid body, with their places on it."""
        return {link: source for link, source in self.columns.items() if not isinstance(source, str)}

    def check(self, robot: Robot) -> None:
        """Raise an `InputError` that lists every wrong option."""
        problems = []
        for name, value, meaning in (("rate", self.rate, "frames per second"), ("scale", self.scale, "m per pixel")):
            if value is not None and not (is_finite_number(value) and value > 0):
                problems.append(f"{name}: got {value!r}; give a positive number of {meaning}")
        if not (is_finite_number(self.min_likelihood) and 0 <= self.min_likelihood <= 1):
            problems.append(f"min_likelihood: got {self.min_likelihood!r}; give a number from 0 to 1")
        if self.up not in (None, *FILE_TO_WORLD):
            problems.append(f"up: {unknown('axis', str(self.up), FILE_TO_WORLD)}")
        if isinstance(self.columns, Mapping):
            for name, source in self.columns.items():
                problems += _entry_problems(robot, str(name), source)
        else:
            problems.append(f"columns: got {self.columns!r}; give a dictionary, such as {{'knee': 'angle 1 (deg)'}}")
        if problems:
            raise InputError("\n".join(problems))


def _entry_problems(robot: Robot, name: str, source: object) -> list[str]:
    column_names = ("time", "frame", *POSE_NAMES, *robot.independent)
    if isinstance(source, str) and name in column_names:
        return [] if source.strip("- ") else [f"columns: '{name}' has no column; give the name of one"]
    if name not in (*column_names, *robot.link_names):
        return [f"columns: {unknown('name', name, dict.fromkeys([*column_names, *robot.link_names]))}"]
    if name not in robot.link_names:
        return [f"columns: '{name}' is not a link, so it takes the name of one column; got {source!r}"]
    if not (isinstance(source, Mapping) and source and all(isinstance(marker, str) for marker in source)):
        example = source if isinstance(source, str) else "marker"
        return [
            f"columns: link '{name}' needs its markers or its rigid body, each with its x, y and z on the link in m, "
            f"as in {{'{example}': [0, 0, 0]}} (--column '{name}={{\"{example}\"=[0,0,0]}}')"
        ]
    problems = []
    for marker, place in source.items():
        try:
            count = 6 if hasattr(place, "__len__") and len(place) == 6 else 3
            finite_vector(f"columns: the place of '{marker}' on link '{name}'", place, count)
        except InputError as error:
            problems.append(str(error))
    return problems
