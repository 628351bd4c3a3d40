"""What is found in reading a robot file. It is gathered, so that all of a file's problems are reported at once."""

from collections.abc import Iterable

from linkwright.core.errors import InputError

_NAMES_SHOWN = 4


class Findings:
    """The problems for which a file is refused, and the notes with which it loads."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._places: dict[str, list[str]] = {}

    def problem(self, where: str, text: str) -> None:
        """Record a reason to refuse the file."""
        self.problems.append(f"{where}: {text}" if where else text)

    def note(self, text: str, place: str = "") -> None:
        """Record a note. All places with the same `text` share one, and are listed where it has "{places}"."""
        self._places.setdefault(text, []).append(place)

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes, in the order in which they were first made."""
        return tuple(text.replace("{places}", some_of(places)) for text, places in self._places.items())

    def refuse_if_any(self) -> None:
        """Raise an `InputError` that lists every problem, if there is one."""
        if self.problems:
            raise InputError(problem_list(self.problems))


def problem_list(problems: Iterable[str]) -> str:
    """Return a single problem as it is, and several as a list with one on each line."""
    first, *others = distinct = list(dict.fromkeys(problems))
    return "\n  - ".join([f"has {len(distinct)} problems:", *distinct]) if others else first


def some_of(names: Iterable[str]) -> str:
    """Return the first few distinct names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= _NAMES_SHOWN + 1:
        return ", ".join(distinct)
    return f"{', '.join(distinct[:_NAMES_SHOWN])} and {len(distinct) - _NAMES_SHOWN} more"


def passive_joints(names: Iterable[str]) -> str:
    """Return "joint 'a' is passive" for a message, or the plural."""
    quoted = [f"'{name}'" for name in names]
    return f"joint {quoted[0]} is passive" if len(quoted) == 1 else f"joints {some_of(quoted)} are passive"
