"""Reading a run file."""

import io
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.core import limits
from linkwright.core.config import parse
from linkwright.core.errors import InputError
from linkwright.core.files import Attachments, read_bytes
from linkwright.robots.urdf import parse_robot
from linkwright.scenario.resolved import resolve
from linkwright.scenario.settings import Settings
from linkwright.trajectory.events import Event
from linkwright.trajectory.record import ARRAYS, Trajectory
from linkwright.trajectory.run_file import FORMAT


def _check_shapes(arrays: dict[str, Any], joints: int) -> None:
    widths = dict(zip(ARRAYS, [(), (3,), (4,), (3,), (3,), (joints,), (joints,), (joints,)], strict=True))
    for name, array in arrays.items():
        if array.shape != (wanted := (len(arrays["time"]), *widths.get(name, array.shape[1:]))):
            raise InputError(f"{name}: has the shape {array.shape} in place of {wanted}; save the run again")


def load_run(path: str | os.PathLike[str]) -> Trajectory:
    """Read a saved run. Its `scenario` can be simulated again without the original files, meshes aside."""
    content = read_bytes(Path(path))
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > limits.BINARY_BYTES:
                raise InputError(f"unpacks past the limit of {limits.BINARY_BYTES // limits.MB:,} MB; record less")
            arrays = dict(archive)
        meta = json.loads(str(arrays.pop("meta")))
        if meta["format"] > FORMAT:
            raise InputError(f"is in format {meta['format']}, and this version reads {FORMAT}; upgrade Linkwright")
        settings = parse(Settings, meta["scenario"])
        robots = [parse_robot(urdf, settings.repair_inertia) for urdf in (meta["urdf"], meta["engine_urdf"]) if urdf]
        robot = replace(robots[0], arguments=tuple(meta["arguments"].items()))
        engine_arguments = tuple(meta.get("engine_arguments", {}).items())
        engine_robot = replace(robots[1], arguments=engine_arguments) if meta["engine_urdf"] else robot
        files = Attachments(None, meta["files"])
        scenario = resolve(meta["name"], settings, robot, engine_robot, files, tuple(meta.get("assumptions", ())))
        _check_shapes(arrays, len(robot.moving))
        columns = {name: arrays.pop(name) for name in ARRAYS}
        events = tuple(Event(**event) for event in meta["events"])
        return Trajectory(scenario, meta["solver"], **columns, channels=arrays, events=events)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # a damaged archive fails in zipfile, zlib, NumPy or json, each with its own errors
        raise InputError(f"{path}: not a whole Linkwright run file; was it cut short? Save the run again") from error
