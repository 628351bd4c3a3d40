"""The physics engines that can run a scenario, each behind the one interface `Backend`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Backend
from linkwright.sim.backends.pybullet.backend import PyBulletBackend
from linkwright.sim.backends.pybullet.stock import STOCK_STEP, StockPyBullet

if TYPE_CHECKING:
    from linkwright.sim.backends.mujoco.standalone import StandaloneMjcf

__all__ = [
    "BACKENDS",
    "STOCK_STEP",
    "Backend",
    "StockPyBullet",
    "backend_of",
    "standalone_mjcf",
    "unmodelled_in_mujoco",
]


def _mujoco() -> type[Backend]:
    from linkwright.sim.backends.mujoco.backend import MuJoCoBackend

    return MuJoCoBackend


BACKENDS: dict[str, Callable[[], type[Backend]]] = {"pybullet": lambda: PyBulletBackend, "mujoco": _mujoco}
"""For each value of `engine.backend`, what imports and returns that engine. All must pass the contract test."""


def backend_of(scenario: Scenario) -> type[Backend]:
    """Return the engine that a scenario asks for."""
    return BACKENDS[scenario.settings.engine.backend]()


def standalone_mjcf(scenario: Scenario, implicit: bool) -> "StandaloneMjcf":
    """Return the scenario's model as a document that plain MuJoCo can run, with an `implicit` integrator or not."""
    from linkwright.sim.backends.mujoco.standalone import StandaloneMjcf

    return StandaloneMjcf(scenario, implicit)


def unmodelled_in_mujoco(scenario: Scenario) -> list[str]:
    """Return a phrase for each thing in the scenario that MuJoCo does not model, and that could change a run."""
    from linkwright.sim.backends.mujoco.scope import unmodelled

    return unmodelled(scenario)
