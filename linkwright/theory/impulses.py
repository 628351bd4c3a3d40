"""The impulses that wheels take where a gait's speed jumps.

A real wheel would skid there. A long engine step hides that skid, so the theory has to announce it.
"""

from functools import lru_cache

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.mechanics.layout import SPEED
from linkwright.mechanics.model import Model, joint_dofs
from linkwright.mechanics.motion import impact_map


@lru_cache(maxsize=32)
def _jump_function(model: Model) -> ca.Function:
    """Return the function from `model.inputs` to whether a prescribed joint is not at the signal's speed."""
    dofs = joint_dofs(model.prescribed)
    new_speeds = model.signal[[model.driven.index(joint) for joint in model.prescribed], SPEED]
    jumps = ca.fabs(new_speeds - model.state.velocity[dofs]) > 1e-6 * model.scales[dofs]
    return compile_function("jumps", model.inputs, [ca.mmax(jumps)])


@lru_cache(maxsize=32)
def _skid_function(model: Model) -> ca.Function:
    """Return the function from `model.inputs` to whether each axle takes an impulse as the joints reach that speed."""
    impulses = impact_map(model, model.state).multipliers[model.axle_rows]
    return compile_function("skids", model.inputs, [ca.fabs(impulses) > 1e-9 * model.total_mass * model.size])


def skidding_impulses(model: Model, states: Array, signals: Array, values: Array) -> NDArray[np.bool_]:
    """Return whether each of `model.axle_rows` takes an impulse, for rows of the model's inputs."""
    (jumps,) = evaluate(_jump_function(model), states, signals, values)
    if not jumps.any():
        return np.zeros((len(jumps), len(model.axle_rows)), dtype=bool)
    (skids,) = evaluate(_skid_function(model), states, signals, values)
    return (jumps * skids)[..., 0] > 0
