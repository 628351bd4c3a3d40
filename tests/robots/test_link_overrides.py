"""The keys `links.NAME.*`, against closed forms, and through all that rebuilds a robot."""

from math import pi, sqrt
from pathlib import Path

import numpy as np
import pybullet_data
import pytest

import linkwright as lw
from linkwright.elements import Foot, Rolling
from linkwright.robots.reading.options import JointDynamics, LinkConfig
from linkwright.robots.reading.overrides import with_engine_overrides

BOX = '<box size="0.2 0.2 0.2"/>'
RACE_CAR = Path(pybullet_data.getDataPath()) / "racecar" / "racecar.urdf"
PUSH = {"duration": 0.1, "controller": {"kind": "step", "joints": ["j"], "drive": "torque", "target": [0.6]}}


def arm(shop, settings, moments=(0.1, 0.2, 0.25)):
    """A body of 2 kg, with a turned inertia frame, whose centre of mass is 0.3 m below a level hinge."""
    parts = [
        '<link name="world"/>',
        shop.link("arm", 2.0, moments, (0, 0, -0.3), (pi / 2, 0, 0)),
        shop.joint("j", "world", "arm", axis=(0, 1, 0)),
    ]
    return shop.load(parts, settings)


@pytest.mark.parametrize("solver", [lw.simulate, lw.predict])
@pytest.mark.parametrize(
    ("values", "inertia"),
    [
        ({}, 0.25 + 2 * 0.09),
        ({"mass": 6}, 3 * 0.25 + 6 * 0.09),
        ({"com": [0.4, 7, 0]}, 0.25 + 2 * 0.16),
        ({"mass": 6, "inertia": [0.3, 0.4, 0.5, 0.01, 0.02, 0.03]}, 0.4 + 6 * 0.09),
    ],
)
def test_a_torque_meets_the_new_inertia(shop, solver, values, inertia):
    run = solver(arm(shop, PUSH | {"world.gravity": [0, 0, 0], "links.arm": values}))
    assert run.speeds[-1, 0] == pytest.approx(0.06 / inertia, rel=1e-6)


def test_products_of_inertia_are_the_entries_of_the_tensor(shop):
    link = arm(shop, {"links.arm.inertia": [3, 4, 5, 0.1, 0.2, 0.3]}).robot.links[1]
    assert link.inertia.tolist() == [[3, 0.1, 0.2], [0.1, 4, 0.3], [0.2, 0.3, 5]]


def test_variations_and_saved_runs_start_from_the_file(shop, tmp_path):
    heavy = arm(shop, PUSH | {"links.arm.mass": 6})
    lw.simulate(heavy).save(tmp_path / "run.npz")
    heavy.save(tmp_path / "heavy.toml")
    for scenario in (heavy, lw.load_run(tmp_path / "run.npz").scenario, lw.load(tmp_path / "heavy.toml")):
        emptied = lw.load(scenario, {"links.arm.mass": 0})
        for each, mass in ((scenario, 6), (lw.load(emptied, {"links.arm.mass": 1}), 1)):
            assert (each.robot.mass, each.robot.links[1].inertia[1, 1]) == pytest.approx((mass, mass / 8))
        assert lw.load(scenario, {"links": None}).robot.mass == 2


@pytest.mark.slow
def test_a_sweep_varies_the_mass_of_a_plain_urdf(shop, tmp_path):
    scenario = arm(shop, PUSH | {"world.gravity": [0, 0, 0]})
    study = lw.sweep(scenario, vary={"links.arm.mass": [1, 4]}, out=tmp_path / "s", workers=1, trajectories=True)
    speeds = [study.trajectory(row).speeds[-1, 0] for row in study.rows]
    assert speeds == pytest.approx([0.06 / (0.215 * mass) for mass in (1, 4)], rel=1e-6)


def test_a_mass_scales_an_estimate_and_is_otherwise_a_point(shop):
    parts = [f'<link name="crate"><collision><geometry>{BOX}</geometry></collision></link>']
    estimated = shop.load(parts, {"estimate_inertia": 1000, "links.crate.mass": 3})
    assert estimated.robot.links[0].inertia == pytest.approx(np.eye(3) * 3 * 0.2**2 / 6)
    assert "'crate' (set to 3 kg)" in estimated.notes[0]
    point = shop.load(parts, {"links.crate.mass": 3, "world.base": "free"})
    assert "point mass" in point.notes[0]
    assert not any("massless" in note for note in point.notes)
    fixed = shop.load(parts)
    assert not fixed.free_base
    assert lw.load(fixed, {"links.crate": {"mass": 3, "inertia": [1, 1, 1]}}).free_base


def test_an_inertia_replaces_an_impossible_one(shop):
    keys = {"links.arm.inertia": [1, 1, 1], "estimate_inertia": 1000}
    assert arm(shop, keys, moments=(1, 1, 5)).robot.links[1].inertia.trace() == 3
    with pytest.raises(lw.InputError, match="repair_inertia"):
        arm(shop, {"links.arm.mass": 1, "estimate_inertia": 1000}, moments=(1, 1, 5))


def test_friction_and_restitution_join_the_files_contact(shop):
    contact = '<contact><lateral_friction value="2"/><spinning_friction value="0.1"/></contact></link>'
    box = shop.link("box", shape=BOX).replace("</link>", contact)
    (link,) = shop.load([box], {"links.box": {"friction": 0.2, "restitution": 0.6}}).robot.links
    assert dict(link.contact) == {"lateral_friction": 0.2, "spinning_friction": 0.1, "restitution": 0.6}


@pytest.mark.parametrize("friction", [0.2, 0.8])
def test_a_box_skids_as_far_as_its_friction_says(shop, friction):
    keys = {"links.box.friction": friction, "start.velocity": [1, 0, 0], "duration": 0.6}
    run = lw.simulate(shop.load([shop.link("box", shape='<box size="0.4 0.4 0.1"/>')], keys))
    assert run.xyz[-1, 0] == pytest.approx(1 / (2 * friction * 9.81), rel=0.015)


def test_a_ball_bounces_by_its_restitution(shop):
    keys = {"links.ball.restitution": 0.6, "start.xyz": [0, 0, 0.3], "duration": 0.25}
    run = lw.simulate(shop.load([shop.link("ball", shape='<sphere radius="0.1"/>')], keys))
    assert run.velocity[:, 2].max() == pytest.approx(0.6 * sqrt(2 * 9.81 * 0.2), rel=0.01)


def test_friction_reaches_wheels_and_feet(shop):
    skid = lw.simulate(shop.cart({"links.cart.friction": 0.3, "world.gravity": [0, 5, -10], "duration": 0.1}))
    assert skid.velocity[-1, 1] == pytest.approx((5 - 0.3 * 10) * 0.1, rel=0.01)
    foot = shop.tag("foot", "body", forward=0.1, backward=0.8, sideways=0.4)
    (foot,) = shop.load([shop.link("body"), foot], {"links.body.friction": 0.4}).robot.tagged(Foot)
    assert (foot.forward, foot.backward, foot.sideways) == pytest.approx((0.05, 0.4, 0.2))


def test_a_detected_wheel_stays_one_on_ice(tmp_path):
    ice = {"links.left_rear_wheel.friction": 0.005}
    car = lw.load(RACE_CAR, {"detect_wheels": True, "duration": 0.002})
    lw.simulate(car).save(tmp_path / "car.npz")
    stored = lw.load_run(tmp_path / "car.npz").scenario
    for icy in (lw.load(RACE_CAR, {"detect_wheels": True} | ice), lw.load(car, ice), lw.load(stored, ice)):
        frictions = {wheel.link: wheel.friction for wheel in icy.robot.tagged(Rolling)}
        assert frictions.pop("left_rear_wheel") == 0.005
        assert list(frictions.values()) == [1, 1, 1]
        assert sum("with friction 0.005 (from links.left_rear_wheel.friction)" in note for note in icy.notes) == 1


def test_the_engines_robot_can_differ_from_the_model(shop, tmp_path):
    lw.simulate(arm(shop, PUSH | {"world.gravity": [0, 0, 0], "engine.links.arm.mass": 6})).save(tmp_path / "run.npz")
    stored = lw.load_run(tmp_path / "run.npz").scenario
    speeds = [solver(stored).speeds[-1, 0] for solver in (lw.simulate, lw.predict)]
    assert speeds == pytest.approx([0.06 / 1.29, 0.06 / 0.43], rel=1e-6)


def test_the_engines_values_apply_on_top_of_the_scenarios(shop):
    robot = arm(shop, {"links.arm.mass": 4, "joints.j.friction": 0.2}).robot
    assert with_engine_overrides(robot, {}, {}) is robot
    changed = with_engine_overrides(robot, {"arm": LinkConfig(mass=6)}, {"j": JointDynamics(damping=0.3)})
    assert (changed.mass, changed.links[1].inertia[1, 1]) == pytest.approx((6, 0.75))
    assert (changed.moving[0].damping, changed.moving[0].friction) == (0.3, 0.2)
    with pytest.raises(lw.InputError, match=r"(?s)engine\.links: unknown link 'leg'.*engine\.joints: unknown"):
        with_engine_overrides(robot, {"leg": LinkConfig()}, {"k": JointDynamics()})


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("links.amr.mass", 1, "links: unknown link 'amr'.*arm"),
        ("links.arm.mas", 1, "unknown key 'mas'.*mass"),
        ("links.arm.mass", -1, "links.arm.mass: should be greater"),
        ("links.arm.mass", 1e300, "links.arm.mass: should be less"),
        ("links.arm.com", [0, 0], "links.arm.com"),
        ("links.world.com", [0, 0, 1], "has no mass; set links.world.mass"),
        ("links.arm.inertia", [1, 1, 1, 1], "has 4 numbers"),
        ("links.arm.inertia", [1, 0, 0, 1, 0, 1], "links.arm.inertia: no body has.*in that order"),
        ("links.arm.friction", 0.5, "links.arm.friction: the link has no collision shape, wheel or foot"),
        ("links.arm.friction", 11, "links.arm.friction: should be less"),
        ("links.arm.restitution", 0.5, "links.arm.restitution: the link has no collision shape"),
    ],
)
def test_a_bad_value_is_refused_by_name(shop, key, value, message):
    with pytest.raises(lw.InputError, match=message):
        arm(shop, {key: value, "repair_inertia": True})
