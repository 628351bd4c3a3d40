"""Faults for the claims about the Twistcar and the elastic swimmer. `../planting.py` says how to write one."""

from validation.planting import ENGINE_MASSES, Fault, heavier, stretched, wrong_order

FAULTS = {
    "twistcar": [
        ENGINE_MASSES,
        Fault("the rolling damping is 3 % too large in both solvers", {"parameters.rolling_damping": 1.545}),
        wrong_order(heavier),
    ],
    "elastic-swimmer": [
        Fault(
            "the drag across a link is 3 % too large in the theory",
            {"parameters.across": 2.06, "engine.parameters.across": 2.0},
        ),
        wrong_order(stretched),
    ],
}
