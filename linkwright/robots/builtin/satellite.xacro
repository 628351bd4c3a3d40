<?xml version="1.0"?>
<!-- A free-floating box with an arm on its +z face. The arm turns about z at its base, and has a shoulder and an elbow
     about y. At zero it points along z. The root is the box's centre. -->
<robot name="satellite" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="bus_mass" default="100.0"/>
  <!-- The bus is this long in x, and 0.8 and 0.6 of it in y and z. -->
  <xacro:arg name="bus_size" default="1.0"/>
  <!-- How far along x from the centre of that face the arm is mounted. -->
  <xacro:arg name="mount" default="0.3"/>
  <!-- Of each of the arm's two links, which are uniform square bars. -->
  <xacro:arg name="arm_mass" default="6.0"/>
  <xacro:arg name="arm_length" default="0.8"/>

  <xacro:property name="size" value="$(arg bus_size)"/>
  <xacro:property name="reach" value="$(arg arm_length)"/>

  <xacro:macro name="bar" params="name colour">
    <xacro:block name="${name}" mass="$(arg arm_mass)" x="${reach / 10}" y="${reach / 10}" z="${reach}"
                 xyz="0 0 ${reach / 2}" colour="${colour}"/>
  </xacro:macro>

  <xacro:block name="bus" mass="$(arg bus_mass)" x="${size}" y="${0.8 * size}" z="${0.6 * size}" colour="orange"/>
  <link name="turret"/>
  <xacro:bar name="upper_arm" colour="blue"/>
  <xacro:bar name="forearm" colour="blue"/>
  <xacro:revolute name="azimuth" parent="bus" child="turret" xyz="$(arg mount) 0 ${0.3 * size}" limit="3.0"/>
  <xacro:revolute name="shoulder" parent="turret" child="upper_arm" xyz="0 0 0" axis="0 1 0" limit="1.4"/>
  <xacro:revolute name="elbow" parent="upper_arm" child="forearm" xyz="0 0 ${reach}" axis="0 1 0" limit="2.4"/>
</robot>
