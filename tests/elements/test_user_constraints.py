"""Constraints that a user writes, against built-in ones and closed forms."""

import casadi as ca
import numpy as np
import pytest
from engines import in_every_engine

import linkwright as lw

pytestmark = in_every_engine

SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}


class KnifeEdge(lw.ConstraintElement):
    link: str
    xyz: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def numeric(self, robot):
        frame = robot.link(self.link)
        return frame.velocity_at(frame.point(self.xyz)) @ frame.rotation[:, 1]

    def symbolic(self, robot):
        frame = robot.link(self.link)
        return (frame.rotation.T @ frame.velocity + ca.cross(frame.rotation.T @ frame.angular_velocity, self.xyz))[1]


def constraint(law, symbolic=None):
    return {
        "kind": type(
            "Mine", (lw.ConstraintElement,), {"numeric": law, "symbolic": symbolic or law, "__module__": __name__}
        )
    }


def two_rotors(shop, element, settings=None):
    """Of 0.1 and 0.3 kg·m², and the first has a torque of 1 N·m."""
    more = [shop.link("other", moments=(0.3, 0.3, 0.3)), shop.joint("k", "base", "other")]
    torque = {"kind": "step", "joints": ["j"], "target": [1.0], "drive": "torque"}
    return shop.rotor({"duration": 0.1, "controller": torque, "elements": [element]} | (settings or {}), more=more)


def belt(ratio):
    return lambda self, robot: [robot.joint("k")[1] - ratio * robot.joint("j")[1]]


def test_a_belt_shares_a_starting_speed_and_a_torque(shop):
    result = lw.check(two_rotors(shop, constraint(belt(2.0)), {"start.joint_speeds.j": 1.3}))
    assert result.verdict == "agree", result.reason
    assert "constraint 1" in result.quantities[-1].name
    for run in (result.engine, result.theory):  # the inertia is 0.1 + 2² · 0.3
        np.testing.assert_allclose(run.speeds, np.outer(0.1 + run.time / 1.3, [1, 2]), atol=1e-8)
        np.testing.assert_allclose(run.channels["constraint_force"], 0.3 * 2 / 1.3, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1e-6, 1e4])
def test_the_scale_of_a_velocity_changes_only_its_force(shop, factor):
    def rows(factor):
        return lambda self, robot: [factor * belt(2.0)(self, robot)[0]]

    result = lw.check(two_rotors(shop, constraint(rows(factor))))
    assert result.verdict == "agree", result.reason
    assert result.theory.speeds[-1] == pytest.approx([0.1 / 1.3, 0.2 / 1.3])
    assert result.theory.channels["constraint_force"][-1] == pytest.approx([0.6 / 1.3 / factor])
    assert lw.check(two_rotors(shop, constraint(rows(factor), rows(2 * factor)))).verdict == "disagree"


def test_check_catches_constraints_that_differ(shop):
    assert lw.check(two_rotors(shop, constraint(belt(2.0), belt(2.02)))).verdict == "disagree"


@pytest.mark.parametrize("scale", [1.0, 1e-3])
def test_a_knife_edge_moves_a_sleigh_as_a_wheel_does(shop, scale):
    body = shop.link("body", 2 * scale**3, np.array([0.1, 0.15, 0.2]) * scale**5, (0.3 * scale, 0.1 * scale, 0))
    start = {"duration": 0.2, "start.rpy": [0, 0, 2], "start.angular_velocity": [0, 0, 3], "engine.time_step": 0.002}
    supports = [
        shop.tag("wheel", "body", radius=0.05 * scale, track=scale),
        shop.tag("caster", "body", (scale, 0, 0), 0.05 * scale),
    ]
    wheeled = lw.predict(shop.load([body, *supports], start))
    result = lw.check(shop.load([body], SPACE | start | {"elements": [{"kind": KnifeEdge, "link": "body"}]}))
    assert result.verdict == "agree", result.reason
    units = [scale, scale, 1]
    np.testing.assert_allclose(result.engine.planar[-1] / units, wheeled.planar[-1] / units, atol=1e-6)


@pytest.mark.slow
def test_it_acts_together_with_contacts_and_a_gait():
    """A third axle, on the snake's head, leaves the gait alone to decide the motion."""
    snake = lw.load("two-link-snake", {"duration": 0.3, "controller.amplitude": [0.1], "controller.offset": [0.8]})
    first = snake.robot.tags[0]
    redundant = {"kind": KnifeEdge, "link": first.link, "xyz": first.xyz}
    ahead = redundant | {"xyz": np.add(first.xyz, (0.2, 0, 0))}
    for element in (redundant, ahead):
        result = lw.check(lw.load(snake, {"elements": [element]}))
        assert result.verdict == "agree", result.reason


def test_a_constraint_that_fights_a_gait_is_an_event_and_a_refusal(shop):
    lock = constraint(lambda self, robot: robot.joint("j")[1])
    scenario = shop.rotor({"duration": 0.01, "controller": {"kind": "sine", "amplitude": [1.0]}, "elements": [lock]})
    assert [str(event) for event in lw.simulate(scenario).events] == [
        "the engine could not hold the constraint of elements.0 (Mine) at t = 0 s"
    ]
    with pytest.raises(lw.TheoryError, match=r"the constraints of elements\.0 \(Mine\) cannot all hold"):
        lw.predict(scenario)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (lambda self, robot: robot.joint("j")[0] - 0.3, "to hold a position, return its rate"),
        (lambda self, robot: robot.joint("j")[0], "to hold a position, return its rate"),
        (lambda self, robot: robot.joint("j")[1] ** 2, "linear"),
        (lambda self, robot: robot.joint("j")[1] - 1, "stands still"),
        (lambda self, robot: robot.apply_effort("j", 1) or 0.0, "only returns its velocities"),
        (lambda self, robot: None, "returned"),
    ],
)
def test_what_is_no_constraint_on_velocities_is_refused(shop, law, message):
    for solve in (lw.simulate, lw.predict):
        with pytest.raises(lw.LinkwrightError, match=rf"elements\.0 \(Mine\).*{message}"):
            solve(two_rotors(shop, constraint(law)))


def test_laws_that_return_different_counts_are_refused(shop):
    twice = constraint(belt(2.0), lambda self, robot: belt(2.0)(self, robot) * 2)
    with pytest.raises(lw.InputError, match="return 1 velocities, and the symbolic laws 2"):
        lw.check(two_rotors(shop, twice))
