<?xml version="1.0"?>
<!-- An inverted pendulum on two driven wheels. The origin is midway between them, and height is from there to the
     body's centre of mass. -->
<robot name="balancer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="radius" default="0.08"/>
  <xacro:arg name="track" default="0.3"/>
  <xacro:arg name="height" default="0.25"/>
  <xacro:arg name="mass" default="4.0"/>
  <xacro:arg name="wheel_mass" default="0.4"/>
  <xacro:arg name="friction" default="1.0"/>

  <xacro:property name="r" value="$(arg radius)"/>
  <xacro:property name="track" value="$(arg track)"/>
  <xacro:property name="height" value="$(arg height)"/>
  <xacro:block name="body" mass="$(arg mass)" x="${r}" y="${0.8 * track}" z="${2 * height}" xyz="0 0 ${height}" colour="blue"/>
  <xacro:road_wheel name="left" parent="body" xyz="0 ${track / 2} 0" radius="${r}" mass="$(arg wheel_mass)"/>
  <xacro:road_wheel name="right" parent="body" xyz="0 ${-track / 2} 0" radius="${r}" mass="$(arg wheel_mass)"/>
</robot>
