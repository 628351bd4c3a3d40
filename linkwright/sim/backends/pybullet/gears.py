"""Builds `mimic` joints from PyBullet's gear constraints."""

from collections.abc import Collection
from typing import NamedTuple

from linkwright.sim.backends.pybullet.world import POSITIONS, UNLIMITED, RawState, World

_ANY_VECTOR = (1, 0, 0)  # `createConstraint` requires an axis and two pivots, even for a gear between two joints


class Follower(NamedTuple):
    """A joint whose position is multiplier · the leader's + offset, in PyBullet's units."""

    column: int
    leader: int
    """The column of the joint that it mimics."""
    multiplier: float
    offset: float


def followers_of(world: World, leaders: Collection[str]) -> list[Follower]:
    """Return the joints that mimic any of `leaders`."""
    followers = []
    units = world.joint_units.tolist()
    for column, joint in enumerate(world.robot.moving):
        if joint.mimic and joint.mimic.leader in leaders:
            leader = world.robot.joint_index(joint.mimic.leader)
            multiplier = joint.mimic.multiplier * units[leader] / units[column]
            followers.append(Follower(column, leader, multiplier, joint.mimic.offset / units[column]))
    return followers


class Gears:
    """A gear between each follower and its leader. They hold nothing until they are engaged."""

    def __init__(self, world: World, followers: list[Follower]) -> None:
        client = world.client
        self._client = client
        self.followers = followers
        self._constraints = []
        for follower in followers:
            ends = world.body, world.joints[follower.column], world.body, world.joints[follower.leader]
            gear = client.createConstraint(*ends, client.JOINT_GEAR, _ANY_VECTOR, _ANY_VECTOR, _ANY_VECTOR)
            client.changeConstraint(
                gear,
                gearRatio=-follower.multiplier or 1e-300,  # PyBullet takes 0 for “leave as it is”
                relativePositionTarget=follower.offset,
                erp=1.0,  # without this a gear corrects no error in position
                maxForce=0.0,
            )
            self._constraints.append(gear)

    def engage(self, engaged: bool) -> None:
        """Make the gears hold their joints, or let go of them."""
        for gear in self._constraints:
            self._client.changeConstraint(gear, maxForce=UNLIMITED**2 if engaged else 0.0)

    def position_errors(self, state: RawState) -> list[tuple[float, int]]:
        """Return how far each follower is from where it should be, with its column."""
        positions = state[POSITIONS]
        return [
            (abs(positions[column] - multiplier * positions[leader] - offset), column)
            for column, leader, multiplier, offset in self.followers
        ]
