"""The examples run, and reach what they promise."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def crawler_stalls_where_statics_say(*numbers):
    """Each series prints its stall load, and then the load and the engine's and the statics' speeds of each case."""
    rest = list(numbers)
    for count in (7, 4, 7, 5):
        limit, rows, rest = rest[0], rest[1 : 1 + 3 * count], rest[1 + 3 * count :]
        loads, speeds = rows[::3], rows[1::3]
        moves = all(speed > 0.01 for load, speed in zip(loads, speeds, strict=True) if load < limit)
        if not (moves and speeds[-1] < 1e-3 and limit < loads[-1] < 1.25 * limit):
            return False
    return not rest


def exoskeleton_step(variable, locked, drives, lost, *tracking):
    """The built-in stride is the optimum, and the figures on the mechanism's page hold."""
    angles, lengths, tilts, slides = (tracking[column::4] for column in range(4))
    return (
        drives + lost == pytest.approx(variable, rel=0.01)
        and (variable, locked) == pytest.approx((24.4, 29.6), rel=0.02)
        and angles == pytest.approx((0.91, 3.4, 5.4, 44, 38, 1.0, 4.8, 7.0, 8.4), rel=0.05)
        and lengths == pytest.approx((0.11, 1.06, 1.06, 1.26, 1.5, 0.12, 1.06, 1.06, 0.35), abs=0.02)
        and max(tilts[:3] + slides[:3] + tilts[5:] + slides[5:]) < 1e-3
        and min(tilts[3:5]) > 10
    )


PROMISES = {
    "crawler_loads.py": crawler_stalls_where_statics_say,
    "exoskeleton_step.py": exoskeleton_step,
    "fit_published_distance.py": lambda damping, engine, ideal: abs(engine - 83.86) < 0.1 and ideal == 182.21,
    "quadruped_trot.py": lambda distance, upright, sideways: distance > 0.6 and upright == 5 and sideways > 0.4,
    "ornithopter_stroke.py": lambda power, climb, *rest: 1.6 < power < 1.8 and climb > 0.44,
    "panda_pick.py": lambda rise, squeeze, lift: (rise, squeeze, lift) == pytest.approx((0.14, 10, 4.905), rel=2e-3),
    "snake_on_pegs.py": lambda bare, among_pegs: among_pegs > 4 * bare > 0,
    "swing_up.py": lambda miss: miss < 0.01,
    "three_sphere_swimmer.py": lambda ratio, circle, best: abs(ratio - 1) < 0.05 and best > 4 * circle > 0,
    "policy_search.py": lambda first, last, *policy: last > 2 * first > 0,
}


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert PROMISES[script.name](*map(float, re.findall(r"-?\d+\.\d+", done.stdout))), done.stdout
