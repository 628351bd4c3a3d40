"""The snippets of the README and the manual run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch, command):
    """A block after a paragraph that starts with a file's name in backquotes is that file."""
    monkeypatch.chdir(tmp_path)
    names = {}
    blocks = re.findall(r"\n\n(?:`([\w.-]+\.\w+)`(?:[^\n]|\n(?!\n))*:\n\n)?```(\w+)\n(.*?)```", page.read_text(), re.S)
    assert len(blocks) == page.read_text().count("```") // 2
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()):
                if words[:1] == ["linkwright"]:
                    assert command(*words[1:])[0] == 0, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
