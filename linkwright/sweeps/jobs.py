"""A point as all that decides its result, so that it can be keyed and sent to a machine without the files."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from linkwright.controllers.build import read_files
from linkwright.core.errors import InputError
from linkwright.core.files import Attachments, read_bytes
from linkwright.core.python_files import NOT_STORED
from linkwright.elements.user import UserElements
from linkwright.robots.expand import expand
from linkwright.scenario import Scenario
from linkwright.scenario.loading import kept_assumptions, keys_of, overridden, robot_file
from linkwright.scenario.settings import Settings
from linkwright.trajectory.run_file import library_versions


@cache
def software_versions() -> dict[str, str]:
    """The versions, and a hash of Linkwright's own code, which can change within a version."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return library_versions() | {"code": _hash(code)}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class ExpandedRobot:
    urdf: str
    portable: str
    """Without visuals, and with each mesh named by its content."""
    meshes: tuple[str, ...]
    arguments: tuple[tuple[str, str], ...]
    """Every xacro argument, with the value it took."""


@dataclass(frozen=True)
class Job:
    key: str
    name: str
    settings: dict[str, Any]
    robots: tuple[ExpandedRobot, ...]
    """The theory's, and then the engine's if it differs."""
    files: dict[str, str]
    assumptions: tuple[str, ...]


class JobBuilder:
    """Files are read once, so editing one during a sweep cannot mix its versions."""

    def __init__(self, scenario: Scenario, solver: str) -> None:
        if NOT_STORED in (scenario.settings.plain()["controller"] or {}).values():
            raise InputError(
                'controller.function: a sweep cannot key or send a Python object; name it like "file.py:name"'
            )
        if any(isinstance(table["kind"], type) for table in scenario.settings.elements):
            raise InputError('elements: a sweep cannot key or send a Python class; name its kind like "file.py:Name"')
        self._scenario, self._solver = scenario, solver
        self._files = Attachments(scenario.origin.folder, dict(scenario.files))
        self._expand, self._mesh = lru_cache(maxsize=256)(self._expanded), cache(self._read_mesh)
        self.meshes: dict[str, bytes] = {}

    def overrides(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A number for one of the controller's lists fills it."""
        lists = {
            f"controller.{k}": len(v)
            for k, v in (self._scenario.settings.controller or {}).items()
            if isinstance(v, list)
        }
        return {
            key: [value] * lists[key] if key in lists and isinstance(value, int | float) else value
            for key, value in point.items()
        }

    def __call__(self, point: Mapping[str, Any]) -> Job:
        settings = overridden(keys_of(self._scenario), self.overrides(point))
        path, own = robot_file(settings, self._files.folder), settings.engine.parameters
        arguments = [settings.parameters, *([settings.parameters | own] if own else [])]
        robots = tuple(self._expand(path, tuple((k, str(v)) for k, v in each.items())) for each in arguments)
        files = self._files_of(settings)
        ignored = {"robot": True, "description": True, "parameters": True, "engine": {"parameters"}}
        deciding = json.loads(json.dumps(settings.plain(exclude=ignored)), parse_int=float)
        whole = [deciding, [robot.portable for robot in robots], files, self._solver, software_versions()]
        key = _hash(json.dumps(whole, sort_keys=True).encode())
        assumptions = kept_assumptions(self._scenario, settings)
        return Job(key, self._scenario.name, settings.plain(exclude_unset=True), robots, files, assumptions)

    def _files_of(self, settings: Settings) -> dict[str, str]:
        """The text of just those files that a point's controller and elements need, imported ones included."""
        needed = Attachments(self._files.folder, source=self._files)
        read_files(settings.controller or {}, needed)
        UserElements(settings.elements, needed)
        return needed.texts

    def _expanded(self, path: Path, arguments: tuple[tuple[str, str], ...]) -> ExpandedRobot:
        urdf, used = expand(path, dict(arguments))
        root, names = ElementTree.fromstring(urdf), []
        for link in root.findall("link"):
            link[:] = [part for part in link if part.tag != "visual"]
        for mesh in root.findall("link/collision/geometry/mesh[@filename]"):
            names.append(self._mesh(mesh.attrib["filename"]))
            mesh.set("filename", names[-1])
        return ExpandedRobot(urdf, ElementTree.tostring(root, "unicode"), tuple(names), tuple(used.items()))

    def _read_mesh(self, file: str) -> str:
        content = read_bytes(Path(file))
        self.meshes[name := _hash(content) + Path(file).suffix] = content
        return name
