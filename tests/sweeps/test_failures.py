"""Real crashes, hangs and kills, on clusters that listen on loopback alone."""

import json
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

import linkwright as lw

LAW = """
import ctypes, os, signal

def law(state, act=""):
    if act == "raise":
        raise ValueError("no good")
    if act == "crash":
        ctypes.string_at(0)
    if act == "hang":
        ctypes.PyDLL(None).sleep(1000)  # in C, holding the interpreter's lock
    if act == "kill the worker":
        os.kill(os.getppid(), signal.SIGKILL)
        os._exit(0)
    return 1e300 if act == "diverge" else 0.1
"""
ACT = "controller.parameters.act"


def rotor(shop, **more):
    (shop.folder / "law.py").write_text(LAW)
    return shop.rotor({"duration": 0.1, "controller": {"kind": "python", "function": "law.py:law"}}, **more)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(lw.InputError, OSError, ValueError):
            if found := condition():
                return found
        time.sleep(0.05)
    pytest.fail("waited too long")


@pytest.fixture
def start():
    processes = []

    def started(*words, **options):
        command = [sys.executable, "-Bm", *map(str, words)]
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options))
        return processes[-1]

    yield started
    for process in reversed(processes):
        process.terminate()
        process.communicate(timeout=60)


def test_each_failure_costs_one_row(shop):
    causes = {"a": "ok", "raise": "failed", "crash": "crashed", "b": "ok", "hang": "timeout", "diverge": "failed"}
    plan = {"points": [*({ACT: act} for act in causes), {"duration": -1}, {ACT: "c"}], "time_limit": 2}
    result = lw.sweep(scenario := rotor(shop), shop.folder / "out", workers=2, **plan)
    statuses = [row["status"] for row in result.rows]
    assert [status.partition(":")[0] for status in statuses] == [*causes.values(), "invalid", "ok"]
    assert "no good" in statuses[1] and "SIGSEGV" in statuses[2] and "duration" in statuses[6]
    assert result.rows[0]["energy"] == pytest.approx(0.1 * 0.1**2 / 2, rel=0.02)
    assert lw.sweep(scenario, shop.folder / "out", **plan).computed == 0
    assert lw.sweep(scenario, shop.folder / "out", points=plan["points"][:2], retry=True).computed == 1


def test_a_finished_point_does_not_wait_behind_a_hang(shop):
    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lw.sweep(
            rotor(shop),
            shop.folder / "out",
            vary={ACT: [*"abcdefg", "hang"]},
            workers=1,
            progress=interrupt,
            time_limit=60,
        )
    assert lw.load_sweep(shop.folder / "out").counts == {"ok": 7, "pending": 1}


def test_an_interrupt_a_kill_and_a_full_disk_lose_no_finished_point(start, tmp_path):
    flags = ("--vary", "controller.omega=0.5:1:12", "--workers", 1)
    words, done = ("linkwright", "sweep", "two-link-snake", "--set", "duration=3", "--out", tmp_path, *flags), []

    def finished():
        return [row for row in lw.load_sweep(tmp_path).rows if row["status"] == "ok"]

    for how in (signal.SIGINT, signal.SIGKILL):
        client = start(*words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        seen = wait_for(lambda done=done: (rows := finished())[len(done) :] and rows)
        client.send_signal(how)
        errors = client.communicate(timeout=60)[1].decode()
        done = finished()
        assert done[: len(seen)] == seen and len(done) < 12
        assert how == signal.SIGKILL or ("the same command resumes" in errors and "Traceback" not in errors)

    full = start(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
    assert b"make room" in full.communicate(timeout=60)[1] and finished() == done

    scenario = lw.load("two-link-snake", {"duration": 3})
    vary = [row["controller.omega"] for row in lw.load_sweep(tmp_path).rows]
    resumed = lw.sweep(scenario, tmp_path, vary={"controller.omega": vary})
    assert (resumed.computed, resumed.counts, resumed.rows[: len(done)]) == (12 - len(done), {"ok": 12}, done)


def test_a_cluster_started_elsewhere_needs_no_files_and_survives_its_workers_death(shop, start, tmp_path_factory):
    here, there = tmp_path_factory.mktemp("scheduler"), tmp_path_factory.mktemp("worker")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    start("distributed.cli.dask_scheduler", *local, "--port", 0, "--scheduler-file", "at.json", cwd=here)
    address = wait_for(lambda: json.loads((here / "at.json").read_text())["address"])
    start("distributed.cli.dask_worker", address, *local, "--nthreads", 1, "--local-directory", there, cwd=there)

    mesh = shop.folder / "part.obj"
    mesh.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4")
    tip = [shop.link("tip", shape='<mesh filename="part.obj"/>'), shop.joint("weld", "rotor", "tip", "fixed")]
    alone = lw.simulate(scenario := rotor(shop, more=tip))

    def hide_the_files(done, total):
        for path in [mesh, *shop.folder.glob("*.py"), *shop.folder.glob("*.urdf")] if done else ():
            path.unlink(missing_ok=True)

    plan = {"vary": {ACT: ["a", "b", "kill the worker", "c"]}, "trajectories": True}
    result = lw.sweep(scenario, shop.folder / "out", scheduler=address, progress=hide_the_files, **plan)
    assert [row["status"] for row in result.rows] == ["ok", "ok", "crashed: its worker died twice", "ok"]
    assert np.array_equal(result.trajectory(result.rows[3]).positions, alone.positions)
