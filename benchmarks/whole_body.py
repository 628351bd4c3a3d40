"""One step of whole-body control at 28 joints, against mink on the same problem."""

import mink
import mujoco
import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright import wholebody as wb
from linkwright.core.rotations import to_quaternion

PERIOD, STEPS, FEET, HAND = 0.01, 200, ("fr_tip", "hl_tip", "hr_tip"), "fl_tip"
WAY = np.array([0.2, 0.0, 0.3])
PUBLISHED = 480.0  # µs; the slowest of CVXGEN's 220 to 480 for the solve alone, on the authors' machine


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


def everything(scenario: lw.Scenario, closest_points: object) -> Ours:
    ours = Ours(scenario, "point")
    ours.terms += [
        wb.Equilibrium(ours.stance),
        wb.SelfCollision(closest_points),
        wb.Boundary(HAND, (1.0, 0.0, 0.0), 0.7),
        wb.Gaze("torso", (3.0, 0.2, 1.0)),
        wb.Brakes(),
    ]
    return ours


def rows() -> list[Row]:
    scenario = lw.load("simian-reach")
    ours, peer, bullet = Ours(scenario), Mink(scenario), wb.Proximity(scenario)
    if np.abs(ours() - peer()).max() > 0.005:
        raise AssertionError("the two solve different problems")
    found = []
    everything(scenario, lambda *given: found.append(bullet(*given)) or found[-1])()
    replayed = everything(scenario, lambda *_: found.append(found.pop(0)) or found[-1])
    times = best_times(ours, peer, replayed, everything(scenario, bullet))
    plain, theirs, full, queried = (1e6 * time / STEPS for time in times)
    return [
        Row("A whole-body step, against mink", plain, theirs, "µs", "at most 0.5"),
        Row("With all terms on, against the published solve", full, PUBLISHED, "µs", "none"),
        Row("The same with Bullet's closest points", queried, PUBLISHED, "µs", "none"),
    ]
