"""The friction of collision shapes is Coulomb's, at any heading and on any surface."""

import numpy as np
import pytest
from engines import in_every_engine, in_pybullet_alone
from solids import FLOORS, HEADINGS, G, along, downhill, kinds, relative_error, resting_on, slope, solid

import linkwright as lw

pytestmark = in_every_engine

MU = 0.5


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize(("size", "mass"), [(1, 2), (1e-2, 1e-5)])
def test_a_ball_rolls_down_a_ramp(shop, heading, size, mass):
    duration = size**0.5
    keys = {"world.terrain": slope(0.3, heading), "duration": duration, "engine.time_step": duration / 1000}
    run = lw.simulate(solid(shop, "sphere", keys, size=size, mass=mass))
    assert relative_error(run.displacement, 5 / 14 * G * np.sin(0.3) * duration**2 * downhill(0.3, heading)) < 1.1e-3
    assert kinds(run) == {"collision"}  # a ball does not fall


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_box_sticks_below_its_friction_angle_and_slides_above(shop, heading):
    def on_slope(angle):
        return lw.simulate(solid(shop, "box", {"world.terrain": slope(angle, heading), "duration": 0.5}))

    assert np.linalg.norm(on_slope(np.arctan(0.99 * MU)).displacement) < 1e-9
    angle = np.arctan(1.01 * MU)
    run = on_slope(angle)
    assert (
        relative_error(run.displacement, G * (np.sin(angle) - MU * np.cos(angle)) / 8 * downhill(angle, heading)) < 0.01
    )
    assert kinds(run) == {"collision"}


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_box_slides_as_far_under_a_tilted_gravity(shop, heading):
    tilt = np.radians(33)
    run = lw.simulate(solid(shop, "box", {"world.gravity": G * (np.sin(tilt) * along(heading) - [0, 0, np.cos(tilt)])}))
    assert relative_error(run.displacement, 0.6146 * along(heading)) < 3e-3


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("kind", ["box", "mesh", "cylinder", "sphere"])
def test_a_skid_has_its_length_and_direction(shop, kind, floor, heading):
    keys = resting_on(floor, kind) | {"start.velocity": 2 * along(heading), "duration": 0.42}
    run = lw.simulate(solid(shop, kind, keys))
    length = 2**2 / (2 * MU * G)
    if kind == "sphere":  # it slows to 5/7 of its speed, and rolls on
        time = 2 / 7 * 2 / (MU * G)
        length = 2 * time - MU * G * time**2 / 2 + 10 / 7 * (0.42 - time)
    assert relative_error(run.displacement, length * along(heading)) < 4e-3
    assert "friction" not in kinds(run)


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_spinning_box_stops_as_its_corners_rub(shop, heading):
    keys = {"start.rpy": [0, 0, heading], "start.angular_velocity": [0, 0, 20], "duration": 0.3}
    run = lw.simulate(solid(shop, "box", keys, mass=300))
    deceleration = MU * G * np.hypot(0.15, 0.1) / (0.13 / 12)
    assert run.planar[-1, 2] - heading == pytest.approx(20**2 / 2 / deceleration, rel=5e-3)


def test_the_coefficients_of_both_sides_multiply(shop):
    keys = {"start.velocity": along(1.0), "duration": 0.7}
    run = lw.simulate(solid(shop, "box", keys | {"world.friction": 0.25}, friction=0.8))
    assert relative_error(run.displacement, along(1.0) / (2 * 0.2 * G)) < 3e-3
    slab = {"name": "slab", "box": [4, 4, 0.2], "friction": 0.25}
    run = lw.simulate(solid(shop, "box", keys | {"world.objects": [slab], "start.xyz": [0, 0, 0.25]}, friction=0.8))
    assert relative_error(run.displacement, along(1.0) / (2 * 0.2 * G)) < 3e-3


@pytest.mark.parametrize("far_object", [[], [{"name": "far", "sphere": 0.1, "xyz": [9, 9]}]])
@pytest.mark.parametrize("kind", ["wheel", "foot", "rolling"])
def test_the_grounds_friction_acts_on_supports(shop, kind, far_object):
    """Each is pulled sideways by more than its friction, which is 0.6 × 0.5."""
    values = {
        "wheel": {"track": 0.4, "friction": 0.6},
        "foot": {"forward": 0.1, "backward": 0.2, "sideways": 0.6},
        "rolling": {"axis": (0, 1, 0), "friction": 0.6},
    }[kind]
    supports = [shop.tag(kind, "cart", (x, y, 0), **values) for x in (0.5, -0.5) for y in (0.5, -0.5)]
    left = along(0.4 + np.pi / 2)
    keys = {"start.rpy": [0, 0, 0.4], "world.gravity": 5 * left - [0, 0, G], "duration": 0.3}
    run = lw.simulate(
        shop.load([shop.link("cart"), *supports], keys | {"world.friction": 0.5, "world.objects": far_object})
    )
    assert relative_error(run.velocity[-1], (5 - 0.3 * G) * 0.3 * left) < 0.01
    assert np.abs(run.channels[f"{kind}_slip"][-2]) == pytest.approx((5 - 0.3 * G) * 0.3, rel=0.01)
    assert run.channels[f"{kind}_force"][-2].sum(axis=0) == pytest.approx([0, 0, G] - 0.3 * G * left, abs=0.01)


@pytest.mark.parametrize(("direction", "coefficient"), [(1, 0.1), (-1, 0.4)])
def test_scales_tell_forward_from_backward_on_terrain(shop, direction, coefficient):
    feet = [
        shop.tag("foot", "cart", (x, y, 0), forward=0.1, backward=0.4, sideways=0.9)
        for x, y in ((0.5, 0), (-0.3, 0.4), (-0.3, -0.4))
    ]
    keys = {"start.rpy": [0, 0, 0.4], "start.velocity": 2 * direction * along(0.4), "duration": 0.3}
    run = lw.simulate(shop.load([shop.link("cart"), *feet], keys | FLOORS["height map"]))
    assert relative_error(run.velocity[-1], direction * (2 - coefficient * G * 0.3) * along(0.4)) < 0.01


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_robot_with_an_axle_skids_on_its_shapes_alike(shop, heading):
    """It has PyBullet's box of friction in place of the cone."""
    idle_axle = shop.tag("wheel", "body", radius=0.01, track=0.01)
    keys = {"start.xyz": [0, 0, 0.05], "start.velocity": 2 * along(heading), "duration": 0.42}
    run = lw.simulate(solid(shop, "box", keys, tags=idle_axle))
    assert relative_error(run.displacement, 2 / (MU * G) * along(heading)) < 3e-3


@in_pybullet_alone
def test_friction_that_is_not_coulombs_raises_an_event_that_says_how_far(tmp_path):
    """Wheels with a coefficient of 10 jam in the hollows of rough ground."""
    controller = {"kind": "sine", "drive": "velocity", "amplitude": [0, 0], "offset": [8, 8], "omega": 1}
    keys = {
        "world.terrain": {"kind": "rough", "height": 0.02, "cell": 0.04, "size": [2, 2]},
        "controller": controller,
        "duration": 0.4,
    }
    run = lw.simulate(lw.load("differential-drive", keys))
    event = next(event for event in run.events if event.kind == "friction")
    assert 0.02 < event.error <= 1
    assert f"by {event.error:.1%} of its impulse" in str(event)
    run.save(tmp_path / "run.npz")
    assert [each.error for each in lw.load_run(tmp_path / "run.npz").events] == [each.error for each in run.events]


@pytest.mark.parametrize("direction", [0.7, 2.4])
@pytest.mark.parametrize("kind", ["foot", "rolling"])
def test_supports_slide_alike_on_a_robot_that_has_a_shape(shop, kind, direction):
    """The shape touches nothing, but gives the world PyBullet's cone of friction in place of its box."""
    values = {"forward": 0.1, "backward": 0.8, "sideways": 0.4} if kind == "foot" else {"crown": 0.05, "friction": 0.4}
    supports = [shop.tag(kind, "cart", (x, y, 0), **values) for x, y in ((0.5, 0), (-0.25, 0.4), (-0.25, -0.4))]
    keys = {"start.rpy": [0, 0, 0.3], "start.xyz": [0, 0, 0.05001], "start.velocity": 2 * along(0.3 + direction)}
    bare, shaped = (
        lw.simulate(shop.load([shop.link("cart", shape=shape), *supports], keys | {"duration": 0.2})).velocity[-1]
        for shape in ("", '<sphere radius="0.01"/>')
    )
    assert np.linalg.norm(bare) < 1.8
    assert shaped == pytest.approx(bare, abs=0.01)
