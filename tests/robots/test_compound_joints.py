"""Planar and floating joints move as free bodies do."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import linkwright as lw

GRAVITY = np.array([0.3, -0.5, -2.0])
RPY = [0.4, -0.3, 1.1]
ORIGIN = f'<origin xyz="1 2 3" rpy="{" ".join(map(str, RPY))}"/>'
COM = np.array([0.1, -0.2, 0.05])


def body_on(shop, kind, inside="", keys=None):
    joint = f'<joint name="j" type="{kind}"><parent link="world"/><child link="body"/>{ORIGIN}{inside}</joint>'
    body = shop.link("body", 2.0, (0.1, 0.15, 0.2), COM, (0.3, -0.5, 0.9))
    return shop.load(['<link name="world"/>', body, joint], {"world.gravity": GRAVITY, "duration": 0.5} | (keys or {}))


@pytest.mark.parametrize(
    ("axis", "names"), [((0, 0, 1), "xy"), ((0, -1, 0), "xz"), ((1, 0, 0), "yz"), ((1, 2, 3), "xy")]
)
def test_a_body_on_a_planar_joint_falls_in_its_plane_and_keeps_spinning(shop, axis, names):
    scenario = body_on(shop, "planar", '<axis xyz="{} {} {}"/>'.format(*axis), {"start.joint_speeds.j_angle": 2})
    assert scenario.robot.joint_names == (f"j_{names[0]}", f"j_{names[1]}", "j_angle")
    frame = Rotation.from_euler("xyz", RPY)
    normal = frame.apply(axis) / np.linalg.norm(axis)
    in_plane = GRAVITY - normal * (GRAVITY @ normal)
    expected = (1, 2, 3) + frame.apply(COM) + np.cross(2 * normal, frame.apply(COM)) * 0.5 + in_plane * 0.5**2 / 2
    for solve, tolerance in ((lw.predict, 1e-8), (lw.simulate, 2e-3)):
        run = solve(scenario)
        assert run.centre_of_mass[-1] == pytest.approx(expected, abs=tolerance)
        assert run.joint("j_angle")[-1] == pytest.approx(1, abs=tolerance)


def test_a_planar_joint_without_an_axis_is_noted_and_its_motions_take_keys(shop):
    scenario = body_on(shop, "planar", '<dynamics damping="1"/>', {"joints.j_x.damping": 3})
    assert [joint.damping for joint in scenario.robot.joints] == [3, 0, 0]
    assert "ignored joint 'j' <dynamics>" in scenario.notes[0] and "took z for the normal" in scenario.notes[1]


def test_a_floating_joint_is_a_free_base_or_six_joints_and_moves_alike(shop, tmp_path):
    spin = Rotation.from_euler("xyz", RPY).apply([1.0, 0.5, 2.0])
    keys = {"world.ground": False, "start.xyz": [1, 2, 3], "start.rpy": RPY, "start.angular_velocity": spin}
    free = body_on(shop, "floating", keys=keys)
    assert (free.robot.link_names, free.free_base) == (("body",), True)
    assert "start.xyz = [1.0, 2.0, 3.0] and start.rpy = [0.4, -0.3, 1.1]" in free.notes[0]
    speeds = {"j_roll": 1.0, "j_pitch": 0.5, "j_yaw": 2.0}
    chain = body_on(shop, "floating", keys={"world.base": "fixed", "world.ground": False, "start.joint_speeds": speeds})
    assert len(chain.robot.joint_names) == 6
    expected = lw.predict(free).frames()[-1]
    for solve, tolerance in ((lw.predict, 1e-8), (lw.simulate, 3e-3)):
        run = solve(chain)
        assert run.frames()[-1].xyz[-1] == pytest.approx(expected.xyz[-1], abs=tolerance)
        assert run.frames()[-1].rotation[-1] == pytest.approx(expected.rotation[-1], abs=tolerance)
    run.save(tmp_path / "run.npz")
    assert lw.load_run(tmp_path / "run.npz").joints == run.joints


def test_six_joints_give_an_event_before_their_angles_are_singular(shop):
    scenario = body_on(shop, "floating", keys={"world.base": "fixed", "start.joint_speeds.j_pitch": 3.2})
    for solve in (lw.simulate, lw.predict):
        assert ("limit", "j_pitch") in [(event.kind, event.name) for event in solve(scenario).events]
