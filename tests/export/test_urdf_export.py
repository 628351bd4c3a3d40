"""Exported URDF, as Pinocchio, PyBullet and Linkwright read it."""

import numpy as np
import pinocchio as pin
import pybullet
import pytest
import trimesh
from input_samples import write
from numpy.testing import assert_allclose
from pybullet_utils.bullet_client import BulletClient
from random_robots import random_tree

import linkwright as lw
from linkwright.export.files import export_files

FIXED = {"world.base": "fixed", "world.ground": False}


def in_pybullet(path):
    """The masses of the links, and the bounding box of the root's collision shapes."""
    client = BulletClient(pybullet.DIRECT)
    body = client.loadURDF(str(path), flags=pybullet.URDF_USE_INERTIA_FROM_FILE)
    found = [client.getDynamicsInfo(body, link)[0] for link in range(-1, client.getNumJoints(body))]
    box = np.array(client.getAABB(body))
    client.disconnect()
    return found, box


@pytest.mark.parametrize("seed", range(2))
def test_a_tree_keeps_its_mass_matrix_with_overrides_and_compound_joints(seed, tmp_path):
    rng = np.random.default_rng(seed)
    text = random_tree(rng).replace('type="fixed"', 'type="planar"', 1)
    scenario = lw.load(write(tmp_path / "tree.urdf", text), FIXED | {"links.l2.mass": 7.0})
    (file,) = export_files(scenario, tmp_path / "plain.urdf")
    again, names = lw.load(file.path, FIXED), scenario.robot.joint_names
    state = rng.uniform(-1, 1, len(names)), np.zeros(len(names))
    expected = lw.dynamics(scenario).mass_matrix(state)
    assert (again.robot.joint_names, again.robot.links[again.robot.link_index("l2")].mass) == (names, 7.0)
    assert_allclose(lw.dynamics(again).mass_matrix(state), expected, atol=1e-12)

    model = pin.buildModelFromUrdf(str(file.path))
    columns = [model.joints[model.getJointId(name)].idx_v for name in names]
    displacement = np.zeros(model.nv)
    displacement[columns] = state[0]
    mass = pin.crba(model, model.createData(), pin.integrate(model, pin.neutral(model), displacement))
    assert_allclose(mass[np.ix_(columns, columns)], expected, atol=1e-10)
    assert sum(in_pybullet(file.path)[0]) == pytest.approx(scenario.robot.mass)
    assert "unbounded joints" in dict(file.losses)


def test_joints_and_contacts_come_back_as_they_were(shop, tmp_path):
    inside = '<limit lower="-1" upper="2" effort="3" velocity="4"/><dynamics damping="0.5" friction="0.25"/>'
    follower = shop.joint("k", "base", "b", extra='<mimic joint="j" multiplier="-2" offset="0.1"/>')
    more = [shop.link("b", shape='<sphere radius="0.1"/>'), follower, "<gazebo/>"]
    scenario = shop.rotor({"links.b.friction": 0.7, "actuators.j.rotor_inertia": 0.1}, inside, "revolute", more)
    (file,) = export_files(scenario, tmp_path / "plain.urdf")
    robot = lw.load(file.path, FIXED).robot
    for before, after in zip(scenario.robot.joints, robot.joints, strict=True):
        for key, value in vars(before).items():
            assert np.array_equal(getattr(after, key), value), key
    assert dict(robot.links[2].contact) == {"lateral_friction": 0.7}
    assert dict(file.losses).keys() == {"actuators", "world", "other tools' elements"}


def test_meshes_and_capsules_load_from_another_folder(shop, tmp_path, monkeypatch):
    trimesh.creation.box((0.2, 0.4, 0.6)).export(tmp_path / "part.stl")
    shapes = '<mesh filename="part.stl" scale="2 1 1"/></geometry></collision><collision><geometry>'
    link = shop.link("a", shape=shapes + '<capsule radius="0.1" length="1"/>')
    lost = '<visual><geometry><mesh filename="gone.stl"/></geometry></visual></link>'
    (file,) = export_files(shop.load([link.replace("</link>", lost)]), tmp_path / "far" / "away" / "plain.urdf")
    monkeypatch.chdir("/")
    assert '"../../part.stl"' in file.path.read_text() and "link 'a'" in dict(file.losses)["meshes"]
    assert_allclose(in_pybullet(file.path)[1][1], [0.2, 0.2, 0.6], atol=0.01)
    assert lw.load(file.path).start.root.xyz[2] == pytest.approx(0.6)
    model = pin.buildModelFromUrdf(str(file.path))
    assert pin.buildGeomFromUrdf(model, str(file.path), pin.COLLISION, package_dirs=[str(file.path.parent)]).ngeoms == 4
