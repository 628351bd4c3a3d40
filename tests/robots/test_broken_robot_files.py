"""A broken robot file is refused, with its name and the cause."""

import pytest
from input_samples import CART, CART_XACRO, INERTIAL, XMLNS, edited, joint, write

import linkwright as lw


def changed(old, new):
    return edited(CART, old, new)


def added(text):
    return changed("</robot>", f"{text}</robot>")


def links(*names):
    return "".join(f'<link name="{name}">{INERTIAL}</link>' for name in names)


def collision(shape):
    return f"<collision><geometry>{shape}</geometry></collision>"


def mimic(leader):
    return f'<mimic joint="{leader}"/>'


BROKEN = {
    "cycle through the root": (added(joint("back", "arm", "body")), "cycle through body, arm"),
    "detached cycle": (added(links("a", "b") + joint("ab", "a", "b") + joint("ba", "b", "a")), "cycle through a, b"),
    "own parent": (added(links("a") + joint("aa", "a", "a")), "cycle through a"),
    "two roots": (added(links("spare")), "2 roots (body, spare)"),
    "two parents": (added(links("a") + joint("j", "body", "a") + joint("k", "a", "arm")), "'arm' has two parents"),
    "repeated link": (added(links("arm")), "2 links are named 'arm'"),
    "repeated joint": (added(links("a") + joint("hinge", "arm", "a")), "2 joints are named 'hinge'"),
    "no link": ('<robot name="empty"/>', "no <link>"),
    "not a robot": ("<sdf><model/></sdf>", "<sdf>"),
    "empty": ("", "not well-formed"),
    "truncated": (CART[:400], "not well-formed"),
    "wrong encoding": (changed("cart", "café").encode("cp1252"), "not well-formed"),
    "word for a number": (changed('"1.5"', '"abc"'), 'value="abc" is a bad number'),
    "decimal comma": (changed('"1.5"', '"1,5"'), 'value="1,5" is a bad number'),
    "unit": (changed('"1.5"', '"1.5kg"'), 'value="1.5kg" is a bad number'),
    "underscore": (changed('"1.5"', '"1_5"'), 'value="1_5" is a bad number'),
    "nan": (changed('"1.5"', '"nan"'), 'value="nan" is a bad number'),
    "short vector": (changed('"0.25 0 0"', '"0.25 0"'), "3 finite numbers"),
    "numbers as text": (changed('<origin xyz="0.25 0 0"/>', "<origin>0.25 0 0</origin>"), "<origin>: holds the text"),
    "negative mass": (changed('"1.5"', '"-1.5"'), "link 'body' <inertial> <mass>: value=\"-1.5\" is negative"),
    "negative damping": (changed('"0.1" f', '"-0.1" f'), 'damping="-0.1" is negative'),
    "moments off the triangle": (changed('izz="0.04"', 'izz="0.06"'), "link 'body' <inertia>: no body has"),
    "indefinite inertia": (changed('ixy="0"', 'ixy="0.5"'), "link 'body' <inertia>: no body has"),
    "missing moment": (changed(' izz="0.04"', ""), "izz is missing"),
    "two masses": (changed("<mass ", '<mass value="1"/><mass '), "2 <mass>"),
    "misplaced element": (changed("<visual>", '<mass value="1"/><visual>'), "unknown element 'mass'"),
    "misspelt contact": (changed("<visual>", '<contact><lateral_fricton value="1"/></contact><visual>'), "did you"),
    "unknown link": (changed('child link="arm"', 'child link="arms"'), "unknown link 'arms' (did you mean 'arm'?)"),
    "no parent": (changed('<parent link="body"/>', ""), "0 <parent>"),
    "spherical joint": (changed("revolute", "spherical"), "unsupported type 'spherical'"),
    "floating into nothing": (f'<robot><link name="w"/>{joint("j", "w", "b", "floating")}</robot>', "unknown link 'b'"),
    "two orientations": (changed("rpy=", 'quat_xyzw="0 0 0 1" rpy='), "has both rpy and quat_xyzw"),
    "zero quaternion": (changed('rpy="0 0 0.3"', 'quat_xyzw="0 0 0 0"'), "is zero"),
    "negative effort": (changed('"2.5"', '"-2.5"'), 'effort="-2.5" is negative'),
    "infinite mass": (changed('"1.5"', '"inf"'), 'value="inf" is a bad number'),
    "mass with a unit": (changed("<mass ", '<mass unit="g" '), "unknown attribute 'unit'"),
    "two axes": (changed("<axis ", '<axis xyz="1 0 0"/><axis '), "2 <axis>"),
    "misspelt dynamics": (changed("<dynamics ", "<dynamcs "), "unknown element 'dynamcs'"),
    "unset property": (changed('"1.5"', '"${mass}"'), 'value="${mass}" cannot be evaluated'),
    "unknown package": (f'<robot {XMLNS}><xacro:include filename="$(find gone)/*.xacro"/></robot>', "package 'gone'"),
    "zero axis": (changed('"0 0 1"', '"0 0 0"'), "<axis>: xyz is zero"),
    "no limit": (added(links("a") + joint("j", "arm", "a", "prismatic")), "joint 'j': a prismatic joint needs <limit"),
    "swapped limits": (changed('"-1.5"', '"2"'), "lower is above upper"),
    "unknown element": (changed("<axis ", "<axes "), "unknown element 'axes'"),
    "unknown attribute": (changed("rpy=", "ypr="), "unknown attribute 'ypr'"),
    "misspelt damping": (changed("damping=", "dampng="), "unknown attribute 'dampng' (did you mean 'damping'?)"),
    "capital in a limit": (changed("effort=", "Effort="), "unknown attribute 'Effort'"),
    "unknown geometry": (changed("<visual>", collision("<cone/>") + "<visual>"), "unknown element 'cone'"),
    "no geometry": (changed("<visual>", collision("") + "<visual>"), "exactly one of box"),
    "unknown mimic": (changed("<axis ", mimic("elbow") + "<axis "), "unknown moving joint 'elbow'"),
    "mimic cycle": (changed("<axis ", mimic("hinge") + "<axis "), "mimic each other in a cycle"),
    "unknown tag": (changed("<wheel ", "<weel "), "unknown tag 'weel' (did you mean 'wheel'?)"),
    "unknown tag attribute": (changed("track=", "trak="), "unknown key 'trak'"),
    "missing tag attribute": (changed(' track="0.2"', ""), "track: is required"),
    "tag on an unknown link": (changed('wheel link="body"', 'wheel link="hull"'), "unknown link 'hull'"),
    "bad number in a tag": (changed('"0.03" t', '"0,03" t'), "radius: should be a valid number"),
    "zero radius": (changed('"0.03" t', '"0" t'), "radius: should be greater than 0"),
    "friction past the cap": (changed("track=", 'friction="11" track='), "friction: should be less than or equal"),
    "short tag position": (changed('xyz="0 0 0"', 'xyz="0 0"'), "xyz: the list should have at least 3"),
    "attribute on linkwright": (changed("<linkwright>", '<linkwright friction="1">'), "<linkwright>: takes no"),
    "misspelt linkwright": (CART.replace("linkwright", "linkright"), "<linkright>"),
    "nested linkwright": (added("<gazebo><linkwright/></gazebo>"), "directly under <robot>"),
    "bad expression": (edited(CART_XACRO, "1 / 4", "1 / 0"), "division by zero"),
    "unknown property": (edited(CART_XACRO, "1 / 4", "reach"), "reach"),
    "unknown macro": (edited(CART_XACRO, "<link ", "<xacro:leg/><link "), "leg"),
    "argument without a value": (edited(CART_XACRO, ' default="1.5"', ""), "missing attribute 'default'"),
    "missing include": (f'<robot name="r" {XMLNS}><xacro:include filename="gone.urdf"/></robot>', "gone.urdf"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_broken_robot(case, tmp_path):
    content, cause = BROKEN[case]
    path = write(tmp_path / "cart.urdf", content)
    with pytest.raises(lw.InputError) as caught:
        lw.load(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert cause in str(caught.value).removeprefix(str(path))


def test_every_problem_is_listed_at_once(tmp_path):
    text = changed('izz="0.04"', 'izz="0.06"')
    text = edited(edited(text, '"-1.5"', '"2"'), "track=", "trak=")
    text = edited(edited(text, "<dynamics", "<dynamcs"), '"0 0 1"', '"0 0 0"')
    more = '<link name="a"><inertial><mass value="1,5"/></inertial></link>' + joint("j", "arm", "a", inside=mimic("k"))
    text = edited(text, "</robot>", more + joint("m", "arm", "nowhere", inside='<origin xyz="1 2"/>') + "</robot>")
    with pytest.raises(lw.InputError, match=r"cart\.urdf: has 10 problems") as caught:
        lw.load(write(tmp_path / "cart.urdf", text))
    causes = ["no body has", "lower is above", "'trak'", '"1,5"', "0 <inertia>", "joint 'k'", "'nowhere'", '"1 2"']
    causes += ["'dynamcs'", "xyz is zero"]
    lines = str(caught.value).splitlines()[1:]
    assert [sum(cause in line for line in lines) for cause in causes] == [1] * 10


def test_error_through_a_scenario_names_both_files(tmp_path):
    write(tmp_path / "cart.urdf", BROKEN["negative mass"][0])
    with pytest.raises(lw.InputError, match=r"trip\.toml: .*cart\.urdf: link 'body'"):
        lw.load(write(tmp_path / "trip.toml", 'robot = "cart.urdf"'))


@pytest.mark.parametrize(("content", "hint"), [(CART_XACRO, "did you mean 'mass'"), (CART, "there are none")])
def test_unknown_xacro_parameter(content, hint, tmp_path):
    with pytest.raises(lw.InputError, match=rf"cart\.xacro: unknown parameter 'mas'.*{hint}"):
        lw.load(write(tmp_path / "cart.xacro", content), {"parameters.mas": 2})


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot find"), (b"not a mesh", "cannot read")])
def test_mesh_needed_to_rest_on_the_ground(content, cause, tmp_path):
    if content:
        write(tmp_path / "hull.stl", content)
    shape = '<collision><geometry><mesh filename="hull.stl"/></geometry></collision>'
    path = write(tmp_path / "r.urdf", f'<robot name="r"><link name="a">{INERTIAL}{shape}</link></robot>')
    with pytest.raises(lw.InputError, match=rf"r\.urdf: <mesh>: {cause} .*hull\.stl"):
        lw.load(path)
