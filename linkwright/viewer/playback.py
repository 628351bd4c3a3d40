"""A run as a page that plays it in 3-D, and needs no server and no network."""

import math
from collections.abc import Iterator
from html import escape
from itertools import pairwise

import numpy as np

from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory
from linkwright.viewer.displays.web.recording import SceneRecording
from linkwright.viewer.displays.web.scene import WebScene
from linkwright.viewer.framing import Framing, states_to_frame
from linkwright.viewer.ghost import ghost_state
from linkwright.viewer.moment import free_objects_at, state_at
from linkwright.viewer.overlays import COLOURS, Overlays, centre_of
from linkwright.viewer.picture import GHOST_RGBA, Line, Picture

_SHORTEST_PLAYBACK, _LONGEST_PLAYBACK = 2.0, 200.0  # s
_LAST_FRAME = 0.04  # s for which the end is shown before the playback starts again
_MAX_TRAIL_POINTS = 2000
_CAPTION_STYLE = (
    "position:fixed;bottom:3.6em;left:.7em;right:.7em;z-index:9;pointer-events:none;"
    "font:13px system-ui,sans-serif;color:#39414b;text-shadow:0 0 3px #fff"
)


def playback_html(
    run: Trajectory,
    ghost: Trajectory | None = None,
    *,
    speed: float | None = None,
    fps: float = 20,
    max_poses: int = 6_000,
) -> str:
    """Return a whole HTML page that plays a run in a loop, with a time slider and a camera that the mouse turns.

    Args:
        run: What to play.
        ghost: Another run of the same robot, which is drawn translucent for as long as it lasts.
        speed: Simulated seconds per second of playback. By default it is 1, or the nearest power of ten with which
            the playback takes from 2 to 200 s. The page's caption gives it.
        fps: Frames per second of playback.
        max_poses: The most poses of links to store, over all frames. A run that needs more gets fewer frames a
            second, and the caption says so.
    """
    duration = float(run.time[-1])
    speed = speed or _watchable_speed(duration)
    robot = run.robot
    poses_per_frame = len(robot.links) * (2 if ghost else 1) + len(run.scenario.environment.free_objects)
    wanted = 1 + math.ceil(duration / speed * fps)
    count = min(wanted, max(2, max_poses // poses_per_frame))
    times = np.linspace(0, duration, count)
    interval = duration / max(1, count - 1)

    framing = Framing(run.scenario, states_to_frame(run))
    recording = SceneRecording()
    scene = WebScene(recording.scene, "/view", robot, framing, with_ghost=ghost is not None)
    recording.look_from(scene.camera_view)
    scene.draw_lines("targets", Overlays(run.scenario, framing.radius).target_lines())
    if run.scenario.free_base:
        scene.draw_lines("trail", _trail(run, COLOURS["trail"]))
        scene.draw_lines("ghost trail", _trail(ghost, GHOST_RGBA[:3]) if ghost else ())
    for time, row in zip(times, np.searchsorted(run.time, times), strict=True):
        state = state_at(run, time)
        framing.follow(state)
        objects = free_objects_at(run, row)
        scene.show(Picture(state, framing.focus, framing.floor_height, ghost_state(ghost, time), objects=objects))
        recording.wait(interval / speed if time < duration else min(interval / speed, _LAST_FRAME))

    origin = "with no simulation, since it has no mass" if run.scenario.missing_mass else f"in the {run.solver}"
    facts = [f"{duration:.4g} s {origin}", framing.scale_caption]
    if speed != 1:
        facts.append(f"each second here is {speed:g} s")
    if count < wanted / 2:
        facts.append(f"a frame every {interval:.2g} s, so fast motion may look slow")
    if ghost:
        facts.append(f"the green ghost is the {ghost.solver if ghost.solver != run.solver else 'other run'}")
    return _with_caption(recording.html(), run.scenario.name, " · ".join(filter(None, [*facts, scene.note])))


def _watchable_speed(duration: float) -> float:
    if 0 < duration < _SHORTEST_PLAYBACK:
        return 10.0 ** math.floor(math.log10(duration / _SHORTEST_PLAYBACK))
    return 10.0 ** math.ceil(math.log10(max(1.0, duration / _LONGEST_PLAYBACK)))


def _trail(run: Trajectory, colour: tuple[float, ...]) -> Iterator[Line]:
    """Yield the path of the centre of mass."""
    rows = np.unique(np.linspace(0, len(run.time) - 1, _MAX_TRAIL_POINTS).astype(int))
    centres: Array = centre_of(run.robot, run.posture[rows])
    for start, end in pairwise(centres.tolist()):
        yield Line(start, end, colour)


def _with_caption(page: str, name: str, facts: str) -> str:
    caption = f'<div style="{_CAPTION_STYLE}"><b>{escape(name)}</b> · {escape(facts)}</div>'
    before, end_of_body, after = page.replace("<title>Viser<", f"<title>{escape(name)}<", 1).rpartition("</body>")
    return before + caption + end_of_body + after
