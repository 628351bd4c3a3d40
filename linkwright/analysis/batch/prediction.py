"""`predict_batch`: the theory's prediction for many variations of a scenario."""

import os
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from linkwright.analysis.batch.kernel import kernel_of
from linkwright.analysis.batch.margins import thresholds_of
from linkwright.analysis.batch.points import DirectPoints, points_like
from linkwright.analysis.batch.result import PENDING, Batch, store_run
from linkwright.analysis.batch.scheduling import Scheduler, chunk_size
from linkwright.analysis.batch.variation import Rows, VariedKeys, direct_targets
from linkwright.analysis.summary import failure_status
from linkwright.core.arguments import is_finite_number
from linkwright.core.errors import InputError, LinkwrightError
from linkwright.core.native.compilation import native_mode
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.scenario.loading import split_dotted_key
from linkwright.theory.formulation import formulation_of
from linkwright.theory.prediction import predict_on
from linkwright.theory.scope import switches_contacts
from linkwright.theory.stepper import stepper_of

DEFAULT_TOLERANCE = 1e-10
_TOLERANCES = 1e-14, 1e-6
_MOST_SPANS = 100_000  # of a point in a lane
_TRIAL_POINTS = 5


def predict_batch(
    scenario: Scenario,
    # The values are `object` because type checkers infer that for a dictionary such as {"a": [1, 2], "b": [0.5]}.
    vary: Mapping[str, object],
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    workers: int | None = None,
) -> Batch:
    """Predict a scenario at many values of its keys, and return each point's final pose and metrics.

    A point's results are those of `predict` for `load(scenario, {key: values[point]})`, to the tolerance. They do not
    depend on the other points, and a point that is invalid or fails gets that as its status.

    Any key can vary. The quickest, at microseconds a point, are `duration`, the numbers of `start`, and those of a
    "sine", "wave", "fourier" or "step" gait. Any other key, such as "parameters.length2", loads the scenario once for
    each distinct value. A scenario with feedback, actuators, pushes or `elements` is predicted one point at a time.

    Args:
        scenario: The scenario to vary, from `load`.
        vary: For each dotted key, a list or an array with one value for each point, such as
            `{"controller.omega": [1, 2], "duration": [6.28, 3.14]}` for two points. The keys vary together. A single
            number fills a list that the scenario's controller has.
        tolerance: The relative error allowed in a step, from 1e-14 to 1e-6; 1e-10 by default. `predict` uses 1e-12.
        workers: The number of threads. By default, one for each core that this process may use.

    Returns:
        Arrays with one row for each point.

    Raises:
        InputError: An argument is wrong, a key does not exist, or the keys have different numbers of values.
    """
    variation = VariedKeys(require_scenario(scenario, needs_mass=False), vary)
    if not (is_finite_number(tolerance) and _TOLERANCES[0] <= tolerance <= _TOLERANCES[1]):
        raise InputError(f"tolerance: got {tolerance!r}; give a number from {_TOLERANCES[0]:g} to {_TOLERANCES[1]:g}")
    if workers is not None and (isinstance(workers, bool) or not isinstance(workers, Integral) or workers < 1):
        raise InputError(f"workers: got {workers!r}; give 1 or more, or None for one on each core")
    native_mode()  # a wrong value would otherwise be blamed on every point
    _require_known_keys(variation)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    batch = _run_lanes(variation, float(tolerance), int(workers or cores or 1))
    for row in np.flatnonzero(batch.status == PENDING).tolist():
        try:
            store_run(batch, row, predict_on(Grid.of(variation.load(row)), tolerance=tolerance))
        except LinkwrightError as error:
            batch.status[row], fall = failure_status(error)
            batch.fall[row] = np.nan if fall is None else fall
    return batch


def predict_in_lanes(scenario: Scenario, vary: Mapping[str, Any], tolerance: float, threads: int) -> Batch:
    """Do what `predict_batch` does, but leave the points that need a run of their own with the status "pending".

    This runs none of the user's code, and the work for each point is bounded.
    """
    return _run_lanes(VariedKeys(scenario, vary), tolerance, threads)


def _require_known_keys(variation: VariedKeys) -> None:
    """Raise the error of a key that does not exist, which would otherwise be the status of every point."""
    errors = []
    for row in range(0, variation.count, 1 + variation.count // _TRIAL_POINTS):
        try:
            variation.load(row)
            return
        except InputError as error:
            errors.append(error)
    if not errors:  # there are no points
        return
    message = str(errors[0])
    names = [*variation.keys, *(part for key in variation.keys for part in split_dotted_key(key))]
    blames_a_key = ("unknown" in message or "cannot set" in message) and any(f"'{name}'" in message for name in names)
    if blames_a_key or "is not set, so one entry" in message:
        raise errors[0]


def _run_lanes(variation: VariedKeys, tolerance: float, threads: int) -> Batch:
    batch = Batch(variation.count)
    with Scheduler(batch, threads) as scheduler:
        for rows in variation.groups():
            # Each row of this table holds points that are one and the same scenario.
            table = _add_group(scheduler, variation, rows, tolerance)[:, None] if variation.targets else rows[None]
            for same_rows in table:
                try:
                    _add_same_points(scheduler, variation.load(same_rows[0]), same_rows, tolerance)
                except LinkwrightError as error:
                    batch.status[same_rows], _ = failure_status(error)
    return batch


def _fits_in_a_lane(scenario: Scenario) -> bool:
    if switches_contacts(scenario):
        return False
    drive = scenario.drive
    has_more = drive.feedback or scenario.user_elements or scenario.robot.actuators or scenario.plant.pushes
    return not has_more and scenario.duration / drive.gait.starts[-1] * len(drive.gait.pieces) < _MOST_SPANS


def _add_same_points(scheduler: Scheduler, scenario: Scenario, rows: Rows, tolerance: float) -> None:
    """Schedule points that are all this scenario, if the lanes can run it."""
    if not _fits_in_a_lane(require_scenario(scenario)):
        return
    Grid.of(scenario)  # which refuses a run that is too long
    formulation = formulation_of(scenario)
    thresholds = thresholds_of(scenario, formulation)
    stepper = stepper_of(formulation.planar or formulation.full, scenario.drive.form)
    points = points_like(scenario, formulation, thresholds.values, rows)
    for first in range(0, len(rows), size := chunk_size(points)):
        scheduler.add(
            kernel_of(stepper, scenario.plant, thresholds),
            formulation.step_tolerance(tolerance),
            points[first : first + size],
        )


def _add_group(scheduler: Scheduler, variation: VariedKeys, rows: Rows, tolerance: float) -> Rows:
    """Schedule points that differ only in direct keys, and return those of them that have to be loaded one by one."""
    with suppress(LinkwrightError):  # the points themselves may be valid, or else they have errors of their own
        scenario = require_scenario(_with_joints_named(variation.load(rows[0], with_direct_keys=False), variation))
        if not _fits_in_a_lane(scenario):
            return rows[:0]  # they stay pending
        targets = direct_targets(scenario, variation.keys)
        formulation = formulation_of(scenario)
        thresholds = thresholds_of(scenario, formulation)
        equations = formulation.planar or formulation.full
        like = points_like(scenario, formulation, thresholds.values, rows)
        if targets == variation.targets:
            uncovered = []
            for first in range(0, len(rows), size := chunk_size(like)):
                chunk = like[first : first + size]
                direct = DirectPoints(chunk, formulation, targets, variation.columns(chunk.rows))
                uncovered.append(chunk.rows[~direct.is_covered])
                if direct.is_covered.any():
                    kernel = kernel_of(stepper_of(equations, direct.layout), scenario.plant, thresholds)
                    points = direct.points if direct.is_covered.all() else direct.points[direct.is_covered]
                    scheduler.add(kernel, formulation.step_tolerance(tolerance), points)
            rows = np.concatenate(uncovered)
    return rows


def _with_joints_named(scenario: Scenario, variation: VariedKeys) -> Scenario:
    """Return the scenario with each varied joint in its `start` table, at the value that it has anyway.

    Loading that checks that the joint may be started by hand, and keeps a wheel's speed from being worked out.
    """
    overrides = {}
    for key, target in variation.targets.items():
        if len(target.name) == 3:
            _, table, joint = target.name
            values = scenario.start.positions if table == "joints" else scenario.start.speeds
            overrides[key] = float(values[scenario.robot.joint_index(joint)])
    return load(scenario, overrides) if overrides else scenario
