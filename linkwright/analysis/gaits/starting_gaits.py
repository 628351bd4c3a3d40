"""The gaits that a scenario itself gives the search to start from, and the scenario that runs a Fourier gait."""

from collections.abc import Sequence

import numpy as np

from linkwright.analysis.gaits.cycle import fourier_basis
from linkwright.analysis.gaits.search import GaitSpecification
from linkwright.analysis.geometry.closure import is_closed_loop
from linkwright.core.arrays import Array
from linkwright.scenario import Scenario, load
from linkwright.theory.joint_roles import wheel_joints


def driven_wheels(scenario: Scenario, joints: Sequence[str]) -> list[str]:
    """Those of a gait's joints that spin rolling wheels."""
    robot = scenario.robot
    return [robot.independent[joint] for joint in wheel_joints(robot) if robot.independent[joint] in joints]


def initial_gaits(scenario: Scenario, joints: Sequence[str], spec: GaitSpecification) -> tuple[list[Array], float]:
    """The coefficients of each gait to start from, and their omega.

    That is the scenario's gait if it is periodic, or else a wave around the start. A loop of steering and driving only
    turns a car, so with driven wheels there are also the figures of eight in which one joint runs twice as fast.
    """
    drive = scenario.drive
    phases = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    if is_closed_loop(drive, joints):
        omega = 2 * np.pi / drive.gait.period
        paths = [drive.gait.at(phases / omega)[:, drive.columns(joints)]]
    else:
        omega = 1.0
        centre = scenario.start.positions[[scenario.robot.joint_index(name) for name in joints]]
        paths = [centre + 0.3 * np.sin(phases[:, None] - 1.2 * np.arange(len(joints)))]
        is_wheel = np.isin(joints, driven_wheels(scenario, joints))
        if is_wheel.any():
            paths = []
            for harmonics in 1 + np.eye(len(joints) + 1, len(joints), -1):
                angles = np.outer(phases, harmonics)
                # Each wheel starts at rest. The second term keeps one out of step with another.
                rolling = np.sin(angles) ** 3 * (is_wheel.cumsum() - 1).clip(max=1) - np.cos(angles)
                paths.append(centre + np.where(is_wheel, 0.4 * spec.max_excursion * rolling, 0.3 * np.sin(angles)))
            if spec.order == 1 or spec.objective == "speed":  # the starting gait sets the effort that "speed" may use
                paths = paths[:1]
    starts = []
    for path in paths:
        coefficients = np.linalg.lstsq(fourier_basis(phases, spec.order), path)[0]
        # A symmetric gait can sit on a saddle point, so it is perturbed.
        starts.append(coefficients * 0.999 + 1e-4 * np.random.default_rng(0).normal(size=coefficients.shape))
    return starts, omega


def with_gait(scenario: Scenario, names: Sequence[str], coefficients: Array, omega: float) -> Scenario:
    """The scenario that runs one cycle of a Fourier gait from rest, with the limits of the original controller."""
    order = len(coefficients) // 2
    joints = [scenario.robot.moving[scenario.robot.joint_index(name)] for name in names]
    controller = {
        "kind": "fourier",
        "joints": names,
        "omega": omega,
        "offset": coefficients[0],
        "cos": coefficients[1 : 1 + order],
        "sin": coefficients[1 + order :],
    }
    original = scenario.settings.controller or {}
    if "effort_limit" in original:
        controller["effort_limit"] = [min(joint.effort, 1e30) for joint in joints]
    if "speed_limit" in original:
        controller["speed_limit"] = [min(joint.speed, 1e30) for joint in joints]
    dependent = {name: position for name, position in scenario.settings.start.joints.items() if name not in names}
    at_rest = {"start.joint_speeds": None, "start.velocity": None, "start.angular_velocity": None}
    cycle = {"controller": controller, "duration": 2 * np.pi / omega, "start.joints": dependent or None}
    return load(scenario, cycle | at_rest)
