"""The blocks of a model's `Parameters` as exact expressions in a robot file's arguments.

`traced_blocks` reads them from a traced expansion. They are only proposals: `exact_blocks` takes one if it gives the
numbers that the model really has, and so whatever the reader of robot files repairs, estimates or replaces is noticed.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import casadi as ca
import numpy as np
import sympy as sp

from linkwright.analysis.equations.exact_numbers import (
    evaluate,
    exact,
    exact_direction,
    rotation_from_rpy,
    unit_vector,
)
from linkwright.analysis.equations.traced_xacro import Trace
from linkwright.core.arrays import Array
from linkwright.mechanics.model import plant_parameters
from linkwright.robots.reading.numbers import parse_numbers
from linkwright.scenario import Scenario

Blocks = dict[Hashable, sp.Matrix]

_DIRECTIONS = ("rotation", "axis", "to_axis", "ground_axes", "tilt")
_SAME = 2e-11  # a little more than `exact` may change a number


class Variant(NamedTuple):
    """A scenario, and the values that the symbols have in it."""

    scenario: Scenario
    values: dict[sp.Symbol, float]


def kind_of(block: Hashable) -> str:
    """Return what a block holds, such as "mass", without the link, joint or tag that it belongs to."""
    return str(block[0] if isinstance(block, tuple) else block)


def traced_blocks(scenario: Scenario, trace: Trace, urdf: str) -> Blocks:
    """Return the blocks that the text of a traced expansion gives, with the scenario's overrides of links."""
    reader = _Reader(trace, ElementTree.fromstring(urdf))
    return dict([*reader.links(scenario), *reader.joints(scenario), *reader.tags(scenario)])


class _Reader:
    def __init__(self, trace: Trace, root: Element) -> None:
        self._trace = trace
        self._root = root
        for element in (*root.findall("link"), *root.findall("joint")):
            trace.deciding |= trace.symbols_in(element.get("name", ""))

    def _vector(self, element: Element | None, attribute: str, default: str = "0 0 0") -> sp.Matrix:
        text = default if element is None else element.get(attribute, default)
        numbers = parse_numbers(text)
        is_usable = numbers and np.isfinite(numbers).all()
        return sp.Matrix([self._trace.formula(word) for word in (text if is_usable else default).split()])

    def _number(self, element: Element | None, attribute: str, default: str = "0") -> sp.Expr:
        return self._vector(element, attribute, default)[0]

    def _rotation(self, origin: Element | None) -> sp.Matrix:
        """A quaternion of plain numbers is left to `exact_direction`, which finds its angles."""
        x, y, z, w = quaternion = self._vector(origin, "quat_xyzw", "0 0 0 1")
        if quaternion.free_symbols:
            return sp.Quaternion(w, x, y, z).to_rotation_matrix()
        return rotation_from_rpy(self._vector(origin, "rpy"))

    def links(self, scenario: Scenario) -> Iterator[tuple[Hashable, sp.Matrix]]:
        for link in self._root.findall("link"):
            name = link.get("name", "")
            origin, moments = link.find("inertial/origin"), link.find("inertial/inertia")
            mass = self._number(link.find("inertial/mass"), "value")
            axes = self._rotation(origin)
            tensor = sp.Matrix([[self._number(moments, "i" + "".join(sorted(a + b))) for a in "xyz"] for b in "xyz"])
            blocks = {"mass": sp.Matrix([mass]), "com": self._vector(origin, "xyz"), "inertia": axes * tensor * axes.T}
            override = scenario.settings.links.get(name)
            if override and override.mass is not None and mass != 0:
                blocks["inertia"] *= exact(override.mass) / mass
            for key, block in blocks.items():
                if getattr(override, key, None) is None:
                    yield (key, name), block

    def joints(self, scenario: Scenario) -> Iterator[tuple[Hashable, sp.Matrix]]:
        for joint in self._root.findall("joint"):
            name, mimic = joint.get("name", ""), joint.find("mimic")
            yield ("xyz", name), self._vector(joint.find("origin"), "xyz")
            yield ("rotation", name), self._rotation(joint.find("origin"))
            yield ("axis", name), unit_vector(self._vector(joint.find("axis"), "xyz", "1 0 0"))
            yield ("mimic", name), sp.Matrix([self._number(mimic, "multiplier", "1"), self._number(mimic, "offset")])
            if getattr(scenario.settings.joints.get(name), "damping", None) is None:
                yield ("damping", name), self._vector(joint.find("dynamics"), "damping", "0")
        for actuator in self._root.findall("linkwright/actuator"):
            rotor = [self._number(actuator, "gear_ratio", "1"), self._number(actuator, "rotor_inertia")]
            yield ("rotor", actuator.get("joint")), sp.Matrix(rotor)

    def tags(self, scenario: Scenario) -> Iterator[tuple[Hashable, sp.Matrix]]:
        """Pair each active tag with the next element of its name and link. Detected wheels have no element."""
        elements = self._root.findall("linkwright/*")
        for index, tag in enumerate(scenario.plant.active_elements):
            link = getattr(tag, "link", None)
            element = next((each for each in elements if (each.tag, each.get("link")) == (tag.tag, link)), None)
            if element is None:
                continue
            elements.remove(element)
            for key, field in type(tag).model_fields.items():
                if parse_numbers(element.get(field.alias or key, "")):
                    block = self._vector(element, field.alias or key)
                    yield (key, index), unit_vector(block) if key in _DIRECTIONS else block


def block_numbers(scenario: Scenario) -> dict[Hashable, Array]:
    """Return the numbers in each block of the scenario's model, as a matrix."""
    return {name: np.array(ca.DM(block)) for name, block in plant_parameters(scenario.plant)[0].constants().items()}


def restructured_blocks(first: Scenario, second: Scenario) -> set[Hashable]:
    """Return the blocks in which two models fold different constants into their equations, or that one lacks."""
    one, other = (set(cast(tuple[Any, ...], plant_parameters(each.plant)[0].structure)) for each in (first, second))
    return {name for name, _ in one ^ other}


def folded_symbols(proposed: Blocks, scenario: Scenario) -> set[sp.Symbol]:
    """Return the symbols in those entries of directions that the scenario's model takes as 0 or ±1."""
    return {
        symbol
        for name, numbers in block_numbers(scenario).items()
        if name in proposed and kind_of(name) in _DIRECTIONS
        for entry, number in zip(proposed[name], numbers.flat, strict=True)
        if number in (-1, 0, 1)
        for symbol in entry.free_symbols
    }


def exact_blocks(proposed: Blocks, variants: Sequence[Variant], wanted: Sequence[Hashable]) -> Blocks | None:
    """Return the `wanted` blocks as expressions that hold in all the variants, or None if one has no such expression.

    A block that no proposal explains is taken as the numbers that it has, if those are the same in every variant.
    """
    actual = [block_numbers(variant.scenario) for variant in variants]
    blocks = {}
    for name in wanted:
        proposal = proposed.get(name)
        numbers = [each.get(name, np.zeros((1, 1))) for each in actual]
        if proposal is not None and all(
            name not in each or _are_same(_numbers(proposal, variant.values), each[name])
            for variant, each in zip(variants, actual, strict=True)
        ):
            blocks[name] = proposal
        elif not all(_are_same(each, numbers[0]) for each in numbers):
            return None
        elif kind_of(name) in _DIRECTIONS:
            blocks[name] = exact_direction(numbers[0])
        else:
            blocks[name] = sp.Matrix([[exact(entry) for entry in row] for row in numbers[0]])
    return blocks


def _numbers(block: sp.Matrix, values: Mapping[sp.Symbol, float]) -> Array:
    if block.has(sp.nan, sp.zoo):
        return np.full(block.shape, np.nan)
    return np.array([evaluate(entry, values) for entry in block]).reshape(block.shape)


def _are_same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool(np.all(np.abs(first - second) <= _SAME * np.abs(second).max()))
