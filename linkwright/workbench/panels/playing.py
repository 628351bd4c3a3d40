"""The controls of the playback: what is open, the time, the engine, and what is drawn."""

import math
from functools import partial

import viser

from linkwright.core.errors import InputError
from linkwright.sim.backends import BACKENDS
from linkwright.viewer.pull import usual_strength
from linkwright.viewer.viewer import Viewer
from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.panels.markup import paragraph
from linkwright.workbench.panels.numbers import TYPING_DELAY, NumberField, power_of_ten
from linkwright.workbench.session import WorkbenchSession

_SPEEDS = (0.001, 0.01, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 16.0)
_SWITCHES = {
    "camera": "Follow the robot",
    "ghost": "Theory's ghost",
    "trail": "Trail",
    "contacts": "Contacts",
    "forces": "Forces",
}
_MORE_SWITCHES = {"slip": "Slip", "mass": "Centre of mass", "polygon": "Support polygon"}
_MAX_EVENTS = 12


class TransportControls:
    """The choice of what is open, and the buttons and the slider that move through its time."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, session: WorkbenchSession) -> None:
        self._actions = actions
        self._session = session
        self._offer = gui.add_dropdown("Open", list(session.offers))
        self._point = gui.add_number("Point", 0, step=1, hint="The row of the sweep, counted from 0", visible=False)
        self._reload = gui.add_button("Load again", visible=False)
        actions.on_click(self._reload, session.reload)
        actions.on_change(self._offer, session.open)
        actions.on_change(self._point, lambda point: session.open(session.offer.label, point), TYPING_DELAY)

        self._buttons = gui.add_button_group("Playback", ("Pause", "Step", "Reset"))
        self._time = gui.add_slider("Time (s)", 0.0, 1.0, 0.001, 0.0, marks=())
        actions.on_change(self._time, self._seek)

        @self._buttons.on_click
        async def _(_: object) -> None:
            actions.post(partial(self._press, self._buttons.value))

        for label, hotkey in (("Pause", "space"), ("Step", "N"), ("Reset", "R")):
            command = gui.add_command("Play or pause" if label == "Pause" else label, hotkey=hotkey)  # type: ignore[arg-type]
            command.on_trigger(partial(lambda label, _: actions.post(partial(self._press, label)), label))

    def _press(self, label: str) -> None:
        """Any button leaves the design of a gait, since the engine is to run it."""
        was_designing = self._session.design is not None
        self._session.end_design()
        viewer = self._session.viewer
        if not viewer:
            return
        if label == "Step":
            viewer.step()
        elif label == "Reset":
            self._session.restart()
        elif viewer.ended:
            self._session.restart()
            viewer.paused = False
        elif not was_designing:
            viewer.toggle_pause()

    def _seek(self, time: float) -> None:
        viewer = self._session.viewer
        if viewer and not self._session.design and math.isfinite(time):
            viewer.seek(max(0.0, time))

    def refresh(self) -> None:
        session, viewer = self._session, self._session.viewer
        self._actions.set_value(self._offer, session.offer.label)
        self._actions.set_value(self._point, session.point)
        self._reload.visible = bool(session.load_error)
        self._point.visible = session.offer.point_count > 0
        self._time.disabled = not viewer or session.design is not None
        is_playing = viewer and not (viewer.paused or viewer.ended)
        self._buttons.options = ("Pause" if is_playing else "Play", "Step", "Reset")
        if viewer:
            self._show_time(viewer)

    def _show_time(self, viewer: Viewer) -> None:
        duration = viewer.live.scenario.duration if viewer.live else float(viewer.source.run.time[-1])
        step = power_of_ten(duration) / 1000
        self._time.max = step * math.ceil(duration / step) or 1.0
        self._time.step = step
        self._time.precision = max(0, round(-math.log10(step)))
        self._actions.set_value(self._time, viewer.cursor)


class PlayTab:
    """The speed, the engine, the overlays, and the run's events and notes."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, session: WorkbenchSession, speed: float) -> None:
        self._actions = actions
        self._session = session
        self._offer: object = None
        """The one for which the strength of a pull was chosen."""
        self._speeds = {f"{each:g}×": each for each in sorted({*_SPEEDS, speed})}
        self._speed = gui.add_dropdown("Speed", list(self._speeds), initial_value=f"{speed:g}×")
        self._engine = gui.add_dropdown("Engine", list(BACKENDS))
        actions.on_change(self._engine, lambda name: session.change({"engine.backend": name}))
        hint = "Drag a link to pull it. This is the force when the pointer is a robot's radius away, or further."
        self.pull_strength = 1.0
        """The largest force of a pull, in N."""
        self._strength = NumberField(gui, actions, "Pull (N)", self.pull_strength, self._set_strength, hint=hint)
        self._switches = {name: gui.add_checkbox(label, True) for name, label in _SWITCHES.items()}
        with gui.add_folder("More overlays", expand_by_default=False):
            self._switches |= {name: gui.add_checkbox(label, False) for name, label in _MORE_SWITCHES.items()}
        self._remarks = gui.add_html("")

    def _set_strength(self, strength: float) -> None:
        if strength < 0:
            raise InputError(f"Pull: is {strength:g}; give a force of 0 N or more")
        self.pull_strength = strength

    def refresh(self) -> None:
        session, viewer = self._session, self._session.viewer
        self._engine.disabled = not (viewer and viewer.live)
        if not viewer:
            self._remarks.content = ""
            return
        scenario = viewer.source.scenario
        if session.offer is not self._offer:
            self._offer = session.offer
            self.pull_strength = usual_strength(scenario, viewer.framing.radius)
        self._strength.show(self.pull_strength)
        self._actions.set_value(self._engine, scenario.settings.engine.backend)
        viewer.speed = self._speeds.get(self._speed.value, viewer.speed)
        viewer.shown = {name for name, switch in self._switches.items() if switch.value}

        events = viewer.source.events
        listed = [str(event) for event in events[:_MAX_EVENTS]]
        if len(events) > _MAX_EVENTS:
            listed.append(f"and {len(events) - _MAX_EVENTS} more events")
        self._remarks.content = (
            paragraph(scenario.settings.description or "", "quiet")
            + paragraph("\n".join(listed), "warning", "events")
            + "".join(paragraph(f"Note: {note}", "quiet", "note") for note in session.notes)
        )
