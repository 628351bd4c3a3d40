"""What it costs to step a `Simulator` from a script, against `simulate`."""

from collections.abc import Callable

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times


def stepped(scenario: lw.Scenario) -> lw.Trajectory:
    with lw.Simulator(scenario) as simulator:
        while not simulator.finished:
            simulator.step()
        return simulator.trajectory()


def law(state: lw.State) -> np.ndarray:
    return 0.002 * np.sin(2 * state.time) - 1e-4 * state.speeds


def commanded(scenario: lw.Scenario) -> lw.Trajectory:
    with lw.Simulator(scenario) as simulator:
        while not simulator.finished:
            simulator.step(law(simulator.state))
        return simulator.trajectory()


def row(name: str, by_hand: Callable[[], lw.Trajectory], scenario: lw.Scenario) -> Row:
    run = lw.simulate(scenario)
    np.testing.assert_array_equal(by_hand().xyz, run.xyz)
    times = best_times(by_hand, lambda: lw.simulate(scenario), rounds=11)
    return Row(name, *(1e6 * best / (len(run.time) - 1) for best in times), "µs", "at most 1.2")


def rows() -> list[Row]:
    gait = lw.load("two-link-snake", {"duration": 6.0, "engine.time_step": 0.001})
    external = lw.load(gait, {"duration": 3.0, "controller": {"kind": "external"}})
    feedback = lw.load(external, {"controller": {"kind": "python", "function": law}})
    return [
        row("A step of the snake's gait by hand / in simulate", lambda: stepped(gait), gait),
        row("Reading the state and commanding each step / that law in simulate", lambda: commanded(external), feedback),
    ]
