<?xml version="1.0"?>
<!-- A head that carries a magnet, and a tail on an elastic hinge: two rods of 5 cm in a thick oil. It has no motor. -->
<robot name="magnetic-swimmer">
  <link name="head">
    <inertial>
      <origin xyz="0.025 0 0"/>
      <mass value="0.002"/>
      <inertia ixx="4e-9" iyy="4.2e-7" izz="4.2e-7" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <link name="tail">
    <inertial>
      <origin xyz="-0.025 0 0"/>
      <mass value="0.002"/>
      <inertia ixx="4e-9" iyy="4.2e-7" izz="4.2e-7" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="hinge" type="continuous">
    <parent link="head"/>
    <child link="tail"/>
    <axis xyz="0 0 1"/>
  </joint>
  <linkwright>
    <drag link="head" law="linear" from="0 0 0" to="0.05 0 0" along="2" across="4"/>
    <drag link="tail" law="linear" from="-0.05 0 0" to="0 0 0" along="2" across="4"/>
    <spring joint="hinge" stiffness="1e-4"/>
  </linkwright>
</robot>
