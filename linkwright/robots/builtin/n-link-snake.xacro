<?xml version="1.0"?>
<!-- A chain of links, each on a passive axle or on a pair of scales. The root is the head's centre, and the chain
     trails along −x. -->
<robot name="n-link-snake" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="links" default="6"/>
  <xacro:arg name="length" default="0.15"/>
  <xacro:arg name="mass" default="0.2"/>
  <xacro:arg name="scales" default="false"/>
  <xacro:arg name="friction" default="0.6"/>
  <xacro:arg name="rolling_damping" default="0.05"/>
  <xacro:arg name="forward" default="0.05"/>
  <xacro:arg name="backward" default="0.3"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:macro name="scale" params="link xyz">
    <foot link="${link}" xyz="${xyz}" radius="${length / 12}"
          forward="$(arg forward)" backward="$(arg backward)" sideways="$(arg friction)"/>
  </xacro:macro>
  <xacro:macro name="segment" params="name centre colour">
    <xacro:block name="${name}" mass="$(arg mass)" x="${0.9 * length}" y="${length / 3}" z="${length / 5}"
                 xyz="${centre} 0 0" colour="${colour}"/>
    <linkwright>
      <xacro:if value="$(arg scales)">
        <xacro:scale link="${name}" xyz="${centre} ${length / 6} ${-length / 12}"/>
        <xacro:scale link="${name}" xyz="${centre} ${-length / 6} ${-length / 12}"/>
      </xacro:if>
      <xacro:unless value="$(arg scales)">
        <wheel link="${name}" xyz="${centre} 0 0" radius="${length / 6}" track="${length / 2}"
               friction="$(arg friction)" rolling_damping="$(arg rolling_damping)"/>
      </xacro:unless>
    </linkwright>
  </xacro:macro>

  <xacro:segment name="link1" centre="0" colour="orange"/>
  <xacro:macro name="tail" params="i">
    <xacro:if value="${i &lt; $(arg links)}">
      <xacro:segment name="link${i + 1}" centre="${-length / 2}" colour="blue"/>
      <xacro:revolute name="alpha${i}" parent="link${i}" child="link${i + 1}" limit="1.5"
                      xyz="${-length / 2 if i == 1 else -length} 0 0"/>
      <xacro:tail i="${i + 1}"/>
    </xacro:if>
  </xacro:macro>
  <xacro:tail i="1"/>
</robot>
