"""Reading a run file."""

import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.config import parse
from linkwright.core.errors import InputError
from linkwright.core.files import Attachments, read_bytes
from linkwright.robots.reading.urdf import parse_robot
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings, read_options
from linkwright.trajectory.events import Event
from linkwright.trajectory.record import ARRAYS, Trajectory
from linkwright.trajectory.run_file import CONTACTS, FORMAT
from linkwright.world.contacts import CONTACT_ARRAYS, Contacts, contact_arrays, contacts_from


def load_run(path: str | os.PathLike[str]) -> Trajectory:
    """Read a run that `Trajectory.save` wrote. This executes none of the code that the file holds.

    Args:
        path: The `.npz` run file.

    Returns:
        The run. Its `scenario` can be simulated again without the original files, except for meshes.

    Raises:
        InputError: The file cannot be read, is damaged or too large, or was written in a newer format.
    """
    content = read_bytes(Path(path))
    try:
        arrays = _unpack(content)
        meta = json.loads(str(arrays.pop("meta")))
        if meta["format"] > FORMAT:
            raise InputError(f"is in format {meta['format']}, and this version reads {FORMAT}; upgrade Linkwright")
        scenario = _stored_scenario(meta)
        contacts = _take_contacts(arrays, scenario)
        _check_shapes(arrays, len(scenario.robot.moving))
        motion = {name: arrays.pop(name) for name in ARRAYS}
        events = tuple(Event(**event) for event in meta["events"])
        return Trajectory(scenario, meta["solver"], **motion, channels=arrays, events=events, _contacts=contacts)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # a damaged archive fails in zipfile, zlib, NumPy or json, each with its own errors
        raise InputError(f"{path}: not a whole Linkwright run file; was it cut short? Save the run again") from error


def _unpack(content: bytes) -> dict[str, Array]:
    """Return the members of an `.npz` archive by name."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > limits.BINARY_BYTES:
            raise InputError(f"unpacks past the limit of {limits.BINARY_BYTES // limits.MB:,} MB; record less")
        return dict(archive)


def _stored_scenario(meta: dict[str, Any]) -> Scenario:
    """Rebuild the scenario from a run file's JSON document."""
    settings = parse(Settings, meta["scenario"])
    options = read_options(settings)
    robot = engine_robot = parse_robot(meta["urdf"], options, meta["arguments"].items())
    if meta["engine_urdf"]:
        engine_robot = parse_robot(meta["engine_urdf"], options, meta.get("engine_arguments", {}).items())
    files = Attachments(None, meta["files"])
    return resolve(meta["name"], settings, robot, engine_robot, files, tuple(meta.get("assumptions", ())))


def _take_contacts(arrays: dict[str, Array], scenario: Scenario) -> Contacts | None:
    """Remove the members that hold contacts from `arrays`, and return those. Format 1 has none."""
    if CONTACTS + "time" not in arrays:
        return None
    stored = {name: arrays.pop(CONTACTS + name) for name in CONTACT_ARRAYS}
    contacts = contacts_from(stored, scenario.environment.bodies)
    if any(array.shape != stored[name].shape for name, array in contact_arrays(contacts).items()):
        raise InputError("contacts: have the wrong shape; save the run again")
    return contacts


def _check_shapes(arrays: dict[str, Array], joint_count: int) -> None:
    """Refuse an array without one row for each sample, and an array of the motion with the wrong columns."""
    row_shapes: dict[str, tuple[int, ...]] = {
        "time": (),
        "xyz": (3,),
        "quaternion": (4,),
        "velocity": (3,),
        "angular_velocity": (3,),
        "positions": (joint_count,),
        "speeds": (joint_count,),
        "efforts": (joint_count,),
    }
    for name, array in arrays.items():
        expected = (len(arrays["time"]), *row_shapes.get(name, array.shape[1:]))
        if array.shape != expected:
            raise InputError(f"{name}: has the shape {array.shape} in place of {expected}; save the run again")
