"""A robot in its world: what the equations and a controller know of a scenario."""

from dataclasses import dataclass

from linkwright.core.config import Vec3
from linkwright.elements import Load, Support
from linkwright.elements.base import BuiltinElement
from linkwright.elements.user import UserElements
from linkwright.robots.description import Joint, Robot


@dataclass(frozen=True, eq=False)
class Plant:
    robot: Robot
    free_base: bool
    ground: bool
    gravity: Vec3
    loads: tuple[Load, ...]
    tilt: tuple[float, ...]
    """The root's roll and pitch at the start."""
    joints: tuple[str, ...] = ()
    """The driven joints."""
    prescribed: bool = False
    """Whether their positions are given, rather than their torques."""
    user_elements: UserElements | None = None
    """The scenario's `[[elements]]`, if it has any. A controller's model leaves them out."""

    @property
    def acting(self) -> list[BuiltinElement]:
        """The tags and loads that act. Supports need a ground."""
        return [*(tag for tag in self.robot.tags if self.ground or not isinstance(tag, Support)), *self.loads]

    @property
    def columns(self) -> list[int]:
        """Where the driven joints are among the moving ones."""
        return [self.robot.joint_index(name) for name in self.joints]

    @property
    def driven(self) -> list[Joint]:
        return [self.robot.moving[column] for column in self.columns]
