"""Claims about the inchworm and the hexapod, whose feet lift, land and slip."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import cos, pi, sin

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario.settings import ENGINE_NAMES
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, below, near, verdict_only
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK

_STRIDE_TOLERANCE = 0.03  # as a share of the stride


def _stride(run: Trajectory) -> Array:
    return run.xyz[-1, :2] - run.xyz[0, :2]


def _inchworm_stride(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the stride that geometry gives if the front end grips while the body arches, and the rear as it stretches.

    In each half the level body gains the change in an end link's reach. The end that grips also rolls on its round
    feet, and rocks from its runner to its pad.
    """
    length, radius, spacing, grip_angle, stretched, arched = 0.1, 0.005, 0.02, 0.8, 0.45, 1.15
    reach = length * (cos(stretched) - cos(arched))
    rolling = radius * (arched - stretched) + spacing * (1 - cos(arched - grip_angle))
    yield near("The stride (m)", CLOSED_FORM, [2 * (reach + rolling), 0.0], _stride(case.theory), 1e-6)


def _hexapod_stride(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the stride that geometry gives if a tripod's two feet on one side grip, and its middle foot slips.

    Each sweep moves the body by the chord of a foot's arc. The feet also roll as the legs lift, which gives a Bessel
    function.
    """
    from scipy.special import j1

    reach, radius, swing, lift = 0.1, 0.008, 0.35, 0.15
    exact = 4 * reach * sin(swing) + 2 * pi * radius * lift * j1(swing)
    run = predict(case.varied({"parameters.middle_width": 0.4}))
    note = "The middle feet then carry so little that no other foot slips."
    yield near("The stride with the middle hips 0.4 m apart (m)", CLOSED_FORM, [exact, 0.0], _stride(run), 1e-6, note)


def _strides_in_the_engines(case: ValidationCase) -> Iterator[ValidationRow]:
    predicted = _stride(case.theory)
    for backend, run in (("pybullet", case.engine), ("mujoco", simulate(case.varied({"engine.backend": "mujoco"})))):
        error = float(np.linalg.norm(predicted - _stride(run)) / np.linalg.norm(_stride(run)))
        claim = f"The theory's stride is off {ENGINE_NAMES[backend]}'s by this share"
        yield replace(below(claim, CROSS_CHECK, _STRIDE_TOLERANCE, error), backend=backend)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "inchworm": [_inchworm_stride, _strides_in_the_engines, verdict_only],
    "hexapod": [_hexapod_stride, _strides_in_the_engines, verdict_only],
}
