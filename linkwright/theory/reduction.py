"""The reduced equations of a locomotor, as functions of NumPy arrays."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Literal, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import over_leading_axes
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.frames import in_axes
from linkwright.core.groups import SE2, GroupName
from linkwright.core.rotations import axis_angle, rotate, rotate_inverse
from linkwright.elements import AddedMass
from linkwright.mechanics.layout import YAW, X, Y, Z
from linkwright.mechanics.model import Model, coordinate_scales
from linkwright.scenario import Scenario, require_scenario
from linkwright.theory.closure import is_closed_loop
from linkwright.theory.inertial import InertialReduction
from linkwright.theory.rate_independent import RateIndependent
from linkwright.theory.reduced_functions import LinearFunctions, NumericFunction, functions_of, heading_of
from linkwright.theory.reducibility import ShapeVariables, derive_reduction
from linkwright.theory.resistive import ResistiveReduction
from linkwright.theory.scope import drag_laws, has_friction
from linkwright.theory.walking.connection import StanceFriction
from linkwright.theory.walking.walker import foot_names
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
    displacement has the entries of the body velocity ξ, in m and rad. Each array has shape (..., 3, joints, joints),
    or (..., 6, joints, joints) in space, and is antisymmetric in its last two axes.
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
    inertial: InertialReduction
    """The equations with inertia."""
    reduced: InertialReduction | ResistiveReduction
    """The equations that the reduction uses: `inertial` itself, or those without inertia."""


class TrailingNeeded(InputError):
    """A result depends on the position of a trailing joint, which was not given."""


class Reduction:
    """The reconstruction equation ξ = −A(r)·ṙ + Γ(r)·p of a locomotor, and the equations that go with it.

    Get one from `reduce`. The symbols are:

    - r, the shape: one position for each of `joints`, in rad, or in m for a prismatic joint. With `controller.modes`,
      it is the amplitudes of the modes.
    - ξ, the body velocity: the root's speed along its heading and to its left, in m/s, and its rate of turn about the
      vertical, in rad/s. On a slope, the slope stands for the horizontal plane throughout. For a floating or swimming
      robot that leaves the horizontal plane, ξ has six entries instead: the root's linear and angular velocity in its
      own axes. A 3 in the shape of a result is then a 6.
    - p, the momentum along the body velocities that the wheels allow. It has `momenta` entries.

    A method that takes r, ṙ, r̈ or p accepts a list, a tuple or an array, or a number in place of a single entry. The
    argument may have leading axes, written "..." here, which the result keeps. A last axis of the wrong size raises
    `InputError`. At a singular shape, results are infinite or NaN.

    A walker has `feet`. Its results are those of the stance that it has in each shape, or is about to take as it moves
    along ṙ, and are NaN where it cannot stand. Its heading is that of the axis that starts level and ahead.

    On rolling wheels, the `dependent` joints are no part of the shape. If some of them are `trailing`, a `shape`
    argument can be r followed by their positions. A result that depends on those, as a car's metric does on its
    trailer's hitch, raises `InputError` without them.
    """

    joints: tuple[str, ...]
    """The names of the joints that make up the shape, in order: all that move, but for mimic and `dependent` ones.

    If the driven joints are prescribed in `controller.modes`, these are the modes' names, and then any passive joints.
    """
    group: GroupName
    """The motions that the body can make: "SE(2)" in the plane, or "SE(3)" in space."""
    is_linear: bool
    """Whether ξ is linear in ṙ. Under dry friction it is not, and `connection` is the best linear fit to `velocity`."""
    dependent: tuple[str, ...]
    """The joints whose speeds rolling dictates, such as free wheels. Their inertia and forces are in the equations."""
    trailing: tuple[str, ...]
    """Those of `dependent` whose position matters: a trailer's hitch, a caster's swivel or an unbalanced wheel."""
    inertia: bool
    """Whether the equations include inertia. If not, drag or friction decides the motion; there is no momentum."""
    momenta: int
    """The number of entries of p: those of ξ less the independent constraints on it, or 0 without inertia."""
    feet: tuple[str, ...]
    """If the robot walks, the names of its feet and casters in file order, as `stance` flags them. Otherwise empty.

    A foot is named after its link, with a number if that link has several.
    """

    def __init__(self, scenario: Scenario) -> None:
        """Derive the reduced equations of a scenario. See `reduce`, which also checks its argument."""
        self._scenario = scenario
        self._derivation = derivation = derive_reduction(scenario)
        self._values = derivation.values
        self._variables = derivation.variables
        self._inertial = derivation.inertial
        self._functions = functions_of(scenario, derivation)
        self._held: Array | None = None

        self.joints = self._variables.names
        self.trailing = self._variables.trailing
        self.dependent = self._functions.dependent
        self.group = self._inertial.group.name
        self.inertia = derivation.reduced is self._inertial
        self.is_linear = isinstance(self._functions, LinearFunctions)
        self.momenta = self._inertial.momentum.numel() if self.inertia else 0
        self.feet = foot_names(derivation.reduced.walker.feet) if isinstance(derivation.reduced, StanceFriction) else ()

    def __repr__(self) -> str:
        return f"<Reduction of {self._scenario.name}: {self.kind}, {len(self.joints)} joints, {self.momenta} momenta>"

    @cached_property
    def kind(self) -> LocomotionClass:
        """The class of locomotion, which says what decides the body's motion.

        - "principally kinematic": the joints' path alone, through wheels that leave the body no freedom or through
          linear drag or dry friction without inertia.
        - "purely mechanical": conservation of momentum. The robot has no axles, and no force acts in its plane.
        - "purely dynamic" or "mixed": momentum along what one or two axles allow; if mixed, the connection too.
        - "dissipative": the friction of feet, or drag on a robot with inertia, changes the momentum.
        - "externally forced": a load, gravity or a current moves a robot that would be in one of the first two classes.
        """
        scenario = self._scenario
        axle_count = self._inertial.wheels.size1()
        if axle_count == 3:
            return "principally kinematic"
        if self.inertia and axle_count:
            body_scales = coordinate_scales(scenario.plant)[[X, Y, YAW], None]
            to_dimensionless = self._variables.scales(scenario)[: len(self.joints)] / body_scales
            has_connection = np.any(np.abs(self.connection(self._functions.generic_shapes)) * to_dimensionless > 1e-9)
            return "mixed" if has_connection else "purely dynamic"
        if not self.is_linear:
            return "principally kinematic"
        if has_friction(scenario) or (self.inertia and drag_laws(scenario)):
            return "dissipative"
        wind = scenario.plant.wind if scenario.robot.tagged(AddedMass) else (0.0, 0.0, 0.0)
        forces = np.array([scenario.settings.world.gravity, wind, *(each.force for each in scenario.settings.loads)])
        if self._inertial.group is SE2:
            forces = (forces @ scenario.plant.ground_axes)[:, [X, Y]]  # the supports carry the rest
        if np.any(forces):
            return "externally forced"
        return "purely mechanical" if self.inertia else "principally kinematic"

    def connection(self, shape: ArrayLike) -> Array:
        """Evaluate the local connection A(r). With no momentum, the body velocity is ξ = −A(r)·ṙ; note the sign.

        Unless `is_linear`, it is the least-squares fit to `velocity` over all directions of ṙ; see `misfit`.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            A(r), shape (..., 3, joints), or (..., 6, joints) in space.
        """
        return self._at(self._functions.connection, shape)

    def velocity(self, shape: ArrayLike, speed: ArrayLike) -> Array:
        """Compute the body velocity ξ that a motion of the joints gives without momentum.

        That is −A(r)·ṙ if `is_linear`. Otherwise it is the velocity at which the dry friction balances, in the limit of
        motion that is far faster than `creep` and yet too slow for inertia to matter.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).
            speed: The joint speeds ṙ, in rad/s or m/s, shape (..., joints).

        Returns:
            ξ, in m/s and rad/s, shape (..., 3). The leading axes of the arguments are broadcast together.

        Raises:
            TheoryError: No single motion balances the dry friction.
        """
        return self._at(self._functions.velocity, shape, speed)[..., 0]

    def stance(self, shape: ArrayLike) -> NDArray[np.bool_]:
        """Find which feet of a walker touch the ground when it stands in a shape.

        If it could stand in several ways, the result is the one whose tilt is nearest to that at the scenario's start.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            A flag for each of `feet`, shape (..., feet). All are false where the robot would tip over or, for the
            result of `in_stance`, where it does not stand in that stance.

        Raises:
            TheoryError: The robot does not walk: `feet` is empty.
        """
        stances = self._stance_friction().stances
        return over_leading_axes(lambda rows: stances(rows).astype(float), {"shape": len(self.joints)}, [shape]) > 0

    def in_stance(self, stance: ArrayLike) -> Reduction:
        """Return the reduction of a walker that keeps these feet on the ground, and whose other feet touch nothing.

        Its `connection`, `velocity` and `curvature` are those of the stance, and go on beyond the shapes that have
        that stance. They are NaN where those feet cannot all stay down, or do not surround the centre of mass.

        Args:
            stance: A flag for each of `feet`, as from `stance`. At least three must be true.

        Raises:
            InputError: `stance` is not such flags.
            TheoryError: The robot does not walk: `feet` is empty.
        """
        friction = self._stance_friction()
        flags = np.array(stance, dtype=object)
        if flags.shape != (len(self.feet),) or not all(flag in (0, 1) for flag in flags) or flags.sum() < 3:
            raise InputError(f"stance: give true or false for each of {', '.join(self.feet)}, with three or more true")
        held = copy(self)
        held._derivation = self._derivation._replace(reduced=friction.holding(flags.astype(bool)))
        held._functions = functions_of(self._scenario, held._derivation)
        return held

    def _stance_friction(self) -> StanceFriction:
        if not isinstance(self._derivation.reduced, StanceFriction):
            raise TheoryError(f"{self._scenario.name} has no stances: it has no feet that its joints lift and land")
        return self._derivation.reduced

    def misfit(self, shape: ArrayLike) -> Array:
        """Evaluate how far the connection is from the true motion. It is zero if `is_linear`.

        It is the RMS of `velocity` + A(r)·ṙ over all directions of ṙ, divided by the RMS of `velocity`. Linear speeds
        count in robot sizes a second, and angular ones in rad/s.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            A number from 0 to 1 for each shape, in an array of shape (...).
        """
        return self._at(self._functions.misfit, shape)[..., 0, 0]

    def joint_positions(self, shape: ArrayLike) -> Array:
        """Convert a shape, such as the amplitudes of modes, to the positions of the robot's joints.

        Args:
            shape: The shape r, shape (..., joints).

        Returns:
            The positions of all moving joints, in rad or m and in the order of a run's `joints`. Dependent joints that
            are not given stay where the scenario starts them.
        """
        robot = self._scenario.robot
        shape = np.atleast_1d(np.asarray(shape, dtype=float))
        if shape.shape[-1] not in (len(self.joints), len(self.joints + self.trailing)):
            raise InputError(f"shape: its last axis has {shape.shape[-1]} entries; give {len(self.joints)}")
        to_joints = self._variables.to_joints[: shape.shape[-1]]
        start = self._scenario.start.positions[robot.independent_indices]
        gearing, offset = robot.gearing
        return np.where(to_joints.any(axis=0), shape @ to_joints, start) @ gearing.T + offset

    def shape_of(self, run: Trajectory) -> tuple[Array, Array]:
        """Return the shape r and its rate ṙ at each sample of a run.

        Args:
            run: A run of this robot, from `simulate` or `predict`. With modes, its joints must move in those.

        Returns:
            r followed by the positions of any trailing joints, and ṙ, each with a row for each sample.
        """
        columns = self._scenario.robot.independent_indices
        positions, speeds = (self._variables.from_joints(part[:, columns]) for part in (run.positions, run.speeds))
        return positions, speeds[:, : len(self.joints)]

    def gamma(self, shape: ArrayLike) -> Array:
        """Evaluate Γ(r), which gives the part Γ(r)·p of the body velocity that comes from the momentum.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            Γ(r), shape (..., 3, momenta).

        Raises:
            TheoryError: The reduction has no inertia.
        """
        self._require_inertia()
        return self._at(self._functions.gamma, shape)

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
        self._require_inertia()
        return self._at(self._functions.directions, shape)

    def metric(self, shape: ArrayLike) -> Array:
        """Evaluate M̃(r), the metric on the space of shapes.

        With inertia, it is the mass matrix of the reduced base dynamics: ½·ṙᵀ·M̃·ṙ is the kinetic energy at zero
        momentum, in J. Without inertia, it is the power metric: ṙᵀ·M̃·ṙ is the dissipated power, in W. Under dry
        friction the power grows like ṙ, so ṙᵀ·M̃·ṙ is the least-squares fit to its square, without joint damping. A
        path's length in that metric is then about the energy that it takes, in J.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            M̃(r), shape (..., joints, joints).
        """
        return self._at(self._functions.metric, shape)

    def curvature(self, shape: ArrayLike) -> Curvature:
        """Evaluate the constraint curvature, which says how far a small cycle of the joints moves the body.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            The curvature and its two parts, each of shape (..., 3, joints, joints).
        """
        connection = self.connection(shape)
        derivatives = self._at(self._functions.connection_derivatives, shape)
        derivatives = derivatives.reshape(*connection.shape, len(self.joints))
        curl = derivatives - derivatives.swapaxes(-1, -2)
        bracket = self._inertial.group.brackets(connection)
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
        """
        return self._at(self._functions.regularity, shape)[..., 0, 0]

    def torque(self, shape: ArrayLike, speed: ArrayLike, acceleration: ArrayLike, momentum: ArrayLike) -> Array:
        """Compute the joint efforts that a motion of the joints needs, from the reduced base dynamics.

        Applied forces are taken as at the scenario's starting position and attitude. Dry joint friction is left out.
        Without inertia, the result is the effort against drag, friction and joint damping alone, which is M̃(r)·ṙ if
        `is_linear`, and `acceleration` and `momentum` are ignored. A walker's also holds its weight and its springs. A
        mode's effort is that which does work on its amplitude.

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
        further = (acceleration, momentum) if self.inertia else ()
        return self._at(self._functions.torque, shape, speed, *further)[..., 0]

    def dependent_speeds(self, shape: ArrayLike, speed: ArrayLike, momentum: ArrayLike = ()) -> Array:
        """Compute the speeds that rolling gives the `dependent` joints. Integrate them to follow a `trailing` one.

        Args:
            shape: The joint positions r, and then those of any trailing joints, in rad or m.
            speed: The joint speeds ṙ, in rad/s or m/s, shape (..., joints).
            momentum: The momentum p, shape (..., momenta). It can be left out if there is none.

        Returns:
            The speeds in rad/s or m/s, shape (..., dependent).
        """
        return self._at(self._functions.dependent_speeds, shape, speed, momentum)[..., 0]

    def sigma(self, shape: ArrayLike) -> Sigma:
        """Evaluate σ(r), the coefficients of the momentum equation.

        Args:
            shape: The joint positions r, in rad or m, shape (..., joints).

        Returns:
            The arrays `rr`, `pr` and `pp`; see `Sigma` for the equation and their shapes.

        Raises:
            TheoryError: The reduction has no inertia.
        """
        self._require_inertia()
        stacked = self._at(self._functions.sigma, shape)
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
        if self.momenta != 1 or (self.trailing and self._functions.sigma.needs):
            return False
        sigma_pr = self._functions.momentum_hessians[-1, : len(self.joints)].T
        derivatives = ca.jacobian(sigma_pr, self._inertial.shape)
        curl = self._functions.of(derivatives - derivatives.T).evaluate(self._functions.generic_shapes)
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
        start_shape = starting_shape(self)[: len(self.joints)]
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
            rad/s, shape (samples, 3). In space, the root's linear and angular velocity in its own axes, shape
            (samples, 6).
        """
        root = run.posture.root
        if self._inertial.group is not SE2:
            return np.hstack(
                [rotate_inverse(root.rotation, root.velocity), rotate_inverse(root.rotation, root.angular_velocity)]
            )
        root = in_axes(root, run.scenario.plant.ground_axes)
        velocity = rotate_inverse(axis_angle((0, 0, 1), heading_of(run.scenario, root.rotation)), root.velocity)
        turning = root.angular_velocity[:, Z]
        if self.feet:
            turning = self._stance_friction().walker.heading_rate(root.rotation, root.angular_velocity)
        return np.column_stack([velocity[:, X], velocity[:, Y], turning])

    def momentum(self, run: Trajectory) -> Array:
        """Compute the momentum p at each sample of a run.

        It is Ω(r)ᵀ times the whole robot's momentum: the linear parts along the heading and to its left, and the
        angular part about the vertical through the root's origin. Dependent joints add their share, such as the spin of
        free wheels, so that p is the kinetic energy's derivative along Ω. In space, p is the linear momentum and then
        the angular momentum about the root's origin, in the root's axes.

        Args:
            run: A run of this robot, from `simulate` or `predict`.

        Returns:
            p, shape (samples, momenta). The last entry, or in space the last three, are angular momenta, in kg·m²/s,
            and any others are linear momenta, in kg·m/s.

        Raises:
            TheoryError: The reduction has no inertia.
        """
        self._require_inertia()
        inertial = self._inertial
        shapes, speeds = self.shape_of(run)
        projection = self._functions.of(inertial.directions.T @ inertial.mass[inertial.body, :]).evaluate(shapes)
        velocity = np.hstack([self.body_velocity(run), speeds])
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
        shapes, _ = self.shape_of(run)
        return self.integrating_factor(shapes) * self.momentum(run)[:, 0]

    def _require_inertia(self) -> None:
        if not self.inertia:
            raise TheoryError(f"{self._scenario.name} has no momentum without inertia; set theory.inertia = true")

    def _at(self, function: NumericFunction, shape: ArrayLike, *further_arguments: ArrayLike) -> Array:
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
        trailing = self._functions.generic_shapes[0, len(self.joints) :] if self._held is None else self._held
        return np.concatenate([shape, np.broadcast_to(trailing, (*shape.shape[:-1], len(trailing)))], axis=-1)


def starting_shape(reduction: Reduction) -> Array:
    """Return r, followed by the positions of any trailing joints, at the start of a reduction's scenario."""
    scenario = reduction._scenario
    return reduction._variables.from_joints(scenario.start.positions[scenario.robot.independent_indices])


def symbols_of(reduction: Reduction) -> SymbolicReduction:
    """Return a reduction's symbolic equations, or raise `TheoryError` if dry friction leaves it without any."""
    if not isinstance(reduction._functions, LinearFunctions):
        raise TheoryError(
            f"{reduction._scenario.name}: without inertia, its motion under Coulomb drag or on feet has no closed form"
        )
    inertial = reduction._inertial
    return SymbolicReduction(inertial.model, reduction._values, inertial, reduction._functions.reduced)


def variables_of(reduction: Reduction) -> ShapeVariables:
    """Return how a reduction's shape is related to the robot's joints."""
    return reduction._variables


def require_one_connection(reduction: Reduction) -> None:
    """Refuse a walker, whose connection jumps between stances, to what would integrate or differentiate across them."""
    if reduction.feet:
        raise TheoryError(
            f"{reduction._scenario.name}: its feet lift and land, so it has a connection for each stance and no single "
            "one; use predict or a sweep for its gaits, and `reduce(scenario).in_stance` for those connections"
        )


def dry_friction_of(reduction: Reduction) -> RateIndependent | None:
    """Return the solver behind a reduction that is not linear, or None. A walker is refused with `TheoryError`."""
    require_one_connection(reduction)
    return None if isinstance(reduction._functions, LinearFunctions) else reduction._functions.friction


def shape_gait(reduction: Reduction) -> Gait | None:
    """Return the scenario's gait in the variables r, or None unless it takes them round a closed loop."""
    drive = reduction._scenario.drive
    if reduction._variables.in_modes and (modes := drive.shape_modes):
        return modes.gait if reduction.joints == modes.names and is_closed_loop(drive, drive.joints) else None
    if not is_closed_loop(drive, reduction.joints):
        return None
    return drive.gait.combined(np.eye(len(drive.joints))[:, drive.columns(reduction.joints)])


def holding(reduction: Reduction, trailing: Array) -> Reduction:
    """Return a copy of a reduction that takes these positions for its trailing joints wherever none are given."""
    held = copy(reduction)
    held._held = trailing
    return held


def evaluate_at(reduction: Reduction, expression: ca.SX, shape: ArrayLike) -> Array:
    """Evaluate an expression in the symbols of a reduction's shape and trailing joints."""
    return reduction._at(reduction._functions.of(expression), shape)


def trails_connection(reduction: Reduction) -> bool:
    """Return whether the connection depends on the position of a trailing joint."""
    return bool(reduction._functions.connection.needs)


def reduce(scenario: Scenario) -> Reduction:
    """Derive the reduced equations of a robot that stays in the plane, or that floats or swims in space.

    The scenario's `theory.inertia` says whether they include inertia. If it is not set, they leave inertia out when the
    robot's drag is all Coulomb's, or when it is all linear and no foot with friction stands on the ground. Set it to
    false to get the best linear connection of a robot on feet. If its joints lift and land those feet, the result has
    a `stance` at each shape, and `in_stance` gives the connection of each.

    On rolling wheels the shape is the driven joints, and any others that rolling leaves free. Without a controller it
    is as many joints as can move freely, with wheels preferred.

    Args:
        scenario: The robot and its world, from `load`.

    Returns:
        The connection, the momentum equation and the reduced base dynamics, as functions of the joint positions.

    Raises:
        InputError: `scenario` is not a scenario.
        TheoryError: The scenario has no reduction. It has a fixed base, closed loops, pushes, `elements` of your own,
            or wheels that lock it, constrain its joints or must slip; it stands on the ground and can tip over;
            without inertia, it is in a wind, or is pushed against dry friction; or the theory does not model it at all.
    """
    return Reduction(require_scenario(scenario))
