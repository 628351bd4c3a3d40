"""A point that is prepared for the batch predictor is the point that would be run alone."""

from itertools import pairwise

import pytest

import linkwright as lw
from linkwright.analysis.batch.variation import direct_keys
from linkwright.sweeps.jobs import Job, JobBuilder
from linkwright.sweeps.lane_points import LanePoint, LanePointBuilder, sorted_by_group

SINE = {"kind": "sine", "amplitude": [0.1], "omega": 3}


@pytest.fixture(scope="module")
def snake():
    return lw.load("two-link-snake", {"start.xyz": [0.1, 0.2], "description": "{0} in braces"})


def builders(scenario, points):
    """Return what makes lane points, and what makes jobs."""
    keys = {key for point in points for key in point if direct_keys(scenario, [key])}
    return LanePointBuilder(JobBuilder(scenario, "theory"), keys), JobBuilder(scenario, "theory")


def test_keys_and_jobs_are_those_of_single_points(snake):
    points = [
        point
        for x in (0.25, 1, 1e-7, 1 / 3)
        for point in (
            {"controller.omega": x, "controller.amplitude": 2 * x},
            {"controller.amplitude": [x], "duration": 3 * x},
            {"controller.amplitude.0": -x, "parameters.length2": 0.3},
            {"controller.amplitude.0": -x, "parameters.length2": 0.4},
            {"start.xyz": [x, 2], "start.velocity": [x, 0, 0]},
            {"start.xyz": [x, 2, 0.1], "start.velocity": [0, x, 0]},
            {"start.xyz.1": x, "controller.phase": [x]},
            {"controller": SINE | {"offset": [0.1]}, "controller.omega": x},
            {"controller.amplitude": 0.9, "controller.amplitude.0": x},
        )
    ]
    in_lanes, alone = builders(snake, points)
    prepared = [in_lanes(point) for point in points]
    assert all(isinstance(point, LanePoint) for point in prepared)
    assert [point.job() for point in prepared] == [alone(point) for point in points]
    assert len({point.key for point in prepared}) == len(points)
    assert len({point.group for point in prepared}) == len(points) / 4


def test_one_scenario_has_one_key_however_it_is_spelt(snake):
    points = [
        {"controller.amplitude": 1, "controller.omega": 2},
        {"controller.omega": 2.0, "controller.amplitude": [1.0]},
        {"controller.amplitude.0": 1, 'controller."omega"': 2, "duration": snake.duration},
        {"controller": snake.settings.controller | {"amplitude": [1], "omega": 2}},
    ]
    in_lanes, _ = builders(snake, points)
    given = JobBuilder(lw.load(snake, points[1]), "theory")({})
    assert {in_lanes(point).key for point in points} == {given.key}


@pytest.mark.parametrize(
    "later", [{"controller": SINE}, {"controller.amplitude": ["0.1"]}, {"controller.amplitude.-1": 0.1}]
)
def test_a_later_key_wins_over_a_direct_one(snake, later):
    points = [{"controller.amplitude.0": x} | later for x in (0.1, 0.2)]
    in_lanes, alone = builders(snake, points)
    jobs = [point if isinstance(point, Job) else point.job() for point in map(in_lanes, points)]
    assert jobs == [alone(points[0])] * 2


@pytest.mark.parametrize(
    "value", [True, "2", None, float("nan"), 10**400, [[1], "2"]], ids=lambda value: f"{value!s:.9}"
)
def test_what_is_not_a_number_is_run_alone(snake, value):
    in_lanes, alone = builders(snake, [{"controller.omega": 1}])
    in_lanes({"controller.omega": 1})
    assert in_lanes({"controller.omega": value}).key == alone({"controller.omega": value}).key
    assert isinstance(in_lanes({"controller.omega": value}), Job)


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [("duration", 1, 0), ("start.velocity", [1, 0, 0], [1e7, 0, 0]), ("start.xyz", [1, 2], [[1], [2]])],
)
def test_a_wrong_value_is_refused_as_for_a_single_point(snake, key, good, bad):
    in_lanes, alone = builders(snake, [{key: good}])
    with pytest.raises(lw.InputError) as expected:
        alone({key: bad})
    for _ in range(2):  # as the first of its group, and after a good one
        for _ in range(2):
            with pytest.raises(lw.InputError) as refused:
                in_lanes({key: bad})
            assert str(refused.value) == str(expected.value)
        assert in_lanes({key: good}).key == alone({key: good}).key


def test_a_number_fills_only_the_lists_of_the_scenario_that_is_varied(snake):
    point = {"controller": SINE | {"phase": [0.1]}, "controller.phase": 0.2}
    in_lanes, alone = builders(snake, [point])
    assert in_lanes(point) == alone(point)


def test_the_points_of_a_group_are_brought_together_without_reading_far_ahead(snake):
    points = [{"controller.omega": omega, "world.gravity.2": -g} for omega in range(200) for g in (9, 10)]
    in_lanes, _ = builders(lw.load(snake, {"world.gravity": [0, 0, -9]}), points)
    prepared = [in_lanes(point) for point in points]
    source = iter(prepared)
    stream = sorted_by_group(source)
    ordered = [next(stream)]
    assert source.__length_hint__() > 300
    ordered += stream
    assert sorted(point.key for point in ordered) == sorted(point.key for point in prepared)
    assert sum(one.group is not other.group for one, other in pairwise(ordered)) < 10
