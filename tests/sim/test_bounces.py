"""Impacts obey the law of restitution."""

import numpy as np
import pytest
from engines import in_every_engine
from solids import FLOORS, HEADINGS, G, along, relative_error, resting_on, solid

import linkwright as lw

pytestmark = in_every_engine


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("kind", ["sphere", "box"])
@pytest.mark.parametrize(
    ("restitution", "height", "heading"), [*zip((0.5, 1, 0.9), (0.5, 0.3, 2.5), HEADINGS, strict=True)]
)
def test_a_bounce_reaches_its_height(shop, floor, kind, restitution, height, heading):
    keys = resting_on(floor, kind)
    rest = keys["start.xyz"][2]
    fall_time = np.sqrt(2 * height / G)
    keys |= {"start.xyz": [0, 0, rest + height], "start.rpy": [0, 0, heading], "duration": 2.1 * fall_time}
    run = lw.simulate(solid(shop, kind, keys, contact=f'<restitution value="{restitution}"/>'))
    assert run.xyz[run.time > fall_time, 2].max() - rest == pytest.approx(restitution**2 * height, rel=2.5e-3)


@pytest.mark.parametrize(
    ("link", "ground", "combined"), [(None, None, 0), (None, 0.7, 0.7), (0.8, 0.5, 0.4), (0.8, 0, 0)]
)
def test_the_coefficients_that_are_given_multiply(shop, link, ground, combined):
    keys = {"world.restitution": ground, "links.body.restitution": link, "world.gravity": [0, 0, 0], "duration": 0.1}
    run = lw.simulate(solid(shop, "sphere", keys | {"start.xyz": [0, 0, 0.1505], "start.velocity": [0, 0, -1]}))
    assert run.velocity[-1, 2] == pytest.approx(combined, abs=1e-4)


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("friction", [0.05, 0.5])
def test_an_oblique_bounce_has_the_friction_of_its_whole_impulse(shop, heading, friction):
    keys = {"world.restitution": 0.7, "start.xyz": [0, 0, 0.6], "start.velocity": 2 * along(heading), "duration": 0.4}
    run = lw.simulate(solid(shop, "sphere", keys, friction=friction))
    speed = max(5 / 7 * 2, 2 - friction * 1.7 * np.sqrt(G))  # it leaves rolling, or still sliding
    assert relative_error(run.velocity[-1, :2], speed * along(heading)[:2]) < 1e-3
    impulse = 1e-3 * run.contact_force("body")[:-1].sum(axis=0)
    assert impulse == pytest.approx(2 * (run.velocity[-1] - run.velocity[0] + [0, 0, 0.4 * G]), abs=1e-9)


@pytest.mark.parametrize("mass", [0.02, 1, 200])
def test_two_free_balls_exchange_momentum(shop, mass):
    ball = {"name": "ball", "sphere": 0.1, "xyz": 0.2503 * along(0.7), "mass": mass, "restitution": 0.8}
    keys = {"world": {"ground": False, "gravity": [0, 0, 0], "objects": [ball]}, "start.velocity": along(0.7)}
    run = lw.simulate(solid(shop, "sphere", keys | {"duration": 0.1}))
    assert run.velocity[-1] == pytest.approx((2 - 0.8 * mass) / (2 + mass) * along(0.7), abs=1e-3)
    assert run.objects["ball"].velocity[-1] == pytest.approx(2 * 1.8 / (2 + mass) * along(0.7), abs=1e-3)


def test_a_tumbling_box_gains_no_energy_and_a_ball_comes_to_rest(shop):
    keys = {"world.restitution": 1.0, "start.xyz": [0, 0, 0.5], "start.rpy": [0.4, 0.3, 0], "duration": 2}
    run = lw.simulate(solid(shop, "box", keys))
    spin = (run.angular_velocity[:, None] @ run.posture.root.rotation)[:, 0]
    energy = (run.velocity**2).sum(axis=1) / 2 + spin**2 @ [0.05, 0.1, 0.13] / 24 + G * run.xyz[:, 2]
    assert energy.max() < 1.01 * energy[0]
    run = lw.simulate(solid(shop, "sphere", {"world.restitution": 0.5, "start.xyz": [0, 0, 0.2], "duration": 0.6}))
    assert (run.xyz[-1, 2], run.velocity[-1, 2]) == pytest.approx((0.1, 0), abs=1e-6)


@pytest.mark.parametrize("roll", [0.002, 0.01, 0.05, 0.3])
def test_a_perfect_bounce_keeps_its_energy_on_any_corner(shop, roll):
    keys = {"world.restitution": 1.0, "start.xyz": [0, 0, 0.6], "start.rpy": [roll, roll / 3, 0], "duration": 0.5}
    run = lw.simulate(solid(shop, "box", keys, friction=0))
    spin = (run.angular_velocity[:, None] @ run.posture.root.rotation)[:, 0]
    energy = (run.velocity**2).sum(axis=1) / 2 + spin**2 @ [0.05, 0.1, 0.13] / 24 + G * (run.xyz[:, 2] - 0.05)
    assert energy[-1] == pytest.approx(energy[0], rel=0.01)


def test_a_soft_link_bounces_by_its_own_spring_alone(shop):
    soft = '<stiffness value="1e4"/><damping value="1"/>'
    keys = {"start.xyz": [0, 0, 0.3], "duration": 0.4}
    plain, bouncy = (solid(shop, "sphere", keys | {"world.restitution": e}, contact=soft) for e in (None, 0.9))
    assert (lw.simulate(plain).xyz == lw.simulate(bouncy).xyz).all()
    assert any("no restitution acts on 'body'" in note for note in bouncy.notes)


@pytest.mark.parametrize("level", [0, 0.25])
@pytest.mark.parametrize("height", [0.11, 0.14, 0.2, 0.27])
def test_a_box_does_not_catch_behind_the_triangles_that_it_lands_on(shop, level, height):
    terrain = {"kind": "heightmap", "size": [2, 2], "heights": np.full((2, 2), level)}
    keys = {"world.terrain": terrain, "world.restitution": 0.5, "start.xyz": [0.3, 0.1, level + 0.05 + height]}
    fall_time = np.sqrt(2 * height / G)
    run = lw.simulate(solid(shop, "box", keys | {"start.rpy": [0, 0, 10 * height], "duration": 1.7 * fall_time}))
    assert run.xyz[run.time > fall_time, 2].max() - level - 0.05 == pytest.approx(height / 4, rel=2.5e-3)
    assert run.contacts.normal[:, 2].min() > 0.999
