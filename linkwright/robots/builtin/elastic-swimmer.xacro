<?xml version="1.0"?>
<!-- Three slender rods in a viscous fluid, with a motor at the front joint and a spring at the rear one.
     Mass is per unit length, and drag per unit length and speed. -->
<robot name="elastic-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="mass" default="0.05"/>
  <xacro:arg name="along" default="1.0"/>
  <xacro:arg name="across" default="2.0"/>
  <xacro:arg name="stiffness" default="0.2"/>
  <xacro:arg name="limit" default="2.0"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:swimming_link name="middle" length="${length}" centre="0" colour="orange"/>
  <xacro:swimming_link name="tail" length="${length}" centre="${-length / 2}" colour="grey"/>
  <xacro:swimming_link name="head" length="${length}" centre="${length / 2}" colour="blue"/>
  <xacro:revolute name="motor" parent="middle" child="head" xyz="${length / 2} 0 0" limit="$(arg limit)"/>
  <xacro:revolute name="spring" parent="middle" child="tail" xyz="${-length / 2} 0 0" axis="0 0 -1" limit="$(arg limit)"/>

  <linkwright>
    <spring joint="spring" stiffness="$(arg stiffness)"/>
  </linkwright>
</robot>
