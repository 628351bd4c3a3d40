"""The reduced equations of a planar locomotor or a swimmer, as functions of NumPy arrays."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Literal, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Batched
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.frames import in_axes
from linkwright.core.groups import SE2
from linkwright.core.rotations import axis_angle, from_rpy, rotate, rotate_inverse
from linkwright.elements import Drag
from linkwright.mechanics.layout import JOINTS, ROOT_DOFS, YAW, X, Y, Z
from linkwright.mechanics.model import Model, coordinate_scales, model_of
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.theory.joint_roles import reduce_on_wheels
from linkwright.theory.planar import BODY, InertialReduction
from linkwright.theory.planarity import NotReducible, generic_shapes, reduce_to_plane
from linkwright.theory.resistive import ResistiveReduction, resistive_of
from linkwright.theory.rolling import RollingReduction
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
    plane: InertialReduction
    """The planar equations with inertia."""
    reduced: InertialReduction | ResistiveReduction
    """The equations that the reduction uses: `plane` itself, or those without inertia."""


class TrailingNeeded(InputError):
    """A result depends on the position of a trailing joint, which was not given."""


class _NumericFunction(NamedTuple):
    """One of a reduction's equations, as a NumPy function of r followed by h, and then of any further arguments."""

    evaluate: Batched
    needs: list[str]
    """The trailing joints on whose positions it depends."""


class Reduction:
    """The reconstruction equation ξ = −A(r)·ṙ + Γ(r)·p of a locomotor, and the equations that go with it.

    Get one from `reduce`. The symbols are:

    - r, the shape: one position for each of `joints`, in rad, or in m for a prismatic joint.
    - ξ, the body velocity: the root's speed along its heading and to its left, in m/s, and its rate of turn about the
      vertical, in rad/s. For a swimmer that leaves the horizontal plane, ξ has six entries instead: the root's linear
      and angular velocity in its own axes. On a slope, the slope stands for the horizontal plane throughout.
    - p, the momentum along the body velocities that the wheels allow. It has `momenta` entries.

    A method that takes r, ṙ, r̈ or p accepts a list, a tuple or an array, or a number in place of a single entry. The
    argument may have leading axes, written "..." here, which the result keeps. A last axis of the wrong size raises
    `InputError`. At a singular shape, results are infinite or NaN.

    On rolling wheels, the `dependent` joints are no part of the shape. If some of them are `trailing`, a `shape`
    argument can be r followed by their positions. A result that depends on those, as a car's metric does on its
    trailer's hitch, raises `InputError` without them.
    """

    joints: tuple[str, ...]
    """The names of the joints that make up the shape, in order: all that move, but for mimic and `dependent` ones."""
    dependent: tuple[str, ...]
    """The joints whose speeds rolling dictates, such as free wheels. Their inertia and forces are in the equations."""
    trailing: tuple[str, ...]
    """Those of `dependent` whose position matters: a trailer's hitch, a caster's swivel or an unbalanced wheel."""
    inertia: bool
    """Whether the equations include inertia. If not, linear drag decides the motion, and there is no momentum."""
    momenta: int
    """The number of entries of p: 3 minus the number of independent constraints on ξ, or 0 without inertia."""

    def __init__(self, scenario: Scenario) -> None:
        """Derive the reduced equations of a scenario. See `reduce`, which also checks its argument."""
        require_modelled(scenario)
        if scenario.settings.elements:
            raise NotReducible(
                f"{scenario.name} has no planar reduction: its `elements` need not be alike at every place, heading "
                "and time; use predict, or set elements = [] to reduce the robot without them"
            )
        if scenario.plant.pushes:
            raise NotReducible(
                f"{scenario.name} has no planar reduction: its `loads` hold a push, which is not alike at every time; "
                "use predict, or set loads = [] to reduce the robot without it"
            )
        model, values = model_of(scenario.plant)
        self._scenario = scenario
        self._model = model
        self._values = values
        self._held: Array | None = None

        if scenario.settings.theory.inertia is None:
            self.inertia = not is_viscous(scenario)
        else:
            self.inertia = scenario.settings.theory.inertia
        if not self.inertia:
            require_viscous(scenario)
            if any(scenario.plant.wind):
                raise NotReducible(
                    f"{scenario.name}: world.wind: a swimmer's connection holds in a fluid at rest; use predict, or "
                    "set world.wind = [0, 0, 0] to get its motion relative to the fluid"
                )

        self._plane: InertialReduction | None
        try:
            reduce_planar = reduce_on_wheels if model.rows_of("rolling") else reduce_to_plane
            self._plane = reduce_planar(scenario, model, values)
        except NotReducible as reason:
            # Only a free swimmer, without inertia or constraints, has a reduction outside the plane.
            if self.inertia or model.rows or not scenario.free_base:
                raise NotReducible(f"{scenario.name} has no planar reduction: {reason}") from None
            self._plane = None

        self.joints = model.joints
        self.trailing = ()
        if isinstance(self._plane, RollingReduction):
            self.joints = tuple(model.joints[joint] for joint in self._plane.roles.shape)
            self.trailing = tuple(model.joints[joint] for joint in self._plane.roles.trailing)
        self.dependent = tuple(name for name in model.joints if name not in self.joints)
        self._coordinates = [model.joints.index(name) for name in self.joints + self.trailing]
        self._generic_shapes = generic_shapes(scenario)[:, self._coordinates]

        self._reduced: InertialReduction | ResistiveReduction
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

        - "principally kinematic": the joints' path alone, through wheels that leave the body no freedom or through
          linear drag without inertia.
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
            to_dimensionless = scales[JOINTS][self._coordinates[: len(self.joints)]] / scales[[X, Y, YAW], None]
            has_connection = np.any(np.abs(self.connection(self._generic_shapes)) * to_dimensionless > 1e-9)
            return "mixed" if has_connection else "purely dynamic"
        if has_friction(scenario) or (self.inertia and _has_drag(scenario)):
            return "dissipative"
        forces = np.array([scenario.settings.world.gravity, *(each.force for each in scenario.settings.loads)])
        if self._plane:
            forces = (forces @ scenario.plant.ground_axes)[:, [X, Y]]  # the supports carry the rest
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
        return self._at(self._connection_function, shape)

    def gamma(self, shape: ArrayLike) -> Array:
        """Evaluate Γ(r), which gives the part Γ(r)·p of the body velocity that comes from the momentum.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            Γ(r), shape (..., 3, momenta).

        Raises:
            TheoryError: The reduction has no inertia.
        """
        return self._at(self._gamma_function, shape)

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
        return self._at(self._directions_function, shape)

    def metric(self, shape: ArrayLike) -> Array:
        """Evaluate M̃(r), the metric on the space of shapes.

        With inertia, it is the mass matrix of the reduced base dynamics: ½·ṙᵀ·M̃·ṙ is the kinetic energy at zero
        momentum, in J. Without inertia, it is the power metric: ṙᵀ·M̃·ṙ is the dissipated power, in W.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            M̃(r), shape (..., joints, joints).
        """
        return self._at(self._metric_function, shape)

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
        derivatives = self._at(self._connection_derivative_function, shape)
        derivatives = derivatives.reshape(*connection.shape, len(self.joints))
        curl = derivatives - derivatives.swapaxes(-1, -2)
        bracket = SE2.brackets(connection)
        return Curvature(curl, bracket, curl + bracket)

    def regularity(self, shape: ArrayLike) -> Array:
        """Evaluate a number that is zero at the singular shapes, where the axles' constraints become dependent.

        With three axles it is the determinant of their constraints on ξ, which has a sign. With two it is the length of
        Ω(r). With fewer there are no singular shapes, and it is 1. A driven wheel's rolling counts as an axle. The
        number is also zero wherever rolling does not decide a dependent joint's speed.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            One number for each shape, in an array of shape (...).

        Raises:
            TheoryError: The robot is a swimmer that leaves the horizontal plane.
        """
        return self._at(self._regularity_function, shape)[..., 0, 0]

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

        Raises:
            TheoryError: A dependent joint is driven too, so that the motion does not decide each drive's share.
        """
        if shared := [name for name in self.dependent if name in self._scenario.drive.joints]:
            raise TheoryError(
                f"{self._scenario.name}: rolling ties {', '.join(shared)} to the other driven joints, so the motion "
                f"does not decide their efforts; drive only {', '.join(self.joints)}"
            )
        if not self.inertia:
            return rotate(self.metric(shape), speed)  # a product of matrix and vector over the leading axes
        return self._at(self._torque_function, shape, speed, acceleration, momentum)[..., 0]

    def dependent_speeds(self, shape: ArrayLike, speed: ArrayLike, momentum: ArrayLike = ()) -> Array:
        """Compute the speeds that rolling gives the `dependent` joints. Integrate them to follow a `trailing` one.

        Args:
            shape: The joint positions r, and then those of any trailing joints, in rad or m.
            speed: The joint speeds ṙ, in rad/s or m/s, shape (..., joints).
            momentum: The momentum p, shape (..., momenta). It can be left out if there is none.

        Returns:
            The speeds in rad/s or m/s, shape (..., dependent).

        Raises:
            TheoryError: The robot is a swimmer that leaves the horizontal plane.
        """
        return self._at(self._dependent_speed_function, shape, speed, momentum)[..., 0]

    def sigma(self, shape: ArrayLike) -> Sigma:
        """Evaluate σ(r), the coefficients of the momentum equation.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            The arrays `rr`, `pr` and `pp`; see `Sigma` for the equation and their shapes.

        Raises:
            TheoryError: The reduction has no inertia.
        """
        stacked = self._at(self._sigma_function, shape)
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
        if self.momenta != 1 or (self.trailing and self._sigma_function.needs):
            return False
        sigma_pr = self._momentum_hessians[-1, : len(self.joints)].T
        derivatives = ca.jacobian(sigma_pr, self._with_inertia().shape)
        curl = self._numeric_function(derivatives - derivatives.T).evaluate(self._generic_shapes)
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
        start_shape = self._scenario.start.positions[columns_of(self)[: len(self.joints)]]
        if self.trailing:
            shape = self._with_trailing(shape, needs=[])[..., : len(self.joints)]
        chord = np.asarray(shape, dtype=float) - start_shape
        integral = 0.0
        for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            sigma_pr = self.sigma(start_shape + node * chord).pr[..., 0, 0, :]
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
        root = run.posture.root
        if not self._plane:
            return np.hstack(
                [rotate_inverse(root.rotation, root.velocity), rotate_inverse(root.rotation, root.angular_velocity)]
            )
        root = in_axes(root, run.scenario.plant.ground_axes)
        velocity = rotate_inverse(axis_angle((0, 0, 1), _heading(run.scenario, root.rotation)), root.velocity)
        return np.column_stack([velocity[:, X], velocity[:, Y], root.angular_velocity[:, Z]])

    def momentum(self, run: Trajectory) -> Array:
        """Compute the momentum p at each sample of a run.

        It is Ω(r)ᵀ times the whole robot's momentum: the linear parts along the heading and to its left, and the
        angular part about the vertical through the root's origin. Dependent joints add their share, such as the spin of
        free wheels, so that p is the kinetic energy's derivative along Ω.

        Args:
            run: A run of this robot, from `simulate` or `predict`.

        Returns:
            p, shape (samples, momenta). The last entry is an angular momentum, in kg·m²/s, and any others are linear
            momenta, in kg·m/s.

        Raises:
            TheoryError: The reduction has no inertia.
        """
        planar = self._with_inertia()
        columns = columns_of(self)
        function = self._numeric_function(planar.directions.T @ planar.mass[BODY, :])
        projection = function.evaluate(run.positions[:, columns])
        velocity = np.hstack([self.body_velocity(run), run.speeds[:, columns[: len(self.joints)]]])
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
        shapes = run.positions[:, columns_of(self)]
        return self.integrating_factor(shapes) * self.momentum(run)[:, 0]

    def _with_inertia(self) -> InertialReduction:
        """Return the planar equations with inertia, or raise `TheoryError` if this reduction leaves inertia out."""
        if not (self.inertia and self._plane):
            raise TheoryError(f"{self._scenario.name} has no momentum without inertia; set theory.inertia = true")
        return self._plane

    def _numeric_function(self, expression: ca.SX, **further_arguments: ca.SX) -> _NumericFunction:
        """Turn an expression into a NumPy function of the shape, and then of any further symbols."""
        arguments = {"shape": self._reduced.coordinates, **further_arguments}
        function = Batched(arguments, expression, self._model.parameters, self._values)
        needs = []
        shapes = self._generic_shapes
        others = [np.random.default_rng(3).uniform(0.5, 1, symbol.numel()) for symbol in further_arguments.values()]
        for column, name in enumerate(self.trailing, len(self.joints)):
            here, moved = function(np.array([shapes, shapes + 0.7 * np.eye(shapes.shape[1])[column]]), *others)
            if not np.all(np.abs(moved - here) <= 1e-12 * np.abs(here).max(initial=0)):
                needs.append(name)
        return _NumericFunction(function, needs)

    def _at(self, function: _NumericFunction, shape: ArrayLike, *further_arguments: ArrayLike) -> Array:
        """Evaluate a function at a shape as the user gave it."""
        if self.trailing:
            shape = self._with_trailing(shape, function.needs)
        return function.evaluate(shape, *further_arguments)

    def _with_trailing(self, shape: ArrayLike, needs: list[str]) -> Array:
        """Return r followed by h. If only r is given, h is filled in, unless the result `needs` it."""
        shape = np.atleast_1d(np.asarray(shape, dtype=float))
        names = self.joints + self.trailing
        if shape.shape[-1] == len(names):
            return shape
        remedy = f"give {len(names)} entries: {', '.join(names)}"
        if shape.shape[-1] != len(self.joints):
            raise InputError(f"shape: its last axis has {shape.shape[-1]} entries; {remedy}")
        if needs and self._held is None:
            raise TrailingNeeded(f"shape: this result also depends on the position of {', '.join(needs)}; {remedy}")
        trailing = self._generic_shapes[0, len(self.joints) :] if self._held is None else self._held
        return np.concatenate([shape, np.broadcast_to(trailing, (*shape.shape[:-1], len(trailing)))], axis=-1)

    # Each of the following is derived when it is first needed, and then kept.

    @cached_property
    def _connection_function(self) -> _NumericFunction:
        return self._numeric_function(self._reduced.connection)

    @cached_property
    def _connection_derivative_function(self) -> _NumericFunction:
        """The derivatives of A along each joint's motion without momentum, in which the trailing joints move too."""
        _, _, plane, reduced = symbols_of(self)
        derivatives = ca.jacobian(ca.vec(reduced.connection.T), plane.coordinates)
        function = self._numeric_function(derivatives @ plane.coordinate_rates(reduced.horizontal_lift))
        return function if self._connection_function.needs else function._replace(needs=[])

    @cached_property
    def _dependent_speed_function(self) -> _NumericFunction:
        _, _, plane, reduced = symbols_of(self)
        velocity = plane.velocity if self.inertia else reduced.horizontal_lift @ plane.speed
        dofs = [ROOT_DOFS + self._model.joints.index(name) for name in self.dependent]
        momentum = plane.momentum if self.inertia else ca.SX(0, 1)
        return self._numeric_function(plane.embedding[dofs, :] @ velocity, speed=plane.speed, momentum=momentum)

    @cached_property
    def _gamma_function(self) -> _NumericFunction:
        return self._numeric_function(self._with_inertia().gamma)

    @cached_property
    def _directions_function(self) -> _NumericFunction:
        return self._numeric_function(self._with_inertia().directions)

    @cached_property
    def _metric_function(self) -> _NumericFunction:
        return self._numeric_function(self._reduced.metric)

    @cached_property
    def _regularity_function(self) -> _NumericFunction:
        regularity = symbols_of(self).plane.regularity
        return self._numeric_function(regularity if regularity.is_scalar() else ca.norm_2(regularity))

    @cached_property
    def _torque_function(self) -> _NumericFunction:
        planar = self._with_inertia()
        acceleration = ca.SX.sym("ddr", len(self.joints))
        scenario, root = self._scenario, self._scenario.start.root
        start_pose = np.r_[root.xyz, _heading(scenario, scenario.plant.ground_axes.T @ root.rotation)]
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
    def _sigma_function(self) -> _NumericFunction:
        return self._numeric_function(self._momentum_hessians)


def _heading(scenario: Scenario, rotations: Array) -> Array:
    """Return the heading in rad, from rotation matrices of the root in the ground's axes."""
    ahead = rotations @ from_rpy((*scenario.plant.tilt, 0.0))[X]
    return np.arctan2(ahead[..., Y], ahead[..., X])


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


def columns_of(reduction: Reduction) -> list[int]:
    """Return the columns in a run's joint arrays of a reduction's shape, and then of its trailing joints."""
    return [reduction._scenario.robot.joint_index(name) for name in reduction.joints + reduction.trailing]


def holding(reduction: Reduction, trailing: Array) -> Reduction:
    """Return a copy of a reduction that takes these positions for its trailing joints wherever none are given."""
    held = copy(reduction)
    held._held = trailing
    return held


def evaluate_at(reduction: Reduction, expression: ca.SX, shape: ArrayLike) -> Array:
    """Evaluate an expression in the symbols of a reduction's shape and trailing joints."""
    return reduction._at(reduction._numeric_function(expression), shape)


def trails_connection(reduction: Reduction) -> bool:
    """Return whether the connection depends on the position of a trailing joint."""
    return bool(reduction._connection_function.needs)


def reduce(scenario: Scenario) -> Reduction:
    """Derive the reduced equations of a planar locomotor or a swimmer.

    The scenario's `theory.inertia` says whether they include inertia. If it is not set, they leave inertia out when the
    robot has drag, all of it is linear, and no foot with friction stands on the ground.

    On rolling wheels the shape is the driven joints, and any others that rolling leaves free. Without a controller it
    is as many joints as can move freely, with wheels preferred.

    Args:
        scenario: The robot and its world, from `load`.

    Returns:
        The connection, the momentum equation and the reduced base dynamics, as functions of the joint positions.

    Raises:
        InputError: `scenario` is not a scenario.
        TheoryError: The scenario has no reduction. It has a fixed base, closed loops, pushes, `elements` of your own,
            or wheels that lock it, constrain its joints or must slip; it leaves the plane of the ground, and is not a
            swimmer without inertia; it is such a swimmer in a wind; or the theory does not model it at all.
    """
    return Reduction(require_scenario(scenario))
