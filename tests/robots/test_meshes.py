"""Mesh files are read in their own units and axes, collide at their true size, and are drawn as they collide."""

from dataclasses import replace
from pathlib import Path

import coal
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.robots.appearance import drawing_note, visuals
from linkwright.robots.description import Shape
from linkwright.robots.ground import lowest_height
from linkwright.robots.mesh_files import read_mesh
from linkwright.robots.meshes import mesh_notes, mesh_shells
from linkwright.sim.backends import backend_of
from linkwright.viewer.displays.pybullet.camera import Camera
from linkwright.viewer.framing import Framing

BOUNDS = np.array([(-0.1, -0.1, -0.1), (0.1, 0.1, 0.0)])
BLOCK = trimesh.creation.box(bounds=BOUNDS)
"""A block that rests on the ground with its origin at z = 0.1."""
RED = '<material name="red"><color rgba="1 0 0 1"/></material>'
TURN = (0.3, 0.5, 0.7)


def words(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def collada(unit=0.001, up="Z_UP", transform="", material="paint", vertices=None):
    """Return the block as a blue COLLADA file, written by hand."""
    positions = words(BLOCK.vertices / unit if vertices is None else vertices)
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="mine" meter="{unit}"/><up_axis>{up}</up_axis></asset>
<library_effects><effect id="blue"><profile_COMMON><technique sid="common">
<lambert><diffuse><color>0 0 1 1</color></diffuse></lambert></technique></profile_COMMON></effect></library_effects>
<library_materials><material id="paint"><instance_effect url="#blue"/></material></library_materials>
<library_geometries><geometry id="block"><mesh><source id="xyz"><float_array id="data" count="24">{positions}
</float_array><technique_common><accessor source="#data" count="8" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="corners"><input semantic="POSITION" source="#xyz"/></vertices>
<triangles count="12" material="slot"><input semantic="VERTEX" source="#corners" offset="0"/>
<p>{words(BLOCK.faces)}</p></triangles></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="scene"><node id="outer">{transform}<node id="inner">
<instance_geometry url="#block"><bind_material><technique_common>
<instance_material symbol="slot" target="#{material}"/></technique_common></bind_material></instance_geometry>
</node></node></visual_scene></library_visual_scenes><scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""


def obj(*meshes, header="o piece"):
    """Return meshes as an OBJ file with relative indices, each after the same `header` line."""
    lines = []
    for mesh in meshes:
        lines += [header, *(f"v\t{words(vertex)}" for vertex in mesh.vertices)]
        lines += [f" f {words(face - len(mesh.vertices))} # a comment" for face in mesh.faces]
    return "\n".join(lines)


def moved(mesh, *xyz):
    return mesh.copy().apply_translation(xyz)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def geometry(file, scale=(1, 1, 1)):
    return mesh_shells(Shape("mesh", scale, np.zeros(3), np.eye(3), str(Path(file).resolve())))


def mesh(file, scale=(1, 1, 1)):
    return f'<mesh filename="{file}" scale="{words(scale)}"/>'


def element(shape, xyz=(0, 0, 0), rpy=(0, 0, 0), tag="collision", extra=""):
    return f'<{tag}><origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><geometry>{shape}</geometry>{extra}</{tag}>'


@pytest.fixture(autouse=True)
def in_the_robots_folder(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    write("block.stl", BLOCK.export(file_type="stl"))


@pytest.fixture
def link(shop):
    """Return a function for a link with those elements, whose inertia suits a block of `size` times the usual."""

    def make(*elements, name="body", size=1.0, **inertial):
        text = shop.link(name, size**3, np.array([0.004, 0.005, 0.006]) * size**5, **inertial)
        return text.replace("</link>", "".join(elements) + "</link>")

    return make


def picture(scenario):
    camera = Camera(scenario, lw.simulate(scenario).posture, (96, 72))
    return np.asarray(camera(0.0, scenario.start)).astype(int)[20:58]  # between the note and the caption


def share_of(image, channel):
    """Return the fraction of the pixels in which one of red, green and blue stands out."""
    return np.mean(image[..., channel] > np.delete(image, channel, axis=2).max(axis=2) + 80)


BINARY_STL = BLOCK.export(file_type="stl")
ASCII_STL = BLOCK.export(file_type="stl_ascii")
FILES = {
    "binary.stl": BINARY_STL,
    "HEADER.STL": b"solid \xff" + BINARY_STL[7:],
    "ascii.stl": ASCII_STL,
    "named.stl": ASCII_STL.replace("solid", "solid vertex Tr\xe4ger", 1).replace("\n", "\r\n").encode("latin-1"),
    "millimetres.dae": collada(),
    "INCHES.DAE": collada(0.0254, "Y_UP") + "\0\0",
    "lost_material.dae": collada(material="absent"),
    "lost_material.obj": "mtllib absent.mtl\nusemtl steel\n" + obj(BLOCK) + "\nv 0 0 -5",
    "block.ply": BLOCK.export(file_type="ply"),
    "block.off": BLOCK.export(file_type="off"),
    "block.glb": BLOCK.export(file_type="glb"),
    "block.gltf": trimesh.exchange.gltf.export_gltf(BLOCK.scene(), embed_buffers=True)["model.gltf"],
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_is_read_rests_and_is_drawn(name, shop, link):
    (part,) = geometry(write(name, FILES[name]))
    assert_allclose(part.bounds, BOUNDS, atol=1e-8)
    assert part.is_volume and part.volume == pytest.approx(0.004)
    parts = [link(element(mesh(name)), element(mesh(name), tag="visual", extra=RED))]
    scenario = shop.load(parts, {"duration": 0.004, "engine.time_step": 2e-5})
    assert_allclose(lw.simulate(scenario).xyz[:, 2], 0.1, atol=1e-8)
    assert share_of(picture(scenario), 0) > 0.2


@pytest.mark.parametrize("up", ["X_UP", "Y_UP", "Z_UP"])
def test_collada_nodes_are_placed_as_in_coal_whatever_the_up_axis(up):
    transform = "<translate>1 2 3</translate><rotate>1 0 0 30</rotate><scale>-2 1 3</scale>"
    (part,) = geometry(write("placed.dae", collada(1, up, transform)))
    theirs = coal.MeshLoader().load("placed.dae").vertices()
    assert_allclose(part.bounds, [theirs.min(axis=0), theirs.max(axis=0)], atol=1e-6)
    assert part.is_volume and part.volume == pytest.approx(6 * 0.004)


def test_a_collada_unit_also_scales_translations():
    (part,) = geometry(write("placed.dae", collada(transform="<translate>0 0 500</translate>")))
    assert_allclose(part.bounds - BOUNDS, [(0, 0, 0.5)] * 2, atol=1e-8)


@pytest.mark.parametrize("scale", [(1, 2, 3), (-1, 2, 3), (-1, -2, 3), (1e-9, 2e-9, -3e-9)])
@pytest.mark.parametrize("inside_out", [False, True])
def test_a_part_faces_outward(scale, inside_out):
    faces = BLOCK.faces[:, ::-1] if inside_out else BLOCK.faces
    (part,) = geometry(write("part.obj", obj(trimesh.Trimesh(BLOCK.vertices, faces))), scale)
    assert part.is_watertight and part.volume == pytest.approx(0.004 * abs(np.prod(scale)), rel=1e-9, abs=0)


@pytest.mark.parametrize("header", ["o piece", "g piece", "g"])
def test_each_object_of_an_obj_file_is_a_part(header):
    parts = geometry(write("two.obj", obj(BLOCK, moved(BLOCK, 1, 0, 0), header=header)))
    assert_allclose([part.bounds - BOUNDS for part in parts], [[(0, 0, 0)] * 2, [(1, 0, 0)] * 2], atol=1e-12)
    assert len(read_mesh("two.obj")) == 2
    assert len(read_mesh(write("one.obj", obj(BLOCK, moved(BLOCK, 1, 0, 0), header="usemtl paint")))) == 1


def test_a_file_is_read_again_only_when_it_changes():
    assert read_mesh("block.stl") is read_mesh("block.stl")
    write("block.stl", ASCII_STL.replace("-0.1", "-0.3"))
    assert geometry("block.stl")[0].bounds[0] == pytest.approx([-0.3] * 3)


BROKEN = {
    "empty.stl": ("", "is empty"),
    "pointer.dae": ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
    "short.stl": (BINARY_STL[:-20], "cut short"),
    "short_ascii.stl": (ASCII_STL + "\n" + ASCII_STL[:400], "cut short"),
    "none.stl": (bytes(79) + b"x" + bytes(4), "no triangles"),
    "points.obj": ("v 0 0 0\nv 1 0 0\nv 0 1 0", "no triangles"),
    "nan.obj": ("v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3", "not a finite number"),
    "nan.dae": (collada(vertices=np.where(BLOCK.vertices, BLOCK.vertices, np.nan)), "not a finite number"),
    "index.obj": ("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9", ""),
    "lost.dae": (collada(transform='<instance_geometry url="#absent"/>'), "absent"),
    "unit.dae": (collada(unit=-1), "<unit>"),
    "part.step": ("ISO-10303-21;", r"\.stl, \.obj"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(name):
    content, cause = BROKEN[name]
    with pytest.raises(lw.InputError, match=rf"cannot read '.*{name}': .*{cause}.*; export it again"):
        geometry(write(name, content))


@pytest.fixture
def resting(shop, link):
    """For each way to place a mesh, the robot's parts and the height at which its root rests."""
    turned = trimesh.Trimesh(Rotation.from_euler("xyz", TURN).inv().apply(BLOCK.vertices.copy()), BLOCK.faces)
    write("turned.obj", obj(turned))
    write("fine.stl", trimesh.creation.cylinder(0.1, 0.2, sections=1000).export(file_type="stl"))
    write("flat.obj", "v -1 -1 -0.1\nv 1 -1 -0.1\nv 1 1 -0.1\nv -1 1 -0.1\nf 1 2 3 4")
    write("line.obj", "v 0 0 -0.1\nv 0 0 0\nv 0 0 0.1\nf 1 2 3")
    block = element(mesh("block.stl"))
    legs = [element(mesh("block.stl", (0.1, 0.1, 1)), (x, y, 0)) for x in (-0.1, 0.1) for y in (-0.1, 0.1)]
    ball = '<sphere radius="0.1"/>'
    high_balls = [element(ball, (0, 0, 0.1 * number)) for number in range(1, 20)]
    hinge = shop.joint("hinge", "body", "child", xyz=(0, 0, -0.2))
    return {
        "turned": ([link(element(mesh("turned.obj"), rpy=TURN), rpy=(1, 2, 3))], 0.1),
        "off-centre": ([link(element(mesh("block.stl"), (0.03, -0.02, -0.2)), xyz=(0.05, 0.01, 0))], 0.3),
        "mirrored": ([link(element(mesh("block.stl", (2, -0.7, 3))))], 0.3),
        "tiny": ([link(element(mesh("block.stl", [1e-3] * 3)), size=1e-3)], 1e-4),
        "large": ([link(element(mesh("block.stl", [100] * 3)), size=100)], 10),
        "on a child": ([link(), link(block, name="child"), hinge], 0.3),
        "several": ([link(*legs)], 0.1),
        "with a primitive": ([link(*legs[:2], element(ball, (0.1, 0, 0)))], 0.1),
        "many primitives": ([link(*high_balls, element('<box size="0.2 0.2 0.2"/>'))], 0.1),
        "fine": ([link(element(mesh("fine.stl")))], 0.1),
        "flat": ([link(element(mesh("flat.obj")))], 0.1),
        "a line": ([link(element(mesh("line.obj")))], 0.1),
    }


@pytest.mark.parametrize("step", [1e-3, 1e-5])
def test_a_resting_mesh_stays_where_it_is(step, shop, resting):
    for case, (parts, height) in resting.items():
        run = lw.simulate(shop.load(parts, {"duration": 100 * step, "engine.time_step": step}))
        # Single precision in the files is 4e-8 of the size. On a round rim, the contacts move about at first.
        tolerance = 3e-6 if case == "fine" else 1e-7 * height
        assert np.abs(run.xyz - (0, 0, height)).max() < tolerance, case
        assert [event.kind for event in run.events] == ["collision"], case


def test_any_hull_rests_exactly_on_its_face_and_is_true_to_1e_4_of_its_size_elsewhere(shop, link):
    """PyBullet rounds a hull to a grid. Left to itself it shrinks it, also along the grid's axes."""
    random = np.random.default_rng(0)
    for _ in range(8):
        points = random.uniform(-1, 1, (40, 3)) * random.uniform(5, 10, 3)
        points[:4] = np.array([(9, 8, -11), (-7, 9, -11), (-9, -6, -11), (8, -9, -11)]) * random.uniform(1, 1.1)
        rpy = random.uniform(-1, 1, 3)
        points = Rotation.from_euler("xyz", rpy).inv().apply(points)
        write("rock.obj", obj(trimesh.convex.convex_hull(points)))
        scenario = shop.load([link(element(mesh("rock.obj")), size=50)], {"start.rpy": rpy.tolist(), "duration": 0.02})
        run = lw.simulate(scenario)
        assert np.abs(run.xyz - run.xyz[0]).max() < 1e-9

        search = backend_of(scenario).shape_search(scenario)
        tolerances = [1e-9] + [1e-4 * np.ptp(points, axis=0).max()] * 5
        rotations = [np.eye(3), *Rotation.from_euler("xyz", random.uniform(-3, 3, (5, 3))).as_matrix()]
        for rotation, tolerance in zip(rotations, tolerances, strict=True):
            state = replace(scenario.start, root=replace(scenario.start.root, xyz=np.r_[0, 0, 30.0], rotation=rotation))
            found = search.closest_points(state, 50, np.zeros((1, 1), bool), np.ones(1, bool))
            assert found.distances == pytest.approx([30 + (points @ rotation[2]).min()], abs=tolerance, rel=0)
        search.close()


@pytest.mark.parametrize("shape", [mesh("wheel.stl"), '<cylinder radius="0.02" length="0.01"/>'])
def test_a_wheel_of_20_mm_rolls_on_20_mm(shape, shop):
    write("wheel.stl", trimesh.creation.cylinder(0.02, 0.01, sections=360).export(file_type="stl"))
    wheel = shop.link("wheel", 0.1, (1e-5, 2e-5, 1e-5)).replace("</link>", element(shape, rpy=(np.pi / 2, 0, 0)))
    parts = ['<link name="root"/>', wheel + "</link>", shop.joint("weld", "root", "wheel", "fixed")]
    run = lw.simulate(shop.load(parts, {"duration": 0.1, "engine.time_step": 1e-4, "start.velocity": [0.1, 0, 0]}))
    late = run.time > 0.05  # it has stopped skidding
    assert run.velocity[late, 0].mean() / run.angular_velocity[late, 1].mean() == pytest.approx(0.02, rel=1e-3)
    assert_allclose(run.xyz[:, 2], 0.02, atol=1e-5)


def with_capsules(scenario):
    """Return a scenario in which every cylinder is a capsule."""

    def change(shapes):
        return tuple(replace(shape, kind="capsule") if shape.kind == "cylinder" else shape for shape in shapes)

    links = [
        replace(link, collisions=change(link.collisions), visuals=change(link.visuals)) for link in scenario.robot.links
    ]
    robot = replace(scenario.robot, links=tuple(links))
    return replace(scenario, robot=robot, engine_robot=robot)


@pytest.mark.parametrize(
    ("kind", "depth"),
    [("box", 0.03 * 0.5**0.5), ("cylinder", 0.03 * 0.5**0.5), ("capsule", 0.01 + 0.02 * 0.5**0.5)],
)
def test_a_tilted_primitive_lands_on_its_true_edge(kind, depth, shop, link):
    """A margin would round the cylinder's rim, and let it sink by 0.4 mm."""
    shape = '<box size="0.02 0.02 0.04"/>' if kind == "box" else '<cylinder radius="0.01" length="0.04"/>'
    slide = shop.joint("slide", "base", "body", "prismatic", extra='<limit lower="-1" upper="1"/>')
    parts = ['<link name="base"/>', link(element(shape, rpy=(np.pi / 4, 0, 0))), slide]
    scenario = shop.load(parts, {"world.base": "fixed", "start.xyz": [0, 0, 0.025], "duration": 0.2})
    run = lw.simulate(with_capsules(scenario) if kind == "capsule" else scenario)
    assert 0.025 + run.positions[-1, 0] == pytest.approx(depth, abs=1e-8)
    (shape,) = run.robot.links[1].collisions
    assert lowest_height(shape, run.frames()[1])[[0, -1]] == pytest.approx([0.025 - depth, 0], abs=1e-8)


def test_closest_points_see_each_piece_at_its_true_size(shop, link):
    """A ball hangs in the gap between the two blocks of one file, nearer to the second."""
    write("jaws.obj", obj(moved(BLOCK, -0.3, 0, 0), moved(BLOCK, 0.3, 0, 0)))
    jaws = link(element(mesh("jaws.obj")), name="jaws", xyz=(0.1, 0.2, 0.3), rpy=TURN)
    parts = [link(element('<sphere radius="0.05"/>')), jaws, shop.joint("hinge", "body", "jaws", xyz=(-0.1, 0, 0.05))]
    scenario = shop.load(parts, {"start.xyz": [0, 0, 1], "world.ground": False})
    search = backend_of(scenario).shape_search(scenario)
    found = search.closest_points(scenario.start, 0.1, np.triu(np.ones((2, 2), bool), 1), np.zeros(2, bool))
    search.close()
    assert found.links.tolist() == [[0, 1]]
    assert_allclose(found.distances, [0.05], atol=1e-9)
    assert_allclose(found.points, [[(0.05, 0, 1), (0.1, 0, 1)]], atol=1e-6)
    assert_allclose(found.normals, [(-1, 0, 0)], atol=1e-6)


def test_missing_collision_meshes_matter_only_with_a_ground_and_are_all_listed(shop, link):
    parts = [link(element(mesh("first.stl")), element(mesh("second.stl")))]
    in_space = shop.load(parts, {"world.ground": False, "duration": 0.1})
    for solve in (lw.simulate, lw.predict):
        assert solve(in_space).velocity[-1, 2] == pytest.approx(-0.981)
    both = r"cannot find '.*first\.stl', '.*second\.stl'"
    with pytest.raises(lw.InputError, match=both):
        shop.load(parts)
    with pytest.raises(lw.InputError, match=both):
        backend_of(in_space).shape_search(in_space)
    on_a_caster = shop.load([*parts, shop.tag("caster", "body")], {"duration": 0.01})
    with pytest.raises(lw.InputError, match=both):
        lw.simulate(on_a_caster)
    (remark,) = lw.predict(on_a_caster).events
    assert "whether link 'body' meets the ground" in str(remark)


@pytest.mark.parametrize("shape", ['<sphere radius="0"/>', '<cylinder radius="0" length="0"/>'])
def test_a_shape_of_no_size_is_a_point_of_contact(shop, link, shape):
    run = lw.simulate(shop.load([link(element(shape))], {"duration": 0.05}))
    assert np.abs(run.xyz[:, 2]).max() < 1e-6


def test_a_hull_with_too_many_corners_is_refused(shop, link):
    angles = np.linspace(0, 2 * np.pi, 100_002, endpoint=False)
    rim = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])
    write("disc.obj", obj(trimesh.Trimesh(rim, np.arange(len(rim)).reshape(-1, 3), process=False)))
    with pytest.raises(lw.InputError, match=r"link 'body'.*disc\.obj' has 100,002 corners.*coarser"):
        lw.simulate(shop.load([link(element(mesh("disc.obj")))]))


def test_notes_name_concave_and_missing_meshes(shop, link):
    apart = [moved(BLOCK, -0.3, 0, 0), moved(BLOCK, 0.3, 0, 0)]
    write("gap.stl", trimesh.util.concatenate(apart).export(file_type="stl"))
    write("pieces.obj", obj(*apart))
    write("empty.stl", "")
    parts = [link(element(mesh("block.stl")), element(mesh("pieces.obj")), element(mesh("empty.stl")))]
    for name in ("left", "right"):
        shapes = element(mesh("gap.stl")), element(mesh("absent.dae"), tag="visual")
        parts += [link(*shapes, name=name), shop.joint(f"to {name}", "body", name)]
    robot = shop.load(parts, {"world.ground": False}).robot
    concave, missing = mesh_notes(robot, collides=True)
    assert "links 'left' (50%), 'right' (50%);" in concave
    assert "links 'left', 'right'" in missing and "absent.dae" in missing
    assert mesh_notes(robot, collides=False) == (missing,)


@pytest.mark.parametrize("name", ["absent.stl", "empty.stl"])
def test_a_lost_visual_mesh_is_drawn_as_the_collision_shapes(name, shop, link):
    write("empty.stl", "")
    parts = [link(element(mesh(name), tag="visual"), element(mesh(write("blue.dae", collada()))))]
    scenario = shop.load(parts, {"duration": 0.002})
    assert visuals(scenario.robot) == [scenario.robot.links[0].collisions]
    assert name in drawing_note(scenario.robot)
    assert share_of(picture(scenario), 2) > 0.2


def test_textures_and_materials_are_drawn(shop, link):
    Path("textures").mkdir()
    Image.new("RGB", (4, 4), (0, 255, 0)).save("textures/green.png")
    write("meshes/looks.mtl", "newmtl leaf\nKd 1 1 1\nmap_Kd ../textures/green.png\nnewmtl red\nKd 1 0 0\n")
    textured = "".join(f"v {words(vertex)}\n" for vertex in BLOCK.vertices) + "vt 0.5 0.5\nusemtl leaf\n"
    textured += "".join("f {}/1 {}/1 {}/1\n".format(*face) for face in BLOCK.faces + 1)
    write("meshes/two.obj", "mtllib looks.mtl\n" + textured + obj(moved(BLOCK, 0.2, 0, 0), header="usemtl red"))
    parts = [link(element(mesh("meshes/two.obj", (-1, 1, 1)), tag="visual"))]
    image = picture(shop.load(parts, {"duration": 0.002, "world.ground": False}))
    assert share_of(image, 0) > 0.05 and share_of(image, 1) > 0.05


def test_a_mesh_is_framed_and_drawn_like_the_box_that_it_is(shop, link):
    """Mirroring must not turn it inside out, which would show its far side."""
    as_mesh = element(mesh("block.stl", (10, -20, 30)), rpy=TURN, tag="visual", extra=RED)
    centre = Rotation.from_euler("xyz", TURN).apply((0, 0, -1.5))
    as_box = element('<box size="2 4 3"/>', centre, TURN, tag="visual", extra=RED)
    first, second = (
        shop.load([link(shape)], {"duration": 0.002, "world.ground": False}) for shape in (as_mesh, as_box)
    )
    assert Framing(first, lw.simulate(first).posture).radius == pytest.approx(np.linalg.norm((1, 2, 1.5)))
    assert np.mean((picture(first)[..., 1] < 100) != (picture(second)[..., 1] < 100)) < 0.005
    assert np.abs(picture(first) - picture(second)).mean() < 2


def test_a_capsule_is_framed_and_drawn_like_a_mesh_of_one(shop, link):
    write("capsule.stl", trimesh.creation.capsule(0.2, 0.1).export(file_type="stl"))
    settings = {"duration": 0.002, "world.ground": False}
    as_mesh, as_cylinder = (
        shop.load([link(element(shape, rpy=(0, 1.5, 0), tag="visual", extra=RED))], settings)
        for shape in (mesh("capsule.stl"), '<cylinder radius="0.1" length="0.2"/>')
    )
    expected = picture(as_mesh)[..., 1] < 100
    assert np.mean((picture(with_capsules(as_cylinder))[..., 1] < 100) != expected) < 0.02
    assert np.mean((picture(as_cylinder)[..., 1] < 100) != expected) > 0.05
