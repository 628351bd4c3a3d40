"""Drag in both solvers, against brute-force integration along the link and closed forms."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import attributes
from engines import in_every_engine
from numpy.testing import assert_allclose
from scipy.integrate import quad_vec

import linkwright as lw
from linkwright.analysis.energy import mechanical_energy
from linkwright.analysis.metrics import time_integral
from linkwright.elements import Drag
from linkwright.elements.laws import Forces

pytestmark = in_every_engine

SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
LAWS = [(law, plate) for law in ("linear", "quadratic", "coulomb") for plate in (False, True)]


def drag(link="body", start=(0, 0, 0), end=(1, 0, 0), law="quadratic", along=0.3, across=1.1, **more):
    more = ({"creep": 0.05} if law == "coulomb" else {}) | more
    values = attributes(**{"from": start}, to=end, along=along, across=across, **more)
    return f'<linkwright><drag link="{link}" law="{law}" {values}/></linkwright>'


def tumbling(shop, rng, law, plate, settings):
    start, end, normal = rng.normal(size=(3, 3))
    body = shop.link("body", 2.0, (0.5, 0.6, 0.8), rng.normal(size=3) / 4, rng.uniform(-3, 3, 3))
    tag = drag("body", start, end, law, **({"normal": normal} if plate else {}))
    motion = {"start.velocity": rng.normal(size=3) * 10 ** rng.uniform(-2, 0.5), "start.rpy": rng.uniform(-3, 3, 3)}
    motion["start.angular_velocity"] = rng.normal(size=3) * 10 ** rng.uniform(-2, 0.3)
    return shop.load([body, tag], SPACE | motion | settings), start, end, normal if plate else None


@pytest.mark.parametrize(("law", "plate"), LAWS)
@pytest.mark.parametrize("seed", range(6))
def test_force_centre_and_power_are_those_of_the_pointwise_law_and_never_add_energy(shop, law, plate, seed):
    scenario, start, end, normal = tumbling(shop, np.random.default_rng(seed), law, plate, {"duration": 0.2})
    length = np.linalg.norm(end - start)
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        frame = run.posture[100].root
        tangent = frame.rotation @ (end - start) / length
        across = np.eye(3) - np.outer(tangent, tangent)
        if plate:
            side = across @ frame.rotation @ normal
            across = np.outer(side, side) / (side @ side)

        def pointwise(s, frame=frame, tangent=tangent, across=across):
            v = frame.velocity_at(frame.point((start + end) / 2) + s * tangent)
            parts = ((0.3, tangent * (tangent @ v)), (1.1, across @ v))
            factor = 1 / np.hypot(np.linalg.norm(v), 0.05) if law == "coulomb" else 1
            a, b = (-c * u * (np.linalg.norm(u) if law == "quadratic" else factor) for c, u in parts)
            return np.r_[a + b, b, s * b, -(a + b) @ v]

        force, side, moment, power = np.split(quad_vec(pointwise, -length / 2, length / 2, epsrel=1e-12)[0], [3, 6, 9])
        assert_allclose(run.channels["drag_force"][100, 0], force, rtol=1e-9, atol=1e-13)
        assert_allclose(run.channels["drag_centre"][100, 0], moment @ side / (side @ side), rtol=1e-7)
        assert_allclose(run.channels["drag_power"][100], power, rtol=1e-9)
        assert run.channels["drag_power"].min() >= 0
        assert np.diff(mechanical_energy(run)).max() < 0


@pytest.mark.parametrize("normal", [{}, {"normal": (0, 1, 0)}])
def test_a_rod_spinning_about_its_middle_slows_as_the_closed_form_says(shop, extrapolated, normal):
    """The flow reverses in the middle. The torque is c·ω²·l⁴/32, so 1/ω grows steadily."""
    parts = [shop.link("body"), drag(start=(-1, 0, 0), **normal)]
    scenario, exact = shop.load(parts, SPACE | {"start.angular_velocity": [0, 0, 1]}), 1 / (1 + 1.1 * 16 / 32 / 0.1)
    assert lw.predict(scenario).angular_velocity[-1, 2] == pytest.approx(exact, abs=1e-10)
    assert extrapolated(scenario, lambda run: run.angular_velocity[-1, 2], 400) == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize(("law", "plate"), LAWS)
def test_the_solvers_agree_on_a_body_tumbling_in_space(shop, law, plate):
    assert lw.check(tumbling(shop, np.random.default_rng(9), law, plate, {})[0]).verdict == "agree"


@pytest.mark.parametrize("name", ["ornithopter-smooth", "ornithopter-free", "purcell-swimmer"])
def test_the_work_of_the_drives_is_the_energy_gained_plus_that_dissipated(name):
    result = lw.check(lw.load(name, {"duration": 1.3}))
    for run in (result.engine, result.theory):
        work, lost = (
            time_integral(run, power.sum(axis=1)) for power in (run.efforts * run.speeds, run.channels["drag_power"])
        )
        energy = mechanical_energy(run)
        assert lost > 0.1
        assert work == pytest.approx(energy[-1] - energy[0] + lost, abs=2e-4 * lost)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("purcell-swimmer", {"parameters.mass": 1e-4}),
        ("ornithopter-light", {"engine.time_step": 0.005}),
        ("sand-swimmer", {"parameters.creep": 0.002}),
    ],
)
def test_a_step_too_long_for_the_drag_is_refused_with_one_that_works(name, changes):
    changes |= {"duration": 0.3}
    with pytest.raises(lw.InputError, match="too long") as refusal:
        lw.simulate(lw.load(name, changes))
    scenario = lw.load(
        name, changes | {"engine.time_step": float(re.search(r"= (\S+) or less", str(refusal.value))[1])}
    )
    assert lw.simulate(scenario).centre_of_mass[-1] == pytest.approx(lw.predict(scenario).centre_of_mass[-1], abs=0.02)


def test_the_straight_swimmer_has_the_textbook_connection_and_metric():
    """By hand from ∫c·v ds: a wagging end link pushes with force 1 and moment 7/6 against a resistance of 6 and 9/2."""
    swimmer = lw.reduce(lw.load("purcell-swimmer"))
    assert (swimmer.kind, swimmer.inertia) == ("principally kinematic", False)
    assert_allclose(swimmer.connection([0, 0]), [[0, 0], [1 / 6, 1 / 6], [-7 / 27, 7 / 27]], atol=1e-12)
    assert swimmer.metric([0, 0])[0, 0] == pytest.approx(2 / 3 - 1 / 6 - 49 / 162, abs=1e-12)


@pytest.mark.parametrize("axis", [(0, 0, 1), (0, 1, 1)])
def test_connection_and_metric_describe_the_inertia_free_run_in_the_plane_or_in_space(shop, axis):
    parts = [shop.link(name) + drag(name, law="linear") for name in "abc"]
    parts += [shop.joint("i", "a", "b", xyz=(1, 0, 0)), shop.joint("j", "b", "c", xyz=(1, 0, 0), axis=axis)]
    gait = {"kind": "wave", "amplitude": 0.3, "lag": 1.0, "offset": 0.8}
    scenario = shop.load(parts, SPACE | {"controller": gait, "theory.inertia": False})
    run, reduction = lw.predict(scenario), lw.reduce(scenario)
    velocity = -np.einsum("tij,tj->ti", reduction.connection(run.positions), run.speeds)
    assert_allclose(reduction.body_velocity(run), velocity, atol=1e-10)
    power = np.einsum("ti,tij,tj->t", run.speeds, reduction.metric(run.positions), run.speeds)
    assert_allclose(run.channels["drag_power"].sum(axis=1), power, atol=1e-10)
    assert_allclose((run.efforts * run.speeds).sum(axis=1), power, atol=1e-10)


@pytest.mark.parametrize("name", ["ornithopter-free", "sand-swimmer"])
def test_quadratic_or_coulomb_drag_has_no_inertia_free_prediction(name):
    with pytest.raises(lw.TheoryError, match="only linear drag"):
        lw.predict(lw.load(name, {"theory.inertia": False}))


def test_a_rod_under_coulomb_drag_stops_where_the_closed_form_says(shop, extrapolated):
    """It slides sideways through sand that a wind moves. With m·v·dv/dx = −c·v/√(v² + ε²), x is an integral over v."""
    wind, across = np.array([0.3, -0.2, 0.1]), np.array([-np.sin(2.0), np.cos(2.0), 0.0])
    settings = {"world.wind": wind, "start.rpy": [0, 0, 2.0], "start.velocity": wind + 0.4 * across, "duration": 1.5}
    scenario = shop.load([shop.link("body", xyz=(0.5, 0, 0)), drag(law="coulomb")], SPACE | settings)
    exact = 1.5 * wind + across * (0.4 * np.hypot(0.4, 0.05) + 0.05**2 * np.arcsinh(0.4 / 0.05)) / 2 / 1.1
    assert_allclose(lw.predict(scenario).xyz[-1], exact, atol=1e-9)
    assert_allclose(extrapolated(scenario, lambda run: run.xyz[-1], 200), exact, atol=1e-7)


@pytest.mark.parametrize("still", [0.0, 0.3, 0.5, 0.999, 1.0, 4.0])
def test_coulomb_drag_without_creep_is_full_on_both_sides_of_where_the_flow_reverses(shop, still):
    """A rod of unit length spins about a point `still` along its line, at 1e12 times its creep."""
    start = {"start.angular_velocity": [0, 0, 1], "start.velocity": [0, -still, 0]}
    scenario = shop.load([shop.link("body"), drag(law="coulomb", creep=1e-12)], SPACE | start)
    turn = min(still, 1.0)
    force, torque = -1.1 * (1 - 2 * turn), -1.1 * (0.5 - turn**2)
    assert_allclose(lw.dynamics(scenario).passive_force(scenario.start), [0, force, 0, 0, 0, torque], atol=1e-10)
    law, forces = Drag.force_law(scenario.robot.tags), Forces()
    law.apply(0.0, SimpleNamespace(site_states=lambda _: [((0, 0, 0, 1), (0, 0.5 - still, 0), (0, 0, 1))]), forces)
    assert_allclose(forces.site_wrenches[0][1:], [(0, force, 0), (0, 0, torque - force / 2)], atol=1e-10)


@pytest.mark.parametrize(
    ("tag", "cause"),
    [
        (drag(creep=1), "creep does nothing"),
        (drag(law="coulomb").replace('creep="0.05"', ""), "needs a creep"),
        (drag(end=(0, 0, 0)), "same point"),
        (drag(normal=(2, 0, 0)), "along the segment"),
        (drag(law="cubic"), "law"),
    ],
)
def test_a_drag_tag_without_meaning_is_refused(shop, tag, cause):
    with pytest.raises(lw.InputError, match=cause):
        shop.load([shop.link("body"), tag])


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_a_pure_couple_has_no_centre_of_pressure(solve):
    run = solve(lw.load("purcell-swimmer", {"controller": {"kind": "sine", "amplitude": [1, -1]}, "duration": 0.5}))
    assert not run.channels["drag_centre"][:, 0].any()


def test_a_force_that_no_drag_resists_has_no_inertia_free_theory(shop):
    parts = [shop.link("body", xyz=(0, 0.1, 0)), drag(law="linear")]
    with pytest.raises(lw.TheoryError, match="no drag resists"):
        lw.predict(shop.load(parts, {"world.ground": False, "theory.inertia": False}))


def test_torques_count_toward_the_longest_step():
    with pytest.raises(lw.InputError, match="too long"):
        lw.simulate(lw.load("ornithopter-smooth", {"parameters.wing_mass": 0.002, "controller.offset": [60, 15] * 2}))
