"""What a controller is built for."""

from dataclasses import dataclass

from linkwright.core.files import Attachments
from linkwright.robots.plant import Plant


@dataclass(frozen=True)
class ControllerContext:
    plant: Plant
    period: float
    """Between two calls, if it is sampled."""
    files: Attachments

    @property
    def count(self) -> int:
        return len(self.plant.joints)
