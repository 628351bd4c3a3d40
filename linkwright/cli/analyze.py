"""The commands `analyze` and `compare`, which write reports on runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import (
    JsonOption,
    ScenarioOrRunArgument,
    SetOption,
    SolverChoice,
    SolverOption,
    load_scenario_or_run,
    output_option,
)
from linkwright.cli.output import print_json, print_nested, spinner
from linkwright.cli.preload import preload


def analyze(
    source: ScenarioOrRunArgument,
    solver: SolverOption = SolverChoice.engine,
    out: Annotated[Path, output_option("REPORT.html", "Where to write the report.")] = Path("analysis.html"),
    runs: Annotated[float, typer.Option(help="Size the battery for this many such runs.")] = 1000,
    efficiency: Annotated[float, typer.Option(help="The drives' efficiency, from 0 to 1.")] = 0.7,
    plane: Annotated[str, typer.Option(metavar="JOINT,JOINT", help="Draw the geometry over two joints or modes.")] = "",
    equations: Annotated[bool, typer.Option("--equations", help="Typeset the exact equations too.")] = False,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report on a robot's motion, forces, energy and geometry."""
    preload("load", "analyze")
    scenario_or_run = load_scenario_or_run(source, assignments)
    with spinner("Analysing"):
        result = lw.analyze(
            solver.solve(scenario_or_run),
            runs=runs,
            efficiency=efficiency,
            plane=[name.strip() for name in plane.split(",") if name],
            equations=equations,
        )
    _save_and_print(result, out, as_json)


def compare(
    sources: Annotated[list[str], typer.Argument(metavar="SCENARIO|RUN.npz...", help="Scenarios or saved runs.")],
    solver: SolverOption = SolverChoice.engine,
    out: Annotated[Path, output_option("REPORT.html", "Where to write the report.")] = Path("comparison.html"),
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put several runs in one table and one plot."""
    loaded = {source: load_scenario_or_run(source, assignments) for source in sources}
    with spinner("Comparing"):
        result = lw.compare({source: solver.solve(loaded[source]) for source in loaded})
    _save_and_print(result, out, as_json)


def _save_and_print(result: "lw.Analysis", out: Path, as_json: bool) -> None:
    with spinner("Drawing"):
        result.save(out)
    for topic in ("base", "steady"):
        if warning := result.values.get(topic, {}).get("warning"):
            print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print_json(result.values)
        return
    without_prose = {
        topic: {name: value for name, value in values.items() if name not in ("equations", "warning", "multipliers")}
        for topic, values in result.values.items()
    }
    print_nested(without_prose)
    if (fall := result.values.get("motion", {}).get("fall")) is not None:
        print(f"The robot fell at t = {fall:.4g} s. These values include the time after that.")
    print(f"The report is in {out}.")
