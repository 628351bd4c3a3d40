"""The runs of an audit that change what should not matter: the step, the heading, the last digits and the engine."""

import math
import time
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from linkwright.analysis.auditing.reference import ReferenceRun, RunComparison
from linkwright.analysis.auditing.timed_runs import has_reached, simulate_until
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, reason_of
from linkwright.core.rotations import from_rpy
from linkwright.robots.description import independent_joints
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import coordinate_sizes
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.scenario.rotation import with_engine_start
from linkwright.sim.backends import BACKENDS, backend_of
from linkwright.sim.backends.rotated import rotated_backend
from linkwright.sim.stability import stable_grid

DISTURBANCE = 1e-12
"""By how much the start is disturbed, in robot sizes and radians."""


@dataclass(frozen=True)
class Variation:
    """How a run differs from the audited one."""

    name: str
    parts: int = 1
    """Into how many parts each step is cut."""
    heading: float = 0.0
    """By how much the scene is rotated about the vertical, in rad."""
    seed: int | None = None
    """That of the disturbance of the start, if there is one."""
    other_engine: bool = False


HALVED = Variation("halved step", parts=2)
QUARTERED = Variation("quartered step", parts=4)
ROTATED = Variation("rotated scene", heading=0.5)  # no multiple of 45°, about which a box of friction is symmetric
DISTURBED = Variation("disturbed start", seed=0)
OTHER_ENGINE = Variation("other engine", other_engine=True)
OTHER_ENGINE_HALVED = Variation("other engine at the halved step", parts=2, other_engine=True)
SCATTER_RUNS = tuple(
    Variation(f"rotated and disturbed {number}", heading=0.5 + 1.1 * number, seed=number) for number in range(1, 6)
)
"""Further runs that should all be the same, for a motion whose scatter the first two cannot measure."""


@dataclass(frozen=True, eq=False)
class VariedRun:
    """What came of a variation."""

    status: Literal["finished", "failed", "refused", "out of time"]
    comparison: RunComparison | None = None
    """None unless it finished."""
    separation: Array | None = None
    """As in a `RunComparison`. A run that failed has one too, which is infinite from then on."""
    error: str = ""
    """Why it failed or was refused."""


def other_engine_name(scenario: Scenario) -> str:
    """Return the value of `engine.backend` that the scenario does not have."""
    return next(name for name in BACKENDS if name != scenario.settings.engine.backend)


def describe_variation(variation: Variation, reference: ReferenceRun) -> str:
    """Return a phrase that says what a variation changed."""
    phrases = []
    if variation.other_engine:
        phrases.append(f'with engine.backend = "{other_engine_name(reference.run.scenario)}"')
    if variation.parts > 1:
        phrases.append(f"at 1/{variation.parts} of the step")
    if variation.heading:
        phrases.append(f"with the scene rotated by {math.degrees(variation.heading):.0f}°")
    if variation.seed is not None:
        phrases.append(f"with the start moved by {DISTURBANCE:g}")
    return " and ".join(phrases)


def run_variation(variation: Variation, grid: Grid, reference: ReferenceRun, deadline: float) -> VariedRun:
    """Run a variation of the run on `grid`, unless `time.monotonic` passes the `deadline` first."""
    if time.monotonic() > deadline:
        return VariedRun("out of time")
    end = float(reference.times[-1])
    try:
        grid = _varied_grid(variation, grid)
        backend = backend_of(grid.scenario)
        if variation.heading:
            backend = rotated_backend(backend, variation.heading)
        run = simulate_until(grid, backend, end, deadline)
    except InputError as error:
        return VariedRun("refused", error=reason_of(error, grid.scenario.name))
    except SimulationError as error:
        separation = reference.separation(error.partial) if error.partial else None
        return VariedRun("failed", separation=separation, error=str(error))
    if not has_reached(run, end):
        return VariedRun("out of time")
    comparison = reference.compare(run)
    return VariedRun("finished", comparison, comparison.separation)


def _varied_grid(variation: Variation, grid: Grid) -> Grid:
    """Shorter steps are recorded more often, so that the error of sums over the samples shrinks with them."""
    scenario = grid.scenario
    if variation.other_engine:
        engine = scenario.settings.engine.model_copy(update={"backend": other_engine_name(scenario)})
        scenario = replace(scenario, settings=scenario.settings.model_copy(update={"engine": engine}))
        grid = grid.refined(math.ceil(stable_grid(scenario).refinement / grid.refinement))
    if variation.seed is not None:
        scenario = with_engine_start(scenario, _disturbed_start(scenario, variation.seed))
    return replace(grid, scenario=scenario, refinement=variation.parts * grid.refinement)


def _disturbed_start(scenario: Scenario, seed: int) -> RobotState:
    """Move each coordinate by up to `DISTURBANCE`. Joints stay within their limits, and a fixed base where it is."""
    robot, start = scenario.engine_robot, scenario.engine_start
    sizes = coordinate_sizes(robot, scenario.free_base)
    change = DISTURBANCE * sizes * np.random.default_rng(seed).uniform(-1, 1, len(sizes))
    root = start.root
    if scenario.free_base:
        root = replace(root, xyz=root.xyz + change[:3], rotation=from_rpy(change[3:6]) @ root.rotation)
    shape = start.positions[robot.independent_indices]
    joints = independent_joints(robot)
    moved = np.clip(shape + change[6:], [joint.lower for joint in joints], [joint.upper for joint in joints])
    return RobotState(root, start.positions + robot.gearing[0] @ (moved - shape), start.speeds)
