"""How many of a folder's URDF files load, run, and match Pinocchio: `python -m benchmarks.collection FOLDER`.

It prints one line for each file, and then the counts of docs/other-robots.md.
"""

import argparse
import os
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

import linkwright as lw
from linkwright.analysis.overview import load_to_inspect, overview
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.sim.stability import stable_grid

_DURATION = 0.05  # s
_MOST_SUBSTEPS = 500
# The words by which an error offers a key, and the value to try. Each is applied only once it has been offered.
_REMEDIES: dict[str, Any] = {"repair_inertia": True, "estimate_inertia": 1000, "engine.max_substeps": 10_000}
_CAUSES = {
    "a mesh is missing": r"cannot find",
    "a mesh cannot be read": r"<mesh>: cannot read",
    "too many joints for PyBullet": r"that PyBullet can hold",
    "a motion has no mass, and no shape to estimate it from": r"moves no mass|without moving any mass",
    "damping too stiff for 10,000 substeps": r"too long for the damping",
    "swapped limits": r"lower is above upper",
    "no link": r"has no <link>",
    "a joint names a link that is not there": r"unknown link",
}


def _pinocchio_model(path: Path) -> Any:
    """Return Pinocchio's model of a file on a free base, or None if it refuses the file."""
    errors = os.dup(2)
    with Path(os.devnull).open("w") as sink:
        os.dup2(sink.fileno(), 2)  # urdfdom prints from C
    try:
        return pin.buildModelFromUrdf(str(path), pin.JointModelFreeFlyer())
    except ValueError:
        return None
    finally:
        os.dup2(errors, 2)
        os.close(errors)


def _mass_matrix_error(scenario: lw.Scenario) -> float:
    """Return the largest difference from Pinocchio's mass matrix at a random shape, relative to its largest entry."""
    robot = scenario.robot
    peer = pin.buildModelFromXML(robot.urdf, pin.JointModelFreeFlyer())
    gearing, offset = robot.gearing
    positions = gearing @ np.random.default_rng(0).uniform(-1, 1, len(robot.independent)) + offset
    columns = [peer.joints[peer.getJointId(name)].idx_v for name in robot.joint_names]
    moved = np.zeros(peer.nv)
    moved[columns] = positions
    to_peer = np.eye(peer.nv, 6 + len(robot.independent))
    to_peer[columns, 6:] = gearing  # Pinocchio reads a mimic as a joint of its own
    theirs = to_peer.T @ pin.crba(peer, peer.createData(), pin.integrate(peer, pin.neutral(peer), moved)) @ to_peer
    return float(
        np.abs(mass_matrix(robot, unit_motions(robot, positions)) - theirs).max() / (np.abs(theirs).max() or 1)
    )


def offered_remedies(error: lw.LinkwrightError, keys: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that an error offers and that are not yet among the `keys`, each with a value to try."""
    return {key: value for key, value in _REMEDIES.items() if key in str(error) and key not in keys}


def _run(path: Path) -> tuple[str, lw.Scenario | None]:
    """Run a file with the keys that its errors offer. Return the outcome, and the scenario if it ran."""
    keys: dict[str, Any] = {}
    while True:
        try:
            scenario = lw.load(path, {"duration": _DURATION} | keys)
            if stable_grid(scenario).refinement > 1:  # one step, or as many as fit in _MOST_SUBSTEPS
                steps = max(1, _MOST_SUBSTEPS // stable_grid(scenario).refinement)
                scenario = lw.load(scenario, {"duration": min(_DURATION, steps * scenario.settings.engine.time_step)})
            lw.simulate(scenario)
            return "runs" + "".join(f", with {key}" for key in sorted(keys)), scenario
        except lw.LinkwrightError as error:
            offered = offered_remedies(error, keys)
            if not offered:
                cause = next((name for name, words in _CAUSES.items() if re.search(words, str(error))), str(error))
                return f"refused: {cause}", None
            keys |= offered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    counts: Counter[str] = Counter()
    errors = []
    for path in sorted(folder.rglob("*.urdf")):
        start = time.process_time()
        group = "Pinocchio reads it" if _pinocchio_model(path) else "Pinocchio refuses it"
        try:
            overview(load_to_inspect(str(path), {}))
            counts[f"{group}; inspected"] += 1
        except lw.InputError:
            counts[f"{group}; not inspected"] += 1
        outcome, scenario = _run(path)
        counts[f"{group}; {outcome}"] += 1
        if scenario and group == "Pinocchio reads it" and not any("repaired" in note for note in scenario.notes):
            errors.append(_mass_matrix_error(scenario))
            outcome += f"; mass matrix to {errors[-1]:.0e}"
        print(f"{path.relative_to(folder)} ({time.process_time() - start:.1f} s): {outcome}", flush=True)
    for outcome, count in sorted(counts.items()):
        print(f"{count:4} {outcome}")
    print(f"The {len(errors)} mass matrices that needed no repair match Pinocchio's to {max(errors, default=0):.0e}.")


if __name__ == "__main__":
    main()
