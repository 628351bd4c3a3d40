"""The reduced equations of a planar locomotor, as functions of NumPy arrays."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Batched
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import axis_angle, rotate, rotate_inverse
from linkwright.dynamics.model import Model, coordinate_scales, model_of
from linkwright.elements import Drag
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.theory.planar import Planar
from linkwright.theory.planarity import NotReducible, generic_shapes, reduce_to_plane
from linkwright.theory.resistive import Resistive, resistive_of
from linkwright.theory.scope import has_friction, is_viscous, require_modelled, require_viscous
from linkwright.trajectory import Trajectory


class Sigma(NamedTuple):
    """ṗᵢ = ½·ṙᵀ·rr[i]·ṙ + pᵀ·pr[i]·ṙ + ½·pᵀ·pp[i]·p, without applied forces."""

    rr: Array
    pr: Array
    pp: Array


class Curvature(NamedTuple):
    """A small loop of signed area a in joints i and j moves the body by a·total[:, i, j]."""

    curl: Array
    """The height functions, −dA."""

    bracket: Array
    total: Array


class Symbols(NamedTuple):
    """What the geometry and the optimiser build on."""

    model: Model
    values: Array
    plane: Planar
    reduced: Planar | Resistive


class Reduction:
    """ξ = −A(r)·ṙ + Γ(r)·p and the equations that go with it. Get one from `reduce`.

    A shape r has one entry for each of `joints`. Arguments may have leading axes, which results keep.
    """

    def __init__(self, scenario: Scenario) -> None:
        require_modelled(scenario)
        if scenario.settings.elements:
            raise NotReducible(
                f"{scenario.name} has no planar reduction: its `elements` need not be alike at every place, heading "
                "and time; use predict, or set elements = [] to reduce the robot without them"
            )
        model, self._values = model_of(scenario.plant)
        self._scenario, self._model, self.joints = scenario, model, model.joints
        wanted = scenario.settings.theory.inertia
        self.inertia = not is_viscous(scenario) if wanted is None else wanted
        if not self.inertia:
            require_viscous(scenario)
        try:
            self._plane: Planar | None = reduce_to_plane(scenario, model, self._values)
        except NotReducible as reason:
            if self.inertia or model.rows or not scenario.free_base:
                raise NotReducible(f"{scenario.name} has no planar reduction: {reason}") from None
            self._plane = None
        self._reduced: Planar | Resistive = self._planar if self.inertia else resistive_of(model, self._plane)
        self.momenta = self._planar.momentum.numel() if self.inertia else 0
        self._start = scenario.start.positions[scenario.robot.independent_indices]

    @property
    def _planar(self) -> Planar:
        if not (self.inertia and self._plane):
            raise TheoryError(f"{self._scenario.name} has no momentum without inertia; set theory.inertia = true")
        return self._plane

    def __repr__(self) -> str:
        return f"<Reduction of {self._scenario.name}: {self.kind}, {len(self.joints)} joints, {self.momenta} momenta>"

    def _function(self, expression: ca.SX, **more: ca.SX) -> Batched:
        return Batched({"shape": self._reduced.shape, **more}, expression, self._model.parameters, self._values)

    @cached_property
    def kind(self) -> str:
        """The class of locomotion, which says what decides the body's motion.

        - "principally kinematic": the joints' path alone, through three axles or through linear drag without inertia.
        - "purely mechanical": conservation of momentum. The robot has no axles, and no force acts in its plane.
        - "purely dynamic" or "mixed": momentum along what one or two axles allow; if mixed, the connection too.
        - "dissipative": the friction of feet, or drag on a robot with inertia, changes the momentum.
        - "externally forced": a load or gravity moves a robot that would otherwise be in one of the first two classes.
        """
        scenario = self._scenario
        axles = self._plane.wheels.size1() if self._plane else 0
        if axles == 3:
            return "principally kinematic"
        if self.inertia and axles:
            scales = coordinate_scales(scenario.plant)
            units = scales[6:] / scales[[0, 1, 5], None]
            has_connection = np.any(np.abs(self.connection(generic_shapes(scenario))) * units > 1e-9)
            return "mixed" if has_connection else "purely dynamic"
        if has_friction(scenario) or (self.inertia and _has_drag(scenario)):
            return "dissipative"
        forces = np.array([scenario.settings.world.gravity, *(each.force for each in scenario.settings.loads)])
        if np.any(forces[:, :2] if self._plane else forces):  # in the plane, the supports carry the vertical parts
            return "externally forced"
        return "purely mechanical" if self.inertia else "principally kinematic"

    @cached_property
    def connection(self) -> Batched:
        """A(r), of shape (3, joints); (6, joints) for a swimmer that leaves the horizontal plane."""
        return self._function(self._reduced.connection)

    @cached_property
    def _slopes(self) -> Batched:
        return self._function(ca.jacobian(ca.vec(symbols_of(self).reduced.connection.T), self._reduced.shape))

    def curvature(self, shape: ArrayLike) -> Curvature:
        """The constraint curvature and its two parts, each of shape (3, joints, joints)."""
        connection = self.connection(shape)
        slopes = self._slopes(shape).reshape(*connection.shape, len(self.joints))
        curl, bracket = slopes - slopes.swapaxes(-1, -2), se2.brackets(connection)
        return Curvature(curl, bracket, curl + bracket)

    @cached_property
    def _regularity(self) -> Batched:
        guard = symbols_of(self).plane.regularity
        return self._function(guard if guard.is_scalar() else ca.norm_2(guard))

    def regularity(self, shape: ArrayLike) -> Array:
        """A number that is zero at the singular shapes."""
        return self._regularity(shape)[..., 0, 0]

    @cached_property
    def gamma(self) -> Batched:
        """Γ(r), of shape (3, momenta)."""
        return self._function(self._planar.gamma)

    @cached_property
    def directions(self) -> Batched:
        """Ω(r), of shape (3, momenta): the body velocities that the wheels allow, along which p is taken."""
        return self._function(self._planar.directions)

    @cached_property
    def metric(self) -> Batched:
        """M̃(r), of shape (joints, joints): the base dynamics' mass matrix or, without inertia, the power metric."""
        return self._function(self._reduced.metric)

    def torque(self, shape: ArrayLike, speed: ArrayLike, acceleration: ArrayLike, momentum: ArrayLike) -> Array:
        """The joint efforts that the reduced base dynamics need, with applied forces as at the starting heading."""
        if not self.inertia:
            return rotate(self.metric(shape), speed)
        return self._torque(shape, speed, acceleration, momentum)[..., 0]

    @cached_property
    def _torque(self) -> Batched:
        planar, acceleration = self._planar, ca.SX.sym("ddr", len(self.joints))
        pose = np.r_[self._scenario.start.root.xyz, self._scenario.settings.start.rpy[2]]
        bias = ca.substitute(planar.base_bias, ca.vertcat(planar.xyz, planar.heading), ca.SX(pose))
        torque = planar.metric @ acceleration + bias
        return self._function(torque, speed=planar.speed, acceleration=acceleration, momentum=planar.momentum)

    @cached_property
    def _hessians(self) -> ca.SX:
        both = ca.vertcat(self._planar.speed, self._planar.momentum)
        hessians = ca.jacobian(ca.vec(ca.jacobian(self._planar.free_momentum_rate, both).T), both)
        return ca.substitute(hessians, both, ca.SX.zeros(both.shape))

    @cached_property
    def _sigma(self) -> Batched:
        return self._function(self._hessians)

    def sigma(self, shape: ArrayLike) -> Sigma:
        """The coefficients of the momentum equation."""
        stacked, n = self._sigma(shape), len(self.joints)
        blocks = stacked.reshape(*stacked.shape[:-2], self.momenta, n + self.momenta, n + self.momenta)
        return Sigma(blocks[..., :n, :n], blocks[..., n:, :n], blocks[..., n:, n:])

    @cached_property
    def has_integrating_factor(self) -> bool:
        """Whether there is one momentum, and its σ_pr is the gradient of a function of shape."""
        if self.momenta != 1:
            return False
        slopes = ca.jacobian(self._hessians[-1, : len(self.joints)].T, self._planar.shape)
        return bool(np.all(np.abs(self._function(slopes - slopes.T)(generic_shapes(self._scenario))) < 1e-9))

    def integrating_factor(self, shape: ArrayLike) -> Array:
        """f(r), which is 1 at the starting shape and takes the term in p·ṙ out of the equation for ρ = f·p."""
        if not self.has_integrating_factor:
            raise TheoryError(f"{self._scenario.name} has no integrating factor; work with the momentum itself")
        nodes, weights = np.polynomial.legendre.leggauss(48)
        chord, total = np.asarray(shape, dtype=float) - self._start, 0.0
        for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            total = total + weight * (self.sigma(self._start + node * chord).pr[..., 0, 0, :] * chord).sum(axis=-1)
        return np.exp(-total)

    def body_velocity(self, run: Trajectory) -> Array:
        """ξ over a run of either solver."""
        if not self._plane:
            root = run.posture.root
            return np.hstack(
                [rotate_inverse(root.rotation, root.velocity), rotate_inverse(root.rotation, root.angular_velocity)]
            )
        heading = axis_angle((0, 0, 1), run.planar[:, 2])
        return np.column_stack([rotate_inverse(heading, run.velocity)[:, :2], run.angular_velocity[:, 2]])

    def momentum(self, run: Trajectory) -> Array:
        """p over a run of either solver."""
        planar, columns = self._planar, run.robot.independent_indices
        projection = self._function(planar.directions.T @ planar.mass[:3, :])(run.positions[:, columns])
        return rotate(projection, np.hstack([self.body_velocity(run), run.speeds[:, columns]]))

    def scaled_momentum(self, run: Trajectory) -> Array:
        """ρ = f(r)·p over a run of either solver."""
        shapes = run.positions[:, run.robot.independent_indices]
        return self.integrating_factor(shapes) * self.momentum(run)[:, 0]


def _has_drag(scenario: Scenario) -> bool:
    return any(tag.along + tag.across > 0 for tag in scenario.robot.tagged(Drag))


def _planar_remedy(scenario: Scenario) -> str:
    """What to do about a swimmer that leaves the horizontal plane. Keys are named only if setting them works."""
    settings = scenario.settings
    changes: dict[str, list[int]] = {}
    if any(settings.world.gravity):
        changes["world.gravity"] = [0, 0, 0]
    if settings.loads:
        changes["loads"] = []
    if scenario.start.root.velocity[2]:
        changes["start.velocity"] = [0, 0, 0]
    if scenario.start.root.angular_velocity[:2].any():
        changes["start.angular_velocity"] = [0, 0, 0]
    if changes and Reduction(load(scenario, changes))._plane:
        return "set " + " and ".join(f"{key} = {value}" for key, value in changes.items())
    return (
        "its own joints or drag move it out of that plane, so run it in either solver and compare gaits with a sweep, "
        "or, if it swims in some other plane, make that one horizontal with start.rpy"
    )


def symbols_of(reduction: Reduction) -> Symbols:
    if not reduction._plane:
        scenario = reduction._scenario
        raise TheoryError(
            f"{scenario.name} leaves the horizontal plane, and this needs a planar robot; {_planar_remedy(scenario)}"
        )
    return Symbols(reduction._model, reduction._values, reduction._plane, reduction._reduced)


def reduce(scenario: Scenario) -> Reduction:
    """Derive the reduced equations of a planar locomotor or a swimmer. Raises `TheoryError` for any other."""
    return Reduction(require_scenario(scenario))
