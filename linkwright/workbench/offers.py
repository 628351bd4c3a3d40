"""What the page can open. The browser chooses among these, and never names a file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from linkwright.core.errors import InputError
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.scenario import Scenario, load
from linkwright.sweeps.opening import open_point
from linkwright.sweeps.store import is_sweep
from linkwright.sweeps.sweep import load_sweep
from linkwright.trajectory import Trajectory, load_run


@dataclass(frozen=True, eq=False)
class Offer:
    """A built-in, or the scenario, run or sweep that the command line named."""

    label: str
    read: Callable[[int], tuple[Scenario | Trajectory, str]]
    """Reads it from disk, given the number of a point, and returns it with a note."""
    path: Path | None = None
    """The file that it is read from."""
    point_count: int = 0
    """For a sweep, how many points it has."""


def builtin_offers() -> list[Offer]:
    """Return an offer of each built-in scenario."""
    return [given_offer(name, {}) for name in builtin_scenarios()]


def given_offer(source: str, overrides: Mapping[str, Any]) -> Offer:
    """Return the offer of a built-in, a scenario or robot file, a run file, or a sweep's folder.

    Raises:
        InputError: There is no such thing, or the `overrides` cannot apply to it. A file that exists is not read yet,
            since it can be corrected while the workbench runs.
    """
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (it raises nothing for an unknown user)
    is_run = path.suffix.lower() == ".npz"
    if source in builtin_scenarios():
        if overrides:
            load(source, overrides)
        return Offer(source, lambda _: (load(source, overrides), ""))
    if overrides and (is_run or is_sweep(path)):
        raise InputError(
            f"--set: {source} is a finished {'run' if is_run else 'sweep'}; give its scenario to change anything"
        )
    if is_sweep(path):
        count = sum(load_sweep(path).counts.values())
        return Offer(f"{path.resolve().name} (your sweep)", partial(open_point, path), point_count=count)
    if is_run:
        offer = Offer(f"{path.name} (your run)", lambda _: (load_run(path), ""), path)
    else:
        offer = Offer(f"{path.name} (your file)", lambda _: (load(source, overrides), ""), path)
    if not os.path.isfile(path):  # noqa: PTH113
        offer.read(0)  # which says what is wrong with the name
    return offer
