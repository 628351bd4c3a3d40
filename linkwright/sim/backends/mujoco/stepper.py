"""Takes MuJoCo's steps: natively where that obeys the rigid laws, and otherwise again as corrected steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.sim.backends.interface import DIVERGED_SPEED
from linkwright.sim.backends.mujoco.contacts import Listing, NativeContacts, SurfaceTable
from linkwright.sim.backends.mujoco.corrected_step import CorrectedSteps, Memory
from linkwright.sim.backends.mujoco.drives import ARMATURE, Drives
from linkwright.sim.backends.mujoco.limbs import steps_natively
from linkwright.sim.backends.mujoco.model import CompiledModel

_OVERSHOOT = 1e-7  # rad, or robot sizes; a native step may end this far past a limit
_SOLVER_ERROR = 1e-9  # of the typical acceleration; MuJoCo's default, some 2e-5, leaves forces off by per cents
_NO_MEMORY = Memory()
_OUT_OF_MEMORY = [mujoco.mjtWarning.mjWARN_CONTACTFULL.value, mujoco.mjtWarning.mjWARN_CNSTRFULL.value]


class StepResults(NamedTuple):
    """Consecutive steps, with one row each, in MuJoCo's units."""

    states: Array
    """The rows of `CompiledModel` in which they ended."""
    efforts: Array
    listing: Listing | None = None
    """The contacts of native steps."""
    contacts: Array | None = None
    """The raw table of those of a corrected step."""
    sensors: Array | None = None
    """MuJoCo's sensor data of a corrected step, for the forces in its loops."""
    converged: bool = True


def _ignore(message: str) -> None:
    """Take one of MuJoCo's warnings. Its counters show them too."""


class _Quiet:
    """Within it, MuJoCo prints no warnings and writes no log file, and its errors become ours."""

    def __enter__(self) -> None:
        self._handler = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(_ignore)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._handler is not _ignore:  # which another thread has set, and will take away
            mujoco.set_mju_user_warning(self._handler)
        if isinstance(error, mujoco.FatalError):
            raise SimulationError(f"MuJoCo failed: {' '.join(str(error).split())}") from None


class CheckedStepper:
    """Advances a model. The result of a step does not depend on whether it is taken alone or with others."""

    def __init__(self, model: CompiledModel, surfaces: SurfaceTable, drives: Drives) -> None:
        self._model = model
        self._drives = drives
        self.native_contacts = NativeContacts(model, surfaces)
        self._corrected = CorrectedSteps(model, surfaces)
        self._is_ever_native = steps_natively(model.scenario)
        self._rollout = Rollout(nthread=0)
        m, d = model.m, model.d
        self._warnings, self._warm_start, self._sensors = d.warning.number, d.qacc_warmstart, d.sensordata
        self._rollout_sensors = np.empty((1, 0, 0))
        self.memory = _NO_MEMORY
        self._was_saturated = False
        self.speed_bound = DIVERGED_SPEED / max(1.0, model.units.length)
        """A speed that is below this in MuJoCo's units is below `DIVERGED_SPEED` in SI units."""

        has_shapes = not (surfaces.is_support[:-1].all() and model.scenario.environment.is_plane)
        self._must_foresee = model.scenario.free_base and has_shapes
        """Whether the root could move further in a step than MuJoCo looks for contacts."""
        self._bounds: tuple[float, Array, Array] | None = None
        # MuJoCo divides its solver's cost by the trace of the mass matrix, which the armatures have swollen.
        trace = model.inertias.sum() + ARMATURE * model.inertias[drives.held_dofs].sum()
        m.opt.tolerance = model.mass * (_SOLVER_ERROR * model.acceleration) ** 2 / (trace or 1.0)

    @property
    def tries_natively(self) -> bool:
        """Whether the next step is first taken natively."""
        return self._is_ever_native and not (self.memory.keep_correcting or self._was_saturated)

    @contextmanager
    def undone(self, row: Array) -> Iterator[None]:
        """Take back the steps within, which begin at this `row`."""
        memory, was_saturated, warm_start = self.memory, self._was_saturated, self._warm_start.copy()
        yield
        self._model.restore(row)
        self.memory, self._was_saturated, self._warm_start[:] = memory, was_saturated, warm_start

    def restart(self) -> None:
        """Forget all earlier steps. A robot starts exactly on the ground, where its contacts have yet to close."""
        self.memory, self._was_saturated = Memory(keep_correcting=bool(self._model.m.ngeom)), False
        self._warm_start.fill(0.0)

    def native_steps(self, row: Array, commands: Array) -> StepResults:
        """Step natively from the present `row`, and return the steps before the first that has to be corrected.

        If there is one, the model is left at its start, and `correct` must come next.
        """
        model, count = self._model, len(commands)
        if count > self._rollout_sensors.shape[1]:
            self._rollout_sensors = np.empty((1, count, len(self._sensors)))
        states, sensors = np.empty((1, count + 1, len(row))), self._rollout_sensors[:, :count]
        states[0, 0], states[0, 0, 0] = row, 0.0
        with _Quiet():
            self._rollout.rollout(
                [model.m],
                [model.d],
                states[:, 0],
                commands[None],
                skip_checks=True,
                nstep=count,
                initial_warmstart=self._warm_start[None].copy(),
                state=states[:, 1:],
                sensordata=sensors,
            )
        return self._lawful_steps(states[0], commands, sensors[0], None)

    def step(self, row: Array, command: Array, applied: Array | None) -> StepResults:
        """Take one step from the present `row`, under the forces that have been applied, with these on the joints."""
        if self.tries_natively:
            model = self._model
            self._drives.send(command)
            with _Quiet():
                mujoco.mj_step(model.m, model.d)
            rows = np.concatenate([row[None], model.row()])
            result = self._lawful_steps(rows, command[None], self._sensors[None], applied)
            if len(result.states):
                return result
        return self.correct(row, command, applied)

    def _state_bounds(self) -> tuple[Array, Array]:
        """Return the least and the greatest row between which a native step may begin and end."""
        model = self._model
        if not self._bounds or self._bounds[0] != model.time_step:
            m = model.m
            highest = np.full(model.qvel_columns.stop, np.inf)
            highest[model.qvel_columns] = self.speed_bound
            highest[model.speed_columns] = np.minimum(self._drives.speed_limits, self.speed_bound)
            if self._must_foresee:
                highest[model.qvel_columns][:3] = model.reach / model.time_step
            lowest = -highest
            joints = m.dof_jntid[model.joint_dofs]
            overshoots = _OVERSHOOT * np.where(m.jnt_type[joints] == mujoco.mjtJoint.mjJNT_SLIDE.value, model.size, 1.0)
            lowest[model.position_columns] = np.where(
                m.jnt_limited[joints], m.jnt_range[joints, 0] - overshoots, -np.inf
            )
            highest[model.position_columns] = np.where(
                m.jnt_limited[joints], m.jnt_range[joints, 1] + overshoots, np.inf
            )
            self._bounds = model.time_step, lowest, highest
        return self._bounds[1:]

    def _lawful_steps(self, rows: Array, commands: Array, sensors: Array, applied: Array | None) -> StepResults:
        """Return the native steps up to the first that broke a law, and go back to the start of that one.

        The `rows` are the states before each step and after the last.
        """
        model, drives, count = self._model, self._drives, len(commands)
        before, after = rows[:-1], rows[1:]
        model.moved()
        if any(self._warnings.tolist()):  # a rollout then repeats its last state, time included
            self._warnings.fill(0)
            count = int(after[:, 0].argmax())
        lowest, highest = self._state_bounds()
        is_within = (lowest < rows) & (rows < highest)
        if not is_within.all():
            count = min(count, max(0, int(is_within.all(axis=1).argmin()) - 1))
        if count:
            count = self.native_contacts.first_broken(sensors[:count])
        speeds = before[:count, model.speed_columns]
        efforts = drives.efforts(commands[:count], speeds, after[:count, model.speed_columns], sensors[:count], applied)
        if (saturated := drives.saturated(efforts, speeds)) is not None:
            count = int(saturated.any(axis=1).argmax())
        if count:
            self.memory = _NO_MEMORY
        if count < len(after):
            model.restore(before[count])
            self._warm_start.fill(0.0)  # a rollout does not keep those of its steps
        return StepResults(after[:count], efforts[:count], self.native_contacts.listing(sensors[:count]))

    def correct(self, row: Array, command: Array, applied: Array | None) -> StepResults:
        """Take one corrected step from the present `row`, with the drives' bounds if it needs them."""
        model, drives = self._model, self._drives
        speeds = row[None, model.speed_columns]
        if (too_fast := drives.too_fast(command, speeds[0])) is not None:
            command = np.where(too_fast, 0.0, command)
        drives.send(command)

        def efforts() -> Array:
            return drives.efforts(
                command[None], speeds, model.qvel[None, model.joint_dofs], self._sensors[None], applied
            )

        with _Quiet():
            if not self._was_saturated:
                correction, found = self._corrected.take(self.memory, None), efforts()
            if self._was_saturated or drives.saturated(found, speeds) is not None:
                model.restore(row)
                with drives.released(command) as bounds:
                    correction = self._corrected.take(self.memory, bounds)
                    found = drives.within(efforts(), bounds)
                self._was_saturated = drives.saturated(found, speeds) is not None
        model.moved()
        if self._warnings[_OUT_OF_MEMORY].any():
            raise SimulationError("MuJoCo has no room for so many contacts; use fewer objects or a coarser terrain")
        if self._warnings[mujoco.mjtWarning.mjWARN_BADCTRL.value]:  # MuJoCo has dropped a command above 1e10
            model.qvel[model.joint_dofs][np.abs(command).argmax()] = np.nan
        self._warnings.fill(0)
        self.memory = correction.memory
        return StepResults(model.row(), found, None, correction.contacts, self._sensors.copy(), correction.converged)
