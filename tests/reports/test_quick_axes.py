"""A report that is drawn on quick axes looks like one on Matplotlib's own."""

import base64
import re

import matplotlib
import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy.ndimage import maximum_filter

import linkwright as lw
from linkwright.reports.page import embed_figure
from linkwright.reports.quick_axes import quick_figures
from linkwright.reports.style import STYLE, legend, panels, styled


@styled
def sample_figure():
    """Common factors on both axes, a legend, a reversed axis, arrows, a fixed aspect and a colour bar."""
    figure, (curves, circle, heat_map) = panels(3)
    angle = np.linspace(0, 7, 50)
    curves.plot(1e8 * angle, 1e-7 * np.sin(angle), label="sine")
    curves.set(title="Under a factor", xlabel="time (s)", ylabel="m")
    legend(curves)
    circle.plot(np.cos(angle), np.sin(angle))
    circle.quiver(np.cos(angle), np.sin(angle), angle, np.where(angle > 6, np.nan, 2), color="grey", pivot="middle")
    circle.set_aspect("equal", "datalim")
    circle.invert_yaxis()
    figure.colorbar(heat_map.imshow(1e-9 * np.outer(np.cos(angle), angle), origin="lower"), ax=heat_map, shrink=0.75)
    heat_map.set(title="Heat map", xlabel="alpha1", ylabel="alpha2")
    heat_map.grid(False)
    return figure


def ink(figure):
    """The darkness of each pixel, in the layout that the figure has already."""
    figure.set_layout_engine("none")
    figure.dpi = 200
    canvas = FigureCanvasAgg(figure)
    with matplotlib.rc_context(STYLE | {"text.hinting": "none"}):
        canvas.draw()
    return 1 - np.asarray(canvas.buffer_rgba())[..., :3].mean(axis=2) / 255


def test_quick_axes_give_the_same_layout_and_the_same_picture():
    ordinary = sample_figure()
    with quick_figures():
        quick = sample_figure()
    embed_figure(ordinary)
    embed_figure(quick)
    for expected, found in zip(ordinary.axes, quick.axes, strict=True):
        assert not found.yaxis.get_major_ticks()
        assert found.get_position().bounds == pytest.approx(expected.get_position().bounds, abs=1e-9)
    first, second = ink(ordinary), ink(quick)
    # Agg moves text by up to two pixels, and shades its edges differently. A missing mark or digit counts as 1.
    assert (first - maximum_filter(second, 5)).max() < 0.5
    assert (second - maximum_filter(first, 5)).max() < 0.5


def test_a_user_gets_ordinary_figures_and_a_change_to_one_is_saved(tmp_path):
    analysis = lw.analyze(lw.load("pendulum", {"duration": 0.05}))
    analysis.save(tmp_path / "quick.html")
    figure = analysis.figures["motion"]
    assert all(type(panel) is Axes for panel in figure.axes)
    figure.axes[0].set_title("Changed")
    canvas, dpi = figure.canvas, figure.dpi
    analysis.save(tmp_path / "changed.html")
    pictures = re.findall(r'svg\+xml;base64,([^"]+)', (tmp_path / "changed.html").read_text())
    assert any(b"Changed" in base64.b64decode(picture) for picture in pictures)
    assert (figure.canvas, figure.dpi) == (canvas, dpi)
