"""The exceptions Linkwright raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class LinkwrightError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(LinkwrightError):
    """A file, key or argument is wrong. The message names it and gives a remedy."""


class SimulationError(LinkwrightError):
    """A run could not go on. `partial` is the trajectory up to that point, if there is one."""

    partial: Any = None


class TheoryError(SimulationError):
    """The equations do not describe this scenario: a singular shape, locked wheels, an unmodelled contact."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Describe a wrong name, with the nearest right one and the choices."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f" (did you mean '{nearest[0]}'?)" if nearest else ""
    return f"unknown {kind} '{name}'{hint}; " + (f"choose from {', '.join(names)}" if names else "there are none")


@contextmanager
def missing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional package."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {error.name}; in Linkwright's folder, run: pip install '.[{extra}]'"
        ) from error
