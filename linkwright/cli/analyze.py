"""Commands that look into a robot's motion."""

from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import Json, Sets, SolverChoice, SolverOption, Subject, output, subject_of
from linkwright.cli.output import print_json, print_values, status


def analyze(
    source: Subject,
    solver: SolverOption = SolverChoice.engine,
    out: Annotated[Path, output("REPORT.html", "Where to write the report.")] = Path("analysis.html"),
    runs: Annotated[float, typer.Option(help="Size the battery for this many such runs.")] = 1000,
    efficiency: Annotated[float, typer.Option(help="Of the drives, from 0 to 1.")] = 0.7,
    plane: Annotated[str, typer.Option(metavar="JOINT,JOINT", help="Draw the geometry over these two joints.")] = "",
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Report on a robot's motion, forces, energy and geometry."""
    subject = subject_of(source, sets)
    with status("Analysing"):
        result = lw.analyze(
            solver.solve(subject),
            runs=runs,
            efficiency=efficiency,
            plane=[name.strip() for name in plane.split(",") if name],
        )
    _publish(result, out, as_json)


def compare(
    sources: Annotated[list[str], typer.Argument(metavar="SCENARIO|RUN.npz...", help="Scenarios or saved runs.")],
    solver: SolverOption = SolverChoice.engine,
    out: Annotated[Path, output("REPORT.html", "Where to write the report.")] = Path("comparison.html"),
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Put several runs in one table and one plot."""
    subjects = {source: subject_of(source, sets) for source in sources}
    with status("Comparing"):
        result = lw.compare({label: solver.solve(subject) for label, subject in subjects.items()})
    _publish(result, out, as_json)


def _publish(result: "lw.Analysis", out: Path, as_json: bool) -> None:
    with status("Drawing"):
        result.save(out)
    if as_json:
        return print_json(result.values)
    print_values(
        {topic: {k: v for k, v in values.items() if k != "equations"} for topic, values in result.values.items()}
    )
    print(f"The report is in {out}.")
