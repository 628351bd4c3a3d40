"""The keys of a scenario file."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt

from linkwright.core.config import Config, Positive, Vec3
from linkwright.core.python_files import NOT_STORED
from linkwright.elements import Load

Velocity = Annotated[tuple[Annotated[float, Field(gt=-1e6, lt=1e6)], ...], Field(min_length=3, max_length=3)]


class WorldConfig(Config):
    base: Literal["free", "fixed"] = "free"
    ground: bool = True
    gravity: Vec3 = (0.0, 0.0, -9.81)


class StartConfig(Config):
    xyz: Annotated[tuple[float, ...], Field(min_length=2, max_length=3)] = (0.0, 0.0)
    """Without z, the robot rests on the ground."""
    rpy: Vec3 = (0.0, 0.0, 0.0)
    velocity: Velocity = (0.0, 0.0, 0.0)
    angular_velocity: Velocity = (0.0, 0.0, 0.0)
    joints: dict[str, float] = Field(default_factory=dict)
    joint_speeds: dict[str, float] = Field(default_factory=dict)
    hold: tuple[str, ...] = ()
    """Joints that keep their position while loops are closed."""


class EngineConfig(Config):
    time_step: Positive = 0.001
    record_every: Annotated[StrictInt, Field(ge=1)] = 1
    max_substeps: Annotated[StrictInt, Field(ge=1)] = 1
    iterations: Annotated[StrictInt, Field(ge=1, le=100_000)] = 200
    """How many iterations the iterative constraint solver starts with. It takes more by itself where it needs them."""
    residual: Positive = 1e-9
    """That solver stops once an iteration changes no speed by more than this."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Xacro arguments for the engine's robot alone."""


class TheoryConfig(Config):
    inertia: bool | None = None
    """False leaves inertia out. Unless it is set, `predict` keeps it, and `reduce` drops it if there is linear drag."""


class CheckConfig(Config):
    tolerance: Positive = 1e-6
    """The largest error allowed in the motion, in metres and radians."""
    extrapolate: bool = True
    relative: Positive = Field(default_factory=lambda keys: 1e-4 if keys.get("extrapolate", True) else 0.05)
    """The largest error allowed in any quantity, as a share of its own size.

    The default catches a mass that is 1 % off, unless nothing can be extrapolated.
    """


class Settings(Config):
    robot: str
    description: str = ""
    duration: Positive = 1.0
    parameters: dict[str, Any] = Field(default_factory=dict)
    repair_inertia: bool = False
    world: WorldConfig = WorldConfig()
    start: StartConfig = StartConfig()
    engine: EngineConfig = EngineConfig()
    theory: TheoryConfig = TheoryConfig()
    loads: tuple[Load, ...] = ()
    elements: tuple[dict[str, Any], ...] = ()
    """Forces and constraints of the user's own: each has a `kind`, and the keys that this class declares."""
    check: CheckConfig = CheckConfig()
    controller: dict[str, Any] | None = None

    def plain(self, **options: Any) -> dict[str, Any]:
        """As JSON or TOML can hold them."""
        return self.model_dump(mode="json", fallback=_plain, **options)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else NOT_STORED
