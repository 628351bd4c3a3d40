"""What an exported file lacks, and the losses that both formats have."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from linkwright.elements.base import BuiltinElement
from linkwright.robots.findings import some_of
from linkwright.scenario import Scenario

SIGNATURE = "Written by linkwright export"
"""How the comment at the top of every exported file begins."""

_COMMENT_WIDTH = 116


class Loss(NamedTuple):
    """One thing that a scenario has and a file lacks."""

    kind: str
    """A short name for it, as in the manual's table."""
    detail: str
    """Which parts of the scenario it concerns, and what the file has in their place."""


class Exported(NamedTuple):
    """The text of a file, and what it loses."""

    text: str
    losses: list[Loss]


def named(noun: str, names: Iterable[str]) -> str:
    """Return a phrase such as "joints 'a', 'b'", with a count in place of the end of a long list."""
    distinct = list(dict.fromkeys(names))
    listed = some_of(f"'{name}'" for name in distinct)
    return f"{noun}{'s' if len(distinct) > 1 else ''} {listed}"


def counted(tags: Iterable[BuiltinElement]) -> str:
    """Return how many tags there are of each kind, such as "2 `<wheel>`, 1 `<drag>`"."""
    return ", ".join(f"{count} <{tag}>" for tag, count in Counter(each.tag for each in tags).items())


def scenario_losses(scenario: Scenario) -> Iterator[Loss]:
    """Yield the loads, users' elements and sensors, which neither format holds."""
    settings = scenario.settings
    if settings.loads:
        yield Loss("loads", f"the forces on {named('link', (load.link for load in settings.loads))}")
    if settings.elements:
        yield Loss("elements", f"your own {named('element', (str(each['kind']) for each in settings.elements))}")
    if settings.sensors:
        yield Loss("sensors", named("sensor", settings.sensors))


def controller_name(scenario: Scenario) -> str:
    """Return a phrase for the scenario's controller and the joints that it drives."""
    kind = (scenario.settings.controller or {}).get("kind")
    name = f"the '{kind}' controller" if kind else "the controller"
    return f"{name} of {named('joint', scenario.drive.joints)}" if scenario.drive.joints else name


def with_header(xml: str, scenario: Scenario, usage: str, losses: Sequence[Loss]) -> Exported:
    """Put a comment before an XML document that says where it comes from, how to use it, and what it loses."""
    paragraphs = [f"{SIGNATURE} from the scenario '{scenario.name}'.", usage, "It loses:" if losses else ""]
    paragraphs += [f"* {kind}: {detail}" for kind, detail in losses]
    lines = []
    for paragraph in paragraphs:
        printable = "".join(letter if letter.isprintable() else " " for letter in paragraph)
        while "--" in printable:  # which a comment cannot hold
            printable = printable.replace("--", "- -")
        indent = "    " if paragraph.startswith("*") else "  "
        lines += textwrap.wrap(
            printable, _COMMENT_WIDTH, initial_indent="  ", subsequent_indent=indent, break_on_hyphens=False
        )
    return Exported("\n".join(['<?xml version="1.0" encoding="utf-8"?>', "<!--", *lines, "-->", xml, ""]), list(losses))
