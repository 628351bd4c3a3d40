"""The `drag` tag."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from linkwright.core.config import Config, NonNegative, Point


class Drag(Config):
    """Force per unit length on a segment: −c·v, or −c·|v|·v, for the parts of v along and across it."""

    link: str
    law: Literal["linear", "quadratic"]
    start: Point = Field(alias="from")
    end: Point = Field(alias="to")
    along: NonNegative
    across: NonNegative
    normal: Point | None = None
    """Makes the link a plate, which feels only this part of the flow across it."""

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    @model_validator(mode="after")
    def _has_directions(self) -> Self:
        if not self.length:
            raise ValueError("from and to are the same point; give the two ends of the segment")
        span = np.subtract(self.end, self.start) / self.length
        if self.normal and np.linalg.norm(np.cross(span, self.normal)) <= 1e-6 * np.linalg.norm(self.normal):
            raise ValueError("normal is zero or lies along the segment; give a direction across it")
        return self
