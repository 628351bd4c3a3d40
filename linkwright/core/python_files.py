"""A user's Python file, with the files beside it that it imports.

All of them are read when a scenario is loaded, and are executed from those texts. So a stored run and a sweep's worker
execute exactly what was read, and two scenarios can each have a `helpers.py` of their own.
"""

import ast
import builtins
import importlib.metadata
import importlib.util
import itertools
import posixpath
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from linkwright.core import limits
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import Attachments

NOT_STORED = "<a Python object, which is not stored>"
"""What a run file holds in place of a function or class that was given directly."""

_PACKAGE = Path(__file__).parents[1]
_IMPORT_NUMBERS = itertools.count()


def describe_exception(error: BaseException) -> str:
    """What a user's code raised, and at which line of the user's own."""
    text = f"raised {type(error).__name__}: {error}"
    frames = [at for at in traceback.extract_tb(error.__traceback__) if _PACKAGE not in Path(at.filename).parents]
    if not frames:
        return text
    folder = Path(frames[0].filename).parent
    last = [at for at in frames if at.filename == frames[0].filename or _is_beside(at.filename, folder)][-1]
    return f"{text} ({last.filename}, line {last.lineno})"


def _is_beside(file: str, folder: Path) -> bool:
    return not Path(file).is_absolute() and folder in Path(file).parents and file.endswith(".py")


class PythonSource:
    """A function or class that a scenario names as "file.py:name". Making one reads and compiles, and runs nothing.

    Args:
        key: The scenario's key, for messages.
        reference: Its value.
        files: Where the files are read, and kept.
        example: A good value, for messages.
    """

    def __init__(self, key: str, reference: object, files: Attachments, example: str) -> None:
        self._key = key
        self._files = files
        self._file, _, self._name = str(reference).rpartition(":")
        if not (self._file.endswith(".py") and self._name.isidentifier()):
            raise InputError(f'{key}: got {reference!r}; write it like "{example}"')
        self._folder, base = posixpath.split(self._file)
        self._main = base.removesuffix(".py").replace(".", "_")
        self._code: dict[str, CodeType] = {}
        """By the dotted name of the module."""
        if self._main in _imported_names(self._parse(self._file), ""):
            self._main = "(main)"  # a `control.py` that imports `control` means the installed package
        self._read(self._main, self._file)

    def execute(self) -> Any:
        """Import the file afresh, and return the function or class."""
        try:
            module = _Importer(self._code, self._files.folder).module(self._main)
        except (Exception, SystemExit) as error:
            raise InputError(f"{self._key}: importing {self._file} {describe_exception(error)}; correct it") from error
        known = [name for name, value in vars(module).items() if callable(value)]
        if self._name not in known:
            raise InputError(f"{self._key}: {self._file}: {unknown('function or class', self._name, known)}")
        return vars(module)[self._name]

    def _read(self, module: str, file: str) -> None:
        if len(self._code) >= limits.PYTHON_FILES:
            raise InputError(
                f"{self._key}: {self._file} imports past the limit of {limits.PYTHON_FILES} files beside it; "
                "install them as a package"
            )
        tree = self._parse(file)
        self._code[module] = compile(tree, file, "exec")
        for name in _imported_names(tree, _package_of(module, file)):
            if name not in self._code and (found := self._find(name)) and found != self._file:
                self._read(name, found)

    def _parse(self, file: str) -> ast.Module:
        try:
            text = self._files.read(file)
            compile(text, file, "exec")  # which finds more mistakes than parsing does
            return ast.parse(text, file)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise InputError(f"{self._key}: {file} is not valid Python: {error}; correct it") from error

    def _find(self, module: str) -> str | None:
        """The file beside the first one that holds this module, if there is one."""
        top = module.partition(".")[0]
        if top in sys.builtin_module_names:
            return None
        stem = posixpath.join(self._folder, *module.split("."))
        found = next(filter(self._files.has, (f"{stem}/__init__.py", f"{stem}.py")), None)
        is_in_folder = found is not None and (top != module or found.endswith("__init__.py"))
        return None if is_in_folder and top in _installed_packages() else found


@cache
def _installed_packages() -> frozenset[str]:
    """The folder of such a package may lie beside a user's file, as in its own checkout. It is imported as usual."""
    return frozenset({"linkwright", *importlib.metadata.packages_distributions()})


def _package_of(module: str, file: str) -> str:
    return module if file.endswith("/__init__.py") else module.rpartition(".")[0]


def _absolute(name: str, level: int, package: str) -> str:
    """The module that `from ..name import` means. The first file's folder counts as the outermost package."""
    if not level:
        return name
    resolved = importlib.util.resolve_name("." * level + name, f"folder.{package}".rstrip("."))
    return resolved.partition(".")[2]


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    """Every dotted name that an import statement anywhere in a file may load, with the packages above it."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(f"folder.{package}".rstrip(".").split(".")):
            module = _absolute(node.module or "", node.level, package)
            names = [f"{module}.{alias.name}".lstrip(".") for alias in node.names]
        elif package and isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            names = [f"{package}.{part.value!s}" for part in ast.walk(node.value) if isinstance(part, ast.Constant)]
        for name in names:
            yield from itertools.accumulate(name.removesuffix(".*").split("."), "{}.{}".format)


class _Importer:
    """One import of a user's files. Their `import` statements come here first, and otherwise go to Python's own."""

    def __init__(self, code: Mapping[str, CodeType], folder: Path | None) -> None:
        self._code = code
        self._folder = folder
        self._prefix = f"linkwright_user_{next(_IMPORT_NUMBERS)}"
        self._modules = {"": ModuleType(self._prefix)}

    def _is_own(self, name: str) -> bool:
        """A folder without an `__init__.py` has no code, but holds a module that has."""
        return not name or any(f"{module}.".startswith(f"{name}.") for module in self._code)

    def module(self, name: str) -> ModuleType:
        parent, _, last = name.rpartition(".")
        package = self.module(parent) if name else self._modules[""]
        if name not in self._modules:
            if not self._is_own(name):
                raise ModuleNotFoundError(f"No module named '{name}'", name=name)
            self._modules[name] = module = ModuleType(f"{self._prefix}.{name}")
            if name in self._code:
                self._execute(name, module)
            setattr(package, last, module)
        return self._modules[name]

    def _execute(self, name: str, module: ModuleType) -> None:
        code = self._code[name]
        package = _package_of(name, code.co_filename)

        def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if isinstance(fromlist, list):  # no statement, but C code such as pickle, which then reads `sys.modules`
                return builtins.__import__(name, globals, locals, fromlist, level)
            return self._import(name, fromlist or (), level, package)

        module.__file__ = str(self._folder / code.co_filename) if self._folder else code.co_filename
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
        sys.modules[module.__name__] = module  # dataclasses and pydantic look a class's module up while it is defined
        try:
            exec(code, vars(module))
        except BaseException:
            del self._modules[name]
            raise
        finally:
            del sys.modules[module.__name__]

    def _import(self, name: str, members: Sequence[str], level: int, package: str) -> Any:
        name = _absolute(name, level, package)
        top = name.partition(".")[0]
        if not (level or self._is_own(top)):
            return builtins.__import__(name, fromlist=members)
        module = self.module(name)
        for member in getattr(module, "__all__", ()) if "*" in members else members:
            submodule = f"{name}.{member}".lstrip(".")
            if not hasattr(module, member) and self._is_own(submodule):
                setattr(module, member, self.module(submodule))
        return module if members else self.module(top)
