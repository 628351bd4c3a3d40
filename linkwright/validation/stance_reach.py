"""Whole-body control. Its feet lift and land, so the engine is held against statics and not against the theory."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.metrics import travel
from linkwright.elements import Foot
from linkwright.sim.proximity import Proximity
from linkwright.validation.findings import ValidationRow
from linkwright.validation.rows import REQUIRED, Case, Claims, above, below, equal, near


def _safe(case: Case) -> Iterator[ValidationRow]:
    run, closest = case.engine, Proximity(case.scenario)
    least = min(closest(run.posture[row], 0.2).distances.min() for row in range(0, len(run.time), 10))
    yield above("The least clearance of a link (mm)", REQUIRED, 0, 1000 * least)
    mishaps = sum(event.kind != "lift" for event in run.events)
    yield equal("Falls, limits, saturations and missed targets", REQUIRED, 0, mishaps)


def _reaches(case: Case) -> Iterator[ValidationRow]:
    run, reach = case.engine, (case.scenario.settings.controller or {})["reach"]
    miss = np.linalg.norm(run.point(reach["link"])[-1] - reach["targets"][-1])
    yield below("The distance from the target (mm)", REQUIRED, 5, 1000 * float(miss))
    yield below("The longest slide of a foot (mm)", REQUIRED, 2, 1000 * travel(run)["slip"])


def _stands(case: Case) -> Iterator[ValidationRow]:
    run, loads = case.engine, case.engine.channels["foot_force"][-20:, :, 2].mean(axis=0)
    feet = np.array([run.point(foot.link, foot.xyz)[-1] for foot in run.robot.tagged(Foot)])
    down = feet[:, 2] < feet[:, 2].min() + 0.01
    shares = np.linalg.solve(np.vstack([feet[down, :2].T, np.ones(3)]), [*run.centre_of_mass[-1, :2], 1])
    yield near(
        "The share of the weight on each of three feet", "statics", shares, loads[down] / 9.81 / run.robot.mass, 0.02
    )


def _walks(case: Case) -> Iterator[ValidationRow]:
    yield above("The distance walked (m)", REQUIRED, 1, travel(case.engine)["displacement"])


def _looks(case: Case) -> Iterator[ValidationRow]:
    run, gaze = case.engine, (case.scenario.settings.controller or {})["gaze"]
    eye = run.point(gaze["link"])
    axis, line = run.point(gaze["link"], (1, 0, 0)) - eye, gaze["target"] - eye
    errors = np.arccos((axis * line).sum(axis=1) / np.linalg.norm(line, axis=1))[run.time > 2]
    yield below("The largest error of the gaze, once settled (mrad)", REQUIRED, 5, 1000 * errors.max())


CLAIMS: dict[str, Sequence[Claims]] = {
    "simian-reach": [_reaches, _stands, _safe],
    "simian-walk": [_walks, _safe],
    "surrogate-reach": [_reaches, _looks, _safe],
}
