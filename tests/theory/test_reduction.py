"""The reduced equations against hand-derived formulas, the full equations and the engine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from random_robots import random_chain
from scipy.integrate import cumulative_simpson

import linkwright as lw
from linkwright.analysis.convergence import distance
from linkwright.scenario.grid import Grid
from linkwright.theory.prediction import predict_on

# The lengths, masses and moments of inertia of the two-link snake's links.
L, R = 0.162, 0.486
M1, M2 = 0.0526, 0.07488
J1, J2 = 0.01022, 0.0199


def test_the_snakes_reconstruction_equation_matches_a_derivation_by_hand():
    snake = lw.reduce(lw.load("two-link-snake"))
    for a in (0.0, 0.4, -1.3):  # the joint angle α
        allowed = np.array([(R + L * np.cos(a)) / 2, 0, np.sin(a)])
        # The Jacobian from (ξ, α̇) to the velocity of link 2's centre and its rate of turn.
        jacobian = np.array([[1, 0, -R / 2 * np.sin(a), -R / 2 * np.sin(a)], [0, 1, 0, 0], [0, 0, 1, 1]])
        jacobian[1, 2:] = L / 2 + R / 2 * np.cos(a), R / 2 * np.cos(a)
        mass = np.diag([M1, M1, J1, 0]) + jacobian.T @ np.diag([M2, M2, J2]) @ jacobian
        rows = np.array([[0, 1, 0, 0], [-np.sin(a), np.cos(a), 0] @ jacobian, allowed @ mass[:3]])
        assert_allclose(snake.directions([a])[:, 0], allowed, atol=1e-14)
        assert_allclose(snake.connection([a])[:, 0], np.linalg.solve(rows[:, :3], rows[:, 3]), atol=1e-13)
        assert_allclose(snake.gamma([a])[:, 0], np.linalg.inv(rows[:, :3])[:, 2], atol=1e-11)


@pytest.mark.parametrize("name", ["two-link-snake", "chaplygin-sleigh", "two-link-snake-torque"])
def test_sigma_gives_the_momentum_of_the_full_equations(name):
    scenario = lw.load(name)
    reduction = lw.reduce(scenario)
    run = predict_on(Grid.of(scenario), reduced=False)
    p = reduction.momentum(run)
    sigma = reduction.sigma(run.positions)
    quadratic_forms = [(0.5 * run.speeds, sigma.rr, run.speeds), (p, sigma.pr, run.speeds), (0.5 * p, sigma.pp, p)]
    rate = sum(np.einsum("tj,tijk,tk->ti", *factors) for factors in quadratic_forms)
    assert np.ptp(p, axis=0).max() > 1e-3
    assert_allclose(p[0] + cumulative_simpson(rate, x=run.time, axis=0, initial=0), p, atol=1e-10)


def test_the_scaled_momentum_changes_only_by_sigma_rr():
    scenario = lw.load("two-link-snake")
    reduction = lw.reduce(scenario)
    run = lw.predict(scenario)
    factor = reduction.integrating_factor(run.positions)
    rate = factor * reduction.sigma(run.positions).rr[:, 0, 0, 0] * run.speeds[:, 0] ** 2 / 2
    assert np.ptp(factor) > 0.1
    assert_allclose(reduction.scaled_momentum(run), cumulative_simpson(rate, x=run.time, initial=0), atol=1e-11)


def test_without_an_integrating_factor_asking_for_it_is_an_error():
    with pytest.raises(lw.TheoryError, match="no integrating factor"):
        lw.reduce(lw.load("chaplygin-sleigh")).integrating_factor([])


def test_the_reduced_base_dynamics_give_the_torque_of_the_full_equations():
    scenario = lw.load("two-link-snake", {"parameters.rolling_damping": 0.02, "parameters.joint_damping": 0.01})
    reduction = lw.reduce(scenario)
    run = lw.predict(scenario)
    torque = reduction.torque(run.positions, run.speeds, -run.positions, reduction.momentum(run))
    assert_allclose(torque, run.efforts, atol=1e-12)


def test_a_doubled_axle_changes_nothing(shop):
    def sleigh(*sides):
        axles = [shop.tag("wheel", "b", (0, y, 0), track=0.1) for y in sides]
        parts = [shop.link("b", xyz=(0.5, 0, 0)), shop.tag("caster", "b", (1, 0, 0)), *axles]
        return shop.load(parts, {"start.angular_velocity": [0, 0, 1]})

    assert lw.reduce(sleigh(0.2, -0.2)).momenta == 2
    assert distance(lw.predict(sleigh(0.2, -0.2)), lw.predict(sleigh(0.0))) < 1e-10


def test_a_robot_that_can_tip_over_has_no_planar_reduction(shop):
    with pytest.raises(lw.TheoryError, match="does not stay in the horizontal plane"):
        lw.reduce(shop.load([shop.link("b", xyz=(0, 0, 0.3)), shop.tag("wheel", "b", track=0.3)]))


def test_a_shape_of_the_wrong_size_is_refused():
    with pytest.raises(lw.InputError, match="shape: its last axis has 2 entries; give 1"):
        lw.reduce(lw.load("two-link-snake")).connection([0.1, 0.2])


@pytest.mark.parametrize("name", ["connection", "gamma", "directions", "metric"])
def test_a_shape_can_be_a_number_a_sequence_an_array_or_a_keyword(name):
    method = getattr(lw.reduce(lw.load("two-link-snake")), name)
    expected = method([0.3])
    for shape in (0.3, (0.3,), np.array([0.3])):
        assert np.array_equal(method(shape), expected)
        assert np.array_equal(method(shape=shape), expected)
    assert method(np.full((4, 2, 1), 0.3)).shape == (4, 2, *expected.shape)


@pytest.mark.parametrize("seed", range(10))
def test_random_chains_agree_in_all_three_solvers(seed, shop):
    axles = 2 + seed % 2
    scenario = random_chain(shop, np.random.default_rng(seed), axles=axles)
    grid = Grid(scenario, 0.05)
    assert lw.reduce(scenario).kind == {2: "mixed", 3: "principally kinematic"}[axles]
    assert distance(predict_on(grid), predict_on(grid, reduced=False)) < 1e-9
    result = lw.check(scenario)
    assert result.verdict == "agree", result.reason
    assert result.difference < 1e-6
    assert result.order == pytest.approx(1, abs=0.1)
