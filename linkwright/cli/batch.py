"""The command `sweep`, which runs a scenario at many points."""

import math
import re
import signal
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import linkwright as lw
from linkwright.cli.options import (
    TOML_OPENERS,
    JsonOption,
    SetOption,
    parse_overrides,
    parse_range,
    parse_value,
    print_notes,
)
from linkwright.cli.output import print_json, print_pairs, progress_bar
from linkwright.core.errors import errors_about

_EVEN_STEPS = re.compile(r"(?P<low>[-+.\deE]+):(?P<high>[-+.\deE]+):(?P<count>\d+)")
_RANGE_LIKE = re.compile(r"[-+.\deE]+:[-+.:\deE]*")  # also one that is incomplete

T = TypeVar("T")


def sweep(
    source: Annotated[str, typer.Argument(metavar="SCENARIO|STUDY.toml", help="A scenario, or a study file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to fill, or to resume.")],
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Values, or LOW:HIGH:COUNT.")] = None,
    sample: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=LOW:HIGH", help="A range for a Sobol sample; add :COUNT for only so many values."),
    ] = None,
    samples: Annotated[int | None, typer.Option(help="The size of that sample; 64 by default.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of that sample; 0 by default.")] = None,
    solver: Annotated[
        str | None, typer.Option(metavar="engine|theory|check|audit", help="By default the engine.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds of wall time for each point; 600 by default.")
    ] = None,
    trajectories: Annotated[bool, typer.Option("--trajectories", help="Keep each run.")] = False,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE.py:FUNCTION", help="A column of your own, from each run.")
    ] = None,
    success: Annotated[
        str | None, typer.Option(metavar="FILE.py:FUNCTION", help="Whether a run succeeded; by default, no fall.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Points at once; by default one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Run failed points again.")] = False,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Vary keys or parameters, in a batch that can be resumed."""
    from linkwright.sweeps.point import COMPLETED
    from linkwright.sweeps.study import read_study
    from linkwright.sweeps.success import success_text

    _require_ranges_within_limit(vary or [])
    flags: dict[str, Any] = {
        "vary": _by_unique_key("--vary", [_parse_vary(text) for text in vary or ()]),
        "sample": _by_unique_key("--sample", [_parse_sample(text) for text in sample or ()]),
        "metrics": _by_unique_key("--metric", [_parse_metric(text) for text in metric or ()]),
    }
    # A flag that was not given must not override the study file.
    optional_flags = {"samples": samples, "seed": seed, "solver": solver, "time_limit": time_limit, "success": success}
    flags |= {name: value for name, value in optional_flags.items() if value is not None}
    if trajectories:
        flags["trajectories"] = True
    scenario, plan = read_study(source, parse_overrides(assignments), flags)
    print_notes(scenario)

    # A job queue stops a job with SIGTERM, so that is treated as Ctrl-C.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar("Sweeping") as progress:
            result = lw.sweep(
                scenario, out, workers=workers, scheduler=scheduler, retry=retry, progress=progress, **plan
            )
    except KeyboardInterrupt:
        raise lw.SimulationError(
            f"interrupted; the finished points are in {out}, and the same command resumes"
        ) from None
    finally:
        signal.signal(signal.SIGTERM, previous_handler)

    summary = {
        "points": sum(result.counts.values()),
        "computed": result.computed,
        "counts": result.counts,
        "success": result.success,
        "results": str(out / "results.csv"),
        "report": str(out / "report.html"),
    }
    if as_json:
        print_json(summary | {"notes": result.notes})
    else:
        print_pairs((summary | {"success": result.success and success_text(result.success)}).items())
        if result.success:
            print(*result.success["notes"], sep="\n")
        for note in result.notes:
            print(f"note: {note}")
    raise typer.Exit(any(kind not in COMPLETED for kind in result.counts))


def _by_unique_key(flag: str, pairs: list[tuple[str, T]]) -> dict[str, T]:
    """Return the pairs as a dictionary, and refuse a key that is repeated."""
    by_key = dict(pairs)
    if len(by_key) < len(pairs):
        raise lw.InputError(f"{flag}: a key is given twice; give all its values at once")
    return by_key


def _require_ranges_within_limit(vary: list[str]) -> None:
    """Refuse LOW:HIGH:COUNT ranges that make too many points, before any time is spent on listing their values."""
    from linkwright.sweeps.plan import require_within_point_limit

    matches = (_EVEN_STEPS.fullmatch(text.partition("=")[2].strip()) for text in vary)
    counts = [int(match["count"]) or 1 for match in matches if match]
    with errors_about("--vary"):
        require_within_point_limit(math.prod(counts))


def _parse_metric(text: str) -> tuple[str, str]:
    """Read NAME=FILE.py:FUNCTION as the name and the function. Without a name, it has that of the function."""
    name, equals, function = text.partition("=")
    return (name.strip(), function.strip()) if equals else (text.rpartition(":")[2], text)


def _parse_sample(text: str) -> tuple[str, tuple[float, ...]]:
    """Read KEY=LOW:HIGH or KEY=LOW:HIGH:COUNT as the key and those numbers."""
    key, _, values = (part.strip() for part in text.partition("="))
    match = _EVEN_STEPS.fullmatch(values)
    if not match:
        return parse_range("--sample", text)
    return key, (*parse_range("--sample", f"{key}={match['low']}:{match['high']}")[1], int(match["count"]))


def _parse_vary(text: str) -> tuple[str, list[Any]]:
    """Read KEY=A,B,C or KEY=LOW:HIGH:COUNT as the key and its values."""
    key, _, values = (part.strip() for part in text.partition("="))
    match = _EVEN_STEPS.fullmatch(values)
    if match:
        _, (low, high) = parse_range("--vary", f"{key}={match['low']}:{match['high']}")
        return key, _evenly_spaced(low, high, int(match["count"]))
    if not values or _RANGE_LIKE.fullmatch(values):
        raise lw.InputError(
            f"--vary {text}: has no values; list them, like KEY=1,2,3, or give KEY=LOW:HIGH:COUNT, like 1:3:5"
        )
    if values[0] in TOML_OPENERS:  # such values can contain commas themselves
        return key, parse_value(f"[{values}]")
    return key, [parse_value(part) for part in values.split(",") if part.strip()]


def _evenly_spaced(low: float, high: float, count: int) -> list[float]:
    """Return values from `low` to `high`, to 12 digits. They are integers if the bounds are and no step is split."""
    values = [float(f"{low + (high - low) * index / max(1, count - 1):.12g}") for index in range(count)]
    if isinstance(low, int) and isinstance(high, int) and all(value.is_integer() for value in values):
        return [int(value) for value in values]
    return values
