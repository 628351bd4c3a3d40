<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="flap" params="name length mass colour">
    <xacro:block name="${name}" mass="${mass}" x="${length}" y="${length / 30}" z="${length * 0.7}"
                 xyz="${length / 2} 0 0" colour="${colour}"/>
  </xacro:macro>

  <!-- Two folding chains, A–B and E–D, that carry the link `top` along the x axis of the link `base`. Nothing guides
       it: each chain keeps it in a plane, and the planes, rolled by roll1 and roll2 about x, meet in a line.
       That line is `z` above the base's origin. With a `leader`, a gear keeps the sum of that joint's angle and qA at `total`. -->
  <xacro:macro name="sarrus" params="name base top length mass roll1 roll2 leader:='' total:=0 z:=0">
    <xacro:property name="r" value="${length / 2}"/>
    <xacro:flap name="${name}A" length="${length}" mass="${mass}" colour="blue"/>
    <xacro:flap name="${name}B" length="${length}" mass="${mass}" colour="blue"/>
    <xacro:flap name="${name}E" length="${length}" mass="${mass}" colour="grey"/>
    <xacro:flap name="${name}D" length="${length}" mass="${mass}" colour="grey"/>
    <link name="${name}C"/>
    <joint name="${name}qA" type="continuous">
      <parent link="${base}"/>
      <child link="${name}A"/>
      <origin xyz="0 ${-r * cos(roll1)} ${z - r * sin(roll1)}" rpy="${roll1} 0 0"/>
      <axis xyz="0 0 1"/>
      <xacro:if value="${leader != ''}">
        <mimic joint="${leader}" multiplier="-1" offset="${total}"/>
      </xacro:if>
    </joint>
    <xacro:hinge name="${name}qB" parent="${name}A" child="${name}B" xyz="${length} 0 0"/>
    <xacro:hinge name="${name}qC" parent="${name}B" child="${name}C" xyz="${length} 0 0"/>
    <joint name="${name}mount" type="fixed">
      <parent link="${name}C"/>
      <child link="${top}"/>
      <origin xyz="0 ${r} 0" rpy="${-roll1} 0 0"/>
    </joint>
    <xacro:hinge name="${name}qE" parent="${base}" child="${name}E"
                 xyz="0 ${r * cos(roll2)} ${z + r * sin(roll2)}" rpy="${roll2} 0 0"/>
    <xacro:hinge name="${name}qD" parent="${name}E" child="${name}D" xyz="${length} 0 0"/>
    <linkwright>
      <loop link="${name}D" xyz="${length} 0 0" axis="0 0 1"
            to_link="${top}" to_xyz="0 ${r * cos(roll2)} ${r * sin(roll2)}"/>
    </linkwright>
  </xacro:macro>
</robot>
