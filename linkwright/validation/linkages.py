"""Claims about the Sarrus linkage and the four-bars."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import radians

import numpy as np

from linkwright.analysis.linkage import linkage
from linkwright.sim import simulate
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, below, equal, near, verdict_agrees
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, INDEPENDENT, Source

PAPER = Source(
    "Sarrus linkage paper",
    "published figure",
    "K. Julius, R. Kellogg, S. Singhal and S. A. Dhakshinamoorthy, “System Kinematics”",
)
_A02 = Source(
    "IFToMM benchmark A02",
    "independent code",
    "The double four-bar of IFToMM's library of multibody benchmarks, solved without Linkwright's code",
)
KNEE = (0.06, 0, 0)  # m, in the frame of link A
LOAD = (0.6, 5.886, 0)  # N, at the knee
TORQUE = 0.309940487669738  # N·m, for that load
SPEED = 0.0803148  # m/s, of the knee along x
A02_FINAL_TIP = (0.32845811, 0.94451854)  # m, as (x, z)


def _paper_values(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the Sarrus linkage's pose, Jacobians, torque and power at the paper's operating point."""
    mechanism = linkage(case.scenario)
    rows = [mechanism.joints.index(name) for name in ("qB", "qD", "qE")]
    note = "The paper's own solved pose is up to 2e-5 m off, from a loose optimiser."
    yield equal("Degrees of freedom", PAPER, 1, mechanism.freedom)
    yield near("qB, qD and qE at qA = −35°", INDEPENDENT, np.radians([70, -70, 35]), mechanism.pose[rows], 1e-12, note)
    yield near("The extension (m)", INDEPENDENT, 0.0982982453, case.theory.point("top")[0, 0], 1e-10)
    yield near(
        "The internal Jacobian, from the paper's formulas at that pose",
        PAPER,
        (-2, 2, -1),
        mechanism.jacobian()[rows, 0],
        1e-10,
    )
    knee_jacobian = mechanism.output_jacobian("A", KNEE)[:, 0]
    yield near(
        "The output Jacobian at the knee (m)", PAPER, (0.0344145861810628, 0.0491491226573395), knee_jacobian[:2], 1e-10
    )
    demand = mechanism.demand("A", KNEE, LOAD, (2.34 * knee_jacobian).tolist())
    yield near("The torque for its load (N·m)", PAPER, TORQUE, demand.torque[0], 1e-10)
    yield near("The power at 2.34 rad/s (W)", PAPER, 0.725260741147187, demand.power, 1e-10)
    input_speed = mechanism.demand("A", KNEE, LOAD, (SPEED, None, None)).speed[0]
    yield near("The input speed for 0.0803148 m/s (rad/s)", INDEPENDENT, 2.3337430117, input_speed, 1e-10)
    held = simulate(case.varied({"controller.amplitude": [0.0], "duration": 0.05}))
    yield near("The torque that holds the load (engine)", PAPER, TORQUE, held.efforts[-1, 0], TORQUE / 1000)


def _moves_straight(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the loop stays closed and the plate moves in a straight line, whether driven or released."""
    falling = {"controller": None, "loads": None, "world.gravity": [-2, -4, -9], "parameters.stiffness": 0.05}
    released = ValidationCase(case.name, falling | {"start.joints.qA": radians(-25), "start.hold": ["qA"]})
    note = "Each chain keeps the plate in a plane, and the two planes meet in a line, so the exact drift is zero."
    for label, scenario in (("driven", case.scenario), ("released on a spring under gravity", released.scenario)):
        run = simulate(scenario)
        drift = 1000 * np.abs(run.point("top")[:, 1:]).max()
        yield below(f"The loop's gap, {label} (mm, engine)", CLOSED_FORM, 0.01, 1000 * run.channels["loop_gap"].max())
        yield below(f"The plate's sideways drift, {label} (mm, engine)", CLOSED_FORM, 0.01, drift, note)
    yield near("The released linkage follows the theory (rad)", CROSS_CHECK, 0.0, released.check.difference, 1e-5)


def _benchmark_a02(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the double four-bar passes its singular poses and ends where the IFToMM benchmark does."""
    for label, run, tolerance in (
        ("theory", case.theory, 1e-6),
        ("engine, extrapolated", case.check.engine, 1e-6),
        ("engine at a step of 1 ms", simulate(case.scenario), 1e-3),
    ):
        tip = run.point("crank1", (1, 0, 0))[-1, [0, 2]]
        yield near(f"The first crank's tip at 10 s ({label})", _A02, A02_FINAL_TIP, tip, tolerance)
    yield verdict_agrees(case)


def _singular_poses(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the double four-bar is singular twice in a turn."""
    count = len(linkage(case.scenario).singular_poses)
    yield equal("Singular poses in a turn, where the cranks lie along the frame", CLOSED_FORM, 2, count)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "sarrus-linkage": [_paper_values, _moves_straight, agreement],
    # With every motion prescribed, only the gaps are left, and those are of second order.
    "sarrus-planar": [_paper_values, partial(agreement, order=2.0)],
    "four-bar": [agreement],
    "double-four-bar": [_benchmark_a02, _singular_poses],
}
