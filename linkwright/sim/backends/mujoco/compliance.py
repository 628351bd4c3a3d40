"""The links whose `<contact>` has a stiffness or damping: a spring and a damper at each point, as in PyBullet."""

import numpy as np
from numpy.typing import NDArray

from linkwright.sim.backends.mujoco.contacts import SurfaceTable
from linkwright.sim.backends.mujoco.model import CompiledModel

_RIGID_DAMPING = 0.1  # what PyBullet adds for a side that has no spring, in the engine's units


class ContactSprings:
    """The springs of one run. Those of two sides act in series, and their dampings add up."""

    def __init__(self, model: CompiledModel, surfaces: SurfaceTable) -> None:
        self._model = model
        springs = [surface.spring or (np.inf, _RIGID_DAMPING * model.units.mass) for surface in surfaces.all]
        stiffnesses, self._dampings = np.reshape(springs, (-1, 2)).T / model.units.mass
        self._compliances = 1 / np.maximum(stiffnesses, 1e-100)
        self.exist = bool(self._compliances.any())

    def soften(self, rows: NDArray[np.int_], surfaces: NDArray[np.int_]) -> NDArray[np.bool_]:
        """Make springs of the normal `rows` of contacts between pairs of `surfaces`, and return which have one.

        The force is that at the end of the step, so that any stiffness is stable.
        """
        d, time_step = self._model.d, self._model.time_step
        compliances = self._compliances[surfaces].sum(axis=1)
        is_soft = compliances > 0
        rows, stiffnesses = rows[is_soft], 1 / compliances[is_soft]
        resistances = self._dampings[surfaces[is_soft]].sum(axis=1) + time_step * stiffnesses
        gaps = d.efc_pos[rows] - d.efc_margin[rows]
        closing = np.where(gaps > 0, gaps / time_step, stiffnesses * gaps / resistances)
        d.efc_aref[rows] = -(d.efc_vel[rows] + closing) / time_step
        d.efc_R[rows], d.efc_D[rows] = 1 / (time_step * resistances), time_step * resistances
        return is_soft
