<?xml version="1.0"?>
<!-- RoboSimian's limb of seven joints, with the dimensions, masses and inertias of Project Chrono's model.
     It extends along x. The argument drive_inertia is that of each drive's rotor, as its joint feels it. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="_parts.xacro"/>
  <xacro:arg name="effort" default="400"/>
  <xacro:arg name="speed" default="2"/>
  <xacro:arg name="drive_inertia" default="4"/>

  <xacro:macro name="casting" params="mass xyz ixx iyy izz ixy">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${ixx}" iyy="${iyy}" izz="${izz}" ixy="${ixy}" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="short_casting">
    <xacro:casting mass="0.43" xyz="-0.05 0.013 0" ixx="0.00067" iyy="0.00096" izz="0.00073" ixy="0.00006"/>
  </xacro:macro>

  <xacro:macro name="solid" params="colour xyz rpy:='0 0 0' *geometry">
    <visual><origin xyz="${xyz}" rpy="${rpy}"/><xacro:insert_block name="geometry"/><material name="${colour}"/></visual>
    <collision><origin xyz="${xyz}" rpy="${rpy}"/><xacro:insert_block name="geometry"/></collision>
  </xacro:macro>

  <xacro:macro name="tube" params="start end colour y:=0 radius:=0.055">
    <xacro:solid colour="${colour}" xyz="${(start + end) / 2} ${y} 0" rpy="0 ${pi / 2} 0">
      <geometry><cylinder radius="${radius}" length="${end - start}"/></geometry>
    </xacro:solid>
  </xacro:macro>

  <xacro:macro name="actuator" params="name parent xyz axis limit rpy:='0 0 0'">
    <xacro:revolute name="${name}" parent="${parent}" child="${name}" xyz="${xyz}" rpy="${rpy}" axis="${axis}"
                    limit="${limit}" effort="$(arg effort)" speed="$(arg speed)"/>
    <linkwright><actuator joint="${name}" rotor_inertia="$(arg drive_inertia)"/></linkwright>
  </xacro:macro>

  <!-- An elbow and the tube that follows it. -->
  <xacro:macro name="elbow" params="name parent length">
    <link name="${name}">
      <xacro:casting mass="4" xyz="0.067 -0.09 0" ixx="0.0106" iyy="0.025" izz="0.0312" ixy="-0.0088"/>
      <xacro:solid colour="grey" xyz="0 -0.0585 0" rpy="${pi / 2} 0 0">
        <geometry><cylinder radius="0.055" length="0.227"/></geometry>
      </xacro:solid>
      <xacro:tube start="0" end="${length}" y="-0.117" colour="blue"/>
    </link>
    <xacro:actuator name="${name}" parent="${parent}" xyz="0 0 0" axis="0 -1 0" limit="2.6"/>
  </xacro:macro>

  <!-- Half a turn at zero folds the sideways offsets back on each other. -->
  <xacro:macro name="twist" params="name parent">
    <link name="${name}"><xacro:short_casting/></link>
    <xacro:actuator name="${name}" parent="${parent}" xyz="0.2865 -0.117 0" rpy="${pi} 0 0" axis="1 0 0" limit="${pi}"/>
  </xacro:macro>

  <!-- Links and joints name_1 to name_7, and the link name_tip at the centre of the ball on its end. -->
  <xacro:macro name="limb" params="name parent xyz rpy tip:=0.18">
    <link name="${name}_mount"><xacro:tube start="0.03" end="0.06" colour="grey"/></link>
    <joint name="${name}_mount" type="fixed">
      <parent link="${parent}"/><child link="${name}_mount"/><origin xyz="${xyz}" rpy="${rpy}"/>
    </joint>
    <link name="${name}_1">
      <xacro:short_casting/>
      <xacro:tube start="-0.112" end="0" colour="grey"/>
    </link>
    <xacro:actuator name="${name}_1" parent="${name}_mount" xyz="0.17203 0 0" rpy="${pi} 0 0" axis="1 0 0" limit="${2 * pi}"/>
    <xacro:elbow name="${name}_2" parent="${name}_1" length="0.24"/>
    <xacro:twist name="${name}_3" parent="${name}_2"/>
    <xacro:elbow name="${name}_4" parent="${name}_3" length="0.24"/>
    <xacro:twist name="${name}_5" parent="${name}_4"/>
    <xacro:elbow name="${name}_6" parent="${name}_5" length="0.1925"/>
    <link name="${name}_7">
      <!-- Chrono's limb ends in a wheel. This one ends in a rod, with the inertia of a uniform one. -->
      <xacro:inertial mass="1.8" xyz="${tip / 3} 0 0" ixx="${1.8 * 0.025**2 / 2}"
                      iyy="${1.8 * (3 * 0.025**2 + tip**2) / 12}" izz="${1.8 * (3 * 0.025**2 + tip**2) / 12}"/>
      <xacro:tube start="0" end="${tip - 0.02}" radius="0.025" colour="orange"/>
    </link>
    <xacro:actuator name="${name}_7" parent="${name}_6" xyz="0.1925 -0.117 0" axis="1 0 0" limit="${pi}"/>
    <link name="${name}_tip"/>
    <joint name="${name}_tip" type="fixed">
      <parent link="${name}_7"/><child link="${name}_tip"/><origin xyz="${tip} 0 0"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="crate" params="name mass x y z colour xyz:='0 0 0'">
    <link name="${name}">
      <xacro:inertial mass="${mass}" xyz="${xyz}" ixx="${mass * (y**2 + z**2) / 12}"
                      iyy="${mass * (x**2 + z**2) / 12}" izz="${mass * (x**2 + y**2) / 12}"/>
      <xacro:solid colour="${colour}" xyz="${xyz}"><geometry><box size="${x} ${y} ${z}"/></geometry></xacro:solid>
    </link>
  </xacro:macro>

  <xacro:macro name="sole" params="link radius xyz:='0 0 0'">
    <linkwright>
      <foot link="${link}" xyz="${xyz}" radius="${radius}"
            forward="$(arg friction)" backward="$(arg friction)" sideways="$(arg friction)"/>
    </linkwright>
  </xacro:macro>
</robot>
