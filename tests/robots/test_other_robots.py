"""Every URDF of two public collections runs and matches Pinocchio, or is refused for its known cause."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
from other_robots import EXAMPLE_ROBOTS, PYBULLET_ROBOTS

import linkwright as lw
from linkwright.core.casadi_functions import Buffered
from linkwright.mechanics.model import Terms, model_of

pytestmark = pytest.mark.slow
FILES = {
    f"{prefix}/{path.relative_to(folder)}": path
    for prefix, folder in (("example", EXAMPLE_ROBOTS), ("pybullet", PYBULLET_ROBOTS))
    for path in sorted(folder.rglob("*.urdf"))
    if "random_urdfs" not in path.parts
}
INERTIA = "no body has the principal moments"
REFUSED = {
    r"allegro|anymal_[bc]|b1_desc|go1_|hyq_no|pr2_desc|romeo_(laas_)?small|tiago(_dual|_no_hand)?\.": INERTIA,
    r"TwoJointRobot|mini_cheetah|xarm/xarm6": INERTIA,
    r"icub\.|romeo\.": "moves no mass",
    r"alex_psyonic": "unknown moving joint 'index_q1'",
    r"ur3\.|torus_deform": "has no <link>",
    r"bike|biped2d|microtaur|racecar_differential": "is a bad number",
    r"cube_no_rotation": "lower is above upper",
    r"model_for_sdf": "cannot find",
    r"plane_implicit|concave_box": "<geometry>: unknown element",
    r"spherical_joint|humanoid/humanoid": "unsupported type 'spherical'",
}
CAUSES = {name: cause for pattern, cause in REFUSED.items() for name in FILES if re.search(pattern, name)}
VALID = [name for name in FILES if name not in CAUSES]


def mass_matrices(scenario, path):
    """The theory's and Pinocchio's, at a random shape. Pinocchio reads a mimic as a joint of its own."""
    robot = scenario.robot
    has_substitutions = path.name == "husky.urdf"  # which Pinocchio does not evaluate
    peer = pin.buildModelFromXML(robot.urdf if has_substitutions else path.read_text(), pin.JointModelFreeFlyer())
    gearing, offset = robot.gearing
    shape = np.random.default_rng(0).uniform(-1, 1, len(robot.independent))
    columns = [peer.joints[peer.getJointId(name)].idx_v for name in robot.joint_names]
    moved = np.zeros(peer.nv)
    moved[columns] = gearing @ shape + offset
    to_peer = np.eye(peer.nv, 6 + len(shape))
    to_peer[columns, 6:] = gearing
    theirs = to_peer.T @ pin.crba(peer, peer.createData(), pin.integrate(peer, pin.neutral(peer), moved)) @ to_peer
    model, values = model_of(scenario.plant)
    return Terms(*Buffered(model.terms)(0, np.eye(3).ravel(), shape, 0, values)).mass.reshape(theirs.shape), theirs


@pytest.mark.parametrize("name", VALID)
def test_a_valid_robot_runs_for_a_second_and_matches_pinocchio(name):
    scenario = lw.load(FILES[name])
    run = lw.simulate(scenario)
    assert run.time[-1] == 1 and np.abs(run.xyz).max() < 20
    if re.search("xarm/link[23]", name):  # one link with an impossible inertia, welded to the world
        assert scenario.notes[0].startswith("repaired") and not scenario.robot.moving and not scenario.free_base
    else:
        np.testing.assert_allclose(*mass_matrices(scenario, FILES[name]), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", CAUSES)
def test_an_invalid_robot_is_refused_naming_the_cause(name):
    with pytest.raises(lw.InputError, match=re.escape(CAUSES[name])):
        lw.simulate(lw.load(FILES[name]))
    if CAUSES[name] == INERTIA and not re.search("romeo_laas", name):  # it also has a massless joint
        keys = {"repair_inertia": True, "duration": 0.002, "engine.max_substeps": 2000}
        assert any(note.startswith("repaired") for note in lw.simulate(lw.load(FILES[name], keys)).scenario.notes)


def test_the_manual_has_these_counts():
    page = (Path(__file__).parents[2] / "docs/other-robots.md").read_text()
    inertia = [name for name, cause in CAUSES.items() if cause == INERTIA]
    for label, names in (("URDF files", FILES), ("Valid", VALID), ("An impossible inertia", inertia)):
        count = Counter(name.split("/")[0] for name in names)
        assert f"| {label} | {count['example']} | {count['pybullet']} |" in page
