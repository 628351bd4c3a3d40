"""Users' own constraints, held on top of any engine by Lagrange multipliers.

Their Jacobian J comes from calling the numeric laws at unit velocities. Previews of a step then show how the engine,
with all its own constraints, responds to the forces Jᵀ·λ, and Newton's method finds the λ after which J·v = 0.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.elements.laws import Forces
from linkwright.elements.named import NamedElement
from linkwright.robots.inertia import apparent_mass_matrix
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import coordinate_sizes
from linkwright.scenario import Scenario
from linkwright.sim.backends.acceleration import least_acceleration
from linkwright.sim.backends.interface import Backend, Command
from linkwright.sim.coordinates import GeneralisedCoordinates, readers
from linkwright.sim.fluid import EngineInFluid
from linkwright.trajectory.events import EventLog

_PROBING = 1e-2  # of the robot's own acceleration; small, so that no contact changes between sticking and sliding
_WANTED = 1e-9  # the same, for the error at which Newton's method stops
_NEEDED = 1e-3  # the same, for the error above which the run gets an event
_ITERATIONS = 6
_REDUNDANT = 1e-6  # a response this small, beside that of the free robot, is taken for none


class _Rows:
    """The constraints at one pose, each scaled so that a unit impulse changes its velocity by 1 in the free robot."""

    def __init__(self, scenario: Scenario, elements: Sequence[NamedElement], state: RobotState, time: float) -> None:
        robot = scenario.engine_robot
        self.coordinates = coordinates = GeneralisedCoordinates(robot, state)
        jacobian, self.names = _jacobian(scenario, elements, coordinates, time)
        movable = slice(0 if scenario.free_base else 6, None)
        mass = apparent_mass_matrix(robot, coordinates.motions)[movable, movable]
        response = np.zeros_like(jacobian.T)
        response[movable] = np.linalg.solve(mass, jacobian.T[movable])
        mobility = np.einsum("ij,ji->i", jacobian, response)
        self.scales = np.where(mobility > 0, mobility, np.inf) ** -0.5
        self.jacobian = self.scales[:, None] * jacobian
        self.response = response * self.scales
        """The change in the free robot's generalised velocity, for a unit impulse in each constraint."""
        sizes = coordinate_sizes(robot, scenario.free_base)
        self.large = float(np.linalg.norm(np.abs(self.jacobian[:, movable]) @ sizes[movable]))
        """Their velocity when the robot moves at a radian, or its own size, a second."""
        self.rate = float(np.abs(coordinates.velocity_of(state) / sizes).max())
        """How fast it does move, in those units."""

    def violation(self, state: RobotState) -> Array:
        return self.jacobian @ self.coordinates.velocity_of(state)


def _jacobian(
    scenario: Scenario, elements: Sequence[NamedElement], coordinates: GeneralisedCoordinates, time: float
) -> tuple[Array, list[str]]:
    """With the name of each row's element. A last, mixed velocity shows whether a law is linear, as it must be."""
    mixture = np.cos(1.0 + 2.0 * np.arange(coordinates.count))
    velocities = np.vstack([np.eye(coordinates.count), mixture])
    states = readers(scenario.engine_robot, coordinates.varied(np.zeros_like(velocities), velocities))
    rows, names = [], []
    for named in elements:
        *columns, mixed = (named.numeric_constraint(time, state) for state in states)
        is_linear = all(len(column) == len(mixed) for column in columns)
        if not (is_linear and np.allclose(mixture @ columns, mixed, rtol=0, atol=1e-9 * np.abs(columns).max())):
            raise SimulationError(
                f"at t = {time:.6g} s the numeric law of {named.name} is not linear in the robot's velocities, or does "
                "not vanish when it stands still; to hold a position, return its rate"
            )
        rows.append(np.transpose(columns))
        names += [named.name] * len(mixed)
    return np.vstack(rows), names


def _newton(violation: Callable[[Array], Array], count: int, change: float) -> tuple[Array, Array]:
    """The impulses at which `violation` vanishes, and what is left of it. `change` is a large change in it."""
    impulses, probe = np.zeros(count), _PROBING * change
    left = violation(impulses)
    if not np.abs(left).max() > _WANTED * change:
        return impulses, left
    slopes = np.column_stack([(violation(probe * unit) - left) / probe for unit in np.eye(count)])
    if not np.isfinite(slopes).all():
        return impulses, left
    outputs, strengths, inputs = np.linalg.svd(slopes)
    inverse = (inputs.T / np.where(strengths > _REDUNDANT, strengths, np.inf)) @ outputs.T
    for _ in range(_ITERATIONS):
        trial = impulses - inverse @ left
        trial_left = violation(trial)
        if not np.linalg.norm(trial_left) < np.linalg.norm(left):
            break
        impulses, left = trial, trial_left
        if np.abs(left).max() <= _WANTED * change:
            break
    return impulses, left


class UserConstraints:
    """Holds a scenario's `ConstraintElement`s during one run."""

    def __init__(
        self, scenario: Scenario, elements: Sequence[NamedElement], backend: Backend | EngineInFluid, log: EventLog
    ) -> None:
        self._scenario = scenario
        self._elements = elements
        self._backend = backend
        self._log = log
        self._multipliers: list[Array] = []
        self._names: list[str] = []
        self._acceleration = least_acceleration(scenario)

    def start(self, time_step: float) -> None:
        """Start the engine with the velocity that an impulse in these constraints, and in its own, gives."""
        state = self._scenario.engine_start
        rows = _Rows(self._scenario, self._elements, state, 0.0)
        self._names = rows.names
        velocity = rows.coordinates.velocity_of(state)

        def violation(impulses: Array) -> Array:
            self._backend.start(rows.coordinates.moving_at(velocity + rows.response @ impulses), time_step)
            return rows.violation(self._backend.state())

        change = rows.large * max(rows.rate, math.sqrt(self._acceleration))
        impulses, left = _newton(violation, len(rows.names), change)
        violation(impulses)
        self._log_violation(left, change, 0.0)

    def with_reactions(self, command: Command, forces: Forces, time: float, time_step: float) -> Forces:
        """The `forces` of the step that starts at `time`, together with those that hold the constraints in it."""
        rows = _Rows(self._scenario, self._elements, self._backend.state(), time)
        if rows.names != self._names:
            raise SimulationError(f"at t = {time:.6g} s the number of velocities that the elements constrain changed")

        def total(impulses: Array) -> Forces:
            both = forces.copy()
            rows.coordinates.add_to(both, impulses @ rows.jacobian / time_step)
            return both

        def violation(impulses: Array) -> Array:
            return rows.violation(self._backend.preview(command, total(impulses).copy, time))

        change = rows.large * time_step * max(self._acceleration, rows.rate**2)
        impulses, left = _newton(violation, len(rows.names), change)
        self._log_violation(left, change, time)
        self._multipliers.append(impulses * rows.scales / time_step)
        return total(impulses)

    def _log_violation(self, left: Array, change: float, time: float) -> None:
        if np.abs(left).max() > _NEEDED * change:
            self._log.add("violated", self._names[np.abs(left).argmax()], time)

    def record(self, count: int) -> Array:
        """The multipliers of the first `count` steps since the last call."""
        multipliers, self._multipliers = self._multipliers[:count], []
        return np.array(multipliers)
