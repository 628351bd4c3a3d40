"""Printing tables, JSON, errors and progress. A user's text is never interpreted as Rich markup."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from linkwright.core.formatting import format_cell

_STATUS_COLOURS = {
    "agree": "green",
    "pass": "green",
    "disagree": "red",
    "fail": "red",
    "inconclusive": "yellow",
    "warn": "yellow",
    "not reproducible": "yellow",
    "refused": "yellow",
}


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_error(message: str, as_json: bool) -> None:
    """Print an error on standard error and, if `as_json`, as a JSON document on standard output too."""
    print(f"error: {message}", file=sys.stderr)
    if as_json:
        print_json({"error": message})


def print_warnings(name: str, warnings: Iterable[str]) -> None:
    """Print warnings about the named scenario on standard error."""
    for warning in warnings:
        print(f"warning: {name}: {warning}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with verdicts and statuses in colour. A header of empty names is left out."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=None, pad_edge=False)
    table.show_header = any(header)
    for row in rows:
        texts = [format_cell(value, 7) for value in row]
        table.add_row(*(Text(text, _STATUS_COLOURS.get(text, "")) for text in texts))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_pairs(pairs: Iterable[tuple[str, object]]) -> None:
    """Print names and their values as two columns without a header."""
    print_table(["", ""], pairs)


def print_nested(values: Mapping[str, Any]) -> None:
    """Print nested values under their dotted names. Below the top level, a table of plain values takes one line."""

    def flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
        for name, value in table.items():
            is_table = isinstance(value, Mapping)
            if is_table and (not prefix or any(isinstance(entry, Mapping) for entry in value.values())):
                yield from flatten(value, f"{prefix}{name}.")
            else:
                yield prefix + name, format_cell(value, 4)

    print_pairs(flatten(values, ""))


@contextmanager
def spinner(title: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner on standard error, if that is a terminal, and yield a function that sets the text after it."""
    from rich.console import Console
    from rich.text import Text

    # What a user's controller prints must not end up in the JSON.
    with Console(stderr=True).status(Text(title)) as status, redirect_stdout(sys.stderr):
        yield lambda detail: status.update(Text(f"{title}: {detail}"))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on standard error, and yield a function of (done, total) that updates it."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
        task = progress.add_task(title, total=None, visible=False)
        with redirect_stdout(sys.stderr):
            yield lambda done, total: progress.update(task, completed=done, total=total, visible=True)
