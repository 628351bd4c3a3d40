"""Loops that are written for other tools are named, and `close_loops` closes them in spite of rounded numbers."""

import re
from pathlib import Path

import numpy as np
import pytest
from input_samples import edited, write

import linkwright as lw

ROOF = Path(__file__).parent / "as_found/foreign-loop.urdf"
FIXED = {"world.base": "fixed", "world.ground": False, "duration": 0.2}


def test_an_open_loop_is_noted_with_two_remedies_that_hold_the_roof_up(tmp_path):
    left_open = lw.load(ROOF, FIXED)
    (note,) = left_open.notes
    assert "close_loops = true" in note and np.abs(lw.simulate(left_open).positions[-1]).min() > 0.5
    (tag,) = re.findall("<linkwright>.*</linkwright>", note)
    with_tag = lw.load(write(tmp_path / "roof.urdf", edited(ROOF.read_text(), "</robot>", tag + "</robot>")), FIXED)
    assert with_tag.notes == () and len(lw.load(with_tag, {"close_loops": True}).robot.tags) == 1
    for closed in (with_tag, lw.load(left_open, {"close_loops": True})):
        assert np.abs(lw.simulate(closed).positions).max() < 1e-9


DRAKE = {
    "hinge": '<loop_joint name="apex" type="continuous"><axis xyz="0 1 0"/>'
    '<link1 link="left" xyz="0.1 0 0"/><link2 link="right" xyz="0.1 0 0" rpy="0 1 0"/></loop_joint>',
    "ball joint": '<drake:ball_constraint><drake:ball_constraint_body_A name="left"/>'
    '<drake:ball_constraint_p_AP value="0.1 0 0"/><drake:ball_constraint_body_B name="right"/>'
    '<drake:ball_constraint_p_BQ value="0.1 0 0"/></drake:ball_constraint>',
}


@pytest.mark.parametrize("kind", DRAKE)
def test_drakes_loops(kind, tmp_path):
    path = write(tmp_path / "roof.urdf", ROOF.read_text().replace("closing_", "").replace("</r", DRAKE[kind] + "</r"))
    assert "falls apart" in lw.load(path, FIXED).notes[0]
    closed = lw.load(path, FIXED | {"close_loops": True})
    assert f"as a {kind}" in closed.notes[0] and np.abs(lw.simulate(closed).positions).max() < 1e-9


def parallelogram(shop, right_angle, scale, keys):
    """Two cranks of 0.2 m under a bar of 0.3 m, as a CAD program exports them: each hinge about its own z."""

    def joint(name, parent, child, kind, xyz, roll=0):
        origin = '<origin xyz="{} {} {}" rpy="{} 0 0"/>'.format(*np.multiply(xyz, scale), roll)
        ends = f'<parent link="{parent}"/><child link="{child}"/>'
        return f'<joint name="{name}" type="{kind}">{ends}{origin}<axis xyz="0 0 1"/></joint>'

    frames = ["world", "closing_pin_1", "closing_pin_2", "closing_pin_1_z", "closing_pin_2_z"]
    parts = [f'<link name="{name}"/>' for name in frames]
    parts += [shop.link(name, 1, [0.01 * scale**2] * 3) for name in ("left", "right", "bar")]
    parts += [
        joint("a", "world", "left", "continuous", (0, 0, 0), right_angle),
        joint("b", "left", "bar", "continuous", (0, -0.2, 0)),
        joint("c", "world", "right", "continuous", (0.3, 0, 0), -right_angle),
        joint("1", "bar", "closing_pin_1", "fixed", (0.3, 0, 0)),
        joint("2", "right", "closing_pin_2", "fixed", (0, 0.2, 0), 2 * right_angle),
        joint("3", "closing_pin_1", "closing_pin_1_z", "fixed", (0, 0, 0.1)),
        joint("4", "closing_pin_2", "closing_pin_2_z", "fixed", (0, 0, 0.1)),
    ]
    tags = keys.pop("tags", "")
    return shop.load([*parts, tags], FIXED | keys)


@pytest.mark.parametrize(("right_angle", "scale"), [(np.pi / 2, 1), (1.5708, 1), (1.571, 0.01)])
def test_rounded_angles_do_not_lock_a_parallelogram(shop, right_angle, scale):
    keys = {"close_loops": True, "start.joint_speeds.a": 0.001, "world.gravity": [0, 0, -9.81 * scale]}
    scenario = parallelogram(shop, right_angle, scale, keys)
    assert any(note.startswith("moved joints") for note in scenario.notes) == (right_angle != np.pi / 2)
    assert (lw.linkage(scenario).freedom, np.abs(scenario.start.positions).max() < 1e-12) == (1, True)
    frequency = np.sqrt(9.81 * 0.2 / (2 * 0.01 + 0.2**2))
    swing = lw.predict(scenario).joint("a")[-1]
    shift_of_equilibrium = (
        2 * right_angle - np.pi
    ) ** 2  # tilting an axis changes the plane's geometry at second order
    assert swing == pytest.approx(0.001 / frequency * np.sin(0.2 * frequency), abs=1e-9 + shift_of_equilibrium)


def test_a_rounded_axis_of_a_loop_is_mended_too(shop):
    ends = 'link="bar" xyz="0.3 0 0" to_link="right" to_xyz="0 0.2 0"'
    tag = f'<linkwright><loop {ends} axis="0.00002 0 1" to_axis="0 0.00001 -1"/></linkwright>'
    scenario = parallelogram(shop, np.pi / 2, 1, {"tags": tag, "close_loops": True})
    assert lw.linkage(scenario).freedom == 1 and scenario.notes[0].startswith("moved joints")


def test_rounding_that_locks_a_tags_loop_is_noted(shop):
    tag = '<linkwright><loop link="closing_pin_1" xyz="0 0 0" to_link="closing_pin_2" to_xyz="0 0 0"/></linkwright>'
    text = parallelogram(shop, 1.5708, 1, {"tags": tag, "close_loops": True}).robot.urdf
    assert "set close_loops = true" in lw.load(write(shop.folder / "plain.urdf", text), FIXED).notes[0]
