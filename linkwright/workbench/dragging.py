"""Dragging things in the 3-D view: a link to pull it, and a controller's target to move it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import viser

from linkwright.core.arrays import Array
from linkwright.viewer.displays.web.meshes import to_bytes
from linkwright.viewer.displays.web.scene import WebScene
from linkwright.viewer.overlays import COLOURS
from linkwright.viewer.pull import Pull
from linkwright.viewer.targets import ControllerTarget, targets_of
from linkwright.viewer.viewer import Viewer
from linkwright.workbench.actions import ActionQueue

_TARGET_RADIUS = 0.055  # scene units
_FARTHEST_WAYPOINT = 100.0  # scene units from the camera


class DragEvent(NamedTuple):
    """One event of a drag, in scene coordinates."""

    phase: str
    """One of "start", "update" and "end"."""
    grabbed: Array
    """The point that was grabbed."""
    pointer: Array
    """The point under the pointer, as deep in the view as the grabbed one was."""
    camera: Array


def on_drag(actions: ActionQueue, node: Any, action: Callable[[DragEvent], object]) -> None:
    """Post an action for the events of dragging a node. Of the moves that queue up, only the last is acted on."""

    async def dragged(event: viser.SceneNodeDragEvent) -> None:
        points = np.array([event.start_position, event.end_position, event.client.camera.position], dtype=float)
        if np.isfinite(points).all():
            drag = DragEvent(event.phase, *points)
            actions.post(partial(action, drag), "drag" if event.phase == "update" else None)

    node.on_drag(dragged)


class Dragging:
    """Makes the links and targets of a live simulation draggable.

    Args:
        scene: The viser scene.
        drawn: The robot in it.
        viewer: The simulation.
        actions: Where events go.
        strength: Gives the largest force of a pull, in N.
    """

    def __init__(
        self,
        scene: viser.SceneApi,
        drawn: WebScene,
        viewer: Viewer,
        actions: ActionQueue,
        strength: Callable[[], float],
    ) -> None:
        self._drawn = drawn
        self._viewer = viewer
        self._strength = strength
        self._pointer = np.zeros(3)
        self._moved: dict[int, Array] = {}
        """Where the pointer holds a target, by its number, as a world point."""
        for link, mesh in drawn.link_meshes:
            on_drag(actions, mesh, partial(self._pull, link))
        self._balls = []
        for number in range(len(self._targets)):
            ball = scene.add_icosphere(f"{drawn.name}/targets/{number}", _TARGET_RADIUS, to_bytes(COLOURS["target"]))
            on_drag(actions, ball, partial(self._move_target, number))
            self._balls.append(ball)

    @property
    def _targets(self) -> list[ControllerTarget]:
        return targets_of(self._viewer.source.scenario, self._viewer.framing.radius)

    def follow_view(self) -> None:
        """Call this after the view has moved, since the pointer stays in the view and the targets in the world."""
        if self._viewer.pull:
            self._viewer.pull = replace(self._viewer.pull, pointer=self._drawn.to_world(self._pointer))
        for number, (ball, target) in enumerate(zip(self._balls, self._targets, strict=True)):
            ball.position = self._drawn.from_world(self._moved.get(number, target.xyz))

    def _pull(self, link: str, drag: DragEvent) -> None:
        viewer = self._viewer
        self._pointer = drag.pointer
        if drag.phase == "start":
            robot = viewer.source.scenario.engine_robot
            frame = viewer.moment().state.frames(robot)[robot.link_index(link)]
            held = (self._drawn.to_world(drag.grabbed) - frame.xyz) @ frame.rotation
            viewer.return_to_present()
            viewer.pull = Pull(link, held, self._drawn.to_world(drag.pointer), viewer.framing.radius, self._strength())
        elif drag.phase == "end":
            viewer.pull = None

    def _move_target(self, number: int, drag: DragEvent) -> None:
        """Move a target with the pointer. A path is planned at the start, so a waypoint takes hold in a new run."""
        target = self._targets[number]
        if not target.is_waypoint:
            self._viewer.tune({target.key: self._rounded(self._drawn.to_world(drag.pointer))})
            return
        ray = drag.pointer - drag.camera
        rise = self._drawn.from_world(target.xyz)[2] - drag.camera[2]
        if rise * ray[2] > 0 and abs(rise) * np.linalg.norm(ray) < _FARTHEST_WAYPOINT * abs(ray[2]):
            self._moved[number] = self._drawn.to_world(drag.camera + rise / ray[2] * ray)
        if drag.phase == "end" and number in self._moved:
            self._viewer.tune({target.key: self._rounded(self._moved.pop(number)[:2])})
            self._viewer.restart()

    def _rounded(self, point: Array) -> list[float]:
        """Round to about a thousandth of the view, which is finer than a pixel and easy to read in a saved file."""
        return point.round(3 + int(np.ceil(np.log10(self._drawn.scale)))).tolist()
