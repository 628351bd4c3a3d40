"""The class of locomotion counts every force that moves the body."""

import json

import pytest

import linkwright as lw

SIDE_LOAD = {"loads": [{"link": "body", "force": [0.0, 1e-9, 0.0]}]}
IN_SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
CORNERS = [(0.3, 0, 0), (-0.3, 0.3, 0), (-0.3, -0.3, 0)]


def drag(link, law="linear", start="-0.5 0 0", end="0.5 0 0", along=1, across=2):
    return (
        f'<linkwright><drag link="{link}" law="{law}" from="{start}" to="{end}" along="{along}" across="{across}"/>'
        "</linkwright>"
    )


def body_with_arm(shop, tags, settings, axis=(0, 0, 1)):
    joint = shop.joint("j", "body", "arm", xyz=(0.1, 0, 0), axis=axis, extra='<dynamics damping="0.1"/>')
    return shop.load([shop.link("body"), shop.link("arm", xyz=(0.05, 0, 0)), joint, *tags], settings)


def feet(shop, friction):
    return [shop.tag("foot", "body", xyz, forward=friction, backward=friction, sideways=friction) for xyz in CORNERS]


def casters(shop):
    return [shop.tag("caster", "body", xyz) for xyz in CORNERS]


@pytest.mark.parametrize(
    ("tags", "settings", "kind"),
    [
        (casters, {}, "purely mechanical"),
        (casters, {"loads": [{"link": "body", "force": [0, 0, -1]}]}, "purely mechanical"),
        (lambda shop: feet(shop, 0), {}, "purely mechanical"),
        (lambda shop: feet(shop, 0.5), IN_SPACE, "purely mechanical"),
        (lambda shop: [drag("arm", "quadratic", along=0, across=0)], IN_SPACE, "purely mechanical"),
        (lambda shop: feet(shop, 0.5), {}, "dissipative"),
        (lambda shop: [drag("arm", "quadratic")], IN_SPACE, "dissipative"),
        (lambda shop: [drag("arm")], IN_SPACE | {"theory.inertia": True}, "dissipative"),
        (casters, SIDE_LOAD, "externally forced"),
        (casters, {"world.gravity": [0.5, 0, -9.8]}, "externally forced"),
    ],
)
def test_a_robot_is_purely_mechanical_only_if_it_keeps_its_momentum(shop, tags, settings, kind):
    moving = {"duration": 0.05, "start.velocity": [0.2, 0, 0], "start.joint_speeds": {"j": 1.0}}
    scenario = body_with_arm(shop, tags(shop), moving | settings)
    reduction = lw.reduce(scenario)
    run = lw.predict(scenario)
    assert (reduction.kind, reduction.momenta) == (kind, 3)

    def linear_momentum(row):
        links_and_frames = zip(run.robot.links, run.posture[row].frames(run.robot), strict=True)
        return sum(link.mass * frame.velocity_at(frame.point(link.com)) for link, frame in links_and_frames)

    is_conserved = linear_momentum(-1) == pytest.approx(linear_momentum(0), rel=0, abs=1e-11)
    assert is_conserved == (kind == "purely mechanical")


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "principally kinematic"),
        (SIDE_LOAD, "externally forced"),
        ({"world.gravity": [0, 0, -9.8]}, "externally forced"),
    ],
)
def test_a_swimmer_that_drifts_is_not_kinematic(shop, settings, kind):
    reduction = lw.reduce(body_with_arm(shop, [drag("body"), drag("arm")], IN_SPACE | settings))
    assert (reduction.kind, reduction.inertia) == (kind, False)


def test_axles_decide_the_class_on_a_slope_too():
    slope = {"world.gravity": [0.5, 0, -9.8]}
    assert lw.reduce(lw.load("three-link-snake", slope)).kind == "principally kinematic"
    assert lw.reduce(lw.load("two-link-snake", slope)).kind == "mixed"


def test_inspect_counts_the_friction_of_scales(command):
    assert json.loads(command("inspect", "n-link-snake-scales", "--json")[1])["locomotion"]["class"] == "dissipative"


@pytest.mark.parametrize(
    "leaving",
    [
        {"world.gravity": [0, 0, -9.8]},
        {"loads": [{"link": "body", "force": [0, 0, 1]}]},
        {"start.velocity": [0, 0, 0.1]},
    ],
)
def test_a_flat_swimmer_that_leaves_the_plane_keeps_its_connection_in_three_of_six_rows(shop, leaving):
    tags = [drag("body"), drag("arm")]
    flat, spatial = (lw.reduce(body_with_arm(shop, tags, IN_SPACE | keys)) for keys in ({}, leaving))
    assert (flat.group, spatial.group) == ("SE(2)", "SE(3)")
    x, y, turn = flat.connection([0.3])[:, 0]
    assert spatial.connection([0.3])[:, 0] == pytest.approx([x, y, 0, 0, 0, turn], abs=1e-12)
    assert flat.curvature([0.3]).total.shape == (3, 1, 1)
    assert spatial.curvature([0.3]).total.shape == (6, 1, 1)


def test_a_current_forces_a_body_with_added_mass():
    assert lw.reduce(lw.load("ideal-fluid-swimmer")).kind == "purely mechanical"
    assert lw.reduce(lw.load("ideal-fluid-swimmer", {"world.wind": [1, 0, 0]})).kind == "externally forced"
