"""Arguments that several commands share."""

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

_INPUTS = (".toml", ".urdf", ".xacro", ".py", ".csv", ".npz")

Source = Annotated[str, typer.Argument(metavar="SCENARIO", help="A built-in name, a TOML scenario, or a robot file.")]
Subject = Annotated[str, typer.Argument(metavar="SCENARIO|RUN.npz", help="A scenario to run, or a saved run.")]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a scenario key with a TOML value.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


class SolverChoice(StrEnum):
    engine = "engine"
    theory = "theory"

    def solve(self, subject: lw.Scenario | lw.Trajectory) -> lw.Trajectory:
        if isinstance(subject, lw.Trajectory):
            return subject
        return lw.simulate(subject) if self == "engine" else lw.predict(subject)


SolverOption = Annotated[SolverChoice, typer.Option(help="PyBullet, or the derived equations.")]


def output(metavar: str, help: str, flag: str = "--out") -> Any:
    """An option that names a file to write, checked before any work is done."""

    def checked(path: Path | None) -> Path | None:
        return checked_output(path, metavar, flag) if path else None

    return typer.Option(metavar=metavar, help=help, callback=checked)


def checked_output(path: Path, example: str, flag: str = "--out") -> Path:
    """The path, if a file like `example` can be written there without destroying something of another kind."""
    try:
        require_writable(path)
    except InputError as error:
        raise InputError(f"{flag} {error}") from None
    if path.is_dir():
        raise InputError(f"{flag} {path}: is a folder; give a file name such as {example}")
    is_other_input = path.suffix in _INPUTS and path.suffix not in example
    if path.exists() and (is_other_input or not path.is_file()):
        raise InputError(f"{flag} {path}: would replace a file of another kind; give a name such as {example}")
    return path


Report = Annotated[Path | None, output("REPORT.html", "Write a self-contained report.")]


def toml_value(text: str) -> Any:
    """A bare word is a string, since the shell takes the quotes off one."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        if text.lstrip()[:1] in "[{\"'":
            raise InputError(f"'{text}' is not a TOML value; write it like 0.5, [1, 2] or [\"name\"]") from error
        return float(text) if re.fullmatch(r"\s*[-+]?(\.\d+|\d+\.)\s*", text) else text.strip()


def range_of(flag: str, text: str) -> tuple[str, Any]:
    name, _, ends = text.partition("=")
    values = [toml_value(end) for end in ends.split(":") if end.strip()]
    if len(values) != 2 or not all(isinstance(value, int | float) for value in values):
        raise InputError(f"{flag} {text}: has no range; write it like {flag} {name}=0.5:2")
    return name.strip(), values


def overrides(sets: Sequence[str] | None) -> dict[str, Any]:
    for item in sets or ():
        if "=" not in item:
            raise InputError(f"--set {item}: has no value; write it like --set controller.omega=2")
    return {key.strip(): toml_value(value) for key, value in (item.split("=", 1) for item in sets or ())}


def scenario_of(source: str, sets: Sequence[str] | None) -> lw.Scenario:
    return with_notes(lw.load(source, overrides(sets)))


def with_notes(scenario: lw.Scenario) -> lw.Scenario:
    for note in scenario.notes:
        print(f"note: {scenario.name}: {note}", file=sys.stderr)
    return scenario


def subject_of(source: str, sets: Sequence[str] | None) -> lw.Scenario | lw.Trajectory:
    """A saved run, or else a scenario."""
    if not source.lower().endswith(".npz"):
        return scenario_of(source, sets)
    if sets:
        raise InputError(f"--set: {source} is a finished run; give its scenario to change anything")
    return lw.load_run(source)
