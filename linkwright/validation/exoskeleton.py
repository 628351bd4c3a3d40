"""Claims about the exoskeleton's supporting leg."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.energy import mechanical_energy, work
from linkwright.sim import simulate
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, below, near, not_reproducible, verdict_agrees
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, REQUIRED, Source

PAPER = Source(
    "exoskeleton paper",
    "published figure",
    "An article on a spatial model of two exoskeleton links of variable length, funded by RFBR and the Smolensk "
    "region as project 19-48-670002",
)


def _efforts_and_energy(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that both solvers give the same efforts and work in a step, and that the work balances the energy."""
    tight_check = ValidationCase(case.name, {"check.relative": 1e-7}).check
    engine = tight_check.engine
    theory = tight_check.theory or case.theory
    effort_error = np.abs(engine.efforts - theory.efforts)[:-1].max()
    yield near("The extrapolated engine's efforts follow the theory's (N·m, N)", CROSS_CHECK, 0.0, effort_error, 1e-4)
    engine_work, theory_work = (np.sum(work(run)) for run in (engine, theory))
    same_work = near("∫Σ|Q·q̇| dt in the extrapolated engine (J)", CROSS_CHECK, theory_work, engine_work, 1e-4)
    yield same_work
    positive_work, braking_work = work(case.theory)
    energy = mechanical_energy(case.theory)
    yield near(
        "Signed work is the energy gained (J)",
        CLOSED_FORM,
        energy[-1] - energy[0],
        sum(positive_work - braking_work),
        1e-6,
    )
    yield not_reproducible(
        "The energy of a step (J)",
        PAPER,
        155.2,
        round(float(np.sum(work(case.theory))), 2),
        "The paper gives no masses, lengths or paths, so its 155.2 J cannot be recomputed. The value here is for an "
        "adult's leg and was not tuned. The paper's second functional, the mean of Σ|M|, is in N·m and not in joules.",
        pinned_by=same_work,
    )
    yield verdict_agrees(case)


def _servo_tracks(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the servo keeps every joint close to its gait."""
    run = simulate(case.scenario)
    errors = np.abs(run.positions - case.scenario.drive.gait.at(run.time)).max(axis=0)
    is_prismatic = np.array([joint.kind == "prismatic" for joint in run.robot.moving])
    yield below("The largest error of an angle (mrad, engine)", REQUIRED, 1, 1000 * errors[~is_prismatic].max())
    yield below("The largest error of a length (mm, engine)", REQUIRED, 0.1, 1000 * errors[is_prismatic].max())
    yield verdict_agrees(case)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "exoskeleton-leg": [_efforts_and_energy],
    "exoskeleton-leg-servo": [_servo_tracks],
}
