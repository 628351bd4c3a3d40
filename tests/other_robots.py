"""Where the installed collections of other people's robots are."""

from importlib.metadata import files
from pathlib import Path

import pybullet_data

_ANY = next(file for file in files("example-robot-data") if file.suffix == ".urdf").locate()
EXAMPLE_ROBOTS = next(
    parent
    for parent in Path(_ANY).resolve().parents
    if parent.name == "robots" and parent.parent.name == "example-robot-data"
)
PYBULLET_ROBOTS = Path(pybullet_data.getDataPath())
