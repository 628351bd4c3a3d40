<?xml version="1.0"?>
<!-- A point mass on a massless rod. It hangs at swing = 0, and a positive swing moves it toward +x. -->
<robot name="pendulum" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="mass" default="1.0"/>
  <xacro:arg name="length" default="1.0"/>

  <xacro:property name="length" value="$(arg length)"/>
  <link name="pivot">
    <xacro:box size="0.08 0.08 0.08" colour="grey"/>
  </link>
  <link name="bob">
    <xacro:inertial mass="$(arg mass)" ixx="0" iyy="0" izz="0" xyz="0 0 ${-length}"/>
    <xacro:box size="0.015 0.015 ${length}" xyz="0 0 ${-length / 2}" colour="blue"/>
    <visual>
      <origin xyz="0 0 ${-length}"/>
      <geometry><sphere radius="0.06"/></geometry>
      <material name="orange"/>
    </visual>
  </link>
  <xacro:hinge name="swing" parent="pivot" child="bob" xyz="0 0 0" axis="0 -1 0"/>
</robot>
