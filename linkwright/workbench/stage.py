"""The workbench's 3-D view: the run that is playing, or the gait that is being designed."""

import time
from collections.abc import Callable
from itertools import count, pairwise

import numpy as np
import viser

from linkwright.core.arrays import Array
from linkwright.viewer.displays.web.scene import FIELD_OF_VIEW, CameraView, WebScene, set_lighting
from linkwright.viewer.overlays import centre_of
from linkwright.viewer.picture import GHOST_RGBA, Line, Picture
from linkwright.viewer.targets import targets_of
from linkwright.viewer.viewer import Viewer
from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.board import GaitBoard
from linkwright.workbench.dragging import Dragging
from linkwright.workbench.session import WorkbenchSession

_USUAL_ASPECT = 1.2  # from a narrower view the camera steps back
_FARTHEST_TARGET = 1.6  # in the robot's radii; the camera steps back no further to show a target
_GHOST_CYCLE = 3.0  # s of wall time for one cycle of a designed gait, whatever its period
_GHOST_REST = 0.7  # s at its end, which shows the displacement


class Stage:
    """Keeps the scene in step with the session.

    Args:
        server: The page.
        actions: Where the events of dragging go.
        session: What to draw.
        pull_strength: Gives the largest force of a pull, in N.
    """

    def __init__(
        self,
        server: viser.ViserServer,
        actions: ActionQueue,
        session: WorkbenchSession,
        pull_strength: Callable[[], float],
    ) -> None:
        self._server = server
        self._actions = actions
        self._session = session
        self._pull_strength = pull_strength
        self._numbers = count()
        self._built_for: tuple[object, ...] = ()
        self._framed: dict[int, tuple[object, Array]] = {}
        """For each browser by its id, the offer for which its camera was placed, and where."""
        self._view = CameraView(np.ones(3), np.zeros(3))
        self._drawn: WebScene | None = None
        self._dragging: Dragging | None = None
        self._board: GaitBoard | None = None
        set_lighting(server.scene)
        server.initial_camera.fov = FIELD_OF_VIEW

    @property
    def note(self) -> str:
        """What is not drawn as it is."""
        return self._drawn.note if self._drawn else ""

    def refresh(self, component: str | None) -> None:
        """Draw a frame. `component` is that of the height function, while a gait is being designed."""
        viewer, design = self._session.viewer, self._session.design
        if self._built_for != (viewer, design is None):
            self._built_for = viewer, design is None
            self._build(viewer)
        if self._board and (self._board.design, self._board.component) != (design, component):
            self._board.remove()
            self._board = None
        if not (viewer and self._drawn):
            return
        self._place_cameras()
        if design and component:
            self._board = self._board or GaitBoard(self._server.scene, self._actions, design, component)
            picture = self._design_picture(viewer, self._drawn, self._board)
        else:
            picture = viewer.picture()
        with self._server.atomic():
            self._drawn.show(picture)
            trail = [line for (overlay, _), line in picture.lines.items() if overlay == "trail"]
            others = [line for (overlay, _), line in picture.lines.items() if overlay != "trail"]
            self._drawn.draw_lines("trail", trail)
            self._drawn.draw_lines("overlays", others, stay_with_robot=True)
            if self._dragging:
                self._dragging.follow_view()

    def _build(self, viewer: Viewer | None) -> None:
        if self._drawn:
            self._drawn.remove()
        self._drawn = self._dragging = None
        if not viewer:
            return
        scene = self._server.scene
        self._drawn = WebScene(
            scene, f"/view{next(self._numbers)}", viewer.source.scenario.engine_robot, viewer.framing
        )
        if viewer.live and not self._session.design:
            self._dragging = Dragging(scene, self._drawn, viewer, self._actions, self._pull_strength)
        targets = [target.xyz for target in targets_of(viewer.source.scenario, viewer.framing.radius)]
        farthest = max((float(np.linalg.norm(self._drawn.from_world(xyz))) for xyz in targets), default=1.0)
        position, look_at = self._drawn.camera_view
        self._view = CameraView(position * np.clip(farthest, 1.0, _FARTHEST_TARGET), look_at)
        self._server.initial_camera.position, self._server.initial_camera.look_at = self._view

    def _place_cameras(self) -> None:
        """Fit the robot into each browser's view. Once the user has moved a camera, only another offer moves it."""
        offer = self._session.offer
        clients = self._server.get_clients()
        self._framed = {number: framed for number, framed in self._framed.items() if number in clients}
        for number, client in clients.items():
            camera = client.camera
            wanted = self._view.position * max(1.0, _USUAL_ASPECT / camera.aspect)
            framed_offer, placed = self._framed.get(number, (None, wanted))
            is_unmoved = np.allclose(camera.position, placed, atol=0.01)
            if framed_offer is not offer or (is_unmoved and not np.allclose(wanted, placed, atol=0.01)):
                camera.position, camera.look_at = wanted, self._view.look_at
                self._framed[number] = offer, wanted

    def _design_picture(self, viewer: Viewer, drawn: WebScene, board: GaitBoard) -> Picture:
        """Return the robot at the start of the designed gait, beside the board, with the ghost somewhere in a cycle."""
        states = board.design.ghost.states
        centres = centre_of(viewer.source.scenario.engine_robot, states)
        share = min(1.0, time.monotonic() % (_GHOST_CYCLE + _GHOST_REST) / _GHOST_CYCLE)
        focus = centres[0]
        if cameras := [client.camera for client in self._server.get_clients().values()]:
            camera = max(cameras, key=lambda camera: camera.update_timestamp)
            focus = focus - board.face(camera) / drawn.scale
        trail = {
            ("trail", number): Line(*ends, GHOST_RGBA[:3]) for number, ends in enumerate(pairwise(centres.tolist()))
        }
        ghost = states[round(share * (len(centres) - 1))]
        return Picture(states[0], focus, viewer.framing.floor_height, ghost, trail)
