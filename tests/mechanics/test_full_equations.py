"""The symbolic dynamics against Pinocchio and closed forms, and the theory's refusals."""

import numpy as np
import pinocchio as pin
import pytest
from input_samples import write
from numpy.testing import assert_allclose
from random_robots import random_tree
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.core.casadi_functions import Buffered
from linkwright.mechanics.layout import JOINTS, ROOT_DOFS
from linkwright.mechanics.model import Terms, model_of


@pytest.mark.parametrize("seed", range(6))
def test_spatial_trees_match_pinocchio(seed, tmp_path):
    rng = np.random.default_rng(seed)
    urdf = random_tree(rng)
    scenario = lw.load(write(tmp_path / "tree.urdf", urdf), {"world.ground": False})
    reference = pin.buildModelFromXML(urdf, pin.JointModelFreeFlyer())
    joint_dofs = [reference.joints[reference.getJointId(name)].idx_v for name in scenario.robot.joint_names]
    order = [*range(ROOT_DOFS), *joint_dofs]  # where Pinocchio has each entry of our generalised velocity
    rotation = Rotation.random(rng=rng)
    xyz = rng.normal(size=3)
    displacement, v, a = rng.normal(size=(3, reference.nv))
    q = pin.integrate(reference, pin.neutral(reference), displacement)
    q[:7] = *xyz, *rotation.as_quat()

    model, values = model_of(scenario.plant)
    shape = displacement[order][JOINTS]
    terms = Terms(*Buffered(model.terms)(xyz, rotation.as_matrix().T.ravel(), shape, v[order], values))
    mass = terms.mass.reshape(reference.nv, reference.nv)
    assert_allclose(mass, pin.crba(reference, reference.createData(), q)[np.ix_(order, order)], rtol=0, atol=1e-10)
    needed = pin.rnea(reference, reference.createData(), q, v, a)[order]
    assert_allclose(mass @ a[order] + terms.bias - terms.force, needed, rtol=0, atol=1e-10)


def test_one_derivation_serves_every_robot_of_a_structure():
    light_model, light_values = model_of(lw.load("two-link-snake", {"parameters.mass1": 1}).plant)
    heavy_model, heavy_values = model_of(lw.load("two-link-snake", {"parameters.mass1": 2}).plant)
    assert light_model is heavy_model
    assert np.count_nonzero(light_values != heavy_values) == 1


def test_a_torque_beyond_the_effort_limit_is_clipped_and_logged(shop):
    controller = {"kind": "sine", "joints": ["j"], "drive": "torque", "amplitude": [0.0], "offset": [3.0]}
    run = lw.predict(shop.rotor({"controller": controller}, '<limit effort="2"/>'))
    assert_allclose(run.joint("j"), 2 / 0.1 * run.time**2 / 2, atol=1e-10)
    assert [event.kind for event in run.events] == ["saturation"]


def test_the_effort_of_a_prescribed_joint_includes_inertia_damping_and_friction(shop):
    controller = {"kind": "sine", "joints": ["j"], "amplitude": [1.0]}
    run = lw.predict(shop.rotor({"controller": controller}, '<dynamics damping="0.3" friction="0.2"/>'))
    assert_allclose(run.efforts[:, 0], -0.1 * np.sin(run.time) + 0.3 * np.cos(run.time) + 0.2, atol=1e-10)


def test_redundant_wheels_carry_the_weight_and_a_side_load(shop):
    settings = {"start.velocity": [1, 0, 0], "loads": [{"link": "cart", "force": [0, 3, 0]}]}
    run = lw.predict(shop.cart(settings, rolling_damping=0.5))
    assert_allclose(run.velocity[:, 0], np.exp(-run.time / 2), atol=1e-10)
    assert_allclose(run.channels["wheel_force"][-1], [[0, -1.5, 9.81]] * 2, atol=1e-5)


def test_a_gait_through_a_singular_shape_says_where():
    scenario = lw.load("three-link-snake", {"controller.offset": [0.0, 0.0]})
    with pytest.raises(lw.TheoryError, match=r"singular shape at t = 0\.78539\d s \(alpha1 = 0\.35355") as caught:
        lw.predict(scenario)
    assert caught.value.partial.time[-1] == pytest.approx(np.pi / 4, abs=1e-3)


def test_a_gait_that_starts_on_a_singular_shape_says_so():
    with pytest.raises(lw.TheoryError, match=r"singular shape at t = 0 s"):
        lw.predict(lw.load("three-link-snake", {"controller.offset": [0.0, 0.5]}))


def test_passive_joints_coast_through_a_singular_shape():
    settings = {"controller": None, "duration": 1.0, "start.velocity": [1, 0, 0], "start.joints": {"alpha1": 0.3}}
    assert lw.check(lw.load("three-link-snake", settings)).verdict == "agree"


def test_three_axles_that_do_not_meet_lock_a_body(shop):
    axles = [shop.tag("wheel", "b", (x, 0, 0), track=0.3, yaw=yaw) for x, yaw in ((0.5, 0.4), (0, 0), (-0.5, 0))]
    with pytest.raises(lw.TheoryError, match="wheels on 'b' lock the robot"):
        lw.predict(shop.load([shop.link("b"), *axles]))


def test_four_axles_lock_a_prescribed_chain(shop):
    parts = [shop.link(f"l{i}") + shop.tag("wheel", f"l{i}", (0.5, 0, 0), track=0.3) for i in range(4)]
    parts += [shop.joint(f"j{i}", f"l{i}", f"l{i + 1}", xyz=(1, 0, 0)) for i in range(3)]
    points = [[0.5, 0.2, -0.4], [0.9, -0.3, 0.1]]
    controller = {"kind": "waypoints", "joints": ["j0", "j1", "j2"], "points": points, "times": [0, 1]}
    with pytest.raises(lw.TheoryError, match=r"wheels on 'l0', 'l1', 'l2', 'l3' lock the robot at t = 0\.00"):
        lw.predict(shop.load(parts, {"controller": controller}))


def test_what_the_theory_does_not_model_is_refused_by_name(shop):
    with pytest.raises(lw.TheoryError, match="joint 'j' has dry friction"):
        lw.predict(shop.rotor({}, '<dynamics friction="0.2"/>'))
    with pytest.raises(lw.TheoryError, match=r"link 'cart' starts 0\.95 m above the ground"):
        lw.predict(shop.cart({"start.xyz": [0, 0, 1]}))
    with pytest.raises(lw.TheoryError, match="collision shapes"):
        lw.predict(shop.load([shop.link("ball", shape='<sphere radius="0.1"/>')]))
