"""A scenario's `[[elements]]`: forces and constraints that a user has written."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from linkwright.core import limits
from linkwright.core.config import parse
from linkwright.core.errors import InputError
from linkwright.core.files import Attachments
from linkwright.core.python_files import NOT_STORED, PythonSource, describe_exception
from linkwright.elements.base import ConstraintElement, ForceElement
from linkwright.elements.channels import require_channel_name
from linkwright.elements.named import NamedElement

_EXAMPLE = "magnet.py:MagneticTorque"


class UserElements:
    """Reads the files of a scenario's elements at once, and executes them only when a solver asks for `loaded`.

    So loading a scenario, or opening a saved run, executes nothing.
    """

    def __init__(self, tables: Sequence[Mapping[str, Any]], files: Attachments) -> None:
        if len(tables) > limits.ELEMENTS:
            raise InputError(f"elements: {len(tables):,} are past the limit of {limits.ELEMENTS:,}; merge some")
        self._tables = tables
        self._files = Attachments(None, files.texts)
        self._sources: dict[str, PythonSource] = {}
        for index, table in enumerate(tables):
            if "kind" not in table:
                raise InputError(f'elements.{index}.kind: is required; add it, like "{_EXAMPLE}"')
            kind = table["kind"]
            if isinstance(kind, type) or kind == NOT_STORED or str(kind) in self._sources:
                continue
            self._sources[str(kind)] = PythonSource(f"elements.{index}.kind", kind, files, _EXAMPLE)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the tables and the files' text, since compiled code and the classes that it defines cannot be."""
        return UserElements, (self._tables, self._files)

    @cached_property
    def loaded(self) -> tuple[NamedElement, ...]:
        classes = {reference: source.execute() for reference, source in self._sources.items()}
        elements = []
        for index, table in enumerate(self._tables):
            keys = dict(table)
            kind = keys.pop("kind")
            elements.append(_build(f"elements.{index}", classes.get(kind, kind), keys))
        return tuple(elements)


def _build(where: str, kind: Any, keys: Mapping[str, Any]) -> NamedElement:
    if kind == NOT_STORED:
        raise InputError(f"{where}.kind: was a Python class, which a run file cannot hold; pass it again")
    if not (isinstance(kind, type) and issubclass(kind, ForceElement | ConstraintElement)):
        raise InputError(f"{where}.kind: derive it from linkwright.ForceElement or linkwright.ConstraintElement")
    name = f"{where} ({kind.__name__})"
    if not isinstance(kind.channels, tuple | list):
        raise InputError(f'{name}: channels: got {kind.channels!r}; give a tuple of names, such as ("torque",)')
    for channel in kind.channels:
        require_channel_name(f"{name}: channels", channel)
    try:
        return NamedElement(name, parse(kind, keys, where))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name}: setting it up {describe_exception(error)}; correct its class") from error
