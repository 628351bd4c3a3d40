"""Continuation of steady gaits, against frequency responses and bifurcations that are known otherwise."""

import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, fsolve

import linkwright as lw


def torque_on_pendulum(torque, omega, damping, gravity=9.81):
    controller = {"kind": "sine", "drive": "torque", "amplitude": [torque], "omega": omega}
    keys = {"joints.swing.damping": damping, "start.joints.swing": 0.0, "world.gravity": [0, 0, -gravity]}
    return lw.load("pendulum", keys | {"controller": controller})


def pendulum_cycle(start, torque, omega, damping, gravity):
    """What a cycle adds to the angle and the speed, and the monodromy matrix, from SciPy."""

    def rates(time, state):
        slopes = np.array([[0, 1], [-gravity * np.cos(state[0]), -damping]]) @ state[2:].reshape(2, 2)
        return np.r_[state[1], torque * np.sin(omega * time) - damping * state[1] - gravity * np.sin(state[0]), *slopes]

    end = solve_ivp(rates, (0, 2 * np.pi / omega), np.r_[start, 1, 0, 0, 1], "DOP853", rtol=1e-10, atol=1e-10).y[:, -1]
    return end[:2] - start, end[2:].reshape(2, 2)


def exact_crossing(branch, bifurcation, multiplier, cycle):
    """The value near a bifurcation at which `cycle(start, value)` has a fixed point with that multiplier."""

    def equations(unknowns):
        change, monodromy = cycle(unknowns[:2], unknowns[2])
        return np.r_[change, np.linalg.det(monodromy - multiplier * np.eye(2))]

    run = branch.gaits[bifurcation["index"]].run
    return fsolve(equations, [run.positions[0, 0], run.speeds[0, 0], bifurcation["value"]], xtol=1e-7)[2]


def test_the_elastic_swimmers_frequency_response_is_that_of_its_closed_form():
    swimmer = lw.load("elastic-swimmer", {"theory.inertia": False, "controller.amplitude": [1e-3]})
    branch = lw.steady_branch(swimmer, "controller.omega", 0.1, 10, points=7)
    ratios = branch.values / (81 * 0.2 / (8 * 2))
    distances = [gait.displacement[0] * 1e6 for gait in branch.gaits]
    assert distances == pytest.approx(55 * np.pi / 1296 * ratios / (1 + ratios**2), rel=1e-4)
    assert (branch.values[[0, -1]].tolist(), branch.bifurcations, branch.stopped) == ([0.1, 10], [], None)
    assert np.diff(np.log(branch.values)).max() < np.log(100) / 6


def test_a_resonance_is_followed_round_both_folds():
    branch = lw.steady_branch(torque_on_pendulum(0.6, 2.0, 0.15), "controller.omega", 2, 4, points=8)
    assert [each["kind"] for each in branch.bifurcations] == ["fold", "fold"]
    first, second = (each["index"] for each in branch.bifurcations)
    unstable = [index for index, gait in enumerate(branch.gaits) if gait.stability == "unstable"]
    assert unstable == list(range(first + 1, second))
    assert (np.diff(branch.values[first:second]) < 0).all()
    for fold in branch.bifurcations:
        exact = exact_crossing(branch, fold, 1, lambda start, omega: pendulum_cycle(start, 0.6, omega, 0.15, 9.81))
        assert fold["value"] == pytest.approx(exact, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("points", [2, 10])
def test_a_narrow_resonance_is_neither_missed_nor_passed_twice(points):
    branch = lw.steady_branch(torque_on_pendulum(0.03, 2.0, 0.01), "controller.omega", 2, 4, points=points)
    assert [each["kind"] for each in branch.bifurcations] == ["fold", "fold"]
    peak = max(branch.gaits, key=lambda gait: gait.amplitudes["swing"])
    assert peak.amplitudes["swing"] == pytest.approx(0.03 / 0.01 * peak.period / (2 * np.pi), rel=0.01)


def test_symmetry_breaks_at_a_branch_point_and_then_the_period_doubles():
    pendulum = torque_on_pendulum(1.0, 2 / 3, 0.5, gravity=1)
    symmetric = lw.steady_branch(pendulum, "controller.amplitude", 0.9, 1.05, points=4)
    (breaking,) = symmetric.bifurcations
    assert (breaking["kind"], symmetric.gaits[-1].stability) == ("branch point", "unstable")

    lopsided = lw.steady_branch(pendulum, "controller.amplitude", 1.05, 1.08, points=3)
    (doubling,) = lopsided.bifurcations
    exact = exact_crossing(lopsided, doubling, -1, lambda start, torque: pendulum_cycle(start, torque, 2 / 3, 0.5, 1))
    assert (doubling["kind"], doubling["value"]) == ("period doubling", pytest.approx(exact, abs=1e-5))

    back = lw.steady_branch(pendulum, "controller.amplitude", 1.05, 0.9, points=4)
    assert [(each["kind"], each["value"]) for each in back.bifurcations] == [
        ("branch point", pytest.approx(breaking["value"], abs=1e-4))
    ]
    assert back.gaits[-1].amplitudes == pytest.approx(symmetric.gaits[0].amplitudes)


@pytest.mark.slow
def test_two_oscillations_that_a_follower_force_joins_give_a_torus(shop):
    """Ziegler's double pendulum, in the plane of the ground, flutters under a force along its outer link."""

    class Follower(lw.ForceElement):
        force: float = 1.0

        def symbolic(self, robot):
            robot.apply_force("outer", -self.force * robot.link("outer").rotation[:, 0], (1, 0, 0))

    parts = [
        '<link name="base"/>',
        shop.link("inner", 2, (0, 0, 0), (1, 0, 0)),
        shop.link("outer", 1, (0, 0, 0), (1, 0, 0)),
        shop.joint("a", "base", "inner"),
        shop.joint("b", "inner", "outer", xyz=(1, 0, 0)),
    ]
    keys = {f"joints.{joint}.{key}": value for joint in "ab" for key, value in (("stiffness", 1), ("damping", 0.3))}
    keys |= {"world.base": "fixed", "world.ground": False, "elements": [{"kind": Follower}], "engine.time_step": 0.1}
    branch = lw.steady_branch(shop.load(parts, keys), "elements.0.force", 1, 2, points=2, period=1.0)

    def growth(force):
        coupling, mass = np.array([[2, -1], [-1, 1]]), np.array([[3, 1], [1, 1]])
        stiffness = coupling + force * np.array([[-1, 1], [0, 0]])
        lower = -np.linalg.solve(mass, np.hstack([stiffness, 0.3 * coupling]))
        return np.linalg.eigvals(np.vstack([np.eye(2, 4, 2), lower])).real.max()

    assert [(each["kind"], each["value"]) for each in branch.bifurcations] == [
        ("torus", pytest.approx(brentq(growth, 1, 2), abs=1e-3))
    ]


def test_a_robot_with_no_state_to_carry_is_solved_afresh_at_each_value():
    branch = lw.steady_branch(lw.load("floating-snake"), "controller.omega", 1, 2, points=3)
    assert branch.values.tolist() == [1, 1.5, 2]
    assert [gait.displacement[2] for gait in branch.gaits] == pytest.approx([-0.2573921301] * 3, abs=1e-9)


def test_a_branch_that_ends_early_keeps_its_gaits_and_says_why(command, tmp_path):
    report = tmp_path / "branch.html"
    words = "steady", "three-link-snake", "--vary", "controller.offset.1=-1:0.9", "--points", 5
    status, out, errors = command(*words, "--json", "--out", report)
    result = json.loads(out)
    assert (status, result["key"]) == (1, "controller.offset.1")
    assert "singular shape" in result["stopped"]
    assert result["stopped"] in errors
    assert result["points"][0]["displacement"] == pytest.approx((0.2686731317, -0.2019892949, 0), abs=1e-9)
    assert "singular shape" in report.read_text()


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("controller.omega", 1, 1), {}, "two different numbers"),
        (("controller.omega", 1, np.nan), {}, "two different numbers"),
        (("controller.omgea", 1, 2), {}, "did you mean 'omega'"),
        (("parameters.mass", 1, -1), {}, "mass"),
        (("controller.omega", 1, 2), {"points": 1}, "points: is 1"),
    ],
)
def test_a_wrong_range_is_refused_before_any_work(arguments, keywords, message):
    with pytest.raises(lw.InputError, match=message):
        lw.steady_branch(lw.load("twistcar"), *arguments, **keywords)
