"""The command line: parse, call the library, print. Commands import what they need, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from linkwright.cli import analyze, batch, describe, design, solve, view
from linkwright.cli.output import fail, print_json
from linkwright.cli.streams import tolerant_streams
from linkwright.core.errors import InputError, LinkwrightError

app = typer.Typer(
    help="Run a URDF in PyBullet and in its derived equations, and see to how many digits they agree.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"linkwright {version('linkwright')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


app.command("list")(describe.list_builtins)
for command in (
    *(describe.inspect, describe.new, solve.run, solve.check, analyze.analyze, analyze.compare),
    *(design.optimize, design.fit, batch.sweep, view.gui, view.render, solve.validate),
):
    app.command()(command)


@tolerant_streams()
def main() -> None:
    """Exit with 0 on success, 1 if a run failed or a check did not agree, and 2 for bad input."""
    try:
        app(prog_name="linkwright")
    except SystemExit as ended:
        if ended.code == 2 and "--json" in sys.argv:
            print_json({"error": "wrong arguments; standard error says which"})
        raise
    except LinkwrightError as error:
        fail(str(error), as_json="--json" in sys.argv)
        sys.exit(2 if isinstance(error, InputError) else 1)
