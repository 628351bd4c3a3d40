<?xml version="1.0"?>
<!-- A car whose one front wheel is steered and driven, like a tow tractor's. The origin is the middle of the rear
     axle, and the trailer's hitch is on the vertical hitch_offset behind it. -->
<robot name="car-with-trailer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="wheelbase" default="0.5"/>
  <xacro:arg name="track" default="0.36"/>
  <xacro:arg name="radius" default="0.08"/>
  <xacro:arg name="mass" default="8.0"/>
  <xacro:arg name="wheel_mass" default="0.4"/>
  <xacro:arg name="friction" default="1.0"/>
  <xacro:arg name="trailer" default="true"/>
  <xacro:arg name="trailer_length" default="0.6"/>
  <xacro:arg name="trailer_mass" default="4.0"/>
  <xacro:arg name="hitch_offset" default="0.12"/>

  <xacro:property name="wheelbase" value="$(arg wheelbase)"/>
  <xacro:property name="track" value="$(arg track)"/>
  <xacro:property name="r" value="$(arg radius)"/>
  <xacro:property name="wheel_mass" value="$(arg wheel_mass)"/>
  <xacro:macro name="axle" params="name parent x">
    <xacro:road_wheel name="${name}_left" parent="${parent}" xyz="${x} ${track / 2} 0" radius="${r}" mass="${wheel_mass}"/>
    <xacro:road_wheel name="${name}_right" parent="${parent}" xyz="${x} ${-track / 2} 0" radius="${r}" mass="${wheel_mass}"/>
  </xacro:macro>

  <link name="chassis">
    <xacro:inertial mass="$(arg mass)" xyz="${0.3 * wheelbase} 0 ${r / 4}" ixx="${$(arg mass) * track**2 / 16}"
                    iyy="${$(arg mass) * wheelbase**2 / 12}" izz="${$(arg mass) * (track**2 / 16 + wheelbase**2 / 12)}"/>
    <xacro:box size="${wheelbase} ${0.8 * track} ${r}" xyz="${0.25 * wheelbase} 0 ${r / 4}" colour="blue"/>
    <xacro:box size="${wheelbase / 2} ${r} ${0.6 * r}" xyz="${0.8 * wheelbase} 0 ${1.05 * r + r / 4}" colour="blue"/>
    <xacro:box size="${wheelbase / 5} ${r} ${r}" xyz="${0.65 * wheelbase} 0 ${0.7 * r}" colour="blue"/>
  </link>
  <xacro:block name="fork" mass="${wheel_mass}" x="${r / 2}" y="${r / 2}" z="${1.4 * r}" xyz="0 0 ${0.6 * r}" colour="orange"/>
  <xacro:revolute name="steer" parent="chassis" child="fork" xyz="${wheelbase} 0 0" limit="1.2"/>
  <xacro:road_wheel name="drive" parent="fork" xyz="0 0 0" radius="${r}" mass="${wheel_mass}"/>
  <xacro:axle name="rear" parent="chassis" x="0"/>

  <xacro:if value="$(arg trailer)">
    <xacro:property name="length" value="$(arg trailer_length)"/>
    <link name="trailer">
      <xacro:inertial mass="$(arg trailer_mass)" xyz="${-0.8 * length} 0 0" ixx="${$(arg trailer_mass) * track**2 / 16}"
                      iyy="${$(arg trailer_mass) * length**2 / 16}" izz="${$(arg trailer_mass) * (track**2 + length**2) / 16}"/>
      <xacro:box size="${0.7 * length} ${0.8 * track} ${r / 2}" xyz="${-0.85 * length} 0 0" colour="orange"/>
      <xacro:box size="${length / 2} ${r / 4} ${r / 4}" xyz="${-length / 4} 0 0" colour="grey"/>
    </link>
    <xacro:revolute name="hitch" parent="chassis" child="trailer" xyz="${-$(arg hitch_offset)} 0 0" limit="1.4"/>
    <xacro:axle name="trailer" parent="trailer" x="${-length}"/>
  </xacro:if>
</robot>
