"""What the theory does not model, refused by name."""

import casadi as ca
import numpy as np
from scipy.linalg import null_space

from linkwright.compiled import compile_function, evaluate
from linkwright.errors import TheoryError
from linkwright.robots.dynamics.model import model_of, pack
from linkwright.robots.ground import TOUCHING, support_gaps
from linkwright.robots.tags import Drag
from linkwright.scenario import Scenario


def require_modelled(scenario: Scenario) -> None:
    robot, name = scenario.robot, scenario.name
    if scenario.free_base and scenario.drive.feedback and scenario.drive.feedback.changes_contacts:
        raise TheoryError(
            f"{name}: its controller makes and breaks contacts, which the theory does not model; use the engine"
        )
    for joint in robot.moving:
        if joint.friction and (joint.mimic.leader if joint.mimic else joint.name) not in scenario.prescribed:
            raise TheoryError(
                f"{name}: joint '{joint.name}' has dry friction, which the theory models only on prescribed joints; "
                'set <dynamics friction="0"/>, or use the engine'
            )
    frames = scenario.start.frames(robot)
    for support in scenario.supports:
        if (gap := support_gaps(robot, frames, support).max()) > TOUCHING:
            raise TheoryError(
                f"{name}: a support on link '{support.link}' starts {gap:.3g} m above the ground, and the theory "
                "models no landing; make every support touch the ground, or use the engine"
            )
    can_land = scenario.free_base and scenario.settings.world.ground and not scenario.supports
    if can_land and any(link.collisions for link in robot.links):
        raise TheoryError(
            f"{name}: the robot meets the ground with collision shapes, which the theory does not model; "
            'give it <wheel> or <caster> tags, or set world.base = "fixed" or world.ground = false'
        )


def is_viscous(scenario: Scenario) -> bool:
    """Whether the robot has drag, and all of it is linear."""
    return {tag.law for tag in scenario.robot.tagged(Drag) if tag.along + tag.across} == {"linear"}


def require_viscous(scenario: Scenario) -> None:
    if not is_viscous(scenario):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: without inertia, only linear drag can decide the motion; "
            'give the robot <drag law="linear"> tags and no quadratic ones, or remove this key'
        )
    model, values = model_of(scenario.plant)
    loads = model.at(model.state._replace(velocity=ca.SX.zeros(model.state.velocity.shape))).force
    parts = [
        model.resistance(model.state),
        model.at(model.state).jacobian,
        loads + ca.vertcat(ca.SX(6, 1), model.torques),
    ]
    start, signal = pack(scenario.robot, scenario.start), np.ones(model.signal.numel())
    (drag,), (held,), (push,) = evaluate(compile_function("viscous", model.inputs, parts), start, signal, values)
    rows, push = np.vstack([drag[model.free], held])[:, model.free], push[model.free, 0]
    if np.any(np.abs(push @ null_space(rows, 1e-10)) > 1e-9 * np.abs(push).max(initial=0)):
        raise TheoryError(
            f"{scenario.name}: theory.inertia: a force acts on a motion that no drag resists, such as a rod's spin "
            "about its length; add drag or joint damping against it, or keep the inertia"
        )
