"""The command `export`, which writes a scenario for other tools."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from linkwright.cli.options import JsonOption, ScenarioArgument, SetOption, load_scenario
from linkwright.cli.output import print_json, print_pairs, spinner


class FormatChoice(StrEnum):
    """The values of `--format`."""

    mjcf = "mjcf"
    urdf = "urdf"


def export(
    source: ScenarioArgument,
    out: Annotated[
        Path, typer.Option(metavar="FILE.xml|FILE.urdf|DIR", help="The file to write, or a folder for both formats.")
    ] = Path(),
    only: Annotated[FormatChoice | None, typer.Option("--format", help="Write only this format.")] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write MJCF and plain URDF, and say what they lose."""
    from linkwright.export.files import export_files

    scenario = load_scenario(source, assignments)
    with spinner(f"Exporting {scenario.name}"):
        written = export_files(scenario, out, only.value if only else None)
    if as_json:
        files = [
            {"path": str(file.path), "format": file.format, "losses": [loss._asdict() for loss in file.losses]}
            for file in written
        ]
        print_json({"scenario": scenario.name, "files": files, "notes": scenario.notes})
        return
    for number, file in enumerate(written):
        if number:
            print()
        print(f"Wrote {file.path} ({file.format.upper()}), which loses{':' if file.losses else ' nothing.'}")
        if file.losses:
            print_pairs(file.losses)
