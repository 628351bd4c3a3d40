"""Theory sweeps through the batch predictor, against `predict` point by point."""

import gc
import shutil

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.summary import METRIC_UNITS
from linkwright.robots.catalogue import builtin_robots
from linkwright.sweeps import cluster
from linkwright.sweeps.jobs import Job, JobBuilder, software_versions
from linkwright.sweeps.lane_points import LanePoint, LanePointBuilder
from linkwright.sweeps.lanes import run_lanes
from linkwright.sweeps.point import PointOptions, PointResult, run_point
from linkwright.sweeps.user_functions import UserFunctions
from linkwright.sweeps.worker import _PointExecutor

SNAKE = {"duration": 1.5, "engine.time_step": 0.01, "start.rpy": [0, 0, 0.7]}
OPTIONS = PointOptions("theory", 600, False, software_versions(), UserFunctions())


def alone(scenario, point):
    """Return the result that `predict` gives for a point."""
    try:
        job = JobBuilder(scenario, "theory")(point)
    except lw.InputError as error:
        return PointResult(f"invalid: {error}", {})
    _, result = run_point(job, OPTIONS)
    return result


def assert_same(row, expected):
    """Sums over samples are good to 1e-7 of their size; the floor is for a metric that is zero but for rounding."""
    assert (row["status"], row.get("event")) == (expected.status, expected.metrics.get("event"))
    for name in METRIC_UNITS:
        value = expected.metrics.get(name)
        assert row.get(name) == (None if value is None else pytest.approx(value, rel=1e-6, abs=1e-10)), name


def lane_points(scenario, points):
    return list(map(LanePointBuilder(JobBuilder(scenario, "theory"), list(points[0])), points))


@pytest.fixture
def sent(monkeypatch):
    """The batches that sweeps send to workers. Their reports are not drawn, which would take seconds."""
    monkeypatch.setattr("linkwright.sweeps.report.SweepReport.save", lambda self, path: None)
    batches, send = [], cluster.Dispatcher._send

    def recorded(self, worker, batch):
        batches.append(batch)
        send(self, worker, batch)

    monkeypatch.setattr(cluster.Dispatcher, "_send", recorded)
    return batches


def test_a_result_does_not_depend_on_which_point_comes_first():
    scenario = lw.load("two-link-snake", SNAKE)
    points = [
        {"controller.offset": [offset], "start.rpy": [0, 0, yaw], "duration": duration}
        for offset, yaw, duration in (([0.1], 0, 1), (0.2, 0.5, 1), (0, 0, 0.4), (-0.3, -2, 2))
    ]
    prepared = lane_points(scenario, points)
    _, results = run_lanes(prepared, OPTIONS)
    _, reversed_results = run_lanes(prepared[:0:-1], OPTIONS)
    assert results == [None, *reversed_results[::-1]]
    for point, result in zip(points[1:], results[1:], strict=True):
        assert_same({"status": result.status, **result.metrics}, alone(scenario, point))


def test_a_worker_with_other_software_is_refused():
    points = lane_points(lw.load("two-link-snake"), [{"duration": 1}])
    with pytest.raises(lw.SimulationError, match="differs from this machine in numpy"):
        next(run_lanes(points, OPTIONS._replace(software=OPTIONS.software | {"numpy": "0"})))


@pytest.mark.slow
def test_lanes_that_end_their_process_leave_each_point_to_be_run_alone():
    points = lane_points(lw.load("two-link-snake"), [{"duration": 1}, {"duration": 2}])
    executor = _PointExecutor()
    try:
        assert executor.results(points, OPTIONS._replace(time_limit=1e-4), None) == [None, None]
    finally:
        executor.close()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of the wildest gait; a worker drops warnings too
def test_bad_points_among_good_ones_get_the_status_that_they_get_alone(tmp_path, sent):
    scenario = lw.load("two-link-snake", SNAKE)
    good = [{"controller.omega": omega, "controller.amplitude": 0.5} for omega in (0.5, 1, 2, 30)]
    bad = [
        {"controller.omega": 1e200, "controller.amplitude": 0.5},
        {"controller.omega": "fast", "controller.amplitude": 0.5},
        {"controller.omega": 1, "controller.amplitude": [0.5, 0.5]},
        {"duration": -1},
        {"duration": 1e9},
        {"start.joints.beta": 1},
        {"controller.omega": 1, "parameters.mass2": -1},
    ]
    hang = {"controller.omega": 1e6, "controller.amplitude": 0.5}
    points = [*good[:2], *bad, *good[2:], good[0], {"controller.omega": 1, "parameters.length2": 0.3}]
    plan = {"points": [*points, hang], "solver": "theory", "time_limit": 3}
    result = lw.sweep(scenario, tmp_path, workers=1, **plan)
    *rows, hung = result.rows
    for point, row in zip(points, rows, strict=True):
        assert_same(row, alone(scenario, point))
    assert hung["status"] == "timeout: it ran past the time limit of 3 s"
    assert result.counts["ok"] == 6
    run_alone = {point.key for batch in sent for point in batch if isinstance(point, Job)}
    assert not run_alone & {row["key"] for row in rows if row["status"] == "ok"}
    assert lw.sweep(scenario, tmp_path, **plan).computed == 0


@pytest.mark.slow
def test_an_interrupted_sweep_resumes_to_the_bits_of_one_on_a_cluster_without_the_files(tmp_path, sent):
    from distributed import LocalCluster

    robots = shutil.copytree(builtin_robots()["two-link-snake"].parent, tmp_path / "robots")
    scenario = lw.load("two-link-snake", SNAKE | {"robot": str(robots / builtin_robots()["two-link-snake"].name)})
    vary = {"controller.amplitude": np.linspace(0.1, 1, 200), "parameters.length2": [0.3, 0.4]}
    plan = {"vary": vary, "solver": "theory"}
    reported = []

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lw.sweep(scenario, tmp_path / "a", workers=1, progress=interrupt, **plan)
    stored = lw.load_sweep(tmp_path / "a").counts["ok"]
    resumed = lw.sweep(scenario, tmp_path / "a", workers=1, progress=lambda done, _: reported.append(done), **plan)
    assert 0 < stored < 400
    assert (resumed.computed, resumed.counts) == (400 - stored, {"ok": 400})
    assert reported == sorted(reported) and reported[-1] == 400
    for row in resumed.rows[::57]:
        assert_same(row, alone(scenario, {key: row[key] for key in vary}))

    def hide_the_files(done, total):
        if done:
            shutil.rmtree(robots, ignore_errors=True)

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, protocol="tcp://", **loopback) as remote:
        lw.sweep(scenario, tmp_path / "b", scheduler=remote.scheduler_address, progress=hide_the_files, **plan)
    assert (tmp_path / "a/results.csv").read_bytes() == (tmp_path / "b/results.csv").read_bytes()
    assert all(isinstance(point, LanePoint) for batch in sent for point in batch)


def test_dask_keeps_no_finished_batch():
    def kept():
        gc.collect()
        return sum(type(each) is Parcel for each in gc.get_objects())

    with cluster.connect(None, 1) as client:
        for number in range(20):
            client.submit(Parcel(), key=f"parcel-{number}").result()
        assert kept() < 10


class Parcel:
    """A task whose copies can be counted."""

    def __call__(self):
        return None
