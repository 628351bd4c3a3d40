"""The state in which a scenario begins, with the joints on their gait, loops closed and the robot on the ground."""

from collections.abc import Collection
from itertools import compress

import numpy as np

from linkwright.controllers.drive import Drive
from linkwright.core.arrays import Array, frozen
from linkwright.core.config import Vec3
from linkwright.core.errors import InputError, errors_about, unknown
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy, to_rpy
from linkwright.elements import Loop, Rolling, Support
from linkwright.robots.description import Robot
from linkwright.robots.ground import TOUCHING, clearance, support_gaps
from linkwright.robots.kinematics import RobotState, state_in_axes
from linkwright.robots.loops import LoopClosure
from linkwright.robots.scale import typical_length
from linkwright.robots.standing import contact_velocities, standing_rpy, with_rolling_spins
from linkwright.scenario.settings import Settings, StartConfig
from linkwright.world.resting import OVERLAP, height_above
from linkwright.world.terrain import Ground

_NOTED_SLIDING = 1e-4  # robot sizes a second; less comes from rounding the speeds that were typed


def initial_joint_guess(start: StartConfig, robot: Robot, drive: Drive) -> Array:
    """Return the positions of the independent joints as the scenario gives them, before any loop is closed."""
    given: dict[str, float] = {}
    if names := drive.starting_on_gait:
        given.update(zip(names, drive.gait.state(0.0)[0, drive.columns(names)], strict=True))
    for name in compress(drive.joints, drive.modes.is_velocity):
        if name in given:  # the integral of its speed begins within the limits, but for rounding
            joint = robot.moving[robot.joint_index(name)]
            given[name] = np.clip(given[name], joint.lower, joint.upper)
    given.update(start.joints)
    joints = [robot.moving[index] for index in robot.independent_indices]
    return np.array([given.get(joint.name, np.clip(0.0, joint.lower, joint.upper)) for joint in joints])


def _check_joint_names(start: StartConfig, robot: Robot, drive: Drive) -> None:
    """Refuse a joint that is not independent, and a position or speed for one whose gait dictates them."""
    for key in ("joints", "joint_speeds", "hold"):
        for name in getattr(start, key):
            if name not in robot.independent:
                raise InputError(f"start.{key}: {unknown('independent joint', name, robot.independent)}")
            if name not in drive.prescribed_on_gait or key == "hold":
                continue
            if not drive.modes.is_velocity[drive.joints.index(name)]:
                raise InputError(f"start.{key}.{name}: a prescribed joint starts on its gait; remove this key")
            if key == "joint_speeds":
                raise InputError(f"start.{key}.{name}: a velocity drive starts at its gait's speed; remove this key")


def _given_speeds(start: StartConfig, drive: Drive) -> dict[str, float]:
    """Return the starting speeds by joint name, from the `start` table or else from the gait, before any impulse."""
    names = [name for name in drive.tracking if name not in start.joints]
    if not start.impulse:
        names += drive.prescribed_on_gait
    return dict(zip(names, drive.gait.state(0.0)[1, drive.columns(names)], strict=True)) | start.joint_speeds


def _starting_joints(start: StartConfig, robot: Robot, drive: Drive, driven: Collection[str]) -> tuple[Array, Array]:
    """Return the positions and the speeds of all moving joints, with the robot's loops closed."""
    _check_joint_names(start, robot, drive)
    shape = initial_joint_guess(start, robot, drive)
    given_speeds = _given_speeds(start, drive)
    speeds = np.array([given_speeds.get(name, 0.0) for name in robot.independent])
    # The joints whose position was chosen, and so has to be checked against the limits.
    placed = {*start.joints, *drive.starting_on_gait}

    if robot.tagged(Loop):
        closure = LoopClosure(robot)
        held = {*start.hold, *placed.intersection(driven)}
        with errors_about("start"):
            shape = closure.close(shape, sorted(robot.independent.index(name) for name in held))
            speeds = closure.speeds(shape, speeds, [robot.independent.index(name) for name in given_speeds])
        placed = set(robot.independent)
        lower, upper = np.array([(robot.moving[i].lower, robot.moving[i].upper) for i in robot.independent_indices]).T
        within_limits = shape.clip(lower, upper)  # closing can leave a joint that starts on its limit a hair beyond it
        shape = np.where(np.abs(shape - within_limits) < 1e-10 * closure.units, within_limits, shape)

    gear_ratios, gear_offsets = robot.gearing
    positions = gear_ratios @ shape + gear_offsets
    for joint, position in zip(robot.moving, positions, strict=True):
        if joint.name in placed and not joint.lower <= position <= joint.upper:
            raise InputError(
                f"start: joint '{joint.name}' begins at {position:.6g}, outside its limits "
                f"[{joint.lower:.6g}, {joint.upper:.6g}]; move the start or the gait inside them"
            )
    return positions, gear_ratios @ speeds


def _is_rested(settings: Settings) -> bool:
    """Return whether the robot is free, and is to be placed on the ground."""
    return len(settings.start.xyz) == 2 and settings.world.ground and settings.world.base == "free"


def given_rpy(settings: Settings, ground: Ground) -> Vec3:
    """Return `start.rpy` as measured from the ground. For a robot that is rested on it, it is given that way."""
    if _is_rested(settings) or not ground.is_sloping:
        return settings.start.rpy
    return tuple(to_rpy(ground.axes.T @ from_rpy(settings.start.rpy)).tolist())


def starting_rpy(settings: Settings, ground: Ground, robot: Robot, positions: Array) -> Vec3:
    """Return `given_rpy`, tilted as far as a free robot that is to rest on rolling wheels needs for all to touch."""
    rpy = given_rpy(settings, ground)
    is_tilted_to_terrain = not ground.is_plane and any(rpy[:2])
    return standing_rpy(robot, positions, rpy) if _is_rested(settings) and not is_tilted_to_terrain else rpy


def starting_state(
    settings: Settings, ground: Ground, robot: Robot, drive: Drive, driven: Collection[str] = ()
) -> RobotState:
    """Return the robot's state at t = 0.

    Unless the settings give a height, the robot rests on the ground. Unless they give a wheel's speed, it rolls.
    `driven` names the joints of a drive that is still being built, whose given positions a loop must not change.
    """
    state = _placed_state(settings, ground, robot, drive, driven or drive.joints)
    if not _rolls_on_ground(settings, ground, robot, state):
        return state
    rolling = with_rolling_spins(robot, state_in_axes(state, ground.axes), list(_given_speeds(settings.start, drive)))
    return RobotState(state.root, state.positions, frozen(rolling.speeds))


def with_gait_speeds(robot: Robot, drive: Drive, start: RobotState) -> RobotState:
    """Return the start with each prescribed joint at the speed that the starting impulse will give it."""
    speeds = start.speeds[robot.independent_indices]
    names = drive.prescribed_on_gait
    speeds[[robot.independent.index(name) for name in names]] = drive.gait.state(0.0)[1, drive.columns(names)]
    return RobotState(start.root, start.positions, robot.gearing[0] @ speeds)


def _rolls_on_ground(settings: Settings, ground: Ground, robot: Robot, state: RobotState) -> bool:
    """Return whether any rolling wheel touches the ground."""
    wheels = robot.tagged(Rolling) if settings.world.ground else ()
    if wheels and not ground.is_plane:
        return (height_above(ground, robot, state.frames(robot)) or 0.0) < TOUCHING * typical_length(robot)
    frames = state_in_axes(state, ground.axes).frames(robot) if wheels else []
    return any(support_gaps(robot, frames, wheel) < TOUCHING * typical_length(robot) for wheel in wheels)


def start_notes(settings: Settings, ground: Ground, robot: Robot, drive: Drive, start: RobotState) -> list[str]:
    """Say how a run on rolling wheels begins otherwise than the `start` table says."""
    if not _rolls_on_ground(settings, ground, robot, start):
        return []
    notes = []
    start = state_in_axes(start, ground.axes)
    roll, pitch, _ = np.subtract(starting_rpy(settings, ground, robot, start.positions), given_rpy(settings, ground))
    if changes := [f"{name} by {angle:.3g} rad" for name, angle in (("roll", roll), ("pitch", pitch)) if angle]:
        notes.append(f"changed the starting {' and '.join(changes)}, so that every wheel and caster is on the ground")
    is_bare_plane = ground.is_plane and not settings.world.objects
    velocities = contact_velocities(robot, with_gait_speeds(robot, drive, start))
    sliding = np.linalg.norm(velocities[:, :2], axis=-1)
    wheel = robot.tagged(Rolling)[sliding.argmax()]
    if sliding.max() > _NOTED_SLIDING * typical_length(robot):
        if is_bare_plane or settings.engine.backend == "mujoco":
            outcome = (
                "If the wheels can all roll, the run begins with the impulse that makes them, whatever friction and "
                "effort that takes, and so at other velocities; to see it skid instead, start the robot just above "
                "the ground"
            )
        else:
            outcome = (
                "In a world with objects or uneven terrain, PyBullet gives no impulse to make it roll, as it does on a "
                "bare plane, so the run begins with a skid; to avoid that, ramp the gait up from rest, or set "
                "start.velocity to match the wheels"
            )
        notes.append(f"the wheel on link '{wheel.link}' would start sliding at {sliding.max():.3g} m/s. {outcome}")
    if not is_bare_plane:  # what a wheel touches need not be level, so it may well roll up or down
        return notes
    for wheel, (_, _, rising) in zip(robot.tagged(Rolling), velocities, strict=True):
        if abs(rising) > _NOTED_SLIDING * typical_length(robot):
            notes.append(
                f"the wheel on link '{wheel.link}' would start moving {'off' if rising > 0 else 'into'} the ground at "
                f"{abs(rising):.3g} m/s; an impulse that stops this changes the other starting velocities"
            )
    return notes


def _placed_state(
    settings: Settings, ground: Ground, robot: Robot, drive: Drive, driven: Collection[str]
) -> RobotState:
    """Return the starting state with the speeds that the settings and the gait give."""
    start = settings.start
    world = settings.world
    if world.base == "fixed" and any((*start.velocity, *start.angular_velocity)):
        raise InputError('start: a fixed base has no velocity; remove it, or set world.base = "free"')
    positions, speeds = _starting_joints(start, robot, drive, driven)
    rotation = from_rpy(starting_rpy(settings, ground, robot, positions))
    rotation = frozen(ground.axes @ rotation if ground.is_sloping else rotation)

    def state_at(height: float) -> RobotState:
        root = Frame(
            xyz=frozen((*start.xyz[:2], height)),
            rotation=rotation,
            velocity=frozen(start.velocity),
            angular_velocity=frozen(start.angular_velocity),
        )
        return RobotState(root, frozen(positions), frozen(speeds))

    supports = robot.tagged(Support) if world.ground else ()
    if len(start.xyz) == 2:
        rests_on_ground = world.ground and (world.base == "free" or supports)
        if not rests_on_ground:
            return state_at(0.0)
        if ground.is_plane:
            lowest = clearance(robot, state_in_axes(state_at(0.0), ground.axes).frames(robot))
            lowest = None if lowest is None else lowest / ground.axes[2, 2]
        else:
            lowest = height_above(ground, robot, state_at(0.0).frames(robot))
        if lowest is None:
            lowest = -float(ground.height(np.array(start.xyz)))
        return state_at(0.0 - lowest)  # unlike `-lowest`, this never gives −0.0

    state = state_at(start.xyz[2])
    if world.terrain and world.base == "free":
        depth = -(height_above(ground, robot, state.frames(robot)) or 0.0)
        if depth > OVERLAP * typical_length(robot):
            raise InputError(
                f"start.xyz: the robot starts {depth:.3g} m inside the ground; "
                "raise z, or give only [x, y] to rest the robot on the ground"
            )
    frames = state_in_axes(state, ground.axes).frames(robot)
    for support in supports:
        gap = support_gaps(robot, frames, support).min() - ground.floor
        if gap < -TOUCHING * max(typical_length(robot), 0.5):
            raise InputError(
                f"start.xyz: the support on link '{support.link}' begins {-gap:.3g} m below the ground; "
                "raise z, or give only [x, y] to rest the robot on the ground"
            )
    return state
