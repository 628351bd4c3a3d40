"""The built-in robot and scenario files. Imports nothing heavy, so that listing them is instant."""

import tomllib
from pathlib import Path

_FOLDER = Path(__file__).parent / "builtin"


def builtin_scenarios() -> dict[str, Path]:
    """Return the file of each built-in scenario, by name in alphabetical order."""
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"), key=lambda path: path.stem)}


def builtin_robots() -> dict[str, Path]:
    """Return the file of each built-in robot, by name. Files that start with an underscore hold only shared macros."""
    return {path.stem: path for path in sorted(_FOLDER.glob("[!_]*.xacro"))}


def descriptions() -> dict[str, str]:
    """Return the description of each built-in scenario, by name."""
    return {name: tomllib.loads(path.read_text("utf-8"))["description"] for name, path in builtin_scenarios().items()}
