"""Find the rolling damping at which the two-link snake covers the published 83.86 mm in its first period.

This is a fit: one free parameter is matched to one number, so it confirms nothing about the paper or the model.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

import linkwright as lw


def millimetres(damping: float, solver: Callable[[lw.Scenario], lw.Trajectory] = lw.predict) -> float:
    centre = solver(lw.load("two-link-snake", {"parameters.rolling_damping": damping})).centre_of_mass
    return 1000 * float(np.linalg.norm(centre[-1] - centre[0]))


damping = brentq(lambda trial: millimetres(trial) - 83.86, 1e-4, 1.0, xtol=1e-8)
print(f"Fitted rolling damping: {damping:.5f} N·s/m on each axle")
print(f"With it the engine covers {millimetres(damping, lw.simulate):.2f} mm; with none, {millimetres(0.0):.2f} mm")
