"""From a URDF or xacro file to plain URDF whose mesh paths are absolute."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

import xacro
from xacrodoc import XacroDoc, packages

from linkwright.core import limits
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import read_bytes

_XACRO_LOCK = threading.Lock()
"""xacro and xacrodoc keep the current file, its arguments and its packages in module globals."""


def expand(path: Path, arguments: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """Return a file as plain URDF, and the value that each xacro argument took. Threads expand one file at a time."""
    with _XACRO_LOCK:
        return _expand(path, arguments)


def _expand(path: Path, arguments: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    document = _read_xml(path)
    elements = document.getElementsByTagName("*")
    packages.reset()
    packages.walk_up_from(path)
    xacro.all_includes.clear()
    declared: dict[str, str] = {}
    if any(element.tagName.startswith("xacro:") for element in elements):
        given = {name: str(value) for name, value in arguments.items()}
        document, declared = _run_xacro(path, document.toxml(), given)
    undeclared = arguments.keys() - declared.keys()
    if undeclared:
        raise InputError(f"{path}: {unknown('parameter', undeclared.pop(), declared)}")
    if document.documentElement and document.documentElement.hasAttribute("xmlns"):
        document.documentElement.removeAttribute("xmlns")  # URDF has no namespace, but some files declare one
    # Expansion forgets which file named a mesh, so it is looked for from each of them.
    files = [path.absolute(), *map(Path, xacro.all_includes)]
    for file in files[1:]:
        packages.walk_up_from(file, priority=1)
    for mesh in document.getElementsByTagName("mesh"):
        if mesh.hasAttribute("filename"):
            mesh.setAttribute("filename", _locate_mesh(mesh.getAttribute("filename"), files))
    return document.toxml(), declared


def _read_xml(path: Path) -> minidom.Document:
    try:
        document = minidom.parseString(read_bytes(path, limits.DESCRIPTION_BYTES).lstrip())
        document.normalize()  # this raises RecursionError if the document is nested too deeply to walk
    except (ExpatError, LookupError, RecursionError, ValueError) as error:
        causes = "is the file cut short, a tag left open, or the text not saved as UTF-8?"
        raise InputError(f"{path}: not well-formed XML: {error}; {causes}") from error
    return document


class _TrackedArguments(dict[str, str]):
    """A dictionary that records which arguments the file declares or reads, so that a misspelt one can be refused."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.used: dict[str, None] = {}

    def __contains__(self, name: object) -> bool:
        self.used[str(name)] = None
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.used[name] = None
        return super().__getitem__(name)


@contextmanager
def _expansion_limits() -> Iterator[None]:
    """Patch xacro so that it stops when its output passes the limits on elements and on text.

    A few macros or properties that each use the previous one twice would run for years, and xacro has no limit itself.
    """
    original_eval_all = xacro.eval_all
    original_eval_text = xacro.eval_text
    original_parse = xacro.parse
    elements = 0
    characters = 0

    def checked_parse(text: Any, filename: str | None = None) -> Any:
        """Read an included file with the same checks as the main one."""
        if filename and Path(filename).is_file():
            return _read_xml(Path(filename))
        return original_parse(text, filename)

    def counted_eval_all(*arguments: Any) -> Any:
        nonlocal elements
        elements += 1
        if elements > limits.XACRO_ELEMENTS:
            raise InputError(f"it grows past the limit of {limits.XACRO_ELEMENTS:,} elements")
        return original_eval_all(*arguments)

    def counted_eval_text(*arguments: Any) -> Any:
        nonlocal characters
        value = original_eval_text(*arguments)
        characters += len(value) if isinstance(value, str) else 1
        if characters > limits.DESCRIPTION_BYTES:
            raise InputError(f"it grows past the limit of {limits.DESCRIPTION_BYTES // limits.MB} MB")
        return value

    xacro.eval_all = counted_eval_all
    xacro.eval_text = counted_eval_text
    xacro.parse = checked_parse
    try:
        yield
    finally:
        xacro.eval_all = original_eval_all
        xacro.eval_text = original_eval_text
        xacro.parse = original_parse


def _run_xacro(path: Path, text: str, given: Mapping[str, str]) -> tuple[minidom.Document, dict[str, str]]:
    arguments = _TrackedArguments(given)
    xacro.init_stacks(str(path.absolute()))  # includes are relative to the file, not to the working folder
    try:
        with _expansion_limits():
            document = XacroDoc.from_string(text, subargs=arguments, resolve_packages=False).dom
    except Exception as error:  # xacro evaluates the file's expressions, which can raise anything
        cause = " ".join(str(error).split())[:300]
        if "recursion depth" in cause:
            cause = "its macros pass the limit of recursion, which is near 200 deep"
        raise InputError(f"{path}: xacro could not expand it: {cause}; correct the file or its parameters") from error
    return document, {name: str(arguments[name]) for name in list(arguments.used) if name in arguments}


def _locate_mesh(filename: str, files: Sequence[Path]) -> str:
    """Return a mesh's absolute path. One in an unknown package stays as written, for the engine's loader to report."""
    if not filename.startswith("package://"):
        candidates = [file.parent / filename.removeprefix("file://") for file in files]
        found = sorted({str(candidate.resolve()) for candidate in candidates if candidate.exists()})
        if len(found) > 1:
            raise InputError(f"{files[0]}: <mesh>: '{filename}' could be {' or '.join(found)}; rename one")
        return str(next(filter(Path.exists, candidates), candidates[0]))
    package, _, rest = filename.removeprefix("package://").partition("/")
    try:
        return str(Path(packages.get_path(package)) / rest)
    except packages.PackageNotFoundError:
        nearby = (parent / package / rest for file in files for parent in file.parents)
        return next((str(candidate) for candidate in nearby if candidate.exists()), filename)
    except (AttributeError, ExpatError, ValueError) as error:
        raise InputError(f"{files[0]}: cannot read a package.xml above it: {error}; correct that file") from error
