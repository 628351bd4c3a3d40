"""Added mass and buoyancy in both solvers, against closed forms, Lamb's integrals and the fluid's conserved impulse."""

import re
from dataclasses import replace

import numpy as np
import pytest
from conftest import attributes
from numpy.testing import assert_allclose

import linkwright as lw
from linkwright.analysis.auditing.laws import law_lines
from linkwright.analysis.checking.steps import coarsest_grid
from linkwright.analysis.energy import mechanical_energy
from linkwright.analysis.metrics import time_integral
from linkwright.analysis.outside_work import outside_work
from linkwright.elements import AddedMass
from linkwright.export.mjcf import export_mjcf
from linkwright.sim import stable_step

OPEN_WATER = {"world.ground": False}
SPACE = OPEN_WATER | {"world.gravity": [0, 0, 0]}
MASS, INERTIA, CENTRE = np.array([3.0, 20.0, 11.0]), np.array([0.4, 2.0, 5.0]), np.array([0.2, -0.1, 0.3])
TUMBLING = {"start.rpy": [0.7, -0.4, 2.0], "start.velocity": [0.3, -0.5, 0.2], "start.angular_velocity": [1, 0.4, -0.7]}
G = 9.81


def tag(kind, link="body", **values):
    return f"<linkwright><{kind} {attributes(link=link, **values)}/></linkwright>"


def lopsided(shop, name="body"):
    """A link of 2 kg with a turned inertia frame, and up to ten times that in added mass about another point."""
    link = shop.link(name, 2.0, (0.3, 0.4, 0.5), (-0.1, 0.2, 0.05), (0.3, -0.5, 0.9))
    return link + tag("added_mass", name, xyz=CENTRE, mass=MASS, inertia=INERTIA)


def chain(shop, extra=""):
    """Three such links in space, on a hinge "i" and a slider "j", with buoyancy and drag."""
    drag = tag("drag", "b", law="quadratic", to=(1, 0, 0), along=0.3, across=1.1, **{"from": (0, 0, 0)})
    return [
        *(lopsided(shop, name) for name in "abc"),
        shop.joint("i", "a", "b", "revolute" if extra else "continuous", (0.5, 0, 0.1), (0, 1, 1), extra),
        shop.joint("j", "b", "c", "prismatic", (0.4, 0.2, 0), (1, 0, 1), '<limit lower="-9" upper="9"/>'),
        tag("buoyancy", "b", volume=0.005, density=1000, xyz=(0.1, 0, 0.2)),
        drag,
    ]


@pytest.mark.parametrize("semi_axes", [(0.6, 0.15, 0.11), (0.001, 0.003, 0.002), (4, 30, 4), (1, 0.5, 0.001)])
def test_an_ellipsoid_has_the_added_mass_of_lambs_integrals(shop, semi_axes):
    """Each integral abc·∫dλ / ((a² + λ)·√((a² + λ)(b² + λ)(c² + λ))) is ⅔·abc times Carlson's R_D(b², c², a²)."""
    from scipy.special import elliprd

    a, b, c = (np.roll(np.square(semi_axes), -shift) for shift in range(3))
    alpha, beta, gamma = (2 / 3 * np.prod(semi_axes) * elliprd(*each) for each in ((b, c, a), (c, a, b), (a, b, c)))
    (added,) = shop.load([shop.link("body"), tag("added_mass", ellipsoid=semi_axes, density=1025)], SPACE).robot.tags
    displaced = 1025 * 4 / 3 * np.pi * np.prod(semi_axes)
    assert_allclose(added.mass, displaced * alpha / (2 - alpha), rtol=1e-11)
    denominator = np.where(b == c, 1, 2 * (b - c) + (b + c) * (beta - gamma))
    assert_allclose(added.inertia, displaced / 5 * (b - c) ** 2 * (gamma - beta) / denominator, rtol=1e-11)


def test_a_flat_and_a_long_ellipsoid_have_the_added_mass_of_a_disc_and_of_an_ellipse(shop):
    tags = [tag("added_mass", ellipsoid=axes, density=3) for axes in ((2, 2, 1e-5), (0.5, 0.2, 1e4))]
    disc, rod = shop.load([shop.link("body"), *tags], SPACE).robot.tags
    assert_allclose([disc.mass[2], *disc.inertia[:2]], 3 * np.array([8 / 3 * 8, 16 / 45 * 32, 16 / 45 * 32]), rtol=1e-4)
    # Sections whose semi-axes shrink as √(1 − z²/c²), each with the added mass of a plane ellipse.
    sections = [0.2**2 * 4 / 3, 0.5**2 * 4 / 3, (0.5**2 - 0.2**2) ** 2 / 8 * 16 / 15]
    assert_allclose([*rod.mass[:2], rod.inertia[2]], 3 * np.pi * 1e4 * np.array(sections), rtol=1e-6)


@pytest.mark.parametrize("density", [50.0, 3000.0])
def test_a_sphere_rises_or_sinks_with_half_its_displaced_mass_added(shop, engine, density):
    volume = 4 / 3 * np.pi * 0.1**3
    parts = [shop.link("body", density * volume), tag("buoyancy", volume=volume, density=1000)]
    parts.append(tag("added_mass", ellipsoid=(0.1, 0.1, 0.1), density=1000))
    scenario = shop.load(parts, OPEN_WATER | {"start.rpy": [0.7, -0.4, 2.0], "duration": 0.02})
    acceleration = G * (1000 - density) / (density + 500)
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        assert_allclose(run.velocity[-1], [0, 0, 0.02 * acceleration], atol=1e-10)


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_a_body_held_at_an_angle_to_the_wind_feels_the_munk_moment(shop, engine, solve):
    """The moment turns it broadside, with the size ½·(m₂ − m₁)·U²·sin 2α."""
    settings = {"world.wind": [-3, 0, 0], "controller": {"kind": "sine", "amplitude": [0], "offset": [0.4]}}
    run = solve(shop.rotor(settings | {"duration": 0.01}, more=[tag("added_mass", "rotor", mass=MASS)]))
    assert_allclose(run.efforts, -(20 - 3) * 9 * np.sin(0.8) / 2, rtol=1e-6)


def impulse_and_energy(run):
    """Kirchhoff's linear and angular impulse of `lopsided` about the world's origin, and its energy, at the end."""
    frame, link = run.posture[-1].root, run.robot.links[0]
    turn, spin = frame.rotation, frame.angular_velocity
    total = np.zeros(7)
    for point, mass, inertia in ((link.com, 2.0 * np.eye(3), link.inertia), (CENTRE, np.diag(MASS), np.diag(INERTIA))):
        velocity = frame.velocity_at(frame.point(point))
        linear, angular = turn @ mass @ turn.T @ velocity, turn @ inertia @ turn.T @ spin
        total += np.r_[linear, angular + np.cross(frame.point(point), linear), (linear @ velocity + angular @ spin) / 2]
    return total


def test_a_tumbling_body_keeps_its_impulse_and_energy(shop, engine, extrapolated):
    scenario = shop.load([lopsided(shop)], SPACE | TUMBLING | {"duration": 0.5})
    start = impulse_and_energy(lw.predict(lw.load(scenario, {"duration": 1e-12})))
    theory = lw.predict(scenario)
    assert np.abs(theory.angular_velocity[-1] - theory.angular_velocity[0]).max() > 0.2
    assert_allclose(impulse_and_energy(theory), start, atol=1e-9)
    assert_allclose(mechanical_energy(theory), start[-1], atol=1e-9)
    assert_allclose(extrapolated(scenario, impulse_and_energy, 50), start, atol=1e-5)


def test_a_wind_only_carries_the_motion_along(shop, engine):
    wind, settings = np.array([2.0, -1.0, 0.5]), SPACE | TUMBLING | {"duration": 0.1}
    carried = {"world.wind": wind, "start.velocity": wind + TUMBLING["start.velocity"]}
    for solve in (lw.simulate, lw.predict):
        still, windy = (solve(shop.load([lopsided(shop)], settings | keys)) for keys in ({}, carried))
        assert_allclose(windy.xyz - np.outer(windy.time, wind), still.xyz, atol=1e-9)
        assert_allclose(windy.quaternion, still.quaternion, atol=1e-9)


def test_a_buoyant_pendulum_swings_above_its_hinge_with_the_period_of_the_closed_form(shop, engine, extrapolated):
    """A bob of 1 kg that displaces 20 kg and has 10 kg added, 0.5 m up. It passes the vertical after a quarter."""
    from scipy.special import ellipk

    up = (0, 0, 0.5)
    parts = ['<link name="base"/>', shop.link("body", xyz=up), shop.joint("j", "base", "body", axis=(0, 1, 0))]
    parts += [tag("buoyancy", volume=0.02, density=1000, xyz=up), tag("added_mass", mass=(10, 10, 10), xyz=up)]
    quarter = ellipk(np.sin(0.3) ** 2) * np.sqrt((0.1 + 11 * 0.25) / (19 * G * 0.5))
    scenario = shop.load(parts, OPEN_WATER | {"world.base": "fixed", "start.joints.j": 0.6, "duration": quarter})
    theory = lw.predict(scenario)
    assert theory.positions[-1, 0] == pytest.approx(0, abs=1e-9)
    assert np.ptp(mechanical_energy(theory)) < 1e-8
    assert extrapolated(scenario, lambda run: run.positions[-1, 0], 40) == pytest.approx(0, abs=1e-6)


def bubble(shop, inertia):
    """A skin of 0.1 g around 4 kg of water's worth of air, whose centre is 0.1 m above that of the added mass."""
    centre = np.array([3.0, -2.0, 1.0])
    added = tag("added_mass", mass=(2, 2, 2), inertia=(inertia,) * 3, xyz=centre)
    upthrust = tag("buoyancy", volume=0.004, density=1000, xyz=centre + np.array([0, 0, 0.1]))
    settings = OPEN_WATER | {"duration": 0.3, "engine.max_substeps": 1}
    return shop.load([shop.link("body", 1e-4, (1e-7,) * 3, centre), added, upthrust], settings)


def test_a_step_too_long_for_the_rocking_that_buoyancy_causes_is_refused(shop):
    scenario = bubble(shop, 0.0)
    assert stable_step(scenario) == pytest.approx(np.sqrt(1e-7 / (4 * G * 0.1)))
    with pytest.raises(lw.InputError, match=r"and buoyancy, .* set engine\.time_step = 0\.00015 "):
        lw.simulate(scenario)


def test_the_steps_of_a_check_suit_the_added_mass_however_light_the_body(shop):
    assert coarsest_grid(bubble(shop, 0.01)).step == pytest.approx(0.3 / 50)


def test_the_longest_step_of_a_moored_float_is_set_by_the_fastest_mode_of_its_light_tether(shop):
    parts, parent = ['<link name="bed"/>'], "bed"
    for name, mass in (("low", 1e-3), ("high", 1e-3), ("body", 1.0)):
        parts.append(shop.link(name, mass, (mass / 100,) * 3, (0, 0, 0.2)))
        parts.append(shop.joint(f"to_{name}", parent, name, xyz=(0, 0, 0.4), axis=(0, 1, 0)))
        parent = name
    parts.append(tag("buoyancy", volume=0.02, density=1000, xyz=(0, 0, 0.3)))
    scenario = shop.load(parts, OPEN_WATER | {"world.base": "fixed"})
    assert 1 / stable_step(scenario) == pytest.approx(np.abs(lw.linearize(scenario).eigenvalues).max())


SINE = {"kind": "sine", "amplitude": [0.4], "omega": 3.0, "joints": ["i"]}


@pytest.mark.parametrize(
    "settings",
    [
        TUMBLING | {"controller": SINE},
        pytest.param(
            {"world.base": "fixed", "start.rpy": [0.7, -0.4, 2.0], "controller": SINE}, marks=pytest.mark.slow
        ),
        pytest.param(TUMBLING | {"controller": SINE | {"drive": "torque", "amplitude": [9]}}, marks=pytest.mark.slow),
    ],
    ids=["prescribed", "fixed", "torque"],
)
def test_the_solvers_agree_on_a_chain_in_a_current_and_its_energy_balances(shop, engine, settings):
    result = lw.check(shop.load(chain(shop), OPEN_WATER | {"world.wind": [0.5, 0.2, -0.3], "duration": 0.3} | settings))
    assert result.verdict == "agree"
    run = result.theory
    gained = mechanical_energy(run)[-1] - mechanical_energy(run)[0]
    net = time_integral(run, (run.efforts * run.speeds).sum(axis=1) - run.channels["drag_power"][:, 0])
    by_wind = outside_work(run)["wind_work"][-1]
    assert abs(by_wind) > 0.05
    assert gained == pytest.approx(net + by_wind, abs=1e-3)


LIMITED = '<limit lower="{}" upper="9" effort="{}" velocity="100"/>'


@pytest.mark.parametrize(
    ("limit", "events"), [("", []), (LIMITED.format(-0.01, 1000), ["limit"]), (LIMITED.format(-9, 12), ["saturation"])]
)
def test_every_step_obeys_the_equations_also_at_a_stop_or_with_a_weak_drive(shop, engine, limit, events):
    drive = SINE | ({"drive": "torque", "amplitude": [-400]} if events == ["limit"] else {"omega": 9.0})
    settings = {"world.wind": [0.5, 0.2, -0.3], "duration": 0.06, "controller": drive}
    run = lw.simulate(shop.load(chain(shop, limit), OPEN_WATER | TUMBLING | settings))
    assert [event.kind for event in run.events] == events
    lines = {line.name: line for line in law_lines(run)}
    assert float(re.search(r"all but (\S+) is the error of the time step", lines["dynamics"].reason)[1]) < 1e-9
    assert lines["energy"].verdict == lines["momentum"].verdict == "pass"


def test_the_audit_balances_the_impulse_of_a_body_that_the_munk_moment_turns(shop):
    """Its momentum is not along its velocity, so its moment about the centre of mass changes without any torque."""
    run = lw.simulate(shop.load([lopsided(shop)], SPACE | {"start.velocity": [1, 1, 0], "duration": 0.3}))
    assert {line.name: line.value for line in law_lines(run)}["momentum"] < 2e-3


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("added_mass", {"mass": (4.0, 18.0, 11.0), "inertia": (0.5, 2.0, 5.0)}, "the added mass of link 'a'"),
        ("buoyancy", {"volume": 0.006}, "the buoyancy of link 'b' is that of 6 kg, where 5 kg is described"),
    ],
)
def test_the_audit_names_a_wrong_added_mass_or_buoyancy(shop, kind, change, cause):
    scenario = shop.load(chain(shop), OPEN_WATER | TUMBLING | {"world.wind": [0.5, 0.2, -0.3], "duration": 0.06})
    wrong = next(each for each in scenario.robot.tags if each.tag == kind)
    tags = tuple(each.model_copy(update=change) if each is wrong else each for each in scenario.robot.tags)
    run = lw.simulate(replace(scenario, engine_robot=replace(scenario.robot, tags=tags)))
    reason = {line.name: line.reason for line in law_lines(run)}["dynamics"]
    assert re.search(f"s: {cause}[^(]* accounts for 100% of it", reason), reason


def crate(shop, displaced):
    link = shop.link("body", 2.0, (0.02, 0.03, 0.04), shape='<box size="0.4 0.4 0.1"/>')
    return [link, tag("added_mass", mass=(20, 20, 20)), tag("buoyancy", volume=displaced, density=1)]


def test_a_crate_slides_on_the_sea_bed_with_the_friction_of_its_weight_in_water(shop, engine):
    settings = {"start.velocity": [0.3, 0.4, 0], "start.rpy": [0, 0, 1], "links.body.friction": 0.5, "duration": 0.05}
    run = lw.simulate(shop.load(crate(shop, 0.5), settings))
    assert 0.5 - np.linalg.norm(run.velocity[-1]) == pytest.approx(0.05 * 0.5 * 1.5 * G / 22, rel=2e-3)


def test_a_collision_shares_the_fluids_momentum_too(shop, engine):
    ball = {"name": "ball", "sphere": 0.04, "mass": 11, "xyz": [0.25, 0, 0]}
    settings = {"world.objects": [ball], "start.velocity": [1, 0, 0], "duration": 0.03}
    run = lw.simulate(shop.load(crate(shop, 0.0), SPACE | settings))
    assert run.velocity[-1, 0] == pytest.approx(22 / 33, abs=1e-4)


def test_a_step_whose_fluid_force_is_not_found_is_reported(shop, monkeypatch):
    monkeypatch.setattr("linkwright.sim.fluid._MAX_CORRECTIONS", 1)
    (event,) = lw.simulate(shop.load(crate(shop, 0.5), OPEN_WATER | {"duration": 0.1})).events
    assert (event.kind, event.name) == ("violated", "<added_mass>")
    assert "no force of <added_mass> that matched" in str(event)


def test_a_bounce_is_refused(shop):
    with pytest.raises(lw.InputError, match="restitution together with <added_mass>"):
        lw.simulate(shop.load(crate(shop, 0.5), {"world.restitution": 0.5}))


@pytest.mark.parametrize(("displaced", "events"), [(1.9, ["fall"]), (2.0, [])])
def test_a_robot_that_floats_does_not_fall_by_turning_over(shop, displaced, events):
    start = {"start.xyz": [0, 0, 1], "start.angular_velocity": [30, 0, 0], "duration": 0.05}
    assert [event.kind for event in lw.simulate(shop.load(crate(shop, displaced), start)).events] == events


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "name", "duration"), [("pybullet", "two-link-snake-smooth", 0.3), ("mujoco", "four-bar", 0.1)]
)
def test_the_solvers_agree_on_wheels_and_loops_in_water(backend, name, duration):
    scenario = lw.load(name, {"duration": duration, "engine.backend": backend})
    links, ratios = [link for link in scenario.robot.links if link.mass], np.array([3, 10, 7])
    added = [AddedMass(link=link.name, xyz=tuple(link.com), mass=tuple(link.mass * ratios)) for link in links]
    robot = replace(scenario.robot, tags=(*scenario.robot.tags, *added))
    assert lw.check(replace(scenario, robot=robot, engine_robot=robot)).verdict == "agree"


class Keel(lw.ConstraintElement):
    def numeric(self, robot):
        return robot.link("body").velocity @ robot.link("body").rotation[:, 1]

    def symbolic(self, robot):
        return (robot.link("body").rotation.T @ robot.link("body").velocity)[1]


def test_a_users_constraint_holds_against_the_added_mass(shop):
    scenario = shop.load([lopsided(shop)], SPACE | TUMBLING | {"duration": 0.01, "elements": [{"kind": Keel}]})
    engine, theory = lw.simulate(scenario), lw.predict(scenario)
    # PyBullet's starting impulse lasts for 8e-9 s, in which the body tumbles on.
    assert_allclose(engine.angular_velocity[0], theory.angular_velocity[0], atol=2e-8)
    # The engine holds a constraint at the pose in which a step begins, so the first step's force lacks its turning.
    assert_allclose(engine.channels["constraint_force"][1:], theory.channels["constraint_force"][1:], rtol=5e-3)


def test_dynamics_and_linearize_have_the_added_mass_and_the_buoyancy(shop):
    """A submarine whose centre of buoyancy is 0.1 m above its centre of mass rolls and pitches about the latter."""
    parts = [shop.link("body", 2.0), tag("added_mass", mass=MASS, inertia=INERTIA)]
    scenario = shop.load([*parts, tag("buoyancy", volume=0.002, density=1000, xyz=(0, 0, 0.1))], OPEN_WATER)
    assert_allclose(lw.dynamics(scenario).mass_matrix(scenario.start), np.diag([*(2 + MASS), *(0.1 + INERTIA)]))
    frequencies = np.sort(np.linalg.eigvals(lw.linearize(scenario).A).imag)[-2:]
    assert_allclose(frequencies, np.sqrt(2 * G * 0.1 / (0.1 + INERTIA[[1, 0]])), rtol=1e-8)


@pytest.mark.parametrize("term", ["ForceLimits", "Equilibrium"])
def test_whole_body_terms_that_weigh_the_links_themselves_refuse_a_fluid(shop, term):
    from linkwright import wholebody

    scenario = shop.load(crate(shop, 0.5))
    body = wholebody.Body(scenario.robot, scenario.start)
    stance = wholebody.Stance(body, [wholebody.Contact("body")])
    with pytest.raises(lw.InputError, match=f"{term} does not model the <added_mass> of link 'body'"):
        getattr(wholebody, term)(stance)


def test_an_export_says_that_it_loses_both_tags(shop):
    losses = dict(export_mjcf(shop.load(crate(shop, 0.5))).losses)
    assert (losses["added mass"], losses["buoyancy"]) == (
        "1 <added_mass> on link 'body'",
        "1 <buoyancy> on link 'body'",
    )


def test_added_mass_in_a_wind_has_no_inertia_free_theory(shop):
    drag = tag("drag", law="linear", to=(1, 0, 0), along=1, across=2, **{"from": (0, 0, 0)})
    with pytest.raises(lw.TheoryError, match="<added_mass>"):
        lw.predict(shop.load([lopsided(shop), drag], SPACE | {"world.wind": [1, 0, 0], "theory.inertia": False}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tag("added_mass"), "either mass and inertia"),
        (tag("added_mass", mass=MASS, density=1), "either mass and inertia"),
        (tag("added_mass", ellipsoid=MASS), "either mass and inertia"),
        (tag("added_mass", mass=(1, -1, 1)), "mass: has a negative entry"),
        (tag("added_mass", mass=3), "mass"),
        (tag("added_mass", ellipsoid=(1, 1, 0), density=1), "some thickness"),
        (tag("added_mass", ellipsoid=(1e100,) * 3, density=1e100), "overflows"),
        (tag("buoyancy", volume=-1, density=1), "volume"),
    ],
)
def test_a_tag_without_meaning_is_refused(shop, text, cause):
    with pytest.raises(lw.InputError, match=cause):
        shop.load([shop.link("body"), text])
