"""Output that cannot be written: a bad `--out`, and standard streams that are closed or lead nowhere."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

LINKWRIGHT = [sys.executable, "-m", "linkwright"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and a shell")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs epoll and /dev/full")


@pytest.mark.parametrize(
    "arguments",
    [
        *([name, "missing.toml", "--out"] for name in ("run", "check", "analyze", "compare", "optimize", "render")),
        ["fit", "missing.toml", "data.csv", "--out"],
        ["validate", "missing", "--out"],
        ["gui", "missing.toml", "--out"],
        ["gui", "missing.toml", "--tuned"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("out", ["file/new/result", "x" * 250, "x" * 300], ids=["under a file", "long", "too long"])
def test_an_unwritable_output_is_found_before_the_scenario_is_read(command, tmp_path, arguments, out):
    (tmp_path / "file").touch()
    status, _, err = command(*arguments, tmp_path / out)
    assert status == 2
    assert f"{arguments[-1]} {tmp_path / out}: cannot write it" in err


@pytest.mark.parametrize(("name", "default"), [("render", "pendulum.gif"), ("optimize", "pendulum-distance.toml")])
def test_a_default_output_is_checked_too(command, tmp_path, monkeypatch, name, default):
    monkeypatch.chdir(tmp_path)
    Path(default).mkdir()
    status, _, err = command(name, "pendulum", "--set", "duration=0.01")
    assert status == 2
    assert f"--out {default}: is a folder" in err


@pytest.mark.parametrize("out", ["file/new", "x" * 300], ids=["under a file", "too long"])
def test_a_sweep_refuses_an_unwritable_folder(command, tmp_path, out):
    (tmp_path / "file").touch()
    status, _, err = command("sweep", "pendulum", "--vary", "duration=0.1,0.2", "--out", tmp_path / out)
    assert (status, "cannot write there" in err) == (2, True)


def test_checking_an_output_leaves_nothing_behind(command, tmp_path):
    assert "missing.toml" in command("run", "missing.toml", "--out", tmp_path / "new/folder/run.npz")[2]
    assert list(tmp_path.iterdir()) == []


@posix_only
def test_an_output_does_not_replace_a_pipe_or_a_device(command, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert command("run", "pendulum", "--set", "duration=0.01", "--out", tmp_path / "pipe")[0] == 2
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(
    "ranges", [["duration=1:2:100000000"], ["duration=1:2:9000000", "parameters.mass=1:2:9000000"]]
)
def test_too_many_values_name_the_limit_at_once(command, tmp_path, ranges):
    command("sweep", "pendulum", "--out", tmp_path)  # so that the imports are not timed
    began = time.process_time()
    status, _, err = command("sweep", "pendulum", "--out", tmp_path, *(f"--vary={text}" for text in ranges))
    assert (status, "past the limit of 10,000,000" in err) == (2, True)
    assert time.process_time() - began < 2  # building one such list takes about five seconds


@pytest.mark.parametrize(
    ("arguments", "status"), [(["list"], 0), (["list", "--json"], 0), (["--version"], 0), (["new", ".", "--json"], 2)]
)
def test_a_reader_that_has_left_changes_nothing(arguments, status):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*LINKWRIGHT, *arguments], stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, "BrokenPipe" in done.stderr) == (status, False)


@linux_only
def test_a_dead_pipe_as_windows_reports_it():
    """There the error is EINVAL, which Linux gives for a write to an epoll descriptor."""
    with select.epoll() as unwritable:
        done = subprocess.run([*LINKWRIGHT, "list"], stdout=unwritable.fileno(), stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


@linux_only
def test_a_full_disk_under_standard_output_is_an_error():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*LINKWRIGHT, "list", "--json"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("error: standard output: cannot write to it: No space left")


def with_redirection(redirection, *arguments):
    return subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *LINKWRIGHT, *arguments], capture_output=True)


@posix_only
def test_closed_streams_are_ignored(tmp_path):
    done = with_redirection(">&-", "list")
    assert (done.returncode, done.stderr) == (0, b"")
    done = with_redirection("<&- >&- 2>&-", "run", "pendulum", "--set", "duration=0.01", "--out", tmp_path / "a.npz")
    assert (done.returncode, (tmp_path / "a.npz").exists()) == (0, True)
    assert list(json.loads(with_redirection("2>&-", "new", ".", "--json").stdout)) == ["error"]
