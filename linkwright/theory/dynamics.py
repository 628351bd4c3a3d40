"""`dynamics`: the terms of a robot's equations of motion, in numbers, at any state."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.state import State, plant_of
from linkwright.core.arrays import Array, finite_vector, frozen
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.frames import Frame
from linkwright.mechanics.bound_function import BoundFunction
from linkwright.mechanics.elimination import ConstrainedSystem, ConstraintSpace
from linkwright.mechanics.layout import ROOT_DOFS, X
from linkwright.mechanics.model import coordinate_scales, model_of, pack_state
from linkwright.mechanics.outputs import Output, output_function, point_function
from linkwright.robots.description import commanded_joints
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.scenario import Scenario
from linkwright.scenario.resolved import require_scenario
from linkwright.theory.scope import require_plane_ground

AnyState = State | RobotState | ArrayLike

_ROOT_NAMES = ("base.vx", "base.vy", "base.vz", "base.wx", "base.wy", "base.wz")


class Dynamics:
    """A robot's equations of motion. Get one from `dynamics`.

        mass_matrix·a + bias = passive_force + force + constraint_jacobianᵀ·λ
        constraint_jacobian·a + constraint_bias = 0

    Here a is the rate of the generalised `velocity`, whose entries `coordinates` names, and n is their number. Units
    are SI. Dry joint friction, joint limits, effort limits, pushes and contacts of collision shapes are in none of the
    terms. Wheels, casters and feet stand on a plane, which is level unless the terrain is a slope. Of an actuator, they
    hold the rotor's inertia alone, so a force on a joint is the one that its gear delivers.

    Every method takes a `state`: a controller's `State`, a `RobotState` or, for a fixed base, plain arrays in the order
    of `coordinates`. Those are either the positions alone, for a robot at rest, or the pair (positions, speeds).
    The object holds no state of the robot, and can be copied, pickled and shared between threads.
    """

    coordinates: tuple[str, ...]
    """For a free base, the root's linear and then angular velocity in its own axes; then the independent joints."""
    joints: tuple[str, ...]
    """The driven joints in the controller's order, or all independent joints if there is no controller."""
    actuation: Array
    """The matrix that takes the efforts of `joints` to a generalised force, of shape (n, joints)."""
    constraints: tuple[tuple[str, str], ...]
    """The link and the kind of each constraint row: "normal", "lateral", "rolling", "loop" or "user"."""

    def __init__(self, plant: Plant, root: Frame) -> None:
        robot = plant.robot
        self._plant = plant
        self._root = root.copy()
        self._model, self._values = model_of(plant.without_pushes())
        self._functions: dict[tuple[str, str], BoundFunction] = {}
        self.coordinates = (*(_ROOT_NAMES if plant.free_base else ()), *robot.independent)
        count = len(self.coordinates)
        self.joints = commanded_joints(robot, plant.joints)
        self._driven = [count - len(robot.independent) + robot.independent.index(name) for name in self.joints]
        self.actuation = frozen(np.eye(count)[:, self._driven])
        self.constraints = tuple((row.link, row.kind) for row in self._model.rows)
        scales = coordinate_scales(plant)
        self._size = scales[X]
        self._scales = scales[len(scales) - count :]
        self._at_rest = np.concatenate(
            [root.xyz, root.rotation.T.ravel(), np.zeros(ROOT_DOFS + 2 * len(robot.independent))]
        )

    def __repr__(self) -> str:
        return f"<Dynamics of {', '.join(self.coordinates)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Dynamics, (self._plant, self._root)

    def __deepcopy__(self, memo: object) -> Dynamics:
        return self

    def velocity(self, state: AnyState) -> Array:
        """Return the generalised velocity v of a `state`, of shape (n,)."""
        _, packed = self._pack(state)
        return packed[len(packed) - len(self.coordinates) :]

    def mass_matrix(self, state: AnyState) -> Array:
        """Return the mass matrix of the links, their added mass and the rotors in a `state`, of shape (n, n)."""
        return self._evaluate("mass", state)[0]

    def bias(self, state: AnyState) -> Array:
        """Return the Coriolis, centrifugal and gravity terms in a `state`, of shape (n,)."""
        return self._evaluate("bias", state)[0][:, 0]

    def gravity(self, state: AnyState) -> Array:
        """Return the generalised force that carries the links' weight in a `state`: `bias` at rest, of shape (n,)."""
        return self._evaluate("gravity", state)[0][:, 0]

    def passive_force(self, state: AnyState) -> Array:
        """Return the generalised force of damping, springs, drag, buoyancy, loads and elements in a `state`.

        Its shape is (n,). It also has what a wind changes in the force of added mass, whose terms in a fluid at
        rest are in `bias`.
        """
        return self._evaluate("passive", state)[0][:, 0]

    def inverse_dynamics(self, state: AnyState, acceleration: ArrayLike) -> Array:
        """Return mass_matrix·a + bias − passive_force, which the drives and the constraints must supply together.

        Args:
            state: The state of the robot.
            acceleration: The rate a of the generalised velocity, of shape (n,).

        Returns:
            The generalised force, of shape (n,). For a fixed base without constraints, these are the joints' efforts.
        """
        mass, force, _, _ = self._evaluate("equations", state)
        return mass @ finite_vector("acceleration", acceleration, len(mass)) - force[:, 0]

    def forward_dynamics(self, state: AnyState, force: ArrayLike) -> Array:
        """Return the acceleration under a generalised force, with the passive forces and the constraints.

        Every joint is taken as driven by its effort, even if the scenario prescribes its motion.

        Args:
            state: The state of the robot, which should meet the constraints.
            force: The generalised force of shape (n,), such as `actuation @ efforts`.

        Returns:
            The rate of the generalised velocity, of shape (n,).

        Raises:
            TheoryError: A motion has no inertia in this state.
        """
        mass, own_force, jacobian, drift = self._evaluate("equations", state)
        total = own_force[:, 0] + finite_vector("force", force, len(mass))
        system = ConstrainedSystem(mass, ConstraintSpace(jacobian / self._size, self._scales))
        return system.motion(total, -drift[:, 0] / self._size)

    def drive_efforts(self, state: AnyState, accelerations: ArrayLike) -> Array:
        """Return the efforts that give the driven joints these accelerations, while the rest moves as it must.

        This is inverse dynamics with the passive forces and the constraints, for a free base and passive joints too.

        Args:
            state: The state of the robot, which should meet the constraints.
            accelerations: One for each of `joints`.

        Returns:
            One effort for each of `joints`. If the drives can push against each other, these are the least that serve.

        Raises:
            InputError: The constraints do not allow these accelerations.
        """
        wanted = finite_vector("accelerations", accelerations, len(self.joints))
        mass, force, jacobian, drift = self._evaluate("equations", state)
        space = ConstraintSpace(jacobian / self._size, self._scales)
        system = ConstrainedSystem(mass, space)
        coasting = system.motion(force[:, 0], -drift[:, 0] / self._size)[self._driven]
        # The allowed motions of the driven joints are a matter of geometry, and are found before masses can blur them.
        scales = self._scales[self._driven]
        left, singular_values, _ = np.linalg.svd(space.unit_basis[self._driven], full_matrices=False)
        motions, _ = np.linalg.qr(scales[:, None] * left[:, singular_values > 1e-7])
        response = system.mobility[np.ix_(self._driven, self._driven)]
        efforts = motions @ np.linalg.solve(motions.T @ response @ motions, motions.T @ (wanted - coasting))
        errors = np.abs(coasting + response @ efforts - wanted) / scales
        if errors.max(initial=0) > 1e-6 * ((np.abs(wanted) + np.abs(coasting)) / scales).max(initial=0) + 1e-12:
            raise InputError(
                f"accelerations: the constraints do not allow joint '{self.joints[errors.argmax()]}' its acceleration "
                "together with the others'; give ones that fit, or drive fewer joints"
            )
        return efforts

    def jacobian(self, state: AnyState, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """Return the matrix J that gives the velocity of a point of a link, and the link's angular velocity, as J·v.

        Args:
            state: The state of the robot.
            link: The link's name.
            xyz: The point in the link's frame, in m.

        Returns:
            Three linear and then three angular rows, in world axes, of shape (6, n).
        """
        return self._evaluate_point(state, link, xyz)[0]

    def jacobian_bias(self, state: AnyState, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """Return J̇·v for the `jacobian` of the same `state`, `link` and `xyz`, of shape (6,).

        The point's acceleration and the link's angular acceleration, in world axes, are J·a + J̇·v.
        """
        return self._evaluate_point(state, link, xyz)[1][:, 0]

    def constraint_jacobian(self, state: AnyState) -> Array:
        """Return the matrix whose product with v stays zero in a `state`, with one row for each of `constraints`.

        Each row gives a speed in m/s. Rows can be redundant, as the lateral ones of two wheels on one axle are.
        """
        return self._evaluate("constraints", state)[0]

    def constraint_bias(self, state: AnyState) -> Array:
        """Return the rate of `constraint_jacobian` times v in a `state`, with one entry for each of `constraints`."""
        return self._evaluate("constraints", state)[1][:, 0]

    def _evaluate(self, output: Output, state: AnyState) -> list[Array]:
        key = "output", output
        if key not in self._functions:
            function = output_function(self._model, self._plant.free_base, output)
            self._functions[key] = BoundFunction(function, self._model, self._values)
        return self._functions[key](*self._pack(state))

    def _evaluate_point(self, state: AnyState, link: str, xyz: ArrayLike) -> list[Array]:
        key = "link", str(link)
        if key not in self._functions:
            self._plant.robot.link_index(str(link))
            function = point_function(self._model, self._plant.free_base, link)
            self._functions[key] = BoundFunction(function, self._model, self._values)
        return self._functions[key](*self._pack(state), finite_vector("xyz", xyz, 3))

    def _pack(self, state: AnyState) -> tuple[float, Array]:
        """Return the time, which is zero for all but a controller's state, and the packed state."""
        robot = self._plant.robot
        time, given = (state.time, state.posture) if isinstance(state, State) else (0.0, state)
        if isinstance(given, RobotState):
            if not np.shape(given.positions) == np.shape(given.speeds) == (len(robot.moving),):
                raise InputError(
                    f"state: its joint arrays have the shape {np.shape(given.positions)}; "
                    f"give one instant of a robot with {len(robot.moving)} moving joints"
                )
            return time, pack_state(robot, given)
        if self._plant.free_base:
            raise InputError("state: joint arrays do not place a free base; give a RobotState or a controller's State")
        count = len(self.coordinates)
        with suppress(TypeError, ValueError):
            arrays = np.atleast_2d(np.asarray(given, dtype=float))
            if arrays.shape in ((1, count), (2, count)) and np.isfinite(arrays).all():
                packed = self._at_rest.copy()
                packed[self._model.layout.joint_positions] = arrays[0]
                if len(arrays) == 2:
                    packed[self._model.layout.joint_speeds] = arrays[1]
                return time, packed
        raise InputError(
            f"state: got {state!r:.80}; give a State, a RobotState, the positions of {', '.join(self.coordinates)}, "
            "or the pair (positions, speeds)"
        )


def dynamics(scenario: Scenario | State) -> Dynamics:
    """Return the equations of motion that are derived from a robot file, to evaluate at any state.

    Args:
        scenario: A scenario from `load`, or the `State` that a controller is given. All the states of one run give the
            same object, so a controller can call this in every period.

    Returns:
        The mass matrix, the bias, inverse and forward dynamics, and Jacobians, as methods that take a state.

    Raises:
        InputError: `scenario` is neither, or the robot has no mass.
        TheoryError: An element has no symbolic law, or its wheels or feet stand on uneven terrain.
    """
    if isinstance(scenario, State):
        kept = _kept_for(plant_of(scenario))
        if not kept:
            kept.append(Dynamics(plant_of(scenario), scenario.posture.root))
        return kept[0]
    scenario = require_scenario(scenario)
    if scenario.supports:
        require_plane_ground(scenario)
    try:
        return Dynamics(scenario.plant, scenario.start.root)
    except TheoryError as error:
        raise TheoryError(f"{scenario.name}: {error}") from None


@lru_cache(maxsize=16)
def _kept_for(plant: Plant) -> list[Dynamics]:
    """Return the list that holds the dynamics of one run's plant, once they have been asked for."""
    return []
