"""Each term does what it is for, and the same motion fails without it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import linkwright as lw
from linkwright import wholebody as wb

TIPS = ["fr_tip", "hl_tip", "hr_tip"]
SIMIAN = lw.load("simian-reach")
BODY = wb.Body(SIMIAN.robot, SIMIAN.start)


@pytest.fixture
def body():
    BODY.place(SIMIAN.start)
    return BODY


def standing(body, **contact):
    return wb.Stance(body, [wb.Contact(tip, **contact) for tip in TIPS])


def move(body, terms, steps=300):
    for _ in range(steps):
        step = wb.solve(body, terms, 0.02)
        body.advance(step.velocity, 0.02)
    return step


def with_and_without(body, term, target, measure, others=(), kind="point", steps=300):
    """`measure` after a reach with the term, and after one without it."""
    results = []
    for extra in ([term], []):
        body.place(SIMIAN.start)
        terms = [standing(body, kind=kind), wb.Posture(body.joints), wb.Reach("fl_tip", target), *others, *extra]
        move(body, terms, steps)
        results.append(measure())
    return results


def test_joint_limits(body):
    def worst():
        return np.abs(body.joints[[1, 3, 5]]).max()

    limits = wb.JointLimits(body.robot, margin=1.2)
    with_term, without_term = with_and_without(body, limits, (0.5, 0.5, 1.5), worst)
    assert with_term <= 1.4 + 1e-9 < without_term - 0.1
    body.place(SIMIAN.start)
    step = wb.solve(
        body, [standing(body), wb.Posture(body.joints), wb.Reach("fl_tip", (9, 9, 9), speed=99), limits], 0.02
    )
    assert np.abs(step.speeds).max() == pytest.approx(2)
    assert step.active[0].startswith("the limits of joint")


def test_a_start_outside_the_limits_recovers(body):
    body.advance(np.eye(34)[7], 1.6)
    assert body.joints[1] == pytest.approx(2.9)
    move(body, [standing(body), wb.Posture(body.joints), wb.JointLimits(body.robot)])
    assert body.joints[1] == pytest.approx(2.6, abs=1e-5)


def test_self_collision(body):
    closest = wb.Proximity(SIMIAN)
    target = SIMIAN.start.root.xyz + np.array([0.3, 0, 0])
    with_term, without_term = with_and_without(
        body, wb.SelfCollision(closest), target, lambda: closest(body.posture, 1).distances.min()
    )
    assert without_term < 0 < 0.01 < with_term


def test_closest_points_move_as_their_rows_say(body):
    closest = wb.Proximity(SIMIAN)
    velocity = np.random.default_rng(0).normal(size=34)
    body.advance(velocity, 0.02)
    before = closest(body.posture, 0.05)
    first, second = (body.directional_jacobian(before.links[:, k], before.points[:, k], before.normals) for k in (0, 1))
    body.advance(velocity, 1e-3)
    assert 0 in before.links
    assert_allclose(
        (closest(body.posture, 0.05).distances - before.distances) / 1e-3, (first - second) @ velocity, atol=0.02
    )


def test_boundary(body):
    wall = wb.Boundary("fl_tip", (1, 0, 0), 0.7)
    assert with_and_without(body, wall, (1, 0.5, 0.5), lambda: body.point("fl_tip").xyz[0]) == pytest.approx(
        [0.7, 1], abs=2e-3
    )


@pytest.mark.parametrize("far", [False, True])
def test_gaze(body, far):
    def error():
        eye = body.point("fl_4")
        line = np.array([2, 1, -1]) - (0 if far else eye.xyz)
        return np.linalg.norm(eye.rotation[:, 0] - line / np.linalg.norm(line))

    with_term, without_term = with_and_without(body, wb.Gaze("fl_4", (2, 1, -1), far=far), (0.9, 0.5, 0.5), error)
    assert with_term < 1e-4 < 0.1 < without_term


def test_posture_bias(body):
    preferred = body.joints + 0.5 * np.eye(28)[6]
    with_term, without_term = with_and_without(body, wb.Posture(preferred, 1, 2), None, lambda: body.joints[6])
    assert (with_term, without_term) == pytest.approx((0.5, 0), abs=1e-3)


def test_centre_of_mass(body):
    goal = body.centre + np.array([-0.1, -0.1, 0.05])
    with_term, without_term = with_and_without(
        body, wb.CentreOfMass(goal), None, lambda: np.linalg.norm(body.centre - goal)
    )
    assert with_term < 1e-3 < 0.1 < without_term


def test_smooth(body):
    terms = [standing(body), wb.Posture(body.joints), wb.Reach("fl_tip", (1, 0.5, 0.5))]
    eased, sudden = (wb.solve(body, terms + more, 0.001).speeds for more in ([wb.Smooth(np.zeros(28))], []))
    assert np.abs(eased).max() < np.abs(sudden).max() / 2


@pytest.mark.parametrize("kind", ["point", "weld"])
def test_brakes_at_least_halve_the_joints_that_move(body, kind):
    def moved():
        assert np.linalg.norm(body.point("fl_tip").xyz - (0.8, 0.5, 0.4)) < 5e-3
        return np.count_nonzero(np.abs(body.joints - SIMIAN.start.positions) > 1e-6)

    few, many = with_and_without(
        body, wb.Brakes(), None, moved, [wb.Reach("fl_tip", (0.8, 0.5, 0.4), speed=0.1)], kind, 500
    )
    assert few <= many / 2


def can_balance(contact_points, contacts, centre):
    """Whether forces within fine pyramids balance a weight at `centre`."""
    angles = np.linspace(0, 2 * np.pi, 65)[1:]
    columns = []
    for place, contact in zip(contact_points, contacts, strict=True):
        edges = np.column_stack([contact.friction * np.cos(angles), contact.friction * np.sin(angles), np.ones(64)])
        columns += [np.r_[force, np.cross(place - centre, force)] for force in edges @ contact.axes.T]
    return linprog(np.zeros(len(columns)), A_eq=np.transpose(columns), b_eq=np.eye(6)[2]).success


def test_equilibrium(body):
    stance = standing(body)
    pull = wb.CentreOfMass((0.1, 0.2, 0.8))
    centres = with_and_without(body, wb.Equilibrium(stance, margin=0.01), None, lambda: body.centre.copy(), [pull])
    assert [can_balance(stance.contact_points, stance.contacts, centre) for centre in centres] == [True, False]


def test_the_region_on_uneven_ground(body):
    """On a slope one foot needs the friction of the others, so the centre cannot be over it."""
    contacts = [wb.Contact(tip, friction=0.3, normal=(0.7 * (tip == "hl_tip"), 0, 1)) for tip in TIPS]
    stance = wb.Stance(body, contacts)
    term = wb.Equilibrium(stance)
    slope = stance.contact_points[1]
    assert np.linalg.norm(term.nearest(slope, 0) - slope) > 0.2
    for centre in np.random.default_rng(0).uniform(-0.7, 0.5, (30, 3)):
        assert can_balance(stance.contact_points, contacts, term.nearest(centre, 1e-3))
        if np.linalg.norm(term.nearest(centre, 0) - centre) > 0.1:
            assert not can_balance(stance.contact_points, contacts, centre)


def test_ground_that_is_too_steep(body):
    with pytest.raises(lw.SimulationError, match="would slide"):
        move(body, [wb.Equilibrium(standing(body, friction=0.3), gravity=(4, 0, -9))])


def test_an_impossible_request_names_the_conflict(body):
    x = body.point("fl_tip").xyz[0]
    walls = [wb.Boundary("fl_tip", (1, 0, 0), x + 0.005), wb.Boundary("fl_7", (-1, 0, 0), -x - 0.02, (0.18, 0, 0))]
    with pytest.raises(wb.Infeasible, match="Loosen the boundary") as caught:
        move(body, [standing(body), wb.Posture(body.joints), wb.JointLimits(body.robot), *walls])
    assert set(caught.value.conflicts) == {"the boundary of 'fl_tip'", "the boundary of 'fl_7'"}
    assert sum(caught.value.conflicts.values()) == pytest.approx(2 * (0.02 - 0.005))


@pytest.mark.parametrize("key", ["margin", "gain", "recovery"])
def test_joint_limits_with_no_number_are_refused_and_not_switched_off(key):
    scenario = lw.load("simian-reach")
    body = wb.Body(scenario.robot, scenario.start)
    with pytest.raises(lw.InputError, match=key):
        wb.solve(body, [wb.Posture(body.joints), wb.JointLimits(scenario.robot, **{key: np.nan})], 0.02)
