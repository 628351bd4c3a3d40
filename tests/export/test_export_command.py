"""`linkwright export`: the files that it chooses, and those that it must leave alone."""

import json
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import pinocchio as pin
import pytest

import linkwright as lw


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(command, *arguments):
    status, out, _ = command("export", *arguments, "--json")
    assert status == 0, out
    return [file["path"] for file in json.loads(out)["files"]]


def test_it_writes_both_formats_and_says_what_they_lose(command):
    status, out, _ = command("export", "two-link-snake", "--set", "parameters.mass1=0.3")
    assert status == 0 and "'sine' controller" in out and "2 <wheel>" in out
    assert mujoco.MjModel.from_xml_path("two-link-snake.xml").body("link1").mass == 0.3
    assert "'sine' controller" in Path("two-link-snake.xml").read_text()
    assert "<linkwright" not in Path("two-link-snake.urdf").read_text()
    assert written(command, "two-link-snake") == ["two-link-snake.xml", "two-link-snake.urdf"]
    assert written(command, "pendulum", "--out", "new", "--format", "urdf") == ["new/pendulum.urdf"]
    assert written(command, "pendulum", "--out", "p.MJCF") == ["p.MJCF"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--out", "a.sdf"], "unknown suffix"),
        (["--out", "a.xml", "--format", "urdf"], "end it in .urdf"),
        (["--out", "wrap.xacro/a.xml"], "cannot write"),
        (["--out", "wrap.urdf"], "the scenario reads"),
        (["--out", "alias.xml"], "the scenario reads"),
        (["--out", "rock.urdf", "--set", 'world.objects=[{name="rock", urdf="rock.urdf", xyz=[3, 0]}]'], "reads"),
    ],
)
def test_bad_outputs_are_refused_and_inputs_are_kept(arguments, problem, command, shop):
    robot = '<robot name="r">' + shop.link("a", shape='<sphere radius="0.1"/>') + "</robot>"
    for name in ("wrap.urdf", "rock.urdf"):
        Path(name).write_text(robot)
    Path("alias.xml").symlink_to("wrap.urdf")
    xacro = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
    Path("wrap.xacro").write_text(f'<robot name="r" {xacro}><xacro:include filename="wrap.urdf"/></robot>')
    status, _, errors = command("export", "wrap.xacro", *arguments)
    assert status == 2 and problem in errors
    assert Path("wrap.urdf").read_text() == Path("rock.urdf").read_text() == robot


def test_a_default_name_gives_way_to_inputs_and_to_other_files(command):
    Path("pendulum.xml").write_text("mine")
    assert written(command, "pendulum") == ["pendulum-export.xml", "pendulum.urdf"]
    assert written(command, "pendulum.urdf") == ["pendulum-export.xml", "pendulum-export.urdf"]
    assert Path("pendulum.xml").read_text() == "mine"


def test_a_robot_without_mass_has_only_a_urdf(command):
    Path("bare.urdf").write_text(
        '<robot name="r"><link name="a"/><link name="b"/>'
        '<joint name="j" type="continuous"><parent link="a"/><child link="b"/></joint></robot>'
    )
    status, _, errors = command("export", "bare.urdf", "--out", "out")
    assert status == 2 and "--format urdf" in errors and not Path("out").exists()
    assert written(command, "bare.urdf", "--out", "out", "--format", "urdf") == ["out/bare.urdf"]


def test_odd_names_survive(command, shop):
    link, joint = "bras---&quot;é'&lt;", "关节--&gt;-"
    parts = '<link name="world"/>', shop.link(link), shop.joint(joint, "world", link, extra='<limit velocity="1"/>')
    Path("a--ü-.urdf").write_text(f'<robot name="{link}">{"".join(parts)}</robot>', encoding="utf-8")
    mjcf, urdf = written(command, "a--ü-.urdf", "--out", "out")
    ElementTree.parse(mjcf)
    assert mujoco.MjModel.from_xml_path(mjcf).actuator(0).name == "关节-->-"
    assert pin.buildModelFromUrdf(urdf).names[1] == "关节-->-"
    assert lw.load(urdf).robot.link_names == ("world", "bras---\"é'<")
