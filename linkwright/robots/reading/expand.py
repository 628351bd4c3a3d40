"""From a URDF or xacro file to plain URDF whose mesh paths are absolute."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.dom import minidom

import xacro
from xacro import substitution_args

from linkwright.core import limits
from linkwright.core.errors import InputError, unknown
from linkwright.robots.findings import problem_list
from linkwright.robots.reading.document import read_document, strict_text
from linkwright.robots.reading.packages import PACKAGE_REMEDY, Packages

_XACRO_LOCK = threading.Lock()
"""xacro keeps the current file and its arguments in module globals."""

_DIRECTIVES = {
    f"xacro:{name}"
    for name in ("include", "property", "macro", "arg", "if", "unless", "element", "attribute", "insert_block", "call")
}
_UNKNOWN_PACKAGE = "package://"  # what `$(find NAME)` gives, followed by NAME, if there is no such package


def expand(path: Path, arguments: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """Return a file as plain URDF, and the value that each xacro argument took. Threads expand one file at a time."""
    document = read_document(path)
    expansion = _Expansion(path.absolute(), arguments)
    try:
        with _XACRO_LOCK:
            expansion.run(document)
        used = expansion.arguments.used_values()
        undeclared = [unknown("parameter", name, used) for name in arguments if name not in used]
        if undeclared:
            raise InputError(problem_list(undeclared))
        expansion.packages.locate_meshes(document, expansion.files)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return strict_text(document), used


def source_files(path: Path, arguments: Mapping[str, Any]) -> list[Path]:
    """Return a robot file and all the files that it includes with these xacro arguments."""
    expansion = _Expansion(path.absolute(), arguments)
    with _XACRO_LOCK:
        expansion.run(read_document(path))
    return expansion.files


class _TrackedArguments(dict[str, str]):
    """A dictionary that records which arguments the file declares or reads, so that a misspelt one can be refused."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self._used: dict[str, None] = {}

    def __contains__(self, name: object) -> bool:
        self._used[str(name)] = None
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self._used[name] = None
        return super().__getitem__(name)

    def used_values(self) -> dict[str, str]:
        """Return the arguments that the file declared or read, in that order."""
        return {name: str(self[name]) for name in list(self._used) if name in self}


def _is_plain_urdf(path: Path, document: minidom.Document) -> bool:
    """Return whether a file is URDF. It can still hold substitutions, and calls of macros that nothing defines."""
    has_directives = any(element.tagName in _DIRECTIVES for element in document.getElementsByTagName("*"))
    return path.suffix.lower() != ".xacro" and not has_directives


class _Expansion:
    """One run of xacro, with Linkwright's own ways of reading files and finding packages, and with limits.

    A few macros or properties that each use the previous one twice would run for years, and xacro has no limit itself.
    """

    def __init__(self, path: Path, arguments: Mapping[str, Any]) -> None:
        self.files = [path]
        """The robot file, and those that it has included so far."""
        self.arguments = _TrackedArguments({name: str(value) for name, value in arguments.items()})
        self.packages = Packages()
        self._from_plain_urdf: set[minidom.Element] = set()
        self._element_count = 0
        self._character_count = 0
        self._original: dict[str, Any] = {}

    def run(self, document: minidom.Document) -> None:
        """Expand the robot file's document in place."""
        xacro.init_stacks(str(self.files[0]))  # includes are relative to the file, not to the working folder
        xacro.all_includes.clear()
        try:
            with self._hooks():
                if _is_plain_urdf(self.files[0], document):
                    self._substitute(document)
                else:
                    xacro.process_doc(document, mappings=self.arguments)
        except Exception as error:  # xacro evaluates the file's expressions, which can raise anything
            cause = " ".join(str(error).split())[:400]
            if "recursion depth" in cause:
                cause = "its macros pass the limit of recursion, which is near 200 deep"
            included = f" in {xacro.filestack[-1]}" if len(xacro.filestack) > 1 else ""
            remedy = "correct the file or its parameters"
            raise InputError(f"xacro could not expand it{included}: {cause}; {remedy}") from error

    def _substitute(self, document: minidom.Document) -> None:
        """Evaluate `${…}` and `$(…)` in the attributes of a URDF. What fails stays, and is refused if it matters."""
        xacro.substitution_args_context["arg"] = self.arguments
        symbols = xacro.Table(xacro._global_symbols)
        for element in document.getElementsByTagName("*"):
            for name, text in element.attributes.items():
                if "$" in text:
                    with suppress(xacro.XacroException, ValueError):
                        element.setAttribute(name, str(xacro.eval_text(text, symbols)))

    @contextmanager
    def _hooks(self) -> Iterator[None]:
        """Replace some of xacro's functions by the methods below, since it offers no other way in."""
        hooks = [
            (xacro, "parse", self._read_included),
            (xacro, "abs_filename_spec", self._absolute_filename),
            (xacro, "handle_macro_call", self._call_macro),
            (xacro, "eval_all", self._evaluate_element),
            (xacro, "eval_text", self._evaluate_text),
            (substitution_args, "_eval_find", self._find_package),
        ]
        self._original = {name: getattr(module, name) for module, name, _ in hooks}
        try:
            for module, name, hook in hooks:
                setattr(module, name, hook)
            yield
        finally:
            for module, name, _ in hooks:
                setattr(module, name, self._original[name])

    def _read_included(self, text: Any, filename: str | None = None) -> Any:
        if not (filename and Path(filename).is_file()):
            return self._original["parse"](text, filename)
        path = Path(filename)
        self.files.append(path)
        document = read_document(path)
        if path.suffix.lower() == ".urdf" and _is_plain_urdf(path, document):
            self._from_plain_urdf.update(document.getElementsByTagName("*"))
        return document

    def _find_package(self, name: str) -> str:
        """Give a package's folder. An unknown one is no error yet, since it may serve only a mesh or a plugin."""
        innermost_first = [Path(file) for file in reversed(xacro.filestack)]
        return str(next(self.packages.folders(name, [*innermost_first, *self.files]), _UNKNOWN_PACKAGE + name))

    def _absolute_filename(self, filename: str) -> str:
        if filename.startswith(_UNKNOWN_PACKAGE):
            package = filename.removeprefix(_UNKNOWN_PACKAGE).partition("/")[0]
            raise InputError(f"cannot find the package '{package}'; {PACKAGE_REMEDY}")
        return self._original["abs_filename_spec"](filename)

    def _call_macro(self, element: minidom.Element, macros: Any, symbols: Any) -> bool:
        """Expand a call. One that was left over in an included URDF stays, as it does if that file is read alone."""
        if element in self._from_plain_urdf and element.tagName.startswith("xacro:"):
            try:
                xacro.resolve_macro(element.tagName.removeprefix("xacro:"), macros, symbols)
            except KeyError:
                return True
        return self._original["handle_macro_call"](element, macros, symbols)

    def _evaluate_element(self, *arguments: Any) -> Any:
        self._element_count += 1
        if self._element_count > limits.XACRO_ELEMENTS:
            raise InputError(f"it grows past the limit of {limits.XACRO_ELEMENTS:,} elements")
        return self._original["eval_all"](*arguments)

    def _evaluate_text(self, *arguments: Any) -> Any:
        value = self._original["eval_text"](*arguments)
        self._character_count += len(value) if isinstance(value, str) else 1
        if self._character_count > limits.DESCRIPTION_BYTES:
            raise InputError(f"it grows past the limit of {limits.DESCRIPTION_BYTES // limits.MB} MB")
        return value
