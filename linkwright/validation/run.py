"""Examining the built-ins on every core that this process may use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from dask.system import cpu_count

from linkwright.core.child_process import Child, Ended
from linkwright.core.errors import InputError, LinkwrightError, unknown
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.validation.claims import CLAIMS
from linkwright.validation.examine import examine
from linkwright.validation.findings import Findings, stopped

_SLOWEST = ("ornithopter", "simian-walk", "sarrus-crawler", "sarrus-crawler-spring")  # begun first
_MOST_WORKERS = 8


def validate(names: Sequence[str], progress: Callable[[int, int], object]) -> list[Findings]:
    """Of the named built-in scenarios, or of all. `progress` is told how many are done and how many there are."""
    for name in names:
        if name not in builtin_scenarios():
            raise InputError(unknown("built-in scenario", name, builtin_scenarios()))
    wanted = list(dict.fromkeys(names or [*CLAIMS, *builtin_scenarios()]))
    children = [Child(examine) for _ in range(min(len(wanted), cpu_count(), _MOST_WORKERS))]
    idle, pool = SimpleQueue[Child](), ThreadPoolExecutor(len(children))
    for child in children:
        idle.put(child)

    def findings(name: str) -> Findings:
        child = idle.get()
        try:
            return child.ask(name)
        except (Ended, LinkwrightError) as error:
            children.append(child := Child(examine))
            return Findings(name, [stopped(name, str(error))])
        finally:
            idle.put(child)

    try:
        futures = {name: pool.submit(findings, name) for name in sorted(wanted, key=lambda n: n not in _SLOWEST)}
        progress(0, len(wanted))
        for done, _ in enumerate(as_completed(futures.values()), 1):
            progress(done, len(wanted))
        return [futures[name].result() for name in wanted]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in list(children):
            child.close()
