"""Faults for the claims about the swimmers. `../planting.py` says how to write one."""

from validation.planting import Fault, mutation, stretched, wrong_order

from linkwright.controllers.backbones import Backbone

ENGINE_DRAG = Fault("the engines' drag across a link is 3 % too large", {"engine.parameters.across": 2.06})

FAULTS = {
    "purcell-swimmer": [
        ENGINE_DRAG,
        Fault("the drag across a link is 3 % too large in both solvers", {"parameters.across": 2.06}),
        wrong_order(stretched),
        Fault("the theory keeps the inertia that it is told to leave out", {"theory.inertia": True}),
    ],
    "n-link-swimmer": [ENGINE_DRAG, wrong_order(stretched)],
    "serpenoid-swimmer": [
        Fault(
            "the backbone is measured from the middle of the first link to that of the last, and not from end to end",
            patch=mutation(Backbone.names_and_patterns, "/ lengths.sum()", "/ lengths[1:].sum()"),
        ),
        ENGINE_DRAG,
        wrong_order(stretched),
    ],
}
