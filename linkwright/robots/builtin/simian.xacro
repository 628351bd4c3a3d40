<?xml version="1.0"?>
<!-- An approximation of RoboSimian: four identical limbs on a torso. -->
<robot name="simian" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="torso_mass" default="40"/>
  <xacro:arg name="friction" default="0.8"/>
  <xacro:include filename="_limb.xacro"/>

  <xacro:crate name="torso" mass="$(arg torso_mass)" x="0.93" y="0.5" z="0.24" colour="orange"/>

  <xacro:macro name="leg" params="name x y">
    <xacro:limb name="${name}" parent="torso" xyz="${0.29326 * x} ${0.2094 * y} -0.0365" rpy="0 ${pi / 2} 0"/>
    <xacro:sole link="${name}_tip" radius="0.04"/>
  </xacro:macro>
  <xacro:leg name="fl" x="1" y="1"/>
  <xacro:leg name="fr" x="1" y="-1"/>
  <xacro:leg name="hl" x="-1" y="1"/>
  <xacro:leg name="hr" x="-1" y="-1"/>
</robot>
