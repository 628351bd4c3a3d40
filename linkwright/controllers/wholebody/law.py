"""Walking and reaching, as a sequence of whole-body steps.

The steps move a kinematic model of the robot, whose joint positions are sent to the servos. Measurements correct only
the targets of a reach and, on uneven ground, the model's place before each step. So a robot that sags or tips does not
drag its own plan along.
"""

import math
from collections.abc import Sequence

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.state import State
from linkwright.controllers.wholebody.config import TIPPED, ContactConfig, WholeBodyConfig
from linkwright.controllers.wholebody.driving import WheeledBase
from linkwright.controllers.wholebody.motion import TaskSequence, WholeBodyMotion
from linkwright.controllers.wholebody.reaching import Reaching
from linkwright.controllers.wholebody.stance import Contact
from linkwright.controllers.wholebody.uneven_ground import UnevenGround
from linkwright.controllers.wholebody.walking import walk
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.robots.scale import typical_length

_MOST_TILT = math.radians(3)  # of the measured root against the model's
_MOST_SLIDE = 0.02  # of the robot's size
_SLIDE_INTERVAL = 0.1  # s; between two looks at the feet


class WholeBodyLaw:
    """One run of the whole-body controller. Each call takes the measured state and returns joint positions.

    `wheels` are the places, among the driven joints, of those of a differential drive.
    """

    def __init__(
        self, table: WholeBodyConfig, contacts: Sequence[ContactConfig], wheels: list[int], context: ControllerContext
    ) -> None:
        self.table = table
        """The controller's keys, which a live session can replace between calls."""
        self._context = context
        self._feet = [Contact(**dict(contact)) for contact in contacts]
        self._wheels = wheels
        self._motion: WholeBodyMotion | None = None
        self._ground: UnevenGround | None = None
        self._most_slide = _MOST_SLIDE * typical_length(context.plant.robot)
        self._next_look = 0.0 if context.plant.free_base and not wheels else math.inf  # wheels have a `slip` event
        """When to measure next whether the feet have slid, in s."""

    def __call__(self, state: State) -> Array:
        try:
            motion = self._motion or self._begin(state)
            motion.state, motion.table = state, self.table
            periods_left = (self._context.duration - state.time) / self._context.period
            is_last = 1e-6 < periods_left <= 1 + 1e-6
            self._watch_feet(motion, is_last)
            if self._ground:
                self._ground.follow_rolling()
            motion.step(next(self._tasks))
        except SimulationError as error:
            error.args = (f"at t = {state.time:.4g} s {error}",)
            raise
        planned_up, measured_up = (
            motion.normal @ rotation for rotation in (motion.body.rotation, state.posture.root.rotation)
        )
        if motion.has_found_feet and math.dist(planned_up, measured_up) > _MOST_TILT:
            state.report(TIPPED)
            self._next_look = math.inf
        if is_last and motion.unfinished and (progress := motion.unfinished()):
            state.report(f"{progress} when the duration was over,")
        return motion.body.joints.copy()

    def _watch_feet(self, motion: WholeBodyMotion, is_last: bool) -> None:
        """Remark, once, if the robot has slid from where it is planned to stand."""
        time = motion.state.time
        is_due = time >= self._next_look or (is_last and math.isfinite(self._next_look))
        if is_due and motion.has_found_feet:
            self._next_look = time + _SLIDE_INTERVAL
            if motion.slide() > self._most_slide:
                motion.state.report(f"the feet slid more than {self._most_slide:.2g} m from where they were planned")
                self._next_look = math.inf

    def _begin(self, state: State) -> WholeBodyMotion:
        """Build the model from the first measured state."""
        self._motion = motion = WholeBodyMotion(self.table, self._feet, self._context, state)
        if self._context.plant.free_base and not (self._context.environment.is_plane or self._wheels):
            self._ground = UnevenGround(motion)
        self._tasks = self._whole_motion(motion)
        return motion

    def _whole_motion(self, motion: WholeBodyMotion) -> TaskSequence:
        """Walk, then reach, then hold still."""
        base = WheeledBase(motion, self._wheels) if self._wheels else None
        if base:
            motion.further_terms.append(base)
        if self._ground:
            motion.unfinished = lambda: "the robot was still finding its feet"
            yield from self._ground.find_feet()
            motion.unfinished = None
        if self.table.walk:
            yield from walk(motion, self.table.walk, self._ground)
        if self.table.reach:
            yield from Reaching(motion, self.table.reach, base, self._ground).tasks()
        while True:
            yield []
