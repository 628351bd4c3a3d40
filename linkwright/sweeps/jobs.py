"""Turning a point of a sweep into a self-contained job, which can be hashed and run on a machine without the files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pydantic.main import IncEx

from linkwright.controllers.build import read_files
from linkwright.core.errors import InputError
from linkwright.core.files import Attachments, read_bytes
from linkwright.core.python_files import NOT_STORED
from linkwright.elements.user import UserElements
from linkwright.robots.mesh_files import is_missing
from linkwright.robots.reading.options import ReadOptions
from linkwright.robots.reading.urdf import robot_text
from linkwright.scenario import Scenario
from linkwright.scenario.loading import apply_overrides, given_keys, kept_assumptions, robot_file, with_filled_lists
from linkwright.scenario.settings import Settings, read_options, xacro_arguments
from linkwright.sweeps.keys import KeyInputs, content_hash
from linkwright.sweeps.user_functions import UserFunctions
from linkwright.trajectory.run_file import library_versions
from linkwright.world.environment import WorldConfig, load_environment

_NOT_HASHED: dict[str, IncEx | bool] = {
    "robot": True,
    "description": True,
    "parameters": True,
    "engine": {"parameters"},
}
"""The settings that a job's key leaves out. If they affect the result, they do so through the expanded robot."""


@cache
def software_versions(with_mujoco: bool = False) -> dict[str, str]:
    """Return the libraries' versions, and a hash of Linkwright's own code, which can change within a version."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return library_versions(with_mujoco) | {"code": content_hash(code)}


@dataclass(frozen=True)
class ExpandedRobot:
    """A robot file after xacro has expanded it."""

    urdf: str
    """The whole URDF text."""
    portable: str
    """The URDF text without visuals, and with each mesh named by a hash of its content."""
    meshes: tuple[str, ...]
    """The names of the meshes in `portable`."""
    arguments: tuple[tuple[str, str], ...]
    """Every xacro argument, with the value it took."""


@dataclass(frozen=True)
class WorldFiles:
    """The files of a world's terrain and objects."""

    texts: dict[str, str]
    """By name, as a scenario holds them. That of an object's mesh is its path."""
    portable: dict[str, str]
    """The texts of the objects again, without visuals and with each mesh named by a hash of its content."""
    meshes: tuple[str, ...]
    """The names of the meshes in `portable`."""
    digest: str
    """A hash of the content of all of them."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs to run one point of a sweep, apart from the content of meshes."""

    key: str
    """A hash of everything that decides the result. Points with the same key share one result."""
    name: str
    """The scenario's name."""
    settings: dict[str, Any]
    """The scenario's keys, with the point's overrides applied."""
    robots: tuple[ExpandedRobot, ...]
    """The theory's robot, and then the engine's if it differs."""
    files: dict[str, str]
    """The text of the files that the controller, the elements and the world need, by name."""
    world: WorldFiles
    assumptions: tuple[str, ...]
    """The notes on what was assumed for a bare robot file."""
    uses_mujoco: bool
    """Whether the result depends on MuJoCo, and so on its version."""

    @property
    def meshes(self) -> set[str]:
        """The names of the meshes that it needs."""
        return set(self.world.meshes).union(*(robot.meshes for robot in self.robots))


def _keys_that_name_files(world: WorldConfig) -> WorldConfig:
    """Return a world with no more than reading its files needs, so that the points that share them read them once."""
    has_height_map = getattr(world.terrain, "file", None) is not None
    has_object_files = any(item.mesh is not None or item.urdf is not None for item in world.objects)
    return WorldConfig(
        terrain=world.terrain if has_height_map else None, objects=world.objects if has_object_files else ()
    )


class JobBuilder:
    """Makes the job for each point of a sweep. Files are read once, so editing one meanwhile cannot mix versions."""

    def __init__(self, scenario: Scenario, solver: str, functions: UserFunctions | None = None) -> None:
        if NOT_STORED in (scenario.settings.plain()["controller"] or {}).values():
            raise InputError(
                'controller.function: a sweep cannot key or send a Python object; name it like "file.py:name"'
            )
        if any(isinstance(table["kind"], type) for table in scenario.settings.elements):
            raise InputError('elements: a sweep cannot key or send a Python class; name its kind like "file.py:Name"')
        self._scenario = scenario
        self._solver = solver
        self._functions = [content_hash(content) for content in functions.contents] if functions else []
        self._files = Attachments(scenario.origin.folder, dict(scenario.files))
        self._expand_cached = lru_cache(maxsize=256)(self._expand)
        self._world_files_cached = lru_cache(maxsize=256)(self._world_files)
        self._store_mesh_cached = cache(self._store_mesh)
        self.meshes: dict[str, bytes] = {}
        """The content of every collision mesh of the jobs so far, by the name that they give it."""

    def overrides(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return a point's overrides. A single number for one of the controller's lists is repeated to fill it."""
        return with_filled_lists(self._scenario, point)

    def __call__(self, point: Mapping[str, Any]) -> Job:
        """Make the job for a point, which maps dotted scenario keys to values."""
        job, _ = self.with_key_inputs(point)
        return job

    def with_key_inputs(self, point: Mapping[str, Any]) -> tuple[Job, KeyInputs]:
        """Return a point's job, and what its key was made from."""
        settings = apply_overrides(given_keys(self._scenario), self.overrides(point))
        robots = self._robots_of(settings)
        files = self._files_of(settings)
        world = self._world_files_cached(_keys_that_name_files(settings.world))
        # Integers are read back as floats, so that 1 and 1.0 give the same key.
        hashed_settings = json.loads(json.dumps(settings.plain(exclude=_NOT_HASHED)), parse_int=float)
        in_mujoco = settings.engine.backend == "mujoco"
        if not in_mujoco:  # so that the default changes no key
            del hashed_settings["engine"]["backend"]
        uses_mujoco = self._solver == "audit" or (in_mujoco and self._solver != "theory")
        others = [[robot.portable for robot in robots], files, world.digest]
        others += [self._solver, self._functions, software_versions(uses_mujoco)]
        inputs = KeyInputs(hashed_settings, content_hash(json.dumps(others, sort_keys=True).encode()))
        assumptions = kept_assumptions(self._scenario, settings)
        job = Job(
            inputs.key,
            self._scenario.name,
            settings.plain(exclude_unset=True),
            robots,
            files | world.texts,
            world,
            assumptions,
            uses_mujoco,
        )
        return job, inputs

    def _robots_of(self, settings: Settings) -> tuple[ExpandedRobot, ...]:
        """Expand the theory's robot, and then the engine's if it has parameters of its own."""
        path = robot_file(settings, self._files.folder)
        robots = []
        for parameters in xacro_arguments(settings):
            arguments = tuple((name, str(value)) for name, value in parameters.items())
            robots.append(self._expand_cached(path, arguments, read_options(settings)))
        return tuple(robots)

    def _files_of(self, settings: Settings) -> dict[str, str]:
        """Return the text of just those files that a point's controller and elements need, imported ones included."""
        needed = Attachments(self._files.folder, source=self._files)
        read_files(settings.controller or {}, needed)
        UserElements(settings.elements, needed)  # constructing it reads the elements' files
        return needed.texts

    def _world_files(self, world: WorldConfig) -> WorldFiles:
        """Read the files of the terrain and the objects, and store the objects' collision meshes."""
        needed = Attachments(self._files.folder, source=self._files)
        load_environment(world, (), needed)
        portable: dict[str, str] = {}
        meshes: list[str] = []
        for item in world.objects:
            if item.mesh is not None:
                portable[item.mesh] = self._store_mesh_cached(needed.texts[item.mesh])
                meshes.append(portable[item.mesh])
            elif item.urdf is not None:
                portable[item.urdf], names = self._portable(needed.texts[item.urdf])
                meshes += names
        digest = content_hash(json.dumps(needed.texts | portable, sort_keys=True).encode())
        return WorldFiles(needed.texts, portable, tuple(meshes), digest)

    def _expand(self, path: Path, arguments: tuple[tuple[str, str], ...], options: ReadOptions) -> ExpandedRobot:
        """Expand a robot file with these xacro arguments, and store its collision meshes."""
        urdf, used_arguments = robot_text(path, dict(arguments), options)
        return ExpandedRobot(urdf, *self._portable(urdf), tuple(used_arguments.items()))

    def _portable(self, urdf: str) -> tuple[str, tuple[str, ...]]:
        """Store a URDF's collision meshes. Return it without visuals and with their new names, and those names."""
        root = ElementTree.fromstring(urdf)
        for link in root.findall("link"):
            link[:] = [part for part in link if part.tag != "visual"]
        mesh_names = []
        for mesh in root.findall("link/collision/geometry/mesh[@filename]"):
            if is_missing(mesh.attrib["filename"]):  # only a point that needs the mesh refuses that
                continue
            name = self._store_mesh_cached(mesh.attrib["filename"])
            mesh.set("filename", name)
            mesh_names.append(name)
        return ElementTree.tostring(root, "unicode"), tuple(mesh_names)

    def _store_mesh(self, file: str) -> str:
        """Read a mesh into `meshes`, and return its name there: a hash of its content, and its suffix."""
        content = read_bytes(Path(file))
        name = content_hash(content) + Path(file).suffix
        self.meshes[name] = content
        return name
