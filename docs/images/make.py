"""Draw the pictures of the README: `python docs/images/make.py`."""

from pathlib import Path

import linkwright as lw
from linkwright.analysis.report.check import check_figure

GALLERY = {"n-link-snake": (4, 1), "ornithopter-smooth": (2, 1), "sarrus-crawler": (1.4, 0.4), "simian-reach": (6, 2)}

for name, (duration, speed) in GALLERY.items():
    run = lw.simulate(lw.load(name, {"duration": duration}))
    lw.render(run, Path(__file__).parent / f"{name}.gif", size=(280, 210), fps=16, speed=speed)
check_figure(lw.check(lw.load("two-link-snake"))).savefig(Path(__file__).parent / "check.png", dpi=110)
