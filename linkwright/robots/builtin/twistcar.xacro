<?xml version="1.0"?>
<!-- A ride-on toy with no pedals. The front axle trails behind its steering axis, so swinging the handlebar drives it
     forward. The root is the middle of the rear axle, and the body's mass includes the rider. -->
<robot name="twistcar" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="0.6"/>
  <xacro:arg name="trail" default="0.15"/>
  <xacro:arg name="centre" default="0.2"/>
  <xacro:arg name="mass" default="30"/>
  <xacro:arg name="inertia" default="1.0"/>
  <xacro:arg name="fork_mass" default="1.0"/>
  <xacro:arg name="fork_inertia" default="0.01"/>
  <xacro:arg name="rolling_damping" default="1.5"/>
  <xacro:arg name="friction" default="1.0"/>
  <xacro:arg name="limit" default="1.4"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="trail" value="$(arg trail)"/>
  <link name="body">
    <xacro:inertial mass="$(arg mass)" xyz="$(arg centre) 0 0.1" ixx="${0.7 * $(arg inertia)}" iyy="$(arg inertia)"
                    izz="$(arg inertia)"/>
    <xacro:box size="${length + 0.1} 0.16 0.04" xyz="${length / 2} 0 0.07" colour="orange"/>
    <xacro:box size="0.25 0.3 0.05" xyz="0.08 0 0.11" colour="orange"/>
  </link>
  <link name="fork">
    <xacro:inertial mass="$(arg fork_mass)" xyz="${-trail / 2} 0 0" ixx="$(arg fork_inertia)" iyy="$(arg fork_inertia)"
                    izz="$(arg fork_inertia)"/>
    <xacro:box size="${fabs(trail) + 0.04} 0.05 0.02" xyz="${-trail / 2} 0 0.01" colour="blue"/>
    <xacro:cylinder radius="0.015" length="0.3" xyz="0 0 0.16" colour="blue"/>
    <xacro:box size="0.03 0.3 0.03" xyz="0 0 0.31" colour="blue"/>
  </link>
  <xacro:revolute name="steering" parent="body" child="fork" xyz="${length} 0 0" limit="$(arg limit)"/>

  <linkwright>
    <wheel link="body" xyz="0 0 0" radius="0.04" track="0.34"
           friction="$(arg friction)" rolling_damping="$(arg rolling_damping)"/>
    <wheel link="fork" xyz="${-trail} 0 0" radius="0.04" track="0.16"
           friction="$(arg friction)" rolling_damping="$(arg rolling_damping)"/>
  </linkwright>
</robot>
