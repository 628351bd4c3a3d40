"""A Franka Panda picks a box off a table, and holds it by friction. It needs `pip install example-robot-data`.

The arm follows waypoints exactly. The fingers are told to close fully, and so squeeze with their effort limit.
"""

from importlib.metadata import files

import numpy as np
from scipy.optimize import least_squares

import linkwright as lw

ARM = [f"panda_joint{number}" for number in range(1, 8)]
BOX = {"name": "box", "box": [0.04, 0.04, 0.06], "xyz": [0.5, 0.1, 0.13], "rpy": [0, 0, 0.2], "mass": 0.5}
TABLE = {"name": "table", "box": [0.4, 0.6, 0.1], "xyz": [0.5, 0.0]}
GRIP = 20.0  # N, for both fingers together

urdf = next(file for file in files("example-robot-data") or () if file.name == "panda.urdf").locate()
panda = lw.load(str(urdf), {"world.base": "fixed", "world.objects": [TABLE, BOX]})


def hand_over_box(height: float) -> list[float]:
    """Return the arm's angles that point the hand down, square to the box, at a height above its centre."""
    turn = BOX["rpy"][2]
    ready = np.array([0.0, 0.0, 0.0, -2.2, 0.0, 2.2, 0.8])

    def miss(angles: np.ndarray) -> np.ndarray:
        posture = lw.RobotState(panda.start.root, np.r_[angles, 0, 0], np.zeros(9))
        hand = posture.frames(panda.robot)[panda.robot.link_index("panda_hand_tcp")]
        x_axis, _, z_axis = hand.rotation.T
        place = hand.xyz - BOX["xyz"] - (0, 0, height)
        return np.r_[place, z_axis - (0, 0, -1), x_axis - (np.cos(turn), np.sin(turn), 0), 1e-3 * (angles - ready)]

    return least_squares(miss, ready).x.tolist()


above, around = hand_over_box(0.15), hand_over_box(0.01)
controller = {
    "kind": "waypoints",
    "joints": [*ARM, "panda_finger_joint1"],
    "points": [[*above, 0.035], [*around, 0.035], [*around, 0.0], [*above, 0.0]],
    "times": [0.0, 0.8, 1.3, 2.1],
    "effort_limit": [87, 87, 87, 87, 12, 12, 12, GRIP],
}
scenario = lw.load(panda, {"duration": 2.5, "controller": controller})

if __name__ == "__main__":
    run = lw.simulate(scenario)
    height = run.objects["box"].xyz[:, 2]
    left, right = (run.contact_force("box", f"panda_{side}finger")[-1] for side in ("left", "right"))
    print(f"The box rose by {height[-1] - height[0]:.4f} m.")
    print(f"Each finger squeezes with {np.hypot(*left[:2]):.2f} N, and together they carry {left[2] + right[2]:.3f} N.")
