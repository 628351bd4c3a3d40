"""The staged-torque controller, on robots other than the one it was made for."""

import numpy as np
import pytest

import linkwright as lw


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_a_rotor_gets_the_bang_bang_torque(shop, solve):
    """A quarter of a second each way over 1 rad is 16 rad/s², or 1.6 N·m."""
    staged = {"kind": "staged", "stages": [[1.0], [0.0]], "stage_time": 0.5, "pieces": 2, "rate": 4000}
    run = solve(shop.rotor({"controller": staged, "duration": 0.9}))
    assert np.interp([0.1, 0.4, 0.6, 0.85], run.time, run.efforts[:, 0]) == pytest.approx(
        [1.6, -1.6, -1.6, 1.6], rel=0.02
    )
    assert np.count_nonzero(np.diff(run.efforts[:, 0])) == 3
    assert run.joint("j").max() == pytest.approx(1.0, abs=2e-3)


def test_a_wheeled_snake_swings_between_its_stages():
    staged = {"kind": "staged", "stages": [[0.5], [-0.5]], "stage_time": 1.0, "rate": 500}
    angle = lw.simulate(lw.load("two-link-snake", {"controller": staged, "start.joints.alpha": -0.5, "duration": 4}))
    assert [angle.joint("alpha").max(), angle.joint("alpha")[1500:].min()] == pytest.approx([0.5, -0.5], abs=0.01)


def test_a_stage_that_goes_nowhere_is_refused(shop):
    with pytest.raises(lw.InputError, match=r"stages\.1: ends where"):
        shop.rotor({"controller": {"kind": "staged", "stages": [[1], [1], [0]], "stage_time": 1}})
