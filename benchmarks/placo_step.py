"""placo's side of the whole-body benchmark. It runs in a process of its own, since placo pins NumPy and Pinocchio.

The first line of input is the problem, as JSON. Each further line asks for one run, and is answered with a line of
JSON: the CPU seconds of the run, and the joint positions at its end.
"""

import json
import sys
import time

import numpy as np
import placo


def main() -> None:
    problem = json.loads(sys.stdin.readline())
    robot = placo.RobotWrapper(problem["urdf"], placo.Flags.ignore_collisions)
    robot.state.q = np.array([*problem["root"], *robot.state.q[7:]])
    for name, position in problem["joints"].items():
        robot.set_joint(name, position)
    robot.update_kinematics()
    start = robot.state.q.copy()

    solver = placo.KinematicsSolver(robot)
    solver.dt = problem["period"]
    solver.enable_joint_limits(True)
    solver.enable_velocity_limits(True)
    for foot in problem["feet"]:
        solver.add_frame_task(foot, robot.get_T_world_frame(foot)).configure(foot, "hard", 1.0, 1.0)
    path = list(np.array(problem["path"]))
    hand = solver.add_position_task(problem["hand"], path[0])
    hand.configure("hand", "soft", 1.0)
    solver.add_com_task(robot.com_world()).configure("centre of mass", "soft", 1.0)
    posture = solver.add_joints_task()
    posture.set_joints(problem["joints"])
    posture.configure("posture", "soft", problem["posture_weight"])

    for line in sys.stdin:
        solver.problem.use_sparsity, solver.problem.rewrite_equalities = json.loads(line)
        began = time.process_time()
        robot.state.q = start
        robot.update_kinematics()
        for target in path:
            hand.target_world = target
            solver.solve(True)
            robot.update_kinematics()
        seconds = time.process_time() - began
        print(json.dumps([seconds, [robot.get_joint(name) for name in problem["joints"]]]), flush=True)


if __name__ == "__main__":
    main()
