"""The inertia of motors' rotors."""

from linkwright.sim.backends.pybullet.constraint import EngineConstraint


class Rotors(EngineConstraint):
    """The rotors of one run."""

    suit_direct_solver = True
