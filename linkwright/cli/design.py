"""The commands `optimize` and `fit`, which search for a gait or for parameters."""

import sys
from pathlib import Path
from typing import Annotated, Any, cast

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
    parse_value,
    scenario_output,
)
from linkwright.cli.output import print_json, print_nested, print_pairs, print_table, print_warnings, spinner
from linkwright.core.formatting import format_cell, rounded


def optimize(
    source: ScenarioArgument,
    objective: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="attitude, distance, efficiency, rotation, sideways or speed; with --steady, also cost_of_transport.",
        ),
    ] = "distance",
    order: Annotated[int, typer.Option(metavar="N", help="The number of harmonics.")] = 3,
    effort: Annotated[float | None, typer.Option(help="An upper limit on the mean of Σ τ².")] = None,
    free: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LOW:HIGH", help="Vary a parameter, or omega, too.")
    ] = None,
    starts: Annotated[int, typer.Option(metavar="N", help="Search from N gaits: its own, and screened ones.")] = 1,
    attitude: Annotated[
        tuple[float, float, float] | None,
        typer.Option(
            metavar="ROLL PITCH YAW", help="What the objective 'attitude' reaches, in rad; by default upright."
        ),
    ] = None,
    steady: Annotated[bool, typer.Option("--steady", help="Optimise the cycle that the robot settles into.")] = False,
    direction: Annotated[
        float | None, typer.Option(metavar="RAD", help="With --steady, move at this angle from the starting heading.")
    ] = None,
    min_speed: Annotated[float | None, typer.Option(metavar="M/S", help="With --steady, the least speed.")] = None,
    pareto: Annotated[
        int | None, typer.Option(metavar="N", help="With --steady, find N gaits that trade speed against cost.")
    ] = None,
    report: Annotated[Path | None, output_option("REPORT.html", "With --steady, write a report.", "--report")] = None,
    out: Annotated[
        Path | None, output_option("GAIT.toml", "Where to write the scenario; by default NAME-OBJECTIVE.toml.")
    ] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the best gait, and confirm it in the engine."""
    scenario = load_scenario(source, assignments)
    ranges = {
        name.removeprefix("parameters."): ends for name, ends in (parse_range("--free", text) for text in free or ())
    }
    if (pareto is not None or report) and not steady:
        raise lw.InputError("--pareto and --report are for steady gaits; add --steady")
    if pareto is not None and (objective != "distance" or min_speed is not None or starts != 1 or attitude):
        raise lw.InputError(
            "--pareto: sets its own objectives and speeds; leave out --objective, --min-speed, --starts and --attitude"
        )
    label = objective if pareto is None else "pareto"
    out = scenario_output(out, Path(f"{scenario.name}-{label}.toml"), source, "GAIT.toml")
    with spinner(f"Optimising {scenario.name}") as show_detail:
        common: dict[str, Any] = {
            "order": order,
            "effort": effort,
            "free": ranges,
            "direction": direction,
            "progress": lambda step, value: show_detail(f"{value:.8g} at step {step}"),
        }
        if pareto is None:
            common |= {"starts": starts, "attitude": attitude, "steady": steady, "min_speed": min_speed}
            result = lw.optimize(scenario, cast(Any, objective), **common)  # it refuses an unknown objective
            files = {out: result.scenario}
        else:
            result = lw.pareto_front(scenario, pareto, **common)
            paths = (out.with_stem(f"{out.stem}-{number + 1}") for number in range(len(result.optima)))
            paths = (scenario_output(None, path, source, "GAIT.toml") for path in paths)
            files = dict(zip(paths, (optimum.scenario for optimum in result.optima), strict=True))
        for path, gait in files.items():
            gait.save(path)
        show_detail("confirming in the engine")
        summary = result.as_dict()
        for entry, path in zip(summary.get("points", [summary]), files, strict=True):
            entry["scenario"] = str(path)
        if report:
            result.save(report)
    print_warnings(scenario.name, summary["warnings"])
    if as_json:
        print_json(summary)
    elif pareto is None:
        _print_optimum(summary, with_starts=starts > 1)
    else:
        _print_front(summary["points"])
    raise typer.Exit(not summary["confirmed"])


def _print_front(points: list[dict[str, Any]]) -> None:
    columns = ("speed", "cost_of_transport", "effort")
    rows = [
        [*(point["steady"][key] for key in columns), *point["free"].values(), point["confirmed"], point["scenario"]]
        for point in points
    ]
    print_table([*columns, *points[0]["free"], "confirmed", "scenario"], rows)
    for point in points:
        if not point["confirmed"]:
            print(f"{point['scenario']}: {point['reason']}")


def _print_optimum(summary: dict[str, Any], with_starts: bool) -> None:
    shown = {
        name: value for name, value in summary.items() if name not in ("candidates", "starts", "warnings", "steady")
    }
    if cycle := summary.get("steady"):
        shown |= {
            f"steady {name}": cycle[name] for name in ("speed", "cost_of_transport", "effort", "largest_multiplier")
        }
    print_pairs([(name, format_cell(value, 8)) for name, value in shown.items() if value not in ({}, [])])
    if with_starts:
        starts, candidates = summary["starts"], summary["candidates"]
        print(f"\nSearched from the scenario's gait, and from {len(starts) - 1} of {candidates} screened gaits:")
        rows = [[number or "own", start["objective"], start["outcome"]] for number, start in enumerate(starts)]
        print_table(["start", "objective", "outcome"], rows)


def fit(
    source: ScenarioArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA.csv", help="Times, joint angles and poses; or a saved run.")],
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            metavar="NAME",
            help="Estimate this xacro argument, or a key such as links.NAME.mass. With none, estimate the connection.",
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="NAME=SOURCE",
            help="The column of a joint, as in 'knee=angle 2 (deg)'; or a link's markers, with their places on it.",
        ),
    ] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Frames per second, if the file lacks it.")] = None,
    scale: Annotated[float | None, typer.Option(metavar="M", help="Metres per pixel.")] = None,
    up: Annotated[str | None, typer.Option(metavar="AXIS", help="The file's upward axis; z, or y for Motive.")] = None,
    min_likelihood: Annotated[float, typer.Option(metavar="P", help="A less likely marker counts as lost.")] = 0.6,
    out: ReportOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate parameters, or a connection, from measurements."""
    scenario = load_scenario(source, assignments)
    names = [name.removeprefix("parameters.") for name in parameters or ()]
    with spinner(f"Fitting {scenario.name}") as show_detail:
        result = lw.fit(
            scenario,
            data,
            names,
            columns=_parse_columns(columns or []),
            rate=rate,
            scale=scale,
            up=cast(Any, up),  # `fit` refuses an unknown one, and lists the others
            min_likelihood=min_likelihood,
            progress=lambda runs: show_detail(f"{runs} runs"),
        )
        if out:
            result.save(out)
    for note in result.notes:
        print(f"note: {data}: {note}", file=sys.stderr)
    for warning in result.doubts:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print_json(result.as_dict())
        return
    summary: dict[str, object] = {
        name: f"{value:.6g} ± {rounded(result.uncertainties[name], 2):g}" for name, value in result.parameters.items()
    }
    summary["held_out"] = result.held_out
    summary["samples"] = ", ".join(f"{count} {kind}" for kind, count in result.samples.items())
    if out:
        summary["report"] = out
    print_nested(summary)


def _parse_columns(assignments: list[str]) -> dict[str, Any]:
    """Read the NAME=SOURCE of each `--column`. A source is a column's name, or a TOML table of markers."""
    columns: dict[str, Any] = {}
    for assignment in assignments:
        name, _, source = (part.strip() for part in assignment.partition("="))
        if not source:
            raise lw.InputError(f"--column {assignment}: has no source; write it like --column 'knee=angle 2 (deg)'")
        if name in columns:
            raise lw.InputError(f"--column {name}: is given twice; give it once, with all of a link's markers")
        try:
            columns[name] = parse_value(source) if source.startswith("{") else source
        except lw.InputError as error:
            example = f'{name}={{tail=[-0.1,0,0], "left eye"=[0.1,0,0]}}'
            raise lw.InputError(f"--column {assignment}: is not a TOML table; write it like '{example}'") from error
    return columns
