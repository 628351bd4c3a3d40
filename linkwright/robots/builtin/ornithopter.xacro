<?xml version="1.0"?>
<!-- A body and two wings of two plates each, in the y–z plane. A positive angle raises either wing.
     With guide:=true the body slides on a vertical rail, which needs a fixed base.
     A stiffness above zero, in N·m/rad, puts a spring on both shoulders or both elbows, relaxed at the rest angle. -->
<robot name="ornithopter" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="chord" default="0.5"/>
  <xacro:arg name="body_mass" default="1.0"/>
  <xacro:arg name="wing_mass" default="1.0"/>
  <xacro:arg name="density" default="1.225"/>
  <xacro:arg name="drag_coefficient" default="1.28"/>
  <xacro:arg name="guide" default="false"/>
  <xacro:arg name="shoulder_stiffness" default="0"/>
  <xacro:arg name="shoulder_rest" default="0"/>
  <xacro:arg name="elbow_stiffness" default="0"/>
  <xacro:arg name="elbow_rest" default="0"/>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="chord" value="$(arg chord)"/>
  <xacro:property name="height" value="${length / 5}"/>

  <xacro:if value="$(arg guide)">
    <link name="rail">
      <xacro:box size="${length / 40} ${length / 40} ${12 * length}" xyz="0 0 ${4 * length}" colour="grey"/>
    </link>
    <joint name="height" type="prismatic">
      <parent link="rail"/>
      <child link="body"/>
      <axis xyz="0 0 1"/>
      <limit lower="-1000" upper="1000" effort="0" velocity="0"/>
    </joint>
  </xacro:if>
  <xacro:block name="body" mass="$(arg body_mass)" x="${chord}" y="${length}" z="${height}" colour="orange"/>

  <xacro:macro name="plate" params="name joint parent at side">
    <link name="${name}">
      <xacro:property name="mass" value="$(arg wing_mass)"/>
      <xacro:inertial mass="${mass}" xyz="0 ${side * length / 2} 0" ixx="${mass * length**2 / 12}"
                      iyy="${mass * chord**2 / 12}" izz="${mass * (length**2 + chord**2) / 12}"/>
      <xacro:box size="${chord} ${0.98 * length} ${length / 50}" xyz="0 ${side * length / 2} 0" colour="blue"/>
    </link>
    <xacro:hinge name="${joint}" parent="${parent}" child="${name}" xyz="0 ${side * at} 0" axis="${side} 0 0"/>
    <linkwright>
      <drag link="${name}" law="quadratic" from="0 0 0" to="0 ${side * length} 0" normal="0 0 1"
            along="0" across="${$(arg density) * $(arg drag_coefficient) * chord / 2}"/>
    </linkwright>
  </xacro:macro>
  <xacro:macro name="joint_spring" params="joint stiffness rest">
    <xacro:if value="${stiffness != 0}">
      <linkwright>
        <spring joint="${joint}" stiffness="${stiffness}" rest="${rest}"/>
      </linkwright>
    </xacro:if>
  </xacro:macro>
  <xacro:macro name="wing" params="name side">
    <xacro:plate name="${name}_inner" joint="${name}_shoulder" parent="body" at="${length / 2}" side="${side}"/>
    <xacro:plate name="${name}_outer" joint="${name}_elbow" parent="${name}_inner" at="${length}" side="${side}"/>
    <xacro:joint_spring joint="${name}_shoulder" stiffness="$(arg shoulder_stiffness)" rest="$(arg shoulder_rest)"/>
    <xacro:joint_spring joint="${name}_elbow" stiffness="$(arg elbow_stiffness)" rest="$(arg elbow_rest)"/>
  </xacro:macro>
  <xacro:wing name="right" side="1"/>
  <xacro:wing name="left" side="-1"/>
</robot>
