"""Noticing that a scenario's files have changed on disk."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from linkwright.core.errors import InputError
from linkwright.robots.reading.expand import source_files
from linkwright.scenario import Scenario
from linkwright.scenario.loading import robot_file

_INPUT_SUFFIXES = (".toml", ".urdf", ".xacro", ".xml", ".py", ".csv", ".yaml", ".stl", ".obj", ".dae")
_MAX_SEARCHED = 1000  # files and folders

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


def _inputs_under(folder: Path) -> Iterator[Path]:
    """Yield the files in and under a folder that a scenario could read, the nearest first, as far as that is quick."""
    waiting = deque([folder])
    for _ in range(_MAX_SEARCHED):
        if not waiting:
            return
        path = waiting.popleft()
        if path.suffix.lower() in _INPUT_SUFFIXES:
            yield path
        else:
            with suppress(OSError):
                waiting += islice((entry for entry in path.iterdir() if entry.name[0] != "."), _MAX_SEARCHED)


class FileWatch:
    """Compares the size and the time of change of some files from one call to the next.

    Args:
        files: What to watch.
        since: When the files began to be read, from `time.time_ns`. One that was written later has changed already.
        widely: Whether to watch whatever comes, goes or changes in and under the folders of the files too. It is for a
            scenario that did not load, whose files are not all known.
    """

    def __init__(self, files: Iterable[Path] = (), since: int = 0, widely: bool = False) -> None:
        self.files = list(files)
        self._folders = {file.parent for file in self.files if widely and file.suffix.lower() in _INPUT_SUFFIXES}
        self._last_seen = self._stamps()
        now = time.time_ns()
        self._loaded = {
            file: stamp for file, stamp in self._last_seen.items() if not (stamp and since <= stamp[1] <= now)
        }

    def _stamps(self) -> dict[Path, _Stamp]:
        found = (file for folder in self._folders for file in _inputs_under(folder))
        return {file: _stamp(file) for file in (*self.files, *found)}

    def changed(self) -> bool:
        """Return whether a file has changed, once all have stood still since the last call and so are fully saved."""
        before, self._last_seen = self._last_seen, self._stamps()
        if before != self._last_seen or before == self._loaded:
            return False
        self._loaded = before
        return True


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
