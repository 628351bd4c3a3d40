"""Running a plan's new points, and reading a sweep back."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dask.system import cpu_count

from linkwright.core.config import parse
from linkwright.core.csv_files import write_csv
from linkwright.core.errors import InputError, LinkwrightError
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.loading import plain
from linkwright.sweeps.jobs import Job, Packer, software
from linkwright.sweeps.plan import Plan
from linkwright.sweeps.point import METRICS, PointOptions, PointResult, timed_out
from linkwright.sweeps.store import Store, claimed, opened
from linkwright.trajectory import Trajectory, load_run

_PROBES = 30


class Sweep:
    """The points in a folder. Get one from `sweep` or `load_sweep`."""

    def __init__(self, folder: Path, computed: int = 0) -> None:
        self.folder, self.computed = folder, computed
        """`computed` is how many points this call had to run."""
        with opened(folder) as store:
            self.counts = dict(Counter(row["status"].partition(":")[0] for row in store.rows()))

    def __repr__(self) -> str:
        return f"<Sweep in {self.folder}: {self.counts}>"

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Those of results.csv."""
        with opened(self.folder) as store:
            return list(store.rows())

    def trajectory(self, row: Mapping[str, Any]) -> Trajectory:
        with opened(self.folder) as store:
            if not (path := store.run_file(row["key"])).exists():
                raise InputError(f"{self.folder}: has no run for that row; run the sweep with trajectories")
        return load_run(path)


def load_sweep(folder: str | os.PathLike[str]) -> Sweep:
    """Read a sweep's folder, and run nothing."""
    return Sweep(Path(folder))


def sweep(
    scenario: Scenario,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    retry: bool = False,
    progress: Callable[[int, int], object] = lambda done, total: None,
    **plan: Any,
) -> Sweep:
    """Run the points that the folder `out` lacks. `plan` has the keys of a study file, such as `vary` and `solver`."""
    folder, wanted = Path(out), parse(Plan, plain(plan))
    wanted.require_points()
    packer = Packer(require_scenario(scenario), wanted.solver)
    if workers is not None and (scheduler or workers < 1):
        raise InputError("workers: give 1 or more for a local cluster, and none with a scheduler")
    _probe(scenario, wanted, packer)
    about = {
        "name": scenario.name,
        "notes": scenario.notes,
        "solver": wanted.solver,
        "keys": wanted.keys,
        "textual": wanted.textual,
        "metrics": METRICS,
        "base": packer({}).key,
    }
    with claimed(folder) as store:
        store.begin(
            about | {"scenario": scenario.settings.plain(exclude_unset=True), "versions": software()}, wanted.each()
        )
        runner = _Runner(wanted, packer, store, retry, progress)
        try:
            runner.run(scheduler, min(workers or cpu_count(), wanted.count))
        except BaseException:
            with suppress(Exception):  # the disk may be full
                _write_table(store, folder)
            raise
        _write_table(store, folder)
        from linkwright.sweeps.report import save_sweep

        save_sweep(store.about, store.rows(), folder / "report.html")
    return Sweep(folder, runner.computed)


def _probe(scenario: Scenario, plan: Plan, packer: Packer) -> None:
    """A wrong key would fail every point, so it is refused before any is run."""
    errors = []
    try:
        json.dumps([plan.points, plan.vary])
    except TypeError as error:
        raise InputError(f"vary: {error}; give numbers, text, lists and tables") from None
    for point in islice(plan.each(), 0, None, 1 + plan.count // _PROBES):
        try:
            load(scenario, packer.overrides(point))
            return
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _write_table(store: Store, folder: Path) -> None:
    store.keep([])
    header = [*store.about["keys"], "status", *METRICS, "key"]
    rows = ([json.dumps(v) if isinstance(v, list | dict | bool) else v for v in row.values()] for row in store.rows())
    write_csv(folder / "results.csv", chain([header], rows))


class _Runner:
    def __init__(
        self, plan: Plan, packer: Packer, store: Store, retry: bool, progress: Callable[[int, int], object]
    ) -> None:
        self._plan, self._packer, self._store, self._retry, self._progress = plan, packer, store, retry, progress
        self.computed = self._done = 0
        self._open: set[str] = set()
        """The keys that are being computed, which a repeated point need not be."""

    def run(self, scheduler: str | None, workers: int) -> None:
        plan, jobs = self._plan, self._jobs()
        self._count(0)
        if first := next(jobs, None):
            from linkwright.sweeps.cluster import Dispatcher, connected

            orders = PointOptions(plan.solver, plan.time_limit, plan.trajectories, software())
            with connected(scheduler, workers) as client:
                Dispatcher(client, orders, self._packer.meshes, self._keep).run(chain([first], jobs))

    def _jobs(self) -> Iterator[Job]:
        for position, point in enumerate(self._plan.each()):
            try:
                job = self._packer(point)
            except LinkwrightError as error:
                self._store.place(position, None, f"invalid: {error}")
            else:
                self._store.place(position, job.key)
                if job.key not in self._open and not self._stands(job.key):
                    self._open.add(job.key)
                    yield job
                    continue
            self._count(1)

    def _stands(self, key: str) -> bool:
        """Whether what is stored for a point needs no new run."""
        if (status := self._store.status(key)) == "ok":
            return not self._plan.trajectories or self._store.run_file(key).exists()
        if status is None or self._retry:
            return False
        return not status.startswith("timeout") or status == timed_out(self._plan.time_limit)

    def _keep(self, finished: list[tuple[Job, PointResult]]) -> None:
        self._store.keep((job.key, outcome) for job, outcome in finished)
        self._open -= {job.key for job, _ in finished}
        self.computed += len(finished)
        self._count(len(finished))

    def _count(self, more: int) -> None:
        self._done += more
        self._progress(self._done, self._plan.count)
