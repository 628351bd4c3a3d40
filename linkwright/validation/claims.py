"""The claims of each built-in, in the report's order."""

from collections.abc import Sequence

from linkwright.validation import (
    crawler,
    exoskeleton,
    linkages,
    media,
    n_link_snake,
    ornithopter,
    planar_systems,
    spatial,
    steady_gaits,
    swimmers,
    two_link_snake,
    walkers,
    wheeled,
    whole_body,
)
from linkwright.validation.rows import ClaimGroup, agreement

CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    **two_link_snake.CLAIMS,
    **ornithopter.CLAIMS,
    **swimmers.CLAIMS,
    **media.CLAIMS,
    **steady_gaits.CLAIMS,
    **walkers.CLAIMS,
    **spatial.CLAIMS,
    **linkages.CLAIMS,
    **crawler.CLAIMS,
    **exoskeleton.CLAIMS,
    **whole_body.CLAIMS,
    **wheeled.CLAIMS,
    **n_link_snake.CLAIMS,
    **planar_systems.CLAIMS,
}


def claims_of(name: str) -> Sequence[ClaimGroup]:
    """Return a built-in's claims. One that is not listed must pass the cross-check."""
    return CLAIMS.get(name, [agreement])
