"""Commands that run the solvers."""

from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import Json, Report, Sets, SolverChoice, SolverOption, Source, output, scenario_of
from linkwright.cli.output import bar, print_json, print_table, status
from linkwright.core.formatting import rounded

_SHOWN = 8  # of the quantities of a cross-check


def run(
    source: Source,
    solver: SolverOption = SolverChoice.engine,
    out: Annotated[Path | None, output("RUN.npz|.csv", "Save the run, or a table of its motion.")] = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Run one simulation."""
    scenario = scenario_of(source, sets)
    try:
        with status(f"Running {scenario.name}"):
            result = solver.solve(scenario)
    except lw.SimulationError as error:
        if out and error.partial:
            error.partial.save(out)
            raise lw.SimulationError(f"{error}. The run up to then is in {out}") from None
        raise
    except KeyboardInterrupt as interrupt:
        if not (partial := getattr(interrupt, "partial", None)):
            raise lw.SimulationError("interrupted before the run began") from None
        if out:
            partial.save(out)
        kept = f"the run up to then is in {out}" if out else "give --out to keep such a run"
        raise lw.SimulationError(f"interrupted at t = {partial.time[-1]:.6g} s; {kept}") from None
    if out:
        result.save(out)
    print_run(result, out, as_json)


def print_run(run: "lw.Trajectory", out: Path | None, as_json: bool) -> None:
    if as_json:
        facts = {"scenario": run.scenario.name, "solver": run.solver, "time": float(run.time[-1]), "final": run.final}
        return print_json(facts | {"events": [vars(event) for event in run.events], "notes": run.scenario.notes})
    print(f"{run.scenario.name} after {run.time[-1]:g} s in the {run.solver}")
    rows = [(name, value) for name, value in run.final.items() if value]
    print_table(["", ""], [*rows, *(("event", event) for event in run.events), *([("saved", out)] if out else [])])


def check(source: Source, out: Report = None, sets: Sets = None, as_json: Json = False) -> None:
    """Compare the engine with the theory."""
    scenario = scenario_of(source, sets)
    with status(f"Checking {scenario.name}"):
        result = lw.check(scenario)
        if out:
            result.save(out)
    if as_json:
        print_json(result.as_dict())
    else:
        levels = ([rounded(value) for value in vars(level).values()] for level in result.levels)
        print_table(["step (s)", "raw error", "extrapolated error"], levels)
        print()
        if result.quantities:
            ranked = sorted(result.quantities, key=lambda quantity: -quantity.error / quantity.allowed)
            lines = (
                [each.name, each.unit, *map(rounded, (each.size, each.error, each.allowed))] for each in ranked[:_SHOWN]
            )
            print_table(["quantity", "unit", "size", "error", "allowed"], lines)
            if len(ranked) > _SHOWN:
                print(f"and {len(ranked) - _SHOWN} more that are closer")
            print()
        rows = [("order", rounded(result.order)), ("verdict", result.verdict), ("reason", result.reason)]
        print_table(["", ""], [*rows, *([("report", out)] if out else [])])
    raise typer.Exit(result.verdict != "agree")


def validate(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Built-in scenarios; all by default.")
    ] = None,
    out: Annotated[Path, output("REPORT.html", "The report to write.")] = Path("validation.html"),
    as_json: Json = False,
) -> None:
    """Reproduce every known answer."""
    from linkwright.validation import run
    from linkwright.validation.findings import summary
    from linkwright.validation.report import save_validation

    with bar("Validating") as progress:
        findings = run.validate(names or (), progress)
    save_validation(findings, names or (), out)
    rows = [row for found in findings for row in found.rows]
    if as_json:
        defaults = {found.name: found.misses._asdict() for found in findings if found.misses}
        print_json({"rows": [vars(row) for row in rows], "defaults": defaults})
    else:
        lines = ((row.scenario, row.claim, row.expected, row.got, row.status) for row in rows)
        print_table(["scenario", "claim", "expected", "obtained", "status"], lines)
        print(f"\n{summary(rows)}. The report is in {out}.")
    raise typer.Exit(any(row.status == "fail" for row in rows))
