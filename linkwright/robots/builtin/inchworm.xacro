<?xml version="1.0"?>
<!-- Three links that arch in the vertical plane. The root is the middle one, and a positive joint bends its end down.
     Each end has slick runners at its tip, and pads that grip. The pads are placed so that they reach the ground, and
     lift the runners off it, once that link is steeper than grip_angle. -->
<robot name="inchworm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="0.1"/>  <!-- of each link -->
  <xacro:arg name="mass" default="0.05"/>  <!-- of each link -->
  <xacro:arg name="grip_angle" default="0.8"/>
  <xacro:arg name="pad_friction" default="0.9"/>
  <xacro:arg name="runner_friction" default="0.15"/>
  <!-- The rear end has two of each, side by side. With one of each in front, statics decides every foot's load. -->
  <xacro:arg name="front_pair" default="false"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="angle" value="$(arg grip_angle)"/>
  <xacro:property name="radius" value="${length / 20}"/>
  <xacro:property name="spacing" value="${length / 5}"/>  <!-- from a runner to its pad -->

  <xacro:macro name="round_foot" params="link xyz friction">
    <linkwright>
      <foot link="${link}" xyz="${xyz}" radius="${radius}"
            forward="${friction}" backward="${friction}" sideways="${friction}"/>
    </linkwright>
  </xacro:macro>
  <xacro:macro name="feet" params="link x z friction pair">
    <xacro:round_foot link="${link}" xyz="${x} ${length / 4 if pair else 0} ${z}" friction="${friction}"/>
    <xacro:if value="${pair}">
      <xacro:round_foot link="${link}" xyz="${x} ${-length / 4} ${z}" friction="${friction}"/>
    </xacro:if>
  </xacro:macro>

  <!-- way is 1 at the front and −1 at the rear. -->
  <xacro:macro name="end" params="name way pair">
    <xacro:property name="pad_x" value="${way * (length + spacing * cos(angle))}"/>
    <xacro:property name="pad_z" value="${spacing * sin(angle)}"/>
    <xacro:property name="width" value="${(0.6 if pair else 0.15) * length}"/>
    <link name="${name}_link">
      <xacro:inertial mass="$(arg mass)" xyz="${way * length / 2} 0 0" ixx="${$(arg mass) * length**2 / 48}"
                      iyy="${$(arg mass) * length**2 / 12}" izz="${$(arg mass) * length**2 * 5 / 48}"/>
      <xacro:box size="${length} ${length / 2} ${radius}" xyz="${way * length / 2} 0 0" colour="blue"/>
      <xacro:cylinder radius="${radius / 2}" length="${spacing}" xyz="${(way * length + pad_x) / 2} 0 ${pad_z / 2}"
                      rpy="0 ${way * (pi / 2 - angle)} 0" colour="blue"/>
      <xacro:cylinder radius="${radius}" length="${width}" xyz="${way * length} 0 0" rpy="${pi / 2} 0 0"
                      colour="grey"/>
      <xacro:cylinder radius="${radius}" length="${width}" xyz="${pad_x} 0 ${pad_z}" rpy="${pi / 2} 0 0"
                      colour="orange"/>
    </link>
    <xacro:revolute name="${name}" parent="middle" child="${name}_link" xyz="${way * length / 2} 0 0" axis="0 ${way} 0"
                    limit="2"/>
    <xacro:feet link="${name}_link" x="${way * length}" z="0" friction="$(arg runner_friction)" pair="${pair}"/>
    <xacro:feet link="${name}_link" x="${pad_x}" z="${pad_z}" friction="$(arg pad_friction)" pair="${pair}"/>
  </xacro:macro>

  <xacro:block name="middle" mass="$(arg mass)" x="${length}" y="${length / 2}" z="${radius}" colour="orange"/>
  <xacro:end name="rear" way="-1" pair="true"/>
  <xacro:end name="front" way="1" pair="$(arg front_pair)"/>
</robot>
