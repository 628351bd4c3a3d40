"""The exceptions Linkwright raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linkwright.trajectory import Trajectory


class LinkwrightError(Exception):
    """The base class of every error that Linkwright raises on purpose. Its message is written for the user."""


class InputError(LinkwrightError):
    """A file, key or argument is wrong. The message names it and gives a remedy."""


class SimulationError(LinkwrightError):
    """A run could not go on, for example because it diverged or its controller failed."""

    partial: Trajectory | None = None
    """The trajectory up to the failure, or None if nothing was recorded."""


class TheoryError(SimulationError):
    """The derived equations do not describe this scenario.

    Typical causes are a singular shape, wheels that lock each other, and a contact that the equations leave out. The
    engine may still be able to run the scenario.
    """


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the message for a wrong name, with the nearest right one and all the choices."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    hint = f" (did you mean '{nearest[0]}'?)" if nearest else ""
    choices = f"choose from {', '.join(names)}" if names else "there are none"
    return f"unknown {kind} '{name}'{hint}; {choices}"


def reason_of(error: Exception, name: object) -> str:
    """Return an error's message without the scenario, file or key `name` that it starts with."""
    return str(error).removeprefix(f"{name}: ")


@contextmanager
def errors_about(where: object) -> Iterator[None]:
    """Put `where`, such as a file or a key, in front of the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@contextmanager
def missing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional package into an `InputError` that gives the install command."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {error.name}; in Linkwright's folder, run: pip install '.[{extra}]'"
        ) from error
