"""`analyze`, `optimize` and `fit` on rolling wheels, against closed forms and the full equations."""

import numpy as np
import pytest
import upright_robots as robots
from numpy.testing import assert_allclose

import linkwright as lw
from linkwright.core.groups import SE2

RADIUS, WHEELBASE = 0.08, 0.5
CAR = {"parameters.trailer": False}


def moved(run):
    return SE2.compose(SE2.inverse(run.planar[0]), run.planar[-1])


def fourier(joints, **terms):
    return {
        "controller": {"kind": "fourier", "joints": joints, **terms},
        "duration": 2 * np.pi,
        "engine.time_step": 0.01,
    }


def test_a_car_parks_along_its_second_bracket():
    analysis = lw.analyze(lw.predict(lw.load("car-with-trailer", {"duration": 0.5})))
    geometry = analysis.values["geometry"]
    assert (geometry["shape"], geometry["held"]) == (["steer", "drive"], {"hitch": 0.0})
    assert_allclose(geometry["brackets"]["[steer, drive]"], [0, 0, RADIUS / WHEELBASE], atol=1e-15)
    assert_allclose(geometry["brackets"]["[drive, [steer, drive]]"], [0, -(RADIUS**2) / WHEELBASE, 0], atol=1e-15)

    parking = geometry["parking"]
    assert parking["bracket"] == "[drive, [steer, drive]]"
    a, b = parking["amplitudes"]["steer"], parking["amplitudes"]["drive"]
    gait = fourier(["steer", "drive"], offset=[0, b], cos=[[0, -b]], sin=[[0, 0], [a, 0]])
    run = lw.predict(lw.load("car-with-trailer", gait | {"start.rpy": [0, 0, 2.0]}))
    assert_allclose(moved(run), parking["exact"], atol=1e-9)
    assert_allclose(moved(run), parking["estimate"], rtol=a**2 / 2, atol=1e-9)  # the next term is of that order


def test_a_differential_drive_parks_along_its_first_bracket():
    gait = fourier(["left", "right"], cos=[[0.1, 0]], sin=[[0, 0.1]])
    run = lw.predict(lw.load("differential-drive", gait))
    geometry = lw.analyze(run).values["geometry"]
    assert geometry["parking"]["bracket"] == "[left, right]"
    assert_allclose(geometry["displacement"]["exact"], moved(run), atol=1e-10)
    assert_allclose(geometry["displacement"]["curvature_root"], [0, -np.pi * 0.1**2 * 0.05**2 / 0.3, 0], atol=1e-15)


def test_the_brackets_allow_for_a_hitch_on_which_the_connection_depends(shop):
    """With the trailer as the root, the estimate must still converge on the exact motion of a small loop."""
    hitch = shop.joint("hitch", "trailer", "body", xyz=(0.7, 0, 0))
    parts = [robots.body(shop, "trailer"), *robots.axle(shop, "trailer", prefix="trailer_"), hitch, *robots.car(shop)]
    size = 0.01
    gait = fourier(["steer", "drive"], offset=[0.4, 0], cos=[[size, 0]], sin=[[0, size]])
    scenario = shop.load(parts, gait | {"start.joints": {"hitch": 0.5}})
    reduction = lw.reduce(scenario)
    with pytest.raises(lw.InputError, match="depends on the position of hitch"):
        reduction.curvature([0.4, 0.0])
    run = lw.predict(scenario)
    estimate = np.pi * size**2 * reduction.curvature([0.4, 0.0, 0.5]).total[:, 0, 1]
    assert_allclose(moved(run), estimate, atol=size * np.abs(estimate).max())
    assert "displacement" not in lw.analyze(run).values["geometry"]


def test_the_report_on_a_bicycle_says_why_it_has_no_geometry():
    run = lw.predict(lw.load("bicycle", {"duration": 0.1}))
    assert "lean or tip over" in lw.analyze(run).values["geometry"]["reason"]


@pytest.mark.slow
def test_the_figures_of_a_car_are_drawn():
    figures = lw.analyze(lw.predict(lw.load("car-with-trailer", {"duration": 2.0}))).figures
    assert "hitch = 0" in figures["metric"].get_suptitle()
    assert {"connection", "curvature", "parking"} <= set(figures)


def test_the_best_parking_gait_moves_a_car_sideways_within_its_steering_limit():
    best = lw.optimize(lw.load("car-with-trailer", CAR | {"start.rpy": [0, 0, 1.0]}), "sideways", 2)
    run = lw.predict(best.scenario)
    assert_allclose(np.abs(moved(run)), [0, best.objective, 0], atol=1e-7)
    assert 1.19 < np.abs(run.joint("steer")).max() <= 1.2
    assert np.ptp(run.joint("drive")) <= 2 * 2.5
    assert np.abs(run.velocity[0]).max() < 1e-9
    eight = fourier(["steer", "drive"], cos=[[0, -2.5]], sin=[[0, 0], [1.2, 0]])
    assert best.objective >= 0.999 * moved(lw.predict(lw.load("car-with-trailer", CAR | eight)))[1] > 0.05


def test_the_hitch_is_followed_from_its_start_and_kept_within_its_limits(shop):
    limit = '<limit lower="-0.3" upper="0.3" effort="0" velocity="0"/>'
    parts = robots.car(shop) + robots.trailer(shop, kind="revolute", extra=limit)
    settings = robots.sine(["steer", "drive"], [0.3, 1.0]) | {"start.joints": {"hitch": 0.2}}
    best = lw.optimize(shop.load(parts, settings), "rotation", 1)
    run = lw.predict(best.scenario)
    assert run.joint("hitch")[0] == 0.2
    assert 0.29 < np.abs(run.joint("hitch")).max() <= 0.3
    assert abs(moved(run)[2]) == pytest.approx(best.objective, rel=1e-7)


@pytest.mark.slow
def test_the_efficiency_counts_the_trailer_and_the_engine_confirms_it():
    result = lw.optimize(lw.load("car-with-trailer", {"start.joints": {"hitch": 0.8}}), "efficiency", 2).as_dict()
    assert result["theory"] == pytest.approx(result["objective"], rel=1e-5)
    assert result["confirmed"]
    assert set(result["trailing"]) == {"hitch"}


def test_what_no_closed_gait_of_two_wheels_can_do_is_refused():
    drive = lw.load("differential-drive")
    with pytest.raises(lw.SimulationError, match="returns every driven wheel to its starting angle"):
        lw.optimize(drive, "rotation", 2)
    with pytest.raises(lw.InputError, match="order: is 1"):
        lw.optimize(drive, "sideways", 1)


def test_a_velocity_gait_has_a_displacement_only_if_it_closes():
    def geometry(mean_speed):
        controller = {"kind": "sine", "joints": ["drive", "steer"], "drive": ["velocity", "prescribed"]}
        controller |= {"amplitude": [1.0, 0.4], "offset": [mean_speed, 0]}
        run = lw.predict(lw.load("car-with-trailer", CAR | fourier([]) | {"controller": controller}))
        return lw.analyze(run).values["geometry"], moved(run)

    closed, motion = geometry(0.0)
    assert_allclose(closed["displacement"]["exact"], motion, atol=1e-9)
    assert "displacement" not in geometry(2.0)[0]


def longer_car(**terms):
    """A run of a car whose wheelbase is 0.6 m."""
    gait = fourier(["steer", "drive"], **terms)
    return lw.predict(lw.load("car-with-trailer", CAR | gait | {"parameters.wheelbase": 0.6}))


def test_a_cars_connection_is_learned_in_its_free_joints():
    waves = np.zeros((9, 2))
    waves[8, 0], waves[3, 1] = 0.4, 3.0  # a Lissajous figure, which crosses the shapes in many directions
    learned = lw.fit(lw.load("car-with-trailer", CAR), longer_car(sin=waves.tolist()))
    expected = RADIUS * np.array([[0, np.cos(0.2)], [0, 0], [0, np.sin(0.2) / 0.6]])
    assert_allclose(-learned.connection([0.2, 0.0]), expected, atol=0.01 * RADIUS)


@pytest.mark.slow
def test_a_cars_wheelbase_is_fitted_without_a_controller():
    run = longer_car(omega=2.0, cos=[[0.4, -3]], sin=[[0.3, 0]])
    result = lw.fit(lw.load("car-with-trailer", CAR | {"controller": None}), run, ["wheelbase"])
    assert result.parameters["wheelbase"] == pytest.approx(0.6, abs=1e-4)


def test_parking_is_across_the_wheels_wherever_the_root_points(shop):
    gait = fourier(["steer", "drive"], cos=[[0, -2.0]], sin=[[0, 0], [0.5, 0]]) | {"engine.time_step": 0.01}
    gait |= {"joints.steer.lower": -0.8, "joints.steer.upper": 0.8}
    mount = shop.joint("mount", "root", "body", "fixed").replace("<origin ", '<origin rpy="0 0 1.5" ')
    plain = lw.optimize(shop.load(robots.car(shop), gait), "sideways", 2)
    turned = lw.optimize(shop.load(['<link name="root"/>', mount, *robots.car(shop)], gait), "sideways", 2)
    across = plain.objective * np.array([np.sin(1.5), np.cos(1.5), 0])
    assert_allclose(np.abs(moved(lw.predict(turned.scenario))), across, atol=1e-6)
    assert turned.as_dict()["theory"] == pytest.approx(plain.objective, abs=1e-6)
