"""Which claims each built-in has, in the order of the report. One that is not listed must pass the cross-check."""

from collections.abc import Sequence

from linkwright.validation import (
    drag_systems,
    exoskeleton,
    gaits,
    linkages,
    planar_systems,
    stance_reach,
    two_link_snake,
)
from linkwright.validation.rows import Claims

CLAIMS: dict[str, Sequence[Claims]] = {
    **two_link_snake.CLAIMS,
    **drag_systems.CLAIMS,
    **linkages.CLAIMS,
    **exoskeleton.CLAIMS,
    **stance_reach.CLAIMS,
    **gaits.CLAIMS,
    **planar_systems.CLAIMS,
}
