"""Loops and springs, against the closed forms of the four-bar, the slider-crank and the oscillator."""

import numpy as np
import pytest
from engines import in_every_engine
from numpy.testing import assert_allclose

import linkwright as lw
from linkwright.analysis.energy import mechanical_energy

pytestmark = in_every_engine

HELD = {"world.base": "fixed", "world.ground": False}


def rocker_angles(crank, frame=0.4, a=0.15, b=0.45, c=0.3):
    """Both branches, by the law of cosines."""
    diagonal = a * np.exp(1j * crank) - frame
    opening = np.arccos((abs(diagonal) ** 2 + c**2 - b**2) / (2 * c * abs(diagonal)))
    return np.angle(diagonal) - opening, np.angle(diagonal) + opening


def same_angle(first, second, tolerance=1e-12):
    return abs(np.exp(1j * first) - np.exp(1j * second)) < tolerance


def slider_crank(shop, settings, axis='axis="0 0 1"'):
    parts = [shop.link(name) for name in ("base", "crank", "rod", "slider")]
    parts += [shop.joint("turn", "base", "crank"), shop.joint("pin", "crank", "rod", xyz=(0.1, 0, 0))]
    parts.append(shop.joint("slide", "base", "slider", "prismatic", axis=(1, 0, 0), extra='<limit upper="1"/>'))
    parts.append(f'<linkwright><loop link="rod" xyz="0.3 0 0" to_link="slider" to_xyz="0 0 0" {axis}/></linkwright>')
    return shop.load(parts, HELD | {"start.joints": {"turn": 1.0, "pin": -1.2, "slide": 0.3}} | settings)


@pytest.mark.parametrize(("branch", "side"), [(0, 1), (1, -1)])
def test_a_rough_guess_assembles_on_its_own_branch_and_stays_there_for_a_whole_turn(branch, side):
    guess = {"start.joints": {"crank": 0.0, "coupler": side * 0.2, "rocker": side * 2.0}}
    mechanism = lw.linkage(lw.load("four-bar", guess))
    assert (mechanism.freedom, mechanism.redundant, mechanism.inputs) == (1, 3, ("crank",))
    for crank in (0.0, 2.0, 5.0):
        assert same_angle(mechanism.assemble([crank])[2], rocker_angles(crank)[branch], 1e-11)


def test_the_slider_crank_has_its_textbook_jacobian_and_dead_points(shop):
    cranked = lw.linkage(slider_crank(shop, {"start.hold": ["turn"]}))
    speed = -0.1 * np.sin(1) * (1 + 0.1 * np.cos(1) / np.sqrt(0.09 - 0.01 * np.sin(1) ** 2))
    assert_allclose(cranked.output_jacobian("slider")[:, 0], [speed, 0, 0], atol=1e-12)
    demand = cranked.demand("slider", (0, 0, 0), (5, 0, 0), (2, 0, 0))
    assert (demand.torque[0], demand.speed[0], demand.power) == pytest.approx((5 * speed, 2 / speed, 10))
    assert cranked.singular_poses == ()

    pushed = lw.linkage(slider_crank(shop, {"start.hold": ["slide"]}))
    assert {kind for kind, _ in pushed.singular_poses} == {"dead point"}
    assert sorted(pose[2] for _, pose in pushed.singular_poses) == pytest.approx([0.2, 0.4])
    with pytest.raises(lw.TheoryError, match="singular"):
        pushed.jacobian([0, 0, 0.4])
    with pytest.raises(lw.InputError, match="cannot move like that"):
        pushed.demand("slider", (0, 0, 0), (1, 0, 0), (1, 1, 0))


def test_the_freedom_is_counted_right_at_a_singular_start():
    flat = dict.fromkeys(["crank1", "crank2", "crank3", "coupler1", "coupler2"], 0.0)
    assert lw.linkage(lw.load("double-four-bar", {"start.joints": flat})).freedom == 1


def test_a_loop_that_cannot_close_is_refused_with_its_gap():
    with pytest.raises(lw.InputError, match=r"cannot close: a gap of 0\.45 m remains with 'crank' held"):
        lw.load("four-bar", {"parameters.coupler": 1.0})


@pytest.mark.parametrize("axis", ["", 'axis="0 0 -3"'])
def test_the_solvers_agree_on_a_driven_loop_on_a_free_tumbling_base(shop, axis):
    drive = {"kind": "sine", "joints": ["turn"], "amplitude": [0.3], "drive": "torque", "omega": 3.0}
    free = {
        "controller": drive,
        "world.base": "free",
        "start.angular_velocity": [0.3, 1, 0.5],
        "engine.iterations": 1000,
    }
    assert lw.check(slider_crank(shop, free | {"check.tolerance": 1e-5}, axis)).verdict == "agree"


def test_a_hinge_holds_what_a_ball_joint_lets_turn(shop):
    def freedom(axis):
        parts = [shop.link(name) for name in "ab"] + [shop.joint("j", "a", "b", axis=(1, 0, 0))]
        loop = f'<linkwright><loop link="a" xyz="1 0 0" to_link="b" to_xyz="1 0 0" {axis}/></linkwright>'
        scenario = shop.load([*parts, loop], HELD | {"loads": [{"link": "b", "xyz": [0, 1, 0], "force": [0, 0, 1]}]})
        turned = [abs(solve(scenario).joint("j")[-1]) > 1e-6 for solve in (lw.simulate, lw.predict)]
        return lw.linkage(scenario).freedom, *turned

    assert (freedom(""), freedom('axis="0 0 1"')) == ((1, True, True), (0, False, False))


def test_the_theory_keeps_a_loop_closed_and_its_energy():
    run = lw.predict(lw.load("four-bar", {"duration": 5}))
    assert run.channels["loop_gap"].max() < 1e-10
    assert np.ptp(mechanical_energy(run)) < 1e-8


def test_driving_a_loop_past_its_reach_is_reported_by_both_solvers():
    drive = {"kind": "sine", "joints": ["rocker"], "amplitude": [1.5], "offset": [1.8]}
    scenario = lw.load("four-bar", {"controller": drive, "start": {"joints": {"crank": 1.5, "coupler": -1.0}}})
    with pytest.raises(lw.TheoryError, match="singular"):
        lw.predict(scenario)
    assert lw.check(scenario).verdict == "inconclusive"


def test_a_spring_oscillates_about_its_rest_and_adds_to_a_drive(shop, extrapolated):
    spring = [
        '<linkwright><spring joint="j" stiffness="0.6" rest="0.3"/><spring joint="j" stiffness="0.3"/></linkwright>'
    ]
    push = {"kind": "sine", "drive": "torque", "amplitude": [0], "offset": [0.27]}
    scenario, exact = shop.rotor({"controller": push}, more=spring), 0.5 * (1 - np.cos(3))
    assert lw.predict(scenario).joint("j")[-1] == pytest.approx(exact, abs=1e-10)
    assert extrapolated(scenario, lambda run: run.joint("j")[-1], 400) == pytest.approx(exact, abs=1e-7)
    assert np.ptp(mechanical_energy(lw.predict(shop.rotor({}, more=spring)))) < 1e-10


def test_a_spring_too_stiff_for_the_step_is_refused(shop):
    with pytest.raises(lw.InputError, match=r"time_step = 0\.00031 or less"):
        lw.simulate(
            shop.rotor(
                {"engine.time_step": 0.001}, more=['<linkwright><spring joint="j" stiffness="1e6"/></linkwright>']
            )
        )


def test_a_guess_with_all_links_in_line_still_assembles():
    assert lw.simulate(lw.load("four-bar", {"start": None, "duration": 0.01})).channels["loop_gap"][0] < 1e-12


def test_open_poses_and_contradictory_speeds_are_refused():
    with pytest.raises(lw.InputError, match="leaves a loop open"):
        lw.linkage(lw.load("four-bar")).jacobian([0, 2, 0.3])
    with pytest.raises(lw.InputError, match="tear a loop open"):
        lw.load("four-bar", {"start.joint_speeds": {"crank": 1, "rocker": 5}})
