<?xml version="1.0"?>
<!-- A round head and a rigid helical tail in a viscous fluid, with a motor between them. The root is the head's centre,
     and the tail is a right-handed helix about −x, made of straight segments. -->
<robot name="helical-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="head_radius" default="0.15"/>
  <!-- That of the fluid around the head, in Pa·s. -->
  <xacro:arg name="viscosity" default="0.5"/>
  <!-- The helix: its radius, its length along its axis, and the straight segments in each of its equal strands. -->
  <xacro:arg name="radius" default="0.12"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="turns" default="1.5"/>
  <xacro:arg name="segments" default="9"/>
  <xacro:arg name="strands" default="1"/>
  <!-- The tail's drag per unit length and speed. -->
  <xacro:arg name="along" default="1.0"/>
  <xacro:arg name="across" default="2.0"/>
  <!-- Of the head, and again of the tail, whose inertia is that of a thin tube. -->
  <xacro:arg name="mass" default="0.05"/>

  <xacro:property name="head" value="$(arg head_radius)"/>
  <xacro:property name="radius" value="$(arg radius)"/>
  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="segments" value="$(arg segments)"/>
  <xacro:property name="strands" value="$(arg strands)"/>
  <xacro:if value="${min(segments, strands) &lt; 1 or segments % 1 + strands % 1 != 0}">
    ${xacro.fatal('segments and strands must be whole numbers, from 1')}
  </xacro:if>
  <xacro:property name="mass" value="$(arg mass)"/>
  <xacro:property name="tube" value="${mass * (radius**2 / 2 + length**2 / 12)}"/>
  <!-- What each segment adds along x and about it. -->
  <xacro:property name="rise" value="${-length / segments}"/>
  <xacro:property name="sweep" value="${-2 * pi * $(arg turns) / segments}"/>
  <xacro:property name="chord" value="${2 * radius * sin(sweep / 2)}"/>

  <!-- The shapes or the drag tags of the segments from first up to last, counted through all the strands. -->
  <xacro:macro name="helix" params="first last drawn">
    <xacro:if value="${last - first > 1}">
      <xacro:helix first="${first}" last="${(first + last) // 2}" drawn="${drawn}"/>
      <xacro:helix first="${(first + last) // 2}" last="${last}" drawn="${drawn}"/>
    </xacro:if>
    <xacro:if value="${last - first == 1}">
      <xacro:property name="x" value="${first % segments * rise}"/>
      <xacro:property name="angle" value="${first % segments * sweep + first // segments * 2 * pi / strands}"/>
      <xacro:if value="${drawn}">
        <xacro:property name="middle" value="${angle + sweep / 2}"/>
        <xacro:property name="inset" value="${radius * cos(sweep / 2)}"/>
        <xacro:cylinder radius="${radius / 8}" length="${hypot(rise, chord)}" colour="blue"
                        xyz="${x + rise / 2} ${inset * cos(middle)} ${inset * sin(middle)}"
                        rpy="0 ${atan2(hypot(rise, chord * sin(middle)), chord * cos(middle))}
                             ${atan2(-chord * sin(middle), rise)}"/>
      </xacro:if>
      <xacro:unless value="${drawn}">
        <drag link="tail" law="linear" along="$(arg along)" across="$(arg across)"
              from="${x} ${radius * cos(angle)} ${radius * sin(angle)}"
              to="${x + rise} ${radius * cos(angle + sweep)} ${radius * sin(angle + sweep)}"/>
      </xacro:unless>
    </xacro:if>
  </xacro:macro>

  <!-- Three such rods at right angles have exactly the drag of a sphere: 6πμa against moving, and 8πμa³ against turning. -->
  <xacro:macro name="head_rod" params="x:=0 y:=0 z:=0">
    <drag link="head" law="linear" along="0" across="${0.75 * pi * $(arg viscosity)}"
          from="${-2 * x} ${-2 * y} ${-2 * z}" to="${2 * x} ${2 * y} ${2 * z}"/>
  </xacro:macro>

  <link name="head">
    <xacro:inertial mass="${mass}" ixx="${0.4 * mass * head**2}" iyy="${0.4 * mass * head**2}" izz="${0.4 * mass * head**2}"/>
    <xacro:ball radius="${head}" colour="orange"/>
    <xacro:box size="${head} ${2.05 * head} ${head / 4}" colour="grey"/>
  </link>
  <link name="tail">
    <xacro:inertial mass="${mass}" xyz="${-length / 2} 0 0" ixx="${mass * radius**2}" iyy="${tube}" izz="${tube}"/>
    <xacro:cylinder radius="${radius / 8}" length="${2 * radius}" rpy="${pi / 2} 0 0" colour="grey"/>
    <xacro:helix first="0" last="${strands * segments}" drawn="true"/>
  </link>
  <xacro:hinge name="motor" parent="head" child="tail" xyz="${-head} 0 0" axis="1 0 0"/>
  <linkwright>
    <xacro:head_rod x="${head}"/>
    <xacro:head_rod y="${head}"/>
    <xacro:head_rod z="${head}"/>
    <xacro:helix first="0" last="${strands * segments}" drawn="false"/>
  </linkwright>
</robot>
