"""Where a row's expected value comes from, and what kind of evidence that is."""

from typing import Literal, NamedTuple

Evidence = Literal["published figure", "closed form", "independent code", "two solvers"]


class Source(NamedTuple):
    """The origin of an expected value. Define one beside the claims that use it, and the report lists it."""

    name: str
    """A few words for the row, such as "two-link snake paper"."""
    evidence: Evidence
    description: str
    """The citation or the method, for the report's table of sources. It has no full stop."""


CLOSED_FORM = Source(
    "closed form", "closed form", "A formula for that one mechanism, written out in linkwright/validation"
)
INDEPENDENT = Source(
    "independent computation",
    "independent code",
    "A value computed without Linkwright's code, and kept in it as a constant",
)
CROSS_CHECK = Source("cross-check", "two solvers", "An engine against the theory, unless the claim names two engines")
SYMMETRY = Source("symmetry", "closed form", "A motion that is exactly zero by a symmetry of the robot or of its gait")
