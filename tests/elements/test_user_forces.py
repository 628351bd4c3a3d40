"""Forces that a user writes: simulated, derived, cross-checked, stored, swept, and refused when they are wrong."""

import math
import shutil
from pathlib import Path

import casadi as ca
import numpy as np
import pytest

import linkwright as lw

EXAMPLE = Path(__file__).parents[2] / "examples/magnetic_swimmer"
MAGNET = f"{EXAMPLE}/magnetic_torque.py:MagneticTorque"


class Damper(lw.ForceElement):
    """The symbolic law is wrong by the factor `error`."""

    damping: float = 0.2
    error: float = 1.0

    def numeric(self, robot):
        robot.apply_effort("j", -self.damping * robot.joint("j")[1])

    def symbolic(self, robot):
        robot.apply_effort("j", -self.error * self.damping * robot.joint("j")[1])


def spinning(shop, kind, settings=None, **keys):
    return shop.rotor({"start.joint_speeds.j": 3.0, "elements": [{"kind": kind, **keys}]} | (settings or {}))


def element(base=lw.ForceElement, **members):
    return type("Mine", (base,), members | {"__module__": __name__})


@pytest.fixture
def swimmer(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "swimmer")
    return tmp_path / "swimmer/swimmer.toml"


def test_the_magnetic_swimmer_swims_and_the_solvers_agree(swimmer):
    result = lw.check(lw.load(swimmer, {"duration": 1.0}))
    assert result.verdict == "agree", result.reason
    assert result.theory.centre_of_mass[-1, 0] > 1e-3
    torques = [run.channels["magnetic_torque"][:-1] for run in (result.engine, result.theory)]
    assert torques[0].shape == (len(result.theory.time) - 1, 1, 3)
    np.testing.assert_allclose(*torques, atol=1e-8)


def test_a_magnet_turns_as_the_closed_form_says(shop):
    """Without inertia, a rod in a steady field obeys tan(θ/2) = tan(θ₀/2)·exp(−m·B·t/c), with c = across·l³/12."""
    drag = '<linkwright><drag link="rod" law="linear" from="-0.5 0 0" to="0.5 0 0" along="1" across="12"/></linkwright>'
    magnet = {"kind": MAGNET, "link": "rod", "moment": [2, 0, 0], "steady": [0, 1.5, 0]}
    keys = {"world.ground": False, "world.gravity": [0, 0, 0], "start.rpy": [0, 0, -0.4], "theory.inertia": False}
    run = lw.predict(shop.load([shop.link("rod"), drag], keys | {"elements": [magnet]}))
    expected = np.pi / 2 - 2 * np.arctan(np.tan((np.pi / 2 + 0.4) / 2) * np.exp(-3 * run.time))
    np.testing.assert_allclose(run.planar[:, 2], expected, atol=1e-9)


def test_time_runs_on_across_control_periods(shop):
    class Shaker(lw.ForceElement):
        def numeric(self, robot):
            robot.apply_force("rotor", [0, np.cos(7 * robot.time), 0], [0.5, 0, 0])

        def symbolic(self, robot):
            robot.apply_torque("rotor", [0, 0, 0.5 * ca.cos(7 * robot.time) * robot.link("rotor").rotation[0, 0]])

    held = {"kind": "step", "target": [0.0]}
    for solve in (lw.simulate, lw.predict):
        run = solve(shop.rotor({"elements": [{"kind": Shaker}], "controller": held}))
        np.testing.assert_allclose(run.efforts[:-1, 0], -0.5 * np.cos(7 * run.time[:-1]), atol=1e-9)
    sampled = {"kind": "python", "function": lambda state: -state.positions, "rate": 20}
    assert lw.check(shop.rotor({"elements": [{"kind": Shaker}], "controller": sampled})).verdict == "agree"


def test_the_theory_does_not_step_over_a_short_pulse(shop):
    def pulse(self, robot):
        robot.apply_effort("j", ca.if_else(ca.fabs(robot.time - 3.3) < 0.001, 50.0, 0.0))

    run = lw.predict(shop.rotor({"duration": 5, "elements": [{"kind": element(symbolic=pulse)}]}))
    assert run.speeds[-1] == pytest.approx([50 * 0.002 / 0.1], rel=1e-6)


def test_the_theory_stops_where_a_law_switches_without_end(shop):
    dry = element(symbolic=lambda self, robot: robot.apply_effort("j", -0.5 * ca.sign(robot.joint("j")[1])))
    with pytest.raises(lw.TheoryError, match=r"at t = 0\.6.*round off"):
        lw.predict(spinning(shop, dry))


def test_a_force_that_leaves_the_plane_only_later_is_not_lost(shop):
    def lift(self, robot):
        robot.apply_force("body", [0, 0, ca.fmax(robot.time - 0.5, 0)], [0, 0, 0])

    keys = {"world.ground": False, "world.gravity": [0, 0, 0], "elements": [{"kind": element(symbolic=lift)}]}
    scenario = shop.load([shop.link("body")], keys)
    assert lw.predict(scenario).xyz[-1, 2] == pytest.approx(0.5**3 / 6)
    with pytest.raises(lw.TheoryError, match=r"no planar reduction.*elements = \[\]"):
        lw.reduce(scenario)


@pytest.mark.parametrize(("error", "verdict"), [(1.0, "agree"), (1.01, "disagree"), (0.0, "disagree")])
def test_check_catches_laws_that_differ(shop, error, verdict):
    result = lw.check(spinning(shop, Damper, error=error))
    assert result.verdict == verdict
    assert result.engine.speeds[-1] == pytest.approx([3 * np.exp(-2)], rel=1e-4)


def test_a_solver_refuses_an_element_without_its_law_by_name(shop):
    numeric_only, symbolic_only = (
        spinning(shop, element(**{law: lambda self, robot: None})) for law in ("numeric", "symbolic")
    )
    with pytest.raises(lw.TheoryError, match=r"elements\.0 \(Mine\) has no `symbolic` method"):
        lw.predict(numeric_only)
    result = lw.check(numeric_only)
    assert (result.verdict, "Mine" in result.reason) == ("inconclusive", True)
    for solve in (lw.simulate, lw.check):
        with pytest.raises(lw.InputError, match=r"elements\.0 \(Mine\) has no `numeric` method"):
            solve(symbolic_only)


def test_a_stiff_law_limits_the_step_and_a_jump_does_not(shop):
    with pytest.raises(lw.InputError, match=r"and elements.*engine.time_step = 0\.00014 or less"):
        lw.simulate(spinning(shop, Damper, {"engine.time_step": 0.001}, damping=700))
    dry = element(numeric=lambda self, robot: robot.apply_effort("j", 1 - 0.5 * np.sign(robot.joint("j")[1])))
    run = lw.simulate(shop.rotor({"engine.time_step": 0.001, "elements": [{"kind": dry}]}))
    assert run.speeds[-1] == pytest.approx([5.0], rel=0.01)


def test_without_inertia_a_law_cannot_depend_on_the_velocity():
    """This one is linear, but its resistance is not symmetric."""

    def lorentz(self, robot):
        robot.apply_force("front", ca.cross(robot.link("front").velocity, ca.DM([0, 0, 3])), [0, 0, 0])

    with pytest.raises(lw.TheoryError, match=r"elements\.0 \(Mine\) depends on the velocity"):
        lw.predict(
            lw.load("purcell-swimmer", {"theory.inertia": False, "elements": [{"kind": element(symbolic=lorentz)}]})
        )


def test_fit_and_optimize_refuse_elements():
    scenario = lw.load("purcell-swimmer", {"elements": [{"kind": Damper}]})
    for call in (lambda: lw.fit(scenario, "data.csv", ["length"]), lambda: lw.optimize(scenario, "distance", 1)):
        with pytest.raises(lw.TheoryError, match="`elements`"):
            call()


@pytest.mark.parametrize(("error", "verdict"), [(1.0, "inconclusive"), (2.0, "disagree")])
def test_a_jump_alone_is_no_disagreement(error, verdict):
    class Thruster(lw.ForceElement):
        def numeric(self, robot):
            robot.apply_effort("swing", 5.0 * (1.01 <= robot.time < 1.03))

        def symbolic(self, robot):
            robot.apply_effort("swing", error * 5.0 * (robot.time >= 1.01) * (robot.time < 1.03))

    result = lw.check(lw.load("pendulum", {"duration": 2, "start.joints.swing": 0.5, "elements": [{"kind": Thruster}]}))
    assert result.verdict == verdict, result.reason
    assert ("check.extrapolate = false" in result.reason) == (verdict == "inconclusive")


@pytest.mark.parametrize(("stiffness", "kinds"), [(1e3, []), (1e7, ["stiff"])])
def test_a_wall_that_is_too_stiff_for_the_step_is_an_event(shop, stiffness, kinds):
    def wall(self, robot):
        robot.apply_effort("j", -stiffness * max(robot.joint("j")[0] - 0.1, 0))

    run = lw.simulate(spinning(shop, element(numeric=wall), {"engine.time_step": 0.001, "duration": 0.3}))
    assert [event.kind for event in run.events] == kinds


def test_a_saved_run_holds_the_element_and_opening_it_executes_nothing(swimmer, tmp_path, command):
    source, mark = swimmer.with_name("magnetic_torque.py"), tmp_path / "executed"
    source.write_text(source.read_text() + f"\nopen({str(mark)!r}, 'w').close()\n")
    scenario = lw.load(swimmer, {"duration": 0.1, "controller": {"kind": "sine", "amplitude": [0.2]}})
    assert command("inspect", swimmer)[0] == 0 and not mark.exists()
    scenario.save(tmp_path / "copy.toml")
    run = lw.simulate(lw.load(tmp_path / "copy.toml"))
    run.save(tmp_path / "run.npz")
    shutil.rmtree(swimmer.parent)
    mark.unlink()
    stored = lw.load_run(tmp_path / "run.npz")
    lw.analyze(stored).save(tmp_path / "analysis.html")
    assert not mark.exists()
    np.testing.assert_equal(dict(lw.simulate(stored.scenario).channels), dict(run.channels))
    assert mark.exists()


@pytest.mark.slow
def test_a_sweep_sends_the_element_to_its_workers_and_notices_an_edit(swimmer, tmp_path):
    def speeds():
        scenario = lw.load(swimmer, {"duration": 0.3})
        result = lw.sweep(scenario, tmp_path / "out", vary={"elements.0.omega": [0.0, 6.0]}, workers=1)
        return [row["speed"] for row in result.rows]

    here = lw.simulate(lw.load(swimmer, {"duration": 0.3, "elements.0.omega": 6.0}))
    assert speeds() == [0, pytest.approx(np.linalg.norm(here.displacement) / 0.3)]
    source = swimmer.with_name("magnetic_torque.py")
    source.write_text(source.read_text().replace("np.sin(", "0 * np.sin("))
    assert speeds() == [0, 0]


def test_a_class_given_directly_cannot_be_stored(shop, tmp_path):
    scenario = spinning(shop, Damper, {"duration": 0.01})
    lw.simulate(scenario).save(tmp_path / "run.npz")
    for call in (
        lambda: lw.simulate(lw.load_run(tmp_path / "run.npz").scenario),
        lambda: scenario.save(tmp_path / "scenario.toml"),
        lambda: lw.sweep(scenario, tmp_path / "out", vary={"duration": [1]}),
    ):
        with pytest.raises(lw.InputError, match="Python class"):
            call()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"link": "rotor"}, r"elements\.0\.kind: is required"),
        ({"kind": "MagneticTorque"}, r'elements\.0\.kind: .* like "magnet\.py:MagneticTorque"'),
        ({"kind": "absent.py:Mine"}, r"absent\.py: cannot read it"),
        ({"kind": MAGNET[:-1]}, "did you mean 'MagneticTorque'"),
        ({"kind": dict}, "derive it from linkwright.ForceElement"),
        ({"kind": Damper, "dampng": 1}, r"elements\.0: unknown key 'dampng' \(did you mean 'damping'"),
        ({"kind": Damper, "damping": "much"}, r"elements\.0\.damping: should be a valid number"),
        ({"kind": MAGNET, "link": "rotor"}, r"elements\.0\.moment: is required"),
        ({"kind": element(channels="torque")}, "give a tuple of names"),
        ({"kind": element(channels=("wheel_force",))}, "uses the name 'wheel_force' itself"),
    ],
)
def test_a_wrong_table_is_named(shop, table, message):
    with pytest.raises(lw.InputError, match=message):
        lw.simulate(shop.rotor({"elements": [table]}))


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (lambda self, robot: robot.link("roter"), "did you mean 'rotor'"),
        (lambda self, robot: robot.apply_torque("roter", [0, 0, 1]), "did you mean 'rotor'"),
        (lambda self, robot: robot.apply_effort("k", 1), "unknown moving joint 'k'"),
        (lambda self, robot: robot.apply_torque("rotor", 1.0), "apply_torque: torque: .*3"),
        (lambda self, robot: robot.apply_effort("j", math.nan), "finite|NaN"),
        (lambda self, robot: [0, 0, 1], "returned a value, which would be ignored"),
        (lambda self, robot: robot.record("mine", 1), "list every channel"),
        (lambda self, robot: 1 / 0, r"ZeroDivisionError.*test_user_forces\.py, line"),
    ],
)
def test_a_wrong_law_is_named_in_both_solvers(shop, law, message):
    scenario = spinning(shop, element(numeric=law, symbolic=law))
    for solve, name in ((lw.simulate, "numeric"), (lw.predict, "symbolic")):
        with pytest.raises(lw.LinkwrightError, match=rf"the {name} law of elements\.0 \(Mine\) .*({message})"):
            solve(scenario)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (lambda self, robot: robot.apply_effort("j", math.sin(robot.time)), "use casadi.sin"),
        (lambda self, robot: robot.apply_effort("j", max(robot.time, 0.5)), "use casadi.if_else"),
    ],
)
def test_python_arithmetic_on_a_symbol_is_explained(shop, law, message):
    with pytest.raises(lw.InputError, match=message):
        lw.predict(spinning(shop, element(symbolic=law)))


def test_a_law_that_fails_in_mid_run_leaves_the_run_so_far(shop):
    def law(self, robot):
        robot.record("inverse", 1 / int(robot.joint("j")[0] < 1.5005))

    with pytest.raises(lw.SimulationError, match=r"at t = 0\.501 s") as failure:
        lw.simulate(spinning(shop, element(numeric=law, channels=("inverse",))))
    assert failure.value.partial.channels["inverse"].tolist() == [[1.0]] * 502
