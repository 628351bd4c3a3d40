"""Which equations describe a scenario. The answer is kept for scenarios that differ in their controller's numbers."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from linkwright.core.arrays import frozen
from linkwright.core.errors import TheoryError
from linkwright.mechanics.model import model_of, pack_state
from linkwright.scenario import Scenario
from linkwright.theory.actuation import without_actuators_limits
from linkwright.theory.equations import Equations
from linkwright.theory.full import full_equations
from linkwright.theory.planarity import NotReducible, reduce_to_plane
from linkwright.theory.scope import has_friction, has_inertia, require_modelled, require_viscous, switches_contacts
from linkwright.trajectory.falls import FallDetector

_TOLERANCE_WITH_FEET = 1e-7  # the feet's smoothed friction is itself far less exact
_LOOSEST_WITH_CONSTRAINTS = 1e-9  # the full equations drift off them by more, which would be taken for a slip


class Formulation:
    """What the theory works out about a scenario before it integrates. Get one from `formulation_of`."""

    def __init__(self, scenario: Scenario) -> None:
        if switches_contacts(scenario):
            raise TheoryError(
                f"{scenario.name}: theory.inertia: without inertia, a robot on feet has no equations of motion but the "
                "model of walking, which `predict` uses; use that, or set theory.inertia = true"
            )
        require_modelled(scenario)
        self._scenario = scenario
        self.model, values = model_of(without_actuators_limits(scenario.plant))
        self.values = frozen(values)
        """Those of the model's parameters."""
        self.has_inertia = has_inertia(scenario)
        if not self.has_inertia:
            require_viscous(scenario)
        self._has_friction = has_friction(scenario)
        self.start = frozen(pack_state(scenario.robot, scenario.start))
        self.fall_detector = FallDetector(scenario, scenario.robot)

    def step_tolerance(self, wanted: float) -> float:
        """Return the error to allow in a step. A robot whose feet have friction uses a fixed one."""
        if self._has_friction:
            return _TOLERANCE_WITH_FEET
        if wanted > _LOOSEST_WITH_CONSTRAINTS and self.model.rows and (self.model.unprescribed or not self.planar):
            return _LOOSEST_WITH_CONSTRAINTS
        return wanted

    @property
    def full(self) -> Equations:
        """The full equations, with or without inertia."""
        return full_equations(self.model, self.has_inertia)

    @cached_property
    def planar(self) -> Equations | None:
        """The reduced equations, if the robot has inertia and stays in the plane.

        Raises:
            TheoryError: The wheels lock the robot in every shape.
        """
        model = self.model
        # Whether a robot stays in the plane is decided from a few states, and a user's law or a push can act at others.
        if self.has_inertia and not (model.has_user_elements or model.has_pushes):
            with suppress(NotReducible):
                return reduce_to_plane(self._scenario, model, self.values).equations
        return None


@dataclass(frozen=True)
class _FormulationKey:
    """A key of the cache. It carries a scenario, but only its `content` is compared."""

    content: Hashable
    scenario: Scenario = field(compare=False)


@lru_cache(maxsize=32)
def formulate(key: _FormulationKey) -> Formulation:
    """Work out a formulation, or return the cached one of the same content."""
    return Formulation(key.scenario)


def formulation_of(scenario: Scenario) -> Formulation:
    """Return a scenario's formulation, or raise a `TheoryError` if it can be seen to be outside the theory."""
    drive, start, settings = scenario.drive, scenario.start, scenario.settings
    content = (
        scenario.robot,
        scenario.user_elements,
        settings.model_dump_json(exclude={"controller", "duration", "elements", "parameters", "engine"}),
        settings.duration if scenario.robot.actuators else None,  # which their lags are compared with
        (drive.joints, drive.prescribed, drive.feedback and drive.feedback.changes_contacts),
        np.concatenate([*vars(start.root).values(), start.positions, start.speeds], axis=None).tobytes(),
    )
    return formulate(_FormulationKey(content, scenario))
