"""Running a sweep, and reading its results back."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkwright.core.config import parse
from linkwright.core.csv_files import write_csv
from linkwright.core.errors import InputError, LinkwrightError, missing_extra
from linkwright.core.native.compilation import native_mode
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.scenario.loading import to_toml_types
from linkwright.sweeps.caveats import any_can_fall, ignored_key_notes, sampling_notes
from linkwright.sweeps.jobs import JobBuilder, software_versions
from linkwright.sweeps.lane_points import LanePointBuilder, Work, sorted_by_group
from linkwright.sweeps.plan import DEFAULT_SAMPLES, DEFAULT_TIME_LIMIT, Plan, SweepSolver
from linkwright.sweeps.point import COMPLETED, PointOptions, PointResult, builtin_columns, status_kind, timeout_status
from linkwright.sweeps.store import Store, lock_store, open_store
from linkwright.sweeps.success import NO_RATE, SuccessTally
from linkwright.sweeps.user_functions import UserFunctions, pack_functions
from linkwright.trajectory import Trajectory, load_run

if TYPE_CHECKING:
    import pandas

_MAX_TRIAL_POINTS = 30  # that are loaded in search of a valid one, before a sweep starts
_JSON_CELLS = {list, dict, bool}  # the types that `results.csv` spells as JSON
_TEXT_COLUMNS = ("verdict", "event", "reason")  # of the built-in columns; all the others are numbers


class Sweep:
    """The results in a sweep's folder, as returned by `sweep` and `load_sweep`.

    It covers the points that the latest call of `sweep` on that folder asked for.
    """

    folder: Path
    """The folder, which holds `results.csv`, `report.html`, `sweep.sqlite` and any `runs/KEY.npz`."""
    computed: int
    """The number of points that this call of `sweep` ran, as opposed to finding them stored. 0 from `load_sweep`."""
    counts: dict[str, int]
    """The number of points of each status that occurs, such as "ok" or "unsuccessful". `rows` lists the statuses."""
    notes: list[str]
    """What to know before using the results, such as that the solver ignores a key that was varied."""
    success: dict[str, Any] | None
    """The success rate.

    It is None if no point was run, if the robot cannot fall and no test of `success` was given, or if the sweep was
    stored in format 1, which has no test.

    - "successes": the number of points with the status "ok".
    - "trials": the number of points that are neither "invalid" nor "pending".
    - "rate": their ratio.
    - "interval": the rate's 95 % Clopper–Pearson interval, as `[low, high]`. It takes the points as independent random
      draws. That is usually cautious for a Sobol sample, and has no meaning for a grid unless its values are seeds.
    - "notes": sentences on what was counted, and what the interval means for this sweep.
    """

    def __init__(self, folder: Path, computed: int = 0) -> None:
        self.folder = folder
        self.computed = computed
        with open_store(folder) as store:
            tally = SuccessTally(store.metadata)
            verdicts: Counter[str] = Counter()
            for row in store.outcomes():
                tally.add(row)
                verdicts[row.get("verdict") or ""] += 1
        self.counts = dict(tally.counts)
        self.success = tally.summary()
        self.notes = [*tally.metadata.get("caveats", ()), *([NO_RATE] if tally.is_untested else [])]
        if verdicts["warn"] or verdicts["fail"]:
            self.notes.append(
                f"the audit failed at {verdicts['fail']} of the points and warned at {verdicts['warn']}, which does "
                "not change their status; see the columns verdict and reason"
            )

    def __repr__(self) -> str:
        return f"<Sweep in {self.folder}: {self.counts}>"

    def _repr_html_(self) -> str:
        from linkwright.sweeps.report import SweepReport

        with open_store(self.folder) as store:
            report = SweepReport(store.metadata)
            for row in store.rows():
                report.add(row)
        return report.display()

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One dictionary for each point, in the order and with the columns of `results.csv`.

        They are read from the folder on every access. A value that a point does not have is None. The keys are:

        - Each varied key, such as "controller.omega", with its value at that point.
        - "status": "ok" for a success; "pending" if the point has not been run; or one of these, followed by a colon
          and the reason: "unsuccessful" (the run ended, but fell or did not pass the test of success), "invalid",
          "failed" (it raised an error or diverged), "timeout" or "crashed".
        - "displacement": the straight-line distance that the centre of mass moved, in m.
        - "forward": the signed part of that displacement along the starting heading, in m.
        - "speed": the displacement divided by the duration, in m/s.
        - "rotation": the root link's net rotation about the world's z axis, in rad.
        - "energy": the drives' absolute work ∫Σ|τ·q̇| dt, in J.
        - "cost_of_transport": the energy divided by weight times horizontal distance; dimensionless.
        - "slip": the longest distance that a wheel or foot slid, in m.
        - "verdict", "difference": those of `check`, if that was the solver. With "audit", the verdict is the audit's.
        - "event": the run's first event, such as a slip, as text.
        - "electrical_energy": what the motors of `actuators` took from their supply, less what they fed back, in J.
        - "fall": the time at which the robot fell, in s.
        - With the solver "audit": half the width of each metric's error bar, as "speed_error" and so on; the
          "horizon", in s; and the verdict's "reason", which names the lines that failed, warned or were skipped.
        - Each of the user's `metrics`.
        - "key": the hash under which the point is stored.
        """
        with open_store(self.folder) as store:
            return list(store.rows())

    def to_dataframe(self) -> "pandas.DataFrame":
        """Return `rows` as a pandas data frame, with one row for each point, including those that failed.

        Returns:
            The columns of `results.csv`. Each metric is a column of floats, with NaN where a point has no value, and
            "status", "verdict", "event", "reason" and "key" are text. A varied key has the type of its values.

        Raises:
            InputError: The `pandas` extra is missing.
        """
        with missing_extra("pandas", "a data frame"):
            import pandas

        with open_store(self.folder) as store:
            metadata, rows = store.metadata, list(store.rows())
        text = [name for name in builtin_columns(metadata["solver"]) if name in _TEXT_COLUMNS]
        types: dict[str, type | None] = {
            **dict.fromkeys(metadata["keys"]),
            "status": str,
            **{name: str if name in text else float for name in metadata["metrics"]},
            "key": str,
        }
        columns = {name: pandas.Series([row[name] for row in rows], dtype=kind) for name, kind in types.items()}
        return pandas.DataFrame(columns)

    def trajectory(self, row: Mapping[str, Any]) -> Trajectory:
        """Load the saved run of one point.

        Args:
            row: One of `rows`.

        Returns:
            The point's run. With the solver "check" it is the extrapolated engine run or, if the verdict is
            "inconclusive", the engine run with the shortest step.

        Raises:
            InputError: No run was saved, because the point's run did not end or `trajectories` was not set.
        """
        with open_store(self.folder) as store:
            path = store.run_file(row["key"])
        if not path.exists():
            raise InputError(f"{self.folder}: has no run for that row; run the sweep with trajectories")
        return load_run(path)


def load_sweep(folder: str | os.PathLike[str]) -> Sweep:
    """Read the results of a sweep without running anything.

    The sweep may be unfinished or still running. The points that it has not finished have the status "pending".

    Args:
        folder: The folder that was given to `sweep` as `out`.

    Returns:
        The results, with `computed` equal to 0.

    Raises:
        InputError: The folder holds no sweep, or its database is damaged or in a newer format.
        SimulationError: The database cannot be accessed.
    """
    return Sweep(Path(folder))


def sweep(
    scenario: Scenario,
    out: str | os.PathLike[str],
    *,
    # The values are `object` because type checkers infer that for a dictionary such as {"a": [1, 2], "b": [0.5]}.
    vary: Mapping[str, object] | None = None,
    points: Sequence[Mapping[str, object]] = (),
    sample: Mapping[str, object] | None = None,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    solver: SweepSolver = "engine",
    time_limit: float = DEFAULT_TIME_LIMIT,
    trajectories: bool = False,
    metrics: Mapping[str, Callable[[Trajectory], object] | str] | None = None,
    success: Callable[[Trajectory], object] | str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    retry: bool = False,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Sweep:
    """Run a scenario at many values of its keys, in parallel, and store the results in a folder.

    A point is one set of overrides, by dotted key as for `load`: "duration", "controller.omega", "parameters.length2".
    A single number for one of the controller's lists fills that list. Give at least one of `vary`, `points` and
    `sample`. If you give several, every combination of them is run, and each key may appear in only one.

    Points are stored as they finish, and those that the folder already holds are not run again, so the same call
    resumes an interrupted sweep. A point that fails, crashes or hangs gets that as its status, and the others go on.

    Args:
        scenario: The scenario to vary, from `load`. A Python controller must be named as "file.py:name".
        out: The folder for the results. It is created if it does not exist.
        vary: A grid: each key's values as a list, tuple, range or array, such as `{"controller.omega": [1, 2, 3]}`.
            Every combination is a point, with the last key changing fastest.
        points: Points listed one by one, such as `[{"duration": 1}, {"duration": 2, "controller.omega": 3}]`.
        sample: The `(low, high)` range of each key, for a scrambled Sobol sample. With `(low, high, count)`, a key
            takes only that many evenly spaced values, as a seed or a delay of whole control periods must.
        samples: The number of points in that sample; 64 by default. A larger sample begins with the smaller one.
        seed: The seed of that sample, 0 or more.
        solver: What is run at each point: "engine" for `simulate`, "theory" for `predict`, "check" for `check`, or
            "audit" for `audit`. To vary a key that it ignores, as the theory does those of `engine`, is refused or
            gets a warning.
        time_limit: The wall time allowed for each point, in seconds; 600 by default.
        trajectories: Whether to save each point's run, for `Sweep.trajectory`.
        metrics: Further columns by name. Each is a function that takes the point's `Trajectory` and returns a number
            or None, or names one as "file.py:name". If its code changes, the points are run again.
        success: A function, given likewise, that returns whether a run is a success. Without one, a run is a success
            unless it has a "fall" event. Other runs get the status "unsuccessful", and are not ranked.
        workers: The number of points to run at once on this machine. By default, one for each core that this process
            may use. It cannot be given together with `scheduler`.
        scheduler: The address of a running Dask scheduler, such as "tcp://host:8786". Its workers need the same
            versions of Linkwright and its libraries. By default a local cluster is started, and stopped at the end.
        retry: Whether to run again the stored points whose run did not end. Points that timed out are also run again
            whenever `time_limit` changes.
        progress: Called as `progress(done, total)`, with the number of points that are finished or were found stored,
            and the number of all points.

    Returns:
        The results, with the success rate. The folder also has them as `results.csv` and `report.html`.

    Raises:
        InputError: An argument or key is wrong, the folder cannot be written or is in use by another sweep, or the
            scheduler cannot be reached.
        SimulationError: The cluster or the database failed during the sweep. The finished points are kept.
    """
    folder = Path(out)
    plan_keys = {
        "points": points,
        "vary": {} if vary is None else vary,
        "sample": {} if sample is None else sample,
        "samples": samples,
        "seed": seed,
        "solver": solver,
        "time_limit": time_limit,
        "trajectories": trajectories,
        "metrics": {} if metrics is None else metrics,
        "success": success,
    }
    plan = parse(Plan, to_toml_types(plan_keys))
    plan.require_points()
    plan.require_metric_names(("status", *builtin_columns(plan.solver), "key"))
    functions = pack_functions(plan.metrics, plan.success)
    job_builder = JobBuilder(require_scenario(scenario), plan.solver, functions)
    if workers is not None and (scheduler or workers < 1):
        raise InputError("workers: give 1 or more for a local cluster, and none with a scheduler")
    native_mode()  # a wrong value would otherwise be stored as the status of every point
    trial_points = _valid_points(scenario, plan, job_builder)
    first_point = next(trial_points)
    ignored = ignored_key_notes(plan)
    for note in ignored:
        warnings.warn(note, stacklevel=2)
    base = job_builder({})
    metadata = {
        "name": scenario.name,
        "notes": scenario.notes,
        "solver": plan.solver,
        "keys": plan.keys,
        "textual": plan.categorical_keys,
        "metrics": [*builtin_columns(plan.solver), *plan.metrics],
        "success": functions.success.label if functions.success else None,
        "untested": not (functions.success or any_can_fall(chain([first_point], trial_points), plan)),
        "caveats": ignored + sampling_notes(scenario, plan),
        "samples": plan.samples if plan.sample else None,
        "base": base.key,
        "scenario": scenario.settings.plain(exclude_unset=True),
        "versions": software_versions(base.uses_mujoco or "engine.backend" in plan.keys),
    }
    with lock_store(folder) as store:
        store.replace_plan(metadata, plan.all_points())
        runner = _SweepRunner(plan, functions, job_builder, _lane_keys(first_point, plan), store, retry, progress)
        try:
            runner.run(scheduler, workers)
        except BaseException:
            with suppress(Exception):  # the disk may be full
                _write_results_csv(store, folder)
            raise
        from linkwright.sweeps.report import SweepReport

        report = SweepReport(store.metadata)
        _write_results_csv(store, folder, on_row=report.add)
        report.save(folder / "report.html")
    return Sweep(folder, runner.computed)


def _valid_points(scenario: Scenario, plan: Plan, job_builder: JobBuilder) -> Iterator[Scenario]:
    """Yield the scenarios of some points from across the plan, and raise the first one's error if none is valid.

    A misspelt key would fail every point, so it is refused before anything is run or written.
    """
    try:
        json.dumps([plan.points, plan.vary])
    except TypeError as error:
        raise InputError(f"vary: {error}; give numbers, text, lists and tables") from None
    errors = []
    stride = 1 + plan.count // _MAX_TRIAL_POINTS
    for point in islice(plan.all_points(), 0, None, stride):
        try:
            yield load(scenario, job_builder.overrides(point))
        except InputError as error:
            errors.append(error)
    if len(errors) == len(range(0, plan.count, stride)):
        raise errors[0]


def _lane_keys(scenario: Scenario, plan: Plan) -> list[str]:
    """Return the keys that the batch predictor is to vary. It gives no runs, so there are none if those are needed."""
    if plan.solver != "theory" or plan.trajectories or plan.metrics or plan.success is not None:
        return []
    from linkwright.analysis.batch.variation import direct_keys

    return [key for key in plan.keys if direct_keys(scenario, [key])]  # each point decides which of its keys overlap


def _write_results_csv(store: Store, folder: Path, on_row: Callable[[dict[str, Any]], None] = lambda row: None) -> None:
    """Write the table, and pass each row to `on_row`, so that the rows are read only once."""

    def lines() -> Iterator[list[Any]]:
        yield [*store.metadata["keys"], "status", *store.metadata["metrics"], "key"]
        for row in store.rows():
            on_row(row)
            yield [json.dumps(cell) if type(cell) in _JSON_CELLS else cell for cell in row.values()]

    store.commit()
    write_csv(folder / "results.csv", lines())


class _SweepRunner:
    """Runs the points of a plan that the store lacks, stores their results, and reports progress."""

    def __init__(
        self,
        plan: Plan,
        functions: UserFunctions,
        job_builder: JobBuilder,
        lane_keys: Sequence[str],
        store: Store,
        retry: bool,
        progress: Callable[[int, int], object],
    ) -> None:
        self._plan = plan
        self._functions = functions
        self._job_builder = job_builder
        self._prepare = LanePointBuilder(job_builder, lane_keys)
        self._store = store
        self._retry = retry
        self._progress = progress
        self.computed = 0
        """The number of points that were run."""
        self._done = 0
        """That number, plus the points that were invalid, repeated or already stored."""
        self._running_keys: set[str] = set()
        """The keys of the points being run, so that a point that the plan repeats is run only once."""

    def run(self, scheduler: str | None, workers: int | None) -> None:
        """Run the missing points. If there are none, no cluster is started or contacted."""
        jobs = sorted_by_group(self._missing_jobs())
        self._advance_progress(0)
        first = next(jobs, None)
        if first is None:
            return
        from dask.system import cpu_count

        from linkwright.sweeps.cluster import Dispatcher, connect

        plan = self._plan
        software = software_versions(with_mujoco=True)  # a worker compares MuJoCo's only for a point that uses it
        options = PointOptions(plan.solver, plan.time_limit, plan.trajectories, software, self._functions)
        with connect(scheduler, min(workers or cpu_count(), plan.count)) as client:
            import_report = partial(import_module, "linkwright.sweeps.report")  # Matplotlib takes half a second
            dispatcher = Dispatcher(client, options, self._job_builder.meshes, self._save_results, import_report)
            dispatcher.run(chain([first], jobs))

    def _missing_jobs(self) -> Iterator[Work]:
        """Record each point's key in the store, and yield a job for each point that has to be run."""
        for position, point in enumerate(self._plan.all_points()):
            try:
                job = self._prepare(point)
            except LinkwrightError as error:
                self._store.assign_key(position, None, f"invalid: {error}")
                self._advance_progress(1)
                continue
            self._store.assign_key(position, job.key)
            if job.key in self._running_keys or self._is_up_to_date(job.key):
                self._advance_progress(1)
            else:
                self._running_keys.add(job.key)
                yield job

    def _is_up_to_date(self, key: str) -> bool:
        """Return whether a point has a stored result that needs no new run."""
        status = self._store.status(key)
        if status and status_kind(status) in COMPLETED:
            return not self._plan.trajectories or self._store.run_file(key).exists()
        if status is None or self._retry:
            return False
        if status.startswith("timeout"):
            return status == timeout_status(self._plan.time_limit)
        return True

    def _save_results(self, finished: list[tuple[str, PointResult]]) -> None:
        self._store.save_results(finished)
        self._running_keys.difference_update(key for key, _ in finished)
        self.computed += len(finished)
        self._advance_progress(len(finished))

    def _advance_progress(self, points: int) -> None:
        self._done += points
        self._progress(self._done, self._plan.count)
