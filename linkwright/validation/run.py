"""Running the validation in child processes, one for each core that this process may use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from dask.system import cpu_count

from linkwright.core.child_process import ChildExited, ChildProcess
from linkwright.core.errors import InputError, LinkwrightError, unknown
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.validation.claims import CLAIMS
from linkwright.validation.results import ScenarioValidation, error_row
from linkwright.validation.validate_scenario import validate_scenario

_SLOWEST = ("ornithopter", "simian-walk", "sarrus-crawler-motor")  # started first
_MAX_WORKERS = 8


def validate(names: Sequence[str], progress: Callable[[int, int], object]) -> list[ScenarioValidation]:
    """Validate the named built-in scenarios, or all of them if `names` is empty, and return the results in order.

    `progress` is called with the number of scenarios that are done, and their total.
    """
    for name in names:
        if name not in builtin_scenarios():
            raise InputError(unknown("built-in scenario", name, builtin_scenarios()))
    selected = list(dict.fromkeys(names or [*CLAIMS, *builtin_scenarios()]))
    children = [ChildProcess(validate_scenario) for _ in range(min(len(selected), cpu_count(), _MAX_WORKERS))]
    idle_children: SimpleQueue[ChildProcess] = SimpleQueue()
    pool = ThreadPoolExecutor(len(children))
    for child in children:
        idle_children.put(child)

    def validate_in_child(name: str) -> ScenarioValidation:
        """Use an idle child. If that fails, the scenario fails and a new child takes its place."""
        child = idle_children.get()
        try:
            return child.ask(name)
        except (ChildExited, LinkwrightError) as error:
            child = ChildProcess(validate_scenario)
            children.append(child)
            return ScenarioValidation(name, [error_row(name, str(error))])
        finally:
            idle_children.put(child)

    try:
        slowest_first = sorted(selected, key=lambda name: name not in _SLOWEST)
        futures = {name: pool.submit(validate_in_child, name) for name in slowest_first}
        progress(0, len(selected))
        for done, _ in enumerate(as_completed(futures.values()), 1):
            progress(done, len(selected))
        return [futures[name].result() for name in selected]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in list(children):
            child.close()
