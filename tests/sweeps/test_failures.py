"""Real crashes, hangs and kills, on clusters that listen on loopback alone."""

import json
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import linkwright as lw

CONTROLLER_SOURCE = """
import ctypes, os, signal

def law(state, behaviour=""):
    if behaviour == "raise":
        raise ValueError("no good")
    if behaviour == "crash":
        ctypes.string_at(0)
    if behaviour == "hang":
        ctypes.PyDLL(None).sleep(1000)  # in C, holding the interpreter's lock
    if behaviour == "kill the worker":
        os.kill(os.getppid(), signal.SIGKILL)
        os._exit(0)
    return 1e300 if behaviour == "diverge" else 0.1
"""
BEHAVIOUR = "controller.parameters.behaviour"


def rotor(shop, **more):
    (shop.folder / "law.py").write_text(CONTROLLER_SOURCE)
    return shop.rotor({"duration": 0.1, "controller": {"kind": "python", "function": "law.py:law"}}, **more)


def wait_for(condition):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(lw.InputError, OSError, ValueError):
            if found := condition():
                return found
        time.sleep(0.05)
    pytest.fail("waited too long")


@pytest.fixture
def start():
    """A function that starts a Python module as a process, which is ended after the test."""
    processes = []

    def started(*arguments, **options):
        command = [sys.executable, "-Bm", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options))
        return processes[-1]

    yield started
    for process in reversed(processes):
        process.terminate()
        process.communicate(timeout=60)


@pytest.mark.slow
def test_each_failure_costs_one_row(shop):
    causes = {"a": "ok", "raise": "failed", "crash": "crashed", "b": "ok", "hang": "timeout", "diverge": "failed"}
    plan = {
        "points": [*({BEHAVIOUR: behaviour} for behaviour in causes), {"duration": -1}, {BEHAVIOUR: "c"}],
        "time_limit": 2,
    }
    scenario = rotor(shop)
    result = lw.sweep(scenario, shop.folder / "out", workers=2, **plan)
    statuses = [row["status"] for row in result.rows]
    assert [status.partition(":")[0] for status in statuses] == [*causes.values(), "invalid", "ok"]
    assert "no good" in statuses[1] and "SIGSEGV" in statuses[2] and "duration" in statuses[6]
    assert result.rows[0]["energy"] == pytest.approx(0.1 * 0.1**2 / 2, rel=0.02)
    assert lw.sweep(scenario, shop.folder / "out", **plan).computed == 0
    assert lw.sweep(scenario, shop.folder / "out", points=plan["points"][:2], retry=True).computed == 1


@pytest.mark.slow
def test_a_finished_point_does_not_wait_behind_a_hang(shop):
    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lw.sweep(
            rotor(shop),
            shop.folder / "out",
            vary={BEHAVIOUR: [*"abcdefg", "hang"]},
            workers=1,
            progress=interrupt,
            time_limit=60,
        )
    assert lw.load_sweep(shop.folder / "out").counts == {"ok": 7, "pending": 1}


@pytest.mark.slow
def test_an_interrupt_that_lands_in_a_finalizer_still_stops_the_sweep(shop):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def interrupt(done, total):
        if done:
            Interrupted()

    hook = sys.unraisablehook
    with pytest.raises(KeyboardInterrupt):
        lw.sweep(rotor(shop), shop.folder / "out", vary={BEHAVIOUR: [*"abcdefgh"]}, workers=1, progress=interrupt)
    assert lw.load_sweep(shop.folder / "out").counts == {"ok": 1, "pending": 7}
    assert sys.unraisablehook is hook


@pytest.mark.slow
def test_an_interrupt_a_kill_and_a_full_disk_lose_no_finished_point(start, tmp_path):
    flags = ("--vary", "controller.omega=0.5:1:12", "--workers", 1)
    arguments = ("linkwright", "sweep", "two-link-snake", "--set", "duration=3", "--out", tmp_path, *flags)
    done = []

    def finished():
        return [row for row in lw.load_sweep(tmp_path).rows if row["status"] == "ok"]

    def finished_if_more_than(count):
        rows = finished()
        return rows if len(rows) > count else None

    for stop_signal in (signal.SIGINT, signal.SIGKILL):
        client = start(*arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        seen = wait_for(partial(finished_if_more_than, len(done)))
        client.send_signal(stop_signal)
        errors = client.communicate(timeout=60)[1].decode()
        done = finished()
        assert done[: len(seen)] == seen and len(done) < 12
        assert stop_signal == signal.SIGKILL or ("the same command resumes" in errors and "Traceback" not in errors)

    full = start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
    assert b"make room" in full.communicate(timeout=60)[1] and finished() == done

    scenario = lw.load("two-link-snake", {"duration": 3})
    vary = [row["controller.omega"] for row in lw.load_sweep(tmp_path).rows]
    resumed = lw.sweep(scenario, tmp_path, vary={"controller.omega": vary})
    assert (resumed.computed, resumed.counts, resumed.rows[: len(done)]) == (12 - len(done), {"ok": 12}, done)


@pytest.mark.slow
def test_a_cluster_started_elsewhere_needs_no_files_and_survives_its_workers_death(shop, start, tmp_path_factory):
    scheduler_folder, worker_folder = tmp_path_factory.mktemp("scheduler"), tmp_path_factory.mktemp("worker")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start("distributed.cli.dask_scheduler", *local, "--port", 0, "--scheduler-file", "at.json", cwd=scheduler_folder)
    address = wait_for(lambda: json.loads((scheduler_folder / "at.json").read_text())["address"])
    start(
        "distributed.cli.dask_worker",
        address,
        *local,
        "--nthreads",
        1,
        "--local-directory",
        worker_folder,
        cwd=worker_folder,
    )

    mesh = shop.folder / "part.obj"
    mesh.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4")
    tip = [shop.link("tip", shape='<mesh filename="part.obj"/>'), shop.joint("weld", "rotor", "tip", "fixed")]
    scenario = rotor(shop, more=tip)
    alone = lw.simulate(scenario)

    def hide_the_files(done, total):
        if done:
            for path in [mesh, *shop.folder.glob("*.py"), *shop.folder.glob("*.urdf")]:
                path.unlink(missing_ok=True)

    plan = {"vary": {BEHAVIOUR: ["a", "b", "kill the worker", "c"]}, "trajectories": True}
    result = lw.sweep(scenario, shop.folder / "out", scheduler=address, progress=hide_the_files, **plan)
    assert [row["status"] for row in result.rows] == ["ok", "ok", "crashed: its worker died twice", "ok"]
    assert np.array_equal(result.trajectory(result.rows[3]).positions, alone.positions)
