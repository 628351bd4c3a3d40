"""Linear models against published eigenvalues, closed forms, and the nonlinear equations."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

import linkwright as lw

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

G = 9.81
BALANCER = Path(lw.__file__).parent / "robots/builtin/balancer.xacro"
SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}


def moving(source, speed, yaw=0.0, **settings):
    start = {"rpy": [0, 0, yaw], "velocity": [speed * np.cos(yaw), speed * np.sin(yaw), 0], "angular_velocity": [0] * 3}
    return lw.load(source, {"start": start} | settings)


def nonzero(model):
    return model.eigenvalues[model.eigenvalues != 0]


def entry(model, row, column):
    return model.A[model.states.index(row), model.states.index(column)]


@pytest.mark.parametrize("yaw", [0.0, 2.3])
def test_the_bicycle_has_the_published_eigenvalues(yaw):
    model = lw.linearize(moving("bicycle", 5.0, yaw))
    positions = ("x", "y", "roll", "yaw", "rear", "steer", "front")
    assert model.states == (*positions, "forward_speed", "roll_rate", "steer_rate")
    assert model.inputs == ("rear", "steer", "front")
    assert model.steady and not model.trim.any()
    weave = -0.775341882196 + 4.464867713788j
    assert_allclose(nonzero(model), [-0.322866429004, weave, weave.conjugate(), -14.078389692798], rtol=0, atol=1e-11)
    at_rest = [5.53094371765393, 3.13164324790656, -3.13164324790656, -5.53094371765393]
    assert_allclose(nonzero(lw.linearize(moving("bicycle", 0.0, yaw))), at_rest, rtol=0, atol=1e-11)


@pytest.mark.parametrize(("speed", "is_stable_above"), [(4.29238253634111, True), (6.02426201538837, False)])
def test_the_bicycle_changes_stability_at_the_published_speeds(speed, is_stable_above):
    below, above = (lw.linearize(moving("bicycle", speed + step)).eigenvalues.real.max() for step in (-1e-9, 1e-9))
    assert (below > 0, above > 0) == (is_stable_above, not is_stable_above)


def disc(shop, axle, centre=(0, 0, 0), radius=0.4, mass=3.0):
    moments = mass * radius**2 / 4 * (1 + np.abs(axle))
    return shop.load([shop.link("disc", mass, moments, centre), shop.tag("rolling", "disc", centre, radius, axis=axle)])


def rolling(scenario, axle, centre=(0, 0, 0), radius=0.4, *, spin, lean=0.0, turn=0.0, yaw=0.0, lean_rate=0.0):
    """A disc with these Euler angles and rates, whose contact point stands still."""
    leaning = Rotation.from_euler("ZX", [yaw, lean])
    attitude = leaning * Rotation.from_euler("y", 0.7) * Rotation.align_vectors([0, 1, 0], axle)[0]
    omega = np.array([0, 0, turn]) + leaning.apply([lean_rate, spin, 0])
    velocity = np.cross(omega, leaning.apply([0, 0, radius]) - attitude.apply(centre))
    start = {"rpy": attitude.as_euler("xyz"), "velocity": velocity, "angular_velocity": omega}
    return lw.load(scenario, {"start": {key: value.tolist() for key, value in start.items()}, "duration": 0.5})


@pytest.mark.parametrize(("axle", "centre"), [((0, 1, 0), (0, 0, 0)), ((0, 0, 1), (0.1, -0.2, 0.05))])
def test_a_disc_is_stable_above_its_critical_speed(shop, axle, centre):
    radius = 0.4
    scenario = disc(shop, axle, centre)
    critical = np.sqrt(G * radius / 3)

    def about(speed):
        return lw.linearize(rolling(scenario, axle, centre, spin=speed / radius, yaw=-2.0))

    assert about(critical - 1e-9).eigenvalues.real.max() > 0 == about(critical + 1e-9).eigenvalues.real.max()
    model = about(2.0)
    assert model.states == ("x", "y", "roll", "pitch", "yaw", "forward_speed", "roll_rate", "yaw_rate")
    frequency = np.sqrt(12 * 2.0**2 / (5 * radius**2) - 4 * G / (5 * radius))
    assert_allclose(nonzero(model), [1j * frequency, -1j * frequency], atol=1e-11)


def test_a_ball_that_starts_sliding_is_linearised_as_it_rolls_on(shop):
    parts = [shop.link("ball", 1.0, (0.1, 0.1, 0.1)), shop.tag("rolling", "ball", radius=0.5, crown=0.5)]
    model = lw.linearize(shop.load(parts, {"start.velocity": [3, 4, 0]}))
    nominal = dict(zip(model.states, model.nominal, strict=True))
    assert_allclose([nominal["forward_speed"], nominal["yaw"]], [5 * 5 / 7, np.arctan2(4, 3)])
    assert model.steady and not model.eigenvalues.real.any()


def assert_predicts(model, perturbed, step=1e-5):
    """The model carries a small change in the start as the nonlinear equations do."""
    runs = [lw.predict(perturbed(sign * step)).posture for sign in (1, -1)]
    duration = perturbed(0.0).duration
    first = (model.deviation(runs[0][0], 0.0) - model.deviation(runs[1][0], 0.0)) / (2 * step)
    last = (model.deviation(runs[0][-1], duration) - model.deviation(runs[1][-1], duration)) / (2 * step)
    assert np.abs(model.deviation(runs[0][-1], duration)).max() < 100 * step
    assert np.abs(last - first).max() > 0.1
    assert_allclose(expm(model.A * duration) @ first, last, atol=1e-5)


def test_a_leaning_disc_in_a_steady_turn_has_a_constant_model(shop):
    axle, radius, lean, turn = (0, 1, 0), 0.4, 0.3, -0.9
    spin = (
        -(G / radius * np.tan(lean) / turn + 1.25 * turn * np.sin(lean)) / 1.5
    )  # the moments about the contact balance
    scenario = disc(shop, axle)

    def perturbed(step):
        angles = {"lean": lean + step, "yaw": 1 + 2 * step}
        return rolling(scenario, axle, spin=spin + 3 * step, turn=turn - step, lean_rate=step, **angles)

    model = lw.linearize(perturbed(0.0))
    assert model.steady and not model.eigenvalues.real.any()
    assert np.isclose(model.eigenvalues, 1j * turn, rtol=0, atol=1e-12).sum() == 1
    assert_predicts(model, perturbed)


@pytest.mark.parametrize(("scale", "wheel_mass", "speed"), [(1.0, 0.4, 0.0), (0.01, 1e-4, 0.02), (30.0, 50.0, -8.0)])
def test_the_balancer_matches_its_equations_by_hand(scale, wheel_mass, speed):
    mass, r, track, height = 4.0, 0.08 * scale, 0.3 * scale, 0.25 * scale
    parameters = {"radius": r, "track": track, "height": height, "wheel_mass": wheel_mass}
    model = lw.linearize(moving(BALANCER, speed, 1.1, parameters=parameters))
    assert model.states == ("x", "y", "pitch", "yaw", "left", "right", "forward_speed", "pitch_rate", "yaw_rate")
    pitch_inertia = mass * (r**2 + 4 * height**2) / 12 + mass * height**2
    yaw_inertia = mass * (r**2 + (0.8 * track) ** 2) / 12 + wheel_mass * (r**2 / 2 + 3 * track**2 / 4)
    inertia = [[mass + 3 * wheel_mass, mass * height, 0], [mass * height, pitch_inertia, 0], [0, 0, yaw_inertia]]
    A, B = np.zeros((9, 9)), np.zeros((9, 2))
    A[0, 6], A[1, 3], A[2, 7], A[3, 8] = 1, speed, 1, 1
    A[4:6, 6:] = [[1 / r, -1, -track / 2 / r], [1 / r, -1, track / 2 / r]]
    A[6:, 2] = np.linalg.solve(inertia, [0, mass * G * height, 0])
    B[6:] = np.linalg.solve(inertia, [[1 / r, 1 / r], [-1, -1], [-track / 2 / r, track / 2 / r]])
    assert_allclose(model.A, A, rtol=1e-10)
    assert_allclose(model.B, B, rtol=1e-10)
    assert_allclose(nonzero(model), [A[7, 2] ** 0.5, -(A[7, 2] ** 0.5)], rtol=1e-10)


def test_a_pendulum_is_held_by_its_trim_effort():
    scenario = lw.load("pendulum", {"start.joints.swing": 0.3, "parameters": {"mass": 2.0, "length": 0.5}})
    model = lw.linearize(scenario)
    assert (model.states, model.inputs, model.steady) == (("swing", "swing_rate"), ("swing",), True)
    assert_allclose([*model.nominal, *model.trim], [0.3, 0, G * np.sin(0.3)])
    assert_allclose(np.hstack([model.A, model.B]), [[0, 1, 0], [-2 * G * np.cos(0.3), 0, 2]])
    assert "held by the trim efforts" in model.notes[0]
    with pytest.warns(UserWarning, match=r"swing_rate changes at -5\.8 rad/s²"):
        released = lw.linearize(scenario, trim=[0])
    assert not released.steady
    assert_allclose(released.drift, [0, -2 * G * np.sin(0.3)])


def test_a_parallelogram_with_redundant_loops_swings_as_a_pendulum():
    lengths = {"frame": 0.4, "crank": 0.2, "coupler": 0.4, "rocker": 0.2}
    joints = {"crank": -np.pi / 2, "coupler": np.pi / 2, "rocker": -np.pi / 2}
    model = lw.linearize(lw.load("four-bar", {"parameters": lengths, "start.joints": joints}))
    assert model.states == ("crank", "crank_rate")
    frequency = np.sqrt(G / 0.2 * (0.2 + 0.4) / (2 * 0.2 / 3 + 0.4))
    assert_allclose(model.eigenvalues, [1j * frequency, -1j * frequency])
    flat = lw.load("four-bar", {"parameters": lengths, "start.joints": dict.fromkeys(joints, 0.0)})
    with pytest.warns(UserWarning, match="redundant in this pose but not in all poses near it"):
        lw.linearize(flat)


@pytest.mark.parametrize("speed", [1.5, -1.5])
def test_a_sleigh_is_stable_only_with_its_mass_ahead(speed):
    model = lw.linearize(moving("chaplygin-sleigh", speed, 0.7))
    assert model.states == ("x", "y", "yaw", "forward_speed", "yaw_rate")
    assert_allclose(nonzero(model), [-0.5 * speed / (0.25 + 0.5**2)])


def test_a_trailer_that_is_reversed_jackknifes():
    controller = {"kind": "step", "joints": ["steer", "drive"], "drive": ["prescribed", "velocity"], "target": [0, -5]}
    model = lw.linearize(lw.load("car-with-trailer", {"controller": controller}))
    assert model.inputs == ("steer_acceleration", "drive_acceleration")
    assert_allclose(nonzero(model), [5 * 0.08 / 0.6])
    assert_allclose(entry(model, "yaw", "steer"), -5 * 0.08 / 0.5)


@pytest.mark.parametrize("axis", range(3))
def test_a_free_body_tumbles_about_its_middle_axis_only(shop, axis):
    moments = np.array([0.2, 0.3, 0.4])
    rpy = [0.4, -0.8, 2.0]
    spin = Rotation.from_euler("xyz", rpy).apply(2 * np.eye(3)[axis])
    start = {"start.rpy": rpy, "start.angular_velocity": spin.tolist()}
    model = lw.linearize(shop.load([shop.link("body", 1.0, moments)], SPACE | start))
    others = np.delete(moments, axis)
    rate = 2 * np.sqrt(complex(-np.prod(others - moments[axis]) / np.prod(others)))
    assert np.abs(model.eigenvalues - rate).min() < 1e-10
    assert model.eigenvalues.real.max() == pytest.approx(rate.real, abs=1e-7)


def test_a_floating_pair_on_a_damped_spring_has_one_mode(shop):
    slide = shop.joint("x", "a", "b", "prismatic", axis=(1, 2, 2), extra='<limit lower="-1" upper="1" effort="9"/>')
    slide = slide.replace("</joint>", '<dynamics damping="0.6"/></joint>')
    spring = '<linkwright><spring joint="x" stiffness="30"/></linkwright>'
    parts = [shop.link("a", 2.0), shop.link("b", 3.0), slide, spring]
    model = lw.linearize(shop.load(parts, SPACE | {"start.rpy": [0.3, np.pi / 2, 1.0]}))
    assert model.states[:7] == ("base.x", "base.y", "base.z", "base.roll", "base.pitch", "base.yaw", "x")
    assert_allclose(nonzero(model), np.roots([1.2, 0.6, 30]))


def test_a_rod_falls_steadily_at_its_terminal_velocity(shop):
    drag = '<drag link="rod" law="quadratic" from="-0.5 0 0" to="0.5 0 0" along="0.1" across="2"/>'
    speed = np.sqrt(3 * G / 2)
    settings = {"world.ground": False, "start.velocity": [0, 0, -speed]}
    model = lw.linearize(shop.load([shop.link("rod", 3.0), f"<linkwright>{drag}</linkwright>"], settings))
    assert model.steady
    assert_allclose(entry(model, "vertical_speed", "vertical_speed"), -2 * G / speed)


@pytest.mark.parametrize(
    ("name", "settings", "warning"),
    [
        ("chaplygin-sleigh", {}, r"forward_speed changes at 0\.5 m/s²"),
        ("pendulum", {"start.joints.swing": 0.0, "start.joint_speeds.swing": 1.0}, "nothing accelerates now, but"),
        ("pendulum", {"controller": {"kind": "external", "effort_limit": [5]}}, "effort of -9.81, past its limit of 5"),
        ("pendulum", {"joints.swing.friction": 0.1}, "dry friction of 'swing'"),
        ("chaplygin-sleigh", {"start": {}, "loads": [{"link": "sleigh", "force": [0, 0, 6]}]}, "would lift off"),
    ],
)
def test_a_model_that_may_mislead_says_why(name, settings, warning):
    with pytest.warns(UserWarning, match=warning) as issued:
        model = lw.linearize(lw.load(name, settings))
    assert [f"{name}: {text}" for text in model.warnings] == [str(each.message) for each in issued]


def test_a_robot_in_the_air_and_wrong_arguments_are_refused():
    with pytest.raises(lw.TheoryError, match="above the ground"):
        lw.linearize(lw.load("chaplygin-sleigh", {"start.xyz": [0, 0, 1]}))
    with pytest.raises(lw.InputError, match="is not a scenario"):
        lw.linearize("pendulum")
    with pytest.raises(lw.InputError, match="trim: got"):
        lw.linearize(lw.load("pendulum"), trim=[1, 2])
    with pytest.raises(lw.InputError, match="state: got"):
        lw.linearize(lw.load("pendulum")).deviation(lw.load("four-bar").start)


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_a_controller_can_linearize_its_state_and_keep_a_model(solve):
    upright = pickle.loads(pickle.dumps(lw.linearize(lw.load("pendulum", {"start.joints.swing": 3.0}))))

    def law(state, model):
        state.log("stiffness", lw.linearize(state).A[1, 0] + G * np.cos(state.positions[0]))
        return model.trim - np.array([[110.0, 20.0]]) @ model.deviation(state)

    controller = {"kind": "python", "function": law, "rate": 100, "parameters": {"model": copy.deepcopy(upright)}}
    run = solve(lw.load("pendulum", {"start.joints.swing": 2.8, "controller": controller, "duration": 1.5}))
    assert run.joint("swing")[-1] == pytest.approx(3.0, abs=1e-4)
    assert np.abs(run.channels["stiffness"]).max() < 1e-12
    assert ["not steady" in event.name for event in run.events] == [True]


def test_the_command_prints_the_model_and_its_warnings(command):
    status, output, errors = command("linearize", "pendulum", "--set", "start.joints.swing=0", "--json")
    document = json.loads(output)
    assert (status, errors, document["states"], document["steady"]) == (0, "", ["swing", "swing_rate"], True)
    assert_allclose(document["eigenvalues"], [[0, G**0.5], [0, -(G**0.5)]])
    assert_allclose(np.hstack([document["A"], document["B"]]), [[0, 1, 0], [-G, 0, 1]])
    assert "warning: this is no equilibrium" in command("linearize", "chaplygin-sleigh")[1]
    _, output, errors = command("linearize", "chaplygin-sleigh", "--json")
    assert json.loads(output)["warnings"][0] in errors


@pytest.mark.parametrize(("tilt", "spin"), [(0.02, 600.0), (1.0, 4000.0)])
def test_a_fast_rotor_does_not_make_a_falling_pendulum_steady(shop, tilt, spin):
    parts = [shop.link("stand", 1.0), shop.link("arm", 1.0, (0.02, 0.02, 0.001), (0, 0, 0.5))]
    parts += [shop.link("rotor", 0.5, (0.002, 0.004, 0.002)), shop.joint("tilt", "stand", "arm", axis=(0, 1, 0))]
    parts.append(shop.joint("spin", "arm", "rotor", xyz=(0, 0, 0.8), axis=(0, 1, 0)))
    upright = shop.load(parts, {"world.base": "fixed", "world.ground": False, "start.joint_speeds.spin": spin})
    assert lw.linearize(upright).steady
    with pytest.warns(UserWarning, match="no equilibrium or steady motion"):
        model = lw.linearize(lw.load(upright, {"start.joints.tilt": tilt}), trim=[0, 0])
    falling = (0.5 + 0.5 * 0.8) * G * np.sin(tilt) / (0.02 + 0.5**2 + 0.5 * 0.8**2)
    assert_allclose(model.drift, [0, 0, falling, -falling])


@pytest.mark.parametrize("yaw", [0.3, 1.0, 2.0])
def test_steering_that_is_held_still_gets_no_warning(yaw):
    controller = {"kind": "step", "joints": ["steer", "drive"], "drive": ["prescribed", "torque"], "target": [0, 0]}
    model = lw.linearize(moving("car-with-trailer", -0.9, yaw, controller=controller))
    assert not model.warnings
    assert_allclose(nonzero(model), [0.9 / 0.6])


def test_speeds_that_the_starting_impulse_changes_are_noted():
    assert not lw.linearize(moving("bicycle", 5.0)).notes
    start = {"start.velocity": [5, 0, 1], "start.angular_velocity": [0, 0, 0]}
    assert ["an impulse changes" in note for note in lw.linearize(lw.load("bicycle", start)).notes] == [True]
