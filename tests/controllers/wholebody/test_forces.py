"""Loads, efforts and inertia in a whole-body step, and the two linear programmes."""

from dataclasses import replace

import numpy as np
import pinocchio
import pytest
from numpy.testing import assert_allclose
from other_robots import EXAMPLE_ROBOTS

import linkwright as lw
from linkwright import wholebody as wb
from linkwright.controllers.wholebody.contact_forces import ContactForces
from linkwright.controllers.wholebody.link_motions import LinkMotions

TIPS = ["fr_tip", "hl_tip", "hr_tip"]
UR5 = EXAMPLE_ROBOTS / "ur_description/urdf/ur5_robot.urdf"


@pytest.fixture(scope="module")
def simian():
    return lw.load("simian-reach", {"start.rpy": [0, 0, 0.7]})


def on_three_feet(scenario):
    """A body whose centre of mass is well inside three of its feet."""
    body = wb.Body(scenario.robot, scenario.start)
    stance = wb.Stance(body, [wb.Contact(tip, radius=0.04, friction=0.8) for tip in TIPS])
    goal = wb.CentreOfMass([*stance.contact_points.mean(axis=0)[:2], body.centre[2]])
    for _ in range(100):
        body.advance(wb.solve(body, [stance, goal, wb.Posture(body.joints)], 0.02).velocity, 0.02)
    body.place(body.posture)
    return body, stance


def test_the_efforts_at_rest_are_pinocchios():
    angles = np.random.default_rng(0).uniform(-1, 1, 6)
    model = pinocchio.buildModelFromUrdf(str(UR5))
    data = model.createData()
    keys = {"world.base": "fixed", "world.ground": False, "start.rpy": [0.3, -0.2, 1.0]}
    scenario = lw.load(UR5, keys | {"start.joints": dict(zip(model.names[1:], angles.tolist(), strict=True))})
    rotation, force = scenario.start.root.rotation, np.array([10.0, -20.0, -40.0])
    model.gravity.linear = rotation.T @ [0, 0, -9.81]
    hand = pinocchio.computeFrameJacobian(model, data, angles, model.getFrameId("tool0"), pinocchio.LOCAL_WORLD_ALIGNED)
    expected = pinocchio.computeGeneralizedGravity(model, data, angles) - hand[:3].T @ rotation.T @ force

    body = wb.Body(scenario.robot, scenario.start)
    stance = wb.Stance(body, [wb.Contact(scenario.robot.link_names[0], kind="weld")])
    limits = wb.ForceLimits(stance, loads=[wb.CarriedLoad(link="tool0", force=force.tolist())])
    assert_allclose(limits.efforts, expected, atol=1e-8)


def test_the_mass_matrix_and_the_momentum_are_pinocchios():
    random = np.random.default_rng(0)
    scenario = lw.load(UR5, {"world.ground": False, "start.rpy": [0.3, -0.2, 1.0], "start.xyz": [3, -4, 5]})
    body = wb.Body(scenario.robot, scenario.start)
    body.advance(random.normal(size=body.size), 0.5)
    model = pinocchio.buildModelFromUrdf(str(UR5), pinocchio.JointModelFreeFlyer())
    expected = pinocchio.crba(model, model.createData(), np.r_[0, 0, 0, 0, 0, 0, 1, body.joints])
    motions = LinkMotions(body)
    motions.update()
    assert_allclose(motions.mass_matrix(), expected, atol=1e-9)
    velocity = random.normal(size=body.size)
    assert_allclose(motions.earlier_momentum(velocity), expected @ velocity, atol=1e-9)

    # Along one motion at a constant ν, the momentum changes at the rate of the Coriolis forces.
    body.advance(velocity, 1e-7)
    motions.update()
    rate = (motions.mass_matrix() @ velocity - motions.earlier_momentum(velocity)) / 1e-7
    model.gravity.linear = np.zeros(3)
    bias = pinocchio.nle(model, model.createData(), np.r_[0, 0, 0, 0, 0, 0, 1, body.joints], velocity)
    assert_allclose(rate, bias, atol=1e-4)  # the error of the difference


def test_the_rows_for_the_efforts_at_rest_are_their_rates(simian):
    body, stance = on_three_feet(simian)
    limits = wb.ForceLimits(stance, loads=[wb.CarriedLoad(link="fl_tip", force=(0, 0, -100))], share=0.2, inertia=False)
    velocity = wb.solve(body, [stance, wb.Posture(body.joints + np.random.default_rng(1).normal(size=28))], 1).velocity
    (block,) = wb.Problem(body, [limits], 0.01).inequalities
    columns = [simian.robot.independent.index(name.split("'")[1]) for name in block.names]
    before = limits.effort_shares[columns]
    body.advance(velocity, 1e-6)
    rates = (limits.effort_shares[columns] - before) / 1e-6
    assert len(columns) > 6 and np.abs(rates).max() > 0.05
    assert_allclose(block.matrix @ velocity, rates, atol=0.002)


def test_the_rates_of_the_efforts_include_the_moment_of_a_weld():
    """The arm stands on its hand, so the weld's moment passes through every joint."""
    random = np.random.default_rng(3)
    scenario = lw.load(UR5, {"world.ground": False, "start.rpy": [0.3, -0.2, 1.0], "start.xyz": [3, -4, 5]})
    body = wb.Body(scenario.robot, scenario.start)
    body.advance(random.normal(size=body.size), 0.7)
    stance = wb.Stance(body, [wb.Contact("tool0", kind="weld")])
    limits = wb.ForceLimits(stance, share=1e-6, inertia=False)
    velocity = wb.solve(body, [stance, wb.Posture(body.joints + random.normal(size=6))], 1).velocity
    (block,) = wb.Problem(body, [limits], 0.01).inequalities
    columns = [scenario.robot.independent.index(name.split("'")[1]) for name in block.names]
    before = limits.effort_shares[columns]
    body.advance(velocity, 1e-7)
    rates = (limits.effort_shares[columns] - before) / 1e-7
    assert np.abs(rates).max() > 0.1
    assert_allclose(block.matrix @ velocity, rates, atol=1e-5)


@pytest.mark.parametrize("share", [np.nan, 85, -0.1])
def test_a_share_that_is_no_part_of_the_limit_is_refused(simian, share):
    body = wb.Body(simian.robot, simian.start)
    stance = wb.Stance(body, [wb.Contact(tip) for tip in TIPS])
    with pytest.raises(lw.InputError, match=r"share = .*; give a number from 0 to 1"):
        wb.Problem(body, [wb.ForceLimits(stance, share=share)], 0.01)


@pytest.mark.parametrize(
    "kinds",
    [("point",) * 3, ("soft", "point", "frictionless"), ("weld", "point"), ("frictionless",) * 3, ("point",) * 2],
)
@pytest.mark.parametrize("slope", [0.0, 0.6])
def test_the_closed_forms_for_the_contact_forces_agree_with_the_general_methods(simian, kinds, slope):
    body, _ = on_three_feet(simian)
    contacts = [wb.Contact(tip, kind=kind, friction=0.7) for tip, kind in zip(TIPS, kinds, strict=False)]
    contacts[0] = replace(contacts[0], normal=(slope, 0, 1))  # where an upright force needs too much friction
    stance = wb.Stance(body, contacts)
    wrench = body.centre_jacobian[2, :6]
    result = ContactForces(stance.contacts)
    expected = result._least_forces_in_pyramids(stance.map, wrench)
    assert result.balance(stance.map, wrench) == (expected is not None)
    if expected is None:
        expected = np.linalg.lstsq(stance.map, wrench)[0]
    assert_allclose(result.forces, expected, atol=1e-9)

    weighted = stance.map * np.maximum(np.abs(expected[result.pyramids.normal_rows]), 1e-6)
    sharing = weighted.T @ np.linalg.pinv(weighted @ stance.map.T, hermitian=True)
    assert_allclose(result.sharing, sharing, atol=1e-7)  # a condition number of up to 1e7 takes as many digits
    sides = result.pyramids.sides
    spare = np.maximum(-sides @ result.forces, 1e-3)
    assert_allclose(result.usage(), sides @ result.sharing / spare[:, None], atol=1e-9)


def test_force_limits_follow_every_change_between_steps(simian):
    body, stance = on_three_feet(simian)
    other_body, other_stance = on_three_feet(simian)
    other_body.advance(np.ones(body.size), 0.01)
    loads = [wb.CarriedLoad("fl_tip", (0, 0, -50))]
    term = wb.ForceLimits(stance)

    def check():
        used, new = (wb.Problem(term.stance.body, [each], 0.01).inequalities for each in (term, replace(term)))
        for block, expected in zip(used, new, strict=True):
            assert block.names == expected.names
            assert_allclose(block.matrix, expected.matrix, atol=1e-12)
            assert_allclose(block.values, expected.values, atol=1e-12)

    check()
    for name, value in [
        ("share", 0.2),
        ("gravity", (0.3, 0, -5)),
        ("loads", loads),
        ("stance", wb.Stance(body, stance.contacts[::-1])),
        ("stance", wb.Stance(body, [replace(contact, friction=0.3) for contact in stance.contacts])),
        ("stance", wb.Stance(body, [wb.Contact("hl_tip", kind="weld")])),
        ("stance", other_stance),
    ]:
        setattr(term, name, value)
        check()
    loads[0] = wb.CarriedLoad("torso", (5, 0, -20))
    check()


def test_a_problem_keeps_its_force_limits_after_the_next_step(simian):
    body, stance = on_three_feet(simian)
    term = wb.ForceLimits(stance, share=0.2)
    arrays = [term.efforts, *(array for block in wb.Problem(body, [term], 0.01).inequalities for array in block[1:])]
    copies = [array.copy() for array in arrays]
    body.advance(np.ones(body.size), 0.01)
    wb.Problem(body, [term], 0.01)
    assert all(map(np.array_equal, arrays, copies))


def test_a_weak_joint_stops_at_its_share_of_the_limit(engine):
    """A pendulum of 1 kg and 1 m, with a load of 5 N, is asked to rise to the horizontal by a drive of 10 N·m."""
    bob = lw.load("pendulum").robot.links[-1]
    controller = {"kind": "whole-body", "rate": 100, "effort_limit": 10.0, "speed": 1.0}
    keys = {"duration": 8, "engine.time_step": 0.01, "start.joints.swing": 0.0}
    keys["loads"] = [{"link": bob.name, "xyz": bob.com.tolist(), "force": [0, 0, -5]}]
    hanging = lw.load("pendulum", keys)
    pivot, point = (hanging.start.point(hanging.robot, bob.name, xyz) for xyz in ((0, 0, 0), bob.com))
    assert (point - pivot)[2] == pytest.approx(-1)
    controller["reach"] = {"link": bob.name, "xyz": bob.com.tolist(), "targets": [(pivot + np.eye(3)[0]).tolist()]}
    run = lw.simulate(lw.load(hanging, {"controller": controller}))
    assert abs(run.positions[-1, 0]) == pytest.approx(np.arcsin(0.85 * 10 / (9.81 + 5)), abs=2e-3)
    assert np.abs(run.efforts).max() < 10
    assert {event.kind for event in run.events} == {"remark"} and "the effort of joint 'swing'" in str(run.events[-1])


@pytest.mark.parametrize("limited", [True, False])
def test_inertia_does_not_move_the_centre_of_pressure_off_the_feet(simian, limited):
    body, stance = on_three_feet(simian)
    equilibrium = wb.Equilibrium(stance, margin=0.0)
    dash = wb.CentreOfMass(body.centre + np.array([0.1, 0.1, 0]), gain=50, speed=5)
    terms = [stance, dash, wb.Posture(body.joints), equilibrium, *[wb.ForceLimits(stance)] * limited]
    states = [body.posture] * 2
    for _ in range(60):
        body.advance(wb.solve(body, terms, 0.01).velocity, 0.01)
        states.append(body.posture)

    # The links as point masses, by finite differences. Their own spin moves the centre by under a centimetre.
    robot = simian.robot
    masses = np.array([link.mass for link in robot.links])[:, None]
    places = np.array(
        [[f.point(link.com) for f, link in zip(s.frames(robot), robot.links, strict=True)] for s in states]
    )
    forces = masses * (np.diff(places, 2, axis=0) / 0.01**2 + (0, 0, 9.81))
    moments = np.cross(places[1:-1], forces).sum(axis=1)
    pressure = np.cross((0, 0, 1), moments) / forces.sum(axis=1)[:, 2:]
    normals, offsets = equilibrium.region
    assert ((offsets - pressure @ normals.T).min() > 0.03) == limited
    assert np.linalg.norm(body.centre - dash.target) < 0.1  # it is well on its way


def test_the_balance_point_is_on_the_line_of_action(simian):
    body, stance = on_three_feet(simian)
    force, weight = np.array([30.0, -50.0, -100.0]), np.array([0, 0, -9.81 * simian.robot.mass])
    term = wb.Equilibrium(stance, loads=[wb.CarriedLoad(link="fl_6", xyz=(0.1, 0, 0), force=force.tolist())])
    point, total = term.balance_point, force + weight
    moment = np.cross(body.centre - point, weight) + np.cross(body.point("fl_6", (0.1, 0, 0)).xyz - point, force)
    assert_allclose(np.cross(moment, total), 0, atol=1e-6)
    assert_allclose(term.region[0] @ total, 0, atol=1e-9)

    (block,) = wb.Problem(body, [term], 0.01).inequalities
    velocity = np.random.default_rng(2).normal(size=34)
    normals, _ = term.region
    body.advance(velocity, 1e-7)
    assert_allclose(normals @ (term.balance_point - point) / 1e-7, block.matrix @ velocity, atol=1e-5)


def test_the_linear_programmes(simian):
    body, stance = on_three_feet(simian)
    height = body.point("torso").xyz[2]
    ceiling = wb.Boundary("torso", (0, 0, 1), height + 0.01)
    possible = wb.Problem(body, [stance, ceiling], 0.01)
    assert wb.is_feasible(possible) and wb.least_relaxation(possible) == {}

    floor = wb.Boundary("fl_mount", (0, 0, -1), -body.point("fl_mount").xyz[2] - 0.02)
    torn = wb.Boundary("fl_mount", (0, 0, 1), body.point("fl_mount").xyz[2] + 0.005)
    impossible = wb.Problem(body, [stance, ceiling, floor, torn], 0.01)
    assert not wb.is_feasible(impossible)
    assert list(wb.least_relaxation(impossible)) == ["the boundary of 'fl_mount'"]


def test_there_are_no_efforts_for_feet_that_cannot_carry_the_robot(simian):
    body = wb.Body(simian.robot, simian.start)
    with pytest.raises(lw.SimulationError, match="would tip or slide"):
        _ = wb.ForceLimits(wb.Stance(body, [wb.Contact(tip) for tip in ("fl_tip", "fr_tip")])).efforts


class _RootSpeedBetween:
    def __init__(self, least, most):
        self.values = np.array([-least, most])

    def add(self, body, problem):
        problem.below(["the least", "the most"], np.outer([-1, 1], np.eye(body.size)[0]), self.values)


@pytest.mark.parametrize(("least", "most"), [(1, 1e16), (1e7, 1e7 + 1), (1e7 + 100, 1e7), (2e-8, 0), (0, np.inf)])
def test_the_linear_programmes_agree_at_any_scale(simian, least, most):
    problem = wb.Problem(wb.Body(simian.robot, simian.start), [_RootSpeedBetween(least, most)], 0.01)
    assert wb.is_feasible(problem) == (least <= most)
    assert sum(wb.least_relaxation(problem).values()) == pytest.approx(max(least - most, 0), rel=1e-6)


@pytest.mark.parametrize("most", [np.nan, -np.inf])
def test_a_limit_that_is_no_number_is_refused(simian, most):
    body, terms = wb.Body(simian.robot, simian.start), [_RootSpeedBetween(0, most)]
    for programme in (wb.is_feasible, wb.least_relaxation, lambda _: wb.solve(body, terms, 0.01)):
        with pytest.raises(lw.InputError, match="the most: its limit is not a number"):
            programme(wb.Problem(body, terms, 0.01))
