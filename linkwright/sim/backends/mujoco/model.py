"""A scenario compiled by MuJoCo, with its data, and the conversion of its state to and from SI units."""

import math
from functools import cached_property

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate, rotation_entries, to_quaternion
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import moving_mass
from linkwright.sim.backends.mujoco.document import IMPEDANCE, time_constant
from linkwright.sim.backends.mujoco.mjcf import Mjcf, contact_reach, typical_acceleration

SOFTNESS = (1 - IMPEDANCE) / IMPEDANCE
"""MuJoCo's regulariser of a constraint is this times the inverse weight that the model holds for it."""

# How far each kind of constraint yields: its acceleration, as a share of that which its force would give a free body.
_CONTACT_YIELD = 1e-6
_MESH_YIELD = 1e-3  # more, so that its single-precision corners do not decide which of them carry a face
_LIMB_YIELD = 0.1  # a foot then sinks by 16 µm under the whole weight at 1 ms, and the solver needs few iterations
_JOINT_YIELD = 1e-8  # limits, dry friction, mimics and loops

_FREE_POSE, _FREE_SPEEDS = 7, 6
_BODY_FRAME = mujoco.mjtObj.mjOBJ_XBODY.value


def compiled(text: str, name: str) -> mujoco.MjModel:
    """Compile the MJCF of the scenario called `name`."""
    try:
        return mujoco.MjModel.from_xml_string(text)
    except ValueError as error:
        reason = " ".join(str(error).removeprefix("Error: ").split())
        raise InputError(f'{name}: MuJoCo refuses the model ({reason}); set engine.backend = "pybullet"') from None


def mass_matrix_of(m: mujoco.MjModel, d: mujoco.MjData) -> Array:
    """Return the mass matrix of any model, at the pose in its data."""
    matrix = np.zeros((m.nv, m.nv))
    mujoco.mj_kinematics(m, d)
    mujoco.mj_comPos(m, d)
    mujoco.mj_makeM(m, d)
    mujoco.mj_fullM(m, d, matrix)
    return matrix


class CompiledModel:
    """MuJoCo's model `m` and data `d` for one run. Both are in the `units` of the MJCF.

    A *row* is MuJoCo's full physical state: the time, which is not used, then all positions, then all speeds. In each
    of those, the robot's free root comes first, then its moving joints, the free objects, and any loose rotors.
    """

    def __init__(self, mjcf: Mjcf) -> None:
        self.mjcf = mjcf
        self.scenario = scenario = mjcf.scenario
        self.robot = scenario.engine_robot
        self.units = units = mjcf.units
        self.m = m = compiled(mjcf.text(), scenario.name)
        self.size = mjcf.size / units.length
        self.acceleration = typical_acceleration(scenario) / units.length
        self.mass = moving_mass(self.robot, scenario.free_base) / units.mass
        self.time_step = 0.0
        self.reach = 0.0
        """The usual distance within which contacts are looked for."""

        count = len(self.robot.moving)
        first_position, first_speed = (_FREE_POSE, _FREE_SPEEDS) if scenario.free_base else (0, 0)
        self.joint_qpos = slice(first_position, first_position + count)
        self.joint_dofs = slice(first_speed, first_speed + count)
        self.qpos_columns, self.qvel_columns = slice(1, 1 + m.nq), slice(1 + m.nq, 1 + m.nq + m.nv)
        self.position_columns = slice(1 + first_position, 1 + first_position + count)
        self.speed_columns = slice(1 + m.nq + first_speed, 1 + m.nq + first_speed + count)
        self.bodies = {name: m.body(mjcf.body_name(name)).id for name in mjcf.bodies}
        """MuJoCo's id of each link and free object."""
        self.rotor_dofs = {
            self.robot.joint_index(name): m.joint(rotor).dofadr[0] for name, rotor in mjcf.rotors.items()
        }
        """By the column of a joint with backlash, its rotor's place among the speeds."""

        for name, mass, moments in mjcf.rigid_bodies:
            body = m.body(name)
            body.mass[0], body.inertia[:] = mass, moments
        # The compiler takes frames that are within 1e-6 of each other for the same.
        m.body_sameframe[:] = m.geom_sameframe[:] = m.site_sameframe[:] = 0
        self.d = mujoco.MjData(m)
        self.qpos, self.qvel, self.ctrl = self.d.qpos, self.d.qvel, self.d.ctrl
        self.set_state(scenario.engine_start)
        self._set_inverse_weights()
        self._twist = np.zeros(6)
        self._has_frames = False

    def _set_inverse_weights(self) -> None:
        """Decide how far each constraint yields.

        MuJoCo would take each link's own inertia, so that light ones carried less than their share of a load.
        """
        m = self.m
        self.body_masses = np.full(m.nbody, self.mass)
        """For each body, the mass of the whole robot or object that it is a part of; infinite if it is fixed."""
        for item in self.scenario.environment.free_objects:
            self.body_masses[self.bodies[item.name]] = item.link.mass / self.units.mass
        self.body_masses[m.body_weldid == 0] = math.inf
        yields = np.full(m.nbody, _JOINT_YIELD)
        yields[m.geom_bodyid] = _CONTACT_YIELD
        yields[m.geom_bodyid[m.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value]] = _MESH_YIELD
        yields[m.geom_bodyid[(m.geom_bodyid > 0) & (m.geom_adhesion == 0)]] = _LIMB_YIELD
        m.body_invweight0[:, 0] = yields / self.body_masses / SOFTNESS
        self.inertias = np.diag(self.mass_matrix()).copy()
        """What each coordinate moves at the start."""
        # A light leader can have a heavy follower.
        loads, gearing = self.inertias.copy(), self.robot.gearing[0] != 0
        loads[self.joint_dofs] = gearing @ (loads[self.joint_dofs] @ gearing)
        m.dof_invweight0[:] = _JOINT_YIELD / np.maximum(loads, self.inertias) / SOFTNESS
        for tendon, first in enumerate(m.tendon_adr):
            if m.wrap_type[first] == mujoco.mjtWrap.mjWRAP_JOINT.value:
                m.tendon_invweight0[tendon] = m.dof_invweight0[m.jnt_dofadr[m.wrap_objid[first]]]

    def mass_matrix(self) -> Array:
        """Return the mass matrix at the present pose."""
        return mass_matrix_of(self.m, self.d)

    def set_time_step(self, time_step: float) -> None:
        m = self.m
        m.opt.timestep = self.time_step = time_step
        joints = m.jnt_solref, m.dof_solref, m.tendon_solref_lim, m.tendon_solref_fri
        for references in (m.geom_solref, m.pair_solref, m.eq_solref, *joints):
            references[:, 0] = time_constant(time_step)
        self.reach = contact_reach(self.size, self.acceleration, time_step)
        self.set_reach(self.reach)

    def set_reach(self, reach: float) -> None:
        """Set the distance within which contacts are looked for."""
        m = self.m
        m.geom_gap[self._foreseeing_geoms] = m.pair_gap[:] = reach
        m.body_margin[1:] = reach + m.geom_margin.max(initial=0.0)

    def move_contacts_to_treads(self) -> None:
        """Move each contact of a crowned wheel on terrain onto its tread. MuJoCo puts it midway in the margin."""
        contact = self.d.contact
        first, second = self.m.geom_margin[contact.geom].T
        contact.pos[:] += (first - second)[:, None] / 2 * contact.frame[:, :3]

    @cached_property
    def _foreseeing_geoms(self) -> NDArray[np.int_]:
        return np.flatnonzero(self.m.geom_gap)

    def row(self) -> Array:
        """Return the present state as an array of one row."""
        return np.concatenate(((0.0,), self.qpos, self.qvel))[None]

    def restore(self, row: Array) -> None:
        self.qpos[:] = row[self.qpos_columns]
        self.qvel[:] = row[self.qvel_columns]
        self._has_frames = False

    def moved(self) -> None:
        """Note that a step has changed the state."""
        self._has_frames = False

    def set_state(self, state: RobotState) -> None:
        """Set the robot's state, with its rotors in the middle of their play, and the objects at their start."""
        length = self.units.length
        frames = {item.name: item.start for item in self.scenario.environment.free_objects}
        if self.scenario.free_base:
            frames[self.robot.link_names[0]] = state.root
        for name, frame in frames.items():
            joint = self.d.joint(self.m.body_jntadr[self.bodies[name]])
            joint.qpos[:] = *frame.xyz / length, *to_quaternion(frame.rotation)[[3, 0, 1, 2]]
            joint.qvel[:] = *frame.velocity / length, *frame.angular_velocity @ frame.rotation
        self.qpos[self.joint_qpos] = state.positions / self.mjcf.joint_units
        self.qvel[self.joint_dofs] = state.speeds / self.mjcf.joint_units
        self.centre_rotors()
        self._has_frames = False

    def centre_rotors(self) -> None:
        """Give each loose rotor its joint's position and speed."""
        for column, dof in self.rotor_dofs.items():
            self.qpos[self.m.jnt_qposadr[self.m.dof_jntid[dof]]] = self.qpos[self.joint_qpos][column]
            self.qvel[dof] = self.qvel[self.joint_dofs][column]

    def _free_frames(self, qpos: Array, qvel: Array) -> Frame:
        """Convert the coordinates of free joints, which are along the last axis."""
        w, x, y, z = np.moveaxis(qpos[..., 3:], -1, 0)
        entries = np.stack(rotation_entries(w, x, y, z), axis=-1)
        rotation = entries.reshape(*entries.shape[:-1], 3, 3)
        length = self.units.length
        return Frame(qpos[..., :3] * length, rotation, qvel[..., :3] * length, rotate(rotation, qvel[..., 3:]))

    def decode(self, rows: Array) -> RobotState:
        """Convert rows to the robot's states, in SI units."""
        if self.scenario.free_base:
            qpos, qvel = rows[:, self.qpos_columns], rows[:, self.qvel_columns]
            root = self._free_frames(qpos[:, :_FREE_POSE], qvel[:, :_FREE_SPEEDS])
        else:
            parts = vars(self.scenario.engine_start.root).values()
            root = Frame(*(np.repeat(part[None], len(rows), axis=0) for part in parts))
        units = self.mjcf.joint_units
        return RobotState(root, rows[:, self.position_columns] * units, rows[:, self.speed_columns] * units)

    def decode_one(self, row: Array) -> RobotState:
        """Convert one row, at a fraction of the cost of `decode`."""
        if self.scenario.free_base:
            length, first = self.units.length, self.qvel_columns.start
            rotation = np.array(rotation_entries(*row[4:8].tolist())).reshape(3, 3)
            spin = rotation.dot(row[first + 3 : first + 6])
            root = Frame(row[1:4] * length, rotation, row[first : first + 3] * length, spin)
        else:
            root = self.scenario.engine_start.root.copy()
        units = self.mjcf.joint_units
        return RobotState(root, row[self.position_columns] * units, row[self.speed_columns] * units)

    def decode_objects(self, rows: Array) -> Frame:
        """Convert rows to the frames of the free objects, with a column for each."""
        count = len(self.scenario.environment.free_objects)
        qpos = rows[:, self.position_columns.stop :][:, : count * _FREE_POSE]
        qvel = rows[:, self.speed_columns.stop :][:, : count * _FREE_SPEEDS]
        return self._free_frames(qpos.reshape(-1, count, _FREE_POSE), qvel.reshape(-1, count, _FREE_SPEEDS))

    def update_frames(self) -> None:
        """Bring the poses and velocities of the bodies up to date. After a step, MuJoCo has those from before it."""
        if not self._has_frames:
            mujoco.mj_kinematics(self.m, self.d)
            mujoco.mj_comPos(self.m, self.d)
            mujoco.mj_comVel(self.m, self.d)
            self._has_frames = True

    def velocities(self, body: int) -> tuple[list[float], list[float]]:
        """Return the present velocity, in m/s, and angular velocity of a body's frame, in world axes."""
        self.update_frames()
        mujoco.mj_objectVelocity(self.m, self.d, _BODY_FRAME, body, self._twist, 0)
        *spin, x, y, z = self._twist.tolist()
        length = self.units.length
        return [x * length, y * length, z * length], spin

    def frame(self, link: str) -> Frame:
        body = self.bodies[link]
        velocity, spin = map(np.array, self.velocities(body))
        return Frame(self.d.xpos[body] * self.units.length, self.d.xmat[body].reshape(3, 3).copy(), velocity, spin)
