"""Running a scenario in the engine."""

from linkwright.errors import SimulationError
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.session import Session
from linkwright.sim.stability import stable_grid
from linkwright.trajectory import Trajectory


def simulate(scenario: Scenario) -> Trajectory:
    """Run the scenario in PyBullet. The same scenario gives the same bits."""
    return simulate_on(stable_grid(scenario))


def simulate_on(grid: Grid, kind: type[Session] = Session) -> Trajectory:
    with kind(grid) as session:
        recorder = session.recorder
        try:
            try:
                for span in grid.spans():
                    session.advance(span, session.command(span))
            except SimulationError:
                recorder.flush()
                raise
            recorder.flush()
        except SimulationError as error:
            error.partial = recorder.trajectory()
            raise
        return recorder.trajectory()
