"""Claims about whole-body control. Feet lift and land, so the engine is compared with statics and not the theory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from linkwright.analysis.metrics import travel_metrics
from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.equilibrium import CarriedLoad
from linkwright.controllers.wholebody.footing import Footing
from linkwright.controllers.wholebody.forces import ForceLimits
from linkwright.controllers.wholebody.stance import Contact, Stance
from linkwright.core.arrays import Array
from linkwright.elements import Rolling, Support
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, near
from linkwright.validation.sources import CLOSED_FORM, Source

STATICS = Source(
    "statics",
    "closed form",
    "A slow robot whose weight bears inside its feet, within their friction, neither tips nor slides",
)
PLAN = Source("controller's model", "two solvers", "The engine against the whole-body controller's own model")
_GRAVITY = 9.81  # m/s²

RunClaims = Callable[[Trajectory], Iterator[ValidationRow]]


def _of_a_run(*claims: RunClaims, duration: float | None = None) -> ClaimGroup:
    """Return claims about one run of the engine, which lasts the built-in's whole duration or only `duration`."""

    def rows(case: ValidationCase) -> Iterator[ValidationRow]:
        if duration:
            case.engine = simulate(case.varied({"duration": duration}))
        for claim in claims:
            yield from claim(case.engine)

    return rows


def _support_positions(run: Trajectory) -> Array:
    """Return the centres of the feet, wheels and casters, of shape (samples, supports, 3)."""
    return np.stack([run.point(support.link, support.xyz) for support in run.robot.tagged(Support)], axis=1)


def _stands_firm(run: Trajectory) -> Iterator[ValidationRow]:
    """Claim that nothing slides, and that the robot never tips: three supports are on the ground at all times."""
    yield near("The longest slide of a support (mm)", STATICS, 0.0, 1000 * travel_metrics(run)["slip"], 2.0)
    footing = Footing(run.scenario.environment)
    radii = [support.radius for support in run.robot.tagged(Support)]
    gaps = [
        sorted(centre[2] - footing.rest(centre[:2], radius)[0][2] for centre, radius in zip(row, radii, strict=True))
        for row in _support_positions(run)[:: len(run.time) // 100]
    ]
    tipping = 1000 * np.max(gaps, axis=0)[2]
    yield near("Tipping: the most that the third lowest support is off the ground (mm)", STATICS, 0.0, tipping, 0.5)


def _reaches_target(run: Trajectory) -> Iterator[ValidationRow]:
    reach = (run.scenario.settings.controller or {})["reach"]
    yield near("The hand at the end (m)", PLAN, reach["targets"][-1], run.point(reach["link"])[-1], 2e-3)


def _loads_match_statics(run: Trajectory) -> Iterator[ValidationRow]:
    """Claim that at the end, three feet and the joints carry the weight and the vertical loads as statics requires."""
    loads = [CarriedLoad(load.link, load.force, load.xyz) for load in run.scenario.settings.loads]
    weights = np.array([_GRAVITY * run.robot.mass, *(-load.force[2] for load in loads)])
    places = np.array([run.centre_of_mass[-1], *(run.point(load.link, load.xyz)[-1] for load in loads)])
    feet = _support_positions(run)[-1]
    on_ground = np.sort(feet[:, 2].argsort()[:3])
    # The forces add up to the weights, and have the same moments about x and y.
    forces = np.linalg.solve(np.vstack([feet[on_ground, :2].T, np.ones(3)]), [*weights @ places[:, :2], weights.sum()])
    measured = run.channels["foot_force"][-20:, on_ground, 2].mean(axis=0)
    yield near("The load on each of three feet (N)", CLOSED_FORM, forces, measured, 2.0)

    body = Body(run.robot, run.posture[-1])
    stance = Stance(body, [Contact("torso", kind="weld")])  # a lifted limb's efforts do not depend on the other limbs
    lifted = [name.startswith("fl") for name in run.joints]
    expected = ForceLimits(stance, loads=loads).efforts[lifted]
    yield near("The efforts of the lifted limb (N·m)", PLAN, expected, run.efforts[-20:, lifted].mean(axis=0), 0.2)


def _steps(run: Trajectory, rise: float | None = None) -> Iterator[ValidationRow]:
    """Claim that the left front foot has made its first step: of one stride on the level, or up a stair of `rise`."""
    moved = np.subtract(*run.point("fl_tip")[[-1, 0]])
    if rise:
        yield near("The rise of the first foot on the stairs (m)", CLOSED_FORM, rise, moved[2], 1e-4)
    else:
        stride = (run.scenario.settings.controller or {})["walk"]["stride"]
        yield near("The first step of a foot, give or take its rolling (m)", PLAN, stride, moved[0], 0.03)


def _holds_gaze(run: Trajectory) -> Iterator[ValidationRow]:
    """Claim that after 2 s, the x axis of the gaze's link points at its target."""
    gaze = (run.scenario.settings.controller or {})["gaze"]
    eye = run.point(gaze["link"])
    optical_axis = run.point(gaze["link"], (1, 0, 0)) - eye
    to_target = gaze["target"] - eye
    cosines = (optical_axis * to_target).sum(axis=1) / np.linalg.norm(to_target, axis=1)
    errors = np.arccos(cosines.clip(max=1))[run.time > 2]
    yield near("The largest error of the gaze, once settled (mrad)", PLAN, 0.0, 1000 * errors.max(), 5.0)


def _rolls(run: Trajectory) -> Iterator[ValidationRow]:
    """Claim that the base has turned by the difference of what its two wheels rolled, divided by their track."""
    left, right = run.robot.tagged(Rolling)
    track = np.linalg.norm(run.point(left.link)[0] - run.point(right.link)[0])
    turn = left.radius * (run.joint("right_track_drive")[-1] - run.joint("left_track_drive")[-1]) / track
    yield near("The turn of the base (rad)", CLOSED_FORM, turn, travel_metrics(run)["rotation"], 1e-4)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "simian-reach": [_of_a_run(_stands_firm, _reaches_target, _loads_match_statics)],
    "simian-carry": [_of_a_run(_stands_firm, _reaches_target, _loads_match_statics)],
    # The tests follow these three to their ends, which takes minutes.
    "simian-walk": [_of_a_run(_stands_firm, _steps, duration=7.0)],
    "simian-stairs": [_of_a_run(_stands_firm, partial(_steps, rise=0.15), duration=7.0)],
    "simian-rough": [_of_a_run(_stands_firm, duration=7.0)],
    "surrogate-reach": [_of_a_run(_stands_firm, _reaches_target, _holds_gaze)],
    "surrogate-drive": [_of_a_run(_stands_firm, _reaches_target, _rolls)],
}
