"""A private connection to PyBullet, whose C code is kept out of the user's output."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

_STREAMS = threading.RLock()
_IDLE: list[int] = []


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what C code prints, by pointing the process's own streams elsewhere."""
    with _STREAMS:
        sys.stdout.flush()
        sys.stderr.flush()
        saved, sink = {stream: os.dup(stream) for stream in (1, 2)}, os.open(os.devnull, os.O_WRONLY)
        try:
            for stream in saved:
                os.dup2(sink, stream)
            yield
        finally:
            if os.name == "posix":
                ctypes.CDLL(None).fflush(None)
            for stream, original in saved.items():
                os.dup2(original, stream)
                os.close(original)
            os.close(sink)


with silenced():
    import pybullet


class Client:
    """PyBullet's functions, bound to a world of their own, and its constants."""

    def __init__(self, connection: int | None = None) -> None:
        try:
            self.id = _IDLE.pop() if connection is None else connection
        except IndexError:
            self.id = pybullet.connect(pybullet.DIRECT)

    def release(self) -> None:
        """Empty the world and keep the connection, since a new one costs as much as 400 steps."""
        self.resetSimulation()
        _IDLE.append(self.id)

    def __getattr__(self, name: str) -> Any:
        value = getattr(pybullet, name)
        if callable(value) and not isinstance(value, type):
            value = partial(value, physicsClientId=self.id)
        setattr(self, name, value)
        return value
