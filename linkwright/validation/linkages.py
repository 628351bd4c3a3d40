"""The Sarrus linkage, the crawler built from it, and the four-bars."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import radians

import numpy as np
from scipy.ndimage import median_filter

from linkwright.analysis.linkage import linkage
from linkwright.analysis.metrics import integral
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory
from linkwright.validation.findings import ValidationRow
from linkwright.validation.rows import CROSS_CHECK, INDEPENDENT, Case, Claims, agreement, below, equal, near, verdict

PAPER = "Sarrus linkage paper"
KNEE, LOAD, TORQUE, SPEED = (0.06, 0, 0), (0.6, 5.886, 0), 0.309940487669738, 0.0803148
A02 = (0.32845811, 0.94451854)


def _paper(case: Case) -> Iterator[ValidationRow]:
    mechanism = linkage(case.scenario)
    rows = [mechanism.joints.index(name) for name in ("qB", "qD", "qE")]
    note = "The paper's own solved pose is up to 2e-5 m off, from a loose optimiser."
    yield equal("Degrees of freedom", PAPER, 1, mechanism.freedom)
    yield near("qB, qD and qE at qA = −35°", INDEPENDENT, np.radians([70, -70, 35]), mechanism.pose[rows], 1e-12, note)
    yield near("The extension (m)", INDEPENDENT, 0.0982982453, case.theory.point("top")[0, 0], 1e-10)
    yield near("The internal Jacobian", PAPER, (-2, 2, -1), mechanism.jacobian()[rows, 0], 1e-10)
    output = mechanism.output_jacobian("A", KNEE)[:, 0]
    yield near(
        "The output Jacobian at the knee (m)", PAPER, (0.0344145861810628, 0.0491491226573395), output[:2], 1e-10
    )
    demand = mechanism.demand("A", KNEE, LOAD, (2.34 * output).tolist())
    yield near("The torque for its load (N·m)", PAPER, TORQUE, demand.torque[0], 1e-10)
    yield near("The power at 2.34 rad/s (W)", PAPER, 0.725260741147187, demand.power, 1e-10)
    rate = mechanism.demand("A", KNEE, LOAD, (SPEED, None, None)).speed[0]
    yield near("The input speed for 0.0803148 m/s (rad/s)", INDEPENDENT, 2.3337430117, rate, 1e-10)
    held = simulate(case.varied({"controller.amplitude": [0.0], "duration": 0.05}))
    yield near("The torque that holds the load (engine)", PAPER, TORQUE, held.efforts[-1, 0], TORQUE / 1000)


def _straight(case: Case) -> Iterator[ValidationRow]:
    falling = {"controller": None, "loads": None, "world.gravity": [-2, -4, -9], "parameters.stiffness": 0.05}
    released = Case(case.name, falling | {"start.joints.qA": radians(-25), "start.hold": ["qA"]})
    for label, scenario in (("driven", case.scenario), ("released on a spring under gravity", released.scenario)):
        run = simulate(scenario)
        yield below(f"The loop's gap, {label} (mm, engine)", CROSS_CHECK, 0.01, 1000 * run.channels["loop_gap"].max())
        yield below(
            "The plate's sideways drift (mm, engine)", PAPER, 0.01, 1000 * np.abs(run.point("top")[:, 1:]).max()
        )
    yield near("The released linkage follows the theory (rad)", CROSS_CHECK, 0.0, released.check.difference, 1e-5)


def _a02(case: Case) -> Iterator[ValidationRow]:
    for label, run, tolerance in (
        ("theory", case.theory, 1e-6),
        ("engine, extrapolated", case.check.engine, 1e-6),
        ("engine at a step of 1 ms", simulate(case.scenario), 1e-3),
    ):
        tip = run.point("crank1", (1, 0, 0))[-1, [0, 2]]
        yield near(f"The first crank's tip at 10 s ({label})", "IFToMM benchmark A02", A02, tip, tolerance)
    yield equal("Singular poses in a turn", "IFToMM benchmark A02", 2, len(linkage(case.scenario).singular_poses))
    yield verdict(case)


def _stride(run: Trajectory) -> float:
    """Along the starting heading."""
    heading, centre = run.planar[0, 2], run.centre_of_mass
    return float((centre[-1] - centre[0]) @ (np.cos(heading), np.sin(heading), 0))


def _crawls(case: Case) -> Iterator[ValidationRow]:
    for heading in (0, 45, 110):
        run = simulate(case.varied({"start.rpy": [0, 0, radians(heading)]}))
        speed = _stride(run) / case.scenario.duration
        yield near(f"The mean speed at a heading of {heading}° (m/s, engine)", PAPER, 0.0803, speed, 0.05 * 0.0803)
        yield near("The turn in that stride (rad)", PAPER, 0.0, np.ptp(run.planar[[0, -1], 2]), 1e-3)
    reversed_feet = simulate(case.varied({"parameters.forward": 1.0, "parameters.backward": 0.1}))
    yield below("The stride with the feet reversed (m, engine)", PAPER, -0.1, _stride(reversed_feet))


def _strides_agree(case: Case) -> Iterator[ValidationRow]:
    ratio = _stride(case.check.finest) / _stride(case.check.theory or case.theory)
    yield near("The engine's stride over the theory's", CROSS_CHECK, 1.0, ratio, 0.03)
    yield verdict(case)


def _springs(case: Case) -> Iterator[ValidationRow]:
    one, two = simulate(case.scenario), simulate(Case("sarrus-crawler").scenario)
    yield near("The mean speed (m/s, engine)", PAPER, 0.0803, _stride(one) / one.time[-1], 0.05 * 0.0803)
    together = np.corrcoef(one.joint("rear_qA"), one.joint("front_qA"))[0, 1]
    yield below("The correlation of the two linkages, which is −1 in antiphase", PAPER, -0.95, together)
    note = "Peaks are of a running median over 21 steps, which leaves out the spikes of the contact solver."
    high, low = (np.abs(median_filter(run.efforts, (21, 1))).max() for run in (two, one))
    yield below("Peak torque, against two drives (N·m)", PAPER, high, low, note)
    dear, cheap = [
        float(integral(run, np.abs(run.efforts * run.speeds).sum(axis=1))) / _stride(run) for run in (two, one)
    ]
    yield below("Energy a metre, against two drives (J/m)", PAPER, dear, cheap)


CLAIMS: dict[str, Sequence[Claims]] = {
    "sarrus-linkage": [_paper, _straight, agreement],
    "sarrus-planar": [_paper, partial(agreement, order=2.0)],  # with every motion prescribed, only the gaps are left
    "sarrus-crawler": [_crawls, _strides_agree],
    "sarrus-crawler-spring": [_springs, _strides_agree],
    "four-bar": [agreement],
    "double-four-bar": [_a02],
}
