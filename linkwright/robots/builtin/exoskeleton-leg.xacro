<?xml version="1.0"?>
<!-- A supporting leg that stands on its foot, with the rest of the body as a mass at the hip. The shank and the thigh
     are each two equal sections with a massless telescope between them. Every joint is measured between its links. -->
<robot name="exoskeleton-leg" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="section_length" default="0.19"/>
  <xacro:arg name="shank_mass" default="3.5"/>
  <xacro:arg name="thigh_mass" default="7.5"/>
  <xacro:arg name="body_mass" default="63"/>
  <xacro:arg name="foot_mass" default="0"/>

  <xacro:property name="l" value="$(arg section_length)"/>
  <xacro:macro name="section" params="name mass radius colour">
    <link name="${name}">
      <xacro:inertial mass="${mass}" xyz="0 0 ${l / 2}" izz="${mass * radius**2 / 2}"
                      ixx="${mass * (3 * radius**2 + l**2) / 12}" iyy="${mass * (3 * radius**2 + l**2) / 12}"/>
      <xacro:cylinder radius="${radius}" length="${l}" xyz="0 0 ${l / 2}" colour="${colour}"/>
      <xacro:if value="${name.endswith('lower')}"><xacro:ball radius="${1.1 * radius}" colour="orange"/></xacro:if>
      <xacro:if value="${name.endswith('upper')}">
        <xacro:cylinder radius="${radius / 3}" length="0.12" xyz="0 0 -0.04" colour="grey"/>
      </xacro:if>
    </link>
  </xacro:macro>
  <xacro:macro name="telescope" params="name mass radius">
    <xacro:section name="${name}_lower" mass="${mass / 2}" radius="${radius}" colour="blue"/>
    <xacro:section name="${name}_upper" mass="${mass / 2}" radius="${radius}" colour="blue"/>
    <joint name="${name}_length" type="prismatic">
      <parent link="${name}_lower"/>
      <child link="${name}_upper"/>
      <origin xyz="0 0 ${l}"/>
      <axis xyz="0 0 1"/>
      <limit lower="0" upper="0.1" effort="0" velocity="0"/>
    </joint>
  </xacro:macro>

  <!-- The sole is 0.07 m below the ankle, and reaches from 0.07 m behind it to 0.19 m ahead. -->
  <xacro:property name="foot_mass" value="$(arg foot_mass)"/>
  <link name="foot">
    <xacro:inertial mass="${foot_mass}" xyz="0.06 0 -0.045" ixx="${foot_mass * (0.1**2 + 0.05**2) / 12}"
                    iyy="${foot_mass * (0.26**2 + 0.05**2) / 12}" izz="${foot_mass * (0.26**2 + 0.1**2) / 12}"/>
    <xacro:box size="0.26 0.1 0.05" xyz="0.06 0 -0.045" colour="grey"/>
    <collision>
      <origin xyz="0.06 0 -0.045"/>
      <geometry><box size="0.26 0.1 0.05"/></geometry>
    </collision>
  </link>
  <link name="ankle_1"/>
  <link name="ankle_2"/>
  <link name="knee"/>
  <xacro:hinge name="ankle_yaw" parent="foot" child="ankle_1" xyz="0 0 0"/>
  <xacro:hinge name="ankle_pitch" parent="ankle_1" child="ankle_2" xyz="0 0 0" axis="0 1 0"/>
  <xacro:hinge name="ankle_roll" parent="ankle_2" child="shank_lower" xyz="0 0 0" axis="1 0 0"/>
  <xacro:telescope name="shank" mass="$(arg shank_mass)" radius="0.05"/>
  <xacro:hinge name="knee_pitch" parent="shank_upper" child="knee" xyz="0 0 ${l}" axis="0 1 0"/>
  <xacro:hinge name="knee_roll" parent="knee" child="thigh_lower" xyz="0 0 0" axis="1 0 0"/>
  <xacro:telescope name="thigh" mass="$(arg thigh_mass)" radius="0.07"/>
  <link name="body">
    <xacro:inertial mass="$(arg body_mass)" ixx="0" iyy="0" izz="0"/>
    <xacro:ball radius="0.14" xyz="0 0 0.06" colour="orange"/>
  </link>
  <joint name="hip" type="fixed">
    <parent link="thigh_upper"/>
    <child link="body"/>
    <origin xyz="0 0 ${l}"/>
  </joint>
</robot>
