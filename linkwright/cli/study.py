"""Commands that look into a robot's motion."""

from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import Json, Sets, Solver, SolverOption, output, subject_of
from linkwright.cli.output import print_json, print_values, status


def analyze(
    source: Annotated[
        str,
        typer.Argument(metavar="SCENARIO|RUN.npz", help="A scenario to run, or a saved run, which keeps its solver."),
    ],
    solver: SolverOption = Solver.engine,
    out: Annotated[Path, output("REPORT.html", "Where to write the report.")] = Path("analysis.html"),
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Report on a robot's motion, forces, energy and geometry."""
    subject = subject_of(source, sets)
    with status("Analysing"):
        result = lw.analyze(solver.solve(subject) if isinstance(subject, lw.Scenario) else subject)
        result.save(out)
    if as_json:
        return print_json(result.values)
    print_values(result.values)
    print(f"The report is in {out}.")
