"""Makes the friction of collision shapes obey Coulomb's law, at any heading and on any surface.

PyBullet's cone of friction gives a sliding point a force of the right size. But it scales the two components of the
slip by different masses before it chooses the direction, which can be off by 30°. Its box of friction, which `wheel`
tags need, is worse. So each sliding point gets a further, explicit force that turns the total against the slip. That
correction is found from the last attempt, and a step that leaves too large an error is attempted again. Whatever error
remains is added up, and becomes an event.

A point that has come to rest near its limit keeps its correction, since it would otherwise begin to slide again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import dist, hypot
from typing import NamedTuple

from linkwright.elements import Wheel
from linkwright.sim.backends.pybullet.coulomb import ContactLoad, StickingThreshold, obeys_coulomb
from linkwright.sim.backends.pybullet.feet import TURNING_GAIN
from linkwright.sim.backends.pybullet.surfaces import (
    ContactSurface,
    Motion,
    Pair,
    Surfaces,
    Touch,
    combined_friction,
    relative_velocity,
)
from linkwright.sim.backends.pybullet.uneven_supports import UnevenSupports
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, dot, plus, scaled, tangential
from linkwright.sim.backends.pybullet.world import RawState, World
from linkwright.trajectory.events import EventLog

_AT_LIMIT = 0.999  # of PyBullet's limit on friction
_WELL_WITHIN = 0.7  # of the limit; a point that sticks with less friction than this needs no correction
_RELAXATION = 0.5  # a correction that is changed by all of its error can swing, where the slip is very slow
# A step is repeated while the error is above this share of a pair's friction, up to this many times. The errors of a
# face's points add up to too little friction, and decide whether it slides at all. That of one point only steers it.
_POINT, _FACE = (0.05, 3), (0.01, 12)
_NEGLIGIBLE = 1e-3  # of the weight of the lighter body
_EVENT_ABOVE = 0.02  # of the impulse of a body's sliding friction
# Slips, in units of the speed that gravity adds in a step. The direction of one that only creeps is mostly rounding.
_SLOW, _CREEPING = 10.0, 0.01


class _Correction(NamedTuple):
    point: Vector
    force: Vector


@dataclass
class _Account:
    """The impulse of a body's sliding friction so far, and of the error in it."""

    friction: float = 0.0
    error: float = 0.0


class ShapeFriction:
    """The friction between all surfaces, but for the supports that `GroundContacts` looks after."""

    def __init__(self, world: World, surfaces: Surfaces, supports: UnevenSupports) -> None:
        self._world = world
        self._surfaces = surfaces
        self._supports = supports
        self._sticking = StickingThreshold(world)
        self._gravity = surfaces.gravity
        self._all_prescribed = len(world.scenario.prescribed) == len(world.robot.independent) > 0
        self._corrections: dict[Pair, list[_Correction]] = {}
        """Those to apply in the next attempt."""
        self._improved: dict[Pair, list[_Correction]] = {}
        self._motions: Mapping[ContactSurface, Motion] = {}
        self._errors: dict[Pair, list[float]] = {}
        """The friction and its error in the last attempt, for each pair that slid."""
        self._repeats = 0
        self._accounts: dict[str, _Account] = {}
        self.added: dict[int, Vector] = {}
        """The correction that each of the last attempt's touches had, by its place among them."""

    def obeys_friction(self, touches: Sequence[Touch], before: RawState, after: RawState) -> bool:
        """Return whether every pair sticks within its limit. The direct solver's sliding is never Coulomb's."""
        by_pair: dict[Pair, list[Touch]] = {}
        total_load = 0.0
        for touch in touches:
            total_load += touch.load
            if touch.first.friction and touch.second.friction:
                by_pair.setdefault((touch.first, touch.second), []).append(touch)
        if not by_pair:
            return True
        surfaces = {surface for pair in by_pair for surface in pair}
        motions = self._surfaces.motions_in_step(surfaces, before, after, exactly=False)
        loads = []
        for (first, second), points in by_pair.items():
            # How the points of one pair share their friction is not unique, so only the sums are held to the limit.
            load = needed = slip = 0.0
            for touch in points:
                load += touch.load
                needed += self._load_needed(touch, touch.friction)
                slip = max(slip, hypot(*self._slip(touch, motions)))
            if slip > self._sticking_speed(first, second, after):
                return False
            if needed > load or self._all_prescribed:
                loads.append(ContactLoad(load, needed, slides=lambda: False))
        return not loads or obeys_coulomb(loads, total_load, self._all_prescribed)

    def _sticking_speed(self, first: ContactSurface, second: ContactSurface, state: RawState) -> float:
        speed = self._sticking.least_speed
        for surface in (first, second):
            if surface.body == self._world.body:
                speed = max(speed, self._sticking.speed(surface.name, state))
        return speed * self._world.size_in_units

    def _slip(self, touch: Touch, motions: Mapping[ContactSurface, Motion]) -> Vector:
        """Return the part of the relative velocity that friction resists."""
        velocity = relative_velocity(motions[touch.first], motions[touch.second], touch.point)
        if self._supports.has_axles:
            for surface in touch[:2]:
                if isinstance(surface.support, Wheel):
                    return self._supports.along_axle(surface, velocity)
        return tangential(velocity, touch.normal)

    def _ellipse(self, touch: Touch, force: Sequence[float]) -> tuple[Vector, float, float] | None:
        """Return a foot's forward direction, and its coefficients along and across that, for friction along `force`.

        Return None if the friction is the same in all directions.
        """
        if not self._supports.headings:
            return None
        for surface, sign in ((touch.first, 1.0), (touch.second, -1.0)):
            if surface in self._supports.headings:
                ahead, along, across = self._supports.ellipse(surface, touch.normal, scaled(force, sign))
                coefficient = combined_friction(touch.first, touch.second)
                return ahead, coefficient * along, coefficient * across
        return None

    def _load_needed(self, touch: Touch, force: Sequence[float]) -> float:
        """Return the least load under which a point can have this friction."""
        if ellipse := self._ellipse(touch, force):
            ahead, along, across = ellipse
            return hypot(dot(force, ahead) / along, hypot(*tangential(tangential(force, touch.normal), ahead)) / across)
        return hypot(*force) / combined_friction(touch.first, touch.second)

    def _coulomb_force(self, touch: Touch, slip: Vector, load: float) -> Vector:
        """Return the friction of a point that slides: of all that its load allows, the one that dissipates most."""
        force = scaled(slip, -1.0)
        if ellipse := self._ellipse(touch, force):
            ahead, along, across = ellipse
            force = plus(scaled(ahead, along**2 * dot(force, ahead)), tangential(force, ahead), across**2)
        return scaled(force, load / self._load_needed(touch, force))

    def apply(self) -> None:
        """Apply the corrections, for one attempt of the iterative solver."""
        if self._corrections:
            self._surfaces.refresh_poses(surface for pair in self._corrections for surface in pair)
            for (first, second), corrections in self._corrections.items():
                for point, force in corrections:
                    self._surfaces.push_apart(first, second, point, force)

    def forget(self) -> None:
        """Drop the corrections, since the direct solver has found that nothing slides."""
        if self._corrections or self._errors or self.added:
            self._corrections, self._improved, self._errors, self.added = {}, {}, {}, {}
        self._repeats = 0

    def revise(self, touches: Sequence[Touch], before: RawState, after: RawState) -> bool:
        """Improve the corrections from an attempt of the iterative solver, and return whether to repeat it."""
        self._improved, self._errors, self.added = {}, {}, {}
        if self._corrections:
            self._assign_corrections(touches)
        candidates = [*self._candidates(touches)]
        if candidates:
            surfaces = {surface for touch, *_ in candidates for surface in touch[:2]}
            self._motions = self._surfaces.motions_in_step(surfaces, before, after, exactly=True)
            for touch, added, at_limit in candidates:
                self._improve(touch, added, at_limit)
        if any(map(self._is_too_far_off, self._errors)):
            self._repeats += 1
            self._corrections = self._improved
            return True
        return False

    def _is_too_far_off(self, pair: Pair) -> bool:
        friction, error = self._errors[pair]
        if len(self._improved.get(pair, ())) > 1:
            share, most_repeats = _FACE
        else:
            share, most_repeats = _POINT
        return self._repeats < most_repeats and error > share * friction + _NEGLIGIBLE * self._weight(pair)

    def _weight(self, pair: Pair) -> float:
        return min(pair[0].mass, pair[1].mass) * self._gravity

    def _assign_corrections(self, touches: Sequence[Touch]) -> None:
        """Fill `added`. A correction between surfaces that no longer touch is all error."""
        for pair, corrections in self._corrections.items():
            places = [place for place, touch in enumerate(touches) if (touch.first, touch.second) == pair]
            for point, force in corrections:
                if places:
                    place = min(places, key=partial(_distance, touches, point)) if len(places) > 1 else places[0]
                    self.added[place] = plus(self.added.get(place, ZERO), force)
                else:
                    self._errors.setdefault(pair, [0.0, 0.0])[1] += hypot(*force)

    def _candidates(self, touches: Sequence[Touch]) -> Iterator[tuple[Touch, Vector, bool]]:
        """Yield the points that may need a correction, with the one they had and whether PyBullet let them slide."""
        has_cone = self._world.has_cone
        for place, touch in enumerate(touches):
            first, second = touch.first, touch.second
            limit = _AT_LIMIT * combined_friction(first, second) * touch.load
            if not (first.friction and second.friction):
                continue
            one, other = touch.parts
            is_axle = isinstance(first.support, Wheel) or isinstance(second.support, Wheel)
            if (place in self.added or hypot(one, other) >= limit) and not is_axle:
                at_limit = (hypot(one, other) if has_cone else max(abs(one), abs(other))) >= limit
                yield touch, self.added.get(place, ZERO), at_limit

    def _improve(self, touch: Touch, added: Vector, at_limit: bool) -> None:
        """Find the next correction of one point, and add its error to that of its pair."""
        total = plus(touch.friction, added)
        load = max(0.0, touch.load + dot(total, touch.normal))  # a tilted foot's friction leaves the plane a little
        total = tangential(total, touch.normal)
        slip = self._slip(touch, self._motions)
        needed = self._load_needed(touch, total)
        pace = hypot(*slip) / (self._gravity * self._world.time_step)
        slides = at_limit and pace > 0 and load > 0
        if slides:
            wanted = self._turned(touch, total, self._coulomb_force(touch, slip, load), pace / _CREEPING, load)
        elif needed > load:
            wanted = scaled(total, load / needed)
        else:
            wanted = total
        error = plus(wanted, total, -1.0)
        if wanted is not total:
            sums = self._errors.setdefault((touch.first, touch.second), [0.0, 0.0])
            sums[0] += hypot(*wanted)
            sums[1] += hypot(*error)
        if not load or (not slides and needed < _WELL_WITHIN * load):
            return
        if self._world.has_cone:
            force = plus(added, error, _RELAXATION if pace < _SLOW and added is not ZERO else 1.0)
        else:
            if slides:  # nothing in a corner of the box steadies the direction of a slow slip
                wanted = self._turned(touch, total, wanted, TURNING_GAIN * pace * load / hypot(*wanted), load)
            force = plus(added, plus(wanted, total, -1.0))
        self._improved.setdefault((touch.first, touch.second), []).append(_Correction(touch.point, force))

    def _turned(self, touch: Touch, force: Vector, toward: Vector, share: float, load: float) -> Vector:
        """Return the friction at its limit whose direction is a `share` of the way from one force toward another."""
        if share >= 1:
            return toward
        between = plus(scaled(force, 1 - share), toward, share)
        return scaled(between, load / (self._load_needed(touch, between) or load))

    def after_step(self, log: EventLog, time: float) -> None:
        """Carry the corrections along with their bodies into the next step, and add up the errors of this one."""
        self._repeats = 0
        time_step = self._world.time_step
        self._corrections = {}
        for pair, corrections in self._improved.items():
            _, velocity, _ = self._motions[pair[0] if pair[0].mass <= pair[1].mass else pair[1]]
            self._corrections[pair] = [_Correction(plus(at, velocity, time_step), force) for at, force in corrections]
        for pair, (friction, error) in self._errors.items():
            name = min(pair, key=lambda surface: surface.mass).name
            account = self._accounts.setdefault(name, _Account())
            account.friction += friction * time_step
            account.error += error * time_step
            # An error of less than the weight's impulse in one step is no worse than that of the integrator itself.
            if account.error > _EVENT_ABOVE * account.friction + self._weight(pair) * time_step:
                log.add_friction_error(name, time, account.error / max(account.friction, account.error))


def _distance(touches: Sequence[Touch], point: Vector, place: int) -> float:
    return dist(touches[place].point, point)
