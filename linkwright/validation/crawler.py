"""Claims about the crawlers that are built from Sarrus linkages."""

from collections.abc import Iterator, Sequence
from math import radians

import numpy as np
from scipy.ndimage import median_filter

from linkwright.analysis.metrics import time_integral
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory
from linkwright.validation.linkages import PAPER
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, below, near, verdict_agrees
from linkwright.validation.sources import CROSS_CHECK


def _stride(run: Trajectory) -> float:
    """Return how far the centre of mass moved along the starting heading, in m."""
    _, _, heading = run.planar[0]
    centre = run.centre_of_mass
    return float((centre[-1] - centre[0]) @ (np.cos(heading), np.sin(heading), 0))


def _crawls(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the crawler goes straight at the paper's speed on any heading, and backward on reversed feet."""
    for heading in (0, 45, 110):
        run = simulate(case.varied({"start.rpy": [0, 0, radians(heading)]}))
        speed = _stride(run) / case.scenario.duration
        yield near(f"The mean speed at a heading of {heading}° (m/s, engine)", PAPER, 0.0803, speed, 0.05 * 0.0803)
        yield near("The turn in that stride (rad)", PAPER, 0.0, np.ptp(run.planar[[0, -1], 2]), 1e-3)
    reversed_feet = simulate(case.varied({"parameters.forward": 1.0, "parameters.backward": 0.1}))
    yield below("The stride with the feet reversed (m, engine)", PAPER, -0.1, _stride(reversed_feet))


def _strides_agree(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the engine's stride is within 3 % of the theory's."""
    ratio = _stride(case.check.finest) / _stride(case.check.theory or case.theory)
    yield near("The engine's stride over the theory's", CROSS_CHECK, 1.0, ratio, 0.03)
    yield verdict_agrees(case)


def _spring_replaces_a_drive(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the crawler with springs and one drive is as fast as with two, for less torque and energy."""
    one_drive = simulate(case.scenario)
    two_drives = simulate(ValidationCase("sarrus-crawler").scenario)
    speed = _stride(one_drive) / one_drive.time[-1]
    yield near("The mean speed (m/s, engine)", PAPER, 0.0803, speed, 0.05 * 0.0803)
    correlation = np.corrcoef(one_drive.joint("rear_qA"), one_drive.joint("front_qA"))[0, 1]
    yield below("The correlation of the two linkages, which is −1 in antiphase", PAPER, -0.95, correlation)
    note = "Peaks are of a running median over 21 steps, which leaves out the spikes of the contact solver."
    yield below("Peak torque, against two drives (N·m)", PAPER, _peak_torque(two_drives), _peak_torque(one_drive), note)
    yield below(
        "Energy a metre, against two drives (J/m)", PAPER, _energy_per_metre(two_drives), _energy_per_metre(one_drive)
    )


def _peak_torque(run: Trajectory) -> float:
    return np.abs(median_filter(run.efforts, (21, 1))).max()


def _energy_per_metre(run: Trajectory) -> float:
    power = np.abs(run.efforts * run.speeds).sum(axis=1)
    return float(time_integral(run, power)) / _stride(run)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "sarrus-crawler": [_crawls, _strides_agree],
    "sarrus-crawler-spring": [_spring_replaces_a_drive, _strides_agree],
}
