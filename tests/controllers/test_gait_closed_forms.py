"""Gaits against closed forms, and the grid of steps laid over them."""

from dataclasses import replace
from itertools import pairwise

import casadi as ca
import numpy as np
import pytest

import linkwright as lw
from linkwright.controllers.build import build_drive
from linkwright.core.files import Attachments
from linkwright.scenario.grid import Grid

TIMES = np.random.default_rng(0).uniform(0, 15, 60)
A, B = np.array([0.7, -0.2]), np.array([0.1, 0.4])
TWO_RATE = [{"duration": np.pi, "amplitude": list(A), "omega": omega} for omega in (1, 3)]
POINTS = np.array([[0, 0], [1, -2], [1, 3], [0, 0]])
TABLES = {
    "sine": {"kind": "sine", "amplitude": list(A), "omega": 2.5, "phase": [0.3, -1], "offset": list(B)},
    "fourier": {"kind": "fourier", "omega": 2, "offset": [1, 2], "cos": [list(A)], "sin": [list(B), list(A)]},
    "two-rate": {"kind": "piecewise", "pieces": TWO_RATE},
    "blended": {"kind": "piecewise", "pieces": TWO_RATE, "blend": 0.5},
    "waypoints": {"kind": "waypoints", "points": POINTS.tolist(), "times": [0, 1, 3, 3.5]},
}


@pytest.fixture(scope="module")
def snake():
    return lw.load("three-link-snake")


@pytest.fixture(scope="module")
def gait(snake):
    return lambda name, **more: (
        build_drive(
            {"joints": ["alpha1", "alpha2"]} | TABLES[name] | more,
            snake.plant,
            snake.environment,
            snake.duration,
            Attachments(None),
            None,
        ).gait
    )


def close(got, expected, tolerance=1e-12):
    """The default is round-off on values of up to a hundred."""
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)


def sine(amplitude, omega, t, phase=0):
    angle = omega * t + np.asarray(phase)
    return np.array(
        [amplitude * np.sin(angle), amplitude * omega * np.cos(angle), -amplitude * omega**2 * np.sin(angle)]
    )


def still(position):
    return np.array([position, [0, 0], [0, 0]])


def test_sine(gait):
    for t in TIMES:
        close(gait("sine").state(t), still(B) + sine(A, 2.5, t, [0.3, -1]))


def test_fourier(gait):
    for t in TIMES:
        close(gait("fourier").state(t), still([1, 2]) + sine(A, 2, t, np.pi / 2) + sine(B, 2, t) + sine(A, 4, t))


def test_fourier_without_terms_holds_its_offset(gait):
    close(gait("fourier", cos=[], sin=[]).state(3.0), still([1, 2]))


def test_two_rate(gait):
    for t in TIMES:
        close(gait("two-rate").state(t), sine(A, 1 if t % (2 * np.pi) < np.pi else 3, t))


def jumps(gait):
    """The largest jump in position, speed and acceleration at any breakpoint of two cycles."""
    spans = pairwise(gait.spans(2.2 * gait.starts[-1]))
    return np.max([abs(a.state(end - start) - b.state(0)) for (start, end, a), (_, _, b) in spans], axis=(0, 2))


def test_blend_is_twice_differentiable(gait):
    close(jumps(gait("two-rate")), [0, 2 * 0.7, 0])
    close(jumps(gait("blended")), 0)


def test_blend_changes_only_the_time_around_each_kink(gait):
    sharp, blended = gait("two-rate"), gait("blended")
    close(blended.starts, [0, 0.25, np.pi - 0.25, np.pi + 0.25, 2 * np.pi - 0.25, 2 * np.pi])
    for t in TIMES[(TIMES + 0.25) % np.pi > 0.5]:
        close(blended.state(t), sharp.state(t))


@pytest.mark.parametrize("repeat", [False, True])
def test_waypoints_stop_at_corners(gait, repeat):
    path = gait("waypoints", repeat=repeat)
    for t, point in zip([0, 1, 3, 3.5], POINTS, strict=True):
        close(path.state(t), still(point))
    for u in (0.1, 0.5, 0.8):
        position = 10 * u**3 - 15 * u**4 + 6 * u**5
        speed, acceleration = 30 * u**2 * (1 - u) ** 2 / 2, 60 * u * (1 - u) * (1 - 2 * u) / 4
        second_leg = still([1, -2]) + np.outer([position, speed, acceleration], [0, 5])
        close(path.state(1 + 2 * u), second_leg)
        close(path.state(8 + 2 * u), second_leg if repeat else still([0, 0]))


@pytest.mark.parametrize("name", TABLES)
def test_symbolic_form_equals_the_pieces(gait, name):
    signal, elapsed = gait(name), ca.SX.sym("elapsed")
    coefficients, states = signal.form.symbolic(elapsed)
    function = ca.Function("gait", [elapsed, coefficients], [ca.horzcat(*states).T])
    for piece in signal.pieces:
        times = np.linspace(0, min(piece.duration, 4), 5)
        got = np.stack([function(t, signal.form.pack(piece)).full() for t in times], axis=1)
        close(got, [piece.at(times, order) for order in range(3)])


def grid_of(snake, gait, duration, step, every=1):
    settings = snake.settings.model_copy(update={"duration": duration})
    return Grid(replace(snake, settings=settings, drive=replace(snake.drive, gait=gait)), step, every)


def recorded(grid):
    return np.concatenate([times for _, times in grid.recorded()])


@pytest.mark.parametrize(
    ("duration", "step", "steps"),
    [(1, 0.001, 1000), (0.07, 0.01, 7), (1, 0.3, 4), (0.01, 1, 1), (2 * np.pi, 0.01, 629)],
)
def test_a_whole_number_of_steps_fills_the_duration(snake, gait, duration, step, steps):
    close(recorded(grid_of(snake, gait("sine"), duration, step)), np.linspace(0, duration, steps + 1))


def test_breakpoints_lie_on_the_grid(snake, gait):
    times = recorded(grid_of(snake, gait("two-rate"), 10, 0.07))
    close([abs(times - k * np.pi).min() for k in range(4)], 0)
    assert 0.06 < np.diff(times).min() < np.diff(times).max() <= 0.07
    assert times[-1] == 10


@pytest.mark.parametrize("duration", [6.283185307, 6.283185308])
def test_a_rounded_duration_leaves_no_sliver(snake, gait, duration):
    assert [span.steps for span in grid_of(snake, gait("two-rate"), duration, 0.1).spans()] == [32, 32]


@pytest.mark.parametrize("every", [1, 7, 1000])
@pytest.mark.parametrize("name", TABLES)
def test_halving_records_the_same_times(snake, gait, name, every):
    grid = grid_of(snake, gait(name), 7.3, 0.03, every)
    quarter = grid.halved().halved()
    assert [span.steps for span in quarter.spans()] == [4 * span.steps for span in grid.spans()]
    assert recorded(quarter).tolist() == recorded(grid).tolist()
    assert recorded(grid).tolist() == [*recorded(replace(grid, record_every=1))[:-1:every], 7.3]


def test_too_many_steps_are_refused(snake, gait):
    with pytest.raises(lw.InputError, match="past the limit"):
        grid_of(snake, gait("sine"), 1e9, 0.001)


def test_too_many_breakpoints_are_refused(snake, gait):
    with pytest.raises(lw.InputError, match="past the limit"):
        grid_of(snake, gait("waypoints", times=[0, 1e-10, 2e-10, 3e-10], repeat=True), 1, 0.001)
