"""The command `audit`, which says how far a run can be trusted."""

from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import JsonOption, ReportOption, ScenarioOrRunArgument, SetOption, load_scenario_or_run
from linkwright.cli.output import print_json, print_pairs, print_table, spinner
from linkwright.core.limits import AUDIT_SECONDS


def audit(
    source: ScenarioOrRunArgument,
    out: ReportOption = None,
    time_limit: Annotated[
        float, typer.Option(metavar="S", help="Seconds of wall time, after which what is left is cut short.")
    ] = AUDIT_SECONDS,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test a run of the engine, and put error bars on its metrics."""
    scenario_or_run = load_scenario_or_run(source, assignments)
    with spinner(f"Auditing {source}"):
        result = lw.audit(scenario_or_run, time_limit)
        if out:
            result.save(out)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_audit(result, out)
    raise typer.Exit(result.verdict != "pass")


def _print_audit(result: "lw.Audit", out: Path | None) -> None:
    """Print each line, then each metric, and then the horizon and the verdict."""
    print_table(["test", "verdict", "finding"], [[line.name, line.verdict, line.reason] for line in result.lines])
    print()
    for metric in result.metrics.values():
        print(metric)
    print()
    horizon = "unknown" if result.horizon is None else f"{result.horizon:.3g} s of {result.run.time[-1]:.3g} s"
    pairs: list[tuple[str, object]] = [("horizon", horizon), ("verdict", result.verdict), ("reason", result.reason)]
    if out:
        pairs.append(("report", out))
    print_pairs(pairs)
