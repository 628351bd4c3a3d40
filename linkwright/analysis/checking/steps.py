"""The time steps at which a cross-check runs the engine."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import stable_step
from linkwright.theory.actuation import shaping_actuators

_STEPS_PER_PERIOD = 50
_STEPS_PER_PERIOD_WITHOUT_EXTRAPOLATION = 200
_TRUSTED_STEPS_PER_PERIOD = 800
_COARSEST_WITH_ELEMENTS = 8  # times `engine.time_step`
_MAX_SAMPLES = 2000
_SHORTEST_SPAN = 1e-4  # of a step; spreading a push over a step leaves an error in the square of this
_MAX_STEPS_WITHOUT_THEORY = 5000  # unless the scenario's own step gives more


def shortest_period(scenario: Scenario) -> float:
    """Return the shortest of the duration, the gait's time scale and one revolution at the highest known spin, in s."""
    start = scenario.start
    drive = scenario.drive
    speeds = np.abs(start.speeds)
    if drive.modes.is_velocity.any():  # a joint that turns steadily has a period, although its gait has none
        times = np.linspace(0, min(scenario.duration, drive.gait.period), _STEPS_PER_PERIOD)
        highest = np.abs(drive.gait.at(times, 1)).max(axis=0) * drive.modes.is_velocity
        speeds[scenario.plant.driven_indices] = np.maximum(speeds[scenario.plant.driven_indices], highest)
    is_revolute = [joint.kind != "prismatic" for joint in scenario.robot.moving]
    fastest_spin = np.abs([*start.root.angular_velocity, *speeds[is_revolute], 1e-100]).max()
    return float(min(scenario.duration, drive.gait.time_scale, 2 * math.pi / fastest_spin))


def coarsest_grid(scenario: Scenario) -> Grid:
    """Return the time grid of the first run. Later runs subdivide its steps, and are sampled at the same times."""
    drive = scenario.drive
    gravity = math.hypot(*scenario.settings.world.gravity)
    extrapolate = scenario.settings.check.extrapolate
    steps_per_period = _STEPS_PER_PERIOD if extrapolate else _STEPS_PER_PERIOD_WITHOUT_EXTRAPOLATION
    step_limits = [shortest_period(scenario) / steps_per_period, stable_step(scenario) / 2]
    if gravity and not scenario.free_base and len(scenario.prescribed) < len(scenario.robot.independent):
        # A link whose joint is not prescribed can swing like a pendulum.
        step_limits.append(math.sqrt(typical_length(scenario.robot, False) / gravity) / 4)
    if scenario.settings.elements:
        # Only the user knows how quickly their laws vary, and says so through the time step.
        step_limits.append(_COARSEST_WITH_ELEMENTS * scenario.settings.engine.time_step)
    if drive.feedback:
        # A prescribed joint's speed or acceleration jumps at each sample, so efforts can be compared only between them.
        step_limits.append(drive.feedback.period / (2 if drive.prescribed else 1))
    step_limits += [actuator.lag / 2 for actuator in shaping_actuators(scenario.plant).values() if actuator.lag]
    step = min(step_limits)
    record_every = math.ceil(scenario.duration / step / _MAX_SAMPLES)
    if record_every % 2 == 0:  # an odd number lets samples fall between those of a controller
        record_every += 1
    return Grid(scenario, step, record_every, shortest_span=_SHORTEST_SPAN)


def refinements(extrapolate: bool) -> Iterator[int]:
    """Yield into how many parts successive runs divide the coarsest step.

    That is 1, 2, 3, 4, 6, 8, 12, … with extrapolation, and 1, 2, 4, 8, … without.
    """
    yield 1
    for power in count():
        yield 2 * 2**power
        if extrapolate:
            yield 3 * 2**power


def trusted_step(scenario: Scenario) -> float:
    """Return the longest step at which an event counts. A longer one can make a wheel slip that never would."""
    return min(scenario.settings.engine.time_step, shortest_period(scenario) / _TRUSTED_STEPS_PER_PERIOD)


def single_grid(scenario: Scenario) -> Grid:
    """Return the time grid of the one engine run that is made when the theory does not apply.

    It is the scenario's own grid if that is stable. Otherwise the step is subdivided, and if that takes very many
    steps, the grid covers only the beginning of the run.
    """
    grid = Grid.of(scenario)
    step = min(grid.step, scenario.duration)
    subdivisions = max(1, math.ceil(step / stable_step(scenario)))
    if subdivisions == 1:
        return grid
    max_steps = max(scenario.duration / step, _MAX_STEPS_WITHOUT_THEORY)
    duration = min(scenario.duration, max_steps * step / subdivisions)
    shortened = replace(scenario, settings=scenario.settings.model_copy(update={"duration": duration}))
    return Grid(shortened, step / subdivisions, subdivisions * grid.record_every)
