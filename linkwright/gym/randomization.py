"""Drawing the values of scenario keys for each episode."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Vector
from linkwright.core.errors import InputError
from linkwright.scenario import Scenario
from linkwright.scenario.loading import value_of

Ranges = Mapping[str, Sequence[float | Vector] | NDArray[np.number]]
"""A (low, high) range for each dotted scenario key."""

_UNTYPED_TABLES = ("parameters.", "engine.parameters.", "controller.", "elements.")
"""Where settings keep a value as it was typed, so that a 1 may stand for a real number."""


class Randomization:
    """Draws each key uniformly from its range. A key that takes whole numbers, such as a seed, gets those."""

    def __init__(self, ranges: Ranges, scenario: Scenario) -> None:
        self._ranges = ranges
        self._whole: set[str] = set()
        for key, bounds in ranges.items():
            if not (isinstance(bounds, Sized) and len(bounds) == 2 and np.all(np.less_equal(*bounds))):
                raise InputError(f"randomize: {key}: got {bounds}; give (low, high)")
            if type(value_of(scenario.settings, key)) is int and not key.startswith(_UNTYPED_TABLES):
                ends = np.asarray(bounds, dtype=float)
                if ends.shape != (2,) or not np.abs(ends).max() <= 2**53 or (ends % 1).any():
                    raise InputError(f"randomize: {key}: got {bounds}; give two whole numbers, up to 2⁵³")
                self._whole.add(key)

    def draw(self, random: np.random.Generator) -> dict[str, Any]:
        """Return a value for each key."""
        drawn = {}
        for key, bounds in self._ranges.items():
            low, high = (np.asarray(end, dtype=float) for end in bounds)
            is_whole = key in self._whole
            value = random.integers(int(low), int(high), endpoint=True) if is_whole else random.uniform(low, high)
            drawn[key] = np.asarray(value).tolist()
        return drawn


def noise_seeds(scenario: Scenario, random: np.random.Generator) -> dict[str, int]:
    """Return the overrides that give an episode noise of its own. A sensor's name sets its noise apart from others'."""
    keys = ["controller.seed", *(f'sensors."{name}".seed' for name in scenario.settings.sensors)]
    return dict.fromkeys(keys, int(random.integers(2**31)))
