"""The state of a workbench, and everything that the page can do to it. It knows nothing of the page itself."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from linkwright.analysis.crosscheck import Check, check
from linkwright.core.errors import InputError, LinkwrightError
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.trajectory import Trajectory
from linkwright.viewer.preview import kinematic_preview
from linkwright.viewer.saving import unused_stem
from linkwright.viewer.sources import Live, Replay
from linkwright.viewer.viewer import Viewer
from linkwright.workbench.edits import apart_from_design, edits_between, has_design, surviving_edits
from linkwright.workbench.gait_design import GaitDesign
from linkwright.workbench.offers import Offer
from linkwright.workbench.watching import FileWatch, files_of

Task = Callable[[str], AbstractContextManager[Callable[[str], None]]]
"""Shows that work with this title is under way, and gives a function that says how far it has got."""


def _with_edits(on_disk: Scenario, edits: Mapping[str, Any]) -> Scenario:
    try:
        return load(on_disk, edits) if edits else on_disk
    except InputError as error:
        raise InputError(f"{error}. That is with the changes made in this page; Undo changes drops them") from None


class WorkbenchSession:
    """What is open, with the user's changes to it. A change that fails leaves what is playing as it was.

    Args:
        offers: What can be opened.
        speed: The initial playback speed.
        task: How to show slow work.
    """

    def __init__(self, offers: Sequence[Offer], speed: float, task: Task) -> None:
        self.offers = {offer.label: offer for offer in offers}
        self.offer = offers[0]
        """The one that was last chosen, even if it did not load."""
        self.point = 0
        """Which point of a sweep is open."""
        self.viewer: Viewer | None = None
        """None until the chosen offer has loaded."""
        self.design: GaitDesign | None = None
        """The gait that is being designed by hand, while the viewer waits."""
        self.on_disk: Scenario | None = None
        """The scenario as it was last read, without the changes made in the page."""
        self.load_error = ""
        """Why the files on disk are not what is shown."""
        self.message = ""
        """What the last action has to say."""
        self.notes: list[str] = []
        """What to know about what is open."""
        self.source_note = ""
        """Which point of a sweep it is."""
        self.is_recording = False
        """Whether a saved run is open, which cannot be changed and whose code is never executed."""
        self._speed = speed
        self._task = task
        self._kept_edits: dict[tuple[str, int], tuple[Scenario, dict[str, Any]]] = {}
        """Those of the offers that are not open, each with the scenario on disk that they were made to."""
        self._check: tuple[Scenario, Check] | None = None
        self._watch = FileWatch()

    @property
    def scenario(self) -> Scenario:
        """What is open, with every change that was made in the page."""
        return self.design.scenario() if self.design else self._open_viewer.source.scenario

    @property
    def _open_viewer(self) -> Viewer:
        if not self.viewer:
            raise InputError("nothing is open; correct the file, or choose a built-in")
        return self.viewer

    @property
    def edits(self) -> dict[str, Any]:
        """The overrides that make the scenario on disk the one that is open."""
        return edits_between(self.on_disk, self.scenario) if self.on_disk else {}

    @property
    def check(self) -> Check | None:
        """The last cross-check, unless the scenario has changed since."""
        return self._check[1] if self._check and self.viewer and self._check[0] is self.scenario else None

    def open(self, label: str, point: int = 0) -> None:
        """Open an offer, with the changes that it had when it was last open."""
        if label not in self.offers:
            raise InputError("that is not on offer; choose from the list")
        offer = self.offers[label]
        if not 0 <= point < max(1, offer.point_count):
            raise InputError(f"point: is {point}; give a number from 0 to {max(1, offer.point_count) - 1}")
        if self.on_disk:
            self._kept_edits[self.offer.label, self.point] = self.on_disk, self.edits
        self.close()
        self.offer, self.point = offer, point
        self._watch = FileWatch([offer.path] if offer.path else [])
        self._read()

    def files_changed(self) -> bool:
        """Return whether a file of what is open has changed since the last call. Then call `reload`."""
        return self._watch.changed()

    def reload(self) -> None:
        """Read what is open again, and keep those changes made in the page that its files do not contradict."""
        if self._read():
            self.message = f"Loaded again from disk. {self.message}"

    def undo_edits(self) -> None:
        """Go back to the scenario as it is on disk."""
        self._kept_edits.pop((self.offer.label, self.point), None)
        self._read(keep_edits=False)

    def _read(self, keep_edits: bool = True) -> bool:
        """Read the offer from disk and start it. Return whether that worked; if not, `load_error` says why."""
        own_file = [self.offer.path] if self.offer.path else []
        files, began = self._watch.files, time.time_ns()
        self.load_error = f"{self.offer.label}: loading it was cut short; press Load again"
        try:
            with self._task(f"Loading {self.offer.label}") as progress:
                progress("reading its files")
                loaded, self.source_note = self.offer.read(self.point)
                if isinstance(loaded, Trajectory):
                    self._start(loaded, progress)
                else:
                    files = own_file + files_of(loaded)
                    self._start_edited(loaded, keep_edits, progress)
            self.load_error = ""
        except LinkwrightError as error:
            self.load_error = str(error)
        finally:
            self._watch = FileWatch(files, began, widely=bool(self.load_error))
        return not self.load_error

    def _start_edited(self, on_disk: Scenario, keep_edits: bool, progress: Callable[[str], None]) -> None:
        kept_earlier = self._kept_edits.get((self.offer.label, self.point), (on_disk, {}))
        earlier, edits = (self.on_disk, self.edits) if self.on_disk else kept_earlier
        kept = surviving_edits(edits, earlier, on_disk) if keep_edits else {}
        scenario = _with_edits(on_disk, kept)
        if self.design and keep_edits:
            edits_of_run = surviving_edits(edits_between(earlier, self._open_viewer.source.scenario), earlier, on_disk)
            self._start(_with_edits(on_disk, edits_of_run), progress, on_the_board=scenario)
        else:
            self._start(scenario, progress)
        self.on_disk = on_disk
        messages = []
        if keep_edits and (dropped := [key for key in edits if key not in kept]):
            messages.append(f"The file's values replace those set here for {', '.join(dropped)}.")
        if has_design(kept):
            messages.append("The gait designed here stays in place of the file's controller; Undo changes drops it.")
        self.message = " ".join(messages)

    def _start(
        self, loaded: Scenario | Trajectory, progress: Callable[[str], None], on_the_board: Scenario | None = None
    ) -> None:
        """Play a scenario or a run from its start, in place of what is playing.

        With `on_the_board`, go on designing that scenario's gait, while `loaded` waits as the run to go back to.
        """
        notes = []
        design = None
        if on_the_board:
            progress("working out the height functions")
            design = GaitDesign(on_the_board)
        source: Live | Replay
        if isinstance(loaded, Trajectory):
            source = Replay(loaded)
        elif loaded.missing_mass:
            preview, note = kinematic_preview(loaded)
            source = Replay(preview)
            notes.append(note)
        else:
            progress("building it in the engine")
            source = Live(loaded)
        progress("predicting the ghost")
        before = self.viewer
        viewer = Viewer(source, self._speed)
        if before:
            viewer.speed, viewer.shown, viewer.paused = before.speed, before.shown, before.paused
            before.source.close()
        self.viewer, self.design = viewer, design
        self.is_recording = isinstance(loaded, Trajectory)
        self.notes = [*notes, *source.scenario.notes]

    def change(self, overrides: Mapping[str, Any]) -> None:
        """Set keys of the scenario, and start it again. During a design, the gait's keys change only the design."""
        with self._task("Applying the change") as progress:
            scenario = load(self._changeable(), overrides)
            if not self.scenario.missing_mass:  # refuse to take away the mass that a simulation needs
                require_scenario(scenario)
            if not self.design:
                self._start(scenario, progress)
            elif shared := apart_from_design(overrides):
                self._start(load(self._open_viewer.source.scenario, shared), progress, on_the_board=scenario)
            else:
                self.design = GaitDesign(scenario)

    def tune(self, values: Mapping[str, Any]) -> None:
        """Change keys of the controller as it runs. A run that has ended starts again with them."""
        viewer = self._open_viewer
        viewer.tune(values)
        if viewer.source.ended:
            self.restart()

    def restart(self) -> None:
        """Go back to time zero, with all the changes."""
        viewer = self._open_viewer
        if not viewer.has_current_ghost:
            with self._task("Predicting the ghost"):
                viewer.renew_ghost()
        viewer.restart()

    def _changeable(self) -> Scenario:
        if self.is_recording:
            raise InputError("this is a saved run, which cannot be changed or run again here; open its scenario")
        return self.scenario

    def begin_design(self) -> None:
        """Pause the viewer, and start to design the gait by hand."""
        with self._task("Working out the height functions"):
            self.design = GaitDesign(self._changeable())
        self._open_viewer.paused = True

    def end_design(self) -> None:
        """Run the designed gait in the engine."""
        if self.design:
            with self._task("Loading the gait") as progress:
                self._start(self.design.scenario(), progress)
            self._open_viewer.paused = False

    def discard_design(self) -> None:
        """Go back to the run that was paused for the design."""
        self.design = None

    def optimise(self) -> None:
        """Replace the designed gait by the optimum that is reached from it."""
        if self.design:
            with self._task("Optimising") as progress:
                self.design = self.design.optimized(lambda count, value: progress(f"iteration {count}, {value:.5g}"))

    def cross_check(self) -> None:
        """Compare the engine with the theory on the scenario as it is now, from its start and without pushes."""
        scenario = self._changeable()
        with self._task("Cross-checking the engine and the theory"):
            self._check = scenario, check(scenario)

    def save_scenario(self) -> None:
        """Write the scenario with all its changes to a new file in the working folder."""
        self._save(self._changeable().save, ".toml")

    def save_run(self) -> None:
        """Write what has been recorded since the last reset to a new file in the working folder."""
        source = self._open_viewer.source
        require_scenario(source.scenario)  # a robot without mass is only drawn
        self._save(source.run.save, ".npz")

    def save_report(self) -> None:
        """Write the cross-check's report to a new file in the working folder."""
        if result := self.check:
            with self._task("Writing the report"):
                self._save(result.save, ".html")

    def _save(self, write: Callable[[Path], None], suffix: str) -> None:
        path = Path(unused_stem(self.scenario.name) + suffix).absolute()
        write(path)
        self.message = f"Saved {path}"
        print(f"saved {path.name}", flush=True)

    def close(self) -> None:
        """Release the engine, and forget what is open."""
        if self.viewer:
            self._speed = self.viewer.speed
            self.viewer.source.close()
        self.viewer = self.design = self.on_disk = None
        self.notes = []
