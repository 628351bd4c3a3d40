"""Faults for the claims about the crawlers. `../planting.py` says how to write one."""

from validation.planting import Fault, mutation

from linkwright.sim.actuators import DriveElectronics

SLIPPERY = Fault("the engines' feet have a fifth of their backward grip", {"engine.parameters.backward": 0.2})

FAULTS = {
    "sarrus-crawler-motor": [
        Fault(
            "the engines' motor gives 20 % more torque than its line allows, and a tenth less back EMF",
            patch=mutation(
                DriveElectronics.before_step,
                "line.clip(efforts[column], speed)",
                "1.2 * line.clip(efforts[column], 0.9 * speed)",
            ),
        ),
        Fault("the feet grip 20 % too well", {"parameters.backward": 1.2}),
    ],
    "sarrus-crawler": [SLIPPERY],
    "sarrus-crawler-spring": [SLIPPERY],
}
