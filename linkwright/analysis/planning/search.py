"""Searching for steps that lead to a pose around obstacles, by A* over the poses that a few kinds of step reach."""

import heapq
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from linkwright.analysis.planning.outlines import Obstacles, Points, as_rows, placed
from linkwright.analysis.planning.steps import StepModel
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.groups import SE2

# Lengths are in body lengths.
_CELL = 1 / 60
_MOST_CELLS = 2500  # along a side of the map
_COARSE_CELLS = 5  # fine ones along the side of a cell in which the distance to the goal is estimated
_BORDER = 4.0  # around the start, the goal and the obstacles
_DETOUR = 15.0  # how far from the start and the goal the map extends at most
_MOVE = 0.25  # short steps are repeated until they get this far
_LONG_MOVE = 0.6  # and a step that gets further than this is also tried at a lower throttle
_POSITION_BIN = 1 / 6
_HEADING_BINS = 24
_MANOEUVRE_RANGE = 0.75
_HEURISTIC_WEIGHT = 1.5  # the factor on the estimate of the remaining cycles
_MOST_POSES = 30_000
_MOST_MANOEUVRES = 40


_Cells = tuple[NDArray[np.int_], NDArray[np.int_]]


class _Move(NamedTuple):
    """A step that is repeated a few times."""

    steps: Array
    displacement: Array
    swept: Points


class _Node(NamedTuple):
    pose: Array
    cost: float
    steps: Array
    """Those of the move that led here."""
    parent: "_Node | None"

    def route(self) -> Array:
        moves = []
        node: _Node | None = self
        while node is not None:
            moves.append(node.steps)
            node = node.parent
        return np.vstack(moves[::-1])


class _ClearanceMap:
    """A grid that holds, for each cell, a lower bound on the distance from it to the obstacles."""

    def __init__(self, obstacles: Points, ends: Points, length: float) -> None:
        ends_xy, all_xy = as_rows(ends), as_rows(np.r_[ends, obstacles])
        self._corner = np.maximum(all_xy.min(axis=0) - _BORDER * length, ends_xy.min(axis=0) - _DETOUR * length)
        far_corner = np.minimum(all_xy.max(axis=0) + _BORDER * length, ends_xy.max(axis=0) + _DETOUR * length)
        self.cell = max(_CELL * length, (far_corner - self._corner).max() / _MOST_CELLS)
        self._shape = np.ceil((far_corner - self._corner) / self.cell).astype(int)
        is_free = np.ones(self._shape, dtype=bool)
        is_free[[0, -1]] = is_free[:, [0, -1]] = False
        is_free[self.cells(obstacles)] = False
        self.distances = (ndimage.distance_transform_edt(is_free) - np.sqrt(2)) * self.cell

    def cells(self, points: Points) -> _Cells:
        """Return the rows and columns of some points. One that is off the map is put on its edge."""
        x, y = (points.real - self._corner[0]) / self.cell, (points.imag - self._corner[1]) / self.cell
        return x.astype(int).clip(0, self._shape[0] - 1), y.astype(int).clip(0, self._shape[1] - 1)

    def at(self, points: Points) -> Array:
        return self.distances[self.cells(points)]

    def path_lengths_to(self, goal: Points, clearance: float) -> Array:
        """Return how far one point that keeps its clearance must go from each coarse cell to the goal, or ∞."""
        is_free = ndimage.maximum_filter(self.distances, _COARSE_CELLS, origin=-(_COARSE_CELLS // 2)) >= clearance
        is_free = is_free[::_COARSE_CELLS, ::_COARSE_CELLS]
        numbers = np.arange(is_free.size).reshape(is_free.shape)
        rows, columns = np.nonzero(is_free[:-1, 1:-1])
        edges = []
        for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
            others = rows + down, columns + 1 + across
            lengths = np.full(len(rows), np.hypot(down, across) * _COARSE_CELLS * self.cell)
            edges.append(np.array([lengths, numbers[rows, columns + 1], numbers[others]])[:, is_free[others]])
        lengths, *ends = np.hstack(edges)
        graph = coo_array((lengths, np.array(ends, dtype=np.int32)), shape=(is_free.size, is_free.size))
        return dijkstra(graph, directed=False, indices=numbers[self.coarse_cells(goal)].item()).reshape(is_free.shape)

    def coarse_cells(self, points: Points) -> _Cells:
        rows, columns = self.cells(points)
        return rows // _COARSE_CELLS, columns // _COARSE_CELLS


def _thinned(points: Points, cell: float) -> Points:
    """Return one of the points for each cell at the edge of the area that they cover, and for some cells inside."""
    cells = ((as_rows(points) - as_rows(points).min(axis=0)) / cell).astype(int)
    owners = np.full(cells.max(axis=0) + 1, -1)
    owners[tuple(cells.T)] = np.arange(len(points))
    is_skipped = ndimage.binary_erosion(owners >= 0)
    is_skipped[::3, ::3] = False
    return points[owners[(owners >= 0) & ~is_skipped]]


def _moves(model: StepModel) -> list[_Move]:
    """Return moves straight and on two curves to either side, forward and backward."""
    table = model.table
    right, left = table.planning_bounds[:, 0]
    moves = []
    for steering in (0.0, left / 2, right / 2, left, right):
        throttle, reach = 3.0, np.inf
        while reach > _LONG_MOVE:
            throttle /= 3
            reach = (
                float(table.distance(table.displacements(np.array([steering, throttle])), np.zeros(3))) / table.length
            )
            for step in np.array([[steering, throttle], [steering, -throttle]]):
                steps = np.tile(step, (int(np.clip(round(_MOVE / reach), 1, 100)), 1))
                poses = table.poses_after(np.zeros(3), steps)
                swept = placed(poses[:-1], _thinned(model.swept(step), _CELL * table.length / 2)).ravel()
                moves.append(_Move(steps, poses[-1], _thinned(swept, _CELL * table.length)))
    return moves


def find_steps(
    name: str, model: StepModel, obstacles: Obstacles, start: Array, goal: Array, clearance: float, tolerance: float
) -> Array:
    """Return steps from one neutral pose to within `tolerance` of another, in which the body keeps its `clearance`.

    Raises:
        SimulationError: None were found.
    """
    table = model.table
    length = table.length
    if table.distance(start, goal) <= tolerance:
        return np.zeros((0, 2))
    body = model.swept(np.zeros(2))
    centre = body[[np.abs(body - body.mean()).argmin()]]
    grid = _ClearanceMap(obstacles.points, placed(np.array([start, goal]), centre)[:, 0], length)
    path_lengths = grid.path_lengths_to(placed(goal, centre), clearance)
    remedy = "lower clearance, or move the goal or the objects"
    if np.isinf(path_lengths[grid.coarse_cells(placed(start, centre))]).all():
        raise SimulationError(f"{name}: there is no route, since objects wall the goal off from the start; {remedy}")

    moves = _moves(model)
    displacements = np.array([move.displacement for move in moves])
    kinds = np.array([move.steps[0] / table.bounds[1] for move in moves])
    counts = np.array([len(move.steps) for move in moves])
    speed = (np.hypot(*displacements.T[:2]) / counts).max()
    swept = np.concatenate([move.swept for move in moves])
    firsts = np.cumsum([0, *(len(move.swept) for move in moves[:-1])])

    def bins(poses: Array) -> list[tuple[int, ...]]:
        scaled = np.rint((poses - start) / (_POSITION_BIN * length, _POSITION_BIN * length, 2 * np.pi / _HEADING_BINS))
        scaled[:, 2] %= _HEADING_BINS
        return [tuple(row) for row in scaled.astype(int).tolist()]

    def last_steps(pose: Array) -> Array | None:
        for steps in islice(table.manoeuvres(pose, goal, tolerance), 3):
            pairs = zip(table.poses_after(pose, steps), steps, strict=False)
            if all(grid.at(placed(before, model.swept(step))).min() >= clearance for before, step in pairs):
                return steps
        return None

    queue = [(0.0, 0, bins(start[None])[0], _Node(start, 0.0, np.zeros((0, 2)), None))]
    visited: set[tuple[int, ...]] = set()
    pushed = attempts = 0
    manoeuvre_range = 2 * length
    while queue and len(visited) < _MOST_POSES and attempts < _MOST_MANOEUVRES:
        *_, key, node = heapq.heappop(queue)
        if key in visited:
            continue
        visited.add(key)
        distance = float(table.distance(node.pose, goal))
        is_near = path_lengths[grid.coarse_cells(placed(node.pose, centre))].item() < _MANOEUVRE_RANGE * length
        if is_near and distance < manoeuvre_range:
            if (steps := last_steps(node.pose)) is not None:
                return np.vstack([node.route(), steps])
            attempts += 1
            manoeuvre_range = max(0.8 * distance, _MOVE * length)  # a further try is worth it only from nearer

        poses = SE2.compose(node.pose, displacements)
        is_clear = np.minimum.reduceat(grid.at(placed(node.pose, swept)), firsts) >= clearance
        remaining = path_lengths[grid.coarse_cells(placed(poses, centre)[:, 0])]
        last = node.steps[-1] / table.bounds[1] if node.parent else np.zeros(2)
        costs = node.cost + counts + np.abs(kinds - last).sum(axis=1) / 2
        for number, key in enumerate(bins(poses)):
            if is_clear[number] and key not in visited:
                pushed += 1
                child = _Node(poses[number], costs[number], moves[number].steps, node)
                heapq.heappush(queue, (child.cost + _HEURISTIC_WEIGHT * remaining[number] / speed, pushed, key, child))
    raise SimulationError(
        f"{name}: found no route, from {len(visited):,} poses, that leaves room for the area that the body sweeps; "
        f"{remedy}"
    )
