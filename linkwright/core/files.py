"""Reading and writing whole files, with errors a user can act on."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from linkwright.core import limits
from linkwright.core.errors import InputError


def read_bytes(path: Path, max_bytes: int = limits.BINARY_BYTES) -> bytes:
    """Read a file, or raise an `InputError` if it cannot be read or is larger than `max_bytes`."""
    try:
        size = path.stat().st_size
        if size > max_bytes:
            raise InputError(
                f"{path}: {size / limits.MB:,.1f} MB is past the limit of {max_bytes // limits.MB:,} MB; "
                "check that it is the right file, or shorten it"
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}; check the path") from error


def read_text(path: Path, max_bytes: int = limits.TEXT_BYTES) -> str:
    """Read a UTF-8 file, with or without a byte order mark, or raise an `InputError`."""
    try:
        return read_bytes(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from error


@dataclass(frozen=True)
class Attachments:
    """The text files that a scenario names. They are read once and kept, so that they travel with it."""

    folder: Path | None
    """The folder that names are relative to, or None if all the files are in `texts` already."""
    texts: dict[str, str] = field(default_factory=dict)
    """The text of each file that has been read, by name."""
    source: "Attachments | None" = None
    """If given, files are taken from there, and `texts` ends up with just those that were asked for."""

    def has(self, name: str) -> bool:
        """Whether `read` would find a file of this name."""
        if self.source:
            return self.source.has(name)
        return name in self.texts or (self.folder is not None and os.path.isfile(self.folder / name))  # noqa: PTH113

    def read(self, name: str) -> str:
        """Return a file's text, and keep it in `texts`."""
        return self.converted(name, read_text)

    def converted(self, name: str, as_text: Callable[[Path], str]) -> str:
        """Return the text that `as_text` makes of a file, and keep it in `texts`."""
        if self.source:
            self.texts[name] = self.source.converted(name, as_text)
        elif name not in self.texts:
            if self.folder is None:
                raise InputError(f"{name}: is not among the files that the scenario was stored with")
            self.texts[name] = as_text(self.folder / name)
        return self.texts[name]


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose content replaces `path` only once it is complete."""
    temporary = path.parent / _temporary_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


def require_writable(path: Path) -> None:
    """Raise the error that `write_atomically` would, by trying the same names in a scratch folder that is removed."""
    folder = Path(os.path.realpath(path.parent))
    try:
        existing = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
        with TemporaryDirectory(prefix=".", dir=existing) as scratch:
            trial = scratch / folder.relative_to(existing)
            trial.mkdir(parents=True, exist_ok=True)
            (trial / _temporary_name(path)).touch()
    except OSError as error:
        raise _unwritable(path, error) from error


def _temporary_name(path: Path) -> str:
    """Return the name under which a file is written at first. No other process or thread uses the same one."""
    return f".{path.name}.{os.getpid()}.{threading.get_native_id()}.part"


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write it: {error.strerror}; choose another path")
