"""The stance matrices, against differences of the independent numeric kinematics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright import wholebody as wb
from linkwright.core.frames import Frame
from linkwright.robots.kinematics import RobotState

TIPS = ["fr_tip", "hl_tip", "hr_tip"]


@pytest.fixture(scope="module")
def scenario():
    return lw.load("simian-reach", {"start.rpy": [0.3, -0.2, 1.1], "start.xyz": [0.4, -0.7, 2.0]})


def frames_after(robot, posture, motion):
    root = posture.root
    rotation = root.rotation @ Rotation.from_rotvec(motion[3:6]).as_matrix()
    moved = Frame(root.xyz + root.rotation @ motion[:3], rotation, root.velocity, root.angular_velocity)
    after = RobotState(moved, posture.positions + robot.gearing[0] @ motion[6:], posture.speeds)
    return dict(zip(robot.link_names, after.frames(robot), strict=True)), after.centre_of_mass(robot)


def finite_differences(robot, posture, velocity, link, xyz, step=1e-6):
    """The twist at a point in world axes, and the velocity of the centre of mass."""
    after, centre_after = frames_after(robot, posture, step * velocity)
    before, centre_before = frames_after(robot, posture, -step * velocity)
    translation = after[link].point(xyz) - before[link].point(xyz)
    rotation = Rotation.from_matrix(after[link].rotation @ before[link].rotation.T).as_rotvec()
    return np.r_[translation, rotation] / (2 * step), (centre_after - centre_before) / (2 * step)


@pytest.mark.parametrize(("kind", "constraints"), [("point", 3), ("soft", 4), ("weld", 6)])
def test_every_jacobian_matches_differences(scenario, kind, constraints):
    robot = scenario.robot
    start = scenario.start
    body = wb.Body(robot, start)
    xyz = (0.02, -0.03, 0.05)
    contacts = [wb.Contact(tip, xyz, kind, normal=(0.2, -0.1, 1)) for tip in TIPS]
    stance = wb.Stance(body, contacts)
    velocity = np.random.default_rng(0).normal(size=34)
    twists = [
        (finite_differences(robot, start, velocity, c.link, xyz)[0].reshape(2, 3) @ c.axes).ravel() for c in contacts
    ]
    expected = [twist[[0, 1, 2, 5] if constraints == 4 else slice(constraints)] for twist in twists]
    assert_allclose(
        stance.map.T @ velocity[:6] + stance.jacobian @ velocity[6:], np.concatenate(expected), atol=1e-7, rtol=0
    )

    speeds = velocity[6:] - np.linalg.pinv(stance.compatibility) @ stance.compatibility @ velocity[6:]
    velocity = np.r_[stance.base_jacobian @ speeds, speeds]
    for tip in TIPS:
        assert_allclose(
            finite_differences(robot, start, velocity, tip, xyz)[0][: 6 if constraints == 6 else 3], 0, atol=1e-7
        )
    twist, centre = finite_differences(robot, start, velocity, "fl_7", xyz)
    in_link = (twist.reshape(2, 3) @ body.point("fl_7").rotation).ravel()
    assert_allclose(stance.reach_jacobian("fl_7", xyz) @ speeds, in_link, atol=1e-7, rtol=0)
    assert_allclose(stance.centre_jacobian @ speeds, centre, atol=1e-7, rtol=0)


def test_sliders_and_mimics(shop):
    limit = '<limit lower="-9" upper="9"/>'
    parts = [shop.link(name, xyz=(0.1, 0.2, 0.3)) for name in "abcd"]
    parts += [
        shop.joint("j", "a", "b", xyz=(1, 0, 0)),
        shop.joint("k", "b", "c", "prismatic", (0, 1, 0), (1, 1, 0), limit),
        shop.joint("m", "c", "d", xyz=(0, 0, 1), axis=(1, 0, 0), extra='<mimic joint="j" multiplier="-2" offset="1"/>'),
    ]
    scenario = shop.load(parts, {"start.joints": {"j": 0.4, "k": 0.2}})
    body = wb.Body(scenario.robot, scenario.start)
    velocity = np.arange(1.0, 9) / 8
    twist, centre = finite_differences(scenario.robot, scenario.start, velocity, "d", (1, 2, 3))
    point = body.point("d", (1, 2, 3))
    assert_allclose(np.r_[point.jacobian @ velocity, body.centre_jacobian @ velocity], np.r_[twist, centre], atol=1e-7)
    assert_allclose(
        body.directional_jacobian([3] * 3, np.tile(point.xyz, (3, 1)), np.eye(3)) @ velocity, twist[:3], atol=1e-7
    )


def test_existence_and_uniqueness(scenario):
    body = wb.Body(scenario.robot, scenario.start)
    stance, two = (wb.Stance(body, [wb.Contact(tip) for tip in tips]) for tips in (TIPS, TIPS[:2]))
    assert (stance.holds_root, two.holds_root) == (True, False)
    assert stance.solutions(stance.reach_jacobian("fl_tip"), np.ones(6)) == (True, False)
    assert stance.solutions(stance.reach_jacobian("fr_tip")[:3], [0, 0, 1]) == (False, False)
    assert stance.solutions(np.eye(28), np.eye(28)[0]) == (True, True)
    with pytest.raises(lw.InputError, match="root can move"):
        two.reach_jacobian("fl_tip")


@pytest.mark.parametrize("kind", ["point", "soft", "weld"])
def test_the_programme_without_inequalities_is_the_closed_form(scenario, kind):
    body = wb.Body(scenario.robot, scenario.start)
    stance = wb.Stance(body, [wb.Contact(tip, kind=kind) for tip in TIPS])
    costs = [wb.Reach("fl_tip", (1, 1, 1), np.eye(3)), wb.CentreOfMass((0, 0, 0), 0.3), wb.Posture(0 * body.joints)]
    closed = stance.balanced(costs, 0.01)
    assert np.abs(closed).max() > 0.1
    assert_allclose(wb.solve(body, [stance, *costs], 0.01).velocity, closed, atol=1e-9, rtol=0)
