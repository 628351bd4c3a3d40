"""Writes a scenario's robot and world as MJCF, from the checked description. MuJoCo reads none of the user's files."""

import math
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.robots.actuator import IDEAL
from linkwright.robots.description import Joint, Link
from linkwright.robots.loops import loop_scale
from linkwright.robots.ranges import joint_range
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.sim.backends.mujoco.document import IMPEDANCE, Document, add, time_constant
from linkwright.sim.backends.mujoco.geoms import Geoms
from linkwright.sim.backends.units import Units

FRICTION_STIFFENING = 100.0
"""How much less friction yields than the normal force of the same contact."""

_LEAST_INERTIA = 1e-14  # MuJoCo's compiler wants this much of every body that has a joint
_LIMIT_DAMPING_RATIO = 5.0  # a limit undoes 1 % of an overshoot in a step, so that it does not throw its joint back
_LEAST_ITERATIONS = 200  # of the solver, which seldom needs 30; a native step that ran out of them would go unnoticed
_REACH = 5.0  # times √(g·size); contacts are foreseen up to this speed of approach


class BodyInertia(NamedTuple):
    """A body's name, with the mass and principal moments that it should have, in the document's units."""

    name: str
    mass: float
    moments: Array


def typical_acceleration(scenario: Scenario) -> float:
    """Return gravity or, if there is none, the robot's size over the square of its time scale, in m/s²."""
    size = typical_length(scenario.engine_robot, scenario.free_base)
    time = min(scenario.duration, scenario.drive.gait.time_scale)
    return math.hypot(*scenario.settings.world.gravity) or size / time**2


def contact_reach(size: float, acceleration: float, time_step: float) -> float:
    """Return the distance within which MuJoCo looks for surfaces that could meet in one step."""
    return float(np.clip(_REACH * math.sqrt(acceleration * size) * time_step, 1e-3 * size, 0.2 * size))


class Mjcf(Document):
    """The model of a scenario, without drives or instruments.

    Every constraint has a time constant of two steps and a damping ratio of ½. One step then stops the motion against
    it and closes its gap, as in rigid time stepping.
    """

    def __init__(self, scenario: Scenario, units: Units) -> None:
        robot = scenario.engine_robot
        super().__init__(robot.name, units)
        self.scenario = scenario
        self.size = typical_length(robot, scenario.free_base)
        """The robot's size, in m."""
        self.joint_units = joint_scales(robot, units.length)
        """For each moving joint, the document's unit of position, in rad or m."""
        self.effort_units = units.torque / self.joint_units
        """For each moving joint, the document's unit of effort, in N·m or N."""
        self.bodies: dict[str, Element] = {}
        """By the name of the link or free object."""
        self.rigid_bodies: list[BodyInertia] = []
        self.joints: dict[str, Element] = {}
        self.rotors: dict[str, str] = {}
        """For each joint with backlash, the name of the joint on which its rotor turns."""
        self.loop_ends: list[list[str]] = []
        """For each loop, the names of the sites and bodies at which its `link` is held."""

        self._add_settings(scenario.settings.engine.time_step)
        self._add_links()
        for item in scenario.environment.free_objects:
            body = self._add_body(self["worldbody"], item.link, item.start.xyz, item.start.rotation, moves=True)
            add(body, "freejoint")
        self._add_loose_rotors()
        self._add_mimics()
        for number, loop in enumerate(robot.tagged(Loop)):
            self._add_loop(number, loop)
        reach = contact_reach(self.size, typical_acceleration(scenario), scenario.settings.engine.time_step)
        self.geoms = Geoms(self, scenario, self.bodies, reach / units.length)

    def body_name(self, link: str) -> str:
        return self.bodies[link].attrib["name"]

    def _add_settings(self, time_step: float) -> None:
        self["compiler"].attrib |= {"angle": "radian", "inertiafromgeom": "false"}
        gravity = np.divide(self.scenario.settings.world.gravity, self.units.length)
        option = self["option"]
        option.attrib |= {
            "timestep": repr(time_step),
            "gravity": " ".join(map(repr, gravity.tolist())),
            "integrator": "Euler",
            "cone": "elliptic",
            "impratio": repr(FRICTION_STIFFENING),
            "fricmix": "geometric",
            "iterations": str(max(_LEAST_ITERATIONS, self.scenario.settings.engine.iterations)),
            "tolerance": "1e-14",
            "ccd_tolerance": repr(1e-10 * self.size / self.units.length),
            "ccd_iterations": "100",
        }
        # Implicit damping would act after the constraints are solved, and so undo them. A reset would hide divergence.
        add(option, "flag", eulerdamp="disable", autoreset="disable", island="disable", filterparent="disable")
        rigid, impedance = (time_constant(time_step), math.sqrt(IMPEDANCE) / 2), (IMPEDANCE, IMPEDANCE, 1)
        limit = time_constant(time_step), _LIMIT_DAMPING_RATIO
        default = self["default"]
        add(default, "joint", solreflimit=limit, solimplimit=impedance, solreffriction=rigid, solimpfriction=impedance)
        add(default, "tendon", solreflimit=rigid, solimplimit=impedance, solreffriction=rigid, solimpfriction=impedance)
        add(default, "equality", solref=rigid, solimp=impedance)
        # MuJoCo leaves out a contact that is still open, unless it is adhesive. A trace of adhesion keeps it in, though
        # without friction, so that a body comes to rest on a surface without first sinking into it.
        for tag in ("geom", "pair"):
            add(default, tag, solref=rigid, solimp=impedance, adhesion=1e-30)

    def _add_links(self) -> None:
        robot, root = self.scenario.engine_robot, self.scenario.engine_start.root
        free = self.scenario.free_base
        body = self._add_body(self["worldbody"], robot.links[0], root.xyz, root.rotation, moves=free)
        if free:
            add(body, "freejoint")
        for joint, link in zip(robot.joints, robot.links[1:], strict=True):
            body = self._add_body(self.bodies[joint.parent], link, joint.xyz, joint.rotation, joint.kind != "fixed")
            if joint.kind != "fixed":
                self._add_joint(body, joint)

    def _add_body(self, parent: Element, link: Link, xyz: Array, rotation: Array, moves: bool) -> Element:
        # MuJoCo keeps the inertia of a "simple" body constant, so that a change of armature would not reach it.
        body = add(parent, "body", name=self.unused_name(link.name), **self.pose(xyz, rotation), simple="false")
        moments, axes = np.linalg.eigh(link.inertia / self.units.torque)
        axes[:, 0] *= np.sign(np.linalg.det(axes))
        mass, moments = link.mass / self.units.mass, moments.clip(min=0)
        self.rigid_bodies.append(BodyInertia(body.attrib["name"], mass, moments))
        least = _LEAST_INERTIA if moves else 0.0
        written = moments.clip(min=least)
        written[:2] += max(0.0, written[2] * (1 + 1e-12) - written[0] - written[1]) / 2  # the triangle inequality
        add(body, "inertial", **self.pose(link.com, axes), mass=max(mass, least), diaginertia=written)
        self.bodies[link.name] = body
        return body

    def _add_joint(self, body: Element, joint: Joint) -> None:
        """Add a joint. Limits are those of an independent joint with its followers', and followers have none."""
        robot = self.scenario.engine_robot
        column = robot.joint_index(joint.name)
        unit, effort_unit = self.joint_units[column], self.effort_units[column]
        ends = (-math.inf, math.inf)
        if not joint.mimic:
            ends = joint_range(robot, joint.name, self.scenario.engine_start.positions)[:2]
        limits = None
        if np.isfinite(ends).any():
            lower, upper = np.clip(np.divide(ends, unit), -1e9, 1e9)
            limits = lower, max(upper, np.nextafter(lower, math.inf))
        actuator = robot.actuators.get(joint.name, IDEAL)
        self.joints[joint.name] = add(
            body,
            "joint",
            name=joint.name,
            type="slide" if joint.kind == "prismatic" else "hinge",
            axis=joint.axis,
            range=limits,
            damping=joint.damping * unit / effort_unit or None,
            frictionloss=joint.friction / effort_unit or None,
            armature=None if actuator.backlash else actuator.reflected_inertia * unit / effort_unit or None,
        )

    def _add_loose_rotors(self) -> None:
        """Add a flywheel for each rotor with backlash, and a tendon whose limits are the ends of the play."""
        robot = self.scenario.engine_robot
        for name, actuator in robot.actuators.items():
            if actuator.backlash:
                column = robot.joint_index(name)
                unit = self.joint_units[column]
                rotor = self.rotors[name] = self.unused_name(f"{name}/rotor")
                body = add(self["worldbody"], "body", name=rotor, simple="false")
                inertia = actuator.reflected_inertia * unit / self.effort_units[column]
                add(body, "inertial", pos="0 0 0", mass=_LEAST_INERTIA, diaginertia=[inertia] * 3)
                add(body, "joint", name=rotor, type="hinge")
                half_play = actuator.backlash / 2 / unit
                play = add(self["tendon"], "fixed", name=rotor, range=(-half_play, half_play))
                add(play, "joint", joint=rotor, coef=1)
                add(play, "joint", joint=name, coef=-1)

    def _add_mimics(self) -> None:
        robot = self.scenario.engine_robot
        for joint, unit in zip(robot.moving, self.joint_units, strict=True):
            if mimic := joint.mimic:
                ratio = mimic.multiplier * self.joint_units[robot.joint_index(mimic.leader)] / unit
                coefficients = mimic.offset / unit, ratio, 0, 0, 0
                add(self["equality"], "joint", joint1=joint.name, joint2=mimic.leader, polycoef=coefficients)

    def _add_loop(self, number: int, loop: Loop) -> None:
        """Join the ends of a loop. MuJoCo has no hinge constraint, so a hinge is two points on its axis."""
        half_span = loop_scale(self.scenario.engine_robot) / 2
        ends = (loop.link, loop.xyz, loop.axis), (loop.to_link, loop.to_xyz, loop.to_axis)
        self.loop_ends.append([])
        for offset in (half_span, -half_span) if loop.axis else (0.0,):
            sites = []
            for link, xyz, axis in ends:
                point = xyz + np.multiply(offset, axis or (0, 0, 0))
                body = self.add_frame(self.bodies[link], f"{link}/loop {number}", point)
                sites.append(add(body, "site", name=body.attrib["name"]).attrib["name"])
            add(self["equality"], "connect", site1=sites[0], site2=sites[1])
            self.loop_ends[-1].append(sites[0])

    def exclude(self, first: str, second: str) -> None:
        """Let two links pass through each other."""
        add(self["contact"], "exclude", body1=self.body_name(first), body2=self.body_name(second))
