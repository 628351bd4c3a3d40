"""MkDocs hooks that let the same Markdown work in a repository browser and on the site."""

import base64
import html
import io
import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

LANGUAGES = {".py": "python", ".toml": "toml", ".urdf": "xml", ".xacro": "xml"}
MATH_BLOCK = re.compile(r"(?ms)^```math\n(.*?)\n```$")
CELL = "vertical-align: baseline; padding: 0.2em 0"
MATH_FONT = FontProperties(size=14, math_fontfamily="cm")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add a page for each file in examples/, which is outside the folder that MkDocs reads."""
    root = Path(config.docs_dir).parent
    for path in sorted((root / "examples").rglob("*")):
        if path.suffix in LANGUAGES:
            name = path.relative_to(root).as_posix()
            text = f"# {name}\n\n````{LANGUAGES[path.suffix]}\n{path.read_text(encoding='utf-8')}````\n"
            files.append(File.generated(config, f"{name}.md", content=text, inclusion=InclusionLevel.NOT_IN_NAV))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point links to examples at their pages, typeset `math` blocks, and unescape the pipes in a table's code spans.

    A repository browser needs those pipes escaped, and MkDocs would print the backslashes.
    """
    markdown = re.sub(r"\]\(\.\./((?:\.\./)*examples/[^)]+)\)", r"](\1.md)", markdown)
    markdown = MATH_BLOCK.sub(_typeset_block, markdown)
    return re.sub(r"(?m)^\|.*", _unescape_pipes_in_code, markdown)


def _unescape_pipes_in_code(row: re.Match[str]) -> str:
    return re.sub(r"`[^`]*`", lambda span: span[0].replace(r"\|", "|"), row[0])


def _typeset_block(block: re.Match[str]) -> str:
    """Return one formula, or the rows of an `aligned` environment, as a table of drawings that line up at each `&`."""
    latex = block[1].removeprefix(r"\begin{aligned}").removesuffix(r"\end{aligned}")
    rows = []
    for row in latex.split(r"\\"):
        left, _, right = row.rpartition("&")
        left_cell = f'<td style="{CELL}; text-align: right">{_typeset(left)}</td>'
        rows.append(f'<tr>{left_cell}<td style="{CELL}">{_typeset(right)}</td></tr>')
    return f'<div style="overflow-x: auto"><table class="math">{"".join(rows)}</table></div>'


def _typeset(latex: str) -> str:
    """Return a formula drawn by Matplotlib, so that the page needs no script and no font.

    The drawing is a mask over the text's colour, which suits both the light and the dark theme.
    """
    latex = " ".join(latex.split())
    if not latex:
        return ""
    # Unlike LaTeX, Matplotlib sets fractions small, and leaves no space between a factor and a function's name.
    formula = re.sub(r"(?<=[\w)\]}]) (?=\\(sin|cos|tan))", r"\\,", latex.replace(r"\frac", r"\dfrac"))
    svg = io.BytesIO()
    with mpl.rc_context({"savefig.transparent": True}):
        depth = math_to_image(f"${formula}$", svg, prop=MATH_FONT, format="svg")
    width, height = re.findall(r'(?:width|height)="([\d.]+pt)"', svg.getvalue().decode())[:2]
    style = (
        f"display: inline-block; width: {width}; height: {height}; vertical-align: {-depth}pt; "
        f"background: currentColor; mask: url(data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()})"
    )
    return f'<span role="img" aria-label="{html.escape(latex)}" style="{style}"></span>'
