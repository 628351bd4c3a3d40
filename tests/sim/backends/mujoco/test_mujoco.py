"""What is particular to MuJoCo: its native and corrected steps, its limbs, and what it refuses.

The closed forms of `tests/sim`, `tests/world` and `tests/elements` run in it too, among the slow tests.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import pytest
import trimesh
from mujoco.rollout import Rollout
from other_robots import EXAMPLE_ROBOTS
from solids import HEADINGS, G, along, kinds, relative_error, solid

import linkwright as lw
from linkwright.sim.backends.mujoco.backend import MuJoCoBackend
from linkwright.sim.backends.mujoco.limbs import limbs
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.record import ARRAYS

MUJOCO = {"engine.backend": "mujoco"}
LEGS = ("FR", "FL", "RR", "RL")


def a1(keys):
    bent = {f"{leg}_{part}_joint": angle for leg in LEGS for part, angle in (("thigh", 0.8), ("calf", -1.6))}
    scenario = lw.load(EXAMPLE_ROBOTS / "a1_description/urdf/a1.urdf", {"start.joints": bent} | MUJOCO)
    servo = {"kind": "step", "target": scenario.start.positions, "drive": "pid", "kp": 80, "kd": 1}
    return lw.load(scenario, {"controller": servo} | keys)


def kicked_cart(shop):
    """It grips, skids while its arm's drive saturates or its flap hits a stop, and grips again."""
    parts = [
        shop.link("cart", 2),
        shop.link("arm", 1, xyz=(0.3, 0, 0)),
        shop.link("flap", 0.1, (1e-3,) * 3, (0.1, 0, 0)),
    ]
    parts += [shop.tag("wheel", "cart", (x, 0, 0), track=0.6, friction=0.15) for x in (0.5, -0.5)]
    parts += [
        shop.joint("swing", "cart", "arm", extra='<limit effort="2.2"/>'),
        shop.joint("flap", "arm", "flap", "revolute", (0.3, 0, 0), extra='<limit lower="-0.2" upper="0.2"/>'),
    ]
    gait = {"kind": "sine", "joints": ["swing"], "amplitude": [0.4], "omega": 6}
    return shop.load(parts, MUJOCO | {"controller": gait, "duration": 0.8, "engine.time_step": 2e-3})


@pytest.fixture
def calls(monkeypatch):
    """Counts single native steps, corrected steps and native batches, by the function of MuJoCo's that takes them."""
    counts = {"mj_step": 0, "mj_Euler": 0, "rollout": 0}

    def counting(name, function):
        def call(*arguments, **keywords):
            counts[name] += 1
            return function(*arguments, **keywords)

        return call

    for name in counts:
        owner = Rollout if name == "rollout" else mujoco
        monkeypatch.setattr(owner, name, counting(name, getattr(owner, name)))
    return counts


def test_a_gait_that_grips_is_stepped_in_native_code(calls):
    run = lw.simulate(lw.load("two-link-snake", MUJOCO | {"duration": 1.5}))
    assert len(run.time) == 1501 and sum(calls.values()) <= 5
    assert relative_error(run.displacement, lw.predict(run.scenario).displacement) < 3e-3  # first order in the step


def test_steps_give_the_same_bits_alone_as_in_batches(shop, calls):
    scenario = kicked_cart(shop)
    whole = lw.simulate(scenario)
    assert {"slip", "saturation", "limit"} <= kinds(whole)
    assert calls["mj_Euler"] > 100 and calls["rollout"] > 2, "it should alternate between the two kinds of step"
    with lw.Simulator(scenario) as simulator:
        while not simulator.finished:
            simulator.step()
        single = simulator.trajectory()
    assert single.events == whole.events
    assert all(np.array_equal(getattr(single, name), getattr(whole, name)) for name in ARRAYS)
    assert all(np.array_equal(single.channels[name], values) for name, values in whole.channels.items())


def test_both_engines_slip_saturate_and_stop_alike(shop):
    scenario = kicked_cart(shop)
    ours, theirs = lw.simulate(scenario), lw.simulate(lw.load(scenario, {"engine.backend": "pybullet"}))
    assert {(event.kind, event.name) for event in ours.events} == {(event.kind, event.name) for event in theirs.events}
    assert np.abs(ours.planar - theirs.planar).max() < 0.01 * np.abs(theirs.planar).max()
    assert np.abs(ours.efforts).max() == 2.2


def test_threads_do_not_disturb_each_other_or_mujocos_warnings(shop):
    scenario = lw.load(kicked_cart(shop), {"duration": 0.3})
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lw.simulate, [scenario] * 3)
    assert all(np.array_equal(first.xyz, other.xyz) for other in others)
    assert mujoco.get_mju_user_warning() is None


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_skidding_box_stays_on_the_ground(shop, heading):
    """MuJoCo's own cone would throw it 3 cm up."""
    run = lw.simulate(solid(shop, "box", MUJOCO | {"start.velocity": 2 * along(heading), "duration": 0.42}))
    assert np.abs(run.xyz[:, 2] - 0.05).max() < 1e-9
    assert relative_error(run.displacement, 2**2 / (2 * 0.5 * G) * along(heading)) < 3e-3


def test_sliding_feet_share_the_load_evenly_whatever_their_slip(shop):
    """The cone would put it all on the outer ones, which slide faster."""
    places = [
        (radius * np.cos(angle), radius * np.sin(angle), 0) for radius in (0.2, 1) for angle in (0, 2.0944, 4.1888)
    ]
    feet = [shop.tag("foot", "disc", xyz, forward=0.5, backward=0.5, sideways=0.5) for xyz in places]
    keys = {"start.angular_velocity": [0, 0, 9], "duration": 0.1}
    run = lw.simulate(shop.load([shop.link("disc", 1, (0.3, 0.3, 0.5)), *feet], MUJOCO | keys))
    assert run.channels["foot_force"][50, :, 2] == pytest.approx(G / 6, rel=1e-3)
    assert run.angular_velocity[-1, 2] == pytest.approx(9 - 0.1 * 0.5 * G * 0.6 / 0.5, rel=1e-4)


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_a_soft_link_sinks_by_its_stiffness_and_spins_down_by_its_friction(shop, scale):
    mass, stiffness = 2 * scale**3, 1e4 * scale**2
    contact = f'<stiffness value="{stiffness}"/><damping value="{200 * scale**2.5}"/>'
    contact += f'<spinning_friction value="{0.01 * scale}"/>'
    time = 0.3 * scale**0.5
    keys = {"start.angular_velocity": [0, 0, 20 / scale**0.5], "duration": time, "engine.time_step": time / 300}
    run = lw.simulate(solid(shop, "sphere", MUJOCO | keys, size=scale, mass=mass, contact=contact))
    assert 0.1 * scale - run.xyz[-1, 2] == pytest.approx(mass * G / stiffness, rel=1e-3)
    lost = 0.01 * scale * G * time / (0.4 * (0.1 * scale) ** 2)
    assert run.angular_velocity[0, 2] - run.angular_velocity[-1, 2] == pytest.approx(lost, rel=1e-3)


def test_native_contacts_name_their_links_among_supports_and_shapes(shop, calls):
    """MuJoCo's sensor lists contacts without names, in an order that is not documented."""
    corners = {"a": (1, 0, 0), "b": (-0.5, 1, 0), "c": (-0.2, -2, 0)}
    parts = [shop.link("top", 3), shop.tag("caster", "b", radius=0.1)]
    for name, xyz in corners.items():
        parts += [shop.link(name, 1e-9, shape='<sphere radius="0.1"/>' * (name != "b"))]
        parts += [shop.joint(name, "top", name, "fixed", xyz)]
    run = lw.simulate(shop.load(parts, MUJOCO | {"duration": 0.05}))
    loads = np.linalg.solve([[1, 1, 1], *np.transpose([*corners.values()])[:2]], [3 * G, 0, 0])
    assert [run.contact_force(name)[-1, 2] for name in corners] == pytest.approx(loads, rel=1e-6)
    assert calls["mj_Euler"] <= 2


def test_only_light_links_that_joints_let_give_way_are_limbs():
    standing = a1({})
    assert {f"{leg}_foot" for leg in LEGS} <= limbs(standing) and "trunk" not in limbs(standing)
    assert not limbs(a1({"controller": {"kind": "step", "target": standing.start.positions}, "start.joints": None}))
    assert not limbs(a1({"world.objects": [{"name": "far", "sphere": 1, "xyz": [9, 9]}]}))


@pytest.mark.parametrize(("speed", "remarks"), [(0.0, 0), (2.0, 1)])
def test_a_quadruped_stands_or_skids_natively_and_a_skid_gets_a_remark(calls, speed, remarks):
    scenario = a1({"start.velocity": speed * along(0.7), "world.friction": 0.4, "duration": 0.3})
    run, exact = lw.simulate(scenario), lw.simulate(lw.load(scenario, {"engine.backend": "pybullet"}))
    assert calls["mj_Euler"] <= 2
    assert np.linalg.norm(run.displacement - exact.displacement) < 1e-3 + 0.03 * np.linalg.norm(exact.displacement)
    assert sum("limbs skidded" in str(event) for event in run.events) == remarks


def test_a_small_part_of_a_robot_with_limbs_is_named_when_it_touches(shop):
    ball = '<sphere radius="0.1"/>'
    parts = [
        shop.link("body", 5),
        shop.link("camera", 1e-3, (1e-6,) * 3, shape=ball),
        '<link name="hip"/>',
    ]
    parts += [shop.link("foot", 0.01, (1e-5,) * 3, shape=ball), shop.joint("mount", "body", "camera", "fixed")]
    parts += [
        shop.joint("j", "body", "hip", xyz=(0.5, 0, 0), axis=(0, 1, 0)),
        shop.joint("k", "hip", "foot", "fixed", (0.5, 0, 0)),
    ]
    scenario = shop.load(parts, MUJOCO | {"duration": 0.05})
    run = lw.simulate(scenario)
    assert limbs(scenario) == {"foot"}
    assert [run.contact_force(name)[-1, 2] for name in ("camera", "foot")] == pytest.approx(
        [5.001 * G, 0.01 * G], rel=1e-2
    )


def test_a_fast_body_does_not_pass_through_the_terrain(shop):
    terrain = {"kind": "heightmap", "size": [4, 4], "heights": [[1, 1], [1, 1]]}
    keys = {"world.terrain": terrain, "start.xyz": [0.5, 0, 1.9], "start.velocity": [0, 0, -300], "duration": 0.02}
    assert lw.simulate(solid(shop, "sphere", MUJOCO | keys)).xyz[:, 2].min() == pytest.approx(1.1, abs=1e-5)


@pytest.mark.parametrize("kind", ["box", "cylinder", "mesh"])
@pytest.mark.parametrize(("step_up", "passes"), [(0, True), (0.06, False)])
def test_a_seam_between_flush_boxes_is_no_wall_but_a_step_is(shop, kind, step_up, passes):
    slabs = [
        {"name": name, "box": [2, 2, 0.2], "xyz": x * along(0.7) + [0, 0, z], "rpy": [0, 0, 0.7]}
        for name, x, z in (("near", -0.8, 0.1), ("far", 1.2, 0.1 + step_up))
    ]
    keys = {"world.objects": slabs, "start.xyz": [0, 0, 0.25], "start.rpy": [0, 0, 0.7], "duration": 0.15}
    run = lw.simulate(solid(shop, kind, MUJOCO | keys | {"start.velocity": 2 * along(0.7)}))
    assert (relative_error(run.velocity[-1], (2 - 0.5 * G * 0.15) * along(0.7)) < 1e-3) == passes
    assert (run.displacement @ along(0.7) > 0.2) == passes


def test_a_crowned_wheel_leans_alike_on_the_plane_and_among_objects(shop):
    wheel = [
        shop.link("wheel", 1, (0.003, 0.005, 0.003)),
        shop.tag("rolling", "wheel", radius=0.1, crown=0.03, axis=(0, 1, 0)),
    ]
    keys = {"start.rpy": [0.5, 0, 0], "start.velocity": [2, 0, 0], "duration": 0.2}
    scenario = shop.load(wheel, MUJOCO | keys)
    among_objects = lw.simulate(lw.load(scenario, {"world.objects": [{"name": "far", "sphere": 1, "xyz": [9, 9]}]}))
    assert among_objects.xyz[-1] == pytest.approx(lw.simulate(scenario).xyz[-1], abs=1e-6)


def test_a_slow_approach_bounces_without_gravity(shop):
    keys = {"world.restitution": 0.8, "world.gravity": [0, 0, 0], "start.velocity": [0, 0, -0.03], "duration": 0.02}
    run = lw.simulate(solid(shop, "sphere", MUJOCO | keys | {"start.xyz": [0, 0, 0.1003]}))
    assert run.velocity[-1, 2] == pytest.approx(0.024, rel=1e-4)


def test_a_drive_without_a_limit_that_crushes_a_contact_is_an_event(shop):
    parts = ['<link name="base"/>', shop.link("ram", shape='<sphere radius="0.1"/>')]
    parts.append(shop.joint("j", "base", "ram", "prismatic", (0, 0, 0.11), extra='<limit lower="-1" upper="1"/>'))
    keys = {"world.base": "fixed", "controller": {"kind": "sine", "amplitude": [-0.5]}, "duration": 0.05}
    assert "unresolved" in kinds(lw.simulate(shop.load(parts, MUJOCO | keys)))
    limited = lw.simulate(shop.load(parts, MUJOCO | keys | {"joints.j.effort": 500}))
    assert kinds(limited) == {"collision", "saturation"} and limited.positions[-1, 0] == pytest.approx(-0.01, abs=1e-6)


def test_a_ray_does_not_see_the_object_that_it_starts_in(shop):
    objects = [{"name": "mist", "sphere": 0.5, "xyz": [0, 0, 0]}, {"name": "wall", "box": [1, 1, 1], "xyz": [3, 0, 0]}]
    scenario = shop.rotor(MUJOCO | {"world.objects": objects})
    backend = MuJoCoBackend(scenario, [], EventLog())
    assert backend.cast_rays(np.zeros((2, 3)), np.array([[10.0, 0, 0], [0, 10, 0]])) == pytest.approx([0.25, 1])


def test_a_sheet_with_a_hole_is_refused_and_a_whole_one_carries_a_ball(shop):
    square = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]
    trimesh.Trimesh(square, [(0, 1, 2), (0, 2, 3)]).export(shop.folder / "whole.stl")
    trimesh.Trimesh([*square, (0, 0, 0)], [(0, 1, 4), (1, 2, 4), (2, 3, 4)]).export(shop.folder / "notched.stl")

    def on(name):
        sheet = {"name": "sheet", "mesh": str(shop.folder / name), "xyz": [0, 0, 1]}
        return solid(shop, "sphere", MUJOCO | {"world.objects": [sheet], "start.xyz": [0, 0, 1.11], "duration": 0.1})

    assert lw.simulate(on("whole.stl")).xyz[-1, 2] == pytest.approx(1.1, abs=2e-4)
    with pytest.raises(lw.InputError, match="concave or open mesh"):
        lw.simulate(on("notched.stl"))


def test_what_it_cannot_model_is_refused_by_name(shop):
    with pytest.raises(lw.InputError, match=r"MuJoCo does not model <contact><rolling_friction> of link 'body'"):
        lw.simulate(solid(shop, "sphere", MUJOCO, contact='<rolling_friction value="0.01"/>'))
    trimesh.creation.annulus(0.5, 1, 0.2).export(shop.folder / "ring.stl")
    ring = {"name": "ring", "mesh": str(shop.folder / "ring.stl")}
    with pytest.raises(lw.InputError, match=r"concave or open mesh of the fixed object 'ring'.*engine\.backend"):
        lw.simulate(solid(shop, "sphere", MUJOCO | {"world.objects": [ring]}))
    trimesh.creation.icosphere(6).export(shop.folder / "fine.stl")
    with pytest.raises(lw.InputError, match=r"'body'.*fine\.stl' has 40,962 corners, past MuJoCo's limit"):
        lw.simulate(shop.load([shop.link("body", shape='<mesh filename="fine.stl"/>')], MUJOCO))
    with pytest.raises(lw.InputError, match=r"engine\.backend.*'pybullet' or 'mujoco'"):
        lw.load("pendulum", {"engine.backend": "bullet"})


@pytest.mark.parametrize("torque", [1e9, 1e12])
def test_a_divergence_prints_nothing_and_leaves_no_log_file(shop, torque, capfd, monkeypatch):
    monkeypatch.chdir(shop.folder)
    drive = {"kind": "step", "target": [torque], "drive": "torque"}
    with pytest.raises(lw.SimulationError, match=r"diverged at t = 0\.001 s in joint 'j'"):
        lw.simulate(shop.rotor(MUJOCO | {"controller": drive}))
    assert capfd.readouterr() == ("", "") and not list(shop.folder.glob("*.TXT"))


def test_names_that_mujoco_keeps_or_that_we_add_are_free_for_links(shop):
    parts = [shop.link("world", shape='<box size="1 1 1"/>'), shop.link("ground/0"), shop.link("world_")]
    parts += [shop.joint("j", "world", "ground/0"), shop.joint("world", "world", "world_")]
    run = lw.simulate(shop.load(parts, MUJOCO | {"duration": 0.01, "world.base": "free"}))
    assert run.contact_force("world")[-1, 2] == pytest.approx(3 * G)


@pytest.mark.slow
def test_mujoco_is_imported_only_when_it_is_asked_for():
    script = "import sys, linkwright as lw; lw.check(lw.load('pendulum')); assert 'mujoco' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
