"""A program written against release d02bc28: scenario keys, controllers, and the files of runs."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import linkwright as lw

EVERY_KEY = """
robot = "floating-snake"
description = "Thrown"
duration = 0.1
repair_inertia = false
parameters.mass = 2.0
world = { base = "free", ground = false, gravity = [0, 0, -1] }
loads = [{ link = "middle", xyz = [0.1, 0, 0], force = [6, 0, 0] }]
check = { tolerance = 0.01, extrapolate = false }
theory.inertia = true

[start]
xyz = [1, 2, 3]
rpy = [0, 0, 0.5]
velocity = [0.1, 0, 0]
angular_velocity = [0, 0, 0.2]
joints.alpha1 = 0.3
joint_speeds.alpha2 = 0.4
hold = []

[engine]
time_step = 0.002
record_every = 5
max_substeps = 2
iterations = 50
residual = 1e-10
parameters.mass = 2.0
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pendulum(controller, duration=0.4, gravity=0.0, **keys):
    """A run of 1 kg·m² on a hinge, at rest at 0."""
    keys = {"duration": duration, "start": None, "world.gravity": [0, 0, -gravity], "engine.time_step": 0.002} | keys
    return lw.simulate(lw.load("pendulum", keys | {"controller": controller}))


def swing_at(run, *times):
    return np.interp(times, run.time, run.joint("swing"))


def test_every_key():
    Path("thrown.toml").write_text(EVERY_KEY)
    scenario = lw.load("thrown.toml")
    run = lw.simulate(scenario)
    assert run.time == approx(np.linspace(0, 0.1, 11)) and scenario.robot.mass == approx(6)
    assert (run.xyz[0], run.rpy[0]) == (approx([1, 2, 3]), approx([0, 0, 0.5]))
    assert run.velocity[0] == approx([0.1, 0, 0], abs=1e-4) and run.angular_velocity[0] == approx([0, 0, 0.2], abs=1e-4)
    assert run.positions[0] == approx([0.3, 0]) and run.speeds[0] == approx([0, 0.4], abs=1e-4)
    assert np.polyfit(run.time, run.centre_of_mass, 2)[0] == approx([0.5, 0, -0.5], abs=0.01)
    result = lw.check(scenario)
    assert (result.verdict, result.as_dict()["tolerance"]) == ("agree", 0.01)


def test_settings_hold_the_defaults():
    Path("least.toml").write_text('robot = "chaplygin-sleigh"')
    settings = lw.load("least.toml").settings
    assert (settings.robot, settings.description, settings.duration) == ("chaplygin-sleigh", "", 1)
    assert not (settings.parameters or settings.repair_inertia or settings.loads or settings.controller)
    world, start, engine = settings.world, settings.start, settings.engine
    assert (world.base, world.ground, list(world.gravity)) == ("free", True, [0, 0, -9.81])
    assert list(start.xyz) == [0, 0] and not any([*start.rpy, *start.velocity, *start.angular_velocity])
    assert not (start.joints or start.joint_speeds or start.hold or engine.parameters)
    assert (engine.time_step, engine.record_every, engine.max_substeps) == (0.001, 1, 1)
    assert (engine.iterations, engine.residual) == (200, 1e-9)
    assert (settings.check.tolerance, settings.check.extrapolate, settings.theory.inertia) == (1e-6, True, None)


def test_overrides():
    keys = {"controller.omega": 2.0, "controller.amplitude.0": 0.5}
    snake = lw.load("two-link-snake", keys)
    assert (snake.settings.controller["omega"], list(snake.settings.controller["amplitude"])) == (2, [0.5])
    passive = lw.load(snake, {"controller": None, 'start.joints."alpha"': 0.5})
    assert not passive.settings.controller and passive.settings.start.joints == {"alpha": 0.5}


def test_held_joints_keep_their_place_while_loops_close():
    keys = {"start.joints": {"crank": 0.1, "coupler": 0.6, "rocker": 1.25}, "start.hold": ["rocker"]}
    assert lw.linkage(lw.load("four-bar", keys)).pose[2] == approx(1.25)


@pytest.mark.parametrize(
    ("gait", "signal"),
    [
        ({"kind": "step", "target": [0.3], "joints": ["swing"], "drive": "prescribed"}, lambda t: 0.3 + 0 * t),
        (
            {"kind": "sine", "amplitude": [0.3], "omega": 2, "phase": [0.5], "offset": [0.1]},
            lambda t: 0.1 + 0.3 * np.sin(2 * t + 0.5),
        ),
        (
            {"kind": "fourier", "cos": [[0.2]], "sin": [[0], [0.1]], "omega": 2, "offset": [0.1]},
            lambda t: 0.1 + 0.2 * np.cos(2 * t) + 0.1 * np.sin(4 * t),
        ),
        (
            {"kind": "waypoints", "points": [[0], [1]], "times": [0, 1], "repeat": False},
            lambda t: 10 * t**3 - 15 * t**4 + 6 * t**5,
        ),
        ({"kind": "spline", "points": [[0], [1]], "times": [0, 1]}, lambda t: 3 * t**2 - 2 * t**3),
    ],
    ids=["step", "sine", "fourier", "waypoints", "spline"],
)
def test_gaits(gait, signal):
    run = pendulum(gait)
    assert run.joint("swing") == approx(signal(run.time), abs=1e-4)


def test_wave():
    wave = {"kind": "wave", "amplitude": 0.3, "lag": 0.5, "omega": 2, "offset": 0.1}
    run = lw.simulate(lw.load("floating-snake", {"duration": 0.1, "controller": wave}))
    assert run.positions[-1] == approx(0.1 + 0.3 * np.sin([0.2, 0.2 - 0.5]), abs=1e-4)


def test_piecewise():
    slow = {"duration": np.pi / 10, "amplitude": [0.2], "omega": 10, "phase": [0], "offset": [0]}
    run = pendulum({"kind": "piecewise", "pieces": [slow, slow | {"omega": 30}], "blend": 0.02}, 0.5)
    assert swing_at(run, 0.1, 0.45) == approx(0.2 * np.sin([1, 13.5]), abs=1e-3)


@pytest.mark.parametrize("curve", [{"kind": "waypoints"}, {"kind": "spline", "degree": 5}])
def test_curves_that_repeat(curve):
    run = pendulum(curve | {"points": [[0], [0.1], [0]], "times": [0, 0.1, 0.2], "repeat": True})
    assert swing_at(run, 0.1, 0.2, 0.3) == approx([0.1, 0, 0.1], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("spline", "time (s);swing (deg)\n0;0\n0,2;5,73\n0,4;0\n"),
        ("waypoints", "# time [ms]\tswing_rad\n0\t0\n\n200\t0.1\n400\t0\n"),
        ("spline", "time_s,swing_deg\n0,0\n0.2,5.73\n0.4,0\n"),
        ("waypoints", "time,swing,other\n# a comment\n5,0,1\n5.2,0.1,1\n5.4,0,1\n"),
    ],
)
def test_a_gait_from_a_file(kind, text):
    Path("lift.csv").write_text(text)
    assert swing_at(pendulum({"kind": kind, "file": "lift.csv"}), 0.2) == approx([0.1], abs=1e-3)


@pytest.mark.parametrize(
    "header",
    ["t,x (m),y [cm],theta", "time,x_m,y_mm,yaw (rad)", "time (s),x,y,heading"],
)
def test_the_columns_of_measurements(header):
    time = np.linspace(0, 3, 61)
    still = np.zeros_like(time)
    rows = np.column_stack([time, still, still, still, 0.5 * np.sin(6 * time)])
    np.savetxt("still.csv", rows, delimiter=",", header=f"{header},alpha")
    assert lw.fit(lw.load("two-link-snake"), "still.csv").connection([0.1]) == approx(0, abs=1e-6)


def test_a_torque_and_its_limits():
    push = {"kind": "step", "target": [2], "drive": "torque"}
    assert pendulum(push).speeds[-1] == approx([0.8], abs=0.01)
    weak, slow = pendulum(push | {"effort_limit": 1}), pendulum(push | {"speed_limit": [0.5]})
    assert weak.speeds[-1] == approx([0.4], abs=0.01) and weak.events[0].kind == "saturation"
    assert slow.speeds[-1] == approx([0.5], abs=0.01) and slow.events[0].kind == "speed"


@pytest.mark.parametrize(
    "servo",
    [
        {"drive": "pid", "kp": 1200, "ki": 8000, "kd": [60]},
        {"drive": "pd-gravity", "kp": 400, "kd": 40},
        {"drive": "computed-torque", "kp": 400, "kd": 40},
        {"drive": "impedance", "stiffness": 400, "damping": 40},
    ],
    ids=lambda servo: servo["drive"],
)
def test_servos(servo):
    run = pendulum({"kind": "step", "target": [0.5], "rate": 500} | servo, 0.6, gravity=9.81)
    assert swing_at(run, 0, 0.6) == approx([0, 0.5], abs=0.005)


def test_sampling():
    def readings(**keys):
        seen = []

        def listen(state):
            seen.append([state.time, *state.positions, *state.speeds])
            return [1.0]

        pendulum({"kind": "python", "function": listen, "rate": 100} | keys, 0.2)
        return np.array(seen)

    exact, late = readings(), readings(delay=0.02)
    assert exact[:20, 0] == approx(np.arange(20) / 100) and late[2:, 1:] == approx(exact[:-2, 1:])
    noise = {"position_noise": 0.01, "speed_noise": 0.1}
    noisy = readings(**noise, seed=1)
    assert (noisy - exact).std(axis=0) == approx([0, 0.01, 0.1], rel=0.6)
    assert (readings(**noise, seed=1) == noisy).all() and (readings(**noise, seed=2) != noisy).any()


@pytest.mark.parametrize("name", ["push", "Push"])
def test_a_controller_in_a_file(name):
    source = (
        "def push(state, torque):\n    return [torque]\n\n"
        "class Push:\n    def __init__(self, torque):\n        self.torque = torque\n\n"
        "    def __call__(self, state):\n        return [self.torque]\n"
    )
    Path("mine.py").write_text(source)
    run = pendulum({"kind": "python", "function": f"mine.py:{name}", "parameters": {"torque": 2.0}}, 0.1)
    assert run.speeds[-1] == approx([0.2], abs=0.005)
    run.save("run.npz")
    Path("mine.py").unlink()
    assert list(json.loads(str(np.load("run.npz")["meta"]))["files"].values()) == [source]
    assert (lw.simulate(lw.load_run("run.npz").scenario).positions == run.positions).all()


def test_serpenoid():
    wave = {"kind": "serpenoid", "amplitude": 0.5, "lag": 1.0, "omega": 3.0, "offset": 0.0, "rate": 50}
    steering = {"waypoints": [[0, 0], [2, -2]], "tolerance": 0.6, "gain": 0.5, "max_offset": 0.2}
    run = lw.simulate(lw.load("n-link-snake", {"duration": 0.4, "controller": wave | steering}))
    assert [event.kind for event in run.events].count("remark") == 1
    assert run.speeds[0] == approx(0, abs=0.01) and 0 < abs(run.positions[-1]).max() < 0.7


def test_staged():
    staged = {"kind": "staged", "stages": [[0.3], [0.0]], "stage_time": 0.2, "pieces": 4}
    assert swing_at(pendulum(staged), 0.2, 0.4) == approx([0.3, 0], abs=0.02)


def test_a_run_file():
    run = lw.simulate(lw.load("two-link-snake", {"duration": 0.05, "parameters.friction": 1e-5}))
    run.save(path="run.npz")
    with np.load("run.npz", allow_pickle=False) as stored:
        for name in ("time", "xyz", "quaternion", "velocity", "angular_velocity", "positions", "speeds", "efforts"):
            assert (stored[name] == getattr(run, name)).all()
        assert (stored["wheel_force"].shape, stored["wheel_slip"].shape) == ((51, 2, 3), (51, 2))
        meta = json.loads(str(stored["meta"]))
    assert meta["format"] >= 1
    assert (meta["solver"], meta["name"], meta["joints"]) == ("engine", "two-link-snake", ["alpha"])
    assert meta["scenario"]["duration"] == 0.05 and float(meta["arguments"]["friction"]) == 1e-5
    assert "<robot" in meta["urdf"] and meta["engine_urdf"] is None and meta["files"] == {}
    assert meta["events"][0].items() >= {"time": run.events[0].time, "kind": "slip", "name": run.events[0].name}.items()
    assert {"linkwright", "pybullet", "casadi", "numpy", "scipy"} <= set(meta["versions"])
    assert (lw.simulate(lw.load_run(path="run.npz").scenario).xyz == run.xyz).all()

    run.save("run.csv")
    table = np.genfromtxt("run.csv", delimiter=",", skip_header=1)
    assert table[:, 0] == approx(run.time) and table[:, -1] == approx(run.joint("alpha"))


def test_an_impulse_in_the_theory():
    run = lw.predict(lw.load("two-link-snake-two-rate", {"duration": 3.3, "engine.time_step": 0.05}))
    assert next(event.time for event in run.events if event.kind == "impulse") == approx(np.pi)
