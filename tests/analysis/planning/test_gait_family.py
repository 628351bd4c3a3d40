"""Gait families: that they are optimal, smooth, and true cycle after cycle in the engine."""

from functools import cache

import numpy as np
import pytest
from planning_worlds import lopsided_swimmer

import linkwright as lw
from linkwright.core.groups import SE2

PHASES = np.linspace(0, 2 * np.pi, 720, endpoint=False)


@cache
def family_of(name):
    return lw.gait_family(lw.load(name))


def engine_cycles(family, steering, count=4, steps=1000):
    """The displacement of each cycle but the first in the engine, and the run."""
    period = 2 * np.pi / family.omega
    run = lw.simulate(
        lw.load(family.scenario(steering), {"duration": count * period, "engine.time_step": period / steps})
    )
    assert not run.events
    ends = run.planar[steps::steps]
    return SE2.compose(SE2.inverse(ends[:-1]), ends[1:]), run


def shapes(family, steering):
    return family.scenario(steering).drive.gait.at(PHASES / family.omega)


def efficiency(reduction, gait):
    """Squared rotation over energy, and the radius of the mean position's circle, by a sum over a fine polygon."""
    changes = np.roll(gait, -1, axis=0) - gait
    middles = gait + changes / 2
    poses = SE2.chain(SE2.exp(reduction.velocity(middles, changes)))
    places, turn = poses[:, 0] + 1j * poses[:, 1], poses[-1, 2]
    centre = places[-1] / (1 - np.exp(1j * turn))
    radius = abs(((places[:-1] - centre) * np.exp(-1j * turn * PHASES / (2 * np.pi))).mean())
    return turn**2 / np.einsum("ni,nij,nj", changes, reduction.metric(middles), changes), radius


def test_the_straight_gait_is_the_most_efficient_stroke():
    family = family_of("purcell-swimmer")
    gait, reduction = shapes(family, 0.0), lw.reduce(lw.load("purcell-swimmer"))
    changes = np.roll(gait, -1, axis=0) - gait
    path = np.sqrt(np.einsum("ni,nij,nj->n", changes, reduction.metric(gait + changes / 2), changes)).sum()
    x, y, turn = family.displacement(0.0)
    # The optimum of order 7 that was computed independently. Order 3 at an even pace comes within 0.1 % of it.
    assert 3 * (x**2 + y**2) / path**2 == pytest.approx(0.01236415, rel=1e-3)
    assert abs(turn) < 1e-4
    assert family.length == pytest.approx(3.0, rel=2e-3)


def test_a_turning_gait_has_its_radius_and_no_gait_near_it_on_that_circle_is_better():
    family, reduction = family_of("purcell-swimmer"), lw.reduce(lw.load("purcell-swimmer"))
    steering = family.steering[np.abs(family.steering - 0.35).argmin()]
    gait = shapes(family, steering)
    best, radius = efficiency(reduction, gait)
    assert radius == pytest.approx(family.length / (4 * np.tan(steering)), rel=2e-3)
    random = np.random.default_rng(0)
    for _ in range(10):
        other = gait + sum(0.04 * np.cos(k * PHASES[:, None] + random.uniform(0, 7, 2)) for k in (1, 2, 3))
        for _ in range(5):  # bend the body until the circle is the same again
            found, bent = (efficiency(reduction, other + change)[1] for change in (0, 1e-4))
            other = other + 1e-4 * (radius - found) / (bent - found)
        value, found = efficiency(reduction, other)
        assert found == pytest.approx(radius, rel=1e-4)
        assert 0.9 * best < value < best


def test_gaits_vary_smoothly_within_the_limits_and_turn_ever_further():
    family = family_of("purcell-swimmer")
    angles = np.linspace(family.steering[0], family.steering[-1], 41)
    gaits = np.array([shapes(family, angle) for angle in angles])
    assert 1.99 < np.abs(gaits).max() <= 2.0
    assert np.abs(np.diff(gaits, axis=0)).max() < 0.25
    assert np.abs(np.diff(gaits, 2, axis=0)).max() < 0.08
    turns = np.array([family.displacement(angle)[2] for angle in angles])
    assert (np.diff(turns) > 0).all()
    assert turns[-1] > 0.45
    assert turns[0] == pytest.approx(-turns[-1], rel=0.01)  # this swimmer is symmetric, which the search does not know


@pytest.mark.parametrize("steering", [-0.93, 0.27])
def test_the_engine_repeats_the_displacement_of_an_interpolated_gait(steering):
    family = family_of("purcell-swimmer")
    cycles, _ = engine_cycles(family, steering)
    assert np.abs(cycles - family.displacement(steering)).max() < 0.005  # a cycle moves it by 0.25 m


@pytest.mark.slow
def test_a_snake_repeats_its_displacement_without_slipping():
    family = family_of("three-link-snake")
    coarse, fine = (engine_cycles(family, 0.6, count=3, steps=steps)[0] for steps in (1500, 3000))
    assert np.abs(2 * fine - coarse - family.displacement(0.6)).max() < 1e-3  # a cycle moves it by 2.6 m


@pytest.mark.slow
def test_a_lopsided_robot_turns_both_ways_in_its_own_manner(shop):
    family = lw.gait_family(lopsided_swimmer(shop))
    right, left = (family.displacement(angle) for angle in family.steering[[0, -1]])
    assert right[2] < -0.05 and left[2] > 0.05
    assert abs(right[2] + left[2]) > 0.1 * left[2]
    for angle, stated in zip(family.steering[[0, -1]], (right, left), strict=True):
        cycles, _ = engine_cycles(family, angle)
        sizes = (1, 1, family.length / 2)
        assert np.linalg.norm((cycles - stated) * sizes, axis=1).max() < 0.025 * np.linalg.norm(stated * sizes)


@pytest.mark.slow
def test_a_heavy_swimmer_is_slowed_until_its_cycles_are_as_stated():
    family = lw.gait_family(lw.load("purcell-swimmer", {"parameters.mass": 2.0}))
    stated = family.displacement(0.5)
    assert family.omega < 1
    assert np.abs(engine_cycles(family, 0.5)[0] - stated).max() < 0.01
    hasty = lw.simulate(lw.load(family.scenario(0.5), {"controller.omega": 1.0, "duration": 2 * np.pi}))
    assert np.abs(hasty.planar[-1] - stated).max() > 0.03
    with pytest.raises(lw.TheoryError, match=r"inertia changes the displacement .* lower controller\.omega"):
        lw.gait_family(lw.load("purcell-swimmer", {"parameters.mass": 200.0}))


@pytest.mark.slow
def test_a_swimmer_of_next_to_no_mass_has_the_same_family():
    family = lw.gait_family(lw.load("purcell-swimmer", {"parameters.mass": 1e-7}))
    assert family.displacement(0.5)[2] == pytest.approx(family_of("purcell-swimmer").displacement(0.5)[2], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("pendulum", {}, "free base"),
        ("two-link-snake", {}, "carries momentum"),
        ("floating-snake", {}, "carries momentum"),
        ("purcell-swimmer", {"theory.inertia": True}, "carries momentum"),
        (
            "purcell-swimmer",
            {"controller": {"kind": "sine", "joints": ["alpha1"], "amplitude": [1]}},
            "joint 'alpha2' is passive",
        ),
        ("purcell-swimmer", {"world.wind": [0.1, 0, 0]}, "world.wind: a steady force"),
        ("purcell-swimmer", {"loads": [{"link": "middle", "force": [1, 0, 0]}]}, "loads: a steady force"),
        ("three-link-snake", {"world.terrain": {"kind": "slope", "angle": 0.1}}, "world.terrain"),
        ("n-link-snake-scales", {}, "<foot>"),
        ("differential-drive", {}, "<rolling>"),
        ("sand-swimmer", {}, "dry friction"),
        ("helical-swimmer", {}, "moves in space"),
    ],
)
def test_a_robot_whose_cycles_do_not_follow_from_its_shape_is_refused(name, keys, message):
    with pytest.raises(lw.TheoryError, match=message):
        lw.gait_family(lw.load(name, keys))


@pytest.mark.parametrize("steering", [2.0, np.nan, "left", None])
def test_a_steering_angle_outside_the_family_is_refused(steering):
    with pytest.raises(lw.InputError, match=r"steering: is .* give an angle from -1\.04"):
        family_of("purcell-swimmer").displacement(steering)


def test_a_straight_snake_without_a_gait_is_told_to_add_one():
    with pytest.raises(lw.SimulationError, match=r"add a \[controller\] gait with an `offset`"):
        lw.gait_family(lw.load("three-link-snake", {"controller": None}))
