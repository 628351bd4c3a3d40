"""Walking: a crawl, one foot at a time, on a plane or over terrain and boxes."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from linkwright.controllers.feedback import minimum_jerk
from linkwright.controllers.wholebody.config import WalkConfig
from linkwright.controllers.wholebody.limits import Boundary
from linkwright.controllers.wholebody.motion import TaskSequence, WholeBodyMotion
from linkwright.controllers.wholebody.problem import Term
from linkwright.controllers.wholebody.stance import Contact
from linkwright.controllers.wholebody.tasks import Reach
from linkwright.controllers.wholebody.uneven_ground import UnevenGround
from linkwright.core.arrays import Array, cross
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import axis_angle

_CROUCH = 0.35  # of the difference in height between the feet
_SWING_GAIN = 20.0  # 1/s
_MOST_LAG = 0.2  # of the lift; a swing waits for a foot that is this far behind
_PACE_TIME = 0.1  # s; the time constant with which it does so
_PATIENCE = 10.0  # times its usual duration; a swing that takes longer has stalled
_DESCENT = 0.7  # the phase from which a foot is kept above its foothold
_PRESSING = 5e-3  # of the lift; a landing aims this far below the ground, so that it ends on it
_LANDING_TIMEOUT = 2.0  # s
_LANDING_TOLERANCE = 2e-5  # m
_PATH_POINTS = 60
_ARRIVED = 0.05  # of the stride


def walk(motion: WholeBodyMotion, keys: WalkConfig, ground: UnevenGround | None) -> TaskSequence:
    """Crawl: move the feet on the left from back to front, then those on the right, and repeat."""
    body, normal = motion.body, motion.normal
    displacement = np.array([*keys.by, 0.0 - normal[:2] @ keys.by / normal[2]])
    feet = {foot.link: foot for foot in motion.feet}
    starts = {link: body.point(link, foot.xyz).xyz.copy() for link, foot in feet.items()}
    places = dict(starts)
    start_balance, start_rotation = motion.equilibrium.balance_point, body.rotation.copy()
    cycles = math.ceil(math.hypot(*displacement) / keys.stride - 1e-9)

    def stepping_order(link: str) -> tuple[bool, float]:
        on_the_right = np.cross(displacement, starts[link] - start_balance)[2] < 0
        return on_the_right, starts[link] @ displacement

    def balance_over_feet() -> Array:
        """Follow the feet, and crouch as far as they differ in height, so that the lowest are still within reach."""
        moves = np.array([places[link] - starts[link] for link in starts])
        crouch = _CROUCH * np.ptp(moves @ normal)
        return start_balance + moves.mean(axis=0) - crouch * normal

    for step, link in enumerate(sorted(starts, key=stepping_order) * cycles):
        motion.unfinished = partial("the walk had made {} of its {} steps".format, step, len(feet) * cycles)
        foot = feet[link]
        goal = starts[link] + displacement * (step // len(starts) + 1) / cycles
        if ground:
            goal = ground.foothold(foot, goal[:2], keys.stride)
        before = balance_over_feet()
        places[link] = goal
        motion.root_orientation.rotation = _tilt_between(starts, places) @ start_rotation
        yield from motion.unload_foot(link, (before + balance_over_feet()) / 2)
        if ground:
            motion.locate()
        yield from _swing(motion, foot, goal, ground)
        landed = [each for each in motion.feet if each.link == link]
        if ground:
            landed = [replace(each, normal=ground.normal_under(each)) for each in landed]
        motion.stand_on([*motion.stance.contacts, *landed])
    last_balance = balance_over_feet()

    def shortfall() -> float:
        return float(np.linalg.norm(cross(last_balance - motion.equilibrium.balance_point, normal)))

    motion.unfinished = lambda: f"the walk had made all its steps, but the body was {shortfall():.3g} m short"
    yield from motion.shift_weight(last_balance)
    motion.unfinished = None
    if motion.last_step.active and shortfall() > _ARRIVED * keys.stride:
        motion.state.report(f"the walk left the body {shortfall():.3g} m short, {motion.stall_reason()},")


def _tilt_between(before: dict[str, Array], after: dict[str, Array]) -> Array:
    """Return the least rotation that takes the plane through some feet to that through their later positions."""
    normals = []
    for feet in (before, after):
        positions = np.array([*feet.values()])
        normal = np.linalg.svd(positions - positions.mean(axis=0))[2][-1]
        normals.append(normal * np.sign(normal[2]))
    axis = cross(*normals)
    sine = float(np.linalg.norm(axis))
    return axis_angle(axis / sine, math.asin(sine)) if sine > 1e-9 else np.eye(3)


def _swing(motion: WholeBodyMotion, foot: Contact, goal: Array, ground: UnevenGround | None) -> TaskSequence:
    """Carry a foot along an arch to the world position `goal`, and wait until it has landed."""
    point = motion.body.point(foot.link, foot.xyz)
    start, period, lift = point.xyz.copy(), motion.context.period, motion.table.lift

    def arch(progress: Array | float, height: float) -> Array:
        forward = progress**2 * (3 - 2 * progress)  # so that the foot leaves and lands vertically
        up = 4 * height * progress * (1 - progress)
        return start + np.multiply.outer(forward, goal - start) + np.multiply.outer(up, motion.normal)

    height = lift
    if ground:
        progress = np.linspace(0, 1, _PATH_POINTS)[1:-1]
        path = arch(progress, 0.0)
        rises = ground.rise_along(foot, path)
        if ((path + np.outer(rises, (0, 0, 1)) - motion.body.centre) @ motion.normal).max() > 0:
            x, y, _ = path[rises.argmax()]
            raise SimulationError(
                f"something higher than the centre of mass is in the way of '{foot.link}' near ({x:.3g}, {y:.3g}); "
                "change walk.by, since the controller plans no route"
            )
        height += float((rises / (4 * progress * (1 - progress))).max())
    duration = motion.duration_of(math.dist(start, goal) + height)

    # Other costs pull the foot a little off its arch, and one that met the ground early would make the rest skid.
    floor = Boundary(foot.link, -motion.normal, -float(goal @ motion.normal), foot.xyz, _SWING_GAIN, recovery=0.0)

    def tasks(target: Array, weight: float) -> list[Term]:
        reach = Reach(foot.link, target, xyz=foot.xyz, weight=weight, gain=_SWING_GAIN, speed=math.inf)
        return [motion.balance_at(motion.held_balance), reach, *([floor] if phase > _DESCENT else [])]

    # The swing slows down while the foot lags, and while it takes fast joints, as it does where a leg is stretched.
    easy_joint_speed = 2 * motion.table.speed / math.dist(start, motion.body.centre)
    phase, pace, target = 0.0, 1.0, start
    for _ in motion.periods(_PATIENCE * duration):
        lag = math.dist(target, point.xyz) / (_MOST_LAG * lift)
        haste = np.abs(motion.last_step.speeds).max() / easy_joint_speed
        pace += (max(1 - lag**2, 0.0) / (1 + haste**4) - pace) * min(period / _PACE_TIME, 1.0)
        phase = min(phase + pace * period / duration, 1.0)
        previous, target = target, arch(minimum_jerk(phase), height)
        # The target leads by as much as the feedback lags, so that the foot does not cut the corners of the arch.
        yield tasks(previous + (target - previous) / min(_SWING_GAIN * period, 1.0), 10.0)
        if phase == 1:
            if ground:
                motion.locate()
            for _ in motion.periods(_LANDING_TIMEOUT):
                gap = ground.gap_under(foot) if ground else float((point.xyz - goal) @ motion.normal)
                if abs(gap) < _LANDING_TOLERANCE:
                    return
                floor.limit = gap - float(point.xyz @ motion.normal)
                yield tasks(point.xyz - (gap + _PRESSING * lift) * motion.normal, 100.0)
            break
    raise SimulationError(f"'{foot.link}' cannot land, {motion.stall_reason()}; shorten walk.stride")
