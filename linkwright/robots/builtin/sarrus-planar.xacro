<?xml version="1.0"?>
<!-- The planar model of the Sarrus linkage. Its three constraints (the ends of B and D are level in x and a fixed
     distance apart, and B's end stays on the x axis) are a plate that slides along x and is hinged to both. -->
<robot name="sarrus-planar" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:include filename="_sarrus.xacro"/>
  <xacro:arg name="length" default="0.06"/>
  <xacro:arg name="link_mass" default="0.02"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:macro name="plate" params="name">
    <xacro:block name="${name}" mass="$(arg link_mass)" x="${length / 20}" y="${length}" z="${length * 0.7}"
                 xyz="0 ${length / 2} 0" colour="orange"/>
  </xacro:macro>
  <xacro:macro name="chain" params="first second y colour">
    <xacro:flap name="${first}" length="${length}" mass="$(arg link_mass)" colour="${colour}"/>
    <xacro:flap name="${second}" length="${length}" mass="$(arg link_mass)" colour="${colour}"/>
    <xacro:hinge name="q${first}" parent="base" child="${first}" xyz="0 ${y} 0"/>
    <xacro:hinge name="q${second}" parent="${first}" child="${second}" xyz="${length} 0 0"/>
    <linkwright>
      <loop link="${second}" xyz="${length} 0 0" axis="0 0 1" to_link="top" to_xyz="0 ${y} 0"/>
    </linkwright>
  </xacro:macro>
  <xacro:plate name="base"/>
  <xacro:plate name="top"/>
  <xacro:chain first="A" second="B" y="0" colour="blue"/>
  <xacro:chain first="E" second="D" y="${length}" colour="grey"/>
  <joint name="extension" type="prismatic">
    <parent link="base"/>
    <child link="top"/>
    <axis xyz="1 0 0"/>
    <limit lower="${length / 10}" upper="${3 * length}" effort="0" velocity="0"/>
  </joint>
</robot>
