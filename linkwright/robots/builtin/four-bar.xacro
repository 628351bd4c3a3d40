<?xml version="1.0"?>
<!-- A four-bar linkage of uniform rods in the x–z plane. Angles are from +x toward +z, each from the link before. -->
<robot name="four-bar" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="frame" default="0.4"/>
  <xacro:arg name="crank" default="0.15"/>
  <xacro:arg name="coupler" default="0.45"/>
  <xacro:arg name="rocker" default="0.3"/>
  <xacro:arg name="density" default="2.0"/>

  <xacro:rod name="frame" length="$(arg frame)" mass="${$(arg density) * $(arg frame)}" colour="grey"/>
  <xacro:rod name="crank" length="$(arg crank)" mass="${$(arg density) * $(arg crank)}" colour="orange"/>
  <xacro:rod name="coupler" length="$(arg coupler)" mass="${$(arg density) * $(arg coupler)}" colour="blue"/>
  <xacro:rod name="rocker" length="$(arg rocker)" mass="${$(arg density) * $(arg rocker)}" colour="orange"/>
  <xacro:hinge name="crank" parent="frame" child="crank" xyz="0 0 0" axis="0 -1 0"/>
  <xacro:hinge name="coupler" parent="crank" child="coupler" xyz="$(arg crank) 0 0" axis="0 -1 0"/>
  <xacro:hinge name="rocker" parent="frame" child="rocker" xyz="$(arg frame) 0 0" axis="0 -1 0"/>
  <linkwright>
    <loop link="coupler" xyz="$(arg coupler) 0 0" to_link="rocker" to_xyz="$(arg rocker) 0 0" axis="0 1 0"/>
  </linkwright>
</robot>
