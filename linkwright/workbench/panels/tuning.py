"""The controls that change the scenario: the controller's numbers, and the robot's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import viser

from linkwright.core.errors import InputError
from linkwright.scenario import Scenario
from linkwright.viewer.sliders import controller_sliders
from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.edits import Fields, damping_fields, mass_fields, parameter_fields
from linkwright.workbench.panels.markup import paragraph
from linkwright.workbench.panels.numbers import TYPING_DELAY, add_number, add_slider
from linkwright.workbench.session import WorkbenchSession

_MAX_SLIDERS = 48
_MAX_LISTED_EDIT = 60  # characters


class _Folder:
    """A folder of controls. They are kept while their keys stay the same, so that a field keeps the user's focus."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, title: str, is_open: bool) -> None:
        self._actions = actions
        self._handle = gui.add_folder(title, expand_by_default=is_open, visible=False)
        self._controls: dict[str, Any] = {}

    def show(self, fields: Fields, add: Callable[[str, str, Any], Any], rebuild: bool = False) -> None:
        """Show these values. A control that is missing is made by `add(key, label, value)`."""
        if rebuild or list(fields) != list(self._controls):
            for control in self._controls.values():
                control.remove()
            with self._handle:
                self._controls = {key: add(key, label, value) for key, (label, value) in fields.items()}
        self._handle.visible = bool(fields)
        for key, control in self._controls.items():
            self._actions.set_value(control, fields[key][1])


class TuneTab:
    """A controller changes as it runs. Any other change starts the run again."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, session: WorkbenchSession) -> None:
        self._gui = gui
        self._actions = actions
        self._session = session
        self._shown: tuple[object, ...] = ()
        """The offer and the viewer for which the controls were made."""
        self._controller = _Folder(gui, actions, "Controller", True)
        self._folders = {
            _run_fields: _Folder(gui, actions, "Run", True),
            parameter_fields: _Folder(gui, actions, "Robot parameters", True),
            mass_fields: _Folder(gui, actions, "Link masses (kg)", False),
            damping_fields: _Folder(gui, actions, "Joint damping", False),
        }
        self._edits = gui.add_html("")
        self._undo = gui.add_button("Undo changes", color="gray")
        actions.on_click(self._undo, session.undo_edits)

    def refresh(self) -> None:
        """Show the scenario's own values, so that one which was refused goes back. Call it after each action."""
        session, viewer = self._session, self._session.viewer
        scenario = session.scenario if viewer and not session.is_recording else None
        is_new_offer = self._shown[:1] != (session.offer,)
        is_new_viewer = self._shown[1:] != (viewer,)
        self._shown = session.offer, viewer

        is_tunable = scenario and viewer and viewer.live and not session.design
        sliders = controller_sliders(scenario, _MAX_SLIDERS) if scenario and is_tunable else {}

        def add_controller_slider(key: str, label: str, _: float) -> Any:
            control = add_slider(self._gui, label, sliders[key])
            self._actions.on_change(control, lambda value: session.tune({key: _finite(key, value)}))
            return control

        fields: Fields = {key: (key, float(slider.value)) for key, slider in sliders.items()}
        self._controller.show(fields, add_controller_slider, rebuild=is_new_viewer)
        for fields_of, folder in self._folders.items():
            is_hidden = fields_of is _run_fields and session.design  # a design lasts one cycle
            folder.show(fields_of(scenario) if scenario and not is_hidden else {}, self._add_field, is_new_offer)

        edits = [
            f"{key} = {value!s:.{_MAX_LISTED_EDIT}}" if value is not None else f"no {key}"
            for key, value in session.edits.items()
        ]
        if session.is_recording:
            self._edits.content = paragraph("A saved run cannot be changed. Open its scenario to tune it.", "quiet")
        else:
            self._edits.content = paragraph("\n".join(["Changed here:", *edits]) if edits else "", "quiet", "edits")
        self._undo.visible = bool(edits or session.load_error)

    def _add_field(self, key: str, label: str, value: float | bool) -> Any:
        control: Any
        if isinstance(value, bool):
            control = self._gui.add_checkbox(label, value)
        else:
            control = add_number(self._gui, label, value)
        self._actions.on_change(control, partial(self._change, key), TYPING_DELAY)
        return control

    def _change(self, key: str, value: float | bool) -> None:
        """Only numbers and truth values come from the page. Text would be code, since xacro evaluates its arguments."""
        if not isinstance(value, bool) and _finite(key, value).is_integer() and key.startswith("parameters."):
            value = int(value)  # it may be a count
        self._session.change({key: value})


def _finite(key: str, value: float) -> float:
    if not math.isfinite(value):
        raise InputError(f"{key}: is {value}; give a finite number")
    return float(value)


def _run_fields(scenario: Scenario) -> Fields:
    return {"duration": ("Duration (s)", float(scenario.duration))}
