"""Printing. Users' text is never read as markup."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from linkwright.core.formatting import cell

_COLOURS = {"agree": "green", "pass": "green", "disagree": "red", "fail": "red"}
_COLOURS |= {"inconclusive": "yellow", "not reproducible": "yellow"}


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def fail(message: str, as_json: bool) -> None:
    print(f"error: {message}", file=sys.stderr)
    if as_json:
        print_json({"error": message})


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=None, pad_edge=False)
    table.show_header = any(header)
    for row in rows:
        table.add_row(*(Text(text, _COLOURS.get(text, "")) for text in (cell(value, 7) for value in row)))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_values(values: Mapping[str, Any]) -> None:
    """Nested values, one on each line under its dotted name."""

    def rows(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in table.items():
            nested = isinstance(value, Mapping) and any(isinstance(entry, Mapping) for entry in value.values())
            if nested or (isinstance(value, Mapping) and not prefix):
                yield from rows(value, f"{prefix}{name}.")
            else:
                yield prefix + name, cell(value, 4)

    print_table(["", ""], rows(values, ""))


@contextmanager
def status(title: str) -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal's standard error, and a function that says what is being worked on."""
    from rich.console import Console
    from rich.text import Text

    # What a user's controller prints must not end up in the JSON.
    with Console(stderr=True).status(Text(title)) as spinner, redirect_stdout(sys.stderr):
        yield lambda detail: spinner.update(Text(f"{title}: {detail}"))


@contextmanager
def bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar on standard error, and a function that takes how many are done and how many there are."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
        task = progress.add_task(title, total=None, visible=False)
        with redirect_stdout(sys.stderr):
            yield lambda done, total: progress.update(task, completed=done, total=total, visible=True)
