"""The command `optimize-motion`."""

import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import linkwright as lw
from linkwright.cli.options import (
    JsonOption,
    ScenarioArgument,
    SetOption,
    load_scenario,
    output_option,
    parse_overrides,
    parse_value,
    scenario_output,
)
from linkwright.cli.output import print_json, print_nested, spinner


def _pose_option(help: str, value: str = "POSITION") -> Any:
    return typer.Option(metavar=f"JOINT={value}", help=help)


def optimize_motion(
    source: ScenarioArgument,
    end: Annotated[list[str] | None, _pose_option("Where a joint ends; by default where the gait does.")] = None,
    start: Annotated[list[str] | None, _pose_option("Where a joint starts; by default as in the scenario.")] = None,
    start_speed: Annotated[list[str] | None, _pose_option("A joint's first speed; by default 0.", "SPEED")] = None,
    end_speed: Annotated[list[str] | None, _pose_option("A joint's last speed; by default 0.", "SPEED")] = None,
    periodic: Annotated[
        bool, typer.Option("--periodic", help="Start and end at the same speed, the cheapest.")
    ] = False,
    reach: Annotated[
        str | None, typer.Option(metavar="LINK=[X,Y,Z]", help="End with this link's origin at this world point.")
    ] = None,
    point: Annotated[str, typer.Option(metavar="[X,Y,Z]", help="Another point of that link, in its frame.")] = "",
    via: Annotated[list[str] | None, _pose_option("Where the first guess has a joint halfway.")] = None,
    lock: Annotated[list[str] | None, typer.Option(metavar="JOINT", help="Hold this joint still.")] = None,
    sole: Annotated[
        str, typer.Option(metavar="true|CORNERS", help="Keep the base flat on its own sole, or on [[x,y,z],...].")
    ] = "false",
    friction: Annotated[
        float | None, typer.Option(help="The coefficient under the sole; by default the scenario's.")
    ] = None,
    braking: Annotated[str, typer.Option(metavar="KIND", help="paid, free or recovered.")] = "paid",
    efficiency: Annotated[float, typer.Option(help="The drives' efficiency, from 0 to 1.")] = 0.7,
    reserve: Annotated[float, typer.Option(help="The share of each limit to leave unused.")] = 0.01,
    intervals: Annotated[int, typer.Option(metavar="N", help="The number of pieces of the spline.")] = 20,
    degree: Annotated[int, typer.Option(metavar="3|5", help="The spline's degree.")] = 3,
    out: Annotated[
        Path | None, output_option("MOTION.toml", "Where to write the scenario; by default NAME-motion.toml.")
    ] = None,
    report: Annotated[Path | None, output_option("REPORT.html", "Write a self-contained report.", "--report")] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find a fixed-base robot's motion of least energy between two poses."""
    scenario = load_scenario(source, assignments)
    out = scenario_output(out, Path(f"{scenario.name}-motion.toml"), source, "MOTION.toml")
    if point and not reach:
        raise lw.InputError("--point: belongs to the link of --reach; give that too")
    target = None
    if reach:
        ((link, position),) = parse_overrides([reach], "--reach", "'hand=[0.4, 0, 0.5]'").items()
        target = {"link": link, "target": position, "xyz": parse_value(point or "[0, 0, 0]")}
    with spinner(f"Optimising {scenario.name}") as show_detail:
        motion = lw.optimize_motion(
            scenario,
            parse_overrides(end, "--end", "elbow=0.5") or None,
            start=parse_overrides(start, "--start", "elbow=0.5"),
            start_speeds=parse_overrides(start_speed, "--start-speed", "elbow=0.5"),
            end_speeds=parse_overrides(end_speed, "--end-speed", "elbow=0.5"),
            periodic=periodic,
            reach=target,
            via=parse_overrides(via, "--via", "elbow=0.5"),
            locked=lock or (),
            sole=parse_value(sole),
            friction=friction,
            braking=cast(Any, braking),  # `optimize_motion` refuses an unknown one, and lists the others
            efficiency=efficiency,
            reserve=reserve,
            intervals=intervals,
            degree=cast(Any, degree),
            progress=lambda iterations, energy: show_detail(f"{energy:.5g} J after {iterations} iterations"),
        )
        motion.scenario.save(out)
        show_detail("confirming in the engine")
        summary = motion.as_dict() | {"scenario": str(out)}
        if report:
            motion.save(report)
    if summary["warning"]:
        print(f"warning: {summary['warning']}", file=sys.stderr)
    if as_json:
        print_json(summary)
    else:
        print_nested(
            {name: value for name, value in summary.items() if value not in ({}, [], None) and name != "warning"}
        )
        print("The optimum is local: a quite different motion may take less. --via starts the search elsewhere.")
    raise typer.Exit(not summary["confirmed"])
