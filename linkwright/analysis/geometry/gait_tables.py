"""One closed cycle of shapes, from a controller's table and with no robot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from linkwright.analysis.geometry.tables import read_positions
from linkwright.controllers.context import ControllerContext
from linkwright.controllers.gait import Gait
from linkwright.controllers.kinds import KINDS
from linkwright.core.arrays import Array
from linkwright.core.config import parse
from linkwright.core.csv_files import CsvColumns
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import read_text

_KINDS = ("sine", "wave", "fourier", "piecewise", "waypoints", "spline")
_SAMPLES_PER_WAVE = 256
_MAX_WAVES = 1000


def closed_gait(table: object, joints: Sequence[str]) -> Gait:
    """Check a controller's table, and return its gait with the columns in the order of `joints`.

    Raises:
        InputError: A key is wrong, or the gait is no closed loop. The message starts with the key.
    """
    if not (isinstance(table, Mapping) and "kind" in table):
        raise InputError('give a table with a kind, such as {"kind": "sine", "amplitude": [1, 1], "phase": [0, 1.57]}')
    keys: dict[str, Any] = {
        key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in table.items()
    }
    kind = str(keys.pop("kind"))
    if kind not in _KINDS:
        raise InputError(f"kind: {unknown('kind of gait', kind, _KINDS)}")
    if keys.pop("drive", "prescribed") != "prescribed":
        raise InputError("drive: a connection's gait gives positions; remove the key")
    order = keys.pop("joints", joints)
    if not isinstance(order, list | tuple) or sorted(map(str, order)) != sorted(joints):
        raise InputError(f"joints: got {order!r}; list each of {', '.join(joints)} once, or remove the key")
    if kind in ("waypoints", "spline") and keys.get("file") and not keys.keys() & {"points", "times"}:
        file = str(keys.pop("file"))
        columns = CsvColumns(file, read_text(Path(file)), order)
        keys["times"] = columns.times().tolist()
        keys["points"] = np.column_stack([read_positions(columns, name)[0] for name in order]).tolist()

    # Without a file, the number of joints is all that a kind of gait asks of its scenario.
    context = cast(ControllerContext, SimpleNamespace(signals=(len(joints), "joints")))
    gait = parse(KINDS[kind], keys).gait(context)
    pieces = gait.pieces
    if len(pieces) > 1 and np.isinf(pieces[-1].duration):  # a path that is followed once, and then holds still
        pieces = pieces[:-1]
    places = [list(order).index(name) for name in joints]
    gait = Gait(
        tuple(
            replace(
                each, powers=each.powers[:, places], amplitude=each.amplitude[:, places], phase=each.phase[:, places]
            )
            for each in pieces
        )
    )
    _require_closed(gait, joints)
    return gait


def _require_closed(gait: Gait, joints: Sequence[str]) -> None:
    if not np.isfinite(gait.period):
        raise InputError("it holds one shape for ever; give a gait that moves, and returns to its start")
    if gait.period * max(np.abs(piece.omega).max(initial=0) for piece in gait.pieces) > 2 * np.pi * _MAX_WAVES:
        raise InputError(f"it has over {_MAX_WAVES} waves in one cycle; lower omega, or shorten it")
    low, high = extremes(gait).T
    allowed = 1e-9 * (high - low).max() + 1e-14 * np.maximum(-low, high)
    spans = list(gait.spans(gait.period))
    for (start, end, piece), (*_, following) in zip(spans, spans[1:] + spans[:1], strict=True):
        jumps = np.abs(following.at(0.0) - piece.at(end - start))
        joint = int(np.argmax(jumps - allowed))
        if jumps[joint] > allowed[joint] and end == gait.period:
            raise InputError(
                f"it is open: {joints[joint]} ends {jumps[joint]:.3g} from where it starts; "
                "make it end at its first shape"
            )
        if jumps[joint] > allowed[joint]:
            raise InputError(
                f"pieces: {joints[joint]} jumps by {jumps[joint]:.3g} at t = {end:.6g} s; "
                "make the pieces meet, or set blend"
            )


def extremes(gait: Gait) -> Array:
    """Return the lowest and the highest position of each joint in one period, shape (joints, 2)."""
    positions = []
    for start, end, piece in gait.spans(gait.period):
        waves = (end - start) * np.abs(piece.omega).max(initial=0) / (2 * np.pi)
        times, step = np.linspace(0, end - start, int(_SAMPLES_PER_WAVE * max(waves, 0.25)), retstep=True)
        samples = piece.at(times)
        # One step of Newton's method, from each joint's lowest and highest sample to where its speed is zero.
        nearest = times[np.array([samples.argmin(axis=0), samples.argmax(axis=0)])]
        speed, acceleration = (np.diagonal(piece.at(nearest, order), axis1=1, axis2=2) for order in (1, 2))
        shift = np.clip(speed / np.where(acceleration == 0, np.inf, acceleration), -step, step)
        positions += [samples, piece.at(np.clip(nearest - shift, 0, end - start).ravel())]
    stacked = np.vstack(positions)
    return np.column_stack([stacked.min(axis=0), stacked.max(axis=0)])
