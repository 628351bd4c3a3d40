"""A scenario's trajectory according to its equations."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from linkwright.controllers.gait import Piece
from linkwright.controllers.sampled import SampledController
from linkwright.controllers.sensors import Sensors
from linkwright.controllers.signals import SignalLog
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError, TheoryError
from linkwright.mechanics.model import Model, unpack_state
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid, divided
from linkwright.scenario.start import with_gait_speeds
from linkwright.theory.actuation import actuated, joints_with_losses
from linkwright.theory.equations import Equations
from linkwright.theory.fall_watch import FallWatch
from linkwright.theory.formulation import Formulation, formulation_of
from linkwright.theory.impulses import skidding_impulses
from linkwright.theory.recording import build_trajectory
from linkwright.theory.rollout import TOLERANCE, IntegrationStalled, Rollout, SampleBlock
from linkwright.theory.scope import (
    directions_of_motion,
    has_inertia,
    require_clear_of_ground,
    require_one_direction,
    switches_contacts,
)
from linkwright.theory.stalls import stall_message
from linkwright.theory.walking.prediction import predict_walk
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_ENGINE_STEPS_PER_STEP = 3  # at most, with user elements; a step's stages are then less than one engine step apart


def predict(scenario: Scenario) -> Trajectory:
    """Integrate the equations of motion that are derived from the scenario's robot file.

    A free robot that stays in the plane of the ground is integrated in its reduced equations. Any other robot, and any
    scenario with pushes, `elements` of your own or `theory.inertia = false`, uses the full equations. On feet,
    `theory.inertia = false` selects the quasi-static model of walking instead, in which feet lift, land and slip.

    Args:
        scenario: The robot, world and controller, from `load`.

    Returns:
        The motion, sampled at the same times as `simulate` samples it.

    Raises:
        InputError: `scenario` is not a scenario, its run would be too long, or an element's symbolic law is wrong.
        TheoryError: The equations do not describe the scenario. If they do at first, `partial` holds the run so far.
        SimulationError: The controller failed.
        KeyboardInterrupt: Ctrl-C was pressed. Once the run has begun, this too has a `partial`.
    """
    return predict_on(Grid.of(scenario))


def predict_on(grid: Grid, reduced: bool = True, tolerance: float = TOLERANCE) -> Trajectory:
    """Predict the grid's scenario at the grid's recorded times.

    Args:
        grid: The scenario, and the times to sample.
        reduced: Whether to use the reduced equations where they hold. If false, the full ones are always used.
        tolerance: The relative error allowed in a step. A robot whose feet have friction uses a fixed one instead.
    """
    if switches_contacts(grid.scenario):
        run = predict_walk(grid)
    else:
        run = _integrate_with_gear_directions(grid, reduced, tolerance)
    if ground_events := require_clear_of_ground(run):
        event_log = EventLog()
        event_log.add_all((*run.events, *ground_events))
        return replace(run, events=event_log.events)
    return run


def _integrate_with_gear_directions(grid: Grid, reduced: bool, tolerance: float) -> Trajectory:
    """Integrate with a guess of the way in which each gear with losses turns, and again if one starts the other way."""
    scenario = grid.scenario
    lossy = joints_with_losses(scenario.plant)
    if not lossy:
        return _choose_and_integrate(grid, reduced, tolerance, {})
    columns = [scenario.robot.joint_index(name) for name in lossy]
    directions = np.where(scenario.start.speeds[columns] < 0, -1.0, 1.0)
    for _ in range(1 + len(lossy)):
        guess = dict(zip(lossy, directions.tolist(), strict=True))
        run = _choose_and_integrate(grid, reduced, tolerance, guess)
        signs = directions_of_motion(scenario, run.speeds)[:, columns]
        first_signs = signs[np.abs(signs).argmax(axis=0), np.arange(len(lossy))]
        if not np.any(first_signs == -directions):
            break
        directions = np.where(first_signs, first_signs, directions)
    require_one_direction(run, guess)
    return run


def _choose_and_integrate(grid: Grid, reduced: bool, tolerance: float, directions: Mapping[str, float]) -> Trajectory:
    """Choose among the inertia-free, the reduced and the full equations, and integrate them."""
    formulation = formulation_of(grid.scenario)
    if reduced and formulation.planar:
        try:
            return _integrate(grid, formulation, formulation.planar, tolerance, directions)
        except TheoryError:
            # Unprescribed joints can pass through a shape that is singular for a gait.
            if not formulation.model.unprescribed:
                raise
    return _integrate(grid, formulation, formulation.full, tolerance, directions)


def longest_step_for(scenario: Scenario, model: Model) -> float:
    """Return the limit on the integrator's steps, which could pass over a short pulse or a bump of a user's law."""
    return _ENGINE_STEPS_PER_STEP * scenario.settings.engine.time_step if model.has_user_elements else np.inf


def _integrate(
    grid: Grid, formulation: Formulation, equations: Equations, tolerance: float, directions: Mapping[str, float]
) -> Trajectory:
    """Integrate one set of equations over the grid's spans, calling any feedback controller at the start of each."""
    scenario = grid.scenario
    model, values = formulation.model, formulation.values
    longest_step = longest_step_for(scenario, model)
    equations, constants = actuated(equations, scenario, directions)
    rollout = Rollout(equations, scenario.drive.form, np.concatenate([constants, values]), longest_step)
    rollout.restart(formulation.start, formulation.step_tolerance(tolerance), scenario.duration, grid.sample_count)
    blocks: list[SampleBlock] = []
    event_log = EventLog()
    falls = FallWatch(grid, formulation.fall_detector, equations.is_reduced, event_log)
    signal_log = SignalLog()
    feedback = scenario.drive.feedback
    sensors = Sensors(scenario.plant, feedback.sampling, event_log.add_remark, signal_log) if feedback else None
    controller = SampledController(feedback) if feedback else None
    speed_can_jump = model.prescribed and model.axle_rows and has_inertia(scenario)
    if controller and has_inertia(scenario):  # its first reading comes after the starting impulse
        first, columns = with_gait_speeds(scenario.robot, scenario.drive, scenario.start), scenario.plant.driven_indices
        rollout.take_impulse(Piece.polynomial(np.inf, (first.positions[columns], first.speeds[columns])))

    def follow(piece: Piece, start: float, end: float, step: float, times: Array) -> None:
        """Integrate from `start` to `end`, and keep the samples at those of the `times` that are reached."""
        try:
            rollout.advance(piece, end - start, start)
        except IntegrationStalled as stall:
            stall_time = start + stall.elapsed
            times = times[times < stall_time]
            raise TheoryError(stall_message(scenario, model, stall, stall_time, rollout.state)) from None
        except KeyboardInterrupt:
            times = times[times <= start + rollout.elapsed]
            raise
        finally:
            if len(times):
                blocks.append(rollout.sample(times, start))
            falls.between_samples(rollout, start, step)

    def trajectory() -> Trajectory:
        samples = SampleBlock(*map(np.concatenate, zip(*blocks, strict=True))) if len(blocks) > 1 else blocks[0]
        falls.at_samples(samples.times, samples.states)
        return build_trajectory(scenario, model, values, samples, event_log, signal_log, directions)

    try:
        for span, times in grid.recorded():
            if span.start == span.origin:
                piece = span.piece
                if controller and sensors:
                    posture = unpack_state(scenario.robot, rollout.state)
                    piece = controller.act(sensors.read(span.start, posture), posture)
                if span.start and speed_can_jump:
                    _log_impulses(event_log, model, values, rollout.state, span.start, piece)
            # The grid leaves a span whole if a push switches very near one of its ends.
            for start, end in pairwise(divided(span.start, span.end, grid.switching_times)):
                count = len(times) if end == span.end else np.searchsorted(times, end)
                rest = piece if start == span.origin else piece.segment(start - span.origin, end - start)
                follow(rest, start, end, span.step * grid.refinement, times[:count])
                times = times[count:]
    except (SimulationError, KeyboardInterrupt) as error:
        partial = trajectory() if blocks else None
        vars(error)["partial"] = partial  # a KeyboardInterrupt declares no such attribute
        raise
    return trajectory()


def _log_impulses(event_log: EventLog, model: Model, values: Array, state: Array, time: float, piece: Piece) -> None:
    """Log an event for each axle that takes an impulse because the gait's speed jumps at the start of `piece`."""
    (skids,) = skidding_impulses(model, state, piece.state(0.0).ravel(), values)
    for row in compress(model.axle_rows, skids):
        event_log.add("impulse", model.rows[row].link, time)
