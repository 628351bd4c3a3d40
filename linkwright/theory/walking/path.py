"""The path of a walker's level frame over the ground, by adaptive quadrature of its velocity in each stance."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from linkwright.controllers.gait import Piece
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import axis_angle, rotate, to_rpy
from linkwright.mechanics.layout import Z
from linkwright.robots.scale import joint_scales
from linkwright.theory.walking.resting import Flags
from linkwright.theory.walking.scope import require_held, walking_refusal
from linkwright.theory.walking.stances import StancePhase, StandingPose, stance_phases, standing_at_start
from linkwright.theory.walking.walker import Walker

MAX_CYCLES = 10_000
"""The longest run, in time scales of its gait."""

_FIRST_PANELS = 32  # in a time scale
_TOLERANCE = 1e-7  # in a panel, as a share of the distance that the fastest motion covers in a time scale
_MOST_PANELS = 4096  # to refine at once; only a balance that is not unique is so rough
_HEADING_TOLERANCE = 1e-6  # rad
_MOST_PASSES = 12
_NOTED_DROP = 1e-4  # robot sizes


class GroundPath(NamedTuple):
    """Consecutive panels of time, in each of which the stance is fixed and the velocity is a parabola."""

    starts: Array
    widths: Array
    stances: Flags
    poses: Array
    """The level frame's (x, y, θ) in the ground's axes, at the start of each panel."""
    rates: Array
    """The rates of those at the start, the middle and the end, shape (panels, 3, 3)."""

    @property
    def end(self) -> float:
        return float(self.starts[-1] + self.widths[-1])

    def at(self, times: Array) -> tuple[Array, Flags]:
        """Return the pose and the stance at each time. After the end they stay as they are."""
        panels = (np.searchsorted(self.starts, times, "right") - 1).clip(min=0)
        widths = self.widths[panels]
        shares = ((times - self.starts[panels]) / widths).clip(0, 1)
        return self.poses[panels] + _integrals(self.rates[panels], widths, shares), self.stances[panels]


def joined(paths: list[GroundPath]) -> GroundPath:
    """Return consecutive paths as one."""
    return GroundPath(*map(np.concatenate, zip(*paths, strict=True)))


def _integrals(rates: Array, widths: Array, shares: Array | float) -> Array:
    """Integrate the parabola through each panel's three `rates` over a share of its width."""
    s = shares * np.ones(len(widths))
    weights = np.column_stack([s - 1.5 * s**2 + 2 / 3 * s**3, 2 * s**2 - 4 / 3 * s**3, 2 / 3 * s**3 - s**2 / 2])
    return np.einsum("pk,pk...->p...", weights * widths[:, None], rates)


def _in_ground_axes(headings: Array | float, planar: Array) -> Array:
    """Convert velocities or small steps (x, y, θ) from the level frame's axes to the ground's."""
    return rotate(axis_angle((0, 0, 1), headings), planar)


class Walk:
    """Follows a walker along its scenario's gait."""

    def __init__(self, walker: Walker) -> None:
        self._walker = walker
        scenario = walker.scenario
        robot = scenario.robot
        self.columns = scenario.drive.columns(robot.independent)
        """Where the independent joints are in the gait."""
        gait = scenario.drive.gait
        speeds = gait.at(np.linspace(0, min(scenario.duration, gait.period), _FIRST_PANELS * 4), 1)[:, self.columns]
        fastest = np.abs(speeds @ robot.gearing[0].T / joint_scales(robot, walker.size)).max(initial=1e-100)
        self.time_scale = float(min(scenario.duration, gait.time_scale, 2 * np.pi / fastest))
        """The gait's shortest period, or the time in which a joint could turn once, in s."""
        if scenario.duration > MAX_CYCLES * self.time_scale:
            reason = f"a run can last at most {MAX_CYCLES:,} of the gait's shortest periods"
            raise walking_refusal(scenario, reason, "shorten the duration")
        self.drops: list[StancePhase] = []
        """The phases that the robot reached by rocking or falling: one at the start, and the first after that."""

    def paths(self) -> Iterator[GroundPath]:
        """Yield the path from t = 0 to the scenario's duration, in parts.

        Raises:
            TheoryError: The robot tips over or slides away.
        """
        scenario = self._walker.scenario
        root = scenario.plant.in_ground_axes(scenario.start).root
        pose = np.append(root.xyz[:Z], to_rpy(root.rotation @ self._walker.start_tilt.T)[2])
        standing = standing_at_start(self._walker)
        for origin, last, piece in scenario.drive.gait.spans(scenario.duration):
            count = max(1, ceil((last - origin) / self.time_scale - 1e-6))
            for start, end in pairwise(np.linspace(origin, last, count + 1).tolist()):
                path, phases, error = self._window(piece, origin, start, end, pose, standing)
                for phase in phases:
                    if phase.drop > _NOTED_DROP * self._walker.size and not any(drop.start for drop in self.drops):
                        self.drops.append(phase)
                if path:
                    yield path
                if error:
                    raise error
                assert path
                (pose,), _ = path.at(np.array([end]))
                standing = phases[-1].last

    def _window(
        self, piece: Piece, origin: float, start: float, end: float, pose: Array, standing: StandingPose
    ) -> tuple[GroundPath | None, list[StancePhase], TheoryError | None]:
        """Walk from `start` to `end` along a piece that began at `origin`, or until an error, which is returned.

        Where the heading matters, the walk is repeated with the headings of the pass before until they settle.
        """
        walker = self._walker

        def motion(guess: GroundPath | None, times: Array, order: int = 0) -> tuple[Array, Array]:
            headings = guess.at(times)[0][:, 2] if guess else np.full(len(times), pose[2])
            return piece.at(times - origin, order)[:, self.columns], headings

        def velocities(guess: GroundPath | None, times: Array, stances: Flags) -> Array:
            rest = walker.rest(*motion(guess, times), stances)
            velocity = walker.balance(rest, motion(None, times, 1)[0]).planar_velocity
            require_held(walker.scenario, times, velocity)
            return velocity

        guess = None
        for _ in range(_MOST_PASSES):
            phases: list[StancePhase] = []
            error = None
            try:
                phases.extend(stance_phases(walker, partial(motion, guess), standing, start, end, self.time_scale))
            except TheoryError as refusal:
                error = refusal
            if not phases:
                return None, phases, error
            path = _placed(self._panels(partial(velocities, guess), phases), phases, pose)
            middles = path.starts + path.widths / 2
            changes = np.abs(path.at(middles)[0][:, 2] - motion(guess, middles)[1])
            if not walker.is_pushed_along_ground or np.average(changes, weights=path.widths) < _HEADING_TOLERANCE:
                return path, phases, error
            guess = path
        raise walking_refusal(
            walker.scenario, f"no heading was found on the slope or under the load at t = {start:.4g} s"
        )

    def _panels(self, velocities: partial[Array], phases: list[StancePhase]) -> tuple[Array, Array, Array]:
        """Return the starts and widths of panels on which Simpson's rule is accurate, and ξ at their three points."""
        edges = [
            np.linspace(phase.start, phase.end, 2 + int(_FIRST_PANELS * (phase.end - phase.start) / self.time_scale))
            for phase in phases
        ]
        starts, widths = np.concatenate([each[:-1] for each in edges]), np.concatenate(list(map(np.diff, edges)))
        stances = np.repeat([phase.last.stance for phase in phases], [len(each) - 1 for each in edges], axis=0)
        scales = (self._walker.size, self._walker.size, 1)
        accepted = []
        allowed = None
        while len(starts):
            times = starts[:, None] + widths[:, None] * np.linspace(0, 1, 5)
            rates = velocities(times.ravel(), stances.repeat(5, axis=0)).reshape(-1, 5, 3)
            if allowed is None:
                allowed = _TOLERANCE * np.abs(rates / scales).max() * self.time_scale + 1e-14
            errors = widths * np.abs(np.diff(rates, 4, axis=1)[:, 0] / scales).max(axis=1) / 12
            is_rough = (errors > allowed) & (len(starts) < _MOST_PANELS)
            for first in (0, 2):
                accepted.append((times[~is_rough, first], widths[~is_rough] / 2, rates[~is_rough, first : first + 3]))
            starts, widths = times[is_rough, :4].ravel(), widths[is_rough].repeat(4) / 4
            stances = stances[is_rough].repeat(4, axis=0)
        starts, widths, rates = map(np.concatenate, zip(*accepted, strict=True))
        order = starts.argsort()
        return starts[order], widths[order], rates[order]


def _placed(panels: tuple[Array, Array, Array], phases: list[StancePhase], pose: Array) -> GroundPath:
    """Return the path that the panels' body velocities and the phases' rocking give, from a pose."""
    paths = []
    for phase in phases:
        is_inside = (panels[0] >= phase.start) & (panels[0] < phase.end)
        starts, widths, velocities = (part[is_inside] for part in panels)
        pose = pose + _in_ground_axes(pose[2], phase.rocking_displacement)
        turns = np.column_stack([_integrals(velocities[..., 2], widths, share) for share in (0.0, 0.5, 1.0)])
        rates = _in_ground_axes(pose[2] + (turns[:, 2].cumsum() - turns[:, 2])[:, None] + turns, velocities)
        poses = np.vstack([pose, _integrals(rates, widths, 1.0)]).cumsum(axis=0)
        paths.append(GroundPath(starts, widths, np.tile(phase.last.stance, (len(starts), 1)), poses[:-1], rates))
        pose = poses[-1]
    return joined(paths)
