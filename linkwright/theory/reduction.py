"""The reduced equations of a planar locomotor or a swimmer, as functions of NumPy arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Literal, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Batched
from linkwright.core.errors import TheoryError
from linkwright.core.rotations import axis_angle, rotate, rotate_inverse
from linkwright.elements import Drag
from linkwright.mechanics.layout import JOINTS, YAW, X, Y, Z
from linkwright.mechanics.model import Model, coordinate_scales, model_of
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.theory.planar import BODY, PlanarReduction
from linkwright.theory.planarity import NotReducible, generic_shapes, reduce_to_plane
from linkwright.theory.resistive import ResistiveReduction, resistive_of
from linkwright.theory.scope import has_friction, is_viscous, require_modelled, require_viscous
from linkwright.trajectory import Trajectory

LocomotionClass = Literal[
    "principally kinematic", "purely mechanical", "purely dynamic", "mixed", "dissipative", "externally forced"
]
"""The values of `Reduction.kind`."""

_QUADRATURE_NODES = 48  # for the line integral that gives the integrating factor


class Sigma(NamedTuple):
    """The coefficients of the momentum equation, as `Reduction.sigma` returns them.

    Without applied forces, ṗᵢ = ½·ṙᵀ·rr[i]·ṙ + pᵀ·pr[i]·ṙ + ½·pᵀ·pp[i]·p. Each array begins with the leading axes of
    the shapes that were given.
    """

    rr: Array
    """The coefficients of the terms in two joint speeds, shape (..., momenta, joints, joints)."""
    pr: Array
    """The coefficients of the terms in a momentum and a joint speed, shape (..., momenta, momenta, joints)."""
    pp: Array
    """The coefficients of the terms in two momenta, shape (..., momenta, momenta, momenta)."""


class Curvature(NamedTuple):
    """The curvature of the local connection and its two parts, as `Reduction.curvature` returns them.

    With no momentum, a small loop of signed area a in joints i and j moves the body by a·total[:, i, j]. That
    displacement is along the heading and to its left, in m, and about the vertical, in rad. Each array has shape
    (..., 3, joints, joints), and is antisymmetric in its last two axes.
    """

    curl: Array
    """The exterior derivative −dA, also known as the height functions."""
    bracket: Array
    """The Lie bracket [A, A], which accounts for translations and rotations not commuting."""
    total: Array
    """The sum of the two parts, −dA + [A, A]."""


class SymbolicReduction(NamedTuple):
    """The symbolic equations behind a `Reduction`, which the geometry and the gait optimiser build on."""

    model: Model
    values: Array
    """The scenario's values of the model's parameters."""
    plane: PlanarReduction
    """The planar equations with inertia."""
    reduced: PlanarReduction | ResistiveReduction
    """The equations that the reduction uses: `plane` itself, or those without inertia."""


class Reduction:
    """The reconstruction equation ξ = −A(r)·ṙ + Γ(r)·p of a locomotor, and the equations that go with it.

    Get one from `reduce`. The symbols are:

    - r, the shape: one position for each of `joints`, in rad, or in m for a prismatic joint.
    - ξ, the body velocity: the root's speed along its heading and to its left, in m/s, and its rate of turn about the
      vertical, in rad/s. For a swimmer that leaves the horizontal plane, ξ has six entries instead: the root's linear
      and angular velocity in its own axes.
    - p, the momentum along the body velocities that the wheels allow. It has `momenta` entries.

    A method that takes r, ṙ, r̈ or p accepts a list, a tuple or an array, or a number in place of a single entry. The
    argument may have leading axes, written "..." here, which the result keeps. A last axis of the wrong size raises
    `InputError`. At a singular shape, results are infinite or NaN.
    """

    joints: tuple[str, ...]
    """The names of the joints that make up the shape, in order: the moving joints that mimic no other."""
    inertia: bool
    """Whether the equations include inertia. If not, linear drag decides the motion, and there is no momentum."""
    momenta: int
    """The number of entries of p: 3 minus the number of independent axles, or 0 without inertia."""

    def __init__(self, scenario: Scenario) -> None:
        """Derive the reduced equations of a scenario. See `reduce`, which also checks its argument."""
        require_modelled(scenario)
        if scenario.settings.elements:
            raise NotReducible(
                f"{scenario.name} has no planar reduction: its `elements` need not be alike at every place, heading "
                "and time; use predict, or set elements = [] to reduce the robot without them"
            )
        model, values = model_of(scenario.plant)
        self._scenario = scenario
        self._model = model
        self._values = values
        self._start_shape = scenario.start.positions[scenario.robot.independent_indices]
        self.joints = model.joints

        if scenario.settings.theory.inertia is None:
            self.inertia = not is_viscous(scenario)
        else:
            self.inertia = scenario.settings.theory.inertia
        if not self.inertia:
            require_viscous(scenario)

        self._plane: PlanarReduction | None
        try:
            self._plane = reduce_to_plane(scenario, model, values)
        except NotReducible as reason:
            # Only a free swimmer, without inertia or constraints, has a reduction outside the plane.
            if self.inertia or model.rows or not scenario.free_base:
                raise NotReducible(f"{scenario.name} has no planar reduction: {reason}") from None
            self._plane = None

        self._reduced: PlanarReduction | ResistiveReduction
        if self.inertia:
            self._reduced = self._with_inertia()
            self.momenta = self._reduced.momentum.numel()
        else:
            self._reduced = resistive_of(model, self._plane)
            self.momenta = 0

    def __repr__(self) -> str:
        return f"<Reduction of {self._scenario.name}: {self.kind}, {len(self.joints)} joints, {self.momenta} momenta>"

    @cached_property
    def kind(self) -> LocomotionClass:
        """The class of locomotion, which says what decides the body's motion.

        - "principally kinematic": the joints' path alone, through three axles or through linear drag without inertia.
        - "purely mechanical": conservation of momentum. The robot has no axles, and no force acts in its plane.
        - "purely dynamic" or "mixed": momentum along what one or two axles allow; if mixed, the connection too.
        - "dissipative": the friction of feet, or drag on a robot with inertia, changes the momentum.
        - "externally forced": a load or gravity moves a robot that would otherwise be in one of the first two classes.
        """
        scenario = self._scenario
        axle_count = self._plane.wheels.size1() if self._plane else 0
        if axle_count == 3:
            return "principally kinematic"
        if self.inertia and axle_count:
            scales = coordinate_scales(scenario.plant)
            to_dimensionless = scales[JOINTS] / scales[[X, Y, YAW], None]
            has_connection = np.any(np.abs(self.connection(generic_shapes(scenario))) * to_dimensionless > 1e-9)
            return "mixed" if has_connection else "purely dynamic"
        if has_friction(scenario) or (self.inertia and _has_drag(scenario)):
            return "dissipative"
        forces = np.array([scenario.settings.world.gravity, *(each.force for each in scenario.settings.loads)])
        if self._plane:
            forces = forces[:, [X, Y]]  # the supports carry the vertical parts
        if np.any(forces):
            return "externally forced"
        return "purely mechanical" if self.inertia else "principally kinematic"

    def connection(self, shape: ArrayLike) -> Array:
        """Evaluate the local connection A(r). With no momentum, the body velocity is ξ = −A(r)·ṙ; note the sign.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            A(r), shape (..., 3, joints), or (..., 6, joints) for a swimmer that leaves the horizontal plane.
        """
        return self._connection_function(shape)

    def gamma(self, shape: ArrayLike) -> Array:
        """Evaluate Γ(r), which gives the part Γ(r)·p of the body velocity that comes from the momentum.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            Γ(r), shape (..., 3, momenta).

        Raises:
            TheoryError: The reduction has no inertia.
        """
        return self._gamma_function(shape)

    def directions(self, shape: ArrayLike) -> Array:
        """Evaluate Ω(r), whose columns are the body velocities that the wheels allow, along which p is taken.

        With no axles, Ω is the identity. With one, its columns are rolling, and spinning about the point of the axle's
        line that is nearest the root. With two, its one column is the cross product of the two constraint rows, which
        is not normalised. With three, it has no columns.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            Ω(r), shape (..., 3, momenta).

        Raises:
            TheoryError: The reduction has no inertia.
        """
        return self._directions_function(shape)

    def metric(self, shape: ArrayLike) -> Array:
        """Evaluate M̃(r), the metric on the space of shapes.

        With inertia, it is the mass matrix of the reduced base dynamics: ½·ṙᵀ·M̃·ṙ is the kinetic energy at zero
        momentum, in J. Without inertia, it is the power metric: ṙᵀ·M̃·ṙ is the dissipated power, in W.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            M̃(r), shape (..., joints, joints).
        """
        return self._metric_function(shape)

    def curvature(self, shape: ArrayLike) -> Curvature:
        """Evaluate the constraint curvature, which says how far a small cycle of the joints moves the body.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            The curvature and its two parts, each of shape (..., 3, joints, joints).

        Raises:
            TheoryError: The robot is a swimmer that leaves the horizontal plane.
        """
        connection = self.connection(shape)
        derivatives = self._connection_derivative_function(shape).reshape(*connection.shape, len(self.joints))
        curl = derivatives - derivatives.swapaxes(-1, -2)
        bracket = se2.brackets(connection)
        return Curvature(curl, bracket, curl + bracket)

    def regularity(self, shape: ArrayLike) -> Array:
        """Evaluate a number that is zero at the singular shapes, where the axles' constraints become dependent.

        With three axles it is the determinant of their constraints on ξ, which has a sign. With two it is the length of
        Ω(r). With fewer there are no singular shapes, and it is 1.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            One number for each shape, in an array of shape (...).

        Raises:
            TheoryError: The robot is a swimmer that leaves the horizontal plane.
        """
        return self._regularity_function(shape)[..., 0, 0]

    def torque(self, shape: ArrayLike, speed: ArrayLike, acceleration: ArrayLike, momentum: ArrayLike) -> Array:
        """Compute the joint efforts that a motion of the joints needs, from the reduced base dynamics.

        Applied forces are taken as at the scenario's starting position and heading. Dry joint friction is left out.
        Without inertia, the result is M̃(r)·ṙ, the effort against drag and joint damping alone, and `acceleration` and
        `momentum` are ignored.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).
            speed: The joint speeds ṙ, in rad/s or m/s, shape (..., joints).
            acceleration: The joint accelerations r̈, in rad/s² or m/s², shape (..., joints).
            momentum: The momentum p, as the method `momentum` defines it, shape (..., momenta).

        Returns:
            The efforts τ, in N·m, or in N for a prismatic joint, shape (..., joints). The leading axes of the
            arguments are broadcast together.
        """
        if not self.inertia:
            return rotate(self.metric(shape), speed)  # a product of matrix and vector over the leading axes
        return self._torque_function(shape, speed, acceleration, momentum)[..., 0]

    def sigma(self, shape: ArrayLike) -> Sigma:
        """Evaluate σ(r), the coefficients of the momentum equation.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            The arrays `rr`, `pr` and `pp`; see `Sigma` for the equation and their shapes.

        Raises:
            TheoryError: The reduction has no inertia.
        """
        stacked = self._sigma_function(shape)
        joint_count = len(self.joints)
        size = joint_count + self.momenta
        hessians = stacked.reshape(*stacked.shape[:-2], self.momenta, size, size)
        speeds = slice(0, joint_count)
        momenta = slice(joint_count, size)
        return Sigma(
            rr=hessians[..., speeds, speeds], pr=hessians[..., momenta, speeds], pp=hessians[..., momenta, momenta]
        )

    @cached_property
    def has_integrating_factor(self) -> bool:
        """Whether `integrating_factor` exists: there is one momentum, and σ_pr is the gradient of a function of r."""
        if self.momenta != 1:
            return False
        sigma_pr = self._momentum_hessians[-1, : len(self.joints)].T
        derivatives = ca.jacobian(sigma_pr, self._with_inertia().shape)
        curl = self._numeric_function(derivatives - derivatives.T)(generic_shapes(self._scenario))
        return bool(np.all(np.abs(curl) < 1e-9))

    def integrating_factor(self, shape: ArrayLike) -> Array:
        """Evaluate f(r), the factor that takes the term in p·ṙ out of the equation for the scaled momentum ρ = f·p.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            One dimensionless number for each shape, in an array of shape (...). It is 1 at the starting shape.

        Raises:
            TheoryError: `has_integrating_factor` is false.
        """
        if not self.has_integrating_factor:
            raise TheoryError(f"{self._scenario.name} has no integrating factor; work with the momentum itself")
        # f = exp(−∫σ_pr·dr), along the straight line from the starting shape.
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
        chord = np.asarray(shape, dtype=float) - self._start_shape
        integral = 0.0
        for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            sigma_pr = self.sigma(self._start_shape + node * chord).pr[..., 0, 0, :]
            integral = integral + weight * (sigma_pr * chord).sum(axis=-1)
        return np.exp(-integral)

    def body_velocity(self, run: Trajectory) -> Array:
        """Compute the body velocity ξ at each sample of a run.

        Args:
            run: A run of this robot, from `simulate` or `predict`.

        Returns:
            The root's speed along its heading and to its left, in m/s, and its rate of turn about the vertical, in
            rad/s, shape (samples, 3). For a swimmer that leaves the horizontal plane, the root's linear and angular
            velocity in its own axes, shape (samples, 6).
        """
        if not self._plane:
            root = run.posture.root
            return np.hstack(
                [rotate_inverse(root.rotation, root.velocity), rotate_inverse(root.rotation, root.angular_velocity)]
            )
        _, _, heading = run.planar.T
        velocity = rotate_inverse(axis_angle((0, 0, 1), heading), run.velocity)
        return np.column_stack([velocity[:, X], velocity[:, Y], run.angular_velocity[:, Z]])

    def momentum(self, run: Trajectory) -> Array:
        """Compute the momentum p at each sample of a run.

        It is Ω(r)ᵀ times the whole robot's momentum: the linear parts along the heading and to its left, and the
        angular part about the vertical through the root's origin.

        Args:
            run: A run of this robot, from `simulate` or `predict`.

        Returns:
            p, shape (samples, momenta). The last entry is an angular momentum, in kg·m²/s, and any others are linear
            momenta, in kg·m/s.

        Raises:
            TheoryError: The reduction has no inertia.
        """
        planar = self._with_inertia()
        columns = run.robot.independent_indices
        projection = self._numeric_function(planar.directions.T @ planar.mass[BODY, :])(run.positions[:, columns])
        velocity = np.hstack([self.body_velocity(run), run.speeds[:, columns]])
        return rotate(projection, velocity)  # a product of matrix and vector at each sample

    def scaled_momentum(self, run: Trajectory) -> Array:
        """Compute the scaled momentum ρ = f(r)·p at each sample of a run.

        Args:
            run: A run of this robot, from `simulate` or `predict`.

        Returns:
            ρ, in kg·m²/s, shape (samples,).

        Raises:
            TheoryError: `has_integrating_factor` is false.
        """
        shapes = run.positions[:, run.robot.independent_indices]
        return self.integrating_factor(shapes) * self.momentum(run)[:, 0]

    def _with_inertia(self) -> PlanarReduction:
        """Return the planar equations with inertia, or raise `TheoryError` if this reduction leaves inertia out."""
        if not (self.inertia and self._plane):
            raise TheoryError(f"{self._scenario.name} has no momentum without inertia; set theory.inertia = true")
        return self._plane

    def _numeric_function(self, expression: ca.SX, **further_arguments: ca.SX) -> Batched:
        """Turn an expression into a NumPy function of the shape, and then of any further symbols."""
        arguments = {"shape": self._reduced.shape, **further_arguments}
        return Batched(arguments, expression, self._model.parameters, self._values)

    # Each of the following is derived when it is first needed, and then kept.

    @cached_property
    def _connection_function(self) -> Batched:
        return self._numeric_function(self._reduced.connection)

    @cached_property
    def _connection_derivative_function(self) -> Batched:
        connection = symbols_of(self).reduced.connection
        return self._numeric_function(ca.jacobian(ca.vec(connection.T), self._reduced.shape))

    @cached_property
    def _gamma_function(self) -> Batched:
        return self._numeric_function(self._with_inertia().gamma)

    @cached_property
    def _directions_function(self) -> Batched:
        return self._numeric_function(self._with_inertia().directions)

    @cached_property
    def _metric_function(self) -> Batched:
        return self._numeric_function(self._reduced.metric)

    @cached_property
    def _regularity_function(self) -> Batched:
        regularity = symbols_of(self).plane.regularity
        return self._numeric_function(regularity if regularity.is_scalar() else ca.norm_2(regularity))

    @cached_property
    def _torque_function(self) -> Batched:
        planar = self._with_inertia()
        acceleration = ca.SX.sym("ddr", len(self.joints))
        _, _, start_heading = self._scenario.settings.start.rpy
        start_pose = np.r_[self._scenario.start.root.xyz, start_heading]
        bias = ca.substitute(planar.base_bias, ca.vertcat(planar.xyz, planar.heading), ca.SX(start_pose))
        torque = planar.metric @ acceleration + bias
        return self._numeric_function(torque, speed=planar.speed, acceleration=acceleration, momentum=planar.momentum)

    @cached_property
    def _momentum_hessians(self) -> ca.SX:
        """The Hessian by (ṙ, p) of each entry of ṗ without applied forces, one below another."""
        planar = self._with_inertia()
        variables = ca.vertcat(planar.speed, planar.momentum)
        hessians = ca.jacobian(ca.vec(ca.jacobian(planar.free_momentum_rate, variables).T), variables)
        return ca.substitute(hessians, variables, ca.SX.zeros(variables.shape))

    @cached_property
    def _sigma_function(self) -> Batched:
        return self._numeric_function(self._momentum_hessians)


def _has_drag(scenario: Scenario) -> bool:
    return any(tag.along + tag.across > 0 for tag in scenario.robot.tagged(Drag))


def _planar_remedy(scenario: Scenario) -> str:
    """Say what to do about a swimmer that leaves the horizontal plane. Keys are named only if setting them works."""
    settings = scenario.settings
    changes: dict[str, list[int]] = {}
    if any(settings.world.gravity):
        changes["world.gravity"] = [0, 0, 0]
    if settings.loads:
        changes["loads"] = []
    if scenario.start.root.velocity[Z]:
        changes["start.velocity"] = [0, 0, 0]
    if scenario.start.root.angular_velocity[[X, Y]].any():
        changes["start.angular_velocity"] = [0, 0, 0]
    if changes and Reduction(load(scenario, changes))._plane:
        return "set " + " and ".join(f"{key} = {value}" for key, value in changes.items())
    return (
        "its own joints or drag move it out of that plane, so run it in either solver and compare gaits with a sweep, "
        "or, if it swims in some other plane, make that one horizontal with start.rpy"
    )


def symbols_of(reduction: Reduction) -> SymbolicReduction:
    """Return a reduction's symbolic equations, or raise `TheoryError` if its robot leaves the horizontal plane."""
    if not reduction._plane:
        scenario = reduction._scenario
        raise TheoryError(
            f"{scenario.name} leaves the horizontal plane, and this needs a planar robot; {_planar_remedy(scenario)}"
        )
    return SymbolicReduction(reduction._model, reduction._values, reduction._plane, reduction._reduced)


def reduce(scenario: Scenario) -> Reduction:
    """Derive the reduced equations of a planar locomotor or a swimmer.

    The scenario's `theory.inertia` says whether they include inertia. If it is not set, they leave inertia out when the
    robot has drag, all of it is linear, and no foot with friction stands on the ground.

    Args:
        scenario: The robot and its world, from `load`.

    Returns:
        The connection, the momentum equation and the reduced base dynamics, as functions of the joint positions.

    Raises:
        InputError: `scenario` is not a scenario.
        TheoryError: The scenario has no reduction. It has a fixed base, closed loops, `elements` of your own, or wheels
            that lock it or constrain its joints; it leaves the horizontal plane, and is not a swimmer without inertia;
            or the theory does not model it at all.
    """
    return Reduction(require_scenario(scenario))
