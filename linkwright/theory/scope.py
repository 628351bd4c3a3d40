"""What the theory does not model, refused by name."""

from dataclasses import replace
from pathlib import Path

import casadi as ca
import numpy as np
from scipy.linalg import null_space

from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import TheoryError
from linkwright.dynamics.model import coordinate_scales, model_of, pack
from linkwright.elements import Drag, Foot
from linkwright.robots.ground import TOUCHING, lowest_height, support_gaps
from linkwright.robots.scale import moving_links, typical_length
from linkwright.robots.wheels import driven_wheel
from linkwright.scenario import Scenario
from linkwright.trajectory import Event, Trajectory
from linkwright.trajectory.record import ARRAYS

_SUNK = 1e-6  # robot sizes
_WITHOUT_CONTACT = (
    "use the engine, or carry it on <caster>, <foot> or passive <wheel> tags, "
    'or set world.base = "fixed" or world.ground = false'
)


def require_modelled(scenario: Scenario) -> None:
    robot, name = scenario.robot, scenario.name
    if scenario.free_base and scenario.drive.feedback and scenario.drive.feedback.changes_contacts:
        raise TheoryError(
            f"{name}: its controller makes and breaks contacts, which the theory does not model; use the engine"
        )
    if refusal := driven_wheel(scenario.plant):
        raise TheoryError(f"{name}: {refusal}")
    for joint in robot.moving:
        if joint.friction and (joint.mimic.leader if joint.mimic else joint.name) not in scenario.prescribed:
            raise TheoryError(
                f"{name}: joint '{joint.name}' has dry friction, which the theory models only on prescribed joints; "
                'set <dynamics friction="0"/>, or use the engine'
            )
    frames = scenario.start.frames(robot)
    for support in scenario.supports:
        if (gap := support_gaps(robot, frames, support).max()) > TOUCHING * typical_length(robot, scenario.free_base):
            raise TheoryError(
                f"{name}: a support on link '{support.link}' starts {gap:.3g} m above the ground, and the theory "
                "models no landing; make every support touch the ground, or use the engine"
            )
    can_land = scenario.free_base and scenario.settings.world.ground and not scenario.supports
    if can_land and any(link.collisions for link in robot.links):
        raise TheoryError(
            f"{name}: the robot meets the ground with collision shapes, which the theory does not model; "
            f"{_WITHOUT_CONTACT}"
        )


def require_clear_of_ground(run: Trajectory) -> list[Event]:
    """Refuse a run in which a free robot sinks into the ground with a collision shape.

    Returns an event for each other link that is in the ground: it is held there, by a fixed base or by its supports.
    """
    scenario, robot = run.scenario, run.robot
    moving = moving_links(robot, scenario.free_base)
    shaped = [index for index, link in enumerate(robot.links) if link.collisions and link.name in moving]
    if not (shaped and scenario.settings.world.ground):
        return []
    frames, slack = run.frames(), _SUNK * typical_length(robot, scenario.free_base)
    events, sinkings = [], []
    for index in shaped:
        link = robot.links[index]
        # The theory needs no mesh, so one that is missing is passed over.
        shapes = [shape for shape in link.collisions if shape.kind != "mesh" or Path(shape.file).is_file()]
        depths = -np.min([np.zeros(len(run.time)), *(lowest_height(shape, frames[index]) for shape in shapes)], axis=0)
        if (below := depths > slack).any():
            events.append(Event(float(run.time[below.argmax()]), "collision", link.name))
        if scenario.free_base and (sinking := depths > depths[0] + slack).any():
            sinkings.append((int(sinking.argmax()), link.name))
    if sinkings:
        row, name = min(sinkings)
        error = TheoryError(
            f"{scenario.name}: link '{name}' meets the ground with its collision shape at t = {run.time[row]:.4g} s, "
            f"which the theory does not model; {_WITHOUT_CONTACT}"
        )
        arrays = {key: getattr(run, key)[:row] for key in ARRAYS}
        channels = {key: values[:row] for key, values in run.channels.items()}
        earlier = tuple(event for event in run.events if event.time < run.time[row])
        error.partial = replace(run, **arrays, channels=channels, events=earlier)
        raise error
    return events


def has_friction(scenario: Scenario) -> bool:
    """Whether a foot with any friction stands on the ground."""
    return any(isinstance(tag, Foot) and tag.forward + tag.backward + tag.sideways > 0 for tag in scenario.supports)


def is_viscous(scenario: Scenario) -> bool:
    """Whether the robot has drag, all of it is linear, and no friction of feet is added to it."""
    laws = {tag.law for tag in scenario.robot.tagged(Drag) if tag.along + tag.across}
    return laws == {"linear"} and not has_friction(scenario)


def require_viscous(scenario: Scenario) -> None:
    if not is_viscous(scenario):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: without inertia, only linear drag can decide the motion; "
            'give the robot <drag law="linear"> tags and no quadratic ones or feet, or remove this key'
        )
    model, values = model_of(scenario.plant)
    force = model.at(model.state).force
    if model.has_user_elements and not ca.is_linear(force, model.state.velocity):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: one of its `elements` is not linear in the velocity, as a balance "
            "without inertia needs; remove this key"
        )
    loads = model.at(model.state._replace(velocity=ca.SX.zeros(model.state.velocity.shape))).force
    parts = [
        model.resistance(model.state),
        model.at(model.state).jacobian,
        loads + ca.vertcat(ca.SX(6, 1), model.torques),
    ]
    start, signal = pack(scenario.robot, scenario.start), np.ones(model.signal.numel())
    (drag,), (held,), (push,) = evaluate(compile_function("viscous", model.inputs, parts), start, signal, values)
    scales = coordinate_scales(scenario.plant)
    drag, held, push = drag * np.outer(scales, scales), held * scales / scales[0], push[:, 0] * scales
    rows, push = np.vstack([drag[model.free] / np.abs(drag).max(), held])[:, model.free], push[model.free]
    if np.any(np.abs(push @ null_space(rows, 1e-10)) > 1e-9 * np.abs(push).max(initial=0)):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: a force acts on a motion that no drag resists, such as a rod's spin "
            "about its length; add drag or joint damping against it, or keep the inertia"
        )
