"""A program written against release d02bc28: `linkwright.wholebody`, and the controller made from it."""

import numpy as np
import pytest
from pytest import approx

import linkwright as lw
from linkwright import wholebody as wb

FEET = ("fr_tip", "hl_tip", "hr_tip")
PERIOD = 0.02
TURNED = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])


@pytest.fixture(scope="module")
def simian():
    return lw.load("simian-reach")


@pytest.fixture(scope="module")
def shared_body(simian):
    return wb.Body(simian.robot, simian.start)


@pytest.fixture
def body(shared_body, simian):
    shared_body.place(simian.start)
    return shared_body


@pytest.fixture
def stance(body):
    return wb.Stance(body, [wb.Contact(link, radius=0.04) for link in FEET])


def both_ways(make, **arguments):
    """One made with keywords, and one with the same values in their order."""
    return make(**arguments), make(*arguments.values())


def step_with(body, stance, *terms):
    return wb.solve(body, [stance, wb.Posture(body.joints), *terms], PERIOD)


def same_step(body, stance, pair, *others):
    """The step that both terms of the pair give."""
    first, second = (step_with(body, stance, term, *others) for term in pair)
    assert first.velocity == approx(second.velocity, abs=1e-7)
    return first


def test_body(simian, body):
    assert body.rotation == approx(np.eye(3)) and body.xyz[:2] == approx([0, 0])
    assert body.joints[:2] == approx([1.89, 1.3]) and body.centre_jacobian.shape == (3, 34)
    point = body.point("torso", (0.1, 0, 0))
    assert point.xyz == approx(body.xyz + np.array([0.1, 0, 0])) and point.rotation == approx(np.eye(3))
    assert point.jacobian.shape == (6, 34)
    assert body.point(link="torso", xyz=(0.1, 0, 0)).xyz == approx(point.xyz)

    centre, rising = body.centre.copy(), np.eye(34)[2]
    body.advance(rising, 0.1)
    body.advance(velocity=rising, period=0.2)
    assert body.centre - centre == approx([0, 0, 0.3])
    assert wb.Body(robot=simian.robot, posture=body.posture).centre == approx(body.centre)
    body.place(posture=simian.start)
    assert body.centre == approx(centre)


def test_contacts(body):
    for kind, held in (("point", 3), ("soft", 4), ("weld", 6)):
        pair = both_ways(
            wb.Contact, link="fr_tip", xyz=(0, 0, 0.01), kind=kind, radius=0.04, normal=(0, 0.6, 0.8), friction=0.7
        )
        first, second = (wb.Stance(body=body, contacts=[contact]) for contact in pair)
        assert first.map.shape == (6, held) and first.map == approx(second.map)
        assert first.holds_root == (kind == "weld")


def test_stance(body, stance):
    assert stance.holds_root and (stance.map.shape, stance.jacobian.shape) == ((6, 9), (9, 28))
    assert stance.base_jacobian == approx(-np.linalg.pinv(stance.map.T) @ stance.jacobian)
    reach = stance.reach_jacobian("fl_tip", (0, 0, 0.1))
    assert reach.shape == (6, 28) and stance.reach_jacobian(link="fl_tip", xyz=(0, 0, 0.1)) == approx(reach)
    for found in both_ways(stance.solutions, jacobian=reach, wanted=[0.1, 0, 0, 0, 0, 0]):
        assert found.exist and not found.unique

    costs = [wb.CentreOfMass(body.centre + np.array([0.01, 0, 0])), wb.Posture(body.joints)]
    for step in both_ways(wb.solve, body=body, terms=[stance, *costs], period=PERIOD):
        assert step.speeds == approx(step.velocity[6:]) and list(step.active) == []
        assert stance.compatibility @ step.speeds == approx(0, abs=1e-6)
        assert stance.centre_jacobian @ step.speeds == approx([0.1, 0, 0], abs=0.02)
    for velocity in both_ways(stance.balanced, costs=costs, period=PERIOD):
        assert velocity == approx(step.velocity, abs=1e-5)


def test_reach(body, stance):
    hand = body.point("fl_tip", (0, 0, 0.01))
    goal = {"link": "fl_tip", "target": hand.xyz + np.array([0, 0, 0.5]), "rotation": TURNED @ hand.rotation}
    pair = both_ways(wb.Reach, **goal, xyz=(0, 0, 0.01), weight=20.0, gain=5.0, speed=0.1)
    assert hand.jacobian @ same_step(body, stance, pair).velocity == approx([0, 0, 0.1, 0, 0, 0.1], abs=0.01)


def test_centre_of_mass(body, stance):
    pair = both_ways(wb.CentreOfMass, target=body.centre + np.array([0, 0, 0.01]), weight=20.0, gain=5.0, speed=0.3)
    assert body.centre_jacobian @ same_step(body, stance, pair).velocity == approx([0, 0, 0.05], abs=0.005)


def test_posture_and_smooth(body, stance):
    first_joint = np.eye(28)[0]  # of the limb that is free
    pair = both_ways(wb.Posture, target=body.joints + first_joint, weight=10.0, gain=0.5)
    assert same_step(body, stance, pair).speeds == approx(0.5 * first_joint, abs=0.01)
    pair = both_ways(wb.Smooth, previous=0.3 * first_joint, weight=1.0)
    assert same_step(body, stance, pair).speeds == approx(0.3 * first_joint, abs=0.01)


def test_brakes(body, stance):
    reach = wb.Reach("fl_tip", body.point("fl_tip").xyz + np.array([0, 0, 0.01]))
    speeds = same_step(body, stance, both_ways(wb.Brakes, weight=0.01), reach).speeds
    assert 0 < np.count_nonzero(abs(speeds) > 1e-6) < 14


def test_gaze(body, stance):
    pair = both_ways(
        wb.Gaze, link="torso", target=(-1, 0, 0), axis=(0, 1, 0), xyz=(0.1, 0, 0), far=True, gain=2.0, speed=0.1
    )
    assert same_step(body, stance, pair).velocity[5] == approx(0.1, abs=1e-4)


def test_joint_limits(simian, body, stance):
    hasty = wb.Posture(body.joints + 100 * np.eye(28)[0], weight=10.0, gain=1.0)
    pair = both_ways(wb.JointLimits, robot=simian.robot, margin=0.01, gain=30.0, recovery=0.2)
    assert same_step(body, stance, pair, hasty).speeds[0] == approx(2)


def test_boundary(body, stance):
    hand = body.point("fl_tip", (0, 0, 0.01))
    ceiling = {"link": "fl_tip", "normal": (0, 0, 1), "limit": hand.xyz[2] + 0.01}
    pair = both_ways(wb.Boundary, **ceiling, xyz=(0, 0, 0.01), gain=3.0, recovery=0.1)
    step = same_step(body, stance, pair, wb.Reach("fl_tip", hand.xyz + np.array([0, 0, 1])))
    assert hand.jacobian[2] @ step.velocity == approx(0.03, abs=1e-4) and "fl_tip" in step.active[0]


def test_self_collision(simian, body, stance):
    sinking = wb.CentreOfMass(body.centre - np.array([0, 0, 1]), weight=10.0)
    for proximity in both_ways(wb.Proximity, scenario=simian):
        pair = both_ways(wb.SelfCollision, closest_points=proximity, margin=0.02, distance=0.5, gain=0.1, recovery=0.05)
        assert any("clearance" in name for name in same_step(body, stance, pair, sinking).active)


def test_equilibrium(body, stance):
    pair = both_ways(wb.Equilibrium, stance=stance, gravity=(0, 0, -9.81), margin=0.02, gain=1.0, recovery=0.04)
    normals, limits = pair[0].region
    middle = np.mean([body.point(link).xyz for link in FEET], axis=0)
    outside = body.point("fl_tip").xyz.copy()
    assert (normals @ middle < limits).all() and not (normals @ outside < limits).all()
    assert "equilibrium" in same_step(body, stance, pair, wb.CentreOfMass(outside)).active


def test_a_term_of_ones_own(body, stance):
    class Torso:
        def add(self, body, problem):
            assert problem.period == PERIOD
            rows = body.point("torso").jacobian
            problem.cost(rows[2:3], np.array([1.0]), 2.0)
            problem.cost(matrix=rows[1:2], wanted=np.array([0.02]), weight=100.0)
            problem.equal("forward", rows[0:1], np.array([0.03]))
            problem.below("rising", rows[2:3], [0.01])
            problem.equal("no roll", matrix=rows[3:4], values=np.array([0.0]))
            problem.below("turning", matrix=rows[5:6], values=[1.0])

    step = step_with(body, stance, Torso())
    assert step.velocity[:4] == approx([0.03, 0.02, 0.01, 0], abs=1e-3) and list(step.active) == ["rising"]


def test_a_conflict(body, stance):
    class Torn:
        def add(self, body, problem):
            rising = body.point("torso").jacobian[2:3]
            problem.below("down", rising, [-0.1])
            problem.below("up", -rising, [-0.1])

    with pytest.raises(wb.Infeasible) as failure:
        step_with(body, stance, Torn())
    assert isinstance(failure.value, lw.SimulationError)
    assert failure.value.conflicts["down"] + failure.value.conflicts["up"] == approx(0.2, abs=1e-4)


def test_terms_in_the_engine(simian, body):
    def crouch(state):
        body = wb.Body(state.robot, state.posture)
        stance = wb.Stance(body, [wb.Contact(link, radius=0.04) for link in ("fl_tip", *FEET)])
        lower = wb.CentreOfMass(body.centre - np.array([0, 0, 0.005]))
        body.advance(step_with(body, stance, lower, wb.SelfCollision(state.closest_points)).velocity, PERIOD)
        return body.joints

    controller = {"kind": "python", "function": crouch, "drive": "prescribed", "rate": 1 / PERIOD}
    run = lw.simulate(lw.load(simian, {"duration": 0.06, "controller": controller}))
    assert run.centre_of_mass[-1, 2] < run.centre_of_mass[0, 2] - 0.001


def test_every_key_of_the_controller(simian, body):
    contact = {"xyz": [0, 0, 0], "kind": "point", "radius": 0.04, "normal": [0, 0, 1], "friction": 0.6}
    target = body.xyz + np.array([0.1, 0, -0.05])
    controller = {
        "kind": "whole-body",
        "rate": 100,
        "drive": "prescribed",
        "contacts": [{"link": link} | contact for link in ("fl_tip", *FEET)],
        "reach": {"link": "torso", "xyz": [0.1, 0, 0], "targets": [target.tolist()], "tolerance": 0.003},
        "gaze": {"link": "torso", "axis": [0, 1, 0], "target": [0, 1, 0], "far": True},
        "boundaries": [{"link": "torso", "xyz": [0, 0, 0], "normal": [0, 0, 1], "limit": 2.0}],
        "speed": 0.25,
        "equilibrium": True,
        "margin": 0.04,
        "self_collision": False,
        "clearance": 0.01,
        "posture": 0.004,
        "brakes": 0.001,
    }
    run = lw.simulate(lw.load(simian, {"duration": 0.5, "controller": controller}))
    assert run.point("torso", (0.1, 0, 0))[-1] == approx(target, abs=0.02)


@pytest.mark.slow
def test_a_walk_begins(simian):
    keys = {"controller.reach": None, "controller.walk": {"by": [0.2, 0], "stride": 0.2}, "controller.lift": 0.05}
    run = lw.simulate(lw.load(simian, keys | {"duration": 0.3}))
    assert np.linalg.norm(run.centre_of_mass[-1] - run.centre_of_mass[0]) > 0.001
