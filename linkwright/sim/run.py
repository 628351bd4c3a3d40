"""Running a scenario in the engine."""

from linkwright.core.errors import SimulationError
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.session import Session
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
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["partial"] = recorder.salvage()
            raise
        return recorder.trajectory()
