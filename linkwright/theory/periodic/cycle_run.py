"""The trajectory of one steady cycle, and the scenario that starts on it."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from linkwright.controllers.signals import SignalLog
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import evaluate
from linkwright.core.rotations import to_rpy
from linkwright.mechanics.model import Model, unpack_state
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario, load
from linkwright.theory.impulses import skidding_impulses
from linkwright.theory.periodic.cycle_map import CycleMap
from linkwright.theory.recording import build_trajectory
from linkwright.theory.rollout import SampleBlock
from linkwright.theory.scope import require_clear_of_ground, require_one_direction
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_LEAST_SAMPLES = 1000  # in a cycle
_SAMPLES_IN_A_WAVE = 200  # of the gait's fastest sinusoid
_SAMPLES_IN_A_PIECE = (10, 200)  # however short it is: the fewer if that many would pass the next figure
_SAMPLES_FOR_PIECES = 20_000


def split_readings(model: Model, readings: Array) -> list[Array]:
    """Split the last axis of `TangentStepper.readings` into the last four parts of a `SampleBlock`."""
    sizes = [model.layout.joint_speeds.stop, model.signal.numel(), len(model.joints)]
    *parts, forces = np.split(readings, np.cumsum(sizes), axis=-1)
    return [*parts, forces.reshape(*forces.shape[:-1], len(model.rows), 3).swapaxes(-1, -2)]


def started_at(scenario: Scenario, state: RobotState, duration: float) -> Scenario:
    """Return the scenario that starts in a state, at its gait's phase 0 and with no impulse, and lasts `duration`."""
    robot, root = scenario.robot, state.root

    def plain(vector: Array) -> list[float]:
        """Rounding must not take a planar robot out of its plane."""
        return np.where(np.abs(vector) > 1e-13 * np.abs(vector).max(), vector, 0.0).tolist()

    free = [(robot.moving[i], i) for i in robot.independent_indices if robot.moving[i].name not in scenario.prescribed]
    positions = {joint.name: float(np.clip(state.positions[i], joint.lower, joint.upper)) for joint, i in free}
    keys: dict[str, Any] = {
        "duration": duration,
        "start.impulse": False,
        "start.joints": scenario.settings.start.joints | positions or None,
        "start.joint_speeds": {joint.name: float(state.speeds[i]) for joint, i in free} or None,
    }
    if scenario.free_base:
        rpy = to_rpy(root.rotation)
        keys["start.xyz"] = root.xyz.tolist()
        keys["start.rpy"] = np.where(np.abs(rpy) > 1e-13, rpy, 0.0).tolist()
        keys["start.velocity"] = plain(root.velocity)
        keys["start.angular_velocity"] = plain(root.angular_velocity)
    return load(scenario, keys)


def _log_jumps(log: EventLog, cycle: CycleMap, tables: list[Array]) -> None:
    """Log where a prescribed speed jumps from one piece's readings to the next, and each wheel that would skid."""
    model = cycle.model
    ends, *_ = split_readings(model, np.array([table[-1] for table in tables]))
    starts, signals, *_ = split_readings(model, np.array([table[0] for table in tables[1:] + tables[:1]]))
    times = np.array([piece.start + piece.duration for piece in cycle.pieces])
    speeds = np.vstack(tables)[:, model.layout.joint_speeds]
    jumps = np.abs(starts - ends)[:, model.layout.joint_speeds] > 1e-6 * np.abs(speeds).max(axis=0)
    for joint in model.prescribed:
        text = f"the effort and the energy leave out a jump in the speed of '{model.joints[joint]}'"
        log.add_where("remark", text, times, jumps[:, joint])
    if model.axle_rows:
        skids = skidding_impulses(model, ends, signals, cycle.formulation.values)
        for row, column in zip(model.axle_rows, skids.T, strict=True):
            log.add_where("impulse", model.rows[row].link, times, column)


def cycle_run(cycle: CycleMap, point: Array) -> Trajectory:
    """Return the cycle from a point, with its efforts, forces and events. Its `scenario` is the map's own.

    Raises:
        TheoryError: A collision shape meets the ground, or a gear with losses reverses.
    """
    scenario, model, values = cycle.scenario, cycle.model, cycle.formulation.values
    spacing = min(cycle.period / _LEAST_SAMPLES, scenario.drive.gait.time_scale / _SAMPLES_IN_A_WAVE)
    least = int(np.clip(_SAMPLES_FOR_PIECES // len(cycle.pieces), *_SAMPLES_IN_A_PIECE))
    counts = (max(ceil(piece.duration / spacing - 1e-6), least) for piece in cycle.pieces)
    times = [np.linspace(0, piece.duration, 1 + count) for piece, count in zip(cycle.pieces, counts, strict=True)]
    # An effort can jump between two pieces, so it is sampled just before their junction too.
    times[:-1] = [np.insert(part, -1, part[-1] - 1e-4 * part[1]) for part in times[:-1]]
    _, samples = cycle.follow(point, np.zeros((1, len(point))), cycle.no_direction, times)
    tables = [
        evaluate(cycle.stepper.readings, elapsed[:, None], duals[0, :, 0], piece.constants)[0][..., 0]
        for piece, elapsed, duals in zip(cycle.pieces, times, samples, strict=True)
    ]

    log = EventLog()
    if model.prescribed and cycle.equations.has_inertia:
        _log_jumps(log, cycle, tables)

    all_times = np.concatenate([piece.start + part[:-1] for piece, part in zip(cycle.pieces, times, strict=True)])
    table = np.vstack([*(table[:-1] for table in tables), tables[-1][-1:]])
    block = SampleBlock(np.r_[all_times, cycle.period], *split_readings(model, table))
    postures = unpack_state(scenario.robot, block.states)
    cycle.formulation.fall_detector.watch(block.times, postures.root.rotation, log)
    run = build_trajectory(scenario, model, values, block, log, SignalLog(), cycle.gear_directions)
    require_one_direction(run, cycle.gear_directions)
    log.add_all(require_clear_of_ground(run))
    return replace(run, events=log.events)
