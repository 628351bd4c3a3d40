"""The named signals that a controller logs, which become channels of its run."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements.channels import require_channel_name


class SignalLog:
    """Keeps each value with its time. A value holds until the next one."""

    def __init__(self) -> None:
        self._entries: dict[str, list[tuple[float, Array]]] = {}

    def add(self, time: float, name: str, value: ArrayLike) -> None:
        try:
            array = np.asarray(value).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(f"log: {name!r}: got {value!r:.80}; give a number or an array of numbers") from None
        if not (isinstance(name, str) and name in self._entries):
            self._begin(name, time, array)
            return
        entries = self._entries[name]
        latest_time, latest = entries[-1]
        if array.shape != latest.shape:
            raise InputError(f"log: '{name}' had the shape {latest.shape}, and now has {array.shape}; keep to one")
        if time < latest_time:
            raise InputError(f"log: '{name}' has a later value already; log through the present state")
        entries.append((time, array))

    def _begin(self, name: str, time: float, array: Array) -> None:
        require_channel_name("log", name)
        count = array.size + sum(entries[0][1].size for entries in self._entries.values())
        if max(count, len(self._entries) + 1) > limits.LOGGED_NUMBERS:
            raise InputError(f"log: '{name}' takes the signals past the limit of {limits.LOGGED_NUMBERS:,} numbers")
        self._entries[name] = [(time, array)]

    def replace_with(self, other: SignalLog) -> None:
        self._entries = {name: list(entries) for name, entries in other._entries.items()}

    def channels(self, times: Array, taken: Collection[str]) -> dict[str, Array]:
        """Each signal at the `times`, with NaN before its first value. The run has the channels `taken` already."""
        channels = {}
        for name, entries in self._entries.items():
            if name in taken:
                raise InputError(f"log: an element records the channel '{name}' too; rename one")
            logged_times, values = zip(*entries, strict=True)
            # The end of one control period and the start of the next can differ by rounding.
            count = np.searchsorted(logged_times, times * (1 + 1e-12), side="right")
            channels[name] = np.stack([np.full_like(values[0], np.nan), *values])[count]
        return channels
