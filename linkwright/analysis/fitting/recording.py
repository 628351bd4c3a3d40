"""A CSV file of measurements, as the times, joint positions and root poses of one robot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from linkwright.analysis.fitting.link_tracking import LinkTracking, carrying_link
from linkwright.analysis.fitting.marker_geometry import typical
from linkwright.analysis.fitting.reading_options import POSE_NAMES, QUATERNION_NAMES, ReadingOptions
from linkwright.analysis.fitting.recorded_columns import RecordedColumns
from linkwright.analysis.fitting.sample_times import read_times
from linkwright.analysis.fitting.tracked_objects import TrackedObject, read_object, read_root_body
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.description import independent_joints
from linkwright.scenario import Scenario

_HEADING_NAMES = ("theta", "yaw", "heading", "θ")
_GEOMETRY_EFFECT = 0.005  # in rad, or as a fraction of a slide's travel


class CsvRecording:
    """The rows of a CSV file of measurements. A lost value is NaN, and angles may wrap.

    Raises:
        InputError: The file is unreadable or ambiguous. The message lists the problems of all the columns.
    """

    times: Array
    """The time of each row, in s."""
    shapes: Array
    """The positions of the independent joints, shape (rows, joints)."""
    poses: Array
    """The root's (x, y, θ), shape (rows, 3). It is zero for a robot on a fixed base."""

    def __init__(self, scenario: Scenario, path: Path, options: ReadingOptions) -> None:
        robot = scenario.robot
        options.check(robot)
        self._robot = robot
        self._columns = RecordedColumns(path, options, robot.independent)
        self.notes = self._columns.notes
        """What was assumed or left out in reading."""
        self.lines = np.array(self._columns.table.lines)
        """The line number of each row."""
        self.is_length_unit_assumed = False
        """Whether the root's position was taken to be in m, with nothing to confirm it."""
        self._problems: list[str] = []
        self._objects: dict[str, list[TrackedObject]] = {}
        self._joints: dict[str, Array] = {}
        self._poses = np.zeros((len(self.lines), 3))

        with self._collecting_problems():
            self.times = read_times(self._columns)
        for link, places in options.placements.items():
            for name, place in places.items():
                with self._collecting_problems():
                    self._objects.setdefault(link, []).append(read_object(self._columns, name, place))
        tracked_links = {carrying_link(robot, link) for link in options.placements}
        self._read_joints(scenario, tracked_links)
        if scenario.free_base and robot.links[0].name not in tracked_links:
            self._read_root(robot.links[0].name)
        else:
            self._refuse_names(POSE_NAMES, robot.independent, "the root link is fixed, or has markers")
        if options.scale and not (self._columns.used_scale or self._problems):
            self._problems.append(f"{path}: no length is read that lacks a unit or is in pixels; leave `scale` out")
        if self._problems:
            raise InputError("\n".join(dict.fromkeys(self._problems)))

        joints = self._joints
        self.poses = self._poses
        if self._objects:
            tracking = self._track(scenario)
            joints = tracking.joints
            self.poses = tracking.poses
        self.shapes = np.column_stack([joints[name] for name in robot.independent])
        if options.placements:
            self._columns.note(f"the file's {self._columns.up} axis is taken to point up")

    @property
    def marker_angles(self) -> list[int]:
        """The columns of `shapes` followed by `poses` that hold angles which come from markers."""
        robot = self._robot
        joints = independent_joints(robot)
        columns = [i for i, joint in enumerate(joints) if joint.quantity == "angle" and joint.name not in self._joints]
        return columns if self.poses is self._poses else [*columns, len(joints) + 2]

    def most_often_lost(self) -> str:
        """Return the name of the marker or the quantity with most lost values, or "" if none has any."""
        sources = self._joints | dict(zip(("x", "y", "theta"), self._poses.T, strict=True))
        for on_link in self._objects.values():
            sources |= {each.name: each.positions.sum(axis=1) for each in on_link}
        counts = {name: int(np.isnan(values).sum()) for name, values in sources.items()}
        return max(counts, key=counts.__getitem__) if any(counts.values()) else ""

    def doubts(self, fitted: Scenario) -> list[str]:
        """Return warnings about the markers, which were read with the robot's dimensions from before the fit."""
        if not self._objects:
            return []
        advice = "the fitted dimensions change what the markers measure; fit again, starting from the fitted values"
        try:
            tracking = self._track(fitted)
        except InputError:
            return [advice]
        for index, before in zip(fitted.robot.independent_indices, self.shapes.T, strict=True):
            joint = fitted.robot.moving[index]
            scale = 1.0 if joint.quantity == "angle" else np.nanmax(before) - np.nanmin(before)
            if typical(np.abs(tracking.joints[joint.name] - before)) > _GEOMETRY_EFFECT * scale:
                return [advice, *tracking.doubts]
        return tracking.doubts

    def _track(self, scenario: Scenario) -> LinkTracking:
        return LinkTracking(self._columns.file, scenario, self._objects, self._joints, self._poses)

    @contextmanager
    def _collecting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._problems.append(str(error))

    def _refuse_names(self, names: tuple[str, ...], excepted: tuple[str, ...], reason: str) -> None:
        for name in names:
            if name in self._columns.options.renamed and name not in excepted:
                self._problems.append(f"columns: '{name}' would not be used, since {reason}; leave it out")

    def _read_joints(self, scenario: Scenario, tracked_links: set[str]) -> None:
        """Read each joint that does not carry a tracked link from its own column."""
        for index in scenario.robot.independent_indices:
            joint = scenario.robot.moving[index]
            if joint.child in tracked_links:
                self._refuse_names((joint.name,), (), f"link '{joint.child}' has markers")
                continue
            with self._collecting_problems():
                self._require_column((joint.name,), joint.quantity, joint.child)
                self._joints[joint.name] = self._columns.read([joint.name], joint.quantity)

    def _read_root(self, root: str) -> None:
        """Read the pose of a free root that has no markers, from `x`, `y`, and a heading or a quaternion."""
        columns = self._columns
        if columns.up != "z":
            self._problems.append(
                f"{columns.file}: its {columns.up} axis points up, so x and y are not the root's position; in "
                f"`columns` (--column) give link '{root}' its markers or rigid body, or give `up` (--up) as z"
            )
            return
        problem_count = len(self._problems)
        renamed = columns.options.renamed
        has_quaternion = all(columns.has([name]) for name in QUATERNION_NAMES)
        uses_quaternion = "theta" not in renamed and (
            any(name in renamed for name in QUATERNION_NAMES) or (has_quaternion and not columns.has(_HEADING_NAMES))
        )
        wanted = [(("x",), "length"), (("y",), "length"), *([] if uses_quaternion else [(_HEADING_NAMES, "angle")])]
        for index, (names, quantity) in enumerate(wanted):
            with self._collecting_problems():
                self._require_column(names, quantity, root)
                self._poses[:, index] = columns.read(names, quantity)
        if len(self._problems) > problem_count:
            return
        self.is_length_unit_assumed = not (columns.used_scale or all(columns.unit([axis], "length") for axis in "xy"))
        if uses_quaternion:
            with self._collecting_problems():
                self._objects[root] = [read_root_body(columns)]
        else:
            self._refuse_names(QUATERNION_NAMES, (), "'theta' gives the heading")
        x_heading = columns.table.heading(columns.source(["x"])[0], "length")
        if x_heading.groups or "x" in renamed:
            columns.note(f"column '{x_heading}' is taken to be that of the origin of link '{root}'")

    def _require_column(self, names: tuple[str, ...], quantity: str, link: str) -> None:
        """Refuse a missing column, with the two ways to supply it."""
        if not self._columns.has(names):
            try:
                self._columns.read(names, quantity)
            except InputError as error:
                raise InputError(
                    f"{error}. Name it in `columns` (--column {names[0]}=NAME), or give link '{link}' its markers"
                ) from error
