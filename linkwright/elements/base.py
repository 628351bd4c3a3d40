"""The classes from which forces and constraints derive."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.config import Config
from linkwright.core.frames import Frame
from linkwright.elements.laws import Floats, ForceLaw
from linkwright.elements.numeric import NumericRobot
from linkwright.elements.symbolic import Expression, SymbolicRobot
from linkwright.elements.terms import AppliedForce, ConstraintRow, Kinematics


class Element(Config):
    """A force or a constraint. Its annotated fields are the keys that describe it."""

    channels: ClassVar[tuple[str, ...]] = ()
    """The names of the channels that it adds to a run."""


class ForceElement(Element):
    """The base class of a force of your own, which a scenario names in `[[elements]]`.

    Declare its keys as annotated fields, with defaults if they are optional, as for a pydantic model. Then write the
    law twice, without sharing code: `numeric` for the engine and `symbolic` for the theory. `check` tests one against
    the other, and a solver whose method is missing refuses the element by name.

    A law may depend only on those keys, the time and the robot's state. It is also called at states that the robot
    never reaches, so it cannot remember anything from one call to the next.
    """

    def numeric(self, robot: NumericRobot) -> None:
        """Read the state from `robot`, and call its `apply_…` methods with NumPy values, for one step of the engine."""
        raise NotImplementedError

    def symbolic(self, robot: SymbolicRobot) -> None:
        """Apply the same forces to `robot` as CasADi expressions. This is called once, to derive the equations."""
        raise NotImplementedError


class ConstraintElement(Element):
    """The base class of an ideal constraint of your own, which a scenario names in `[[elements]]`.

    It is written like a `ForceElement`, but each law returns the velocities that stay zero, in m/s or rad/s, and
    applies nothing. They must be linear in the robot's velocities, vanish when it stands still, and not depend on the
    time. Both solvers then find the forces that hold them, and record those as the channel "constraint_force".
    """

    def numeric(self, robot: NumericRobot) -> ArrayLike:
        """The velocities that stay zero, as numbers, from the state of `robot`."""
        raise NotImplementedError

    def symbolic(self, robot: SymbolicRobot) -> Expression:
        """The same velocities in the same order, as CasADi expressions in the state of `robot`."""
        raise NotImplementedError


def has_law(element: Element, law: str) -> bool:
    """Whether the element's class has written the method `law`, which is "numeric" or "symbolic"."""
    unwritten = (None, getattr(ForceElement, law), getattr(ConstraintElement, law))
    return getattr(type(element), law, None) not in unwritten


class BuiltinElement(Element):
    """An element that ships with Linkwright.

    The simplest one is also a `ForceElement`, and is written like a user's. The hooks here serve those that must be
    faster, or that are constraints. The theory calls them on a copy whose numbers are symbols.
    """

    tag: ClassVar[str]
    """Its name in a robot file, and in messages."""
    coefficients: ClassVar[tuple[str, ...]] = ()
    """The keys that say how strong it is, as opposed to where it is."""
    force_channel: ClassVar[str | None] = None
    """For a constraint, the channel that holds its force. Each back end builds such an element in its own way."""

    def points(self) -> list[tuple[str, Floats]]:
        """The links and points of it that count toward the robot's size."""
        return []

    @classmethod
    def force_law(cls, elements: Sequence[Any]) -> ForceLaw | None:
        """One numeric law for all the `elements` of this class, in place of a `numeric` method."""
        return None

    def applied_force(self, kinematics: Kinematics) -> AppliedForce | None:
        """Its force in the equations, in place of a `symbolic` method."""
        return None

    def inertial_force(self, kinematics: Kinematics) -> AppliedForce | None:
        """The force that the inertia it adds takes to accelerate, which goes into the mass matrix and the bias."""
        return None

    def constraint_rows(self, kinematics: Kinematics) -> list[ConstraintRow]:
        """Its constraints in the equations."""
        return []

    def potential_energy(
        self, frames: Mapping[str, Frame], positions: Mapping[str, Array], gravity: Floats
    ) -> Array | float:
        """In joules, from the frames of the links and the positions of the joints, which have one row a sample."""
        return 0.0
