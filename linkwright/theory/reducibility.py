"""Which reduction a scenario has: in the plane or in space, in its joints or its modes, and with or without inertia."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.groups import SE2, SE3
from linkwright.elements import Drag, Foot
from linkwright.mechanics.layout import JOINTS, X
from linkwright.mechanics.model import Model, coordinate_scales, model_of
from linkwright.scenario import Scenario
from linkwright.theory.inertial import InertialReduction, LagrangianReduction, Patterns, lagrangian_of
from linkwright.theory.joint_roles import reduce_on_wheels
from linkwright.theory.planarity import NotReducible, generic_shapes, reduce_to_plane
from linkwright.theory.rate_independent import DryFriction, RateIndependent
from linkwright.theory.resistive import ResistiveReduction, resistive_of
from linkwright.theory.rolling import RollingReduction
from linkwright.theory.scope import (
    drag_laws,
    has_friction,
    is_viscous,
    require_modelled,
    require_viscous,
    switches_contacts,
    walking_remedy,
)
from linkwright.theory.walking.connection import StanceFriction
from linkwright.theory.walking.walker import Walker

_ROUNDING = 1e-9


class ShapeVariables(NamedTuple):
    """The variables r that describe a robot's shape, followed by any trailing joints h."""

    names: tuple[str, ...]
    """The names of the entries of r."""
    trailing: tuple[str, ...]
    to_joints: Array
    """The matrix that takes (r, h), as a row, to the positions of the independent joints. Other wheels get zero."""
    in_modes: bool

    @property
    def patterns(self) -> Patterns | None:
        """`to_joints` in the form that `lagrangian_of` takes."""
        return tuple(map(tuple, self.to_joints.tolist())) if self.in_modes else None

    def from_joints(self, values: Array) -> Array:
        """Return (r, h) or its rate, from the positions or speeds of the independent joints."""
        if self.in_modes:
            return values @ np.linalg.pinv(self.to_joints)
        return values[..., np.nonzero(self.to_joints)[1]]

    def scales(self, scenario: Scenario) -> Array:
        """Return a large change in each variable: one that moves some joint by a radian, or by the robot's size."""
        return 1 / np.abs(self.to_joints / coordinate_scales(scenario.plant)[JOINTS]).max(axis=1, initial=0)


class Derivation(NamedTuple):
    """What `derive_reduction` finds."""

    model: Model
    values: Array
    """The scenario's values of the model's parameters."""
    variables: ShapeVariables
    inertial: InertialReduction
    """The equations with inertia."""
    reduced: InertialReduction | ResistiveReduction | RateIndependent
    """The equations that the reduction uses: `inertial` itself, or those without inertia."""


def derive_reduction(scenario: Scenario) -> Derivation:
    """Derive a scenario's reduced equations, or raise a `TheoryError` that says why it has none."""
    if switches_contacts(scenario) and not _keeps_its_feet_down(scenario):
        return _walking(scenario)
    require_modelled(scenario)
    name = scenario.name
    if scenario.settings.elements:
        raise NotReducible(
            f"{name} has no planar reduction: its `elements` need not be alike at every place, heading "
            "and time; use predict, or set elements = [] to reduce the robot without them"
        )
    if scenario.plant.pushes:
        raise NotReducible(
            f"{name} has no planar reduction: its `loads` hold a push, which is not alike at every time; "
            "use predict, or set loads = [] to reduce the robot without it"
        )
    model, values = model_of(scenario.plant)
    laws = drag_laws(scenario)
    has_inertia = scenario.settings.theory.inertia
    if has_inertia is None:
        has_inertia = not (is_viscous(scenario) or laws == {"coulomb"})
    is_dry = laws <= {"coulomb"} and bool(laws or has_friction(scenario))
    if not has_inertia:
        if not is_dry:
            require_viscous(scenario)
        if any(scenario.plant.wind) and laws:
            raise NotReducible(
                f"{name}: world.wind: a swimmer's connection holds in a fluid at rest; use predict, or "
                "set world.wind = [0, 0, 0] to get its motion relative to the fluid"
            )

    inertial = _in_joints(scenario, model, values)
    variables = _shape_variables(scenario, model, inertial)
    if variables.in_modes:
        if not isinstance(inertial, LagrangianReduction):
            raise NotReducible(
                f"{name}: controller.modes: on rolling wheels the reduction is in the joints, and not in modes; "
                "write the gait for the joints themselves"
            )
        inertial = lagrangian_of(model, inertial.axles, inertial.group, variables.patterns)
    if has_inertia:
        return Derivation(model, values, variables, inertial, inertial)
    reduced = _dry_friction(scenario, inertial, values, variables) if is_dry else resistive_of(inertial)
    return Derivation(model, values, variables, inertial, reduced)


def _keeps_its_feet_down(scenario: Scenario) -> bool:
    """Return whether a robot on feet starts with all of them on the ground, and no joint can lift one."""
    try:
        require_modelled(scenario)
        _in_joints(scenario, *model_of(scenario.plant))
    except TheoryError:
        return False
    return True


def _walking(scenario: Scenario) -> Derivation:
    """Return the reduction of a robot whose feet lift and land. Its `inertial` part only names the variables."""
    walker = Walker(scenario)
    variables = _shape_variables(scenario, walker.model)
    scales = np.r_[walker.size, walker.size, 1, variables.scales(scenario)]
    friction = StanceFriction(walker, variables.to_joints, scales)
    inertial = lagrangian_of(walker.model, (), SE2, variables.patterns)
    return Derivation(walker.model, walker.values, variables, inertial, friction)


def _in_joints(scenario: Scenario, model: Model, values: Array) -> InertialReduction:
    """Return the reduction in the plane or, for a robot that is free of all constraints and leaves it, in space."""
    try:
        return (reduce_on_wheels if model.rows_of("rolling") else reduce_to_plane)(scenario, model, values)
    except NotReducible as reason:
        if model.rows or not scenario.free_base:
            raise NotReducible(f"{scenario.name} has no planar reduction: {reason}{walking_remedy(scenario)}") from None
    return lagrangian_of(model, (), SE3)


def mode_variables(scenario: Scenario) -> ShapeVariables | None:
    """Return the controller's modes, followed by any passive joints.

    The result is None unless the modes are prescribed, since only then do the joints keep to them.
    """
    drive = scenario.drive
    if not (drive.shape_modes and drive.prescribed == drive.joints):
        return None
    joints = scenario.robot.independent
    passive = [name for name in joints if name not in drive.joints]
    unit = np.eye(len(joints))
    driven_rows, passive_rows = (unit[[joints.index(name) for name in names]] for names in (drive.joints, passive))
    to_joints = np.vstack([drive.shape_modes.patterns @ driven_rows, passive_rows])
    return ShapeVariables((*drive.shape_modes.names, *passive), (), to_joints, True)


def _shape_variables(scenario: Scenario, model: Model, inertial: InertialReduction | None = None) -> ShapeVariables:
    """Choose the variables: the modes if the joints keep to them, or else the joints that rolling leaves free."""
    joints = model.joints
    unit = np.eye(len(joints))
    if variables := mode_variables(scenario):
        start = scenario.start.positions[scenario.robot.independent_indices]  # a velocity drive can start anywhere
        outside = variables.from_joints(start) @ variables.to_joints - start
        if np.abs(outside).max() <= _ROUNDING * np.abs(start).max():
            return variables
    if isinstance(inertial, RollingReduction):
        shape, trailing = inertial.roles.shape, inertial.roles.trailing
        names, trailing_names = (tuple(joints[joint] for joint in group) for group in (shape, trailing))
        return ShapeVariables(names, trailing_names, unit[list(shape + trailing)], False)
    return ShapeVariables(joints, (), unit, False)


def _dry_friction(
    scenario: Scenario, inertial: InertialReduction, values: Array, variables: ShapeVariables
) -> DryFriction:
    """Return the solver for Coulomb drag and feet, unless some other force has a say in the motion."""
    remedy = "or set theory.inertia = true"
    refusal = f"{scenario.name}: without inertia, dry friction alone must decide the motion, but"
    if variables.trailing:
        raise NotReducible(f"{refusal} {', '.join(variables.trailing)} trails behind it; use predict, {remedy}")
    scales = coordinate_scales(scenario.plant)
    creeps = [tag.creep for tag in scenario.plant.active_elements if isinstance(tag, Drag | Foot) and tag.creep]
    friction = DryFriction(
        scenario.name,
        inertial,
        values,
        (min(creeps) / scales[X], max(creeps) / scales[X]),
        np.r_[scales[list(inertial.group.entries)], variables.scales(scenario)],
    )
    at_rest, viscous = friction.other_forces(variables.from_joints(generic_shapes(scenario)))
    if at_rest > _ROUNDING:
        raise NotReducible(
            f"{refusal} gravity, a slope or a load also pushes the robot; remove that, as with "
            f"world.gravity = [0, 0, 0] for a swimmer, {remedy}"
        )
    if viscous > 1e-3:
        raise NotReducible(f"{refusal} its wheels also have a rolling_damping; remove that, {remedy}")
    return friction
