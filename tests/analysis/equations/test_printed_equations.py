"""The text, the LaTeX and the MathML each say what the expressions do; the command; and the time limit."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sympy as sp
from sympy.parsing.sympy_parser import implicit_multiplication, parse_expr, standard_transformations

import linkwright as lw
from linkwright.analysis.equations import symbolic_equations
from linkwright.analysis.equations.exact_numbers import evaluate
from linkwright.analysis.equations.layout import Layout
from linkwright.core.child_process import ChildProcess
from linkwright.reports.mathematics import as_latex, as_mathml, as_text, latex_lines
from linkwright.validation.two_link_snake import ERRATA

a, b, q, v = sp.symbols("a b q v")
LONG = sum((k - 9) * a**k * b ** (20 - k) for k in range(21))


def read_latex(text):
    """Turn the LaTeX of one-letter symbols back into Python."""
    text = re.sub(r"\\(begin|end)\{align\*\}|\\\\\s*&\\quad \{\}|&", " ", text).replace("[", "(").replace("]", ")")
    text = re.sub(r"\\(sin|cos|log)(\^\{\d+\})? (\w)\b", r"\\\1\2 (\3)", text)
    text = re.sub(r"\\(sin|cos)(\^\{\d+\}) (\([^()]*\))", r"\\\1\3\2", text)
    text = text.replace(r"\frac{", "(").replace("}{", ")/(").replace("^", "**")
    return text.replace("\\", "").replace("{", "(").replace("}", ")").replace("\n", " ")


def read_mathml(node):
    parts = [read_mathml(child) for child in node]
    if node.tag in ("mi", "mn", "mo"):
        return node.text.translate(str.maketrans({"−": "-", "[": "(", "]": ")", "π": "pi"}))
    forms = {"mfrac": "({})/({})", "msup": "{}**{}", "msqrt": "sqrt({})", "mspace": "*"}
    text = forms[node.tag].format(*parts) if node.tag in forms else "".join(parts)
    text = re.sub(r"(sin|cos|log)(\*\*\d)?\*(\w)\b", r"\1\2(\3)", text)
    return re.sub(r"(sin|cos)(\*\*\d)(\([^()]*\))", r"\1\3\2", text)


@pytest.mark.parametrize(
    "expression",
    [
        -(a + b) / 2,
        (a / 2 + b / 2) ** 3 + q / (a / 3 - b / 3) + a ** sp.Rational(1, 3),
        (b - a) * (-a - 2 * b) ** 3 / (3 * (sp.cos(q) - 1)),
        a / (a + b) ** 2 * v - v**2 / 4 - 1 / a,
        sp.sin(q) ** 2 * sp.cos(2 * q - a) ** 2 * v - sp.sin(q) * (a * (a + b) - 1) * v**2,
        sp.pi * sp.sqrt(3) * a / (7 * sp.sqrt(a + b) ** 3),
        -LONG * sp.cos(q) * v / (12 * b) + LONG**2,
    ],
)
def test_each_form_reads_back_as_the_expression(expression):
    formula = Layout([v], [a]).formula(expression)
    mathml = read_mathml(ElementTree.fromstring(f"<p>{as_mathml(formula).replace('<wbr>', '')}</p>"))
    point = {a: 0.7, b: 1.1, q: 0.4, v: 1.9}
    for text in (as_text(formula), read_latex(as_latex(formula)), read_latex(latex_lines([formula])), mathml):
        read = parse_expr(text, transformations=(*standard_transformations, implicit_multiplication))
        assert float(read.subs(point)) == pytest.approx(evaluate(expression, point), rel=1e-12), text


def test_a_long_equation_takes_several_lines_and_a_sine_takes_only_its_angle():
    layout = Layout([v], [])
    assert latex_lines([layout.equation(v, LONG / 3)]).count(r"\\") >= 2
    assert as_mathml(layout.formula(LONG)).count("<wbr>") == 19
    assert as_latex(layout.formula(sp.sin(q) * v)) == r"\sin (q) v"
    assert as_text(layout.formula(sp.cos(2 * q + sp.pi * a / 90))) == "cos(pi*a/90 + 2*q)"


def test_a_users_names_stay_text_and_clash_with_nothing(shop, tmp_path):
    names = ["<b>50% & $x_{1}\\ 腰", "p", "p-"]
    quoted = [name.replace("&", "&amp;").replace("<", "&lt;") for name in names]
    parts = [shop.link("base")]
    for index, name in enumerate(quoted):
        parts += [shop.link(f"rotor{index}"), shop.joint(name, "base", f"rotor{index}")]
    derived = lw.equations(
        shop.load(
            [
                *parts,
                shop.tag("wheel", "base", (0.5, 0, 0), track=0.3),
                shop.tag("wheel", "base", (-0.5, 0, 0), track=0.3, yaw=0.5),
            ]
        ),
        time_limit=None,
    )
    assert [each.name for each in derived.shape + derived.momentum] == ["b_50_x_1", "p", "p_", "p__"]
    assert derived.as_dict()["symbols"]["p__"].startswith("what the text calls p,")
    derived.save(tmp_path / "out.tex")
    derived.save(tmp_path / "out.html")
    latex, html = ((tmp_path / name).read_text() for name in ("out.tex", "out.html"))
    assert latex.isascii()
    assert "is the joint `p'," in latex
    assert r"\textless{}b\textgreater{}50\% \& \$x\_\{1\}\textbackslash{} (U+8170)" in latex
    assert "&lt;b&gt;50% &amp; $x_{1}\\ 腰" in html
    assert "<math" in html
    assert not re.search("<script|<b>|https?:", html)
    assert derived.latex("Mtilde_1_2").startswith("\\begin{align*}\n\\tilde{M}_{1,2} &= ")
    with pytest.raises(lw.InputError, match="unknown quantity 'M'"):
        derived.latex("M")


def test_the_page_of_the_two_link_snake_shows_what_its_command_prints(command):
    page = (Path(__file__).parents[3] / "docs/mechanisms/two-link-snake.md").read_text()
    words = shlex.split(re.search(r"linkwright equations.*?\n```", page, re.S)[0][:-3].replace("\\\n", ""))
    status, out, _ = command(*words[1:], "--json")
    assert status == 0
    shown = re.findall(r"```math\n\\begin\{aligned\}\n(.*?)\n\\end\{aligned\}", page, re.S)
    lines = [" ".join(line.split()) for block in shown for line in block.replace("\\\\\n&\\quad {}", "").split("\\\\")]
    printed = [each["latex"] for each in json.loads(out)["equations"] if each["section"] != "Reduced dynamics"]
    assert [line.replace("&=", "=") for line in lines] == printed
    for _, in_the_paper, _ in ERRATA:
        assert in_the_paper in page


def test_the_analysis_typesets_the_equations_if_asked(command, tmp_path):
    report = tmp_path / "report.html"
    words = ["--equations", "--set", "duration=0.05", "--out", str(report), "--json"]
    status, _, err = command("analyze", "pendulum", *words)
    assert status == 1
    assert "fixed" in err
    assert not report.exists()
    status, out, _ = command("analyze", "chaplygin-sleigh", *words)
    assert status == 0
    assert json.loads(out)["equations"]["difference"] < 1e-12
    section = report.read_text().partition('<h2 id="Equations">')[2]
    assert '<mi class="word">offset</mi>' in section
    assert "Momentum equation." in section


def test_the_time_limit_ends_the_work(monkeypatch):
    children = []

    def start(handler):
        children.append(ChildProcess(handler))
        return children[-1]

    monkeypatch.setattr(symbolic_equations, "ChildProcess", start)
    with pytest.raises(lw.TheoryError, match=r"time limit of 0.2 s; raise that \(time_limit, or --time-limit\)"):
        lw.equations(lw.load("satellite"), [], time_limit=0.2)
    assert children[0]._process.poll() is not None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.toml", "--out", "equations.pdf"], "--out equations.pdf: give the name of a file that ends in .tex"),
        (["snakeboard", "--name", "mass"], "--name mass: has no value"),
        (["snakeboard", "--time-limit", "-1"], "time_limit: got -1.0"),
        (["snakeboard", "--symbols", "mass,size"], "unknown numeric xacro argument 'size'"),
    ],
)
def test_the_command_names_bad_input(command, arguments, message):
    status, _, err = command("equations", *arguments)
    assert status == 2
    assert message in err
