"""The keys of a scenario file, as validated and immutable tables."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt
from pydantic.main import IncEx

from linkwright.core.config import Config, Positive, Vec3
from linkwright.core.python_files import NOT_STORED
from linkwright.elements import Load
from linkwright.robots.actuator import Actuator
from linkwright.robots.reading.options import JointConfig, JointDynamics, LinkConfig, ReadOptions
from linkwright.scenario.sensors import SensorConfig
from linkwright.world.environment import WorldConfig

MAX_START_SPEED = 1e6
_Speed = Annotated[float, Field(gt=-MAX_START_SPEED, lt=MAX_START_SPEED)]
Velocity = Annotated[tuple[_Speed, ...], Field(min_length=3, max_length=3)]

ENGINE_NAMES = {"pybullet": "PyBullet", "mujoco": "MuJoCo"}
"""For each value of `engine.backend`, how that engine is spelt in text."""


class StartConfig(Config):
    """The `[start]` table: the state of the robot at t = 0."""

    xyz: Annotated[tuple[float, ...], Field(min_length=2, max_length=3)] = (0.0, 0.0)
    """The world position of the root link's frame, in m, as (x, y, z) or (x, y). The default is (0, 0).

    Without z, the lowest wheel, caster or foot rests on the ground or, if there is none, the lowest collision shape.
    z is 0 if there is no ground or nothing to rest on, and for a fixed base without a wheel, caster or foot.
    """
    rpy: Vec3 = (0.0, 0.0, 0.0)
    """The root link's fixed-axis roll, pitch and yaw, in rad. The default is zero.

    For a robot that is rested on a slope, they are measured from the slope.
    """
    velocity: Velocity = (0.0, 0.0, 0.0)
    """The velocity of the root link's frame in world axes, in m/s. It is zero by default, and for a fixed base."""
    angular_velocity: Velocity = (0.0, 0.0, 0.0)
    """The root link's angular velocity in world axes, in rad/s. It is zero by default, and for a fixed base."""
    joints: dict[str, float] = Field(default_factory=dict)
    """The positions of independent joints by name, in rad or m.

    A joint that is not named starts on its gait, if it follows one, and otherwise at 0 or the limit nearest to 0.
    """
    joint_speeds: dict[str, float] = Field(default_factory=dict)
    """The speeds of independent joints by name, in rad/s or m/s. The default is 0, or that of a servo's gait."""
    impulse: bool = True
    """Whether prescribed joints get their first speed from an impulse, which a free base recoils from; the default.

    If not, they have that speed already, and the base starts with the velocity given here.
    """
    hold: tuple[str, ...] = ()
    """The joints that keep their position while the others are moved to close the robot's loops. None by default."""


class EngineConfig(Config):
    """The `[engine]` table: which physics engine runs, with its time step, its recording and its constraint solver."""

    backend: Literal["pybullet", "mujoco"] = "pybullet"
    """The physics engine; PyBullet by default."""
    time_step: Positive = 0.001
    """The longest step, in s; 0.001 by default. It is shortened so that whole steps fill each piece of the gait."""
    record_every: Annotated[StrictInt, Field(ge=1)] = 1
    """The number of steps from one recorded sample to the next; 1 by default. The end of a run is always recorded."""
    max_substeps: Annotated[StrictInt, Field(ge=1)] = 1
    """The most parts that each step may be cut into, if damping needs a shorter step. The recorded times stay.

    The default is 1, or 100 for a bare robot file whose `time_step` is not set.
    """
    iterations: Annotated[StrictInt, Field(ge=1, le=100_000)] = 200
    """How many iterations the iterative constraint solver starts with; 200 by default. It takes more if needed."""
    residual: Positive = 1e-9
    """That solver stops once an iteration changes no speed by more than this; 1e-9 by default."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Xacro arguments for the engine's robot alone, which make it differ from the theory's. None by default."""
    links: dict[str, LinkConfig] = Field(default_factory=dict)
    """Masses, inertias and friction for the engine's robot alone, on top of the scenario's `links`. None by default."""
    joints: dict[str, JointDynamics] = Field(default_factory=dict)
    """The damping and friction of joints for the engine's robot alone. None by default."""

    @property
    def name(self) -> str:
        """The name of the engine as it is spelt in text, such as "MuJoCo"."""
        return ENGINE_NAMES[self.backend]


class TheoryConfig(Config):
    """The `[theory]` table: what the derived equations include."""

    inertia: bool | None = None
    """Whether the equations include inertia.

    With None, the default, `predict` and `check` include it. `reduce` then leaves it out if the robot has drag, all of
    that drag is linear, and the robot has no feet. With false, a robot on feet walks quasi-statically: its feet lift,
    land and slip.
    """


class CheckConfig(Config):
    """The `[check]` table: how closely the engine and the theory must match for `check` to say that they agree."""

    tolerance: Positive = 1e-6
    """The largest error allowed in the motion, in m and rad; 1e-6 by default."""
    extrapolate: bool = True
    """Whether engine runs are extrapolated to a step of zero; true by default. Turn it off for switched motion."""
    relative: Positive = Field(default_factory=lambda keys: 1e-4 if keys.get("extrapolate", True) else 0.05)
    """The largest error allowed in any coordinate, effort or force, as a fraction of that quantity's own size.

    The default is 1e-4, which catches a mass that is 1 % off, or 0.05 if `extrapolate` is false.
    """


class Settings(Config):
    """The keys of a scenario file, with overrides applied and defaults filled in, as found in `Scenario.settings`.

    Settings are immutable. To change a key, call `load(scenario, {"dotted.key": value})`.
    """

    robot: str
    """The name of a built-in robot, or the path of a URDF or xacro file relative to the scenario file."""
    description: str = ""
    """One line of text about the scenario; empty by default."""
    duration: Positive = 1.0
    """The length of a run, in s; 1 by default."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Xacro arguments by name. Those that are not given keep the robot file's defaults."""
    repair_inertia: bool = False
    """Whether a physically impossible inertia is replaced, with a note, instead of refused; false by default."""
    estimate_inertia: Positive | None = None
    """A density in kg/m³, from which links with shapes but no `<inertial>` get one. By default they are massless."""
    detect_wheels: bool = False
    """Whether wheels and casters are found from the robot's shapes and joints, and given tags; false by default."""
    close_loops: bool = False
    """Whether loops that the robot file states for another tool are closed, and not only noted; false by default."""
    joints: dict[str, JointConfig] = Field(default_factory=dict)
    """Types, limits, damping and friction that replace those of the robot file, by joint name. None by default."""
    links: dict[str, LinkConfig] = Field(default_factory=dict)
    """Masses, inertias and friction that replace those of the robot file, by link name. None by default."""
    actuators: dict[str, Actuator] = Field(default_factory=dict)
    """The motors and gears of joints, by joint name. A joint without one has an ideal drive."""
    sensors: dict[str, SensorConfig] = Field(default_factory=dict)
    """The robot's sensors, by a name of your choice. None by default."""
    world: WorldConfig = WorldConfig()
    """The base, gravity, the ground with its terrain, the wind and other objects."""
    start: StartConfig = StartConfig()
    """The state of the robot at t = 0."""
    engine: EngineConfig = EngineConfig()
    """Which physics engine runs, with its time step, its recording and its constraint solver."""
    theory: TheoryConfig = TheoryConfig()
    """What the derived equations include."""
    loads: tuple[Load, ...] = ()
    """Constant forces. Each has a `link`, a point `xyz` in that link's frame in m, and a `force` in world axes in N.

    One with a `start` or a `stop`, in s, is a push that acts only between those times.
    """
    elements: tuple[dict[str, Any], ...] = ()
    """The user's own forces and constraints. Each table has a `kind`, which names a class, and that class's keys."""
    check: CheckConfig = CheckConfig()
    """The tolerances of the cross-check."""
    controller: dict[str, Any] | None = None
    """The `[controller]` table as it was given, whose keys depend on its `kind`. With None, every joint is passive."""

    def plain(
        self,
        *,
        exclude: IncEx | None = None,
        exclude_unset: bool = False,
        exclude_defaults: bool = False,
        exclude_none: bool = False,
    ) -> dict[str, Any]:
        """Convert the settings to nested dictionaries and lists that JSON can hold.

        Args:
            exclude: The keys to leave out, as for pydantic's `model_dump`.
            exclude_unset: Whether to leave out the keys that neither the file nor an override gave.
            exclude_defaults: Whether to leave out the keys that have their default value.
            exclude_none: Whether to leave out the keys whose value is None, which TOML cannot hold.

        Returns:
            The keys and their values. A Python function, class or instance is replaced by a placeholder text.
        """
        return self.model_dump(
            mode="json",
            fallback=_json_fallback,
            exclude=exclude,
            exclude_unset=exclude_unset,
            exclude_defaults=exclude_defaults,
            exclude_none=exclude_none,
        )


def read_options(settings: Settings) -> ReadOptions:
    """Return the keys that decide how the robot file is read."""
    return ReadOptions(
        repair_inertia=settings.repair_inertia,
        estimate_inertia=settings.estimate_inertia,
        detect_wheels=settings.detect_wheels,
        close_loops=settings.close_loops,
        joints=tuple(settings.joints.items()),
        links=tuple(settings.links.items()),
        free_base=settings.world.base == "free",
    )


def xacro_arguments(settings: Settings) -> list[dict[str, Any]]:
    """Return the xacro arguments of the theory's robot, and then those of the engine's if it has its own."""
    if settings.engine.parameters:
        return [settings.parameters, settings.parameters | settings.engine.parameters]
    return [settings.parameters]


def _json_fallback(value: object) -> object:
    """Convert a NumPy value to plain numbers, and anything else that JSON cannot hold to a placeholder."""
    return value.tolist() if hasattr(value, "tolist") else NOT_STORED
