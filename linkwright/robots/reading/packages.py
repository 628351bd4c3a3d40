"""Finding ROS packages and the meshes in them, without ROS."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from xml.dom import minidom

from linkwright.core.errors import InputError, errors_about
from linkwright.robots.reading.document import read_document

GUESSED_PACKAGE = "linkwright_guessed_package"
"""The attribute that marks a `<mesh>` whose package was recognised by its files, and not by its name."""
PACKAGE_REMEDY = "put the package beside the robot's folder, or list a folder above it in ROS_PACKAGE_PATH"

_SCHEMES = ("package://", "model://")
_WORKSPACE_DEPTH = 4  # how many folders deep a workspace is searched


class Packages:
    """The packages that can be seen from some robot files, and from the environment variables that ROS sets."""

    def __init__(self) -> None:
        self._name_of = cache(_package_name)
        self._packages_below = cache(self._search_below)

    def folders(self, name: str, files: Sequence[Path]) -> Iterator[Path]:
        """Yield the folders that could be the package `name`, the most certain first."""
        above = _folders_above(files)
        yield from (folder for folder in above if self._name_of(folder) == name)
        installed = (Path(prefix) / "share" / name for prefix in _listed_in("AMENT_PREFIX_PATH"))
        yield from filter(os.path.isdir, installed)
        for workspace in _listed_in("ROS_PACKAGE_PATH"):
            yield from self._packages_below(Path(workspace).absolute()).get(name, ())
        yield from filter(os.path.isdir, (folder / name for folder in above))
        for folder in above:
            if folder.name == "src":  # that of a catkin or colcon workspace
                yield from self._packages_below(folder).get(name, ())

    def _search_below(self, top: Path) -> dict[str, list[Path]]:
        """Return the packages in a workspace by name. A folder directly in it counts even without a package.xml."""
        found: dict[str, list[Path]] = {}
        level = [top]
        for _ in range(1 + _WORKSPACE_DEPTH):
            containers = []
            for folder in level:
                with suppress(InputError):  # a broken package elsewhere in the workspace is no concern of this robot
                    if name := self._name_of(folder):
                        found.setdefault(name, []).append(folder)
                    else:
                        containers.append(folder)
            level = [subfolder for folder in containers for subfolder in _subfolders(folder)]
        for folder in _subfolders(top):
            found.setdefault(folder.name, []).append(folder)
        return found

    def locate_meshes(self, document: minidom.Document, files: Sequence[Path]) -> None:
        """Make each mesh's filename an absolute path. One in an unknown package stays, for its reader to report.

        `files` are the robot file and those that it includes. Expansion forgets which of them named a mesh, so it is
        looked for from each.
        """
        in_packages: dict[str, dict[minidom.Element, str]] = {}
        for mesh in document.getElementsByTagName("mesh"):
            filename = mesh.getAttribute("filename").removeprefix("file://")
            if filename.startswith(_SCHEMES):
                package, _, rest = filename.partition("://")[2].partition("/")
                if package and rest:
                    mesh.setAttribute("filename", filename)
                    in_packages.setdefault(package, {})[mesh] = rest.lstrip("/")
                else:  # onshape-to-robot writes package:///part.stl for a mesh beside the URDF, others for one above
                    above = (_existing(folder, package or rest) for folder in _folders_above(files))
                    nearest = next(filter(None, above), files[0].parent / (package or rest))
                    mesh.setAttribute("filename", str(nearest))
            elif filename:
                mesh.setAttribute("filename", _beside(filename, files))
        for package, meshes in in_packages.items():
            self._locate_in_package(package, meshes, files)

    def _locate_in_package(self, package: str, meshes: dict[minidom.Element, str], files: Sequence[Path]) -> None:
        """Set the filenames of `meshes`, which have the given paths in one package."""
        found = {}
        for path in set(meshes.values()):
            found[path] = next(filter(None, (_existing(folder, path) for folder in self.folders(package, files))), None)
        folder = next(self.folders(package, files), None)
        is_certain = any(found.values()) or (folder and self._name_of(folder) == package)
        guess = None if is_certain else self._moved_package(set(found), files)
        for mesh, path in meshes.items():
            if guess:
                new_folder, old_prefix = guess
                rest = path.removeprefix(old_prefix)
                mesh.setAttribute("filename", str(_existing(new_folder, rest) or new_folder / rest))
                mesh.setAttribute(GUESSED_PACKAGE, f"package://{package}/{old_prefix} to be {new_folder}")
            elif folder:
                mesh.setAttribute("filename", str(found[path] or folder / path))

    def _moved_package(self, paths: set[str], files: Sequence[Path]) -> tuple[Path, str] | None:
        """Look above the robot for a package, or a part of one, that was copied under another name.

        Returns:
            A folder that is no package and holds most of the `paths`, and the start of those paths that it stands for.
        """
        folders_by_depth = zip(*(path.split("/")[:-1] for path in paths), strict=False)
        shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, folders_by_depth)]
        for depth in range(1 + len(shared)):
            prefix = "".join(f"{name}/" for name in shared[:depth])
            if depth and not all("/" in path.removeprefix(prefix) for path in paths):
                break  # a file's name alone is too little to go by
            for folder in _folders_above(files):
                count = sum(bool(_existing(folder, path.removeprefix(prefix))) for path in paths)
                if 2 * count > len(paths) and not self._name_of(folder):
                    return folder, prefix
        return None


def _folders_above(files: Sequence[Path]) -> list[Path]:
    return list(dict.fromkeys(folder for file in files for folder in file.resolve().parents))


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder), ("", [], []))
    return [folder / name for name in sorted(names) if not name.startswith(".")]


def _listed_in(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _package_name(folder: Path) -> str | None:
    """Return the name in a folder's package.xml, or None if it has none."""
    manifest = folder / "package.xml"
    if not os.path.isfile(manifest):  # noqa: PTH113 (unlike `Path`'s, it raises nothing for a forbidden folder)
        return None
    with errors_about("cannot read a package.xml above it"):
        names = read_document(manifest).getElementsByTagName("name")
    return "".join(getattr(node, "data", "") for name in names[:1] for node in name.childNodes).strip() or None


def _beside(filename: str, files: Sequence[Path]) -> str:
    """Return the absolute path of a mesh that is named relative to one of `files`."""
    found = list(filter(None, (_existing(file.parent, filename) for file in files)))
    distinct = sorted({str(path.resolve()) for path in found})
    if len(distinct) > 1:
        raise InputError(f"<mesh>: '{filename}' could be {' or '.join(distinct)}; rename one")
    return str(found[0] if found else files[0].parent / filename)


def _existing(folder: Path, relative: str) -> Path | None:
    """Return the file at a relative path, or None. As on Windows, `\\` is a separator and the case may differ."""
    if os.path.isfile(folder / relative):  # noqa: PTH113
        return folder / relative
    path = folder
    for part in Path(relative.replace("\\", "/")).parts:
        if not os.path.exists(path / part):  # noqa: PTH110
            _, folders, names = next(os.walk(path), ("", [], []))
            matches = [name for name in (*folders, *names) if name.lower() == part.lower()]
            if len(matches) != 1:
                return None
            (part,) = matches
        path = path / part
    return path if os.path.isfile(path) else None  # noqa: PTH113
