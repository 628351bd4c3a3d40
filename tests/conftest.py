"""Small robots written as URDF text, for tests of the engine."""

import gc
import itertools
import os
import shutil
import tempfile

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.batch import kernel
from linkwright.cli import main
from linkwright.scenario.grid import Grid
from linkwright.sim.run import simulate_on
from linkwright.theory import rollout
from linkwright.theory.stepper import stepper_of


def pytest_configure(config):
    """Give the tests, with their workers and child processes, a cache of compiled code that starts empty."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["LINKWRIGHT_CACHE"] = folder.name


def pytest_collection_finish():
    """Keep the garbage collector from walking through every imported library again and again."""
    gc.collect()
    gc.freeze()


def attributes(**values):
    return " ".join(f'{key}="{" ".join(map(str, np.ravel(value).tolist()))}"' for key, value in values.items())


class Workshop:
    def __init__(self, folder):
        self.folder, self._numbers = folder, itertools.count()

    @staticmethod
    def link(name, mass=1.0, moments=(0.1, 0.1, 0.1), xyz=(0, 0, 0), rpy=(0, 0, 0), shape=""):
        inertia = attributes(ixx=moments[0], iyy=moments[1], izz=moments[2], ixy=0, ixz=0, iyz=0)
        collision = f"<collision><geometry>{shape}</geometry></collision>" if shape else ""
        return (
            f'<link name="{name}"><inertial><origin {attributes(xyz=xyz, rpy=rpy)}/><mass value="{mass}"/>'
            f"<inertia {inertia}/></inertial>{collision}</link>"
        )

    @staticmethod
    def joint(name, parent, child, kind="continuous", xyz=(0, 0, 0), axis=(0, 0, 1), extra=""):
        return (
            f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
            f"<origin {attributes(xyz=xyz)}/><axis {attributes(xyz=axis)}/>{extra}</joint>"
        )

    @staticmethod
    def tag(kind, link, xyz=(0, 0, 0), radius=0.05, **values):
        return f"<linkwright><{kind} {attributes(link=link, xyz=xyz, radius=radius, **values)}/></linkwright>"

    def load(self, parts, settings=None):
        path = self.folder / f"robot{next(self._numbers)}.urdf"
        path.write_text(f'<robot name="test">{"".join(parts)}</robot>')
        return lw.load(path, settings)

    def rotor(self, settings, extra="", kind="continuous", more=(), axis=(0, 0, 1)):
        """A body of 1 kg and 0.1 kg·m² on the joint "j" of a fixed base."""
        parts = [
            '<link name="base"/>',
            self.link("rotor"),
            self.joint("j", "base", "rotor", kind, axis=axis, extra=extra),
        ]
        return self.load([*parts, *more], {"world.base": "fixed", "world.ground": False} | settings)

    def cart(self, settings, com=(0, 0, 0), **wheel):
        """A body of 2 kg on axles at x = ±0.5."""
        axles = [self.tag("wheel", "cart", (x, 0, 0), track=0.4, **wheel) for x in (0.5, -0.5)]
        return self.load([self.link("cart", 2.0, (0.1, 0.15, 0.2), com, (0.3, -0.5, 0.9)), *axles], settings)


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


@pytest.fixture(params=["pybullet", pytest.param("mujoco", marks=pytest.mark.slow)])
def engine(request, monkeypatch):
    """Runs a test in each engine, by setting `engine.backend` in every scenario that it loads."""
    load, keys = lw.load, {"engine.backend": request.param}
    if request.param != "pybullet":
        monkeypatch.setattr(lw, "load", lambda source, overrides=None: load(source, {**(overrides or {}), **keys}))
    return request.param


@pytest.fixture
def native(monkeypatch):
    """Sets when functions are compiled: "always", "never" or "auto". What is compiled already stays so."""
    return lambda mode: monkeypatch.setenv("LINKWRIGHT_NATIVE", mode)


@pytest.fixture
def forget_programs():
    """Drops the theory's programs, so that the next run has to interpret or compile its own."""

    def forget():
        for cached in (stepper_of, rollout._program_of, kernel._build):
            cached.cache_clear()

    return forget


@pytest.fixture
def extrapolated():
    """What `measure` gives at step zero, from runs of `steps` steps, twice as many and four times as many."""

    def extrapolate(scenario, measure, steps=100):
        grid = Grid(scenario, scenario.duration / steps)
        coarse, middle, fine = (measure(simulate_on(each)) for each in (grid, grid.halved(), grid.halved().halved()))
        return (8 * fine - 6 * middle + coarse) / 3

    return extrapolate


@pytest.fixture
def command(capsys, monkeypatch):
    """Run the command line in this process, and return its exit status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["linkwright", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium, which draws WebGL in software."""
    from playwright.sync_api import expect, sync_playwright
    from workbench_driver import CHROMIUM_FLAGS, PATIENCE

    expect.set_options(timeout=1000 * PATIENCE)
    program = shutil.which("chromium")
    assert program, "the browser tests need Chromium on PATH; on Debian, install the package chromium"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS) as chromium,
    ):
        yield chromium


@pytest.fixture
def page(browser):
    """A new tab. Its `requests` lists the address of everything that it asks for, but for its own blobs and data."""
    with browser.new_context(viewport={"width": 1000, "height": 700}) as context:
        tab = context.new_page()
        tab.set_default_timeout(90_000)
        tab.requests = []
        tab.on("request", lambda sent: sent.url.startswith(("blob:", "data:")) or tab.requests.append(sent.url))
        yield tab
