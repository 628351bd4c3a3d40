"""Standard streams that are closed, or whose reader has left, as in `linkwright list | head -1`."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from linkwright.core.errors import InputError

_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # the second is how Windows reports it


class _TolerantStream:
    """A text stream that discards what is written once nobody reads it. Any other failure is an `InputError`."""

    def __init__(self, stream: TextIO, label: str) -> None:
        self._stream = stream
        self._label = label

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()  # so that a failure shows here, and not as Python exits
        except OSError as error:
            with open(os.devnull, "wb") as sink:  # noqa: PTH123
                os.dup2(sink.fileno(), self._stream.fileno())
            if error.errno not in _READER_LEFT:
                raise InputError(f"{self._label}: cannot write to it: {error.strerror}; send it elsewhere") from error
        return len(text)


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Let a command finish its work, and keep its exit status, though nobody reads what it prints."""
    # Opened in this order, each takes the descriptor of the closed stream, so that no output file gets that number.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    stdout = cast(TextIO, _TolerantStream(sys.stdout, "standard output"))
    stderr = cast(TextIO, _TolerantStream(sys.stderr, "standard error"))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
