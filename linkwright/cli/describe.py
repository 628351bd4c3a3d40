"""The commands `list`, `new` and `inspect`, which simulate nothing."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from linkwright.cli.options import JsonOption, ScenarioArgument, SetOption, parse_overrides, print_notes
from linkwright.cli.output import print_json, print_pairs, print_table
from linkwright.robots.catalogue import descriptions
from linkwright.robots.templates import copy_builtin


def list_builtins(as_json: JsonOption = False) -> None:
    """Show the built-in scenarios."""
    if as_json:
        print_json({"scenarios": [{"name": name, "description": text} for name, text in descriptions().items()]})
    else:
        print_pairs(descriptions().items())


def new(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="The folder to make, which also names the robot.")],
    builtin: Annotated[str, typer.Option("--from", metavar="BUILTIN", help="The scenario to copy.")] = "two-link-snake",
    as_json: JsonOption = False,
) -> None:
    """Start a robot of your own from a built-in."""
    scenario, robot, *includes = map(str, copy_builtin(builtin, name))
    if as_json:
        print_json({"scenario": scenario, "robot": robot, "includes": includes})
        return
    print_pairs([("scenario", scenario), ("robot", robot), *(("includes", file) for file in includes)])
    print(f"\nEdit them, and then: linkwright run {shlex.quote(scenario)}")


def inspect(source: ScenarioArgument, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Describe a robot and its class of locomotion."""
    from linkwright.analysis.overview import load_to_inspect, overview

    scenario = load_to_inspect(source, parse_overrides(assignments))
    print_notes(scenario)
    description = overview(scenario)
    if as_json:
        print_json(description)
        return
    links = [list(link.values()) for link in description.pop("links")]
    joints = [list(joint.values()) for joint in description.pop("joints")]
    tags = [[tag.pop("tag"), tag] for tag in description.pop("tags")]
    del description["notes"]  # they were printed on loading
    description |= description.pop("locomotion")
    print_pairs((name.replace("_", " "), value) for name, value in description.items() if value not in ("", {}))
    for header, rows in (
        (["link", "mass"], links),
        (["joint", "type", "parent", "child", "limits", "drive"], joints),
        (["tag", "attributes"], tags),
    ):
        if rows:
            print()
            print_table(header, rows)
