"""Pin every direct dependency to the lower bound in pyproject.toml, or check that those versions are installed."""

import argparse
import re
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def lower_bounds() -> dict[str, str]:
    """Return the lowest allowed version of each dependency, including those of every extra but `dev`."""
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    requirements = list(project["dependencies"])
    for extra, members in project["optional-dependencies"].items():
        if extra != "dev":
            requirements += members
    bounds = {}
    for requirement in requirements:
        match = re.fullmatch(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)(?:,[^;]*)?", requirement.replace(" ", ""))
        if not match:
            sys.exit(f"pyproject.toml: write '{requirement}' as NAME>=VERSION, then any other limits, with no marker")
        bounds[match[1]] = match[2]
    return bounds


def without_final_zeros(release: str) -> str:
    """Spell 2, 2.0 and 2.0.0 alike."""
    return re.sub(r"(\.0)+$", "", release)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["pin", "check"])
    action = parser.parse_args().action
    for name, bound in lower_bounds().items():
        if action == "pin":
            print(f"{name}=={bound}")
        elif without_final_zeros(version(name)) != without_final_zeros(bound):
            sys.exit(f"{name} {version(name)} is installed, but the lowest allowed version is {bound}")


if __name__ == "__main__":
    main()
