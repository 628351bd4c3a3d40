"""The scenario keys that give any joint a spring, or change the one that it has."""

import numpy as np
import pytest

import linkwright as lw

SPRING = '<linkwright><spring joint="j" stiffness="5" rest="0.3"/></linkwright>'


@pytest.mark.parametrize(
    ("tags", "keys", "rest"),
    [([], {"joints.j.rest": -0.2}, -0.2), ([SPRING], {}, 0.3), ([SPRING], {"joints.j.rest": 0.1}, 0.1)],
)
def test_the_joint_swings_about_its_rest_at_the_given_stiffness(shop, engine, tags, keys, rest):
    scenario = shop.rotor({"joints.j.stiffness": 0.9, "engine.time_step": 1e-3} | keys, more=tags)
    for run, error in ((lw.predict(scenario), 1e-9), (lw.simulate(scenario), 1e-3)):
        assert run.joint("j") == pytest.approx(rest * (1 - np.cos(3 * run.time)), abs=error)
    assert len(lw.load(scenario, {"joints.j": None}).robot.tags) == len(tags)


@pytest.mark.parametrize(
    ("tags", "keys", "message"),
    [
        ([], {"joints.j.rest": 0.1}, "has no spring; set joints.j.stiffness"),
        ([SPRING, SPRING], {"joints.j.stiffness": 1}, "several <spring> tags"),
        ([], {"joints.j.stiffness": 1, "joints.j.type": "fixed"}, "a fixed joint has no stiffness"),
        ([], {"joints.j.stiffness": -1}, "joints.j.stiffness"),
    ],
)
def test_a_spring_that_cannot_be_set_is_refused(shop, tags, keys, message):
    with pytest.raises(lw.InputError, match=message):
        shop.rotor(keys, more=tags)
