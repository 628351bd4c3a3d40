"""Forces and constraints, one to a module: its keys, its numeric law for the engine, and its symbolic law.

An element knows nothing of a robot but the names of links and joints, and nothing of either solver.
"""

from linkwright.elements.added_mass import AddedMass
from linkwright.elements.base import BuiltinElement
from linkwright.elements.buoyancy import Buoyancy
from linkwright.elements.caster import Caster
from linkwright.elements.drag import Drag
from linkwright.elements.foot import Foot
from linkwright.elements.joint_spring import JointSpring
from linkwright.elements.load import Load
from linkwright.elements.loop import Loop
from linkwright.elements.point_spring import PointSpring
from linkwright.elements.rolling import Rolling
from linkwright.elements.support import Support
from linkwright.elements.wheel import Wheel

__all__ = [
    "AddedMass",
    "Buoyancy",
    "Caster",
    "Drag",
    "Foot",
    "JointSpring",
    "Load",
    "Loop",
    "PointSpring",
    "Rolling",
    "Support",
    "Wheel",
]

BUILTINS: tuple[type[BuiltinElement], ...] = (
    Wheel,
    Rolling,
    Caster,
    Foot,
    Load,
    Drag,
    Loop,
    JointSpring,
    PointSpring,
    Buoyancy,
    AddedMass,
)
"""Every built-in element, in the order in which the engine applies them. All but `Load` are tags of a robot file."""

CONSTRAINT_CHANNEL = "constraint_force"
"""The channel that holds the forces of users' constraints."""

BUILTIN_CHANNELS = frozenset({CONSTRAINT_CHANNEL, *(name for kind in BUILTINS for name in kind.channels)})
