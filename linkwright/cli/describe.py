"""Commands that simulate nothing."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from linkwright.cli.options import Json, Sets, Source, scenario_of
from linkwright.cli.output import print_json, print_table
from linkwright.robots.catalogue import descriptions
from linkwright.robots.templates import copy_builtin


def list_builtins(as_json: Json = False) -> None:
    """Show the built-in scenarios."""
    if as_json:
        print_json({"scenarios": [{"name": name, "description": text} for name, text in descriptions().items()]})
    else:
        print_table(["", ""], descriptions().items())


def new(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="The folder to make, which also names the robot.")],
    builtin: Annotated[str, typer.Option("--from", metavar="BUILTIN", help="The scenario to copy.")] = "two-link-snake",
    as_json: Json = False,
) -> None:
    """Start a robot of your own from a built-in."""
    scenario, robot, *includes = map(str, copy_builtin(builtin, name))
    if as_json:
        return print_json({"scenario": scenario, "robot": robot, "includes": includes})
    print_table(["", ""], [("scenario", scenario), ("robot", robot), *(("includes", file) for file in includes)])
    print(f"\nEdit them, and then: linkwright run {shlex.quote(scenario)}")


def inspect(source: Source, sets: Sets = None, as_json: Json = False) -> None:
    """Describe a robot and its class of locomotion."""
    from linkwright.analysis.overview import overview

    facts = overview(scenario_of(source, sets))
    if as_json:
        return print_json(facts)
    tables = {name: facts.pop(name) for name in ("links", "joints", "tags")}
    del facts["notes"]  # they were printed on loading
    locomotion = facts.pop("locomotion")
    rows = [(name.replace("_", " "), value) for name, value in (facts | locomotion).items() if value not in ("", {})]
    print_table(["", ""], rows)
    for title, header, body in (
        ("link", ["mass"], [link.values() for link in tables["links"]]),
        ("joint", ["type", "parent", "child", "limits", "drive"], [joint.values() for joint in tables["joints"]]),
        ("tag", ["attributes"], [(tag.pop("tag"), tag) for tag in tables["tags"]]),
    ):
        if body:
            print()
            print_table([title, *header], map(list, body))
