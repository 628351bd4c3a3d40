"""Draw the pictures of the README and the manual: `python docs/images/make.py`."""

from pathlib import Path

import linkwright as lw
from linkwright.analysis.checking.report import check_figure

# The duration and the playback speed.
GALLERY = {"n-link-snake": (4, 1), "ornithopter-smooth": (2, 1), "sarrus-crawler": (1.4, 0.4), "simian-reach": (6, 2)}
GALLERY |= {
    "sarrus-crawler-motor": (1.2, 0.4),
    "two-link-snake": (6.28, 3),
    "purcell-swimmer": (6.28, 3),
    "exoskeleton-leg": (0.8, 0.5),
    "snakeboard": (6.28, 3),
    "differential-drive": (4, 2),
    "car-with-trailer": (4, 2),
    "balancer": (2, 1),
    "rolling-disc": (2, 1),
    "bicycle": (2, 1),
    "simian-stairs": (74, 16),
    "surrogate-drive": (10, 3),
    "ideal-fluid-swimmer": (6.28, 3),
    "sand-swimmer": (6.28, 3),
    "falling-cat": (0.5, 0.25),
    "satellite": (4, 2),
    "helical-swimmer": (3, 1.5),
    "serpenoid-swimmer": (6.28, 3),
    "twistcar": (8, 3),
    "elastic-swimmer": (6.28, 3),
    "inchworm": (10, 4),
    "hexapod": (6, 3),
}
# Without gravity, the camera in effect falls with the cat.
OVERRIDES = {"falling-cat": {"world.gravity": [0, 0, 0]}, "serpenoid-swimmer": {"parameters.links": 16}}

for name, (duration, speed) in GALLERY.items():
    run = lw.simulate(lw.load(name, {"duration": duration} | OVERRIDES.get(name, {})))
    lw.render(run, Path(__file__).parent / f"{name}.gif", size=(280, 210), fps=16, speed=speed)
check_figure(lw.check(lw.load("two-link-snake"))).savefig(Path(__file__).parent / "check.png", dpi=110)
