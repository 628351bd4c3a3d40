"""What passes between the viewer and a display: pictures one way, and the user's inputs the other."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from linkwright.core.arrays import Array
from linkwright.robots.kinematics import RobotState


class Line(NamedTuple):
    start: tuple[float, ...]
    end: tuple[float, ...]
    colour: tuple[float, ...]


@dataclass(frozen=True)
class Picture:
    posture: RobotState
    focus: Array | None
    """None leaves the camera where it is."""
    floor: float
    ghost: RobotState | None = None
    lines: dict[Hashable, Line] = field(default_factory=dict)
    text: tuple[str, ...] = ()


class Slider(NamedTuple):
    low: float
    high: float
    value: float


class Inputs(NamedTuple):
    keys: list[str]
    """Pressed since the last picture. A button counts as its key."""
    sliders: dict[str, float]
    """Those that were moved."""
