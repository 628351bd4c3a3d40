"""Sensors against closed forms, and their noise, rates and delays."""

from math import pi

import numpy as np
import pytest
from engines import in_every_engine
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import linkwright as lw

pytestmark = in_every_engine

G = 9.81
NOISY = {"kind": "imu", "gyro_noise": 0.1, "accel_noise": 0.5}


def pendulum_imu(times, length, gyration, amplitude, xyz):
    """The reading at a point of a pendulum that turns about y, with its centre of mass `length` along −z."""
    stiffness = G * length / (length**2 + gyration**2)
    motion = solve_ivp(
        lambda _, y: [y[1], -stiffness * np.sin(y[0])], (0, times[-1]), [amplitude, 0], t_eval=times, rtol=1e-9
    )
    angle, speed = motion.y
    spin, spin_up = np.outer(speed, [0, 1, 0]), np.outer(-stiffness * np.sin(angle), [0, 1, 0])
    up = np.column_stack([-np.sin(angle), 0 * angle, np.cos(angle)])
    return spin, np.cross(spin_up, xyz) + np.cross(spin, np.cross(spin, xyz)) + G * up


@pytest.mark.parametrize(("heading", "size", "mass"), [(0, 1, 1), (pi / 4, 0.5, 0.01), (2.2, 20, 5000)])
def test_an_imu_on_a_pendulum_matches_the_closed_form(shop, heading, size, mass):
    xyz, rpy = size * np.array([0.1, 0.2, -0.7]), [0.4, -0.9, 2.0]
    parts = [
        '<link name="world"/>',
        shop.link("bob", mass, mass * size**2 * np.array([0.03, 0.02, 0.04]), (0, 0, -0.5 * size), (pi / 2, 0, 0)),
        shop.joint("swing", "world", "bob", axis=(0, 1, 0)),
    ]
    keys = {"start.rpy": [0, 0, heading], "start.joints.swing": 2.0, "duration": 1.2 * size**0.5}
    keys |= {
        "engine.time_step": 1e-3 * size**0.5,
        "sensors.imu": {"kind": "imu", "link": "bob", "xyz": xyz, "rpy": rpy},
    }
    run = lw.simulate(shop.load(parts, keys))
    reading = run.channels["sensors.imu"]
    to_link = Rotation.from_euler("xyz", rpy)
    exact = pendulum_imu(run.time, 0.5 * size, 0.2 * size, 2.0, xyz)
    for measured, expected in zip((reading[:, :3], reading[:, 3:]), exact, strict=True):
        error = np.linalg.norm(to_link.apply(measured) - expected, axis=1)[1:]
        assert error.max() < 0.01 * np.linalg.norm(expected, axis=1).max()


def test_an_accelerometer_reads_gravity_when_held_and_nothing_in_free_fall(shop):
    keys = {"start.xyz": [0, 0, 0.15], "world.gravity": [0, 0, -4], "duration": 0.4}
    keys |= {"sensors.imu": {"kind": "imu", "rpy": [pi / 2, 0, 0]}}
    run = lw.simulate(shop.load([shop.link("box", shape='<box size="0.2 0.2 0.2"/>')], keys))
    force = run.channels["sensors.imu"][:, 3:]
    assert force[0] == pytest.approx([0, 4, 0])
    assert force[1:150] == pytest.approx(0, abs=1e-9)
    assert force[-1] == pytest.approx([0, 4, 0], abs=0.01)
    assert force[1:, 1].mean() == pytest.approx(4, rel=0.001)  # the impact makes up for the fall


def test_a_fast_rotor_feels_only_its_centripetal_force(shop):
    imu = {"kind": "imu", "link": "rotor", "xyz": [0.1, 0, 0], "rate": 70}
    run = lw.simulate(shop.rotor({"start.joint_speeds.j": 100, "duration": 0.05, "sensors.imu": imu}))
    assert run.channels["sensors.imu"][-1] == pytest.approx([0, 0, 100, -1000, 0, G], rel=0.003, abs=1e-6)


def test_noise_and_bias_have_the_size_given(shop):
    imu = NOISY | {"gyro_bias": [1, 2, 3], "accel_bias": [4, 5, 6]}
    joint = {"bias": 0.5, "noise": 0.2}
    sensors = {"imu": imu, "angle": {"kind": "encoder"} | joint, "effort": {"kind": "torque"} | joint}
    run = lw.simulate(shop.rotor({"sensors": sensors}))
    readings = np.hstack([run.channels[f"sensors.{name}"] for name in sensors])
    deviations = np.array([0.1] * 3 + [0.5] * 3 + [0.2] * 2)
    errors = (readings - [1, 2, 3, 4, 5, 6 + G, 0.5, 0.5]) / deviations
    assert errors.T @ errors / len(errors) == pytest.approx(np.eye(8), abs=0.15)  # 3.3 standard errors


def test_each_sensor_has_noise_of_its_own(shop):
    def reading(sensors):
        return lw.simulate(shop.rotor({"duration": 0.01, "sensors": sensors})).channels["sensors.a"]

    alone = reading({"a": NOISY})
    assert np.array_equal(alone, reading({"first": NOISY, "a": NOISY, "last": NOISY}))
    assert (alone != reading({"a": NOISY | {"seed": 1}})).all()


def test_an_encoder_counts_and_a_torque_sensor_reads_the_drive(shop):
    more = [shop.link("slider"), shop.joint("k", "base", "slider", "continuous")]
    controller = {"kind": "step", "joints": ["j", "k"], "drive": "torque", "target": [0.2, -0.4]}
    sensors = {
        "angles": {"kind": "encoder", "joints": ["k", "j"], "resolution": 0.03},
        "torques": {"kind": "torque", "joints": ["k", "j"]},
    }
    run = lw.simulate(shop.rotor({"controller": controller, "sensors": sensors, "duration": 0.5}, more=more))
    angles = run.channels["sensors.angles"]
    assert np.unique(angles[:, 1]) == pytest.approx(0.03 * np.arange(9))
    assert np.abs(angles - np.outer(run.time**2, [-2, 1])).max() < 0.015 + 0.0011  # half a count, and the step's error
    assert run.channels["sensors.torques"][[0, 1, -1]].tolist() == [[0, 0], [-0.4, 0.2], [-0.4, 0.2]]


def test_a_torque_sensor_reads_the_weight_that_a_prescribed_joint_holds():
    keys = {"controller": {"kind": "step", "target": [pi / 6]}, "start.joints": {}, "duration": 0.01}
    run = lw.simulate(lw.load("pendulum", keys | {"sensors.load.kind": "torque"}))
    assert run.channels["sensors.load"][-1] == pytest.approx([G / 2])


@pytest.mark.parametrize(
    ("timing", "sampled_at"),
    [
        ({}, range(13)),
        ({"delay": 0.003}, [0, 0, 0, *range(10)]),
        ({"rate": 200}, [0] * 5 + [5] * 5 + [10] * 3),
        ({"rate": 300}, [0, 0, 0, 0, 4, 4, 4, 7, 7, 7, 10, 10, 10]),
        ({"rate": 300, "delay": 0.0015}, [0, 0, 0, 0, 0, 0, 4, 4, 4, 7, 7, 7, 10]),
    ],
)
def test_samples_are_taken_and_reported_on_time(shop, timing, sampled_at):
    """The rotor turns at 1 rad/s, so its encoder is a clock."""
    keys = {"start.joint_speeds.j": 1, "duration": 0.012, "sensors.clock": {"kind": "encoder"} | timing}
    with lw.Simulator(shop.rotor(keys)) as simulator:
        states = [simulator.state]
        while not simulator.finished:
            simulator.step()
            states.append(simulator.state)
        channel = simulator.trajectory().channels["sensors.clock"]
    assert 1000 * channel[:, 0] == pytest.approx(list(sampled_at))
    assert np.array_equal([state.sensors["clock"] for state in states], channel)


def test_a_rate_holds_over_a_run_and_whatever_is_recorded(shop):
    scenario = shop.rotor({"sensors.a": NOISY | {"rate": 333}})
    channel = lw.simulate(scenario).channels["sensors.a"]
    assert len(np.unique(channel[:, 0])) == 334
    assert np.array_equal(
        lw.simulate(lw.load(scenario, {"engine.record_every": 50})).channels["sensors.a"], channel[::50]
    )


def test_a_controller_is_given_the_readings_with_its_own_delay_added(shop):
    def control(state):
        state.sensors["clock"][0] = 99  # which must not reach the run
        state.log("seen", state.sensors["clock"])
        return [0.0]

    controller = {"kind": "python", "function": control, "rate": 100, "delay": 0.01}
    keys = {"start.joint_speeds.j": 1, "duration": 0.045, "sensors.clock": {"kind": "encoder", "delay": 0.002}}
    scenario = shop.rotor(keys | {"controller": controller})
    assert lw.simulate(scenario).channels["seen"][::10, 0] == pytest.approx([0, 0, 0.008, 0.018, 0.028])
    with pytest.raises(lw.SimulationError, match="theory does not model `sensors`"):
        lw.predict(scenario)


def test_reset_restore_and_a_saved_run_repeat_the_readings(tmp_path):
    imu = NOISY | {"link": "bob", "rate": 300, "delay": 0.004}
    scenario = lw.load("pendulum", {"duration": 0.03, "sensors.imu": imu})
    lw.simulate(scenario).save(tmp_path / "run.npz")
    stored = lw.load_run(tmp_path / "run.npz")
    with lw.Simulator(stored.scenario) as simulator:
        for _ in range(11):
            simulator.step()
        snapshot = simulator.snapshot()
        for go_back in (lambda: None, lambda: simulator.restore(snapshot), simulator.reset):
            go_back()
            while not simulator.finished:
                simulator.step()
            assert np.array_equal(simulator.trajectory().channels["sensors.imu"], stored.channels["sensors.imu"])


def test_sensors_change_neither_the_motion_nor_the_verdict():
    plain = lw.load("two-link-snake", {"duration": 0.2})
    sensed = lw.load(plain, {"sensors": {"imu": NOISY, "angle": {"kind": "encoder", "rate": 90}}})
    assert np.array_equal(lw.simulate(sensed).xyz, lw.simulate(plain).xyz)
    assert lw.check(sensed).verdict == "agree"


def test_a_divergence_is_reported_with_the_readings_so_far(shop):
    sensors = {"imu": NOISY | {"link": "rotor"}, "angle": {"kind": "encoder", "resolution": 0.1}}
    sensors["beam"] = {"kind": "range", "link": "rotor"}
    controller = {"kind": "step", "drive": "torque", "target": [1e7]}
    with pytest.raises(lw.SimulationError, match="diverged") as raised:
        lw.simulate(shop.rotor({"sensors": sensors, "controller": controller, "duration": 0.1}))
    assert all(np.isfinite(raised.value.partial.channels[f"sensors.{name}"]).all() for name in sensors)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "sensors.s: needs a table with a kind"),
        ({"kind": "lidar"}, "unknown kind 'lidar'.*range"),
        ({"kind": "imu", "noise": 1}, "sensors.s: unknown key 'noise'.*gyro_noise"),
        ({"kind": "imu", "link": "bbo"}, "sensors.s.link: unknown link 'bbo'"),
        ({"kind": "imu", "delay": -1}, "sensors.s.delay: should be greater"),
        ({"kind": "imu", "rate": 2000}, "sensors.s.rate: 2000 Hz.*engine.time_step to 0.0005"),
        ({"kind": "encoder", "joints": ["knee"]}, "sensors.s.joints: unknown moving joint 'knee'"),
        ({"kind": "contact"}, "sensors.s.links: is required"),
        ({"kind": "contact", "links": ["bob"]}, "'bob' has no collision shape"),
        ({"kind": "contact", "links": ["bob"], "other": "floor"}, "sensors.s.other: unknown link or object"),
        ({"kind": "range", "rays": 9, "fov": 270}, "give radians"),
        ({"kind": "range", "fov": 1}, "set rays too"),
        ({"kind": "range", "rays": 2, "directions": [[1, 0, 0]]}, "both directions and a fan"),
        ({"kind": "range", "directions": [[0, 0, 0]]}, "sensors.s.directions.0: is zero"),
        ({"kind": "range", "rays": 10_001}, "sensors.s.rays: should be less"),
        ({"kind": "range", "rays": 10_000}, "sensors: would record 8,000 MB"),
    ],
)
def test_a_bad_sensor_is_refused_by_name(table, message):
    with pytest.raises(lw.InputError, match=message):
        lw.Simulator(lw.load("pendulum", {"sensors.s": table, "duration": 100}))


def test_the_names_and_the_number_of_sensors_are_limited():
    with pytest.raises(lw.InputError, match="got the name 'a/b'"):
        lw.load("pendulum", {"sensors": {"a/b": NOISY}})
    with pytest.raises(lw.InputError, match="past the limit of 200"):
        lw.load("pendulum", {"sensors": {f"s{number}": NOISY for number in range(201)}})
