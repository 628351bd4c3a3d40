"""Claims about the classic systems of geometric mechanics, and the pendulum."""

from collections.abc import Iterator, Sequence

from linkwright.theory import predict
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, ends_at, near, reduces_to
from linkwright.validation.sources import INDEPENDENT, Source

_A01 = Source(
    "IFToMM benchmark A01",
    "independent code",
    "The simple pendulum of IFToMM's library of multibody benchmarks, solved without Linkwright's code",
)


def _sleigh_heading(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the heading that the Chaplygin sleigh settles on."""
    heading = predict(case.varied({"duration": 60.0, "engine.time_step": 0.1})).planar[-1, 2]
    yield near("The heading that the sleigh tends to", INDEPENDENT, 2.2214414691, heading, 1e-8)


def _benchmark_a01(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the pendulum ends where the IFToMM benchmark does."""
    bob = case.theory.point("bob", (0.0, 0.0, -1.0))[-1, [0, 2]]
    yield near("The mass's position at 10 s", _A01, (-0.27508746, -0.96141921), bob, 1e-8)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "three-link-snake": [
        ends_at((0.2686731317, -0.2019892949, 0.0)),
        ends_at((0.3426844240, -0.2070620738, 0.1325591198), "around (1.2, −0.6)", {"controller.offset": [1.2, -0.6]}),
        reduces_to("principally kinematic"),
        agreement,
    ],
    "floating-snake": [
        ends_at((-0.0690277463, 0.0501914209, -0.2573921301)),
        reduces_to("purely mechanical"),
        agreement,
    ],
    "chaplygin-sleigh": [
        ends_at((0.3356831098, 0.6492823651, 1.5468902312)),
        _sleigh_heading,
        reduces_to("purely dynamic"),
        agreement,
    ],
    "snakeboard": [ends_at((-0.0494602385, 0.0014135343, -2 / 35)), reduces_to("mixed"), agreement],
    "pendulum": [_benchmark_a01, agreement],
}
