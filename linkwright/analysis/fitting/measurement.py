"""Measured motion from a CSV file or a run: the samples that were not lost, in stretches between long gaps."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.fitting.gaps import GAP_STEPS, missing_rows, split_at_long_gaps, unwrap_joint
from linkwright.analysis.fitting.reading_options import ReadingOptions
from linkwright.analysis.fitting.recording import CsvRecording
from linkwright.analysis.fitting.spikes import spike_starts
from linkwright.analysis.fitting.stretch import MeasuredStretch
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.description import Robot, independent_joints
from linkwright.robots.loops import loop_scale
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory, load_run

_MIN_ROWS = 30
_HALF_TURN = 2.6  # rad, which allows for the motion between two samples
MAX_STRETCHES = 20
"""The number of stretches that a fit uses. Each adds its starting state to the unknowns."""


class Measurement:
    """The measured motion that a fit uses."""

    stretches: list[MeasuredStretch]
    """The parts of the recording between long gaps, in order."""
    samples: dict[str, int]
    """The number of samples that are "used", "lost", and measured but "unused"."""
    notes: list[str]
    """What was assumed or left out in reading."""

    def __init__(self, scenario: Scenario, data: str | os.PathLike[str] | Trajectory, options: ReadingOptions) -> None:
        self.name = "the run" if isinstance(data, Trajectory) else str(data)
        robot = scenario.robot
        if not robot.independent:
            raise InputError(f"{scenario.name}: the robot has no joint, and a fit starts from joint angles")
        self.notes = []
        self._recording = None
        self._spike_lines: list[int] = []
        if isinstance(data, Trajectory) or Path(data).suffix.lower() == ".npz":
            if options != ReadingOptions():
                raise InputError(f"{self.name}: columns, rate, scale, up and min_likelihood are only for a CSV file")
            run = data if isinstance(data, Trajectory) else load_run(data)
            shapes = np.column_stack([run.joint(name) for name in robot.independent])
            self._require_enough(len(run.time), lost=0)
            self.stretches = [MeasuredStretch(run.time, shapes, run.planar)]
            self.samples = {"used": len(run.time), "lost": 0, "unused": 0}
        else:
            self._recording = CsvRecording(scenario, Path(data), options)
            self._skip_lost_samples(robot, self._recording)
        if not any(stretch.has_motion for stretch in self.stretches):
            raise InputError(f"{self.name}: no joint moves by more than its noise; check the columns")
        if self._recording and self._recording.is_length_unit_assumed:
            self._require_plausible_distance(robot)

    @property
    def shape_noise(self) -> Array:
        """The standard deviation of the noise in each joint."""
        return self._pooled([stretch.shape_spline.noise for stretch in self.stretches])

    @property
    def pose_noise(self) -> Array:
        """The standard deviation of the noise in x, y and θ."""
        return self._pooled([stretch.pose_spline.noise for stretch in self.stretches])

    def doubts(self, fitted: Scenario) -> list[str]:
        """Return warnings about the samples and the markers, given the robot as it was fitted."""
        doubts = self._recording.doubts(fitted) if self._recording else []
        if self._spike_lines:
            spikes = (
                f"the measurements leap away and back, first on line {self._spike_lines[0]}, and were fitted as they "
                "are; empty the cells of samples that are wrong or stand for lost ones"
            )
            return [*doubts, spikes]
        return doubts

    def _pooled(self, noises: list[Array]) -> Array:
        counts = [len(stretch.times) for stretch in self.stretches]
        return np.sqrt(np.average(np.square(noises), axis=0, weights=counts)) if len(noises) > 1 else noises[0]

    def _require_enough(self, count: int, lost: int) -> None:
        if count < _MIN_ROWS:
            beside = f" that are complete, and {lost} lost{self._most_often_lost()}" if lost else ""
            raise InputError(f"{self.name}: has {count} rows{beside}; a fit needs at least {_MIN_ROWS}")

    def _skip_lost_samples(self, robot: Robot, recording: CsvRecording) -> None:
        """Set the stretches, from the rows in which every value was measured, and count the others."""
        has_time = np.isfinite(recording.times)
        values = np.hstack([recording.shapes, recording.poses])
        measured = has_time & np.isfinite(values).all(axis=1)
        # A row with no time is usually among the missing ones as well.
        lost = int((has_time & ~measured).sum()) + max(missing_rows(recording.times[has_time]), int((~has_time).sum()))
        self._require_enough(int(measured.sum()), lost)
        times = recording.times[measured] - recording.times[has_time][0]
        joints = independent_joints(robot)
        is_angle = [*(joint.quantity == "angle" for joint in joints), False, False, True]
        parts = split_at_long_gaps(times, values[measured], is_angle)
        longest_first = sorted(parts, key=lambda rows: rows.start - rows.stop)
        kept = [rows for rows in longest_first[:MAX_STRETCHES] if rows.stop - rows.start >= _MIN_ROWS]
        kept.sort(key=lambda rows: rows.start)
        if not kept:
            raise InputError(
                f"{self.name}: line {recording.lines[measured][parts[1].start]}: follows the first of "
                f"{len(parts) - 1} long gaps, which leave no {_MIN_ROWS} samples in succession; record the motion again"
            )
        for rows in kept:
            self._refuse_half_turns(values[measured][rows][:, recording.marker_angles], recording.lines[measured][rows])
        shapes = [recording.shapes[measured][rows] for rows in kept]
        for column, joint in enumerate(joints):
            if joint.quantity == "angle":
                unwrapped = unwrap_joint(joint, [part[:, column] for part in shapes])
                for part, angles in zip(shapes, unwrapped, strict=True):
                    part[:, column] = angles
        self.stretches = []
        for rows, part in zip(kept, shapes, strict=True):
            x, y, heading = recording.poses[measured][rows].T
            poses = np.column_stack([x, y, np.unwrap(heading)])
            self.stretches.append(MeasuredStretch(times[rows], part, poses))
            spikes = spike_starts(times[rows], np.hstack([part, poses]))
            self._spike_lines += recording.lines[measured][rows][spikes].tolist()
        used = sum(len(stretch.times) for stretch in self.stretches)
        self.samples = {"used": used, "lost": lost, "unused": len(times) - used}
        self.notes = [*recording.notes, *self._gap_notes(times, parts)]

    def _refuse_half_turns(self, angles: Array, lines: NDArray[np.int_]) -> None:
        """Refuse an angle that jumps as it does when a tracker confuses the two markers on a link."""
        jumps = lines[1:][(np.abs(np.diff(np.unwrap(angles, axis=0), axis=0)) > _HALF_TURN).any(axis=1)]
        if jumps.size:
            raise InputError(
                f"{self.name}: line {jumps[0]}: a link turns round since the sample before, as if its markers were "
                "exchanged; correct their labels, or empty their cells"
            )

    def _most_often_lost(self) -> str:
        name = self._recording.most_often_lost() if self._recording else ""
        return f" ('{name}' is lost most often)" if name else ""

    def _gap_notes(self, times: Array, parts: list[slice]) -> list[str]:
        notes = []
        if self.samples["lost"]:
            total = sum(self.samples.values())
            notes.append(f"skipped {_counted(self.samples['lost'], 'lost sample')} of {total}{self._most_often_lost()}")
        longest_step = max(np.diff(stretch.times).max() for stretch in self.stretches)
        if longest_step > GAP_STEPS * np.median(np.diff(times)):
            notes.append(f"the smoothed motion crosses short gaps of up to {longest_step:.3g} s")
        if len(parts) > 1:
            gap_start, gap_end = times[parts[1].start - 1 : parts[1].start + 1]
            notes.append(
                f"cut the recording at {_counted(len(parts) - 1, 'long gap')}, the first from {gap_start:.4g} to "
                f"{gap_end:.4g} s; the theory starts afresh after each, and whole turns within one are not counted"
            )
        if self.samples["unused"]:
            notes.append(
                f"left out {_counted(self.samples['unused'], 'measured sample')} between gaps, since a fit uses the "
                f"{MAX_STRETCHES} longest stretches that have at least {_MIN_ROWS}"
            )
        return notes

    def _require_plausible_distance(self, robot: Robot) -> None:
        first = self.stretches[0]
        first_cycle = first.pose_spline.curve(first.times)[first.cycles[0], :2]
        path_length = np.linalg.norm(np.diff(first_cycle, axis=0), axis=1).sum()
        if path_length > 10 * loop_scale(robot) * len(robot.links):
            raise InputError(
                f"{self.name}: columns 'x' and 'y': cover {path_length:.4g} in one cycle, so they could be in "
                "metres or millimetres; name them like 'x (mm)' or 'x (m)'"
            )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
