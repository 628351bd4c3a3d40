"""Which drive each driven joint has, from a controller's key `drive`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linkwright.core.errors import InputError, unknown

_WITHOUT_SERVO = ("prescribed", "velocity", "torque")


@dataclass(frozen=True)
class DriveModes:
    """The drive of each driven joint. The masks have one entry for each."""

    names: tuple[str, ...]
    """Each is "prescribed", "velocity", "torque" or the name of a servo."""

    @cached_property
    def servo(self) -> str | None:
        """The name of the servo, if any joint has one."""
        return next((name for name in self.names if name not in _WITHOUT_SERVO), None)

    @cached_property
    def is_velocity(self) -> NDArray[np.bool_]:
        """Whether the joint's command is its speed."""
        return self._is_among("velocity")

    @cached_property
    def is_prescribed(self) -> NDArray[np.bool_]:
        """Whether the joint's motion is given to the solvers, be its command a position or a speed."""
        return self._is_among("prescribed", "velocity")

    @cached_property
    def is_torque(self) -> NDArray[np.bool_]:
        """Whether the joint's command is its effort."""
        return self._is_among("torque")

    @cached_property
    def is_servo(self) -> NDArray[np.bool_]:
        """Whether the joint's command is the reference of a servo."""
        return ~self._is_among(*_WITHOUT_SERVO)

    @cached_property
    def takes_position(self) -> NDArray[np.bool_]:
        """Whether the joint's command is a position, for a prescribed drive or a servo."""
        return ~self._is_among("velocity", "torque")

    def _is_among(self, *names: str) -> NDArray[np.bool_]:
        return np.array([name in names for name in self.names], dtype=bool)


def names_per_joint(key: str, given: object, joints: Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    """Return one of the `allowed` names for each joint, from one name for all, a list, or a table by joint.

    Raises:
        InputError: A name is not allowed, or the list or table does not fit the joints. The message starts with `key`.
    """
    if isinstance(given, Mapping):
        for joint in given:
            if joint not in joints:
                raise InputError(f"{key}: {unknown('driven joint', str(joint), joints)}")
        if missing := [joint for joint in joints if joint not in given]:
            raise InputError(
                f"{key}: has no entry for {', '.join(missing)}; add one for each driven joint, or list only the joints "
                "to drive in `joints`"
            )
        entries = [(f"{key}.{joint}", given[joint]) for joint in joints]
    elif isinstance(given, list | tuple):
        if len(given) != len(joints):
            raise InputError(
                f"{key}: has {len(given)} values for {len(joints)} joints; give one for each of {', '.join(joints)}"
            )
        entries = [(f"{key}.{index}", name) for index, name in enumerate(given)]
    else:
        entries = [(key, given)] * len(joints)
    for where, name in entries:
        if not (isinstance(name, str) and name in allowed):
            raise InputError(f"{where}: {unknown(key, str(name), allowed)}")
    return tuple(name for _, name in entries)
