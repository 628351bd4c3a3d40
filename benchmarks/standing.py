"""An audit of every legged and wheeled robot of two collections, standing still: `python -m benchmarks.standing`.

Each robot holds its joints in the standing pose of its SRDF file or, without one, where they start. It prints one line
for each file, with the lines of the audit that did not pass, and then the counts of docs/audit.md.
"""

import argparse
import re
import time
from collections import Counter
from importlib.metadata import files
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pybullet_data

import linkwright as lw
from benchmarks.collection import offered_remedies

DURATION = 0.5  # s
TIME_LIMIT = 30.0  # s
_LEGGED_OR_WHEELED = (
    r"^(a1|alex|aliengo|anymal|b1|bicycle|biped|bolt|centauro|g1|go[12]|human|husky|hyq|icub|laikago|mini_cheetah"
    r"|pr2_desc|quadruped|r2d2|racecar|romeo|simple_humanoid|solo|talos(?!.*arm)|tiago)"
)
_POSES = ("standing", "half_sitting", "default")


def robot_files() -> dict[str, Path]:
    """Return the legged and wheeled robots of example-robot-data and pybullet_data, by their paths in them."""
    go1 = Path(next(file for file in files("example-robot-data") or () if file.name == "go1.urdf").locate()).resolve()
    return {
        f"{prefix}/{path.relative_to(folder)}": path
        for prefix, folder in (("example", go1.parents[2]), ("pybullet", Path(pybullet_data.getDataPath())))
        for path in sorted(folder.rglob("*.urdf"))
        if re.match(_LEGGED_OR_WHEELED, str(path.relative_to(folder)))
    }


def _standing_pose(path: Path) -> dict[str, float]:
    """Return the joint positions in the SRDF file of the same name or, failing that, in the plainest one beside it."""
    candidates = sorted(path.parents[1].glob("srdf/*.srdf"), key=lambda srdf: (srdf.stem != path.stem, len(srdf.stem)))
    for srdf in candidates[:1]:
        for pose in _POSES:
            if joints := ElementTree.parse(srdf).findall(f"group_state[@name='{pose}']/joint"):
                values = {joint.attrib["name"]: joint.attrib["value"].split() for joint in joints}
                return {name: float(value[0]) for name, value in values.items() if len(value) == 1}
    return {}


def standing_scenario(path: Path) -> lw.Scenario:
    """Load a robot that holds its pose, with the keys that its errors offer, and take one step to see that it runs."""
    keys: dict[str, Any] = {"duration": DURATION}
    while True:
        try:
            scenario = lw.load(path, keys)
            robot, pose = scenario.robot, _standing_pose(path)
            joints = [robot.moving[index] for index in robot.independent_indices]
            if joints:
                targets = [float(np.clip(pose.get(joint.name, 0.0), joint.lower, joint.upper)) for joint in joints]
                controller = {"kind": "step", "joints": robot.independent, "target": targets}
                scenario = lw.load(scenario, {"controller": controller})
            with lw.Simulator(scenario) as simulator:
                simulator.step()
            return scenario
        except lw.LinkwrightError as error:
            if not (offered := offered_remedies(error, keys)):
                raise
            keys |= offered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the files whose names match this")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT)
    arguments = parser.parse_args()
    outcomes: Counter[str] = Counter()
    findings: Counter[str] = Counter()
    seconds = []
    for name, path in robot_files().items():
        if not re.search(arguments.pattern, name):
            continue
        try:
            scenario = standing_scenario(path)
            start = time.monotonic()
            result = lw.audit(scenario, arguments.time_limit)
        except lw.LinkwrightError as error:
            outcomes["does not run"] += 1
            print(f"{name:68} does not run: {' '.join(str(error).removeprefix(f'{path}: ').split()):.150}", flush=True)
            continue
        seconds.append(time.monotonic() - start)
        outcomes[result.verdict] += 1
        moved = result.metrics["displacement"].quantity
        print(f"{name:68} {result.verdict:4} {seconds[-1]:5.1f} s, moved {moved} in {result.run.time[-1]:.3g} s")
        for line in result.lines:
            if line.verdict != "pass":
                findings[f"{line.name}: {line.verdict}"] += 1
                print(f"    {line.name}: {line.verdict}: {line.reason}", flush=True)
    for outcome, count in [*outcomes.most_common(), *sorted(findings.items())]:
        print(f"{count:4} {outcome}")
    if seconds:
        print(
            f"The {len(seconds)} audits took a median of {np.median(seconds):.1f} s, and at most {max(seconds):.1f} s."
        )


if __name__ == "__main__":
    main()
