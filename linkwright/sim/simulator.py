"""A scenario in the engine, stepped by its caller."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.external import External
from linkwright.controllers.signals import SignalLog
from linkwright.controllers.state import State, independent_copy
from linkwright.core.arrays import Array, finite_vector
from linkwright.core.errors import InputError, LinkwrightError, SimulationError
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario, require_scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import Backend, backend_of
from linkwright.sim.forces import Push
from linkwright.sim.stability import stable_grid
from linkwright.sim.step_loop import StepLoop
from linkwright.trajectory import Event, Trajectory

_START_AGAIN = "call reset or restore"


class _Input(NamedTuple):
    """What the caller gave for one step."""

    command: Array | None
    pushes: tuple[Push, ...]


_NO_INPUT = _Input(None, ())


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A moment of a run, from `Simulator.snapshot`. It can be restored any number of times, and pickled."""

    time: float
    """When it was taken, in seconds."""
    _steps: int = field(repr=False)
    _inputs: Mapping[int, _Input] = field(repr=False)
    _pushes: tuple[Push, ...] = field(repr=False)
    _numbers: Array = field(repr=False)
    _events: tuple[Event, ...] = field(repr=False)
    _signals: SignalLog = field(repr=False)


class Simulator:
    """A scenario in the physics engine, which you step yourself.

    With no commands and no pushes, stepping until `finished` gives the same arrays as `simulate`, to the bit. Use it in
    a `with` block, call `close`, or simply drop it.

    Args:
        scenario: The robot, world and controller, from `load`. To supply every command yourself, at a rate and through
            a drive of your choice, give it a controller of the kind "external".

    Raises:
        InputError: The engine cannot run the scenario, for example because its step is too long for the damping.
    """

    scenario: Scenario
    """What is simulated."""

    def __init__(self, scenario: Scenario) -> None:
        self._set_up(stable_grid(require_scenario(scenario)), backend_of(scenario))

    def _set_up(self, grid: Grid, backend: type[Backend]) -> None:
        self.scenario = grid.scenario
        self._duration = grid.scenario.duration
        self._grid = grid
        self._backend = backend
        self._loop = StepLoop(grid, backend)
        self._steps = 0
        """How many times `step` has been called."""
        self._inputs: dict[int, _Input] = {}
        """By the number of the step, for those that had any."""
        self._pushes: tuple[Push, ...] = ()
        self._why_stopped: str | None = None
        self._was_interrupted = False
        self._held_command: Array | None = None
        """The command that an external controller holds."""
        if isinstance(self.scenario.drive.source, External):
            modes, start, columns = (
                self.scenario.drive.modes,
                self.scenario.engine_start,
                self._loop.plant.driven_indices,
            )
            self._held_command = np.select(
                [modes.takes_position, modes.is_velocity], [start.positions[columns], start.speeds[columns]]
            )

    def __repr__(self) -> str:
        return f"<Simulator of {self.scenario.name} at t = {self.time:g} s>"

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self._loop.time

    @property
    def finished(self) -> bool:
        """Whether the scenario's duration has been reached. You can step on past it."""
        return self._loop.recorder.times[-1] >= self._duration

    @property
    def state(self) -> State:
        """The robot now, as a controller is given it: with the scenario's sensor noise and delay, if it has any.

        Its `joints` are those that a command drives. It is a copy: later steps do not change it, and changing it
        has no effect on the run.
        """
        return independent_copy(self._loop.sense()[0])

    def step(self, command: ArrayLike | None = None) -> None:
        """Advance by one control period or, if the controller is not sampled, by one `engine.time_step`.

        As in `simulate`, the step that reaches the scenario's duration ends there, even if that cuts it short.

        Args:
            command: One number for each of `state.joints`, in place of the controller's own for this step. For a
                torque drive, or with no controller, it is a torque in N·m or a force in N. For a prescribed drive it
                is the position, in rad or m, at the end of the step, for a velocity drive the speed then, and for a
                servo the position to hold. The joints' limits apply. With None the scenario's controller acts, and an
                external one repeats its last command.

        Raises:
            InputError: The command has the wrong length or is not finite; nothing has then changed. Or the run has
                been stopped by an earlier error, or closed.
            SimulationError: The run diverged, or a controller or element failed. Its `partial` holds the run so far.
        """
        if self._why_stopped:
            raise InputError(f"step: {self._why_stopped}")
        pushes = self._pushes
        checked = self._take_in(command) if command is not None or pushes else None
        self._steps += 1
        loop = self._loop
        try:
            loop.step(checked if self._held_command is None else self._held_command, pushes)
            if not loop.backend.is_bounded():
                loop.recorder.flush()
        except BaseException as error:
            self._stop(error)
            raise

    def _take_in(self, command: ArrayLike | None) -> Array | None:
        """Check and keep the inputs of the next step, and return the command.

        A remark says that the scenario alone no longer gives the run.
        """
        loop = self._loop
        checked = None
        if command is not None:
            joints = loop.plant.joints
            try:
                checked = finite_vector("command", command, len(joints)).copy()
            except InputError as error:
                raise InputError(f"{error}, one for each of the joints {list(joints)}") from None
            if self._held_command is None:
                loop.log.add_remark("the first command was given by hand", loop.time)
            else:
                self._held_command = checked
        self._inputs[self._steps] = _Input(checked, self._take_pushes())
        return checked

    def _take_pushes(self) -> tuple[Push, ...]:
        """Return the pushes that wait for the next step, and forget them."""
        pushes, self._pushes = self._pushes, ()
        for push in pushes:
            self._loop.log.add_remark(f"link '{push.link}' was first pushed", self.time)
        return pushes

    def _stop(self, error: BaseException) -> None:
        """End a run that `error` has cut short, and give the error the run so far."""
        self._why_stopped = f"the run was stopped by {type(error).__name__}; {_START_AGAIN}"
        self._was_interrupted = not isinstance(error, LinkwrightError)
        if not isinstance(error, SimulationError | KeyboardInterrupt):
            return
        if isinstance(error, SimulationError):
            try:
                self._loop.recorder.flush()
            except SimulationError as divergence:  # which is then the cause of whatever failed after it
                divergence.partial = self._loop.trajectory()
                raise divergence from None
        else:
            self._loop.recorder.salvage()
        vars(error)["partial"] = self._loop.trajectory()

    def push(self, link: str, force: ArrayLike, xyz: ArrayLike | None = None) -> None:
        """Apply a force to a link throughout the next `step`, and no longer. Several pushes add up.

        Args:
            link: The name of the link.
            force: In newtons and world axes.
            xyz: Where it acts, in metres and in the link's frame. By default that is the link's centre of mass.

        Raises:
            InputError: There is no such link, or a vector is not three finite numbers.
        """
        robot = self.scenario.engine_robot
        centre = robot.links[robot.link_index(link)].com
        point = centre if xyz is None else finite_vector("xyz", xyz, 3)
        self._pushes += (Push(link, tuple(finite_vector("force", force, 3).tolist()), tuple(point.tolist())),)

    def trajectory(self) -> Trajectory:
        """The run from the start until now, sampled every `engine.record_every` steps. You can step on afterward."""
        self._loop.recorder.salvage()
        return self._loop.trajectory()

    def reset(self) -> None:
        """Return to the start, with a fresh controller and the same sensor noise. The robot file is not read again."""
        before = self._loop
        self._set_up(self._grid, self._backend)
        before.close()

    def snapshot(self) -> Snapshot:
        """The present moment, to return to with `restore`. Taking it does not change the run.

        Raises:
            InputError: Ctrl-C has stopped the run in the middle of a step, which cannot be repeated.
        """
        if self._was_interrupted:
            raise InputError(f"snapshot: the run was interrupted in the middle of a step; {_START_AGAIN}")
        signals = SignalLog()
        signals.replace_with(self._loop.signals)
        return Snapshot(
            self.time,
            self._steps,
            dict(self._inputs),
            self._pushes,
            _numbers_of(self._loop.recorder.state()),
            self._loop.log.events,
            signals,
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Return to a snapshot of this scenario, exactly: the same steps then give the same arrays again.

        PyBullet cannot save its contacts faithfully, so the run is repeated from the start with the same commands and
        pushes. That takes as long as those steps did, and calls the scenario's controller again.

        Raises:
            InputError: The repeat ended in another state. The snapshot is then from another scenario or machine, or the
                controller does not repeat itself. The simulator is left as it was.
        """
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"restore: got {snapshot!r:.80}; give what `snapshot` returned")
        twin = Simulator.__new__(Simulator)
        twin._set_up(self._grid, self._backend)
        with suppress(SimulationError, InputError):  # the states then differ, unless the original failed there too
            for number in range(snapshot._steps):
                command, twin._pushes = snapshot._inputs.get(number, _NO_INPUT)
                twin.step(command)
        numbers = _numbers_of(twin._loop.recorder.state())
        if twin.time != snapshot.time or not np.array_equal(numbers, snapshot._numbers):
            twin.close()
            raise InputError(
                f"restore: repeating the run to t = {snapshot.time:g} s did not reach the snapshot's state; use a "
                "snapshot of this scenario from this machine, and a controller that repeats itself, with seeded random "
                "numbers and no state outside its instance"
            )
        twin._pushes = snapshot._pushes
        twin._loop.log.add_all(snapshot._events)  # with the remarks and signals that the caller added between steps
        twin._loop.signals.replace_with(snapshot._signals)
        self.close()
        vars(self).update(vars(twin))

    def close(self) -> None:
        """Release the engine's world. `state` and `trajectory` still work, and `reset` or `restore` opens a new one."""
        self._why_stopped = f"the simulator is closed; {_START_AGAIN}"
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run_until(self, time: float) -> None:
        """Let the scenario's controller act up to `time`, without the cost of a call for each step.

        Pushes are held for all that time. This is for Linkwright's own subclasses, which take no snapshots.
        """
        try:
            self._loop.run_until(time, self._take_pushes())
            self._loop.recorder.flush()
        except BaseException as error:
            self._stop(error)
            raise


def _numbers_of(state: RobotState) -> Array:
    root = state.root
    return np.r_[root.xyz, root.rotation.ravel(), root.velocity, root.angular_velocity, state.positions, state.speeds]
