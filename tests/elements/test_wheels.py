"""Wheels as contacts: where they take a robot, what they record, and when they let go."""

import numpy as np
import pytest
from engines import in_every_engine
from numpy.testing import assert_allclose

import linkwright as lw

pytestmark = in_every_engine

G = 9.81
HEADINGS = [0.0, np.pi / 2, 0.7, -2.2]


def from_start(run):
    """The last (x, y, θ) in the frame of the first."""
    x, y, turn = run.planar[-1] - run.planar[0]
    position = (x + 1j * y) * np.exp(-1j * run.planar[0, 2])
    return np.array([position.real, position.imag, turn])


def happened(run):
    return {(event.kind, event.name) for event in run.events}


@pytest.mark.parametrize(
    ("name", "heading", "expected"),
    [
        ("two-link-snake", 0.0, (-0.1804370572, -0.0340946506, 0.1247538368)),
        ("two-link-snake", 0.7, (-0.1804370572, -0.0340946506, 0.1247538368)),
        ("three-link-snake", 2.0, (0.2686731317, -0.2019892949, 0.0)),
        ("snakeboard", -1.0, (-0.0494602385, 0.0014135343, -2 / 35)),
        *[("chaplygin-sleigh", heading, (0.3356831098, 0.6492823651, 1.5468902312)) for heading in HEADINGS],
    ],
)
def test_known_poses(extrapolated, name, heading, expected):
    scenario = lw.load(name, {"start.rpy": [0, 0, heading]})
    steps = 375 if name.endswith("snake") else 100
    assert_allclose(extrapolated(scenario, from_start, steps), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_cart_rolls_freely_and_its_axles_share_the_weight(shop, heading):
    velocity = [np.cos(heading), np.sin(heading), 0]
    run = lw.simulate(
        shop.cart({"duration": 0.2, "start.rpy": [0, 0, heading], "start.velocity": velocity}, (0.2, 0, 0))
    )
    assert_allclose(from_start(run), (0.2, 0, 0), atol=1e-9)
    assert_allclose(run.xyz[:, 2], 0.05, atol=1e-9, rtol=0)
    assert np.abs(run.channels["wheel_force"] - [(0, 0, 0.7 * 2 * G), (0, 0, 0.3 * 2 * G)]).max() < 1e-4
    assert not run.events


@pytest.mark.parametrize("heading", HEADINGS)
def test_axles_push_back_against_a_side_load(shop, heading):
    left = np.array([-np.sin(heading), np.cos(heading), 0])
    load = {"link": "cart", "xyz": [0.25, 0, 0], "force": 4 * left}
    load["force"] = load["force"].tolist()
    run = lw.simulate(shop.cart({"duration": 0.02, "start.rpy": [0, 0, heading], "loads": [load]}))
    assert np.abs(run.channels["wheel_force"] - (np.outer((-3, -1), left) + np.array([0, 0, G]))).max() < 1e-4
    assert np.abs(run.channels["wheel_slip"]).max() < 1e-8
    assert not run.events


def test_a_caster_carries_its_share_and_nothing_sideways():
    run = lw.simulate(lw.load("chaplygin-sleigh", {"duration": 0.1}))
    assert np.abs(run.channels["caster_force"][:, 0, :2]).max() == 0
    assert_allclose((run.channels["caster_force"] + run.channels["wheel_force"])[:, 0, 2], G, atol=1e-4)


@pytest.mark.parametrize("heading", HEADINGS)
def test_an_overloaded_axle_slides_with_coulomb_friction(shop, heading):
    force = [-10 * np.sin(heading), 10 * np.cos(heading), 0]
    settings = {"duration": 0.1, "start.rpy": [0, 0, heading], "loads": [{"link": "cart", "force": force}]}
    run = lw.simulate(shop.cart(settings, friction=0.3))
    assert_allclose(run.channels["wheel_slip"][-1], 0.1 * (10 / 2 - 0.3 * G), rtol=1e-5)
    assert happened(run) == {("slip", "cart")}


def test_a_turning_axle_slides_at_its_friction_limit_in_every_step(shop):
    """The starting impulse would stop the skid, so the cart is dropped from just above the ground."""
    start = {"xyz": [0, 0, 0.050001], "rpy": [0, 0, 0.1], "velocity": [0, 9, 0], "angular_velocity": [0, 0, 5]}
    force = lw.simulate(shop.cart({"duration": 0.1, "start": start}, friction=0.1)).channels["wheel_force"][5:]
    assert_allclose(np.hypot(force[..., 0], force[..., 1]), 0.1 * force[..., 2], rtol=1e-5)


def test_rolling_damping_acts_along_the_present_heading_of_a_spinning_cart(shop):
    settings = {"duration": 0.05, "start.velocity": [1, 0, 0], "start.angular_velocity": [0, 0, 5]}
    body, axles = shop.link("cart", 2.0), [shop.tag("wheel", "cart", track=0.4, friction=0, rolling_damping=3)]
    run = lw.simulate(shop.load([body, *axles], settings))
    velocity, heading = run.velocity[:, 0] + 1j * run.velocity[:, 1], np.exp(1j * run.planar[:-1, 2])
    assert_allclose(2 * np.diff(velocity) / 0.001, -3 * (velocity[:-1] / heading).real * heading, atol=1e-6)


def test_a_skidding_snake_is_the_same_at_any_heading():
    settings = {"parameters.friction": 0.005, "engine.time_step": 0.005}
    runs = [lw.simulate(lw.load("two-link-snake", settings | {"start.rpy": [0, 0, h]})) for h in HEADINGS]
    poses = np.array([from_start(run) for run in runs])
    assert np.abs(poses - poses[0]).max() < 1e-3 * np.hypot(*poses[0, :2])
    assert abs(poses[0, 0] + 0.1804370572) > 0.01, "the skid should matter"
    assert all({event.kind for event in run.events} == {"slip"} for run in runs)


@pytest.mark.parametrize(("share", "lifts"), [(0.98, False), (1.02, True)])
def test_an_axle_lifts_when_pulled_by_more_than_it_carries(shop, share, lifts):
    load = {"link": "cart", "xyz": [0.5, 0, 0], "force": [0, 0, share * G]}
    run = lw.simulate(shop.cart({"duration": 0.05, "loads": [load]}))
    assert happened(run) == ({("lift", "cart")} if lifts else set())


def test_rolling_damping_decays_the_speed(shop, extrapolated):
    """Both axles are toed, so the cart rolls along its heading plus their yaw."""
    direction = np.array([np.cos(1.0), np.sin(1.0), 0])
    settings = {"start.rpy": [0, 0, 0.7], "start.velocity": direction}
    scenario = shop.cart(settings, (0.1, 0, 0), yaw=0.3, rolling_damping=0.5)
    assert_allclose(extrapolated(scenario, lambda run: run.velocity[-1]), np.exp(-0.5) * direction, atol=1e-7)
