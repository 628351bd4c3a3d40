"""A gait that is designed by hand, by dragging its points over the height function of the curvature."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.analysis.gaits.optimum import optimize
from linkwright.analysis.gaits.starting_gaits import from_joints, initial_gaits, start_shape, with_gait
from linkwright.analysis.gaits.systems import RobotSystem
from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, TheoryError, reason_of
from linkwright.core.rotations import to_rpy
from linkwright.robots.findings import passive_joints
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.theory.closure import is_closed_loop
from linkwright.theory.formulation import formulation_of
from linkwright.theory.reduction import Reduction, reduce, require_one_connection
from linkwright.theory.scope import has_friction
from linkwright.workbench.gait_figures import CyclePredictor, GaitFigures, GaitGhost
from linkwright.workbench.gait_heights import HeightFunctions
from linkwright.workbench.gait_plane import GaitPlane

DESCRIPTION = "A gait designed by hand"
"""That of a designed gait's scenario."""

_ORDER = 4
_HANDLES = 2 * _ORDER + 1  # as many as a Fourier series of that order has coefficients, so each decides the other
_PATH_STEP = 240  # samples from one handle to the next
_PHASES = np.linspace(0, 2 * np.pi, _HANDLES * _PATH_STEP + 1)
_PATH_BASIS = fourier_basis(_PHASES, _ORDER)
_TO_COEFFICIENTS = np.linalg.inv(_PATH_BASIS[:-1:_PATH_STEP])
_CURVE_STEP = 12  # of those samples, from one point of `curve` to the next
_EXACT = 1e-9  # as a share of a large change of shape
_MAX_EXCURSION = 2.5  # rad, as in `optimize`


class _DesignedGait(NamedTuple):
    """Everything that a move changes. It is replaced as a whole, so that another thread never reads half of it."""

    handles: Array
    """The shape at each handle."""
    path: Array
    """The shape at each of `_PHASES`."""
    scenario: Scenario
    figures: GaitFigures
    ghost: GaitGhost


class GaitDesign:
    """A gait through nine handles, which can be moved over the plane of shapes that `analyze` draws.

    The gait is the Fourier series of order 4 that passes through the handles at even phases, with the period of the
    scenario's gait. The plane's axes are the robot's two joints or shape modes. If it has more, they are the principal
    axes of the scenario's gait, and a handle keeps its distance from the plane as it moves.

    Args:
        scenario: A robot with reduced equations and at least two joints or modes, of which none is passive. The handles
            start on its gait if that is a closed loop of positions, and otherwise on a small loop.

    Raises:
        TheoryError: The robot has no height function, or something besides its gait moves it. The message says why.
        InputError: `scenario` is not a scenario, or its joints' limits leave no room for a gait.
    """

    axis_labels: tuple[str, str]
    """The name and the unit of each axis."""
    bounds: Array
    """The region of the plane, with a row of the lowest and the highest value for each axis."""
    components: tuple[str, ...]
    """The entries of the body's motion that have a `height`. A robot with nothing to push against has only angles."""
    note: str
    """How the starting gait differs from the scenario's, or what was optimised. It is empty if there is nothing."""

    def __init__(self, scenario: Scenario) -> None:
        try:
            self._joints = _gait_joints(require_scenario(scenario))
            original, self._omega = _starting_path(scenario, self._joints)
            self._base = load(scenario, {"description": DESCRIPTION})
            still = self._scenario_of(np.outer(np.eye(_HANDLES)[0], start_shape(scenario, self._joints)))
            reduction = _reduction_for_design(still)
        except TheoryError as error:
            raise TheoryError(
                f"{scenario.name}: its gait cannot be designed by hand: {reason_of(error, scenario.name)}. "
                "You can still change its controller's keys, or sweep them"
            ) from None
        self._plane = plane = GaitPlane(scenario, reduction, original[:-1])
        self._heights = HeightFunctions(still, reduction, plane, original[::_CURVE_STEP])
        self._predictor = CyclePredictor(still, reduction)
        handles = plane.clamped(original[:-1:_PATH_STEP])
        self._predictor.warm_up(self._scenario_of(_TO_COEFFICIENTS @ handles))
        self._gait = self._through(handles)
        self.axis_labels = plane.labels
        self.bounds = frozen(np.column_stack([plane.region.low, plane.region.high]))
        self.components = self._heights.components
        self.note = " ".join(self._changes_from(scenario, original))

    @property
    def points(self) -> Array:
        """The handles, in the order in which the gait passes them, shape (9, 2). It starts at the first."""
        return self._plane.region.project(self._gait.handles)

    @property
    def curve(self) -> Array:
        """The closed path through the handles, at even times and with both ends, shape (points, 2)."""
        return self._plane.region.project(self._gait.path[::_CURVE_STEP])

    @property
    def figures(self) -> GaitFigures:
        """The displacement, the efficiency and any warnings for `scenario()`."""
        return self._gait.figures

    @property
    def ghost(self) -> GaitGhost:
        """The motion of `scenario()` in the theory."""
        return self._gait.ghost

    def height(self, component: str) -> Array:
        """Return the total curvature for one of `components`, on an even grid from one end of `bounds` to the other.

        The array is square, and indexed by the second axis and then the first. It is NaN at singular shapes, toward
        which it grows without bound, and beyond a joint's limit.
        """
        return self._heights.height(component)

    def height_caption(self, component: str) -> str:
        """Say what `height` is for one of `components`, how to read it, and what it leaves out."""
        return self._heights.caption(component)

    def move(self, index: int, point: ArrayLike) -> None:
        """Move a handle as near to a point as `bounds` and the joints' limits allow, and predict the new gait.

        Raises:
            InputError: There is no such handle, or `point` is not two finite numbers.
        """
        if isinstance(index, bool) or not (isinstance(index, int | np.integer) and 0 <= index < _HANDLES):
            raise InputError(f"index: is {index!r:.80}; give a whole number from 0 to {_HANDLES - 1}")
        try:
            target = np.array(point, dtype=float)
        except (TypeError, ValueError):
            target = np.zeros(0)
        if target.shape != (2,) or not np.isfinite(target).all():
            raise InputError(f"point: got {point!r:.80}; give two finite numbers, for {' and '.join(self.axis_labels)}")
        handles = self._gait.handles.copy()
        handles[index] = self._plane.moved(handles[index], target)
        self._gait = self._through(handles)

    def scenario(self) -> Scenario:
        """Return the scenario that runs one cycle of this gait from rest, with a "fourier" controller."""
        return self._gait.scenario

    def optimized(self, progress: Callable[[int, float], object] | None = None) -> GaitDesign:
        """Run `optimize` from this gait for `figures.objective`, and return the optimum as a new design.

        The new design has its own `bounds`, heights and, with more than two joints, axes. This one is not changed.

        Args:
            progress: A function that is called after each iteration, with its number and the objective's value.

        Raises:
            LinkwrightError: The gait has no figures, or `optimize` refuses the robot or finds no gait.
        """
        gait = self._gait
        scenario = gait.scenario
        if gait.figures.displacement is None:
            raise TheoryError(f"{scenario.name}: there is no cycle to optimise from: {gait.figures.warnings[0]}")
        attitude = None
        aim = "efficiency, with no net turn"
        if gait.figures.objective == "attitude":
            attitude = to_rpy(gait.ghost.states.root.rotation[-1])
            aim = "the energy that it takes to reach the same attitude, from rest to rest in the same starting shape"
        optimum = optimize(
            _without_inertia_on_feet(scenario),
            gait.figures.objective,
            _ORDER,
            attitude=attitude,
            progress=progress or (lambda iteration, value: None),
        )
        own_step = scenario.settings.engine.time_step
        step = min(own_step, optimum.scenario.settings.engine.time_step)
        kept = {"theory.inertia": scenario.settings.theory.inertia, "engine.time_step": step}
        design = GaitDesign(load(optimum.scenario, kept))
        notes = [f"This design began as the gait that is best for {aim}."]
        found = design.figures.efficiency
        if found is None or abs(found / optimum.objective - 1) > 5e-3:
            cause = "leaves out inertia" if attitude is None else "counts a turn beyond half a turn in full"
            notes.append(f"The optimiser, which {cause}, gave it an efficiency of {optimum.objective:.3g}.")
        if optimum.scenario.duration > 1.5 * scenario.duration:
            notes.append(f"The period is now {optimum.scenario.duration:.3g} s, so that the wheels grip.")
        if step < own_step:
            notes.append(f"The engine's step is now {step:.3g} s.")
        notes += [f"Warning: {warning}." for warning in optimum.warnings]
        design.note = " ".join([*notes, design.note]).strip()
        return design

    def _scenario_of(self, coefficients: Array) -> Scenario:
        return with_gait(self._base, self._joints, coefficients, self._omega)

    def _through(self, handles: Array) -> _DesignedGait:
        coefficients = _TO_COEFFICIENTS @ handles
        path = _PATH_BASIS @ coefficients
        scenario = self._scenario_of(coefficients)
        return _DesignedGait(handles, path, scenario, *self._predictor.predict(scenario, path))

    def _changes_from(self, scenario: Scenario, original: Array) -> list[str]:
        """Say how the starting gait differs from the scenario's, whose shapes at `_PHASES` are `original`."""
        notes = []
        negligible = _EXACT * self._plane.scales.min()
        if not is_closed_loop(scenario.drive, self._joints):
            notes.append("The scenario has no gait that is a closed loop of positions, so this is a small loop.")
        elif (gap := np.abs(self._gait.path - original).max()) > negligible:
            notes.append(
                f"{_HANDLES} points within the limits cannot represent the scenario's gait exactly: this one is up to "
                f"{gap:.2g} from it, and the figures are this one's."
            )
        if scenario.drive.joints and set(scenario.prescribed) | set(scenario.drive.joints) != set(self._joints):
            notes.append(f"Only {', '.join(self._joints)} are driven.")
        if set(scenario.drive.joints) != set(scenario.prescribed):
            notes.append("The joints' positions are prescribed, in place of the scenario's torques or servos.")
        if any((*scenario.settings.start.velocity, *scenario.settings.start.angular_velocity)):
            notes.append("The robot starts at rest, and not at the scenario's velocity.")
        if (distance := self._plane.distance(self._gait.path)) > negligible:
            notes.append(f"The gait lies up to {distance:.2g} off the plane shown, so the heights are only a guide.")
        return notes


def _gait_joints(scenario: Scenario) -> tuple[str, ...]:
    """Return the joints that the gait drives, or raise a `TheoryError` if they cannot draw a loop of shapes."""
    reduction = reduce(scenario)
    require_one_connection(reduction)
    drive = scenario.drive
    modes = drive.shape_modes.names if drive.shape_modes else ()
    if drive.joints and (passive := set(reduction.joints) - {*drive.joints, *modes}):
        raise TheoryError(f"{passive_joints(sorted(passive))}, so a gait does not decide the shape; drive every joint")
    if len(modes or reduction.joints) < 2:
        raise TheoryError(
            "it has fewer than two joints or shape modes, so a gait encloses no area and there is no height function"
        )
    return drive.joints if modes else reduction.joints


def _starting_path(scenario: Scenario, joints: tuple[str, ...]) -> tuple[Array, float]:
    """Return the shapes at `_PHASES` of the scenario's gait or, failing that, of the one that `optimize` starts from.

    The second result is the angular frequency.
    """
    drive = scenario.drive
    if is_closed_loop(drive, joints):
        omega = 2 * np.pi / drive.gait.period
        return drive.gait.at(_PHASES / omega)[:, drive.columns(joints)] @ from_joints(scenario, joints), omega
    gaits, omega = initial_gaits(scenario, joints, GaitSpecification("efficiency", _ORDER, None, {}, _MAX_EXCURSION))
    return _PATH_BASIS @ gaits[0], omega


def _without_inertia_on_feet(scenario: Scenario) -> Scenario:
    """Return the scenario that `analyze` maps and `optimize` takes, which for a robot on feet has no inertia."""
    is_left_open = scenario.settings.theory.inertia is None and has_friction(scenario)
    return load(scenario, {"theory.inertia": False}) if is_left_open else scenario


def _reduction_for_design(scenario: Scenario) -> Reduction:
    """Return the reduction of a robot whose shape is prescribed, or raise a `TheoryError` if it is not enough."""
    formulation_of(scenario)  # refuses what `predict` cannot integrate
    mapped = _without_inertia_on_feet(scenario)
    reduction = reduce(mapped)
    if not reduction.is_linear and len(reduction.joints) > 2:
        raise TheoryError(
            f"under dry friction, {len(reduction.joints)} joints or modes take too long to solve for; "
            'drive it in two, as with controller.modes = {kind = "serpenoid"}'
        )
    RobotSystem(mapped)  # refuses a robot that a force moves, for which `optimize` defines no efficiency
    return reduction
