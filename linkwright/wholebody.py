"""Whole-body control: the kinematics of a robot on its contacts, and a quadratic programme built from terms.

Make a `Body`, list the terms (costs such as `Reach`, constraints such as `Stance`), and then call `solve` and
`Body.advance` once for each control step. The unknown of each step is the velocity ν = (V, θ̇): the root link's twist
(v, ω) in its own axes, followed by the speeds of the independent joints. See docs/whole-body.md.
"""

from linkwright.controllers.state import ClosestPoints
from linkwright.controllers.wholebody.body import Body, LinkPoint
from linkwright.controllers.wholebody.equilibrium import CarriedLoad, Equilibrium
from linkwright.controllers.wholebody.feasibility import is_feasible, least_relaxation
from linkwright.controllers.wholebody.forces import ForceLimits
from linkwright.controllers.wholebody.limits import Boundary, JointLimits, SelfCollision
from linkwright.controllers.wholebody.problem import ConstraintBlock, Problem, Term
from linkwright.controllers.wholebody.solver import Infeasible, WholeBodyStep, solve
from linkwright.controllers.wholebody.stance import Contact, Solutions, Stance
from linkwright.controllers.wholebody.tasks import Brakes, CentreOfMass, Gaze, Posture, Reach, Smooth
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.sim.proximity import Proximity

__all__ = [
    "Body",
    "Boundary",
    "Brakes",
    "CarriedLoad",
    "CentreOfMass",
    "ClosestPoints",
    "ConstraintBlock",
    "Contact",
    "Equilibrium",
    "ForceLimits",
    "Gaze",
    "Infeasible",
    "JointLimits",
    "LinkPoint",
    "Posture",
    "Problem",
    "Proximity",
    "Reach",
    "Robot",
    "RobotState",
    "SelfCollision",
    "Smooth",
    "Solutions",
    "Stance",
    "Term",
    "WholeBodyStep",
    "is_feasible",
    "least_relaxation",
    "solve",
]
