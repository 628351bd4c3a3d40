"""The theory's `lift` and `slip` events begin where statics says, in `predict` and in a batch."""

import math

import pytest

import linkwright as lw

TRACK, WHEELBASE, AHEAD = 0.2, 0.3, 0.06
HOLD = """
import linkwright as lw

class Hold(lw.ConstraintElement):
    def symbolic(self, robot):
        return [1e-9 * robot.joint("j")[1]]

    numeric = symbolic
"""


def tricycle(shop, radius, height, **wheel):
    """A kilogram at `height` above the ground, a little ahead of an axle, and a caster further ahead."""
    return [
        shop.link("body", moments=(0.02, 0.02, 0.02), xyz=(AHEAD, 0, height - radius)),
        shop.tag("wheel", "body", radius=radius, track=TRACK, **wheel),
        shop.tag("caster", "body", (WHEELBASE, 0, 0), radius),
    ]


def first_event_in_a_batch(scenario):
    return lw.predict_batch(scenario, {"duration": [scenario.duration]}).event[0]


@pytest.mark.parametrize(("radius", "height"), [(0.03, 0.4), (0.1, 0.2), (0.3, 0.31)])
@pytest.mark.parametrize("share", [0.999, 1.001])
def test_an_axle_lifts_when_the_load_leaves_the_triangle_on_the_ground(shop, radius, height, share):
    """The push is above the axle, which takes all of it, so the robot stands still."""
    force = share * 9.81 * TRACK / 2 * (1 - AHEAD / WHEELBASE) / height
    heading = 0.4
    push = {
        "link": "body",
        "xyz": [0, 0, height - radius],
        "force": [-force * math.sin(heading), force * math.cos(heading), 0],
    }
    settings = {"duration": 0.01, "start.rpy": [0, 0, heading], "loads": [push]}
    scenario = shop.load(tricycle(shop, radius, height), settings)
    assert [event.kind for event in lw.predict(scenario).events] == (["lift"] if share > 1 else [])
    assert (first_event_in_a_batch(scenario) is not None) == (share > 1)


def test_the_units_of_a_users_constraint_hide_no_slip(shop):
    (shop.folder / "hold.py").write_text(HOLD)
    arm = [shop.link("arm", 0.1, xyz=(0.1, 0, 0)), shop.joint("j", "body", "arm", axis=(0, 1, 0))]
    settings = {
        "duration": 0.01,
        "elements": [{"kind": f"{shop.folder / 'hold.py'}:Hold"}],
        "loads": [{"link": "body", "force": [0, 3, 0]}],  # where the axle's grip is 0.3 × 8.5 N
    }
    scenario = shop.load([*tricycle(shop, 0.03, 0.05, friction=0.3), *arm], settings)
    assert [event.kind for event in lw.predict(scenario).events] == ["slip"]
