"""Saving a run and reading it back."""

import json

import numpy as np
import pytest
from input_samples import CART_XACRO, write

import linkwright as lw
from linkwright.core.files import write_atomically
from linkwright.trajectory.record import ARRAYS


@pytest.fixture(scope="module")
def run():
    overrides = {"duration": 0.1, "parameters.friction": 1e-4, "engine.parameters.mass1": 0.06, "start.rpy": [0, 0, 1]}
    return lw.simulate(lw.load("two-link-snake", overrides))


@pytest.fixture
def saved(run, tmp_path):
    run.save(tmp_path / "new folder" / "été.npz")
    return tmp_path / "new folder" / "été.npz"


def exact_content(run):
    """Return a run's arrays as bytes, and its events, so that two runs can be compared bit for bit."""
    arrays = {name: getattr(run, name) for name in ARRAYS} | dict(run.channels)
    return {name: (array.shape, array.tobytes()) for name, array in arrays.items()}, run.events


def test_round_trip(run, saved):
    again = lw.load_run(saved)
    assert run.events and run.channels
    assert exact_content(again) == exact_content(run)
    assert (again.solver, again.scenario.name, again.joints) == ("engine", "two-link-snake", ("alpha",))
    assert again.scenario.settings == run.scenario.settings
    assert (again.scenario.robot.links[0].mass, again.robot.links[0].mass) == (0.0526, 0.06)


def test_a_saved_run_repeats_bit_for_bit(run, saved):
    assert exact_content(lw.simulate(lw.load_run(saved).scenario)) == exact_content(run)


def test_it_repeats_without_the_robot_file_and_with_numpy_overrides(tmp_path):
    path = write(tmp_path / "cart.xacro", CART_XACRO)
    gait = {"kind": "fourier", "joints": ("hinge",), "sin": [np.array([0.1])], "omega": np.int64(2)}
    run = lw.simulate(lw.load(path, {"duration": 0.02, "controller": gait, "parameters.mass": np.float32(2)}))
    run.save(tmp_path / "run.npz")
    path.unlink()
    assert exact_content(lw.simulate(lw.load_run(tmp_path / "run.npz").scenario)) == exact_content(run)


def rewrite(path, meta=(), **changes):
    """Replace keys of a run file's JSON document, and some of its arrays."""
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    arrays["meta"] = json.dumps(json.loads(str(arrays["meta"])) | dict(meta))
    np.savez(path, **arrays | changes)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, {"format": 3})
    with pytest.raises(lw.InputError, match=r"été\.npz: is in format 3.*upgrade"):
        lw.load_run(saved)


@pytest.mark.parametrize("fraction_kept", [0, 0.0001, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, fraction_kept):
    write(saved, saved.read_bytes()[: int(fraction_kept * saved.stat().st_size)])
    with pytest.raises(lw.InputError, match=r"été\.npz: not a whole Linkwright run file"):
        lw.load_run(saved)


@pytest.mark.parametrize("name", ["xyz", "positions"])
def test_arrays_that_do_not_fit_are_refused(run, saved, name):
    rewrite(saved, **{name: getattr(run, name)[:5] if name == "xyz" else run.xyz})
    with pytest.raises(lw.InputError, match=rf"été\.npz: {name}: has the shape"):
        lw.load_run(saved)


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", x=[1])
    np.save(tmp_path / "array.npy", [1])
    for path in (tmp_path / "other.npz", tmp_path / "array.npy", write(tmp_path / "a.toml", "duration = 1")):
        with pytest.raises(lw.InputError, match="not a whole Linkwright run file"):
            lw.load_run(path)
    with pytest.raises(lw.InputError, match=r"gone\.npz: cannot read it"):
        lw.load_run(tmp_path / "gone.npz")


def test_an_interrupted_write_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), write_atomically(saved) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_an_unwritable_path_is_named(run, saved):
    for path in (saved.parent, saved / "run.npz"):
        with pytest.raises(lw.InputError, match="cannot write it"):
            run.save(path)
    assert set(saved.parent.parent.rglob("*")) == {saved.parent, saved}
