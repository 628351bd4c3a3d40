"""The note on wheels that would start sliding says what the engine then does, in each kind of world."""

import pytest

import linkwright as lw

WHEELS_AT_SPEED = {"controller": {"kind": "step", "drive": "velocity", "target": [8, 8]}, "duration": 0.01}
ROLLING_SPEED = 0.4  # m/s, for 8 rad/s on wheels of 0.05 m
WORLDS = {
    "plane": {},
    "slope": {"terrain": {"kind": "slope", "angle": 0.01}},
    "distant box": {"objects": [{"name": "box", "box": [0.1, 0.1, 0.1], "xyz": [50, 0, 0.05]}]},
    "stairs": {"terrain": {"kind": "stairs", "rise": 0.02, "run": 0.3}},
}


def sliding_notes(scenario):
    return [note for note in scenario.notes if "would start sliding" in note]


@pytest.mark.parametrize("backend", ["pybullet", "mujoco"])
@pytest.mark.parametrize("world", WORLDS)
def test_the_note_says_whether_the_run_begins_with_an_impulse_or_a_skid(world, backend):
    scenario = lw.load("differential-drive", WHEELS_AT_SPEED | {"world": WORLDS[world], "engine.backend": backend})
    skids = backend == "pybullet" and world in ("distant box", "stairs")
    (note,) = sliding_notes(scenario)
    assert "at 0.4 m/s" in note
    assert ("begins with a skid" in note, "begins with the impulse" in note) == (skids, not skids)
    run = lw.simulate(scenario)
    assert run.velocity[0, 0] == pytest.approx(0.0 if skids else ROLLING_SPEED, abs=1e-3)
    assert any(event.kind == "slip" for event in run.events) == skids


@pytest.mark.parametrize("world", ["distant box", "stairs"])
def test_a_robot_that_starts_at_its_wheels_speed_has_no_note_and_does_not_skid(world):
    keys = WHEELS_AT_SPEED | {"world": WORLDS[world], "start.velocity": [ROLLING_SPEED, 0, 0]}
    scenario = lw.load("differential-drive", keys)
    assert not sliding_notes(scenario)
    assert not lw.simulate(scenario).events
