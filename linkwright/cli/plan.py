"""The command `plan`, which finds a route to a pose around the world's objects."""

from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import (
    JsonOption,
    ScenarioArgument,
    SetOption,
    load_scenario,
    output_option,
    scenario_output,
)
from linkwright.cli.output import print_json, print_pairs, spinner
from linkwright.core.formatting import format_cell


def plan(
    source: ScenarioArgument,
    goal: Annotated[
        tuple[float, float, float],
        typer.Option(metavar="X Y HEADING", help="Where the root link is to stop, in m and rad."),
    ],
    tolerance: Annotated[
        float | None, typer.Option(metavar="M", help="How near counts as there; by default 5 % of the body's length.")
    ] = None,
    clearance: Annotated[
        float | None, typer.Option(metavar="M", help="The room to leave around objects; by default 10 % of it.")
    ] = None,
    order: Annotated[int, typer.Option(metavar="N", help="The number of harmonics of the gaits.")] = 3,
    max_excursion: Annotated[
        float, typer.Option(metavar="RAD", help="How far a joint without limits may swing from its mean.")
    ] = 2.5,
    out: Annotated[
        Path | None, output_option("ROUTE.toml", "Where to write the scenario; by default NAME-route.toml.")
    ] = None,
    report: Annotated[
        Path | None, output_option("REPORT.html", "Write a report on the route and the gaits.", "--report")
    ] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plan a route to a pose around obstacles, and confirm it in the engine."""
    from linkwright.analysis.planning.request import checked_request

    scenario = load_scenario(source, assignments)
    out = scenario_output(out, Path(f"{scenario.name}-route.toml"), source, "ROUTE.toml")
    with spinner(f"Planning for {scenario.name}") as show_detail:
        checked_request(scenario, goal, tolerance, clearance)  # before the search for gaits, which is slow
        family = lw.gait_family(
            scenario, order, max_excursion=max_excursion, progress=lambda angle: show_detail(f"gait at {angle:.2f} rad")
        )
        route = lw.plan(scenario, goal, family=family, tolerance=tolerance, clearance=clearance, progress=show_detail)
        route.scenario.save(out)
        summary = route.as_dict() | {"scenario": str(out)}
        if report:
            route.save(report)
            summary["report"] = str(report)
    if as_json:
        print_json(summary)
    else:
        del summary["family"]
        print_pairs([(name, format_cell(value, 4)) for name, value in summary.items() if value not in (None, [])])
    raise typer.Exit(not summary["confirmed"])
