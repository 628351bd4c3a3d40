"""Whether the first cycle from the start tells what a gait does in the long run."""

from typing import NamedTuple

from linkwright.analysis.steady.strides import distance_and_turn, group_of, over_cycles, stride_difference, strides
from linkwright.core.arrays import Array
from linkwright.core.groups import Group
from linkwright.scenario import Scenario
from linkwright.theory import predict

MISLEADING = 0.1
"""The difference between two strides, as a share of the larger, beyond which one does not stand for the other."""

_MANY = 20
_SETTLED = 1e-4


class LaterCycles(NamedTuple):
    """The strides of the first cycles, each in the root's frame at its start."""

    group: Group
    strides: Array
    misleads: bool
    """Whether the last differs notably from the first."""
    has_settled: bool
    """Whether the last is the same as the one before."""

    @property
    def comparison(self) -> str:
        """The first stride and the last, in words."""
        (first, first_turn), (last, last_turn) = (distance_and_turn(self.strides[row], self.group) for row in (0, -1))
        return (
            f"the first cycle covers {first:.3g} m and turns {round(first_turn, 4):.3g} rad, but cycle "
            f"{len(self.strides)} covers {last:.3g} m and turns {round(last_turn, 4):.3g} rad"
        )


def later_cycles(scenario: Scenario, period: float) -> LaterCycles:
    """Predict three cycles or, unless the strides have settled by then, twenty.

    Raises:
        TheoryError: The theory refuses the scenario, or one of those cycles.
    """
    for count in (3, _MANY):
        run = predict(over_cycles(scenario, period, count))
        group = group_of(run)
        rows = strides(run, period, group)
        if has_settled := stride_difference(rows[-2], rows[-1], group, scenario) < _SETTLED:
            break
    return LaterCycles(group, rows, stride_difference(rows[0], rows[-1], group, scenario) > MISLEADING, has_settled)
