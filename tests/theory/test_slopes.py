"""The theory and the model-based controllers on a slope, and what the theory refuses of a world."""

import numpy as np
import pytest
from wheeled_robots import ball

import linkwright as lw

G = 9.81
STAIRS = {"kind": "stairs", "rise": 0.1, "run": 0.3, "start": 3.0}


def slope(angle, heading):
    return {"world.terrain": {"kind": "slope", "angle": angle, "heading": heading}}


def uphill_and_normal(angle, heading):
    level = np.array([np.cos(heading), np.sin(heading), 0])
    return np.cos(angle) * level + (0, 0, np.sin(angle)), (0, 0, np.cos(angle)) - np.sin(angle) * level


@pytest.mark.parametrize("heading", [0.0, 0.8, -2.5])
def test_a_ball_rolls_down_a_slope(tmp_path, heading):
    uphill, normal = uphill_and_normal(0.3, heading)
    scenario = lw.load(ball(tmp_path), slope(0.3, heading) | {"start.xyz": [1, 2]})
    run = lw.predict(scenario)
    assert run.displacement == pytest.approx(-5 / 14 * G * np.sin(0.3) * uphill, abs=1e-9)
    force = G * np.cos(0.3) * normal + 2 / 7 * G * np.sin(0.3) * uphill
    assert run.contact_force("ball")[-1] == pytest.approx(force, abs=1e-8)
    assert not run.events
    model = lw.dynamics(scenario)
    acceleration = scenario.start.root.rotation @ model.forward_dynamics(scenario.start, np.zeros(6))[:3]
    assert acceleration == pytest.approx(-5 / 7 * G * np.sin(0.3) * uphill)


@pytest.mark.parametrize(("share", "events"), [(1.01, []), (0.99, ["slip"])])
def test_the_ball_slips_on_a_ground_with_too_little_friction(tmp_path, share, events):
    keys = slope(0.3, 0.8) | {"world.friction": share * 2 / 7 * np.tan(0.3) / 0.2, "duration": 0.1}
    assert [event.kind for event in lw.predict(lw.load(ball(tmp_path), keys)).events] == events


@pytest.mark.parametrize("name", ["two-link-snake-smooth", "differential-drive", "balancer", "n-link-snake-scales"])
def test_a_slope_is_level_ground_under_tilted_gravity(name):
    keys = {"duration": 0.2, "start.rpy": [0, 0, 0.5], "start.velocity": [0, 0, 0]}
    sloping = lw.load(name, keys | slope(0.04, 2.0))
    axes = sloping.plant.ground_axes
    level = lw.load(name, keys | {"world.gravity": (axes.T @ (0, 0, -G)).tolist()})
    run, expected = lw.predict(sloping), lw.predict(level)
    assert (run.xyz - run.xyz[0]) @ axes == pytest.approx(expected.xyz - expected.xyz[0], abs=1e-7)
    # With feet, speeds are integrated to 1e-7 m/s, and friction of some 10 N builds up within 1e-3 m/s.
    error = 1e-3 if name == "n-link-snake-scales" else 1e-7
    assert run.efforts == pytest.approx(expected.efforts, abs=error)
    assert run.contact_force("ground") @ axes == pytest.approx(expected.contact_force("ground"), abs=error)
    assert run.events == expected.events
    if name in ("two-link-snake-smooth", "differential-drive"):
        reduction, reference = lw.reduce(sloping), lw.reduce(level)
        assert reduction.body_velocity(run) == pytest.approx(reference.body_velocity(expected), abs=1e-9)
        motion = *np.full((3, len(reduction.joints)), 0.3), np.ones(reduction.momenta)
        assert reduction.torque(*motion) == pytest.approx(reference.torque(*motion))


def test_a_linear_model_on_a_slope_is_in_its_axes():
    keys = {"start.velocity": [0, 0, 0], "controller": None}
    gravity = -G * uphill_and_normal(0.3, 1.0)[1]
    model = lw.linearize(lw.load("balancer", keys | slope(0.3, 1.0) | {"world.gravity": gravity.tolist()}))
    assert model.steady
    assert pytest.approx(lw.linearize(lw.load("balancer", keys)).A, abs=1e-8) == model.A
    assert "slope's axes" in model.notes[0]
    with pytest.raises(lw.InputError, match="turn_rate: on the slope"):
        lw.load("balancer", slope(0.1, 0.0) | {"controller.turn_rate": 1.0})


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ({"world.terrain": STAIRS}, 'world.terrain: .* "stairs"'),
        ({"world.objects": [{"name": "peg", "sphere": 0.1, "xyz": [5, 0, 0]}]}, "world.objects: .* 'peg'"),
    ],
)
def test_the_theory_refuses_the_rest_of_the_world_by_name(world, message):
    scenario = lw.load("two-link-snake", world)
    for function in (lw.predict, lw.reduce, lw.linearize, lw.optimize):
        with pytest.raises(lw.TheoryError, match=message):
            function(scenario)
    run = lw.simulate(lw.load("balancer", world | {"duration": 0.05}))  # whose regulator is designed on level ground
    assert run.efforts == pytest.approx(lw.simulate(lw.load("balancer", {"duration": 0.05})).efforts, abs=1e-3)


def test_wheels_on_stairs_have_no_dynamics():
    with pytest.raises(lw.TheoryError, match=r"world\.terrain"):
        lw.dynamics(lw.load("balancer", {"world.terrain": STAIRS}))


def test_self_collision_is_refused_only_where_shapes_can_meet(shop):
    def loaded(kind):
        parts = [shop.link(name, shape='<sphere radius="0.1"/>') for name in "ab"]
        keys = {"world.ground": False, "world.self_collision": True, "duration": 0.1}
        return shop.load([*parts, shop.joint("j", "a", "b", kind, xyz=(1, 0, 0))], keys)

    assert lw.predict(loaded("fixed")).displacement[2] == pytest.approx(-G * 0.1**2 / 2)
    with pytest.raises(lw.TheoryError, match=r"world\.self_collision"):
        lw.predict(loaded("continuous"))


@pytest.mark.parametrize("name", ["two-link-snake-smooth", "differential-drive", "balancer"])
def test_the_cross_check_agrees_on_a_slope(name):
    result = lw.check(lw.load(name, slope(0.05, 2.0) | {"duration": 0.2, "start.velocity": [0, 0, 0]}))
    assert result.verdict == "agree", result.reason


@pytest.mark.parametrize("solver", [lw.simulate, lw.predict])
def test_feet_slide_down_a_slope_with_the_grounds_friction(shop, solver):
    corners = [(0.3, 0, 0.05), (-0.3, 0.3, 0.05), (-0.3, -0.3, 0.05)]
    feet = [shop.tag("foot", "sled", at, forward=0.4, backward=0.4, sideways=0.4) for at in corners]
    keys = slope(0.4, 0.8) | {"world.friction": 0.5, "duration": 0.3}
    run = solver(shop.load([shop.link("sled"), *feet], keys))
    distance = G * (np.sin(0.4) - 0.2 * np.cos(0.4)) * 0.3**2 / 2
    assert run.displacement == pytest.approx(-distance * uphill_and_normal(0.4, 0.8)[0], abs=0.01 * distance)


@pytest.mark.slow
def test_the_path_follower_reaches_a_world_position_on_a_slope():
    level = lw.load("differential-drive", {"controller": None})
    path = {"kind": "path", "waypoints": [[0.6, 0.3]], "speed": 0.4, "rate": 100}
    run = lw.predict(lw.load(level, slope(0.15, 0.7) | {"duration": 4, "controller": path}))
    assert run.point(run.robot.link_names[0], (0, 0, -0.05))[-1, :2] == pytest.approx([0.6, 0.3], abs=0.005)
