"""A Python process of our own, for work that may crash, hang or print. Messages each way are pickles."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from signal import Signals
from typing import Any

from linkwright.core.errors import LinkwrightError

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_KEEP_HEAP = {"MALLOC_TOP_PAD_": "134217728"}  # glibc would return it after each run and fault it in again: 10 % slower


class Ended(Exception):
    """The process is gone."""

    def __init__(self, status: int) -> None:
        signals = {-number: f"on {number.name}" for number in Signals}
        super().__init__(f"its process ended {signals.get(status, f'with status {status}')}")
        self.status = status


class Child:
    """Calls `handler` with each message, and sends back what it yields. Ctrl-C does not reach it."""

    def __init__(self, handler: Callable[[Any], Iterable[Any]]) -> None:
        call = f"serve({handler.__module__!r}, {handler.__name__!r}, {os.getpid()})"
        search_path = [str(entry) for entry in sys.path if isinstance(entry, str)]  # imports ignore other entries
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"import sys; sys.path[:] = {search_path!r}; from {__name__} import serve; {call}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | _KEEP_HEAP,
            start_new_session=True,
        )

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # a dead pipe (EPIPE, or EINVAL on Windows), which `receive` reports
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> Any:
        """The next answer. An error that the handler raised on purpose is raised here."""
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, ValueError, pickle.UnpicklingError):
            raise Ended(self._process.wait()) from None
        if isinstance(answer, LinkwrightError):
            raise answer
        return answer

    def ask(self, message: object) -> Any:
        self.send(message)
        return self.receive()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def serve(module: str, name: str, parent: int) -> None:
    """The child's side. Its own standard streams lead nowhere, and it does not outlive its parent."""
    messages, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
    try:
        handler = getattr(import_module(module), name)
        gc.freeze()  # or every full collection walks all the imported libraries
        while True:
            try:
                for value in handler(pickle.load(messages)):
                    answer(value)
            except LinkwrightError as error:
                answer(error)
    finally:
        os._exit(1)  # PyBullet's own shutdown can hang
