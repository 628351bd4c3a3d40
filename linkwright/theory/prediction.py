"""A scenario's trajectory according to its equations."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.gait import Piece
from linkwright.controllers.sampled import SampledController
from linkwright.controllers.sensors import Sensors
from linkwright.controllers.signals import SignalLog
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import evaluate
from linkwright.core.errors import SimulationError, TheoryError
from linkwright.mechanics.layout import JOINTS, SPEED, X
from linkwright.mechanics.model import Model, coordinate_scales, model_of, pack_state, unpack_state
from linkwright.mechanics.motion import impulses
from linkwright.robots.skidding import wheel_lying_flat, why_wheels_skid
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid, divided
from linkwright.scenario.start import with_gait_speeds
from linkwright.theory.actuation import actuated, shaping_actuators, without_actuators_limits
from linkwright.theory.equations import Equations
from linkwright.theory.fall_watch import FallWatch
from linkwright.theory.full import full_equations
from linkwright.theory.planarity import NotReducible, reduce_to_plane
from linkwright.theory.recording import SampleBlock, build_trajectory
from linkwright.theory.rollout import TOLERANCE, IntegrationStalled, Rollout
from linkwright.theory.scope import (
    directions_of_motion,
    has_friction,
    has_inertia,
    require_clear_of_ground,
    require_modelled,
    require_one_direction,
    require_viscous,
)
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_TOLERANCE_WITH_FEET = 1e-7  # the error allowed in a step; the feet's smoothed friction is itself far less exact
_ENGINE_STEPS_PER_STEP = 3  # at most, with user elements; a step's stages are then less than one engine step apart


def predict(scenario: Scenario) -> Trajectory:
    """Integrate the equations of motion that are derived from the scenario's robot file.

    A free robot that stays in the plane of the ground is integrated in its reduced equations. Any other robot, and any
    scenario with pushes, `elements` of your own or `theory.inertia = false`, uses the full equations.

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
    if has_friction(grid.scenario):
        tolerance = _TOLERANCE_WITH_FEET
    run = _integrate_with_gear_directions(grid, reduced, tolerance)
    event_log = EventLog()
    event_log.add_all((*run.events, *require_clear_of_ground(run)))
    return replace(run, events=event_log.events)


def _integrate_with_gear_directions(grid: Grid, reduced: bool, tolerance: float) -> Trajectory:
    """Integrate with a guess of the way in which each gear with losses turns, and again if one starts the other way."""
    scenario = grid.scenario
    lossy = [name for name, actuator in shaping_actuators(scenario.plant).items() if actuator.has_losses]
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
    scenario = grid.scenario
    require_modelled(scenario)
    model, values = model_of(without_actuators_limits(scenario.plant))
    if not has_inertia(scenario):
        require_viscous(scenario)
        return _integrate(grid, full_equations(model, inertia=False), values, tolerance, directions)
    planar = None
    # Whether a robot stays in the plane is decided from a few states, and a user's law or a push can act at any other.
    if reduced and not (model.has_user_elements or model.has_pushes):
        with suppress(NotReducible):
            planar = reduce_to_plane(scenario, model, values)
    if planar:
        try:
            return _integrate(grid, planar.equations, values, tolerance, directions, is_planar=True)
        except TheoryError:
            if not model.unprescribed:  # unprescribed joints can pass through a shape that is singular for a gait
                raise
    return _integrate(grid, full_equations(model), values, tolerance, directions)


def _integrate(
    grid: Grid,
    equations: Equations,
    values: Array,
    tolerance: float,
    directions: Mapping[str, float],
    is_planar: bool = False,
) -> Trajectory:
    """Integrate one set of equations over the grid's spans, calling any feedback controller at the start of each."""
    scenario = grid.scenario
    model = equations.model
    longest_step = None
    if model.has_user_elements:
        # An adaptive step could pass over a short pulse or a narrow bump of a user's law without noticing it.
        longest_step = _ENGINE_STEPS_PER_STEP * scenario.settings.engine.time_step
    equations, constants = actuated(equations, scenario, directions)
    rollout = Rollout(equations, scenario.drive.form, np.concatenate([constants, values]), longest_step)
    rollout.restart(pack_state(scenario.robot, scenario.start), tolerance)
    blocks: list[SampleBlock] = []
    event_log = EventLog()
    falls = FallWatch(grid, is_planar, event_log)
    signal_log = SignalLog()
    feedback = scenario.drive.feedback
    sampling = feedback.sampling if feedback else Sampling()
    sensors = Sensors(scenario.plant, sampling, event_log.add_remark, signal_log)
    controller = SampledController(feedback) if feedback else None
    speed_can_jump = model.prescribed and has_inertia(scenario)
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
            raise TheoryError(_stall_message(scenario, model, stall, stall_time, rollout.state)) from None
        except KeyboardInterrupt:
            times = times[times <= start + rollout.elapsed]
            raise
        finally:
            if len(times):
                states, drive_signals = rollout.sample(times - start)
                blocks.append(SampleBlock(times, states, drive_signals))
            falls.between_samples(rollout, start, step)

    def trajectory() -> Trajectory:
        falls.at_samples(
            np.concatenate([block.times for block in blocks]), np.vstack([block.states for block in blocks])
        )
        return build_trajectory(scenario, model, values, blocks, event_log, signal_log, directions)

    try:
        for span, times in grid.recorded():
            if span.start == span.origin:
                piece = span.piece
                if controller:
                    posture = unpack_state(scenario.robot, rollout.state)
                    piece = controller.act(sensors.read(span.start, posture), posture)
                if span.start and speed_can_jump:
                    _log_impulses(event_log, scenario, model, values, rollout.state, span.start, piece)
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


def _log_impulses(
    event_log: EventLog, scenario: Scenario, model: Model, values: Array, state: Array, time: float, piece: Piece
) -> None:
    """Log an event for each axle that takes an impulse because the gait's speed jumps at the start of `piece`.

    A real wheel would skid there. A long engine step hides that skid, so the theory has to announce it.
    """
    axle_rows = model.rows_of("lateral") + model.rows_of("rolling")
    if not axle_rows:
        return
    signal = piece.state(0.0)
    scales = coordinate_scales(scenario.plant)
    new_speeds = signal[SPEED, [model.driven.index(joint) for joint in model.prescribed]]
    speed_jumps = np.abs(new_speeds - state[model.layout.joint_speeds][model.prescribed])
    if np.any(speed_jumps > 1e-6 * scales[JOINTS][model.prescribed]):
        (row_impulses,) = evaluate(impulses(model), state, signal.ravel(), values)
        magnitudes = np.abs(row_impulses.ravel())
        robot_size = scales[X]
        for row in axle_rows:
            if magnitudes[row] > 1e-9 * scenario.robot.mass * robot_size:
                event_log.add("impulse", model.rows[row].link, time)


def _why_rolling_stalls(scenario: Scenario, stall: IntegrationStalled, state: Array) -> str | None:
    """Say why a robot's rolling wheels stopped the integrator, or return None if they are not the cause."""
    plant = scenario.plant
    posture = plant.in_ground_axes(unpack_state(scenario.robot, state))
    if link := wheel_lying_flat(plant, posture):
        return f"the wheel on link '{link}' has fallen flat"
    if not scenario.free_base and stall.guard_vanished:
        return 'its base is fixed, so they must slip, unless you set world.base = "free" or world.ground = false'
    if layout := why_wheels_skid(plant, posture):
        return layout
    if stall.guard_vanished and len(scenario.prescribed) > 1:
        names = ", ".join(f"'{name}'" for name in scenario.prescribed)
        return f"no motion of the robot fits the speeds of all of the joints {names}, so some wheel must slip or lift"
    return "no motion suits all of their axles, so some wheel must slip or lift" if stall.guard_vanished else None


def _stall_message(scenario: Scenario, model: Model, stall: IntegrationStalled, time: float, state: Array) -> str:
    """Say when and in what shape the integrator stalled, the likely cause, and a remedy."""
    positions = state[model.layout.joint_positions].round(9) + 0.0  # adding 0.0 turns −0.0 into 0.0
    shape = ", ".join(f"{name} = {value:.6g}" for name, value in zip(model.joints, positions, strict=True))
    where = f"at t = {time:.6g} s"
    if shape:
        where += f" ({shape})"
    if model.rows_of("rolling") and (cause := _why_rolling_stalls(scenario, stall, state)):
        return f"{scenario.name}: its wheels cannot all roll at t = {round(time, 4):g} s: {cause}; use the engine"
    if not stall.guard_vanished:
        remedy = "check the masses and forces"
        if model.has_user_elements:
            remedy += ", and round off any element's law that switches without end, as dry friction does at rest"
        return f"{scenario.name}: the equations become too stiff or unbounded {where}; {remedy}"
    if user_rows := model.rows_of("user"):
        names = ", ".join(dict.fromkeys(model.rows[row].link for row in user_rows))
        return (
            f"{scenario.name}: the constraints of {names} cannot all hold {where}, together with the robot's own and "
            "its prescribed joints; remove one, or leave a joint passive"
        )
    axle_rows = model.rows_of("lateral")
    suspect_rows = axle_rows or range(len(model.rows))
    links = ", ".join(dict.fromkeys(f"'{model.rows[row].link}'" for row in suspect_rows))
    if model.rows_of("loop") and not axle_rows:
        return (
            f"{scenario.name}: the loops on {links} cannot follow the prescribed joints {where}: this is a singular "
            "pose, or more joints are prescribed than the linkage has freedoms; shorten the stroke, or drive fewer"
        )
    if axle_rows and not scenario.free_base:
        return f"{scenario.name}: the wheels on {links} and the fixed base lock the robot {where}; free the base"
    if len(axle_rows) > 3:
        return (
            f"{scenario.name}: the wheels on {links} lock the robot {where}: no motion satisfies them all, so real "
            "ones must slip; leave some joints passive, remove wheels, or use the engine"
        )
    return (
        f"{scenario.name}: the gait reaches a singular shape {where}, where the constraints on {links} "
        "cannot all hold or no longer decide the motion; move the gait away from it, or use the engine"
    )
