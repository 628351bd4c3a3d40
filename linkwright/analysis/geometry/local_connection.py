"""What the plots and estimates need of a connection, be it derived from a robot or supplied, and how densely."""

from typing import NamedTuple, Protocol

from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.groups import GroupName
from linkwright.theory.reduction import Curvature


class LocalConnection(Protocol):
    """The members that `Reduction` and `Connection` share."""

    joints: tuple[str, ...]
    group: GroupName

    def connection(self, shape: ArrayLike) -> Array: ...

    def velocity(self, shape: ArrayLike, speed: ArrayLike) -> Array: ...

    def curvature(self, shape: ArrayLike) -> Curvature: ...

    def metric(self, shape: ArrayLike) -> Array: ...

    def regularity(self, shape: ArrayLike) -> Array: ...


class Resolution(NamedTuple):
    """At how many shapes a connection is evaluated, and how far its values can be trusted."""

    grid: int = 60
    """Along each axis of a plotted plane."""
    frame_samples: int = 1500
    """For fitting the minimum-perturbation frame."""
    gait_nodes: int = 240
    """Along a gait, for the estimates of its displacement."""
    radial_nodes: int = 8
    """From the gait's centre to each of those."""
    tolerance: float = 1e-10
    """The relative error of the exact displacement."""
    noise: float = 1e-8
    """The share of a function's natural size below which it counts as zero."""


def dry_resolution(joint_count: int) -> Resolution:
    """Return the resolution under dry friction, where each shape costs dozens of nonlinear solutions."""
    grid = 20 if joint_count <= 2 else 14
    return Resolution(grid, frame_samples=200, gait_nodes=32, radial_nodes=3, tolerance=1e-6, noise=1e-5)
