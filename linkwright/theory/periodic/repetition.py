"""Whether a scenario's drive and loads repeat, and with what period."""

import numpy as np

from linkwright.controllers.feedback import Sampling
from linkwright.controllers.gait import Gait
from linkwright.core.arguments import is_finite_number, require_count
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.scenario import Scenario, load

_MOST_PERIODS = 100
_PHASES = np.array([0.01, 0.23, 0.47, 0.71, 0.97])


def endless(scenario: Scenario) -> Scenario:
    """Return the scenario with a gait that never stops. A drive or load that does not repeat is a `TheoryError`."""
    drive, name = scenario.drive, scenario.name
    if drive.servo and drive.on_gait:
        keys = (*type(drive.servo).model_fields, *Sampling.model_fields)
        gains = ", ".join(key for key in keys if key in (scenario.settings.controller or {}))
        raise TheoryError(
            f"{name}: controller.drive: a sampled servo has no exact sensitivities, which a steady gait needs; "
            f'set it to "prescribed"{f" and remove {gains}" if gains else ""}'
        )
    if drive.feedback:
        raise TheoryError(
            f"{name}: controller.kind: a steady gait needs a signal that is known in advance, and this controller "
            'decides as it runs; choose a kind such as "sine" or "fourier"'
        )
    if scenario.plant.pushes:
        raise TheoryError(f"{name}: loads: a push happens once, so no motion repeats; remove its start and stop")
    return load(scenario, {"controller.cycles": None}) if np.isfinite(drive.gait.cycles) else scenario


def period_of(scenario: Scenario, given: float | None = None, cycles: int = 1) -> float:
    """Return the length of so many periods in s. One is the gait's, or its slowest joint's turn, or else `given`."""
    gait, name = scenario.drive.gait, scenario.name
    require_count("cycles", cycles, 1, _MOST_PERIODS)
    if given is not None and not (is_finite_number(given) and given > 0):
        raise InputError(f"period: is {given!r}; give a positive number of seconds")
    own = gait.period
    if np.isfinite(own) and given is not None and abs(given / own - 1) > 1e-3:
        raise InputError(
            f"period: is {given:g} s, but the gait has its own of {own:.6g} s; leave it out, and for a motion that "
            "takes several periods give `cycles`"
        )
    if np.isinf(own):
        own = given or _time_of_slowest_turn(scenario)
    if np.isinf(own):
        raise InputError(
            f"{name}: controller: has no period; give a gait that repeats or, if an element of your own drives the "
            "robot or its drive is constant, give the period in seconds"
        )
    period = cycles * float(own)
    changes = _changes(gait, period)
    if np.ptp(changes, axis=0).max(initial=0) > 1e-8 * np.abs(gait.at(_PHASES * period)).max(initial=0):
        raise InputError(f"{name}: controller: its signal does not repeat after {period:g} s; give a gait that does")
    return period


def _time_of_slowest_turn(scenario: Scenario) -> float:
    """Return the time in which the slowest of the hinges that spin at constant speeds turns once, or infinity."""
    drive = scenario.drive
    is_hinge = np.array([joint.quantity != "length" for joint in scenario.plant.driven], dtype=bool)
    speeds = np.abs(drive.gait.state(0.0)[1])[is_hinge & drive.modes.is_velocity]
    return 2 * np.pi / speeds[speeds > 0].min() if speeds.any() and len(drive.gait.pieces) == 1 else np.inf


def advance_in(gait: Gait, period: float) -> Array:
    """Return how much further each signal of a repeating gait is after a period, as a spinning joint's is."""
    change = _changes(gait, period)[0]
    return np.where(np.abs(change) > 1e-9 * np.abs(gait.at(_PHASES * period)).max(axis=0, initial=0), change, 0.0)


def _changes(gait: Gait, period: float) -> Array:
    return gait.at((1 + _PHASES) * period) - gait.at(_PHASES * period)
