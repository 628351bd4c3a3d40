"""The key of a sweep's point: a hash of all that decides its result."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from linkwright.scenario.loading import split_dotted_key

_LARGEST_NUMBER = 1e300


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class KeyInputs(NamedTuple):
    """What a key is made from."""

    settings: dict[str, Any]
    """The scenario's keys with their defaults. Integers are floats here, so that 1 and 1.0 give the same key."""
    digest: str
    """A hash of all the rest: the robot, the files, the solver and the software."""

    @property
    def text(self) -> str:
        return json.dumps(self, sort_keys=True)

    @property
    def key(self) -> str:
        return content_hash(self.text.encode())


def numbers_text(value: object) -> str:
    """Return a finite number, or a list of them to any depth, as `KeyInputs.text` spells it.

    Raises:
        ValueError: It is anything else, such as true or a text.
    """
    if isinstance(value, list):
        return f"[{', '.join(map(numbers_text, value))}]"
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST_NUMBER:
        return repr(float(value))
    raise ValueError(f"{value!r} is not a finite number")


class KeyTemplate:
    """Gives the keys of points that differ from one point only in some numbers, without validating a whole scenario.

    Args:
        inputs: Those of the one point, which sets each of `dotted_keys`.
        dotted_keys: The scenario keys that differ. They must have no effect on `inputs.digest`.
    """

    def __init__(self, inputs: KeyInputs, dotted_keys: Sequence[str]) -> None:
        settings = deepcopy(inputs.settings)
        markers = [uuid.uuid4().hex for _ in dotted_keys]
        for key, marker in zip(dotted_keys, markers, strict=True):
            *parents, last = split_dotted_key(key)
            table: Any = settings
            for part in parents:
                table = table[int(part) if isinstance(table, list) else part]
            table[int(last) if isinstance(table, list) else last] = marker
        self._format = inputs._replace(settings=settings).text.replace("{", "{{").replace("}", "}}")
        for index, marker in enumerate(markers):
            self._format = self._format.replace(f'"{marker}"', f"{{{index}}}")

    def key(self, texts: Sequence[str]) -> str:
        """Return the key of the point whose values have these `numbers_text`."""
        return content_hash(self._format.format(*texts).encode())
