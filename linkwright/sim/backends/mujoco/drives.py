"""The joints' drives in MuJoCo: torques, and prescribed motion with the effort that it takes.

A prescribed joint has an enormous armature, and a servo that takes it to its target in one step. Nothing else can then
move it. Its true effort is read from a force or torque sensor. If that is more than the drive has, the step is taken
again with the true armature, and with a tendon whose dry friction is the drive's bounded effort.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.robots.actuator import IDEAL
from linkwright.robots.description import commanded_joints, leader_name, moving_joint
from linkwright.sim.backends.motor_laws import GearLosses, prescribed_start_speeds
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.efforts import PrescribedEfforts
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel

ARMATURE = 1e12
"""That of a prescribed joint, as a multiple of the inertia that it moves."""


def _prescribed_gearing(mjcf: Mjcf) -> Array:
    """Return the rate of each moving joint for a unit rate of each prescribed one, in SI units."""
    robot = mjcf.scenario.engine_robot
    return robot.gearing[0][:, [robot.independent.index(name) for name in mjcf.scenario.prescribed]]


def _held_columns(mjcf: Mjcf) -> list[int]:
    """Return the columns of the prescribed joints and of their followers."""
    prescribed, joints = mjcf.scenario.prescribed, mjcf.scenario.engine_robot.moving
    return [column for column, each in enumerate(joints) if leader_name(each) in prescribed]


def add_drives(mjcf: Mjcf) -> None:
    """Add an actuator for each moving joint, and what prescribed ones need. Its sensors must be the model's first."""
    robot = mjcf.scenario.engine_robot
    held = _held_columns(mjcf)
    for column, name in enumerate(robot.joint_names):
        add(
            mjcf["actuator"],
            "general",
            joint=mjcf.rotors.get(name, name),
            biastype="affine" if column in held else None,
        )
    for column in held:
        joint = robot.moving[column]
        site = add(mjcf.bodies[joint.child], "site", name=mjcf.unused_name(f"{joint.name}/axis")).attrib["name"]
        add(mjcf["sensor"], "force" if joint.kind == "prismatic" else "torque", site=site)
    for name in mjcf.scenario.prescribed:
        if np.isfinite(moving_joint(robot, name).effort) or robot.actuators.get(name, IDEAL).line:
            add(add(mjcf["tendon"], "fixed"), "joint", joint=name, coef=1)


class EffortBounds(NamedTuple):
    """The least and greatest efforts of some drives in one step, and the acceleration that each is to give."""

    lowest: Array
    highest: Array
    accelerations: Array


class Drives:
    """The drives of one run. A command is a row of MuJoCo's controls, with one column for each moving joint."""

    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        m, mjcf, robot, scenario = model.m, model.mjcf, model.robot, model.scenario
        units, effort_units = mjcf.joint_units, mjcf.effort_units
        dofs = np.arange(m.nv)[model.joint_dofs]
        driven = [robot.joint_index(name) for name in commanded_joints(robot, scenario.drive.joints)]
        self._prescribed = np.array([robot.joint_index(name) for name in scenario.prescribed], dtype=int)
        self._held = np.array(_held_columns(mjcf), dtype=int)
        self.held_dofs = dofs[self._held]
        gearing = _prescribed_gearing(mjcf) * units[self._prescribed] / units[:, None]
        self._gearing = gearing

        self._to_command = np.zeros((len(driven), len(units)))
        for row, column in enumerate(driven):
            if column in self._prescribed:
                self._to_command[row] = gearing[:, self._prescribed.tolist().index(column)] / units[column]
            else:
                self._to_command[row, column] = 1 / effort_units[column]
        self._offsets = np.zeros(len(units))
        self._offsets[self._held] = (robot.gearing[1] / units)[self._held]
        self._is_torque = np.isin(np.arange(len(units)), np.setdiff1d(driven, self._prescribed))
        speed_limits = np.array([joint.speed for joint in robot.moving]) / units
        self.speed_limits = np.where(self._is_torque, speed_limits, np.inf)
        """Those of the joints that are given torques."""
        self._has_speed_limits = bool(np.isfinite(self.speed_limits).any())

        actuators = [robot.actuators.get(name, IDEAL) for name in robot.joint_names]
        losses = [GearLosses.of(actuator) for actuator in actuators]
        self._lossy = [column for column in np.flatnonzero(self._is_torque).tolist() if actuators[column].has_losses]
        self._lossy_dofs = [model.rotor_dofs.get(column, dofs[column]) for column in self._lossy]
        self._gear_frictions = np.array([losses[column].friction for column in self._lossy])
        self._own_frictions = m.dof_frictionloss[self._lossy_dofs]
        m.actuator_gainprm[self._lossy, 0] = [losses[column].gain for column in self._lossy]
        self.sets_friction = bool(self._lossy)
        """Whether `send` has to run before every step."""

        self._needed = PrescribedEfforts(model, self._held, gearing)
        limits = np.array([joint.effort for joint in robot.moving]) / effort_units
        stalls = np.array([actuator.stall_effort for actuator in actuators]) / effort_units
        slopes = np.array([actuator.back_emf_damping for actuator in actuators]) * units / effort_units
        is_bounded = np.isfinite(np.minimum(limits, stalls))[self._prescribed]
        self._bounded = self._prescribed[is_bounded]
        self._limits, self._stalls, self._slopes = (values[self._bounded] for values in (limits, stalls, slopes))
        self._bounded_losses = np.reshape([losses[column] for column in self._bounded], (-1, 2)).T
        self._bounded_dofs = dofs[self._bounded]
        self._tendons = slice(m.ntendon - len(self._bounded), m.ntendon)
        self._releasable = np.union1d(self._bounded, np.flatnonzero(gearing[:, is_bounded].any(axis=1)))

        self._dofs = dofs
        self._joints = m.dof_jntid[dofs]
        self._described = m.dof_armature[dofs], m.dof_frictionloss[dofs], m.jnt_limited[self._joints]
        """The joints' true armatures, dry frictions and flags of limits."""
        self._armatures = ARMATURE * model.inertias[dofs]
        followers = [column for column, joint in enumerate(robot.moving) if joint.mimic]
        self._is_held, self._is_releasable = np.isin(followers, self._held), np.isin(followers, self._releasable)
        """For each mimic's equality constraint."""
        m.eq_active0[: len(followers)] = model.d.eq_active[: len(followers)] = ~self._is_held
        self.hold()

    def hold(self) -> None:
        """Give the prescribed joints their armature and their servos. Call it whenever the time step has changed."""
        m, held, time_step = self._model.m, self._held, self._model.time_step or 1.0
        armatures = self._armatures[held]
        m.dof_armature[self.held_dofs] = armatures
        m.dof_frictionloss[self.held_dofs] = m.jnt_limited[self._joints[held]] = 0
        m.actuator_gainprm[held, 0] = armatures / time_step**2
        m.actuator_biasprm[held, 1] = -armatures / time_step**2
        m.actuator_biasprm[held, 2] = -armatures / time_step

    def commands(self, signal: Array) -> Array:
        if not signal.shape[1]:
            return np.zeros((len(signal), len(self._offsets)))
        commands = signal.dot(self._to_command)
        return commands + self._offsets if len(self._held) else commands

    def start_speeds(self) -> Array:
        """Return the speeds at which the `held_dofs` start."""
        speeds = prescribed_start_speeds(self._model.scenario) / self._model.mjcf.joint_units[self._prescribed]
        return (self._gearing @ speeds)[self._held]

    def too_fast(self, commands: Array, speeds: Array) -> NDArray[np.bool_] | None:
        """Return where torques would push joints past their speed limits, or None if they do so nowhere."""
        if not (self._has_speed_limits and (np.abs(speeds) >= self.speed_limits).any()):
            return None
        found = np.sign(commands) * speeds >= self.speed_limits
        return found if found.any() else None

    def send(self, command: Array) -> None:
        """Set the controls of one step. A gear's losses are a dry friction in proportion to its motor's torque."""
        self._model.ctrl[:] = command
        if self.sets_friction:
            frictions = self._own_frictions + self._gear_frictions * np.abs(command[self._lossy])
            self._model.m.dof_frictionloss[self._lossy_dofs] = frictions

    def efforts(self, commands: Array, before: Array, after: Array, sensors: Array, applied: Array | None) -> Array:
        """Return the efforts of all drives in some steps. See `PrescribedEfforts.of_steps` for the other arguments."""
        if not len(self._held):
            return commands
        efforts = commands * self._is_torque
        efforts[:, self._prescribed] = self._needed.of_steps(before, after, sensors, applied)
        return efforts

    def _motor_bounds(self, speeds: Array) -> tuple[Array, Array]:
        """Return the least and greatest efforts of the bounded drives, from the speeds of all moving joints."""
        shorted = -self._slopes * speeds[..., self._bounded]
        ends = shorted - self._stalls, shorted + self._stalls
        return np.clip(-self._limits, *ends), np.clip(self._limits, *ends)

    def saturated(self, efforts: Array, speeds: Array) -> NDArray[np.bool_] | None:
        """Return where prescribed drives reach their bounds, in steps that began at `speeds`; None if nowhere."""
        if not len(self._bounded):
            return None
        lowest, highest = self._motor_bounds(speeds)
        found = (efforts[:, self._bounded] <= lowest) | (efforts[:, self._bounded] >= highest)
        return found if found.any() else None

    @contextmanager
    def released(self, command: Array) -> Iterator[EffortBounds]:
        """Leave the bounded prescribed joints to their tendons, for one step from the present state.

        A tendon's friction is symmetric, so the middle of each drive's range is applied as a force.
        """
        model, columns = self._model, self._releasable
        m, d, time_step = model.m, model.d, model.time_step
        speeds = model.qvel[model.joint_dofs]
        wanted = (command - model.qpos[model.joint_qpos]) / time_step
        directions = self._needed.directions(np.where(self._needed.directions(speeds), speeds, wanted))[self._bounded]
        gain, friction = self._bounded_losses
        lowest, highest = (
            bound * (gain - friction * np.where(directions, np.sign(bound) * directions, -1.0))
            for bound in self._motor_bounds(speeds)
        )
        armatures, frictions, limited = self._described
        m.dof_armature[self._dofs[columns]] = armatures[columns]
        m.dof_frictionloss[self._dofs[columns]] = frictions[columns]
        m.jnt_limited[self._joints[columns]] = limited[columns]
        m.actuator_gainprm[columns, 0] = m.actuator_biasprm[columns, 1] = m.actuator_biasprm[columns, 2] = 0.0
        m.tendon_frictionloss[self._tendons] = np.maximum((highest - lowest) / 2, 1e-300)
        held, releasable = self._is_held, self._is_releasable
        d.eq_active[: len(held)] = ~held | releasable
        applied = d.qfrc_applied.copy()
        d.qfrc_applied[self._bounded_dofs] += (lowest + highest) / 2
        try:
            yield EffortBounds(*self._motor_bounds(speeds), ((wanted - speeds) / time_step)[self._bounded])
        finally:
            d.qfrc_applied[:] = applied
            d.eq_active[: len(held)] = ~held
            m.tendon_frictionloss[self._tendons] = 0.0
            self.hold()

    def within(self, efforts: Array, bounds: EffortBounds) -> Array:
        """Return the efforts of the step that has just been taken with `released` drives, exactly at any bound."""
        d = self._model.d
        states = d.efc_state[d.efc_type == mujoco.mjtConstraint.mjCNSTR_FRICTION_TENDON.value]
        at_highest = states == mujoco.mjtConstraintState.mjCNSTRSTATE_LINEARNEG.value
        at_lowest = states == mujoco.mjtConstraintState.mjCNSTRSTATE_LINEARPOS.value
        lowest, highest, _ = bounds
        needed = efforts[0, self._bounded].clip(lowest, highest)
        efforts[0, self._bounded] = np.where(at_highest, highest, np.where(at_lowest, lowest, needed))
        return efforts
