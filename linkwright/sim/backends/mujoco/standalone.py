"""The model of a scenario as a file for plain MuJoCo: `Mjcf` in SI units, with what a run gets from Python."""

import mujoco
import numpy as np

from linkwright.elements import JointSpring, PointSpring
from linkwright.robots.actuator import IDEAL
from linkwright.robots.description import commanded_joints, moving_joint
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.mujoco.contacts import SurfaceTable
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.drives import Drives, add_drives
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel, compiled, mass_matrix_of
from linkwright.sim.backends.mujoco.start import apply_starting_impulse, overlapping_links, require_no_overlap
from linkwright.sim.backends.mujoco.visuals import add_visuals
from linkwright.sim.backends.units import SI, units_of

# A run's rigid contacts need its corrected steps. Without those, a box skids 27 % too far and a bicycle falls.
_CONTACT_STEPS = 10  # the time constant of a contact
_LONGEST_CONTACT = 0.02  # s; MuJoCo's default time constant, which only the least of two steps may exceed
_CONTACT_IMPEDANCE = 0.99
_FRICTION_STIFFENING = 10.0
_TOLERANCE = 1e-10
_MIMIC_RATIO = 100.0  # a coupling then yields by 1 %


class StandaloneMjcf(Mjcf):
    """A model that needs no other file and no code of Linkwright's. It has motors, springs, visuals and a keyframe.

    Args:
        scenario: The robot and its world.
        implicit: Whether to integrate damping and springs implicitly, as they need if they are stiff for the step.

    Raises:
        InputError: MuJoCo cannot compile the model, or a body starts inside the terrain or an object.
    """

    def __init__(self, scenario: Scenario, implicit: bool) -> None:
        super().__init__(scenario, SI)
        if implicit:
            self["option"].set("integrator", "discrete")
        start, overlaps = _start_of_run(scenario)
        for first, second in overlaps:
            self.exclude(scenario.robot.link_names[first], scenario.robot.link_names[second])
        self._soften_contacts(scenario.settings.engine.time_step)
        self._limit_followers()
        self._add_motors()
        self._add_joint_springs()
        self._add_point_springs()
        exact = CompiledModel(self)
        exact.set_state(start)
        if exact.m.nq:
            add(self["keyframe"], "key", name="start", qpos=exact.qpos, qvel=exact.qvel)
        self.yielding_mimics = _yielding_mimics(exact)
        """The joints whose coupling plain MuJoCo makes soft, since it takes the stiffness from the lighter side."""
        add_visuals(self)
        self.inertia_error = _inertia_error(compiled(self.text(), scenario.name), exact)
        """The largest relative error that MuJoCo's compiler makes in the inertia that a coordinate moves."""

    def _soften_contacts(self, time_step: float) -> None:
        """Give contacts a critically damped spring, which acts only once they have closed."""
        self["option"].attrib |= {"impratio": repr(_FRICTION_STIFFENING), "tolerance": repr(_TOLERANCE)}
        time_constant = max(2 * time_step, min(_CONTACT_STEPS * time_step, _LONGEST_CONTACT))
        impedance = _CONTACT_IMPEDANCE, _CONTACT_IMPEDANCE, 1
        for tag in ("geom", "pair"):
            for default in self["default"].findall(tag):
                self["default"].remove(default)
            add(self["default"], tag, solref=(time_constant, 1), solimp=impedance)
        for element in (*self["worldbody"].iter("geom"), *self["contact"]):
            element.attrib.pop("gap", None)
            element.attrib.pop("solref", None)

    def _limit_followers(self) -> None:
        """Give each follower its leader's limits too. Those of a light leader alone would give way."""
        for joint in self.scenario.engine_robot.moving:
            if (mimic := joint.mimic) and mimic.multiplier and (ends := self.joints[mimic.leader].get("range")):
                lower, upper = sorted(mimic.multiplier * float(end) + mimic.offset for end in ends.split())
                self.joints[joint.name].set("range", f"{lower!r} {max(upper, float(np.nextafter(lower, np.inf)))!r}")

    def _add_motors(self) -> None:
        """Add a motor to each driven joint or, without a controller, to each independent one. It takes an effort."""
        robot = self.scenario.engine_robot
        for name in commanded_joints(robot, self.scenario.drive.joints):
            limit = min(moving_joint(robot, name).effort, robot.actuators.get(name, IDEAL).stall_effort)
            bounds = (-limit, limit) if np.isfinite(limit) else None
            add(self["actuator"], "motor", name=name, joint=self.rotors.get(name, name), ctrlrange=bounds)

    def _add_joint_springs(self) -> None:
        """Give each joint the one spring that equals all of its own together."""
        springs = self.scenario.engine_robot.tagged(JointSpring)
        for name, joint in self.joints.items():
            if stiffness := sum(spring.stiffness for spring in springs if spring.joint == name):
                preload = sum(spring.stiffness * spring.rest for spring in springs if spring.joint == name)
                joint.attrib |= {"stiffness": repr(stiffness), "springref": repr(preload / stiffness)}

    def _add_point_springs(self) -> None:
        for number, spring in enumerate(self.scenario.engine_robot.tagged(PointSpring)):
            law = {"stiffness": spring.stiffness, "damping": spring.damping, "springlength": spring.rest}
            tendon = add(self["tendon"], "spatial", name=self.unused_name(f"spring {number}"), **law)
            for link, xyz in spring.points():
                site = self.unused_name(f"{link}/spring {number}")
                add(self.bodies[link], "site", name=site, **self.pose(xyz))
                add(tendon, "site", site=site)


def _start_of_run(scenario: Scenario) -> tuple[RobotState, list[tuple[int, int]]]:
    """Return the first state of a run, after its starting impulse, and the pairs of links that overlap in it."""
    mjcf = Mjcf(scenario, units_of(scenario))
    add_drives(mjcf)
    model = CompiledModel(mjcf)
    surfaces = SurfaceTable(model)
    overlaps = overlapping_links(model, surfaces) if scenario.settings.world.self_collision else []
    if not scenario.environment.is_plane:
        require_no_overlap(model, surfaces)
    apply_starting_impulse(model, surfaces, Drives(model))
    return model.decode_one(model.row()[0]), overlaps


def _yielding_mimics(model: CompiledModel) -> list[str]:
    """Return the followers that move far more or far less inertia than their leaders do."""
    robot, found = model.robot, []
    inertias = dict(zip(robot.joint_names, model.inertias[model.joint_dofs], strict=True))
    for joint in robot.moving:
        if (mimic := joint.mimic) and mimic.multiplier:
            ratio = inertias[joint.name] * mimic.multiplier**2 / inertias[mimic.leader]
            if not 1 / _MIMIC_RATIO < ratio < _MIMIC_RATIO:
                found.append(joint.name)
    return found


def _inertia_error(plain: mujoco.MjModel, exact: CompiledModel) -> float:
    """Compare the diagonals of the mass matrices of the file as it compiles and as it is meant, at the start."""
    data = mujoco.MjData(plain)
    data.qpos[:] = exact.qpos
    return float(np.abs(np.diag(mass_matrix_of(plain, data)) / np.diag(exact.mass_matrix()) - 1).max(initial=0.0))
