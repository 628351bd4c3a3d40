"""A robot's visual shapes in a PyBullet world that is only drawn, never stepped."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_quaternion
from linkwright.robots.appearance import visuals
from linkwright.robots.description import Joint, Robot, Shape
from linkwright.robots.kinematics import RobotState
from linkwright.robots.merging import merge_links
from linkwright.robots.mesh_files import Surface, read_mesh
from linkwright.sim.backends.pybullet.body import MAX_JOINTS, link_indices
from linkwright.sim.backends.pybullet.client import Client
from linkwright.viewer.displays.pybullet.drawn_urdf import DrawnLink, load_drawn

_OUT_OF_SIGHT = (0.0, 0.0, -1e4)
_BASE_INDEX = -1  # PyBullet's index of the root link


class DrawnRobot:
    """A copy of the robot for drawing, at `scale` times its size, and all in the colour `rgba` if that is given."""

    def __init__(self, client: Client, robot: Robot, scale: float, rgba: tuple[float, ...] | None = None) -> None:
        self._client = client
        self._scale = scale
        robot = _with_visuals(robot)
        self._body = load_drawn(client, _drawn_links(robot, own_colours=not rgba), scale)
        indices = link_indices(client, self._body)
        self._joint_indices = [indices[robot.link_index(joint.child)] for joint in robot.moving]
        self._joint_scales = np.array([scale if joint.kind == "prismatic" else 1.0 for joint in robot.moving])
        if rgba:
            for index in (_BASE_INDEX, *indices.values()):
                client.changeVisualShape(self._body, index, rgbaColor=rgba)

    def place(self, state: RobotState | None, offset: Array) -> None:
        """Put the robot in a state, moved by `offset` in scene units. A state of None hides it."""
        if state is None:
            self._client.resetBasePositionAndOrientation(self._body, _OUT_OF_SIGHT, (0, 0, 0, 1))
            return
        if self._joint_indices:
            positions = state.positions * self._joint_scales
            self._client.resetJointStatesMultiDof(self._body, self._joint_indices, positions[:, None].tolist())
        xyz = self._scale * state.root.xyz + offset
        quaternion = to_quaternion(state.root.rotation)
        self._client.resetBasePositionAndOrientation(self._body, xyz.tolist(), quaternion.tolist())


def _with_visuals(robot: Robot) -> Robot:
    """Return the robot with what is drawn as its links' visuals, and with welded links merged if it has too many."""
    links = [replace(link, visuals=shapes) for link, shapes in zip(robot.links, visuals(robot), strict=True)]
    robot = replace(robot, links=tuple(links))
    if len(robot.joints) > MAX_JOINTS:
        robot, _ = merge_links(robot, {joint.child for joint in robot.joints if joint.kind == "fixed"})
    return robot


def _drawn_links(robot: Robot, own_colours: bool) -> list[DrawnLink]:
    """Return the robot's links with what is drawn for each. Without `own_colours` they have no textures.

    The window draws a link in a single colour and texture. With `own_colours`, each further one of a link therefore
    gets a welded link of its own, as far as PyBullet's limit on joints allows.
    """
    if len(robot.joints) > MAX_JOINTS:
        raise InputError(
            f"robot '{robot.name}': {len(robot.joints)} moving joints are more than the {MAX_JOINTS} that PyBullet "
            "can draw; weld some"
        )
    links = []
    extra_links: list[DrawnLink] = []
    for link, joint in zip(robot.links, (None, *robot.joints), strict=True):
        by_look: dict[Hashable, list[Shape | Surface]] = {}
        for item in (item for shape in link.visuals for item in _drawn_items(shape)):
            if isinstance(item, Surface) and not own_colours:
                item = replace(item, texture=None)
            texture = item.texture if isinstance(item, Surface) else None
            by_look.setdefault((item.rgba, id(texture)) if own_colours else None, []).append(item)
        groups = list(by_look.values())
        end = 1 + MAX_JOINTS - len(robot.joints) - len(extra_links)
        links.append(DrawnLink(link.name, joint, [item for group in groups[:1] + groups[end:] for item in group]))
        weld = Joint("", "fixed", link.name, "", np.zeros(3), np.eye(3), np.zeros(3))
        extra_links += [DrawnLink(f"{link.name}\0{number}", weld, group) for number, group in enumerate(groups[1:end])]
    return [*links, *extra_links]


def _drawn_items(shape: Shape) -> Sequence[Shape | Surface]:
    """Return a shape as things that both of PyBullet's renderers draw correctly, in its link's frame."""
    if shape.kind == "capsule":  # the software renderer would leave off its caps
        radius, length = shape.size
        ends = [shape.xyz + side * length / 2 * shape.rotation[:, 2] for side in (-1, 1)]
        caps = [replace(shape, kind="sphere", size=(radius,), xyz=end) for end in ends]
        return [*caps, replace(shape, kind="cylinder")] if length else caps
    if shape.kind == "mesh":
        surfaces = [surface for part in read_mesh(shape.file) for surface in part.surfaces]
        placed = [surface.transformed(shape.rotation * shape.size, shape.xyz) for surface in surfaces]
        return [replace(surface, rgba=shape.rgba or surface.rgba) for surface in placed]
    return [shape]
