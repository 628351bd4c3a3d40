<?xml version="1.0"?>
<!-- A snake without wheels or scales: a chain of smooth bars. The root is the head's nose, and the chain trails along −x. -->
<robot name="smooth-snake" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="links" value="12"/>
  <xacro:property name="length" value="0.1"/>
  <xacro:macro name="bar" params="i">
    <link name="link${i}">
      <inertial>
        <origin xyz="${-length / 2} 0 0"/>
        <mass value="0.2"/>
        <inertia ixx="4e-5" iyy="2e-4" izz="2e-4" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision>
        <origin xyz="${-length / 2} 0 0" rpy="0 ${pi / 2} 0"/>
        <geometry><capsule radius="0.02" length="${length}"/></geometry>
      </collision>
      <contact><lateral_friction value="0.2"/></contact>
    </link>
    <xacro:if value="${i &lt; links}">
      <joint name="joint${i}" type="continuous">
        <parent link="link${i}"/>
        <child link="link${i + 1}"/>
        <origin xyz="${-length} 0 0"/>
        <axis xyz="0 0 1"/>
      </joint>
      <xacro:bar i="${i + 1}"/>
    </xacro:if>
  </xacro:macro>
  <xacro:bar i="1"/>
</robot>
