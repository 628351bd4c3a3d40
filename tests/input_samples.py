"""A small robot and scenario that the reader tests bend and break."""

from dataclasses import fields, is_dataclass

import numpy as np

INERTIAL = '<inertial><mass value="0.5"/><inertia ixx="0.01" ixy="0" ixz="0" iyy="0.01" iyz="0" izz="0.01"/></inertial>'

CART = f"""<?xml version="1.0" encoding="UTF-8"?>
<robot name="cart">
  <link name="body">
    <inertial>
      <origin xyz="0.1 0 0.02" rpy="0 0 0.3"/>
      <mass value="1.5"/>
      <inertia ixx="0.02" ixy="0" ixz="0" iyy="0.03" iyz="0" izz="0.04"/>
    </inertial>
    <visual><geometry><box size="0.4 0.1 0.02"/></geometry></visual>
  </link>
  <link name="arm">{INERTIAL}</link>
  <joint name="hinge" type="revolute">
    <parent link="body"/><child link="arm"/>
    <origin xyz="0.25 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.5" upper="1.25" effort="2.5" velocity="3"/>
    <dynamics damping="0.1" friction="0.2"/>
  </joint>
  <linkwright><wheel link="body" xyz="0 0 0" radius="0.03" track="0.2"/></linkwright>
</robot>
"""

XMLNS = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'

CART_XACRO = (
    CART.replace('name="cart">', f'name="cart" {XMLNS}><xacro:arg name="mass" default="1.5"/>')
    .replace('value="1.5"', 'value="$(arg mass)"')
    .replace('"0.25 0 0"', '"${1 / 4} 0 0"')
)

SCENARIO = """robot = "cart.urdf"
duration = 2.5

[controller]
kind = "sine"
joints = ["hinge"]
amplitude = [0.5]
"""


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def joint(name, parent, child, kind="continuous", inside=""):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def plain(value):
    """Nested dataclasses and arrays as lists, which compare by value."""
    if is_dataclass(value):
        return [plain(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def mechanics(scenario):
    return plain((scenario.robot.links, scenario.robot.joints, scenario.robot.tags, scenario.start))
