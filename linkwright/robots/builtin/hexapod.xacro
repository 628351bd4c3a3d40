<?xml version="1.0"?>
<!-- A body on six straight legs. Each leg has a swing joint about the vertical, which moves its foot forward when
     positive, and then a lift joint, which raises the foot when positive. The root is the body's centre. -->
<robot name="hexapod" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="0.24"/>  <!-- from the front hips to the rear ones -->
  <xacro:arg name="width" default="0.1"/>  <!-- from the left hips to the right ones -->
  <!-- The same for the middle hips. Unless it differs, a tripod's middle foot carries just half the weight, and is as
       ready to slip sideways as the other two. -->
  <xacro:arg name="middle_width" default="0.18"/>
  <xacro:arg name="reach" default="0.1"/>  <!-- from a hip out to the centre of its foot -->
  <xacro:arg name="drop" default="0.06"/>  <!-- and down to it -->
  <xacro:arg name="foot_radius" default="0.008"/>
  <xacro:arg name="body_mass" default="1.0"/>
  <xacro:arg name="leg_mass" default="0.05"/>
  <xacro:arg name="friction" default="0.8"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="width" value="$(arg width)"/>
  <xacro:property name="reach" value="$(arg reach)"/>
  <xacro:property name="drop" value="$(arg drop)"/>
  <xacro:property name="radius" value="$(arg foot_radius)"/>
  <xacro:property name="leg_mass" value="$(arg leg_mass)"/>

  <xacro:property name="mass" value="$(arg body_mass)"/>
  <link name="body">
    <xacro:inertial mass="${mass}" ixx="${mass * (width**2 + drop**2 / 4) / 12}"
                    iyy="${mass * (length**2 + drop**2 / 4) / 12}" izz="${mass * (length**2 + width**2) / 12}"/>
    <xacro:box size="${length} ${width} ${drop / 2}" colour="orange"/>
    <xacro:box size="${length / 5} $(arg middle_width) ${drop / 3}" colour="orange"/>
  </link>

  <!-- side is 1 on the left and −1 on the right. A fifth of a leg's mass is in its hip. -->
  <xacro:macro name="leg" params="name x width side">
    <xacro:block name="${name}_hip" mass="${leg_mass / 5}" x="${drop / 3}" y="${drop / 3}" z="${drop / 3}"
                 colour="grey"/>
    <link name="${name}_leg">
      <xacro:inertial mass="${0.8 * leg_mass}" xyz="0 ${side * reach / 2} ${-drop / 2}"
                      ixx="${leg_mass * (reach**2 + drop**2) / 15}" iyy="${leg_mass * drop**2 / 15}"
                      izz="${leg_mass * reach**2 / 15}"/>
      <xacro:cylinder radius="${0.6 * radius}" length="${(reach**2 + drop**2)**0.5}" colour="blue"
                      xyz="0 ${side * reach / 2} ${-drop / 2}" rpy="${atan2(side * reach, drop)} 0 0"/>
      <xacro:ball radius="${radius}" xyz="0 ${side * reach} ${-drop}" colour="grey"/>
    </link>
    <xacro:revolute name="${name}_swing" parent="body" child="${name}_hip" xyz="${x} ${side * width / 2} 0"
                    axis="0 0 ${-side}" limit="1"/>
    <xacro:revolute name="${name}_lift" parent="${name}_hip" child="${name}_leg" xyz="0 0 0" axis="${side} 0 0"
                    limit="1"/>
    <linkwright>
      <foot link="${name}_leg" xyz="0 ${side * reach} ${-drop}" radius="${radius}"
            forward="$(arg friction)" backward="$(arg friction)" sideways="$(arg friction)"/>
    </linkwright>
  </xacro:macro>

  <xacro:leg name="left_front" x="${length / 2}" width="${width}" side="1"/>
  <xacro:leg name="left_middle" x="0" width="$(arg middle_width)" side="1"/>
  <xacro:leg name="left_rear" x="${-length / 2}" width="${width}" side="1"/>
  <xacro:leg name="right_front" x="${length / 2}" width="${width}" side="-1"/>
  <xacro:leg name="right_middle" x="0" width="$(arg middle_width)" side="-1"/>
  <xacro:leg name="right_rear" x="${-length / 2}" width="${width}" side="-1"/>
</robot>
