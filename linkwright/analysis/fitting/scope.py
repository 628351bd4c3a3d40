"""Which robots a fit of planar poses can describe, and in which variables it learns a connection."""

import numpy as np

from linkwright.analysis.fitting.measurement import Measurement
from linkwright.analysis.fitting.wheeled import rolling_reduction
from linkwright.analysis.quadrature import running_integral
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.formatting import percent
from linkwright.elements import Support
from linkwright.scenario import Scenario
from linkwright.theory import reduce
from linkwright.theory.reducibility import mode_variables
from linkwright.theory.reduction import trails_connection, variables_of

_TILT = 0.02  # rad. It changes the planar motion by about its square.
_TILT_SAMPLES = 400
_OUTSIDE_MODES = 0.05  # the share of the joints' motion, beyond their noise, that the modes may leave unexplained


def require_level_root(scenario: Scenario, data: Measurement, has_parameters: bool) -> None:
    """Refuse a floating or swimming robot that the measured motion of its joints would pitch or roll.

    The theory of a swimmer without inertia can follow one unbroken recording all the same, from the scenario's tilt.
    """
    if not scenario.free_base or any(isinstance(tag, Support) for tag in scenario.plant.active_elements):
        return
    try:
        reduction = reduce(scenario)
        if reduction.group == "SE(2)" or (has_parameters and not reduction.inertia and len(data.stretches) == 1):
            return
        start = scenario.start.root
        tilts = []
        for stretch in data.stretches:
            times = np.linspace(0, stretch.times[stretch.cycles[0]][-1], _TILT_SAMPLES)
            motion = (variables_of(reduction).from_joints(stretch.shape_spline.curve(times, order)) for order in (0, 1))
            spin = reduction.velocity(*motion)[:, 3:] @ start.rotation.T
            if reduction.inertia:
                spin += start.angular_velocity
            tilts.append(np.linalg.norm(running_integral(spin[:, :2], times), axis=1).max())
    except TheoryError:
        return
    if max(tilts) > _TILT:
        raise TheoryError(
            f"{scenario.name}: its root pitches or rolls, by about {max(tilts):.2g} rad in a cycle, and fit knows only "
            "the planar pose x, y and theta; compare runs with a sweep, or give a spatial connection to Connection"
        )


def learned_variables(scenario: Scenario, data: Measurement) -> tuple[tuple[str, ...], Array]:
    """Return the names of the entries of r, and the matrix that takes a row of the independent joints to r."""
    joints = scenario.robot.independent
    unit = np.eye(len(joints))
    reduction = rolling_reduction(scenario)
    if reduction and not reduction.joints:
        raise InputError(f"{scenario.name}: rolling decides every joint, so it has no connection; name a parameter")
    if reduction and trails_connection(reduction):
        raise InputError(
            f"{scenario.name}: its connection also depends on {', '.join(reduction.trailing)}, which cannot be moved "
            "freely, so it cannot be learned; name a parameter to fit"
        )
    modes = mode_variables(scenario)
    if reduction or not modes:
        names = reduction.joints if reduction else joints
        return names, unit[:, [joints.index(name) for name in names]]

    to_shape: Array = np.linalg.pinv(modes.to_joints).astype(float)
    shapes = np.vstack([stretch.shape_spline.curve(stretch.times) for stretch in data.stretches])
    outside = np.linalg.norm(shapes - shapes @ to_shape @ modes.to_joints) / np.sqrt(len(shapes))
    motion = np.linalg.norm(shapes.std(axis=0))
    if outside > _OUTSIDE_MODES * motion + np.linalg.norm(data.shape_noise):
        raise InputError(
            f"{scenario.name}: controller.modes: the joints in {data.name} miss those modes by "
            f"{percent(outside / motion)} of their motion; correct the modes, or remove them to learn in the joints"
        )
    return modes.names, to_shape
