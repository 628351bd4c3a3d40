<?xml version="1.0"?>
<!-- Three slender rods in a viscous fluid. Mass is per unit length, and drag per unit length and speed. -->
<robot name="purcell-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="middle_length" default="$(arg length)"/>
  <xacro:arg name="mass" default="0.05"/>
  <xacro:arg name="along" default="1.0"/>
  <xacro:arg name="across" default="2.0"/>
  <xacro:arg name="limit" default="2.0"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="middle" value="$(arg middle_length)"/>
  <xacro:swimming_link name="middle" length="${middle}" centre="0" colour="orange"/>
  <xacro:swimming_link name="rear" length="${length}" centre="${-length / 2}" colour="blue"/>
  <xacro:swimming_link name="front" length="${length}" centre="${length / 2}" colour="blue"/>
  <xacro:revolute name="alpha1" parent="middle" child="rear" xyz="${-middle / 2} 0 0" axis="0 0 -1" limit="$(arg limit)"/>
  <xacro:revolute name="alpha2" parent="middle" child="front" xyz="${middle / 2} 0 0" limit="$(arg limit)"/>
</robot>
