"""The robot as the numeric law of an element sees it."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array, cross, finite_vector
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.elements.laws import Forces, MotionReader

_ZERO = np.zeros(3)


class NumericRobot:
    """The robot at the start of one step of the engine, as NumPy arrays. An element's `numeric` method is given one."""

    time: float
    """Seconds since the start of the run."""

    def __init__(self, time: float, reader: MotionReader, forces: Forces) -> None:
        self.time = time
        self._reader = reader
        self._forces = forces
        self._frames: dict[str, Frame] = {}
        self._recorded: dict[str, Array] = {}

    def link(self, name: str) -> Frame:
        """The pose and velocity of the frame of the link called `name`, in world axes. Its arrays are your own."""
        return self._frame(name).copy()

    def joint(self, name: str) -> tuple[float, float]:
        """The position and speed of the moving joint called `name`: in rad and rad/s, or m and m/s if it slides."""
        return self._reader.joint_state(name)

    def apply_force(self, link: str, force: ArrayLike, xyz: ArrayLike) -> None:
        """Push on a link.

        Args:
            link: The name of the link.
            force: In newtons and world axes.
            xyz: The point where it acts, in metres and in the link's frame.
        """
        vector = finite_vector("apply_force: force", force, 3).copy()
        arm = self._frame(link).rotation @ finite_vector("apply_force: xyz", xyz, 3)
        self._forces.link_wrenches.append((link, vector, cross(arm, vector)))

    def apply_torque(self, link: str, torque: ArrayLike) -> None:
        """Apply a pure `torque`, in N·m and world axes, to the link called `link`."""
        self._frame(link)  # which refuses an unknown name
        self._forces.link_wrenches.append((link, _ZERO, finite_vector("apply_torque: torque", torque, 3).copy()))

    def apply_effort(self, joint: str, effort: float) -> None:
        """Apply `effort` between the two links of the moving joint called `joint`: in N·m, or N if it slides."""
        self.joint(joint)  # which refuses an unknown name
        self._forces.joint_efforts.append((joint, float(finite_vector("apply_effort: effort", effort, 1)[0])))

    def record(self, channel: str, value: ArrayLike) -> None:
        """Put `value`, a number or a vector, into the run under `channel`, which the class lists in `channels`."""
        self._recorded[channel] = np.array(value, dtype=float).ravel()

    def _frame(self, name: str) -> Frame:
        if name not in self._frames:
            self._frames[name] = self._reader.link_frame(name)
        return self._frames[name]


def take_recorded(robot: NumericRobot) -> dict[str, Array]:
    """What has been recorded since the last call."""
    recorded, robot._recorded = robot._recorded, {}
    return recorded


def require_declared(recorded: Collection[str], declared: Collection[str]) -> None:
    """Refuse a law that does not record exactly the channels that its class declares."""
    if set(recorded) != set(declared):
        raise InputError(
            f"it recorded {sorted(recorded)}, but its `channels` are {sorted(declared)}; "
            "list every channel there, and record each of them at every call"
        )
