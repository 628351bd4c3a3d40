"""Every branch of the verdict that test_crosscheck.py does not take: forces, sizes, conditioning and refusals."""

import json
from dataclasses import replace

import numpy as np
import pytest
from random_robots import random_chain
from scaled_robots import scaled_robot

import linkwright as lw
from linkwright.analysis import crosscheck
from linkwright.analysis.convergence import weights

SWING = {"start.joints": {}, "duration": 2.0, "controller": {"kind": "sine", "amplitude": [0.5], "omega": 3}}


def disagreeing_quantities(result):
    assert result.verdict == "disagree", result.reason
    return {quantity.name for quantity in result.quantities if quantity.parts_at is not None}


def inconclusive_reason(scenario):
    result = lw.check(scenario)
    assert result.verdict == "inconclusive", result.reason
    return result.reason


def test_extrapolation_is_exact_for_a_polynomial():
    steps = 1 / np.array([1, 2, 3, 4, 6, 8])
    assert weights(steps) @ np.polyval([3, -1, 4, 1, -5, 9], steps) == pytest.approx(9, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("chaplygin-sleigh", "snakeboard", "three-link-snake", "floating-snake", "purcell-swimmer", "n-link-swimmer"),
        *(f"two-link-snake{variant}" for variant in ("", "-exchanged", "-identical", "-smooth", "-torque")),
    ],
)
def test_smooth_built_ins_agree_to_ten_digits(name):
    result = lw.check(lw.load(name, {"check.tolerance": 1e-10}))
    assert (result.verdict, result.difference <= 1e-10) == ("agree", True), result.reason


@pytest.mark.parametrize("seed", range(10))
def test_random_chains_agree_to_ten_digits(seed, shop):
    scenario = random_chain(shop, np.random.default_rng(seed), axles=2 + seed % 2)
    result = lw.check(lw.load(scenario, {"check.tolerance": 1e-10}))
    assert (result.verdict, result.difference <= 1e-10) == ("agree", True), result.reason


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_random_chains_agree_in_mujoco(seed, shop):
    scenario = random_chain(shop, np.random.default_rng(seed), axles=2 + seed % 2)
    result = lw.check(lw.load(scenario, {"engine.backend": "mujoco"}))
    assert (result.verdict, result.difference <= 1e-6) == ("agree", True), result.reason


def test_the_extrapolated_snake_ends_at_the_known_pose_and_more_digits_take_more_runs():
    rough, close = (lw.check(lw.load("two-link-snake", {"check.tolerance": each})) for each in (1e-6, 1e-10))
    np.testing.assert_allclose(
        close.engine.planar[-1], (-0.1804370572, -0.0340946506, 0.1247538368), atol=1e-10, rtol=0
    )
    assert len(rough.levels) < len(close.levels)
    assert close.levels[-2].extrapolated > 0.5e-10, "it should have stopped a run earlier"


@pytest.mark.parametrize("duration", [3, 4])
def test_a_pause_in_the_convergence_is_not_a_disagreement(duration):
    """PyBullet's caster settles by 8 % a step, which is no polynomial in the step.

    At the first sample, the fourth and fifth runs then extrapolate to nearly the same value, some 1e-9 from the limit.
    """
    result = lw.check(lw.load("differential-drive", {"check.tolerance": 1e-10, "duration": duration}))
    assert (result.verdict, result.difference <= 1e-10) == ("agree", True), result.reason


def test_a_mass_that_is_wrong_in_its_ninth_digit_still_disagrees():
    scenario = lw.load("differential-drive", {"check.tolerance": 1e-10})
    chassis, *others = scenario.robot.links
    wrong = replace(scenario.robot, links=(replace(chassis, mass=(1 + 1e-8) * chassis.mass), *others))
    assert "the root's position" in disagreeing_quantities(lw.check(replace(scenario, engine_robot=wrong)))


@pytest.mark.parametrize("mass", [10, 1.01])
def test_a_heavy_pendulum_on_a_prescribed_swing_disagrees_in_its_effort(mass):
    result = lw.check(lw.load("pendulum", SWING | {"engine.parameters.mass": mass}))
    assert disagreeing_quantities(result) == {"the effort of joint 'swing'"}
    angles = np.linspace(0, 0.5, 1000)
    peak = np.abs(9.81 * np.sin(angles) - 9 * angles).max()
    assert result.quantities[-1].error == pytest.approx((mass - 1) * peak, rel=0.01)


def test_a_wider_relative_tolerance_lets_that_pass():
    assert (
        lw.check(lw.load("pendulum", SWING | {"engine.parameters.mass": 1.01, "check.relative": 0.03})).verdict
        == "agree"
    )


def test_standing_idle_does_not_dilute_a_mean_error(shop):
    """Without extrapolation, a rotor of twice the inertia moves for a twenty-fifth of the run."""
    gait = {"kind": "waypoints", "points": [[0.0], [0.1]], "times": [0, 0.2]}
    scenario = shop.rotor({"duration": 5, "controller": gait, "check": {"extrapolate": False, "tolerance": 0.01}})
    base, rotor = scenario.robot.links
    wrong = replace(scenario.robot, links=(base, replace(rotor, inertia=2 * rotor.inertia)))
    assert lw.check(scenario).verdict == "agree"
    assert disagreeing_quantities(lw.check(replace(scenario, engine_robot=wrong))) == {"the effort of joint 'j'"}


def test_an_agreement_names_what_was_too_small_to_judge(shop):
    finger = shop.link("finger", 1e-9, (1e-10,) * 3), shop.joint("k", "rotor", "finger")
    scenario = shop.rotor({"controller": {"kind": "sine", "amplitude": [1.0, 1.0]}}, more=finger)
    *others, link = scenario.robot.links
    wrong = replace(scenario.robot, links=(*others, replace(link, inertia=1.1 * link.inertia)))
    assert "too small" not in lw.check(scenario).reason
    assert lw.check(replace(scenario, engine_robot=wrong)).reason.endswith("to be judged: the effort of joint 'k'")


def test_damping_in_a_prescribed_joint_disagrees_in_its_effort():
    result = lw.check(lw.load("two-link-snake", {"engine.parameters.joint_damping": 0.05}))
    assert disagreeing_quantities(result) == {"the effort of joint 'alpha'"}


def test_a_microswimmer_is_held_to_its_own_size():
    small = {"parameters.length": 33e-6}
    assert lw.check(lw.load("purcell-swimmer", small)).verdict == "agree"
    result = lw.check(lw.load("purcell-swimmer", small | {"engine.parameters.length": 55e-6}))
    assert "the root's position" in disagreeing_quantities(result) and result.difference < 1e-5


def test_masses_that_move_nothing_show_in_the_constraint_forces():
    assert disagreeing_quantities(
        lw.check(lw.load("four-bar", {"engine.parameters.density": 2.02, "duration": 0.5}))
    ) == {"the force in loop 1 (link 'coupler')"}
    heavier = {"engine.parameters": {"mass": 1.01, "inertia": 0.2525}}
    assert all(
        "load" in name or "force" in name
        for name in disagreeing_quantities(lw.check(lw.load("chaplygin-sleigh", heavier)))
    )


def test_efforts_that_are_not_unique_do_not_disagree():
    """Two drives on a parallelogram can push against each other by any amount."""
    gait = {"kind": "sine", "joints": ["crank", "rocker"], "amplitude": [0.4, 0.4], "offset": [1.2, 1.2], "omega": 3}
    keys = {"parameters": {"coupler": 0.4, "rocker": 0.15}, "start": {"joints": {"coupler": -1.2}}, "controller": gait}
    result = lw.check(lw.load("four-bar", keys))
    assert result.verdict == "agree", result.reason
    assert lw.check(lw.load("four-bar", keys | {"engine.parameters.density": 2.02})).verdict == "disagree"


def test_a_disagreement_names_when_the_solvers_part(command, tmp_path):
    """The damping has nothing to act on until the joint starts to move, after a second."""
    gait = '{kind="waypoints",points=[[0.3],[0.3],[0.8]],times=[0,1,2]}'
    keys = ["duration=2", f"controller={gait}", "engine.parameters.joint_damping=0.01"]
    arguments = [word for key in keys for word in ("--set", key)]
    status, out, _ = command("check", "two-link-snake", *arguments, "--json", "--out", tmp_path / "report.html")
    result = json.loads(out)
    (time,) = [quantity["parts_at"] for quantity in result["quantities"] if quantity["parts_at"]]
    assert (status, result["relative"], 1 < time < 1.1) == (1, 1e-4, True)
    assert f"part at t = {time:.4g} s in the effort of joint 'alpha'" in result["reason"]
    assert "Effort of joint &#39;alpha&#39;" in (tmp_path / "report.html").read_text()


def test_dry_friction_and_kinks_in_a_gait_do_not_disagree(shop):
    pieces = [{"duration": np.pi, "amplitude": [0.5], "omega": omega} for omega in (1.0, 3.0)]
    keys = {"duration": 2 * np.pi, "controller": {"kind": "piecewise", "pieces": pieces}}
    assert lw.check(shop.rotor(keys, '<dynamics friction="0.2" damping="0.1"/>')).verdict == "agree"


def test_a_sampled_position_command_is_compared_between_its_samples():
    ramp = {"kind": "python", "function": lambda state: [0.3 * state.time], "drive": "prescribed", "rate": 20}
    keys = SWING | {"controller": ramp, "duration": 1.0}
    assert lw.check(lw.load("pendulum", keys)).verdict == "agree"
    assert lw.check(lw.load("pendulum", keys | {"engine.parameters.mass": 1.01})).verdict == "disagree"


def test_a_theory_without_inertia_says_so_when_it_disagrees():
    result = lw.check(lw.load("purcell-swimmer", {"theory.inertia": False, "duration": 1.0}))
    assert (result.verdict, "leaves out the inertia" in result.reason) == ("disagree", True)


def test_runs_that_test_nothing_say_so(shop):
    falling = shop.load([shop.link("a"), shop.link("b"), shop.joint("j", "a", "b")], {"world.ground": False})
    steady = {"kind": "python", "function": lambda state: [state.time], "drive": "prescribed", "rate": 10}
    for scenario in (lw.load("pendulum", {"start.joints.swing": 0}), falling, shop.rotor({"controller": steady})):
        assert "tests nothing" in inconclusive_reason(scenario)
    held = {"controller": {"kind": "sine", "amplitude": [0]}}
    pushed = {"loads": [{"link": "rotor", "xyz": [1, 0, 0], "force": [0, 2, 0]}]}
    assert "tests nothing" in inconclusive_reason(shop.rotor(held | pushed))


def test_a_balanced_pendulum_is_ill_conditioned():
    assert "ill-conditioned" in inconclusive_reason(lw.load("pendulum", {"start.joints.swing": np.pi}))


def test_chaos_is_ill_conditioned_but_a_wrong_model_shows_before_it_sets_in(tmp_path):
    links = "".join(
        f'<link name="{name}"><inertial><origin xyz="0.2 0 0"/><mass value="{mass}"/>'
        '<inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial></link>'
        f'<joint name="{name}" type="continuous"><parent link="{parent}"/><child link="{name}"/>'
        f'<origin xyz="0.2 0 0"/><axis xyz="0 1 0"/></joint>'
        for name, parent, mass in (("a", "world", "1"), ("b", "a", "$(arg mass)"))
    )
    path = tmp_path / "double.xacro"
    path.write_text(
        f'<robot name="double" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:arg name="mass" default="1"/>'
        f'<link name="world"/>{links}</robot>'
    )
    keys = {"duration": 10, "start.joints.a": -1.0}
    assert "ill-conditioned" in inconclusive_reason(lw.load(path, keys))
    result = lw.check(lw.load(path, keys | {"engine.parameters.mass": 1.01}))
    assert disagreeing_quantities(result) and min(each.parts_at or np.inf for each in result.quantities) < 1


def test_runs_that_never_settle_say_so(monkeypatch):
    monkeypatch.setattr(crosscheck, "_MAX_STEPS", 10)
    assert "still changing" in inconclusive_reason(lw.load("two-link-snake", {"check.tolerance": 1e-9}))


def test_feet_name_the_theorys_friction_and_can_be_compared_roughly(shop):
    places = [(0.3, 0, 0.05), (-0.2, 0.3, 0.05), (-0.2, -0.3, 0.05)]
    feet = [shop.tag("foot", "sled", at, forward=0.2, backward=0.2, sideways=0.2) for at in places]
    sled = shop.load([shop.link("sled"), *feet], {"duration": 0.5, "loads": [{"link": "sled", "force": [3, 0, 0]}]})
    assert "rounds off the friction" in inconclusive_reason(sled)
    assert lw.check(lw.load(sled, {"check": {"extrapolate": False, "tolerance": 0.01}})).verdict == "agree"


def test_an_engine_that_cannot_converge_is_named(shop):
    scenario = scaled_robot(shop, "four-bar", 3, 1.0, ratio=1e6)
    assert "did not converge at joint" in inconclusive_reason(lw.load(scenario, {"duration": 0.3}))


def test_a_jump_in_speed_needs_only_one_run_to_show_the_skid():
    result = lw.check(lw.load("two-link-snake-two-rate"))
    assert (result.verdict, "slipped" in result.reason, len(result.levels)) == ("inconclusive", True, 1)


def test_without_a_theory_the_engine_runs_once_and_briefly_if_it_is_stiff(shop):
    result = lw.check(shop.rotor({"start.joint_speeds.j": 1.0}, '<dynamics friction="0.2"/>'))
    assert (result.verdict, len(result.levels), result.finest.time[-1]) == ("inconclusive", 1, 1.0)
    assert result.reason.startswith("the theory does not apply: joint 'j' has dry friction")
    stiff = lw.check(shop.rotor({"start.joint_speeds.j": 1.0}, '<dynamics friction="0.2" damping="1e6"/>'))
    assert "ran only to t = 0.0005 s" in stiff.reason


def test_without_a_theory_a_diverging_engine_is_part_of_the_reason(shop):
    drive = {"kind": "sine", "amplitude": [0], "offset": [1e6], "drive": "torque"}
    assert "diverged" in inconclusive_reason(shop.rotor({"controller": drive}, '<dynamics friction="0.2"/>'))


def differential_drive(shop, wheel_shape="", wheel_tags=False):
    parts = [shop.link("body", 2.0, xyz=(0.03, 0, 0)), shop.tag("caster", "body", (0.15, 0, 0))]
    for name, y in (("left", 0.1), ("right", -0.1)):
        parts += [
            shop.link(name, 0.2, (2e-4, 3e-4, 2e-4), shape=wheel_shape),
            shop.joint(name, "body", name, xyz=(0, y, 0), axis=(0, 1, 0)),
        ]
        if wheel_tags:
            parts.append(shop.tag("wheel", name, track=0.01))
    return shop.load(
        parts, {"duration": 4, "controller": {"kind": "waypoints", "points": [[0, 0], [10, 10]], "times": [0, 4]}}
    )


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict, lw.check])
def test_a_driven_wheel_tag_is_refused(shop, solve):
    with pytest.raises(lw.LinkwrightError, match=r"joint 'left' spins link 'left'.*<rolling>"):
        solve(differential_drive(shop, wheel_tags=True))


def test_wheels_that_are_collision_shapes_roll_in_the_engine_and_are_refused_by_the_theory(shop):
    """The spheres are the remedy that the refusal above gives. 10 rad of a 0.05 m wheel are 0.5 m."""
    scenario = differential_drive(shop, '<sphere radius="0.05"/>')
    assert lw.simulate(scenario).xyz[-1, 0] == pytest.approx(0.5, abs=1e-4)
    with pytest.raises(lw.TheoryError, match="link 'left' meets the ground with its collision shape") as refusal:
        lw.predict(scenario)
    assert refusal.value.partial.time[-1] < 0.01
    assert "does not apply" in inconclusive_reason(scenario)


def test_an_arm_that_swings_through_the_ground_has_an_event_in_the_theory(shop):
    parts = ['<link name="base"/>', shop.link("ball", shape='<sphere radius="0.1"/>')]
    parts.append(shop.joint("j", "base", "ball", "prismatic", (0, 0, 1), extra='<limit lower="-9" upper="9"/>'))
    scenario = shop.load(parts, {"world.base": "fixed"})
    (event,) = lw.predict(scenario).events
    assert (event.kind, event.time) == ("collision", pytest.approx(np.sqrt(1.8 / 9.81), abs=1e-3))
    assert "try world.ground = false" in inconclusive_reason(scenario)


def test_feet_beside_linear_drag_are_not_taken_for_drag(shop):
    feet = [shop.tag("foot", "b", (x, y, 0), forward=1, backward=1, sideways=1) for x, y in ((1, 0), (-1, 1), (-1, -1))]
    drag = '<linkwright><drag link="b" law="linear" from="-1 0 0" to="1 0 0" along="1" across="2"/></linkwright>'
    with pytest.raises(lw.TheoryError, match="only linear drag can decide"):
        lw.predict(shop.load([shop.link("b"), *feet, drag], {"theory.inertia": False}))
