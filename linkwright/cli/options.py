"""Arguments and options that several commands share, and the parsing of their values."""

from __future__ import annotations

import re
import sys
import tomllib
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import linkwright as lw
from linkwright.core.errors import InputError
from linkwright.core.files import require_writable

_INPUT_SUFFIXES = (".toml", ".urdf", ".xacro", ".py", ".csv", ".npz")
_BARE_DECIMAL_POINT = re.compile(r"\s*[-+]?(\.\d+|\d+\.)\s*")  # such as .5 or 2., which TOML refuses
TOML_OPENERS = "[{\"'"
"""The characters that start a TOML list, table or string."""

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A built-in name, a TOML scenario, or a robot file.")
]
ScenarioOrRunArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO|RUN.npz", help="A scenario to run, or a saved run.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a scenario key with a TOML value.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


class SolverChoice(StrEnum):
    """The values of `--solver`."""

    engine = "engine"
    theory = "theory"

    def solve(self, scenario_or_run: lw.Scenario | lw.Trajectory) -> lw.Trajectory:
        """Run a scenario with this solver. A finished run is returned as it is."""
        if isinstance(scenario_or_run, lw.Trajectory):
            return scenario_or_run
        return lw.simulate(scenario_or_run) if self == "engine" else lw.predict(scenario_or_run)


SolverOption = Annotated[SolverChoice, typer.Option(help="The scenario's engine.backend, or the derived equations.")]


def output_option(metavar: str, help: str, flag: str = "--out") -> Any:
    """Return a Typer option that names a file to write, and that is checked before any work is done."""

    def check(path: Path | None) -> Path | None:
        return checked_output(path, metavar, flag) if path else None

    return typer.Option(metavar=metavar, help=help, callback=check)


def checked_output(path: Path, example: str, flag: str = "--out") -> Path:
    """Return the path if a file like `example` can be written there without replacing one of another kind."""
    try:
        require_writable(path)
    except InputError as error:
        raise InputError(f"{flag} {error}") from None
    if path.is_dir():
        raise InputError(f"{flag} {path}: is a folder; give a file name such as {example}")
    is_other_input = path.suffix in _INPUT_SUFFIXES and path.suffix not in example
    if path.exists() and (is_other_input or not path.is_file()):
        raise InputError(f"{flag} {path}: would replace a file of another kind; give a name such as {example}")
    return path


def scenario_output(given: Path | None, default: Path, source: str, example: str, flag: str = "--out") -> Path:
    """Return where to write a new scenario. It must be a TOML file, and not the one that `source` names."""
    out = given or checked_output(default, example)
    replaces_source = out.exists() and Path(source).exists() and out.samefile(source)
    if out.suffix != ".toml" or replaces_source:
        raise InputError(f"{flag} {out}: give the name of a new scenario, such as {example}")
    return out


ReportOption = Annotated[Path | None, output_option("REPORT.html", "Write a self-contained report.")]


def parse_value(text: str) -> Any:
    """Read a TOML value. A bare word counts as a string, since the shell removes the quotes from one."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        if not text.strip() or text.lstrip()[0] in TOML_OPENERS:
            raise InputError(f"'{text}' is not a TOML value; write it like 0.5, [1, 2] or [\"name\"]") from error
        return float(text) if _BARE_DECIMAL_POINT.fullmatch(text) else text.strip()


def parse_range(flag: str, text: str) -> tuple[str, tuple[float, float]]:
    """Read NAME=LOW:HIGH as the name and its two bounds. `flag` is named in the error."""
    name, _, bounds = text.partition("=")
    values = [parse_value(bound) for bound in bounds.split(":") if bound.strip()]
    if len(values) != 2 or not all(isinstance(value, int | float) for value in values):
        raise InputError(f"{flag} {text}: has no range; write it like {flag} {name}=0.5:2")
    low, high = values
    return name.strip(), (low, high)


def parse_overrides(
    assignments: Sequence[str] | None, flag: str = "--set", example: str = "controller.omega=2"
) -> dict[str, Any]:
    """Read the KEY=VALUE of each `--set`, or of another `flag`."""
    assignments = assignments or []
    for assignment in assignments:
        if "=" not in assignment:
            raise InputError(f"{flag} {assignment}: has no value; write it like {flag} {example}")
    pairs = (assignment.split("=", 1) for assignment in assignments)
    return {key.strip(): parse_value(value) for key, value in pairs}


def print_notes(scenario: lw.Scenario) -> None:
    """Print the scenario's notes on standard error."""
    for note in scenario.notes:
        print(f"note: {scenario.name}: {note}", file=sys.stderr)


def load_scenario(source: str, assignments: Sequence[str] | None) -> lw.Scenario:
    """Load a scenario with the overrides of `--set`, and print its notes."""
    scenario = lw.load(source, parse_overrides(assignments))
    print_notes(scenario)
    return scenario


def load_scenario_or_run(source: str, assignments: Sequence[str] | None) -> lw.Scenario | lw.Trajectory:
    """Load a saved run if the name ends in `.npz`, and otherwise a scenario."""
    if not source.lower().endswith(".npz"):
        return load_scenario(source, assignments)
    if assignments:
        raise InputError(f"--set: {source} is a finished run; give its scenario to change anything")
    return lw.load_run(source)
