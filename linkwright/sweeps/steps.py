"""The steps of a batch. A step is what a worker gives its child process at once: a job, or points of one group."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from linkwright.sweeps.jobs import Job
from linkwright.sweeps.lane_points import LanePoint, Work
from linkwright.sweeps.point import PointOptions, PointResult, run_point


def split_into_steps(batch: Iterable[Work]) -> Iterator[list[Work]]:
    """Yield each job by itself, and the points of a group that follow each other together."""
    for _, step in groupby(batch, lambda point: point.key if isinstance(point, Job) else point.group):
        yield list(step)


def run_step(message: tuple[list[Work], PointOptions]) -> Iterator[list[PointResult | None] | None]:
    """Run a step, as the handler of a child process. It yields None when it starts, and then the results."""
    step, options = message
    if isinstance(step[0], Job):
        for result in run_point((step[0], options)):
            yield None if result is None else [result]
    else:
        from linkwright.sweeps.lanes import run_lanes

        yield from run_lanes([point for point in step if isinstance(point, LanePoint)], options)
