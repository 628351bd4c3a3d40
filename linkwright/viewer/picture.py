"""The messages between the viewer and a display: pictures to draw, and the user's inputs in return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.robots.kinematics import RobotState

GHOST_RGBA = (0.1, 0.75, 0.35, 0.35)

LineKey = tuple[str, int]
"""The overlay that a line belongs to, and its number there."""


class Line(NamedTuple):
    """A line segment between two world points, with an RGB colour whose parts go from 0 to 1."""

    start: tuple[float, ...]
    end: tuple[float, ...]
    colour: tuple[float, ...]


@dataclass(frozen=True)
class Picture:
    """Everything that a display draws in one frame."""

    state: RobotState
    focus: Array | None
    """The world point to look at. None leaves the camera where it is."""
    floor_height: float
    """The world z of the floor at the origin, in m."""
    ghost: RobotState | None = None
    """The state in the theory. None hides the ghost."""
    lines: dict[LineKey, Line] = field(default_factory=dict)
    """The overlays. A line keeps its key from frame to frame, so a display need only redraw those that moved."""
    text: tuple[str, ...] = ()
    """Rows of text for the top left corner."""
    objects: Mapping[str, Frame] = field(default_factory=dict)
    """The free objects, by name. The others stay where they were."""


class Slider(NamedTuple):
    """A slider's range and initial value."""

    low: float
    high: float
    value: float


class UserInputs(NamedTuple):
    """What the user did since the last picture."""

    keys: list[str]
    """The keys that were pressed. A button counts as its key."""
    sliders: dict[str, float]
    """The new value of each slider that was moved."""
