"""The child processes of sweeps and validation: how many start, and what they put up with."""

import os
import select
import sys

import pytest

import linkwright as lw
from linkwright.core.child_process import ChildExited, ChildProcess
from linkwright.validation.run import validate

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity, /proc and epoll")


def child_processes():
    import psutil

    return {process.pid for process in psutil.Process().children()}


@pytest.fixture
def one_core():
    """What a job queue does to a job that asked for one core."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    yield
    os.sched_setaffinity(0, allowed)


@linux_only
def test_a_sweep_keeps_to_the_cores_it_may_use(one_core, tmp_path):
    before, seen = child_processes(), set()
    vary = {"duration": [0.01, 0.02, 0.03]}
    lw.sweep(lw.load("pendulum"), tmp_path, vary=vary, progress=lambda *_: seen.update(child_processes()))
    assert len(seen - before) == 1


@linux_only
def test_validation_keeps_to_the_cores_it_may_use(one_core):
    before, seen = child_processes(), set()

    def look_and_stop(done, total):
        seen.update(child_processes())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        validate(["pendulum", "two-link-snake"], look_and_stop)
    assert len(seen - before) == 1


def test_a_sweep_runs_with_a_path_object_in_sys_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    assert lw.sweep(lw.load("pendulum"), tmp_path / "out", vary={"duration": [0.01]}).counts == {"ok": 1}


@linux_only
def test_a_dead_pipe_as_windows_reports_it_means_that_the_child_ended():
    """There the error is EINVAL, which Linux gives for a write to an epoll descriptor."""
    child = ChildProcess(sorted)
    with select.epoll() as unwritable:
        os.dup2(unwritable.fileno(), child._process.stdin.fileno())
    with pytest.raises(ChildExited):
        child.ask([2, 1])
    child.close()
