"""The time of each row of a recording, from a time column, from frame numbers, or from the order of the rows."""

import math

import numpy as np

from linkwright.analysis.fitting.recorded_columns import RecordedColumns
from linkwright.core.arrays import Array
from linkwright.core.csv_tables import FRAME_NAMES, TIME_NAMES
from linkwright.core.errors import InputError

_SUB_FRAME_NAMES = ("sub frame",)


def read_times(columns: RecordedColumns) -> Array:
    """Return the time of each row in s, or NaN where it has none."""
    table = columns.table
    given_rate = columns.options.rate
    stated_rate = table.preamble.rate(table.has(*_SUB_FRAME_NAMES))
    if given_rate and stated_rate and not math.isclose(given_rate, stated_rate, rel_tol=1e-4):
        raise InputError(f"{columns.file}: states a rate of {stated_rate:g} Hz, not {given_rate:g}; leave `rate` out")
    rate = given_rate or stated_rate
    renamed = columns.options.renamed
    if columns.has(TIME_NAMES) and ("time" in renamed or "frame" not in renamed):
        times = _from_time_column(columns, rate)
    elif columns.has(FRAME_NAMES):
        if not rate:
            raise InputError(f"{columns.file}: numbers its frames but states no rate; give `rate` (--rate), in Hz")
        times = _frame_numbers(columns) / rate
    elif rate and (given_rate or table.preamble.is_qualisys):
        times = _row_numbers(columns) / rate
    else:
        error = table.unknown_name("column", "time", (str(heading) for heading in table.headings if heading.name))
        raise InputError(f"{error}. Name it in `columns` (--column time=NAME) or, if there is none, give `rate`")
    table.require_increasing(times)
    return times


def _from_time_column(columns: RecordedColumns, rate: float | None) -> Array:
    times = columns.read(TIME_NAMES, "time")
    columns.table.require_increasing(times)
    steps = np.diff(times[np.isfinite(times)])
    if steps.size and np.median(steps) >= 1 and not columns.unit(TIME_NAMES, "time"):
        raise InputError(
            f"{columns.file}: column 'time': rises by {np.median(steps):.4g} a row, so it could be in seconds, "
            "milliseconds or frames; name it 'time (s)', 'time (ms)' or 'frame'"
        )
    if rate and columns.has(FRAME_NAMES):
        # The frames give the same times without rounding, which Motive can do to whole milliseconds.
        frame_times = _frame_numbers(columns) / rate
        if np.ptp(frame_times - times) < 1 / rate:
            return frame_times
    if (
        columns.options.rate
        and steps.size
        and not math.isclose(np.median(steps) * columns.options.rate, 1, rel_tol=0.02)
    ):
        raise InputError(
            f"{columns.file}: its times rise by {np.median(steps):.4g} s a row, which is not a rate of {rate:g} Hz; "
            "leave `rate` out or, if the times are wrong, name the frame numbers in `columns` (--column frame=NAME)"
        )
    return times


def _frame_numbers(columns: RecordedColumns) -> Array:
    """Count the rows by their frames. Where Vicon divides frames into sub-frames, its rate is that of the latter."""
    frames = columns.read(FRAME_NAMES, "number")
    if not columns.table.has(*_SUB_FRAME_NAMES):
        return frames
    sub_frames = columns.table.numbers(_SUB_FRAME_NAMES, "number", gaps=True)
    return frames * (np.nanmax(sub_frames, initial=0) + 1) + sub_frames


def _row_numbers(columns: RecordedColumns) -> Array:
    """Count the rows of a file with no clock, unless there are signs that some are missing."""
    lines = np.array(columns.table.lines)
    remedy = "export the file with times or frame numbers"
    after_blank = lines[1:][np.diff(lines) > 1]
    if after_blank.size:
        raise InputError(
            f"{columns.file}: line {after_blank[0] - 1} is empty, and may be a lost frame or not; {remedy}"
        )
    stated_count = columns.table.preamble.setting("no of frames")
    if stated_count and stated_count != str(len(lines)):
        raise InputError(
            f"{columns.file}: has {len(lines)} rows for its {stated_count} frames, so their times are unknown; "
            f"{remedy} or, if rows were cut only from its ends, correct NO_OF_FRAMES"
        )
    columns.note("the file has no times or frame numbers, so each row is taken to be the next frame")
    return np.arange(len(lines), dtype=float)
