"""Optimal gaits in space, in shape modes, in sand, and for a connection that the user supplies."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from scipy.special import ellipe

import linkwright as lw
from linkwright.analysis.gaits.measures import measure_objective
from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.analysis.gaits.search import GaitOptimizer
from linkwright.analysis.gaits.systems import RobotSystem
from linkwright.analysis.geometry.integration import integrate_gait
from linkwright.core.groups import SE2


def final_attitude(run):
    return Rotation.from_quat(run.quaternion[-1])


@pytest.mark.parametrize("backend", [pytest.param("pybullet", marks=pytest.mark.slow), "mujoco"])
def test_the_optimised_cat_lands_upright_in_the_engine(backend):
    best = lw.optimize(lw.load("falling-cat", {"controller": None}), "attitude", 3)
    drop = {"world.ground": True, "start.xyz": [0, 0, 1.5], "duration": 0.65, "controller.omega": 4 * np.pi}
    run = lw.simulate(lw.load(best.scenario, drop | {"engine.time_step": 0.0002, "engine.backend": backend}))
    touchdown = min(event.time for event in run.events if event.kind == "collision")
    uprightness = Rotation.from_quat(run.quaternion).apply([0, 0, 1])[:, 2]
    assert uprightness[0] == pytest.approx(-1)
    assert uprightness[run.time > touchdown - 0.01].min() > np.cos(0.03)
    assert run.xyz[-1, 2] == pytest.approx(0.14, abs=2e-3)  # the length of its legs
    assert np.abs(run.positions[[0, -1]]).max() < 1e-4


def test_a_satellite_reaches_an_attitude_from_rest_to_rest(command, tmp_path):
    flags = ("--objective", "attitude", "--attitude", 0.6, -0.3, 1.2, "--set", "start.rpy=[0.5,-0.2,1]", "--json")
    status, out, _ = command(
        "optimize", "satellite", *flags, "--set", "engine.time_step=0.002", "--out", tmp_path / "g.toml"
    )
    run = lw.predict(lw.load(tmp_path / "g.toml", {"duration": 6}))
    assert (status, json.loads(out)["confirmed"]) == (0, True)
    assert (final_attitude(run) * Rotation.from_euler("xyz", [0.6, -0.3, 1.2]).inv()).magnitude() < 1e-8
    assert_allclose(run.positions[[0, -1]], 2 * [lw.load("satellite").start.positions], atol=1e-8)
    assert_allclose(run.speeds[[0, -1]], 0, atol=1e-8)


def test_a_swimmer_in_a_tilted_plane_finds_the_flat_swimmers_optimum():
    flat, tilted = (lw.load("purcell-swimmer", {"start.rpy": rpy}) for rpy in ([0, 0, 0], [0.7, 0.3, 1]))
    assert lw.reduce(tilted).group == "SE(3)"
    for objective in ("efficiency", "rotation"):
        expected = lw.optimize(flat, objective, 2).objective
        assert lw.optimize(tilted, objective, 2).objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("objective", ["distance", "attitude"])
def test_gradients_in_space_match_finite_differences(objective):
    start = np.random.default_rng(0).uniform(-0.5, 0.5, (5, 3))
    manoeuvre = {"turn": np.array([0.1, 0, 0]), "start_shape": np.zeros(3)} if objective == "attitude" else {}
    spec = GaitSpecification(objective, 2, 1.0, {"omega": (0.5, 2)}, 2.5, **manoeuvre)
    optimizer = GaitOptimizer(RobotSystem(lw.load("satellite")), spec, start, omega=1.0)

    def functions(point):
        return np.vstack(optimizer._evaluate(point))

    point = optimizer.point
    differenced = np.transpose([(functions(point + h) - functions(point - h))[:, 0] / 2e-6 for h in 1e-6 * np.eye(16)])
    assert functions(point)[:, 1:] == pytest.approx(differenced, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("speed_limit", [0.55, 10])
def test_a_gait_in_modes_keeps_each_joint_within_its_limits(speed_limit):
    keys = {"parameters.links": 6, "parameters.curvature_limit": 3.6, "controller.speed_limit": speed_limit}
    small = {"controller.cos": [[0.3, 0]], "controller.sin": [[0, 0.3]]}
    best = lw.optimize(lw.load("serpenoid-swimmer", keys | small), "distance", 2)
    run = lw.predict(lw.load(best.scenario, {"theory.inertia": False}))
    peaks = np.abs([run.positions, run.speeds]).max(axis=(1, 2)) / [0.6, speed_limit]
    assert best.scenario.settings.controller["modes"]["kind"] == "serpenoid"
    assert 0.99 < peaks.max() <= 1
    assert peaks.argmax() == (speed_limit < 1)
    assert np.hypot(*run.planar[-1, :2]) == pytest.approx(best.objective, rel=1e-6)


@pytest.mark.slow
def test_a_gait_in_sand_is_optimised_for_the_true_motion():
    scenario = lw.load("sand-swimmer")
    best = lw.optimize(scenario, "distance", 1)
    velocity = lw.reduce(scenario).velocity
    own, found = (integrate_gait(SE2, velocity, each.drive.gait, 1e-5) for each in (scenario, best.scenario))
    assert np.hypot(*found[:2]) == pytest.approx(best.objective, rel=3e-3)
    assert abs(found[2]) < 3e-3
    assert best.objective > 2 * np.hypot(*own[:2])


@pytest.mark.parametrize("unit", [1.0, 1e-6])
def test_didos_problem_as_a_supplied_connection_gives_a_circle(unit):
    """The body moves by the area that the gait encloses, so the best for its length is the largest circle."""
    model = lw.Connection(lambda r: [[0, -r[0] / unit], [0, 0], [0, 0]], joints=["a", "b"], limits=[[-unit, unit]] * 2)
    best = lw.optimize(model, "efficiency", 1)
    a, b = np.linalg.svd(best.model.gait["cos"] + best.model.gait["sin"], compute_uv=False) / unit
    assert 0.249 < best.objective < 0.25  # the search keeps a margin of about 0.1 % to the limits
    perimeter = 4 * a * ellipe(1 - (b / a) ** 2)
    assert best.objective == pytest.approx((np.pi * a * b / perimeter) ** 2, rel=1e-6)
    assert np.abs(best.displacement) == pytest.approx([np.pi * a * b * unit, 0, 0], rel=1e-6)


@pytest.mark.slow
def test_the_optimum_of_a_robots_connection_given_as_functions_turns_the_robot():
    scenario = lw.load("falling-cat")
    cat = lw.reduce(scenario)
    limits = [(joint.lower, joint.upper) for joint in scenario.robot.moving if joint.name in cat.joints]
    gait = scenario.settings.controller
    model = lw.Connection(
        lambda r: cat.connection(r)[3:], cat.metric, joints=cat.joints, group="SO(3)", limits=limits, gait=gait
    )
    best = lw.optimize(model, "attitude", 2, attitude=[2, 0, 0])
    assert best.displacement == pytest.approx([2, 0, 0], abs=1e-6)
    run = lw.predict(lw.load(scenario, {"controller": best.model.gait}))
    assert (final_attitude(run) * Rotation.from_rotvec([np.pi + 2, 0, 0]).inv()).magnitude() < 1e-6
    assert measure_objective("attitude", cat, run) == pytest.approx(best.objective, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "keys", "arguments", "cause"),
    [
        ("falling-cat", {}, {}, "no gait moves the centre of mass"),
        ("falling-cat", {}, {"objective": "attitude", "attitude": [np.pi, 0, 1]}, "no gait that reaches the attitude"),
        ("satellite", {}, {"objective": "attitude"}, "starts upright already"),
        ("satellite", {}, {"objective": "rotation", "attitude": [1, 0, 0]}, 'is for the objective "attitude"'),
        ("satellite", {}, {"objective": "attitude", "attitude": [1, np.nan, 0]}, "give the roll, pitch and yaw"),
        ("floating-snake", {}, {"objective": "attitude", "attitude": [1, 0, 0]}, "can only change its yaw"),
        ("helical-swimmer", {}, {}, "one joint that goes back and forth"),
        ("purcell-swimmer", {"world.gravity": [0, 0, -9.8]}, {}, r"world.gravity = \[0, 0, 0\]"),
        ("sand-swimmer", {}, {"free": {"across": (1, 3)}}, "only omega can be free"),
        ("n-link-snake-scales", {}, {}, "set theory.inertia = false"),
    ],
)
def test_what_has_no_optimum_says_why(name, keys, arguments, cause):
    with pytest.raises(lw.LinkwrightError, match=cause):
        lw.optimize(lw.load(name, keys), **arguments)


def test_a_search_for_efficiency_that_shrinks_to_nothing_starts_again_from_the_longest_stride():
    slopes = np.random.default_rng(12).normal(size=(3, 3))
    model = lw.Connection(
        lambda r: np.outer(r[0] * (slopes @ [1, *r]), [0, 1]), joints=["a", "b"], limits=[[-1, 1], [-1, 1]]
    )
    x, y, turn = lw.optimize(model, "efficiency", 1).displacement
    assert np.hypot(x, y) > 0.5
    assert abs(turn) < 1e-6
