"""Names the cause of a residual, if one fault accounts for nearly all of it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.causes import Cause, CauseKind, Causes, vector_text
from linkwright.analysis.auditing.moving_bodies import StepBatch
from linkwright.analysis.auditing.residuals import BodyBalance
from linkwright.analysis.auditing.vectors import Indices, length, unit
from linkwright.core.arrays import Array
from linkwright.core.rotations import rotate
from linkwright.robots.findings import some_of

_EXPLAINED = 0.9  # the share of the residual that a cause must remove
_LEFT_IN_MOST_STEPS = 0.02  # and the share that it may leave in three steps out of four
_AS_GOOD = 2.0  # two causes cannot be told apart if one leaves less than this many times what the other does
_EXACT = 1e-4  # nor if both leave less than this share
_MOST_STEPS = 120  # on which causes are tried
_MOST_EPISODES = 3
_MOST_RIVALS = 2  # other places for the same fault whose values are given
_ACTIVE = 0.02  # of the largest residual; a step with more belongs to an episode
_PAUSE = 10  # steps; a longer pause ends an episode


class Diagnosis(NamedTuple):
    """What a residual is put down to."""

    text: str
    kind: CauseKind | None
    """None if it is unexplained."""


class _Fit(NamedTuple):
    cause: Cause
    numbers: Array
    left: float
    """The share of the residual that remains with it."""


class _Evidence:
    """The residual in a sample of some steps, against which causes are fitted."""

    def __init__(self, balance: BodyBalance, steps: Indices) -> None:
        spread = steps[np.linspace(0, len(steps) - 1, _MOST_STEPS).astype(int)]
        self._equations = equations = balance.equations
        # The worst step is among them, so that no cause is taken for the whole story that misses a short jolt.
        self.batch = StepBatch(balance.body, np.union1d(spread, steps[balance.errors[steps].argmax()]))
        self.causes = Causes(self.batch)
        self._unrecorded = equations.unrecorded(self.batch)
        self._needed = equations.needed(self.batch)
        self._residual = balance.steps.residual[self.batch.steps]
        directions = self._unrecorded.open_directions() * equations.to_newtons
        self._projector = np.eye(directions.shape[2]) - np.linalg.pinv(unit(directions), 1e-9) @ unit(directions)
        self._target = (self._projector @ self._residual[..., None])[..., 0]
        self._freedoms = np.einsum("kii,i->k", self._projector, equations.to_newtons > 0)
        """In each step, the number of equations in which no unrecorded force could act."""

    def _projected(self, residuals: Array) -> Array:
        """Return unit residuals as (steps, equations, numbers), without the parts that unrecorded forces could be."""
        scaled = self._equations.widened(residuals) * self._equations.to_newtons
        return self._projector @ np.moveaxis(scaled, 0, -1)

    def solve(self, residuals: Array) -> tuple[Array, float]:
        """Return the numbers that fit best, and the share of the projected residual that they leave."""
        matrix = self._projected(residuals).reshape(self._target.size, -1)
        numbers = _least_squares(matrix, self._target.ravel())
        left = self._target - (matrix @ numbers).reshape(self._target.shape)
        return numbers, float(length(left).sum() / (length(self._target).sum() or 1.0))

    def _left_with(self, force: Array) -> float:
        """Return the share of the residual that remains with a further generalised force, with all bounds kept.

        A true cause is exact in most steps, while a wrong one with enough freedom is merely close in all. For such a
        one the result is 1.
        """
        needed, weights = self._needed - self._equations.widened(force), self._equations.to_newtons
        left = length((needed - self._unrecorded.fit(needed, weights)[0]) * weights)
        residual = length(self._residual)
        if np.quantile(left, 0.75) > _LEFT_IN_MOST_STEPS * residual.mean():
            return 1.0
        return float(left.sum() / residual.sum())

    def fits(self, causes: Iterable[Cause]) -> Iterator[_Fit]:
        """Yield those causes that account for the residual."""
        for cause in causes:
            numbers, left = self.solve(cause.residuals)
            if left <= 1 - _EXPLAINED:
                left = self._left_with(np.tensordot(numbers, cause.residuals, 1))
                if left <= 1 - _EXPLAINED:
                    yield _Fit(cause, numbers, left)

    def forces_off_centre(self) -> Iterator[Cause]:
        """Yield, for each rigid body, a constant force at the point where it fits best."""
        causes = self.causes
        for link in causes.rigid_bodies:
            central = causes.force(link).residuals
            force = self.solve(np.concatenate([central, *(causes.levers(link, axis) for axis in np.eye(3))]))[0][:3]
            shift = self.solve(np.concatenate([central, causes.levers(link, force)]))[0][3:]
            yield causes.force(link, self.batch.body.robot.links[link].com + shift)

    def varying_force(self) -> str | None:
        """Describe a force on one rigid body that changes with time, if that fits and not just anything would."""
        body, fits = self.batch.body, []
        for link in self.causes.rigid_bodies:
            wrenches = self.causes.wrenches(link)
            matrix = self._projected(wrenches)
            is_root = body.plant.free_base and link == self.causes.rigid_bodies[0]
            if is_root or np.median(self._freedoms - np.linalg.matrix_rank(matrix)) > 1.5:
                sizes = (np.linalg.pinv(matrix, 1e-6) @ self._target[..., None])[..., 0]
                if length(self._target - rotate(matrix, sizes)).sum() <= (1 - _EXPLAINED) * length(self._target).sum():
                    fits.append((self._left_with(np.einsum("kn,nkc->kc", sizes, wrenches)), link, sizes))
        least = min((left for left, _, _ in fits), default=1.0)
        if least > 1 - _EXPLAINED:
            return None
        _, link, sizes = next(fit for fit in fits if fit[0] <= _AS_GOOD * least + _EXACT)
        force, torque = (part[length(part).argmax()] for part in (sizes[:, :3], sizes[:, 3:]))
        parts = [
            (length(force), f"force of up to {length(force):.3g} N along {vector_text(unit(force))}"),
            (length(torque) / body.size, f"torque of up to {length(torque):.3g} N·m"),
        ]
        largest = max(size for size, _ in parts)
        both = " with a ".join(text for size, text in parts if size >= _ACTIVE * largest)
        return f"it amounts to a varying hidden {both} on {body.link_label(link)}"


def diagnose(balance: BodyBalance) -> Diagnosis:
    """Try faults of the model on the whole run, and then hidden forces on each stretch in which there is a residual."""
    episodes = _episodes(balance.errors)
    whole = _Evidence(balance, np.arange(len(balance.errors)))
    fits = [*whole.fits([*whole.causes.of_model(), *whole.causes.of_fluid()]), *_outside_fits(whole)]
    if fits:
        return _best(fits, "throughout")

    time, parts = balance.body.time, []
    inertia = [*whole.fits(whole.causes.of_inertia())]
    for steps in episodes[:_MOST_EPISODES]:
        when = f"from t = {time[steps[0]]:.4g} to {time[steps[-1] + 1]:.4g} s"
        evidence = _Evidence(balance, steps)
        if fits := _outside_fits(evidence):
            parts.append(_best(fits, when))
        elif inertia:
            return _best(inertia, "")
        else:
            varying = evidence.varying_force()
            parts.append(Diagnosis(f"it is unexplained {when}{f', where {varying}' if varying else ''}", None))
    if inertia and len(episodes) > _MOST_EPISODES:
        return _best(inertia, "")
    text = "; ".join(part.text for part in parts)
    if len(episodes) > _MOST_EPISODES:
        text += f"; {len(episodes) - _MOST_EPISODES} lesser stretches were not examined"
    return Diagnosis(text, parts[0].kind)


def _outside_fits(evidence: _Evidence) -> list[_Fit]:
    """Return the constant forces and torques that fit. A force off the centres of mass has to fit clearly better."""
    fits = [*evidence.fits(evidence.causes.of_outside())]
    best = min((fit.left for fit in fits), default=np.inf)
    return fits + [fit for fit in evidence.fits(evidence.forces_off_centre()) if _AS_GOOD * fit.left + _EXACT < best]


def _best(fits: list[_Fit], when: str) -> Diagnosis:
    """Describe the first of the causes that fit best, and name those that the run cannot tell from it."""
    least = min(fit.left for fit in fits)
    first, *others = [fit for fit in fits if fit.left <= _AS_GOOD * least + _EXACT]

    def words(fit: _Fit) -> str:
        return fit.cause.describe(fit.numbers) + (f" {when}" if fit.cause.kind in ("force", "torque") else "")

    alike: dict[str, _Fit] = {}
    for fit in others:
        if fit.cause.kind == first.cause.kind and fit.cause.place != first.cause.place:
            alike.setdefault(fit.cause.place, fit)
    rivals = [words(fit) for fit in [*alike.values()][:_MOST_RIVALS]]
    if places := some_of([*alike][_MOST_RIVALS:]):
        rivals.append(f"it is on {places}, with a value of its own")
    rivals += [words(fit) for fit in others if fit.cause.kind != first.cause.kind][:1]
    text = f"{words(first)}, which accounts for {np.floor(100 * (1 - first.left) + 0.05):.0f}% of it"
    if rivals:
        text += f" (this run fits as well if {', or if '.join(rivals)})"
    return Diagnosis(text, first.cause.kind)


def _least_squares(matrix: Array, target: Array) -> Array:
    """Solve by the normal equations, which is quick for a few columns. What the data hardly show stays zero."""
    return np.asarray(np.linalg.pinv(matrix.T @ matrix, 1e-11, hermitian=True) @ (target @ matrix), dtype=float)


def _episodes(errors: Array) -> list[Indices]:
    """Return the stretches of steps that have a residual, the largest in sum first, without the negligible ones."""
    active = np.flatnonzero(errors > _ACTIVE * errors.max())
    episodes = np.split(active, 1 + np.flatnonzero(np.diff(active) > _PAUSE))
    episodes.sort(key=lambda steps: -errors[steps].sum())
    return [steps for steps in episodes if errors[steps].sum() > _ACTIVE * errors[episodes[0]].sum()]
