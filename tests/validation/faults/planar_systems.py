"""Faults for the claims about the classic planar systems. `../planting.py` says how to write one."""

from validation.planting import (
    ENGINE_CENTRES,
    ENGINE_LENGTHS,
    ENGINE_MASSES,
    GRAVITY,
    MISCOUNTED_AXLES,
    Fault,
    heavier,
    mutation,
    off_centre,
    stretched,
    wrong_order,
)

from linkwright.theory.inertial import InertialReduction
from linkwright.theory.reduction import Reduction

CONNECTION = Fault(
    "the reduction's connection has the wrong sign",
    patch=mutation(InertialReduction.solve_reconstruction, "return inverse @", "return -inverse @"),
)

FAULTS = {
    "three-link-snake": [ENGINE_LENGTHS, wrong_order(stretched), CONNECTION, MISCOUNTED_AXLES],
    "floating-snake": [ENGINE_MASSES, wrong_order(off_centre, error=3), CONNECTION, MISCOUNTED_AXLES],
    "chaplygin-sleigh": [
        ENGINE_MASSES,
        wrong_order(heavier),
        Fault(
            "the momentum equation lacks a term of the moving frame",
            patch=mutation(InertialReduction._coadjoint, ".tolist():", ".tolist()[:-1]:"),
        ),
        Fault(
            "the class of locomotion takes a connection of zero for one",
            patch=mutation(Reduction.kind, '"mixed" if has_connection', '"mixed" if not has_connection'),
        ),
    ],
    "snakeboard": [
        ENGINE_MASSES,
        wrong_order(heavier),
        CONNECTION,
        Fault("the class of locomotion ignores the connection", patch=mutation(Reduction.kind, "> 1e-9", "> 1e9")),
    ],
    "pendulum": [ENGINE_CENTRES, wrong_order(off_centre), GRAVITY],
}
