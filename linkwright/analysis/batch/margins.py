"""What the lanes look at in each sample: the drives' power, and how near each event is.

These are the tests of `theory.recording` and `theory.scope` as expressions.
A margin is positive where its event happens.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.elements import Rolling, Support, Wheel
from linkwright.mechanics.layout import ANGULAR, X, Y, Z
from linkwright.mechanics.model import Model
from linkwright.mechanics.parameters import Parameters
from linkwright.robots.description import Shape
from linkwright.robots.ground import links_against_ground, present_shapes
from linkwright.robots.meshes import mesh_hulls
from linkwright.robots.plant import Plant
from linkwright.robots.scale import joint_scales, moving_links, typical_length
from linkwright.scenario import Scenario
from linkwright.theory.formulation import Formulation
from linkwright.theory.scope import PENETRATION_TOLERANCE, STANDSTILL_SPEED
from linkwright.trajectory.events import EventKind, limit_thresholds

_DOUBTFUL_TILT = math.radians(45)  # a step does not get from here to a fall and back
_LIMITS = ("lower", "upper", "speed", "effort")


def thresholds_of(scenario: Scenario, formulation: Formulation) -> Parameters:
    """Return the numbers that the margins need besides the model's. Which of them exist decides the margins.

    Raises:
        InputError: A collision mesh that could meet the ground is unreadable.
    """
    robot = scenario.robot
    thresholds = Parameters()
    size = typical_length(robot, scenario.free_base)
    for joint, scale in zip(robot.moving, joint_scales(robot, size), strict=True):
        for limit, value in zip(_LIMITS, limit_thresholds(joint), strict=True):
            if math.isfinite(value) and (limit in ("lower", "upper") or joint.name in scenario.drive.joints):
                thresholds.add((limit, joint.name), value)
        if joint.friction:
            thresholds.add(("friction", joint.name), (joint.friction, STANDSTILL_SPEED * scale))
    moving = moving_links(robot, scenario.free_base) if scenario.settings.world.ground else set()
    for link in links_against_ground(robot):
        for number, shape in enumerate(present_shapes(link) if link.name in moving else ()):
            thresholds.add(("shape", link.name, number), _bounding_numbers(shape))
            thresholds.add(("shape_axes", link.name, number), shape.rotation, direction=True)
    if formulation.fall_detector.can_fall and not formulation.planar:
        up, own_axis, is_axle = formulation.fall_detector.tilt_axes
        thresholds.add("axle" if is_axle else "own_up", np.round([own_axis, up], 6).T, direction=True)
    return thresholds


def _bounding_numbers(shape: Shape) -> list[float]:
    """Describe a shape as a box, swept by a disc in its xy plane and by a sphere: centre, half edges, and two radii.

    That is exact for all but a mesh, which gets the box around it.
    """
    if shape.kind == "mesh":
        corners = np.concatenate(mesh_hulls(shape))
        low, high = corners.min(axis=0), corners.max(axis=0)
        return [*(shape.xyz + shape.rotation @ (low + high) / 2), *(high - low) / 2, 0, 0]
    if shape.kind == "box":
        return [*shape.xyz, *np.divide(shape.size, 2), 0, 0]
    radius = shape.size[0]
    half_length = 0.0 if shape.kind == "sphere" else shape.size[1] / 2
    return [*shape.xyz, 0, 0, half_length, *((radius, 0) if shape.kind == "cylinder" else (0, radius))]


class Margin(NamedTuple):
    """How far a sample is past the threshold of an event."""

    kind: EventKind
    name: str
    value: ca.SX

    @property
    def is_force(self) -> bool:
        """Whether it counts only beyond the rounding error of the run's largest constraint force."""
        return self.kind in ("lift", "slip")


class Observations:
    """Expressions in the model's state and parameters, the thresholds, and a sample's `efforts` and `row_forces`."""

    def __init__(
        self, model: Model, plant: Plant, thresholds: Mapping[Hashable, ca.SX], efforts: ca.SX, row_forces: ca.SX
    ) -> None:
        self._model = model
        self._plant = plant
        self._thresholds = thresholds
        tree = model.tree
        self._efforts = dict(zip(model.joints, efforts.elements(), strict=True))
        for joint in plant.robot.moving:
            if ("friction", joint.name) in thresholds:
                friction, standstill_speed = thresholds["friction", joint.name].elements()
                speed = tree.speeds[joint.name]
                leader, ratio = (
                    (joint.mimic.leader, model.value["mimic", joint.name][0]) if joint.mimic else (joint.name, 1)
                )
                self._efforts[leader] += ratio * friction * ca.sign(speed) * (ca.fabs(speed) >= standstill_speed)

        self.powers = _column([self._efforts[name] * tree.speeds[name] for name in plant.joints])
        """That of each drive."""
        self.margins = sorted([*self._contact_margins(row_forces), *self._joint_margins()], key=lambda each: each[:2])
        """In the order that events of one time have."""
        self.depths = self._depths()
        """Positive where a collision shape may be in the ground."""
        self.tilt = self._tilt()
        """Positive where the robot may be falling."""
        turning = [tree.speeds[joint.name] for joint in plant.robot.moving if joint.kind != "prismatic"]
        self.turning_rate = _largest(ca.fabs(ca.vertcat(tree.velocity[ANGULAR], *turning)))
        """The fastest rotation of the root or of a joint, in rad/s."""
        self.peaks = ca.vertcat(_largest(ca.fabs(row_forces)), *self._rolling_speeds())
        """The largest constraint force, the fastest rim of a rolling wheel, and the fastest sliding of one."""

    def _contact_margins(self, row_forces: ca.SX) -> list[Margin]:
        model = self._model
        forces = model.tree.ground_axes.T @ row_forces
        margins = []
        for index, tag in enumerate(self._plant.active_elements):
            rows = [row for row, owner in enumerate(model.owners) if owner == index]
            if rows and isinstance(tag, Support):
                # A row along the ground has no load, and would hide how far the others are from lifting.
                normal_rows = [row for row in rows if model.rows[row].kind == "normal"]
                margins.append(Margin("lift", tag.link, ca.mmax(-forces[Z, normal_rows])))
            if rows and isinstance(tag, Wheel | Rolling):
                force = ca.sum2(forces[:, rows])
                grip = model.value["friction", index] * ca.fmax(force[Z], 0)
                margins.append(Margin("slip", tag.link, ca.sqrt(force[X] ** 2 + force[Y] ** 2) - grip))
        return margins

    def _joint_margins(self) -> list[Margin]:
        tree = self._model.tree
        margins = []
        for name in self._plant.robot.joint_names:
            lower, upper, speed, effort = (self._thresholds.get((limit, name)) for limit in _LIMITS)
            if lower is not None:
                margins.append(Margin("limit", name, lower - tree.positions[name]))
            if upper is not None:
                margins.append(Margin("limit", name, tree.positions[name] - upper))
            if speed is not None:
                margins.append(Margin("speed", name, ca.fabs(tree.speeds[name]) - speed))
            if effort is not None:
                margins.append(Margin("saturation", name, ca.fabs(self._efforts[name]) - effort))
        return margins

    def _depths(self) -> ca.SX:
        tree = self._model.tree
        depths = []
        for key, numbers in self._thresholds.items():
            if isinstance(key, tuple) and key[0] == "shape":
                body = tree.bodies[key[1]].seen_from(tree.ground_axes)
                up = (body.rotation @ self._thresholds["shape_axes", *key[1:]])[Z, :].T
                centre, half_edges, disc_radius, sphere_radius = ca.vertsplit(numbers, [0, 3, 6, 7, 8])
                reach = ca.dot(ca.fabs(up), half_edges) + disc_radius * ca.norm_2(up[:Z]) + sphere_radius
                depths.append(reach - body.point(centre)[Z] - PENETRATION_TOLERANCE / 2 * tree.size)
        return _column(depths)

    def _tilt(self) -> ca.SX | None:
        rotation = self._model.tree.rotation
        if (axes := self._thresholds.get("axle")) is not None:
            return ca.fabs(ca.dot(rotation @ axes[:, 0], axes[:, 1])) - math.sin(_DOUBTFUL_TILT)
        if (axes := self._thresholds.get("own_up")) is not None:
            return math.cos(_DOUBTFUL_TILT) - ca.dot(rotation @ axes[:, 0], axes[:, 1])
        return None

    def _rolling_speeds(self) -> tuple[ca.SX, ca.SX]:
        model = self._model
        rims, sliding = [], []
        for index, tag in enumerate(self._plant.active_elements):
            if isinstance(tag, Rolling):
                body = model.tree.bodies[tag.link]
                rims.append(model.value["radius", index] * _largest(ca.fabs(body.rotation @ body.angular_velocity)))
                rows = [row for row, owner in zip(model.rows, model.owners, strict=True) if owner == index]
                sliding.append(ca.norm_2(_column([row.velocity for row in rows if row.kind != "normal"])))
        return _largest(_column(rims)), _largest(_column(sliding))


def _column(entries: list[ca.SX]) -> ca.SX:
    return ca.vertcat(ca.SX(0, 1), *entries)


def _largest(values: ca.SX) -> ca.SX:
    """Return the largest of some values that are not negative, or 0 if there are none."""
    return ca.mmax(values) if values.numel() else ca.SX(0)
