"""Estimates of how much a walk depends on what the quasi-static model leaves out, and the events that they give.

Each estimate solves the balance of friction again, at evenly spaced times and with something changed, and compares
where the robot would get to.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import axis_angle, rotate, rotate_inverse
from linkwright.mechanics.layout import ANGULAR, JOINTS, LINEAR, Z
from linkwright.mechanics.model import coordinate_scales
from linkwright.theory.walking.path import GroundPath, Walk
from linkwright.theory.walking.resting import share_load
from linkwright.theory.walking.scope import require_held
from linkwright.theory.walking.sliding import SlidingProblem, balance_friction
from linkwright.theory.walking.stresses import walking_stresses
from linkwright.theory.walking.walker import PLANAR, Walker, centre_of_pressure, rotate_pairs
from linkwright.trajectory import Event, Trajectory

NOTED_CHANGE = 0.015
"""The change in the robot's displacement, at the end or on the way, that gets a doubt, as a share of it."""

_NODES = 200  # in a time scale of the gait
_LONGEST_TRIAL = 100  # time scales
_LEAST_DISPLACEMENT = 0.1  # of the length of the body's path, for a gait that gets nowhere
_LONGEST_LAG = 200  # nodes; a measured gait has short pieces, and so many nodes within one slide of the body
_NOTED_INERTIA = 0.1  # of the normal force
_NEARLY_DOWN = 1e-4  # robot sizes; a foot this close to the ground may carry load in an engine, or in reality
_STIFFNESS_RATIO = 4.0
_FRICTION_CHANGE = 1e-3


def caveats(walker: Walker, walk: Walk, path: GroundPath, run: Trajectory) -> list[Event]:
    """Return a doubt for each way in which the path may be wrong, and a remark if the efforts are not unique."""
    trials = _Trials(walker, walk, path)
    doubts = [*trials.inertia(), *trials.load_sharing(), *trials.tied_friction()]
    for drop in walk.drops:
        how = "rocks to another stance" if drop.start else "settles from its start"
        text = f"the theory takes a fall as instant and may be off: a foot drops {drop.drop:.2g} m as the robot {how}"
        doubts.append((text, drop.start))
    is_repeated = walker.scenario.drive.gait.period <= trials.end and not walker.is_pushed_along_ground
    if trials.end < path.end and not is_repeated:
        doubts.append(("the run is too long to estimate what the theory leaves out, which was stopped", trials.end))
    return [*(Event(float(time), "doubt", text) for text, time in doubts), *_undetermined_efforts(walker, run)]


def _undetermined_efforts(walker: Walker, run: Trajectory) -> Iterator[Event]:
    """Yield a remark if the drives can push against each other through the feet for more than an instant."""
    rows = np.unique(np.linspace(0, len(run.time) - 1, _NODES).astype(int))
    efforts, _ = walking_stresses(walker, run.posture[rows])
    levers = np.abs(efforts) * coordinate_scales(walker.scenario.plant)[JOINTS] / walker.size
    is_undetermined = levers.max(axis=(1, 2), initial=0) > 1e-3
    if is_undetermined.mean() > 0.05:
        text = (
            "other efforts would give the same motion, since the drives can push against each other through feet that "
            "stick or share a load, beginning"
        )
        yield Event(float(run.time[rows[is_undetermined.argmax()]]), "remark", text)


class _Trials:
    """The quasi-static motion at the nodes. Velocities are planar, in robot sizes and radians a second."""

    def __init__(self, walker: Walker, walk: Walk, path: GroundPath) -> None:
        self._walker = walker
        self.end = min(path.end, _LONGEST_TRIAL * walk.time_scale)
        count = ceil(_NODES * self.end / walk.time_scale - 1e-6) or 1
        self._step = self.end / count
        self._times = self._step * (np.arange(count) + 0.5)
        self._poses, stances = path.at(self._times)
        shapes, self._speeds = (walker.scenario.drive.gait.at(self._times, order)[:, walk.columns] for order in (0, 1))
        self._rest = walker.rest(shapes, self._poses[:, 2], stances)
        self._sliding = walker.sliding(self._rest, self._speeds)
        self._velocity = self._solve(self._sliding.problem, walker.coefficients)
        require_held(walker.scenario, self._times, self._velocity)

    def _solve(self, problem: SlidingProblem, coefficients: Array) -> Array:
        return balance_friction(problem, coefficients)[0] * self._sliding.speed[:, None]

    def _poses_for(self, velocity: Array) -> Array:
        headings = self._step * (velocity[:, 2].cumsum() - velocity[:, 2] / 2)
        return self._step * rotate(axis_angle((0, 0, 1), headings), velocity).cumsum(axis=0)

    def _change(self, velocity: Array) -> tuple[float, float]:
        """Return by what share other velocities change the displacement, and when a tenth of the change is there."""
        if (is_lost := np.isnan(velocity).any(axis=1)).any():
            return 1.0, self._times[is_lost.argmax()]
        poses = self._poses_for(self._velocity)
        errors = np.linalg.norm(self._poses_for(velocity) - poses, axis=1)
        length = self._step * np.linalg.norm(self._velocity, axis=1).sum()
        stroke = self._step * self._sliding.speed.sum()
        distances = np.linalg.norm(poses, axis=1).clip(min=max(_LEAST_DISPLACEMENT * length, 1e-2 * stroke, 1e-6))
        share = max(errors[-1] / distances[-1], errors.max() / distances.max())
        return share, self._times[(errors >= errors.max() / 10).argmax()]

    def load_sharing(self) -> Iterator[tuple[str, float]]:
        """Make some feet stiffer than others, and let those that all but touch the ground carry load too."""
        rest = self._rest
        is_near = rest.gaps < _NEARLY_DOWN
        if (is_near.sum(axis=1) == 3).all():
            return
        sliding = self._walker.sliding(rest, self._speeds, is_near)
        changes = []
        exponents = np.random.default_rng(0).uniform(-1, 1, (2, is_near.shape[1]))
        for exponent in (*exponents, *-exponents):
            loads = share_load(rest.points, is_near * _STIFFNESS_RATIO**exponent, centre_of_pressure(rest.wrench))
            velocity, _ = balance_friction(sliding.problem._replace(loads=loads), self._walker.coefficients)
            changes.append(self._change(velocity * sliding.speed[:, None]))
        share, time = max(changes)
        if share > NOTED_CHANGE:
            yield (
                f"the displacement may be off by roughly {share:.0%}: it depends on how more than three feet share "
                "the load, which the theory takes from equal stiffnesses, and statics leaves open",
                time,
            )

    def tied_friction(self) -> Iterator[tuple[str, float]]:
        """Change the feet's friction by a trace, which matters if one foot can slip as well as another."""
        coefficients = self._walker.coefficients
        factors = 1 + _FRICTION_CHANGE * np.random.default_rng(0).uniform(-1, 1, coefficients.shape)
        share, time = self._change(self._solve(self._sliding.problem, coefficients * factors))
        if share > NOTED_CHANGE:
            yield (
                f"the displacement changes by {share:.0%} with {_FRICTION_CHANGE:.1%} of the friction, since some "
                "feet are as ready to slip as others",
                time,
            )

    def inertia(self) -> Iterator[tuple[str, float]]:
        """Say what inertia would change, and whether the gait or the root's starting velocity is the cause."""
        root = self._walker.scenario.start.root
        twist = np.concatenate([root.velocity, root.angular_velocity]).reshape(2, 3) @ root.rotation
        given = self._walker.scenario.settings.start
        keys = [f"start.{key}" for key in ("velocity", "angular_velocity") if np.any(getattr(given, key))]
        for effect, time in self._inertial_effects(twist):
            advice = "the gait is too fast for a theory without inertia, so slow it down or use the engine"
            if keys and not any(self._inertial_effects(np.zeros_like(twist))):
                advice = f"a theory without inertia ignores {' and '.join(keys)}, so start at rest or use the engine"
            yield f"{advice}: {effect}", time

    def _inertial_effects(self, start_twist: Array) -> Iterator[tuple[str, float]]:
        """Give the robot its inertia: as a load on the feet, and as a lag of its velocity along the ground."""
        rest = self._rest
        mass, inertial = self._inertial_terms(start_twist)
        # A jump in velocity is an impulse at one node, which lifts no foot for long.
        padded = np.pad(inertial, ((2, 2), (0, 0)), "reflect")
        lasting = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5, axis=0), axis=-1)
        weight = -rest.wrench[:, Z, None]
        wrench = rest.wrench + lasting * rest.carries(rest.wrench + lasting)[:, None]
        loads = share_load(rest.points, rest.stances, centre_of_pressure(wrench)) * -wrench[:, Z, None] / weight
        share, time = self._change(self._lagging(loads, mass / weight[..., None], inertial[:, PLANAR] / weight))
        forces = np.linalg.norm(lasting[:, LINEAR] / weight, axis=1)
        tips = ~rest._replace(stances=rest.gaps < _NEARLY_DOWN).carries(rest.wrench + lasting)
        if share > NOTED_CHANGE:
            yield f"inertia would change the displacement by roughly {share:.0%}, beginning", time
        elif np.mean(tips) > NOTED_CHANGE:
            yield "inertia would tip the robot off its stance", self._times[tips.argmax()]
        elif np.mean(forces > _NOTED_INERTIA) > NOTED_CHANGE:
            yield f"inertial forces reach {forces.max():.0%} of the weight", self._times[forces.argmax()]

    def _inertial_terms(self, start_twist: Array) -> tuple[Array, Array]:
        """Return the mass matrix on the planar velocity, and the inertial wrench of the quasi-static motion."""
        walker, rest = self._walker, self._rest
        mass = walker.root_mass(rest.shape)
        scales = np.repeat([walker.size, 1], 3)

        def momenta(twists: Array, speeds: Array) -> Array:
            velocity = np.hstack([rotate_pairs(rest.rotation.swapaxes(1, 2), twists), speeds])
            return walker.at_origin(rest.rotation, rest.height, rotate(mass, velocity))

        units = [np.tile(unit, (len(mass), 1)) for unit in np.diag(scales)[PLANAR]]
        by_planar = np.stack([momenta(unit, 0 * self._speeds) for unit in units], axis=-1)
        now = momenta(self._sliding.twist, self._speeds) + rotate(by_planar, self._velocity)

        # Take each node's momentum into the level frame of the next.
        steps = np.diff(self._poses, axis=0)
        before = rotate_pairs(axis_angle((0, 0, 1), -steps[:, 2]), now[:-1])
        shifts = rotate_inverse(axis_angle((0, 0, 1), self._poses[1:, 2]), steps * (1, 1, 0)) / walker.size
        before[:, ANGULAR] -= np.cross(shifts, before[:, LINEAR])
        start = walker.scenario.start
        first = mass[0] @ np.append(start_twist, start.speeds[walker.scenario.robot.independent_indices])
        before = np.vstack([walker.at_origin(rest.rotation[:1], rest.height[:1], first[None]), before])
        return by_planar[:, PLANAR], (before - now) / self._step

    def _lagging(self, loads: Array, mass: Array, inertial: Array) -> Array:
        """Return the velocities by implicit Euler steps. All nodes are solved at once, until no lag spreads further."""
        problem, speed = self._sliding.problem, self._sliding.speed
        unit = max(speed.max(), np.abs(np.linalg.pinv(mass) @ inertial[..., None]).max() * self._step, 1e-100)
        damping = mass * unit / self._step
        problem = problem._replace(drift=problem.drift * speed[:, None, None] / unit, loads=loads, damping=damping)
        steady = self._velocity / unit
        lags = np.zeros((len(speed) + 1, 3))  # the first is that before the start
        rows = np.arange(len(speed))
        for _ in range(_LONGEST_LAG):
            pushed = problem._replace(push=problem.push + inertial + rotate(damping, steady + lags[:-1]))
            velocity, _ = balance_friction(SlidingProblem(*(part[rows] for part in pushed)), self._walker.coefficients)
            changes = np.abs(velocity - steady[rows] - lags[rows + 1]).max(axis=1)
            lags[rows + 1] = velocity - steady[rows]
            rows = rows[(changes > 1e-3) & (rows + 1 < len(speed))] + 1
            if not len(rows):
                break
        return (steady + lags[1:]) * unit
