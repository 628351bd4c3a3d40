<?xml version="1.0"?>
<!-- Two driven wheels on one axle line, and a caster behind. The origin is midway between the wheels. -->
<robot name="differential-drive" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="radius" default="0.05"/>
  <xacro:arg name="track" default="0.3"/>
  <xacro:arg name="mass" default="3.0"/>
  <xacro:arg name="wheel_mass" default="0.2"/>
  <xacro:arg name="friction" default="1.0"/>

  <xacro:property name="r" value="$(arg radius)"/>
  <xacro:property name="track" value="$(arg track)"/>
  <xacro:block name="chassis" mass="$(arg mass)" x="${track}" y="${0.8 * track}" z="${r}"
               xyz="${-track / 5} 0 ${r / 5}" colour="blue"/>
  <xacro:road_wheel name="left" parent="chassis" xyz="0 ${track / 2} 0" radius="${r}" mass="$(arg wheel_mass)"/>
  <xacro:road_wheel name="right" parent="chassis" xyz="0 ${-track / 2} 0" radius="${r}" mass="$(arg wheel_mass)"/>

  <linkwright>
    <caster link="chassis" xyz="${-0.6 * track} 0 ${-0.6 * r}" radius="${0.4 * r}"/>
  </linkwright>
</robot>
