"""The numeric laws that a scenario needs. An element that the engine does not implement is refused by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.elements import BUILTINS, AddedMass
from linkwright.elements.base import BuiltinElement, ForceElement, has_law
from linkwright.elements.laws import ForceLaw, Forces, SiteReader
from linkwright.elements.named import NamedElement, require_one_size
from linkwright.scenario import Scenario
from linkwright.sim.backends import Backend


class GeneralLaw(ForceLaw):
    """Calls the `numeric` method of each of its `elements`, and keeps what they record."""

    def __init__(self, elements: Sequence[NamedElement]) -> None:
        self.elements = elements
        self._recorded: list[list[dict[str, Array]]] = []
        """For each step, for each element, by channel."""
        self._sizes: dict[str, set[int]] = {name: set() for named in elements for name in named.element.channels}

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        self._latest = [named.numeric_force(time, robot, forces) for named in self.elements]

    def keep(self) -> None:
        self._recorded.append(self._latest)

    def record(self, count: int, frames: Mapping[str, Frame]) -> dict[str, Array]:
        steps, self._recorded = self._recorded[:count], []
        channels = {}
        for name, sizes in self._sizes.items():
            rows = [[recorded[name] for recorded in step if name in recorded] for step in steps]
            sizes.update(len(value) for row in rows for value in row)
            require_one_size({name: sizes})
            channels[name] = np.array(rows)[..., 0] if sizes == {1} else np.array(rows)
        return channels


def builtin_elements(scenario: Scenario) -> list[BuiltinElement]:
    """The tags and loads that act on the engine's robot all the time."""
    return list(replace(scenario.plant, robot=scenario.engine_robot).without_pushes().active_elements)


def user_elements(scenario: Scenario) -> tuple[NamedElement, ...]:
    elements = scenario.user_elements.loaded if scenario.user_elements else ()
    for named in elements:
        named.require_numeric()
    return elements


def general_elements(scenario: Scenario) -> list[NamedElement]:
    """The force elements, built in or the user's, whose law is a `numeric` method."""
    builtin = [element for element in builtin_elements(scenario) if isinstance(element, ForceElement)]
    own = [named for named in user_elements(scenario) if not named.is_constraint]
    return [*(NamedElement(f"<{element.tag}>", element) for element in builtin), *own]


def force_laws(scenario: Scenario) -> list[ForceLaw]:
    """Fresh laws for one run."""
    acting = builtin_elements(scenario)
    laws = []
    for kind in BUILTINS:
        elements = [element for element in acting if type(element) is kind]
        if elements and (law := kind.force_law(elements)):
            law.set_world(scenario.settings.world.gravity, scenario.settings.world.wind)
            laws.append(law)
    general = general_elements(scenario)
    return [*laws, GeneralLaw(general)] if general else laws


def require_implemented(scenario: Scenario, backend: type[Backend]) -> None:
    """Refuse a built-in element that would otherwise do nothing."""
    for element in builtin_elements(scenario):
        if element.force_channel:
            is_implemented = isinstance(element, backend.constraints)
        elif isinstance(element, AddedMass):  # `EngineInFluid` adds it to any back end
            is_implemented = True
        else:
            is_implemented = has_law(element, "numeric") or type(element).force_law([element]) is not None
        if not (is_implemented and type(element) in BUILTINS):
            raise InputError(f"{scenario.name}: {backend.name} does not model <{element.tag}>; remove it")
