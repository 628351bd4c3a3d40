"""The tests of one run against the laws of mechanics: sound runs pass, and planted faults are caught and named."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import casadi as ca
import numpy as np
import pytest
from scipy.optimize import lsq_linear

import linkwright as lw
from linkwright.analysis.auditing.balances import motion_of
from linkwright.analysis.auditing.bounded_fit import combine, fit_bounded
from linkwright.analysis.auditing.laws import LAW_NAMES, law_lines
from linkwright.analysis.auditing.moving_bodies import moving_bodies
from linkwright.analysis.energy import mechanical_energy
from linkwright.elements.laws import Forces
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import StockPyBullet
from linkwright.sim.backends.pybullet.backend import PyBulletBackend
from linkwright.sim.backends.pybullet.world import World
from linkwright.sim.run import simulate_on
from linkwright.world.contacts import contact_arrays, contacts_from

ROOT = Path(__file__).parents[2]
BUILTINS = sorted(path.stem for path in (ROOT / "linkwright/robots/builtin").glob("*.toml"))
BOX = '<box size="0.2 0.15 0.1"/>'
BALL = '<sphere radius="0.1"/>'
WEIGHTLESS = {"world.ground": False, "world.gravity": [0, 0, 0]}
EVERY_STEP = {"engine.record_every": 1, "engine.max_substeps": 1}
THROWN = {"start.xyz": [0, 0, 0.2], "start.rpy": [0.3, 0.2, 0.1], "start.velocity": [1.5, 0.4, 0]}

both_engines = pytest.mark.parametrize("engine", ["pybullet", "mujoco"])


def lines_of(run):
    lines = law_lines(lw.simulate(run) if isinstance(run, lw.Scenario) else run)
    assert tuple(line.name for line in lines) == LAW_NAMES
    return {line.name: line for line in lines}


def complaints(run, verdicts=("warn", "fail")):
    return {name: line.reason for name, line in lines_of(run).items() if line.verdict in verdicts}


def number(pattern, line):
    return float(re.search(pattern.replace("#", r"(-?[\d.]+(?:e-?\d+)?)"), line.reason)[1])


def solid(shop, settings, shape=BOX):
    link = shop.link("body", 1.0, (0.002, 0.003, 0.004), (0.01, 0.005, 0), (0.2, 0.1, 0.4), shape)
    return shop.load([link], {"duration": 0.25} | settings)


def skidding(shop, heading, settings=None):
    return solid(shop, {"start.velocity": [2 * np.cos(heading), 2 * np.sin(heading), 0]} | (settings or {}))


def arm(shop, settings):
    """Three links with off-centre masses and turned inertia frames, tumbling as two torques swing them."""
    parts = [
        shop.link("trunk", 3.0, (0.03, 0.04, 0.05), (0.02, -0.01, 0.03), (0.3, -0.5, 0.9)),
        shop.link("upper", 1.0, (0.01, 0.012, 0.005), (0.1, 0.02, 0), (0.1, 0.2, 0.3)),
        shop.link("lower", 0.4, (0.004, 0.005, 0.002), (0.12, 0, 0.02)),
        shop.joint("shoulder", "trunk", "upper", xyz=(0.2, 0, 0), axis=(0, 1, 0), extra='<dynamics damping="0.02"/>'),
        shop.joint("elbow", "upper", "lower", xyz=(0.25, 0, 0), axis=(0, 0.6, 0.8)),
    ]
    controller = {"kind": "sine", "drive": "torque", "amplitude": [0.3, 0.08], "omega": 15}
    start = {"start.rpy": [0.4, -0.3, 1.0], "duration": 0.3, "world.ground": False, "controller": controller}
    if settings.get("world.base") != "fixed":
        start |= {"start.angular_velocity": [1.0, -2.0, 1.5], "start.velocity": [0.5, 0, 0]}
    return shop.load(parts, start | settings)


def described_as(run, settings):
    """The same record, with a scenario that describes something else than what ran."""
    return replace(run, scenario=lw.load(run.scenario, settings))


def with_contacts(run, **changes):
    arrays = contact_arrays(run.contacts)
    arrays |= {name: change(arrays) for name, change in changes.items()}
    return replace(run, _contacts=contacts_from(arrays, run.scenario.environment.bodies))


def pushed(scenario, push):
    with lw.Simulator(scenario) as simulator:
        for step in range(round(scenario.duration / 0.001)):
            push(simulator, step)
            simulator.step()
        return simulator.trajectory()


@pytest.fixture(scope="module")
def trot():
    return runpy.run_path(str(ROOT / "examples/quadruped_trot.py"))["scenario"]()


# Sound runs.


@pytest.mark.parametrize("name", ["two-link-snake", "differential-drive", "sarrus-linkage", "purcell-swimmer"])
def test_wheels_loops_and_drag_leave_only_the_error_of_the_step(name):
    lines = lines_of(lw.load(name, {"duration": 0.1} | EVERY_STEP))
    assert number("all but #", lines["dynamics"]) < 1e-9
    assert not [line for line in lines.values() if line.verdict == "fail"]


@pytest.mark.slow
@both_engines
def test_no_builtin_fails(engine):
    for name in BUILTINS:
        scenario = lw.load(name, {"duration": 0.1, "engine.backend": engine} | EVERY_STEP)
        assert not complaints(scenario, ["fail"]), name


@both_engines
@pytest.mark.parametrize(
    "world",
    [
        {"terrain": {"kind": "slope", "angle": 0.4, "heading": 1.0}},
        {"terrain": {"kind": "rough", "height": 0.02, "size": [2, 2]}},
        {"terrain": {"kind": "stairs", "rise": 0.04, "run": 0.2, "start": 0.25}},
        {"objects": [{"name": "crate", "box": [0.1, 0.3, 0.2], "xyz": [0.3, 0], "mass": 0.3}]},
    ],
    ids=["slope", "rough", "stairs", "object"],
)
def test_a_thrown_box_fails_nothing(shop, engine, world):
    lines = lines_of(solid(shop, THROWN | {"world": world, "engine.backend": engine}))
    assert {line.verdict for line in lines.values()} <= {"pass", "warn"}


def test_the_figures_do_not_depend_on_the_scale(shop):
    def values(scale):
        shape = f'<box size="{0.2 * scale} {0.15 * scale} {0.1 * scale}"/>'
        link = shop.link("body", scale**3, np.multiply((0.002, 0.003, 0.004), scale**5), shape=shape)
        start = THROWN | {"start.xyz": [0, 0, 0.15 * scale], "start.velocity": [scale**0.5, 0, 0]}
        times = {"duration": 0.2 * scale**0.5, "engine.time_step": 1e-3 * scale**0.5}
        return [line.value for line in lines_of(shop.load([link], start | times)).values()]

    assert values(1e-4) == pytest.approx(values(100), rel=0.05, abs=1e-6)


@both_engines
@pytest.mark.parametrize("world", [WEIGHTLESS, {"world.base": "fixed"}], ids=["weightless", "fixed"])
def test_the_error_of_the_step_halves_with_it(shop, engine, world):
    coarse, fine = (
        lines_of(arm(shop, world | {"engine.backend": engine, "engine.time_step": h})) for h in (2e-3, 1e-3)
    )
    assert number("all but #", fine["dynamics"]) < 1e-8
    for name in ("dynamics", "energy"):
        assert coarse[name].value / fine[name].value == pytest.approx(2, rel=0.1)


def test_loads_and_a_push_that_ends_within_a_step_are_accounted_for(shop):
    loads = [
        {"link": "lower", "force": [1, 2, 0], "xyz": [0.1, 0, 0]},
        {"link": "upper", "force": [0, 0, 5], "start": 0.1001, "stop": 0.2001},
    ]
    lines = lines_of(arm(shop, {"loads": loads}))
    assert number("all but #", lines["dynamics"]) < 1e-9
    assert lines["energy"].verdict == lines["momentum"].verdict == "pass"


class Gust(lw.ForceElement):
    def numeric(self, robot):
        robot.apply_force("lower", (np.sin(20 * robot.time), 0, 0), (0.1, 0, 0))

    def symbolic(self, robot):
        robot.apply_force("lower", [ca.sin(20 * robot.time), 0, 0], (0.1, 0, 0))


class Belt(lw.ConstraintElement):
    def numeric(self, robot):
        return 3 * robot.joint("shoulder")[1] + robot.joint("elbow")[1]

    symbolic = numeric


class EngineOnly(lw.ForceElement):
    numeric = Gust.numeric


def test_your_own_forces_and_constraints_are_accounted_for(shop):
    lines = lines_of(arm(shop, {"elements": [{"kind": Gust}, {"kind": Belt}], "duration": 0.05}))
    assert number("all but #", lines["dynamics"]) < 1e-9


# Forces that are not recorded.

LIMITED = '<limit lower="-0.1" upper="0.1" effort="50" velocity="30"/><dynamics friction="0.5"/>'
SWUNG = {"duration": 0.6, "controller": {"kind": "sine", "drive": "torque", "amplitude": [3], "omega": 10}}


@both_engines
def test_friction_stops_and_a_mimic_joint_pass(shop, engine):
    mimic = '<dynamics friction="0.1"/><mimic joint="j" multiplier="-2" offset="0.1"/>'
    finger = [
        shop.link("tip", 0.5, (0.01,) * 3, (0.1, 0, 0)),
        shop.joint("k", "rotor", "tip", xyz=(0.2, 0, 0), extra=mimic),
    ]
    run = lw.simulate(shop.rotor(SWUNG | {"engine.backend": engine}, LIMITED, "revolute", finger))
    assert "limit" in [event.kind for event in run.events]
    assert not complaints(run)


def test_friction_holds_no_more_than_its_limit(shop):
    run = lw.simulate(shop.rotor(SWUNG, '<dynamics friction="4"/>'))
    assert np.abs(run.speeds).max() < 1e-9
    assert lines_of(described_as(run, {"joints.j.friction": 3.1}))["dynamics"].verdict == "pass"
    assert lines_of(described_as(run, {"joints.j.friction": 2.9}))["dynamics"].verdict == "fail"


def test_a_stop_only_pushes_and_only_at_its_limit(shop):
    run = lw.simulate(shop.rotor(SWUNG, LIMITED, "revolute"))
    assert lines_of(described_as(run, {"joints.j.upper": 0.11}))["dynamics"].verdict == "fail"
    at_stop = (run.positions > 0.1 - 1e-9) & (np.roll(run.positions, -1) > 0.1 - 1e-9)
    pulled = replace(run, efforts=np.where(at_stop, -3.0, run.efforts))
    assert lines_of(pulled)["dynamics"].verdict == "fail"


@pytest.mark.parametrize(
    ("actuator", "wrong"),
    [
        ({"rotor_inertia": 0.02, "efficiency": 0.7, "backdrive_efficiency": 0.5}, {"backdrive_efficiency": 0.6}),
        ({"rotor_inertia": 0.02, "efficiency": 0.8, "backlash": 0.05}, {"backlash": 0.06}),
    ],
)
def test_gears_are_held_to_their_losses_and_their_play(shop, actuator, wrong):
    run = lw.simulate(shop.rotor(SWUNG | {"actuators.j": actuator}))
    assert not complaints(run)
    assert lines_of(described_as(run, {"actuators.j": actuator | wrong}))["dynamics"].verdict == "fail"


def test_an_axle_carries_no_moment_beyond_its_track(shop):
    run = lw.simulate(shop.cart({"duration": 0.02}, com=(0, 0.15, 0)))
    assert not complaints(run)
    moved = described_as(run, {"links.cart.com": [0, 0.25, 0]})
    assert lines_of(moved)["dynamics"].verdict == "fail"


def test_the_bounded_fit_agrees_with_scipy():
    random = np.random.default_rng(0)
    columns, target = random.normal(size=(40, 7, 5)), 3 * random.normal(size=(40, 5))
    columns[:, 1] = columns[:, 0]
    lower, upper = -random.random((40, 7)), random.random((40, 7))
    lower[:, 2], upper[:, 2] = 0.0, np.inf
    sizes = fit_bounded(columns, lower, upper, target)
    assert ((lower - 1e-12 <= sizes) & (sizes <= upper + 1e-12)).all()
    best = [
        lsq_linear(a.T, b, (low, high), "bvls").cost
        for a, b, low, high in zip(columns, target, lower, upper, strict=True)
    ]
    assert ((combine(sizes, columns) - target) ** 2).sum(axis=1) / 2 == pytest.approx(best, abs=1e-8)


# Planted faults of the dynamics.


@both_engines
@pytest.mark.parametrize(("link", "mass"), [("trunk", 3.15), ("lower", 0.38)])
def test_a_wrong_mass_is_named(shop, engine, link, mass):
    line = lines_of(arm(shop, {f"engine.links.{link}.mass": mass, "engine.backend": engine}))["dynamics"]
    assert line.verdict == "fail"
    assert re.search(rf"mass of link '{link}' is \S+ kg \(5.0%\) {'more' if mass > 3 else 'less'}", line.reason)


def test_the_cause_comes_from_the_record_alone(shop):
    run = described_as(lw.simulate(arm(shop, {"world.base": "fixed"})), {"links.upper.mass": 1 / 1.05})
    assert run.scenario.engine_robot is run.scenario.robot
    assert "link 'upper' is 0.0476 kg (5.0%) more" in lines_of(run)["dynamics"].reason


def test_a_body_at_rest_cannot_tell_a_mass_from_a_force_and_says_so(shop):
    reason = lines_of(solid(shop, {"engine.links.body.mass": 1.05, "duration": 0.05}))["dynamics"].reason
    assert "(5.0%) more" in reason
    assert "fits as well if a hidden force of 0.49" in reason


def test_a_rival_cause_comes_with_its_own_value(shop):
    parts = [
        shop.link("base"),
        shop.link("upper", 1.0, (0.001, 0.01, 0.01), (0.2, 0, 0)),
        shop.link("lower", 0.5, (0.001, 0.004, 0.004), (0.15, 0, 0)),
        shop.joint("shoulder", "base", "upper", axis=(0, 1, 0)),
        shop.joint("elbow", "upper", "lower", xyz=(0.4, 0, 0), axis=(0, 1, 0)),
    ]
    keys = {"duration": 0.2, "world.base": "fixed", "world.ground": False, "engine.links.lower.mass": 0.6}
    reason = lines_of(shop.load(parts, keys))["dynamics"].reason
    assert "(16.7%) less" in reason
    assert "the mass of link 'lower' is 0.1 kg (20.0%) more" in reason


def test_a_step_that_is_too_coarse_is_not_said_to_hold(shop):
    line = lines_of(arm(shop, WEIGHTLESS | {"engine.time_step": 0.02}))["dynamics"]
    assert line.verdict != "pass"
    assert "are off by" in line.reason


def test_a_fault_below_the_limit_fails_if_its_cause_is_found(shop):
    line = lines_of(solid(shop, {"engine.links.body.mass": 1.0002, "duration": 0.05}))["dynamics"]
    assert line.verdict == "fail"
    assert line.limit < line.value < 1e-3


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"engine.joints.elbow.damping": 0.01}, "damping of joint 'elbow' is 0.01 "),
        ({"engine.joints.shoulder.friction": 0.05}, "friction of joint 'shoulder' is 0.05 "),
        ({"engine.links.upper.com": [0.102, 0.02, 0]}, "centre of mass of link 'upper'"),
        ({"engine.links.trunk.inertia": [0.05, 0.04, 0.05]}, "inertia of link 'trunk'"),
    ],
)
def test_other_faults_of_the_model_are_named(shop, fault, words):
    assert words in lines_of(arm(shop, WEIGHTLESS | fault))["dynamics"].reason


@both_engines
def test_hidden_pushes_are_named_with_their_times(shop, engine):
    def push(simulator, step):
        if 50 <= step < 100:
            simulator.push("lower", (3, 0, 4))
        if step == 200:
            simulator.push("trunk", (0, -40, 0), (0.1, 0, 0.05))

    lines = lines_of(pushed(arm(shop, {"engine.backend": engine}), push))
    assert lines["dynamics"].verdict == "fail"
    assert "force of 5 N along (0.6, 0, 0.8) acts on link 'lower' from t = 0.05 to 0.1 s" in lines["dynamics"].reason
    assert re.search(
        r"40 N along \(0, -1, 0\) acts on link 'trunk', .* from t = 0.2 to 0.201 s", lines["dynamics"].reason
    )


class Haunted(PyBulletBackend):
    """Adds a force that grows with time."""

    def step(self, command, forces, time):
        hidden, force = Forces(), np.array([0, 100 * time, 0])
        lever = self.link_frame("upper").rotation @ (0.1, 0.02, 0)
        hidden.link_wrenches.append(("upper", force, np.cross(lever, force)))
        super().step(command, hidden.copy, time)


def test_a_varying_force_fails_all_three_balances(shop):
    lines = lines_of(simulate_on(Grid(arm(shop, WEIGHTLESS), 0.001), Haunted))
    assert [lines[name].verdict for name in LAW_NAMES[:3]] == ["fail"] * 3
    assert re.search(
        r"unexplained .* force of up to 29.9 N along \(0, 1, 0\) on link 'upper'", lines["dynamics"].reason
    )
    assert "created" in lines["energy"].reason


def test_two_faults_at_once_are_unexplained(shop):
    faults = {"engine.links.trunk.mass": 3.3, "engine.links.lower.mass": 0.3, "engine.joints.elbow.damping": 0.003}
    line = lines_of(arm(shop, WEIGHTLESS | faults))["dynamics"]
    assert line.verdict == "fail"
    assert "unexplained" in line.reason
    assert "accounts for" not in line.reason


def test_a_jump_in_position_fails(shop):
    run = lw.simulate(arm(shop, WEIGHTLESS))
    line = lines_of(replace(run, xyz=run.xyz + np.outer(run.time > 0.1005, (0.001, 0, 0))))["dynamics"]
    assert line.verdict == "fail"
    assert "t = 0.1 s" in line.reason


def test_a_limit_that_the_engine_ignored_fails(shop):
    run = lw.simulate(shop.rotor(SWUNG, '<limit lower="-9" upper="9" effort="50" velocity="30"/>', "revolute"))
    assert "'j' passed its limit by" in complaints(described_as(run, {"joints.j.upper": 0.5}), ["fail"])["dynamics"]


def test_a_free_object_is_held_to_its_mass(shop):
    objects = [{"name": "ball", "sphere": 0.05, "xyz": [1, 0], "mass": 0.21, "velocity": [1, 0, 0]}]
    run = lw.simulate(solid(shop, {"world.objects": objects, "duration": 0.05}))
    wrong = described_as(run, {"world.objects": [objects[0] | {"mass": 0.2}]})
    assert "mass of object 'ball' is 0.01 kg (5.0%) more" in lines_of(wrong)["dynamics"].reason


# Energy and momentum.


def test_the_energy_is_that_of_the_analysis(shop):
    run = lw.simulate(arm(shop, {"loads": [{"link": "lower", "force": [1, 2, 0]}]}))
    motion = motion_of(moving_bodies(run)[0])
    assert motion.kinetic + motion.potential == pytest.approx(mechanical_energy(run))


def test_what_the_integrator_creates_shows(shop):
    run = lw.simulate(solid(shop, WEIGHTLESS | {"start.angular_velocity": [20, 30, 25], "duration": 1.0}))
    energy, lines = mechanical_energy(run), lines_of(run)
    assert lines["energy"].value == pytest.approx(np.ptp(energy) / energy.max(), rel=1e-6)
    assert lines["energy"].verdict != "pass"
    assert lines["momentum"].verdict != "pass"


@both_engines
def test_what_the_integrator_loses_at_a_wheel_is_not_put_down_to_the_wheel(engine):
    run = lw.simulate(lw.load("chaplygin-sleigh", {"duration": 0.5, "engine.backend": engine} | EVERY_STEP))
    energy = mechanical_energy(run)
    assert number("to # J", lines_of(run)["energy"]) == pytest.approx(np.abs(energy - energy[0]).max(), rel=0.1)


def test_a_contact_may_not_give_back_more_than_it_took(shop):
    run = lw.simulate(solid(shop, {"start.xyz": [0, 0, 0.15]} | EVERY_STEP, BALL))
    # Played backward, the ball leaps off the ground, and every force still fits.
    count, arrays = len(run.time), contact_arrays(run.contacts)
    arrays = {name: values[::-1][1:] for name, values in arrays.items()}
    arrays["time"] = run.time[count - 2 - np.searchsorted(run.time, arrays["time"])]
    states = {name: getattr(run, name)[::-1] for name in ("xyz", "quaternion")}
    states |= {name: -getattr(run, name)[::-1] for name in ("velocity", "angular_velocity")}
    backward = replace(run, **states, _contacts=contacts_from(arrays, run.scenario.environment.bodies))
    line = lines_of(backward)["energy"]
    assert line.verdict == "fail"
    assert "contacts gave back more" in line.reason


# Contacts.


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"terrain": {"kind": "slope", "angle": 0.02}}, "the ground"),
        ({"terrain": {"kind": "stairs", "rise": 0.02, "run": 1, "start": 0.8}}, "the ground"),
        ({"terrain": {"kind": "heightmap", "heights": [[0.02] * 2] * 2, "size": [1, 1], "xy": [1.5, 0]}}, "the ground"),
        ({"objects": [{"name": "post", "cylinder": [0.05, 1], "xyz": [1, 0.13]}]}, "'post'"),
    ],
    ids=["slope", "stairs", "grid", "object"],
)
def test_a_body_that_passes_through_something_without_a_contact_is_caught(shop, world, words):
    flight = {"world.gravity": [0, 0, 0], "start.xyz": [0, 0, 0.1001], "start.velocity": [10, 0, 0], "duration": 0.1}
    run = lw.simulate(solid(shop, flight, BALL))
    line = lines_of(described_as(run, {"world": world | {"gravity": [0, 0, 0]}, "start.xyz": [0, 0, 1]}))["penetration"]
    assert line.verdict == "fail"
    assert f"'body' sank into {words}" in line.reason
    assert "shorten engine.time_step" in line.reason
    assert number("by # m", line) == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize(("height", "passes_through"), [(1.0, True), (1.6, False)])
def test_a_ball_that_tunnels_through_a_wall_is_caught(shop, height, passes_through):
    wall = {"name": "wall", "box": [0.002, 1, 0.9], "xyz": [0.75, 0, 1]}
    flight = {"start.xyz": [0, 0, height], "start.velocity": [50, 0, 0], "duration": 0.03, "engine.time_step": 0.01}
    line = lines_of(solid(shop, flight | {"world.gravity": [0, 0, 0], "world.objects": [wall]}, BALL))["penetration"]
    assert line.verdict == ("fail" if passes_through else "pass")
    assert ("'body' passed through 'wall' in the step at t = 0.01 s" in line.reason) == passes_through


def test_a_pellet_that_tunnels_through_the_robot_is_caught(shop):
    pellet = {"name": "pellet", "sphere": 0.005, "xyz": [-0.75, 0.05, 1], "mass": 0.01, "velocity": [50, 0, 0]}
    keys = {"start.xyz": [0, 0, 1], "duration": 0.03, "engine.time_step": 0.01, "world.gravity": [0, 0, 0]}
    assert (
        "'pellet' passed through 'body'" in complaints(solid(shop, keys | {"world.objects": [pellet]}))["penetration"]
    )


@both_engines
def test_a_body_that_is_held_just_beyond_the_limit_of_its_friction_is_caught(shop, engine):
    def on_slope(angle, settings):
        keys = {"duration": 0.4, "engine.backend": engine, "world.terrain": {"kind": "slope", "angle": angle}}
        return shop.load([shop.link("body", 1.0, (0.002, 0.003, 0.004), shape=BOX)], keys | settings)

    angle = np.arctan(0.5) + 0.003
    line = lines_of(on_slope(angle, {"engine.links.body.friction": 0.505}))["friction cone"]
    assert line.verdict == "warn"
    slide = 9.81 * (np.sin(angle) - 0.5 * np.cos(angle)) * 0.4**2 / 2
    assert number("slides by about # m", line) == pytest.approx(slide, rel=0.1)
    assert not complaints(on_slope(angle, {}))
    assert not complaints(on_slope(np.arctan(0.5) - 0.001, {}))


def test_a_force_across_a_gap_is_caught(shop):
    run = lw.simulate(solid(shop, {"duration": 0.02}))
    line = lines_of(replace(run, xyz=run.xyz + np.array([0, 0, 0.02])))["penetration"]
    assert line.verdict == "fail"
    assert "while apart" in line.reason


def test_a_fixed_mesh_is_named_as_not_examined(shop, tmp_path):
    (tmp_path / "rock.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    scenario = solid(
        shop, {"duration": 0.01, "world.objects": [{"name": "rock", "mesh": str(tmp_path / "rock.obj"), "xyz": [2, 0]}]}
    )
    assert "not examined: the fixed meshes 'rock'" in lines_of(scenario)["penetration"].reason


def test_a_pull_is_caught(shop):
    run = lw.simulate(solid(shop, {"duration": 0.1}))
    pulled = with_contacts(run, force=lambda arrays: arrays["force"] * np.where(arrays["time"] > 0.09, -1, 1)[:, None])
    assert lines_of(pulled)["pulling"].verdict == "fail"


def test_a_pull_in_the_channel_of_a_support_is_caught(shop):
    run = lw.simulate(shop.cart({"duration": 0.05}))
    pulled = replace(run, channels={**run.channels, "wheel_force": run.channels["wheel_force"] * [[1], [-1]]})
    assert "the wheel of 'cart'" in complaints(pulled, ["fail"])["pulling"]


@both_engines
@pytest.mark.parametrize("heading", [0.0, 0.4, 2.4])
def test_a_skid_obeys_coulomb_with_the_product_of_the_coefficients(shop, engine, heading):
    assert not complaints(skidding(shop, heading, {"world.friction": 0.8, "engine.backend": engine}))


@pytest.mark.parametrize(("friction", "failing"), [(0.6, LAW_NAMES[-2:]), (0.4, LAW_NAMES[-1:])])
def test_a_wrong_coefficient_is_named(shop, friction, failing):
    found = complaints(skidding(shop, 0.3, {"engine.links.body.friction": friction}))
    assert tuple(found) == failing
    assert all(f"its coefficient is {friction}, where 0.5 is described" in reason for reason in found.values())


def test_the_slip_is_taken_from_the_motion(shop):
    run = lw.simulate(skidding(shop, 0.3, {"engine.links.body.friction": 0.3}))
    assert "friction direction" in complaints(with_contacts(run, slip=lambda arrays: 0 * arrays["slip"]), ["fail"])


class ConelessWorld(World):
    def configure(self):
        super().configure()
        self.client.setPhysicsEngineParameter(enableConeFriction=0)


class BoxFriction(StockPyBullet):
    world_class = ConelessWorld


@pytest.mark.parametrize("backend", [BoxFriction, StockPyBullet])
def test_friction_that_depends_on_heading_is_named(shop, backend):
    line = lines_of(simulate_on(Grid(skidding(shop, 0.5), 0.001), backend))["friction direction"]
    assert line.verdict == "fail"
    assert "friction depends on heading" in line.reason
    assert ("as by a box" in line.reason) == (backend is BoxFriction)


def test_a_foot_is_held_to_its_ellipse(shop):
    def sled(forward, backward):
        feet = [
            shop.tag("foot", "sled", (x, y, 0), forward=forward, backward=backward, sideways=0.5, yaw=0.3)
            for x, y in ((0.3, 0.3), (0.3, -0.3), (-0.3, 0))
        ]
        return shop.load([shop.link("sled"), *feet], {"duration": 0.1, "start.velocity": [2, 1, 0]})

    run = lw.simulate(sled(0.2, 0.8))
    assert not complaints(run)
    assert "friction direction" in complaints(replace(run, scenario=sled(0.8, 0.2)), ["fail"])


def test_a_wheel_has_no_friction_along_its_way(shop):
    run = lw.simulate(shop.cart({"duration": 0.1, "start.velocity": [1, 0, 0]}, friction=0.5))
    assert not complaints(run)
    braked = replace(run, channels={**run.channels, "wheel_force": run.channels["wheel_force"] - [2, 0, 0]})
    assert "friction cone" in complaints(braked, ["fail"])


def test_creep_is_a_warning(shop):
    slow = {"engine.links.body.friction": 0.0, "start.velocity": [1e-4, 0, 0], "duration": 15, "engine.time_step": 0.1}
    assert "crept" in complaints(solid(shop, slow), ["warn"])["friction direction"]


def test_friction_that_trails_the_slip_is_a_warning():
    scenario = lw.load("n-link-snake-scales", {"duration": 0.6} | EVERY_STEP)
    assert "trails the slip" in complaints(scenario, ["warn"])["friction direction"]


def test_a_rebound_without_friction_is_a_warning(shop):
    scenario = solid(
        shop, {"world.restitution": 0.8, "start.xyz": [0, 0, 0.3], "start.angular_velocity": [0, 5, 0]}, BALL
    )
    assert "rebound" in complaints(scenario, ["warn"])["friction direction"]


# What cannot be tested.


@pytest.mark.parametrize(
    "settings",
    [{"engine.record_every": 3}, {"engine.max_substeps": 10, "joints.elbow.damping": 10}],
    ids=["thinned", "divided"],
)
def test_a_run_that_omits_steps_is_skipped(shop, settings):
    lines = lines_of(arm(shop, settings | {"duration": 0.05}))
    assert all(line.verdict == "skipped" and "every step" in line.reason for line in lines.values())


def test_what_a_run_cannot_show_is_skipped(shop):
    scenario = arm(shop, {"world.base": "fixed", "duration": 0.02})
    assert tuple(complaints(scenario, ["skipped"])) == LAW_NAMES[2:]
    assert tuple(complaints(lw.predict(scenario), ["skipped"])) == LAW_NAMES
    assert "symbolic" in complaints(lw.load(scenario, {"elements": [{"kind": EngineOnly}]}), ["skipped"])["dynamics"]


def test_a_value_that_is_not_a_number_fails(shop):
    run = lw.simulate(arm(shop, {"duration": 0.01}))
    assert lines_of(replace(run, efforts=run.efforts * np.nan))["dynamics"].verdict == "fail"


# The quadruped.


def test_a_trot_holds_to_a_thousandth_of_the_weight(trot):
    lines = lines_of(lw.load(trot, {"duration": 0.4}))
    assert {line.verdict for line in lines.values()} == {"pass"}
    assert lines["dynamics"].scale == "the robot's weight"


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"world.terrain": {"kind": "slope", "angle": 0.0}}, {"engine.backend": "mujoco"}],
    ids=["rough", "level", "mujoco"],
)
def test_the_residual_of_a_trot_falls_with_the_step(trot, settings):
    scenarios = (lw.load(trot, settings | {"duration": 0.6, "engine.time_step": h}) for h in (1e-3, 5e-4, 2.5e-4))
    values = np.array([lines_of(scenario)["dynamics"].value for scenario in scenarios])
    assert values[0] < 1e-3
    assert values[:-1] / values[1:] == pytest.approx(2, rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["trunk", "RL_foot"])
def test_a_mass_error_in_a_trot_is_named(trot, link):
    mass = trot.robot.links[trot.robot.link_index(link)].mass
    line = lines_of(lw.load(trot, {"duration": 0.6, f"engine.links.{link}.mass": 1.05 * mass}))["dynamics"]
    assert line.verdict == "fail"
    assert re.search(rf"mass of link '{link}' is \S+ kg \(5.0%\) more", line.reason)


@pytest.mark.slow
def test_a_box_of_friction_in_a_trot_is_named(trot):
    run = simulate_on(Grid(lw.load(trot, {"duration": 1.0}), 0.001), BoxFriction)
    assert "friction depends on heading" in complaints(run)["friction direction"]
