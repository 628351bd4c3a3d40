"""The exoskeleton's supporting leg."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.energy import mechanical_energy, work
from linkwright.sim import simulate
from linkwright.validation.findings import ValidationRow
from linkwright.validation.rows import CROSS_CHECK, Case, Claims, below, near, not_reproducible, verdict

PAPER = "exoskeleton paper"


def _energy(case: Case) -> Iterator[ValidationRow]:
    close = Case(case.name, {"check.relative": 1e-7}).check
    engine, theory = close.engine, close.theory or case.theory
    worst = np.abs(engine.efforts - theory.efforts)[:-1].max()
    yield near("The extrapolated engine's efforts follow the theory's (N·m, N)", CROSS_CHECK, 0.0, worst, 1e-4)
    measured, exact = (np.sum(work(run)) for run in (engine, theory))
    yield near("∫Σ|Q·q̇| dt in the extrapolated engine (J)", CROSS_CHECK, exact, measured, 1e-4)
    (given, taken), stored = work(case.theory), mechanical_energy(case.theory)
    yield near(
        "Signed work is the energy gained (J)", "energy balance", stored[-1] - stored[0], sum(given - taken), 1e-6
    )
    yield not_reproducible(
        "The energy of a step (J)",
        PAPER,
        155.2,
        round(float(np.sum(work(case.theory))), 2),
        "The paper gives no masses, lengths or paths, so its 155.2 J cannot be recomputed. The value here is for an "
        "adult's leg and was not tuned. The paper's second functional, the mean of Σ|M|, is in N·m and not in joules.",
    )
    yield verdict(case)


def _tracks(case: Case) -> Iterator[ValidationRow]:
    run = simulate(case.scenario)
    errors = np.abs(run.positions - case.scenario.drive.gait.at(run.time)).max(axis=0)
    sliding = np.array([joint.kind == "prismatic" for joint in run.robot.moving])
    yield below("The largest error of an angle (mrad, engine)", "requirement", 1, 1000 * errors[~sliding].max())
    yield below("The largest error of a length (mm, engine)", "requirement", 0.1, 1000 * errors[sliding].max())
    yield verdict(case)


CLAIMS: dict[str, Sequence[Claims]] = {"exoskeleton-leg": [_energy], "exoskeleton-leg-servo": [_tracks]}
