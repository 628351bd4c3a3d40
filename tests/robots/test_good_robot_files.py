"""Robot files as people and their tools save them."""

import dataclasses

import numpy as np
import pytest
import trimesh
from input_samples import CART, CART_XACRO, INERTIAL, SCENARIO, XMLNS, edited, joint, mechanics, write

import linkwright as lw
from linkwright.core.files import Attachments

BOX = '<box size="0.4 0.1 0.02"/>'


@pytest.fixture
def cart(tmp_path):
    return lw.load(write(tmp_path / "plain" / "cart.urdf", CART))


def load_text(folder, text, overrides=None):
    return lw.load(write(folder / "robot.urdf", text), overrides)


def test_values_are_those_of_the_file(cart):
    body = cart.robot.links[0]
    (hinge,) = cart.robot.joints
    (wheel,) = cart.robot.tags
    assert (body.mass, body.com.tolist(), cart.robot.mass) == (1.5, [0.1, 0, 0.02], 2.0)
    c, s = np.cos(0.3), np.sin(0.3)
    turned = [[0.02 + 0.01 * s * s, -0.01 * s * c, 0], [-0.01 * s * c, 0.02 + 0.01 * c * c, 0], [0, 0, 0.04]]
    np.testing.assert_allclose(body.inertia, turned, rtol=0, atol=1e-16)
    assert (hinge.lower, hinge.upper, hinge.effort, hinge.speed) == (-1.5, 1.25, 2.5, 3)
    assert (hinge.damping, hinge.friction) == (0.1, 0.2)
    assert (wheel.radius, wheel.track, wheel.yaw, wheel.friction, wheel.rolling_damping) == (0.03, 0.2, 0, 10, 0)
    assert cart.start.root.xyz.tolist() == [0, 0, 0.03]


SAME = {
    "byte-order mark": "\ufeff" + CART,
    "CRLF": CART.replace("\n", "\r\n"),
    "UTF-16": CART.replace("UTF-8", "UTF-16").encode("utf-16"),
    "declared Latin-1": edited(CART, "<link ", "<!-- é --><link ").replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "no declaration": CART.partition("\n")[2],
    "single quotes": CART.replace('"', "'"),
    "spaced numbers": edited(CART, '"0.25 0 0"', '"  +2.5E-1\t0.\n .0 "'),
    "spaced tag numbers": edited(CART, 'xyz="0 0 0" radius="0.03"', 'xyz=" 0  0 0 " radius=" 3e-2 "'),
    "long axis": edited(CART, '"0 0 1"', '"0 0 2"'),
    "comments": CART.replace("/>", "/><!-- <mass value='9'/> -->"),
    "default namespace": edited(CART, "<robot ", '<robot xmlns="http://www.ros.org" '),
    "other tools' elements": edited(
        edited(CART, "</robot>", '<gazebo reference="x"><mu1>1</mu1></gazebo><transmission name="t"/></robot>'),
        "<axis ",
        '<safety_controller k_velocity="1"/><axis ',
    ),
    "other tools' attributes": edited(CART, "<dynamics ", '<dynamics K="7000" mu_viscous="16" '),
    "undefined material": edited(CART, "</geometry>", '</geometry><material name="Gazebo/Red"/>'),
    "nameless material": edited(CART, "</geometry>", "</geometry><material/>"),
    "nameless robot": edited(CART, ' name="cart"', ""),
    "xacro": CART_XACRO,
    "xacro with a byte-order mark and CRLF": "\ufeff" + CART_XACRO.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("case", SAME)
def test_same_robot(case, cart, tmp_path):
    assert mechanics(lw.load(write(tmp_path / "Mes modèles" / "petit chariot.URDF", SAME[case]))) == mechanics(cart)


def test_scenario_saved_on_windows_finds_its_robot_from_any_folder(cart, tmp_path, monkeypatch):
    write(tmp_path / "modèles 2" / "chariot é.urdf", CART)
    text = "\ufeff" + edited(SCENARIO, "cart.urdf", "../modèles 2/chariot é.urdf").replace("\n", "\r\n")
    write(tmp_path / "essais" / "été 1.toml", text)
    monkeypatch.chdir(tmp_path)
    scenario = lw.load("essais/été 1.toml")
    assert (scenario.name, scenario.duration, mechanics(scenario)) == ("été 1", 2.5, mechanics(cart))


def annotate(folder, urdf, included="vendor é/cart.urdf"):
    """Move the <linkwright> element of `urdf` to a xacro file that includes the rest."""
    tags = urdf[urdf.index("<linkwright>") : urdf.index("</robot>")]
    write(folder / included, "\ufeff" + edited(urdf, tags, "<!-- © -->").replace("\n", "\r\n"))
    text = f'<robot name="mine" {XMLNS}><xacro:include filename="{included}"/>{tags}</robot>'
    return write(folder / "mine.xacro", text)


def test_including_someone_elses_urdf(cart, tmp_path):
    assert mechanics(lw.load(annotate(tmp_path, CART))) == mechanics(cart)


@pytest.mark.parametrize("included", [False, True])
@pytest.mark.parametrize(
    ("filename", "manifest"),
    [("../meshes/hull.stl", None), ("package://kit/meshes/hull.stl", None), ("package://acme/meshes/hull.stl", "acme")],
)
def test_meshes_are_found(filename, manifest, included, tmp_path):
    mesh = write(tmp_path / "kit" / "meshes" / "hull.stl", trimesh.creation.box().export(file_type="stl"))
    if manifest:
        write(tmp_path / "kit" / "package.xml", f"<package><name>{manifest}</name></package>")
    urdf = edited(CART, BOX, f'<mesh filename="{filename}"/>')
    place = "kit/urdf/cart.urdf"
    path = annotate(tmp_path, urdf, place) if included else write(tmp_path / place, urdf)
    assert mesh.samefile(lw.load(path).robot.links[0].visuals[0].file)


@pytest.mark.parametrize(
    ("geometry", "height"),
    [
        ('<box size="1 2 3"/>', np.sin(0.5) + 1.5 * np.cos(0.5)),
        ('<mesh filename="cube.stl" scale="1 2 3"/>', np.sin(0.5) + 1.5 * np.cos(0.5)),
        ('<cylinder radius="1" length="3"/>', np.sin(0.5) + 1.5 * np.cos(0.5)),
        ('<sphere radius="2"/>', 2),
    ],
)
def test_a_tilted_shape_rests_on_the_ground(geometry, height, tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    text = f'<robot name="r"><link name="a">{INERTIAL}<collision><geometry>{geometry}</geometry></collision></link>'
    scenario = load_text(tmp_path, text + "</robot>", {"start.rpy": [0.5, 0, 1]})
    assert scenario.start.root.xyz[2] == pytest.approx(height, abs=1e-14)


def test_zero_effort_and_velocity_mean_unlimited(tmp_path):
    (hinge,) = load_text(tmp_path, edited(CART, '"2.5" velocity="3"', '"0" velocity="0"')).robot.joints
    assert (hinge.effort, hinge.speed, hinge.upper) == (np.inf, np.inf, 1.25)


def test_a_continuous_joint_has_no_position_limits(tmp_path):
    (hinge,) = load_text(tmp_path, edited(CART, "revolute", "continuous")).robot.joints
    assert (hinge.lower, hinge.upper, hinge.effort) == (-np.inf, np.inf, 2.5)


def test_mimics_are_followed_to_their_leader(tmp_path):
    more = f'<link name="a">{INERTIAL}</link><link name="b">{INERTIAL}</link>'
    more += joint("second", "a", "b", inside='<mimic joint="first" multiplier="3" offset="0.5"/>')
    more += joint("first", "arm", "a", inside='<mimic joint="hinge" multiplier="-2" offset="0.25"/>')
    scenario = load_text(tmp_path, edited(CART, "</robot>", more + "</robot>"), {"start.joints.hinge": 1})
    assert scenario.robot.joint_names == ("hinge", "first", "second")
    assert scenario.start.positions.tolist() == [1, -1.75, -4.75]


def test_parameters_do_not_outlast_their_load(tmp_path):
    assert load_text(tmp_path, CART_XACRO, {"parameters.mass": 4}).robot.links[0].mass == 4
    robot = load_text(tmp_path, CART_XACRO).robot
    assert (robot.links[0].mass, robot.arguments) == (1.5, (("mass", "1.5"),))


def test_a_link_without_inertial_is_massless(tmp_path):
    marker = '<link name="marker"/>' + joint("mount", "arm", "marker", "fixed")
    robot = load_text(tmp_path, edited(CART, "</robot>", marker + "</robot>")).robot
    assert (robot.mass, robot.links[2].inertia.any()) == (2.0, False)


def test_a_joint_defaults_to_the_x_axis_at_its_parents_origin(tmp_path):
    text = edited(edited(CART, '<axis xyz="0 0 1"/>', ""), '<origin xyz="0.25 0 0"/>', "")
    (hinge,) = load_text(tmp_path, text).robot.joints
    assert (hinge.axis.tolist(), hinge.xyz.tolist()) == ([1, 0, 0], [0, 0, 0])


def test_a_missing_package_of_visual_meshes_does_not_stop_a_run(tmp_path):
    scenario = load_text(tmp_path, edited(CART, BOX, '<mesh filename="package://absent/a b.dae"/>'), {"duration": 0.01})
    assert scenario.robot.links[0].visuals[0].file == "package://absent/a b.dae"
    assert len(lw.simulate(scenario).time) == 11


def test_a_mesh_beside_two_of_the_files_is_ambiguous(tmp_path):
    for folder in (tmp_path, tmp_path / "vendor é"):
        write(folder / "hull.stl", "")
    with pytest.raises(lw.InputError, match=r"mine\.xacro: <mesh>: 'hull\.stl' could be"):
        lw.load(annotate(tmp_path, edited(CART, BOX, '<mesh filename="hull.stl"/>')))


def test_a_broken_package_manifest_is_named(tmp_path):
    write(tmp_path / "package.xml", "<package>")
    with pytest.raises(lw.InputError, match=r"robot\.urdf: cannot read a package\.xml"):
        load_text(tmp_path, edited(CART, BOX, '<mesh filename="package://kit/hull.stl"/>'))


def test_the_description_is_immutable(cart):
    def visit(value):
        if isinstance(value, Attachments):  # the files read so far, which only grow
            return
        if dataclasses.is_dataclass(value):
            for field in dataclasses.fields(value):
                with pytest.raises(dataclasses.FrozenInstanceError):
                    setattr(value, field.name, None)
                visit(getattr(value, field.name))
        elif isinstance(value, tuple):
            for item in value:
                visit(item)
        elif isinstance(value, np.ndarray):
            assert not value.flags.writeable
        else:
            hash(value)  # lists, dicts and unfrozen tables have none

    visit((cart.robot, cart.robot.gearing, cart.start, lw.load("two-link-snake-smooth").drive))
