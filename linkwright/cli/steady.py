"""The command `steady`, which finds the periodic motion that a gait settles into."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import linkwright as lw
from linkwright.cli.options import (
    JsonOption,
    ReportOption,
    ScenarioArgument,
    SetOption,
    load_scenario,
    output_option,
    parse_range,
    scenario_output,
)
from linkwright.cli.output import print_json, print_pairs, print_table, print_warnings, spinner
from linkwright.core.formatting import format_cell


def steady(
    source: ScenarioArgument,
    vary: Annotated[
        str | None,
        typer.Option(metavar="KEY=FIRST:LAST", help="Follow the gait as a key changes, and mark bifurcations."),
    ] = None,
    points: Annotated[int | None, typer.Option(metavar="N", help="With --vary, the least number of values.")] = None,
    cycles: Annotated[int, typer.Option(metavar="N", help="How many of the gait's periods the motion takes.")] = 1,
    period: Annotated[float | None, typer.Option(metavar="S", help="The period, if the controller has none.")] = None,
    settle: Annotated[int, typer.Option(metavar="N", help="The most cycles to integrate from the start.")] = 300,
    save_start: Annotated[
        Path | None, output_option("SCENARIO.toml", "Write the scenario that starts on the cycle.", "--save-start")
    ] = None,
    out: ReportOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the periodic motion, with its displacement, cost and stability."""
    scenario = load_scenario(source, assignments)
    if points is not None and not vary:
        raise lw.InputError("--points: is for a branch; add --vary KEY=FIRST:LAST")
    if vary and save_start:
        raise lw.InputError("--save-start: is for one gait, and --vary gives many; set the key with --set instead")
    save_start = save_start and scenario_output(save_start, save_start, source, "SCENARIO.toml", "--save-start")
    with spinner(f"Finding the steady gait of {scenario.name}") as show_detail:
        result: lw.SteadyGait | lw.SteadyBranch
        if vary:
            key, ends = parse_range("--vary", vary)
            result = lw.steady_branch(
                scenario,
                key,
                *ends,
                **({} if points is None else {"points": points}),
                period=period,
                cycles=cycles,
                settle=settle,
                progress=lambda value: show_detail(f"{key} = {value:.6g}"),
            )
        else:
            result = lw.steady(scenario, period=period, cycles=cycles, settle=settle)
            if save_start:
                result.scenario.save(save_start)
        if out:
            result.save(out)
    summary = result.as_dict()
    print_warnings(scenario.name, result.warnings)
    if as_json:
        print_json(summary)
    else:
        (_print_branch if vary else _print_gait)(summary)
    raise typer.Exit(bool(summary.get("stopped")))


def _print_gait(summary: dict[str, Any]) -> None:
    shown = {
        name: value for name, value in summary.items() if name not in ("events", "warnings", "iterations", "is_reached")
    }
    shown["displacement"] = [round(entry, 12) + 0.0 for entry in summary["displacement"]]
    shown["multipliers"] = ", ".join(_complex_text(*pair) for pair in summary["multipliers"]) or "none"
    print_pairs((name, format_cell(value, 8)) for name, value in shown.items())


def _complex_text(real: float, imaginary: float) -> str:
    real, imaginary = (round(part, 10) + 0.0 for part in (real, imaginary))
    return f"{real:.6g}{imaginary:+.6g}i" if imaginary else f"{real:.6g}"


def _print_branch(summary: dict[str, Any]) -> None:
    marks = {each["index"]: each["kind"] for each in summary["bifurcations"]}
    columns = ("speed", "effort", "cost_of_transport", "largest_multiplier", "stability")
    rows = [
        [point["value"], *(point[column] for column in columns), marks.get(index, "")]
        for index, point in enumerate(summary["points"])
    ]
    print_table([summary["key"], *columns, "bifurcation"], rows)
