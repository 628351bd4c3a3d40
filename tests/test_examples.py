"""The examples run, and reach what they promise."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PROMISES = {
    "fit_published_distance.py": lambda damping, engine, ideal: abs(engine - 83.86) < 0.1 and ideal == 182.21,
    "quadruped_trot.py": lambda distance, upright, sideways: distance > 0.6 and upright == 5 and sideways > 0.4,
    "panda_pick.py": lambda rise, squeeze, lift: (rise, squeeze, lift) == pytest.approx((0.14, 10, 4.905), rel=2e-3),
    "snake_on_pegs.py": lambda bare, among_pegs: among_pegs > 4 * bare > 0,
    "swing_up.py": lambda miss: miss < 0.01,
    "policy_search.py": lambda first, last, *policy: last > 2 * first > 0,
}


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert PROMISES[script.name](*map(float, re.findall(r"-?\d+\.\d+", done.stdout))), done.stdout
