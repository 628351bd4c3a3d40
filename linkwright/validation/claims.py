"""The claims of each built-in, in the report's order. A built-in that is not listed must pass the cross-check."""

from collections.abc import Sequence

from linkwright.validation import (
    drag_systems,
    exoskeleton,
    gaits,
    linkages,
    planar_systems,
    two_link_snake,
    wheeled,
    whole_body,
)
from linkwright.validation.rows import ClaimGroup

CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    **two_link_snake.CLAIMS,
    **drag_systems.CLAIMS,
    **linkages.CLAIMS,
    **exoskeleton.CLAIMS,
    **whole_body.CLAIMS,
    **wheeled.CLAIMS,
    **gaits.CLAIMS,
    **planar_systems.CLAIMS,
}
