<?xml version="1.0"?>
<!-- IFToMM benchmark A02: five uniform rods of 1 kg and 1 m. Angles are from +x toward +z, each from the link before. -->
<robot name="double-four-bar" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:rod name="frame" length="2" mass="1" colour="grey"/>
  <xacro:macro name="crank" params="i">
    <xacro:rod name="crank${i}" length="1" mass="1" colour="orange"/>
    <xacro:hinge name="crank${i}" parent="frame" child="crank${i}" xyz="${i - 1} 0 0" axis="0 -1 0"/>
  </xacro:macro>
  <xacro:macro name="coupler" params="i">
    <xacro:rod name="coupler${i}" length="1" mass="1" colour="blue"/>
    <xacro:hinge name="coupler${i}" parent="crank${i}" child="coupler${i}" xyz="1 0 0" axis="0 -1 0"/>
    <linkwright>
      <loop link="coupler${i}" xyz="1 0 0" to_link="crank${i + 1}" to_xyz="1 0 0" axis="0 1 0"/>
    </linkwright>
  </xacro:macro>
  <xacro:crank i="1"/>
  <xacro:crank i="2"/>
  <xacro:crank i="3"/>
  <xacro:coupler i="1"/>
  <xacro:coupler i="2"/>
</robot>
