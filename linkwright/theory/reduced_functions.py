"""The equations behind a `Reduction` as NumPy functions. Each is derived when it is first needed, and then kept."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Batched, over_leading_axes
from linkwright.mechanics.layout import ROOT_DOFS, X, Y
from linkwright.robots.plant import level_rotation
from linkwright.scenario import Scenario
from linkwright.theory.inertial import InertialReduction
from linkwright.theory.planarity import generic_shapes
from linkwright.theory.rate_independent import RateIndependent
from linkwright.theory.reducibility import Derivation
from linkwright.theory.resistive import ResistiveReduction


class NumericFunction(NamedTuple):
    """One of a reduction's equations, as a NumPy function of r followed by h, and then of any further arguments."""

    evaluate: Callable[..., Array]
    needs: list[str]
    """The trailing joints on whose positions it depends."""


class ReducedFunctions:
    """What every reduction has, and what those with inertia have besides."""

    def __init__(self, scenario: Scenario, derivation: Derivation) -> None:
        self._scenario = scenario
        self._values = derivation.values
        self._variables = variables = derivation.variables
        self._inertial = derivation.inertial
        self.generic_shapes = variables.from_joints(generic_shapes(scenario))
        joints = () if variables.in_modes else derivation.model.joints
        self.dependent = tuple(name for name in joints if name not in variables.names)
        self._dependent_dofs = [ROOT_DOFS + joints.index(name) for name in self.dependent]

    def of(self, expression: ca.SX, **further_arguments: ca.SX) -> NumericFunction:
        """Turn an expression into a NumPy function of the shape, and then of any further symbols."""
        arguments = {"shape": self._inertial.coordinates, **further_arguments}
        function = Batched(arguments, expression, self._inertial.model.parameters, self._values)
        needs = []
        shapes = self.generic_shapes
        others = [np.random.default_rng(3).uniform(0.5, 1, symbol.numel()) for symbol in further_arguments.values()]
        for column, name in enumerate(self._variables.trailing, len(self._variables.names)):
            here, moved = function(np.array([shapes, shapes + 0.7 * np.eye(shapes.shape[1])[column]]), *others)
            if not np.all(np.abs(moved - here) <= 1e-12 * np.abs(here).max(initial=0)):
                needs.append(name)
        return NumericFunction(function, needs)

    @cached_property
    def regularity(self) -> NumericFunction:
        regularity = self._inertial.regularity
        return self.of(regularity if regularity.is_scalar() else ca.norm_2(regularity))

    @cached_property
    def gamma(self) -> NumericFunction:
        return self.of(self._inertial.gamma)

    @cached_property
    def directions(self) -> NumericFunction:
        return self.of(self._inertial.directions)

    @cached_property
    def momentum_hessians(self) -> ca.SX:
        """The Hessian by (ṙ, p) of each entry of ṗ without applied forces, one below another."""
        inertial = self._inertial
        variables = ca.vertcat(inertial.speed, inertial.momentum)
        hessians = ca.jacobian(ca.vec(ca.jacobian(inertial.free_momentum_rate, variables).T), variables)
        return ca.substitute(hessians, variables, ca.SX.zeros(variables.shape))

    @cached_property
    def sigma(self) -> NumericFunction:
        return self.of(self.momentum_hessians)


class LinearFunctions(ReducedFunctions):
    """The functions of a reduction whose body velocity is linear in ṙ."""

    def __init__(
        self, scenario: Scenario, derivation: Derivation, reduced: InertialReduction | ResistiveReduction
    ) -> None:
        super().__init__(scenario, derivation)
        self.reduced = reduced

    @cached_property
    def connection(self) -> NumericFunction:
        return self.of(self.reduced.connection)

    @cached_property
    def connection_derivatives(self) -> NumericFunction:
        """The derivatives of A along each joint's motion without momentum, in which the trailing joints move too."""
        derivatives = ca.jacobian(ca.vec(self.reduced.connection.T), self._inertial.coordinates)
        function = self.of(derivatives @ self._inertial.coordinate_rates(self.reduced.horizontal_lift))
        return function if self.connection.needs else function._replace(needs=[])

    @cached_property
    def velocity(self) -> NumericFunction:
        speed = self._inertial.speed
        return self.of(-self.reduced.connection @ speed, speed=speed)

    @cached_property
    def misfit(self) -> NumericFunction:
        return self.of(ca.SX(0))

    @cached_property
    def metric(self) -> NumericFunction:
        return self.of(self.reduced.metric)

    @cached_property
    def dependent_speeds(self) -> NumericFunction:
        inertial = self._inertial
        momentum = inertial.momentum if self.reduced is inertial else ca.SX(0, 1)
        speeds = inertial.embedding[self._dependent_dofs, :] @ self.reduced.velocity
        return self.of(speeds, speed=inertial.speed, momentum=momentum)

    @cached_property
    def torque(self) -> NumericFunction:
        """A function of ṙ and, with inertia, of r̈ and p."""
        inertial = self._inertial
        if self.reduced is not inertial:
            return self.of(self.reduced.metric @ inertial.speed, speed=inertial.speed)
        acceleration = ca.SX.sym("ddr", inertial.speed.numel())
        bias = ca.substitute(inertial.base_bias, inertial.pose, ca.SX(starting_pose(self._scenario)))
        torque = inertial.metric @ acceleration + bias
        return self.of(torque, speed=inertial.speed, acceleration=acceleration, momentum=inertial.momentum)


class FrictionFunctions(ReducedFunctions):
    """The same functions under dry friction, where they are solved for and fitted."""

    def __init__(self, scenario: Scenario, derivation: Derivation, friction: RateIndependent) -> None:
        super().__init__(scenario, derivation)
        self.friction = friction
        body = self._inertial.body
        self.connection = self._from_rows(friction.connection)
        self.connection_derivatives = self._from_rows(friction.connection_derivatives)
        self.metric = self._from_rows(friction.metric)
        self.misfit = self._from_rows(lambda shapes: friction.misfit(shapes)[:, None, None])
        self.velocity = self._from_rows(lambda *rows: friction.solve(*rows).velocity[:, body, None], "speed")
        self.torque = self._from_rows(lambda *rows: friction.solve(*rows).efforts[..., None], "speed")

    @cached_property
    def dependent_speeds(self) -> NumericFunction:
        embedding = self.of(self._inertial.embedding[self._dependent_dofs, :]).evaluate
        function = self._from_rows(
            lambda shapes, speeds: embedding(shapes) @ self.friction.solve(shapes, speeds).velocity[..., None], "speed"
        )
        return NumericFunction(lambda shape, speed, _: function.evaluate(shape, speed), [])

    def _from_rows(self, function: Callable[..., Array], *names: str) -> NumericFunction:
        """Extend a function of rows of the shape, and of any further arguments as long, to any leading axes."""
        sizes = dict.fromkeys(("shape", *names), len(self._variables.names))
        return NumericFunction(lambda *arguments: over_leading_axes(function, sizes, arguments), [])


def functions_of(scenario: Scenario, derivation: Derivation) -> LinearFunctions | FrictionFunctions:
    if isinstance(derivation.reduced, RateIndependent):
        return FrictionFunctions(scenario, derivation, derivation.reduced)
    return LinearFunctions(scenario, derivation, derivation.reduced)


def heading_of(scenario: Scenario, rotations: Array) -> Array:
    """Return the heading in rad, from rotation matrices of the root in the ground's axes."""
    ahead = rotations @ level_rotation(scenario.plant)[X]
    return np.arctan2(ahead[..., Y], ahead[..., X])


def starting_pose(scenario: Scenario) -> Array:
    """Return the value of `InertialReduction.pose` at a scenario's start."""
    root = scenario.start.root
    heading = heading_of(scenario, scenario.plant.ground_axes.T @ root.rotation)
    return np.r_[root.xyz, heading, root.rotation.T.ravel()]
