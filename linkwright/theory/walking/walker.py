"""A robot on feet at single instants: how it stands in a shape, and how it moves as that shape changes.

Results are in the level frame, which has its origin on the ground below the root's, its z along the ground's normal and
its x along the root's heading. Arrays have a row for each instant, and "feet" include casters.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.rotations import axis_angle, rotate, rotate_inverse
from linkwright.elements import Foot, Support
from linkwright.elements.support import UP
from linkwright.mechanics.layout import ANGULAR, JOINTS, PITCH, ROLL, ROOT, ROOT_DOFS, YAW, X, Y, Z
from linkwright.mechanics.model import Model, model_of
from linkwright.robots.plant import level_rotation
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.theory.actuation import without_actuators_limits
from linkwright.theory.walking import resting
from linkwright.theory.walking.resting import Flags
from linkwright.theory.walking.scope import require_walker
from linkwright.theory.walking.sliding import SlidingProblem, balance_friction

PLANAR = [X, Y, YAW]
"""The entries of a twist or a wrench that lie along the ground."""
MAX_TILT = np.pi / 3
"""How far the root may tilt from its start, in rad. Beyond that the robot has fallen."""


class Rest(NamedTuple):
    """A robot that is set down on some of its feet."""

    shape: Array
    """The positions of the independent joints."""
    stances: Flags
    """Which feet it was set down on."""
    rotation: Array
    """From the root's axes to the level frame's."""
    height: Array
    """That of the root's origin, in m."""
    points: Array
    """The (x, y) of each foot, in robot sizes."""
    gaps: Array
    """The height of each foot, in robot sizes."""
    world_rotation: Array
    """From the root's axes to the world's."""
    wrench: Array
    """The weight and the loads: their force, and their moment about the origin over the robot's size, in N."""

    @property
    def is_stable(self) -> Flags:
        """Whether just these feet touch the ground, and hold the robot up."""
        return resting.only_stance_touches(self.gaps, self.stances) & self.carries(self.wrench)

    def carries(self, wrench: Array) -> Flags:
        """Return whether the feet can bear a wrench without pulling on the ground."""
        return (wrench[:, Z] < 0) & resting.is_inside(self.points, self.stances, centre_of_pressure(wrench))


class StanceMotion(NamedTuple):
    """The motion of a resting robot at which the forces on it balance. It is NaN where friction cannot hold it."""

    twist: Array
    """The root's linear and angular velocity, in the level frame's axes."""
    planar_velocity: Array
    """ξ: the level frame's velocity in its own axes, and the rate of the heading."""
    forces: Array
    """The ground's force on each foot, in N, shape (rows, feet, 3)."""
    slips: Array
    """The velocity of each foot's lowest point along the ground, in m/s, shape (rows, feet, 2)."""
    efforts: Array
    """Those of the independent joints."""


class Sliding(NamedTuple):
    """What is known of a motion before its friction is balanced."""

    problem: SlidingProblem
    """In units of the normal force, the robot's size and `speed`."""
    speed: Array
    """The speed of the fastest foot of the stance, in robot sizes a second, while the body keeps its place."""
    twist: Array
    """The part of the root's twist that keeps those feet on the ground."""
    foot_axes: Array
    """From each foot's (ahead, left) to the level frame's (x, y)."""
    joint_jacobian: Array
    """From the joints' speeds to the velocity of each foot's lowest point, shape (rows, feet, 3, joints)."""


def centre_of_pressure(wrench: Array) -> Array:
    """Return the point of the ground at which a normal force can balance a wrench's tipping moments."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.column_stack([-wrench[:, PITCH], wrench[:, ROLL]]) / wrench[:, Z, None]


def foot_names(feet: Sequence[Support]) -> tuple[str, ...]:
    """Name each foot after its link, with a number if that link has several."""
    links = [foot.link for foot in feet]
    numbers = (
        f" {links[: index + 1].count(link)}" if links.count(link) > 1 else "" for index, link in enumerate(links)
    )
    return tuple(link + number for link, number in zip(links, numbers, strict=True))


class _WalkerFunctions(NamedTuple):
    """Functions of the root's rotation, the shape, the joints' speeds and the parameters, or of some of those."""

    centres: ca.Function
    """Each foot's centre, in the root's frame."""
    force: ca.Function
    """The generalised applied force."""
    contacts: ca.Function
    """The Jacobian of the feet's lowest points, and the direction that each calls forward."""
    mass: ca.Function
    """The root's rows of the mass matrix."""


@lru_cache(maxsize=32)
def _functions_of(model: Model, links: tuple[str, ...]) -> _WalkerFunctions:
    """Compile the functions for feet on these links. Each foot's centre, radius and yaw follow the model's values."""
    tree = model.tree
    feet = ca.SX.sym("feet", 5, len(links))
    centres, velocities, aheads = [], [], []
    for link, foot in zip(links, ca.horzsplit(feet), strict=True):
        body, xyz, radius, yaw = tree.bodies[link], foot[:3], foot[3], foot[4]
        centres.append(body.point(xyz))
        velocities.append(body.rotation @ body.velocity_at(xyz - radius * body.rotation.T @ UP))
        aheads.append(body.rotation[:2, :2] @ ca.vertcat(ca.cos(yaw), ca.sin(yaw)))
    in_root = ca.substitute([ca.horzcat(*centres).T], [tree.xyz, tree.rotation], [ca.SX.zeros(3), ca.SX(np.eye(3))])
    speed = tree.velocity[JOINTS, 0]
    terms = model.terms_at(model.state._replace(xyz=ca.SX.zeros(3), velocity=ca.vertcat(ca.SX.zeros(ROOT_DOFS), speed)))
    parameters = ca.vertcat(model.parameters, ca.vec(feet))
    pose = [ca.vec(tree.rotation), tree.shape]
    jacobian = ca.jacobian(ca.vertcat(*velocities), tree.velocity)
    return _WalkerFunctions(
        compile_function("centres", [tree.shape, parameters], in_root),
        compile_function("force", [*pose, speed, parameters], [terms.force]),
        compile_function("contacts", [*pose, parameters], [jacobian, ca.horzcat(*aheads).T]),
        compile_function("mass", [tree.shape, parameters], [terms.mass[ROOT, :]]),
    )


def by_columns(rotations: Array) -> Array:
    """Flatten each rotation matrix column by column, as CasADi and the packed state store it."""
    return rotations.swapaxes(1, 2).reshape(-1, 9)


def rotate_pairs(rotations: Array, pairs: Array) -> Array:
    """Rotate both halves of each twist or wrench."""
    return rotate(rotations[:, None], pairs.reshape(-1, 2, 3)).reshape(-1, ROOT_DOFS)


class Walker:
    """The statics of a scenario's robot on its feet. It raises `TheoryError` for one that has parts it leaves out."""

    def __init__(self, scenario: Scenario) -> None:
        require_walker(scenario)
        self.scenario = scenario
        plant = scenario.plant
        self.feet = [tag for tag in plant.active_elements if isinstance(tag, Support)]
        self.size = typical_length(scenario.robot)
        self.radii = np.array([foot.radius for foot in self.feet]) / self.size
        """In robot sizes."""
        self.coefficients = np.array(
            [(tag.forward, tag.backward, tag.sideways) if isinstance(tag, Foot) else (0, 0, 0) for tag in self.feet]
        )
        self.model, self.values = model_of(replace(without_actuators_limits(plant), ground=False))
        """The equations of the robot without its feet, and the values of their parameters."""
        self.start_tilt = level_rotation(plant)
        """The root's rotation at the start, in the level frame."""
        self._functions = _functions_of(self.model, tuple(foot.link for foot in self.feet))
        self._values = np.concatenate([self.values, *((*tag.xyz, tag.radius, tag.heading) for tag in self.feet)])
        forces = np.array([plant.gravity, *(load.force for load in plant.loads)]) @ plant.ground_axes
        self.is_pushed_along_ground = bool(np.abs(forces[:, :Z]).max() > 1e-12 * np.abs(forces).max())
        """Whether a slope or a load makes its motion depend on its heading."""

    def centres(self, shapes: Array) -> Array:
        """Return the feet's centres in robot sizes, from the root's origin, if the root keeps its starting tilt."""
        return evaluate(self._functions.centres, shapes, self._values)[0] @ self.start_tilt.T / self.size

    def rest(self, shapes: Array, headings: Array, stances: Flags) -> Rest:
        """Set the robot down on the feet of each stance, whether or not it can stay there."""
        centres = self.centres(shapes)
        up, height = resting.tangent_plane(centres, self.radii, stances)
        roll, pitch = np.arctan2(up[:, Y], up[:, Z]), -np.arcsin(up[:, X].clip(-1, 1))
        tilt = axis_angle((0, 1, 0), pitch) @ axis_angle((1, 0, 0), roll)
        centres = centres @ tilt.swapaxes(1, 2)
        rotation = tilt @ self.start_tilt
        world_rotation = self.scenario.plant.ground_axes @ axis_angle((0, 0, 1), headings) @ rotation
        force = self._applied_force(world_rotation, shapes, np.zeros_like(shapes))
        wrench = self.at_origin(rotation, height * self.size, force[:, ROOT])
        gaps = centres[..., Z] + height[:, None] - self.radii
        return Rest(shapes, stances, rotation, height * self.size, centres[..., :Z], gaps, world_rotation, wrench)

    def at_origin(self, rotation: Array, height: Array, wrenches: Array) -> Array:
        """Convert wrenches or momenta, in the root's axes and about its origin, to the form of `Rest.wrench`."""
        wrenches = rotate_pairs(rotation, wrenches)
        wrenches[:, ROLL] -= height * wrenches[:, Y]
        wrenches[:, PITCH] += height * wrenches[:, X]
        wrenches[:, ANGULAR] /= self.size
        return wrenches

    def nearest_stance(self, shape: Array, heading: float, rotation: Array) -> Flags | None:
        """Return the stable stance in one shape whose tilt is nearest to that of `rotation`, or None if it has none."""
        stances = resting.possible_stances(self.centres(shape[None])[0], self.radii)
        if not len(stances):
            return None
        rest = self.rest(np.tile(shape, (len(stances), 1)), np.full(len(stances), heading), stances)
        distances = np.linalg.norm(rest.rotation[:, Z] - rotation[Z], axis=1)
        is_possible = rest.is_stable & self.is_upright(rest)
        return stances[np.where(is_possible, distances, np.inf).argmin()] if is_possible.any() else None

    def is_upright(self, rest: Rest) -> Flags:
        """Return whether the root is within `MAX_TILT` of its tilt at the start."""
        return rest.rotation[:, Z] @ self.start_tilt[Z] > np.cos(MAX_TILT)

    def contacts(self, rotations: Array, shapes: Array) -> tuple[Array, Array]:
        """Return the Jacobian of the feet's lowest points, shape (rows, feet, 3, dofs), and the feet's headings.

        Both are in the axes to which `rotations` take the root's, whose z must be the ground's normal.
        """
        jacobian, aheads = evaluate(self._functions.contacts, by_columns(rotations), shapes, self._values)
        return jacobian.reshape(len(shapes), len(self.feet), 3, -1), np.arctan2(aheads[..., Y], aheads[..., X])

    def root_mass(self, shapes: Array) -> Array:
        """Return the matrix from the generalised velocity to the robot's momentum in the root's frame."""
        return evaluate(self._functions.mass, shapes, self._values)[0]

    def _applied_force(self, world_rotation: Array, shapes: Array, speeds: Array) -> Array:
        return evaluate(self._functions.force, by_columns(world_rotation), shapes, speeds, self._values)[0][..., 0]

    def sliding(self, rest: Rest, speeds: Array, gripping: Flags | None = None) -> Sliding:
        """Pose the balance of friction for some speeds of the joints, which keep the stance's feet on the ground.

        The problem holds for any loads on the feet that are `gripping`, which by default are those of the stance.
        """
        gripping = rest.stances if gripping is None else gripping
        jacobian, headings = self.contacts(rest.rotation, rest.shape)
        velocities = rotate(jacobian[..., JOINTS], speeds[:, None]) / self.size
        by_x, by_y, rise = resting.fit_plane(rest.points, -velocities[..., Z], rest.stances).T
        twist = np.zeros((len(speeds), ROOT_DOFS))
        twist[:, Z], twist[:, ROLL], twist[:, PITCH] = rise * self.size, by_y, -by_x
        drift = velocities[..., :Z] + (np.column_stack([by_x, by_y]) * rest.height[:, None] / self.size)[:, None]
        speed = (np.linalg.norm(drift, axis=-1) * gripping).max(axis=1)
        drift *= gripping[..., None] / np.where(speed > 0, speed, 1)[:, None, None]

        foot_axes = axis_angle((0, 0, 1), headings)[..., :Z, :Z]
        planar = np.zeros((*drift.shape, 3))
        planar[..., :Z] = np.eye(2)
        planar[..., Z] = rest.points[..., ::-1] * (-1, 1)
        problem = SlidingProblem(
            jacobian=foot_axes.swapaxes(-1, -2) @ planar,
            drift=rotate_inverse(foot_axes, drift),
            loads=resting.share_load(rest.points, rest.stances, centre_of_pressure(rest.wrench)),
            push=rest.wrench[:, PLANAR] / -rest.wrench[:, Z, None],
            damping=np.zeros((len(speeds), 3, 3)),
        )
        return Sliding(problem, speed, twist, foot_axes, jacobian[..., JOINTS])

    def resists_every_motion(self, rest: Rest) -> Flags:
        """Return whether friction opposes every motion along the ground. If not, inertia decides some of it."""
        jacobian = self.sliding(rest, np.zeros_like(rest.shape)).problem.jacobian
        least = np.column_stack([self.coefficients[:, :2].min(axis=1), self.coefficients[:, 2]])
        rows = (jacobian * (rest.stances[..., None] * (least > 0))[..., None]).reshape(len(jacobian), -1, 3)
        return np.linalg.svd(rows, compute_uv=False)[:, -1] > 1e-6

    def balance(self, rest: Rest, speeds: Array) -> StanceMotion:
        """Return the motion and the forces for some speeds of the joints."""
        sliding = self.sliding(rest, speeds)
        problem = sliding.problem
        velocity, friction = balance_friction(problem, self.coefficients)
        twist = sliding.twist.copy()
        twist[:, PLANAR] = velocity * sliding.speed[:, None] * (self.size, self.size, 1)
        forces = np.concatenate([rotate(sliding.foot_axes, friction), problem.loads[..., None]], axis=-1)
        forces *= -rest.wrench[:, Z, None, None]
        slips = rotate(sliding.foot_axes, problem.slips(velocity)) * rest.stances[..., None]
        slips *= self.size * sliding.speed[:, None, None]
        efforts = -self._applied_force(rest.world_rotation, rest.shape, speeds)[:, JOINTS]
        efforts -= np.einsum("rfaj,rfa->rj", sliding.joint_jacobian, forces)
        planar_velocity = np.column_stack([twist[:, :Z], self.heading_rate(rest.rotation, twist[:, ANGULAR])])
        return StanceMotion(twist, planar_velocity, forces, slips, efforts)

    def heading_rate(self, rotation: Array, angular_velocity: Array) -> Array:
        """Return the rate of the heading, from the root's motion in any axes whose z is the ground's normal."""
        ahead = rotation @ self.start_tilt[X]
        level = ahead[:, :Z]
        return angular_velocity[:, Z] - ahead[:, Z] * np.vecdot(angular_velocity[:, :Z], level) / np.vecdot(
            level, level
        )
