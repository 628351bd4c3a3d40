"""Ready-made shape modes, which bend a chain of hinges like a continuous backbone.

Each link takes the direction that the backbone has at the link's middle. A joint's angle is then the integral of the
curvature from the middle of one link to the middle of the next, and the shape's error is of second order in the links'
lengths, be they equal or not.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from linkwright.core.arrays import Array
from linkwright.core.config import Config, Positive
from linkwright.core.errors import InputError
from linkwright.robots.chain import hinge_chain
from linkwright.robots.description import Robot


class Backbone(Config):
    """The keys that every backbone has."""

    remedy: ClassVar[str]
    """What to do if the chain has too few joints to tell the modes apart."""

    ends: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=2)] | None = None
    """The lengths of the first and the last link, in m, in place of those of `HingeChain.lengths`."""

    @abstractmethod
    def tangent_angles(self, places: Array) -> dict[str, Array]:
        """Return each mode's direction at unit amplitude, in rad, at places from 0 to 1 along the backbone."""

    def names_and_patterns(self, robot: Robot, joints: Sequence[str]) -> tuple[tuple[str, ...], Array]:
        """Return the modes' names, and the joints' angles for a unit amplitude of each, of shape (modes, joints)."""
        try:
            chain = hinge_chain(robot, joints)
        except InputError as error:
            raise InputError(
                f"modes: a backbone needs a chain of parallel hinges, but {error}; list only the chain in `joints`, "
                "or give the modes as rows of numbers"
            ) from None
        lengths = chain.lengths.copy()
        if self.ends:
            lengths[[0, -1]] = self.ends
        lengths /= lengths.max()
        angles = self.tangent_angles((np.cumsum(lengths) - lengths / 2) / lengths.sum())
        along_chain = np.diff(list(angles.values())) * chain.senses
        return tuple(angles), along_chain[:, [chain.joints.index(name) for name in joints]]


class SerpenoidBackbone(Backbone):
    """Two modes whose curvatures are the cosine and the sine of 2π·waves·s, for s from −½ to ½ along the body.

    An amplitude is that of the backbone's direction, in rad.
    """

    remedy = "use more joints, or change `waves`"

    kind: Literal["serpenoid"]
    waves: Annotated[float, Field(gt=0, le=1000)] = 1.0
    """The number of wavelengths along the body."""

    def tangent_angles(self, places: Array) -> dict[str, Array]:
        if 2 * self.waves >= len(places):
            raise InputError(
                f"modes.waves: {len(places)} links cannot form {self.waves:g} waves; "
                f"give fewer than {len(places) / 2:g}, or use more joints"
            )
        phases = 2 * np.pi * self.waves * (places - 0.5)
        return {"even": np.sin(phases), "odd": -np.cos(phases)}


class ConstantCurvatureBackbone(Backbone):
    """One mode for each of some equal segments. An amplitude is the angle that its segment bends through, in rad."""

    remedy = "use more joints, or fewer `segments`"

    kind: Literal["constant_curvature"]
    segments: Annotated[int, Field(ge=1)] = 2
    """The number of segments."""

    def tangent_angles(self, places: Array) -> dict[str, Array]:
        if self.segments >= len(places):
            raise InputError(f"modes.segments: is {self.segments}, for {len(places) - 1} joints; {self.remedy}")
        return {f"bend{index + 1}": np.clip(self.segments * places - index, 0, 1) for index in range(self.segments)}


BACKBONES: dict[str, type[Config]] = {"serpenoid": SerpenoidBackbone, "constant_curvature": ConstantCurvatureBackbone}
