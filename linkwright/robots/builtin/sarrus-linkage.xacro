<?xml version="1.0"?>
<!-- The spatial Sarrus linkage. Its top plate travels along x, and chain A–B lies in the x–y plane. -->
<robot name="sarrus-linkage" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:include filename="_sarrus.xacro"/>
  <xacro:arg name="length" default="0.06"/>
  <xacro:arg name="link_mass" default="0.02"/>
  <xacro:arg name="plate_mass" default="0.05"/>
  <xacro:arg name="stiffness" default="0"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:block name="base" mass="$(arg plate_mass)" x="${length / 20}" y="${length}" z="${length}" colour="orange"/>
  <xacro:block name="top" mass="$(arg plate_mass)" x="${length / 20}" y="${length}" z="${length}" colour="orange"/>
  <xacro:sarrus name="" base="base" top="top" length="${length}" mass="$(arg link_mass)" roll1="0" roll2="${pi / 2}"/>
  <linkwright>
    <spring joint="qB" stiffness="$(arg stiffness)" rest="${radians(70)}"/>
  </linkwright>
</robot>
