"""What the whole-body controller sees of terrain and objects."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from linkwright import wholebody as wb
from linkwright.controllers.wholebody.footing import Footing
from linkwright.core.rotations import axis_angle

TURN = axis_angle((0, 0, 1), 0.6)
STAIRS = {"kind": "stairs", "rise": 0.2, "run": 0.3, "start": 1.0, "heading": 0.6}
ROUGH = {"kind": "rough", "height": 0.05, "size": [2, 2]}


def ball(shop, xyz, world):
    return shop.load([shop.link("ball", shape='<sphere radius="0.1"/>')], {"start.xyz": list(xyz), "world": world})


def nearest(scenario, distance):
    near = wb.Proximity(scenario)(scenario.start, distance)
    row = near.distances.argmin()
    return near.links[row].tolist(), near.distances[row], near.normals[row]


@pytest.mark.parametrize("terrain", [None, {"kind": "slope", "angle": 0.2, "heading": 1.0}])
def test_the_distance_from_a_fixed_object(shop, engine, terrain):
    free = {"name": "free", "sphere": 0.1, "xyz": [0, 0, 2.25], "mass": 1}
    wall = {"name": "wall", "box": [0.2, 1, 1], "xyz": (TURN @ (0.5, 0, 2)).tolist(), "rpy": [0, 0, 0.6]}
    links, distance, normal = nearest(ball(shop, (0, 0, 2), {"objects": [free, wall], "terrain": terrain}), 0.5)
    assert (links, distance) == ([0, -3], pytest.approx(0.3, abs=1e-4))
    assert_allclose(normal, -TURN[:, 0], atol=1e-2)


def test_the_distance_from_a_stair(shop, engine):
    """The ball is a foot, so the floor under it does not count, but the riser does."""
    links, distance, normal = nearest(ball(shop, TURN @ (0.85, 0.3, 0.1), {"terrain": STAIRS}), 0.2)
    assert (links, distance) == ([0, -1], pytest.approx(0.05, abs=1e-4))
    assert_allclose(normal, -TURN[:, 0], atol=1e-2)


def test_the_distance_from_a_height_map(shop):
    ramp = {"kind": "heightmap", "heights": [[0, 1], [0, 1]], "size": [4, 4]}
    scenario = ball(shop, (0, 0, 0.8), {"terrain": ramp, "base": "fixed"})
    _, distance, normal = nearest(scenario, 0.5)
    assert distance == pytest.approx(0.3 / np.hypot(1, 0.25) - 0.1, abs=2e-3)
    assert_allclose(normal, np.array([-0.25, 0, 1]) / np.hypot(1, 0.25), atol=1e-6)


def test_a_ball_rests_on_the_triangles_of_rough_ground(shop):
    environment = ball(shop, (0, 0, 1), {"terrain": ROUGH}).environment
    corners, faces = environment.ground.height_field.triangles()
    for xy in np.random.default_rng(0).uniform(-0.9, 0.9, (20, 2)):
        centre, normal = Footing(environment).rest(xy, 0.04)
        offsets = centre - trimesh.triangles.closest_point(corners[faces], np.tile(centre, (len(faces), 1)))
        distances = np.linalg.norm(offsets, axis=1)
        assert distances.min() == pytest.approx(0.04, abs=3e-5)
        assert_allclose(normal, offsets[distances.argmin()] / 0.04, atol=0.05)


@pytest.mark.parametrize("wanted", [0.97, 1.02, 1.28])
def test_a_foothold_keeps_away_from_the_edges_of_stairs(shop, wanted):
    footing = Footing(ball(shop, (0, 0, 1), {"terrain": STAIRS}).environment)
    along, _, height = footing.foothold(TURN @ (wanted, 0, 0.04), 0.12, 0.04, 0.1, 0.8) @ TURN
    assert np.abs(along - np.array([1.0, 1.3])).min() > 0.09
    assert height == pytest.approx(0.04 + 0.2 * (along > 1))


def test_only_a_box_is_stood_on_and_a_table_is_overhead(shop):
    objects = [
        {"name": "crate", "box": [0.6, 0.6, 0.1], "xyz": [1, 0], "rpy": [0, 0, 0.4]},
        {"name": "drum", "cylinder": [0.3, 0.1], "xyz": [2, 0]},
        {"name": "table", "box": [1, 1, 0.05], "xyz": [3, 0, 1]},
    ]
    footing = Footing(ball(shop, (0, 0, 1), {"objects": objects}).environment)
    footing.centre = np.array([0, 0, 0.7])
    on_crate, on_drum, under_table = (footing.foothold(np.array([x, 0, 0.04]), 0.1, 0.04, 0.1, 0.8) for x in (1, 2, 3))
    assert_allclose([on_crate, under_table], [[1, 0, 0.14], [3, 0, 0.04]], atol=1e-9)
    assert on_drum is None
