"""What a motion is to achieve: its ends, its limits and its measure of energy, checked against the robot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.optimize import least_squares

from linkwright.analysis.energy import battery_factors
from linkwright.analysis.sole import Sole, friction_under, sole_on_ground
from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.config import Config, Positive, Vec3, parse
from linkwright.core.errors import InputError, TheoryError, unknown
from linkwright.elements import Loop
from linkwright.robots.description import Robot, commanded_joints
from linkwright.robots.findings import some_of
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.scenario.loading import to_toml_types

Braking = Literal["paid", "free", "recovered"]

REACHED = 1e-6
"""How near a point has to end to its target along each axis, in robot sizes."""

_SOLE_CORNERS = 12
_ROUNDING = 1e-9  # in rad or m


class PointTarget(Config):
    """Where a point of a link is to be at the end."""

    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)
    """The point, in m and the link's frame."""
    target: Vec3
    """In m and world axes."""


class MotionOptions(Config):
    """The arguments of `optimize_motion`, which describes them."""

    end: dict[str, float] | None
    start: dict[str, float]
    start_speeds: dict[str, float]
    end_speeds: dict[str, float]
    periodic: bool
    reach: PointTarget | None
    via: dict[str, float]
    locked: tuple[str, ...]
    friction: Positive | None
    braking: Braking
    efficiency: Annotated[float, Field(gt=0, le=1)]
    reserve: Annotated[float, Field(ge=0, le=0.9)]
    intervals: Annotated[int, Field(ge=2, le=limits.MOTION_INTERVALS)]
    degree: Literal[3, 5]


@dataclass(frozen=True, eq=False)
class MotionTask:
    """A checked request for a motion. Its arrays have an entry for each independent joint."""

    scenario: Scenario
    options: MotionOptions
    sole: Sole | None
    start: Array
    end: Array
    """The final positions or, where `is_end_free`, a guess at them."""
    is_end_free: NDArray[np.bool_]
    """Whether the optimiser chooses the joint's final position, so as to reach the target."""
    speeds: Array
    """The given speeds at the start and at the end, as two rows. They are zero for a periodic motion."""
    is_locked: NDArray[np.bool_]
    lower: Array
    """The lowest position that the joint's limit and those of the joints that mimic it allow."""
    upper: Array
    speed_limits: Array
    sizes: Array
    """A large change in position: 1 rad, or the size of the robot."""

    @property
    def rests(self) -> NDArray[np.bool_]:
        """Whether the robot stands still before the motion, and whether it does after it."""
        return np.array([not (self.options.periodic or row.any()) for row in self.speeds])

    @property
    def travel(self) -> Array:
        """Roughly how far each joint moves."""
        return np.maximum(np.abs(self.end - self.start), np.abs(self.speeds).max(axis=0) * self.scenario.duration / 2)

    @property
    def friction(self) -> float:
        """The coefficient under the sole: the one given, or else that between the base and the ground."""
        assert self.sole
        return self.options.friction or friction_under(self.sole, self.scenario, self.scenario.robot)

    @property
    def battery_factors(self) -> tuple[float, float]:
        """What the battery gives for a joule that a drive does, and for one that it absorbs."""
        return battery_factors(self.options.efficiency)[self.options.braking]

    @property
    def fewest_intervals(self) -> int:
        """The least number of pieces that the spline can have."""
        return 2 if self.rests.all() else self.options.degree


def motion_task(scenario: Scenario, sole: object, arguments: Mapping[str, Any]) -> MotionTask:
    """Check the arguments of `optimize_motion`, and work out the poses at both ends."""
    options = parse(MotionOptions, to_toml_types(arguments))
    robot = scenario.robot
    _require_modelled(scenario, options.locked)
    for field in ("start", "end", "via", "locked", "start_speeds", "end_speeds"):
        for name in getattr(options, field) or ():
            if name not in robot.independent:
                raise InputError(f"{field}: {unknown('independent joint', name, robot.independent)}")
    is_locked = np.isin(robot.independent, options.locked)
    if is_locked.all():
        raise InputError("locked: no joint is left to move; give a robot with a joint that is not locked")

    start = _pose(robot, options.start, scenario.start.positions[robot.independent_indices])
    ends = options.end
    if ends is None and not options.reach:
        ends = _end_of_gait(scenario, options.locked)
    end = _pose(robot, ends or {}, start)
    lower, upper, speed_limits = _joint_limits(robot)
    for field, pose in (("start", start), ("end", end), ("via", _pose(robot, options.via, start))):
        for name, value, low, high, held in zip(robot.independent, pose, lower, upper, start, strict=True):
            if not low - _ROUNDING <= value <= high + _ROUNDING:
                raise InputError(f"{field}.{name}: is {value:g}; give a position from {low:g} to {high:g}")
            if name in options.locked and value != held:
                raise InputError(f"{field}.{name}: is {value:g}, but the joint is locked at {held:g}; remove one")

    length = typical_length(robot, free_base=False)
    sizes = joint_scales(robot, length)[robot.independent_indices]
    is_end_free = ~is_locked & ~np.isin(robot.independent, list(ends or ())) & bool(options.reach) & (lower < upper)
    start, end = start.clip(lower, upper), end.clip(lower, upper)
    if options.reach:
        guess = _pose(robot, options.via, end)
        end = _reaching_pose(scenario, options.reach, end, guess, is_end_free, (lower, upper), sizes)
    speeds = _given_speeds(robot, options, np.where(is_locked, 0, speed_limits))
    task = MotionTask(
        scenario,
        options,
        _sole(scenario, sole),
        start,
        end,
        is_end_free,
        speeds,
        is_locked,
        lower,
        upper,
        speed_limits,
        sizes,
    )
    if options.intervals < task.fewest_intervals:
        raise InputError(f"intervals: is {options.intervals}; give at least {task.fewest_intervals} for ends in motion")
    if task.sole and not task.friction:
        raise InputError("friction: the scenario has none between the base and the ground; give a coefficient")
    _require_room_to_move(task)
    return task


def _require_room_to_move(task: MotionTask) -> None:
    """Refuse a speed that takes a joint out of its range at the start, or brings it from outside at the end."""
    ends = (
        ("start", task.start, task.speeds[0]),
        ("end", np.where(task.is_end_free, np.nan, task.end), -task.speeds[1]),
    )
    for field, pose, speeds in ends:
        is_blocked = ((speeds > 0) & (pose >= task.upper)) | ((speeds < 0) & (pose <= task.lower))
        if is_blocked.any():
            name = task.scenario.robot.independent[is_blocked.argmax()]
            raise InputError(
                f"{field}_speeds.{name}: the joint is on its limit at the {field}, and this speed needs it to be "
                "beyond; change the speed's sign, or the pose"
            )


def _given_speeds(robot: Robot, options: MotionOptions, speed_limits: Array) -> Array:
    """Return the speeds at the start and at the end, as two rows."""
    rows = []
    for field, given in (("start_speeds", options.start_speeds), ("end_speeds", options.end_speeds)):
        if given and options.periodic:
            raise InputError(f"{field}: the optimiser chooses the speeds of a periodic motion; remove one of the two")
        for name, speed in given.items():
            fastest = (1 - options.reserve) * speed_limits[robot.independent.index(name)]
            if abs(speed) > fastest:
                raise InputError(
                    f"{field}.{name}: is {speed:g}; its lock, or its limit and the reserve, allow {fastest:g}"
                )
        rows.append(_pose(robot, given, np.zeros(len(speed_limits))))
    return np.array(rows)


def _require_modelled(scenario: Scenario, locked: Sequence[str]) -> None:
    """Refuse, by name, whatever would act on the robot without the optimiser's knowing of it."""
    robot = scenario.robot
    world = scenario.settings.world
    driven = commanded_joints(robot, scenario.drive.joints)
    passive = [f"'{name}'" for name in robot.independent if name not in (*driven, *locked)]
    refusals: list[tuple[object, str, str]] = [
        (scenario.free_base, "a free base", 'set world.base = "fixed", and give a sole if the base has to stay flat'),
        (robot.tagged(Loop), "closed loops (<loop>)", "try a sweep over a gait"),
        (scenario.supports, "wheels, casters or feet on the ground", "set world.ground = false"),
        (scenario.environment.objects, "obstacles (world.objects)", "set world.objects = []"),
        (not scenario.environment.ground.is_plane, "uneven ground (world.terrain)", "remove it"),
        (world.self_collision, "contacts between links (world.self_collision)", "set it to false"),
        (scenario.settings.elements, "elements of your own (elements)", "remove them"),
        (scenario.plant.pushes, "loads with a start or a stop", "make them constant, or remove them"),
        (passive, f"passive joints ({some_of(passive)})", "drive them, or list them in locked"),
    ]
    for name, actuator in robot.actuators.items():
        refusals += [(getattr(actuator, key), f"actuators.{name}.{key}", "set it to 0") for key in ("lag", "backlash")]
    for is_present, subject, remedy in refusals:
        if is_present:
            raise TheoryError(f"{scenario.name}: the trajectory optimiser does not model {subject}; {remedy}")
    if len(robot.independent) > limits.MOTION_JOINTS:
        raise InputError(
            f"{scenario.name}: has {len(robot.independent)} joints, and a motion is optimised for at most "
            f'{limits.MOTION_JOINTS}; weld some with joints.NAME.type = "fixed"'
        )


def _pose(robot: Robot, given: Mapping[str, float], defaults: Array) -> Array:
    return np.array([given.get(name, default) for name, default in zip(robot.independent, defaults, strict=True)])


def _end_of_gait(scenario: Scenario, locked: Sequence[str]) -> dict[str, float]:
    """Return where the scenario's own gait leaves the joints that are not locked."""
    drive = scenario.drive
    if not drive.joints or set(drive.joints) - {*drive.prescribed_on_gait, *drive.tracking}:
        raise InputError("end: is required, since the scenario has no gait of positions to end on; give end or reach")
    positions = drive.gait.state(scenario.duration)[0].tolist()
    return {name: position for name, position in zip(drive.joints, positions, strict=True) if name not in locked}


def _joint_limits(robot: Robot) -> Array:
    """Return the lowest and highest position and the highest speed of each independent joint, as three rows."""
    ranges = np.array([[-math.inf, math.inf, math.inf]] * len(robot.independent))
    for joint, ratios, offset in zip(robot.moving, *robot.gearing, strict=True):
        for index in np.flatnonzero(ratios):
            low, high = sorted((np.array([joint.lower, joint.upper]) - offset) / ratios[index])
            lowest, highest, fastest = ranges[index]
            ranges[index] = max(lowest, low), min(highest, high), min(fastest, joint.speed / abs(ratios[index]))
    return ranges.T


def _reaching_pose(
    scenario: Scenario,
    reach: PointTarget,
    end: Array,
    guess: Array,
    is_free: NDArray[np.bool_],
    bounds: tuple[Array, Array],
    sizes: Array,
) -> Array:
    """Return `end`, with its free joints moved from `guess` until the point is on its target."""
    robot = scenario.robot
    if reach.link not in robot.link_names:
        raise InputError(f"reach.link: {unknown('link', reach.link, robot.link_names)}")
    gearing, offset = robot.gearing
    length = typical_length(robot, free_base=False)
    lower, upper = (bound[is_free] for bound in bounds)
    pose = end.copy()

    def miss(free_positions: Array) -> Array:
        pose[is_free] = free_positions
        positions = gearing @ pose + offset
        point = RobotState(scenario.start.root, positions, 0 * positions).point(robot, reach.link, reach.xyz)
        return (point - reach.target) / length

    nearest = math.inf
    random = np.random.default_rng(0)
    for spread in (0, 0.1, 0.1, 0.5, 0.5, 1, 1, 1):  # a stretched limb is a saddle point, so the later tries leave it
        positions = (guess + spread * sizes * random.normal(size=len(guess)))[is_free].clip(lower, upper)
        if is_free.any():
            positions = least_squares(miss, positions, bounds=(lower, upper), x_scale=sizes[is_free], gtol=1e-13).x
        nearest = min(nearest, float(np.linalg.norm(miss(positions))))
        if nearest < REACHED:
            return pose
    raise InputError(
        f"reach.target: no pose was found within the joints' limits that brings link '{reach.link}' nearer to it than "
        f"{nearest * length:.3g} m; move the target, free more joints, or give a pose near it in via"
    )


def _sole(scenario: Scenario, given: object) -> Sole | None:
    """Return the sole that the argument `sole` stands for."""
    if given is None or given is False:
        return None
    up = -np.array(scenario.settings.world.gravity) @ scenario.start.root.rotation
    if not up.any():
        raise InputError("sole: nothing presses it down without gravity; remove it, or set world.gravity")
    if given is True:
        if sole := sole_on_ground(scenario, _SOLE_CORNERS):
            return sole
        raise InputError(
            "sole: no collision shape of the base lies flat on the ground; put it there with start.xyz, since a fixed "
            "base is not lowered onto the ground, or give the sole's corners"
        )
    try:
        corners = np.array(given, dtype=float)
    except (TypeError, ValueError):
        corners = np.zeros(0)
    if not (corners.shape[1:] == (3,) and 3 <= len(corners) <= limits.SOLE_CORNERS and np.isfinite(corners).all()):
        raise InputError(f"sole: give true, or from 3 to {limits.SOLE_CORNERS} corners [x, y, z] in the root's frame")
    return Sole.through(corners, up, _SOLE_CORNERS)
