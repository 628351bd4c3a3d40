"""The command that runs many points."""

import math
import re
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

import linkwright as lw
from linkwright.cli.options import Json, Sets, overrides, range_of, toml_value, with_notes
from linkwright.cli.output import bar, print_json, print_table

_EVEN_STEPS = re.compile(r"([-+.\deE]+):([-+.\deE]+):(\d+)")  # LOW:HIGH:COUNT


def sweep(
    source: Annotated[str, typer.Argument(metavar="SCENARIO|STUDY.toml", help="A scenario, or a study file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to fill, or to resume.")],
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Values, or LOW:HIGH:COUNT.")] = None,
    sample: Annotated[
        list[str] | None, typer.Option(metavar="KEY=LOW:HIGH", help="A range for a Sobol sample.")
    ] = None,
    samples: Annotated[int | None, typer.Option(help="The size of that sample; 64 by default.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of that sample; 0 by default.")] = None,
    solver: Annotated[str | None, typer.Option(metavar="engine|theory|check", help="By default the engine.")] = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds for each point; 600 by default.")] = None,
    trajectories: Annotated[bool, typer.Option("--trajectories", help="Keep each run.")] = False,
    workers: Annotated[int | None, typer.Option(help="By default one for each core it may use.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Run failed points again.")] = False,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Vary keys or parameters, in a batch that can be resumed."""
    from linkwright.sweeps.study import read_study

    _check_size(vary or [])
    plan: dict[str, Any] = {}
    for name, given in (
        ("vary", map(_values, vary or ())),
        ("sample", (range_of("--sample", text) for text in sample or ())),
    ):
        pairs = list(given)
        if len(dict(pairs)) < len(pairs):
            raise lw.InputError(f"--{name}: a key is given twice; give all its values at once")
        plan[name] = dict(pairs)
    flags = {
        "samples": samples,
        "seed": seed,
        "solver": solver,
        "time_limit": time_limit,
        "trajectories": trajectories or None,
    }
    plan |= {name: value for name, value in flags.items() if value is not None}
    scenario, plan = read_study(source, overrides(sets), plan)
    with_notes(scenario)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job queue's way of saying Ctrl-C
    try:
        with bar("Sweeping") as progress:
            result = lw.sweep(
                scenario, out, workers=workers, scheduler=scheduler, retry=retry, progress=progress, **plan
            )
    except KeyboardInterrupt:
        raise lw.SimulationError(
            f"interrupted; the finished points are in {out}, and the same command resumes"
        ) from None
    finally:
        signal.signal(signal.SIGTERM, before)
    files = {"results": str(out / "results.csv"), "report": str(out / "report.html")}
    facts = {"points": sum(result.counts.values()), "computed": result.computed, "counts": result.counts} | files
    print_json(facts) if as_json else print_table(["", ""], facts.items())
    raise typer.Exit(result.counts.keys() != {"ok"})


def _check_size(vary: list[str]) -> None:
    """Refuse ranges that make too many points, before their values are listed."""
    from linkwright.sweeps.plan import require_few_enough

    ranges = (_EVEN_STEPS.fullmatch(text.partition("=")[2].strip()) for text in vary)
    try:
        require_few_enough(math.prod(int(match[3]) or 1 for match in ranges if match))
    except lw.InputError as error:
        raise lw.InputError(f"--vary: {error}") from None


def _values(text: str) -> tuple[str, list[Any]]:
    key, _, given = (part.strip() for part in text.partition("="))
    if match := _EVEN_STEPS.fullmatch(given):
        (low, high), count = range_of("--vary", f"{key}={match[1]}:{match[2]}")[1], int(match[3])
        values = [float(f"{low + (high - low) * k / max(1, count - 1):.12g}") for k in range(count)]
        whole = isinstance(low + high, int) and all(value.is_integer() for value in values)
        return key, list(map(int, values)) if whole else values
    if not given or re.fullmatch(r"[-+.\deE]+:[-+.:\deE]*", given):
        raise lw.InputError(
            f"--vary {text}: has no values; list them, like KEY=1,2,3, or give KEY=LOW:HIGH:COUNT, like 1:3:5"
        )
    if given[0] in "[{\"'":
        return key, toml_value(f"[{given}]")
    return key, [toml_value(part) for part in given.split(",") if part.strip()]
