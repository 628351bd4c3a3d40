"""The command line. Each command parses its arguments, calls the library and prints the result.

Commands import the numerical modules only when they run, so that `--help` is quick.
"""

import sys
from typing import Annotated

import typer

from linkwright.cli import (
    analyze,
    audit,
    batch,
    describe,
    design,
    equations,
    export,
    linearize,
    motion,
    plan,
    solve,
    steady,
    view,
)
from linkwright.cli.output import print_error, print_json
from linkwright.cli.streams import tolerant_streams
from linkwright.core.errors import InputError, LinkwrightError

app = typer.Typer(
    help="Run a URDF in PyBullet or MuJoCo and in its derived equations, and see to how many digits they agree.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"linkwright {version('linkwright')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


app.command("list")(describe.list_builtins)
app.command()(describe.inspect)
app.command()(describe.new)
app.command()(solve.run)
app.command()(solve.check)
app.command()(audit.audit)
app.command()(analyze.analyze)
app.command()(analyze.compare)
app.command()(linearize.linearize)
app.command()(equations.equations)
app.command()(steady.steady)
app.command()(design.optimize)
app.command()(motion.optimize_motion)
app.command()(plan.plan)
app.command()(design.fit)
app.command()(batch.sweep)
app.command()(view.gui)
app.command()(view.render)
app.command()(export.export)
app.command()(solve.validate)


@tolerant_streams()
def main() -> None:
    """Run the command in `sys.argv`.

    The exit status is 0 on success, 1 if a run failed or a check or audit did not pass, and 2 for bad input.
    """
    try:
        app(prog_name="linkwright")
    except SystemExit as exit_request:
        if exit_request.code == 2 and "--json" in sys.argv:  # Typer's status for a usage error
            print_json({"error": "wrong arguments; standard error says which"})
        raise
    except LinkwrightError as error:
        print_error(str(error), as_json="--json" in sys.argv)
        sys.exit(2 if isinstance(error, InputError) else 1)
