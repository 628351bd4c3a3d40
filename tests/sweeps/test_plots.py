"""The heat maps of a sweep with very many points."""

import numpy as np
import pytest

from linkwright.sweeps.key_axis import KeyAxis
from linkwright.sweeps.metric_plots import VERDICTS, plot_metrics


def test_many_scattered_points_become_cells_of_their_mean_and_worst_verdict():
    x, y = np.random.default_rng(0).random((2, 10_000))
    verdicts = np.where(x + 2 * y == (x + 2 * y).max(), 2.0, 0.0)
    metrics = {"speed": np.where(x < 0.2, np.nan, x + 2 * y), "verdict": verdicts}
    figure = plot_metrics([KeyAxis("x", x, {}), KeyAxis("y", y, {})], metrics, verdicts > 0, {}, VERDICTS)
    speed, verdict = (panel.images[0].get_array() for panel in figure.axes[:2])
    centres = (np.arange(50) + 0.5) / 50
    assert np.abs(speed - (centres + 2 * centres[:, None])).max() < 0.06  # a cell spans that much
    assert speed.mask[:, :9].all() and speed.mask[:, 11:].mean() < 0.05
    assert verdict.sum() == verdict[-1, -1] == 2
    assert figure.axes[0].collections[0].get_offsets().tolist() == [[49, 49]]


def test_bins_leave_categories_and_missing_values_apart():
    values = np.array([1, 2, np.nan, 3, 5])
    assert KeyAxis("a", values, {}).binned(2).values == pytest.approx([1.5, 1.5, np.nan, 4, 4], nan_ok=True)
    assert KeyAxis("a", np.arange(3.0), "abc").binned(2).values.tolist() == [0, 1, 2]
