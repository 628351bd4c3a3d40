"""MkDocs hooks that let the same Markdown work in a repository browser and on the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

LANGUAGES = {".py": "python", ".toml": "toml", ".urdf": "xml", ".xacro": "xml"}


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
    """Point links to examples at their pages, and unescape the pipes in a table's code spans.

    A repository browser needs those pipes escaped, and MkDocs would print the backslashes.
    """
    markdown = re.sub(r"\]\(\.\./((?:\.\./)*examples/[^)]+)\)", r"](\1.md)", markdown)
    return re.sub(r"(?m)^\|.*", _unescape_pipes_in_code, markdown)


def _unescape_pipes_in_code(row: re.Match[str]) -> str:
    return re.sub(r"`[^`]*`", lambda span: span[0].replace(r"\|", "|"), row[0])
