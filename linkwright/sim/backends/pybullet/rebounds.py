"""Restitution: after an impact has stopped two surfaces, a further impulse returns a share of the energy that it took.

PyBullet's own restitution subtracts the gap that was left at the start of the step from the rebound, so that a ball
bounces to any height, or not at all. Here the impact is plastic, which takes one or two steps. In the next, the same
normal impulses are applied again, scaled until they do e² times the work that the impact absorbed (Stronge's law). For
a ball, or a face that lands flat, the surfaces then part at e times the speed at which they met.

The work of an impulse is its product with the mean of the velocities before and after its step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import hypot, inf, sqrt

from linkwright.sim.backends.pybullet.surfaces import (
    ContactSurface,
    Motion,
    Surfaces,
    Touch,
    combined_restitution,
    relative_velocity,
)
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, dot, plus, scaled, tangential
from linkwright.sim.backends.pybullet.world import RawState, World

_LEAST_APPROACH = 4.0  # times the speed that gravity adds in a step; a slower contact is resting
_STOPPED = 1e-3  # of the speed of approach
_TOLERANCE = 1e-4  # of the work
_MOST_REPEATS = 3

Motions = Mapping[ContactSurface, Motion]


@dataclass
class _Impact:
    """Two bodies that have met. Velocities are the first's less the second's, and work is divided by the time step."""

    approach: Vector
    """The velocity before the impact."""
    owed: float = 0.0
    """The work that the rebound has yet to do."""
    mobility: float = 0.0
    """The speed of parting that a unit force adds in a step, as far as it is known."""
    touches: Sequence[Touch] = ()
    """Those of its last step."""
    load: float = 0.0
    """The sum of the normal forces of its steps."""
    friction: Vector = ZERO
    """The same for friction."""
    normal: Vector = ZERO
    stopped: Vector = ZERO
    """The velocity after its last step."""
    rebound_load: float = 0.0
    forces: list[Vector] = field(default_factory=list)
    """Those of the rebound, on each of the `touches`."""

    @property
    def slip(self) -> Vector:
        return tangential(self.stopped, self.normal)


class Rebounds:
    """The impacts between surfaces that have any restitution."""

    def __init__(self, world: World, surfaces: Surfaces) -> None:
        self._world = world
        self._surfaces = surfaces
        self.active = any(surface.restitution for surface in surfaces.all)
        self._gravity = (world.scenario.settings.world.gravity @ world.axes / world.units.length).tolist()
        self._motions: Motions = {}
        """At the start of the present step."""
        self._closing: dict[tuple[str, str], _Impact] = {}
        self.parting: dict[tuple[str, str], _Impact] = {}
        """The impacts that rebound in the present step, by the names of their bodies, which can have many surfaces."""
        self._repeats = 0

    def start(self, state: RawState) -> None:
        self._motions = self._surfaces.motions(self._surfaces.all, state)

    def apply(self) -> None:
        """Apply the rebounds' forces for one attempt at a step. They have no more friction than stops the slip."""
        self._surfaces.refresh_poses(self._parting_surfaces())
        for impact in self.parting.values():
            slip, change = impact.slip, tangential(plus(impact.stopped, impact.approach, -1.0), impact.normal)
            to_stop_slip = hypot(*impact.friction) * hypot(*slip) / (hypot(*change) or inf)
            most = hypot(*impact.friction) / impact.load * impact.rebound_load
            friction = scaled(slip, -min(to_stop_slip, most) / (hypot(*slip) or inf))
            total = sum(touch.load for touch in impact.touches)
            impact.forces = [
                scaled(plus(friction, touch.normal, impact.rebound_load), touch.load / total)
                for touch in impact.touches
            ]
            for touch, force in zip(impact.touches, impact.forces, strict=True):
                self._surfaces.push_apart(touch.first, touch.second, touch.point, force)

    def _parting_surfaces(self) -> set[ContactSurface]:
        return {surface for impact in self.parting.values() for touch in impact.touches for surface in touch[:2]}

    def revise(self, before: RawState, after: RawState) -> bool:
        """Scale each rebound that did not do its work, and return whether there was one."""
        if self._repeats == _MOST_REPEATS:
            return False
        motions = self._surfaces.motions_in_step(self._parting_surfaces(), before, after, exactly=True)
        is_off = False
        for impact in self.parting.values():
            left = dot(impact.stopped, impact.normal)
            reached = dot(_mean_velocity(impact.touches, motions), impact.normal)
            mobility = (reached - left + self._fall_per_step(impact)) / impact.rebound_load
            is_held_down = mobility < 0.1 * impact.mobility
            if abs(impact.rebound_load * (left + reached) / 2 / impact.owed - 1) > _TOLERANCE and not is_held_down:
                impact.rebound_load = self._load_for_work(impact, mobility)
                is_off = True
        self._repeats += is_off
        return is_off

    def _load_for_work(self, impact: _Impact, mobility: float) -> float:
        """Return the force that does the work owed, from work = force · (mean + mobility · force / 2)."""
        mean = dot(impact.stopped, impact.normal) - self._fall_per_step(impact) / 2
        return (sqrt(mean**2 + 2 * mobility * impact.owed) - mean) / mobility

    def after_step(self, touches: Sequence[Touch], after: RawState) -> None:
        """Follow the impacts through a step, and prepare the rebound of each that has ended."""
        before, self._motions = self._motions, self._surfaces.motions(self._surfaces.all, after)
        by_names: dict[tuple[str, str], list[Touch]] = {}
        for touch in touches:
            if touch.load > 0 and combined_restitution(touch.first, touch.second):
                by_names.setdefault((touch.first.name, touch.second.name), []).append(touch)
        closing, parted = self._closing, self.parting
        self._closing, self.parting, self._repeats = {}, {}, 0
        least_speed = _LEAST_APPROACH * self._surfaces.gravity * self._world.time_step
        for names, points in by_names.items():
            impact = closing.get(names) or _Impact(_mean_velocity(points, before))
            impact.normal = _mean_normal(points)
            approach = -dot(impact.approach, impact.normal)
            if names in parted:  # the rebound of one corner has driven another in
                impact.mobility = parted[names].mobility
            elif names not in closing and approach < least_speed:
                continue
            self._absorb(impact, points, before)
            left = dot(impact.stopped, impact.normal)
            if left < -_STOPPED * max(approach, least_speed):
                self._closing[names] = impact
                continue
            self._prepare_rebound(names, impact)
        for names in sorted(closing.keys() - by_names.keys()):  # a body that spins can turn its corner away
            self._follow(closing[names], closing[names].touches)
            self._prepare_rebound(names, closing[names])

    def _prepare_rebound(self, names: tuple[str, str], impact: _Impact) -> None:
        time_step = self._world.time_step
        approach, left = -dot(impact.approach, impact.normal), dot(impact.stopped, impact.normal)
        impact.mobility = impact.mobility or (approach + left + self._fall_per_step(impact)) / impact.load
        if impact.mobility <= 0 or 2 * impact.mobility * impact.owed < (self._surfaces.gravity * time_step) ** 2:
            return
        # Surfaces that were stopped inside each other have that much further to rise against gravity.
        depth = max(0.0, -min(touch.distance for touch in impact.touches) - left * time_step)
        weight = max(0.0, self._fall_per_step(impact)) / impact.mobility
        impact.owed += weight * depth / time_step * (1 - combined_restitution(*impact.touches[0][:2]) ** 2)
        impact.rebound_load = self._load_for_work(impact, impact.mobility)
        self.parting[names] = impact

    def _follow(self, impact: _Impact, touches: Sequence[Touch]) -> None:
        """Move an impact's points through a step with the lighter body, and take their velocity at its end."""
        first, second = touches[0][:2]
        _, velocity, _ = self._motions[first if first.mass <= second.mass else second]
        impact.touches = [touch._replace(point=plus(touch.point, velocity, self._world.time_step)) for touch in touches]
        impact.stopped = _mean_velocity(impact.touches, self._motions)

    def _absorb(self, impact: _Impact, touches: Sequence[Touch], before: Motions) -> None:
        """Add a step's forces to an impact. The work that pushes an overlap out counts as returned already."""
        self._follow(impact, touches)
        for touch, moved in zip(touches, impact.touches, strict=True):
            old, new = (
                dot(_mean_velocity([touch], before), touch.normal),
                dot(_mean_velocity([moved], self._motions), touch.normal),
            )
            absorbed = max(0.0, -(old + new) / 2) if old * new >= 0 else min(old, new) ** 2 / abs(new - old) / 2
            returned = (old + new) / 2 + absorbed
            impact.owed += touch.load * (combined_restitution(touch.first, touch.second) ** 2 * absorbed - returned)
            impact.load += touch.load
            impact.friction = plus(impact.friction, touch.friction)

    def _fall_per_step(self, impact: _Impact) -> float:
        """Return the speed of approach that gravity adds in a step. It adds none between two bodies that both fall."""
        first, second = impact.touches[0][:2]
        return ((second.mass < inf) - (first.mass < inf)) * dot(self._gravity, impact.normal) * self._world.time_step


def _mean_normal(touches: Sequence[Touch]) -> Vector:
    normal = ZERO
    for touch in touches:
        normal = plus(normal, touch.normal, touch.load)
    return scaled(normal, 1 / (hypot(*normal) or inf))


def _mean_velocity(touches: Sequence[Touch], motions: Motions) -> Vector:
    """Return the relative velocity at the points of one pair, weighted by their loads."""
    velocity, total = ZERO, sum(touch.load for touch in touches)
    for first, second, point, _, load, *_ in touches:
        velocity = plus(velocity, relative_velocity(motions[first], motions[second], point), load / total)
    return velocity
