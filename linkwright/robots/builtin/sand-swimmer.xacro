<?xml version="1.0"?>
<!-- Three slender rods in sand, laid out like Purcell's swimmer. Mass is in kg/m, along and across are the forces per
     unit length on a rod that moves that way, in N/m, and creep is the speed below which they fade, in m/s. -->
<robot name="sand-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="middle_length" default="$(arg length)"/>
  <xacro:arg name="mass" default="0.2"/>
  <xacro:arg name="along" default="1.0"/>
  <xacro:arg name="across" default="2.0"/>
  <xacro:arg name="creep" default="0.02"/>
  <xacro:arg name="limit" default="2.0"/>

  <xacro:macro name="buried_link" params="name length centre colour">
    <xacro:slab name="${name}" length="${length}" centre="${centre}" colour="${colour}"
                mass="${$(arg mass) * length}" inertia="${$(arg mass) * length**3 / 12}"/>
    <linkwright>
      <drag link="${name}" law="coulomb" from="${centre - length / 2} 0 0" to="${centre + length / 2} 0 0"
            along="$(arg along)" across="$(arg across)" creep="$(arg creep)"/>
    </linkwright>
  </xacro:macro>

  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="middle" value="$(arg middle_length)"/>
  <xacro:buried_link name="middle" length="${middle}" centre="0" colour="orange"/>
  <xacro:buried_link name="rear" length="${length}" centre="${-length / 2}" colour="blue"/>
  <xacro:buried_link name="front" length="${length}" centre="${length / 2}" colour="blue"/>
  <xacro:revolute name="alpha1" parent="middle" child="rear" xyz="${-middle / 2} 0 0" axis="0 0 -1" limit="$(arg limit)"/>
  <xacro:revolute name="alpha2" parent="middle" child="front" xyz="${middle / 2} 0 0" limit="$(arg limit)"/>
</robot>
