"""The reduction of robots on rolling wheels, against closed forms and against the full equations."""

import numpy as np
import pytest
import upright_robots as robots
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_simpson
from upright_robots import LEFT_RADIUS, LEFT_Y, RIGHT_RADIUS, RIGHT_Y, sine

import linkwright as lw
from linkwright.core.rotations import rotate

DAMPED = '<dynamics damping="0.002"/>'
STEERED = sine(["steer", "drive"], [0.7, 6.0])


def test_a_differential_drive_has_a_constant_connection_and_a_sideways_bracket():
    r, track, mass, wheel_mass = 0.05, 0.3, 3.0, 0.2
    drive = lw.reduce(lw.load("differential-drive"))
    assert (drive.joints, drive.dependent, drive.kind) == (("left", "right"), (), "principally kinematic")
    shapes = [[0.0, 0.0], [40.0, -3.0]]
    assert_allclose(-drive.connection(shapes), 2 * [[[r / 2, r / 2], [0, 0], [-r / track, r / track]]], atol=1e-15)
    curl, bracket, _ = drive.curvature(shapes)
    assert not curl.any()
    assert_allclose(bracket[..., 0, 1], 2 * [[0, -(r**2) / track, 0]], atol=1e-15)

    chassis = mass * (track**2 + (0.8 * track) ** 2) / 12 + mass * (track / 5) ** 2
    turning = (chassis + 2 * wheel_mass * (r**2 / 4 + track**2 / 4)) * (r / track) ** 2
    expected = (mass + 2 * wheel_mass) * r**2 / 4 + turning * np.array([[1, -1], [-1, 1]])
    assert_allclose(drive.metric([1.0, 2.0]), expected + wheel_mass * r**2 / 2 * np.eye(2), rtol=1e-13)


def test_unequal_wheels_off_the_centre_give_the_closed_form(shop):
    drive = lw.reduce(shop.load(robots.differential_drive(shop)))
    track = LEFT_Y - RIGHT_Y
    expected = np.array([[-RIGHT_Y * LEFT_RADIUS, LEFT_Y * RIGHT_RADIUS], [0, 0], [-LEFT_RADIUS, RIGHT_RADIUS]]) / track
    assert_allclose(-drive.connection([0.4, 1.0]), expected, atol=1e-15)
    sideways = -LEFT_RADIUS * RIGHT_RADIUS / track
    assert_allclose(drive.curvature([0.4, 1.0]).total[:, 0, 1], [0, sideways, 0], atol=1e-15)


@pytest.mark.parametrize("settings", [{"parameters.trailer": False}, {}, {"controller": None}])
def test_a_car_has_the_textbook_connection_with_or_without_its_trailer(settings):
    r, wheelbase, steer = 0.08, 0.5, 0.9
    car = lw.reduce(lw.load("car-with-trailer", settings))
    assert car.joints == ("steer", "drive")
    cos, sin = np.cos(steer), np.sin(steer)
    assert_allclose(-car.connection([steer, 7.0]), [[0, r * cos], [0, 0], [0, r * sin / wheelbase]], atol=1e-15)
    assert_allclose(car.curvature([steer, 7.0]).total[:, 0, 1], [-r * sin, 0, r * cos / wheelbase], atol=1e-15)


def test_what_depends_on_the_hitch_asks_for_it():
    car = lw.reduce(lw.load("car-with-trailer"))
    assert car.trailing == ("hitch",)
    for evaluate in (car.metric, lambda shape: car.torque(shape, [1, 1], [0, 0], [])):
        with pytest.raises(
            lw.InputError, match="depends on the position of hitch; give 3 entries: steer, drive, hitch"
        ):
            evaluate([0.3, 0.0])
    steer, hitch = 0.3, -0.6
    speed, yaw_rate = 0.08 * np.cos(steer), 0.08 * np.sin(steer) / 0.5
    expected = -(speed * np.sin(hitch) + 0.12 * yaw_rate * np.cos(hitch)) / 0.6 - yaw_rate
    speeds = car.dependent_speeds([steer, 0.0, hitch], [0.0, 1.0])
    assert speeds[car.dependent.index("hitch")] == pytest.approx(expected, abs=1e-15)


def test_without_a_controller_the_drive_wheels_are_the_shape_and_not_the_caster(shop):
    drive = lw.reduce(shop.load(robots.on_swivel_caster(shop)))
    assert (drive.joints, drive.trailing) == (("left", "right"), ("swivel",))


def rolling_axles(shop):
    return lambda link, x: robots.axle(shop, link, x, prefix=link)


def skate(shop, link="body", x=0.0):
    return [shop.tag("wheel", link, (x, 0, 0.05 - robots.HEIGHT), track=0.3)]


# For each robot: its parts, its settings, its trailing joints, and its number of momenta.
CASES = {
    "tilted": lambda shop: (robots.tilted_drive(shop), sine(["left", "right"], [3, 5]), (), 0),
    "swivel caster": lambda shop: (robots.on_swivel_caster(shop), sine(["left", "right"], [3, 5]), ("swivel",), 0),
    "one driven wheel": lambda shop: (robots.differential_drive(shop), sine(["left"], [3]), (), 1),
    "ball and skate": lambda shop: (robots.car(shop, skate(shop), crown=robots.FRONT_RADIUS), STEERED, (), 0),
    "crown and trail": lambda shop: (robots.car(shop, crown=0.03, trail=0.04), STEERED, (), 0),
    "rear drive": lambda shop: (robots.car(shop), sine(["steer", "left"], [0.5, 6.0]), (), 0),
    "unbalanced and damped": lambda shop: (
        robots.car(shop, robots.axle(shop, "body", com=(0.01, 0.005, 0), extra=DAMPED)),
        STEERED,
        ("left", "right"),
        0,
    ),
    "trailer": lambda shop: (robots.car(shop) + robots.trailer(shop), STEERED, ("hitch",), 0),
    "coasting with a trailer": lambda shop: (
        robots.car(shop) + robots.trailer(shop),
        sine(["steer"], [0.7]) | {"start.velocity": [-0.6, 0.8, 0]},
        ("hitch",),
        1,
    ),
    "two-link snake": lambda shop: (robots.snake(shop, 2, rolling_axles(shop)), sine(["alpha1"], [0.8]), (), 1),
}


@pytest.mark.parametrize("name", CASES)
def test_the_reduction_gives_the_motion_torques_and_energy_of_the_full_equations(name, shop):
    parts, settings, trailing, momenta = CASES[name](shop)
    scenario = shop.load(parts, settings)
    reduction = lw.reduce(scenario)
    assert (set(reduction.joints), reduction.trailing) == (set(scenario.drive.joints), trailing)
    assert reduction.momenta == momenta
    run = lw.predict(scenario)

    def columns(names):
        return [run.joints.index(name) for name in names]

    shape = run.positions[:, columns(reduction.joints + trailing)]
    speed = run.speeds[:, columns(reduction.joints)]
    acceleration = -(2.0**2) * shape[:, : len(reduction.joints)]
    p = reduction.momentum(run)
    body_velocity = rotate(reduction.gamma(shape), p) - rotate(reduction.connection(shape), speed)
    assert_allclose(body_velocity, reduction.body_velocity(run), atol=1e-8)
    dependent_speeds = run.speeds[:, columns(reduction.dependent)]
    assert_allclose(reduction.dependent_speeds(shape, speed, p), dependent_speeds, atol=1e-7)
    efforts = run.efforts[:, columns(reduction.joints)]
    assert_allclose(reduction.torque(shape, speed, acceleration, p), efforts, atol=1e-8)

    if momenta:
        sigma = reduction.sigma(shape)
        forms = [(0.5 * speed, sigma.rr, speed), (p, sigma.pr, speed), (0.5 * p, sigma.pp, p)]
        rate = sum(np.einsum("tj,tijk,tk->ti", *factors) for factors in forms)
        assert np.ptp(p) > 1e-3
        assert_allclose(p[0] + cumulative_simpson(rate, x=run.time, axis=0, initial=0), p, atol=1e-8)
    elif "damped" not in name:
        energy = np.vecdot(speed, rotate(reduction.metric(shape), speed)) / 2
        work = cumulative_simpson(np.vecdot(efforts, speed), x=run.time, initial=0)
        assert_allclose(energy - energy[0], work, atol=1e-8)


def test_the_tilted_robot_of_those_cases_is_tilted(shop):
    assert abs(shop.load(robots.tilted_drive(shop)).plant.tilt[1]) > 0.1


@pytest.mark.parametrize("links", [2, 3])
def test_a_snake_on_light_wheels_reduces_as_on_skates(links, shop):
    joints = [f"alpha{k}" for k in range(1, links)]
    settings = sine(joints, [0.3] * len(joints), [0.8, -0.7][: len(joints)])
    on_skates = lw.reduce(shop.load(robots.snake(shop, links, lambda link, x: skate(shop, link, x)), settings))
    light = robots.snake(shop, links, lambda link, x: robots.axle(shop, link, x, prefix=link, mass=1e-7))
    on_wheels = lw.reduce(shop.load(light, settings))
    assert (on_wheels.joints, on_wheels.kind) == (on_skates.joints, on_skates.kind)
    shape = [0.6, -0.9][: len(joints)]
    for method in ("connection", "directions", "gamma", "metric", "regularity"):
        assert_allclose(getattr(on_wheels, method)(shape), getattr(on_skates, method)(shape), rtol=1e-5, atol=1e-12)


def test_a_snakeboard_gains_the_spin_inertia_of_its_wheels(shop):
    """The board turns about a fixed centre, so the rotor's reaction is shared out by the inertia about that centre."""
    half, steer, radius, wheel_mass, half_track = 0.5, 0.4, 0.05, 0.3, 0.1
    parts = [shop.link("board", 3.0, (0.2, 0.2, 0.3)), shop.link("rotor", 1.0), shop.joint("psi", "board", "rotor")]
    for name, x in (("front", half), ("rear", -half)):
        parts += [shop.link(name, 0.1, (0.01,) * 3), shop.joint(f"{name}_steer", "board", name, xyz=(x, 0, 0))]
        for side, y in (("left", half_track), ("right", -half_track)):
            parts += robots.wheel(shop, f"{name}_{side}", name, (0, y), radius, wheel_mass)
    board = lw.reduce(shop.load(parts, sine(["psi", "front_steer", "rear_steer"], [1, 0.1, 0.1], [0, steer, -steer])))
    assert (board.joints, board.kind) == (("psi", "front_steer", "rear_steer"), "mixed")

    to_board, to_axle = half / np.tan(steer), half / np.sin(steer)
    wheels = wheel_mass * (1.5 * 4 * (to_axle**2 + half_track**2) + radius**2)
    inertia = 4.0 * to_board**2 + 0.3 + 0.1 + 2 * (0.1 * to_axle**2 + 0.01) + wheels
    expected = -0.1 / inertia * np.array([to_board, 0, 1])
    assert_allclose(-board.connection([0.0, steer, -steer])[:, 0], expected, atol=1e-14)


def test_a_second_driven_wheel_of_a_car_is_dependent_and_has_no_torque_of_its_own(shop):
    torques = {"kind": "step", "drive": "torque", "joints": ["steer", "left", "right"], "target": [0, 0.1, 0.1]}
    car = lw.reduce(shop.load(robots.car(shop), {"controller": torques}))
    assert len(car.joints) == 2
    with pytest.raises(lw.TheoryError, match="does not decide their efforts; drive only steer"):
        car.torque([0.1, 0], [0, 1], [0, 0], [])


def parallel_steering(shop):
    left = robots.swivelling(shop, "steer", "body", (0.6, 0.2), "drive")
    right = robots.swivelling(shop, "follower", "body", (0.6, -0.1), "idler", extra='<mimic joint="steer"/>')
    return [robots.body(shop), *left, *right, *robots.axle(shop, "body")]


def four_fixed_wheels(shop):
    return [robots.body(shop), *robots.axle(shop, "body"), *robots.axle(shop, "body", 0.5, "front_")]


@pytest.mark.parametrize(
    ("parts", "settings", "reason"),
    [
        (parallel_steering, sine(["steer", "drive"], [0.0, 1.0]), "Ackermann"),
        (parallel_steering, {}, "Ackermann"),
        (four_fixed_wheels, sine(["left", "right"], [1.0, 2.0]), "skid steering"),
        (four_fixed_wheels, {}, "skid steering"),
        (lambda shop: [robots.body(shop), *robots.axle(shop, "body")], {}, "lean or tip over"),
        (
            lambda shop: robots.snake(shop, 4, rolling_axles(shop)),
            sine(["alpha1", "alpha2", "alpha3"], [0.1] * 3),
            "passive",
        ),
    ],
)
def test_a_robot_that_must_slip_or_can_fall_is_refused_with_the_reason(parts, settings, reason, shop):
    with pytest.raises(lw.TheoryError, match=reason):
        lw.reduce(shop.load(parts(shop), settings))


@pytest.mark.parametrize("name", ["bicycle", "rolling-disc"])
def test_a_leaning_wheel_is_refused(name):
    with pytest.raises(lw.TheoryError, match="lean or tip over"):
        lw.reduce(lw.load(name))


def test_a_car_without_a_reduction_is_still_predicted(shop):
    run = lw.predict(shop.load(parallel_steering(shop), sine(["steer", "drive"], [0.0, 1.0])))
    distance = robots.FRONT_RADIUS * (np.sin(2.0 + 1.1) - np.sin(1.1))
    assert_allclose(run.planar[-1] - run.planar[0], [distance * np.cos(2.2), distance * np.sin(2.2), 0], atol=1e-8)
