"""Makes the friction of collision shapes obey Coulomb's law, at any heading and on any surface.

PyBullet's cone of friction gives a sliding point a force of the right size. But it scales the two components of the
slip by different masses before it chooses the direction, which can be off by 30°. Its box of friction, which the direct
solver has and `wheel` tags need, gets the size wrong too. So each sliding point is given a further, explicit force that
makes the total Coulomb's. That correction is found from the last attempt, and a step that leaves too large an error is
attempted again. Whatever error remains is added up, and becomes an event.

A point that has come to rest near its limit keeps its correction, since it would otherwise begin to slide again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import dist, hypot
from typing import NamedTuple

from linkwright.sim.backends.pybullet.coulomb import (
    STICKING_SPEED,
    ContactLoad,
    StickingThreshold,
    all_joints_prescribed,
    obeys_coulomb,
)
from linkwright.sim.backends.pybullet.feet import TURNING_GAIN
from linkwright.sim.backends.pybullet.friction_law import FrictionLaw
from linkwright.sim.backends.pybullet.surfaces import ContactSurface, Motion, Pair, Surfaces, Touch, combined_friction
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, dot, plus, tangential
from linkwright.sim.backends.pybullet.world import RawState, World
from linkwright.trajectory.events import EventLog

_AT_LIMIT = 0.999  # of PyBullet's limit on friction
_WELL_WITHIN = 0.7  # of the limit; a point that sticks with less friction than this needs no correction
_RELAXATION = 0.5  # a correction that is changed by all of its error can swing, where the slip is slow

# Slips, in units of the speed that gravity adds in a step. The direction of one that only creeps is mostly rounding.
_SLOW, _CREEPING = 10.0, 0.01

# A step is repeated while the error is above this share of a pair's friction, up to this many times. The errors of a
# face's points add up to too little friction, and decide whether it slides at all. That of one point in the cone only
# steers it.
_POINT, _FACE = (0.05, 3), (0.01, 12)
_DIVERGED = 0.5  # of a pair's friction; the error is no larger without any correction
_NEGLIGIBLE = 1e-3  # of the weight of the lighter body
_EVENT_ABOVE = 0.02  # of the impulse of a body's sliding friction


class _Correction(NamedTuple):
    point: Vector
    force: Vector


@dataclass
class _FrictionError:
    """Sliding friction, and how far it was from Coulomb's: as forces in one attempt, or as impulses over a run."""

    friction: float = 0.0
    error: float = 0.0


class ShapeFriction:
    """The friction between all surfaces, but for the supports that `GroundContacts` looks after."""

    def __init__(self, world: World, surfaces: Surfaces, law: FrictionLaw) -> None:
        self._world = world
        self._surfaces = surfaces
        self._law = law
        self._sticking = StickingThreshold(world)
        self._least_speed = STICKING_SPEED * world.size_in_units
        self._gravity = surfaces.gravity
        self._all_prescribed = all_joints_prescribed(world.scenario)
        self._direct = False
        """Whether the present attempt is the direct solver's."""
        self._corrections: dict[Pair, list[_Correction]] = {}
        """Those that it has."""
        self._other_corrections: dict[Pair, list[_Correction]] = {}
        """Those for the other solver, if that took the last step."""
        self._improved: dict[Pair, list[_Correction]] = {}
        self._motions: Mapping[ContactSurface, Motion] = {}
        self._errors: dict[Pair, _FrictionError] = {}
        self._repeats = 0
        self._totals: dict[str, _FrictionError] = {}
        self.added: dict[int, Vector] = {}
        """The correction that each of the last attempt's touches had, by its place among them."""
        self.slips: dict[int, Vector] = {}
        """Likewise, the velocity of those that slid."""

    def before_step(self, direct: bool) -> None:
        """Apply the corrections, for one attempt of either solver."""
        if direct is not self._direct:
            self._direct, self._repeats = direct, 0
            self._corrections, self._other_corrections = self._other_corrections, self._corrections
        if self._errors or self._improved or self.added or self.slips:
            self._improved, self._errors, self.added, self.slips = {}, {}, {}, {}
        if self._corrections:
            self._surfaces.refresh_poses(surface for pair in self._corrections for surface in pair)
            for (first, second), corrections in self._corrections.items():
                for point, force in corrections:
                    self._surfaces.push_apart(first, second, point, force)

    def drop_corrections(self) -> None:
        """Forget the corrections of both solvers."""
        self._corrections, self._other_corrections = {}, {}

    def obeys_friction(self, touches: Sequence[Touch], before: RawState, after: RawState, may_correct: bool) -> bool:
        """Return whether an attempt of the direct solver is Coulomb's. Unless it `may_correct`, all must stick."""
        if not self._corrections:
            if self._all_stick(touches, before, after):
                return True
            if not may_correct:
                return False
        if (axles := [touch for touch in touches if touch.first.is_axle]) and not self._all_stick(axles, before, after):
            return False
        self._measure(touches, before, after)
        return not any(self._exceeds(pair, _FACE[0]) for pair in self._errors)

    def corrects_direct(self) -> bool:
        """After an attempt that was not Coulomb's, return whether the direct solver is to try better corrections."""
        if self._errors and self._repeats < _FACE[1]:
            self._repeats += 1
            self._corrections = self._improved
            return True
        self._corrections = {}
        return False

    def revise(self, touches: Sequence[Touch], before: RawState, after: RawState) -> bool:
        """Improve the corrections from an attempt of the iterative solver, and return whether to repeat it."""
        self._measure(touches, before, after)
        if not self._errors:
            return False
        if any(map(self._is_worth_repeating, self._errors)):
            self._repeats += 1
            self._corrections = self._improved
            return True
        # Corrections can do more harm than good, as in a wedge. PyBullet's own friction at least dissipates.
        if diverged := [pair for pair in self._errors if pair in self._corrections and self._exceeds(pair, _DIVERGED)]:
            self._corrections = {pair: kept for pair, kept in self._corrections.items() if pair not in diverged}
            self._repeats = _FACE[1]
        return bool(diverged)

    def _all_stick(self, touches: Sequence[Touch], before: RawState, after: RawState) -> bool:
        """How the points of one pair share their friction is not unique, so only the sums are held to the limit."""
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
        for pair, points in by_pair.items():
            load = needed = slip = 0.0
            for touch in points:
                load += touch.load
                needed += self._law.load_needed(touch, touch.friction)
                slip = max(slip, hypot(*self._law.slip(touch, motions)))
            if self._slides(pair, slip, after):
                return False
            if needed > load or self._all_prescribed:
                loads.append(ContactLoad(load, needed, slides=lambda: False))
        return not loads or obeys_coulomb(loads, total_load, self._all_prescribed)

    def _slides(self, pair: Pair, slip: float, state: RawState) -> bool:
        """Return whether a slip is more than the time step alone would show."""
        if slip <= self._least_speed:
            return False
        world = self._world
        links = [surface.name for surface in pair if surface.body == world.body]
        return all(slip > self._sticking.speed(link, state) * world.size_in_units for link in links)

    def _exceeds(self, pair: Pair, share: float) -> bool:
        errors = self._errors[pair]
        return errors.error > share * errors.friction + _NEGLIGIBLE * self._weight(pair)

    def _is_worth_repeating(self, pair: Pair) -> bool:
        is_point = self._world.has_cone and len(self._improved.get(pair, ())) <= 1
        share, most_repeats = _POINT if is_point else _FACE
        return self._repeats < most_repeats and self._exceeds(pair, share)

    def _weight(self, pair: Pair) -> float:
        return min(pair[0].mass, pair[1].mass) * self._gravity

    def _measure(self, touches: Sequence[Touch], before: RawState, after: RawState) -> None:
        """Find the errors of an attempt, and the corrections that would lessen them."""
        if self._corrections:
            self._assign_corrections(touches)
        if candidates := self._candidates(touches):
            surfaces = {surface for place in candidates for surface in touches[place][:2]}
            self._motions = self._surfaces.motions_in_step(surfaces, before, after, exactly=True)
            for place, at_limit in candidates.items():
                touch = touches[place]
                slip = self._law.slip(touch, self._motions)
                slides = self._slides(touch[:2], hypot(*slip), after) if self._direct else at_limit and any(slip)
                if slides:
                    self.slips[place] = slip
                self._improve(touch, self.added.get(place, ZERO), slip if slides else None)

    def _assign_corrections(self, touches: Sequence[Touch]) -> None:
        """Fill `added`. A correction between surfaces that no longer touch is all error."""
        places: dict[Pair, list[int]] = {}
        for place, touch in enumerate(touches):
            places.setdefault(touch[:2], []).append(place)
        for pair, corrections in self._corrections.items():
            for point, force in corrections:
                if pair in places:
                    _, place = min((dist(touches[place].point, point), place) for place in places[pair])
                    self.added[place] = plus(self.added.get(place, ZERO), force)
                else:
                    self._errors.setdefault(pair, _FrictionError()).error += hypot(*force)

    def _candidates(self, touches: Sequence[Touch]) -> dict[int, bool]:
        """Return the places of the points that may need a correction, and whether the iterative solver let each slide.

        The direct solver does not say what limit it gave a point, so any of them may.
        """
        candidates = {}
        for place, (first, second, _, _, load, _, (one, other), _) in enumerate(touches):
            if first.friction and second.friction and not first.is_axle:
                limit = _AT_LIMIT * combined_friction(first, second) * load
                size = hypot(one, other)
                if size >= limit or self._direct or place in self.added:
                    candidates[place] = (size if self._world.has_cone else max(abs(one), abs(other))) >= limit
        return candidates

    def _improve(self, touch: Touch, added: Vector, slip: Vector | None) -> None:
        """Find the next correction of one point, which sticks if `slip` is None, and add its error to its pair's."""
        law = self._law
        total = plus(touch.friction, added)
        load = max(0.0, touch.load + dot(total, touch.normal))  # a tilted foot's friction leaves the plane a little
        total = tangential(total, touch.normal)
        needed = law.load_needed(touch, total)
        scaled_slip = hypot(*slip) / (self._gravity * self._world.time_step) if slip else 0.0
        wanted = total
        if slip:
            wanted = law.turned(touch, total, law.sliding_force(touch, slip, load), scaled_slip / _CREEPING, load)
        elif needed > load:
            wanted = law.at_limit(touch, total, load)
        if wanted is not total:
            errors = self._errors.setdefault(touch[:2], _FrictionError())
            errors.friction += hypot(*wanted)
            errors.error += dist(wanted, total)
        if not (load or self._direct) or (not slip and needed <= _WELL_WITHIN * load):
            return
        if self._world.has_cone and not self._direct:
            gain = _RELAXATION if scaled_slip < _SLOW and added is not ZERO else 1.0
        elif slip:  # nothing in a corner of the box steadies the direction of a slow slip
            gain = 1.0
            wanted = law.turned(touch, total, wanted, TURNING_GAIN * scaled_slip * load / (hypot(*wanted) or 1.0), load)
        else:  # the box has to be moved until its side reaches the force, however far that is
            gain = 2.0 ** min(self._repeats, 5)
        force = plus(added, plus(wanted, total, -1.0), gain)
        self._improved.setdefault(touch[:2], []).append(_Correction(touch.point, force))

    def after_step(self, log: EventLog, time: float) -> None:
        """Carry the corrections along with their bodies into the next step, and add up the errors of this one."""
        self._repeats = 0
        if not (self._improved or self._errors or self._corrections or self._other_corrections):
            return
        time_step = self._world.time_step
        self._corrections, self._other_corrections = {}, {}
        for pair, corrections in self._improved.items():
            _, velocity, _ = self._motions[min(pair, key=_mass)]
            self._corrections[pair] = [_Correction(plus(at, velocity, time_step), force) for at, force in corrections]
        for pair, errors in self._errors.items():
            name = min(pair, key=_mass).name
            total = self._totals.setdefault(name, _FrictionError())
            total.friction += errors.friction * time_step
            total.error += errors.error * time_step
            # An error of less than the weight's impulse in one step is no worse than that of the integrator itself.
            if total.error > _EVENT_ABOVE * total.friction + self._weight(pair) * time_step:
                log.add_friction_error(name, time, total.error / max(total.friction, total.error))


def _mass(surface: ContactSurface) -> float:
    return surface.mass
