"""Forces and constraints, one to a module."""

from linkwright.elements.caster import Caster
from linkwright.elements.drag import Drag
from linkwright.elements.foot import Foot
from linkwright.elements.joint_spring import Spring
from linkwright.elements.load import Load
from linkwright.elements.loop import Loop
from linkwright.elements.support import Support
from linkwright.elements.wheel import Wheel

__all__ = ["Caster", "Drag", "Foot", "Load", "Loop", "Spring", "Support", "Wheel"]
