"""Faults for the claims about whole-body control. `../planting.py` says how to write one."""

from validation.planting import Fault

NOSE_HEAVY = Fault(
    "the engines' torso has its centre of mass 0.2 m too far ahead", {"engine.links.torso.com": [0.2, 0.1, 0]}
)
HEAVY_HAND = Fault(
    "the engines' hand holds 100 kg that the controller does not know of", {"engine.links.right_7.mass": 100}
)

FAULTS = {
    "simian-reach": [NOSE_HEAVY],
    "simian-carry": [Fault("the equilibrium term is dropped", {"controller.equilibrium": False})],
    "simian-walk": [NOSE_HEAVY],
    "simian-stairs": [NOSE_HEAVY],
    "simian-rough": [NOSE_HEAVY],
    "surrogate-reach": [HEAVY_HAND],
    "surrogate-drive": [HEAVY_HAND],
}
