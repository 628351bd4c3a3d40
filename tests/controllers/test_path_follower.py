"""The path follower, on robots whose frames, axes and wheels are all different."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.gym import Env
from linkwright.viewer.sources import Live

ARRIVAL = "the last waypoint was reached"
LOCK = '<limit lower="-0.6" upper="0.6"/>'
WHEELBASE, KINGPINS = 0.4, 0.24


def wheel(shop, name, parent, xyz, radius=0.05, axis=(0, 1, 0), extra=""):
    return [
        shop.link(f"{name}_wheel", 0.2, (2e-4, 2e-4, 2e-4)),
        shop.joint(name, parent, f"{name}_wheel", xyz=xyz, axis=axis, extra=extra),
        shop.tag("rolling", f"{name}_wheel", radius=radius),
    ]


def swivel(shop, name, xyz, axis=(0, 0, 1), extra=""):
    kind = "revolute" if "lower" in extra else "continuous"
    return [
        shop.link(f"{name}_fork", 0.1, (1e-4,) * 3),
        shop.joint(name, "body", f"{name}_fork", kind, xyz, axis, extra),
    ]


def body(shop, com=(0.15, 0.02, 0.0)):
    """The link "body" has its origin above the middle of the unsteered axle, whose wheels are unequal."""
    return [
        shop.link("body", 3.0, (0.03, 0.05, 0.06), com),
        *wheel(shop, "left", "body", (0, 0.15, 0)),
        *wheel(shop, "right", "body", (0, -0.15, 0.02), radius=0.07, axis=(0, -1, 0)),
    ]


def cart(shop):
    """Differential steering, with a real caster: a wheel that trails behind a swivel."""
    return [*body(shop), *swivel(shop, "swivel", (0.4, 0, 0)), *wheel(shop, "roller", "swivel_fork", (-0.04, 0, 0))]


def car(shop, right_steering=LOCK, left_steering=LOCK, trail=0.0):
    """Two steered wheels that stand 3 cm outside their kingpins, of which the right one points down."""
    return [
        *body(shop),
        *swivel(shop, "steer_left", (WHEELBASE, KINGPINS / 2, 0), extra=left_steering),
        *swivel(shop, "steer_right", (WHEELBASE, -KINGPINS / 2, 0), (0, 0, -1), right_steering),
        *wheel(shop, "front_left", "steer_left_fork", (-trail, 0.03, 0), axis=(0, -1, 0)),
        *wheel(shop, "front_right", "steer_right_fork", (-trail, -0.03, 0)),
    ]


def following(waypoints, duration=6.0, **keys):
    controller = {"kind": "path", "waypoints": waypoints, "speed": 1.0, "rate": 50} | keys
    return {"controller": controller, "duration": duration, "engine.time_step": 0.005}


def axle_path(run):
    return run.posture.point(run.robot, "body" if "body" in run.robot.link_names else "chassis", (0, 0, 0))[:, :2]


def assert_stops_at(run, point, within=0.01):
    assert np.hypot(*(axle_path(run)[-1] - point)) < within
    assert np.abs(run.velocity[-1]).max() < 5e-3
    assert ARRIVAL in [event.name for event in run.events]


@pytest.mark.parametrize("parts", [cart, car])
def test_the_route_is_the_same_whatever_the_root_frame_and_heading(shop, parts):
    waypoints = np.array([[1.2, 0.0], [2.2, 0.8]])
    plain = lw.simulate(shop.load(parts(shop), following(waypoints)))
    assert_stops_at(plain, waypoints[-1])
    assert [event.name for event in plain.events] == [ARRIVAL]

    mount, heading = Rotation.from_euler("xyz", [1.9, 0.4, -0.5]), Rotation.from_euler("z", 2.3)
    rpy = " ".join(map(str, mount.inv().as_euler("xyz")))
    root = (
        '<link name="root"/><joint name="mount" type="fixed"><parent link="root"/><child link="body"/>'
        f'<origin xyz="0.1 -0.2 0.3" rpy="{rpy}"/></joint>'
    )
    origin = (heading * mount).apply([0.1, -0.2, 0.3])[:2]
    turn = heading.as_matrix()[:2, :2]
    start = {"start.rpy": (heading * mount).as_euler("xyz")}
    turned = lw.simulate(shop.load([root, *parts(shop)], following(waypoints @ turn.T + origin) | start))
    assert_allclose((axle_path(turned) - origin) @ turn, axle_path(plain), atol=1e-4)


def test_two_steered_wheels_keep_to_the_ackermann_relation_to_third_order_in_the_period(shop):
    errors = []
    for rate in (100, 200):
        settings = following([[0.6, 0.0], [1.5, 1.0]], 0.6, rate=rate) | {"engine.time_step": 0.002}
        run = lw.simulate(shop.load(car(shop), settings))
        inner, outer = np.tan(run.joint("steer_left")), -np.tan(run.joint("steer_right"))
        assert inner.max() > 0.2
        # cot(outer) − cot(inner) = kingpin distance / wheelbase
        errors.append(np.abs(outer - inner / (1 + inner * KINGPINS / WHEELBASE)).max())
    assert run.scenario.drive.joints == ("steer_left", "front_left", "steer_right")
    assert errors[1] < errors[0] / 6 < 1e-6


@pytest.mark.parametrize("trail", [0.0, 0.01])
def test_four_driven_wheels_each_get_their_rolling_speed(shop, trail):
    """Steering at 1 rad/s moves a wheel by 30 mm/s through its scrub, and by 10 mm/s through its trail."""
    joints = ["front_right", "steer_right", "right", "left", "steer_left", "front_left"]
    settings = following([[0.3, 0.0], [1.5, 1.0]], 0.4, joints=joints, rate=200) | {"engine.time_step": 0.001}
    run = lw.simulate(shop.load(car(shop, trail=trail), settings))
    assert run.speeds[:, run.robot.joint_index("steer_left")].max() > 1
    assert np.abs(run.channels["rolling_slip"]).max() < 2e-3


@pytest.mark.slow
def test_a_mimic_steers_both_wheels_alike(shop):
    parallel = car(shop, '<mimic joint="steer_left" multiplier="-1"/>')
    scenario = shop.load(parallel, following([[1.2, 0.0], [2.2, 0.5]]) | {"engine.time_step": 0.01})
    assert scenario.drive.joints == ("steer_left", "front_left")
    assert_stops_at(lw.simulate(scenario), [2.2, 0.5], within=0.02)


@pytest.mark.slow
def test_a_car_loops_round_to_a_point_inside_its_tightest_turn_within_its_limits(shop):
    limits = '<limit lower="-0.6" upper="0.6" velocity="1.5"/>'
    run = lw.simulate(shop.load(car(shop, limits, limits), following([[0.1, -0.6]], 11.0)))
    assert_stops_at(run, [0.1, -0.6], within=0.06)
    assert 0.55 < np.abs(run.joint("steer_right")).max() < 0.6
    assert {event.kind for event in run.events} <= {"remark", "slip"}


def test_it_speeds_up_and_brakes_within_the_limit_in_reverse_too(shop):
    run = lw.simulate(shop.load(car(shop), following([[-3.0, 0.0]], 10.0, speed=-0.6, acceleration=0.5)))
    speed = run.velocity[:, 0]
    assert speed.min() == pytest.approx(-0.6, abs=1e-4)
    assert speed.max() < 1e-6
    assert 0.49 < np.abs(np.diff(speed) / np.diff(run.time)).max() <= 0.5
    assert_stops_at(run, [-3.0, 0.0], within=1e-3)


def test_it_takes_over_a_moving_car_with_noisy_late_sensors_and_weak_steering():
    keys = {"position_noise": 1e-3, "delay": 0.04, "joints": ["steer", "drive"], "effort_limit": [0.0015, 100]}
    start = {"start.velocity": [1.0, 0, 0], "engine.time_step": 0.01}
    run = lw.simulate(lw.load("car-with-trailer", following([[1.2, 0.0], [2.6, -0.8]], **keys) | start))
    assert run.velocity[:20, 0].min() > 0.9
    assert ("saturation", "steer") in [(event.kind, event.name) for event in run.events]
    assert_stops_at(run, [2.6, -0.8], within=0.02)


@pytest.mark.parametrize("scale", [0.02, 20])
def test_a_closed_path_that_starts_behind_is_followed_at_any_scale(scale):
    sizes = {"parameters.radius": 0.05 * scale, "parameters.track": 0.3 * scale, "world.gravity": [0, 0, -9.81 * scale]}
    corners = scale * np.array([[-1.0, 0.0], [-1.0, 1.0], [0.0, 1.0], [0.0, 0.0]])
    settings = following(corners, 15.0, speed=0.5 * scale, rate=25) | {"engine.time_step": 0.02}
    run = lw.simulate(lw.load("differential-drive", settings | sizes))
    nearest = np.linalg.norm(run.xyz[:, None, :2] - corners, axis=-1).min(axis=0)
    assert nearest.max() < 0.25 * scale
    assert np.hypot(*run.xyz[-1, :2]) < 2e-3 * scale
    assert [event.time > 8 for event in run.events] == [True]


def test_a_skid_steered_robot_turns_by_slipping(shop):
    front = [
        *wheel(shop, "front_left", "body", (0.2, 0.15, 0), extra='<mimic joint="left"/>'),
        *wheel(shop, "front_right", "body", (0.2, -0.15, 0)),
    ]
    run = lw.simulate(
        shop.load([*body(shop, (0.1, 0, 0)), *front], following([[1.5, 0.4]], 4.0) | {"engine.time_step": 0.02})
    )
    assert np.hypot(*(run.posture.point(run.robot, "body", (0.1, 0, 0))[-1, :2] - [1.5, 0.4])) < 0.1
    assert {"slip", "remark"} <= {event.kind for event in run.events}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["differential-drive", "car-with-trailer"])
def test_check_agrees_from_start_to_stop(name):
    result = lw.check(lw.load(name, following([[0.8, 0.0], [1.5, 0.5]], 4.0, rate=25) | {"engine.time_step": 0.001}))
    assert result.verdict == "agree"


def test_the_speed_can_be_tuned_and_gym_drives_the_same_joints():
    scenario = lw.load("car-with-trailer", following([[9.0, 0.0]], 3.0))
    live = Live(scenario)
    live.play(1.0)
    live.tune({"speed": 0.5})
    live.play(3.0)
    assert live.run.velocity[-1, 0] == pytest.approx(0.5, abs=1e-3)
    assert Env(scenario, action=["position", "velocity"]).joints == ("steer", "drive")


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("two-link-snake", {}, "needs wheels that joints spin; .* detect_wheels"),
        ("pendulum", {}, 'needs world.base = "free"'),
        ("bicycle", {}, "does not balance"),
        ("car-with-trailer", {"joints": ["steer", "drive", "hitch"]}, "'hitch' carries .* to drive steer, drive"),
        ("car-with-trailer", {"joints": ["drive"]}, "drives 'drive' but not 'steer'"),
        ("car-with-trailer", {"joints": ["steer"]}, "none of them spins a wheel"),
        ("differential-drive", {"joints": ["left"]}, "left cannot turn the robot"),
        ("differential-drive", {"speed": 0}, "speed: is 0"),
        ("differential-drive", {"speed_limit": 10}, "speed: the speed limit of joint 'left' allows 0.5 m/s"),
        ("differential-drive", {"rate": 5}, "rate: is too low .* at least 10,"),
        ("differential-drive", {"drive": "torque"}, "drive: .*velocity"),
    ],
)
def test_what_it_cannot_steer_is_refused_with_a_remedy(name, keys, message):
    with pytest.raises(lw.InputError, match=message):
        lw.load(name, following([[1.0, 0.0]], **keys))


def test_a_robot_on_one_axle_needs_a_skid_and_a_low_hub_is_none(shop):
    def with_ball_at(x):
        ball = [
            shop.link("ball", 0.1, shape='<sphere radius="0.045"/>'),
            shop.joint("weld", "body", "ball", "fixed", (x, 0, 0)),
        ]
        return shop.load([*body(shop), *ball], following([[1.0, 0.0]]))

    assert with_ball_at(0.3).drive.joints == ("left", "right")
    with pytest.raises(lw.InputError, match="does not balance"):
        with_ball_at(0.0)


def test_other_layouts_of_wheels_are_refused(shop):
    settings = following([[1.0, 0.0]])
    with pytest.raises(lw.InputError, match=r"'swivel' carries link 'roller_wheel', which trails"):
        shop.load(cart(shop), following([[1.0, 0.0]], joints=["left", "right", "swivel"]))
    with pytest.raises(lw.InputError, match="are not parallel"):
        shop.load([*body(shop), *wheel(shop, "across", "body", (0.4, 0, 0), axis=(1, 0, 0))], settings)
    with pytest.raises(lw.InputError, match="do not let the robot turn both ways"):
        shop.load(car(shop, '<limit lower="0" upper="0.6"/>'), settings)
    swerve = [shop.link("body")]
    for name, xyz in {"a": (0.3, 0, 0), "b": (-0.2, 0.2, 0), "c": (-0.2, -0.2, 0)}.items():
        swerve += [*swivel(shop, name, xyz), *wheel(shop, f"{name}_spin", f"{name}_fork", (0, 0, 0))]
    with pytest.raises(lw.InputError, match="every wheel swivels"):
        shop.load(swerve, settings)


def test_another_listed_joint_is_held_still(shop):
    arm = [shop.link("arm", 0.3, (1e-3,) * 3, (0.1, 0, 0)), shop.joint("lift", "body", "arm", axis=(0, 1, 0))]
    settings = following([[1.0, 0.5]], 0.5, joints=["lift", "left", "right"]) | {"start.joints.lift": -0.4}
    run = lw.simulate(shop.load([*cart(shop), *arm], settings))
    assert run.xyz[-1, 0] > 0.02
    assert_allclose(run.joint("lift"), -0.4, atol=1e-9)
