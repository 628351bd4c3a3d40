<?xml version="1.0"?>
<!-- An approximation of SURROGATE: one limb as a spine and two as arms, on a tracked base.
     Each track stands on two feet. With wheels:=true it has a driven wheel in front and a caster behind instead. -->
<robot name="surrogate" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="base_mass" default="41.43"/>
  <xacro:arg name="friction" default="0.8"/>
  <xacro:arg name="wheels" default="false"/>
  <xacro:include filename="_limb.xacro"/>

  <xacro:property name="wheel_mass" value="0"/>
  <xacro:if value="$(arg wheels)"><xacro:property name="wheel_mass" value="1"/></xacro:if>
  <xacro:crate name="base" mass="${$(arg base_mass) - 2 * wheel_mass}" x="0.7" y="0.44" z="0.16" colour="orange"/>
  <xacro:macro name="track" params="name y">
    <xacro:crate name="${name}" mass="0" x="0.8" y="0.12" z="0.13" colour="grey"/>
    <joint name="${name}" type="fixed"><parent link="base"/><child link="${name}"/><origin xyz="0 ${y} -0.03"/></joint>
    <xacro:unless value="$(arg wheels)">
      <xacro:sole link="${name}" xyz="0.4 0 0" radius="0.075"/>
      <xacro:sole link="${name}" xyz="-0.4 0 0" radius="0.075"/>
    </xacro:unless>
    <xacro:if value="$(arg wheels)">
      <xacro:road_wheel name="${name}_drive" parent="${name}" xyz="0.4 0 0" radius="0.075" mass="${wheel_mass}"/>
      <linkwright><caster link="${name}" xyz="-0.4 0 0" radius="0.075"/></linkwright>
    </xacro:if>
  </xacro:macro>
  <xacro:track name="left_track" y="0.28"/>
  <xacro:track name="right_track" y="-0.28"/>

  <xacro:limb name="spine" parent="base" xyz="0 -0.117 0.05" rpy="0 ${-pi / 2} 0" tip="0.1"/>
  <xacro:crate name="chest" mass="3" x="0.16" y="0.24" z="0.16" xyz="0 0 0.06" colour="orange"/>
  <joint name="chest" type="fixed">
    <parent link="spine_tip"/><child link="chest"/><origin rpy="${pi} ${-pi / 2} 0"/>
  </joint>
  <link name="head">
    <xacro:inertial mass="1" ixx="0.003" iyy="0.003" izz="0.003"/>
    <xacro:solid colour="grey" xyz="0 0 0"><geometry><box size="0.1 0.18 0.1"/></geometry></xacro:solid>
    <xacro:ball radius="0.025" xyz="0.045 0.045 0" colour="blue"/>
    <xacro:ball radius="0.025" xyz="0.045 -0.045 0" colour="blue"/>
  </link>
  <joint name="head" type="fixed"><parent link="chest"/><child link="head"/><origin xyz="0 0 0.19"/></joint>
  <xacro:limb name="left" parent="chest" xyz="0 0.09 0.06" rpy="0 0 ${pi / 2}"/>
  <xacro:limb name="right" parent="chest" xyz="0 -0.09 0.06" rpy="0 0 ${-pi / 2}"/>
</robot>
