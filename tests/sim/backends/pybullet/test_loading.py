"""Tests that PyBullet simulates the robot that the file describes, and that files it cannot hold are refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.robots.appearance import visuals
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.sim.backends.pybullet.world import World

FREE_SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
ABOVE_GROUND = {"start.xyz": [0, 0, 1]}


def test_a_load_on_a_turned_body_with_a_turned_inertia_frame(shop):
    """The first step obeys the Newton-Euler equations. If PyBullet took the moments from the box, it would not."""
    com = np.array([0.1, -0.2, 0.3])
    point = np.array([0.4, 0.1, -0.2])
    force = np.array([1.0, -2.0, 0.5])
    moments = (0.1, 0.15, 0.2)
    tilt = (0.3, -0.5, 0.9)
    rpy = [1.0, 0.4, -2.0]
    load = {"link": "body", "xyz": point.tolist(), "force": force.tolist()}
    body = shop.link("body", 2.0, moments, com, tilt, '<box size="1 2 3"/>')
    weightless = {"world.gravity": [0, 0, 0], "start.xyz": [0, 0, 2]}  # without a ground, PyBullet is given no box
    run = lw.simulate(shop.load([body], weightless | {"duration": 0.001, "start.rpy": rpy, "loads": [load]}))
    rotation = Rotation.from_euler("xyz", rpy)
    axes = rotation * Rotation.from_euler("xyz", tilt)
    angular_acceleration = axes.apply(axes.inv().apply(np.cross(rotation.apply(point - com), force)) / moments)
    assert_allclose(run.angular_velocity[-1], 0.001 * angular_acceleration, rtol=1e-9)
    assert_allclose(np.diff(run.centre_of_mass, axis=0)[0], 0.001**2 * force / 2, rtol=1e-8)
    assert_allclose(run.rpy[0], rpy)


def test_a_load_through_the_centre_of_mass_of_a_fast_body_does_not_turn_it(shop):
    load = {"link": "body", "xyz": [0.1, 0.2, 0.3], "force": [0, 4, 0]}
    settings = FREE_SPACE | {"duration": 0.1, "start.velocity": [500, 0, 0], "loads": [load]}
    run = lw.simulate(shop.load([shop.link("body", 2.0, xyz=load["xyz"])], settings))
    assert_allclose(np.r_[run.velocity[-1], run.angular_velocity[-1]], (500, 0.2, 0, 0, 0, 0), atol=1e-9)


def test_links_without_inertial_weigh_nothing_and_a_massless_root_is_free(shop):
    parts = ['<link name="root"/>', shop.link("body", 2.0), '<link name="tip"/>']
    parts += [shop.joint("a", "root", "body", "fixed", (0.3, 0, 0)), shop.joint("b", "body", "tip", "fixed", (0, 1, 0))]
    settings = FREE_SPACE | {"duration": 0.1, "loads": [{"link": "body", "force": [0, 0, 4]}]}
    assert_allclose(lw.simulate(shop.load(parts, settings)).velocity[-1], (0, 0, 0.2), atol=1e-10)


def test_a_link_without_mass_keeps_its_inertia(shop):
    flywheel = [shop.link("flywheel", 0.0, (0.3, 0.3, 0.3)), shop.joint("weld", "rotor", "flywheel", "fixed")]
    drive = {"kind": "sine", "joints": ["j"], "amplitude": [0], "offset": [1], "drive": "torque"}
    run = lw.simulate(shop.rotor({"duration": 0.01, "controller": drive}, more=flywheel))
    assert run.speeds[-1, 0] == pytest.approx(0.01 / (0.1 + 0.3))


def test_thin_plates_keep_their_inertia(shop):
    random = np.random.default_rng(0)
    parts = ['<link name="base"/>']
    expected = []
    for i, (a, b) in enumerate(random.uniform(0.01, 1, (30, 2))):
        tilt = random.uniform(-1, 1, 3)
        if i % 2 == 0:
            tilt = np.zeros(3)
        parts += [shop.link(f"l{i}", 1.0, (a, b, a + b), rpy=tilt), shop.joint(f"j{i}", "base", f"l{i}")]
        expected.append(0.01 / (Rotation.from_euler("xyz", tilt).as_matrix()[2] ** 2 @ (a, b, a + b)))
    names = [f"j{i}" for i in range(30)]
    drive = {"kind": "sine", "joints": names, "amplitude": [0] * 30, "offset": [1] * 30, "drive": "torque"}
    run = lw.simulate(shop.load(parts, FREE_SPACE | {"world.base": "fixed", "duration": 0.01, "controller": drive}))
    assert_allclose(run.speeds[-1], expected, rtol=1e-9)


def test_an_axis_of_any_length_is_a_direction(shop):
    run = lw.simulate(shop.rotor({"duration": 0.1}, '<limit lower="-1" upper="1"/>', "prismatic", axis=(3, 0, 4)))
    assert run.speeds[-1, 0] == pytest.approx(-0.981 * 0.8)


def star(shop, joints):
    """Return a scenario whose robot is a hub on one caster, with a link on each of `joints` joints."""
    parts = [shop.link("hub"), shop.tag("caster", "hub")]
    for i in range(joints):
        parts += [shop.link(f"l{i}"), shop.joint(f"j{i}", "hub", f"l{i}")]
    return shop.load(parts, {"duration": 0.002})


def test_welded_links_are_merged_when_there_are_too_many(shop, tmp_path):
    """An arm whose 130 welded parts, each turned, carry a second joint, a load and a push."""

    parts = ['<link name="world"/>', shop.link("p0"), shop.joint("j", "world", "p0", axis=(0, 1, 0))]
    for n in range(1, 130):
        weld = shop.joint(f"w{n}", f"p{n - 1}", f"p{n}", "fixed", (0.01, 0.002, 0))
        link = shop.link(f"p{n}", 0.01 * n, (0.01, 0.02, 0.025), (0, 0.1, 0.05), (0.3, -0.5, 0.9))
        parts += [link, weld.replace("<origin ", '<origin rpy="0.01 0.02 0.03" ')]
    tip = "p129"
    parts += [shop.link("hand", xyz=(0.1, 0, 0)), shop.joint("k", tip, "hand")]
    load = {"link": tip, "xyz": [0.1, 0.2, 0.3], "force": [30, 0, 90]}
    scenario = shop.load(parts, {"duration": 0.001, "loads": [load]})

    robot = scenario.robot
    motions = unit_motions(robot, np.zeros(2))
    pulls = [(frame, link.com, [0, 0, -9.81 * link.mass]) for link, frame in zip(robot.links, motions, strict=True)]
    pulls.append((motions[robot.link_index(load["link"])], load["xyz"], load["force"]))
    torques = sum(frame.velocity_at(frame.point(xyz))[6:] @ force for frame, xyz, force in pulls)
    expected = 0.001 * np.linalg.solve(mass_matrix(robot, motions)[6:, 6:], torques)
    run = lw.simulate(scenario)
    assert_allclose(run.speeds[-1], expected, rtol=1e-10)
    with lw.Simulator(lw.load(scenario, {"loads": []})) as simulator:
        simulator.push(load["link"], load["force"], load["xyz"])
        simulator.step()
        assert_allclose(simulator.trajectory().speeds[-1], expected, rtol=1e-10)
    lw.render(run, tmp_path / "arm.png", size=(16, 16))


def test_127_joints_run(shop):
    scenario = star(shop, 126)
    assert_allclose(lw.simulate(scenario).channels["caster_force"][:, 0, 2], 127 * 9.81)


def test_the_frames_of_tags_count_toward_the_joint_limit(shop):
    with pytest.raises(lw.InputError, match=r"127 joints and 1 frames.* 127 that PyBullet"):
        lw.simulate(star(shop, 127))


def test_a_missing_mesh_is_named(shop):
    with pytest.raises(lw.InputError, match=r"cannot find '.*absent\.stl'"):
        lw.simulate(shop.load([shop.link("body", shape='<mesh filename="absent.stl"/>')], ABOVE_GROUND))


def test_an_unreadable_mesh_is_refused_quietly(shop, capfd):
    (shop.folder / "shape.ply").write_text("ply")
    with pytest.raises(lw.InputError, match="STL, OBJ or DAE"):
        lw.simulate(shop.load([shop.link("body", shape='<mesh filename="shape.ply"/>')], ABOVE_GROUND))
    assert capfd.readouterr() == ("", "")


def test_a_rewritten_mesh_is_read_again(shop):
    def world_with(size):
        corners = f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 0.01\n"
        (shop.folder / "shape.obj").write_text(corners + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
        return World(shop.load([shop.link("body", shape='<mesh filename="shape.obj"/>')], ABOVE_GROUND))

    with world_with(0.35) as small, world_with(0.7) as large:
        widths = [np.ptp(world.client.getAABB(world.body), axis=0)[0] for world in (small, large)]
    assert widths == pytest.approx([0.35, 0.7], abs=0.02)


def test_a_robot_without_visuals_is_drawn_with_simple_ones(shop):
    (shapes,) = visuals(shop.cart({}).robot)
    assert {round(shape.xyz[0], 2) for shape in shapes} == {-0.5, -0.25, 0, 0.25, 0.5}, "two axles and a body between"
