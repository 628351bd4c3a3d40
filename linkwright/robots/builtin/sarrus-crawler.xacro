<?xml version="1.0"?>
<!-- Three plates joined by two Sarrus linkages, on feet that slide forward and grip backward. The root is the middle
     plate. A passive hinge in it lets all three pairs of feet carry their share.
     With tie > 0, a telescopic spring of that stiffness joins the end plates, so one linkage folds as the other opens.
     With fold_sum > 0, a gear does that instead: it keeps −(rear_qA + front_qA) at that angle.
     waist_drop lowers the hinge from the middle of the plate; at 0.03 it is on the axle of the middle feet. -->
<robot name="sarrus-crawler" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:include filename="_sarrus.xacro"/>
  <xacro:arg name="forward" default="0.1"/>
  <xacro:arg name="backward" default="1.0"/>
  <xacro:arg name="sideways" default="0.5"/>
  <xacro:arg name="tie" default="0"/>
  <xacro:arg name="knee_stiffness" default="0"/>
  <xacro:arg name="fold_sum" default="0"/>
  <xacro:arg name="waist_drop" default="0"/>

  <xacro:property name="length" value="0.06"/>
  <xacro:property name="rod" value="${0.02 if $(arg tie) else 0}"/>
  <xacro:macro name="plate" params="name mass">
    <xacro:block name="${name}" mass="${mass}" x="0.006" y="${length}" z="${length}" colour="orange"/>
  </xacro:macro>
  <xacro:macro name="feet" params="link">
    <linkwright>
      <foot link="${link}" xyz="0 0.03 -0.03" radius="0.006"
            forward="$(arg forward)" backward="$(arg backward)" sideways="$(arg sideways)"/>
      <foot link="${link}" xyz="0 -0.03 -0.03" radius="0.006"
            forward="$(arg forward)" backward="$(arg backward)" sideways="$(arg sideways)"/>
    </linkwright>
  </xacro:macro>

  <xacro:plate name="middle" mass="0.12"/>
  <xacro:block name="waist" mass="0.12" x="0.006" y="${length}" z="${length}" xyz="0 0 $(arg waist_drop)" colour="orange"/>
  <xacro:plate name="front" mass="${0.1 - rod}"/>
  <xacro:plate name="rear" mass="${0.1 - rod}"/>
  <xacro:hinge name="pitch" parent="middle" child="waist" xyz="0 0 ${-$(arg waist_drop)}" rpy="0 0 ${pi}" axis="0 1 0"/>
  <xacro:sarrus name="front_" base="middle" top="front" length="${length}" mass="0.02" roll1="${-pi / 4}" roll2="${pi / 4}"
                leader="${'rear_qA' if $(arg fold_sum) else ''}" total="${-$(arg fold_sum)}"/>
  <xacro:sarrus name="rear_" base="waist" top="rear" length="${length}" mass="0.02" roll1="${-pi / 4}" roll2="${pi / 4}"
                z="$(arg waist_drop)"/>
  <link name="rear_sole"/>
  <joint name="rear_turned" type="fixed">
    <parent link="rear"/>
    <child link="rear_sole"/>
    <origin rpy="0 0 ${pi}"/>
  </joint>
  <xacro:feet link="rear_sole"/>
  <xacro:feet link="middle"/>
  <xacro:feet link="front"/>

  <xacro:if value="${rod > 0}">
    <xacro:block name="sleeve" mass="${rod}" x="0.1" y="0.008" z="0.008" xyz="0.05 0 0" colour="grey"/>
    <xacro:block name="plunger" mass="${rod}" x="0.1" y="0.005" z="0.005" xyz="-0.05 0 0" colour="grey"/>
    <xacro:hinge name="tie_pitch" parent="rear_sole" child="sleeve" xyz="0 0 0" axis="0 1 0"/>
    <joint name="tie" type="prismatic">
      <parent link="sleeve"/>
      <child link="plunger"/>
      <axis xyz="1 0 0"/>
      <limit lower="0" upper="1" effort="0" velocity="0"/>
      <dynamics damping="4"/>
    </joint>
    <linkwright>
      <loop link="plunger" xyz="0 0 0" to_link="front" to_xyz="0 0 0"/>
      <spring joint="tie" stiffness="$(arg tie)" rest="${2 * length * (cos(0.25) + cos(1.35))}"/>
      <spring joint="front_qB" stiffness="$(arg knee_stiffness)" rest="1.6"/>
      <spring joint="rear_qB" stiffness="$(arg knee_stiffness)" rest="1.6"/>
    </linkwright>
  </xacro:if>
</robot>
