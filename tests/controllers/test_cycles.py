"""A gait that stops after `controller.cycles`."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.metrics import cycle_mean
from linkwright.viewer.sources import Live

SINE = {"kind": "sine", "amplitude": [0.5], "offset": [0.2], "phase": [0.3], "omega": 4 * np.pi}
WAYPOINTS = {"kind": "waypoints", "points": [[0.2], [0.7], [0.2]], "times": [0, 0.2, 0.5], "repeat": True}


@pytest.mark.parametrize("gait", [SINE, WAYPOINTS], ids=["sine", "waypoints"])
@pytest.mark.parametrize("drive", ["prescribed", "velocity", "torque"])
def test_the_signal_is_the_repeating_one_and_then_stays(shop, gait, drive):
    endless = shop.rotor({"controller": gait | {"drive": drive}})
    repeating, stopping = endless.drive.gait, lw.load(endless, {"controller.cycles": 3}).drive.gait
    assert (stopping.period, stopping.time_scale) == pytest.approx((0.5, repeating.time_scale))
    before = np.linspace(0, 1.49, 30)
    assert stopping.at(before) == pytest.approx(repeating.at(before), abs=1e-12)
    held = 0 if drive == "torque" else repeating.state(1.5)[0, 0]
    assert stopping.state(1.51)[:, 0] == pytest.approx([held, 0, 0], abs=1e-12)
    assert stopping.state(1e6)[:, 0] == pytest.approx([held, 0, 0], abs=1e-12)


def test_a_rotor_coasts_after_its_torques(shop, engine):
    scenario = shop.rotor({"controller": SINE | {"drive": "torque", "cycles": 2}, "duration": 1.7})
    for solve in (lw.predict, lw.simulate):
        assert solve(scenario).speeds[-1, 0] == pytest.approx(0.2 * 1.0 / 0.1, abs=1e-9)


def test_a_floating_robot_keeps_its_turn_after_a_sudden_stop(engine):
    one_cycle = lw.predict(lw.load("floating-snake"))
    stopping = lw.load("floating-snake", {"controller.cycles": 1, "duration": 8})
    assert abs(one_cycle.planar[-1, 2]) > 0.1
    assert lw.predict(stopping).planar[-1] == pytest.approx(one_cycle.planar[-1], abs=1e-9)
    assert lw.check(stopping).verdict == "agree"


def test_each_point_of_a_batch_stops_after_its_own_cycles():
    scenario = lw.load("floating-snake", {"controller.cycles": 1, "duration": 8})
    turn = lw.predict(lw.load("floating-snake")).planar[-1, 2]
    for vary, expected in [
        ({"controller.omega": [1, 3]}, [turn, turn]),
        ({"controller.omega": [3, 3], "controller.cycles": [2, 3]}, [2 * turn, 3 * turn]),
        ({"controller.sin.0.1": [1, 0]}, [turn, 0]),
        ({"start.rpy": [[0, 0, 0], [0, 0, 1]]}, [turn, turn + 1]),
        ({"duration": [7, 20]}, [turn, turn]),
    ]:
        assert lw.predict_batch(scenario, vary, workers=1).planar[:, 2] == pytest.approx(expected, abs=1e-8)


def test_a_gait_that_is_tuned_faster_stops_after_as_many_cycles(shop):
    live = Live(shop.rotor({"controller": SINE | {"cycles": 4}, "duration": 1.6}))
    live.play(0.5)
    live.tune({"omega": 8 * np.pi})
    live.play(np.inf)
    assert live.run.time[np.abs(live.run.speeds[:, 0]) > 1e-6][-1] == pytest.approx(0.5 + 3 * 0.25, abs=0.01)
    assert live.run.positions[-1, 0] == pytest.approx(0.2 + 0.5 * np.sin(0.3))


def test_means_over_cycles_leave_out_the_rest_after_them(shop):
    run = lw.predict(shop.rotor({"controller": SINE | {"cycles": 2}, "duration": 2.0}))
    assert cycle_mean(run, run.positions[:, 0]) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("controller", "message"),
    [
        (SINE | {"cycles": 0}, "greater than or equal to 1"),
        (SINE | {"cycles": 1.5}, "valid integer"),
        (SINE | {"cycles": True}, "true or false"),
        (SINE | {"cycles": 1, "omega": 0}, "does not repeat"),
        (WAYPOINTS | {"cycles": 1, "repeat": False}, "does not repeat"),
        (WAYPOINTS | {"cycles": 60_000}, "past the limit"),
        ({"kind": "external", "cycles": 1}, "applies to a gait"),
    ],
)
def test_wrong_cycles_are_refused(shop, controller, message):
    with pytest.raises(lw.InputError, match=f"controller: cycles.*{message}"):
        shop.rotor({"controller": controller})
