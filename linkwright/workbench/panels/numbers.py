"""Sliders and number fields whose steps and digits suit a value of any size."""

import math
from decimal import Decimal

import viser

from linkwright.viewer.picture import Slider

TYPING_DELAY = 0.6
"""How long a typed number must stand before it is used, in s, so that "0.25" is not first tried as 0 and 0.2."""


def power_of_ten(size: float) -> float:
    """Return the largest power of ten that is not above a size, or 1 for a size of zero."""
    return 10.0 ** math.floor(math.log10(abs(size))) if size else 1.0


def add_slider(gui: viser.GuiApi, label: str, slider: Slider) -> viser.GuiSliderHandle[float]:
    """Add a slider of at least a hundred steps, whose range is widened to round numbers."""
    step = power_of_ten(slider.high - slider.low) / 100
    low, high = step * math.floor(slider.low / step), step * math.ceil(slider.high / step)
    value = float(slider.value)
    control = gui.add_slider(label, min(low, value), max(high, value), step, value, marks=())
    control.precision = max(0, round(-math.log10(step))) + 1
    return control


def add_number(gui: viser.GuiApi, label: str, value: float, hint: str | None = None) -> viser.GuiNumberHandle[float]:
    """Add a field that shows a number with all its digits, and takes any other."""
    control = gui.add_number(label, float(value), step=power_of_ten(value) / 10, hint=hint)
    control.precision = max(15, 6 - Decimal(value).adjusted())
    return control
