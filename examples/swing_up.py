"""A controller that swings a pendulum up with a weak motor, and balances it.

Run this file, or tune its parameters with sliders: linkwright gui examples/swing_up.toml
"""

from math import cos, pi, remainder
from pathlib import Path

import linkwright as lw


def swing_up(state: lw.State, pump: float, stiffness: float, damping: float) -> list[float]:
    angle, speed = state.joint("swing")
    from_top = remainder(angle - pi, 2 * pi)
    if abs(from_top) < 0.3:
        return [-stiffness * from_top - damping * speed]
    missing_energy = 9.81 * (1 + cos(angle)) - speed**2 / 2
    return [pump * missing_energy * speed]


if __name__ == "__main__":
    run = lw.simulate(lw.load(Path(__file__).with_suffix(".toml")))
    print(f"It ends {abs(remainder(run.joint('swing')[-1] - pi, 2 * pi)):.4f} rad from upright")
