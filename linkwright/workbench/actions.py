"""The queue through which the page's events reach the one thread that owns the simulation."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import viser

Action = Callable[[], object]


class ActionQueue:
    """Actions in the order in which they were asked for. Of those with one key, only the latest is kept."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, tuple[float, Action]] = {}
        """Each with the time at which it is due."""
        self._changed = threading.Condition()

    def post(self, action: Action, key: Hashable = None, delay: float = 0.0) -> None:
        """Ask for an action, from any thread. It is due after `delay` seconds."""
        key = object() if key is None else key
        with self._changed:
            self._waiting.pop(key, None)
            self._waiting[key] = time.monotonic() + delay, action
            self._changed.notify()

    def take(self, timeout: float) -> Action | None:
        """Return the first action that is due, or None if none is within `timeout` seconds.

        One that is due at once does not overtake earlier ones that are delayed, but makes them due too.
        """
        with self._changed:
            if not self._changed.wait_for(self._has_due, max(0.0, timeout)):
                return None
            return self._waiting.pop(next(iter(self._waiting)))[1]

    def _has_due(self) -> bool:
        now = time.monotonic()
        return any(due <= now for due, _ in self._waiting.values())

    def is_waiting(self, control: Any) -> bool:
        """Return whether the user has given a control a value that has not been acted on yet."""
        return id(control) in self._waiting

    def set_value(self, control: Any, value: object) -> None:
        """Show a value in a control, unless one of the user's is waiting."""
        if not self.is_waiting(control):
            control.value = value

    def on_click(self, button: viser.GuiButtonHandle, action: Action) -> None:
        """Post an action for every click of a button."""

        async def clicked(_: object) -> None:
            self.post(action)

        button.on_click(clicked)

    def on_change(self, control: Any, action: Callable[[Any], object], delay: float = 0.0) -> None:
        """Post `action(value)` when the user, and not the program, changes a control that is still in the page.

        The value is whatever the browser sent, which need not be within the control's range or among its options.
        """

        async def changed(event: viser.GuiEvent) -> None:
            if event.client is not None:
                value = control.value
                self.post(lambda: control._impl.removed or action(value), id(control), delay)

        control.on_update(changed)
