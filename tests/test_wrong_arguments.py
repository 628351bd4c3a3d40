"""A wrong argument of a Python function is an `InputError` that names it."""

import numpy as np
import pytest

import linkwright as lw
from linkwright.wholebody import Body

WRONG_POINTS = [(1, 2), (1,), 1.0, None, "tip", (1, 2, 3, 4), ("a", "b", "c")]


@pytest.mark.parametrize("overrides", [["duration=1"], "duration=1", [("duration", 1)], 1])
def test_overrides_must_be_a_dictionary(overrides):
    with pytest.raises(lw.InputError, match=r'overrides: got .*\{"duration": 1\}'):
        lw.load("pendulum", overrides)


@pytest.mark.parametrize("path", ["~no-such-user/robot.urdf", "x" * 300 + ".urdf"], ids=["unknown user", "too long"])
def test_an_impossible_path_is_named(path):
    with pytest.raises(lw.InputError, match=f"{path}: cannot read it"):
        lw.load(path)
    with pytest.raises(lw.InputError, match=f"{path}: cannot read it"):
        lw.load("pendulum", {"robot": path})


@pytest.fixture(scope="module")
def run():
    return lw.simulate(lw.load("pendulum", {"duration": 0.01}))


@pytest.mark.parametrize("xyz", [*WRONG_POINTS, np.zeros((1234, 3))], ids=lambda xyz: str(xyz)[:15])
def test_a_run_names_a_wrong_point(run, xyz):
    with pytest.raises(lw.InputError, match="xyz: got"):
        run.point("bob", xyz)


def test_a_run_takes_one_point_for_each_sample(run):
    assert np.array_equal(run.point("bob", np.ones((len(run.time), 3))), run.point("bob", (1, 1, 1)))


@pytest.mark.parametrize("xyz", WRONG_POINTS, ids=str)
def test_a_controller_is_told_of_a_wrong_point(xyz):
    controller = {"kind": "python", "function": lambda state: state.point("bob", xyz)[0]}
    with pytest.raises(lw.SimulationError, match="xyz: got"):
        lw.simulate(lw.load("pendulum", {"duration": 0.01, "controller": controller}))


@pytest.mark.parametrize("xyz", WRONG_POINTS, ids=str)
def test_a_body_names_a_wrong_point_and_still_works(run, xyz):
    body = Body(run.robot, run.scenario.start)
    with pytest.raises(lw.InputError, match="xyz: got"):
        body.point("bob", xyz)
    assert body.point("bob", (0, 0, -1)).xyz == pytest.approx(run.point("bob", (0, 0, -1))[0])


def test_a_linkage_names_a_point_that_is_text():
    with pytest.raises(lw.InputError, match="xyz: got"):
        lw.linkage(lw.load("sarrus-linkage")).output_jacobian("top", "tip")
