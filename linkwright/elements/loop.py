"""The `loop` tag."""

from typing import Self

from pydantic import model_validator

from linkwright.core.config import Config, Direction, Point


class Loop(Config):
    """Joins two points of the tree: with a hinge if there is an axis, and otherwise with a ball joint."""

    link: str
    xyz: Point
    to_link: str
    to_xyz: Point
    axis: Direction | None = None
    to_axis: Direction | None = None

    @model_validator(mode="after")
    def _joins_two_links(self) -> Self:
        if self.link == self.to_link:
            raise ValueError("link and to_link are the same; name the two links to join")
        if self.to_axis and not self.axis:
            raise ValueError("to_axis needs axis; give both, or neither for a ball joint")
        return self
