"""A smooth snake gets nowhere on a bare floor, whose friction is the same in all directions, but pushes off pegs.

The pegs stand beside the snake's wavy track, behind it at each place where the track crosses its own mean line.
"""

from pathlib import Path

import numpy as np

import linkwright as lw

LINK = 0.1  # m
LAG = 2 * np.pi / 8  # rad from one joint to the next, so that a wave is eight links long
SWING = 0.9  # rad; the largest angle between the track and its mean line
CLEARANCE = 0.05  # m; the radii of the snake and of a peg, and a little room

controller = {"kind": "wave", "amplitude": 2 * SWING * np.sin(LAG / 2), "lag": LAG, "omega": 3.0}
controller |= {"drive": "pid", "kp": 10.0, "kd": 0.05}
bare = lw.load(Path(__file__).with_suffix(".xacro"), {"duration": 3.0, "controller": controller})


def pegs() -> list[dict[str, object]]:
    """Return two pegs for each wave of the track that the snake starts on."""
    frames = bare.start.frames(bare.robot)
    wave = frames[0].xyz[:2] - frames[8].xyz[:2]  # the track repeats after this
    ahead = wave / np.linalg.norm(wave)
    leftward = [frame.rotation[:2, 0] @ (-ahead[1], ahead[0]) for frame in frames[:8]]
    places = []
    for link, side in ((np.argmax(leftward), 1), (np.argmin(leftward), -1)):
        first = frames[link].point((-LINK / 2, side * CLEARANCE, 0))[:2]
        places += [first + number * wave for number in range(-1, 3)]
    return [
        {"name": f"peg{number}", "cylinder": [0.025, 0.1], "xyz": place.tolist(), "friction": 0.5}
        for number, place in enumerate(places)
    ]


among_pegs = lw.load(bare, {"world.objects": pegs()})

if __name__ == "__main__":
    for name, scenario in (("On the bare floor", bare), ("Among pegs", among_pegs)):
        print(f"{name} it went {np.linalg.norm(lw.simulate(scenario).displacement):.3f} m.")
