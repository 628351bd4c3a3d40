"""Routes in the engine: goals past obstacles, disturbances, and what is reported when a route fails."""

import json
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import trimesh
from planning_worlds import LENGTH, backbone, distance_to, lopsided_swimmer, pose_miss

import linkwright as lw
from linkwright.analysis.gaits.starting_gaits import with_gait
from linkwright.analysis.planning.arrival import measure_arrival

SWIMMER, SNAKE = "purcell-swimmer", "three-link-snake"
QUICK = {"engine.time_step": 0.016}
POST = {"name": "<b>post</b>", "cylinder": [0.2, 1.0], "xyz": [-2.6, 0.0, 0.0]}
GOAL = (-5.2, 0.0, 0.3)


@cache
def family_of(name):
    return lw.gait_family(lw.load(name))


def plan(name, keys, goal, **options):
    return lw.plan(lw.load(name, QUICK | keys), goal, family=family_of(name), **options)


def wall(name, x, y, along_x, along_y):
    return {"name": name, "box": [along_x, along_y, 2], "xyz": [x, y, 0]}


def assert_stops_at(run, goal, length=LENGTH):
    distance, angle = pose_miss(run, goal)
    assert distance < 0.05 * length
    assert angle < 0.1
    assert [event.name for event in run.events] == ["the goal was reached"]
    assert np.abs(run.speeds[-1]).max() < 1e-4
    assert run.positions[-1] == pytest.approx(run.positions[0], abs=1e-4)


@pytest.fixture(scope="module")
def route():
    return plan(SWIMMER, {"world.objects": [POST]}, GOAL)


def test_a_swimmer_goes_round_a_post_and_reports_what_the_engine_did(route):
    assert_stops_at(route.run, GOAL)
    summary = route.as_dict()
    assert route.confirmed and summary["confirmed"] and not summary["touched"]
    assert (summary["position_error"], summary["heading_error"]) == pytest.approx(pose_miss(route.run, GOAL))
    # The links reach 1/16 m beyond their centre lines, and the bound gives away 0.05 m more at most.
    to_centre_lines = distance_to(POST, backbone(route.run)).min()
    assert to_centre_lines - 1 / 16 - 0.07 < summary["clearance"] < to_centre_lines
    assert to_centre_lines > 0.1 * LENGTH
    assert summary["nearest"] == POST["name"]


def test_the_joints_never_jump(route):
    run = route.run
    assert not run.speeds[0].any()
    assert run.positions[0] == pytest.approx([1.0, 0.0])  # where the scenario's own gait starts
    assert len(np.unique(route.steps, axis=0)) > 5
    step = np.diff(run.time)[:, None]
    # A gait alone has speeds of 1.6 rad/s. A jump of a tenth of that between two samples would show as 10 rad/s².
    assert np.abs(np.diff(run.positions, axis=0) / step).max() < 5
    assert np.abs(np.diff(run.speeds, axis=0) / step).max() < 10


def test_a_body_that_passes_through_an_object_is_not_confirmed(route):
    """The swimmer has no collision shapes, so the engine itself does not notice."""
    peg = {"name": "peg", "sphere": 0.01, "xyz": [*route.run.point("front", (0.9, 0, 0))[3000, :2], 0.0]}
    run = lw.simulate(lw.load(route.scenario, {"world.objects": [POST, peg], "duration": 60}))
    arrival = measure_arrival(run)
    assert not run.contacts
    assert (arrival.confirmed, arrival.touched, arrival.clearance) == (False, ["peg"], 0.0)
    assert "touches object 'peg'" in arrival.reason
    assert "raise duration" in arrival.events[0]


@pytest.mark.parametrize(("key", "x"), [("start", 0.0), ("goal", 10.0)])
def test_a_thin_post_inside_a_link_blocks_the_route(key, x):
    """It is 0.06 m from the link's outline, and a robot that starts on its gait sweeps nothing to get onto it."""
    family = family_of(SWIMMER)
    pin = {"name": "pin", "cylinder": [0.002, 1.0], "xyz": [x + 0.2, 0.0, 0.0]}
    with pytest.raises(lw.InputError, match=f"{key}: is blocked, since the body would overlap object 'pin'"):
        lw.plan(lw.load(family.scenario(0.0), {"world.objects": [pin]}), (10, 0, 0), family=family, clearance=0.005)


@pytest.mark.parametrize("shape", [{"cylinder": [0.002, 1.0]}, {"box": [9, 9, 1]}], ids=["inside a link", "all around"])
def test_an_object_whose_outline_never_meets_the_body_is_still_touched(route, shape):
    keys = {"world.objects": [POST, {"name": "thing", "xyz": [0.2, 0.0, 0.0]} | shape], "duration": 0.2}
    arrival = measure_arrival(lw.simulate(lw.load(route.scenario, keys)))
    assert (arrival.confirmed, arrival.touched, arrival.clearance) == (False, ["thing"], 0.0)


def test_a_start_that_the_modes_cannot_express_is_refused():
    scenario = lw.load("serpenoid-swimmer", {"controller.drive": "velocity"})
    bent = lw.load(scenario, {"start.joints": {scenario.robot.independent[0]: 0.3}})
    circles = np.tile([[0.0, 0.0], [0.5, 0.0], [0.0, 0.5]], (3, 1, 1))
    cycle = with_gait(scenario, scenario.robot.independent, circles[0], 1.0)
    family = lw.GaitFamily(np.array([-0.1, 0.0, 0.1]), circles, ("a", "b"), 1.0, 1.0, cycle)
    with pytest.raises(lw.InputError, match=r"start\.joints: is no combination of controller\.modes"):
        lw.plan(bent, (0, 0, 0), family=family)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--goal", 400, 0, 0], "body lengths away"),
        (["--goal", 1, 0, 0, "--tolerance", 1e-6], "tolerance: is 1e-06"),
        (["--goal", 1, 0, 0, "--clearance", -1], "clearance: is -1"),
        (["--goal", 1, 0, 0, "--set", 'world.objects=[{name="ball", sphere=1, mass=1, xyz=[0, 9, 0]}]'], "can move"),
    ],
)
def test_the_command_checks_its_arguments_before_it_finds_the_gaits(command, tmp_path, monkeypatch, words, message):
    monkeypatch.setattr(lw, "gait_family", lambda *_, **__: pytest.fail("the gaits were searched for"))
    status, _, error = command("plan", SWIMMER, "--out", tmp_path / "route.toml", *words)
    assert status == 2
    assert message in " ".join(error.split())


def test_a_robot_that_is_far_off_its_route_is_not_told_to_run_for_longer(route):
    (event,) = lw.simulate(lw.load(route.scenario, {"start.xyz": [0, 20], "duration": 5})).events
    assert " m off its route" in event.name
    assert "raise duration" not in event.name


@pytest.mark.slow
def test_the_command_writes_a_scenario_that_runs_and_a_report(command, tmp_path):
    out, report = tmp_path / "route.toml", tmp_path / "route.html"
    objects = 'world.objects=[{name="<b>post</b>", sphere=0.3, xyz=[0, 4, 0]}]'
    words = ["--set", "engine.time_step=0.016", "--set", objects, "--order", 2, "--out", out, "--report", report]
    status, text, _ = command("plan", SWIMMER, "--goal", -0.8, -0.1, -0.2, "--json", *words)
    summary = json.loads(text)
    assert status == 0 and summary["confirmed"]
    assert len(summary["family"]["displacements"]) == len(summary["family"]["steering"])
    run = lw.simulate(lw.load(out))
    assert_stops_at(run, (-0.8, -0.1, -0.2))
    assert run.planar[-1] == pytest.approx(summary["final"], abs=1e-9)
    page = report.read_text()
    assert "&lt;b&gt;post" in page and "<b>post" not in page


@pytest.mark.slow
def test_the_command_fails_if_the_engine_does_not_arrive(command, tmp_path):
    no_thrust = ["--set", "engine.parameters.across=1.0", "--set", "engine.time_step=0.016"]
    status, text, _ = command("plan", SWIMMER, "--goal", -1, 0, 0, "--out", tmp_path / "route.toml", *no_thrust)
    assert status == 1
    assert "before the robot has stopped at the goal" in text


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", [SWIMMER, SNAKE])
def test_seeded_goals_are_reached_past_obstacles(name, seed, monkeypatch):
    """`python -m benchmarks routes` runs ten of each."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    keys, goal = import_module("benchmarks.routes").seeded_world(seed)
    objects = keys["world.objects"]
    assert distance_to(objects[0], np.linspace((0, 0, 0), (*goal[:2], 0), 100)).min() < -0.4
    route = plan(name, keys, goal)
    assert route.confirmed
    assert_stops_at(route.run, goal)
    points = backbone(route.run)
    assert min(distance_to(item, points).min() for item in objects) > 1 / 6  # half the track of the snake's wheels


@pytest.mark.slow
@pytest.mark.parametrize(
    "disturbance",
    [
        {"engine.parameters.across": 1.7},
        {"loads": [{"link": "front", "force": [0.3, 0.8, 0], "start": 20.0, "stop": 26.3}]},
    ],
    ids=["wrong drag", "push"],
)
def test_feedback_arrives_where_the_same_joint_motion_misses(route, disturbance):
    run = lw.simulate(lw.load(route.scenario, disturbance))
    assert_stops_at(run, GOAL)
    assert distance_to(POST, backbone(run)).min() > 1 / 16

    times, points = route.run.time[::10], route.run.positions[::10]
    replay = {"kind": "spline", "times": times.tolist(), "points": points.tolist()}
    open_loop = lw.load(route.scenario, {"controller": replay, "start.joints": None})
    assert pose_miss(lw.simulate(open_loop), GOAL)[0] < 0.05 * LENGTH
    assert pose_miss(lw.simulate(lw.load(open_loop, disturbance)), GOAL)[0] > 0.25 * LENGTH


@pytest.mark.slow
def test_a_lopsided_robot_with_collision_shapes_gets_past_a_mesh(shop, tmp_path):
    trimesh.creation.box((20, 60, 50)).export(tmp_path / "slab.stl")
    slab = {"name": "slab", "xyz": [0.84, -1.88, 0.3], "rpy": [0.2, 0.1, 2.4]}
    mesh = {"mesh": str(tmp_path / "slab.stl"), "scale": 0.001}
    goal = (0.74, -1.8, 2.0)
    route = lw.plan(lopsided_swimmer(shop, {"world.objects": [slab | mesh], "engine.time_step": 0.016}), goal)
    assert route.confirmed
    assert_stops_at(route.run, goal, length=0.12)
    assert not route.run.contacts
    assert distance_to(slab | {"box": [0.02, 0.06, 0.05]}, route.run.point("l1")).min() > 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "keys", "goal", "length"),
    [
        ("serpenoid-swimmer", {}, (0.6, 0.4, 1.0), 1.0),
        (SWIMMER, {"parameters.length": 1e-5, "engine.backend": "mujoco"}, (-1e-5, 0.0, 0.4), 3e-5),
        (SWIMMER, {"controller.speed_limit": 1.2}, (-0.6, 0.0, 0.6), 3.0),
        (SNAKE, {"parameters.length": 0.1, "links.middle.mass": 8.0, "start.rpy": [0, 0, 2]}, (0.6, 0.0, -2.0), 0.3),
    ],
    ids=["in modes", "microscopic, in MuJoCo", "speed limit", "a small snake with a heavy middle"],
)
def test_other_robots_arrive(name, keys, goal, length):
    route = lw.plan(lw.load(name, QUICK | keys), goal)
    assert route.confirmed
    assert_stops_at(route.run, goal, length)


def test_a_robot_that_is_at_its_goal_stays_still():
    route = plan(SWIMMER, {"start.xyz": [1, 2], "start.rpy": [0, 0, 3.0]}, (1, 2, 3.0 - 2 * np.pi))
    assert route.confirmed and not len(route.steps)
    assert not route.run.speeds.any()


ROOM = [wall("north", 10, 4, 8, 0.2), wall("south", 10, -4, 8, 0.2), wall("east", 14, 0, 0.2, 8)]


@pytest.mark.parametrize(
    ("objects", "error", "message"),
    [
        ([wall("hill", 10, 0, 9, 9)], lw.InputError, "goal: is blocked, since the body would lie in object 'hill'"),
        ([wall("peg", 11.6, 0, 0.1, 0.1)], lw.InputError, r"goal: is blocked, .* of object 'peg'; .* lower clearance"),
        ([wall("peg", 1.6, 0, 0.1, 0.1)], lw.InputError, "start: is blocked"),
        ([wall("crate", 5, 5, 1, 1) | {"mass": 1}], lw.InputError, r"world\.objects\.0\.mass: 'crate' can move"),
        ([*ROOM, wall("west", 6, 0, 0.2, 8)], lw.SimulationError, "there is no route, since objects wall the goal off"),
        pytest.param(
            [*ROOM, wall("a", 6, 2.25, 0.2, 3.5), wall("b", 6, -2.25, 0.2, 3.5)],
            lw.SimulationError,
            "found no route, .* room for the area that the body sweeps",
            marks=pytest.mark.slow,
            id="a door that is wide enough only for the body at rest",
        ),
    ],
)
def test_a_goal_that_cannot_be_reached_says_why(objects, error, message):
    with pytest.raises(error, match=message):
        plan(SWIMMER, {"world.objects": objects}, (10, 0, 0))


@pytest.mark.parametrize(
    ("keys", "goal", "options", "message"),
    [
        ({}, (1, 2), {}, "goal: is .* give three numbers"),
        ({}, (1, 2, np.nan), {}, "goal: is .* give three numbers"),
        ({}, (1, 0, 1e300), {}, r"goal: its heading is 1e\+300 rad, past the limit"),
        ({}, "there", {}, "goal: is .* give three numbers"),
        ({}, (400, 0, 0), {}, "goal: is 133.* body lengths away, past the limit of 100"),
        ({}, (1, 0, 0), {"tolerance": 0}, "tolerance: is 0; give a positive"),
        ({}, (1, 0, 0), {"tolerance": 1e-6}, "tolerance: is 1e-06 m; give at least 0.003"),
        ({}, (1, 0, 0), {"clearance": "wide"}, "clearance: is 'wide'; give a positive"),
        ({"parameters.across": 3.0}, (1, 0, 0), {}, "family: was found for another robot"),
        ({"engine.time_step": 1e-7}, (-0.5, 0, 0), {}, "steps of the engine, past the limit"),
    ],
)
def test_a_wrong_argument_is_named(keys, goal, options, message):
    with pytest.raises(lw.InputError, match=message):
        plan(SWIMMER, keys, goal, **options)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"controller.goal": [3, 3, 0]}, "goal: the steps end .* plan the route again"),
        ({"controller.steps": [[0, 2]]}, r"steps\.0: is .* a throttle from -1 to 1"),
        ({"controller.rate": 2}, "rate: must give from 40"),
        ({"controller.joints": ["alpha1"]}, "family: is for 2 joints, and 1 are driven"),
        ({"controller.family.steering": [0.1, 0.2]}, "family: steering must increase"),
        ({"controller.family.rest": [0.0]}, "family: gaits needs"),
        ({"controller.family.poses": [[[0], [0]], [[0], [0]]]}, "family: poses needs"),
        ({"controller.drive": "torque"}, "drive"),
    ],
)
def test_a_wrong_key_of_the_controller_is_named(route, keys, message):
    with pytest.raises(lw.InputError, match=message):
        lw.load(route.scenario, keys)
