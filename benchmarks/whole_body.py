"""One step of whole-body control at 28 joints, against placo and mink on the same problems."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import mink
import mujoco
import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright import wholebody as wb
from linkwright.controllers.state import ClosestPoints
from linkwright.core.rotations import to_quaternion
from linkwright.robots.kinematics import RobotState

PERIOD, STEPS, FEET, HAND = 0.01, 200, ("fr_tip", "hl_tip", "hr_tip"), "fl_tip"
WAY = np.array([0.2, 0.0, 0.3])
PUBLISHED = 480.0  # µs; the slowest of CVXGEN's 220 to 480 for the solve alone, on the authors' machine
TRACKING_POSTURE = 1e-4  # the weight of the posture while the hand follows a path
WARM_UP = 3.0  # s of CPU time, in which our functions become native code
ROUNDS = 25

# The process sees only the folder that placo is installed in, whose .pth files it needs.
_START_PLACO = "import runpy, site, sys; site.addsitedir(sys.argv[1]); runpy.run_path(sys.argv[2], run_name='__main__')"


class Ours:
    """Three welded feet; reach, centre-of-mass and posture tasks; limits on position and speed."""

    def __init__(self, scenario: lw.Scenario, kind: str = "weld") -> None:
        self.start, self.body = scenario.start, wb.Body(scenario.robot, scenario.start)
        self.stance = wb.Stance(self.body, [wb.Contact(foot, kind=kind) for foot in FEET])
        self.terms = [
            self.stance,
            wb.Reach(HAND, self.body.point(HAND).xyz + WAY, gain=5, speed=np.inf),
            wb.CentreOfMass(self.body.centre.copy(), gain=5),
            wb.Posture(self.body.joints, weight=1e-2),
            wb.JointLimits(scenario.robot),
        ]

    def __call__(self) -> np.ndarray:
        self.body.place(self.start)
        for _ in range(STEPS):
            self.body.advance(wb.solve(self.body, self.terms, PERIOD).velocity, PERIOD)
        return self.body.point(HAND).xyz.copy()


class Tracking:
    """The terms of `Ours` as placo has them: with no gains, so that each step undoes the whole of each error.

    The hand therefore follows a path, with a new target in each step.
    """

    def __init__(self, scenario: lw.Scenario) -> None:
        self.start = scenario.start
        self.body = body = wb.Body(scenario.robot, scenario.start)
        self.path = list(body.point(HAND).xyz + np.linspace(0, 1, STEPS + 1)[1:, None] * WAY)
        self.reach = wb.Reach(HAND, gain=np.inf, speed=np.inf)
        self.terms = [
            wb.Stance(body, [wb.Contact(foot, kind="weld") for foot in FEET]),
            self.reach,
            wb.CentreOfMass(body.centre, gain=np.inf, speed=np.inf),
            wb.Posture(body.joints, weight=TRACKING_POSTURE, gain=np.inf),
            wb.JointLimits(scenario.robot, gain=np.inf),
        ]

    def __call__(self) -> np.ndarray:
        self.body.place(self.start)
        for target in self.path:
            self.reach.target = target
            self.body.advance(wb.solve(self.body, self.terms, PERIOD).velocity, PERIOD)
        return self.body.joints.copy()


@contextmanager
def placo_folder() -> Iterator[Path]:
    """Install the newest placo in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "placo"], check=True)
        yield Path(folder)


def against_placo(scenario: lw.Scenario, folder: Path) -> tuple[float, float]:
    """Return the least CPU seconds of our run and of placo's, which has the quickest of its solver's four settings."""
    ours, start = Tracking(scenario), scenario.start
    urdf = folder / "robot.urdf"
    # placo cannot tell a link from a joint of the same name.
    urdf.write_text(re.sub(r'<joint name="([^"]*)"', r'<joint name="\1_joint"', scenario.robot.urdf), encoding="utf-8")
    problem = {
        "urdf": str(urdf),
        "root": [*start.root.xyz, *to_quaternion(start.root.rotation)],
        "joints": {f"{name}_joint": at for name, at in zip(scenario.robot.joint_names, start.positions, strict=True)},
        "period": PERIOD,
        "feet": FEET,
        "hand": HAND,
        "path": np.array(ours.path).tolist(),
        "posture_weight": TRACKING_POSTURE,
    }
    command = [sys.executable, "-I", "-S", "-c", _START_PLACO, folder, Path(__file__).with_name("placo_step.py")]
    our_times, their_times = [], []
    warm_up(ours)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        print(json.dumps(problem), file=peer.stdin, flush=True)
        for _, *settings in itertools.product(range(ROUNDS), (False, True), (False, True)):
            print(json.dumps(settings), file=peer.stdin, flush=True)
            seconds, joints = json.loads(peer.stdout.readline())
            their_times.append(seconds)
            if all(settings):  # as many runs of ours as of each setting
                our_times += best_times(ours, rounds=1)
            if np.abs(ours.body.joints - joints).max() > 1e-6:
                raise AssertionError("placo solves a different problem")
    return min(our_times), min(their_times)


def warm_up(task: Callable[[], object]) -> None:
    began = time.process_time()
    while time.process_time() - began < WARM_UP:
        task()


class Mink:
    def __init__(self, scenario: lw.Scenario) -> None:
        robot, start = scenario.robot, scenario.start
        spec = mujoco.MjSpec.from_string(robot.urdf)
        spec.compiler.fusestatic = False
        spec.body(robot.links[0].name).add_freejoint()
        model = spec.compile()
        self.start = np.r_[start.root.xyz, np.roll(to_quaternion(start.root.rotation), 1), start.positions]
        self.now = now = mink.Configuration(model, self.start)
        self.feet = [mink.FrameTask(foot, "body", 1.0, 1.0) for foot in FEET]
        hand, centre = mink.FrameTask(HAND, "body", 1.0, 0.0, gain=5 * PERIOD), mink.ComTask(1.0, gain=5 * PERIOD)
        self.tasks = [hand, centre, mink.PostureTask(model, 0.1, gain=0.2 * PERIOD)]
        for task in (*self.feet, *self.tasks):
            task.set_target_from_configuration(now)
        hand.set_target(mink.SE3.from_translation(WAY) @ now.get_transform_frame_to_world(HAND, "body"))
        speeds = {joint.name: joint.speed for joint in robot.moving}
        self.limits = [mink.ConfigurationLimit(model, gain=3 * PERIOD), mink.VelocityLimit(model, speeds)]

    def __call__(self) -> np.ndarray:
        self.now.update(self.start)
        for _ in range(STEPS):
            velocity = mink.solve_ik(
                self.now, self.tasks, PERIOD, "daqp", 1e-9, limits=self.limits, constraints=self.feet
            )
            self.now.integrate_inplace(velocity, PERIOD)
        return self.now.get_transform_frame_to_world(HAND, "body").translation()


class Everything(Ours):
    """The terms of `Ours` on point feet, and one of every other kind."""

    def __init__(self, scenario: lw.Scenario, closest_points: Callable[[RobotState, float], ClosestPoints]) -> None:
        super().__init__(scenario, "point")
        self.smooth = wb.Smooth(np.zeros_like(self.body.joints))
        self.terms += [
            wb.Equilibrium(self.stance),
            wb.SelfCollision(closest_points),
            wb.Boundary(HAND, (1.0, 0.0, 0.0), 0.7),
            wb.Gaze("torso", (3.0, 0.2, 1.0)),
            wb.Brakes(),
            wb.ForceLimits(self.stance),
            self.smooth,
        ]

    def __call__(self) -> np.ndarray:
        self.body.place(self.start)
        self.smooth.previous = np.zeros_like(self.body.joints)
        for _ in range(STEPS):
            step = wb.solve(self.body, self.terms, PERIOD)
            self.smooth.previous = step.speeds
            self.body.advance(step.velocity, PERIOD)
        return self.body.point(HAND).xyz.copy()


def replaying(scenario: lw.Scenario) -> Everything:
    """Return every term, with the closest points that a first run found, so that the search for them is left out."""
    search, found = wb.Proximity(scenario), []
    Everything(scenario, lambda *given: found.append(search(*given)) or found[-1])()
    again = itertools.cycle(found)
    return Everything(scenario, lambda *_: next(again))


def rows() -> list[Row]:
    scenario = lw.load("simian-reach")
    with placo_folder() as folder:
        tracking, placo = (1e6 * seconds / STEPS for seconds in against_placo(scenario, folder))
    ours, peer = Ours(scenario), Mink(scenario)
    if np.abs(ours() - peer()).max() > 0.005:
        raise AssertionError("mink solves a different problem")
    fuller = replaying(scenario), Everything(scenario, wb.Proximity(scenario))
    for task in (ours, *fuller):
        warm_up(task)
    times = best_times(ours, peer, *fuller, rounds=ROUNDS)
    plain, theirs, full, searching = (1e6 * seconds / STEPS for seconds in times)
    return [
        Row("A whole-body step, against placo", tracking, placo, "µs", "at most 1"),
        Row("A whole-body step, against mink", plain, theirs, "µs", "at most 0.5"),
        Row("With every term on, against the published solve", full, PUBLISHED, "µs", "at most 1"),
        Row("With PyBullet's search for closest points too", searching, PUBLISHED, "µs", "none"),
    ]
