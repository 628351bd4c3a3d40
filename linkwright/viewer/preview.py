"""Poses to draw for a robot that has no mass, and so cannot be simulated."""

import numpy as np

from linkwright.core.errors import InputError
from linkwright.core.rotations import to_quaternion
from linkwright.elements import Loop
from linkwright.robots.loops import LoopClosure
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory

_MAX_POSES = 2000
_POSES_PER_SECOND = 100


def kinematic_preview(scenario: Scenario) -> tuple[Trajectory, str]:
    """Return the robot's poses as a run that serves only for drawing, and a note that says what they are.

    The root stays at its start. Prescribed joints follow their gait, loops stay closed, and other joints stand still.
    """
    robot = scenario.engine_robot
    start = scenario.engine_start
    drive = scenario.drive
    follows_gait = bool(drive.prescribed_on_gait)
    count = min(2 + round(scenario.duration * _POSES_PER_SECOND), _MAX_POSES) if follows_gait else 1
    times = np.linspace(0, scenario.duration, count)
    shapes = np.tile(start.positions[robot.independent_indices], (count, 1))
    driven = [robot.independent.index(name) for name in scenario.prescribed]
    for row in range(1, count):
        shapes[row] = shapes[row - 1]
        shapes[row, driven] = drive.gait.state(times[row])[0, drive.modes.is_prescribed]
        if robot.tagged(Loop):
            try:
                shapes[row] = LoopClosure(robot).close(shapes[row], driven)
            except InputError as error:
                raise InputError(f"{scenario.name}: at t = {times[row]:.3g} s, {error}") from None

    gearing, offset = robot.gearing
    positions = shapes @ gearing.T + offset
    run = Trajectory(
        scenario,
        "engine",
        times,
        xyz=np.tile(start.root.xyz, (count, 1)),
        quaternion=np.tile(to_quaternion(start.root.rotation), (count, 1)),
        velocity=np.zeros((count, 3)),
        angular_velocity=np.zeros((count, 3)),
        positions=positions,
        speeds=np.zeros_like(positions),
        efforts=np.zeros_like(positions),
        channels={},
        events=(),
    )
    shown = "its gait, with the root and the passive joints held still" if follows_gait else "its starting pose"
    return run, f"the picture is no simulation: it shows {shown}"
