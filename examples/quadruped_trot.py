"""A Unitree Go1 trots over rough ground and is pushed from the side. It needs `pip install example-robot-data`.

The diagonal pairs of legs swing in turn. Each foot lands where it slows the trunk to the wanted velocity (Raibert's
rule), and is held at the height at which it touches down. A PD law on each joint tracks the feet.
"""

import math
from importlib.metadata import files

import linkwright as lw

LEGS = ("FR", "FL", "RR", "RL")
JOINTS = [f"{leg}_{part}_joint" for leg in LEGS for part in ("hip", "thigh", "calf")]
FEET = [f"{leg}_foot" for leg in LEGS]
BONE = 0.213  # m; the length of the thigh and of the calf
HEIGHT = 0.3  # m; of the hips above the feet


def leg_angles(x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return the angles of a leg whose foot is at (x, y, z) from the top of its thigh."""
    depth = math.hypot(y, z)
    bend = math.acos(min(1.0, math.hypot(x, depth) / (2 * BONE)))
    return math.atan2(y, -z), bend - math.atan2(x, depth), -2 * bend


class Trot:
    """Gives the twelve joint torques."""

    def __init__(self, speed: float = 0.5, step_time: float = 0.18, lift: float = 0.09) -> None:
        self.speed, self.step_time, self.lift = speed, step_time, lift
        self.feet = [[0.0, 0.0, -HEIGHT] for _ in LEGS]  # where each is wanted, from the top of its thigh
        self.time = 0.0

    def __call__(self, state: lw.State) -> list[float]:
        rotation = state.posture.root.rotation
        ahead, left, _ = (state.velocity @ rotation).tolist()
        forward_x, left_x, up_x = rotation[2].tolist()  # the vertical, in the trunk's axes
        is_down = state.contacts.touching(*FEET).tolist()
        elapsed, self.time = state.time - self.time, state.time
        steps, progress = divmod(state.time / self.step_time, 1.0)
        wanted = self.speed * min(1.0, state.time)
        landing = (self.step_time / 2 * ahead + 0.08 * (ahead - wanted), (self.step_time / 2 + 0.08) * left)

        targets: list[float] = []
        for number, foot in enumerate(self.feet):
            if (number in (0, 3)) == (steps % 2 == 0):  # it swings
                share = min(1.0, 3 * elapsed / (self.step_time * (1.05 - progress)))
                foot[0] += share * (landing[0] - foot[0])
                foot[1] += share * (landing[1] - foot[1])
                if not (is_down[number] and progress > 0.6):
                    foot[2] = self.lift * math.sin(math.pi * progress) - HEIGHT
            else:
                foot[0] -= elapsed * (ahead + wanted) / 2
                foot[1] -= elapsed * left / 2
                tilt = (0.19 if number < 2 else -0.19) * forward_x + (0.13 if number % 2 else -0.13) * left_x
                foot[2] += 20 * elapsed * (0.5 * tilt / up_x - HEIGHT - foot[2])
            targets += leg_angles(*foot)
        joints = zip(targets, state.positions.tolist(), state.speeds.tolist(), strict=True)
        return [120 * (target - position) - 2 * speed for target, position, speed in joints]


def scenario() -> lw.Scenario:
    urdf = next(file for file in files("example-robot-data") or () if file.name == "go1.urdf").locate()
    return lw.load(
        str(urdf),
        {
            "duration": 5.0,
            "repair_inertia": True,  # of its root, which is a frame with next to no mass
            "start.joints": dict(zip(JOINTS, leg_angles(0, 0, -HEIGHT) * 4, strict=True)),
            "controller": {"kind": "python", "function": Trot, "joints": JOINTS},
            "world.terrain": {"kind": "rough", "height": 0.03, "cell": 0.15, "size": [8, 6], "seed": 1},
            "loads": [{"link": "trunk", "force": [0, 100, 0], "start": 2.5, "stop": 2.6}],
        },
    )


if __name__ == "__main__":
    run = lw.simulate(scenario())
    falls = [event.time for event in run.events if event.kind == "fall"]
    print(f"It went {run.xyz[-1, 0]:.2f} m, and stayed up for {min(falls, default=run.time[-1]):.1f} s.")
    print(f"The push sent it sideways at {run.velocity[:, 1].max():.2f} m/s.")
