"""The manual's site refuses what is broken, and its API reference is complete.

`make docs` builds the whole site. These tests build a few pages with the same mkdocs.yml.
"""

import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort
from test_public_api import functions_of, own_classes

ROOT = Path(__file__).parents[1]


@pytest.fixture
def build_site(tmp_path):
    """Build these pages as `make docs` would, and return the HTML of each file, by its path in the site."""

    def run(pages, nav=None):
        for name, text in pages.items():
            path = tmp_path / "docs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        site = tmp_path / "site"
        folders = {"docs_dir": str(tmp_path / "docs"), "site_dir": str(site)}
        build(load_config(str(ROOT / "mkdocs.yml"), nav=nav or list(pages), strict=True, **folders))
        return {path.relative_to(site).as_posix(): path.read_text() for path in site.rglob("*.html")}

    return run


def test_links_use_the_anchors_of_a_repository_browser(build_site):
    site = build_site(
        {"index.md": "[a](other.md#größe--and-the-robots-size)", "other.md": "## Größe & and the robot's size"}
    )
    assert 'id="größe--and-the-robots-size"' in site["other.html"]


@pytest.mark.parametrize(
    "link",
    [
        "[a](missing.md)",
        "[a](other.md#missing)",
        "[a](#missing)",
        "![a](missing.png)",
        "[a](missing/)",
        "[a](/missing.md)",
        "[a](../examples/missing.py)",
    ],
)
def test_a_broken_link_or_anchor_fails_the_build(link, build_site, caplog):
    with pytest.raises(Abort, match="1 warnings"):
        build_site({"index.md": f"[fine](other.md#there) {link}", "other.md": "## There"})
    assert "missing" in caplog.text


def test_a_page_outside_the_navigation_fails_the_build(build_site, caplog):
    with pytest.raises(Abort, match="1 warnings"):
        build_site({"index.md": "# Home", "forgotten.md": "# Forgotten"}, nav=["index.md"])
    assert "forgotten.md" in caplog.text


def test_a_link_to_an_example_leads_to_a_page_that_shows_it(build_site, tmp_path):
    shutil.copytree(ROOT / "examples/balancer_robustness", tmp_path / "examples/balancer")
    link = "examples/balancer/measures.py"
    site = build_site({"index.md": f"[a](../{link})", "deep/page.md": f"[a](../../{link})"})
    assert f'href="{link}.html"' in site["index.html"]
    assert f'href="../{link}.html"' in site["deep/page.html"]
    assert "peak_torque" in site[f"{link}.html"]


def test_an_escaped_pipe_stays_in_its_cell_without_a_backslash(build_site):
    site = build_site({"index.md": "| A | B |\n| --- | --- |\n| `x\\|y` | \\|v\\| |"})
    assert re.findall("<td>(.*?)</td>", site["index.html"]) == ["<code>x|y</code>", "|v|"]


def test_a_math_block_is_drawn_into_the_page_with_its_latex_as_the_label(build_site):
    block = "```math\n\\begin{aligned}\na &= \\frac{b}{2} \\\\\n&\\quad {} < c\n\\end{aligned}\n```"
    page = build_site({"index.md": f"Before\n\n{block}\n\nAfter"})["index.html"]
    drawn = re.findall(r'<span role="img" aria-label="([^"]*)"[^>]*url\(data:image/svg', page)
    assert drawn == ["a", r"= \frac{b}{2}", r"\quad {} &lt; c"]
    assert "aligned" not in page


def test_a_page_loads_nothing_from_another_host(build_site):
    page = build_site({"index.md": "# Home"})["index.html"]
    addresses = re.findall(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="([^"]*)"', page)
    assert addresses
    assert not [address for address in addresses if "//" in address]


@pytest.mark.slow
def test_the_api_reference_has_every_public_name_and_member(build_site):
    modules = ("linkwright", "linkwright.wholebody", "linkwright.gym")
    # The prose above each directive links to the rest of the manual, which is not built here.
    texts = {module: (ROOT / f"docs/reference/{module}.md").read_text() for module in modules}
    site = build_site({f"reference/{module}.md": text[text.index(":::") :] for module, text in texts.items()})
    for module in map(import_module, modules):
        expected = set(module.__all__)
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isclass(thing):
                fields = [field for each in own_classes(thing) for field in inspect.get_annotations(each)]
                expected |= {f"{name}.{member}" for member in (*functions_of(thing), *fields) if member[0] != "_"}
        headings = re.findall(rf'<h\d id="{module.__name__}\.([\w.]+)"', site[f"reference/{module.__name__}.html"])
        assert not expected - set(headings)
