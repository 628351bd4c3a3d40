"""One built-in's part of the validation: its rows, what PyBullet's defaults give, and its pictures."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from linkwright.analysis.checking.report import check_figure
from linkwright.analysis.convergence import distance
from linkwright.core.errors import SimulationError
from linkwright.reports.page import embedded, photograph
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import STOCK_STEP
from linkwright.sim.run import simulate_on, simulate_stock
from linkwright.trajectory import Trajectory
from linkwright.validation.claims import CLAIMS
from linkwright.validation.findings import Findings, Misses, stopped
from linkwright.validation.rows import Case, agreement
from linkwright.viewer.displays.pybullet.camera import Camera


def examine(name: str) -> Iterator[Findings]:
    case, rows = Case(name), []
    for claims in CLAIMS.get(name, [agreement]):
        try:
            rows += [replace(row, scenario=name) for row in claims(case)]
        except Exception as error:  # a claim that cannot be evaluated has failed, whatever the cause
            rows.append(stopped(name, f"{type(error).__name__}: {error}"))
    found = Findings(name, rows, case.scenario.settings.description)
    if checked := vars(case).get("check"):
        found.verdict, found.reason, found.difference = checked.verdict, checked.reason, checked.difference
        found.tolerance = case.scenario.settings.check.tolerance
        found.misses = _misses(case) if checked.verdict == "agree" else None
        found.plots = embedded(check_figure(checked))
    if run := checked.finest if checked else vars(case).get("engine"):
        row, camera = len(run.time) // 3, Camera(run.scenario, run.posture[:: 1 + len(run.time) // 50], (400, 260))
        found.picture = photograph(camera(run.time[row], run.posture[row]))
    yield found


def _misses(case: Case) -> Misses:
    def miss(run: Trajectory) -> float:
        assert case.check.theory
        return distance(_end(run), _end(case.check.theory))

    stock = ours = None
    with suppress(SimulationError):
        stock = miss(simulate_stock(case.scenario))
    with suppress(SimulationError):
        ours = miss(simulate_on(Grid(case.scenario, STOCK_STEP)))
    return Misses(stock, ours, miss(case.check.engine))


def _end(run: Trajectory) -> Trajectory:
    return replace(run, xyz=run.xyz[-1:], quaternion=run.quaternion[-1:], positions=run.positions[-1:])
