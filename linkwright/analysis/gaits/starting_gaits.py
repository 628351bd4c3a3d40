"""The gaits that a scenario itself gives the search to start from, and the scenario that runs a Fourier gait."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linkwright.analysis.controller_limits import controller_limits
from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array
from linkwright.scenario import Scenario, load
from linkwright.theory.closure import is_closed_loop
from linkwright.theory.joint_roles import wheel_joints

PHASES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
"""Where in its cycle a starting gait is sampled."""


def driven_wheels(scenario: Scenario, joints: Sequence[str]) -> list[str]:
    """Those of a gait's joints that spin rolling wheels."""
    robot = scenario.robot
    return [robot.independent[joint] for joint in wheel_joints(robot) if robot.independent[joint] in joints]


def from_joints(scenario: Scenario, joints: Sequence[str]) -> Array:
    """The matrix that takes these joints' positions, as a row, to what a gait gives: themselves, or the modes."""
    drive = scenario.drive
    if drive.shape_modes is None:
        return np.eye(len(joints))
    return np.linalg.pinv(drive.shape_modes.patterns[:, drive.columns(joints)]).astype(float)


def start_shape(scenario: Scenario, joints: Sequence[str]) -> Array:
    """Where the scenario starts what a gait gives."""
    positions = scenario.start.positions[[scenario.robot.joint_index(name) for name in joints]]
    return positions @ from_joints(scenario, joints)


def small_wave(centre: Array, scales: Array) -> Array:
    """A path to start from where none is given, sampled at `PHASES`."""
    return centre + 0.3 * scales * np.sin(PHASES[:, None] - 1.2 * np.arange(len(centre)))


def initial_gaits(scenario: Scenario, joints: Sequence[str], spec: GaitSpecification) -> tuple[list[Array], float]:
    """The coefficients of each gait to start from, and their omega.

    That is the scenario's gait if it is periodic, or else a wave around the start. A loop of steering and driving only
    turns a car, so with driven wheels there are also the figures of eight in which one joint runs twice as fast.
    """
    drive = scenario.drive
    to_variables = from_joints(scenario, joints)
    scales = np.linalg.norm(to_variables, axis=0)
    if is_closed_loop(drive, joints):
        omega = 2 * np.pi / drive.gait.period
        paths = [drive.gait.at(PHASES / omega)[:, drive.columns(joints)] @ to_variables]
    else:
        omega = 1.0
        centre = start_shape(scenario, joints)
        paths = [small_wave(centre, scales)]
        is_wheel = np.isin(joints, driven_wheels(scenario, joints))
        if is_wheel.any() and drive.shape_modes is None:
            paths = []
            for harmonics in 1 + np.eye(len(joints) + 1, len(joints), -1):
                angles = np.outer(PHASES, harmonics)
                # Each wheel starts at rest. The second term keeps one out of step with another.
                rolling = np.sin(angles) ** 3 * (is_wheel.cumsum() - 1).clip(max=1) - np.cos(angles)
                paths.append(centre + np.where(is_wheel, 0.4 * spec.max_excursion * rolling, 0.3 * np.sin(angles)))
            if spec.order == 1 or spec.objective == "speed":  # the starting gait sets the effort that "speed" may use
                paths = paths[:1]
    return coefficients_of(paths, scales, spec), omega


def coefficients_of(paths: Sequence[Array], scales: Array, spec: GaitSpecification) -> list[Array]:
    """The Fourier gaits nearest to some paths at `PHASES`. For a manoeuvre, each is also taken in reverse."""
    gaits = []
    for path in paths:
        coefficients = np.linalg.lstsq(fourier_basis(PHASES, spec.order), path)[0]
        # A symmetric gait can sit on a saddle point, so it is perturbed.
        gaits.append(coefficients * 0.999 + 1e-4 * scales * np.random.default_rng(0).normal(size=coefficients.shape))
    if spec.start_shape is None:
        return gaits
    backwards = np.r_[np.ones(1 + spec.order), -np.ones(spec.order)][:, None]
    return [from_rest(way, spec.start_shape) for gait in gaits for way in (gait, gait * backwards)]


def from_rest(gaits: Array, shape: Array) -> Array:
    """Return the Fourier gaits nearest to the given ones that start at rest in a shape."""
    order = gaits.shape[-2] // 2
    at_start = np.vstack([fourier_basis(np.zeros(1), order, derivative) for derivative in (0, 1)])
    freedom = np.r_[2, np.tile(1 / np.arange(1, order + 1) ** 2, 2)][:, None] * at_start.T  # slow waves change most
    return gaits + freedom @ np.linalg.inv(at_start @ freedom) @ (np.array([shape, 0 * shape]) - at_start @ gaits)


def delayed(gaits: Array, shift: float) -> Array:
    """Return the coefficients of the same Fourier gaits, started `shift` rad later in their cycle."""
    order = gaits.shape[-2] // 2
    waves = (gaits[..., 1 : 1 + order, :] - 1j * gaits[..., 1 + order :, :]) * np.exp(
        1j * shift * np.arange(1, order + 1)[:, None]
    )
    return np.concatenate([gaits[..., :1, :], waves.real, -waves.imag], axis=-2)


def fourier_keys(coefficients: Array, omega: float) -> dict[str, Any]:
    """The keys of the controller that runs a Fourier gait."""
    offset, cos, sin = np.split(coefficients, [1, 1 + len(coefficients) // 2])
    return {"kind": "fourier", "omega": omega, "offset": offset[0].tolist(), "cos": cos.tolist(), "sin": sin.tolist()}


def with_gait(scenario: Scenario, names: Sequence[str], coefficients: Array, omega: float) -> Scenario:
    """The scenario that runs one cycle of a Fourier gait from rest, with the original controller's limits and modes."""
    original = scenario.settings.controller or {}
    controller = fourier_keys(coefficients, omega)
    if scenario.drive.shape_modes:
        names = scenario.drive.joints
        controller["modes"] = original["modes"]
    controller["joints"] = names
    controller |= controller_limits(scenario, names)
    dependent = {name: position for name, position in scenario.settings.start.joints.items() if name not in names}
    at_rest = {"start.joint_speeds": None, "start.velocity": None, "start.angular_velocity": None}
    cycle = {"controller": controller, "duration": 2 * np.pi / omega, "start.joints": dependent or None}
    return load(scenario, cycle | at_rest)
