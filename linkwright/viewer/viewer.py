"""The viewer that the window and the workbench share: it plays a run in real time, and says what to draw."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from linkwright.trajectory import Trajectory
from linkwright.viewer.framing import Framing, states_to_frame
from linkwright.viewer.ghost import ghost_state, predict_ghost
from linkwright.viewer.moment import Moment
from linkwright.viewer.overlays import Overlays
from linkwright.viewer.picture import Picture
from linkwright.viewer.pull import Pull
from linkwright.viewer.sources import Live, Replay

_MAX_FRAME_TIME = 0.25  # s; after a slower frame, playback falls behind real time and does not catch up
_LEAST_ENGINE_TIME = 0.05  # s of wall time that the engine may take before the next frame is drawn
_PULL_PERIOD = 0.01  # s of simulated time for which a pull's force is held
_MAX_TRAIL_STATES = 2000


class Viewer:
    """The playback of one source. A display calls `advance` and `picture` for each frame, and the rest on demand.

    Args:
        source: The live simulation or the recording to play.
        speed: The initial playback speed, in simulated seconds per second.
    """

    def __init__(self, source: Live | Replay, speed: float) -> None:
        self.source = source
        self.speed = speed
        self.paused = False
        self.shown = {"camera", "ghost", "trail"}
        """The overlays to draw, "ghost" if that is drawn, and "camera" if the view follows the robot."""
        self.pull: Pull | None = None
        """What acts on a live robot while it is set."""
        self.is_behind = False
        """Whether the engine could not keep up with the playback in the last frame."""
        self.restarts = 0
        self._review: Replay | None = None
        """What a live simulation has recorded, while a time in its past is shown."""
        self._wanted_time = 0.0
        self._slice = 0.0
        """How much time the engine simulates in about half of `_LEAST_ENGINE_TIME`, in s."""
        self._engine_time = 0.0
        """The wall time that it took in the last frame, in s."""
        self.ghost: Trajectory | None = None
        self.note = ""
        """Why there is no ghost, or why it ends early."""
        self.renew_ghost()
        run = source.run if isinstance(source, Replay) else self.ghost
        self.framing = Framing(source.scenario, states_to_frame(run) if run else source.scenario.start[None])
        self._overlays = Overlays(source.scenario, self.framing.radius)

    def renew_ghost(self) -> None:
        """Predict the ghost of the source's scenario, as it is tuned now."""
        source = self.source
        if isinstance(source, Replay) and any(name.endswith(".py") for name in source.scenario.files):
            self.note = "no ghost: opening a run executes none of its code"
        elif source.disturbed and isinstance(source, Replay):
            self.note = "no ghost: this run was tuned, pushed or commanded by hand, which its scenario does not hold"
        else:
            self.ghost, self.note = predict_ghost(source.scenario)
        self._ghost_scenario = source.scenario

    @property
    def has_current_ghost(self) -> bool:
        """Whether the scenario has not been tuned since the ghost was predicted."""
        return self._ghost_scenario is self.source.scenario

    @property
    def live(self) -> Live | None:
        """The source, unless it is a recording."""
        return self.source if isinstance(self.source, Live) else None

    @property
    def time(self) -> float:
        """The simulated time that is shown, in s."""
        return (self._review or self.source).time

    @property
    def cursor(self) -> float:
        """The time that is shown or, while the engine works its way to a later one, that time."""
        return self._wanted_time if self.paused and self.is_behind else self.time

    @property
    def ended(self) -> bool:
        """Whether the end of the run is shown."""
        return self._review is None and self.source.ended

    def advance(self, elapsed: float) -> None:
        """Play on, after `elapsed` seconds of wall time. A slow engine takes about half of that time, and lags."""
        if not self.paused:
            self._wanted_time = min(self._wanted_time, self.time) + self.speed * min(elapsed, _MAX_FRAME_TIME)
        if self._wanted_time >= self.source.time:
            self._review = None
        start = time.monotonic()
        if self.live and not self._review:
            self._simulate(self.live, start + max(_LEAST_ENGINE_TIME, elapsed - self._engine_time))
        else:
            (self._review or self.source).play(self._wanted_time)
        self._engine_time = time.monotonic() - start
        was_slow = not self.paused and elapsed > _MAX_FRAME_TIME
        self.is_behind = not self.ended and (self.time < self._wanted_time or was_slow)

    def _simulate(self, live: Live, deadline: float) -> None:
        """Step the engine toward the wanted time, in slices that are short enough to stop at the wall's deadline."""
        while live.time < self._wanted_time and not live.ended and (start := time.monotonic()) < deadline:
            before = live.time
            length = min(self._slice, _PULL_PERIOD) if self.pull else self._slice
            self._step_to(live, min(self._wanted_time, before + length))
            self._slice = (live.time - before) * _LEAST_ENGINE_TIME / 2 / max(time.monotonic() - start, 1e-3)

    def _step_to(self, source: Live | Replay, until: float) -> None:
        """Take at least one step."""
        if self.pull and isinstance(source, Live) and not source.ended:
            force = self.pull.force(source.scenario.engine_robot, source.true_state)
            source.push(self.pull.link, force, self.pull.xyz)
        source.play(max(until, np.nextafter(source.time, np.inf)))

    def toggle_pause(self) -> None:
        """Pause, or play on. A recording that has ended plays from its start."""
        if self.ended and not self.live:
            self.restart()
            self.paused = False
        else:
            self.paused = not self.paused
            self._wanted_time = self.time

    def step(self) -> None:
        """Pause, and go on by one step of the engine or one sample of a recording."""
        self._step_to(self._review or self.source, 0.0)
        self.paused = True
        self._wanted_time = self.time

    def seek(self, wanted_time: float) -> None:
        """Pause at a time. A live simulation shows its past from its recording, and works its way to a later time."""
        self.paused = True
        self._wanted_time = wanted_time
        if self.live and wanted_time >= self.live.time:
            self._review = None
            self._lay_trail(self.live.run)
            return
        if self.live:
            self._review = self._review or Replay(self.live.run)
        recording = self._review or self.source
        recording.play(wanted_time)
        self._lay_trail(recording.run)

    def return_to_present(self) -> None:
        """Leave the past of a live simulation, since only its present can be changed."""
        if self._review:
            self._review = None
            self._wanted_time = self.source.time
            self._lay_trail(self.source.run)

    def _lay_trail(self, run: Trajectory) -> None:
        end = int(np.searchsorted(run.time, self.time, "right"))
        self._overlays.restart_trail(run.posture[: end : 1 + end // _MAX_TRAIL_STATES])

    def tune(self, values: Mapping[str, Any]) -> None:
        """Change keys of a live controller. Raises `InputError`, and changes nothing, if it refuses the values."""
        assert self.live
        self.live.tune(values)
        self.return_to_present()
        self._overlays.scenario = self.live.scenario

    def restart(self) -> None:
        """Go back to time zero, with a new ghost if the controller was tuned."""
        if not self.has_current_ghost:
            self.renew_ghost()
        self.source.reset()
        self.restarts += 1
        self._review = None
        self._wanted_time = 0.0
        self._overlays.restart_trail()

    def moment(self) -> Moment:
        """Return the robot and its surroundings at the time that is shown."""
        return (self._review or self.source).sample()

    def picture(self) -> Picture:
        """Move the view after the robot, and return what to draw."""
        moment = self.moment()
        self.framing.follow(moment.state)
        shows_ghost = "ghost" in self.shown and not self.source.disturbed
        return Picture(
            state=moment.state,
            focus=self.framing.focus if "camera" in self.shown else None,
            floor_height=self.framing.floor_height,
            ghost=ghost_state(self.ghost, self.time) if shows_ghost else None,
            lines=self._overlays.lines(self.shown, moment),
            objects=moment.objects,
        )
