"""The viser scene that shows a `Picture`, in the workbench and in a playback."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import viser
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import to_quaternion
from linkwright.robots.appearance import drawing_note, visuals
from linkwright.robots.description import Robot, Shape
from linkwright.robots.kinematics import RobotState
from linkwright.robots.mesh_files import Surface
from linkwright.viewer.displays.web.meshes import MeshNode, Role, add_surface, surfaces_of, to_bytes, triangle_count
from linkwright.viewer.framing import Framing
from linkwright.viewer.picture import Line, Picture
from linkwright.viewer.scenery import (
    coarse_terrain_note,
    floor_position,
    floor_squares,
    height_field_surface,
    nodes_to_draw,
    stairs_parts,
)

FIELD_OF_VIEW = np.radians(35.0)
"""The camera's, vertically."""
_CAMERA_DISTANCE = 4.2  # scene units
_SKIN = 2e-3  # scene units between surfaces that would otherwise flicker
_TERRAIN_REACH = 10.0  # scene units around the focus, within which a height field is always drawn
_GAMMA = 2.2  # viser takes the colours of lines as linear
_MAX_TRIANGLES = 500_000


class CameraView(NamedTuple):
    """Where a camera is and what it looks at, in scene units."""

    position: Array
    look_at: Array


def set_lighting(scene: viser.SceneApi) -> None:
    """Light a scene with the sky and one sun."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(False)
    scene.add_light_hemisphere("/sky", ground_color=(150, 150, 155), intensity=1.7, position=(0, 0, 1))
    scene.add_light_directional("/sun", intensity=2.2, cast_shadow=True, position=(1.5, -2.5, 4.0))


def wxyz_of(rotations: Array) -> Array:
    """Return rotation matrices as viser's quaternions, whose scalar comes first."""
    return np.roll(to_quaternion(rotations), 1, axis=-1)


class WebScene:
    """The robot, its ghost, the floor, the scenery and the overlay lines, as nodes under one `name`.

    One scene unit is the framing's radius, and the focus is kept at the origin: the world moves, and the camera is
    left to the user. Nodes are named by number, so no name from a robot's file reaches the page.

    A scene that replaces another needs a new `name`, since a browser gives a node the pose of its namesake.
    """

    def __init__(
        self, scene: viser.SceneApi, name: str, robot: Robot, framing: Framing, with_ghost: bool = True
    ) -> None:
        self.name = name
        self._scene = scene
        self._robot = robot
        self._framing = framing
        self.scale = 1 / framing.radius
        """Scene units per metre."""
        self._focus = framing.focus
        self._root = scene.add_frame(name, show_axes=False)
        self._world = scene.add_frame(f"{self.name}/world", show_axes=False)

        scenery = framing.scenery
        link_shapes = visuals(robot)
        object_shapes = [item.body.links[0].visuals for item in scenery.objects]
        count = triangle_count(shape for shapes in (*link_shapes, *object_shapes) for shape in shapes)
        self._as_hulls = count > _MAX_TRIANGLES
        self._mesh_note = drawing_note(robot) or scenery.note
        if self._as_hulls and not self._mesh_note:
            self._mesh_note = f"the meshes have {count:,} triangles, so their convex hulls are drawn"

        self.link_meshes: list[tuple[str, MeshNode]] = []
        """Each drawn part of the robot, with the name of its link."""
        self._links: dict[int, viser.FrameHandle] = {}
        self._ghost_links: dict[int, viser.FrameHandle] = {}
        self._ghost = scene.add_frame(f"{self.name}/ghost", show_axes=False, visible=False)
        for index, shapes in enumerate(link_shapes):
            if surfaces := self._surfaces(shapes):
                self._links[index], meshes = self._add_body(f"{self.name}/robot/{index}", surfaces)
                self.link_meshes += [(robot.links[index].name, mesh) for mesh in meshes]
                if with_ghost:
                    self._ghost_links[index], _ = self._add_body(f"{self.name}/ghost/{index}", surfaces, "ghost")

        self._objects: dict[str, viser.FrameHandle] = {}
        for number, (item, shapes) in enumerate(zip(scenery.objects, object_shapes, strict=True)):
            self._objects[item.name], _ = self._add_body(f"{self.name}/world/objects/{number}", self._surfaces(shapes))
            self._place_object(item.name, item.start)

        squares = floor_squares(framing.square_side, framing.has_ground)
        self._floor, _ = self._add_body(f"{self.name}/world/floor", squares, "ground")
        self._floor.wxyz = wxyz_of(scenery.ground.axes)
        if scenery.ground.blocks:
            parts = stairs_parts(scenery.ground, framing.square_side, _SKIN / self.scale)
            self._add_body(
                f"{self.name}/world/stairs", self._surfaces(item for part in parts for item in part), "ground"
            )
        self._drawn_nodes: tuple[range, range] | None = None
        """The columns and rows of the height field that are drawn."""
        self._lines: dict[str, viser.LineSegmentsHandle] = {}

    @property
    def note(self) -> str:
        """What the page should say about things that are not drawn as they are. It is empty if all are."""
        return self._mesh_note or coarse_terrain_note(self._drawn_nodes)

    @property
    def camera_view(self) -> CameraView:
        """The view from the framing's yaw and pitch, in which the robot fits."""
        yaw, dip = np.radians([self._framing.yaw, -self._framing.pitch])
        to_camera = np.array([np.sin(yaw) * np.cos(dip), -np.cos(yaw) * np.cos(dip), np.sin(dip)])
        return CameraView(_CAMERA_DISTANCE * to_camera, np.zeros(3))

    def from_world(self, points: ArrayLike) -> Array:
        """Convert world points to scene coordinates, as of the latest `show`."""
        return self.scale * (np.asarray(points) - self._focus)

    def to_world(self, points: ArrayLike) -> Array:
        """The inverse of `from_world`."""
        return np.asarray(points) / self.scale + self._focus

    def show(self, picture: Picture) -> None:
        """Move everything to where a picture has it, apart from its lines."""
        if picture.focus is not None:
            self._focus = picture.focus
        self._world.position = -self.scale * self._focus
        self._place_links(self._links, picture.state)
        self._ghost.visible = picture.ghost is not None
        if picture.ghost is not None:
            self._place_links(self._ghost_links, picture.ghost)
        for name in self._objects.keys() & picture.objects.keys():
            self._place_object(name, picture.objects[name])

        ground, side = self._framing.scenery.ground, self._framing.square_side
        self._floor.position = self.scale * floor_position(
            ground.axes, self._focus, side, picture.floor_height, _SKIN / self.scale
        )
        if field := ground.height_field:
            nodes = nodes_to_draw(field, self._focus, _TERRAIN_REACH / self.scale)
            if nodes != self._drawn_nodes:
                self._drawn_nodes = nodes
                add_surface(
                    self._scene,
                    f"{self.name}/world/terrain",
                    height_field_surface(field, *nodes, side),
                    self.scale,
                    "ground",
                )

    def draw_lines(self, group: str, lines: Iterable[Line], stay_with_robot: bool = False) -> None:
        """Draw lines between world points, in place of those that this group had.

        A browser shows new lines a frame later than new poses. With `stay_with_robot` they are held in the view
        meanwhile, as the robot is, and must be drawn again after every `show`.
        """
        lines = list(lines)
        if lines:
            ends = np.array([(line.start, line.end) for line in lines])
            points = (self.from_world(ends) if stay_with_robot else self.scale * ends).astype(np.float32)
            parent = self.name if stay_with_robot else f"{self.name}/world"
            colours = to_bytes(np.array([[line.colour] * 2 for line in lines]) ** _GAMMA)
            if group not in self._lines:
                self._lines[group] = self._scene.add_line_segments(
                    f"{parent}/{group}", points, colours, thickness=2.5, thickness_units="screen"
                )
            self._lines[group].points = points
            self._lines[group].colors = colours
        if group in self._lines:
            self._lines[group].visible = bool(lines)

    def remove(self) -> None:
        """Take all the nodes out of the scene."""
        self._root.remove()

    def _surfaces(self, items: Iterable[Shape | Surface]) -> list[Surface]:
        return [
            surface
            for item in items
            for surface in ([item] if isinstance(item, Surface) else surfaces_of(item, self._as_hulls))
        ]

    def _add_body(
        self, name: str, surfaces: Sequence[Surface], role: Role = "body"
    ) -> tuple[viser.FrameHandle, list[MeshNode]]:
        frame = self._scene.add_frame(name, show_axes=False)
        meshes = [
            add_surface(self._scene, f"{name}/{number}", surface, self.scale, role)
            for number, surface in enumerate(surfaces)
        ]
        return frame, meshes

    def _place_links(self, nodes: dict[int, viser.FrameHandle], state: RobotState) -> None:
        frames = state.frames(self._robot)
        positions = self.from_world([frame.xyz for frame in frames])
        quaternions = wxyz_of(np.array([frame.rotation for frame in frames]))
        for index, node in nodes.items():
            node.position = positions[index]
            node.wxyz = quaternions[index]

    def _place_object(self, name: str, frame: Frame) -> None:
        self._objects[name].position = self.scale * frame.xyz
        self._objects[name].wxyz = wxyz_of(frame.rotation)
