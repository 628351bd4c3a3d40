"""Self-contained HTML reports and notebook displays, from sections of text, tables and figures. All text is escaped."""

import base64
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from PIL.Image import Image

from linkwright.core.files import write_atomically
from linkwright.core.formatting import format_cell
from linkwright.reports.mathematics import Formula, as_mathml
from linkwright.reports.style import STYLE
from linkwright.trajectory.run_file import library_versions

_RASTER_DPI = 130  # of the parts of a figure that are pixels
_SMOOTH_RASTER_DPI = 72  # of interpolated heat maps: still three pixels to a sample, and the browser interpolates too
_MAX_NOTEBOOK_ROWS = 12


@dataclass(frozen=True)
class ReportTable:
    """A table. Its cells are formatted by `cell`, and a status in the last column is coloured."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Banner:
    """A highlighted sentence, given without its full stop. A status such as "agree" or "fail" sets its colour."""

    status: str
    text: str


@dataclass(frozen=True)
class Code:
    """A block of preformatted text."""

    text: str


@dataclass(frozen=True)
class Mathematics:
    """Typeset formulas, each of which starts a line. It can be a table's cell too."""

    formulas: Sequence[Formula]


@dataclass(frozen=True)
class EmbeddedImage:
    """An image as a data URL."""

    url: str
    aside: bool = False
    """Whether it is small and floats to the right of the text, instead of spanning the page."""


@dataclass(frozen=True)
class Playback:
    """A whole HTML page that plays a run in 3-D. It is shown in a frame, which has no access to the page round it."""

    html: str


@dataclass(frozen=True)
class SectionLink:
    """A table cell that links to the section with this title."""

    title: str


Part = str | Banner | ReportTable | Code | Mathematics | Figure | EmbeddedImage | Playback
"""What a section can hold. A string is a paragraph. The template tells the others apart by their class names."""


@dataclass(frozen=True)
class Section:
    """A heading and the parts under it. An empty title or an empty string among the parts is left out."""

    title: str
    parts: Sequence[Part]


def values_table(values: Mapping[str, Any], units: Mapping[str, str]) -> ReportTable:
    """Return a table of one row, with a column for each value. `units` gives the units of those that have one."""
    return ReportTable(_header(values, units), [[format_cell(value, 4) for value in values.values()]])


def named_rows_table(title: str, rows: Mapping[str, Mapping[str, Any]], units: Mapping[str, str]) -> ReportTable:
    """Return a table with a row for each entry of `rows`, whose names are in a first column headed `title`."""
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    body = [[name, *(format_cell(row.get(key), 4) for key in keys)] for name, row in rows.items()]
    return ReportTable([title, *_header(keys, units)], body)


def first_rows(table: ReportTable, what: str) -> list[Part]:
    """Return as much of a table as suits a notebook and, if that is not all, a line that counts `what` it lists."""
    if len(table.rows) <= _MAX_NOTEBOOK_ROWS:
        return [table]
    shown = ReportTable(table.header, table.rows[:_MAX_NOTEBOOK_ROWS])
    return [shown, f"These are the first {_MAX_NOTEBOOK_ROWS} of {len(table.rows):,} {what}."]


def scenario_keys(settings: Mapping[str, Any]) -> Code:
    """Return a scenario's settings as a block of text, with one top-level key on each line."""
    return Code("\n".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()))


def scenario_notes(notes: Iterable[str]) -> list[str]:
    """Return a paragraph for each of a scenario's notes."""
    return [f"Linkwright {note}." for note in notes]


def _header(names: Iterable[str], units: Mapping[str, str]) -> list[str]:
    """Turn names such as "rms_error" into column titles such as "RMS error (m)"."""
    words = {name: name.replace("_", " ").capitalize().replace("Rms", "RMS") for name in names}
    return [text + (f" ({units[name]})" if name in units else "") for name, text in words.items()]


def save_page(path: Path, title: str, sections: Sequence[Section], with_mujoco: bool = False) -> None:
    """Write a report as one HTML file that needs no network, with the library versions in its footer."""
    template = _templates().get_template("page.html")
    html = template.render(title=title, sections=sections, in_notebook=False, versions=library_versions(with_mujoco))
    with write_atomically(path) as stream:
        stream.write(html.encode())


def notebook_html(title: str, sections: Sequence[Section]) -> str:
    """Return sections as a piece of HTML for a notebook's output. Its styles apply to nothing outside it."""
    return _templates().get_template("notebook.html").render(title=title, sections=sections, in_notebook=True)


@cache
def _templates() -> Environment:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"cell": format_cell, "embed_figure": embed_figure, "kind": lambda part: type(part).__name__}
    environment.filters["mathml"] = as_mathml
    return environment


def embed_figure(figure: Figure) -> EmbeddedImage:
    """Encode a figure as an SVG that spans the page. It has no date, so the same figure gives the same bytes."""
    stream = io.BytesIO()
    is_smooth = {image.get_interpolation() for panel in figure.axes for image in panel.images} == {"bilinear"}
    canvas, dpi = figure.canvas, figure.dpi
    try:
        with matplotlib.rc_context(STYLE):  # `savefig` would draw it twice, the first time only for its layout
            figure.dpi = _SMOOTH_RASTER_DPI if is_smooth else _RASTER_DPI
            FigureCanvasSVG(figure).print_svg(stream, metadata={"Date": None, "Creator": None})
    finally:
        figure.set_canvas(canvas)
        figure.dpi = dpi
    return EmbeddedImage("data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode())


def embed_image(image: Image) -> EmbeddedImage:
    """Encode an image as a JPEG that stands beside the text."""
    stream = io.BytesIO()
    image.save(stream, "jpeg", quality=88)
    return EmbeddedImage("data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode(), aside=True)
