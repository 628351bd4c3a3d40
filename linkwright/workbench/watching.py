"""Noticing that a scenario's files have changed on disk."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from linkwright.core.errors import InputError
from linkwright.robots.reading.expand import source_files
from linkwright.scenario import Scenario
from linkwright.scenario.loading import robot_file

_INPUT_SUFFIXES = (".toml", ".urdf", ".xacro", ".xml", ".py", ".csv", ".yaml")

_Stamp = tuple[int, int] | None


def files_of(scenario: Scenario) -> list[Path]:
    """Return the robot's files with their includes and meshes, and those of the controller, elements and world."""
    folder = scenario.origin.folder
    if folder is None:
        return []
    shapes = [shape for link in scenario.engine_robot.links for shape in (*link.visuals, *link.collisions)]
    files = [folder / name for name in scenario.files] + [Path(shape.file) for shape in shapes if shape.file]
    with suppress(InputError):  # it has changed again already, which its stamp will show
        robot = robot_file(scenario.settings, folder)
        files.append(robot)
        files += source_files(robot, scenario.settings.parameters)
    return files


def inputs_beside(files: Iterable[Path]) -> list[Path]:
    """Return the files in the same folders that a scenario which did not load may have been reading."""
    folders = {file.parent for file in files if file.suffix.lower() in _INPUT_SUFFIXES}
    return [path for folder in folders for path in folder.glob("*") if path.suffix.lower() in _INPUT_SUFFIXES]


class FileWatch:
    """Compares the size and the time of change of some files from one call to the next."""

    def __init__(self) -> None:
        self._loaded: dict[Path, _Stamp] = {}
        self._last_seen: dict[Path, _Stamp] = {}

    @property
    def files(self) -> list[Path]:
        """Those that are watched."""
        return list(self._loaded)

    def watch(self, files: Iterable[Path]) -> None:
        """Watch these files from now on. A change since the last `changed` to one that was watched still counts."""
        self._loaded = {file: self._last_seen.get(file) or _stamp(file) for file in files}
        self._last_seen = dict(self._loaded)

    def changed(self) -> list[Path]:
        """Return the files that have changed, once all have stood still since the last call and so are fully saved."""
        before, self._last_seen = self._last_seen, {file: _stamp(file) for file in self._loaded}
        if before != self._last_seen:
            return []
        changed = [file for file, stamp in self._loaded.items() if stamp != before[file]]
        self._loaded = before
        return changed


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
