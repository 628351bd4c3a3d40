"""The files of a world are part of a point's key, and reach its worker."""

import pickle

import numpy as np
import pytest
from PIL import Image

import linkwright as lw
from linkwright.sweeps.jobs import JobBuilder, software_versions
from linkwright.sweeps.point import PointOptions, run_point
from linkwright.sweeps.user_functions import pack_functions

TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4"
WORLD = {
    "duration": 0.01,
    "world.terrain": {"kind": "heightmap", "file": "map.png", "size": [2, 2], "scale": 0.1},
    "world.objects": [
        {"name": "rock", "mesh": "rock.obj", "xyz": [3, 0]},
        {"name": "crate", "urdf": "crate.urdf", "xyz": [0, 3]},
    ],
}


@pytest.fixture
def scenario(shop):
    """A function that writes the world's files, each with a size of its own, and loads a ball among them."""

    def written(grey=255, rock=0.3, lid=0.2, lift=0.0):
        Image.fromarray(np.full((2, 2), grey, np.uint8)).save(shop.folder / "map.png")
        (shop.folder / "rock.obj").write_text(TETRAHEDRON.format(rock))
        (shop.folder / "lid.obj").write_text(TETRAHEDRON.format(lid))
        crate = shop.link("crate", xyz=(0, 0, lift), shape='<mesh filename="lid.obj"/>')
        (shop.folder / "crate.urdf").write_text(f'<robot name="crate">{crate}</robot>')
        return shop.load([shop.link("ball", shape='<sphere radius="0.05"/>')], WORLD)

    return written


def test_the_key_follows_each_file_and_each_override(scenario):
    def key(point=(), **sizes):
        return JobBuilder(scenario(**sizes), "engine")(dict(point)).key

    keys = [key(), key(grey=9), key(rock=0.4), key(lid=0.4), key(lift=0.1)]
    keys += [key({name: 2}) for name in ("links.ball.mass", "world.objects.0.friction", "world.terrain.scale")]
    assert len(set(keys)) == len(keys) and key() == keys[0]


def test_a_worker_needs_none_of_the_files(scenario, shop, tmp_path_factory):
    def top(index):
        def height(run):
            from linkwright.robots.meshes import mesh_hulls

            shape = run.scenario.environment.objects[index].link.collisions[0]
            return max(hull[:, 2].max() for hull in mesh_hulls(shape))

        return height

    metrics = {"rock": top(0), "lid": top(1), "z": lambda run: run.xyz[0, 2], "mass": lambda run: run.robot.mass}
    original = scenario()
    builder = JobBuilder(original, "engine")
    job = pickle.loads(pickle.dumps(builder({"links.ball.mass": 3})))
    for path in list(shop.folder.iterdir()):
        path.unlink()
    folder = tmp_path_factory.mktemp("a&b")
    for name in job.meshes:
        (folder / name).write_bytes(builder.meshes[name])

    options = PointOptions("engine", 600, True, software_versions(), pack_functions(metrics, None), str(folder))
    _, result = run_point(job, options)
    assert result.status == "ok"
    assert [result.metrics[name] for name in metrics] == pytest.approx([0.3, 0.2, 0.15, 3])
    (folder / "run.npz").write_bytes(result.run_file)
    assert lw.load_run(folder / "run.npz").scenario.files == original.files


def test_keys_of_motors_and_sensors_reach_the_run(shop):
    (shop.folder / "law.py").write_text(
        "def law(state):\n    state.log('angle', state.sensors['angle'])\n    return 99"
    )
    keys = {
        "duration": 0.2,
        "actuators.j": {"voltage": 12, "resistance": 2, "torque_constant": 0.8},
        "sensors.angle": {"kind": "encoder", "resolution": 1e-3},
        "controller": {"kind": "python", "function": "law.py:law"},
    }
    builder = JobBuilder(shop.rotor(keys), "engine")
    points = [{}, {"actuators.j.voltage": 6}, {"actuators.j.voltage": 6, "sensors.angle.resolution": 0.125}]
    assert len({builder(point).key for point in points}) == 3
    functions = pack_functions({"angle": lambda run: run.channels["angle"][-1]}, None)
    _, result = run_point(builder(points[-1]), PointOptions("engine", 600, False, software_versions(), functions))
    speed = 6 / 0.8 * (1 - np.exp(-0.2 * 0.8**2 / (2 * 0.1)))
    assert result.metrics["electrical_energy"] == pytest.approx(6 * 0.1 * speed / 0.8, rel=0.01)
    assert result.metrics["angle"] == 0.375  # the nearest count to 0.39 rad
