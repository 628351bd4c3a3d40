"""What the snakes on a serpenoid wave were designed to do."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.metrics import travel_metrics

pytestmark = pytest.mark.slow


def test_on_scales_it_advances_and_an_offset_turns_it_to_the_right():
    assert travel_metrics(lw.simulate(lw.load("n-link-snake-scales")))["speed"] > 0.2
    assert travel_metrics(lw.simulate(lw.load("n-link-snake-scales", {"controller.offset": 0.1})))["rotation"] < -1


def test_it_passes_every_waypoint():
    scenario = lw.load("n-link-snake-waypoints")
    path = lw.simulate(scenario).centre_of_mass[:, :2]
    misses = [np.linalg.norm(path - waypoint, axis=1).min() for waypoint in scenario.settings.controller["waypoints"]]
    assert len(misses) == 3 and max(misses) < 0.1
