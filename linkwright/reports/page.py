"""One HTML file from sections of text, tables and figures. All text is escaped, and figures are embedded."""

import base64
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL.Image import Image

from linkwright.core.files import write_atomically
from linkwright.core.formatting import cell
from linkwright.reports.style import STYLE
from linkwright.trajectory.run_file import library_versions


@dataclass(frozen=True)
class Listing:
    """A table."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Banner:
    status: str
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Embedded:
    """A picture as a data URL."""

    url: str
    aside: bool = False


@dataclass(frozen=True)
class Anchor:
    """A cell that leads to the section of this title."""

    title: str


Part = str | Banner | Listing | Code | Figure | Embedded


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def figures(values: Mapping[str, Any], units: Mapping[str, str]) -> Listing:
    """Named values as a table of one row."""
    return Listing(_header(values, units), [[cell(value, 4) for value in values.values()]])


def by_name(title: str, rows: Mapping[str, Mapping[str, Any]], units: Mapping[str, str]) -> Listing:
    """Named rows of named values."""
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    body = [[name, *(cell(row.get(key), 4) for key in keys)] for name, row in rows.items()]
    return Listing([title, *_header(keys, units)], body)


def scenario_keys(settings: Mapping[str, Any]) -> Code:
    return Code("\n".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()))


def scenario_notes(notes: Iterable[str]) -> list[str]:
    return [f"Linkwright {note}." for note in notes]


def _header(names: Iterable[str], units: Mapping[str, str]) -> list[str]:
    words = {name: name.replace("_", " ").capitalize().replace("Rms", "RMS") for name in names}
    return [text + (f" ({units[name]})" if name in units else "") for name, text in words.items()]


def save_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"cell": cell, "embedded": embedded, "kind": lambda part: type(part).__name__}
    html = environment.get_template("page.html").render(title=title, sections=sections, versions=library_versions())
    with write_atomically(path) as stream:
        stream.write(html.encode())


def embedded(figure: Figure) -> Embedded:
    stream = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure.savefig(stream, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return Embedded("data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode())


def photograph(image: Image) -> Embedded:
    image.save(stream := io.BytesIO(), "jpeg", quality=88)
    return Embedded("data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode(), aside=True)
