"""The controls that change the scenario: the controller's numbers, and the robot's."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten

import viser

from linkwright.scenario import Scenario
from linkwright.scenario.loading import given_keys
from linkwright.viewer.sliders import controller_sliders, slider_labels
from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.edits import Fields, damping_fields, mass_fields, parameter_fields
from linkwright.workbench.panels.markup import paragraph
from linkwright.workbench.panels.numbers import NumberField, TruthField
from linkwright.workbench.session import WorkbenchSession

_MAX_SLIDERS = 48
_MAX_LISTED_EDIT = 60  # characters
_LARGEST_COUNT = 1e9

_Control = NumberField | TruthField


class _Folder:
    """A folder of controls. They are kept while their keys stay the same, so that a field keeps the user's focus."""

    def __init__(self, gui: viser.GuiApi, title: str, is_open: bool) -> None:
        self._handle = gui.add_folder(title, expand_by_default=is_open, visible=False)
        self._controls: dict[str, _Control] = {}

    def show(self, fields: Fields, add: Callable[[str, str, float], _Control], rebuild: bool) -> None:
        """Show these values. A control that is missing is made by `add(key, label, value)`."""
        if rebuild or list(fields) != list(self._controls):
            for control in self._controls.values():
                control.remove()
            with self._handle:
                self._controls = {key: add(key, label, value) for key, (label, value) in fields.items()}
        self._handle.visible = bool(fields)
        for key, control in self._controls.items():
            control.show(fields[key][1])


class TuneTab:
    """A controller changes as it runs. Any other change starts the run again."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, session: WorkbenchSession) -> None:
        self._gui = gui
        self._actions = actions
        self._session = session
        self._shown: Scenario | None = None
        """The scenario on disk for which the controls were made."""
        self._engine_note = gui.add_html("")
        self._controller = _Folder(gui, "Controller", True)
        self._run = _Folder(gui, "Run", True)
        self._robot = {
            parameter_fields: _Folder(gui, "Robot parameters", True),
            mass_fields: _Folder(gui, "Link masses (kg)", False),
            damping_fields: _Folder(gui, "Joint damping", False),
        }
        self._edits = gui.add_html("")
        self._undo = gui.add_button("Undo changes", color="gray")
        actions.on_click(self._undo, session.undo_edits)

    def refresh(self) -> None:
        """Show the scenario's own values. Call it after each action."""
        session, viewer = self._session, self._session.viewer
        scenario = session.scenario if viewer and not session.is_recording else None
        was_read_again = self._shown is not session.on_disk
        self._shown = session.on_disk

        is_tunable = viewer and viewer.live and not session.design
        sliders = controller_sliders(scenario, _MAX_SLIDERS) if scenario and is_tunable else {}

        def add_slider(key: str, label: str, value: float) -> NumberField:
            return NumberField(
                self._gui, self._actions, label, value, lambda new: session.tune({key: new}), sliders[key]
            )

        labels = slider_labels(session.scenario, sliders) if sliders else {}
        fields: Fields = {key: (labels[key], each.value) for key, each in sliders.items()}
        self._controller.show(fields, add_slider, was_read_again)
        self._run.show(_run_fields(scenario, bool(session.design)) if scenario else {}, self._add, was_read_again)
        for fields_of, folder in self._robot.items():
            folder.show(fields_of(scenario) if scenario else {}, self._add, was_read_again)
        self._engine_note.content = paragraph(_engine_overrides(scenario) if scenario else "", "warning", "engine")

        edits = [
            f"{key} = {shorten(str(value), _MAX_LISTED_EDIT, placeholder=' …')}" if value is not None else f"no {key}"
            for key, value in session.edits.items()
        ]
        if session.is_recording:
            self._edits.content = paragraph("A saved run cannot be changed. Open its scenario to tune it.", "quiet")
        else:
            self._edits.content = paragraph("\n".join(["Changed here:", *edits]) if edits else "", "quiet", "edits")
        self._undo.visible = bool(edits or session.load_error)

    def _add(self, key: str, label: str, value: float) -> _Control:
        if isinstance(value, bool):
            return TruthField(self._gui, self._actions, label, value, partial(self._change, key))
        return NumberField(self._gui, self._actions, label, value, partial(self._change, key))

    def _change(self, key: str, value: float) -> None:
        """Only numbers and truth values come from the page. Text would be code, since xacro evaluates its arguments."""
        may_be_a_count = isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_COUNT
        self._session.change({key: int(value) if may_be_a_count and key.startswith("parameters.") else value})


def _run_fields(scenario: Scenario, is_design: bool) -> Fields:
    """Return the duration or, for a design, which lasts one cycle, its rate."""
    if is_design:
        return {"controller.omega": ("omega (rad/s)", (scenario.settings.controller or {})["omega"])}
    return {"duration": ("Duration (s)", scenario.duration)}


def _engine_overrides(scenario: Scenario) -> str:
    """Return a warning that lists what the engine's robot has in place of the values in the fields, if anything."""
    engine = given_keys(scenario).get("engine", {})
    tables = [f"engine.{name} = {engine[name]}" for name in ("parameters", "links", "joints") if engine.get(name)]
    return f"In the engine, these replace the robot's values below: {'; '.join(tables)}" if tables else ""
