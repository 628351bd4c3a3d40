<?xml version="1.0"?>
<!-- Three uniform rods, each on a passive axle at its centre. -->
<robot name="three-link-snake" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="mass" default="1.0"/>
  <xacro:arg name="friction" default="10"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:three_links length="${length}" mass="$(arg mass)"/>

  <xacro:macro name="axle" params="link x">
    <wheel link="${link}" xyz="${x} 0 0" radius="${length / 16}" track="${length / 3}" friction="$(arg friction)"/>
  </xacro:macro>
  <linkwright>
    <xacro:axle link="rear" x="${-length / 2}"/>
    <xacro:axle link="middle" x="0"/>
    <xacro:axle link="front" x="${length / 2}"/>
  </linkwright>
</robot>
