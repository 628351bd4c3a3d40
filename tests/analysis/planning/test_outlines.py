"""The outlines of robots and obstacles, against distances in closed form."""

import numpy as np
import pytest
import trimesh
from planning_worlds import distance_to

import linkwright as lw
from linkwright.analysis.planning.outlines import BodyOutline, Obstacles


def outlines(objects, name="purcell-swimmer"):
    scenario = lw.load(name, {"world.objects": objects})
    body = BodyOutline(name, scenario.robot, scenario.start, 0.0)
    return body, Obstacles(scenario, body)


def test_the_outline_follows_the_joints():
    body, _ = outlines([])
    points = body.at(np.array([np.pi / 2, 0.0]))  # the rear link points along +y, and links are 1/8 m wide
    extent = [points.real.min(), points.real.max(), points.imag.min(), points.imag.max()]
    assert extent == pytest.approx([-0.5 - 1 / 16, 1.5, -1 / 16, 1.0], abs=1e-4)


@pytest.mark.parametrize("shape", [{"box": [1.0, 3.0, 2.0]}, {"sphere": 1.3}, {"cylinder": [0.7, 4.0]}], ids=str)
def test_a_turned_object_is_cut_at_the_height_of_the_robot(shape):
    item = {"name": "thing", "xyz": [5.0, 1.0, 0.6], "rpy": [0.7, -0.4, 2.0]} | shape
    body, obstacles = outlines([item])
    x, y, z = np.meshgrid(np.arange(2, 8, 0.01), np.arange(-2, 4, 0.01), body.heights)
    inside = (x + 1j * y).ravel()[distance_to(item, np.stack([x, y, z], axis=-1)) < 0]
    for probe in 5 + 1j + 4 * np.exp(1j * np.arange(6)):
        distance, name = obstacles.nearest(np.array([probe]))
        assert distance == pytest.approx(np.abs(inside - probe).min(), abs=0.025)
        assert name == "thing"
        assert obstacles.enclosing(probe) is None
    assert obstacles.enclosing(inside.mean()) == "thing"


def test_what_is_overhead_or_flush_with_the_ground_is_not_in_the_way():
    roof = {"name": "roof", "box": [9, 9, 1], "xyz": [0, 0, 1]}
    floor = {"name": "floor", "box": [2, 2, 1], "xyz": [5, 0, -0.5]}
    kerb = {"name": "kerb", "box": [1, 1, 0.02], "xyz": [0, 5]}
    assert list(outlines([roof, floor, kerb], "three-link-snake")[1].edges) == ["kerb"]


def test_a_mesh_keeps_its_hollow(tmp_path):
    trimesh.creation.annulus(4000, 5000, 1000, sections=128).export(tmp_path / "ring.stl")
    _, obstacles = outlines([{"name": "ring", "mesh": str(tmp_path / "ring.stl"), "scale": 0.001, "xyz": [1, 0, 0]}])
    assert obstacles.nearest(np.array([1 + 0j]))[0] == pytest.approx(4.0, abs=0.01)
    assert obstacles.enclosing(1 + 0.1j) is None
    assert obstacles.enclosing(5.5 + 0.1j) == "ring"


def test_too_much_outline_is_refused():
    with pytest.raises(lw.InputError, match=r"world\.objects: their edges are .* past the limit"):
        outlines([{"name": f"wall{number}", "box": [9000, 9000, 1], "xyz": [5000, 0, 0]} for number in range(3)])
