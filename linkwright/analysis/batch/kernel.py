"""The program that takes a point in each lane through one span of its gait, and measures it on the way.

The measures are those that `predict`'s samples would give, but a run has thousands of samples and only tens of steps.
The samples of a step are therefore taken in panels. A panel is evaluated at seven Chebyshev nodes. If a polynomial
through them gives each drive's power, and no event is near, its samples are summed from that polynomial. Otherwise the
panel shrinks, until it has no more samples than nodes and each sample is evaluated.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import casadi as ca
import numpy as np

from linkwright.analysis.batch.margins import Observations
from linkwright.analysis.batch.polynomial_sums import AbsoluteSums
from linkwright.core.native.program import Program
from linkwright.core.native.statements import Assign, If, Routine, Statement, While
from linkwright.mechanics.parameters import Parameters
from linkwright.robots.plant import Plant
from linkwright.theory.recording import RELATIVE_FORCE_ERROR
from linkwright.theory.stepper import Stepper

_NODES = 7
_NODE_ANGLE = math.pi / (_NODES - 1)
_TO_POWERS_OF_X = np.linalg.inv(np.vander(-np.cos(_NODE_ANGLE * np.arange(_NODES)), increasing=True)).round(12)

# The energy's error is a thousandth of a power's last terms or less, since the rest average to nearly zero.
_POWER_TERMS_OVER_TOLERANCE = 1e6
_LARGEST_POWER_TERMS = 1e-3  # of the peak power

# A steady spin needs hardly any steps. Without this limit, whole turns could fall between the nodes.
_MOST_ANGLE = 3.0  # rad in a panel, for the root, for any joint and for the gait's phase


class _Symbols:
    """Named symbols that are stored one after another."""

    def __init__(self, **symbols: int | ca.SX) -> None:
        self._symbols = {
            name: ca.SX.sym(name, given) if isinstance(given, int) else given for name, given in symbols.items()
        }
        self.vector = ca.vertcat(*self._symbols.values())
        ends = np.cumsum([each.numel() for each in self._symbols.values()]).tolist()
        self.places = dict(zip(self._symbols, map(slice, [0, *ends], ends), strict=False))
        """Where each is in `vector`."""

    def __getattr__(self, name: str) -> ca.SX:
        return self._symbols[name]


class Kernel:
    """The program for one set of equations, one layout of gait, and one structure of thresholds."""

    def __init__(self, stepper: Stepper, plant: Plant, thresholds: Parameters) -> None:
        self.stepper = stepper
        model = stepper.equations.model
        threshold_vector, named_thresholds = thresholds.symbols()
        seen = Observations(model, plant, named_thresholds, stepper.efforts, stepper.row_forces)
        self.margins = seen.margins
        margins = ca.vertcat(ca.SX(0, 1), *(margin.value for margin in seen.margins))
        tilt = ca.SX(0, 1) if seen.tilt is None else seen.tilt
        self._powers, self._margin_values, self._depths, self._peaks, self._rotation, self._tilt, turning_rate = (
            ca.substitute(
                [seen.powers, margins, seen.depths, seen.peaks, model.state.rotation, tilt, seen.turning_rate],
                [model.state.packed],
                [stepper.state],
            )
        )
        frequencies = stepper.gait_layout.frequencies(stepper.constants)
        self._fastest_rate = ca.mmax(ca.vertcat(turning_rate, ca.fabs(frequencies)))

        self.given = _Symbols(
            constants=stepper.constants,
            end_time=stepper.end_time,
            tolerance=stepper.tolerance,
            thresholds=threshold_vector,
            heading_axis=3,  # in the root's frame, the axis that starts along the world's x
            span_start=1,
            first_sample=1,
            sample_spacing=1,
            sample_count=1,
            attempt_limit=1,
        )
        """The inputs that stay the same throughout a span."""
        self.carried = _Symbols(
            time=stepper.time,
            proposed_step=stepper.proposed_step,
            values=stepper.values,
            attempts=1,
            sample=1,  # the number of the span's next sample
            panel_size=1,
            last_time=1,  # of the latest sample, in the run
            last_power=1,
            peak_power=1,
            energy=1,
            peaks=self._peaks.numel(),
            heading=3,  # the x and y of the heading axis at the latest sample, and its whole turns so far
            event=3,  # for the first: its margin's number from 1, its time, and that margin's value
            is_doubtful=1,  # whether a collision or a fall may have happened
        )
        """The inputs that the routine changes, and gives back."""
        watched = margins.numel() + self._depths.numel()
        self._own = _Symbols(
            is_running=1,
            is_sampling=1,
            step_end=1,  # the number of the first sample after this step
            size=1,
            node=1,
            has_node=1,
            is_sample=1,  # whether the node is one
            present_margins=watched,
            abscissas=2,  # this node's and the last one's, from −1 to 1
            node_powers=_NODES * self._powers.numel(),
            lowest=watched,
            highest=watched,
            trial_heading=3,
            has_swung=1,  # whether the heading axis turned by a right angle from one node to the next
            fastest_rate=1,
        )
        self._sums = AbsoluteSums(self._powers.numel(), _NODES)
        self.routine = Routine(self._body(), ca.vertcat(self.given.vector, self.carried.vector), self.carried.vector)
        symbols = {each.element_hash(): each for each in ca.vertcat(*map(ca.vec, stepper.symbols)).nonzeros()}
        for each in self.routine.inputs.nonzeros():
            symbols.pop(each.element_hash(), None)
        self.program = Program(
            [self.routine.inputs, *symbols.values(), self._own.vector, *self._sums.symbols],
            [self.routine],
            in_lanes=True,
        )
        self.seconds_per_attempt = self.program.interpreted_seconds(stepper.attempt)
        """About how long the interpreter takes to attempt a step."""

    def _body(self) -> list[Statement]:
        stepper, given, carried, own = self.stepper, self.given, self.carried, self._own
        may_go_on = ca.logic_and(carried.attempts < given.attempt_limit, ca.logic_not(carried.is_doubtful))
        decide = Assign((own.is_running, ca.logic_and(stepper.can_go_on, may_go_on)))
        reached = ca.floor((stepper.new_time - given.first_sample) / given.sample_spacing) + 1
        step_end = ca.if_else(
            stepper.new_time < stepper.end_time, ca.fmin(reached, given.sample_count), given.sample_count
        )
        is_sampling = ca.logic_and(ca.logic_and(own.is_running, stepper.is_accepted), carried.sample < step_end)
        first, last = self._time_of(carried.sample), self._time_of(carried.sample + own.size - 1)
        chebyshev_time = first + (last - first) * (1 + own.abscissas[0]) / 2
        node_time = ca.if_else(own.size <= _NODES, self._time_of(carried.sample + own.node), chebyshev_time)
        observe = self._observe()
        needed = ca.vertcat(*(each.values for each in stepper.prepare_reactions), observe.values)
        fit_interpolant, go_to_node = stepper.interpolant(node_time, needed)
        node: list[Statement] = [
            go_to_node,
            *stepper.prepare_reactions,
            observe,
            If(own.is_sample, [self._count_sample()]),
        ]
        loop: list[Statement] = [
            *stepper.attempt,
            Assign(
                (own.step_end, step_end),
                (own.is_sampling, is_sampling),
                (carried.attempts, carried.attempts + own.is_running),
            ),
            If(own.is_sampling, fit_interpolant),
            While(own.is_sampling, self._panel(node)),
            stepper.move_on(own.is_running),
        ]
        if self._tilt.numel():
            is_tilted = ca.logic_and(own.is_running, self._tilt > 0)
            loop += [stepper.go_to_start, Assign((carried.is_doubtful, ca.logic_or(carried.is_doubtful, is_tilted)))]
        return [decide, While(own.is_running, [*loop, decide])]

    def _time_of(self, sample: ca.SX) -> ca.SX:
        """Return the time of a sample within the span. The run's last one can come early."""
        return ca.fmin(self.given.first_sample + sample * self.given.sample_spacing, self.stepper.end_time)

    def _panel(self, node: Sequence[Statement]) -> list[Statement]:
        carried, own = self.carried, self._own
        left = own.step_end - carried.sample
        size = ca.ceil(left / ca.ceil(left / carried.panel_size))
        # The samples of a polynomial are evenly spaced, which the span's last need not be.
        size -= ca.logic_and(size > _NODES, carried.sample + size == self.given.sample_count)
        is_sampling = ca.logic_and(carried.sample < own.step_end, ca.logic_not(carried.is_doubtful))
        return [
            Assign(
                (own.size, size),
                (own.node, 0),
                (own.has_node, own.is_sampling),
                (own.abscissas, ca.vertcat(-1, -math.cos(_NODE_ANGLE))),
                (own.lowest, math.inf),
                (own.highest, -math.inf),
                (own.trial_heading, carried.heading),
                (own.has_swung, 0),
                (own.fastest_rate, 0),
            ),
            While(own.has_node, node),
            self._judge_panel(),
            While(self._sums.is_summing, [self._sums.stride(carried.energy, self.given.sample_spacing)]),
            Assign((own.is_sampling, ca.logic_and(own.is_sampling, is_sampling))),
        ]

    def _observe(self) -> Assign:
        """Take in one node."""
        given, carried, own = self.given, self.carried, self._own
        power = ca.sum1(ca.fabs(self._powers))
        peaks = ca.fmax(carried.peaks, ca.if_else(own.has_node, self._peaks, 0))
        watched = ca.vertcat(self._margin_values - self._rounding(peaks), self._depths)
        x, y, _ = (self._rotation @ given.heading_axis).elements()
        old_x, old_y, turns = own.trial_heading.elements()
        # As `np.unwrap` does, take the shorter way round, and count a turn where that crosses the negative x axis.
        leftward = old_x * y - old_y * x
        turns += (old_y >= 0) * (y < 0) * (leftward > 0) - (old_y < 0) * (y >= 0) * (leftward < 0)
        abscissa, last_abscissa = own.abscissas.elements()
        return Assign(
            (own.is_sample, ca.logic_and(own.has_node, own.size <= _NODES)),
            (own.present_margins, watched),
            (carried.peaks, peaks),
            (carried.peak_power, ca.fmax(carried.peak_power, ca.if_else(own.has_node, power, 0))),
            (own.trial_heading, ca.if_else(own.has_node, ca.vertcat(x, y, turns), own.trial_heading)),
            # The rest matter only to a lane that is still at its nodes.
            (own.node_powers, ca.vertcat(own.node_powers, self._powers)[self._powers.numel() :, 0]),
            (own.lowest, ca.fmin(own.lowest, watched)),
            (own.highest, ca.fmax(own.highest, watched)),
            (own.has_swung, ca.logic_or(own.has_swung, old_x * x + old_y * y < 0)),
            (own.fastest_rate, ca.fmax(own.fastest_rate, self._fastest_rate)),
            (own.abscissas, ca.vertcat(2 * math.cos(_NODE_ANGLE) * abscissa - last_abscissa, abscissa)),
            (own.node, own.node + 1),
            (own.has_node, ca.logic_and(own.has_node, own.node + 1 < ca.fmin(own.size, _NODES))),
        )

    def _rounding(self, peaks: ca.SX) -> ca.SX:
        """Return how far each event's margin may pass zero by the rounding of the constraint forces."""
        return RELATIVE_FORCE_ERROR * peaks[0] * ca.DM([margin.is_force for margin in self.margins])

    def _count_sample(self) -> Assign:
        """Count the node that was just observed as a sample, and look for the first event in it."""
        carried, own = self.carried, self._own
        time = self.given.span_start + self.stepper.elapsed
        power = ca.sum1(ca.fabs(own.node_powers[(_NODES - 1) * self._powers.numel() :, 0]))
        events = len(self.margins)
        number = margin = ca.SX(0)
        for place in reversed(range(events)):
            number, margin = ca.vertsplit(
                ca.if_else(
                    own.present_margins[place] > 0,
                    ca.vertcat(place + 1, own.present_margins[place]),
                    ca.vertcat(number, margin),
                )
            )
        is_in_ground = ca.sum1(own.present_margins[events:, 0] > 0)
        return Assign.where(
            own.is_sample,
            (carried.energy, carried.energy + (time - carried.last_time) * (power + carried.last_power) / 2),
            (carried.last_time, time),
            (carried.last_power, power),
            (carried.event, ca.if_else(carried.event[0], carried.event, ca.vertcat(number, time, margin))),
            (carried.is_doubtful, ca.logic_or(carried.is_doubtful, is_in_ground)),
        )

    def _interpolation_error(self, polynomials: ca.SX) -> ca.SX:
        """Return the size of the polynomials' last two Chebyshev terms, over what is allowed."""
        # The Chebyshev polynomial of degree n has the leading coefficient 2ⁿ⁻¹.
        terms = ca.sum1(ca.fabs(polynomials[:, -1]) + 2 * ca.fabs(polynomials[:, -2])) / 2 ** (_NODES - 2)
        share = ca.fmin(_POWER_TERMS_OVER_TOLERANCE * self.stepper.tolerance, _LARGEST_POWER_TERMS)
        return terms / (share * self.carried.peak_power + 1e-300)

    def _is_clear(self) -> ca.SX:
        """Return whether the panel's nodes show that no event and no turn of the heading hides between them."""
        own = self._own
        # Between these nodes, a polynomial passes its highest value at them by less than the range of those values.
        is_near = 2 * own.highest - own.lowest > 0
        events = len(self.margins)
        near_first_event = ca.logic_and(ca.sum1(is_near[:events, 0]), ca.logic_not(self.carried.event[0]))
        near_ground = ca.sum1(is_near[events:, 0])
        is_too_long = own.fastest_rate * own.size * self.given.sample_spacing > _MOST_ANGLE
        return ca.logic_not(reduce(ca.logic_or, [near_first_event, near_ground, own.has_swung, is_too_long]))

    def _judge_panel(self) -> Assign:
        """Accept the panel or shrink it. For accepted polynomials, begin their sum by the trapezoidal rule."""
        given, carried, own = self.given, self.carried, self._own
        node_powers = ca.reshape(own.node_powers, self._powers.numel(), _NODES)
        polynomials = node_powers @ _TO_POWERS_OF_X.T
        error = self._interpolation_error(polynomials)
        is_clear = self._is_clear()
        is_small = own.size <= _NODES
        is_interpolated = reduce(ca.logic_and, [own.is_sampling, ca.logic_not(is_small), is_clear, error <= 1])
        is_accepted = ca.logic_or(ca.logic_and(own.is_sampling, is_small), is_interpolated)
        factor = ca.fmin(ca.fmax(0.9 / ca.sqrt(ca.sqrt(ca.sqrt(error))), 0.2), ca.if_else(is_clear, 2, 0.5))
        factor = ca.if_else(is_small, 2, factor)
        # A panel that the end of the step cut short says nothing against a longer one.
        next_size = ca.fmax(ca.floor(own.size * factor), ca.if_else(factor >= 1, carried.panel_size, _NODES))

        first_power, last_power = (ca.sum1(ca.fabs(node_powers[:, node])) for node in (0, -1))
        first_time = given.span_start + self._time_of(carried.sample)
        before = (first_time - carried.last_time) * (first_power + carried.last_power) / 2
        ends = Assign.where(
            is_interpolated,
            (carried.energy, carried.energy + before + given.sample_spacing * (last_power - first_power) / 2),
            (carried.last_time, first_time + (own.size - 1) * given.sample_spacing),
            (carried.last_power, last_power),
        )
        sums = self._sums.begin(polynomials, own.size, is_interpolated)
        accepted = Assign.where(
            is_accepted, (carried.sample, carried.sample + own.size), (carried.heading, own.trial_heading)
        )
        return Assign(
            (ends.targets, ends.values),
            (accepted.targets, accepted.values),
            (carried.panel_size, ca.if_else(own.is_sampling, next_size, carried.panel_size)),
            (sums.targets, sums.values),
        )


@dataclass(frozen=True)
class _KernelKey:
    """A key of the cache of kernels. It carries what building one needs, but only the rest is compared."""

    stepper: Stepper
    structure: Hashable
    plant: Plant = field(compare=False)
    thresholds: Parameters = field(compare=False)


@lru_cache(maxsize=16)
def _build(key: _KernelKey) -> Kernel:
    return Kernel(key.stepper, key.plant, key.thresholds)


def kernel_of(stepper: Stepper, plant: Plant, thresholds: Parameters) -> Kernel:
    """Return the kernel that serves every plant with this stepper and this structure of thresholds."""
    return _build(_KernelKey(stepper, thresholds.structure, plant, thresholds))
