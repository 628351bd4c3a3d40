"""An audit's error bars and horizon hold answers that it did not produce, and are not needlessly wide."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import linkwright as lw
from linkwright.analysis.summary import run_metrics

GRAVITY = 9.81
ROD = 0.5
engines = pytest.mark.parametrize("backend", ["pybullet", "mujoco"])


def share_of_bar(metric, truth):
    return abs(truth - metric.value) / metric.error


@engines
def test_a_skidding_box_stops_within_its_bar_of_coulombs_distance(shop, backend):
    link = shop.link("box", 1.0, np.array([0.0425, 0.0425, 0.08]) / 12, shape='<box size="0.2 0.2 0.05"/>')
    velocity = [math.cos(0.3), math.sin(0.3), 0]
    keys = {"duration": 0.25, "start.velocity": velocity, "engine.time_step": 0.002, "engine.backend": backend}
    metrics = lw.audit(shop.load([link], keys)).metrics
    distance = 1 / (2 * 0.5 * GRAVITY)
    truths = {"displacement": distance, "forward": distance * math.cos(0.3), "speed": distance / 0.25}
    for name, truth in truths.items():
        assert 0.25 < share_of_bar(metrics[name], truth) < 1
    assert share_of_bar(metrics["slip"], distance) < 1


def test_an_error_of_first_order_is_four_fifths_of_the_bar(shop):
    keys = {"duration": 0.1, "world.ground": False, "world.gravity": [-GRAVITY, 0, 0]}
    metric = lw.audit(shop.load([shop.link("stone")], keys)).metrics["forward"]
    assert share_of_bar(metric, -GRAVITY * 0.1**2 / 2) == pytest.approx(0.8, rel=1e-3)
    assert metric.source == "the time step"


@pytest.mark.parametrize(
    "name",
    [
        "two-link-snake",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("balancer", "bicycle", "differential-drive", "four-bar", "ornithopter-free", "purcell-swimmer")
        ),
    ],
)
def test_the_theory_is_within_every_bar(name):
    scenario = lw.load(name, {"duration": 0.4})
    metrics = lw.audit(scenario).metrics
    finely_sampled = lw.load(scenario, {"engine.time_step": scenario.settings.engine.time_step / 8})
    truths = run_metrics(lw.predict(finely_sampled))
    shares = [share_of_bar(metric, truths[key]) for key, metric in metrics.items() if metric.error and key != "slip"]
    assert 0.5 < max(shares) < 1


def double_pendulum(shop, angles, duration):
    """Two point masses of 1 kg on rods. The second angle is measured from the first rod."""
    parts = ['<link name="base"/>', *(shop.link(name, 1, (1e-12,) * 3, (0, 0, -ROD)) for name in "ab")]
    parts += [
        shop.joint("p", "base", "a", axis=(0, -1, 0)),
        shop.joint("q", "a", "b", xyz=(0, 0, -ROD), axis=(0, -1, 0)),
    ]
    keys = {"duration": duration, "engine.time_step": 0.002, "start.joints": dict(zip("pq", angles, strict=True))}
    return shop.load(parts, keys | {"world.base": "fixed", "world.ground": False})


def exact_bobs(angles, times):
    """The x and z of both masses, from the textbook's equations in the rods' angles from the vertical."""

    def rates(_, state):
        first, second, first_rate, second_rate = state
        sine, cosine = math.sin(first - second), math.cos(first - second)
        forces = [
            -sine * second_rate**2 - 2 * GRAVITY / ROD * math.sin(first),
            sine * first_rate**2 - GRAVITY / ROD * math.sin(second),
        ]
        return [first_rate, second_rate, *np.linalg.solve([[2, cosine], [cosine, 1]], forces)]

    start = [angles[0], sum(angles), 0, 0]
    rods = solve_ivp(rates, (0, times[-1]), start, "DOP853", times, rtol=1e-12, atol=1e-12).y[:2]
    return np.cumsum(ROD * np.stack([np.sin(rods), -np.cos(rods)], axis=-1), axis=0)


def audit_of_chaos(shop, angles, duration):
    """The horizon over the time at which the true error passes 5 cm, and the true errors as shares of their bars."""
    result = lw.audit(double_pendulum(shop, angles, duration))
    run = result.run
    exact = exact_bobs(angles, run.time)
    bobs = np.array([run.point(name, (0, 0, -ROD))[:, ::2] for name in "ab"])
    is_wrong = np.linalg.norm(bobs - exact, axis=-1).max(axis=0) > 0.1 * ROD
    moved = (exact[:, -1] - exact[:, 0]).mean(axis=0)
    truths = {"forward": moved[0], "displacement": np.linalg.norm(moved)}
    shares = [share_of_bar(result.metrics[name], truth) for name, truth in truths.items()]
    return result.horizon / run.time[is_wrong.argmax() if is_wrong.any() else -1], shares


def test_the_horizon_of_a_double_pendulum_ends_shortly_before_it_goes_wrong(shop):
    horizon, shares = audit_of_chaos(shop, (2.5, 2.9), 1.8)
    assert 0.8 < horizon < 1 and max(shares) < 1


@pytest.mark.slow
def test_the_bars_of_chaotic_motions_hold_the_truth_nineteen_times_in_twenty(shop):
    starts = np.random.default_rng(0).uniform(2, 3, (20, 2)).tolist()
    audits = [audit_of_chaos(shop, angles, 3 + number % 2) for number, angles in enumerate(starts)]
    horizons, shares = zip(*audits, strict=True)
    assert max(horizons) <= 1 and np.median(horizons) > 0.8 and np.mean(np.less(shares, 1)) >= 0.95


@pytest.mark.slow
def test_further_runs_of_a_trotting_quadruped_land_within_its_bars():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/quadruped_trot.py"))
    scenario = lw.load(example["scenario"](), {"duration": 1.5})
    metrics = lw.audit(scenario).metrics
    for keys in (
        {"engine.time_step": 0.001 / 6},
        {"start.xyz": [1e-6, -1e-6]},
        {"engine.time_step": 0.001 / 3, "engine.backend": "mujoco"},
    ):
        values = run_metrics(lw.simulate(lw.load(scenario, keys)))
        for name, metric in metrics.items():
            assert metric.error is None or share_of_bar(metric, values[name]) < 1, (keys, str(metric), values[name])
