"""Text for the page. viser runs the scripts in its HTML and its Markdown, so all text goes through here."""

from collections.abc import Iterable
from html import escape
from typing import Literal

Tone = Literal["plain", "quiet", "good", "warning", "error"]

_COLOURS = {"plain": "#1d232b", "quiet": "#5c6670", "good": "#1f7a46", "warning": "#a05f00", "error": "#b52a2a"}
_PARAGRAPH_STYLE = "margin:.3em .7rem;font-size:.8rem;line-height:1.4;white-space:pre-wrap;overflow-wrap:anywhere"
_MAX_CHARACTERS = 2000


def paragraph(text: str, tone: Tone = "plain", name: str = "") -> str:
    """Return text as a paragraph, or nothing for no text. `name` is its `data-part`, by which a test finds it."""
    if len(text) > _MAX_CHARACTERS:
        text = text[:_MAX_CHARACTERS] + "…"
    style = f"{_PARAGRAPH_STYLE};color:{_COLOURS[tone]}"
    return f'<p data-part="{name}" style="{style}">{escape(text)}</p>' if text else ""


def table(rows: Iterable[tuple[str, str]], name: str) -> str:
    """Return labels and their values as a table."""
    cells = "".join(
        f'<tr><td>{escape(label)}</td><td align="right"><b>{escape(value)}</b></td></tr>' for label, value in rows
    )
    style = "margin:.3em .7rem;width:calc(100% - 1.4rem);font-size:.8rem;font-variant-numeric:tabular-nums"
    return f'<table data-part="{name}" style="{style}">{cells}</table>'
