"""A scenario as an MJCF file, and what plain MuJoCo loses of it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from linkwright.elements import AddedMass, Buoyancy, Drag, Foot, Loop, Support, Wheel
from linkwright.export.losses import Exported, Loss, controller_name, counted, named, scenario_losses, with_header
from linkwright.robots.appearance import drawing_note
from linkwright.robots.description import commanded_joints, moving_joint
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, require_scenario
from linkwright.sim.backends import standalone_mjcf, unmodelled_in_mujoco
from linkwright.sim.stability import stable_step

_USAGE = 'Units are SI. The keyframe "start" holds the starting state, and a motor\'s control is its effort.'
_INERTIA_ERROR = 1e-6  # more than this counts as a loss
_LEAST_SIZE = 1e-3  # m; MuJoCo's compiler takes frames that are within 1e-6 m of each other for the same


def export_mjcf(scenario: Scenario) -> Exported:
    """Return the model that `engine.backend = "mujoco"` runs, completed as a file for plain MuJoCo."""
    is_stiff = _is_stiff(require_scenario(scenario))
    model = standalone_mjcf(scenario, implicit=is_stiff)
    can_touch = len(model.geoms.surfaces) > 1
    losses = [
        *_drive_losses(scenario),
        *_force_losses(scenario),
        *scenario_losses(scenario),
        *_contact_losses(scenario, can_touch),
        *_numerical_losses(scenario, is_stiff, model.inertia_error, can_touch),
    ]
    if model.yielding_mimics:
        detail = f"{named('joint', model.yielding_mimics)} can stray from a far lighter or heavier leader"
        losses.append(Loss("rigid mimics", detail))
    if note := drawing_note(scenario.engine_robot):
        losses.append(Loss("meshes", note))
    return with_header(model.text(indented=True), scenario, _USAGE, losses)


def _is_stiff(scenario: Scenario) -> bool:
    """Return whether the file's springs and damping are too fast for an explicit step, with no joint prescribed."""
    robot, step = scenario.engine_robot, scenario.settings.engine.time_step
    in_file = replace(robot, tags=tuple(tag for tag in robot.tags if not isinstance(tag, Drag | AddedMass | Buoyancy)))
    reduced = replace(scenario, robot=in_file, engine_robot=in_file, user_elements=None)
    return step > stable_step(reduced, saturated=scenario.prescribed)


def _drive_losses(scenario: Scenario) -> Iterator[Loss]:
    robot = scenario.engine_robot
    if scenario.settings.controller is not None:
        yield Loss("controller", f"{controller_name(scenario)}; the motors are off until you set their controls")
    if scenario.prescribed:
        yield Loss("prescribed motion", f"the motors of {named('joint', scenario.prescribed)} take efforts instead")
    driven = [moving_joint(robot, name) for name in commanded_joints(robot, scenario.drive.joints)]
    if limited := [joint.name for joint in driven if math.isfinite(joint.speed)]:
        yield Loss("speed limits", named("joint", limited))
    motors = robot.actuators.items()
    if lines := [name for name, motor in motors if motor.line]:
        yield Loss("torque-speed lines", f"the motors of {named('joint', lines)} keep their stall torque at any speed")
    if lagging := [name for name, motor in motors if motor.lag]:
        yield Loss("motor lag", named("joint", lagging))
    if lossy := [name for name, motor in motors if motor.has_losses]:
        yield Loss("gear losses", named("joint", lossy))


def _force_losses(scenario: Scenario) -> Iterator[Loss]:
    robot = scenario.engine_robot
    wind = ", and with it the wind" if any(scenario.settings.world.wind) else ""
    for kind, tags, more in (
        ("drag", robot.tagged(Drag), wind),
        ("added mass", robot.tagged(AddedMass), wind),
        ("buoyancy", robot.tagged(Buoyancy), ""),
    ):
        if tags:
            yield Loss(kind, f"{counted(tags)} on {named('link', (tag.link for tag in tags))}{more}")
    if damped := [wheel.link for wheel in _supports(scenario) if isinstance(wheel, Wheel) and wheel.rolling_damping]:
        yield Loss("rolling damping", f"the wheels on {named('link', damped)}")


def _supports(scenario: Scenario) -> tuple[Support, ...]:
    return scenario.engine_robot.tagged(Support) if scenario.settings.world.ground else ()


def _contact_losses(scenario: Scenario, can_touch: bool) -> Iterator[Loss]:
    robot, world, supports = scenario.engine_robot, scenario.settings.world, _supports(scenario)
    feet = [tag for tag in supports if isinstance(tag, Foot)]
    if uneven := [foot.link for foot in feet if foot.is_anisotropic]:
        detail = f"the feet on {named('link', uneven)} have their least coefficient in every direction"
        yield Loss("directional friction", detail)
    if not scenario.environment.is_plane and (axles := [tag.link for tag in supports if isinstance(tag, Wheel)]):
        detail = f"on terrain or among objects, the <wheel> tags of {named('link', axles)} grip in every direction"
        yield Loss("rolling of axles", f"{detail}, and so do not roll")
    if not world.ground and (unused := robot.tagged(Support)):
        yield Loss("supports", f"{counted(unused)}, since the scenario has no ground")
    if not world.has_contacts:
        if shaped := [link.name for link in robot.links if link.collisions]:
            detail = f"those of {named('link', shaped)}, which have nothing to touch; set world.ground to keep them"
            yield Loss("collision shapes", detail)
        return
    bouncy = [f"link '{link.name}'" for link in robot.links if dict(link.contact).get("restitution")]
    bouncy += [f"object '{item.name}'" for item in world.objects if item.restitution]
    if world.ground and world.restitution:
        bouncy.append("the ground")
    if bouncy:
        yield Loss("restitution", f"that of {', '.join(bouncy)}; nothing bounces")
    keys = ("stiffness", "damping", "spinning_friction")
    if soft := [f"'{link.name}'" for link in robot.links if link.collisions and any(map(dict(link.contact).get, keys))]:
        yield Loss("<contact>", f"the stiffness, damping and spinning friction of {', '.join(soft)}")
    if unmodelled := unmodelled_in_mujoco(scenario):
        yield Loss("not modelled", "; ".join(unmodelled))
    if can_touch:
        detail = (
            "plain MuJoCo lifts a sliding contact off the ground, and lets a closing one sink in before it has any "
            "friction. Linkwright corrects such steps; the file has soft contacts instead"
        )
        yield Loss("rigid contacts", detail)


def _numerical_losses(scenario: Scenario, is_stiff: bool, inertia_error: float, can_touch: bool) -> Iterator[Loss]:
    time_step = scenario.settings.engine.time_step
    if is_stiff:
        detail = f"damping or springs are too stiff for the step of {time_step:.3g} s"
        yield Loss("fast motion", f'{detail}, so the file has the implicit integrator "discrete", which damps it')
    robot = scenario.engine_robot
    has_stops = any(joint.kind != "continuous" or joint.friction or joint.mimic for joint in robot.moving)
    if can_touch or has_stops or robot.tagged(Loop) or any(motor.backlash for motor in robot.actuators.values()):
        detail = f"those of contacts, limits, loops and mimics suit the step of {time_step:.3g} s"
        yield Loss("time constants", f"{detail}; for another, export again with engine.time_step")
    if inertia_error > _INERTIA_ERROR or typical_length(robot, scenario.free_base) < _LEAST_SIZE:
        detail = (
            "the robot is too small for MuJoCo in SI units, which drops offsets below 1e-6 m and needs inertias above "
            f"1e-14. The mass matrix has a relative error of {inertia_error:.2g}"
        )
        yield Loss("scale", detail)
