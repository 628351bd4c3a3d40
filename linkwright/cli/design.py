"""Commands that search for a gait or for parameters."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import Json, Report, Sets, Source, checked_output, output, range_of, scenario_of
from linkwright.cli.output import print_json, print_table, print_values, status
from linkwright.core.formatting import cell, rounded


def optimize(
    source: Source,
    objective: Annotated[
        str, typer.Option(metavar="NAME", help="distance, efficiency, rotation or speed.")
    ] = "distance",
    order: Annotated[int, typer.Option(metavar="N", help="The number of harmonics.")] = 3,
    effort: Annotated[float | None, typer.Option(help="The most for the mean of Σ τ².")] = None,
    free: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LOW:HIGH", help="Vary a parameter, or omega, too.")
    ] = None,
    out: Annotated[
        Path | None, output("GAIT.toml", "Where to write the scenario; by default NAME-OBJECTIVE.toml.")
    ] = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Find the best gait, and confirm it in the engine."""
    scenario, ranges = scenario_of(source, sets), [range_of("--free", text) for text in free or ()]
    out = out or checked_output(Path(f"{scenario.name}-{objective}.toml"), "GAIT.toml")
    if out.suffix != ".toml" or (out.exists() and Path(source).exists() and out.samefile(source)):
        raise lw.InputError(f"--out {out}: give the name of a new scenario, such as GAIT.toml")
    with status(f"Optimising {scenario.name}") as say:
        best = lw.optimize(
            scenario,
            objective,
            order,
            effort=effort,
            free={name.removeprefix("parameters."): ends for name, ends in ranges},
            progress=lambda n, value: say(f"{value:.8g} at step {n}"),
        )
        best.scenario.save(out)
        say("confirming in the engine")
        figures = best.as_dict() | {"scenario": str(out)}
    if as_json:
        print_json(figures)
    else:
        print_table(["", ""], [(name, cell(value, 8)) for name, value in figures.items() if value not in ({}, [])])
    raise typer.Exit(not figures["confirmed"])


def fit(
    source: Source,
    data: Annotated[Path, typer.Argument(metavar="DATA.csv", help="Times, joint angles and poses; or a saved run.")],
    parameters: Annotated[
        list[str] | None,
        typer.Option("--parameter", metavar="NAME", help="Estimate this. With none, estimate the connection."),
    ] = None,
    out: Report = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Estimate parameters, or a connection, from measurements."""
    scenario, names = scenario_of(source, sets), [name.removeprefix("parameters.") for name in parameters or ()]
    with status(f"Fitting {scenario.name}") as say:
        result = lw.fit(scenario, data, names, progress=lambda runs: say(f"{runs} runs"))
        if out:
            result.save(out)
    for doubt in result.doubts:
        print(f"warning: {doubt}", file=sys.stderr)
    if as_json:
        return print_json(result.as_dict())
    found = {
        name: f"{value:.6g} ± {rounded(result.uncertainties[name], 2):g}" for name, value in result.parameters.items()
    }
    print_values(found | {"held_out": result.held_out} | ({"report": out} if out else {}))
