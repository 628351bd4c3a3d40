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
    stated = table.preamble.rates(table.has(*_SUB_FRAME_NAMES))
    is_guess = "frequency" in stated and not table.preamble.is_qualisys
    choices = " or ".join(f"{rate:g}" for rate in dict.fromkeys(stated.values()))
    is_stated = any(math.isclose(given_rate or 0, rate, rel_tol=1e-4) for rate in stated.values())
    if given_rate and stated and not (is_stated or is_guess):
        raise InputError(f"{columns.file}: states a rate of {choices} Hz, not {given_rate:g}; leave `rate` out")
    rate = given_rate or (max(stated.values()) if len(set(stated.values())) == 1 else None)
    renamed = columns.options.renamed
    if columns.has(TIME_NAMES) and ("time" in renamed or "frame" not in renamed):
        times = _from_time_column(columns, rate)
    elif columns.has(FRAME_NAMES):
        if not rate:
            problem = f"could have a rate of {choices} Hz" if stated else "states no rate"
            raise InputError(f"{columns.file}: numbers its frames but {problem}; give `rate` (--rate), in Hz")
        if is_guess and not given_rate:
            columns.note(f"its frequency, {rate:g} Hz, is taken to be the frame rate; if it is not, give `rate`")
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
        if np.ptp(frame_times - times) < min(1 / rate, 1.01 * _last_place(times)):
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


def _last_place(times: Array) -> float:
    """Return the power of ten, from 1 s to 1 µs, that times were rounded to."""
    return next((10.0**-places for places in range(6) if np.abs(times - times.round(places)).max() < 1e-9), 1e-6)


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
