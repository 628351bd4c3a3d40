"""A connection and a metric that are given by their values on a grid, as arrays or in a CSV file."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.csv_files import CsvColumns
from linkwright.core.csv_units import UNITS, mentioned_unit, split_unit
from linkwright.core.errors import InputError
from linkwright.core.files import read_text
from linkwright.core.formatting import percent
from linkwright.core.groups import Group

MAX_JOINTS = 6
"""The number of joints of a table. A spline's value takes time as 4 to this power."""
_FEWEST_POSITIONS = 4  # which decide a cubic
_COARSE = 0.01  # the error of interpolation, as a share of a row's largest value, that is worth a warning
_SI_UNITS = ("", "-", "1", "m", "rad", "m/m", "m/rad", "rad/m", "rad/rad", "1/m")


class ConnectionTable(NamedTuple):
    """Matrices at every combination of some positions of each joint."""

    grid: list[Array]
    """The increasing positions of each joint."""
    connection: Array
    """A(r), with an axis for each joint before the two of the matrix."""
    metric: Array | None
    doubts: list[str]


def table_of_arrays(
    grid: object, connection: ArrayLike | None, metric: ArrayLike | None, joints: Sequence[str], group: Group
) -> ConnectionTable:
    """Check a user's arrays. A message starts with the argument's name."""
    if not isinstance(grid, list | tuple | np.ndarray) or len(grid) != len(joints):
        raise InputError(f"table: give a CSV file's path, or a list of positions for each of {', '.join(joints)}")
    axes = [_finite_array(f"table: {name}", positions) for name, positions in zip(joints, grid, strict=True)]
    for name, positions in zip(joints, axes, strict=True):
        if positions.ndim != 1 or len(positions) < _FEWEST_POSITIONS or np.any(np.diff(positions) <= 0):
            raise InputError(f"table: {name}: give a flat list of at least {_FEWEST_POSITIONS} increasing positions")

    def matrices(name: str, values: ArrayLike | None, rows: int) -> Array:
        array = _finite_array(name, values)
        expected = (*map(len, axes), rows, len(joints))
        if array.shape != expected:
            raise InputError(
                f"{name}: has the shape {array.shape}; give {expected}, which is an axis for each of "
                f"{', '.join(joints)}, and then the matrix's rows and columns"
            )
        return array

    metric_values = None if metric is None else matrices("metric", metric, len(joints))
    return ConnectionTable(axes, matrices("connection", connection, group.dimension), metric_values, [])


def _finite_array(name: str, values: ArrayLike | None) -> Array:
    try:
        array = np.array(np.nan if np.iscomplexobj(values) else values, dtype=float)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        first = f", but entry {np.argwhere(~np.isfinite(array))[0].tolist()} is not" if array.ndim else ""
        raise InputError(f"{name}: give an array of finite real numbers{first}")
    return array


def read_positions(columns: CsvColumns, joint: str) -> tuple[Array, bool]:
    """Return a joint's column in rad or m, whichever its unit says, and whether that unit was another."""
    quantity = "length" if any(unit in UNITS["length"] for unit in _units(columns, joint)) else "angle"
    heading = columns.heading([joint], quantity)
    unit = columns.unit([joint], quantity)
    titles = " ".join([columns.preamble.text, *heading.groups])
    if not unit and (mentioned := columns.preamble.unit("length") or mentioned_unit(titles, "length")):
        raise InputError(
            f"{columns.file}: column '{heading}': has no unit, but a title mentions '{mentioned}'; "
            f"name it '{joint} ({mentioned})' or '{joint} (rad)'"
        )
    return columns.read([joint], quantity), UNITS[quantity].get(unit, 1.0) != 1.0


def _units(columns: CsvColumns, name: str) -> list[str]:
    """The units that the header gives a column, in its name or in a row of their own."""
    heading = columns.heading([name], "number")
    return [*heading.units, "" if heading.name == name else split_unit(heading.name)[1]]


def table_of_file(path: Path, joints: Sequence[str], group: Group) -> ConnectionTable:
    """Read a CSV file that has a row for each point of a grid, in any order."""
    columns = CsvColumns(str(path), read_text(path), joints)
    grid, places, doubts = [], [], []
    for name in joints:
        positions, is_converted = read_positions(columns, name)
        distinct, place = np.unique(positions, return_inverse=True)
        if len(distinct) < _FEWEST_POSITIONS:
            raise InputError(
                f"{path}: column '{name}': has {len(distinct)} positions; give at least {_FEWEST_POSITIONS}"
            )
        grid.append(distinct)
        places.append(place)
        if is_converted:
            doubts.append(
                f"{name} was converted to rad or m, but the other columns were taken to be in SI units already"
            )
    sizes = [len(positions) for positions in grid]
    if prod(sizes) != len(columns.lines) or len(np.unique(places, axis=1).T) != len(columns.lines):
        raise InputError(
            f"{path}: its {len(columns.lines)} rows are no full grid of the {' by '.join(map(str, sizes))} positions "
            f"of {', '.join(joints)}; give one row for each combination, and write each position alike in all its rows"
        )
    order = np.lexsort(places[::-1])

    def on_grid(*names: str) -> Array:
        return columns.numbers(names, "number")[order].reshape(sizes)

    connection = np.empty((*sizes, group.dimension, len(joints)))
    for row, axis in enumerate(group.axes):
        for column, joint in enumerate(joints):
            spellings = [f"A_{axis.replace('θ', 'theta')}_{joint}", f"A_{axis}_{joint}"]
            name = next((each for each in spellings if columns.has(each)), spellings[0])
            connection[..., row, column] = on_grid(name)
            if other := [unit for unit in _units(columns, name) if unit.replace(" ", "") not in _SI_UNITS]:
                raise InputError(f"{path}: column '{name}': is in {other[0]}; convert it to m or rad, per rad or m")
    pairs = {
        (i, j): [f"M_{joints[i]}_{joints[j]}", f"M_{joints[j]}_{joints[i]}"]
        for i, j in combinations_with_replacement(range(len(joints)), 2)
    }
    if not any(
        heading.name.lower().startswith(("m_", "m ")) and heading.name not in joints for heading in columns.headings
    ):
        return ConnectionTable(grid, connection, None, doubts)
    metric = np.empty((*sizes, len(joints), len(joints)))
    for (i, j), names in pairs.items():
        given = [name for name in names if columns.has(name)] or names
        units = " ".join(unit for name in given for unit in _units(columns, name))
        if scaled := mentioned_unit(units, "length") or mentioned_unit(units, "angle"):
            raise InputError(f"{path}: column '{given[0]}': has {scaled} in its unit; convert it to m and rad")
        metric[..., i, j] = on_grid(given[0])
        metric[..., j, i] = on_grid(given[-1])
    return ConnectionTable(grid, connection, metric, doubts)


def spline(grid: Sequence[Array], values: Array, degrees: Sequence[int] | None = None) -> Callable[[Array], Array]:
    """Return the spline through values on a grid, by default a cubic, as a function of an array of shapes."""
    from scipy.interpolate import NdBSpline, make_interp_spline

    degrees = degrees or [3] * len(grid)
    knots = []
    for axis, (positions, degree) in enumerate(zip(grid, degrees, strict=True)):
        along_axis = make_interp_spline(positions, values, degree, axis=axis)
        knots.append(along_axis.t)
        values = np.moveaxis(along_axis.c, 0, axis)
    return NdBSpline(tuple(knots), values, tuple(degrees))


def coarseness(name: str, grid: Sequence[Array], values: Array) -> list[str]:
    """Return a warning if splines of two degrees differ much between the grid's points, and otherwise none."""
    random = np.random.default_rng(0)
    middles = np.column_stack([random.choice((axis[1:] + axis[:-1]) / 2, 400) for axis in grid])
    other = spline(grid, values, [5 if len(axis) > 5 else 2 for axis in grid])
    differences = np.abs(spline(grid, values)(middles) - other(middles)).max(axis=(0, 2))
    sizes = np.abs(values).reshape(-1, *values.shape[-2:]).max(axis=(0, 2))
    error = float((differences / np.maximum(sizes, 1e-9 * sizes.max() + 1e-300)).max())
    if error < _COARSE:
        return []
    return [f"the table is coarse or noisy: between its points the {name} is uncertain by about {percent(error)}"]
