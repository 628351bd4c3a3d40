"""Faults for the claims about the snake of many links. `../planting.py` says how to write one."""

from validation.planting import (
    Fault,
)

from linkwright.theory import full

LAG = Fault("the joints lag by 5 % too much", {"controller.lag": 1.1})

FAULTS = {
    "n-link-snake": [
        LAG,
        Fault(
            "the theory does not notice constraints that it cannot meet",
            patch=lambda monkeypatch: monkeypatch.setattr(full, "_VIOLATION_TOLERANCE", 2e6),
        ),
    ],
    "n-link-snake-scales": [
        Fault("the engine takes the backward friction for forward too", {"engine.parameters.forward": 0.3})
    ],
    "n-link-snake-waypoints": [LAG],
}
