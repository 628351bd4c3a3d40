"""Choosing the files of an export and writing them. No file that the scenario reads is ever replaced."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from linkwright.core.errors import InputError
from linkwright.core.files import read_bytes, require_writable, write_atomically
from linkwright.export.losses import SIGNATURE, Loss
from linkwright.export.mjcf import export_mjcf
from linkwright.export.urdf import export_urdf
from linkwright.robots.reading.expand import source_files
from linkwright.scenario import Scenario
from linkwright.scenario.loading import robot_file

Format = Literal["mjcf", "urdf"]

_FORMAT_OF_SUFFIX: dict[str, Format] = {".xml": "mjcf", ".mjcf": "mjcf", ".urdf": "urdf"}
_USUAL_SUFFIX: dict[Format, str] = {"mjcf": ".xml", "urdf": ".urdf"}
_HEAD = 200  # bytes, within which an exported file has its signature


class ExportedFile(NamedTuple):
    """A file that has been written, and what it loses."""

    path: Path
    format: Format
    losses: list[Loss]


def export_files(scenario: Scenario, out: Path, only: Format | None = None) -> list[ExportedFile]:
    """Write a scenario for other tools. Nothing is written unless every file can be made.

    Args:
        scenario: A scenario that was loaded from its files.
        out: A file, whose suffix gives its format, or a folder for files that are named after the scenario.
        only: The one format to write. By default a folder gets both.

    Raises:
        InputError: A file cannot be written or is one that the scenario reads, or the format cannot hold the robot.
    """
    paths = _output_paths(scenario, out, only)
    for path in paths.values():
        require_writable(path)
    documents = {}
    for kind, path in paths.items():
        try:
            documents[kind] = export_mjcf(scenario) if kind == "mjcf" else export_urdf(scenario, path.parent)
        except InputError as error:
            if len(paths) == 1:
                raise
            raise InputError(f"{error}. For the URDF alone, give --format urdf") from None
    for kind, path in paths.items():
        with write_atomically(path) as stream:
            stream.write(documents[kind].text.encode())
    return [ExportedFile(path, kind, documents[kind].losses) for kind, path in paths.items()]


def _output_paths(scenario: Scenario, out: Path, only: Format | None) -> dict[Format, Path]:
    inputs = _input_files(scenario)
    if os.path.isdir(out) or not out.suffix:  # noqa: PTH112  (`Path.is_dir` raises for a name that is too long)
        kinds = [only] if only else list(_USUAL_SUFFIX)
        return {kind: _unused_path(out, scenario.name, _USUAL_SUFFIX[kind], inputs) for kind in kinds}
    kind = _FORMAT_OF_SUFFIX.get(out.suffix.lower())
    if kind is None:
        raise InputError(f"--out {out}: has an unknown suffix; give .xml or .mjcf for MJCF, .urdf, or a folder")
    if only and only != kind:
        raise InputError(f"--out {out}: is no name for --format {only}; end it in {_USUAL_SUFFIX[only]}")
    if _is_among(out, inputs):
        raise InputError(f"--out {out}: is a file that the scenario reads; give another name")
    if os.path.exists(out) and not out.is_file():  # noqa: PTH110
        raise InputError(f"--out {out}: is not an ordinary file; give another name")
    return {kind: out}


def _unused_path(folder: Path, name: str, suffix: str, inputs: Sequence[Path]) -> Path:
    """Return a path that is named after the scenario. Since the user did not choose it, only an export is replaced."""
    choices = folder / f"{name}{suffix}", folder / f"{name}-export{suffix}"
    for path in choices:
        if not os.path.lexists(path) or (_is_an_export(path) and not _is_among(path, inputs)):
            return path
    raise InputError(f"{choices[0]} and {choices[1]} are in use; name the file to write with --out")


def _is_an_export(path: Path) -> bool:
    return path.is_file() and SIGNATURE.encode() in read_bytes(path)[:_HEAD]


def _is_among(path: Path, files: Sequence[Path]) -> bool:
    """Return whether a path leads to one of the files, be it through a link or in another case."""
    return os.path.exists(path) and any(os.path.exists(file) and path.samefile(file) for file in files)  # noqa: PTH110


def _input_files(scenario: Scenario) -> list[Path]:
    """Return the files of the robot and the objects, with all that they include, and the other attachments."""
    settings, folder = scenario.settings, scenario.origin.folder or Path()
    robot = robot_file(settings, folder)
    files = source_files(robot, settings.parameters)
    if settings.engine.parameters:
        files += source_files(robot, settings.parameters | settings.engine.parameters)
    for item in settings.world.objects:
        if item.urdf:
            files += source_files(folder / item.urdf, {})
    return files + [folder / name for name in scenario.files]
