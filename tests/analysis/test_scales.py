"""Robots from 10 µm to 100 m, with mass ratios of up to a million."""

import numpy as np
import pytest
from scaled_robots import FAMILIES, drawn, error_of_plain_run, scaled_robot

import linkwright as lw

STEP_ERROR = 0.05  # what 1000 steps of a first-order method may leave; 1e-3 is typical


@pytest.mark.parametrize("seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(16, 160))])
def test_no_run_is_wrong_without_an_event_and_no_check_disagrees(shop, seed):
    scenario = drawn(shop, seed)
    run, result = lw.simulate(scenario), lw.check(scenario)
    assert run.events or error_of_plain_run(run, lw.predict(scenario)) < STEP_ERROR
    # Only a chain on wheels has an excuse: a heavy link can tip it over, or take the load off a light one.
    assert result.verdict == ("inconclusive" if result.finest.events else "agree"), result.reason
    assert not result.finest.events or FAMILIES[seed % len(FAMILIES)] == "wheeled"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_robot_moves_alike_at_any_size(shop, family):
    """Both solvers obey the scaling laws, which neither knows. The masses go from 1e-12 to 1e9 kg."""

    def without_units(solve, size):
        scenario = scaled_robot(shop, family, 0, size, ratio=3)
        run = solve(lw.load(scenario, {"engine.time_step": scenario.duration / 200}))
        assert run.events == () or solve is lw.predict
        joints = np.array([size if joint.kind == "prismatic" else 1.0 for joint in run.robot.moving])
        return np.hstack([run.xyz / size, run.positions / joints]), run.efforts * joints / (1000 * size**4)

    for solve, motion_error, effort_error in ((lw.simulate, 1e-7, 1e-5), (lw.predict, 1e-9, 1e-8)):
        motion, efforts = without_units(solve, 1.0)
        for size in (1e-5, 100.0):
            scaled_motion, scaled_efforts = without_units(solve, size)
            np.testing.assert_allclose(scaled_motion, motion, rtol=0, atol=motion_error)
            np.testing.assert_allclose(scaled_efforts, efforts, rtol=0, atol=effort_error * np.abs(efforts).max())


def test_a_microswimmer_has_the_known_displacement_and_connection():
    """Purcell's stroke covers (−0.1484970643, 0.0402010991) link lengths."""
    keys = {"parameters": {"length": 1e-5, "mass": 3e-9, "along": 2e-3, "across": 4e-3}, "theory.inertia": False}
    small = lw.load("purcell-swimmer", keys)
    np.testing.assert_allclose(lw.predict(small).xyz[-1, :2] / 1e-5, (-0.1484970643, 0.0402010991), atol=1e-9, rtol=0)
    connections = [lw.reduce(each).connection([0.5, -0.3]) for each in (small, lw.load("purcell-swimmer"))]
    np.testing.assert_allclose(connections[0] / [[1e-5], [1e-5], [1]], connections[1], atol=1e-10)


def test_a_picogram_link_in_a_loop_does_not_stall_the_theory(shop):
    """A parallelogram with a coupler of no weight swings like its two cranks."""
    parts = ['<link name="base"/>', shop.link("coupler", 1e-12, (1e-13,) * 3, (0.5, 0, 0))]
    parts += [shop.link(name, xyz=(0, 0, -0.5)) for name in "ab"]
    places = (("a", "base", (0, 0, 0)), ("coupler", "a", (0, 0, -1)), ("b", "base", (1, 0, 0)))
    parts += [shop.joint(name, parent, name, xyz=xyz, axis=(0, 1, 0)) for name, parent, xyz in places]
    held = {"world.base": "fixed", "world.ground": False}
    loop = '<linkwright><loop link="coupler" xyz="1 0 0" to_link="b" to_xyz="0 0 -1" axis="0 1 0"/></linkwright>'
    linked = shop.load([*parts, loop], held | {"start.joints": {"a": 0.5, "coupler": -0.5, "b": 0.5}})
    alone = shop.load([parts[0], parts[2], parts[4]], held | {"start.joints.a": 0.5})
    np.testing.assert_allclose(lw.predict(linked).joint("b"), lw.predict(alone).joint("a"), atol=1e-9)
