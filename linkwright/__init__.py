"""Run a URDF in PyBullet and in its derived equations, and see to how many digits they agree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from linkwright.core.errors import InputError, LinkwrightError, SimulationError, TheoryError

if TYPE_CHECKING:
    from linkwright.analysis.analyze import Analysis, analyze, compare
    from linkwright.analysis.crosscheck import Check, check
    from linkwright.analysis.fitting.fit import Fit, fit
    from linkwright.analysis.gaits.optimum import Optimum, optimize
    from linkwright.analysis.linkage import Linkage, linkage
    from linkwright.controllers.state import State
    from linkwright.scenario import Scenario, load
    from linkwright.sim import simulate
    from linkwright.sweeps.sweep import Sweep, load_sweep, sweep
    from linkwright.theory import Reduction, predict, reduce
    from linkwright.trajectory import Trajectory, load_run
    from linkwright.viewer.render import render

__all__ = [
    "Analysis",
    "Check",
    "Fit",
    "InputError",
    "Linkage",
    "LinkwrightError",
    "Optimum",
    "Reduction",
    "Scenario",
    "SimulationError",
    "State",
    "Sweep",
    "TheoryError",
    "Trajectory",
    "analyze",
    "check",
    "compare",
    "fit",
    "linkage",
    "load",
    "load_run",
    "load_sweep",
    "optimize",
    "predict",
    "reduce",
    "render",
    "simulate",
    "sweep",
]

# Imported on first use, so that `linkwright --help` loads no numerical library.
_HOMES = {
    "analysis.crosscheck": ("Check", "check"),
    "analysis.fitting.fit": ("Fit", "fit"),
    "analysis.gaits.optimum": ("Optimum", "optimize"),
    "analysis.linkage": ("Linkage", "linkage"),
    "analysis.analyze": ("Analysis", "analyze", "compare"),
    "controllers.state": ("State",),
    "sweeps.sweep": ("Sweep", "load_sweep", "sweep"),
    "theory": ("Reduction", "predict", "reduce"),
    "scenario": ("Scenario", "load"),
    "sim": ("simulate", "Simulator", "Snapshot"),
    "elements.base": ("ForceElement", "ConstraintElement"),
    "viewer.render": ("render",),
    "trajectory": ("Trajectory", "load_run"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"linkwright.{module}"), name)
    raise AttributeError(f"module 'linkwright' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
