<?xml version="1.0"?>
<!-- Kane and Scher's cat: two uniform cylinders, joined at the waist by a spine that bends in any direction and cannot
     twist. The root is the front half, with its origin at the waist, x towards the head and z towards the back.
     The head and the legs have shapes and no mass. -->
<robot name="falling-cat" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <!-- Of each half. -->
  <xacro:arg name="mass" default="2.0"/>
  <xacro:arg name="length" default="0.24"/>
  <xacro:arg name="radius" default="0.05"/>
  <!-- The spine's height as it stands, and the distance from the left paws to the right. The legs are rigid, so they
       are spread as for a landing: on a stance much narrower than twice its height, it rocks over. -->
  <xacro:arg name="height" default="0.14"/>
  <xacro:arg name="stance" default="0.22"/>
  <!-- The largest bends towards the belly, towards the back and to either side, in rad. -->
  <xacro:arg name="curl_limit" default="1.9"/>
  <xacro:arg name="arch_limit" default="0.9"/>
  <xacro:arg name="side_limit" default="1.5"/>

  <xacro:property name="mass" value="$(arg mass)"/>
  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="radius" value="$(arg radius)"/>
  <xacro:property name="paw" value="${radius / 3}"/>
  <xacro:property name="drop" value="${$(arg height) - paw}"/>
  <xacro:property name="across" value="${mass * (3 * radius**2 + length**2) / 12}"/>

  <xacro:macro name="leg" params="x y">
    <xacro:cylinder radius="${radius / 4}" length="${hypot(y, drop)}" xyz="${x} ${y / 2} ${-drop / 2}"
                    rpy="${atan2(y, drop)} 0 0" colour="grey"/>
    <xacro:ball radius="${paw}" xyz="${x} ${y} ${-drop}" colour="grey"/>
    <collision>
      <origin xyz="${x} ${y} ${-drop}"/>
      <geometry><sphere radius="${paw}"/></geometry>
    </collision>
  </xacro:macro>

  <xacro:macro name="half" params="name end colour">
    <link name="${name}">
      <xacro:inertial mass="${mass}" xyz="${end / 2} 0 0" ixx="${mass * radius**2 / 2}" iyy="${across}" izz="${across}"/>
      <xacro:cylinder radius="${radius}" length="${length}" xyz="${end / 2} 0 0" rpy="0 ${pi / 2} 0" colour="${colour}"/>
      <xacro:ball radius="${radius}" xyz="${0 if end &lt; 0 else end + radius / 2} 0 ${0 if end &lt; 0 else radius / 2}"
                  colour="${colour}"/>
      <collision>
        <origin xyz="${end / 2} 0 0" rpy="0 ${pi / 2} 0"/>
        <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
      </collision>
      <xacro:leg x="${0.8 * end}" y="${$(arg stance) / 2}"/>
      <xacro:leg x="${0.8 * end}" y="${-$(arg stance) / 2}"/>
    </link>
  </xacro:macro>

  <xacro:half name="front" end="${length}" colour="orange"/>
  <link name="front_waist"/>
  <link name="rear_waist"/>
  <xacro:half name="rear" end="${-length}" colour="blue"/>

  <!-- Half of the sideways bend comes before the curl, and half after it. Such a product of rotations is one rotation
       about an axis across the body, so it has no twist, which two hinges alone would have. -->
  <xacro:revolute name="side" parent="front" child="front_waist" xyz="0 0 0" limit="${$(arg side_limit) / 2}"/>
  <joint name="curl" type="revolute">
    <parent link="front_waist"/>
    <child link="rear_waist"/>
    <axis xyz="0 -1 0"/>
    <limit lower="${-$(arg arch_limit)}" upper="$(arg curl_limit)" effort="0" velocity="0"/>
  </joint>
  <joint name="rear_side" type="continuous">
    <parent link="rear_waist"/>
    <child link="rear"/>
    <axis xyz="0 0 1"/>
    <mimic joint="side"/>
  </joint>
</robot>
