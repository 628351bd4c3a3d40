"""Tests the engine beside a user's own PyBullet code, other threads, and Ctrl-C."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linkwright as lw
from linkwright.sim.backends.pybullet.client import silenced
from linkwright.trajectory.record import ARRAYS

OWN_PYBULLET = """
import linkwright as lw, numpy as np, pybullet as p, pybullet_data
scenario = lw.load("two-link-snake-two-rate", {"duration": 3.3, "engine.time_step": 0.004, "parameters.friction": 0.05})
first = lw.simulate(scenario)
def assert_unchanged():
    assert np.array_equal(lw.simulate(scenario).xyz, first.xyz)
assert p.connect(p.DIRECT) == 0
p.loadURDF(pybullet_data.getDataPath() + "/r2d2.urdf")
p.setPhysicsEngineParameter(contactBreakingThreshold=0.0)
assert_unchanged()
assert p.getNumBodies() == 1
p.disconnect()
assert_unchanged()
for connection in range(5):
    if p.isConnected(connection):
        p.disconnect(connection)
own = [p.connect(p.DIRECT) for _ in range(3)]
for connection in own:
    p.loadURDF(pybullet_data.getDataPath() + "/r2d2.urdf", physicsClientId=connection)
assert_unchanged()
assert [p.getNumBodies(connection) for connection in own] == [1, 1, 1]
"""


def array_bytes(run):
    return [values.tobytes() for values in (*(getattr(run, name) for name in ARRAYS), *run.channels.values())]


def test_a_users_own_connections_change_nothing_and_are_left_alone():
    result = subprocess.run([sys.executable, "-c", OWN_PYBULLET], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_what_a_connection_held_before_changes_nothing(shop):
    box = shop.load(
        [shop.link("box", shape='<box size="0.4 0.3 0.1"/>')], {"start.velocity": [1, 0.3, 0], "duration": 0.05}
    )
    short = {"duration": 0.03}
    scenarios = [
        box,
        *(lw.load(name, short) for name in ("n-link-snake", "n-link-snake-scales", "exoskeleton-leg", "snakeboard")),
    ]
    first = [array_bytes(lw.simulate(scenario)) for scenario in scenarios]
    for number in np.random.default_rng(0).integers(len(scenarios), size=40):
        assert array_bytes(lw.simulate(scenarios[number])) == first[number]


def test_the_feet_of_one_robot_do_not_take_the_ground_from_the_next(shop):
    def sled(front_kind):
        friction = {"forward": 0.5, "backward": 0.5, "sideways": 0.5}
        front_keys = friction if front_kind == "foot" else {}
        tags = [shop.tag(front_kind, "a", (0.3, 0, 0), **front_keys)]
        tags += [shop.tag("foot", "a", (-0.3, y, 0), **friction) for y in (0.3, -0.3)]
        return shop.load([shop.link("a"), *tags], {"duration": 0.02, "start.velocity": [1, 0, 0]})

    scenarios = [sled("caster"), sled("foot")]
    first = [array_bytes(lw.simulate(scenario)) for scenario in scenarios]
    for number in np.random.default_rng(0).integers(2, size=30):
        assert array_bytes(lw.simulate(scenarios[number])) == first[number]


def test_checks_in_threads_give_what_they_do_alone():
    scenarios = [lw.load("two-link-snake", {"parameters.mass1": mass}) for mass in (0.05, 0.06, 0.07, 0.08)]
    with ThreadPoolExecutor(4) as pool:
        together = [result.as_dict() for result in pool.map(lw.check, scenarios)]
    assert together == [lw.check(scenario).as_dict() for scenario in scenarios]


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_what_python_prints_while_pybullet_is_silenced_is_kept(capfd):
    with silenced():
        print("progress", file=sys.__stdout__, flush=True)
    assert capfd.readouterr().out == "progress\n"


@pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
def test_an_interrupt_keeps_the_run_so_far(solve):
    def controller(state):
        if state.time > interrupt_time:
            raise KeyboardInterrupt
        return [0.001]

    interrupt_time = 9.0  # after the end of the run
    config = {"kind": "python", "function": controller, "rate": 100, "drive": "torque"}
    scenario = lw.load("two-link-snake", {"controller": config, "duration": 1.0})
    whole = solve(scenario)
    interrupt_time = 0.705
    with pytest.raises(KeyboardInterrupt) as interrupt:
        solve(scenario)
    partial = interrupt.value.partial
    assert partial.time[-1] == pytest.approx(0.71, abs=1.1e-3)
    assert np.array_equal(partial.xyz, whole.xyz[: len(partial.time)])


@pytest.mark.parametrize("delay", np.linspace(0.02, 0.06, 9))
def test_an_interrupt_at_any_line_leaves_a_sound_run(delay):
    scenario = lw.load("purcell-swimmer", {"duration": 100})
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as interrupt:
            signal.setitimer(signal.ITIMER_REAL, delay + 0.05)
            lw.simulate(scenario)
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
    if partial := getattr(interrupt.value, "partial", None):  # a busy machine may not have begun yet
        lengths = {len(values) for values in (partial.xyz, partial.efforts, *partial.channels.values())}
        assert lengths == {len(partial.time)}
        np.testing.assert_allclose(partial.joint("alpha2"), np.sin(partial.time), atol=1e-12)
        np.testing.assert_allclose(np.diff(partial.time), 0.001)


def test_ctrl_c_saves_the_run_so_far_and_says_so(tmp_path):
    (tmp_path / "law.py").write_text(
        "from pathlib import Path\ndef law(state):\n"
        "    if state.time > 2:\n        Path('begun').touch()\n    return [0.0]\n"
    )
    controller = 'controller={kind="python",function="law.py:law",rate=10,drive="torque"}'
    arguments = ["run", "pendulum", "--set", "duration=5000", "--set", controller, "--out", "run.npz"]
    with subprocess.Popen(
        [sys.executable, "-m", "linkwright", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores Ctrl-C
    ) as process:
        while process.poll() is None and not (tmp_path / "begun").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 1, errors
    assert "the run up to then is in run.npz" in errors
    assert 0.9 < lw.load_run(tmp_path / "run.npz").time[-1] < 5000
