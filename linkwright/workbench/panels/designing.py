"""The controls for designing a gait by hand, and those that check and save what is open."""

import viser

from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.panels.markup import Tone, paragraph, table
from linkwright.workbench.session import WorkbenchSession

_INVITATION = (
    "Drag the points of a gait over the height function of the robot's curvature. The displacement, the efficiency "
    "and the ghost follow."
)
_VERDICT_TONES: dict[str, Tone] = {"agree": "good", "disagree": "error", "inconclusive": "warning"}


class GaitTab:
    """Starts and ends a design, and shows its figures."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, session: WorkbenchSession) -> None:
        self._session = session
        self._begin = gui.add_button("Design by hand")
        self._component = gui.add_dropdown("Height function", ["x"], visible=False)
        self._optimise = gui.add_button("Optimise", visible=False)
        self._end = gui.add_button("Run in the engine", color="gray", visible=False)
        self._discard = gui.add_button("Discard", color="gray", visible=False)
        self._text = gui.add_html("")
        actions.on_click(self._begin, session.begin_design)
        actions.on_click(self._optimise, session.optimise)
        actions.on_click(self._end, session.end_design)
        actions.on_click(self._discard, session.discard_design)

    @property
    def component(self) -> str:
        """The entry of the body's motion whose height function is chosen."""
        assert self._session.design
        components = self._session.design.components
        chosen = self._component.value
        return chosen if chosen in components else components[0]

    def refresh(self) -> None:
        design = self._session.design
        self._begin.visible = not design
        self._begin.disabled = not self._session.viewer or self._session.is_recording
        self._component.visible = self._optimise.visible = self._end.visible = self._discard.visible = (
            design is not None
        )
        if not design:
            self._text.content = paragraph(_INVITATION, "quiet")
            return
        if self._component.options != design.components:
            self._component.options = design.components
        figures = design.figures
        self._text.content = (
            table(figures.rows, "figures")
            + "".join(paragraph(warning, "warning", "gait-warning") for warning in figures.warnings)
            + paragraph(design.note, "plain", "gait-note")
            + paragraph(design.height_caption(self.component), "quiet")
        )


class ResultControls:
    """Cross-checks and saves the scenario, with whatever has been changed in the page."""

    def __init__(self, gui: viser.GuiApi, actions: ActionQueue, session: WorkbenchSession) -> None:
        self._session = session
        self._check = gui.add_button("Cross-check", hint="Compare the engine with the theory, from the start")
        self._verdict = gui.add_html("")
        self._report = gui.add_button("Save report", color="gray", visible=False)
        self._scenario = gui.add_button("Save scenario", color="gray")
        self._run = gui.add_button("Save run", color="gray")
        actions.on_click(self._check, session.cross_check)
        actions.on_click(self._report, session.save_report)
        actions.on_click(self._scenario, session.save_scenario)
        actions.on_click(self._run, session.save_run)

    def refresh(self) -> None:
        session = self._session
        self._check.disabled = self._scenario.disabled = not session.viewer or session.is_recording
        self._run.disabled = not session.viewer or session.design is not None
        result = session.check
        self._report.visible = result is not None
        text = f"{result.verdict.capitalize()}: {result.reason}." if result else ""
        self._verdict.content = paragraph(text, _VERDICT_TONES[result.verdict] if result else "plain", "verdict")
