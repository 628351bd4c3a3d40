"""The exported equations against formulas derived by hand, and against `reduce` at values that they never saw."""

import functools

import numpy as np
import pytest
import sympy as sp
from random_robots import random_chain

import linkwright as lw
from linkwright.analysis.equations import derivation
from linkwright.analysis.equations.exact_numbers import evaluate
from linkwright.core import limits
from linkwright.validation.two_link_snake import PAPER_SYMBOLS

derive = functools.partial(lw.equations, time_limit=None)

CART = """<robot name="cart" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="size" default="0.4"/>
  <xacro:arg name="reach" default="0.4"/>
  <xacro:arg name="offset" default="0"/>
  <xacro:arg name="behind" default="-0.2"/>
  <xacro:arg name="m" default="2"/>
  <xacro:arg name="k" default="3"/>
  <xacro:arg name="skew" default="0"/>
  <xacro:arg name="lean" default="0"/>
  <xacro:property name="m" value="$(arg m)"/>
  <link name="cart"><inertial><origin xyz="$(arg behind) $(arg offset) 0" rpy="0 0 0.3"/><mass value="${m}"/>
    <inertia ixx="${m / 30}" iyy="${m / 25}" izz="${m * $(arg size)**2 / 12 + 0.02}" ixy="0" ixz="0" iyz="0"/>
  </inertial></link>
  <link name="slider"><inertial><mass value="${m * pi / 7}"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="s" type="prismatic"><parent link="cart"/><child link="slider"/>
    <origin xyz="$(arg reach) 0 0" rpy="0 0 $(arg skew)"/><axis xyz="0 2 0"/><limit lower="-1" upper="1"/>
    <dynamics damping="0.25"/></joint>
  <joint name="post" type="fixed"><parent link="cart"/><child link="post"/><origin rpy="$(arg lean) 0 0"/></joint>
  <link name="post"/>
  <linkwright>
    <wheel link="post" xyz="0 0 0" radius="0.05" track="0.5"/>
    <caster link="cart" xyz="$(arg size) 0 0" radius="0.05"/>
    <spring joint="s" stiffness="$(arg k)" rest="0.1"/>
    <spring link="cart" xyz="0 0 0" to_link="slider" to_xyz="0.1 0 0" stiffness="2" rest="0.2" damping="0.5"/>
  </linkwright>
</robot>"""


def assert_same(got, expected):
    """Compare exactly, at rational values of the symbols and at angles whose sines and cosines are rational."""
    difference = sp.expand_trig(sp.Matrix(got) - sp.Matrix(expected))
    symbols = sorted(difference.free_symbols, key=str)
    point = {symbol: sp.Rational(sp.prime(index + 3), 17) for index, symbol in enumerate(symbols)}
    waves = {sp.sin(symbol): 2 * t / (1 + t**2) for symbol, t in point.items()}
    waves |= {sp.cos(symbol): (1 - t**2) / (1 + t**2) for symbol, t in point.items()}
    assert difference.xreplace(waves).xreplace(point).applyfunc(sp.cancel).is_zero_matrix


def assert_gives_the_numbers(derived, scenario, arguments=None):
    """Evaluate the public matrices with SymPy's own `lambdify`, for the scenario with other `arguments`."""
    arguments = arguments or {}
    scenario = lw.load(scenario, {f"parameters.{name}": value for name, value in arguments.items()})
    reduction = lw.reduce(scenario)
    state = derived.shape + derived.trailing, derived.speed, derived.acceleration, derived.momentum
    random = np.random.default_rng(8)
    r, speed, acceleration, p = numbers = [random.uniform(0.2, 1.2, len(part)) for part in state]
    values = derived.values | {derived.parameters[name]: value for name, value in arguments.items()}
    values |= dict(zip(sum(state, ()), np.concatenate(numbers), strict=True))
    if reduction.group == "SE(2)":
        values[derived.attitude[0]] = (
            scenario.settings.start.rpy[2] if "rpy" in scenario.settings.start.model_fields_set else 0
        )

    def at(matrix):
        return sp.lambdify(list(values), matrix, cse=True)(*values.values())

    def close(expected):
        return pytest.approx(expected, rel=1e-9, abs=1e-11 * np.abs(expected).max(initial=1))

    assert at(derived.connection) == close(reduction.connection(r))
    assert at(derived.metric) == close(reduction.metric(r))
    assert at(derived.efforts)[:, 0] == close(reduction.torque(r, speed, acceleration, p))
    velocity = -reduction.connection(r) @ speed
    if reduction.momenta:
        assert at(derived.gamma) == close(reduction.gamma(r))
        assert at(derived.directions) == close(reduction.directions(r))
        sigma = reduction.sigma(r)
        rate = speed @ sigma.rr @ speed / 2 + p @ sigma.pr @ speed + p @ sigma.pp @ p / 2
        assert at(derived.momentum_rate)[:, 0] == close(rate)
        velocity += reduction.gamma(r) @ p
    if derived.constraints.rows:
        assert at(derived.constraints) @ np.r_[velocity, speed] == pytest.approx(0, abs=1e-9 * np.abs(velocity).max())
        assert np.linalg.matrix_rank(at(derived.constraints)) == 3 - reduction.momenta
    if reduction.dependent:
        assert at(derived.dependent_speeds)[:, 0] == close(reduction.dependent_speeds(r, speed, p))


@pytest.fixture(scope="module")
def snake():
    return derive(lw.load("two-link-snake"), names=PAPER_SYMBOLS | {"rolling_damping": "c", "joint_damping": "d"})


def test_the_two_link_snake_is_the_one_derived_by_hand(snake):
    L, R, m_L, m_R, J_L, J_R, c, d, alpha, speed, p = sp.symbols("L R m_L m_R J_L J_R c d alpha alpha_dot p")
    sin, cos = sp.sin(alpha), sp.cos(alpha)
    # With the joint locked, link 1 rolls at k, link 2 at h, and both turn at sin α.
    k, h = (R + L * cos) / 2, (L + R * cos) / 2
    locked = m_L * k**2 + m_R * h**2 + (J_L + J_R) * sin**2
    assert snake.definitions[sp.Symbol("D")] == (
        m_L * (R + L * cos) ** 2 + m_R * (L + R * cos) ** 2 + sp.Mul(4, J_L + J_R, sin**2)
    )
    assert_same(snake.constraints, [[0, 1, 0, 0], [-sin, cos, k, R / 2]])
    assert_same(snake.directions, [k, 0, sin])
    assert_same(snake.gamma, [k / locked, 0, sin / locked])

    forward, turning = sp.symbols("forward turning")
    rolling = forward * cos + turning * sin * L / 2
    momentum = m_L * forward * k + m_R * rolling * h + (J_L * turning + J_R * (turning + speed)) * sin
    laws = [-forward * sin + turning * k + speed * R / 2, momentum - p]
    matrix, right = sp.linear_eq_to_matrix(laws, [forward, turning])
    solved = dict(zip((forward, turning), matrix.LUsolve(right), strict=True))
    velocity = sp.Matrix([forward, 0, turning]).xreplace(solved)
    assert_same(snake.connection, -velocity.diff(speed))
    spin = J_L * turning + J_R * (turning + speed)
    rate = speed * (spin * cos - (m_L * forward * L + m_R * rolling * R) * sin / 2)
    assert_same(snake.momentum_rate, [rate.xreplace(solved)])
    assert_same(snake.momentum_force, [(-c * (forward * k + rolling * h)).xreplace(solved)])
    energy = (m_L * forward**2 + m_R * rolling**2 + J_L * turning**2 + J_R * (turning + speed) ** 2).xreplace(solved)
    assert_same(snake.metric, [energy.xreplace({p: 0, speed: 1})])
    assert snake.bias[0].diff(d) == speed


def test_the_two_link_snake_gives_the_numbers_of_another_snake(snake):
    other = {"length1": 1.3, "length2": 0.4, "mass1": 30, "inertia2": 2, "rolling_damping": 0.7, "joint_damping": 0.2}
    assert_gives_the_numbers(snake, "two-link-snake", other)


def test_the_sleigh_has_chaplygins_equations():
    sleigh = derive(lw.load("chaplygin-sleigh"))
    m, inertia, a, p1, p2 = sp.symbols("mass inertia offset p_1 p_2")
    spin = p2 / (inertia + m * a**2)
    assert sleigh.momentum_rate == sp.Matrix([m * a * spin**2, -a * spin * p1])
    assert sleigh.connection.shape == (3, 0)
    assert list(sleigh.parameters) == ["mass", "inertia", "offset"]


def test_a_straight_purcell_swimmer_has_the_known_connection():
    swimmer = derive(lw.load("purcell-swimmer"), ["length", "across"])
    length, across = sp.symbols("length across")
    straight = dict.fromkeys(swimmer.shape, 0)
    # An end link's sideways drag is c·L²/2 at 7/6 of L from the middle, against 3·c·L and 9·c·L³/4 for the whole rod.
    turn = sp.Rational(7, 27)
    assert_same(swimmer.connection.xreplace(straight), [[0, 0], [length / 6, length / 6], [-turn, turn]])
    assert_same([swimmer.metric[0, 0].xreplace(straight)], [across * length**3 * 8 / 81])
    assert not swimmer.metric.atoms(sp.Float)
    assert "They take these to be positive: length." in swimmer.notes
    assert_gives_the_numbers(swimmer, "purcell-swimmer", {"length": 0.03, "across": 70})


def test_added_mass_keeps_its_pi():
    swimmer = derive(lw.load("ideal-fluid-swimmer"), [], dynamics=False)
    a, b = sp.Rational(1, 2), sp.Rational(1, 20)
    straight = swimmer.gamma.xreplace(dict.fromkeys(swimmer.shape, 0))
    assert_same([straight[0, 0]], [1 / (3 * sp.pi * (a * b + b**2))])
    with pytest.raises(lw.TheoryError, match="set dynamics=True"):
        _ = swimmer.metric


def test_arguments_that_are_zero_negative_or_equal_stay_apart(tmp_path):
    (tmp_path / "cart.xacro").write_text(CART)
    scenario = lw.load(
        tmp_path / "cart.xacro", {"loads": [{"link": "slider", "force": [1, 0.5, 0]}], "start.rpy": [0, 0, 2]}
    )
    cart = derive(scenario)
    assert list(cart.parameters) == ["size", "reach", "offset", "behind", "m", "k", "skew"]
    assert any(note.startswith("The argument 'lean' stays a number") for note in cart.notes)
    assert cart.momentum_force.has(cart.attitude[0])
    other = {"size": 0.6, "reach": -0.3, "offset": -0.1, "behind": 0.25, "m": 9, "k": 40, "skew": 2.0}
    assert_gives_the_numbers(cart, scenario, other)
    with pytest.raises(lw.InputError, match="'lean' cannot be a symbol, since at other values"):
        derive(scenario, ["lean"])


def test_a_scenarios_overrides_replace_an_argument_even_at_its_own_value():
    overrides = {"links.link1.mass": 0.0526, "links.link2.com": [0.3, 0.01, 0], "joints.alpha.damping": 0}
    scenario = lw.load("two-link-snake", overrides)
    snake = derive(scenario, ["mass1", "joint_damping"])
    assert "They do not depend on joint_damping." in snake.notes
    # The override scales the link's inertia, so the file's mass is left only in that.
    assert_gives_the_numbers(snake, scenario, {"mass1": 0.2})


def test_a_plain_urdf_gives_exact_numbers(shop):
    quarter = '<origin xyz="0.25 0 0" rpy="0 0 1.57079632679"/>'
    hinge = f'<joint name="q" type="continuous"><parent link="a"/><child link="b"/>{quarter}<axis xyz="0 0 1"/></joint>'
    links = [shop.link("a", 1.0, [1 / 12] * 3), shop.link("b", 1.0, [1 / 12] * 3, (0.5, 0, 0))]
    floating = derive(shop.load([*links, hinge], {"world.ground": False, "world.gravity": [0, 0, 0]}))
    # Two bodies of reduced mass 1/2, whose centres are 1/4 and 1/2 from the hinge, at an angle of q + π/2.
    coupling = -sp.sin(sp.Symbol("q")) / 16
    inner, outer = sp.Rational(1, 12) + sp.Rational(1, 32), sp.Rational(1, 12) + sp.Rational(1, 8)
    assert_same([floating.connection[2]], [(outer + coupling) / (inner + outer + 2 * coupling)])
    assert floating.parameters == {}


def test_a_spring_and_a_load_act_on_a_swimmer_without_inertia(shop):
    drag = '<linkwright><drag link="{}" law="linear" from="0 0 0" to="{} 0 0" along="{}" across="2"/></linkwright>'
    slide = shop.joint("s", "a", "b", "prismatic", axis=(1, 0, 0), extra='<limit lower="-1" upper="1"/>')
    spring = '<linkwright><spring joint="s" stiffness="5"/></linkwright>'
    parts = [shop.link("a"), shop.link("b"), slide, spring, drag.format("a", -1, 1), drag.format("b", 1, 3)]
    world = {"world.ground": False, "world.gravity": [0, 0, 0], "loads": [{"link": "b", "force": [2, 0, 0]}]}
    swimmer = derive(shop.load(parts, world))
    s, speed, theta = sp.symbols("s s_dot theta")
    assert swimmer.connection[0] == sp.Rational(3, 4)
    assert swimmer.drift[0] == sp.cos(theta) / 2
    assert_same(swimmer.efforts, [3 * speed / 4 + 5 * s - sp.cos(theta) / 2])


MODES = {"kind": "sine", "modes": [[1, 1], [1, -1]], "amplitude": [0.3, 0.3], "omega": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "overrides", "other"),
    [
        ("three-link-snake", {}, {"length": 3, "mass": 0.01}),
        ("snakeboard", {}, {"steer_degrees": -50, "mass": 1, "half_length": 2}),
        ("car-with-trailer", {}, {"wheelbase": 2, "hitch_offset": 0.4, "wheel_mass": 6, "radius": 0.3}),
        ("floating-snake", {"controller": MODES}, {"length": 0.2}),
        ("helical-swimmer", {}, {"across": 7}),
    ],
)
def test_other_kinds_of_robot_give_the_numbers(name, overrides, other):
    scenario = lw.load(name, overrides)
    assert_gives_the_numbers(derive(scenario, list(other)), scenario, other)


@pytest.mark.slow
def test_a_random_chain_gives_the_numbers(shop):
    scenario = random_chain(shop, np.random.default_rng(1), 2)
    chain = derive(scenario, dynamics=False)
    assert evaluate(chain.connection[2], {chain.shape[0]: 2.0}) == pytest.approx(
        lw.reduce(scenario).connection(2)[2, 0]
    )
    assert chain.notes[1].startswith("Their exact coefficients are long")


def test_equations_that_differ_from_the_numbers_are_refused(monkeypatch):
    solve = derivation._solve
    monkeypatch.setattr(
        derivation, "_solve", lambda a, b: solve(a, b) * a[0, 0].ring.convert(1 + sp.Rational(1, 10**6))
    )
    with pytest.raises(lw.TheoryError, match=r"differential-drive: the exact form of \w+ differs .* by [\d.]+e-0[67]"):
        derive(lw.load("differential-drive"), [])


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("sand-swimmer", {}, '<drag law="coulomb"> on link'),
        ("n-link-snake-scales", {}, "Coulomb friction of <foot>"),
        ("n-link-swimmer", {}, "5 shape variables pass the limit of 4"),
        ("n-link-swimmer", {"parameters.links": 14}, "13 moving joints pass the limit of 12"),
        ("pendulum", {}, "its base is fixed"),
    ],
)
def test_what_has_no_closed_form_is_refused_by_name(name, overrides, message):
    with pytest.raises(lw.TheoryError, match=message):
        lw.equations(lw.load(name, overrides))


def test_equations_that_are_too_long_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "EQUATION_TERMS", 5)
    with pytest.raises(lw.TheoryError, match="limit of 5 terms; keep fewer arguments"):
        derive(lw.load("differential-drive"), [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"symbols": "mass"}, "symbols: got 'mass'; give a list"),
        ({"symbols": ["mas"]}, "did you mean 'mass'"),
        ({"names": ["m"]}, "names: got"),
        ({"symbols": [], "names": {"weight": "m"}}, "unknown joint or symbolic argument 'weight'"),
        ({"symbols": [], "names": {"left": "a+b"}}, "'a\\+b' cannot stand for 'left'"),
        ({"symbols": [], "names": {"left": "q", "right": "q"}}, "a name of its own"),
        ({"time_limit": 0}, "time_limit: got 0"),
        ({"time_limit": float("nan")}, "time_limit: got nan"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(lw.InputError, match=message):
        derive(lw.load("differential-drive"), **arguments)
