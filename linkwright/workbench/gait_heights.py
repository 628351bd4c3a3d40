"""The height functions over which a gait is designed, and how to read them."""

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.starting_gaits import driven_wheels
from linkwright.analysis.geometry.cycle import axis_units
from linkwright.analysis.geometry.drawing import ConnectionPlotter
from linkwright.analysis.geometry.local_connection import Resolution, dry_resolution
from linkwright.analysis.geometry.plane_panels import robust_maximum
from linkwright.analysis.topics.shape_space import ShapeMaps
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, unknown
from linkwright.core.groups import GROUPS
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario
from linkwright.theory.reduction import Reduction, holding, starting_shape, trails_connection
from linkwright.workbench.gait_figures import gains_momentum, only_turns
from linkwright.workbench.gait_plane import GaitPlane

_POSITIVE_MOTIONS = {
    "SE(2)": (*(f"moves the robot along that frame's +{axis} axis" for axis in "xy"), "turns the robot to its left"),
    "SE(3)": (
        *(f"moves the robot along that frame's +{axis} axis" for axis in "xyz"),
        *(f"turns the robot about that frame's +{axis} axis" for axis in "xyz"),
    ),
}


class HeightFunctions:
    """The total curvature over a plane, as `analyze` plots it: in the minimum-perturbation frame if there is one.

    Args:
        scenario: The robot.
        reduction: Its reduced equations.
        plane: The plane and its region.
        path: The gait's shapes, one in each row.
    """

    def __init__(self, scenario: Scenario, reduction: Reduction, plane: GaitPlane, path: Array) -> None:
        group = GROUPS[reduction.group]
        count = len(reduction.joints)
        resolution = Resolution() if reduction.is_linear else dry_resolution(count)
        size = typical_length(scenario.robot)
        on_plane = holding(reduction, starting_shape(reduction)[count:])
        with threadpool_limits(1), np.errstate(all="ignore"):  # the matrices are small, and some shapes singular
            plotter = ConnectionPlotter(on_plane, plane.region, path, resolution, size)
            maps = ShapeMaps(plotter)
            has_frame = not (driven_wheels(scenario, reduction.joints) or trails_connection(reduction))
            frame = maps.fit_frame() if has_frame and not only_turns(scenario) else None
            first_axis, second_axis = plane.region.axes.T
            heights = maps.curvature(frame).arrays["total"] @ second_axis @ first_axis
            if frame:
                heights = frame.transform_twist(heights, plotter.shapes)

        is_defined = np.isfinite(heights).all(axis=-1) & plane.allows(plotter.shapes)
        heights[~is_defined | _beside_a_zero(plotter.regularity)] = np.nan
        units = axis_units(group)
        scales = np.array([size if unit == "m" else 1.0 for unit in units])
        sizes = np.array([robust_maximum(height) for height in np.moveaxis(heights, -1, 0)]) / scales
        is_rounding = sizes <= resolution.noise * max(sizes.max(), 1e-5 / plane.scales.prod())
        heights[..., is_rounding] *= 0.0

        shown = range(group.dimension)[group.angular if only_turns(scenario) else slice(None)]
        self.components = tuple(group.axes[entry] for entry in shown)
        self._heights = [frozen(heights[..., entry]) for entry in shown]
        axes = "the frame that moves least as the shape changes" if frame else "the root's frame"
        self._captions = []
        for entry in shown:
            caption = f"The total curvature for {group.axes[entry]}, in {axes}, in {units[entry]} per unit area"
            if is_rounding[entry]:
                caption += ", is zero everywhere: a small loop makes none of this motion."
            else:
                caption += (
                    f": an anticlockwise loop {_POSITIVE_MOTIONS[group.name][entry]} by about the volume that it "
                    "encloses, in which negative heights count against it, and a clockwise loop does the opposite."
                )
                if frame and units[entry] == "m":
                    caption += " The figures' x and y are along and across the starting heading, at an angle to it."
            self._captions.append(caption + _omissions(scenario, reduction))

    def height(self, component: str) -> Array:
        """Return one height function, indexed by the second axis and then the first."""
        return self._heights[self._index(component)]

    def caption(self, component: str) -> str:
        """Say what one height function is, and how to read it."""
        return self._captions[self._index(component)]

    def _index(self, component: str) -> int:
        if component not in self.components:
            raise InputError(unknown("component", str(component), self.components))
        return self.components.index(component)


def _beside_a_zero(values: Array) -> Array:
    """Flag the points of a grid at which the values are zero, and the nearer to zero of neighbours of opposite sign."""
    flags = values == 0
    for these, grid in ((flags, values), (flags.T, values.T)):
        is_crossed = grid[:-1] * grid[1:] < 0
        is_first_nearer = np.abs(grid[:-1]) <= np.abs(grid[1:])
        these[:-1] |= is_crossed & is_first_nearer
        these[1:] |= is_crossed & ~is_first_nearer
    return flags


def _omissions(scenario: Scenario, reduction: Reduction) -> str:
    """Say what moves this robot but is not in its height functions."""
    if not reduction.is_linear:
        return " Under dry friction it is only that of the best linear connection; the figures are of the true motion."
    if gains_momentum(scenario, reduction):
        return " It leaves out the momentum that this robot gains, which the figures include."
    if not reduction.inertia and scenario.settings.theory.inertia is not False:
        return " It leaves out inertia, which the figures include."
    if trails_connection(reduction):
        return f" It holds {', '.join(reduction.trailing)} as at the start, which the figures do not."
    return ""
