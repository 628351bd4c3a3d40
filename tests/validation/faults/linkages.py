"""Faults for the claims about the Sarrus linkage and the four-bars. `../planting.py` says how to write one."""

from dataclasses import replace
from math import radians

from validation.planting import (
    ENGINE_MASSES,
    GRAVITY,
    Fault,
    heavier,
    in_both_solvers,
    in_the_engines,
    mutation,
    wrong_order,
)

from linkwright.analysis.linkage import Linkage
from linkwright.elements import Loop
from linkwright.sim.backends.pybullet.loops import LoopConstraints


def _with_loops(robot, update):
    tags = [tag.model_copy(update=update(tag)) if isinstance(tag, Loop) else tag for tag in robot.tags]
    return replace(robot, tags=tuple(tags))


def _anchors_moved(robot, factor):
    return _with_loops(robot, lambda loop: {"xyz": (factor * loop.xyz[0], *loop.xyz[1:])})


def _without_hinges(robot, _):
    return _with_loops(robot, lambda _: {"axis": None, "to_axis": None})


START = Fault("qA is at −36° in both solvers", {"controller.offset": [radians(-36)]})
ANCHORS = Fault("the engines close each loop 3 % too far along its link", patch=in_the_engines(_anchors_moved))
BOTH_ANCHORS = Fault("both solvers close each loop 3 % too far along its link", patch=in_both_solvers(_anchors_moved))
OPEN_LOOPS = Fault(
    "PyBullet's loops can carry no force", patch=mutation(LoopConstraints.attach, "1e6 * UNLIMITED", "0")
)
BALL_JOINT = Fault("the loop's hinge is read as a ball joint", patch=in_both_solvers(_without_hinges))
LOST_LOOP = Fault(
    "the last loop is not read", patch=in_both_solvers(lambda robot, _: replace(robot, tags=robot.tags[:-1]))
)

FAULTS = {
    "sarrus-linkage": [ANCHORS, OPEN_LOOPS, START, BOTH_ANCHORS, BALL_JOINT],
    "sarrus-planar": [ANCHORS, wrong_order(_anchors_moved, 1, 0.03), START, BOTH_ANCHORS, LOST_LOOP],
    "four-bar": [ENGINE_MASSES, wrong_order(heavier, error=30)],
    "double-four-bar": [
        ENGINE_MASSES,
        GRAVITY,
        Fault(
            "singular poses half a turn apart are taken for the same",
            patch=mutation(
                Linkage._wrap_near,
                "2 * np.pi * np.round((pose - reference) / (2 * np.pi))",
                "np.pi * np.round((pose - reference) / np.pi)",
            ),
        ),
    ],
}
