"""The limits of the theory: checks that refuse what it does not model, and name the part at fault."""

from collections.abc import Mapping
from dataclasses import replace

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import TheoryError
from linkwright.core.frames import Frame
from linkwright.elements import AddedMass, Buoyancy, Caster, Drag, Foot, JointSpring, PointSpring, Rolling
from linkwright.mechanics.forces import joints_with_unmodelled_friction
from linkwright.mechanics.layout import ROOT_DOFS, X
from linkwright.mechanics.model import Model, coordinate_scales, model_of, pack_state
from linkwright.robots.findings import some_of
from linkwright.robots.ground import TOUCHING, links_against_ground, lowest_height, present_shapes, support_gaps
from linkwright.robots.kinematics import RobotState
from linkwright.robots.reading.detected_wheels import has_untagged_wheels
from linkwright.robots.scale import joint_scales, moving_links, typical_length
from linkwright.robots.wheels import driven_wheel, welded_to
from linkwright.scenario import Scenario
from linkwright.theory.actuation import shaping_actuators
from linkwright.trajectory import Event, Trajectory
from linkwright.trajectory.record import ARRAYS

MAX_LAGS_IN_A_RUN = 100_000
"""The longest run, in time constants of an actuator's lag."""

STANDSTILL_SPEED = 1e-9
"""In rad/s, or robot sizes a second. A joint slower than this meets no dry friction."""

PENETRATION_TOLERANCE = 1e-6  # robot sizes
_CONTACT_REMEDY = (
    "use the engine, or carry it on <rolling>, <caster>, <foot> or passive <wheel> tags, "
    'or set world.base = "fixed" or world.ground = false'
)
_BESIDE_WHEELS_REMEDY = (
    "use the engine or, if a wheel, caster or skid carries the robot there, "
    "give it a <rolling>, <caster> or <foot> tag that reaches below the shape"
)
_WHEELS_REMEDY = "to make its wheels roll, set detect_wheels = true (on the command line, --set detect_wheels=true)"


def require_modelled(scenario: Scenario) -> None:
    """Raise `TheoryError` if the scenario can be seen to be outside the equations that keep every support down."""
    require_modelled_parts(scenario)
    robot = scenario.robot
    frames = _frames_on_ground(scenario, scenario.start)
    for support in scenario.supports:
        gap = support_gaps(robot, frames, support).max()
        if gap > TOUCHING * typical_length(robot, scenario.free_base):
            raise TheoryError(
                f"{scenario.name}: a support on link '{support.link}' starts {gap:.3g} m above the ground, and the "
                "theory models no landing with inertia; make every support touch the ground, or use the engine"
                f"{walking_remedy(scenario)}"
            )


def tags_beyond_walking(scenario: Scenario) -> list[str]:
    """Return the names of the robot's tags that the model of walking leaves out."""
    modelled = Foot | Caster | JointSpring | PointSpring | Buoyancy
    return [tag.tag for tag in scenario.robot.tags if not isinstance(tag, modelled)]


def walking_remedy(scenario: Scenario) -> str:
    """Return a sentence that points a robot on feet to the model of walking, or nothing if that cannot help."""
    can_walk = scenario.free_base and has_friction(scenario) and not tags_beyond_walking(scenario)
    if not (can_walk and has_inertia(scenario)):
        return ""
    return ". With theory.inertia = false, `predict`, `check` and `reduce` let feet lift and land in a slow gait"


def require_modelled_parts(scenario: Scenario) -> None:
    """Raise `TheoryError` if the world, the controller or the robot has a part that no model of the theory has."""
    robot = scenario.robot
    name = scenario.name
    require_plane_ground(scenario)
    _require_nothing_else_to_touch(scenario)
    if scenario.free_base and scenario.drive.feedback and scenario.drive.feedback.changes_contacts:
        raise TheoryError(
            f"{name}: its controller makes and breaks contacts, which the theory does not model; use the engine"
        )
    if refusal := driven_wheel(scenario.plant):
        raise TheoryError(f"{name}: {refusal}")
    _require_standing_on_tags(scenario)
    if loose := [joint for joint, actuator in robot.actuators.items() if actuator.backlash]:
        raise TheoryError(
            f"{name}: actuators.{loose[0]}.backlash: the theory does not model backlash; "
            f"set {some_of(f'actuators.{joint}.backlash = 0' for joint in loose)}, or use the engine"
        )
    for joint_name, actuator in shaping_actuators(scenario.plant).items():
        if 0 < actuator.lag < scenario.duration / MAX_LAGS_IN_A_RUN:
            raise TheoryError(
                f"{name}: actuators.{joint_name}.lag: the theory steps through each time constant, and the run is "
                f"more than {MAX_LAGS_IN_A_RUN:,} of them long; set the lag to 0, or use the engine"
            )
    if rubbing := joints_with_unmodelled_friction(scenario.plant):
        raise TheoryError(
            f"{name}: joint '{rubbing[0]}' has dry friction, which the theory models only on prescribed joints; "
            f"set {some_of(f'joints.{joint}.friction = 0' for joint in rubbing)}, or use the engine"
        )


def require_plane_ground(scenario: Scenario) -> None:
    """Raise `TheoryError` unless the ground is a plane, be it level or a slope."""
    terrain = scenario.settings.world.terrain
    if terrain and not scenario.environment.ground.is_plane:
        raise TheoryError(
            f'{scenario.name}: world.terrain: the theory models level ground and slopes, and not "{terrain.kind}"; '
            "use the engine, or remove the terrain"
        )


def _require_nothing_else_to_touch(scenario: Scenario) -> None:
    """Refuse objects, and self-collision if the robot has shapes that can move against each other."""
    robot = scenario.robot
    if objects := scenario.environment.objects:
        names = some_of(f"'{item.name}'" for item in objects)
        raise TheoryError(
            f"{scenario.name}: world.objects: the theory does not model objects such as {names}; "
            "use the engine, or set world.objects = []"
        )
    colliding = [link.name for link in robot.links if link.collisions]
    if scenario.settings.world.self_collision and colliding and set(colliding) - welded_to(robot, colliding[0]):
        raise TheoryError(
            f"{scenario.name}: world.self_collision: the theory does not model contacts between links; "
            "use the engine, or set it to false"
        )


def _frames_on_ground(scenario: Scenario, state: RobotState) -> list[Frame]:
    """Return the frames of the links in the ground's axes, in which the ground is z = 0."""
    return scenario.plant.in_ground_axes(state).frames(scenario.robot)


def _require_standing_on_tags(scenario: Scenario) -> None:
    """Refuse a free robot that has only collision shapes to stand on, or that rests on one beside its wheels."""
    robot = scenario.robot
    if not (scenario.free_base and scenario.settings.world.ground):
        return
    if not scenario.supports and any(link.collisions for link in robot.links):
        raise TheoryError(
            f"{scenario.name}: the robot meets the ground with collision shapes, which the theory does not model; "
            f"{_contact_remedy(scenario)}"
        )
    if not robot.tagged(Rolling):
        return
    tolerance = PENETRATION_TOLERANCE * typical_length(robot)
    for link, frame in zip(links_against_ground(robot), _frames_on_ground(scenario, scenario.start), strict=True):
        if any(lowest_height(shape, frame) < tolerance for shape in present_shapes(link)):
            raise TheoryError(
                f"{scenario.name}: link '{link.name}' starts on the ground with its collision shape, which the theory "
                f"does not model; {_contact_remedy(scenario)}"
            )


def _contact_remedy(scenario: Scenario) -> str:
    """Return what to do about a collision shape on the ground, which is just to set `detect_wheels` if that helps."""
    if not scenario.settings.detect_wheels and has_untagged_wheels(scenario.robot):
        return _WHEELS_REMEDY
    if scenario.robot.tagged(Rolling):
        return _BESIDE_WHEELS_REMEDY
    return _CONTACT_REMEDY


def require_clear_of_ground(run: Trajectory) -> list[Event]:
    """Refuse a run in which a free robot sinks into the ground with a collision shape.

    Returns:
        A collision event for each link that is in the ground but is held there, by a fixed base or by its supports.
        Also a remark for each link whose collision mesh is missing.

    Raises:
        TheoryError: A link of a free robot sinks deeper than it started. Its `partial` holds the run until then.
        InputError: A collision mesh that could meet the ground is unreadable.
    """
    scenario = run.scenario
    robot = run.robot
    moving = moving_links(robot, scenario.free_base)
    links = links_against_ground(robot)
    collidable = [index for index, link in enumerate(links) if link.collisions and link.name in moving]
    if not (collidable and scenario.settings.world.ground):
        return []
    frames = _frames_on_ground(scenario, run.posture)
    tolerance = PENETRATION_TOLERANCE * typical_length(robot, scenario.free_base)
    events = []
    sinking_links = []  # (the first sample at which it sinks, its name)
    for index in collidable:
        link = robot.links[index]
        shapes = present_shapes(link)
        if len(shapes) < len(link.collisions):
            remark = f"a collision mesh is missing, so it is not known whether link '{link.name}' meets the ground"
            events.append(Event(0.0, "remark", remark))
        heights = [lowest_height(shape, frames[index]) for shape in shapes]
        depths = -np.min([np.zeros(len(run.time)), *heights], axis=0)
        is_below_ground = depths > tolerance
        if is_below_ground.any():
            events.append(Event(float(run.time[is_below_ground.argmax()]), "collision", link.name))
        is_sinking = depths > depths[0] + tolerance
        if scenario.free_base and is_sinking.any():
            sinking_links.append((int(is_sinking.argmax()), link.name))
    if sinking_links:
        row, name = min(sinking_links)
        error = TheoryError(
            f"{scenario.name}: link '{name}' meets the ground with its collision shape at t = {run.time[row]:.4g} s, "
            f"which the theory does not model; {_contact_remedy(scenario)}"
        )
        error.partial = _run_before(run, row)
        raise error
    return events


def directions_of_motion(scenario: Scenario, speeds: Array) -> Array:
    """Return the sign of each moving joint's speed, which is 0 for one that stands still but for rounding."""
    robot = scenario.robot
    standstill_speeds = STANDSTILL_SPEED * joint_scales(robot, typical_length(robot, scenario.free_base))
    return np.sign(speeds) * (np.abs(speeds) >= standstill_speeds)


def require_one_direction(run: Trajectory, directions: Mapping[str, float]) -> None:
    """Refuse a run in which a joint moves against the direction that its gear's losses were worked out for."""
    columns = [run.robot.joint_index(name) for name in directions]
    against = np.argwhere(directions_of_motion(run.scenario, run.speeds)[:, columns] * list(directions.values()) < 0)
    if len(against):
        row, name = against[0, 0], list(directions)[against[0, 1]]
        error = TheoryError(
            f"{run.scenario.name}: actuators.{name}.efficiency: the joint sticks or reverses by t = "
            f"{run.time[row]:.4g} s, and under a torque the theory models a gear's losses only while it turns one way; "
            "use the engine, or remove the efficiencies"
        )
        error.partial = _run_before(run, row) if row else None
        raise error


def _run_before(run: Trajectory, row: int) -> Trajectory:
    """Return the samples and events of a run that come before one of its samples."""
    arrays = {key: getattr(run, key)[:row] for key in ARRAYS}
    channels = {key: values[:row] for key, values in run.channels.items()}
    events = tuple(event for event in run.events if event.time < run.time[row])
    return replace(run, **arrays, channels=channels, events=events)


def has_friction(scenario: Scenario) -> bool:
    """Return whether a foot with any friction stands on the ground."""
    return any(isinstance(tag, Foot) and tag.has_friction for tag in scenario.plant.active_elements)


def drag_laws(scenario: Scenario) -> set[str]:
    """Return the laws of the robot's drag, leaving out tags whose coefficients are zero."""
    return {tag.law for tag in scenario.robot.tagged(Drag) if tag.along + tag.across}


def feels_only_gravity(scenario: Scenario) -> bool:
    """Return whether the robot is free of drag, added mass, buoyancy and loads."""
    is_in_fluid = any(isinstance(tag, AddedMass | Buoyancy) for tag in scenario.robot.tags)
    return not (is_in_fluid or drag_laws(scenario) or scenario.plant.loads)


def is_viscous(scenario: Scenario) -> bool:
    """Return whether the robot has drag, all of it is linear, and no friction of feet is added to it."""
    return drag_laws(scenario) == {"linear"} and not has_friction(scenario)


def require_viscous(scenario: Scenario) -> None:
    """Raise `TheoryError` unless linear drag decides the scenario's motion once inertia is left out."""
    if scenario.plant.ground and scenario.robot.tagged(Foot) and not (has_friction(scenario) or drag_laws(scenario)):
        key = "<foot>" if scenario.plant.ground_friction else "world.friction"
        raise TheoryError(
            f"{scenario.name}: {key}: the feet have no friction, and without inertia nothing else decides the motion; "
            "raise the friction above zero, or use the engine"
        )
    if not is_viscous(scenario):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: without inertia, only linear drag can decide the motion; "
            'give the robot <drag law="linear"> tags and no quadratic or Coulomb ones or feet, or remove this key'
        )
    if actuators := shaping_actuators(scenario.plant):
        raise TheoryError(
            f"{scenario.name}: actuators.{next(iter(actuators))}: under a torque, the theory models a motor's line, "
            "lag and losses only with inertia; set theory.inertia = true"
        )
    if scenario.robot.tagged(AddedMass) and any(scenario.plant.wind):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: the force of world.wind on <added_mass> comes from the fluid's inertia; "
            "set theory.inertia = true, or remove those tags"
        )
    model, values = model_of(scenario.plant)
    if names := model.assembly.velocity_dependent:
        raise TheoryError(
            f"{scenario.name}: theory.inertia: {names[0]} depends on the velocity, and without inertia only linear "
            "drag and damping may; remove this key"
        )
    times = np.array([0.0, *scenario.plant.switching_times])
    if any(_has_unresisted_force(scenario, model, row) for row in np.atleast_2d(model.values_at(values, times))):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: a force acts on a motion that no drag resists, such as a rod's spin "
            "about its length; add drag or joint damping against it, or keep the inertia"
        )


def _has_unresisted_force(scenario: Scenario, model: Model, values: Array) -> bool:
    """Return whether, at the start, a force or a torque drive acts on a motion that no drag or constraint resists."""
    force_at_rest = model.terms_at(model.state.at_rest()).force
    outputs = [
        model.resistance(model.state),
        model.terms_at(model.state).jacobian,
        force_at_rest + ca.vertcat(ca.SX(ROOT_DOFS, 1), model.torques),
    ]
    function = compile_function("viscous", model.inputs, outputs)
    unit_signal = np.ones(model.signal.numel())
    (resistance,), (jacobian,), (force,) = evaluate(
        function, pack_state(scenario.robot, scenario.start), unit_signal, values
    )

    # Measure lengths in robot sizes, so that the thresholds suit a robot of any size.
    scales = coordinate_scales(scenario.plant)
    robot_size = scales[X]
    dofs = model.free_dofs
    resistance = resistance * np.outer(scales, scales)
    jacobian = jacobian * scales / robot_size
    force = (force[:, 0] * scales)[dofs]
    resisted = np.vstack([resistance[dofs] / np.abs(resistance).max(), jacobian])[:, dofs]
    _, strengths, motions = np.linalg.svd(resisted)
    unresisted_motions = motions[strengths <= 1e-10 * strengths.max(initial=0)].T
    return bool(np.any(np.abs(force @ unresisted_motions) > 1e-9 * np.abs(force).max(initial=0)))


def has_inertia(scenario: Scenario) -> bool:
    """Return whether a prediction keeps the inertia, as it does when `theory.inertia` is not set."""
    return scenario.settings.theory.inertia is not False


def switches_contacts(scenario: Scenario) -> bool:
    """Return whether `predict` uses the quasi-static model of walking, in which feet lift, land and slip.

    It does for a free robot on feet with friction, if `theory.inertia` is false.
    """
    return not has_inertia(scenario) and scenario.free_base and has_friction(scenario)
