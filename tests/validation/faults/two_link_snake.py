"""Faults for the claims about the two-link snake. `../planting.py` says how to write one."""

from validation.planting import (
    ENGINE_CENTRES,
    ENGINE_MASSES,
    SHAPE_TERMS,
    Fault,
    heavier,
    mutation,
    off_centre,
    stretched,
    wrong_order,
)

from linkwright.analysis.checking.verdict import verdict_for_event
from linkwright.analysis.equations.layout import Layout
from linkwright.theory.reduction import Reduction
from linkwright.trajectory.events import EventLog

WHEELS_SLIDE = Fault("the engines' wheels have no grip", {"engine.parameters.friction": 0})
LENGTH = Fault("link 1 is 2 % too long in both solvers", {"parameters.length1": 1.02 * 0.162})
CONNECTION_IGNORED = Fault(
    "the class of locomotion ignores the connection", patch=mutation(Reduction.kind, "> 1e-9", "> 1e9")
)
SIGN_LOST = Fault(
    "a sum is printed with its signs turned, and the product keeps its own",
    patch=mutation(Layout._factors, "number * (-1) ** exponent", "number"),
)
SOLVERS = [ENGINE_MASSES, wrong_order(heavier)]

FAULTS = {
    "two-link-snake": [SIGN_LOST, *SOLVERS, LENGTH, SHAPE_TERMS, CONNECTION_IGNORED, WHEELS_SLIDE],
    "two-link-snake-exchanged": [
        *SOLVERS,
        Fault("the scenario's parameters do not reach the robot file", {"parameters": None}),
    ],
    "two-link-snake-identical": [ENGINE_CENTRES, wrong_order(off_centre), LENGTH],
    "two-link-snake-two-rate": [
        LENGTH,
        ENGINE_MASSES,
        Fault(
            "the check blames the solvers for an event that the theory leaves out",
            patch=mutation(verdict_for_event, 'Verdict("inconclusive", reason)', 'Verdict("disagree", reason)'),
        ),
        Fault(
            "a slip is reported as a lift",
            patch=mutation(EventLog.add_where, "self.add(kind,", 'self.add(kind.replace("slip", "lift"),'),
        ),
    ],
    "two-link-snake-smooth": [*SOLVERS, SHAPE_TERMS, CONNECTION_IGNORED],
    "two-link-snake-torque": [ENGINE_MASSES, wrong_order(stretched, error=100), SHAPE_TERMS, CONNECTION_IGNORED],
}
