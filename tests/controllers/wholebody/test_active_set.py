"""A step that starts from the last one's active set is the step that daqp finds from scratch, whatever has changed."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linkwright as lw
from linkwright import wholebody as wb
from linkwright.controllers.wholebody import solver
from linkwright.controllers.wholebody.active_set import ActiveSet
from linkwright.controllers.wholebody.cold_start import solve_from_scratch
from linkwright.controllers.wholebody.linear_systems import DenseSystem

TIPS = ["fr_tip", "hl_tip", "hr_tip"]
SIMIAN = lw.load("simian-reach")
BODY = wb.Body(SIMIAN.robot, SIMIAN.start)
PERIOD = 0.01
FAR_CEILING = wb.Boundary("torso", (0, 0, 1), 9.0)


@pytest.fixture
def body():
    BODY.place(SIMIAN.start)
    BODY.advance(np.random.default_rng(1).normal(size=BODY.size), 0.02)  # so that no axis is along the world's
    return BODY


class Custom:
    def __init__(self, add):
        self.add = add


def reaching(body, kind="point", tips=TIPS, hand="fl_tip"):
    stance = wb.Stance(body, [wb.Contact(tip, kind=kind) for tip in tips])
    reach = wb.Reach(hand, np.add(body.point(hand).xyz, (0.2, 0.1, 0.3)), speed=3.0)
    return [stance, reach, wb.CentreOfMass(body.centre), wb.Posture(body.joints), wb.JointLimits(SIMIAN.robot)]


def checked_step(body, terms):
    step = wb.solve(body, terms, PERIOD)
    expected = solve_from_scratch(step._problem, ActiveSet(body.size))
    assert_allclose(step.velocity, expected.velocity, atol=1e-7)  # both meet the constraints only to 1e-9
    body.advance(step.velocity, PERIOD)
    return step


@pytest.mark.parametrize("kind", ["point", "weld"])
@pytest.mark.parametrize("brakes", [False, True])
@pytest.mark.parametrize("inequalities", [False, True])
def test_most_steps_need_no_solve_from_scratch(body, monkeypatch, kind, brakes, inequalities):
    from_scratch = []
    monkeypatch.setattr(
        solver, "solve_from_scratch", lambda *given: from_scratch.append(1) or solve_from_scratch(*given)
    )
    terms = reaching(body, kind)
    if brakes:
        terms.append(wb.Brakes())
    if inequalities:
        terms += [wb.Boundary("fl_tip", (1, 0, 0), body.point("fl_tip").xyz[0] + 0.1), wb.Equilibrium(terms[0])]
    active = {name for _ in range(100) for name in checked_step(body, terms).active}
    assert any(name.startswith("the limits of joint") for name in active)
    assert ("the boundary of 'fl_tip'" in active) == inequalities
    assert len(from_scratch) <= 25


def test_terms_can_change_between_any_two_steps(body):
    random = np.random.default_rng(0)
    stance, reach, centre, posture, limits = reaching(body)
    brakes, wall = wb.Brakes(), wb.Boundary("fl_tip", (1, 0, 0), 0.0)
    for _ in range(60):
        reach.target = body.point("fl_tip").xyz + 0.1 * random.normal(size=3)
        reach.weight, posture.weight, brakes.weight = 10 ** random.uniform((-1, -3, -4), (1, 0, -1))
        limits.gain = random.uniform(0.1, 3)
        wall.limit = body.point("fl_tip").xyz[0] + random.uniform(0, 0.1)
        terms = [stance, reach, posture, *(term for term in (centre, limits, brakes, wall) if random.random() < 0.5)]
        checked_step(body, terms)
        checked_step(body, terms)


def test_other_limbs_with_as_many_rows_are_compiled_anew(body, monkeypatch):
    monkeypatch.delattr(DenseSystem, "solve")
    for hand in ("fl_tip", "hr_tip", "fl_tip"):
        tips = [tip for tip in ("fl_tip", *TIPS) if tip != hand]
        checked_step(body, reaching(body, "weld", tips, hand)[:-1])


@pytest.mark.parametrize("extra", [[], [FAR_CEILING]])
def test_a_bound_on_the_root(body, extra):
    rising = Custom(lambda _, problem: problem.lower.put(2, 0.4))
    terms = reaching(body) + extra
    for _ in range(2):
        step = checked_step(body, [*terms, rising])
        assert step.velocity[2] == pytest.approx(0.4)
        assert "the root" in step.active
    assert checked_step(body, terms).velocity[2] < 0.35


def test_a_root_that_nothing_decides_is_left_to_the_general_solver(body):
    for _ in range(3):
        checked_step(body, [wb.Reach("fl_tip", (1, 0.5, 0.5)), wb.Posture(body.joints)])


@pytest.mark.parametrize("extra", [[], [FAR_CEILING]])
@pytest.mark.parametrize(
    ("term", "error"),
    [
        (wb.Reach("fl_tip", (np.nan, 0, 0)), lw.InputError),
        (wb.Reach("fl_tip", (1, 0, 0), weight=-1), lw.InputError),
        (wb.Posture(np.full(28, np.nan)), lw.InputError),
        (wb.Brakes(np.nan), lw.InputError),
        (wb.Boundary("torso", (0, 0, 1), np.nan), lw.InputError),
        (Custom(lambda body, problem: problem.below("two rows", np.eye(2, body.size), [0.0])), lw.InputError),
        (Custom(lambda body, problem: problem.equal("two rows", np.eye(2, body.size), [0.0])), lw.InputError),
        (Custom(lambda body, problem: problem.cost(np.eye(2, body.size), [0.0], 1)), lw.InputError),
        (Custom(lambda _, problem: problem.lower.put(8, 5.0)), wb.Infeasible),
    ],
)
def test_a_good_guess_hides_no_bad_term(body, extra, term, error):
    terms = reaching(body) + extra
    checked_step(body, terms)
    with pytest.raises(error):
        wb.solve(body, [*terms, term], PERIOD)
    checked_step(body, terms)


def test_a_motion_repeats_bit_for_bit(body):
    def motion():
        body.place(SIMIAN.start)
        terms = [*reaching(body, "weld"), wb.Brakes()]
        return [checked_step(body, terms).velocity for _ in range(30)]

    assert_array_equal(motion(), motion())


def test_a_step_keeps_its_results(body):
    terms = reaching(body)
    step = checked_step(body, terms)
    velocity, active = step.velocity.copy(), step.active
    checked_step(body, terms[:1] + terms[2:])
    assert_array_equal(step.velocity, velocity)
    assert step.active == active != []


def test_joint_limits_can_be_copied_after_use(body):
    limits = wb.JointLimits(SIMIAN.robot, gain=0.1)
    wb.Problem(body, [limits], PERIOD)
    copies = [copy.deepcopy(limits), pickle.loads(pickle.dumps(limits))]
    body.advance(np.ones(body.size), 0.1)
    for other in copies:
        assert_array_equal(wb.Problem(body, [other], PERIOD).upper, wb.Problem(body, [limits], PERIOD).upper)


def test_the_region_follows_a_new_stance(body):
    equilibrium = wb.Equilibrium(reaching(body)[0])
    assert len(equilibrium.region[0]) == 3
    equilibrium.stance = reaching(body, "weld")[0]
    assert len(equilibrium.region[0]) == 0
    equilibrium.stance = reaching(body, tips=["fl_tip", *TIPS])[0]
    assert len(equilibrium.region[0]) == 4


def test_clearances_follow_a_new_margin(body):
    term = wb.SelfCollision(wb.Proximity(SIMIAN), margin=0.002)
    before = wb.Problem(body, [term], PERIOD).inequalities[0].values
    term.margin = 0.004
    after = wb.Problem(body, [term], PERIOD).inequalities[0].values
    assert (before - after).max() == pytest.approx(0.002 * term.gain)
