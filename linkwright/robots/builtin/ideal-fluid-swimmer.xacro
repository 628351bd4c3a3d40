<?xml version="1.0"?>
<!-- Three ellipses end to end in a planar ideal fluid, each as if it were alone there. Their semi-axes are a and b, and
     the densities are per unit area. The root is the first link's centre, with x toward the others. -->
<robot name="ideal-fluid-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="a" default="0.5"/>
  <xacro:arg name="b" default="0.05"/>
  <xacro:arg name="density" default="1.0"/>
  <xacro:arg name="fluid_density" default="1.0"/>
  <xacro:arg name="limit" default="2.0"/>

  <xacro:property name="a" value="$(arg a)"/>
  <xacro:property name="b" value="$(arg b)"/>
  <xacro:property name="body" value="${$(arg density) * pi * a * b}"/>
  <xacro:property name="fluid" value="${$(arg fluid_density) * pi}"/>
  <xacro:macro name="ellipse" params="name centre colour">
    <link name="${name}">
      <xacro:inertial mass="${body}" xyz="${centre} 0 0" ixx="${body * b**2 / 4}" iyy="${body * a**2 / 4}"
                      izz="${body * (a**2 + b**2) / 4}"/>
      <xacro:box size="${2 * a} ${2 * b} ${b}" xyz="${centre} 0 0" colour="${colour}"/>
    </link>
    <linkwright>
      <added_mass link="${name}" xyz="${centre} 0 0" mass="${fluid * b**2} ${fluid * a**2} 0"
                  inertia="0 0 ${fluid * (a**2 - b**2)**2 / 8}"/>
    </linkwright>
  </xacro:macro>

  <xacro:ellipse name="link1" centre="0" colour="orange"/>
  <xacro:ellipse name="link2" centre="${a}" colour="blue"/>
  <xacro:ellipse name="link3" centre="${a}" colour="blue"/>
  <xacro:revolute name="alpha1" parent="link1" child="link2" xyz="${a} 0 0" limit="$(arg limit)"/>
  <xacro:revolute name="alpha2" parent="link2" child="link3" xyz="${2 * a} 0 0" limit="$(arg limit)"/>
</robot>
