"""A child Python process, for work that may crash, hang or print. Messages in both directions are pickled."""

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
# Without this, glibc returns the heap after each run and faults it in again, which is 10 % slower.
_KEEP_HEAP = {"MALLOC_TOP_PAD_": "134217728"}


class ChildExited(Exception):
    """The child process has ended. `status` is its exit status, or minus the number of the signal that ended it."""

    def __init__(self, status: int) -> None:
        signals = {-number: f"on {number.name}" for number in Signals}
        super().__init__(f"its process ended {signals.get(status, f'with status {status}')}")
        self.status = status


class ChildProcess:
    """A child process that calls `handler` with each message, and sends back every value that it yields.

    The handler must be a module-level function. The process has its own session, so Ctrl-C does not reach it.
    """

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
        """Send a message without waiting for an answer."""
        assert self._process.stdin
        with suppress(OSError):  # a dead pipe (EPIPE, or EINVAL on Windows), which `receive` reports
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> Any:
        """Wait for the next answer.

        Raises:
            ChildExited: The process ended before it answered.
            LinkwrightError: The handler raised this error.
        """
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, ValueError, pickle.UnpicklingError):
            raise ChildExited(self._process.wait()) from None
        if isinstance(answer, LinkwrightError):
            raise answer
        return answer

    def ask(self, message: object) -> Any:
        """Send a message, and return the first answer."""
        self.send(message)
        return self.receive()

    def close(self) -> None:
        """Kill the process, and close its pipes."""
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def serve(module: str, name: str, parent: int) -> None:
    """Run the child's side: answer messages with the function `name` of `module`, until the process `parent` ends.

    The pipes are moved off the standard streams, so that nothing the handler prints or reads can corrupt a message.
    """
    messages = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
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
