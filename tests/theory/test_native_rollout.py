"""A compiled rollout equals an interpreted one to the bit, and what is kept between predictions is never stale."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.trajectory.record import ARRAYS

PUSH = {"link": "bob", "force": [3, 0, 0], "start": 0.05, "stop": 0.2}
CASES = {
    "reduced": ("two-link-snake-two-rate", {"engine.record_every": 50}),
    "without inertia": ("purcell-swimmer", {"theory.inertia": False, "duration": 0.5}),
    "a loop": ("four-bar", {"duration": 0.1}),
    "feedback": ("balancer", {"duration": 0.1}),
    "a push": ("pendulum", {"duration": 0.2, "loads": [PUSH]}),
}


@pytest.mark.parametrize("name, overrides", CASES.values(), ids=CASES)
def test_compiling_changes_no_bit(name, overrides, native, forget_programs):
    scenario = lw.load(name, overrides)
    forget_programs()
    native("never")
    interpreted = lw.predict(scenario)
    native("always")
    compiled = lw.predict(scenario)
    for key in ARRAYS:
        assert np.array_equal(getattr(compiled, key), getattr(interpreted, key)), key
    for key, values in interpreted.channels.items():
        assert np.array_equal(compiled.channels[key], values, equal_nan=True), key
    assert compiled.events == interpreted.events


@pytest.mark.parametrize(
    "change",
    [
        {"world.gravity": [0.5, 0, -9]},
        {"world.friction": 1e-4},
        {"start.rpy": [0, 0, 1]},
        {"controller.offset": [0.4]},
        {"controller.drive": "torque", "controller.amplitude": [1e-3]},
        {"controller.effort_limit": 1e-4},
        {"links.link1.mass": 0.2},
        {"loads": [{"link": "link1", "force": [0.01, 0, 0]}]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_variation_is_predicted_as_if_it_came_first(change):
    short = {"duration": 0.5, "engine.time_step": 0.05}
    snake = lw.load("two-link-snake", short)
    before = lw.predict(snake)
    varied, fresh = lw.predict(lw.load(snake, change)), lw.predict(lw.load("two-link-snake", short | change))
    assert np.array_equal(varied.planar, fresh.planar)
    assert varied.events == fresh.events
    assert varied.events != before.events or not np.allclose(varied.planar, before.planar)
