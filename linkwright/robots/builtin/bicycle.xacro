<?xml version="1.0"?>
<!-- The Whipple bicycle with the benchmark values of Meijaard, Papadopoulos, Ruina and Schwab (2007). The origin is the
     rear hub. The paper's z points down and this one up, so heights and the products ixz have the other sign. -->
<robot name="bicycle" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="wheelbase" default="1.02"/>
  <xacro:arg name="trail" default="0.08"/>
  <xacro:arg name="steer_tilt_degrees" default="18"/>
  <xacro:arg name="crown" default="0.0"/>
  <xacro:arg name="friction" default="1.0"/>

  <xacro:property name="wheelbase" value="$(arg wheelbase)"/>
  <xacro:property name="tilt" value="${radians($(arg steer_tilt_degrees))}"/>
  <xacro:property name="rear_radius" value="0.3"/>
  <xacro:property name="front_radius" value="0.35"/>
  <!-- The fork's origin is the point of the steering axis at this height, and this far ahead of the rear contact. -->
  <xacro:property name="head_z" value="0.9"/>
  <xacro:property name="head_x" value="${wheelbase + $(arg trail) - head_z * tan(tilt)}"/>

  <xacro:macro name="tube" params="x0 z0 x1 z1 colour">
    <xacro:cylinder radius="0.018" length="${hypot(x1 - x0, z1 - z0)}" xyz="${(x0 + x1) / 2} 0 ${(z0 + z1) / 2}"
                    rpy="0 ${atan2(x1 - x0, z1 - z0)} 0" colour="${colour}"/>
  </xacro:macro>

  <link name="frame">  <!-- with the rider -->
    <inertial>
      <origin xyz="0.3 0 ${0.9 - rear_radius}"/>
      <mass value="85"/>
      <inertia ixx="9.2" iyy="11" izz="2.8" ixy="0" ixz="-2.4" iyz="0"/>
    </inertial>
    <xacro:tube x0="0" z0="0" x1="0.27" z1="0.55" colour="blue"/>
    <xacro:tube x0="0" z0="0" x1="0.42" z1="0" colour="blue"/>
    <xacro:tube x0="0.42" z0="0" x1="0.27" z1="0.55" colour="blue"/>
    <xacro:tube x0="0.42" z0="0" x1="${head_x}" z1="${head_z - rear_radius}" colour="blue"/>
    <xacro:tube x0="0.27" z0="0.55" x1="${head_x}" z1="${head_z - rear_radius}" colour="blue"/>
    <xacro:box size="0.22 0.12 0.04" xyz="0.25 0 0.6" colour="grey"/>
  </link>
  <link name="fork">  <!-- with the handlebar -->
    <inertial>
      <origin xyz="${0.9 - head_x} 0 ${0.7 - head_z}"/>
      <mass value="4"/>
      <inertia ixx="0.05892" iyy="0.06" izz="0.00708" ixy="0" ixz="0.00756" iyz="0"/>
    </inertial>
    <xacro:tube x0="-0.03" z0="0.08" x1="${wheelbase - head_x}" z1="${front_radius - head_z}" colour="orange"/>
    <xacro:box size="0.03 0.5 0.03" xyz="-0.03 0 0.08" colour="orange"/>
  </link>
  <xacro:disc name="rear_wheel" radius="${rear_radius}" mass="2" across="0.0603" about="0.12"
              crown="$(arg crown)" friction="$(arg friction)"/>
  <xacro:disc name="front_wheel" radius="${front_radius}" mass="3" across="0.1405" about="0.28"
              crown="$(arg crown)" friction="$(arg friction)"/>

  <xacro:hinge name="rear" parent="frame" child="rear_wheel" xyz="0 0 0" axis="0 1 0"/>
  <xacro:hinge name="steer" parent="frame" child="fork" xyz="${head_x} 0 ${head_z - rear_radius}"
               axis="${-sin(tilt)} 0 ${cos(tilt)}"/>
  <xacro:hinge name="front" parent="fork" child="front_wheel" xyz="${wheelbase - head_x} 0 ${front_radius - head_z}"
               axis="0 1 0"/>
</robot>
