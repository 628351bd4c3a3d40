"""A scenario's trajectory according to its equations."""

import numpy as np

from linkwright.analysis.theory.equations import Equations
from linkwright.analysis.theory.full import full_equations, impulses, reactions
from linkwright.analysis.theory.model import Model, acting, model_of, start_state
from linkwright.analysis.theory.planarity import NotReducible, reduce_to_plane
from linkwright.analysis.theory.rollout import Rollout, Stalled
from linkwright.analysis.theory.scope import require_modelled
from linkwright.compiled import evaluate
from linkwright.errors import TheoryError
from linkwright.robots.rotations import Array, to_quaternion, turn
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid, Span
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog


def predict(scenario: Scenario) -> Trajectory:
    """Integrate the scenario's equations, sampled at the times the engine records."""
    return predict_on(Grid.of(scenario))


def predict_on(grid: Grid, reduced: bool = True) -> Trajectory:
    """Use the reduced equations where they hold and `reduced` allows, and otherwise the full ones."""
    scenario = grid.scenario
    require_modelled(scenario)
    model, values = model_of(scenario)
    try:
        planar = reduce_to_plane(scenario, model, values) if reduced else None
    except NotReducible:
        planar = None
    if planar:
        try:
            return _integrate(grid, planar.equations, values)
        except TheoryError:
            if not model.loose:  # loose joints can pass through a shape that is singular for a gait
                raise
    return _integrate(grid, full_equations(model), values)


def _integrate(grid: Grid, equations: Equations, values: Array) -> Trajectory:
    scenario, model = grid.scenario, equations.model
    rollout = Rollout(equations, scenario.drive.gait.form, values)
    rollout.restart(start_state(scenario))
    samples: list[tuple[Array, ...]] = []
    log = EventLog()
    for span, times in grid.recorded():
        if span.start and model.prescribed:
            _log_impulses(log, model, values, rollout.state, span)
        try:
            rollout.advance(span.piece, span.end - span.start)
        except Stalled as stall:
            error = TheoryError(_explain(scenario, model, stall, span.start + stall.elapsed, rollout.state))
            if len(times := times[times < span.start + stall.elapsed]):
                samples.append((times, *rollout.sample(times - span.start)))
            error.partial = _assemble(scenario, model, values, samples, log) if samples else None
            raise error from None
        if len(times):
            samples.append((times, *rollout.sample(times - span.start)))
    return _assemble(scenario, model, values, samples, log)


def _log_impulses(log: EventLog, model: Model, values: Array, state: Array, span: Span) -> None:
    """A long engine step hides the skid at a jump in speed, so the theory has to announce it."""
    signal, axles = span.piece.state(0.0), model.rows_of("lateral")
    if axles and np.abs(signal[1] - state[-len(model.joints) :][model.driven]).max() > 1e-6:
        sizes = np.abs(evaluate(impulses(model), state, signal.ravel(), values)[0].ravel())
        for row in axles:
            if sizes[row] > 1e-9:
                log.add("impulse", model.rows[row].link, span.start)


def _explain(scenario: Scenario, model: Model, stall: Stalled, time: float, state: Array) -> str:
    shape = ", ".join(
        f"{name} = {value:.6g}" for name, value in zip(model.joints, state[12:].round(9) + 0.0, strict=False)
    )
    where = f"at t = {time:.6g} s" + (f" ({shape})" if shape else "")
    if not stall.degenerate:
        return f"{scenario.name}: the equations become too stiff or unbounded {where}; check the masses and forces"
    axles = model.rows_of("lateral")
    links = ", ".join(dict.fromkeys(f"'{model.rows[row].link}'" for row in axles or range(len(model.rows))))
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
    scenario: Scenario, model: Model, values: Array, samples: list[tuple[Array, ...]], log: EventLog
) -> Trajectory:
    robot, count = scenario.robot, len(model.joints)
    times, states, signals = map(np.concatenate, zip(*samples, strict=True))
    xyz, rotation, shape, linear, angular, speed = np.split(states, np.cumsum([3, 9, count, 3, 3]), axis=1)
    rotation, (gearing, offset) = rotation.reshape(-1, 3, 3).swapaxes(1, 2), robot.gearing
    positions, speeds = shape @ gearing.T + offset, speed @ gearing.T
    driving, forces = evaluate(reactions(model), states, signals, values)
    efforts, friction = np.zeros_like(positions), np.sign(speeds) * [joint.friction for joint in robot.moving]
    efforts[:, [robot.joint_index(name) for name in model.joints]] = driving[..., 0] + friction @ gearing
    columns: dict[str, list[Array]] = {}
    for index, tag in enumerate(acting(scenario)):
        if index in model.owners:
            own = forces[..., np.equal(model.owners, index)].sum(axis=-1)
            columns.setdefault(f"{type(tag).__name__.lower()}_force", []).append(own)
    log.add_joint_limits(robot, scenario.drive.joints, times, positions, speeds, efforts)
    root = xyz, to_quaternion(rotation), turn(rotation, linear), turn(rotation, angular)
    channels = {name: np.stack(parts, axis=1) for name, parts in columns.items()}
    return Trajectory(scenario, "theory", times, *root, positions, speeds, efforts, channels, log.events)
