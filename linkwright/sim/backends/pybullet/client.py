"""Private connections to PyBullet, which neither print nor get in the way of a user's own PyBullet code."""

import ctypes
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

_LOCK = threading.RLock()
_IDLE_TIME_STEP = 0.123456789  # s; an unlikely value, which marks an idle connection as ours
_MAX_USES_BETWEEN_RESETS = 16


@contextmanager
def _redirect_c_streams() -> Iterator[None]:
    """Send glibc's `stdout` and `stderr` to the null device. What Python prints, in any thread, is not affected."""
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    sink = ctypes.c_void_p(libc.fopen(os.devnull.encode(), b"w"))
    streams = [ctypes.c_void_p.in_dll(libc, name) for name in ("stdout", "stderr")]
    originals = [stream.value for stream in streams]
    try:
        for stream in streams:
            stream.value = sink.value
        yield
    finally:
        for stream, original in zip(streams, originals, strict=True):
            stream.value = original
        libc.fclose(sink)


@contextmanager
def _redirect_descriptors() -> Iterator[None]:
    """Send the process's standard output and error to the null device, for C libraries other than glibc.

    This also discards what other threads print meanwhile.
    """
    originals = {}
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        with suppress(AttributeError, OSError, ValueError):  # the stream is closed
            stream.flush()
            originals[descriptor] = os.dup(descriptor)
    sink = os.open(os.devnull, os.O_WRONLY)
    try:
        for descriptor in originals:
            os.dup2(sink, descriptor)
        yield
    finally:
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
        os.close(sink)


_discard_output = _redirect_c_streams if platform.libc_ver()[0] == "glibc" else _redirect_descriptors


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what C code prints."""
    with _LOCK, _discard_output():
        yield


with silenced():
    import pybullet


class _IdleConnection(NamedTuple):
    """An open connection whose world is empty."""

    id: int
    uses: int
    """How many worlds it has held since it was last reset."""


_POOLS: dict[bool, list[_IdleConnection]] = {False: [], True: []}
"""The idle connections, by whether they have the direct solver. Opening a new one costs as much as 400 steps."""


class Client:
    """A connection to PyBullet. Its attributes are PyBullet's constants, and its functions bound to this connection.

    The calls that every step makes go to `pybullet` itself, with `id` as their last argument: a keyword costs it 1 µs.

    Args:
        connection: An open connection to use, such as a window's. By default a headless one is provided.
        direct: Whether the world gets PyBullet's direct constraint solver in place of the iterative one.
    """

    def __init__(self, connection: int | None = None, direct: bool = False) -> None:
        self._direct = direct
        self._released = False
        self._needs_reset = False
        self.id, self._uses = _acquire(direct) if connection is None else (connection, 0)
        if direct:
            with silenced():
                self.setPhysicsEngineParameter(constraintSolverType=pybullet.CONSTRAINT_SOLVER_LCP_DANTZIG)

    def filter_pair(self, plane: int, body: int, link: int, collide: bool) -> None:
        """Set whether a plane and a link collide.

        Only a reset makes PyBullet forget this. Otherwise it would apply to the next bodies with these numbers.
        """
        self._needs_reset = True
        self.setCollisionFilterPair(plane, body, -1, link, int(collide))

    def filter_links(self, body: int, first: int, second: int) -> None:
        """Make two links of one body collide. As with `filter_pair`, only a reset undoes this."""
        self._needs_reset = True
        self.setCollisionFilterPair(body, body, first, second, 1)

    def keep_no_shapes(self) -> None:
        """Have `release` free this world's shapes at once, since they are large."""
        self._needs_reset = True

    def release(self) -> None:
        """Empty the world and keep the connection for the next one. A second call does nothing."""
        if self._released or not pybullet.isConnected(self.id):
            return
        self._released = True
        uses = self._uses + 1
        if self._direct and not self._needs_reset and uses < _MAX_USES_BETWEEN_RESETS and self._has_clean_report():
            # A reset discards the direct solver and leaks its working memory. Removing bodies keeps their shapes in
            # memory until the next reset, so one still comes now and then.
            for body in [self.getBodyUniqueId(number) for number in range(self.getNumBodies())]:
                self.removeBody(body)
        else:
            self.resetSimulation()
            uses = 0
        self.setTimeStep(_IDLE_TIME_STEP)
        _POOLS[self._direct].append(_IdleConnection(self.id, uses))

    def _has_clean_report(self) -> bool:
        """Return whether the solver's report is safe to leave to the next world.

        The direct solver repeats the last report of the iterative one, and one iteration there would mean a failure.
        """
        return all(island["numIterationsUsed"] != 1 for island in self.stepSimulation())

    def __getattr__(self, name: str) -> Any:
        value = getattr(pybullet, name)
        if callable(value) and not isinstance(value, type):
            value = partial(value, physicsClientId=self.id)
        setattr(self, name, value)
        return value


def _acquire(direct: bool) -> _IdleConnection:
    """Take an idle connection from the pool, or open a new one."""
    with silenced():
        while _POOLS[direct]:
            idle = _POOLS[direct].pop()
            if _is_still_ours(idle.id):
                return idle
        connection = pybullet.connect(pybullet.DIRECT)
        if connection == 0:  # PyBullet's functions default to connection 0, so it is left to the user
            connection = pybullet.connect(pybullet.DIRECT)
            pybullet.disconnect(0)
        for pool in _POOLS.values():  # the user may have closed an earlier connection of this number
            pool[:] = [idle for idle in pool if idle.id != connection]
        return _IdleConnection(connection, 0)


def _is_still_ours(connection: int) -> bool:
    """Return whether an idle connection is untouched. A user may have closed it, and opened another of its number."""
    if not pybullet.isConnected(connection):
        return False
    return bool(pybullet.getPhysicsEngineParameters(connection)["fixedTimeStep"] == _IDLE_TIME_STEP)
