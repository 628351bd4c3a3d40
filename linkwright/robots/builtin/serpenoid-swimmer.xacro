<?xml version="1.0"?>
<!-- A slender body in a viscous fluid, cut into equal links. The root is the centre of the first, and the chain trails
     along −x. Mass is per unit length, and drag per unit length and speed. -->
<robot name="serpenoid-swimmer" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="links" default="6"/>
  <!-- Of the whole body. -->
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="mass" default="0.05"/>
  <xacro:arg name="along" default="1.0"/>
  <xacro:arg name="across" default="2.0"/>
  <!-- The largest curvature times the body's length. Each joint's limit is its share of that. -->
  <xacro:arg name="curvature_limit" default="12.0"/>

  <xacro:property name="links" value="$(arg links)"/>
  <xacro:if value="${links &lt; 1 or links % 1 != 0}">${xacro.fatal('links must be a whole number, from 1')}</xacro:if>
  <xacro:property name="body" value="$(arg length)"/>
  <xacro:property name="piece" value="${body / links}"/>
  <xacro:property name="piece_mass" value="${$(arg mass) * piece}"/>
  <xacro:property name="inertia" value="${piece_mass * piece**2 / 12}"/>

  <xacro:macro name="from_link" params="i">
    <xacro:property name="centre" value="${0 if i == 1 else -piece / 2}"/>
    <link name="link${i}">
      <xacro:inertial mass="${piece_mass}" xyz="${centre} 0 0" ixx="${inertia / 2}" iyy="${inertia}" izz="${inertia}"/>
      <xacro:box size="${piece} ${body / 40} ${body / 40}" xyz="${centre} 0 0" colour="${'orange' if i == 1 else 'blue'}"/>
    </link>
    <linkwright>
      <drag link="link${i}" law="linear" from="${centre - piece / 2} 0 0" to="${centre + piece / 2} 0 0"
            along="$(arg along)" across="$(arg across)"/>
    </linkwright>
    <xacro:if value="${i &lt; links}">
      <xacro:revolute name="alpha${i}" parent="link${i}" child="link${i + 1}" xyz="${centre - piece / 2} 0 0"
                      limit="${$(arg curvature_limit) / links}"/>
      <xacro:from_link i="${i + 1}"/>
    </xacro:if>
  </xacro:macro>
  <xacro:from_link i="1"/>
</robot>
