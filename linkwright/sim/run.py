"""Running a scenario in the engine."""

from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import STOCK_STEP, Backend, StockPyBullet, backend_of
from linkwright.sim.simulator import Simulator
from linkwright.sim.stability import stable_grid
from linkwright.trajectory import Trajectory


def simulate(scenario: Scenario) -> Trajectory:
    """Simulate a scenario in the physics engine.

    The result is deterministic: on one machine, the same scenario gives identical arrays.

    Args:
        scenario: The robot, world and controller, from `load`.

    Returns:
        The motion, sampled every `engine.record_every` steps. Its `events` say where a wheel slipped, a joint hit a
        limit, or the constraint solver did not converge.

    Raises:
        InputError: The engine cannot run the scenario, for example because its step is too long for the damping.
        SimulationError: The run diverged or the controller failed. Its `partial` holds the run so far.
        KeyboardInterrupt: Ctrl-C was pressed. Once the run has begun, this too has a `partial`.
    """
    return simulate_on(stable_grid(scenario))


class _WholeRun(Simulator):
    """A simulator on any grid and back end, which runs to the end in one call."""

    def __init__(self, grid: Grid, backend: type[Backend]) -> None:
        self._set_up(grid, backend)

    def run(self) -> Trajectory:
        self._run_until(self.scenario.duration)
        return self.trajectory()


def simulate_on(grid: Grid, backend: type[Backend] | None = None) -> Trajectory:
    """Like `simulate`, with the steps of `grid`, which are not checked for stability, and in any `backend`."""
    with _WholeRun(grid, backend or backend_of(grid.scenario)) as simulator:
        return simulator.run()


def simulate_stock(scenario: Scenario) -> Trajectory:
    """The run that PyBullet gives with its own defaults."""
    return simulate_on(Grid(scenario, STOCK_STEP), StockPyBullet)
