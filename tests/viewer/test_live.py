"""A live session without its window: stepping in slices, and tuning."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.viewer.sliders import arrow_key_changes, controller_sliders, with_controller_values
from linkwright.viewer.sources import Live


def played(scenario, *changes):
    """The run, with each (time, values) applied on the way."""
    live = Live(scenario)
    for time, values in changes:
        live.play(time)
        live.tune(values)
    live.play(np.inf)
    return live.run


@pytest.mark.slow
@pytest.mark.parametrize("name", ["two-link-snake-two-rate", "exoskeleton-leg-servo", "n-link-snake-waypoints"])
def test_any_slices_give_the_bits_of_a_run(name):
    scenario = lw.load(name, {"duration": 3.5 if "snake" in name else 0.5})
    live, whole = Live(scenario), lw.simulate(scenario)
    for time in np.sort(np.random.default_rng(0).uniform(0, scenario.duration, 40)):
        live.play(time)
        assert live.run.time[-1] == live.time
    live.play(np.inf)
    for array in ("time", "xyz", "positions", "efforts"):
        assert np.array_equal(getattr(live.run, array), getattr(whole, array))


@pytest.mark.parametrize("values", [{"amplitude.0": 0.8}, {"omega": 63.0}])
def test_a_small_change_keeps_a_fast_gait_within_its_amplitude(shop, values):
    scenario = shop.rotor({"controller": {"kind": "sine", "amplitude": [0.9], "omega": 60.0}, "duration": 0.6})
    assert np.abs(played(scenario, (0.13, values)).positions).max() < 0.91


def sway(state, amplitude):
    return [amplitude * np.sin(2 * state.time)]


class Sway:
    def __init__(self, amplitude):
        self.amplitude, self.phase = amplitude, 0.0

    def __call__(self, state):
        self.phase += 0.002
        return [self.amplitude * np.sin(self.phase)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("controller", "values"),
    [
        ({"kind": "sine", "amplitude": [0.3], "omega": 1.0}, {"amplitude.0": 0.8, "omega": 2.0}),
        (
            {"kind": "sine", "amplitude": [0.3], "omega": 2.0, "drive": "computed-torque"},
            {"amplitude.0": 0.8, "kp.0": 500},
        ),
        ({"kind": "serpenoid", "amplitude": 0.3, "lag": 1.0, "omega": 2.0}, {"amplitude": 0.8}),
        *(
            (
                {"kind": "python", "function": law, "parameters": {"amplitude": 0.3}, "drive": "prescribed"},
                {"parameters.amplitude": 0.8},
            )
            for law in (sway, Sway)
        ),
    ],
)
def test_tuning_takes_hold_without_a_jump(shop, controller, values):
    scenario = shop.rotor({"duration": 8, "controller": controller})
    assert values.keys() <= controller_sliders(scenario).keys()
    run = played(scenario, (1.0, values))
    assert np.ptp(run.positions[run.time > 4.5]) == pytest.approx(1.6, abs=0.03)
    assert np.abs(np.diff(run.speeds[run.time > 0.5], axis=0)).max() < 0.03


@pytest.mark.slow
def test_an_arrow_key_moves_a_reach_target():
    scenario = lw.load("simian-reach", {"duration": 8})
    run = played(scenario, (5.5, arrow_key_changes(scenario, "page_up", 1.0)))
    assert run.point("fl_tip")[-1] == pytest.approx([1.05, 0.55, 0.75], abs=5e-3)


def test_a_refused_value_changes_nothing():
    live = Live(scenario := lw.load("n-link-snake-waypoints"))
    with pytest.raises(lw.InputError, match="omega"):
        live.tune({"omega": -1.0})
    assert (live.scenario, live.disturbed) == (scenario, False)


def test_sliders_keep_the_scale_of_a_torque_and_the_fraction_of_a_gain(shop):
    torque = lw.load("two-link-snake-torque")
    assert arrow_key_changes(torque, "right", 1.0)["offset"] == pytest.approx([0.005 / 20])
    assert controller_sliders(torque)["amplitude.0"].high == pytest.approx(0.01)
    own = shop.rotor({"controller": {"kind": "python", "function": lambda state, k: k, "parameters": {"k": 1}}})
    assert with_controller_values(own, {"parameters.k": 0.4}).settings.controller["parameters"] == {"k": 0.4}
