"""Building a `Drive` from a scenario's `[controller]` table."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.drive import Drive, zero_gait
from linkwright.controllers.feedback import Feedback, FeedbackConfig, Law, Sampling
from linkwright.controllers.gait import Gait
from linkwright.controllers.kinds import KINDS
from linkwright.controllers.modes import DriveModes, names_per_joint
from linkwright.controllers.servos import SERVOS, PerJoint, ServoLaw, one_per_joint
from linkwright.controllers.shape_modes import ShapeModes, read_modes
from linkwright.controllers.user import python_source
from linkwright.core.arrays import Array
from linkwright.core.config import Config, parse
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import Attachments
from linkwright.robots.description import Robot, moving_joint
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.world.environment import Environment

ConfigType = TypeVar("ConfigType", bound=Config)

_MOST_CYCLES = 100_000  # also the most pieces in all of them, since each is stored


class CommonConfig(Config):
    """The keys that every kind of controller has."""

    kind: str
    """A key of `KINDS`."""
    joints: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The driven joints. By default they are all the independent ones, unless the kind chooses others."""
    drive: Any = None
    """One of "prescribed", "velocity", "torque" and the keys of `SERVOS`; or a list or a table with one for each joint.

    The default is the first that the kind allows.
    """
    effort_limit: PerJoint = (np.inf,)
    """The largest effort of each drive, in N·m or N."""
    speed_limit: PerJoint = (np.inf,)
    """The highest speed of each driven joint, in rad/s or m/s."""


class OpenLoopConfig(Config):
    """The keys that every kind of gait has, and no feedback law."""

    modes: Any = None
    """Patterns of the driven joints, whose amplitudes the gait then gives: a row for each, or a backbone's table."""
    cycles: Annotated[int, Field(ge=1, le=_MOST_CYCLES)] | None = None
    """The number of periods after which a repeating gait stops. Positions are then held, and efforts are zero."""


def with_controller_limits(robot: Robot, table: Mapping[str, Any]) -> Robot:
    """Return the robot with the controller's effort and speed limits, where they are tighter than its own."""
    common = _parse_own_keys(CommonConfig, table)
    names = common.joints or robot.independent
    _check_joints(names, robot)
    efforts = dict(zip(names, one_per_joint("effort_limit", common.effort_limit, len(names)), strict=True))
    speeds = dict(zip(names, one_per_joint("speed_limit", common.speed_limit, len(names)), strict=True))
    limited = {
        joint.name: replace(
            joint, effort=min(joint.effort, efforts[joint.name]), speed=min(joint.speed, speeds[joint.name])
        )
        for joint in robot.moving
        if joint.name in names and (efforts[joint.name] < joint.effort or speeds[joint.name] < joint.speed)
    }
    if not limited:  # the same object, so that what was worked out for it is found again
        return robot
    return replace(robot, joints=tuple(limited.get(joint.name, joint) for joint in robot.joints))


def build_drive(
    table: Mapping[str, Any],
    plant: Plant,
    environment: Environment,
    duration: float,
    files: Attachments,
    start: Callable[..., RobotState],
) -> Drive:
    """Validate a controller's table and build its drive. An error names the wrong key, relative to the table.

    `start(driven=names)` gives the state in which the robot would start if those joints had no gait.
    """
    common = _parse_own_keys(CommonConfig, table)
    if common.kind not in KINDS:
        raise InputError(f"kind: {unknown('kind', common.kind, KINDS)}")
    kind_class = KINDS[common.kind]
    plant = plant.without_pushes()
    joints = common.joints or plant.robot.independent
    if not common.joints and issubclass(kind_class, FeedbackConfig):
        joints = kind_class.default_joints(plant, start)
    modes = _choose_modes(common.drive, joints, kind_class.drives)
    servo_class = SERVOS[modes.servo] if modes.servo else None
    _check_keys(table, kind_class, servo_class)

    sampling = _parse_own_keys(Sampling, table)
    plant = replace(plant, joints=joints, prescribed=tuple(compress(joints, modes.is_prescribed)))
    source = _parse_own_keys(kind_class, table)
    open_loop = _parse_own_keys(OpenLoopConfig, table)
    mode_names, patterns = ((), None) if open_loop.modes is None else read_modes(open_loop.modes, plant, modes)
    context = ControllerContext(
        plant,
        1 / sampling.rate,
        files,
        lambda: start(driven=joints),
        modes,
        environment,
        duration,
        sampling.position_noise,
        sampling.delay,
        mode_names,
    )

    make_law: Callable[[], Law] | None
    if isinstance(source, FeedbackConfig):
        gait = zero_gait(len(joints))
        make_law = source.prepare(context)
        on_gait: tuple[str, ...] = ()
        changes_contacts = source.changes_contacts
        shape_modes = None
    else:
        gait, shape_modes = _open_loop_signals(source.gait(context), patterns, open_loop.cycles, context)
        make_law = None
        on_gait = tuple(compress(joints, ~modes.is_torque))
        changes_contacts = False

    servo = None
    if servo_class is not None:
        servo = _parse_own_keys(servo_class, table)
        servo.gains(context)  # refuses a wrong number of gains now, and not when a run starts
        if servo.known_delay and make_law:
            raise InputError("known_delay: needs a gait to predict the motion from; remove it")
        make_law = partial(ServoLaw, servo, context, gait.state, make_law)
    feedback = None if make_law is None else Feedback(plant, modes, sampling, make_law, changes_contacts)
    return Drive(joints, modes, gait, feedback, on_gait, source, servo, context, shape_modes)


def _open_loop_signals(
    given: Gait, patterns: Array | None, cycles: int | None, context: ControllerContext
) -> tuple[Gait, ShapeModes | None]:
    """Return the joints' signal and the shape modes, from the gait that the keys of the controller's kind describe."""
    if cycles and np.isinf(given.period):
        raise InputError("cycles: this gait does not repeat; remove the key, or give a gait that does")
    if cycles and cycles * len(given.pieces) > _MOST_CYCLES:
        raise InputError(
            f"cycles: {cycles:,} cycles of {len(given.pieces):,} pieces are past the limit of {_MOST_CYCLES:,} pieces; "
            "give fewer"
        )

    drives = context.modes
    gait = given if patterns is None else given.combined(patterns)
    _check_continuous(gait, drives.is_prescribed & drives.takes_position)
    if drives.is_velocity.any():
        gait = gait.integrated(drives.is_velocity, context.start().positions[context.plant.driven_indices])
    if cycles:
        gait = gait.stopped(cycles, ~drives.is_torque)
    return gait, None if patterns is None else ShapeModes(context.mode_names, patterns, gait)


def _choose_modes(given: object, joints: tuple[str, ...], allowed: tuple[str, ...]) -> DriveModes:
    """Return the drives that were given, or else the first that is allowed. In `allowed`, "servo" is any servo."""
    names: list[str] = []
    for entry in allowed:
        names += SERVOS if entry == "servo" else [entry]
    chosen = names_per_joint("drive", names[0] if given in (None, "") else given, joints, names)
    servos = [name for name in SERVOS if name in chosen]
    if len(servos) > 1:
        raise InputError(f"drive: has the servos {' and '.join(servos)}, whose gains would share keys; choose one")
    return DriveModes(chosen)


def _check_keys(table: Mapping[str, Any], kind_class: type[Config], servo_class: type[Config] | None) -> None:
    """Refuse a key that none of the classes that share the table declares."""
    classes = [kind_class]
    if servo_class is not None:
        classes.append(servo_class)
    classes.append(CommonConfig)
    if not issubclass(kind_class, FeedbackConfig):
        classes.append(OpenLoopConfig)
    if servo_class is not None or issubclass(kind_class, FeedbackConfig):
        classes.append(Sampling)
    known = [key for config_class in classes for key in config_class.model_fields]
    unknown_keys = table.keys() - set(known)
    if misplaced := unknown_keys & OpenLoopConfig.model_fields.keys():
        raise InputError(
            f"{min(misplaced)}: applies to a gait that is given in advance, and a '{table['kind']}' controller decides "
            "each joint's command as it runs; remove the key, or choose a kind such as 'fourier'"
        )
    if unknown_keys:
        raise InputError(unknown("key", min(unknown_keys), known))


def _parse_own_keys(config_class: type[ConfigType], table: Mapping[str, Any]) -> ConfigType:
    """Validate those keys of the table that `config_class` declares, and ignore the rest."""
    return parse(config_class, {key: value for key, value in table.items() if key in config_class.model_fields})


def _check_joints(joints: tuple[str, ...], robot: Robot) -> None:
    """Require at least one joint, and that each is an independent joint that is listed once."""
    if not joints:
        raise InputError("the robot has no moving joint; remove the controller")
    for name in joints:
        if name not in robot.joint_names:
            raise InputError(f"joints: {unknown('moving joint', name, robot.independent)}")
        if mimic := moving_joint(robot, name).mimic:
            raise InputError(f"joints: '{name}' mimics '{mimic.leader}'; drive that joint instead")
        if joints.count(name) > 1:
            raise InputError(f"joints: '{name}' is listed twice; remove one")


def _check_continuous(gait: Gait, columns: NDArray[np.bool_]) -> None:
    """Refuse a gait that jumps in these joints from one piece to the next, or from the last back to the first."""
    next_pieces = gait.pieces[1:] + gait.pieces[:1]
    for piece, next_piece, time in zip(gait.pieces, next_pieces, gait.starts[1:], strict=True):
        if not np.isfinite(time):
            continue
        jump = np.abs(piece.at(piece.duration) - next_piece.at(0.0))[columns].max(initial=0.0)
        if jump > 1e-8:
            raise InputError(
                f"pieces: the position jumps by {jump:.3g} at t = {time:.6g} s, which no joint can follow; "
                "make the pieces meet, or set blend"
            )


def read_files(table: Mapping[str, Any], files: Attachments) -> None:
    """Read every file that a controller's table needs into `files`, without building the controller."""
    if table.get("file"):
        files.read(str(table["file"]))
    if isinstance(table.get("function"), str):
        python_source(table["function"], files)
