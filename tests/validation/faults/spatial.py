"""Faults for the claims about the robots that move in three dimensions. `../planting.py` says how to write one."""

from validation.faults.swimmers import ENGINE_DRAG
from validation.planting import (
    ENGINE_MASSES,
    Fault,
    heavier,
    off_centre,
    stretched,
    wrong_order,
)

FAULTS = {
    "falling-cat": [
        Fault("the halves are 3 % too thick in both solvers", {"parameters.radius": 0.0515}),
        Fault("the engines' halves are half as thick again", {"engine.parameters.radius": 0.075}),
        wrong_order(off_centre, error=30),
    ],
    "satellite": [
        Fault("the bus is 3 % too heavy in both solvers", {"parameters.bus_mass": 103}),
        ENGINE_MASSES,
        wrong_order(heavier, error=100),
    ],
    "helical-swimmer": [
        Fault("the drag across the tail is 3 % too large in both solvers", {"parameters.across": 2.06}),
        ENGINE_DRAG,
        wrong_order(stretched, error=30),
    ],
}
