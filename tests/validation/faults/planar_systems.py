"""Faults for the claims about the classic planar systems. `../planting.py` says how to write one."""

from validation.planting import ENGINE_CENTRES, Fault, off_centre, wrong_order

FAULTS = {
    "pendulum": [
        ENGINE_CENTRES,
        wrong_order(off_centre),
        Fault("gravity is rounded to 9.8", {"world.gravity": [0, 0, -9.8]}),
    ],
}
