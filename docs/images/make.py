"""Draw the pictures of the README: `python docs/images/make.py`."""

from pathlib import Path

import linkwright as lw
from linkwright.analysis.report.check import check_figure

check_figure(lw.check(lw.load("two-link-snake"))).savefig(Path(__file__).parent / "check.png", dpi=110)
