"""Motion that is independent of rate but not linear in it, against a balance of forces written here and full runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import fsolve

import linkwright as lw
from linkwright.robots.scale import typical_length


def sand_forces(shape, speed, twist):
    """The force and moment of Coulomb drag on three unit rods, and its power, by the midpoint rule."""
    arc = (np.arange(20_000) + 0.5) / 20_000
    rear, front = -np.exp(-1j * shape[0]), np.exp(1j * shape[1])
    points = np.r_[arc - 0.5, rear * arc - 0.5, front * arc + 0.5]
    tangents = np.repeat([1, rear, front], len(arc))
    bending = 1j * np.r_[0 * arc, -speed[0] * rear * arc, speed[1] * front * arc]
    velocity = twist[0] + 1j * twist[1] + 1j * twist[2] * points + bending
    local = velocity / tangents / np.abs(velocity)
    force = -(local.real + 2j * local.imag) * tangents / len(arc)
    return [force.sum().real, force.sum().imag, (points.conj() * force).imag.sum()], -(
        force.conj() * velocity
    ).real.sum()


@pytest.fixture(scope="module")
def sand():
    return lw.reduce(lw.load("sand-swimmer", {"start.rpy": [0, 0, 2.0]}))


def test_the_velocity_in_sand_balances_the_drag_at_any_rate(sand):
    shape, speed = np.array([0.8, -0.3]), np.array([0.7, 1.1])
    expected = fsolve(lambda twist: sand_forces(shape, speed, twist)[0], [0.1, -0.5, 0.1], xtol=1e-12)
    assert (sand.kind, sand.inertia, sand.is_linear) == ("principally kinematic", False, False)
    assert_allclose(sand.velocity(shape, [speed, 1e-6 * speed, 0 * speed]), np.outer([1, 1e-6, 0], expected), rtol=1e-5)
    power = sand_forces(shape, speed, expected)[1]
    assert sand.torque(shape, speed, [0, 0], []) @ speed == pytest.approx(power, rel=1e-6)
    assert np.sqrt(speed @ sand.metric(shape) @ speed) == pytest.approx(power, rel=0.1)


def test_the_connection_is_the_least_squares_fit_and_the_misfit_is_its_error(sand):
    shape = np.array([0.8, -0.3])
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    speeds = np.column_stack([np.cos(angles), np.sin(angles)])
    twists = sand.velocity(shape, speeds)
    fit = np.linalg.lstsq(speeds, twists)[0]
    assert_allclose(-sand.connection(shape), fit.T, atol=2e-3)
    size = typical_length(lw.load("sand-swimmer").robot)
    error, whole = (np.linalg.norm(part / [size, size, 1]) for part in (twists - speeds @ fit, twists))
    assert sand.misfit(shape) == pytest.approx(error / whole, rel=0.03)
    assert lw.reduce(lw.load("purcell-swimmer")).misfit(shape) == 0


def test_the_curl_is_that_of_the_fitted_connection(sand):
    shape, step = np.array([0.8, -0.3]), 1e-5
    along = [
        (sand.connection(shape + step * unit) - sand.connection(shape - step * unit)) / 2 / step for unit in np.eye(2)
    ]
    assert_allclose(sand.curvature(shape).curl[:, 0, 1], along[1][:, 0] - along[0][:, 1], atol=1e-6)


def test_the_balance_is_found_where_its_solutions_fold(sand):
    """Two links are about to stick here, and the solution that exists at creeping speeds comes to an end."""
    random = np.random.default_rng(0)
    shapes = np.array([1.219, 1.878]) + 1e-2 * random.normal(size=(400, 2))
    speeds = np.array([-1, -0.00056]) + 1e-3 * random.normal(size=(400, 2))
    assert np.abs(sand.velocity(shapes, speeds)).max() < 0.2


def test_a_slow_snake_on_scales_moves_as_its_balance_says():
    slow = {"controller.omega": 0.1, "duration": 20, "engine.time_step": 0.2, "parameters.links": 4}
    run = lw.predict(lw.load("n-link-snake-scales", slow))
    reduction = lw.reduce(lw.load(run.scenario, {"theory.inertia": False}))
    shapes, speeds = reduction.shape_of(run)
    actual = reduction.body_velocity(run)[5:]
    errors = [
        np.linalg.norm(twists[5:] - actual) / np.linalg.norm(actual)
        for twists in (
            reduction.velocity(shapes, speeds),
            -np.einsum("tij,tj->ti", reduction.connection(shapes), speeds),
        )
    ]
    assert errors[0] < 0.05 < errors[1]
    assert reduction.misfit(shapes).min() > 0.1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"world.gravity": [0, 0, -9.8]}, "also pushes the robot"),
        ({"loads": [{"link": "front", "force": [1e-3, 0, 0]}]}, "also pushes the robot"),
        ({"world.wind": [0.1, 0, 0]}, "fluid at rest"),
    ],
)
def test_another_force_beside_the_friction_is_refused(keys, cause):
    with pytest.raises(lw.TheoryError, match=cause):
        lw.reduce(lw.load("sand-swimmer", keys))
    assert lw.reduce(lw.load("sand-swimmer", keys | {"theory.inertia": True})).kind == "dissipative"
