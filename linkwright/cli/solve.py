"""The commands `run`, `check` and `validate`, which run the solvers."""

from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import (
    JsonOption,
    ReportOption,
    ScenarioArgument,
    SetOption,
    SolverChoice,
    SolverOption,
    load_scenario,
    output_option,
)
from linkwright.cli.output import print_json, print_pairs, print_table, progress_bar, spinner
from linkwright.cli.preload import preload
from linkwright.core.formatting import rounded

_MAX_PRINTED_QUANTITIES = 8


def run(
    source: ScenarioArgument,
    solver: SolverOption = SolverChoice.engine,
    out: Annotated[Path | None, output_option("RUN.npz|.csv", "Save the run, or a table of its motion.")] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run one simulation."""
    preload("load", "simulate" if solver == "engine" else "predict")
    scenario = load_scenario(source, assignments)
    try:
        with spinner(f"Running {scenario.name}"):
            result = solver.solve(scenario)
    except lw.SimulationError as error:
        if out and error.partial:
            error.partial.save(out)
            raise lw.SimulationError(f"{error}. The run up to then is in {out}") from None
        raise
    except KeyboardInterrupt as interrupt:
        partial = getattr(interrupt, "partial", None)
        if not partial:
            raise lw.SimulationError("interrupted before the run began") from None
        if out:
            partial.save(out)
        advice = f"the run up to then is in {out}" if out else "give --out to keep such a run"
        raise lw.SimulationError(f"interrupted at t = {partial.time[-1]:.6g} s; {advice}") from None
    if out:
        result.save(out)
    print_run(result, out, as_json)
    raise typer.Exit(_lost_its_balance(result))


def _lost_its_balance(run: "lw.Trajectory") -> bool:
    """Return whether the robot tipped or fell under a controller whose job is to keep it on its feet."""
    if not run.events:
        return False
    from linkwright.controllers.wholebody.config import TIPPED, WholeBodyConfig

    is_balanced = isinstance(run.scenario.drive.source, WholeBodyConfig)
    return is_balanced and any(event.kind == "fall" or event.name == TIPPED for event in run.events)


def print_run(run: "lw.Trajectory", out: Path | None, as_json: bool) -> None:
    """Print a run's final pose and its events. `out` is where it was saved, if anywhere."""
    if as_json:
        from linkwright.trajectory.events import event_as_json

        print_json(
            {
                "scenario": run.scenario.name,
                "solver": run.solver,
                "backend": run.scenario.settings.engine.backend if run.solver == "engine" else None,
                "time": float(run.time[-1]),
                "final": run.final,
                "events": [event_as_json(event) for event in run.events],
                "notes": run.scenario.notes,
            }
        )
        return
    print(f"{run.scenario.name} after {run.time[-1]:g} s in the {run.solver}{_engine_remark(run)}")
    pairs: list[tuple[str, object]] = [(name, value) for name, value in run.final.items() if value]
    pairs += [("event", event) for event in run.events]
    if out:
        pairs.append(("saved", out))
    print_pairs(pairs)


def _engine_remark(run: "lw.Trajectory") -> str:
    """Return the name of the engine in brackets, or nothing for a run of the theory."""
    return f" ({run.scenario.settings.engine.name})" if run.solver == "engine" else ""


def check(
    source: ScenarioArgument, out: ReportOption = None, assignments: SetOption = None, as_json: JsonOption = False
) -> None:
    """Compare the engine with the theory."""
    scenario = load_scenario(source, assignments)
    with spinner(f"Checking {scenario.name}"):
        result = lw.check(scenario)
        if out:
            result.save(out)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_check(result, out)
    raise typer.Exit(result.verdict != "agree")


def _print_check(result: "lw.Check", out: Path | None) -> None:
    """Print the error at each time step, the quantities that are nearest to failing, and the verdict."""
    levels = [[rounded(level.step), rounded(level.raw), rounded(level.extrapolated)] for level in result.levels]
    print_table(["step (s)", "raw error", "extrapolated error"], levels)
    print()
    if result.quantities:
        worst_first = sorted(result.quantities, key=lambda quantity: -quantity.error / quantity.allowed)
        rows = [
            [quantity.name, quantity.unit, rounded(quantity.size), rounded(quantity.error), rounded(quantity.allowed)]
            for quantity in worst_first[:_MAX_PRINTED_QUANTITIES]
        ]
        print_table(["quantity", "unit", "size", "error", "allowed"], rows)
        if len(worst_first) > len(rows):
            print(f"and {len(worst_first) - len(rows)} more that are closer")
        print()
    pairs: list[tuple[str, object]] = [
        ("engine", result.scenario.settings.engine.name),
        ("order", rounded(result.order)),
        ("verdict", result.verdict),
        ("reason", result.reason),
    ]
    if out:
        pairs.append(("report", out))
    print_pairs(pairs)


def validate(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Built-in scenarios; all by default.")
    ] = None,
    out: Annotated[Path, output_option("REPORT.html", "The report to write.")] = Path("validation.html"),
    as_json: JsonOption = False,
) -> None:
    """Reproduce every known answer."""
    from linkwright.validation import run
    from linkwright.validation.report import save_validation_report
    from linkwright.validation.results import summarize

    with progress_bar("Validating") as progress:
        results = run.validate(names or (), progress)
    save_validation_report(results, names or (), out)
    rows = [row for result in results for row in result.rows]
    if as_json:
        defaults = {result.name: result.final_errors._asdict() for result in results if result.final_errors}
        checks = {
            result.name: {backend: outcome._asdict() for backend, outcome in result.checks.items()}
            for result in results
            if result.checks
        }
        print_json({"rows": [vars(row) for row in rows], "defaults": defaults, "checks": checks})
    else:
        table = [(row.scenario, row.claim, row.expected, row.got, row.status) for row in rows]
        print_table(["scenario", "claim", "expected", "obtained", "status"], table)
        print(f"\n{summarize(rows)}. The report is in {out}.")
    raise typer.Exit(any(row.status == "fail" for row in rows))
