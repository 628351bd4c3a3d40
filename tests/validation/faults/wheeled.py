"""Faults for the claims about the robots on rolling wheels. `../planting.py` says how to write one."""

from validation.planting import (
    ENGINE_MASSES,
    GRAVITY,
    Fault,
    heavier,
    mutation,
    stretched,
    wrong_order,
)

from linkwright.elements import Rolling

RADIUS = Fault(
    "the theory's wheels roll on a radius that is 1 % too large",
    patch=mutation(
        Rolling.constraint_rows,
        "ca.dot(ahead, velocity)",
        "ca.dot(ahead, body.velocity_at(self.xyz + 1.01 * to_contact))",
    ),
)

FAULTS = {
    "differential-drive": [RADIUS, wrong_order(heavier)],
    "car-with-trailer": [RADIUS, wrong_order(stretched, error=0.3)],
    "balancer": [RADIUS, wrong_order(heavier)],
    "rolling-disc": [ENGINE_MASSES, wrong_order(heavier), GRAVITY],
    "bicycle": [ENGINE_MASSES, wrong_order(heavier), GRAVITY],
}
