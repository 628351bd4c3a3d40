"""`linearize`: a state-space model about a scenario's start, or about the state that a controller is given."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.controllers.state import State, plant_of
from linkwright.core.arrays import Array, finite_vector, frozen
from linkwright.core.errors import InputError, TheoryError
from linkwright.mechanics.layout import SPEED, X, Y
from linkwright.mechanics.linear.chart import Chart, ChartPoint, chart_for
from linkwright.mechanics.linear.linearizer import linearizer_of
from linkwright.mechanics.linear.spectrum import eigenvalues
from linkwright.mechanics.linear.validity import omissions, unsteadiness
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.scenario import Scenario
from linkwright.scenario.resolved import require_scenario
from linkwright.theory.scope import has_inertia, require_modelled

_NOTED_CHANGE = 1e-3  # of the highest speed; the engine's states miss the constraints by less


@dataclass(frozen=True, eq=False, repr=False)
class Linearization:
    """The linear model δẋ = A·δx + B·δu + drift, in SI units and continuous time. Get one from `linearize`.

    δx is the `deviation` of the states from a nominal motion that keeps its speeds, and δu is the inputs less `trim`.
    The states x and y are measured along and across the nominal heading, from the nominal position.
    """

    A: Array
    """The state matrix, of shape (states, states)."""
    B: Array
    """The input matrix, of shape (states, inputs)."""
    states: tuple[str, ...]
    """The names of the independent positions, and then those of the independent speeds."""
    inputs: tuple[str, ...]
    """A joint's name stands for its effort. The input of a prescribed joint is "NAME_acceleration"."""
    nominal: Array
    """The states at the instant of the model, of shape (states,). Its x and y are zero."""
    trim: Array
    """The inputs that hold the nominal motion, or come nearest to that, of shape (inputs,)."""
    drift: Array
    """The accelerations that `trim` leaves, of shape (states,). It is zero if the model is `steady`."""
    steady: bool
    """Whether the nominal motion is rest or a steady motion. If not, the eigenvalues say nothing about stability."""
    warnings: tuple[str, ...]
    """Why the model is not `steady`, and anything that acts on the robot but not on the model."""
    notes: tuple[str, ...]
    """How the root's states are defined, if they are not its `xyz` and `rpy`, and other remarks."""
    _chart: Chart
    _point: ChartPoint
    _joint_columns: list[int]
    _joint_count: int
    _rows: list[int]

    def __repr__(self) -> str:
        remarks = "".join(f"; warning: {text}" for text in self.warnings)
        return f"<Linearization of {', '.join(self.states)} by {', '.join(self.inputs) or 'no input'}{remarks}>"

    @cached_property
    def eigenvalues(self) -> NDArray[np.complex128]:
        """The eigenvalues of `A` in 1/s, by falling real part. Those of ignorable coordinates are exactly zero."""
        return eigenvalues(self.A)

    def deviation(self, state: State | RobotState, time: float | None = None) -> Array:
        """Return δx, so that a linear controller is `trim - gain @ deviation(state)`.

        Args:
            state: The state of the robot.
            time: The time of the run in s, to which the nominal motion is carried on. By default it is that of a
                controller's `State`, and for a `RobotState` the instant of the model.

        Returns:
            The states less their nominal values, of shape (states,). The root's angles are wrapped to ±π.

        Raises:
            InputError: `state` is not one state of this robot, or `time` is not a number.
        """
        posture = state.posture if isinstance(state, State) else state
        if not isinstance(posture, RobotState) or np.shape(posture.positions) != (self._joint_count,):
            raise InputError(f"state: got {state!r:.80}; give a controller's State, or one RobotState of this robot")
        if time is None:
            time = state.time if isinstance(state, State) else self._point.time
        (time,) = finite_vector("time", time, 1)
        nominal = self._point.after(time - self._point.time)
        return self._chart.locate(posture, self._joint_columns, time).offset_from(nominal)[self._rows]

    def as_dict(self) -> dict[str, Any]:
        """Return the model as plain values, with each eigenvalue as [real, imaginary]."""
        return {
            "A": self.A.tolist(),
            "B": self.B.tolist(),
            "states": list(self.states),
            "inputs": list(self.inputs),
            "eigenvalues": [[value.real, value.imag] for value in self.eigenvalues.tolist()],
            "nominal": self.nominal.tolist(),
            "trim": self.trim.tolist(),
            "drift": self.drift.tolist(),
            "steady": self.steady,
            "warnings": list(self.warnings),
            "notes": list(self.notes),
        }


def linearize(scenario: Scenario | State, trim: ArrayLike | None = None) -> Linearization:
    """Linearise a robot's equations about rest or steady motion, by exact differentiation, without its controller.

    The constraints are eliminated, and the speeds are those after the impulse that brings the state onto them. The
    inputs are the efforts of the driven joints, or of all independent joints if there is no controller. A prescribed
    joint's input is its acceleration.

    Each of the result's `warnings` is also issued as a Python warning. For a controller's state, the run gets one
    remark instead.

    Args:
        scenario: A scenario from `load`, to linearise about its start; or the `State` that a controller is given, to
            linearise about that. The equations are derived once, and later calls only evaluate them.
        trim: The inputs to linearise about, in the order of the result's `inputs`. By default they are the least
            efforts that hold the state, or come nearest to that.

    Returns:
        The matrices, with named states and inputs.

    Raises:
        InputError: An argument is wrong.
        TheoryError: The equations do not describe the scenario, or have no derivative in this state.
    """
    if isinstance(scenario, State):
        result = _linearize(plant_of(scenario), scenario.posture, scenario.time, trim)
        if result.warnings:
            reason = "that is not steady" if not result.steady else "in which the model leaves something out"
            scenario.report(f"linearize was called about a state {reason}; see the result's warnings")
        return result
    result = linearize_start(scenario, trim)
    for text in result.warnings:
        warnings.warn(f"{scenario.name}: {text}", stacklevel=2)
    return result


def linearize_start(scenario: Scenario, trim: ArrayLike | None = None) -> Linearization:
    """Linearise about a scenario's start, without issuing the warnings."""
    scenario = require_scenario(scenario)
    robot = scenario.robot
    smooth_joints = tuple(replace(joint, friction=0.0) for joint in robot.joints)  # dry friction only earns a warning
    require_modelled(replace(scenario, robot=replace(robot, joints=smooth_joints)))
    drive = scenario.drive
    speeds = None
    if drive.prescribed_on_gait:
        speeds = drive.gait.state(0.0)[SPEED, drive.columns(drive.prescribed)]
    try:
        result = _linearize(scenario.plant, scenario.start, 0.0, trim, speeds)
    except TheoryError as error:
        raise TheoryError(f"{scenario.name}: {error}") from None
    if has_inertia(scenario):
        return result
    return replace(result, warnings=(*result.warnings, "the model keeps the inertia, although theory.inertia is false"))


def _linearize(
    plant: Plant, posture: RobotState, time: float, trim: ArrayLike | None, prescribed_speeds: Array | None = None
) -> Linearization:
    robot = plant.robot
    if not (plant.free_base or robot.independent):
        raise TheoryError('nothing can move, so there is no model; give the robot a joint, or set world.base = "free"')
    chart = chart_for(plant, posture)
    linearizer = linearizer_of(plant, chart)
    coordinates = linearizer.coordinates
    point = chart.locate(posture, robot.independent_indices, time)
    local = linearizer.about(chart, point, prescribed_speeds=prescribed_speeds)
    if chart.is_ball:  # the impulse decides which way it rolls
        root = replace(posture.root, angular_velocity=chart.angular_velocity(local.point))
        chart = chart_for(plant, replace(posture, root=root))
        point = chart.locate(posture, robot.independent_indices, time)
        local = linearizer.about(chart, point, prescribed_speeds=prescribed_speeds)
    if trim is not None:
        local = linearizer.about(chart, local.point, finite_vector("trim", trim, len(local.inputs)))
    unsteady = unsteadiness(linearizer, chart, local)
    found = [*filter(None, [unsteady]), *omissions(linearizer, chart, local)]
    acting = [load for load in plant.pushes if load.start <= time < (load.stop or np.inf)]
    found += [f"the push on link '{load.link}' acts at this time, but the model leaves it out" for load in acting]
    if prescribed_speeds is not None:
        errors = local.point.speeds[coordinates.dofs][coordinates.prescribed] - prescribed_speeds
        rounding = 1e-10 * np.abs(point.speeds).max()
        if np.abs(errors).max() > 1e-6 * np.abs(prescribed_speeds).max() + rounding:
            name = plant.prescribed[np.abs(errors).argmax()]
            found.append(f"the constraints do not allow joint '{name}' its prescribed speed, so the model changes it")

    notes = [chart.note] if chart.note else []
    if len(acting) < len(plant.pushes):
        notes.append("the pushes in `loads` are disturbances, which the model leaves out")
    given, fitted = (each.speeds[coordinates.dofs] / coordinates.scales for each in (point, local.point))
    if np.abs(fitted - given).max() > _NOTED_CHANGE * np.abs(given).max():
        notes.append("an impulse changes the given speeds to fit the constraints; `nominal` has those of the model")
    if not plant.joints and trim is None and not unsteady and local.trim.any():
        notes.append("the start is held by the trim efforts, which a run of this scenario does not apply")

    rows = coordinates.point_rows(local.choice)
    values = np.concatenate([local.point.coordinates, local.point.speeds])
    values[[X, Y]] = 0.0
    return Linearization(
        A=frozen(local.A),
        B=frozen(local.B),
        states=coordinates.names(local.choice),
        inputs=tuple(
            coordinates.position_names[index] + ("_acceleration" if index in coordinates.prescribed else "")
            for index in local.inputs
        ),
        nominal=frozen(values[rows]),
        trim=frozen(local.trim),
        drift=frozen(local.drift if unsteady else np.zeros(len(rows))),
        steady=not unsteady,
        warnings=tuple(found),
        notes=tuple(notes),
        _chart=chart,
        _point=local.point,
        _joint_columns=robot.independent_indices,
        _joint_count=len(robot.moving),
        _rows=rows,
    )
