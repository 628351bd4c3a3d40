"""The command `equations`, which gives a robot's reduced equations in closed form."""

from pathlib import Path
from typing import Annotated

import typer

from linkwright.cli.options import JsonOption, ScenarioArgument, SetOption, load_scenario, output_option
from linkwright.cli.output import print_json, spinner
from linkwright.core.errors import InputError
from linkwright.core.limits import EQUATION_SECONDS


def equations(
    source: ScenarioArgument,
    symbols: Annotated[
        str | None,
        typer.Option(metavar="A,B|none", help="The xacro arguments that stay symbols. By default, all that can."),
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--name", metavar="NAME=SYMBOL", help="A symbol for an argument or a joint.")
    ] = None,
    dynamics: Annotated[bool, typer.Option(help="Give the momentum equation and the reduced dynamics too.")] = True,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="Stop after this long.")] = EQUATION_SECONDS,
    out: Annotated[Path | None, output_option("FILE.tex|FILE.html", "Write LaTeX, or a self-contained page.")] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give the reduced equations with symbols and exact coefficients."""
    from linkwright.analysis.equations import symbolic_equations

    if out:
        try:
            symbolic_equations.checked_suffix(out)
        except InputError as error:
            raise InputError(f"--out {error}") from None
    chosen = None if symbols is None else [] if symbols == "none" else symbols.replace(",", " ").split()
    renamed = {}
    for assignment in names or ():
        name, equals, symbol = assignment.rpartition("=")
        if not equals:
            raise InputError(f"--name {assignment}: has no value; write it like --name length=L")
        renamed[name.strip()] = symbol.strip()
    scenario = load_scenario(source, assignments)
    with spinner(f"Deriving the equations of {scenario.name}"):
        derived = symbolic_equations.equations(
            scenario, chosen, names=renamed, dynamics=dynamics, time_limit=time_limit
        )
    if out:
        derived.save(out)
    if as_json:
        print_json(derived.as_dict())
    elif out:
        print("\n".join([*derived.notes, f"Wrote {out}"]))
    else:
        print(derived)
