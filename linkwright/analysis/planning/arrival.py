"""What the engine made of a route: where the robot stopped, and how near it came to the objects."""

from typing import NamedTuple

import numpy as np

from linkwright.analysis.planning.outlines import BodyOutline, Obstacles, placed
from linkwright.controllers.gait_table import pose_errors
from linkwright.controllers.route_follower import REACHED, RouteFollower
from linkwright.trajectory import Trajectory


class Arrival(NamedTuple):
    """The keys of `Route.as_dict` that come from the engine's run."""

    tolerance: float
    heading_tolerance: float
    final: list[float]
    position_error: float
    heading_error: float
    arrival_time: float | None
    clearance: float | None
    nearest: str | None
    touched: list[str]
    events: list[str]
    confirmed: bool
    reason: str


def outlines_of(run: Trajectory) -> tuple[BodyOutline, Obstacles]:
    """Return the outlines of the robot that was run, and of what was in its way."""
    body = BodyOutline(run.scenario.name, run.robot, run.posture[0], run.planar[0, 2])
    return body, Obstacles(run.scenario, body)


def measure_arrival(run: Trajectory) -> Arrival:
    """Judge the engine's run of a scenario with a `route` controller."""
    keys = run.scenario.drive.source
    assert isinstance(keys, RouteFollower)
    final = run.planar[-1]
    final[2] -= 2 * np.pi * np.round((final[2] - keys.goal[2]) / (2 * np.pi))
    position_error, heading_error = pose_errors(final, np.array(keys.goal))
    arrival_time = next((event.time for event in run.events if event.name == REACHED), None)
    events = [str(event) for event in run.events if event.name != REACHED]
    clearance, nearest = _closest_approach(run)
    objects = [item.name for item in run.scenario.environment.objects]
    touched = [name for name in objects if (name == nearest and clearance == 0) or run.contacts.on(name)]

    is_there = position_error <= keys.tolerance and heading_error <= keys.heading_tolerance
    reason = f"the engine ends {position_error:.3g} m and {heading_error:.3g} rad from the goal"
    if touched:
        reason = f"the body touches object '{touched[0]}' (raise clearance); {reason}"
    elif events:
        reason = f"{events[0]}; {reason}"
    elif arrival_time is None:
        reason = f"the controller does not stop at the goal; {reason}"
    return Arrival(
        tolerance=keys.tolerance,
        heading_tolerance=keys.heading_tolerance,
        final=final.tolist(),
        position_error=position_error,
        heading_error=heading_error,
        arrival_time=arrival_time,
        clearance=clearance,
        nearest=nearest,
        touched=touched,
        events=events,
        confirmed=is_there and arrival_time is not None and not (touched or events),
        reason=reason,
    )


def _closest_approach(run: Trajectory) -> tuple[float | None, str | None]:
    """Return a lower bound on the distance from the body to the objects, and the name of the nearest.

    It allows for the spacing of the outlines' points, and for how far those move from one sample to the next. A robot
    without collision shapes passes through objects, so the engine's contacts would not tell.
    """
    body, obstacles = outlines_of(run)
    if not obstacles.edges:
        return None, None
    poses = run.planar
    # Outlines are apart while one lies inside the other. After the start, that cannot begin without their crossing.
    parts = body.parts_at(poses[0], run.positions[0])
    if overlapped := obstacles.enclosing_any(parts) or obstacles.covered_by(parts):
        return 0.0, overlapped
    moves = np.abs(np.diff(placed(poses, body.corners_at(run.positions)), axis=0)).max(axis=1)
    travel = np.r_[0, moves.cumsum()]
    margins = np.maximum(np.r_[0, moves], np.r_[moves, 0]) / 2 + 1.4 * body.spacing
    least, nearest = np.inf, None
    for allowance in (body.length / 4, 0.0):  # a rough pass lets the exact one skip more
        sample = 0
        while sample < len(poses) and least > 0:
            distance, name = obstacles.nearest(placed(poses[sample], body.at(run.positions[sample])))
            if distance - margins[sample] < least:
                least, nearest = float(distance - margins[sample]), name
            # No later sample can be nearer before the body has travelled the difference.
            safe_travel = distance - margins.max() - least + allowance
            sample = max(sample + 1, int(np.searchsorted(travel, travel[sample] + safe_travel, "right")))
    return max(least, 0.0), nearest
