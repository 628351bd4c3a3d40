"""The parcels of a batch. A parcel is what a worker gives its child process at once: a job, or points of one group."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from linkwright.sweeps.jobs import Job
from linkwright.sweeps.lane_points import LanePoint, Work
from linkwright.sweeps.point import PointOptions, PointResult, run_point


def split_into_parcels(batch: Iterable[Work]) -> Iterator[list[Work]]:
    """Yield each job by itself, and the points of a group that follow each other together."""
    for _, parcel in groupby(batch, lambda point: point.key if isinstance(point, Job) else point.group):
        yield list(parcel)


def run_parcel(message: tuple[list[Work], PointOptions]) -> Iterator[list[PointResult | None] | None]:
    """Run a parcel, as the handler of a child process. It yields None when it starts, and then the results."""
    parcel, options = message
    if isinstance(parcel[0], Job):
        for result in run_point(parcel[0], options):
            yield None if result is None else [result]
    else:
        from linkwright.sweeps.lanes import run_lanes

        yield from run_lanes([point for point in parcel if isinstance(point, LanePoint)], options)
