"""The public names are documented and typed, and a type checker finds the mistakes in a user's script."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from collections import Counter
from functools import cached_property
from pathlib import Path

import pytest

import linkwright as lw
from linkwright import gym, wholebody

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(module, name) for module in (lw, wholebody, gym) for name in module.__all__}

RIGHT = """
import numpy as np
import linkwright as lw
from linkwright import wholebody as wb
from linkwright.gym import Env

scenario: lw.Scenario = lw.load("pendulum", {"duration": 1})
run: lw.Trajectory = lw.simulate(scenario)
event: lw.Event = run.events[0]
quantity: lw.ComparedQuantity = lw.check(scenario).quantities[0]
sigma: lw.Sigma = lw.reduce(scenario).sigma([0.1])
print(lw.reduce(scenario).connection([0.1]).shape, run.point("bob", [0, 0, 1]))
lw.sweep(scenario, "out", vary={"duration": np.linspace(1, 2, 3)}, solver="theory")
lw.fit(scenario, "a.csv", columns={"time": "stamp", "bob": {"tip": [0, 0, -1]}}, up="y").samples["lost"]
with lw.Simulator(scenario) as simulator:
    simulator.step(-simulator.state.speeds)
    simulator.push("bob", [1, 0, 0], xyz=(0, 0, -1))
    simulator.restore(simulator.snapshot())
step: wb.WholeBodyStep = wb.solve(wb.Body(scenario.robot, scenario.start), [wb.Posture([0.0])], period=0.02)
Env(scenario, action="position").step(np.zeros(1))
"""
WRONG = """
lw.simulat(3)
lw.simulate(3)
lw.simulate(senario=scenario)
lw.sweep(scenario, "out", varry={})
lw.sweep(scenario, "out", solver="engin")
lw.optimize(scenario, objective="distanse")
lw.fit(scenario, "a.csv", up="w")
lw.analyze(run, effciency=0.5)
lw.render(run, "a.gif", fsp=10)
lw.reduce(scenario).connection(shap=[0.1])
lw.Simulator(scenario).push("bob", [1, 0, 0], point=[0, 0, 0])
run.positons
lw.check(scenario).verdict == "agreed"
lw.SimulationError().partial.xyz
wb.Reach("tip", [0, 0, 0], wieght=1)
Env(scenario, action="torqe")
"""


@pytest.mark.slow
def test_a_type_checker_rejects_each_wrong_line_and_nothing_else(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(RIGHT + WRONG.lstrip())
    example = ROOT / "examples/magnetic_swimmer/magnetic_torque.py"
    words = [sys.executable, "-m", "mypy", "--strict-equality", script, example]
    output = subprocess.run(words, cwd=ROOT, capture_output=True, text=True).stdout
    first = RIGHT.count("\n") + 1
    rejected = {(Path(file).name, int(line)) for file, line in re.findall(r"(?m)^(.*?):(\d+): error", output)}
    assert rejected == {("script.py", first + number) for number in range(WRONG.count("\n") - 1)}, output


def own_classes(kind):
    return [each for each in kind.__mro__ if each.__module__.startswith("linkwright")]


def functions_of(thing):
    """By name: a function itself, or the public methods and properties of a class, inherited ones included."""
    if not inspect.isclass(thing):
        return {thing.__name__: thing}
    members = {name: member for each in reversed(own_classes(thing)) for name, member in vars(each).items()}
    functions = {}
    for name, member in members.items():
        member = member.fget if isinstance(member, property) else member
        member = member.func if isinstance(member, cached_property) else member
        if inspect.isfunction(member) and not name.startswith(("_", "model_")):
            functions[name] = member
    return functions


def undocumented_fields(kind):
    for each in own_classes(kind):
        body = ast.parse(textwrap.dedent(inspect.getsource(each))).body[0].body
        for statement, following in zip(body, [*body[1:], None], strict=True):
            is_public = isinstance(statement, ast.AnnAssign) and not statement.target.id.startswith("_")
            if is_public and not isinstance(following, ast.Expr):
                yield statement.target.id


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_documents_its_members_and_arguments(name):
    thing = PUBLIC[name]
    assert vars(thing).get("__doc__") or thing.__doc__
    missing = list(undocumented_fields(thing)) if inspect.isclass(thing) else []
    for member, function in functions_of(thing).items():
        text = function.__doc__ or ""
        missing += [] if text else [member]
        for base in own_classes(thing)[1:] if inspect.isclass(thing) else []:  # an override need not repeat them
            text += getattr(base, member, None).__doc__ or ""
        for argument in inspect.signature(function).parameters.values():
            if argument.kind is argument.VAR_KEYWORD or argument.name not in text + " self":
                missing.append(f"{member}({argument.name})")
    assert not missing


def test_the_classes_that_public_functions_return_are_exported():
    classes = set(re.findall(r"(?m)^class (\w+)", all_source()))
    functions = [function for thing in PUBLIC.values() for function in functions_of(thing).values()]
    returned = {word for each in functions for word in re.findall(r"\w+", str(each.__annotations__.get("return")))}
    assert returned & classes <= PUBLIC.keys() | {"Plant", "Support", "Joint"}  # of members that say they are internal


def all_source():
    return "\n".join(path.read_text() for path in (ROOT / "linkwright").rglob("*.py"))


def test_one_name_stands_for_one_class():
    assert Counter(re.findall(r"(?m)^class (\w+)", all_source())).most_common(1)[0][1] == 1
