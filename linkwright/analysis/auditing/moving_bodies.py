"""The robot and the free objects of a run, each as a mechanism whose motion is known at every step."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkwright.analysis.auditing.vectors import Indices, dot
from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate, rotate_inverse
from linkwright.mechanics.layout import ANGULAR, LINEAR, ROOT_DOFS
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.robots.scale import joint_scales, moving_mass, typical_length
from linkwright.trajectory import Trajectory

_FRAMES_AT_ONCE = 100_000  # links times steps, which bounds the memory taken


@dataclass(frozen=True, eq=False)
class MovingBody:
    """The robot as the scenario describes it, or a free object as a robot of one link."""

    plant: Plant
    time: Array
    """The time of each sample. Step k leads from sample k to sample k + 1."""
    states: RobotState
    """The state at each sample."""
    first_index: int
    """The place of its root among the bodies that contacts name. Its other links follow."""

    @property
    def robot(self) -> Robot:
        return self.plant.robot

    @property
    def is_robot(self) -> bool:
        return self.first_index == 0

    @property
    def label(self) -> str:
        """What a message calls it."""
        return "the robot" if self.is_robot else f"object '{self.robot.name}'"

    def link_label(self, link: int) -> str:
        """What a message calls one of its links."""
        return f"link '{self.robot.link_names[link]}'" if self.is_robot else self.label

    @cached_property
    def size(self) -> float:
        """The `typical_length`, in m."""
        return typical_length(self.robot, self.plant.free_base)

    @cached_property
    def mass(self) -> float:
        """Of the links that can move, in kg."""
        return moving_mass(self.robot, self.plant.free_base)

    @cached_property
    def to_newtons(self) -> Array:
        """The factors that turn each entry of a generalised force into newtons; zero for the root of a fixed base."""
        joints = joint_scales(self.robot, self.size)[self.robot.independent_indices]
        factors = np.r_[np.full(3, self.size), np.ones(3), joints] / self.size
        if not self.plant.free_base:
            factors[:ROOT_DOFS] = 0.0
        return factors

    @cached_property
    def pivot(self) -> Array:
        """The point of the root link whose velocity the engine integrated: its origin, or its centre of mass.

        In each step that point moves by exactly the step times its new velocity, which is how it is recognised.
        """
        candidates = np.zeros(3), self.robot.links[0].com
        return min(candidates, key=lambda point: float(self.drift(point).sum()))

    def drift(self, local: Array) -> Array:
        """Return by how much a point of the root link missed where its new velocity leads, in each step, in m."""
        points = self.states.root.point(local)
        travel = np.diff(self.time)[:, None] * self.states.root.velocity_at(points)[1:]
        return np.linalg.norm(np.diff(points, axis=0) - travel, axis=1)

    def batches(self, steps: Indices | None = None) -> Iterator["StepBatch"]:
        """Yield the given steps, or by default all, some at a time."""
        steps = np.arange(len(self.time) - 1) if steps is None else steps
        # A fit of the unrecorded forces takes memory in proportion to the square of the number of coordinates.
        count = 1 + _FRAMES_AT_ONCE // (10 + len(self.robot.links) + len(self.to_newtons) ** 2 // 20)
        for first in range(0, len(steps), count):
            yield StepBatch(self, steps[first : first + count])

    def generalised_velocity(self, states: RobotState) -> Array:
        """Return the root's linear and angular velocity in its own axes, and the speeds of the independent joints."""
        root = states.root
        twist = [rotate_inverse(root.rotation, part) for part in (root.velocity, root.angular_velocity)]
        return np.hstack([*twist, states.speeds[:, self.robot.independent_indices]])

    def generalised_force(self, frames: list[Frame], link: int, force: Array, moment: Array) -> Array:
        """Return the generalised force of a world force at a link's origin, and of a moment on that link.

        The frames have a row for each step. The force and the moment can have further axes before that one.
        """
        robot, root, origin = self.robot, frames[0], frames[link].xyz
        force, moment = np.broadcast_arrays(force, moment, origin)[:2]
        total = np.zeros((*force.shape[:-1], len(self.to_newtons)))
        total[..., LINEAR] = rotate_inverse(root.rotation, force)
        total[..., ANGULAR] = rotate_inverse(root.rotation, moment + cross(origin - root.xyz, force))
        while link:
            joint, frame = robot.joints[link - 1], frames[link]
            if joint.kind != "fixed":
                load = force if joint.kind == "prismatic" else moment + cross(origin - frame.xyz, force)
                leader, ratio = (joint.mimic.leader, joint.mimic.multiplier) if joint.mimic else (joint.name, 1.0)
                total[..., ROOT_DOFS + robot.independent.index(leader)] += ratio * dot(
                    frame.rotation @ joint.axis, load
                )
            link = robot.link_index(joint.parent)
        return total

    def force_at(self, frames: list[Frame], link: int, point: Array, force: Array) -> Array:
        """Return the generalised force of a world force on a link at a world point."""
        return self.generalised_force(frames, link, force, cross(point - frames[link].xyz, force))


class StepBatch:
    """Some steps of one body. Every array has a row for each."""

    def __init__(self, body: MovingBody, steps: Indices) -> None:
        self.body = body
        self.steps = steps
        self.times = body.time[steps]
        self.durations = body.time[steps + 1] - self.times
        self.before = body.states[steps]
        self.after = body.states[steps + 1]

    @cached_property
    def frames(self) -> list[Frame]:
        """The links' frames at the start of each step."""
        return self.before.frames(self.body.robot)

    @cached_property
    def stepped(self) -> RobotState:
        """The pose at the start of each step with the velocity at its end, which is what an engine constrains."""
        old, new, pivot = self.before.root, self.after.root, self.body.pivot
        velocity = new.velocity_at(new.point(pivot)) - cross(new.angular_velocity, rotate(old.rotation, pivot))
        root = Frame(old.xyz, old.rotation, velocity, new.angular_velocity)
        return RobotState(root, self.before.positions, self.after.speeds)

    @cached_property
    def stepped_frames(self) -> list[Frame]:
        return self.stepped.frames(self.body.robot)

    @cached_property
    def halfway(self) -> RobotState:
        """The pose at the start of each step with the mean of the two velocities: the path's central difference."""
        old, new = self.before.root, self.stepped.root
        velocity, spin = (old.velocity + new.velocity) / 2, (old.angular_velocity + new.angular_velocity) / 2
        speeds = (self.before.speeds + self.after.speeds) / 2
        return RobotState(Frame(old.xyz, old.rotation, velocity, spin), self.before.positions, speeds)

    @cached_property
    def _velocity_change(self) -> Array:
        return self.body.generalised_velocity(self.stepped) - self.body.generalised_velocity(self.before)

    def acceleration(self, states: RobotState) -> Array:
        """Return the generalised acceleration of each step, for the velocity of `states`.

        The pivot's velocity changes in world axes, while the generalised velocity is in axes that turn with the root.
        """
        rates = self._velocity_change / self.durations[:, None]
        velocity = self.body.generalised_velocity(states)
        spin = velocity[:, ANGULAR]
        rates[:, LINEAR] -= cross(spin, velocity[:, LINEAR] + cross(spin, self.body.pivot))
        return rates


def moving_bodies(run: Trajectory) -> list[MovingBody]:
    """Return the robot, and then each free object."""
    scenario = run.scenario
    plant, environment = scenario.plant, scenario.environment
    bodies = [MovingBody(plant, run.time, run.posture, 0)]
    no_joints = np.zeros((len(run.time), 0))
    for number, item in enumerate(environment.objects, len(plant.robot.links)):
        if item.is_free:
            alone = Plant(item.body, True, plant.ground, plant.gravity, (), (0.0, 0.0))
            bodies.append(MovingBody(alone, run.time, RobotState(run.objects[item.name], no_joints, no_joints), number))
    return bodies
