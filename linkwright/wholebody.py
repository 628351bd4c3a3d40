"""Stance and reach: the kinematics of a robot on its contacts, and a quadratic programme made of small terms."""

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.equilibrium import Equilibrium
from linkwright.controllers.wholebody.limits import Boundary, JointLimits, SelfCollision
from linkwright.controllers.wholebody.solver import Infeasible, solve
from linkwright.controllers.wholebody.stance import Contact, Stance
from linkwright.controllers.wholebody.tasks import Brakes, CentreOfMass, Gaze, Posture, Reach, Smooth
from linkwright.sim.proximity import Proximity

__all__ = [
    "Body",
    "Boundary",
    "Brakes",
    "CentreOfMass",
    "Contact",
    "Equilibrium",
    "Gaze",
    "Infeasible",
    "JointLimits",
    "Posture",
    "Proximity",
    "Reach",
    "SelfCollision",
    "Smooth",
    "Stance",
    "solve",
]
