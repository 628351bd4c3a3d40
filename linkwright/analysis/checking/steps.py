"""The steps at which a cross-check runs the engine."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim import stable_step

_STEPS_A_PERIOD = 50
_RAW_STEPS_A_PERIOD = 200  # without extrapolation
_TRUSTED_STEPS_A_PERIOD = 800
_MOST_SAMPLES = 2000
_MOST_SUBSTEPS = 5000  # of a run that there is no theory to compare with


def shortest_period(scenario: Scenario) -> float:
    """Of the gait, of a turn at the starting spin, or the duration."""
    start = scenario.start
    hinges = [joint.kind != "prismatic" for joint in scenario.robot.moving]
    spin = np.abs([*start.root.angular_velocity, *start.speeds[hinges], 1e-100]).max()
    return float(min(scenario.duration, scenario.drive.gait.time_scale, 2 * math.pi / spin))


def coarsest_grid(scenario: Scenario) -> Grid:
    """The grid of the first run. All others cut its steps into parts, and are sampled at the same times."""
    drive, gravity = scenario.drive, math.hypot(*scenario.settings.world.gravity)
    parts = _STEPS_A_PERIOD if scenario.settings.check.extrapolate else _RAW_STEPS_A_PERIOD
    steps = [shortest_period(scenario) / parts, stable_step(scenario) / 2]
    if gravity and not scenario.free_base and len(scenario.prescribed) < len(scenario.robot.independent):
        steps.append(math.sqrt(typical_length(scenario.robot, False) / gravity) / 4)  # a loose link swings
    if drive.feedback:
        # A sampled position command changes the speed at once, so efforts can be compared only between the samples.
        steps.append(drive.feedback.period / (2 if drive.prescribed else 1))
    every = math.ceil(scenario.duration / min(steps) / _MOST_SAMPLES)
    return Grid(scenario, min(steps), every | 1)  # an odd number, so that samples fall between those of a controller


def refinements(extrapolate: bool) -> Iterator[int]:
    """Into how many parts successive runs cut the coarsest step: 1, 2, 3, 4, 6, 8, 12, … or else 1, 2, 4, 8, …"""
    yield 1
    for power in count():
        yield 2 * 2**power
        if extrapolate:
            yield 3 * 2**power


def trusted_step(scenario: Scenario) -> float:
    """The longest step at which an event counts. A longer one can make a wheel slip that never would."""
    return min(scenario.settings.engine.time_step, shortest_period(scenario) / _TRUSTED_STEPS_A_PERIOD)


def single_grid(scenario: Scenario) -> Grid:
    """The grid of a plain run. If stability needs very many more steps than that, it covers only the beginning."""
    grid = Grid.of(scenario)
    step = min(grid.step, scenario.duration)
    parts = max(1, math.ceil(step / stable_step(scenario)))
    most = max(scenario.duration / step, _MOST_SUBSTEPS)
    if parts == 1:
        return grid
    duration = min(scenario.duration, most * step / parts)
    shortened = replace(scenario, settings=scenario.settings.model_copy(update={"duration": duration}))
    return Grid(shortened, step / parts, parts * grid.record_every)
