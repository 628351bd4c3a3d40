"""Input past a limit is refused at once, and what is skipped or repaired is reported."""

import json

import numpy as np
import pytest
from input_samples import CART, INERTIAL, XMLNS, edited, joint, write

import linkwright as lw
from linkwright.robots.catalogue import builtin_robots, builtin_scenarios

MACROS = '<xacro:macro name="m0"><a/></xacro:macro>' + "".join(
    f'<xacro:macro name="m{n + 1}"><xacro:m{n}/><xacro:m{n}/></xacro:macro>' for n in range(40)
)
PROPERTIES = '<xacro:property name="p0" value="abc"/>' + "".join(
    f'<xacro:property name="p{n + 1}" value="${{p{n}}}${{p{n}}}"/>' for n in range(26)
)
TOO_LARGE = {
    "big.urdf": (CART + " " * 10_000_000, "limit of 10 MB"),
    "big.toml": ("#" * 10_000_001, "limit of 10 MB"),
    "macros.xacro": (f"<robot {XMLNS}>{MACROS}<xacro:m40/></robot>", "limit of 30,000 elements"),
    "text.xacro": (f'<robot {XMLNS}>{PROPERTIES}<link name="${{p26}}"/></robot>', "limit of 10 MB"),
    "endless.xacro": (f'<robot {XMLNS}><xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/></robot>', "recursion"),
    "links.urdf": ("<robot>" + "".join(f'<link name="{n}"/>' for n in range(501)) + "</robot>", "limit of 500"),
    "far.urdf": (edited(CART, "0.25 0 0", "1e300 0 0"), "too large"),
    "steps.toml": ('robot = "snakeboard"\nduration = 1e7', "limit of 1,000,000,000"),
    "memory.toml": ('robot = "snakeboard"\nduration = 1e5', "limit of 2,000 MB"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_past_a_limit(name, command, tmp_path):
    status, _, errors = command("run", write(tmp_path / name, TOO_LARGE[name][0]))
    assert (status, TOO_LARGE[name][1] in errors, name.split(".")[0] in errors) == (2, True, True), errors


def test_an_included_file_is_read_as_any_other(tmp_path):
    outer = write(tmp_path / "outer.xacro", f'<robot {XMLNS}><xacro:include filename="inner.urdf"/></robot>')
    write(tmp_path / "inner.urdf", CART.replace("UTF-8", "ISO-8859-1").replace("arm", "épaule").encode("latin-1"))
    assert lw.load(outer).robot.link_names == ("body", "épaule")
    write(tmp_path / "inner.urdf", TOO_LARGE["big.urdf"][0])
    with pytest.raises(lw.InputError, match=r"inner\.urdf: .* limit of 10 MB"):
        lw.load(outer)


def test_a_repair_is_asked_for_reported_and_stored(command, tmp_path):
    path = write(tmp_path / "cart.urdf", edited(CART, 'izz="0.04"', 'izz="0.07"'))
    assert "set repair_inertia = true" in command("run", path)[2]
    status, out, errors = command("run", path, "--set", "repair_inertia=true", "--json", "--out", tmp_path / "a.npz")
    (note,) = json.loads(out)["notes"]
    assert (status, note in errors) == (0, True)
    assert "'body'" in note and "0.02, 0.03, 0.07 became 0.03, 0.04, 0.07" in note
    stored = lw.load_run(tmp_path / "a.npz").scenario
    assert stored.notes == (note,)
    assert np.linalg.eigvalsh(stored.robot.links[0].inertia) == pytest.approx([0.03, 0.04, 0.07])


def test_a_foreign_element_and_a_fixed_root_are_noted(tmp_path):
    parts = f'<link name="world"/><link name="arm">{INERTIAL}<self_filter/></link>{joint("j", "world", "arm")}'
    scenario = lw.load(path := write(tmp_path / "arm.urdf", f"\n<?xml version='1.0'?><robot>{parts}</robot>"))
    assert (scenario.settings.world.base, scenario.settings.world.ground) == ("fixed", False)
    assert "<self_filter>" in scenario.notes[0] and "fixed the root 'world'" in scenario.notes[1]
    with pytest.raises(lw.InputError, match="without moving any mass"):
        lw.simulate(lw.load(path, {"world.base": "free"}))


def test_the_friction_of_a_contact_element_stops_a_sliding_box(shop):
    box = shop.link("box", shape='<box size="1 1 0.1"/>')
    box = box.replace("</link>", '<contact><lateral_friction value="0.2"/></contact></link>')
    run = lw.simulate(shop.load([box], {"start.velocity": [1, 0, 0]}))
    assert run.xyz[-1, 0] == pytest.approx(1 / (2 * 0.2 * 9.81), rel=0.01)


@pytest.mark.parametrize("builtin", sorted(builtin_robots().keys() & builtin_scenarios().keys() | {"simian-walk"}))
def test_a_new_robot_is_its_built_in_and_replaces_nothing(builtin, command, tmp_path):
    status, out, _ = command("new", tmp_path / "mon été", "--from", builtin, "--json")
    mine, original = lw.load(json.loads(out)["scenario"]), lw.load(builtin)
    assert (status, mine.robot.name, mine.robot.mass) == (0, "mon été", original.robot.mass)
    assert mine.settings.controller == original.settings.controller
    assert command("new", tmp_path / "mon été")[0] == 2
