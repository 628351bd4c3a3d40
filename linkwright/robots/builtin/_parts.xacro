<?xml version="1.0"?>
<!-- Macros shared by the built-in robots. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <material name="blue"><color rgba="0.16 0.44 0.69 1"/></material>
  <material name="orange"><color rgba="0.89 0.50 0.13 1"/></material>
  <material name="grey"><color rgba="0.55 0.57 0.60 1"/></material>

  <!-- Mass and principal moments, centred at xyz. -->
  <xacro:macro name="inertial" params="mass ixx iyy izz xyz:='0 0 0'">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${ixx}" iyy="${iyy}" izz="${izz}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="box" params="size colour xyz:='0 0 0'">
    <visual>
      <origin xyz="${xyz}"/>
      <geometry><box size="${size}"/></geometry>
      <material name="${colour}"/>
    </visual>
  </xacro:macro>

  <xacro:macro name="cylinder" params="radius length colour xyz:='0 0 0' rpy:='0 0 0'">
    <visual>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
      <material name="${colour}"/>
    </visual>
  </xacro:macro>

  <xacro:macro name="ball" params="radius colour xyz:='0 0 0'">
    <visual>
      <origin xyz="${xyz}"/>
      <geometry><sphere radius="${radius}"/></geometry>
      <material name="${colour}"/>
    </visual>
  </xacro:macro>

  <!-- A flat link along x, centred at x = centre, with the given moment about the vertical. -->
  <xacro:macro name="slab" params="name length centre mass inertia colour">
    <link name="${name}">
      <xacro:inertial mass="${mass}" ixx="${inertia / 2}" iyy="${inertia / 2}" izz="${inertia}" xyz="${centre} 0 0"/>
      <xacro:box size="${length} ${length / 8} ${length / 25}" xyz="${centre} 0 0" colour="${colour}"/>
    </link>
  </xacro:macro>

  <xacro:macro name="hinge" params="name parent child xyz axis:='0 0 1' rpy:='0 0 0'">
    <joint name="${name}" type="continuous">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <axis xyz="${axis}"/>
    </joint>
  </xacro:macro>

  <!-- A hinge that turns between −limit and limit. An effort or speed of 0 is unlimited. -->
  <xacro:macro name="revolute" params="name parent child xyz limit axis:='0 0 1' rpy:='0 0 0' effort:=0 speed:=0">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <axis xyz="${axis}"/>
      <limit lower="${-limit}" upper="${limit}" effort="${effort}" velocity="${speed}"/>
    </joint>
  </xacro:macro>

  <!-- A link that is a uniform box. -->
  <xacro:macro name="block" params="name mass x y z colour xyz:='0 0 0'">
    <link name="${name}">
      <xacro:inertial mass="${mass}" xyz="${xyz}" ixx="${mass * (y**2 + z**2) / 12}"
                      iyy="${mass * (x**2 + z**2) / 12}" izz="${mass * (x**2 + y**2) / 12}"/>
      <xacro:box size="${x} ${y} ${z}" xyz="${xyz}" colour="${colour}"/>
    </link>
  </xacro:macro>

  <!-- A thin uniform rod from the origin along x. -->
  <xacro:macro name="rod" params="name length mass colour">
    <link name="${name}">
      <xacro:inertial mass="${mass}" xyz="${length / 2} 0 0" ixx="${mass * length**2 / 1000}"
                      iyy="${mass * length**2 / 12}" izz="${mass * length**2 / 12}"/>
      <xacro:box size="${length} ${length**0.5 / 25} ${length**0.5 / 25}" xyz="${length / 2} 0 0" colour="${colour}"/>
    </link>
  </xacro:macro>

  <!-- A thin wheel that rolls, with its axle along y. A bar across it shows how it spins. -->
  <xacro:macro name="disc" params="name radius mass across about friction crown:=0">
    <link name="${name}">
      <xacro:inertial mass="${mass}" ixx="${across}" iyy="${about}" izz="${across}"/>
      <xacro:cylinder radius="${radius}" length="${radius / 10}" rpy="${pi / 2} 0 0" colour="grey"/>
      <xacro:box size="${1.8 * radius} ${radius / 8} ${radius / 8}" colour="orange"/>
    </link>
    <linkwright>
      <rolling link="${name}" radius="${radius}" axis="0 1 0" crown="${crown}" friction="${friction}"/>
    </linkwright>
  </xacro:macro>

  <!-- A uniform disc on a hinge called name, with the robot's argument friction. It rolls forward along x. -->
  <xacro:macro name="road_wheel" params="name parent xyz radius mass">
    <xacro:disc name="${name}_wheel" radius="${radius}" mass="${mass}" across="${mass * radius**2 / 4}"
                about="${mass * radius**2 / 2}" friction="$(arg friction)"/>
    <xacro:hinge name="${name}" parent="${parent}" child="${name}_wheel" xyz="${xyz}" axis="0 1 0"/>
  </xacro:macro>

  <!-- A uniform rod with linear drag, from the robot's arguments mass, along and across. -->
  <xacro:macro name="swimming_link" params="name length centre colour">
    <xacro:slab name="${name}" length="${length}" centre="${centre}" colour="${colour}"
                mass="${$(arg mass) * length}" inertia="${$(arg mass) * length**3 / 12}"/>
    <linkwright>
      <drag link="${name}" law="linear" from="${centre - length / 2} 0 0" to="${centre + length / 2} 0 0"
            along="$(arg along)" across="$(arg across)"/>
    </linkwright>
  </xacro:macro>

  <!-- Three uniform rods. The root is the middle one; their headings are θ − alpha1, θ and θ + alpha2. -->
  <xacro:macro name="three_links" params="length mass">
    <xacro:property name="rod" value="${mass * length**2 / 12}"/>
    <xacro:slab name="middle" length="${length}" centre="0" mass="${mass}" inertia="${rod}" colour="orange"/>
    <xacro:slab name="rear" length="${length}" centre="${-length / 2}" mass="${mass}" inertia="${rod}" colour="blue"/>
    <xacro:slab name="front" length="${length}" centre="${length / 2}" mass="${mass}" inertia="${rod}" colour="blue"/>
    <xacro:hinge name="alpha1" parent="middle" child="rear" xyz="${-length / 2} 0 0" axis="0 0 -1"/>
    <xacro:hinge name="alpha2" parent="middle" child="front" xyz="${length / 2} 0 0"/>
  </xacro:macro>
</robot>
