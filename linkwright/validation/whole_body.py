"""Claims about whole-body control. Feet lift and land, so the engine is compared with statics and not the theory."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.analysis.metrics import travel_metrics
from linkwright.elements import Foot
from linkwright.sim.proximity import Proximity
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, above, below, equal, near
from linkwright.validation.sources import CLOSED_FORM, REQUIRED


def _moves_safely(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that no link collides, and that the only events are feet lifting."""
    run = case.engine
    proximity = Proximity(case.scenario)
    clearance = min(proximity(run.posture[row], 0.2).distances.min() for row in range(0, len(run.time), 10))
    yield above("The least clearance of a link (mm)", REQUIRED, 0, 1000 * clearance)
    unwanted_events = sum(event.kind != "lift" for event in run.events)
    yield equal("Falls, limits, saturations and missed targets", REQUIRED, 0, unwanted_events)


def _reaches_target(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the link ends at its last target, and that the feet stay in place."""
    run = case.engine
    reach = (case.scenario.settings.controller or {})["reach"]
    miss = np.linalg.norm(run.point(reach["link"])[-1] - reach["targets"][-1])
    yield below("The distance from the target (mm)", REQUIRED, 5, 1000 * float(miss))
    yield below("The longest slide of a foot (mm)", REQUIRED, 2, 1000 * travel_metrics(run)["slip"])


def _foot_loads_match_statics(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that at the end, the three feet on the ground share the weight as statics requires."""
    run = case.engine
    normal_forces = run.channels["foot_force"][-20:, :, 2].mean(axis=0)
    feet = np.array([run.point(foot.link, foot.xyz)[-1] for foot in run.robot.tagged(Foot)])
    on_ground = feet[:, 2] < feet[:, 2].min() + 0.01
    # The shares sum to 1, and put the centre of pressure under the centre of mass.
    shares = np.linalg.solve(np.vstack([feet[on_ground, :2].T, np.ones(3)]), [*run.centre_of_mass[-1, :2], 1])
    yield near(
        "The share of the weight on each of three feet",
        CLOSED_FORM,
        shares,
        normal_forces[on_ground] / 9.81 / run.robot.mass,
        0.02,
    )


def _walks(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the robot walks more than a metre."""
    yield above("The distance walked (m)", REQUIRED, 1, travel_metrics(case.engine)["displacement"])


def _holds_gaze(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that after 2 s, the x axis of the gaze's link points at its target."""
    run = case.engine
    gaze = (case.scenario.settings.controller or {})["gaze"]
    eye = run.point(gaze["link"])
    optical_axis = run.point(gaze["link"], (1, 0, 0)) - eye
    to_target = gaze["target"] - eye
    cosines = (optical_axis * to_target).sum(axis=1) / np.linalg.norm(to_target, axis=1)
    errors = np.arccos(cosines)[run.time > 2]
    yield below("The largest error of the gaze, once settled (mrad)", REQUIRED, 5, 1000 * errors.max())


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "simian-reach": [_reaches_target, _foot_loads_match_statics, _moves_safely],
    "simian-walk": [_walks, _moves_safely],
    "surrogate-reach": [_reaches_target, _holds_gaze, _moves_safely],
}
