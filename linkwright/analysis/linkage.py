"""The kinematics and statics of a robot with closed loops. Positions and velocities are relative to its root."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array, finite_vector
from linkwright.core.errors import InputError, TheoryError
from linkwright.elements import Loop
from linkwright.robots.description import independent_joints
from linkwright.robots.loops import LoopClosure
from linkwright.scenario import Scenario, require_scenario

_RANK_TOLERANCE = 1e-6  # a singular value below this counts as zero
_ARC_STEP = 0.1  # the distance between traced poses, in radians or robot sizes


class Demand(NamedTuple):
    """What the input joints of a linkage must supply for a given force and velocity at its output."""

    torque: Array
    """The effort of each input, in N·m, or N for a prismatic joint, shape (inputs,)."""
    speed: Array
    """The speed of each input, in rad/s, or m/s for a prismatic joint, shape (inputs,)."""
    power: float
    """The total power of the inputs, in W."""


class SingularPose(NamedTuple):
    """A pose at which the inputs of a linkage do not determine its motion."""

    kind: Literal["dead point", "branch point"]
    """At a "dead point" the inputs cannot drive the motion on. At a "branch point" two motions cross."""
    pose: Array
    """The position of each of `Linkage.joints`, in rad or m, shape (joints,)."""


class Linkage:
    """The kinematics and statics of a robot with closed loops, as returned by `linkage`.

    A pose is a vector with the position of each of `joints`, in rad, or m for a prismatic joint. A pose that is
    passed to a method must close every loop, as those from `assemble` do. Velocities and forces are in the axes of
    the root link, which is held still.
    """

    joints: tuple[str, ...]
    """The names of the moving joints that mimic no other, in the order of a pose's entries."""
    pose: Array
    """The scenario's assembled starting pose, shape (joints,). Methods use it when they are given no pose."""
    freedom: int
    """The number of degrees of freedom, from the rank of the loop equations."""
    redundant: int
    """How many loop equations repeat others. A loop has five equations if it has an axis, and otherwise three."""
    inputs: tuple[str, ...]
    """The names of the input joints, one per degree of freedom.

    Driven joints are chosen first, then those in `start.hold`, and then any others that determine the motion.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._robot = scenario.robot
        self._name = scenario.name
        if not self._robot.tagged(Loop):
            raise TheoryError(f"{self._name} has no closed loop; add a <loop> tag")
        self._closure = LoopClosure(self._robot)
        self.joints = self._robot.independent
        self._joints = independent_joints(self._robot)
        self.pose = scenario.start.positions[self._robot.independent_indices]
        jacobian = self._generic_loop_jacobian()
        self._rank = _rank(jacobian)
        self.freedom = len(self.joints) - self._rank
        self.redundant = sum(5 if loop.axis else 3 for loop in self._closure.loops) - self._rank
        self._input_indices = self._choose_inputs(jacobian, [*scenario.drive.joints, *scenario.settings.start.hold])
        self._dependent_indices = np.delete(np.arange(len(self.joints)), self._input_indices)
        self.inputs = tuple(self.joints[index] for index in self._input_indices)

    def __repr__(self) -> str:
        return f"<Linkage of {self._name}: {self.freedom} degrees of freedom, inputs {', '.join(self.inputs)}>"

    def _loop_jacobian(self, pose: Array) -> Array:
        """The derivatives of the loop equations by the joints, with lengths in units of the robot's size."""
        _, jacobian = self._closure(pose)
        return jacobian

    def _generic_loop_jacobian(self) -> Array:
        """The loop Jacobian of highest rank at three closed poses near the start, which may itself be singular."""
        count = len(self.joints)
        perturbations = 0.05 * self._closure.units * np.random.default_rng(0).normal(size=(3, count))
        jacobians = []
        for perturbation in perturbations:
            nearby_pose, _ = self._closure.approach(self.pose + perturbation, np.eye(count))
            jacobians.append(self._loop_jacobian(nearby_pose))
        return max(jacobians, key=_rank)

    def _choose_inputs(self, jacobian: Array, preferred: Sequence[str]) -> list[int]:
        """Pick the indices of joints that can move independently, trying the `preferred` names first."""
        from scipy.linalg import qr

        null_space = np.linalg.svd(jacobian).Vh[self._rank :]
        candidates = [self.joints.index(name) for name in preferred]
        if self.freedom:
            _, pivots = qr(null_space, mode="r", pivoting=True)
            candidates.extend(pivots)
        chosen: list[int] = []
        for index in candidates:
            if _rank(null_space[:, [*chosen, index]]) > len(chosen):
                chosen.append(int(index))
        return chosen

    def _checked_pose(self, pose: ArrayLike | None) -> Array:
        """Validate a caller's pose, or return the starting pose for None."""
        if pose is None:
            return self.pose
        checked = finite_vector("pose", pose, len(self.joints))
        residuals, _ = self._closure(checked)
        gap = np.linalg.norm(residuals)
        if gap > 1e-5:
            raise InputError(f"pose: leaves a loop open by {gap * self._closure.size:.3g} m; get one from `assemble`")
        return checked

    def assemble(self, inputs: ArrayLike, pose: ArrayLike | None = None) -> Array:
        """Solve for the pose at given positions of the inputs.

        The inputs move there along a straight line in small steps, so the linkage stays on its assembly branch.

        Args:
            inputs: The position of each input joint, in rad or m, shape (inputs,).
            pose: The pose to move from. By default it is the starting pose.

        Returns:
            The position of each of `joints`, in rad or m, shape (joints,).

        Raises:
            InputError: An argument is wrong, a loop cannot close on the way, or a joint ends outside its limits.
        """
        current = self._checked_pose(pose).copy()
        indices = self._input_indices
        goal = finite_vector("inputs", inputs, self.freedom)
        distance = np.abs((goal - current[indices]) / self._closure.units[indices]).max(initial=0)
        step_count = int(distance / _ARC_STEP * 2) + 1
        last_change = np.zeros(len(current))
        for target in np.linspace(current[indices], goal, step_count + 1)[1:]:
            guess = current + last_change
            guess[indices] = target
            last_change = self._closure.close(guess, indices) - current
            current = current + last_change
        for joint, position in zip(self._joints, current, strict=True):
            if not joint.lower <= position <= joint.upper:
                raise InputError(f"inputs: put joint '{joint.name}' at {position:.6g}, outside its limits; move less")
        return current

    def jacobian(self, pose: ArrayLike | None = None) -> Array:
        """Compute the internal Jacobian, which maps the speeds of the inputs to the speeds of all joints.

        Args:
            pose: The pose, shape (joints,). By default it is the starting pose.

        Returns:
            The speed of each of `joints` for a unit speed of each input, shape (joints, inputs).

        Raises:
            InputError: The pose has the wrong length or leaves a loop open.
            TheoryError: The pose is singular.
        """
        checked = self._checked_pose(pose)
        if self.regularity(checked) < _RANK_TOLERANCE:
            raise TheoryError(f"{self._name}: this pose is singular, so the inputs do not decide the motion; move it")
        inputs, dependents = self._input_indices, self._dependent_indices
        loop_jacobian = self._loop_jacobian(checked)
        scaled = np.eye(len(checked))[:, inputs]
        scaled[dependents] = -np.linalg.lstsq(loop_jacobian[:, dependents], loop_jacobian[:, inputs])[0]
        units = self._closure.units
        return units[:, None] * scaled / units[inputs]

    def output_jacobian(self, link: str, xyz: ArrayLike = (0, 0, 0), pose: ArrayLike | None = None) -> Array:
        """Compute the Jacobian that maps the speeds of the inputs to the velocity of a point on a link.

        Args:
            link: The name of the link.
            xyz: The point in that link's frame, in m. By default it is the link's origin.
            pose: The pose, shape (joints,). By default it is the starting pose.

        Returns:
            The point's velocity in the root link's axes, in m/s for a unit speed of each input, shape (3, inputs).

        Raises:
            InputError: The link is unknown, a vector has the wrong length, or the pose leaves a loop open.
            TheoryError: The pose is singular.
        """
        frame = self._closure.motions(self._checked_pose(pose))[self._robot.link_index(link)]
        point = frame.point(finite_vector("xyz", xyz, 3))
        velocity_per_joint = frame.velocity_at(point)[6:]  # the first six rows belong to motions of the root
        return velocity_per_joint.T @ self.jacobian(pose)

    def demand(
        self,
        link: str,
        xyz: ArrayLike,
        force: ArrayLike,
        velocity: Sequence[float | None] | Array,
        pose: ArrayLike | None = None,
    ) -> Demand:
        """Compute what the inputs must supply for a point on a link to push with a force while it moves.

        The result is static: it leaves out weight, inertia, springs and friction.

        Args:
            link: The name of the link.
            xyz: The point in that link's frame, in m.
            force: The force that the point exerts, in N in the root link's axes, shape (3,).
            velocity: The point's velocity, in m/s in the root link's axes, shape (3,). None leaves a component free.
            pose: The pose, shape (joints,). By default it is the starting pose.

        Returns:
            The `torque` and `speed` of each input, and their total `power`. If several sets of speeds give the
            velocity, the one of least norm is returned.

        Raises:
            InputError: An argument is wrong, or the point cannot move with that velocity at this pose.
            TheoryError: The pose is singular.
        """
        jacobian = self.output_jacobian(link, xyz, pose)
        is_given = [entry is not None for entry in velocity]
        target = finite_vector("velocity", [entry or 0.0 for entry in velocity], 3)[is_given]
        rows = np.where(np.abs(jacobian) > 1e-12 * self._closure.size, jacobian, 0.0)[is_given]
        speed = np.linalg.lstsq(rows, target, rcond=1e-9)[0].astype(float)
        if np.linalg.norm(rows @ speed - target) > 1e-6 * np.linalg.norm(target):
            raise InputError(
                f"velocity: link '{link}' cannot move like that here; free a component, or change the pose"
            )
        torque = jacobian.T @ finite_vector("force", force, 3)
        return Demand(torque, speed, float(torque @ speed))

    def regularity(self, pose: ArrayLike | None = None) -> float:
        """Measure how far a pose is from being singular.

        Args:
            pose: The pose, shape (joints,). By default it is the starting pose.

        Returns:
            The smallest singular value of the loop equations' Jacobian in the joints that are not inputs. It is
            dimensionless, since lengths count in units of the robot's size, and it is 0 at a singular pose.

        Raises:
            InputError: The pose has the wrong length or leaves a loop open.
        """
        return self._regularity(self._checked_pose(pose))

    def _regularity(self, pose: Array) -> float:
        dependent_columns = self._loop_jacobian(pose)[:, self._dependent_indices]
        return float(np.linalg.svd(dependent_columns, compute_uv=False).min(initial=np.inf))

    @cached_property
    def singular_poses(self) -> tuple[SingularPose, ...]:
        """The dead points and branch points that are met as each input in turn makes its whole motion.

        Each motion begins at the starting pose, holds the other inputs, and stays within the joint limits. Poses at
        which only an output stands still, such as a crank-driven piston's dead centres, are not listed.
        """
        found: list[SingularPose] = []
        for index in self._input_indices:
            held = [other for other in self._input_indices if other != index]
            free_directions = np.delete(np.eye(len(self.joints)), held, axis=1)
            path = self._trace_motion(free_directions)
            regularities = [self._regularity(pose) for pose in path]
            for k in range(1, len(path) - 1):
                is_local_minimum = regularities[k - 1] > regularities[k] <= regularities[k + 1]
                if is_local_minimum and regularities[k] < 3 * _ARC_STEP:
                    pose, regularity = self._least_regular_between(path[k - 1], path[k + 1], free_directions)
                    if regularity < 1e-4 and not any(self._distance(pose, known.pose) < 1e-2 for known in found):
                        loses_rank = np.linalg.matrix_rank(self._loop_jacobian(pose), 1e-3) < self._rank
                        wrapped = self._wrap_near(pose, self.pose)
                        found.append(SingularPose("branch point" if loses_rank else "dead point", wrapped))
        return tuple(found)

    def _wrap_near(self, pose: Array, reference: Array) -> Array:
        """The same pose, with its continuous joints within half a revolution of `reference`."""
        is_continuous = [joint.kind == "continuous" for joint in self._joints]
        return pose - 2 * np.pi * np.round((pose - reference) / (2 * np.pi)) * is_continuous

    def _distance(self, first: Array, second: Array) -> float:
        return float(np.linalg.norm((self._wrap_near(first, second) - second) / self._closure.units))

    def _project(self, guess: Array, direction: Array, free_directions: Array) -> tuple[Array, float]:
        """The closed pose in the plane through `guess` that is normal to `direction`, and the residual left."""
        normal = direction / self._closure.units @ free_directions
        in_plane = np.linalg.svd(normal[None]).Vh[1:].T
        return self._closure.approach(guess, free_directions @ in_plane)

    def _trace_motion(self, free_directions: Array) -> list[Array]:
        """Follow the one motion that the columns of `free_directions` allow, both ways from the starting pose.

        This is arc-length continuation, so dead points are no obstacle.
        """
        units = self._closure.units
        lower, upper = np.array([(joint.lower, joint.upper) for joint in self._joints]).T
        tangent = free_directions @ np.linalg.svd(self._loop_jacobian(self.pose) @ free_directions).Vh[-1]
        path = [self.pose]
        for sign in (1, -1):
            path.reverse()
            step = sign * _ARC_STEP * units * tangent
            for count in range(1000):
                pose, residual = self._project(path[-1] + step, step, free_directions)
                if residual > 1e-9 or np.any((pose < lower) | (pose > upper)):
                    break
                step = _ARC_STEP * (pose - path[-1]) / np.linalg.norm((pose - path[-1]) / units)
                path.append(pose)
                if count > 5 and self._distance(path[-3], self.pose) < _ARC_STEP:  # the motion has come full circle
                    return path
        return path

    def _least_regular_between(self, first: Array, last: Array, free_directions: Array) -> tuple[Array, float]:
        """The pose of least regularity on the motion between two nearby poses, and that regularity."""
        from scipy.optimize import minimize_scalar

        def pose_at(fraction: float) -> Array:
            pose, _ = self._project(first + fraction * (last - first), last - first, free_directions)
            return pose

        best = minimize_scalar(
            lambda fraction: self._regularity(pose_at(fraction)) ** 2, bounds=(0, 1), options={"xatol": 1e-9}
        )
        return pose_at(best.x), float(best.fun) ** 0.5


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, _RANK_TOLERANCE))


def linkage(scenario: Scenario) -> Linkage:
    """Analyse the closed loops of a scenario's robot.

    Args:
        scenario: A scenario from `load` whose robot has at least one `<loop>` tag. Its start selects the assembly
            branch, and its driven joints are preferred as inputs.

    Returns:
        The linkage, with its degrees of freedom, Jacobians and singular poses.

    Raises:
        InputError: `scenario` is not a `Scenario`.
        TheoryError: The robot has no closed loop.
    """
    return Linkage(require_scenario(scenario, needs_mass=False))
