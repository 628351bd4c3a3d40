"""Run files: `.npz` archives of named arrays and one JSON document, with no pickles."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.trajectory.events import Event, event_as_json

FORMAT = 2
"""The version of the file format that this code writes, and the newest that it reads."""

CONTACTS = "contacts."
"""What the names of the members that hold contacts begin with."""


@cache
def library_versions(with_mujoco: bool = False) -> dict[str, str]:
    """Return the installed versions of Linkwright and of the libraries that its results depend on."""
    engines = ["pybullet", "mujoco"] if with_mujoco else ["pybullet"]
    return {name: version(name) for name in ("linkwright", *engines, "casadi", "numpy", "scipy")}


def write_run_file(
    stream: BinaryIO, scenario: Scenario, solver: str, arrays: Mapping[str, Array], events: Sequence[Event]
) -> None:
    """Write a run's arrays and channels, with all that is needed to run its scenario again."""
    meta = {
        "format": FORMAT,
        "solver": solver,
        "name": scenario.name,
        "scenario": scenario.settings.plain(),
        "urdf": scenario.robot.urdf,
        "engine_urdf": None if scenario.engine_robot is scenario.robot else scenario.engine_robot.urdf,
        "arguments": dict(scenario.robot.arguments),
        "engine_arguments": dict(scenario.engine_robot.arguments),
        "assumptions": scenario.assumptions,
        "files": scenario.files,
        "joints": scenario.robot.joint_names,
        "bodies": scenario.environment.bodies,
        "events": [event_as_json(event) for event in events],
        "versions": library_versions(scenario.settings.engine.backend == "mujoco"),
    }
    members: dict[str, Any] = {"meta": json.dumps(meta), **arrays}
    np.savez_compressed(stream, **members)
