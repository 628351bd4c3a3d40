"""The terrain and the objects in a PyBullet world that is only drawn."""

from collections.abc import Mapping, Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.robots.description import Shape
from linkwright.robots.kinematics import RobotState
from linkwright.robots.mesh_files import Surface
from linkwright.sim.backends.pybullet.client import Client
from linkwright.viewer.displays.pybullet.drawn_robot import DrawnRobot
from linkwright.viewer.displays.pybullet.drawn_urdf import DrawnLink, load_drawn
from linkwright.viewer.scenery import (
    VisibleWorld,
    coarse_terrain_note,
    height_field_surface,
    nodes_to_draw,
    stairs_parts,
)

_SKIN = 2e-3  # scene units
_REACH = 10.0  # scene units around the focus, within which a height field is always drawn


class DrawnScenery:
    """The bodies that show a `VisibleWorld` at `scale` times its size. Terrain has squares of `square_side` in m."""

    def __init__(self, client: Client, scenery: VisibleWorld, scale: float, square_side: float) -> None:
        self._client = client
        self._scale = scale
        self._square_side = square_side
        self._field = scenery.ground.height_field
        self._patch: tuple[tuple[range, range], int] | None = None
        """The nodes of the height field that are drawn, and the id of their body."""
        self._objects = [(item, DrawnRobot(client, item.body, scale)) for item in scenery.objects]
        parts = stairs_parts(scenery.ground, square_side, _SKIN / scale) if scenery.ground.blocks else []
        self._stairs = [self._load(part) for part in parts]
        self._offset: Array | None = None

    def _load(self, items: Sequence[Shape | Surface]) -> int:
        body = load_drawn(self._client, [DrawnLink("terrain", None, items)], self._scale)
        self._client.changeVisualShape(body, -1, specularColor=(0, 0, 0))
        return body

    @property
    def note(self) -> str:
        """Says so if the height field is drawn coarser than it is."""
        return coarse_terrain_note(self._patch[0] if self._patch else None)

    def show(self, objects: Mapping[str, Frame], focus: Array, offset: Array) -> None:
        """Place the `objects`, and at first the others at their start. All are moved by `offset`, in scene units."""
        has_shifted = self._offset is None or (offset != self._offset).any()
        self._offset = offset
        for item, body in self._objects:
            if item.name in objects or has_shifted:
                body.place(RobotState(objects.get(item.name, item.start), np.zeros(0), np.zeros(0)), offset)
        terrain = list(self._stairs) if has_shifted else []
        if self._field:
            nodes = nodes_to_draw(self._field, focus, _REACH / self._scale)
            if self._patch is None or self._patch[0] != nodes:
                if self._patch:
                    self._client.removeBody(self._patch[1])
                self._patch = nodes, self._load([height_field_surface(self._field, *nodes, self._square_side)])
            terrain.append(self._patch[1])
        for part in terrain:
            self._client.resetBasePositionAndOrientation(part, offset.tolist(), (0, 0, 0, 1))
