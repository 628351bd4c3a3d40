"""Each verdict of the cross-check, and its report."""

import base64
import re

import numpy as np
import pytest
from input_samples import write
from random_robots import random_tree

import linkwright as lw
from linkwright.validation.rows import near
from linkwright.validation.sources import CLOSED_FORM


def test_a_row_can_fail():
    assert [near("", CLOSED_FORM, 1.0, got, 0.1).status for got in (1.05, 1.2, np.nan, None)] == ["pass", *["fail"] * 3]


@pytest.mark.parametrize("mass", [0.06, 0.0527])
def test_a_wrong_engine_mass_disagrees(mass):
    result = lw.check(lw.load("two-link-snake", {"engine.parameters.mass1": mass}))
    assert result.verdict == "disagree"
    assert result.order == pytest.approx(1, abs=0.1)


def test_a_skid_is_inconclusive_and_named():
    result = lw.check(lw.load("two-link-snake", {"parameters.friction": 0.005}))
    assert result.verdict == "inconclusive"
    assert re.match(r"the wheel on link 'link\d' slipped at t = ", result.reason)


def test_a_joint_limit_is_inconclusive_and_named(shop):
    scenario = shop.rotor({"start.joint_speeds.j": 1.0}, '<limit lower="-0.5" upper="0.5"/>', "revolute")
    result = lw.check(scenario)
    assert (result.verdict, result.reason[:31]) == ("inconclusive", "joint 'j' hit a limit at t = 0.")


def test_a_singular_gait_is_inconclusive_with_a_report(tmp_path):
    result = lw.check(lw.load("three-link-snake", {"controller.offset": [0.0, 0.0], "duration": 1.0}))
    assert (result.verdict, result.difference) == ("inconclusive", None)
    result.save(tmp_path / "report.html")
    assert "singular shape" in (tmp_path / "report.html").read_text()


def test_a_robot_at_rest_agrees_without_an_order(shop):
    result = lw.check(shop.cart({}))
    assert (result.verdict, result.order) == ("agree", None)


@pytest.mark.parametrize("backend", ["pybullet", "mujoco"])
@pytest.mark.parametrize("base", ["free", "fixed"])
def test_a_tumbling_spatial_tree_agrees(base, backend, tmp_path):
    urdf = random_tree(np.random.default_rng(3)).replace('effort="1" velocity="1"', "")
    settings = {"world.ground": False, "world.base": base, "start.rpy": [0.4, -1.0, 2.0], "duration": 0.5}
    settings |= {"loads": [{"link": "l3", "xyz": [0.1, 0.2, 0.3], "force": [3, -2, 5]}], "engine.backend": backend}
    result = lw.check(lw.load(write(tmp_path / "tree.urdf", urdf), settings))
    assert result.verdict == "agree", result.reason
    assert np.ptp(result.theory.positions, axis=0).max() > 0.05


def test_a_robot_that_pitches_on_one_axle_agrees(shop):
    parts = [shop.link("b", xyz=(0.05, 0, -0.03)), shop.tag("wheel", "b", track=0.5)]
    result = lw.check(shop.load(parts, {"start.angular_velocity": [0, 0, 1], "start.velocity": [0.5, 0, 0]}))
    assert result.verdict == "agree", result.reason
    assert np.ptp(result.theory.rpy[:, 1]) > 0.5


def test_the_report_is_self_contained_and_keeps_names_as_text(shop, tmp_path):
    name = "&lt;b>$x^$"
    settings = {"description": "<script>alert(1)</script>", "world.ground": False, "start.velocity": [1, 0, 0]}
    lw.check(shop.load([shop.link(name)], settings)).save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in html
    assert "<script" not in html
    (source,) = re.findall(r'(?:src|href)="([^"]*)"', html)
    picture = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()
    assert all(title in picture for title in ("Path of &lt;b&gt;", "Error over time", "Convergence"))


def test_what_the_contact_solver_leaves_unresolved_is_not_slip():
    assert lw.check(lw.load("three-link-snake", {"controller.offset": [0.6, -0.6]})).verdict == "agree"


def test_a_difference_at_rounding_is_no_disagreement():
    result = lw.check(lw.load("snakeboard", {"check.tolerance": 1e-15}))
    assert (result.verdict, "rounding" in result.reason) == ("inconclusive", True)


def test_the_step_suits_a_fast_starting_spin(shop):
    torque = {"kind": "sine", "drive": "torque", "amplitude": [0.0], "offset": [0.0]}
    arm = [shop.link("a"), shop.link("b", xyz=(1, 0, 0)), shop.joint("j", "a", "b", xyz=(1, 0, 0))]
    spin = {"duration": 0.6, "world.ground": False, "start.angular_velocity": [20, 3, 9], "controller": torque}
    assert lw.check(shop.load(arm, spin | {"check.tolerance": 1e-3})).verdict == "agree"


@pytest.mark.parametrize(
    ("key", "value", "kind"), [("world.gravity", [0, 0, 1], "lift"), ("parameters.friction", 0, "slip")]
)
def test_the_theory_says_when_its_contact_forces_are_impossible(key, value, kind):
    assert lw.predict(lw.load("two-link-snake", {key: value})).events[0].kind == kind
