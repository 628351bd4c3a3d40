"""Faults for the claims about the ornithopters. `../planting.py` says how to write one."""

from validation.planting import ENGINE_MASSES, Fault, heavier, mutation, wrong_order

from linkwright.controllers.staged_plan import StagePlanner

DENSE_AIR = Fault("the air is 5 % too dense in both solvers", {"parameters.density": 1.29})
LONG_WINGS = Fault("the links are 3 % too long in both solvers", {"parameters.length": 1.03})
FAULTS = {
    "ornithopter": [
        Fault("the engines' wings are 20 % longer than the controller's", {"engine.parameters.length": 1.2}),
        Fault(
            "the planner aims 5 % too far",
            patch=mutation(StagePlanner.__init__, "_straight_lines(ends,", "_straight_lines(1.05 * ends,"),
        ),
    ],
    "ornithopter-smooth": [ENGINE_MASSES, wrong_order(heavier, error=0.1), LONG_WINGS],
    "ornithopter-free": [ENGINE_MASSES, DENSE_AIR, wrong_order(heavier)],
    "ornithopter-light": [
        ENGINE_MASSES,
        Fault("the body is 10 % too heavy in both solvers", {"parameters.body_mass": 0.0132}),
        wrong_order(heavier),
    ],
}
