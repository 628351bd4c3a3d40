"""Which xacro arguments become symbols, and the exact values of a robot file's numbers."""

import math
import time
from xml.etree import ElementTree

import pytest
import sympy as sp

import linkwright as lw
from linkwright.analysis.equations.arguments import choose_arguments
from linkwright.analysis.equations.exact_numbers import exact
from linkwright.analysis.equations.traced_xacro import Trace
from linkwright.robots.reading.expand import expand

a, b = sp.symbols("a b")


def write(tmp_path, body, **arguments):
    declared = "".join(f'<xacro:arg name="{name}" default="{value}"/>' for name, value in arguments.items())
    path = tmp_path / "robot.xacro"
    path.write_text(f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{declared}{body}</robot>')
    return path


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (0.162, sp.Rational(81, 500)),
        (0.1 + 0.2, sp.Rational(3, 10)),
        (1 / 12, sp.Rational(1, 12)),
        (0.0833, sp.Rational(833, 10000)),
        (-math.pi / 6, -sp.pi / 6),
        (1.57079632679, sp.pi / 2),
        (1.5708, sp.Rational(3927, 2500)),
        (3e-20, sp.Rational(3, 10**20)),
        (0.7390851332151607, sp.Rational(7390851332151607, 10**16)),
    ],
)
def test_a_number_stands_for_its_simplest_exact_value(number, expected):
    assert exact(number) == expected


@pytest.mark.parametrize(
    ("text", "expected", "deciding"),
    [
        ("${$(arg a) * b**2 / 12}", a * b**2 / 12, set()),
        ("${$(arg b)**2}", -(b**2), {b}),  # xacro pastes in the minus sign, which Python applies last
        ("${($(arg b))**2}", b**2, set()),
        (
            "${hypot(b, 1) * math.cos(radians(30)) + 1 / 3}",
            sp.sqrt(3) * sp.sqrt(b**2 + 1) / 2 + sp.Rational(1, 3),
            set(),
        ),
        ("${float(xacro.arg('a')) * pi}", a * sp.pi, set()),
        ("${b if $(arg a) > 1 else 2 * b}", 2 * b, {a}),
        ("${1 if b > 0 else 2}", sp.Integer(2), {b}),
        ("${max(b, 1.5) * $(arg a)}", 3 * a / 2, {b}),
        ("${1.000001**10**7}", exact(1.000001**10**7), set()),
        ("${int(b)}", sp.Integer(-2), {b}),
        ("${[b, 1][0]}", b, {b}),
    ],
)
def test_a_formula_is_traced_and_a_jump_is_noticed(tmp_path, text, expected, deciding):
    path = write(tmp_path, f'<xacro:property name="b" value="$(arg b)"/><n value="{text}"/>', a=0, b=-2.5)
    trace = Trace()
    word = ElementTree.fromstring(trace.expand(path, {}, {a: 0.0, b: -2.5})).find("n").get("value")
    assert trace.formula(word) == expected
    plain = float(ElementTree.fromstring(expand(path, {})[0]).find("n").get("value"))
    assert float(trace.formula(word).subs({a: 0, b: -2.5})) == pytest.approx(plain) == pytest.approx(float(word))
    assert trace.deciding == deciding


def test_arguments_that_count_choose_or_have_no_formula_stay_numbers(tmp_path):
    body = """
      <link name="body">
        <inertial><mass value="${$(arg mass) / $(arg parts) + len(python.range($(arg count)))}"/>
          <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
        <visual><geometry><sphere radius="${max($(arg mass), 1)}"/></geometry></visual>
      </link>
      <xacro:if value="${$(arg parts) > 1}">
        <linkwright><added_mass link="body" ellipsoid="$(arg long) 0.1 0.1" density="1000"/></linkwright>
      </xacro:if>"""
    path = write(tmp_path, body, mass=3, parts=2, count=4, long=0.3, colour="red")
    scenario = lw.load(path, {"world.ground": False, "world.gravity": [0, 0, 0], "world.base": "free"})
    derived = lw.equations(scenario, time_limit=None)
    assert list(derived.parameters) == ["mass"]
    reasons = {note.split("'")[1]: note for note in derived.notes if "stays a number" in note}
    assert reasons.keys() == {"parts", "count", "long"}
    assert "no formula" in reasons["long"]
    heavier = lw.reduce(lw.load(scenario, {"parameters.mass": 50}))
    assert float(derived.gamma[0, 0].subs("mass", 50)) == pytest.approx(heavier.gamma([])[0, 0], rel=1e-12)
    with pytest.raises(lw.InputError, match="'parts' cannot be a symbol, since the file uses it in a condition"):
        lw.equations(scenario, ["mass", "parts"], time_limit=None)


def hinged(tmp_path, joint, **arguments):
    """Two floating links, with the hinge's <origin> and <axis> as given."""
    inertia = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    links = "".join(f'<link name="{name}"><inertial><origin xyz="1 0 0"/>{inertia}</inertial></link>' for name in "uv")
    hinge = f'<joint name="q" type="continuous"><parent link="u"/><child link="v"/>{joint}</joint>'
    keys = {"world.ground": False, "world.gravity": [0, 0, 0], "world.base": "free"}
    return lw.load(write(tmp_path, links + hinge, **arguments), keys)


@pytest.mark.parametrize(
    ("origin", "axis", "value", "reason"),
    [
        ('xyz="2 0 0"', "$(arg a)", -1, "only the sign of an axis"),
        ('xyz="2 0 0" rpy="0 0 $(arg a)"', "1", 1e-17, "within rounding"),
        ('xyz="2 $(arg a)e-3 0"', "1", 0, "no formula"),
        ('xyz="2.$(arg a) 0 0"', "1", 5, "the robot is refused"),
    ],
)
def test_an_argument_that_the_equations_would_not_show_is_named(tmp_path, origin, axis, value, reason):
    scenario = hinged(tmp_path, f'<origin {origin}/><axis xyz="0 0 {axis}"/>', a=value, unused=3)
    held = choose_arguments(scenario, lw.reduce(scenario), None, math.inf).held
    assert list(held) == ["a"]
    assert reason in held["a"]


def test_an_angle_in_a_quaternion_is_a_symbol(tmp_path):
    origin = '<origin xyz="2 0 0" quat_xyzw="0 0 ${sin($(arg a) / 2)} ${cos($(arg a) / 2)}"/>'
    derived = lw.equations(hinged(tmp_path, origin + '<axis xyz="0 0 1"/>', a=0), dynamics=False, time_limit=None)
    turned = lw.reduce(hinged(tmp_path, '<origin xyz="2 0 0" rpy="0 0 2"/><axis xyz="0 0 1"/>'))
    connection = [float(each) for each in derived.connection.subs({"a": 2, "q": 0.3})]
    assert connection == pytest.approx(turned.connection([0.3])[:, 0], rel=1e-12)


@pytest.mark.parametrize("symbols", [{a: 1.5}, {}])
def test_a_formula_that_doubles_at_every_step_is_rounded(tmp_path, symbols):
    steps = "".join(f'<xacro:property name="x{k + 1}" value="${{(x{k} + 2 / x{k}) / 2}}"/>' for k in range(9))
    path = write(tmp_path, f'<xacro:property name="x0" value="$(arg a)"/>{steps}<n value="${{x9}}"/>', a=1.5)
    trace = Trace()
    root = trace.formula(ElementTree.fromstring(trace.expand(path, {}, symbols)).find("n").get("value"))
    assert trace.deciding == set(symbols)
    assert root.q < 10**40
    assert float(root) == pytest.approx(math.sqrt(2), rel=1e-15)


def test_the_search_for_symbols_stops_at_the_deadline():
    scenario = lw.load("chaplygin-sleigh")
    with pytest.raises(TimeoutError):
        choose_arguments(scenario, lw.reduce(scenario), None, time.monotonic() - 1)


def test_a_saved_run_has_numbers_only(tmp_path):
    inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    path = write(tmp_path, f'<link name="body"><inertial><mass value="$(arg a)"/>{inertia}</inertial></link>', a=2.5)
    keys = {"world.ground": False, "world.gravity": [0, 0, 0], "world.base": "free", "duration": 0.01}
    lw.predict(lw.load(path, keys)).save(tmp_path / "run.npz")
    derived = lw.equations(lw.load_run(tmp_path / "run.npz").scenario, time_limit=None)
    assert derived.gamma[0, 0] == sp.Rational(2, 5)
    assert "a saved run holds its robot expanded" in derived.notes[1]
