<?xml version="1.0"?>
<!-- A rigid body on a blade, which is the root frame, and a caster ahead of it. -->
<robot name="chaplygin-sleigh" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="mass" default="1.0"/>
  <xacro:arg name="inertia" default="0.25"/>
  <xacro:arg name="offset" default="0.5"/>
  <xacro:arg name="friction" default="10"/>

  <xacro:property name="offset" value="$(arg offset)"/>
  <xacro:slab name="sleigh" length="${2 * offset}" centre="${offset}"
              mass="$(arg mass)" inertia="$(arg inertia)" colour="blue"/>

  <linkwright>
    <wheel link="sleigh" xyz="0 0 0" radius="0.04" track="0.4" friction="$(arg friction)"/>
    <caster link="sleigh" xyz="${2 * offset} 0 0" radius="0.04"/>
  </linkwright>
</robot>
