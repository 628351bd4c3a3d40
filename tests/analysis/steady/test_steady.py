"""`steady` against closed forms, equations derived by hand, published values, and long runs of both solvers."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

import linkwright as lw
from linkwright.analysis.steady.strides import over_cycles, strides
from linkwright.core.groups import SE2

DAMPED_SNAKE = (-0.1090172326, 0.0042261654, 0.0)
MAGNETIC = Path(__file__).parents[3] / "examples/magnetic_swimmer/swimmer.toml"
TORQUE = {"controller.drive": "torque", "controller.amplitude": [2.0], "joints.steering.damping": 0.5}


def driven_pendulum(torque):
    """The damped pendulum of Baker and Gollub: it doubles its period by 1.07 N·m, and is chaotic at 1.15."""
    controller = {"kind": "sine", "drive": "torque", "amplitude": [torque], "omega": 2 / 3}
    keys = {"joints.swing.damping": 0.5, "start.joints.swing": 0.0, "world.gravity": [0, 0, -1]}
    return lw.load("pendulum", keys | {"controller": controller})


def last_stride(scenario, period, cycles, solve=lw.predict):
    return strides(solve(over_cycles(scenario, period, cycles)), period, SE2)[-1]


@pytest.mark.parametrize(
    "start", [{}, {"start.rpy": [0, 0, np.pi], "start.xyz": [30, -7]}, {"start.velocity": [2, 0, 0]}]
)
def test_the_damped_snake_has_its_known_cycle_from_any_start(start):
    gait = lw.steady(lw.load("two-link-snake", {"parameters.rolling_damping": 0.05} | start))
    assert gait.displacement == pytest.approx(DAMPED_SNAKE, abs=1e-9)
    assert (gait.stability, len(gait.multipliers), gait.warnings) == ("stable", 1, ())
    assert last_stride(gait.scenario, gait.period, 1) == pytest.approx(DAMPED_SNAKE, abs=1e-9)


def twistcar_cycle(speed):
    """One cycle by Kane's equation in the rear axle's speed, written by hand. It returns that speed, x, y and θ."""
    length, trail, centre, mass, inertia, fork_mass, fork_inertia, damping = 0.6, 0.15, 0.2, 30, 1, 1, 0.01, 1.5

    def velocities(time, speed):
        """In the body's axes: of both centres of mass, of both links' spin, and of both axles along their rolling."""
        angle, rate = 0.5 * np.cos(np.pi * time), -0.5 * np.pi * np.sin(np.pi * time)
        spin = (speed * np.sin(angle) + trail * rate) / (length * np.cos(angle) - trail)
        across = trail / 2 * (spin + rate)
        fork = speed + across * np.sin(angle), length * spin - across * np.cos(angle)
        rolling = speed * np.cos(angle) + length * spin * np.sin(angle)
        return np.array([speed, centre * spin, *fork, spin, spin + rate, speed, rolling])

    def rates(time, state):
        speed, _, _, heading = state
        now = velocities(time, speed)
        partial, spin = velocities(time, speed + 1) - now, now[4]
        known = velocities(time + 1e-30j, speed).imag[:6] * 1e30 + spin * np.r_[-now[1], now[0], -now[3], now[2], 0, 0]
        inertias = np.array([mass, mass, fork_mass, fork_mass, inertia, fork_inertia]) * partial[:6]
        acceleration = (-damping * now[6:] @ partial[6:] - inertias @ known) / (inertias @ partial[:6])
        return acceleration, speed * np.cos(heading), speed * np.sin(heading), spin

    return solve_ivp(rates, (0, 2), [speed, 0, 0, 0], "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]


def test_the_twistcar_matches_an_equation_derived_by_hand():
    speed = brentq(lambda speed: twistcar_cycle(speed)[0] - speed, 0.1, 3, xtol=1e-12)
    multiplier = (twistcar_cycle(speed + 1e-4)[0] - twistcar_cycle(speed - 1e-4)[0]) / 2e-4
    gait = lw.steady(lw.load("twistcar"))
    assert gait.displacement == pytest.approx(twistcar_cycle(speed)[1:], abs=1e-9)
    assert gait.multipliers == pytest.approx([multiplier], abs=1e-8)
    assert gait.settling_cycles == pytest.approx(np.log(0.01) / np.log(multiplier))
    assert gait.cost_of_transport == pytest.approx(gait.energy / (31 * 9.81 * gait.speed * 2))


@pytest.mark.parametrize(("size", "mass", "rate"), [(1e-4, 1e-9, 1e3), (30, 1e4, 0.02)])
def test_a_swimmer_of_any_size_and_speed_has_the_same_cycle(size, mass, rate):
    keys = {"length": size, "mass": 0.05 * mass / size, "stiffness": 0.2 * mass * size**2 * rate**2}
    keys |= {"along": mass * rate / size, "across": 2 * mass * rate / size}
    usual = lw.steady(lw.load("elastic-swimmer"))
    scaled = lw.steady(lw.load("elastic-swimmer", {"parameters": keys, "controller.omega": rate}))
    assert scaled.displacement / (size, size, 1) == pytest.approx(usual.displacement, abs=1e-8)
    assert scaled.largest_multiplier == pytest.approx(usual.largest_multiplier, rel=1e-6)


@pytest.mark.parametrize("lag", [0.0, 0.3])
def test_a_forced_oscillator_has_the_multipliers_and_the_amplitude_of_its_closed_form(shop, lag):
    inertia, damping, stiffness, omega = 0.1, 0.004, 0.9, 2.5
    controller = {"kind": "sine", "drive": "torque", "amplitude": [0.2], "omega": omega}
    keys = {"joints.j.damping": damping, "joints.j.stiffness": stiffness, "joints.j.rest": 0.4}
    gait = lw.steady(shop.rotor(keys | {"controller": controller} | ({"actuators.j.lag": lag} if lag else {})))
    poles = np.r_[sorted(np.roots([inertia, damping, stiffness]), key=np.imag), [-1 / lag] if lag else []]
    assert np.sort_complex(gait.multipliers) == pytest.approx(np.sort_complex(np.exp(poles * gait.period)), abs=1e-9)
    response = 0.2 / (stiffness - inertia * omega**2 + 1j * damping * omega) / (1 + 1j * omega * lag)
    assert gait.run.joint("j") == pytest.approx(0.4 + (response * np.exp(1j * omega * gait.run.time)).imag, abs=1e-9)
    assert gait.amplitudes == {"j": pytest.approx(abs(response), rel=1e-5)}
    assert (gait.speed, gait.cost_of_transport) == (0, None)


@pytest.mark.slow
def test_the_bicycle_has_the_published_eigenvalues_as_multipliers():
    keys = {"start.velocity": [5, 0, 0], "start.angular_velocity": [0, 0, 0]}
    gait = lw.steady(lw.load("bicycle", keys), period=0.25)
    weave = -0.775341882196 + 4.464867713788j
    expected = np.exp(0.25 * np.array([0, -0.322866429004, weave, weave.conjugate(), -14.078389692798]))
    assert gait.multipliers == pytest.approx(expected, abs=1e-8)
    assert gait.displacement == pytest.approx([1.25, 0, 0], abs=1e-9)
    assert gait.stability == "neutral"  # it keeps any speed


@pytest.mark.slow
def test_the_multipliers_are_the_decay_in_a_long_engine_run(engine):
    """The Twistcar under a torque has a spring on its handlebar, so a disturbance rings as it decays."""
    keys = TORQUE | {"controller.omega": 8.0, "joints.steering.stiffness": 6.0, "joints.steering.damping": 0.05}
    keys |= {"parameters.rolling_damping": 4.0, "controller.amplitude": [0.4]}
    gait = lw.steady(lw.load("twistcar", keys))

    def states(step, nudge):
        """The handlebar's angle and speed and the car's speed after each of 30 cycles, from a disturbed start."""
        disturbed = {"start.joints.steering": gait.run.positions[0, 0] + nudge}
        disturbed["start.velocity"] = gait.run.velocity[0] * (1 + 10 * nudge)
        run = lw.simulate(over_cycles(lw.load(gait.scenario, disturbed), gait.period, 30, step))
        return np.column_stack([run.positions, run.speeds, np.linalg.norm(run.velocity, axis=1)])[200::200]

    measured = []
    for step in (0.002, 0.001):
        changes = (states(step, 1e-3) - states(step, -1e-3))[10:]
        measured.append(np.sort_complex(np.linalg.eigvals(np.linalg.lstsq(changes[:-1], changes[1:])[0])))
    assert np.abs(gait.multipliers.imag).max() > 0.1
    assert 2 * measured[1] - measured[0] == pytest.approx(np.sort_complex(gait.multipliers), abs=3e-3)


@pytest.mark.parametrize(
    "keys",
    [
        {"world.terrain": {"kind": "slope", "angle": 0.01}, "start.rpy": [0, 0, 0.4]},
        {"loads": [{"link": "link1", "xyz": [-0.3, 0, 0], "force": [0.02, 0.01, 0]}]},
    ],
)
def test_where_the_heading_matters_it_settles_too(keys):
    scenario = lw.load("two-link-snake", {"parameters.rolling_damping": 0.05} | keys)
    gait = lw.steady(scenario)
    assert len(gait.multipliers) == 2
    run = lw.predict(over_cycles(scenario, gait.period, int(5 * gait.settling_cycles) + 2, 0.1))
    assert strides(run, gait.period, SE2)[-1] == pytest.approx(gait.displacement, abs=1e-7)
    assert run.posture.root.rotation[-1] == pytest.approx(gait.run.posture.root.rotation[0], abs=1e-7)


def test_a_gait_whose_speed_jumps_is_solved_across_its_impulses_and_warns_of_them():
    scenario = lw.load("two-link-snake-two-rate", {"parameters.rolling_damping": 0.05})
    gait = lw.steady(scenario)
    assert gait.displacement == pytest.approx(last_stride(scenario, gait.period, 12), abs=1e-6)
    assert {event.kind for event in gait.run.events} == {"impulse", "remark"}
    assert "unlimited grip" in gait.warnings[0]


@pytest.mark.parametrize("blend", [1e-4, 0.01])
def test_the_cost_of_a_sudden_reversal_is_counted(shop, blend):
    """A rotor of 0.1 kg·m² reverses twice between ±3 rad/s, and each time takes its energy out and puts it back."""
    pieces = [{"duration": 1, "amplitude": [0], "offset": [speed]} for speed in (3, -3)]
    scenario = shop.rotor({"controller": {"kind": "piecewise", "drive": "velocity", "pieces": pieces, "blend": blend}})
    gait = lw.steady(scenario)
    assert gait.energy == pytest.approx(4 * 0.1 * 3**2 / 2, rel=1e-3)
    assert gait.effort == pytest.approx((0.1 * 6) ** 2 * 10 / 7 / blend, rel=1e-3)  # ∫ of a quintic's squared slope
    assert gait.warnings == ()
    assert "leave out a jump" in lw.steady(lw.load(scenario, {"controller.blend": 0})).warnings[0]


def test_an_arm_under_a_constant_torque_spins_at_its_terminal_speed(shop):
    parts = ['<link name="base"/>', shop.link("arm", xyz=(0.2, 0, 0)), shop.joint("j", "base", "arm")]
    keys = {"world.base": "fixed", "world.ground": False, "joints.j.damping": 0.02}
    gait = lw.steady(
        shop.load(parts, keys | {"controller": {"kind": "step", "drive": "torque", "target": [0.1]}}), period=1
    )
    assert gait.run.speeds == pytest.approx(5)
    assert gait.multipliers == pytest.approx([np.exp(-0.02 / 0.14)])
    assert (gait.effort, gait.energy) == pytest.approx((0.01, 0.5))


def test_a_stable_gait_that_the_start_does_not_lead_to_says_so(shop):
    """A pendulum whose pivot is shaken can hang still, or swing widely at half the shaking's frequency."""
    parts = [
        '<link name="base"/>',
        shop.link("slider"),
        shop.link("bob", 1, (0, 0, 0), (0, 0, -0.25)),
        shop.joint("lift", "base", "slider", "prismatic", extra='<limit lower="-1" upper="1"/>'),
        shop.joint("swing", "slider", "bob", axis=(0, 1, 0), extra='<dynamics damping="0.01"/>'),
    ]
    controller = {"kind": "sine", "joints": ["lift"], "amplitude": [0.02], "omega": 10.5}
    shaken = shop.load(parts, {"world.base": "fixed", "world.ground": False, "controller": controller})
    gentle, wide = (lw.load(shaken, {"start.joints.swing": angle}) for angle in (0.05, 1.6))
    assert lw.steady(gentle).warnings == ()
    assert np.ptp(lw.predict(lw.load(wide, {"duration": 200, "engine.time_step": 0.05})).joint("swing")[-50:]) > 2
    gait = lw.steady(wide, settle=100)
    assert (gait.stability, gait.is_reached) == ("stable", False)
    assert "may settle into another" in gait.warnings[0]
    assert lw.steady(wide, cycles=2).amplitudes["swing"] > 1


def test_driven_wheels_may_keep_turning():
    controller = {"kind": "sine", "drive": "velocity", "offset": [3.0, 2.0], "amplitude": [1.0, 0.5], "omega": 4.0}
    scenario = lw.load("differential-drive", {"controller": controller})
    gait = lw.steady(scenario)
    assert gait.displacement == pytest.approx(last_stride(scenario, gait.period, 2), abs=1e-8)
    assert (gait.stability, len(gait.multipliers)) == ("stable", 0)


def test_a_spinning_tail_sets_the_period_and_the_swimmer_moves_in_space():
    gait = lw.steady(lw.load("helical-swimmer"))
    assert (gait.period, gait.group, gait.displacement.shape) == (pytest.approx(1), "SE(3)", (6,))
    run = lw.predict(lw.load("helical-swimmer", {"duration": 3.0, "engine.time_step": 1.0}))
    assert gait.displacement[:3] == pytest.approx((run.xyz[3] - run.xyz[2]) @ run.posture.root.rotation[2], abs=1e-9)
    with pytest.raises(lw.TheoryError, match="whole turns"):
        lw.steady(lw.load("helical-swimmer"), period=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["n-link-snake-scales", "sarrus-crawler"])
def test_robots_on_feet_and_with_loops_settle_to_their_steady_gait(name):
    gait = lw.steady(lw.load(name))
    assert gait.displacement == pytest.approx(last_stride(lw.load(name), gait.period, 3), abs=1e-5)
    assert (gait.stability, len(gait.multipliers)) == ("stable", 3)


def test_a_walker_has_the_stride_of_its_prediction():
    gait = lw.steady(lw.load("inchworm"))
    assert gait.displacement == pytest.approx(last_stride(lw.load("inchworm"), gait.period, 3), abs=1e-5)
    assert gait.displacement[0] > 0.05
    assert (gait.stability, len(gait.multipliers)) == ("stable", 0)


@pytest.mark.slow
def test_a_walker_that_pulls_a_load_turns_until_its_heading_repeats():
    load = {"link": "body", "xyz": [-0.3, 0, 0], "force": [-1.0, 0, 0]}
    scenario = lw.load("hexapod", {"loads": [load], "start.rpy": [0, 0, 0.5]})
    gait = lw.steady(scenario)
    assert abs(gait.displacement[2]) < 1e-5
    nudged = lw.load(gait.scenario, {"start.rpy.2": gait.scenario.settings.start.rpy[2] + 0.01})
    turns = strides(lw.predict(over_cycles(nudged, gait.period, 3)), gait.period, SE2)[:, 2]
    assert gait.multipliers - 1 == pytest.approx([turns[2] / turns[1] - 1], rel=0.1)
    assert gait.stability == "stable"


def test_an_element_that_drives_the_robot_needs_its_period():
    scenario = lw.load(MAGNETIC)
    assert lw.steady(scenario, period=1).displacement[:2] == pytest.approx(last_stride(scenario, 1, 20)[:2], abs=1e-9)
    with pytest.raises(lw.InputError, match="give the period"):
        lw.steady(scenario)
    with pytest.raises(lw.TheoryError, match="do not repeat"):
        lw.steady(scenario, period=1.3)


def test_a_conserved_momentum_keeps_its_value_and_the_gait_is_neutral():
    gait = lw.steady(lw.load("floating-snake"))
    assert gait.displacement == pytest.approx((-0.0690277463, 0.0501914209, -0.2573921301), abs=1e-9)
    assert gait.stability == "neutral"
    assert gait.settling_cycles is None
    assert "never dies out" in gait.warnings[0]


def test_a_snake_without_dissipation_has_no_steady_gait():
    with pytest.raises(lw.TheoryError, match=r"has no steady gait.*root's velocity.*add dissipation"):
        lw.steady(lw.load("two-link-snake"))


def test_a_very_light_damping_is_still_told_from_none():
    light, lighter = (
        lw.steady(lw.load("two-link-snake", {"parameters.rolling_damping": damping})) for damping in (2e-6, 1e-6)
    )
    assert lighter.run.velocity[0, 0] == pytest.approx(2 * light.run.velocity[0, 0], rel=1e-3)
    assert {event.kind for event in lighter.run.events} >= {"slip"}  # at 1 km/s


def test_an_unstable_gait_is_found_near_the_start_and_called_so():
    controller = {"kind": "sine", "drive": "torque", "amplitude": [1e-4], "omega": 6.0}
    upright = lw.load("pendulum", {"joints.swing.damping": 1, "start.joints.swing": 3.14, "controller": controller})
    gait = lw.steady(upright, settle=0)
    assert gait.multipliers == pytest.approx(np.exp(np.sort(np.roots([1, 1, -9.81]))[::-1] * np.pi / 3), rel=1e-8)
    assert (gait.stability, gait.settling_cycles) == ("unstable", None)
    assert "unstable" in gait.warnings[0]
    assert np.cos(lw.steady(upright).run.positions[0, 0]) == pytest.approx(1)  # left alone, it ends up hanging


def test_beyond_a_period_doubling_the_stable_motion_takes_two_cycles():
    single = lw.steady(driven_pendulum(1.07))
    assert single.stability == "unstable"
    assert "twice the period" in single.warnings[0]
    double = lw.steady(driven_pendulum(1.07), cycles=2)
    assert double.stability == "stable"
    assert abs(double.run.speeds[len(double.run.time) // 2] - double.run.speeds[0]) > 0.01
    assert lw.steady(driven_pendulum(1.15)).stability == "unstable"


@pytest.mark.parametrize(
    ("name", "keys", "arguments", "error", "message"),
    [
        ("balancer", {}, {}, lw.TheoryError, "known in advance"),
        ("twistcar", {"controller.drive": "pid", "controller.kp": 9}, {}, lw.TheoryError, "prescribed.*remove kp"),
        ("twistcar", {"loads": [{"link": "body", "force": [1, 0, 0], "stop": 1}]}, {}, lw.TheoryError, "a push"),
        ("twistcar", {"world.terrain": {"kind": "rough", "height": 0.01}}, {}, lw.TheoryError, "world.terrain"),
        ("three-link-snake", {"controller.offset": [0.5, 0]}, {}, lw.TheoryError, "singular shape.*in cycle 1"),
        ("twistcar", {}, {"period": 3.0}, lw.InputError, "its own of 2 s"),
        ("twistcar", {}, {"cycles": 0}, lw.InputError, "cycles: is 0"),
        ("twistcar", {}, {"settle": 1.5}, lw.InputError, "settle: is 1.5"),
        ("pendulum", {}, {"period": -1}, lw.InputError, "period: is -1"),
    ],
)
def test_what_has_no_steady_gait_to_find_is_refused_with_its_cause(name, keys, arguments, error, message):
    with pytest.raises(error, match=message):
        lw.steady(lw.load(name, keys), **arguments)


def test_the_command_prints_the_cycle_and_saves_its_start_and_a_report(command, tmp_path):
    start, report = tmp_path / "start.toml", tmp_path / "steady.html"
    damping = "--set", "parameters.rolling_damping=0.05"
    status, out, errors = command(
        "steady", "two-link-snake", *damping, "--save-start", start, "--out", report, "--json"
    )
    result = json.loads(out)
    assert (status, errors, result["stability"]) == (0, "", "stable")
    assert result["displacement"] == pytest.approx(DAMPED_SNAKE, abs=1e-8)
    assert np.shape(result["multipliers"]) == (1, 2)
    assert lw.predict(lw.load(start)).planar[-1] == pytest.approx(DAMPED_SNAKE, abs=1e-8)
    assert "-0.109017" in report.read_text()
    assert "-0.10901723" in command("steady", "two-link-snake", *damping)[1]

    status, out, _ = command("steady", "two-link-snake", "--json")
    assert status == 1
    assert "has no steady gait" in json.loads(out)["error"]


def test_an_analysis_shows_the_steady_gait_where_the_first_cycle_misleads():
    def topics(name, keys=()):
        return lw.analyze(lw.predict(lw.load(name, {"engine.time_step": 0.02} | dict(keys)))).values

    twistcar = topics("twistcar")
    assert twistcar["steady"]["speed"] > 5 * twistcar["motion"]["speed"]
    assert "cycle 20 covers 1.9" in twistcar["steady"]["warning"]
    assert "has no steady gait" in topics("two-link-snake")["steady"]["none"]
    assert "steady" not in topics("three-link-snake")
    coasting = {"parameters.rolling_damping": 0.02, "controller.amplitude": [0.02], "start.velocity": [2, 0, 0]}
    assert "a steady one covers 0.24" in topics("twistcar", coasting)["steady"]["warning"]


@pytest.mark.parametrize("pitch", [np.pi / 2, 1.5708, -np.pi / 2])
def test_the_stride_of_a_root_whose_x_axis_is_upright_is_along_its_heading(pitch, tmp_path):
    """Purcell's swimmer is welded to a pitched root, so that it lies flat and swims as the built-in does."""
    robot = lw.load("purcell-swimmer").robot
    mount = f"""
        <link name="mount">
          <inertial><mass value="1e-3"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/></inertial>
        </link>
        <joint name="weld" type="fixed">
          <parent link="mount"/><child link="{robot.links[0].name}"/><origin rpy="0 {-pitch} 0"/>
        </joint>
    """
    (tmp_path / "mounted.urdf").write_text(robot.urdf.replace("</robot>", f"{mount}</robot>"))
    keys = {"robot": str(tmp_path / "mounted.urdf"), "parameters": None, "theory.inertia": False}
    gait = lw.steady(lw.load("purcell-swimmer", keys | {"start.rpy": [0, pitch, 0.7]}))
    assert gait.displacement == pytest.approx([-0.1484970643, 0.0402010991, 0.0], abs=1e-8)
