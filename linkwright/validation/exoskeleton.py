"""Claims about the exoskeleton's supporting leg."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

from linkwright.analysis.energy import mechanical_energy, work
from linkwright.analysis.motions.optimal_motion import optimize_motion
from linkwright.analysis.topics.bolted_base import bolted_base
from linkwright.core.arrays import Array
from linkwright.scenario import load
from linkwright.scenario.settings import ENGINE_NAMES
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, near, not_reproducible, verdict_agrees, verdict_only
from linkwright.validation.sources import CLOSED_FORM, CROSS_CHECK, Source

PAPER = Source(
    "exoskeleton paper",
    "published figure",
    "An article on a spatial model of two exoskeleton links of variable length, funded by RFBR and the Smolensk "
    "region as project 19-48-670002",
)
PINOCCHIO = Source(
    "Pinocchio",
    "independent code",
    "Pinocchio's recursive Newton-Euler algorithm along the built-in's spline, as a constant that a test recomputes",
)

STEP_WORK = 13.777218
"""∫Σ|Q·q̇| dt of the stride in J, by Pinocchio and the trapezoidal rule at 1 ms."""
PRESSURE_RANGE = (-0.0359273, -0.0449247, 0.1234419, 0.004155)
"""The least x and y of its centre of pressure, then the greatest, in m from the ankle, at the same times."""

_GRAVITY = 9.81
_FINE = {"engine.time_step": 2.5e-5}  # for what is integrated or differentiated between the samples
_UPRIGHT = [0.0, 0.0, 0.0, 0.05, 0.0, 0.0, 0.05]


def _efforts_and_energy(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that both solvers give the same efforts and work in a stride, and that the work balances the energy."""
    tight_check = ValidationCase(case.name, {"check.relative": 1e-7}).check
    engine = tight_check.engine
    theory = tight_check.theory or case.theory
    effort_error = np.abs(engine.efforts - theory.efforts)[1:-1].max()
    note = "The first and the last sample are left out, since the acceleration jumps there, and an engine averages it."
    claim = "The extrapolated engine's efforts follow the theory's (N·m, N)"
    yield near(claim, CROSS_CHECK, 0.0, effort_error, 1e-4, note)
    engine_work, theory_work = (
        np.trapezoid(np.abs(run.efforts * run.speeds).sum(axis=1)[1:], run.time[1:]) for run in (engine, theory)
    )
    note = "Both integrals leave out the first step, in which an engine has half the acceleration of a moving start."
    same_work = near("∫Σ|Q·q̇| dt in the extrapolated engine (J)", CROSS_CHECK, theory_work, engine_work, 1e-4, note)
    yield same_work
    fine = predict(case.varied(_FINE))
    positive_work, braking_work = work(fine)
    energy = mechanical_energy(fine)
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
        "The paper gives no masses, lengths or paths, so its 155.2 J cannot be recomputed. The value here is the "
        "drives' work in a stride of 0.48 m of an adult's leg, which is a local optimum among splines of 20 pieces. "
        "The paper's second functional, the mean of Σ|M|, is in N·m and not in joules.",
        pinned_by=same_work,
    )
    yield verdict_agrees(case)


def _centres_of_pressure(run: Trajectory) -> Array:
    topic = bolted_base(run)
    assert topic
    return topic.arrays["centre_of_pressure"][:, :2]


def _step_against_pinocchio(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the work of the stride, and how far its centre of pressure goes."""
    yield near("∫Σ|Q·q̇| dt in the theory (J)", PINOCCHIO, STEP_WORK, np.sum(work(case.theory)), 1e-5)
    points = _centres_of_pressure(predict(case.varied(_FINE)))
    yield near(
        "The least and the greatest (x, y) of the centre of pressure (m)",
        PINOCCHIO,
        PRESSURE_RANGE,
        np.r_[points.min(axis=0), points.max(axis=0)],
        1e-4,  # the momentum is differentiated between samples
        "The sole reaches from (−0.07, −0.05) to (0.19, 0.05).",
    )


def _lift_of_least_heat(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the optimiser lifts the body on one telescope along the cubic, which heats its motor least.

    The force is m·(g + a), and a has no mean. So ∫F² dt is m²·(g²·T + ∫a² dt), whose second term is at least 12·d²/T³.
    """
    mass, rise, duration, damping = 63 + 7.5 / 2, 0.05, 0.2, 5000.0
    motor = {"stall_torque": damping, "no_load_speed": 1.0}
    scenario = case.varied({"duration": duration, "controller": None, "actuators.thigh_length": motor})
    others = [name for name in scenario.robot.independent if name != "thigh_length"]
    lift = optimize_motion(scenario, {"thigh_length": rise}, locked=others, braking="recovered", efficiency=1)
    heat = mass**2 * (_GRAVITY**2 * duration + 12 * rise**2 / duration**3) / damping
    expected = mass * _GRAVITY * rise + heat
    yield near(
        "The least energy to lift the body 5 cm in 0.2 s on a DC motor (J)", CLOSED_FORM, expected, lift.energy, 1e-3
    )
    # The engine's speeds lag by half a step, and the force jumps at both ends.
    yield near("The engine's energy for that lift (J)", CROSS_CHECK, lift.energy, lift.as_dict()["engine"], 0.1)


def _coasting(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a stiff leg, free to choose its speed, coasts over the foot as an inverted pendulum does."""
    angle, length = 0.25, 0.86
    light = {"parameters.shank_mass": 1e-6, "parameters.thigh_mass": 1e-6}
    scenario = case.varied({"controller.points": [_UPRIGHT] * 3} | light)
    others = [name for name in scenario.robot.independent if name != "ankle_pitch"]
    ends = {"ankle_pitch": angle}
    vault = optimize_motion(scenario, ends, start={"ankle_pitch": -angle}, periodic=True, locked=others)

    def time_taken(speed: float) -> float:
        gain = 2 * _GRAVITY / length
        return quad(lambda tilt: (speed**2 + gain * (np.cos(angle) - np.cos(tilt))) ** -0.5, -angle, angle)[0]

    expected = brentq(lambda speed: time_taken(speed) - scenario.duration, 0.85, 2)
    speed = vault.scenario.drive.gait.state(0.0)[1, 1]
    yield near("The speed at which a stiff leg coasts over its foot (rad/s)", CLOSED_FORM, expected, speed, 1e-3)


def _sag_under_unknown_mass(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that an upright leg sinks until the servo's kp·e makes up for the weight that its model lacks."""
    masses = {"shank_mass": 3.5 * 1.1, "thigh_mass": 7.5 * 1.1, "body_mass": 63 * 1.1}
    run = simulate(case.varied({"controller.points": [_UPRIGHT] * 3, "engine.parameters": masses}))
    sag = 1000 * (0.05 - run.joint("shank_length")[-1])
    yield near("The sag with 10 % more mass than the model's (mm)", CLOSED_FORM, 1000 * 0.1 * _GRAVITY / 900, sag, 1e-4)


def _error_under_delay(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that a telescope with late readings follows a sine as the transfer function of its loop says."""
    amplitude, omega, delay, period = 0.01, 2 * np.pi / 0.4, 0.01, 0.001
    controller = {"kind": "sine", "amplitude": [0.0] * 6 + [amplitude], "offset": _UPRIGHT, "omega": omega}
    run = simulate(case.varied({"controller": controller | {"drive": "computed-torque", "delay": delay}}))
    s = 1j * omega
    hold, feedback = np.exp(-s * period / 2), 900 + 60 * s
    response = hold * (s**2 + feedback) / (s**2 + hold * feedback * np.exp(-s * delay))
    error = run.joint("thigh_length") - run.scenario.drive.gait.at(run.time)[:, -1]
    yield near(
        "The error along a sine of 10 mm at 2.5 Hz with a delay of 10 ms (mm)",
        CLOSED_FORM,
        1000 * amplitude * abs(response - 1),
        1000 * np.abs(error[run.time > 0.4]).max(),
        0.1,  # the engine's speeds are half a step older still, which adds up to 5 % to the delay
    )


def _stands_flat(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that in each engine the free foot stays put, and bears on the ground where the theory says."""
    scenario = case.varied({"engine.time_step": 5e-4})
    bolted = predict(load(scenario, {"world.base": "fixed", "start.xyz": [0, 0, 0.07]}))
    expected = _centres_of_pressure(bolted)
    for backend, engine in ENGINE_NAMES.items():
        run = simulate(load(scenario, {"engine.backend": backend}))
        rows = np.searchsorted(run.time, run.contacts.time - 1e-9)
        loads = run.contacts.force[:, 2]
        moments = [np.bincount(rows, loads * along, len(run.time)) for along in run.contacts.point.T[:2]]
        centres = np.column_stack(moments) / np.bincount(rows, loads, len(run.time)).clip(min=1e-9)[:, None]
        error = 1000 * np.abs(centres - expected)[1:-1].max()  # of first order in the step: 0.69 mm at 1 ms
        claim = f"The centre of the contact forces in {engine} follows the theory's (mm)"
        yield replace(near(claim, CROSS_CHECK, 0.0, error, 0.5), backend=backend)
        toe = run.point("foot", (0.19, 0.05, -0.07))
        heel = run.point("foot", (-0.07, -0.05, -0.07))
        moved = 1000 * max(np.ptp(corner, axis=0).max() for corner in (heel, toe))
        note = "A rigid sole that holds its centre of pressure, with friction to spare, does not move."
        row = near(f"The motion of the heel and the toe in {engine} (mm)", CLOSED_FORM, 0.0, moved, 1e-3, note)
        yield replace(row, backend=backend)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "exoskeleton-leg": [_efforts_and_energy, _step_against_pinocchio, _lift_of_least_heat, _coasting],
    "exoskeleton-leg-servo": [_sag_under_unknown_mass, _error_under_delay, verdict_only],
    "exoskeleton-leg-free": [_stands_flat],
}
