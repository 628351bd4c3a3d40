<?xml version="1.0"?>
<!-- Three uniform rods with nothing to push against. -->
<robot name="floating-snake" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="mass" default="1.0"/>

  <xacro:three_links length="$(arg length)" mass="$(arg mass)"/>
</robot>
