"""The power that a robot takes at one instant of a motion, and how far it then is from each limit."""

from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.analysis.motions.task import MotionTask
from linkwright.analysis.sole import Sole
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.mechanics.inverse import InverseEquations
from linkwright.mechanics.layout import ROOT_DOFS
from linkwright.robots.actuator import IDEAL
from linkwright.robots.description import moving_joint
from linkwright.theory.scope import STANDSTILL_SPEED

_SIGNS = (1, -1)
_SMOOTH_SHEAR = 1e-3  # of the friction that the weight gives; it rounds the tip of the friction cone, inwards
_SMOOTH_ROOM = 2e-3  # of the weight; it rounds max(room, 0), so that a sole that tips is not said to twist as well


class Limit(NamedTuple):
    """One side of a limit. Its margin, the share of the limit that is left, is `room / whole`."""

    name: str
    room: ca.SX
    whole: ca.SX | float = 1.0


class Samples(NamedTuple):
    """A motion's values at some times, with one row for each."""

    efforts: Array
    """Of each independent joint's motor, before its gear's losses, in N·m or N."""
    power: Array
    """The same times the joint's speed, in W."""
    heat: Array
    """Of all the windings together, in W."""
    wrenches: Array
    """The force and the moment that hold the base, in the root link's frame."""
    margins: Array
    """The margin to each of `Instant.limits`."""


class Instant:
    """Expressions in the positions, speeds and accelerations of the independent joints."""

    def __init__(self, task: MotionTask) -> None:
        scenario = task.scenario
        robot = scenario.robot
        count = len(robot.independent)
        self.state = ca.SX.sym("state", 3 * count)
        """The positions, the speeds and the accelerations, in one column."""
        positions, speeds, accelerations = ca.vertsplit(self.state, count)
        self.smoothing = ca.SX.sym("smoothing")
        """The speed, in joint sizes a second, over which dry friction and a gear's losses change direction."""

        root = scenario.start.root
        at_rest = np.zeros(ROOT_DOFS)
        packed = ca.vertcat(root.xyz, root.rotation.ravel("F"), positions, at_rest, speeds)
        inertial, conservative, resistive, *_ = InverseEquations(scenario.plant).function(
            packed, ca.vertcat(at_rest, accelerations), 0, ca.SX(0, 1)
        )
        wrench, needed = ca.vertsplit(inertial - conservative - resistive, [0, ROOT_DOFS, ROOT_DOFS + count])
        joint_rows = slice(ROOT_DOFS, None)
        momenta = ca.jtimes(inertial[joint_rows], accelerations, speeds)
        self.kinetic_energy = ca.Function("kinetic", [positions, speeds], [ca.dot(speeds, momenta) / 2])
        """A function of the positions and the speeds."""
        self.conservative_efforts = ca.Function("conservative", [positions], [conservative[joint_rows]])
        """What gravity, constant loads and springs exert on the joints, as a function of the positions."""
        frictions = np.abs(robot.gearing[0]).T @ [joint.friction for joint in robot.moving]
        for_driving, for_braking = task.battery_factors

        self.limits: list[Limit] = []
        self.heat = ca.SX(0)
        """The power that heats the windings, in W."""
        costs, efforts = [], []
        for index, name in enumerate(robot.independent):
            actuator = robot.actuators.get(name, IDEAL)
            driving, backdriven = actuator.efficiencies
            speed = speeds[index]
            direction = ca.tanh(speed / (self.smoothing * task.sizes[index]))
            delivered = needed[index] + frictions[index] * direction
            # A joint that stands still counts as braking, as it does in both solvers.
            drives = ca.fmax(ca.sign(delivered) * direction, 0) ** 2 if actuator.has_losses else 0
            efforts.append(delivered * (backdriven + (1 / driving - backdriven) * drives))
            if actuator.line:
                self.heat += efforts[-1] ** 2 / actuator.back_emf_damping
            if not task.is_locked[index]:
                costs.append(delivered * speed * ca.DM([for_driving / driving, -for_braking * backdriven]))
            self.limits += _joint_limits(task, index, needed[index], speed, frictions[index])
        self.costs = ca.horzcat(*costs)
        """Two rows, with a column for each joint that is not locked. The larger is what its work costs, in W."""
        if task.sole:
            weight = robot.mass * float(np.linalg.norm(scenario.settings.world.gravity))
            self.limits += _sole_limits(task.sole, wrench / weight, task.friction)

        margins = [limit.room / ca.fmax(limit.whole, 1e-9) for limit in self.limits]
        effort = ca.vertcat(*efforts)
        outputs = [effort, effort * speeds, self.heat, wrench, ca.vertcat(ca.SX(0, 1), *margins)]
        self._function = compile_function("instant", [self.state, self.smoothing], outputs)

    def at(self, states: Array) -> Samples:
        """Evaluate rows of `state`, with friction that is not smoothed."""
        outputs = evaluate(self._function, states, np.array([STANDSTILL_SPEED]))
        return Samples(*(output[..., 0] for output in outputs))


def _joint_limits(task: MotionTask, index: int, needed: ca.SX, speed: ca.SX, friction: float) -> list[Limit]:
    """Return the limits on a joint's speed, effort and voltage. Friction and losses count against it either way."""
    robot = task.scenario.robot
    name = robot.independent[index]
    effort_limit = moving_joint(robot, name).effort
    actuator = robot.actuators.get(name, IDEAL)
    driving, backdriven = actuator.efficiencies
    limits = []
    for sign in _SIGNS:
        load = sign * needed + friction
        if np.isfinite(task.speed_limits[index]):
            limits.append(Limit(f"{name}.speed", 1 - sign * speed / task.speed_limits[index]))
        if np.isfinite(effort_limit):
            limits.append(Limit(f"{name}.effort", 1 - load / (driving * effort_limit)))
        if actuator.line:
            for effort in (load * factor for factor in sorted({1 / driving, backdriven})):
                duty_cycle = (effort + actuator.back_emf_damping * sign * speed) / actuator.stall_effort
                limits.append(Limit(f"{name}.voltage", 1 - duty_cycle))
    return limits


def _sole_limits(sole: Sole, wrench: ca.SX, friction: float) -> list[Limit]:
    """Return the conditions under which the sole stays flat and still. The wrench is in units of the weight.

    A centre of pressure with the margin m lets a share m of the load be spread evenly over the corners. That share
    resists a twist with the friction that the shear leaves, which is enough for the sole to hold but not necessary.
    """
    shear_x, shear_y, normal, moment_x, moment_y, moment_z = (sole.wrench_transform @ wrench).elements()
    pressure_moment = ca.vertcat(-moment_y, moment_x)  # the centre of pressure times the normal force
    grip = normal - ca.sqrt((shear_x**2 + shear_y**2) / friction**2 + _SMOOTH_SHEAR**2)
    radii = np.linalg.norm(sole.corners, axis=1)
    lever = float(np.mean(radii**2) / radii.max())
    # The moment about the normal at the centre of pressure, times the normal force.
    twist = (moment_z * normal + moment_y * shear_y + moment_x * shear_x) / (friction * lever)
    limits = [Limit("sole.normal_force", normal), Limit("sole.friction", grip, normal)]
    for edge in sole.edges:
        room = normal - ca.dot(ca.DM(edge), pressure_moment)
        spread = (room + ca.sqrt(room**2 + _SMOOTH_ROOM**2)) / 2
        limits.append(Limit("sole.centre_of_pressure", room, normal))
        limits += [Limit("sole.twist", grip * spread - sign * twist, normal * spread) for sign in _SIGNS]
    return limits
