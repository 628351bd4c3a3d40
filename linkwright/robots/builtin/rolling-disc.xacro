<?xml version="1.0"?>
<!-- A thin uniform disc, with its axle along y. A crown rounds its edge, and leaves its inertia as it is. -->
<robot name="rolling-disc" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="radius" default="0.25"/>
  <xacro:arg name="mass" default="2.0"/>
  <xacro:arg name="crown" default="0.0"/>
  <xacro:arg name="friction" default="1.0"/>

  <xacro:property name="hoop" value="${$(arg mass) * $(arg radius)**2}"/>
  <xacro:disc name="disc" radius="$(arg radius)" mass="$(arg mass)" across="${hoop / 4}" about="${hoop / 2}"
              crown="$(arg crown)" friction="$(arg friction)"/>
</robot>
