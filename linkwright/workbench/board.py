"""The board on which a gait is dragged over its height function. It hangs in front of the camera."""

from typing import Any

import numpy as np
import viser
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from linkwright.analysis.geometry.plane_panels import robust_maximum
from linkwright.core.arrays import Array
from linkwright.core.rotations import from_quaternion
from linkwright.reports.style import escape_label
from linkwright.viewer.displays.web.scene import wxyz_of
from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.dragging import DragEvent, on_drag
from linkwright.workbench.gait_design import GaitDesign

_SIDE = 0.25  # scene units. It is small and near, so that nothing comes between it and the camera.
_PLOT_CORNER, _PLOT_SIDE = np.array([0.13, 0.15]), 0.73  # as shares of the side
_LIFT = 0.002 * _SIDE  # of the curve over the image
_SHARE_OF_WIDTH, _SHARE_OF_HEIGHT = 0.52, 0.8  # of the view, at most
_HANDLE_RADIUS = 0.016 * _SIDE
_FIRST_COLOUR, _HANDLE_COLOUR, _CURVE_COLOUR = (0, 200, 70), (255, 214, 0), (15, 15, 20)


class GaitBoard:
    """Draws a design's height function, curve and handles. A drag anywhere on it moves the nearest handle."""

    def __init__(self, scene: viser.SceneApi, actions: ActionQueue, design: GaitDesign, component: str) -> None:
        self.design = design
        self.component = component
        self._held = 0
        self._rotation = np.eye(3)
        self._frame = scene.add_frame("/board", show_axes=False)
        # An image's own y axis points down, as a camera's does.
        image = scene.add_image(
            "/board/heights",
            _height_image(design, component),
            _SIDE,
            _SIDE,
            format="png",
            cast_shadow=False,
            receive_shadow=False,
        )
        self._curve = scene.add_line_segments(
            "/board/curve", self._segments(), _CURVE_COLOUR, thickness=2.5, thickness_units="screen"
        )
        self._handles = [
            scene.add_icosphere(
                f"/board/{number}",
                _HANDLE_RADIUS,
                _HANDLE_COLOUR if number else _FIRST_COLOUR,
                subdivisions=2,
                cast_shadow=False,
                receive_shadow=False,
            )
            for number in range(len(design.points))
        ]
        for node in (image, *self._handles):
            on_drag(actions, node, self._drag)
        self._draw_gait()

    def face(self, camera: viser.CameraHandle) -> Array:
        """Move in front of a camera, at the top left of its view.

        Returns:
            The point of the scene at which a ball of radius 1 fills the larger part of the view that stays free.
        """
        self._rotation = from_quaternion(np.roll(camera.wxyz, -1))  # x is right, y down and z forward
        height = 2 * np.tan(camera.fov / 2)  # of the view, at a distance of 1
        width = height * camera.aspect
        side = min(_SHARE_OF_WIDTH * width, _SHARE_OF_HEIGHT * height)
        margin = 0.015 * height
        centre = np.array([(side - width) / 2 + margin, (side - height) / 2 + margin, 1.0])
        self._frame.position = camera.position + self._rotation @ centre * _SIDE / side
        self._frame.wxyz = wxyz_of(self._rotation)
        taken = side + margin
        is_beside = width >= height
        middle = np.array([taken / 2, 0.0, 1.0] if is_beside else [0.0, taken / 2, 1.0])
        free = min(width - taken, height) if is_beside else min(height - taken, width)
        return camera.position + self._rotation @ middle * 2 / free

    def remove(self) -> None:
        """Take the board out of the scene."""
        self._frame.remove()

    def _to_board(self, points: Array) -> Array:
        """Convert points of the plane of shapes to the board's frame."""
        low, high = self.design.bounds.T
        x, y = (_PLOT_CORNER + _PLOT_SIDE * (points - low) / (high - low) - 0.5).T
        return np.column_stack([_SIDE * x, -_SIDE * y, np.full(len(points), -_LIFT)])

    def _under(self, point: Array, camera: Array) -> Array:
        """Return the point of the plane of shapes that a camera sees behind a point of the scene."""
        eye, through = (np.array([camera, point]) - self._frame.position) @ self._rotation
        x, y, _ = eye + (through - eye) * eye[2] / (eye[2] - through[2])
        low, high = self.design.bounds.T
        return low + (high - low) * (np.array([x, -y]) / _SIDE + 0.5 - _PLOT_CORNER) / _PLOT_SIDE

    def _drag(self, drag: DragEvent) -> None:
        if drag.phase == "start":
            grabbed = self._to_board(self._under(drag.grabbed, drag.camera)[None])
            self._held = int(np.linalg.norm(self._to_board(self.design.points) - grabbed, axis=1).argmin())
        self.design.move(self._held, self._under(drag.pointer, drag.camera))
        self._draw_gait()

    def _segments(self) -> NDArray[np.float32]:
        """Return the curve, with an arrowhead between each two handles."""
        curve = self._to_board(self.design.curve)
        segments = [np.stack([curve[:-1], curve[1:]], axis=1)]
        spacing = len(curve) // len(self.design.points)
        tips, ahead = curve[spacing // 2 :: spacing], curve[spacing // 2 + 1 :: spacing]
        along = (ahead - tips) / np.linalg.norm(ahead - tips, axis=1, keepdims=True).clip(1e-12)
        for side in (-0.5, 0.5):
            barbs = tips - 1.3 * _HANDLE_RADIUS * (along + side * np.cross(along, (0, 0, 1)))
            segments.append(np.stack([tips, barbs], axis=1))
        return np.concatenate(segments).astype(np.float32)

    def _draw_gait(self) -> None:
        self._curve.points = self._segments()
        for handle, position in zip(self._handles, self._to_board(self.design.points), strict=True):
            handle.position = position


def _height_image(design: GaitDesign, component: str) -> NDArray[np.uint8]:
    """Draw a height function with its axes and its scale of colours."""
    heights = design.height(component)
    figure = Figure(figsize=(4.6, 4.6), dpi=200)
    panel = figure.add_axes((_PLOT_CORNER[0], _PLOT_CORNER[1], _PLOT_SIDE, _PLOT_SIDE), facecolor="0.8")
    limit = robust_maximum(heights) or 1.0
    low, high = design.bounds.T
    half_step = (high - low) / (len(heights) - 1) / 2
    (left, bottom), (right, top) = low - half_step, high + half_step
    colours: Any = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "interpolation": "bilinear"}
    mesh = panel.imshow(heights, origin="lower", extent=(left, right, bottom, top), aspect="auto", **colours)
    panel.set(xlim=design.bounds[0], ylim=design.bounds[1])
    panel.set_xlabel(escape_label(design.axis_labels[0]))
    panel.set_ylabel(escape_label(design.axis_labels[1]), labelpad=1)
    panel.set_title(f"Height function of {component}")
    panel.tick_params(labelsize=8)
    bar_panel = figure.add_axes((_PLOT_CORNER[0] + _PLOT_SIDE + 0.012, _PLOT_CORNER[1], 0.022, _PLOT_SIDE))
    figure.colorbar(mesh, cax=bar_panel, extend="both")
    bar_panel.tick_params(labelsize=8)
    bar_panel.ticklabel_format(axis="y", scilimits=(-1, 3))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
