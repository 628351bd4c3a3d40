"""The whole-body controller away from its defaults: fast, loaded, on slopes, stairs and rough ground, and on wheels."""

import numpy as np
import pytest
from other_robots import EXAMPLE_ROBOTS

import linkwright as lw
from linkwright import wholebody as wb
from linkwright.analysis.metrics import travel_metrics

FAST = {"controller.speed": 0.6}
LOADED = {"loads": [{"link": "fl_tip", "force": [0, 0, -100]}]}
SIMIAN_FEET = ["fl_tip", "fr_tip", "hl_tip", "hr_tip"]


def slope(heading):
    return {"world.terrain": {"kind": "slope", "angle": np.radians(10), "heading": heading}}


def assert_safe(run, *allowed):
    """Nothing happens but feet lifting, and no link comes to touch another, the ground or an object."""
    assert [str(event) for event in run.events if event.kind not in ("lift", *allowed) or "tipped" in event.name] == []
    closest = wb.Proximity(run.scenario)
    rows = range(0, len(run.time), max(10, len(run.time) // 200))
    assert min(closest(run.posture[row], 0.05).distances.min(initial=1) for row in rows) > 0


def slides_of_each_footing(run):
    """How far each foot slid between one step of its own and the next."""
    slides = []
    for number, foot in enumerate(SIMIAN_FEET):
        path = run.point(foot)
        swings = np.linalg.norm(np.diff(path, axis=0), axis=1) / run.time[1] > 0.1
        slides += [
            *np.add.reduceat(run.channels["foot_slip"][:, number], np.r_[0, np.flatnonzero(swings)]) * run.time[1]
        ]
    return np.array(slides)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["simian-reach", "simian-carry", "surrogate-reach", "surrogate-drive"])
def test_a_built_in_reaches_its_target_safely(name, engine):
    run = lw.simulate(lw.load(name))
    reach = run.scenario.settings.controller["reach"]
    assert np.linalg.norm(run.point(reach["link"])[-1] - reach["targets"][-1]) < 0.002
    assert travel_metrics(run)["slip"] < 0.002
    assert_safe(run, *["saturation"] * (engine == "mujoco"))  # its rigid legs push against each other


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [FAST, LOADED, slope(0.0), FAST | LOADED | slope(1.6), FAST | LOADED | slope(3.1), FAST | LOADED | slope(4.5)],
)
def test_a_reach_neither_slides_nor_tips(keys):
    run = lw.simulate(lw.load("simian-reach", keys))
    assert travel_metrics(run)["slip"] < 0.002
    assert_safe(run, "remark")
    has_arrived = np.linalg.norm(run.point("fl_tip")[-1] - (1.05, 0.55, 0.7)) < 0.002
    assert has_arrived != any(event.kind == "remark" for event in run.events)


@pytest.mark.slow
def test_without_the_equilibrium_term_it_falls_and_the_command_fails(command):
    status, out, _ = command("run", "simian-carry", "--set", "controller.equilibrium=false")
    assert status == 1 and "tipped" in out and "the robot fell" in out


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, FAST | LOADED | slope(2.5)])
def test_a_walk_neither_slides_nor_tips(keys):
    run = lw.simulate(lw.load("simian-walk", keys))
    assert np.linalg.norm(run.point("hr_tip")[-1, :2] - run.point("hr_tip")[0, :2]) == pytest.approx(1.02, abs=0.03)
    assert keys or travel_metrics(run)["displacement"] > 1
    assert travel_metrics(run)["slip"] < 0.002
    assert_safe(run)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "far_edge", "height"), [("simian-stairs", 1.25, 0.45), ("simian-rough", 1.5, 0.0)])
def test_every_foot_gets_past_the_terrain(name, far_edge, height):
    run = lw.simulate(lw.load(name))
    x, _, z = np.transpose([run.point(foot)[-1] for foot in SIMIAN_FEET])
    assert x.min() > far_edge and z == pytest.approx(height + 0.04, abs=2e-4)
    assert slides_of_each_footing(run).max() < 0.002
    assert_safe(run)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terrain", "rise"),
    [
        ({"kind": "stairs", "rise": 0.04, "run": 0.2, "start": 0.28, "heading": 0.6}, 0.04),
        ({"kind": "rough", "height": 0.02, "size": [2, 2], "seed": 3}, 0.0),
    ],
)
def test_a_small_quadruped_of_somebody_elses_walks_on_terrain(terrain, rise):
    legs = ["FL", "FR", "RL", "RR"]
    by = 0.2 * np.array([np.cos(0.6), np.sin(0.6)])
    controller = {
        **{"kind": "whole-body", "rate": 100, "margin": 0.025, "lift": 0.04, "clearance": 0.005},
        "contacts": [{"link": f"{leg}_foot", "radius": 0.02} for leg in legs],
        "walk": {"by": by.tolist(), "stride": 0.1},
    }
    joints = {f"{leg}_{name}_joint": angle for leg in legs for name, angle in (("thigh", 0.8), ("calf", -1.6))}
    keys = {"duration": 22, "engine.time_step": 0.01, "start.joints": joints, "start.rpy": [0, 0, 0.6]}
    keys |= {"controller": controller, "world.terrain": terrain}
    run = lw.simulate(lw.load(EXAMPLE_ROBOTS / "a1_description/urdf/a1.urdf", keys))
    assert run.displacement[:2] == pytest.approx(by, abs=0.03)
    assert np.ptp(run.point("FL_foot")[[0, -1], 2]) == pytest.approx(rise, abs=0.02 * (not rise) + 1e-4)
    # It begins by dropping onto rough ground, and rocks until its fourth foot is down.
    assert run.contacts.slip[run.contacts.time > 1].sum() * 0.01 < 0.002
    assert [str(event) for event in run.events if event.time > 1] == []


@pytest.mark.slow
@pytest.mark.parametrize("avoids", [True, False])
def test_a_wall_stops_the_hand(avoids):
    wall = {"name": "wall", "box": [0.1, 2, 2], "xyz": [0.95, 0], "rpy": [0, 0, 0.1]}
    run = lw.simulate(lw.load("simian-reach", {"world.objects": [wall], "controller.self_collision": avoids}))
    assert bool(run.contacts.on("wall")) != avoids
    assert not avoids or "the clearance of fl_tip from 'wall'" in str(run.events[-1])


@pytest.mark.slow
def test_the_base_drives_to_a_target_behind_it_and_back():
    targets = [[-2, -1, 1.2], [1, 0, 0.8]]
    run = lw.simulate(lw.load("surrogate-drive", FAST | {"controller.reach.targets": targets, "duration": 24}))
    assert np.linalg.norm(run.point("right_tip")[:, None] - targets, axis=2).min(axis=0).max() < 0.002
    assert_safe(run)


@pytest.mark.slow
def test_the_base_brakes_for_a_kerb():
    kerb = {"name": "kerb", "box": [0.1, 4, 0.3], "xyz": [1.5, 0]}
    run = lw.simulate(lw.load("surrogate-drive", {"world.objects": [kerb], "duration": 10}))
    assert run.point("right_track_drive_wheel")[-1, 0] > 1.3 and not run.contacts.on("kerb")
    assert_safe(run, "remark")
    assert any("the base stopped" in event.name and "'kerb'" in event.name for event in run.events)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("car-with-trailer", {"controller": {"kind": "whole-body"}}, "two <rolling> wheels on one axle line"),
        ("surrogate-drive", {"controller.walk": {"by": [1, 0], "stride": 0.3}}, "walk: this robot has wheels"),
        ("surrogate-drive", {"world.terrain": {"kind": "stairs", "rise": 0.1, "run": 1}}, "only on a plane"),
    ],
)
def test_wheels_that_it_cannot_drive_are_refused(name, keys, message):
    with pytest.raises(lw.InputError, match=message):
        lw.load(name, keys)


@pytest.mark.parametrize(
    ("name", "remark"), [("simian-reach", "'fl_tip' was 0.843 m short of"), ("simian-walk", "0 of its 12 steps")]
)
def test_a_run_that_ends_too_soon_says_so(name, remark):
    (event,) = lw.simulate(lw.load(name, {"duration": 0.05})).events
    assert remark in str(event) and "when the duration was over" in str(event)


@pytest.mark.slow
def test_a_base_with_weak_wheels_does_not_overshoot():
    weak = {f"actuators.{side}_track_drive": {"stall_torque": 1, "no_load_speed": 50} for side in ("left", "right")}
    run = lw.simulate(
        lw.load("surrogate-drive", weak | {"controller.reach.targets": [[2, -0.3, 0.62]], "duration": 12})
    )
    assert run.point("right_tip")[:, 0].max() == pytest.approx(2, abs=0.005)
    assert_safe(run)


@pytest.mark.slow
def test_late_measurements_do_not_spoil_a_landing_on_stairs():
    run = lw.simulate(lw.load("simian-stairs", {"controller.delay": 0.05, "duration": 10}))
    assert travel_metrics(run)["slip"] < 0.001 and run.point("fl_tip")[-1, 2] == pytest.approx(0.19, abs=1e-4)


@pytest.mark.slow
def test_a_walk_into_a_wall_names_it():
    wall = {"name": "wall", "box": [0.02, 3, 1.5], "xyz": [0.7, 0]}
    with pytest.raises(lw.SimulationError, match="higher than the centre of mass is in the way of 'fl_tip'"):
        lw.simulate(lw.load("simian-walk", {"world.objects": [wall], "controller.rate": 100, "engine.time_step": 0.01}))
