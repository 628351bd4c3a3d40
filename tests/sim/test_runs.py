"""Whole runs: repeatable, independent, quiet, thinned on request, and loud when they diverge."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engines import in_every_engine, in_pybullet_alone
from numpy.testing import assert_allclose, assert_array_equal

import linkwright as lw
from linkwright.sim.backends.pybullet.world import World
from linkwright.trajectory.record import ARRAYS

pytestmark = in_every_engine


def arrays(run):
    return {name: getattr(run, name) for name in ARRAYS} | dict(run.channels)


def test_pendulum_benchmark(extrapolated):
    bob = extrapolated(lw.load("pendulum"), lambda run: run.point("bob", (0, 0, -1))[-1], 4000)
    assert_allclose(bob, (-0.27508746, 0, -0.96141921), atol=1e-6)


def test_runs_repeat_bit_for_bit_beside_other_worlds():
    scenario = lw.load("two-link-snake", {"duration": 0.3, "parameters.friction": 0.02})
    alone = lw.simulate(scenario)
    with World(lw.load("pendulum")) as other, ThreadPoolExecutor(3) as pool:
        untouched = other.read()
        for run in pool.map(lw.simulate, [scenario] * 3):
            assert {k: v.tobytes() for k, v in arrays(run).items()} == {
                k: v.tobytes() for k, v in arrays(alone).items()
            }
            assert run.events == alone.events
        assert other.read() == untouched


@pytest.mark.parametrize("every", [7, 600, 5000])
def test_record_every_thins_samples_and_keeps_the_end_and_the_events(every):
    settings = {"duration": 4.0, "engine.time_step": 0.0035, "parameters.friction": 1}
    full = lw.simulate(lw.load("two-link-snake-two-rate", settings))
    thin = lw.simulate(lw.load("two-link-snake-two-rate", settings | {"engine.record_every": every}))
    for name, values in arrays(full).items():
        assert_array_equal(arrays(thin)[name], np.concatenate([values[:-1:every], values[-1:]]), name)
    assert thin.events == full.events != ()


def test_divergence_names_the_time_and_joint_and_keeps_the_run_so_far(shop):
    """1.4286e6 rad/s² passes the 1e6 rad/s that counts as a runaway in step 700."""
    drive = {"kind": "sine", "joints": ["j"], "amplitude": [0], "offset": [1.4286e5], "drive": "torque"}
    with pytest.raises(lw.SimulationError, match=r"t = 0\.7 s in joint 'j'") as failure:
        lw.simulate(shop.rotor({"controller": drive}))
    partial = failure.value.partial
    assert_allclose(partial.time, np.arange(700) / 1000)
    assert_allclose(partial.speeds[:, 0], 1.4286e6 * partial.time)


@pytest.mark.parametrize("size", [1e3, 1e300])
def test_a_wheeled_robot_diverges_quietly(size, capfd):
    drive = {"kind": "sine", "joints": ["alpha"], "amplitude": [size], "drive": "torque"}
    with pytest.raises(lw.SimulationError, match="diverged") as failure:
        lw.simulate(lw.load("two-link-snake", {"controller": drive}))
    partial = failure.value.partial
    assert all(np.isfinite(values).all() and len(values) == len(partial.time) for values in arrays(partial).values())
    assert capfd.readouterr() == ("", "")


@in_pybullet_alone
def test_a_process_prints_only_what_its_script_does():
    script = "import linkwright as lw; lw.simulate(lw.load('two-link-snake', {'duration': 0.01})); print('done')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("done\n", "")
