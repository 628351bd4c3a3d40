"""Further gaits to start the search from: drawn at random within the limits, and ranked by one cycle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.batch.prediction import predict_batch
from linkwright.analysis.gaits.objectives import GaitObjective, GaitSpecification
from linkwright.analysis.gaits.search import GaitOptimizer, GaitRegion
from linkwright.analysis.gaits.starting_gaits import from_rest
from linkwright.analysis.gaits.systems import to_wheel_axes
from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, load
from linkwright.theory.reduction import holding, reduce, starting_shape

_CANDIDATES = 2000
_SHORTLIST = 200  # of which the effort is worked out, if that is bounded; and all there are, without a batch
_FILL = 0.95  # the most of a limit that a candidate uses
_LEAST_DISTANCE = 0.3  # between two starts: the RMS difference of their paths, over the sum of their RMS amplitudes
_SAMPLES_PER_HARMONIC = 16


class Screening(NamedTuple):
    """The outcome of `screen`."""

    best: list[Array]
    """The coefficients of some distinct gaits, the most promising first."""
    candidates: int
    """How many gaits were predicted to the end."""


def screen(scenario: Scenario | None, optimizer: GaitOptimizer, spec: GaitSpecification) -> Screening:
    """Find promising gaits for the further starts of an optimiser that has not moved yet. More starts only add to them.

    Args:
        scenario: One cycle of the optimiser's starting gait, from rest, for `predict_batch`. That ranks planar
            motions with a closed form. Without a scenario, the optimiser ranks fewer gaits, one at a time.
        optimizer: Gives the limits, the order and the frequency.
        spec: What the gaits should be good at, and how many starts there are.
    """
    own, omega, _ = optimizer.unpack(optimizer.point)
    region = optimizer.region
    gaits = _random_gaits(region, len(own) // 2, omega)
    if scenario is None:
        gaits = gaits[:_SHORTLIST] if spec.start_shape is None else from_rest(gaits[:_SHORTLIST], spec.start_shape)
        scores = np.array([optimizer.start_score(gait) for gait in gaits])
    else:
        gaits = gaits[_is_clear_of_singular_shapes(scenario, gaits, region.min_regularity)]
        if not len(gaits):
            return Screening([], 0)
        scores = _scores(scenario, gaits, spec.objective, region.direction)
    ranked = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    candidates = len(ranked)
    if region.max_mean_effort:
        # A small gait's effort and the motion that it gives both grow with the square of its amplitude.
        ranked = ranked[:_SHORTLIST]
        efforts = np.array([optimizer.cycle_of(gaits[row]).effort[0] for row in ranked])
        excess = np.maximum(efforts / region.max_mean_effort, 1)
        gaits[ranked, 1:] /= np.sqrt(excess)[:, None, None]
        ranked = ranked[np.argsort(-scores[ranked] / excess, kind="stable")]
    return Screening(_distinct(gaits[ranked], spec.starts - 1), candidates)


def _paths(gaits: Array, derivative: int = 0) -> Array:
    """Sample Fourier gaits evenly over a cycle at 1 rad/s. The result has the shape (gaits, samples, joints)."""
    order = gaits.shape[1] // 2
    phases = np.linspace(0, 2 * np.pi, _SAMPLES_PER_HARMONIC * (order + 1), endpoint=False)
    return fourier_basis(phases, order, derivative) @ gaits


def _random_gaits(region: GaitRegion, order: int, omega: float) -> Array:
    """Draw gaits within the position and speed limits, of shape (candidates, 2·order + 1, joints).

    They range from small to as large as fits, and from nearly sinusoidal to having all harmonics alike.
    """
    random = np.random.default_rng(0)
    joints = len(region.lower)
    harmonics = np.arange(1.0, order + 1)
    decay = random.uniform(0, 3, (_CANDIDATES, 1, 1))
    gaits = np.zeros((_CANDIDATES, 2 * order + 1, joints))
    gaits[:, 1:] = random.normal(size=(_CANDIDATES, 2 * order, joints)) / np.tile(harmonics, 2)[:, None] ** decay
    wheels = list(region.wheel_columns)
    gaits[:, 1 + order, wheels] -= _paths(gaits, 1)[:, 0, wheels]  # a driven wheel starts at rest

    paths = _paths(gaits)
    fitting_positions = (region.upper - region.lower) / np.ptp(paths, axis=1)
    fitting_speeds = region.speed_limits / (omega * np.abs(_paths(gaits, 1)).max(axis=1))
    sizes = np.sqrt(random.uniform(0.01, 1, (_CANDIDATES, 1)))
    scales = _FILL * sizes * np.minimum(fitting_positions, fitting_speeds)
    gaits *= scales[:, None]
    lowest_offsets = region.lower - scales * paths.min(axis=1)
    highest_offsets = region.upper - scales * paths.max(axis=1)
    gaits[:, 0] = lowest_offsets + random.beta(2, 2, (_CANDIDATES, joints)) * (highest_offsets - lowest_offsets)
    return gaits


def _is_clear_of_singular_shapes(scenario: Scenario, gaits: Array, min_regularity: float) -> NDArray[np.bool_]:
    reduction = reduce(scenario)
    trailing = starting_shape(reduction)[len(reduction.joints) :]
    return np.asarray((holding(reduction, trailing).regularity(_paths(gaits)) / min_regularity >= 1).all(axis=1))


def _scores(scenario: Scenario, gaits: Array, objective: GaitObjective, direction: float) -> Array:
    """Rank gaits by one predicted cycle. Motion that the objective forbids counts against one; a failure is −∞."""
    order = gaits.shape[1] // 2
    keys = {
        "theory.inertia": reduce(scenario).inertia,
        "engine.time_step": scenario.duration / (32 * (order + 1)),
    }
    batch = predict_batch(
        load(scenario, keys),
        {
            "controller.offset": gaits[:, 0],
            "controller.cos": gaits[:, 1 : 1 + order],
            "controller.sin": gaits[:, 1 + order :],
        },
    )
    start = np.r_[scenario.start.root.xyz[:2], scenario.settings.start.rpy[2]]
    ahead, sideways, rotation = to_wheel_axes(scenario) @ SE2.compose(SE2.inverse(start), batch.planar).T
    turning = typical_length(scenario.robot) * np.abs(rotation)
    if objective == "rotation":
        scores = direction * rotation
    elif objective == "sideways":
        scores = direction * sideways - np.abs(ahead) - turning
    else:
        scores = np.hypot(ahead, sideways) - turning
    if objective == "efficiency":  # the drives' work stands in for the square of the path's length
        scores = scores / np.sqrt(batch.energy)
    return np.where((batch.status == "ok") & np.isfinite(scores), scores, -np.inf)


def _distinct(gaits: Array, count: int) -> list[Array]:
    """Take the first `count` gaits that are unlike those taken before them, however they are shifted in time."""
    paths = _paths(gaits)
    amplitudes = np.sqrt(paths.var(axis=1).sum(axis=1))
    shifts = np.add.outer(*2 * [np.arange(paths.shape[1])]) % paths.shape[1]
    taken: list[int] = []
    for row, path in enumerate(paths):
        if len(taken) == count:
            break
        squares = ((paths[taken, None] - path[shifts]) ** 2).sum(axis=3).mean(axis=2).min(axis=1)
        if (np.sqrt(squares) > _LEAST_DISTANCE * (amplitudes[taken] + amplitudes[row])).all():
            taken.append(row)
    return list(gaits[taken])
