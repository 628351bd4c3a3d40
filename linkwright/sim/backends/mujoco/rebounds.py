"""Restitution in a corrected step, by Newton's law at all the contacts of an impact together (Moreau's rule)."""

import numpy as np

from linkwright.sim.backends.mujoco.contacts import SurfaceTable
from linkwright.sim.backends.mujoco.friction import ContactFriction
from linkwright.sim.backends.mujoco.model import CompiledModel

_LEAST_BOUNCE = 4.0  # steps of free fall; a slower approach does not bounce
_MOST_SOLVES = 30
_WEAKENING = 0.95
_GAIN = 1e-6  # of the work of the rebound; an impact may create this much energy


class NewtonRebounds:
    """The rebounds of one run."""

    def __init__(self, model: CompiledModel, surfaces: SurfaceTable) -> None:
        self._model = model
        self._restitutions = np.array([each.restitution for each in surfaces.all], dtype=float)
        """NaN where none is given."""
        self.exist = bool((self._restitutions > 0).any())

    def apply(self, friction: ContactFriction) -> None:
        """Solve a step again with rebounds, if its contacts have just been solved for a plastic impact.

        A body turns round at the start of the step in which it would hit, at the speed that it would have on passing
        there again. With friction Newton's law can create energy, and the rebound is then weakened.
        """
        model = self._model
        m, d, time_step = model.m, model.d, model.time_step
        rows = friction.normal_rows
        given = self._restitutions[friction.surfaces]
        coefficients = np.where(np.isnan(given).all(axis=1), 0.0, np.nanprod(given, axis=1))
        approach = -d.efc_vel[rows]
        is_fast = approach > _LEAST_BOUNCE * np.linalg.norm(m.opt.gravity) * time_step
        bouncing = (coefficients > 0) & (friction.loads > 0)
        if not (bouncing & is_fast).any():
            return

        falls = np.isfinite(model.body_masses[m.geom_bodyid[friction.geoms]]).astype(float)
        pull = (falls[:, 0] - falls[:, 1]) * (friction.normals @ m.opt.gravity)  # which draws the two together
        gaps = (d.efc_pos[rows] - d.efc_margin[rows]).clip(min=0)
        half_step = pull * time_step / 2  # a speed is the mean over a step, and so half a step old
        squared = (coefficients * (approach + half_step)) ** 2 - (1 - coefficients**2) * 2 * pull * gaps
        rebounds = np.where(is_fast, np.sqrt(squared.clip(min=0)) - half_step, coefficients * approach)
        for _ in range(_MOST_SOLVES):
            d.efc_aref[rows[bouncing]] = (rebounds + approach)[bouncing] / time_step
            friction.solve(friction.loads)
            joining = (coefficients > 0) & (friction.loads > 0) & ~bouncing
            work = d.qfrc_constraint.dot(model.qvel + time_step * d.qacc / 2)
            if joining.any():
                bouncing |= joining
            elif work > _GAIN * friction.loads.dot(np.abs(rebounds)):
                rebounds = _WEAKENING * rebounds
            else:
                break
