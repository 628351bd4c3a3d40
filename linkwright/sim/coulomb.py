"""Holding the direct solver's friction on feet and shapes to Coulomb's law.

That solver limits friction by the loads that contacts would carry if there were none, which can be far from the truth.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from linkwright.sim.residuals import SLIDING


class Grip(NamedTuple):
    """One contact in one attempt at a step."""

    load: float
    needed: float
    """The least load under which it could have the friction that it had."""
    slides: Callable[[], bool]


def obey_coulomb(grips: Sequence[Grip], total_load: float, is_rigid: bool) -> bool:
    """Whether no contact has more friction than its load allows, and none that slides has less.

    A robot whose joints are all prescribed `is_rigid`. Its feet push against each other with forces that decide no
    motion, so a little too much friction on one that stays put is allowed, if the others could easily take it over.
    """
    spare = sum(max(0.0, grip.load - grip.needed) for grip in grips)
    shareable = min(SLIDING.needed * total_load, 0.1 * spare) if is_rigid else 0.0
    for load, needed, slides in grips:
        slack = SLIDING.wanted * load + 1e-12 * total_load
        if needed - load > max(slack, shareable) or ((abs(needed - load) > slack or not load) and slides()):
            return False
    return True
