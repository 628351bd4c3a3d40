"""A user's controller that logs signals, and that imports the files beside it."""

import shutil
import sys

import numpy as np
import pytest

import linkwright as lw

FILES = {
    "law.py": (
        "from __future__ import annotations\nfrom dataclasses import dataclass\nimport numpy as np\n"
        "import gains\nfrom parts.springs import spring\nimport loose.deep.offset\n"
        "@dataclass\nclass Law:\n    bias: float = 0.0\n"
        "    def __call__(self, state):\n        from . import late\n"
        "        return np.array([gains.A + spring() + loose.deep.offset.D + late.E + self.bias])\n"
    ),
    "gains.py": "A = 1.0\n",
    "late.py": "E = 10000.0\n",
    "parts/__init__.py": "from .tables import *\n",
    "parts/tables.py": "import gains\nB = 10 * gains.A\n",
    "parts/springs.py": "from . import B\nfrom ..gains import A\ndef spring():\n    return B + 100 * A\n",
    "loose/deep/offset.py": "D = 1000.0\n",
}


def project(shop, folder, files=FILES, function="law.py:Law"):
    for name, text in (files | {"unused.py": "raise SystemExit"}).items():
        (shop.folder / folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shop.folder / folder / name).write_text(text)
    return shop.rotor({"duration": 0.01, "controller": {"kind": "python", "function": f"{folder}/{function}"}})


def torque(scenario):
    return lw.simulate(scenario).efforts[0, 0]


def test_imported_files_are_stored_with_the_run(shop):
    before = set(sys.modules)
    scenario = project(shop, "control")
    assert scenario.files == {f"control/{name}": text for name, text in FILES.items()}
    lw.simulate(scenario).save(shop.folder / "run.npz")
    shutil.rmtree(shop.folder / "control")
    assert torque(lw.load_run(shop.folder / "run.npz").scenario) == 11111
    assert not [name for name in set(sys.modules) - before if "gains" in name or "linkwright_user" in name]


def test_two_scenarios_keep_their_own_files_of_one_name(shop):
    first, second = project(shop, "one"), project(shop, "two", FILES | {"gains.py": "A = 2.0\n"})
    assert [torque(first), torque(second), torque(first)] == [11111, 11222, 11111]


@pytest.mark.slow
def test_a_sweep_runs_again_when_an_imported_file_changes(shop):
    def energy(files):
        scenario = project(shop, "control", files)
        (row,) = lw.sweep(scenario, shop.folder / "out", vary={"duration": [0.002]}, solver="theory", workers=1).rows
        return row["energy"]

    assert energy(FILES) == pytest.approx((11111 * 0.002) ** 2 / 0.2)
    assert energy(FILES | {"late.py": "E = 0.0\n"}) == pytest.approx((1111 * 0.002) ** 2 / 0.2)


def test_a_file_can_import_the_installed_module_of_its_own_name(shop):
    files = {"statistics.py": "import statistics\ndef law(state):\n    return [statistics.mean([1, 3])]\n"}
    assert torque(project(shop, "control", files, "statistics.py:law")) == 2


@pytest.mark.parametrize(
    ("gains", "message"),
    [
        ("A = = 1", r"control/gains\.py is not valid Python"),
        ("\nA = 1 / 0", r"ZeroDivisionError.*control/gains\.py, line 2"),
        ("import absent", r"No module named 'absent'.*control/gains\.py, line 1"),
    ],
)
def test_a_mistake_in_an_imported_file_names_that_file(shop, gains, message):
    with pytest.raises(lw.InputError, match=message):
        torque(project(shop, "control", FILES | {"gains.py": gains}))


def test_a_star_imports_the_modules_that_a_package_lists(shop):
    files = {"law.py": "from lib import *\ndef law(state):\n    return [gains.A]\n"}
    files |= {"lib/__init__.py": "__all__ = ['gains']\n", "lib/gains.py": "A = 4.0\n"}
    assert torque(project(shop, "control", files, "law.py:law")) == 4


def test_pickle_finds_a_class_through_the_search_path(shop, monkeypatch):
    files = {"law.py": "import pickle, saved_policy\nlaw = pickle.loads(b'csaved_policy\\nlaw\\n.')\n"}
    scenario = project(
        shop, "control", files | {"saved_policy.py": "def law(state):\n    return [5.0]\n"}, "law.py:law"
    )
    monkeypatch.syspath_prepend(shop.folder / "control")
    assert torque(scenario) == 5


def test_too_many_imported_files_are_refused(shop):
    files = {f"m{number}.py": "" for number in range(200)}
    with pytest.raises(lw.InputError, match="limit of 200 files"):
        project(shop, "control", files | {"law.py": "import " + ", ".join(name[:-3] for name in files)})


def logger(state):
    state.log("period", round(100 * state.time))
    state.log("both", np.r_[state.positions, state.speeds])
    if state.time > 0.049:
        state.log("late", True)
    return [1.0]


def test_logged_signals_are_held_in_both_solvers_and_saved(shop):
    scenario = shop.rotor({"duration": 0.5, "controller": {"kind": "python", "function": logger, "rate": 100}})
    lw.simulate(scenario).save(shop.folder / "run.npz")
    for run in (lw.load_run(shop.folder / "run.npz"), lw.predict(scenario)):
        assert run.channels["period"].tolist() == [*np.repeat(range(50), 10), 49]
        np.testing.assert_array_equal(run.channels["late"], [np.nan] * 50 + [1] * 451)
        np.testing.assert_allclose(run.channels["both"][:-1:10], np.c_[run.positions, run.speeds][:-1:10], atol=1e-12)
    result = lw.check(scenario)
    assert result.verdict == "agree"
    np.testing.assert_equal(result.engine.channels, result.finest.channels)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (lambda state: state.log("time", 1), "uses the name 'time' itself"),
        (lambda state: state.log("a/b", 1), "letters, digits and underscores"),
        (lambda state: state.log("mode", "stance"), "give a number"),
        (lambda state: state.log("mode", None), "give a number"),
        (lambda state: state.log("some", np.ones(1 + (state.time > 0))), r"had the shape \(1,\)"),
        (lambda state: state.log("image", np.ones((40, 40))), "limit of 1,000 numbers"),
    ],
)
def test_a_wrong_signal_is_named(shop, log, message):
    with pytest.raises(lw.SimulationError, match=message):
        lw.simulate(shop.rotor({"controller": {"kind": "python", "function": lambda state: log(state) or [0.0]}}))
