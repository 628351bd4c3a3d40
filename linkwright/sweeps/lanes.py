"""Running the points of one group through the batch predictor, in a child process of the worker."""

import faulthandler
import math
from collections.abc import Iterator, Sequence

from linkwright.analysis.batch.prediction import predict_in_lanes
from linkwright.analysis.summary import METRIC_UNITS
from linkwright.sweeps.lane_points import LanePoint
from linkwright.sweeps.point import PointOptions, PointResult, rebuild_scenario, require_same_software, status_kind
from linkwright.theory.rollout import TOLERANCE

_SHARED_TIME_LIMIT = 30.0  # s that many points may take together, however short the limit for one is


def run_lanes(points: Sequence[LanePoint], options: PointOptions) -> Iterator[list[PointResult | None] | None]:
    """Run the points of one group. As `run_point` does, it yields None when it starts, and then the results.

    A point that the lanes leave pending or find invalid has None for a result, and is to be run alone.
    """
    require_same_software(points[0].group.job, options)
    yield None
    time_limit = min(len(points) * options.time_limit, max(options.time_limit, _SHARED_TIME_LIMIT))
    faulthandler.dump_traceback_later(time_limit, exit=True)
    try:
        results = _predict(points, options.mesh_folder)
    except Exception:
        results = [None] * len(points)
    faulthandler.cancel_dump_traceback_later()
    yield results


def _predict(points: Sequence[LanePoint], mesh_folder: str) -> list[PointResult | None]:
    group = points[0].group
    columns = zip(*(point.values for point in points), strict=True)
    scenario = rebuild_scenario(group.job, mesh_folder)
    batch = predict_in_lanes(scenario, dict(zip(group.keys, columns, strict=True)), TOLERANCE, threads=1)
    results: list[PointResult | None] = []
    rows = zip(*(getattr(batch, name).tolist() for name in METRIC_UNITS), strict=True)
    for status, event, row in zip(batch.status, batch.event, rows, strict=True):
        metrics = {name: value for name, value in zip(METRIC_UNITS, row, strict=True) if not math.isnan(value)}
        is_settled = status_kind(status) in ("ok", "failed")
        results.append(PointResult(status, metrics | {"event": event}) if is_settled else None)
    return results
