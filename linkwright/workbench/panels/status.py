"""The lines of text over the 3-D view: what is playing, what is being worked on, and what has gone wrong."""

import numpy as np
import viser

from linkwright.viewer.viewer import Viewer
from linkwright.workbench.panels.markup import paragraph
from linkwright.workbench.session import WorkbenchSession

# It is fixed over the view, so that no control moves from under the pointer when a message comes or goes.
_BOX_STYLE = (
    "position:fixed;left:.6rem;bottom:.6rem;max-width:calc(100vw - 26rem);max-height:45vh;overflow:auto;z-index:5;"
    "background:rgba(255,255,255,.9);border-radius:4px"
)
_PROGRESS_BAR = '<progress style="display:block;margin:.5em .7rem 0;width:16rem"></progress>'


class StatusBox:
    """Shows the session's state, or the progress of a slow task."""

    def __init__(self, gui: viser.GuiApi, session: WorkbenchSession) -> None:
        self._session = session
        self._html = gui.add_html("")

    def show_progress(self, text: str) -> None:
        """Show a moving bar with a text, until the next `refresh`."""
        self._show(_PROGRESS_BAR + paragraph(text, "plain", "progress"))

    def refresh(self, error: str, drawing_note: str) -> None:
        """Show the state, with the `error` of the last action and what the scene could not draw."""
        session, viewer = self._session, self._session.viewer
        errors = [session.load_error, error]
        if session.load_error and viewer:
            errors[0] += "\nThe last version that loaded is still shown."
        remarks = [drawing_note]
        status = ""
        if viewer and session.design:
            status = f"designing a gait · the ghost is one cycle in the theory · {viewer.framing.scale_caption}"
        elif viewer:
            status = _playback_status(viewer)
            errors.append(str(viewer.live.failure or "") if viewer.live else "")
            remarks += [session.source_note, _ghost_remark(viewer)]
        self._show(
            "".join(paragraph(text, "error", "error") for text in errors)
            + paragraph(session.message, "plain", "message")
            + "".join(paragraph(text, "quiet", "remark") for text in remarks)
            + paragraph(_event_summary(viewer) if viewer and not session.design else "", "warning", "first-event")
            + paragraph(f"{session.offer.label} · {status}" if status else "", "plain", "status")
        )

    def _show(self, content: str) -> None:
        self._html.content = f'<div style="{_BOX_STYLE}">{content}</div>'


def _playback_status(viewer: Viewer) -> str:
    if viewer.ended:
        parts = [f"ended at {viewer.time:.6g} s"]
    elif viewer.paused:
        parts = [f"simulating up to {viewer.cursor:.6g} s" if viewer.is_behind else f"paused at {viewer.time:.6g} s"]
    else:
        parts = ["playing as fast as it can" if viewer.is_behind else "playing"]
    if viewer.pull and viewer.live:
        force = viewer.pull.force(viewer.live.scenario.engine_robot, viewer.live.true_state)
        is_idle = viewer.ended or viewer.paused
        pull = f"pulling '{viewer.pull.link}' with {np.linalg.norm(force):.2g} N"
        parts.append(pull + (", which acts only while it plays" if is_idle else ""))
    return " · ".join([*parts, viewer.framing.scale_caption])


def _ghost_remark(viewer: Viewer) -> str:
    if viewer.source.disturbed and viewer.ghost:
        return "the ghost is hidden, since the run was changed on the way; Reset brings it back"
    return viewer.note


def _event_summary(viewer: Viewer) -> str:
    """Return the first event that is more than a remark, since its list is on one tab only."""
    events = [event for event in viewer.source.events if event.kind != "remark"]
    if len(events) > 1:
        return f"{events[0]}, and {len(events) - 1} more on the Play tab"
    return str(events[0]) if events else ""
