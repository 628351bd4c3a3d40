"""Keeps the feet of a motion on terrain and boxes: where they touch, and where they can step."""

import math
from dataclasses import replace

import numpy as np

from linkwright.controllers.wholebody.footing import Footing
from linkwright.controllers.wholebody.motion import TaskSequence, WholeBodyMotion
from linkwright.controllers.wholebody.stance import Contact
from linkwright.controllers.wholebody.tasks import CentreOfMass, Reach
from linkwright.core.arrays import Array
from linkwright.core.config import Vec3
from linkwright.core.errors import SimulationError

_TOUCHING = 2e-3  # of the lift
_NEW_NORMAL = 0.02  # rad; a ball that has rolled onto ground which differs by more than this gets a new contact
_SEARCH = 0.35  # of the stride; how far a foothold may be from where the crawl would put it
_AT_REST = 1e-3  # m/s and rad/s
_DROP_TIMEOUT = 5.0  # s
_PAUSE = 0.2  # s


class UnevenGround:
    """The ground of a motion whose world is more than a plane."""

    def __init__(self, motion: WholeBodyMotion) -> None:
        self._motion = motion
        self._footing = Footing(motion.context.environment)
        self._least_radius = 1e-2 * motion.table.lift
        self._padding = 0.0
        """How much larger the feet are than their contacts say, as for a contact that is given no radius."""
        self._looked_at: dict[Contact, Array] = {}
        self._raise_ceiling()

    def _raise_ceiling(self) -> None:
        """Take whatever begins above the centre of mass to be overhead."""
        self._footing.centre = self._motion.body.centre.copy()

    def _position(self, foot: Contact) -> Array:
        return self._motion.body.point(foot.link, foot.xyz).xyz

    def _radius(self, foot: Contact) -> float:
        return foot.radius + self._padding

    def gap_under(self, foot: Contact) -> float:
        """Return how far a foot is above where it would rest, in m."""
        position = self._position(foot)
        return float(position[2] - self._footing.rest(position[:2], self._radius(foot))[0][2])

    def normal_under(self, foot: Contact) -> Vec3:
        """Return the ground's normal where a foot touches it."""
        radius = max(self._radius(foot), self._least_radius)
        x, y, z = self._footing.rest(self._position(foot)[:2], radius)[1].tolist()
        return x, y, z

    def rise_along(self, foot: Contact, path: Array) -> Array:
        """Return how far each point of a foot's path must be raised for the foot to be clear of the ground."""
        return self._footing.rise_along(path, self._radius(foot))

    def foothold(self, foot: Contact, xy: Array, stride: float) -> Array:
        """Return the best position for a foot near `xy`."""
        self._raise_ceiling()
        radius = max(self._radius(foot), self._least_radius)
        room = 2.5 * radius + self._motion.table.clearance
        wanted = np.r_[xy, self._position(foot)[2]]
        place = self._footing.foothold(wanted, max(_SEARCH * stride, room), radius, room, foot.friction)
        if place is None:
            raise SimulationError(
                f"'{foot.link}' finds no foothold near ({xy[0]:.3g}, {xy[1]:.3g}) that is flat, not too steep for its "
                "friction and below the centre of mass; change walk.by or walk.stride"
            )
        return place

    def follow_rolling(self) -> None:
        """Give each foot that has rolled onto another face of the ground its normal."""
        contacts = []
        for foot in self._motion.stance.contacts:
            position = self._position(foot)
            if math.dist(position, self._looked_at.get(foot, (np.inf,) * 3)) > _NEW_NORMAL * self._radius(foot):
                normal = self.normal_under(foot)
                if foot.kind != "weld" and math.dist(normal, foot.axes[:, 2]) > _NEW_NORMAL:
                    foot = replace(foot, normal=normal)
                self._looked_at[foot] = position.copy()
            contacts.append(foot)
        if tuple(contacts) != self._motion.stance.contacts:
            self._motion.stand_on(contacts)

    def find_feet(self) -> TaskSequence:
        """If the robot does not start on all its feet, let it drop onto three, and put the others down."""
        motion = self._motion
        touching = _TOUCHING * motion.table.lift
        if np.ptp([self.gap_under(foot) for foot in motion.feet]) > touching:
            motion.has_found_feet = False
            yield from self._come_to_rest()
            feet = sorted(motion.feet, key=self.gap_under)
            self._padding = max(self.gap_under(feet[0]), 0.0)
            motion.stand_on(feet[:3])
            yield from self._put_down(feet[3:])
            yield from self._come_to_rest()
            motion.stand_on(motion.feet)
            motion.has_found_feet = True
        lowest = min(self.gap_under(foot) for foot in motion.feet)
        self._padding += lowest if lowest > touching else 0.0

    def _come_to_rest(self) -> TaskSequence:
        motion = self._motion
        pause = len(motion.periods(_PAUSE))
        periods_at_rest = 0
        for _ in motion.periods(_DROP_TIMEOUT):
            yield [CentreOfMass(motion.body.centre)]
            root = motion.state.posture.root
            is_at_rest = math.hypot(*root.velocity, *root.angular_velocity) < _AT_REST
            periods_at_rest = periods_at_rest + 1 if is_at_rest else 0
            if periods_at_rest > pause:
                break
        motion.locate()
        motion.root_orientation.rotation = motion.body.rotation.copy()

    def _put_down(self, feet: list[Contact]) -> TaskSequence:
        motion = self._motion
        hold = CentreOfMass(motion.body.centre)
        starts = [self._position(foot).copy() for foot in feet]
        drops = [self.gap_under(foot) for foot in feet]
        for progress in (
            *motion.move(max(drops, default=0.0) + motion.table.lift),
            *[1.0] * len(motion.periods(_PAUSE)),
        ):
            yield [
                hold,
                *(
                    Reach(foot.link, start - (0, 0, progress * drop), xyz=foot.xyz, weight=100, gain=20)
                    for foot, start, drop in zip(feet, starts, drops, strict=True)
                ),
            ]
