"""A scenario's trajectory according to its equations."""

from dataclasses import replace
from functools import lru_cache

import casadi as ca
import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.gait import Piece
from linkwright.controllers.sampled import SampledController
from linkwright.controllers.sensors import Sensors
from linkwright.controllers.signals import SignalLog
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import SimulationError, TheoryError
from linkwright.core.rotations import to_quaternion
from linkwright.dynamics.model import Model, coordinate_scales, model_of, pack, unpack
from linkwright.dynamics.motion import impulses, reactions
from linkwright.elements import CONSTRAINT_CHANNEL, Loop, Support, Wheel
from linkwright.robots.loops import gaps
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.theory.equations import Equations
from linkwright.theory.full import full_equations
from linkwright.theory.planarity import NotReducible, reduce_to_plane
from linkwright.theory.rollout import TOLERANCE, Rollout, Stalled
from linkwright.theory.scope import has_friction, require_clear_of_ground, require_modelled, require_viscous
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_ROUNDED = 1e-7  # the error allowed in a step with feet, whose rounded friction is itself far less exact
_STILL = 1e-9  # rad/s, or robot sizes a second; a joint slower than this meets no dry friction
_STAGES_APART = 3  # engine steps in a step of the theory, whose stages are then less than one of them apart
_UNLOADED = 1e-7  # of the largest; the error of a constraint force


def predict(scenario: Scenario) -> Trajectory:
    """Integrate the equations of motion that are derived from the scenario's robot file.

    Args:
        scenario: The robot, world and controller, from `load`.

    Returns:
        The motion, sampled at the same times as `simulate` samples it.

    Raises:
        TheoryError: The equations do not describe the scenario. If they do at first, `partial` holds the run so far.
        SimulationError: The controller failed.
        KeyboardInterrupt: Ctrl-C was pressed. Once the run has begun, this too has a `partial`.
    """
    return predict_on(Grid.of(scenario))


def predict_on(grid: Grid, reduced: bool = True, tolerance: float = TOLERANCE) -> Trajectory:
    """Use the reduced equations where they hold and `reduced` allows, and otherwise the full ones."""
    run = _predict(grid, reduced, _ROUNDED if has_friction(grid.scenario) else tolerance)
    collisions = require_clear_of_ground(run)
    return replace(run, events=tuple(sorted([*run.events, *collisions])))


def _predict(grid: Grid, reduced: bool, tolerance: float) -> Trajectory:
    scenario = grid.scenario
    require_modelled(scenario)
    model, values = model_of(scenario.plant)
    if scenario.settings.theory.inertia is False:
        require_viscous(scenario)
        return _integrate(grid, full_equations(model, inertia=False), values, tolerance)
    try:
        # Whether a robot stays in the plane is decided from a few states, and a user's law can act at any other.
        planar = reduce_to_plane(scenario, model, values) if reduced and not model.has_user_elements else None
    except NotReducible:
        planar = None
    if planar:
        try:
            return _integrate(grid, planar.equations, values, tolerance)
        except TheoryError:
            if not model.unprescribed:  # unprescribed joints can pass through a shape that is singular for a gait
                raise
    return _integrate(grid, full_equations(model), values, tolerance)


def _integrate(grid: Grid, equations: Equations, values: Array, tolerance: float) -> Trajectory:
    scenario, model = grid.scenario, equations.model
    # An adaptive step could pass over a short pulse or a narrow bump of a user's law without noticing it.
    longest_step = _STAGES_APART * scenario.settings.engine.time_step if model.has_user_elements else None
    rollout = Rollout(equations, scenario.drive.form, values, longest_step)
    rollout.restart(pack(scenario.robot, scenario.start), tolerance)
    samples: list[tuple[Array, ...]] = []
    log = EventLog()
    signals = SignalLog()
    feedback = scenario.drive.feedback
    sensors = Sensors(scenario.plant, feedback.sampling if feedback else Sampling(), log.add, signals)
    controller = SampledController(feedback) if feedback else None
    try:
        for span, times in grid.recorded():
            piece = span.piece
            if controller:
                posture = unpack(scenario.robot, rollout.state)
                piece = controller.act(sensors.read(span.start, posture), posture)
            if span.start and model.prescribed and scenario.settings.theory.inertia is not False:
                _log_impulses(log, scenario, model, values, rollout.state, span.start, piece)
            try:
                rollout.advance(piece, span.end - span.start, span.start)
            except Stalled as stall:
                times = times[times < span.start + stall.elapsed]
                raise TheoryError(_explain(scenario, model, stall, span.start + stall.elapsed, rollout.state)) from None
            except KeyboardInterrupt:
                times = times[times <= span.start + rollout.elapsed]
                raise
            finally:
                if len(times):
                    samples.append((times, *rollout.sample(times - span.start)))
    except (SimulationError, KeyboardInterrupt) as error:
        vars(error)["partial"] = _assemble(scenario, model, values, samples, log, signals) if samples else None
        raise
    return _assemble(scenario, model, values, samples, log, signals)


def _log_impulses(
    log: EventLog, scenario: Scenario, model: Model, values: Array, state: Array, time: float, piece: Piece
) -> None:
    """A long engine step hides the skid at a jump in speed, so the theory has to announce it."""
    signal, axles = piece.state(0.0), model.rows_of("lateral")
    if not axles:
        return
    scales = coordinate_scales(scenario.plant)
    if np.any(np.abs(signal[1] - state[-len(model.joints) :][model.driven]) > 1e-6 * scales[6:][model.driven]):
        sizes = np.abs(evaluate(impulses(model), state, signal.ravel(), values)[0].ravel())
        for row in axles:
            if sizes[row] > 1e-9 * scenario.robot.mass * scales[0]:
                log.add("impulse", model.rows[row].link, time)


def _explain(scenario: Scenario, model: Model, stall: Stalled, time: float, state: Array) -> str:
    shape = ", ".join(
        f"{name} = {value:.6g}" for name, value in zip(model.joints, state[12:].round(9) + 0.0, strict=False)
    )
    where = f"at t = {time:.6g} s" + (f" ({shape})" if shape else "")
    if not stall.degenerate:
        return f"{scenario.name}: the equations become too stiff or unbounded {where}; check the masses and forces"
    if user_rows := model.rows_of("user"):
        names = ", ".join(dict.fromkeys(model.rows[row].link for row in user_rows))
        return (
            f"{scenario.name}: the constraints of {names} cannot all hold {where}, together with the robot's own and "
            "its prescribed joints; remove one, or leave a joint passive"
        )
    axles = model.rows_of("lateral")
    links = ", ".join(dict.fromkeys(f"'{model.rows[row].link}'" for row in axles or range(len(model.rows))))
    if model.rows_of("loop") and not axles:
        return (
            f"{scenario.name}: the loops on {links} cannot follow the prescribed joints {where}: this is a singular "
            "pose, or more joints are prescribed than the linkage has freedoms; shorten the stroke, or drive fewer"
        )
    if axles and not scenario.free_base:
        return f"{scenario.name}: the wheels on {links} and the fixed base lock the robot {where}; free the base"
    if len(axles) > 3:
        return (
            f"{scenario.name}: the wheels on {links} lock the robot {where}: no motion satisfies them all, so real "
            "ones must slip; leave some joints passive, remove wheels, or use the engine"
        )
    return (
        f"{scenario.name}: the gait reaches a singular shape {where}, where the constraints on {links} "
        "cannot all hold or no longer decide the motion; move the gait away from it, or use the engine"
    )


def _assemble(
    scenario: Scenario, model: Model, values: Array, samples: list[tuple[Array, ...]], log: EventLog, logged: SignalLog
) -> Trajectory:
    robot, (times, states, signals) = scenario.robot, map(np.concatenate, zip(*samples, strict=True))
    posture, inertia = unpack(robot, states), scenario.settings.theory.inertia is not False
    root, positions, speeds = posture.root, posture.positions, posture.speeds
    values = model.values_at(values, times)
    driving, forces = evaluate(reactions(model, inertia), states, signals, values)
    efforts, friction = np.zeros_like(positions), np.sign(speeds) * [joint.friction for joint in robot.moving]
    friction[np.abs(speeds) < _STILL * joint_scales(robot, typical_length(robot, scenario.free_base))] = 0.0
    efforts[:, robot.independent_indices] = driving[..., 0] + friction @ robot.gearing[0]
    negligible = _UNLOADED * np.abs(forces).max(initial=0)
    columns: dict[str, list[Array]] = {}
    for index, tag in enumerate(scenario.plant.acting):
        if index in model.owners:
            own = forces[..., np.equal(model.owners, index)].sum(axis=-1)
            columns.setdefault(str(tag.force_channel), []).append(own)
            if isinstance(tag, Support):
                loads = forces[:, 2, np.equal(model.owners, index)]
                log.add_where("lift", tag.link, times, loads.min(axis=1) < -negligible)
            if isinstance(tag, Wheel):
                excess = np.hypot(own[:, 0], own[:, 1]) - tag.friction * np.maximum(own[:, 2], 0)
                log.add_where("slip", tag.link, times, excess > negligible)
    log.add_joint_limits(robot, scenario.drive.joints, times, positions, speeds, efforts)
    channels = {name: np.stack(parts, axis=1) for name, parts in columns.items()}
    if user_rows := model.rows_of("user"):
        channels[CONSTRAINT_CHANNEL] = forces[:, 0, user_rows]
    if model.readings:
        for name, rows in zip(model.readings, evaluate(_readings(model), states, signals, values), strict=True):
            channels[name] = channels.get(name, 0) + (rows[..., 0] if rows.shape[-1] == 1 else rows)
    if robot.tagged(Loop):
        channels["loop_gap"] = gaps(robot, posture.frames(robot))
    channels |= logged.channels(times, taken=channels)
    pose = root.xyz, to_quaternion(root.rotation), root.velocity, root.angular_velocity
    return Trajectory(scenario, "theory", times, *pose, positions, speeds, efforts, channels, log.events)


@lru_cache(maxsize=32)
def _readings(model: Model) -> ca.Function:
    """One output a channel, with one row a tag."""
    return compile_function("readings", model.inputs, [ca.horzcat(*tags).T for tags in model.readings.values()])
