"""Loading and predicting on several threads gives what one thread does."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import linkwright as lw
from linkwright.core.files import write_atomically

FIRST_LOADS = """
import sys
from concurrent.futures import ThreadPoolExecutor

import linkwright as lw

load = lw.load
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(4) as pool:
    scenarios = pool.map(lambda mass: load("two-link-snake", {"parameters.mass1": mass}), range(1, 9))
    assert [scenario.robot.links[0].mass for scenario in scenarios] == list(range(1, 9))
"""


@pytest.fixture
def pool():
    """Four threads that interrupt each other often."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        yield threads
    sys.setswitchinterval(interval)


def test_each_load_has_its_own_parameters(pool):
    def loaded_mass(mass):
        return lw.load("pendulum", {"parameters.mass": mass}).robot.links[-1].mass

    masses = list(range(1, 61))
    assert list(pool.map(loaded_mass, masses)) == masses
    assert loaded_mass(99) == 99


def test_the_first_loads_of_a_process_can_be_on_threads():
    done = subprocess.run([sys.executable, "-c", FIRST_LOADS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_predictions_are_those_of_one_thread(pool):
    names = ["two-link-snake", "pendulum", "exoskeleton-leg-servo"]
    scenarios = [lw.load(name, {"duration": 0.02}) for name in names for _ in range(4)]
    for run in list(pool.map(lw.predict, scenarios)):
        alone = lw.predict(run.scenario)
        assert np.array_equal(run.xyz, alone.xyz)
        assert np.array_equal(run.efforts, alone.efforts)


def test_two_threads_that_write_one_file_leave_it_whole(pool, tmp_path):
    both_open = Barrier(2)

    def write(content):
        with write_atomically(tmp_path / "file") as stream:
            stream.write(content)
            both_open.wait(10)

    list(pool.map(write, [b"long" * 10, b"short"]))
    assert (tmp_path / "file").read_bytes() in (b"long" * 10, b"short")
