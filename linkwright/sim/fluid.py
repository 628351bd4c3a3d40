"""Added mass, on top of any engine.

The fluid's wrench on a link depends on the link's acceleration. Taking that from the step before is unstable once the
added mass exceeds the link's own, so each step is solved for the acceleration that it will itself have: the wrenches of
a guess are applied in a preview, and the guess is corrected until the engine's answer is the same. The engine keeps
doing all the rigid-body dynamics. The mass matrices here only decide how fast that converges, which is in one
correction unless a contact, a loop, a stop or a saturated drive acts.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import hat
from linkwright.elements import AddedMass
from linkwright.elements.laws import Forces, Site
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import coordinate_sizes
from linkwright.scenario import Scenario
from linkwright.sim.backends.acceleration import least_acceleration
from linkwright.sim.backends.interface import Backend, Command, ForceSource
from linkwright.sim.coordinates import ANGULAR, LINEAR, GeneralisedCoordinates
from linkwright.sim.link_twists import LinkTwists, TwistRecursion, brackets, twist_transform
from linkwright.sim.stiffness import free_coordinates
from linkwright.trajectory.events import FLUID, EventLog

_WANTED = 1e-10  # of the robot's acceleration; the error at which the corrections stop
_TOLERABLE = 1e-6  # the same, once they have ceased to help, as they do at the accuracy of an engine's own solver
_NEEDED = 1e-3  # the same, above which the run gets an event
_ROUNDING = 1e-14  # of a velocity
_RELENTING = 3.0  # the factor by which each correction in a row that does not help raises the error allowed
_MAX_CORRECTIONS = 40


def fluid_sites(scenario: Scenario) -> list[Site]:
    """The sites at which the fluid pushes.

    Raises:
        InputError: Something can bounce. The engines time a rebound as if the force on a body did not jump at impact.
    """
    robot, world = scenario.engine_robot, scenario.settings.world
    tags = robot.tagged(AddedMass)
    restitutions = [world.restitution, *(item.restitution for item in world.objects)]
    restitutions += [dict(link.contact).get("restitution") for link in robot.links if link.collisions]
    if tags and world.has_contacts and any(restitutions):
        raise InputError(
            f"{scenario.name}: the engine does not model restitution together with <added_mass>; "
            "remove the restitution of the world, its objects and the links"
        )
    return [Site(tag.link, tag.xyz) for tag in tags]


class EngineInFluid:
    """Starts, previews and steps a `Backend` as that does itself, but with the wrenches of the `added_mass` tags.

    The back end has been told of `sites`, which are the scenario's `fluid_sites`.
    """

    def __init__(self, scenario: Scenario, sites: Sequence[Site], backend: Backend, log: EventLog) -> None:
        self._robot = robot = scenario.engine_robot
        self._sites = sites
        self._backend = backend
        self._log = log
        tags = robot.tagged(AddedMass)
        self._recursion = TwistRecursion(robot)
        self._links = [robot.link_index(tag.link) for tag in tags]
        self._to_sites = np.array([twist_transform(tag.xyz, np.eye(3)) for tag in tags])
        self._added = np.array([tag.mass + tag.inertia for tag in tags])[..., None]
        self._link_inertias = np.zeros((len(robot.links), 6, 6))
        for inertia, link in zip(self._link_inertias, robot.links, strict=True):
            to_centre = twist_transform(link.com, np.eye(3))[LINEAR]
            inertia += link.mass * to_centre.T @ to_centre
            inertia[ANGULAR, ANGULAR] += link.inertia
        motors = [robot.actuators.get(name) for name in robot.independent]
        rotors = [motor.reflected_inertia if motor and not motor.backlash else 0.0 for motor in motors]
        self._rotors = np.diag([0.0] * 6 + rotors)
        self._wind = np.array(scenario.settings.world.wind)
        self._pivot = robot.links[0].com if backend.integrates_centre_of_mass else np.zeros(3)
        self._joints = robot.independent_indices
        self._sizes = coordinate_sizes(robot, scenario.free_base)
        self._identity = np.eye(len(self._sizes))
        self._free = free_coordinates(scenario)
        self._all_free = free_coordinates(scenario, saturated=scenario.prescribed)
        self._least_acceleration = least_acceleration(scenario)
        self.time_step = math.nan
        """The length of the next step, in s."""
        self._acceleration = np.zeros(len(self._sizes))
        """That of the last step, which is the first guess for the next."""

    def state(self) -> RobotState:
        return self._backend.state()

    def start(self, state: RobotState, time_step: float) -> None:
        """Start the engine. The impulse of its gait and constraints has to set the fluid moving as well."""
        self.time_step = time_step
        coordinates = GeneralisedCoordinates(self._robot, state)
        before = coordinates.velocity_of(state)
        links = self._recursion(state.positions, before, np.zeros(6))
        rigid, added = self._mass_matrices(links, self._at_sites(links.jacobians))
        response = self._response(rigid, added, self._free)

        def change_in_velocity(guess: Array) -> Array:
            self._backend.start(coordinates.moving_at(before - response @ guess), time_step)
            return coordinates.velocity_of(self._backend.state()) - before

        scale = max(self._size_of(before), math.sqrt(self._least_acceleration))
        change = self._solve(change_in_velocity, np.zeros_like(before), rigid, added, scale)
        self._log_error(change_in_velocity(change), change, scale, 0.0)

    def preview(self, command: Command, forces: ForceSource | None, time: float) -> RobotState:
        return self._backend.preview(command, self._with_fluid(command, forces, time)[0], time)

    def step(self, command: Command, forces: ForceSource | None, time: float) -> None:
        both, confirm = self._with_fluid(command, forces, time)
        self._backend.step(command, both, time)
        confirm(self._backend.state())

    def _with_fluid(
        self, command: Command, forces: ForceSource | None, time: float
    ) -> tuple[ForceSource, Callable[[RobotState], None]]:
        """The `forces` of a step together with the fluid's, and what to call with its end if the step is taken."""
        before, others = self._backend.state(), forces() if forces else Forces()
        rotation, to_pivot = before.root.rotation, hat(self._pivot)
        spin = before.root.angular_velocity @ rotation
        speeds = before.speeds[self._joints]
        through_fluid = (before.root.velocity - self._wind) @ rotation
        # An engine changes the pivot's velocity in world axes, while the root's twist is in axes that turn.
        root_drift = np.concatenate([(through_fluid + spin @ to_pivot) @ hat(spin), np.zeros(3)])
        velocity = np.concatenate([through_fluid, spin, speeds])
        links = self._recursion(before.positions, velocity, root_drift)
        jacobians, twists = self._at_sites(links.jacobians), self._at_sites(links.twists[..., None])
        coasting = brackets(twists[..., 0]).swapaxes(1, 2) @ (self._added * twists)
        coasting -= self._added * self._at_sites(links.drifts[..., None])

        def total(acceleration: Array) -> Forces:
            wrenches = coasting - self._added * (jacobians @ acceleration[:, None])
            pushes, torques = wrenches[:, LINEAR, 0].tolist(), wrenches[:, ANGULAR, 0].tolist()
            both = others.copy()
            both.site_wrenches += zip(self._sites, pushes, torques, strict=True)
            return both

        def acceleration_to(after: RobotState) -> Array:
            root = after.root
            swing = root.rotation @ (root.angular_velocity @ root.rotation @ to_pivot)  # ω × the pivot's arm
            new_spin = root.angular_velocity @ rotation
            linear = (root.velocity + swing - before.root.velocity) @ rotation - new_spin @ to_pivot
            return np.concatenate([linear, new_spin - spin, after.speeds[self._joints] - speeds]) / self.time_step

        def outcome(guess: Array) -> Array:
            return acceleration_to(self._backend.preview(command, partial(total, guess), time))

        rate = self._size_of(velocity)
        scale = max(self._least_acceleration, rate**2, _ROUNDING / _WANTED * rate / self.time_step)
        solution = self._solve(outcome, self._acceleration, *self._mass_matrices(links, jacobians), scale)

        def confirm(after: RobotState) -> None:
            self._acceleration = solution
            self._log_error(acceleration_to(after), solution, scale, time)

        return partial(total, solution), confirm

    def _at_sites(self, of_links: Array) -> Array:
        return self._to_sites @ of_links[self._links]

    def _mass_matrices(self, links: LinkTwists, site_jacobians: Array) -> tuple[Array, Array]:
        """The robot's own mass matrix, and the fluid's."""
        shape = -1, len(self._sizes)
        rigid = links.jacobians.reshape(shape).T @ (self._link_inertias @ links.jacobians).reshape(shape)
        return rigid + self._rotors, site_jacobians.reshape(shape).T @ (self._added * site_jacobians).reshape(shape)

    @staticmethod
    def _response(rigid: Array, added: Array, free: list[int]) -> Array:
        """By how much the engine's acceleration falls as the guess grows, if only the `free` coordinates can yield."""
        response = np.zeros_like(added)
        response[free] = np.linalg.solve(rigid[free][:, free], added[free])
        return response

    def _size_of(self, change: Array) -> float:
        return float(np.abs(change / self._sizes).max())

    def _solve(
        self, outcome: Callable[[Array], Array], guess: Array, rigid: Array, added: Array, scale: float
    ) -> Array:
        """The guess that is its own `outcome`, by Anderson's acceleration of Newton's method for the unhindered robot.

        Constraints only make the robot yield less than that assumes, and then the corrections are too short, which is
        safe. A drive that saturates makes it yield more, so after an overshoot no joint is taken to be prescribed.
        """
        free = self._free
        matrix = self._identity + self._response(rigid, added, free)
        guesses: list[Array] = []
        corrections: list[Array] = []
        best, least, last, failures = guess, math.inf, math.inf, 0
        for _ in range(_MAX_CORRECTIONS):
            found = outcome(guess)
            error, size = self._size_of(found - guess), max(scale, self._size_of(found))
            if not math.isfinite(error):  # the run has diverged, which the recorder reports
                break
            failures = 0 if error < least / 2 else failures + 1
            if error < least:
                best, least = guess, error
            if least <= min(_WANTED * _RELENTING**failures, _TOLERABLE) * size:
                break
            if error > 2 * last:
                guesses, corrections = [], []
                if free is not self._all_free:
                    free = self._all_free
                    matrix = self._identity + self._response(rigid, added, free)
            last = error
            guesses.append(guess)
            corrections.append(np.asarray(np.linalg.solve(matrix, found - guess), float))
            guess = _anderson(guesses, corrections, self._sizes)
        return best

    def _log_error(self, found: Array, guess: Array, scale: float, time: float) -> None:
        if self._size_of(found - guess) > _NEEDED * max(scale, self._size_of(found)):
            self._log.add("violated", FLUID, time)


def _anderson(guesses: Sequence[Array], corrections: Sequence[Array], sizes: Array) -> Array:
    """The next guess: the mixture of the corrected guesses whose correction would be least, if all were linear."""
    corrected = guesses[-1] + corrections[-1]
    if len(guesses) == 1:
        return corrected
    recent = slice(-len(sizes) - 1, None)
    moves, changes = np.diff(guesses[recent], axis=0), np.diff(corrections[recent], axis=0)
    weights = np.linalg.lstsq((changes / sizes).T, corrections[-1] / sizes, rcond=1e-12)[0]
    return corrected - weights @ (moves + changes)
