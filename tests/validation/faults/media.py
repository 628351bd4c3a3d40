"""Faults for the claims about the swimmers in an ideal fluid and in sand. `../planting.py` says how to write one."""

from validation.planting import Fault, heavier, mutation, wrong_order

from linkwright.elements import AddedMass

FAULTS = {
    "ideal-fluid-swimmer": [
        Fault(
            "the theory puts the added mass at the link's origin",
            patch=mutation(AddedMass.inertial_force, "body.velocity_at(self.xyz)", "body.velocity"),
        ),
        wrong_order(heavier, error=30),
    ],
    "sand-swimmer": [
        Fault(
            "creep is ten times too large in the engines, and 3 % in the theory",
            {"engine.parameters.creep": 0.2, "parameters.creep": 0.0206},
        )
    ],
}
