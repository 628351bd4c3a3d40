"""Restitution: after an impact has stopped two surfaces, a further impulse parts them at the speed that it calls for.

PyBullet's own restitution subtracts the gap that was left at the start of the step from the rebound, so that a ball
bounces to any height, or not at all. Here the impact is plastic, which takes one or two steps. In the next, the same
normal impulses are applied again, scaled until the surfaces part at e times the speed at which they met (Newton's law).
Since that impulse has no more friction than stops the slip, it never returns more energy than the impact took.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import hypot, inf, sqrt

from linkwright.sim.backends.pybullet.surfaces import (
    ContactSurface,
    Motion,
    Pair,
    Surfaces,
    Touch,
    combined_restitution,
    relative_velocity,
)
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, dot, plus, scaled, tangential
from linkwright.sim.backends.pybullet.world import RawState, World

_LEAST_APPROACH = 4.0  # times the speed that gravity adds in a step; a slower contact is resting
_STOPPED = 1e-3  # of the speed of approach
_TOLERANCE = 1e-4  # of the speed of parting
_MOST_REPEATS = 2


@dataclass
class _Impact:
    """Two surfaces that have met, in PyBullet's units. Its velocities are the first's, less the second's."""

    approach: Vector
    """The velocity before the impact."""
    touches: Sequence[Touch] = ()
    """Those of its last step."""
    load: float = 0.0
    """The sum of the normal forces of its steps."""
    friction: Vector = ZERO
    """The same for friction."""
    stopped: Vector = ZERO
    """The velocity after its last step."""
    slip: Vector = ZERO
    """The part of that which is along the surfaces."""
    parting_speed: float = 0.0
    rebound_load: float = 0.0
    forces: list[Vector] = field(default_factory=list)
    """Those of the rebound, on each of the `touches`."""


class Rebounds:
    """The impacts between surfaces that have any restitution."""

    def __init__(self, world: World, surfaces: Surfaces) -> None:
        self._world = world
        self._surfaces = surfaces
        self.active = any(surface.restitution for surface in surfaces.all)
        self._gravity = (world.scenario.settings.world.gravity @ world.axes / world.units.length).tolist()
        self._motions: Mapping[ContactSurface, Motion] = {}
        """At the start of the present step."""
        self._closing: dict[tuple[str, str], _Impact] = {}
        self.parting: dict[tuple[str, str], _Impact] = {}
        """The impacts that rebound in the present step."""
        self._repeats = 0

    def start(self, state: RawState) -> None:
        self._motions = self._surfaces.motions(self._surfaces.all, state)

    def apply(self) -> None:
        """Apply the forces of the rebounds, for one attempt at a step."""
        self._surfaces.refresh_poses(self._parting_surfaces())
        for impact in self.parting.values():
            normal = _mean_normal(impact.touches)
            slip, change = impact.slip, plus(impact.stopped, impact.approach, -1.0)
            to_stop_slip = hypot(*impact.friction) * hypot(*slip) / (hypot(*tangential(change, normal)) or inf)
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
        """Scale each rebound that did not give its speed, and return whether there was one."""
        if self._repeats == _MOST_REPEATS:
            return False
        motions = self._surfaces.motions_in_step(self._parting_surfaces(), before, after, exactly=True)
        is_off = False
        for impact in self.parting.values():
            normal = _mean_normal(impact.touches)
            reached = dot(_mean_velocity(impact.touches, motions), normal)
            if abs(reached - impact.parting_speed) > _TOLERANCE * impact.parting_speed:
                coasting = dot(impact.stopped, normal) - self._fall_per_step(impact.touches[0][:2], normal)
                if reached - coasting > 0.1 * (impact.parting_speed - coasting):  # or else something holds it down
                    impact.rebound_load *= (impact.parting_speed - coasting) / (reached - coasting)
                    is_off = True
        self._repeats += is_off
        return is_off

    def after_step(self, touches: Sequence[Touch], after: RawState) -> None:
        """Follow the impacts through a step, and prepare the rebound of each that has ended."""
        before, self._motions = self._motions, self._surfaces.motions(self._surfaces.all, after)
        by_names: dict[tuple[str, str], list[Touch]] = {}  # a link, or the ground, can have several surfaces
        for touch in touches:
            if touch.load > 0 and combined_restitution(touch.first, touch.second):
                by_names.setdefault((touch.first.name, touch.second.name), []).append(touch)
        closing, self._closing, self.parting, self._repeats = self._closing, {}, {}, 0
        time_step = self._world.time_step
        for names, points in by_names.items():
            pair = points[0][:2]
            normal = _mean_normal(points)
            impact = closing.get(names) or _Impact(_mean_velocity(points, before))
            approach = -dot(impact.approach, normal)
            if approach < _LEAST_APPROACH * self._surfaces.gravity * time_step:
                continue
            _, velocity, _ = self._motions[pair[0] if pair[0].mass <= pair[1].mass else pair[1]]
            impact.touches = [touch._replace(point=plus(touch.point, velocity, time_step)) for touch in points]
            impact.stopped = _mean_velocity(impact.touches, self._motions)
            for touch in points:
                impact.load += touch.load
                impact.friction = plus(impact.friction, touch.friction)
            impact.slip = tangential(impact.stopped, normal)
            left = dot(impact.stopped, normal)
            if left < -_STOPPED * approach:
                self._closing[names] = impact
                continue
            # The engine's speeds are means over a step. The surfaces met about a step after the middle of the one
            # that gave `approach`, and the speed of the next step is that of half a step after they part.
            fall = self._fall_per_step(pair, normal)
            restitution = combined_restitution(*pair)
            # Surfaces that were stopped inside each other have that much further to rise against gravity.
            depth = max(0.0, -min(touch.distance for touch in points) - left * time_step)
            to_rise = 2 * max(0.0, fall) / time_step * depth * (1 - restitution**2)
            impact.parting_speed = hypot(restitution * (approach + fall), sqrt(to_rise)) - fall / 2
            if impact.parting_speed > left:
                impact.rebound_load = impact.load * (impact.parting_speed + fall - left) / (approach + left + fall)
                self.parting[names] = impact

    def _fall_per_step(self, pair: Pair, normal: Vector) -> float:
        """Return the speed of approach that gravity adds in a step. It adds none between two bodies that both fall."""
        share = (pair[0].mass < inf) - (pair[1].mass < inf)
        return -share * dot(self._gravity, normal) * self._world.time_step


def _mean_normal(touches: Sequence[Touch]) -> Vector:
    normal = ZERO
    for touch in touches:
        normal = plus(normal, touch.normal, touch.load)
    return scaled(normal, 1 / (hypot(*normal) or inf))


def _mean_velocity(touches: Sequence[Touch], motions: Mapping[ContactSurface, Motion]) -> Vector:
    """Return the relative velocity at the points of one pair, weighted by their loads."""
    velocity, total = ZERO, sum(touch.load for touch in touches)
    for first, second, point, _, load, *_ in touches:
        velocity = plus(velocity, relative_velocity(motions[first], motions[second], point), load / total)
    return velocity
