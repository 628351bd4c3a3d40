"""The workbench's loop, which acts on the page's events, steps the simulation and draws it, all on one thread."""

import _thread
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import viser

from linkwright.core.errors import LinkwrightError
from linkwright.workbench.actions import Action, ActionQueue
from linkwright.workbench.offers import Offer
from linkwright.workbench.panels.designing import GaitTab, ResultControls
from linkwright.workbench.panels.playing import PlayTab, TransportControls
from linkwright.workbench.panels.plotting import PlotTab, add_chart
from linkwright.workbench.panels.status import StatusBox
from linkwright.workbench.panels.tuning import TuneTab
from linkwright.workbench.session import WorkbenchSession
from linkwright.workbench.stage import Stage

_PANEL_WIDTH = 384  # pixels
_FRAME_TIME = 1 / 30  # s
_WATCH_INTERVAL = 0.3  # s between two looks at the files
_SEND_TIME = 0.02  # s that the server's thread gets to send a message, before a library may hold the interpreter


class Workbench:
    """One session in the browser. Every tab shows the same session, which goes on without any.

    Args:
        server: Serves the page.
        offers: What can be opened. The first is opened at once.
        point: Which of its points, if that is a sweep.
        speed: The initial playback speed, in simulated seconds per second.
    """

    def __init__(self, server: viser.ViserServer, offers: Sequence[Offer], point: int, speed: float) -> None:
        self._server = server
        self._actions = actions = ActionQueue()
        self.session = session = WorkbenchSession(offers, speed, self._task)
        self._error = ""
        self._quit_requested = False
        self._cancel_requested = False
        self._is_in_task = False
        self._first_cancel = threading.Lock()
        """Taken by a task's first click on Cancel, since a second interrupt could pass for Ctrl-C."""
        self._was_interrupted = False

        gui = server.gui
        gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(41, 112, 176))
        gui.main_panel.dock_right()
        gui.main_panel.set_width(_PANEL_WIDTH)
        gui.set_panel_label("Linkwright")
        self._status = StatusBox(gui, session)
        transport = TransportControls(gui, actions, session)
        chart = add_chart(gui)
        tabs = gui.add_tab_group()
        with tabs.add_tab("Play"):
            play = PlayTab(gui, actions, session, speed)
        with tabs.add_tab("Tune"):
            self._tune = TuneTab(gui, actions, session)
        with tabs.add_tab("Plot"):
            plot = PlotTab(gui, session, chart)
        with tabs.add_tab("Gait"):
            self._gait = GaitTab(gui, actions, session)
        self._panels = transport, play, plot, self._gait, ResultControls(gui, actions, session)
        self._cancel = gui.add_button("Cancel", color="red", visible=False)
        self._cancel.on_click(lambda _: self._request_cancel())
        self._stage = Stage(server, actions, session, lambda: play.pull_strength)
        actions.post(lambda: session.open(offers[0].label, point))

    def run(self, once: bool, on_ready: Callable[[], object]) -> None:
        """Serve until Ctrl-C or, if `once`, until the run ends. Without `once`, the run waits for the first browser.

        `on_ready` is called as soon as Ctrl-C would end it cleanly.
        """
        handlers = {number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            on_ready()
            self._loop(once)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _loop(self, once: bool) -> None:
        session = self.session
        has_started = once
        frame_start = last_watch = time.monotonic()
        while not self._quit_requested:
            action = self._actions.take(frame_start + _FRAME_TIME - time.monotonic())
            elapsed = time.monotonic() - frame_start
            if action:
                self._error = session.message = ""
                self._attempt(action)
            if time.monotonic() > last_watch + _WATCH_INTERVAL:
                last_watch = time.monotonic()
                if session.files_changed():
                    self._actions.post(session.reload, "reload")
            frame_start = time.monotonic()
            has_started = has_started or bool(self._server.get_clients())
            if has_started and session.viewer and not session.design:
                self._attempt(partial(session.viewer.advance, elapsed))
            self._attempt(self._draw)
            if action:
                self._attempt(self._tune.refresh)
            self._status.refresh(self._error, self._stage.note)
            if once and (not session.viewer or session.viewer.ended):
                return

    def _draw(self) -> None:
        for panel in self._panels:
            panel.refresh()
        self._stage.refresh(self._gait.component if self.session.design else None)

    def _attempt(self, action: Action) -> None:
        """Do something, and show in the page what it raises."""
        self._was_interrupted = False
        try:
            action()
        except (Exception, KeyboardInterrupt) as error:
            if self._was_interrupted:  # CasADi turns an interrupt into errors of its own
                self.session.message = "Cancelled."
            elif isinstance(error, LinkwrightError):
                self._error = str(error)
            elif isinstance(error, KeyboardInterrupt):
                raise
            elif (text := f"Linkwright itself failed, with {error!r}. The terminal has the details.") != self._error:
                traceback.print_exc()
                self._error = text

    @contextmanager
    def _task(self, title: str) -> Iterator[Callable[[str], None]]:
        """Show slow work in the page. Cancel and Ctrl-C interrupt it, so it must change nothing until it is done."""

        def progress(detail: str) -> None:
            self._status.show_progress(f"{title}: {detail}" if detail else title)
            self._server.flush()

        progress("")
        self._first_cancel = threading.Lock()
        self._cancel.visible = True
        time.sleep(_SEND_TIME)
        try:
            self._is_in_task = True
            yield progress
        finally:
            self._is_in_task = False
            self._cancel.visible = False

    def _request_cancel(self) -> None:
        if self._is_in_task and self._first_cancel.acquire(blocking=False):
            self._cancel_requested = True
            _thread.interrupt_main()

    def _on_signal(self, *_: object) -> None:
        """A first Ctrl-C lets a step end, since an exception would corrupt the recording. A second does not wait."""
        is_second = self._quit_requested
        self._quit_requested = is_second or not self._cancel_requested
        self._cancel_requested = False
        if self._is_in_task or is_second:
            self._was_interrupted = True
            raise KeyboardInterrupt
