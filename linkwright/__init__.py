"""Run a URDF in PyBullet or MuJoCo and in its derived equations, and see to how many digits they agree.

Start with `load`, and give its scenario to `simulate`, `predict`, `check` or `Simulator`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from linkwright.core.errors import InputError, LinkwrightError, SimulationError, TheoryError
from linkwright.core.notebook import ShownInNotebooks

__all__ = [
    "Actuator",
    "Analysis",
    "Audit",
    "AuditLine",
    "AuditedMetric",
    "Batch",
    "Check",
    "ComparedQuantity",
    "Connection",
    "ConnectionOptimum",
    "ConstraintElement",
    "Contacts",
    "Curvature",
    "Demand",
    "Dynamics",
    "Event",
    "Fit",
    "ForceElement",
    "Frame",
    "GaitFamily",
    "InputError",
    "Linearization",
    "Linkage",
    "LinkwrightError",
    "NumericRobot",
    "OptimalMotion",
    "Optimum",
    "ParetoFront",
    "Reduction",
    "RefinementLevel",
    "Robot",
    "RobotState",
    "Route",
    "Scenario",
    "Settings",
    "Sigma",
    "SimulationError",
    "Simulator",
    "SingularPose",
    "Snapshot",
    "State",
    "SteadyBranch",
    "SteadyGait",
    "SteadyOptimum",
    "Sweep",
    "SymbolicEquations",
    "SymbolicFrame",
    "SymbolicRobot",
    "TheoryError",
    "Trajectory",
    "analyze",
    "audit",
    "check",
    "compare",
    "dynamics",
    "equations",
    "fit",
    "gait_family",
    "linearize",
    "linkage",
    "load",
    "load_run",
    "load_sweep",
    "optimize",
    "optimize_motion",
    "pareto_front",
    "plan",
    "predict",
    "predict_batch",
    "reduce",
    "render",
    "simulate",
    "steady",
    "steady_branch",
    "sweep",
]

# Each name is imported on first use, so that `linkwright --help` loads no numerical library. A type checker sees the
# plain imports and no `__getattr__`, and so rejects a name that does not exist.
if TYPE_CHECKING:
    from linkwright.analysis.analyze import Analysis, analyze, compare
    from linkwright.analysis.audit import Audit, audit
    from linkwright.analysis.auditing.audit_line import AuditLine
    from linkwright.analysis.auditing.error_bars import AuditedMetric
    from linkwright.analysis.batch.prediction import predict_batch
    from linkwright.analysis.batch.result import Batch
    from linkwright.analysis.checking.result import ComparedQuantity, RefinementLevel
    from linkwright.analysis.crosscheck import Check, check
    from linkwright.analysis.equations.symbolic_equations import SymbolicEquations, equations
    from linkwright.analysis.fitting.fit import Fit, fit
    from linkwright.analysis.gaits.optimum import Optimum, optimize
    from linkwright.analysis.gaits.steady_optimum.optimum import SteadyOptimum
    from linkwright.analysis.gaits.steady_optimum.pareto import ParetoFront, pareto_front
    from linkwright.analysis.gaits.supplied import ConnectionOptimum
    from linkwright.analysis.geometry.connection import Connection
    from linkwright.analysis.linkage import Demand, Linkage, SingularPose, linkage
    from linkwright.analysis.motions.optimal_motion import OptimalMotion, optimize_motion
    from linkwright.analysis.planning.family import GaitFamily, gait_family
    from linkwright.analysis.planning.route import Route, plan
    from linkwright.analysis.steady.branch import SteadyBranch, steady_branch
    from linkwright.analysis.steady.gait import SteadyGait, steady
    from linkwright.controllers.state import State
    from linkwright.core.frames import Frame
    from linkwright.elements.base import ConstraintElement, ForceElement
    from linkwright.elements.numeric import NumericRobot
    from linkwright.elements.symbolic import SymbolicFrame, SymbolicRobot
    from linkwright.robots.actuator import Actuator
    from linkwright.robots.description import Robot
    from linkwright.robots.kinematics import RobotState
    from linkwright.scenario import Scenario, load
    from linkwright.scenario.settings import Settings
    from linkwright.sim import Simulator, Snapshot, simulate
    from linkwright.sweeps.sweep import Sweep, load_sweep, sweep
    from linkwright.theory.dynamics import Dynamics, dynamics
    from linkwright.theory.linearization import Linearization, linearize
    from linkwright.theory.prediction import predict
    from linkwright.theory.reduction import Curvature, Reduction, Sigma, reduce
    from linkwright.trajectory import Event, Trajectory, load_run
    from linkwright.viewer.render import render
    from linkwright.world.contacts import Contacts
else:
    _MODULES = {
        "analysis.analyze": ("Analysis", "analyze", "compare"),
        "analysis.audit": ("Audit", "audit"),
        "analysis.auditing.error_bars": ("AuditedMetric",),
        "analysis.auditing.audit_line": ("AuditLine",),
        "analysis.batch.prediction": ("predict_batch",),
        "analysis.batch.result": ("Batch",),
        "analysis.checking.result": ("ComparedQuantity", "RefinementLevel"),
        "analysis.crosscheck": ("Check", "check"),
        "analysis.equations.symbolic_equations": ("SymbolicEquations", "equations"),
        "analysis.fitting.fit": ("Fit", "fit"),
        "analysis.gaits.optimum": ("Optimum", "optimize"),
        "analysis.gaits.supplied": ("ConnectionOptimum",),
        "analysis.geometry.connection": ("Connection",),
        "analysis.linkage": ("Demand", "Linkage", "SingularPose", "linkage"),
        "analysis.motions.optimal_motion": ("OptimalMotion", "optimize_motion"),
        "analysis.planning.family": ("GaitFamily", "gait_family"),
        "analysis.planning.route": ("Route", "plan"),
        "analysis.steady.branch": ("SteadyBranch", "steady_branch"),
        "analysis.steady.gait": ("SteadyGait", "steady"),
        "analysis.gaits.steady_optimum.optimum": ("SteadyOptimum",),
        "analysis.gaits.steady_optimum.pareto": ("ParetoFront", "pareto_front"),
        "controllers.state": ("State",),
        "core.frames": ("Frame",),
        "elements.base": ("ConstraintElement", "ForceElement"),
        "elements.numeric": ("NumericRobot",),
        "elements.symbolic": ("SymbolicFrame", "SymbolicRobot"),
        "robots.actuator": ("Actuator",),
        "robots.description": ("Robot",),
        "robots.kinematics": ("RobotState",),
        "scenario": ("Scenario", "load"),
        "scenario.settings": ("Settings",),
        "sim": ("Simulator", "Snapshot", "simulate"),
        "sweeps.sweep": ("Sweep", "load_sweep", "sweep"),
        "theory.dynamics": ("Dynamics", "dynamics"),
        "theory.linearization": ("Linearization", "linearize"),
        "theory.prediction": ("predict",),
        "theory.reduction": ("Curvature", "Reduction", "Sigma", "reduce"),
        "trajectory": ("Event", "Trajectory", "load_run"),
        "viewer.render": ("render",),
        "world.contacts": ("Contacts",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"linkwright.{module}"), name)
                return value
        raise AttributeError(f"module 'linkwright' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__


def _notebook_html(subject: "Scenario | Trajectory") -> str:
    from linkwright.analysis.notebook import display_html

    return display_html(subject)


ShownInNotebooks._notebook_html = _notebook_html
