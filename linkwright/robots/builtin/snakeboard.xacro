<?xml version="1.0"?>
<!-- A board on two axles steered in opposite senses, with a rotor at its centre. mass is the total. -->
<robot name="snakeboard" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="mass" default="4.0"/>
  <xacro:arg name="board_inertia" default="0.3"/>
  <xacro:arg name="rotor_inertia" default="0.2"/>
  <xacro:arg name="half_length" default="0.5"/>
  <xacro:arg name="steer_degrees" default="30"/>
  <xacro:arg name="friction" default="10"/>

  <xacro:property name="half" value="$(arg half_length)"/>
  <xacro:property name="steer" value="${radians($(arg steer_degrees))}"/>
  <xacro:slab name="board" length="${2 * half}" centre="0"
              mass="${0.75 * $(arg mass)}" inertia="$(arg board_inertia)" colour="blue"/>
  <xacro:slab name="rotor" length="${1.2 * half}" centre="0"
              mass="${0.25 * $(arg mass)}" inertia="$(arg rotor_inertia)" colour="orange"/>
  <xacro:hinge name="psi" parent="board" child="rotor" xyz="0 0 0.05"/>

  <linkwright>
    <wheel link="board" xyz="${half} 0 0" yaw="${steer}" radius="0.04" track="0.3" friction="$(arg friction)"/>
    <wheel link="board" xyz="${-half} 0 0" yaw="${-steer}" radius="0.04" track="0.3" friction="$(arg friction)"/>
  </linkwright>
</robot>
