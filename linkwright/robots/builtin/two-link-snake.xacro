<?xml version="1.0"?>
<!-- Two links on passive axles at their centres, joined by one hinge. The root is link 1's centre. -->
<robot name="two-link-snake" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length1" default="0.162"/>
  <xacro:arg name="length2" default="0.486"/>
  <xacro:arg name="mass1" default="0.0526"/>
  <xacro:arg name="mass2" default="0.07488"/>
  <xacro:arg name="inertia1" default="0.01022"/>
  <xacro:arg name="inertia2" default="0.0199"/>
  <xacro:arg name="friction" default="10"/>
  <xacro:arg name="rolling_damping" default="0"/>
  <xacro:arg name="joint_damping" default="0"/>

  <xacro:slab name="link1" length="$(arg length1)" centre="0"
              mass="$(arg mass1)" inertia="$(arg inertia1)" colour="orange"/>
  <xacro:slab name="link2" length="$(arg length2)" centre="${$(arg length2) / 2}"
              mass="$(arg mass2)" inertia="$(arg inertia2)" colour="blue"/>
  <joint name="alpha" type="continuous">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="${$(arg length1) / 2} 0 0"/>
    <axis xyz="0 0 1"/>
    <dynamics damping="$(arg joint_damping)"/>
  </joint>

  <linkwright>
    <wheel link="link1" xyz="0 0 0" radius="0.02" track="0.1"
           friction="$(arg friction)" rolling_damping="$(arg rolling_damping)"/>
    <wheel link="link2" xyz="${$(arg length2) / 2} 0 0" radius="0.02" track="0.1"
           friction="$(arg friction)" rolling_damping="$(arg rolling_damping)"/>
  </linkwright>
</robot>
