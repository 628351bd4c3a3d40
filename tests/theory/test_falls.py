"""The theory's `fall` event."""

import pytest

import linkwright as lw


@pytest.mark.parametrize("every", [400, 1500])
def test_a_fall_between_two_recorded_samples_is_found(every):
    """With no shape to stop it, the balancer swings through the ground and is upright again by the end."""
    scenario = lw.load("balancer", {"duration": 1.5, "controller": None, "start.rpy": [0, 0.1, 0]})
    engine = lw.simulate(lw.load(scenario, {"duration": 0.5}))
    theory = lw.predict(lw.load(scenario, {"engine.record_every": every}))
    expected, found = ([event.time for event in run.events if event.kind == "fall"] for run in (engine, theory))
    assert len(found) == 1 and found == pytest.approx(expected, abs=2e-3)
