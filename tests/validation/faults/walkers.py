"""Faults for the claims about the inchworm and the hexapod. `../planting.py` says how to write one."""

from validation.planting import Fault, mutation

from linkwright.theory.walking import walker

NO_ROLLING = Fault(
    "the theory takes friction at a foot's centre, so that the foot does not roll",
    patch=mutation(walker._functions_of, "xyz - radius * body.rotation.T @ UP", "xyz"),
)

FAULTS = {
    "inchworm": [Fault("the engines' links are 10 % too long", {"engine.parameters.length": 0.11}), NO_ROLLING],
    "hexapod": [Fault("the engines' legs reach 20 % too far", {"engine.parameters.reach": 0.12}), NO_ROLLING],
}
