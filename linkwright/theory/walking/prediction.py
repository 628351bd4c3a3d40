"""A walker's trajectory according to the quasi-static model."""

from dataclasses import replace

import numpy as np

from linkwright.controllers.signals import SignalLog
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import axis_angle
from linkwright.elements import Foot
from linkwright.scenario.grid import Grid
from linkwright.theory.recording import build_trajectory
from linkwright.theory.rollout import SampleBlock
from linkwright.theory.walking.caveats import caveats
from linkwright.theory.walking.path import GroundPath, Walk, joined
from linkwright.theory.walking.scope import require_gait, require_held
from linkwright.theory.walking.stresses import by_channel
from linkwright.theory.walking.walker import Walker, by_columns, rotate_pairs
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_SAMPLES_AT_ONCE = 1024


def predict_walk(grid: Grid) -> Trajectory:
    """Predict the grid's scenario, for which `switches_contacts` is true, at the grid's recorded times."""
    walker = Walker(grid.scenario)
    require_gait(grid.scenario)
    walk = Walk(walker)
    times = np.concatenate([times for _, times in grid.recorded()])
    paths: list[GroundPath] = []
    try:
        paths.extend(walk.paths())
    except (SimulationError, KeyboardInterrupt) as error:
        partial = _trajectory(walker, walk, joined(paths), times[times < paths[-1].end]) if paths else None
        vars(error)["partial"] = partial  # a KeyboardInterrupt declares no such attribute
        raise
    return _trajectory(walker, walk, joined(paths), times)


def _trajectory(walker: Walker, walk: Walk, path: GroundPath, times: Array) -> Trajectory:
    """Sample the path, with the forces, efforts and events that go with it."""
    scenario = walker.scenario
    signals = np.stack([scenario.drive.gait.at(times, order) for order in range(3)], axis=1)
    chunks = (slice(first, first + _SAMPLES_AT_ONCE) for first in range(0, len(times), _SAMPLES_AT_ONCE))
    parts = [_samples(walker, path, times[rows], signals[rows][..., walk.columns]) for rows in chunks]
    states, efforts, forces, slips = map(np.concatenate, zip(*parts, strict=True))
    samples = SampleBlock(times, states, signals.reshape(len(times), -1), efforts, np.zeros((len(times), 3, 0)))
    run = build_trajectory(scenario, walker.model, walker.values, samples, EventLog(), SignalLog(), {})
    channels = by_channel(walker, forces) | {"foot_slip": slips[:, [isinstance(tag, Foot) for tag in walker.feet]]}
    events = tuple(sorted([*run.events, *caveats(walker, walk, path, run)]))
    return replace(run, channels={**run.channels, **channels}, events=events)


def _samples(walker: Walker, path: GroundPath, times: Array, signals: Array) -> tuple[Array, Array, Array, Array]:
    """Return the packed states, the efforts, the feet's forces in world axes and the speeds at which they slip."""
    poses, stances = path.at(times)
    shapes, speeds = signals[:, 0], signals[:, 1]
    rest = walker.rest(shapes, poses[:, 2], stances)
    balance = walker.balance(rest, speeds)
    require_held(walker.scenario, times, balance.twist)
    ground_axes = walker.scenario.plant.ground_axes
    xyz = np.column_stack([poses[:, :2], rest.height]) @ ground_axes.T
    twists = rotate_pairs(rest.rotation.swapaxes(1, 2), balance.twist)
    states = np.hstack([xyz, by_columns(rest.world_rotation), shapes, twists, speeds])
    forces = balance.forces @ (ground_axes @ axis_angle((0, 0, 1), poses[:, 2])).swapaxes(1, 2)
    return states, balance.efforts, forces, np.linalg.norm(balance.slips, axis=-1) * (balance.forces[..., 2] > 0)
