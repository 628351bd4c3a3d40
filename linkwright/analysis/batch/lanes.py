"""Running a kernel for some points, span by span, and turning what it carries into their results."""

from functools import lru_cache
from threading import Event as Signal

import casadi as ca
import numpy as np

from linkwright.analysis.batch.kernel import Kernel
from linkwright.analysis.batch.points import (
    FIRST_SAMPLE,
    GAIT_COEFFICIENTS,
    SAMPLE_COUNT,
    SAMPLE_SPACING,
    SPAN_LENGTH,
    SPAN_START,
    Mask,
    Points,
    starting_signal,
)
from linkwright.analysis.batch.result import Batch
from linkwright.analysis.energy import LEAST_GRAVITY_TIMES_DISTANCE
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.native.program import Machine
from linkwright.mechanics.model import Model
from linkwright.theory.impulses import skidding_impulses
from linkwright.theory.recording import NEGLIGIBLE_CREEP, RELATIVE_FORCE_ERROR
from linkwright.theory.rollout import IntegrationStalled
from linkwright.theory.scope import STANDSTILL_SPEED
from linkwright.theory.stalls import stall_message
from linkwright.theory.stepper import FIRST_STEP, SHORTEST_STEP
from linkwright.trajectory import Event

# Work is measured in the seconds that the interpreter would take. Lanes are some fifty times quicker.
_MOST_WORK_FOR_A_POINT = 30.0
_WORK_IN_A_NATIVE_CALL = 30.0  # between two calls, Ctrl-C is noticed, and the points that are done leave their lanes
_INTERPRETED_ATTEMPTS_IN_A_CALL = 8


class LaneRun:
    """The integration of some points that share a kernel and a number of spans.

    A point that needs more than the kernel can tell keeps the status "pending": one that may have fallen, touched the
    ground or crept, one whose event is within rounding of not happening, and one that takes very many steps.
    """

    def __init__(self, kernel: Kernel, points: Points, tolerance: float, batch: Batch, stop: Signal) -> None:
        self._kernel = kernel
        self._model = model = kernel.stepper.equations.model
        self._points = points
        self._batch = batch
        self._stop = stop
        self._machine = Machine(kernel.program)
        self._table = np.zeros((kernel.routine.inputs.numel(), len(points)))
        first_carried = kernel.given.vector.numel()
        self._carried_rows = slice(first_carried, None)
        self._given = {name: self._table[place] for name, place in kernel.given.places.items()}
        self._carried = {name: self._table[first_carried:][place] for name, place in kernel.carried.places.items()}

        self._given["tolerance"][:] = tolerance
        self._given["thresholds"][:] = points.thresholds.T
        self._given["heading_axis"][:] = points.starts[:, model.layout.rotation][:, ::3].T  # the rotation's first row
        self._carried["proposed_step"][:] = FIRST_STEP
        self._carried["panel_size"][:] = 1e9
        self._carried["heading"][0] = 1.0
        self._states = np.array(points.starts)
        self._is_alive: Mask = np.ones(len(points), dtype=bool)
        self._impulses: dict[int, Event] = {}
        """By point, the first impulse on an axle."""

    def run(self, points_ahead: int) -> None:
        """Fill the points' rows of the batch. How many of the batch's points are still to run tells the work ahead."""
        span_count = self._points.spans.shape[1]
        for number in range(span_count):
            self._follow(self._points.spans[:, number], number > 0, points_ahead * (span_count - number))
            if self._stop.is_set() or not self._is_alive.any():
                return
        self._store_results()

    def _follow(self, spans: Array, is_later: bool, spans_ahead: int) -> None:
        """Take the points that are alive through one span each."""
        stepper, given, carried = self._kernel.stepper, self._given, self._carried
        constants = np.concatenate([spans[:, GAIT_COEFFICIENTS], self._points.values], axis=1)
        if is_later:
            self._find_impulses(spans)
        (initial,) = evaluate(stepper.initial_variables, np.zeros(1), self._states, constants)
        given["constants"][:] = constants.T
        given["span_start"][:] = spans[:, SPAN_START]
        given["end_time"][:] = spans[:, SPAN_LENGTH]
        given["first_sample"][:] = spans[:, FIRST_SAMPLE]
        given["sample_spacing"][:] = spans[:, SAMPLE_SPACING]
        given["sample_count"][:] = spans[:, SAMPLE_COUNT]
        carried["time"][:] = carried["sample"][:] = 0.0
        carried["values"][:] = initial[..., 0].T

        self._integrate(spans_ahead)
        time, values = carried["time"].T, carried["values"].T
        self._states = evaluate(stepper.state_function, time, values, constants)[0][..., 0]
        is_sure = self._is_alive & (carried["is_doubtful"][0] == 0)
        self._is_alive = is_sure & (time[:, 0] >= spans[:, SPAN_LENGTH])
        has_stalled = is_sure & ~self._is_alive & ~self._has_step()
        # `predict` tries the full equations if the reduced ones stall with a joint that is not prescribed.
        if has_stalled.any() and not (stepper.equations.is_reduced and self._model.unprescribed):
            stalled = np.flatnonzero(has_stalled)
            (vanishes,) = evaluate(stepper.guard_vanishes, time[stalled], values[stalled], constants[stalled])
            for point, guard_vanished in zip(stalled, vanishes.ravel(), strict=True):
                stall = IntegrationStalled(time[point, 0], bool(guard_vanished))
                when = spans[point, SPAN_START] + stall.elapsed
                message = stall_message(self._points.scenarios[point], self._model, stall, when, self._states[point])
                self._batch.status[self._points.rows[point]] = f"failed: {message}"

    def _has_step(self) -> Mask:
        return self._carried["proposed_step"][0] > SHORTEST_STEP * self._given["end_time"][0]

    def _integrate(self, spans_ahead: int) -> None:
        """Call the kernel until no point can go on in this span."""
        kernel, given, carried = self._kernel, self._given, self._carried
        most_attempts = max(2000, int(_MOST_WORK_FOR_A_POINT / kernel.seconds_per_attempt))
        attempts = carried["attempts"][0]
        interpreted_before = self._machine.interpreted
        while not self._stop.is_set():
            has_time = carried["time"][0] < given["end_time"][0]
            is_sure = carried["is_doubtful"][0] == 0
            running = np.flatnonzero(
                self._is_alive & has_time & self._has_step() & is_sure & (attempts < most_attempts)
            )
            if not len(running):
                return
            # The interpreter takes one point at a time, and the work ahead is judged by those that it has begun.
            spans_done = float(np.sum(carried["time"][0] / given["end_time"][0], where=self._is_alive))
            seconds_per_span = (self._machine.interpreted - interpreted_before) / max(spans_done, 0.1)
            if self._machine.goes_native(seconds_per_span * (spans_ahead - spans_done)):
                more_attempts = 1 + _WORK_IN_A_NATIVE_CALL // (len(running) * kernel.seconds_per_attempt)
            else:
                running, more_attempts = running[:1], _INTERPRETED_ATTEMPTS_IN_A_CALL
            given["attempt_limit"][:] = np.minimum(attempts + more_attempts, most_attempts)
            columns = slice(None) if len(running) == len(attempts) else running
            self._table[self._carried_rows, columns] = self._machine.run(kernel.routine, self._table[:, columns])

    def _find_impulses(self, spans: Array) -> None:
        model = self._model
        if not (self._kernel.stepper.equations.has_inertia and model.prescribed and model.axle_rows):
            return
        (signals,) = evaluate(starting_signal(self._kernel.stepper.gait_layout), spans[:, GAIT_COEFFICIENTS])
        by_columns = signals.swapaxes(1, 2).reshape(len(spans), -1)
        skids = skidding_impulses(model, self._states, by_columns, self._points.values)
        for point in np.flatnonzero(skids.any(axis=1) & self._is_alive).tolist():
            link = min(model.rows[row].link for row, skid in zip(model.axle_rows, skids[point], strict=True) if skid)
            self._impulses.setdefault(point, Event(float(spans[point, SPAN_START]), "impulse", link))

    def _store_results(self) -> None:
        points, carried, batch = self._points, self._carried, self._batch
        (measures,) = evaluate(
            _measures(self._model),
            points.starts,
            self._states,
            points.values,
            points.start_yaws[:, None],
            carried["heading"].T,
        )
        displacement, forward, rotation, gravity_times_distance, mass, size = measures[..., 0].T
        peak_force, rim_speed, sliding_speed = carried["peaks"]
        event_number, event_time, event_margin = carried["event"]
        is_force = np.array([False, *(margin.is_force for margin in self._kernel.margins)])[event_number.astype(int)]
        is_marginal = is_force & (event_margin < 2 * RELATIVE_FORCE_ERROR * peak_force)
        may_creep = sliding_speed > 0.3 * (NEGLIGIBLE_CREEP * rim_speed + STANDSTILL_SPEED * size)
        energy = carried["energy"][0]
        is_settled = self._is_alive & ~is_marginal & ~may_creep & np.isfinite(energy + displacement)

        xyz = self._states[:, self._model.layout.xyz]
        has_moved = gravity_times_distance > LEAST_GRAVITY_TIMES_DISTANCE
        results = {
            "xyz": xyz,
            "planar": np.column_stack([xyz[:, :2], points.start_yaws + rotation]),
            "displacement": displacement,
            "forward": forward,
            "speed": displacement / (points.spans[:, -1, SPAN_START] + points.spans[:, -1, SPAN_LENGTH]),
            "rotation": rotation,
            "energy": energy,
            "cost_of_transport": energy / np.where(has_moved, mass * gravity_times_distance, np.nan),
        }
        rows = points.rows[is_settled]
        for name, values in results.items():
            batch[name][rows] = values[is_settled]
        batch.status[rows] = np.array("ok", dtype=object)

        events = dict(self._impulses)
        for point in np.flatnonzero(event_number).tolist():
            kind, name, _ = self._kernel.margins[int(event_number[point]) - 1]
            event = Event(float(event_time[point]), kind, name)
            events[point] = min(event, events.get(point, event))
        for point, event in events.items():
            if is_settled[point]:
                batch.event[points.rows[point]] = str(event)


@lru_cache(maxsize=32)
def _measures(model: Model) -> ca.Function:
    """Return the function from the first and last states, the parameters, the starting yaw and the kernel's heading.

    It gives the displacement, its forward part, the rotation, gravity times the distance across it, the robot's mass,
    and its size.
    """
    tree, state = model.tree, model.state.packed
    masses = {name: model.value["mass", name] for name in tree.bodies}
    total_mass = sum(masses.values())
    centre = sum(masses[name] * body.point(model.value["com", name]) for name, body in tree.bodies.items()) / total_mass
    first_state, yaw, heading = ca.SX.sym("first", state.numel()), ca.SX.sym("yaw"), ca.SX.sym("heading", 3)
    change = centre - ca.substitute(centre, state, first_state)
    x, y, turns = heading.elements()
    measures = ca.vertcat(
        ca.norm_2(change),
        change[0] * ca.cos(yaw) + change[1] * ca.sin(yaw),
        ca.if_else(y < 0, -1, 1) * ca.atan2(ca.fabs(y), x) + 2 * ca.pi * turns,  # the kernel counts −0 as positive
        ca.norm_2(ca.cross(change, model.value["gravity"])),
        total_mass,
        model.size,
    )
    return compile_function("measures", [first_state, state, model.parameters, yaw, heading], [measures])
