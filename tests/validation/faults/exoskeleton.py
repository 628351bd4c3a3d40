"""Faults for the claims about the exoskeleton's leg. `../planting.py` says how to write one."""

from validation.planting import ENGINE_MASSES, Fault, mutation

from linkwright.analysis import energy
from linkwright.controllers.servos import ComputedTorque

FAULTS = {
    "exoskeleton-leg": [
        ENGINE_MASSES,
        Fault(
            "the body is 2 % too heavy, and 5 mm ahead of the hip", {"links.body": {"mass": 64.3, "com": [0.005, 0, 0]}}
        ),
        Fault(
            "the potential energy has the wrong sign", patch=mutation(energy.potential_energy, "total -=", "total +=")
        ),
        Fault("the ankle's drive is too weak for the stride", {"joints.ankle_pitch.effort": 110}),
    ],
    "exoskeleton-leg-servo": [
        ENGINE_MASSES,
        Fault("the servo's damping is halved", patch=mutation(ComputedTorque.begin, "kd * speed", "kd / 2 * speed")),
    ],
    "exoskeleton-leg-free": [
        Fault("the engines' body is 3 cm ahead of the hip", {"engine.links.body.com": [0.03, 0, 0]}),
    ],
}
