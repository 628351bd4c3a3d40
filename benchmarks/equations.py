"""How long the equations in closed form take, against the numbers that `reduce` gives for the same robot."""

from functools import partial

import numpy as np
from sympy.core.cache import clear_cache

import linkwright as lw
from benchmarks.measure import Row, best_times, forget_equations

_CASES = (
    ("chaplygin-sleigh", {}, None),
    ("snakeboard", {}, None),
    ("differential-drive", {}, None),
    ("two-link-snake", {}, None),
    ("three-link-snake", {}, None),
    ("floating-snake", {}, None),
    ("car-with-trailer", {}, None),
    ("purcell-swimmer", {}, None),
    ("n-link-swimmer", {"parameters.links": 4}, None),
    ("ideal-fluid-swimmer", {}, None),
    ("falling-cat", {}, None),
    ("helical-swimmer", {}, ["along", "across"]),
    ("satellite", {}, []),
)


def _exactly(scenario: lw.Scenario, symbols: list[str] | None) -> str:
    forget_equations()
    clear_cache()
    return str(lw.equations(scenario, symbols, time_limit=None))


def _numerically(scenario: lw.Scenario) -> None:
    forget_equations()
    reduction = lw.reduce(scenario)
    reduction.metric(np.linspace(0.3, 0.9, len(reduction.joints + reduction.trailing)))


def rows() -> list[Row]:
    found = []
    for name, overrides, symbols in _CASES:
        scenario = lw.load(name, overrides)
        ours, peer = best_times(partial(_exactly, scenario, symbols), partial(_numerically, scenario), rounds=2)
        found.append(Row(f"equations of {name} / reduce", ours, peer, "s", "under 60 s"))
    return found
