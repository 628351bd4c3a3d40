"""The physics engines that can run a scenario, each behind the one interface `Backend`."""

from linkwright.sim.backends.interface import Backend
from linkwright.sim.backends.pybullet.backend import PyBulletBackend
from linkwright.sim.backends.pybullet.stock import STOCK_STEP, StockPyBullet

__all__ = ["BACKENDS", "DEFAULT_BACKEND", "STOCK_STEP", "Backend", "StockPyBullet"]

BACKENDS: tuple[type[Backend], ...] = (PyBulletBackend,)
"""Every engine that must pass the contract test."""

DEFAULT_BACKEND = BACKENDS[0]
