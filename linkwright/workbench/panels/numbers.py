"""Fields for numbers of any size.

viser's own number boxes drop the "e" of 2e-8, and round and clamp what is typed, so these are fields of text.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import viser

from linkwright.core.errors import InputError
from linkwright.viewer.picture import Slider
from linkwright.workbench.actions import ActionQueue

TYPING_DELAY = 0.6
"""How long typed text must stand before it is used, in s."""
_POSITIONS = 1000.0  # of a slider


def power_of_ten(size: float) -> float:
    """Return the largest power of ten that is not above a size, or 1 for a size of zero."""
    return 10.0 ** math.floor(math.log10(abs(size))) if size else 1.0


def _as_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _as_number(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    return None


class NumberField:
    """A number that can be typed and, if it has a `slider`, also dragged. It calls `apply` with each new value.

    What the user has typed is never written over, since they may be half way through it. While that is not the value in
    use, the label says which is.
    """

    def __init__(
        self,
        gui: viser.GuiApi,
        actions: ActionQueue,
        label: str,
        value: float,
        apply: Callable[[float], object],
        slider: Slider | None = None,
        hint: str | None = None,
    ) -> None:
        self._actions = actions
        self._label = label
        self._value = value
        self._apply = apply
        self._text = gui.add_text(label, _as_text(value), hint=hint)
        actions.on_change(self._text, self._typed, TYPING_DELAY)
        self._slider = None
        if slider:
            self._low, self._high = slider.low, slider.high
            self._slider = gui.add_multi_slider("", 0.0, _POSITIONS, 1.0, (0.0,), marks=())
            actions.on_change(self._slider, self._dragged)

    def _typed(self, text: str) -> None:
        value = _as_number(text)
        if value is None:
            raise InputError(f"{self._label}: got {text!r:.40}; give a number, such as 0.5 or 2e-8")
        if value != self._value:
            self._apply(value)

    def _dragged(self, positions: tuple[float, ...]) -> None:
        span = self._high - self._low
        value = self._low + span * min(max(0.0, positions[0] / _POSITIONS), 1.0)
        self._apply(round(value, -round(math.log10(power_of_ten(span / _POSITIONS)))))

    def show(self, value: float) -> None:
        """Say which value is in use. A slider's range grows to hold it."""
        if value != self._value and _as_number(self._text.value) != value:
            self._actions.set_value(self._text, _as_text(value))
        self._value = value
        is_in_use = _as_number(self._text.value) == value or self._actions.is_waiting(self._text)
        self._text.label = self._label if is_in_use else f"⚠ {self._label} is still {value:.6g}"
        if self._slider:
            self._low, self._high = min(self._low, value), max(self._high, value)
            position = round(_POSITIONS * (value - self._low) / (self._high - self._low))
            self._actions.set_value(self._slider, (float(position),))

    def remove(self) -> None:
        """Take it out of the page."""
        self._text.remove()
        if self._slider:
            self._slider.remove()


class TruthField:
    """A checkbox that is used like a `NumberField`."""

    def __init__(
        self, gui: viser.GuiApi, actions: ActionQueue, label: str, value: bool, apply: Callable[[bool], object]
    ) -> None:
        self._actions = actions
        self._box = gui.add_checkbox(label, value)
        self.remove = self._box.remove
        actions.on_change(self._box, apply)

    def show(self, value: float) -> None:
        """Say which value is in use."""
        self._actions.set_value(self._box, value)
