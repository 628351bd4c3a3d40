"""Which xacro arguments become symbols, and the exact values of a robot file's numbers."""

import math
from xml.etree import ElementTree

import pytest
import sympy as sp

import linkwright as lw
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
        ("${$(arg b)**2}", -(b**2), set()),  # xacro pastes in the minus sign, which Python applies last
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


def test_a_saved_run_has_numbers_only(tmp_path):
    inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    path = write(tmp_path, f'<link name="body"><inertial><mass value="$(arg a)"/>{inertia}</inertial></link>', a=2.5)
    keys = {"world.ground": False, "world.gravity": [0, 0, 0], "world.base": "free", "duration": 0.01}
    lw.predict(lw.load(path, keys)).save(tmp_path / "run.npz")
    derived = lw.equations(lw.load_run(tmp_path / "run.npz").scenario, time_limit=None)
    assert derived.gamma[0, 0] == sp.Rational(2, 5)
    assert "a saved run holds its robot expanded" in derived.notes[1]
