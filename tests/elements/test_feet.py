"""Directional Coulomb friction, on a sled of 2 kg."""

import numpy as np
import pytest
from engines import in_every_engine, in_pybullet_alone
from scipy.integrate import solve_ivp

import linkwright as lw

pytestmark = in_every_engine

FORWARD, BACKWARD, SIDEWAYS = 0.1, 0.8, 0.4
HEADINGS = [0.0, np.pi / 4, 2.0]


def sled(shop, heading, velocity=0j, push=0j):
    """Velocity and push are in its own axes. Its mass is at ground level, so that friction does not tip it."""
    corners = [(x, y, 0.05) for x in (-0.3, 0.3) for y in (-0.3, 0.3)]
    feet = [shop.tag("foot", "sled", at, forward=FORWARD, backward=BACKWARD, sideways=SIDEWAYS) for at in corners]
    v, f = (z * np.exp(1j * heading) for z in (velocity, push * 2 * 9.81))
    settings = {"start.rpy": [0, 0, heading], "start.velocity": [v.real, v.imag, 0], "duration": 0.3}
    return shop.load(
        [shop.link("sled", 2.0), *feet], settings | {"loads": [{"link": "sled", "force": [f.real, f.imag, 0]}]}
    )


def travelled(run, heading):
    return complex(*run.xyz[-1, :2]) * np.exp(-1j * heading)


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize(("direction", "grip"), [(1, FORWARD), (-1, BACKWARD), (1j, SIDEWAYS)])
def test_it_sticks_below_each_coefficient_and_slides_above_it(shop, heading, direction, grip):
    assert abs(travelled(lw.simulate(sled(shop, heading, push=0.95 * grip * direction)), heading)) < 2e-4
    exact = direction * 0.5 * grip * 9.81 * 0.3**2 / 2
    for solve in (lw.simulate, lw.predict):
        assert travelled(solve(sled(shop, heading, push=1.5 * grip * direction)), heading) == pytest.approx(
            exact, rel=0.03
        )


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("velocity", [2 + 1j, -3 + 2j])
def test_sliding_obliquely_follows_the_friction_ellipse(shop, heading, velocity):
    def rate(_, state):
        mu, v = np.array([FORWARD if state[2] > 0 else BACKWARD, SIDEWAYS]), state[2:]
        return [*v, *(-9.81 * mu**2 * v / np.linalg.norm(mu * v))]

    exact = complex(*solve_ivp(rate, (0, 0.3), [0, 0, velocity.real, velocity.imag], rtol=1e-9).y[:2, -1])
    assert travelled(lw.predict(sled(shop, heading, velocity)), heading) == pytest.approx(exact, abs=1e-5)
    run = lw.simulate(sled(shop, heading, velocity))
    assert travelled(run, heading) == pytest.approx(exact, abs=2e-3)
    assert run.events == ()
    assert run.channels["foot_force"][100, :, 2].sum() == pytest.approx(2 * 9.81, rel=1e-3)


@pytest.mark.parametrize("push", [0.45, 0.45j, 0.75j, -0.75])
def test_a_round_foot_grips_alike_however_its_link_is_turned(shop, push):
    """The links point down, as the ends of legs do."""
    parts = [shop.link("sled", 2.0)]
    for number, (x, y) in enumerate([(0.3, 0), (-0.3, 0.3), (-0.3, -0.3)]):
        leg = shop.joint(f"leg{number}", "sled", f"leg{number}", "fixed", (x, y, 0.05))
        parts += [f'<link name="leg{number}"/>', leg.replace("<origin ", f'<origin rpy="{number} {np.pi / 2} 0" ')]
        parts.append(shop.tag("foot", f"leg{number}", forward=0.5, backward=0.5, sideways=0.5))
    force = complex(push) * 2 * 9.81
    keys = {"duration": 0.3, "loads": [{"link": "sled", "force": [force.real, force.imag, 0]}]}
    exact = push / abs(push) * max(abs(push) - 0.5, 0) * 9.81 * 0.3**2 / 2
    assert travelled(lw.simulate(shop.load(parts, keys)), 0) == pytest.approx(exact, rel=0.03, abs=2e-4)


def tilted_sled(shop, roll, pitch, push):
    """The sled with its feet on links that are tilted, and still point forward."""
    parts = [shop.link("sled", 2.0)]
    for number, (x, y) in enumerate([(0.3, 0), (-0.3, 0.3), (-0.3, -0.3)]):
        leg = shop.joint(f"leg{number}", "sled", f"leg{number}", "fixed", (x, y, 0.05))
        parts += [f'<link name="leg{number}"/>', leg.replace("<origin ", f'<origin rpy="{roll} {pitch} 0" ')]
        parts.append(shop.tag("foot", f"leg{number}", forward=FORWARD, backward=BACKWARD, sideways=SIDEWAYS))
    force = push * 2 * 9.81 * np.exp(2j)
    loads = [{"link": "sled", "force": [force.real, force.imag, 0]}]
    return shop.load(parts, {"duration": 0.3, "start.rpy": [0, 0, 2], "loads": loads})


@pytest.mark.parametrize(("roll", "pitch"), [(0.5, 0.5), (np.pi / 2, 0), (-2.5, -1.5)])
@pytest.mark.parametrize(("direction", "grip"), [(1, FORWARD), (-1, BACKWARD), (1j, SIDEWAYS)])
def test_a_tilted_foot_keeps_its_coefficients(shop, roll, pitch, direction, grip):
    run = lw.simulate(tilted_sled(shop, roll, pitch, 2 * grip * direction))
    assert travelled(run, 2) == pytest.approx(direction * grip * 9.81 * 0.3**2 / 2, rel=0.02)
    assert run.events == ()


def test_redundant_feet_share_their_load_as_equal_springs_do(shop):
    """The rear feet drag more, so a lopsided load would turn it. Self-collision rules out PyBullet's direct solver."""
    feet = [
        shop.tag("foot", "sled", (x, y, 0.05), forward=grip, backward=1.0, sideways=0.1)
        for x, grip in ((0.3, 0.1), (0.0, 0.4), (-0.3, 0.7))
        for y in (-0.2, 0.2)
    ]
    keys = {"duration": 0.3, "start.velocity": [2, 0, 0], "world.self_collision": True}
    run = lw.simulate(shop.load([shop.link("sled", 2.0), *feet], keys))
    assert run.channels["foot_force"][200, :, 2] == pytest.approx(2 * 9.81 / 6, rel=0.01)
    assert travelled(run, 0) == pytest.approx(2 * 0.3 - 0.4 * 9.81 * 0.3**2 / 2, abs=1e-3)


@in_pybullet_alone
def test_a_foot_whose_forward_direction_is_vertical_gets_an_event(shop, engine):
    run = lw.simulate(tilted_sled(shop, 0, np.pi / 2, -0.9))
    assert {event.name for event in run.events if event.kind == "friction"} == {"leg0", "leg1", "leg2"}
