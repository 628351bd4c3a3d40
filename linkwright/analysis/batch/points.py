"""The numbers from which the lanes integrate each point: its start, its gait and the times of its samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.batch.variation import Rows, Target, formula_of
from linkwright.controllers.gait import GaitLayout, Piece
from linkwright.controllers.gait_kinds import FormulaGait
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy
from linkwright.elements import Loop, Rolling
from linkwright.mechanics.model import pack_state
from linkwright.robots.ground import support_gaps
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid, steps_in
from linkwright.scenario.settings import MAX_START_SPEED
from linkwright.theory.formulation import Formulation

# The numbers of a span in `Points.spans`. The time of its first sample counts from its start.
SPAN_START, SPAN_LENGTH, FIRST_SAMPLE, SAMPLE_SPACING, SAMPLE_COUNT = range(5)
GAIT_COEFFICIENTS = slice(5, None)

_SAME_HEIGHT = 1e-13  # robot sizes
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Points:
    """Some points of a batch. Every field has one row for each."""

    rows: Rows
    scenarios: NDArray[np.object_]
    """A scenario that differs from the point's at most in the direct keys."""
    values: Array
    """Those of the model's parameters."""
    thresholds: Array
    """Those of the parameters of the events' margins."""
    starts: Array
    """The packed states at time zero."""
    start_yaws: Array
    spans: Array
    """Of shape (points, spans, numbers of a span)."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Any) -> Points:
        return Points(*(getattr(self, field.name)[selection] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence[Points]) -> Points:
        return Points(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Points)))


def points_like(scenario: Scenario, formulation: Formulation, thresholds: Array, rows: Rows) -> Points:
    """Return points that are each the scenario itself."""
    grid = Grid.of(scenario)
    layout = scenario.drive.form
    spans = []
    steps_done = 0
    for span in grid.spans():
        first = -steps_done % grid.record_every
        count = len(range(first, span.steps, grid.record_every)) + (span.end == scenario.duration)
        sampling = first * span.step, grid.record_every * span.step, count
        spans.append([span.start, span.end - span.start, *sampling, *layout.pack(span.piece)])
        steps_done += span.steps
    shared = scenario, formulation.values, thresholds, formulation.start, scenario.settings.start.rpy[2], spans
    return Points(rows, *(np.broadcast_to(part, (len(rows), *part.shape)) for part in map(np.array, shared)))


@lru_cache(maxsize=8)
def starting_signal(layout: GaitLayout) -> ca.Function:
    """Return the function from a piece's coefficients to columns of the signal and its derivatives at its start."""
    elapsed = ca.SX.sym("elapsed")
    coefficients, derivatives = layout.symbolic(elapsed)
    return compile_function("start", [coefficients], [ca.substitute(ca.horzcat(*derivatives), elapsed, ca.SX(0))])


class DirectPoints:
    """Points that differ from a scenario in the values of direct keys, worked out for all of them at once.

    That covers only starts for which `load` would have nothing to solve, refuse or place anew. The others are not
    `is_covered`, and have to be loaded.

    Args:
        like: The points before the direct keys are applied. Their scenario names each joint that a key starts.
        formulation: That scenario's.
        targets: What each direct key sets.
        columns: The values of each direct key.
    """

    def __init__(
        self, like: Points, formulation: Formulation, targets: Mapping[str, Target], columns: Mapping[str, Array]
    ) -> None:
        self._scenario = scenario = like.scenarios[0]
        self._formulation = formulation
        self._count = len(like)
        self.is_covered: Mask = np.ones(self._count, dtype=bool)
        self._changes: dict[tuple[str, ...], list[tuple[tuple[int, ...], Array]]] = {}
        for key, column in columns.items():
            self.is_covered &= self._in_all_entries(np.abs(column) < 1e100)
            self._changes.setdefault(targets[key].name, []).append((targets[key].entry, column))

        self.layout: GaitLayout = scenario.drive.form
        with np.errstate(all="ignore"):  # from the points that are not covered
            shapes = self._joint_values("joints", scenario.start.positions)
            speeds = self._joint_values("joint_speeds", scenario.start.speeds)
            spans = self._with_durations(like.spans)
            if formula := formula_of(scenario.drive):
                spans = self._with_gaits(formula, spans, shapes, speeds)
            else:  # such a gait of speeds is integrated from the scenario's own start
                self.is_covered &= (
                    self._is_unchanged(shapes, scenario.start.positions) | ~scenario.drive.modes.is_velocity.any()
                )
            rpy = self._varied(("start", "rpy"), scenario.settings.start.rpy)
            starts = self._starts(rpy, shapes, speeds)
        self.points = replace(like, starts=starts, start_yaws=rpy[:, 2], spans=spans)

    def _in_all_entries(self, holds: Mask) -> Mask:
        return np.asarray(holds.reshape(self._count, -1).all(axis=1))

    def _varied(self, name: tuple[str, ...], current: Any) -> Array:
        """Return a key's value at each point, which is `current` but for what the direct keys set."""
        values = np.repeat(np.array(current, dtype=float)[None], self._count, axis=0)
        for index, column in self._changes.get(name, ()):
            if index:
                np.moveaxis(values, 0, -1)[index] = np.moveaxis(column, 0, -1)
            else:
                values = column
        return values

    def _joint_values(self, table: str, current: Array) -> Array:
        """Return the starting positions or speeds of the independent joints, as far as the `start` table sets them."""
        robot = self._scenario.robot
        values = np.empty((self._count, len(robot.independent)))
        for place, (name, column) in enumerate(zip(robot.independent, robot.independent_indices, strict=True)):
            values[:, place] = self._varied(("start", table, name), current[column])
        return values

    def _is_unchanged(self, values: Array, of_moving_joints: Array) -> Mask:
        return self._in_all_entries(values == of_moving_joints[self._scenario.robot.independent_indices])

    def _with_durations(self, spans: Array) -> Array:
        if ("duration",) not in self._changes:
            return spans
        grid = Grid.of(self._scenario)
        durations = self._varied(("duration",), 0.0)
        self.is_covered &= (durations > 0) & (durations < 0.999 * grid.longest_duration)
        steps = np.maximum(1, np.ceil(steps_in(durations, grid.step)))
        spans = spans.copy()
        spans[:, 0, SPAN_LENGTH] = durations
        spans[:, 0, SAMPLE_SPACING] = grid.record_every * (durations / steps)
        spans[:, 0, SAMPLE_COUNT] = np.ceil(steps / grid.record_every) + 1
        return spans

    def _with_gaits(self, formula: FormulaGait, spans: Array, shapes: Array, speeds: Array) -> Array:
        """Return the spans with each point's gait, and start the joints that follow it in `shapes` and `speeds`."""
        drive = self._scenario.drive
        count = len(drive.joints)
        driven = np.array([self._scenario.robot.independent.index(name) for name in drive.joints])
        is_velocity = drive.modes.is_velocity

        def piece_of(numbers: Mapping[str, Array], start: Array) -> Piece:
            piece = formula.formula(numbers, drive.signal_count)
            if drive.shape_modes:
                piece = piece.combined(drive.shape_modes.patterns)
            return piece.integrated(is_velocity, start[:, driven]) if is_velocity.any() else piece

        def signal_at_start(piece: Piece) -> tuple[Array, Array]:
            layout = GaitLayout(count, piece.powers.shape[-2], piece.omega.shape[-1])
            coefficients = layout.pack(piece)
            return coefficients, evaluate(starting_signal(layout), coefficients)[0]

        own = formula.numbers(drive.signal_count)
        _, own_signal = signal_at_start(piece_of({name: value[None] for name, value in own.items()}, shapes[:1]))
        piece = piece_of({name: self._varied(("controller", name), value) for name, value in own.items()}, shapes)
        self.layout = GaitLayout(count, piece.powers.shape[-2], piece.omega.shape[-1])
        coefficients, signal = signal_at_start(piece)

        # What has not changed keeps the scenario's own bits, so that it is seen to be unchanged.
        on_positions = drive.modes.is_prescribed & ~is_velocity
        on_speeds = drive.modes.is_prescribed & (not self._scenario.settings.start.impulse)
        for order, (values, follows) in enumerate([(shapes, on_positions), (speeds, on_speeds)]):
            is_new = follows & (signal[..., order] != own_signal[..., order])
            values[:, driven] = np.where(is_new, signal[..., order], values[:, driven])
        return np.concatenate([spans[..., : GAIT_COEFFICIENTS.start], coefficients[:, None]], axis=-1)

    def _starts(self, rpy: Array, shapes: Array, speeds: Array) -> Array:
        """Return the packed starting states, and find which of them `load` would give too."""
        scenario = self._scenario
        robot, given, own = scenario.robot, scenario.settings.start, scenario.start
        given_xyz = self._varied(("start", "xyz"), given.xyz)
        xyz = np.concatenate([given_xyz, np.tile(own.root.xyz[len(given.xyz) :], (self._count, 1))], axis=1)
        turns = rpy[:, 2] - given.rpy[2]
        rotation = np.broadcast_to(own.root.rotation, (self._count, 3, 3))
        if turns.any():
            turned = from_rpy(turns[:, None] * (0, 0, 1)) @ own.root.rotation
            rotation = np.where(turns[:, None, None] == 0, rotation, turned)
        velocity = self._varied(("start", "velocity"), given.velocity)
        angular_velocity = self._varied(("start", "angular_velocity"), given.angular_velocity)
        twists = np.concatenate([velocity, angular_velocity], axis=1)
        gearing, offsets = robot.gearing
        leaders = np.abs(gearing).argmax(axis=1) if gearing.size else np.zeros(0, dtype=int)
        ratios = gearing.sum(axis=1)
        positions, all_speeds = shapes[:, leaders] * ratios + offsets, speeds[:, leaders] * ratios
        state = RobotState(Frame(xyz, rotation, velocity, angular_velocity), positions, all_speeds)

        same_shape = self._is_unchanged(shapes, own.positions)
        same_speeds = self._is_unchanged(speeds, own.speeds)
        same_twist = self._in_all_entries(twists == (*given.velocity, *given.angular_velocity))
        same_pose = same_shape & (turns == 0)
        lower, upper = np.reshape([(joint.lower, joint.upper) for joint in robot.moving], (-1, 2)).T
        needs = [
            self._in_all_entries(rpy[:, :2] == given.rpy[:2]),  # the tilt is one of the model's parameters
            self._in_all_entries(np.abs(twists) < MAX_START_SPEED),
            same_shape | self._in_all_entries((lower <= positions) & (positions <= upper)),
        ]
        if scenario.settings.world.ground:
            needs.append(xyz[:, 2] == own.root.xyz[2])
        if not scenario.free_base:
            needs.append(same_twist)
        if scenario.environment.ground.is_sloping:
            needs.append(self._in_all_entries(xyz == own.root.xyz) & (turns == 0) & same_twist)
        if self._formulation.planar:
            needs.append(same_twist | self._in_all_entries(twists[:, 2:5] == 0))
        if robot.tagged(Loop):  # the other joints follow from closing the loops
            needs.append(same_shape & same_speeds)
        if robot.tagged(Rolling):  # the wheels' spins follow from the rest
            is_at_rest = not (own.speeds.any() or any((*given.velocity, *given.angular_velocity)))
            needs.append(same_speeds & same_twist & (same_pose | is_at_rest))
        if not self._formulation.has_inertia and _has_other_forces_than_drag(scenario, self._formulation):
            needs.append(same_pose)  # whether drag resists them depends on it
        if scenario.supports and not same_shape.all():
            needs.append(same_shape | self._has_same_gaps(state))
        self.is_covered &= np.all(needs, axis=0)
        return pack_state(robot, state)

    def _has_same_gaps(self, state: RobotState) -> Mask:
        """Return where every support is as high above the ground as at the scenario's own start."""
        scenario = self._scenario
        robot = scenario.robot
        frames, own_frames = (scenario.plant.in_ground_axes(each).frames(robot) for each in (state, scenario.start))
        changes = [support_gaps(robot, frames, tag) - support_gaps(robot, own_frames, tag) for tag in scenario.supports]
        return self._in_all_entries(np.abs(np.concatenate(changes, axis=1)) < _SAME_HEIGHT * typical_length(robot))


def _has_other_forces_than_drag(scenario: Scenario, formulation: Formulation) -> bool:
    world = scenario.settings.world
    return bool(formulation.model.unprescribed or any(world.gravity) or any(world.wind) or scenario.settings.loads)
