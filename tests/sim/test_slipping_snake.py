"""Slip moves a two-link snake of identical links, which ideal wheels keep in place."""

import numpy as np

import linkwright as lw


def test_the_two_rate_gait_moves_identical_links_that_slip():
    identical = {"length2": 0.162, "mass2": 0.0526, "inertia2": 0.01022, "friction": 0.001}
    run = lw.simulate(lw.load("two-link-snake-two-rate", {"parameters": identical}))
    assert np.linalg.norm(run.displacement) > 0.5e-3
