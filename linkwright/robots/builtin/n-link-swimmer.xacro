<?xml version="1.0"?>
<!-- A chain of slender rods in a viscous fluid. The root is the head's centre, and the chain trails along −x.
     Mass is per unit length, and drag per unit length and speed. -->
<robot name="n-link-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="links" default="6"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="mass" default="0.05"/>
  <xacro:arg name="along" default="1.0"/>
  <xacro:arg name="across" default="2.0"/>
  <xacro:arg name="limit" default="2.0"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:swimming_link name="link1" length="${length}" centre="0" colour="orange"/>
  <xacro:macro name="tail" params="i">
    <xacro:if value="${i &lt; $(arg links)}">
      <xacro:swimming_link name="link${i + 1}" length="${length}" centre="${-length / 2}" colour="blue"/>
      <xacro:revolute name="alpha${i}" parent="link${i}" child="link${i + 1}" limit="$(arg limit)"
                      xyz="${-length / 2 if i == 1 else -length} 0 0"/>
      <xacro:tail i="${i + 1}"/>
    </xacro:if>
  </xacro:macro>
  <xacro:tail i="1"/>
</robot>
