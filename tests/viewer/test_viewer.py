"""The viewer that the window and the workbench share, without a display."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.viewer.moment import state_at
from linkwright.viewer.pull import Pull
from linkwright.viewer.sources import Live
from linkwright.viewer.viewer import Viewer


def reach(viewer, time):
    viewer.seek(time)
    while viewer.time < time - 1e-9 and not viewer.ended:
        viewer.advance(0.1)


@pytest.mark.parametrize("name", ["pendulum", "exoskeleton-leg-servo"])
def test_scrubbing_shows_the_past_and_changes_no_bit(name, engine):
    scenario = lw.load(name, {"duration": 0.2})
    whole = lw.simulate(scenario)
    viewer = Viewer(Live(scenario), 1.0)
    reach(viewer, 0.1)
    viewer.seek(0.04)
    row = np.searchsorted(whole.time, 0.04)
    assert np.array_equal(viewer.picture().state.positions, whole.positions[row])
    viewer.step()
    assert viewer.time == whole.time[row + 1] < viewer.live.time
    viewer.toggle_pause()
    while not viewer.ended:
        viewer.advance(0.013)
    for array in ("time", "positions", "efforts"):
        assert np.array_equal(getattr(viewer.live.run, array), getattr(whole, array))


def test_single_steps_record_the_drag_of_a_run_to_the_bit():
    scenario = lw.load("helical-swimmer", {"duration": 0.02})
    viewer = Viewer(Live(scenario), 1.0)
    while not viewer.ended:
        viewer.step()
    for name, values in lw.simulate(scenario).channels.items():
        assert np.array_equal(viewer.live.run.channels[name], values), name


def test_a_pull_gives_the_momentum_and_the_spin_of_its_force(shop, engine):
    """A far pointer pulls with the full strength F along y, at r = 0.5 m along x from the centre of mass."""
    settings = {"world.base": "free", "world.ground": False, "world.gravity": [0, 0, 0], "duration": 0.1}
    viewer = Viewer(Live(shop.load([shop.link("body", 2.0, (5, 5, 5))], settings)), 1.0)
    assert viewer.picture().ghost is not None
    viewer.pull = Pull("body", np.array([0.5, 0, 0]), np.array([0, 1e6, 0]), reach=1.0, strength=3.0)
    reach(viewer, 0.1)
    run = viewer.live.run
    assert run.velocity[-1] == pytest.approx([0, 3.0 * 0.1 / 2, 0], abs=1e-6)
    assert run.angular_velocity[-1] == pytest.approx([0, 0, 0.5 * 3.0 * 0.1 / 5], abs=1e-6)
    assert viewer.picture().ghost is None
    viewer.pull = None
    viewer.restart()
    assert viewer.picture().ghost is not None and not viewer.live.events


def test_a_state_between_two_samples_lies_on_a_steady_spin(shop):
    settings = {"world.base": "free", "world.ground": False, "world.gravity": [0, 0, 0], "duration": 1.0}
    run = lw.predict(shop.load([shop.link("body")], settings | {"start.angular_velocity": [0, 0, 9.0]}))
    for time in (run.time[:-1] + run.time[1:])[::7] / 2:  # it passes half a turn, where a quaternion changes sign
        assert state_at(run, time).root.rotation[:2, 0] == pytest.approx([np.cos(9 * time), np.sin(9 * time)], abs=1e-6)
