"""The `[sensors.NAME]` tables. `linkwright.sim.sensors` simulates them."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from linkwright.core.config import Config, Direction, by_kind
from linkwright.core.errors import InputError, unknown
from linkwright.elements import Support
from linkwright.robots.description import Robot
from linkwright.robots.findings import some_of
from linkwright.robots.wheels import welded_to

MAX_SENSORS = 200
"""The number of sensors in a scenario."""
MAX_RAYS = 10_000
"""The number of rays of one range sensor."""

_Signed = Annotated[float, Field(gt=-1e9, lt=1e9)]
_NonNegative = Annotated[float, Field(ge=0, lt=1e9)]
_Positive = Annotated[float, Field(ge=1e-12, lt=1e9)]
_Vector = Annotated[tuple[_Signed, ...], Field(min_length=3, max_length=3)]
_Names = Annotated[tuple[str, ...], Field(min_length=1)]


class SampledSensor(Config):
    """The keys that every sensor has."""

    rate: _Positive | None = None
    """The number of samples in a second. With None, the default, there is one after every step of the engine."""
    delay: _NonNegative = 0.0
    """The time from taking a sample to reporting it, in s; 0 by default."""
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    """With the sensor's name, it decides the noise; 0 by default."""


class MountedSensor(SampledSensor):
    """A sensor that has a frame of its own on a link."""

    link: str | None = None
    """The link that carries it. The default is the root link."""
    xyz: _Vector = (0.0, 0.0, 0.0)
    """Its position in the link's frame, in m."""
    rpy: _Vector = (0.0, 0.0, 0.0)
    """The fixed-axis roll, pitch and yaw of its axes in the link's frame, in rad."""


class JointSensor(SampledSensor):
    """A sensor that gives one number for each of some joints."""

    joints: _Names | None = None
    """The joints, in the order of the reading. The default is all moving joints."""
    bias: _Signed = 0.0
    """A constant error, in the unit of the reading."""
    noise: _NonNegative = 0.0
    """The standard deviation of each sample's error, in the unit of the reading."""


class ImuConfig(MountedSensor):
    """A gyroscope and an accelerometer: the angular velocity and then the specific force, in the sensor's axes."""

    kind: Literal["imu"]
    gyro_bias: _Vector = (0.0, 0.0, 0.0)
    """A constant error, in rad/s."""
    gyro_noise: _NonNegative = 0.0
    """The standard deviation of each sample's error, in rad/s."""
    accel_bias: _Vector = (0.0, 0.0, 0.0)
    """A constant error, in m/s²."""
    accel_noise: _NonNegative = 0.0
    """The standard deviation of each sample's error, in m/s²."""


class EncoderConfig(JointSensor):
    """The positions of joints, in rad or m."""

    kind: Literal["encoder"]
    resolution: _Positive | None = None
    """The size of one count, in rad or m. Readings are the nearest multiple of it. By default they are not rounded."""


class TorqueConfig(JointSensor):
    """The efforts of joints' drives, in N·m or N."""

    kind: Literal["torque"]


class ContactSensorConfig(SampledSensor):
    """The sum of the normal forces on each of some links, in N."""

    kind: Literal["contact"]
    links: _Names
    """The links, in the order of the reading."""
    other: str | None = None
    """The one link or object, or "ground", whose contacts count. By default all contacts do."""
    noise: _NonNegative = 0.0
    """The standard deviation of each sample's error, in N."""
    threshold: _NonNegative | None = None
    """A force in N that makes the sensor a switch: it reads 1 above this, and otherwise 0."""


class RangeConfig(MountedSensor):
    """The distance to the ground or an object along each of some rays, in m."""

    kind: Literal["range"]
    max_range: Annotated[float, Field(ge=1e-9, lt=1e6)] = 10.0
    """The length of the rays, in m, which is also the reading of a ray that hits nothing; 10 by default."""
    rays: Annotated[StrictInt, Field(ge=1, le=MAX_RAYS)] = 1
    """The number of rays in a fan about the sensor's z axis, centred on its x axis; 1 by default."""
    fov: Annotated[float, Field(gt=0)] | None = None
    """The angle from the fan's first ray to its last, in rad. The default is a full circle that starts along x."""
    directions: Annotated[tuple[Direction, ...], Field(min_length=1, max_length=MAX_RAYS)] | None = None
    """The direction of each ray in the sensor's axes, in place of a fan."""
    noise: _NonNegative = 0.0
    """The standard deviation of the error of each ray that hits something, in m."""

    @model_validator(mode="after")
    def _has_one_pattern(self) -> Self:
        if self.directions and (self.rays > 1 or self.fov):
            raise ValueError("has both directions and a fan; give either directions, or rays and fov")
        if self.fov and self.fov > 2 * math.pi + 1e-3:
            raise ValueError(f"fov is {self.fov:g}, which is more than a turn; give radians, such as 4.712 for 270°")
        if self.fov and self.rays == 1:
            raise ValueError("fov needs more than one ray; set rays too")
        return self


_KINDS: dict[str, type[SampledSensor]] = {
    "imu": ImuConfig,
    "encoder": EncoderConfig,
    "torque": TorqueConfig,
    "contact": ContactSensorConfig,
    "range": RangeConfig,
}

SensorConfig = Annotated[ImuConfig | EncoderConfig | TorqueConfig | ContactSensorConfig | RangeConfig, by_kind(_KINDS)]
"""One `[sensors.NAME]` table, whose other keys depend on its `kind`."""


def check_sensors(sensors: Mapping[str, SensorConfig], robot: Robot, bodies: tuple[str, ...]) -> None:
    """Refuse a sensor that names a link, joint or other body that there is not, or that could never read anything."""
    if len(sensors) > MAX_SENSORS:
        raise InputError(f"sensors: {len(sensors):,} are past the limit of {MAX_SENSORS}; let one read several joints")
    for name, sensor in sensors.items():
        if not re.fullmatch(r"[\w-]{1,100}", name):
            raise InputError(f"sensors: got the name {name!r:.120}; use up to 100 letters, digits, _ and -")
        where = f"sensors.{name}"
        if isinstance(sensor, MountedSensor) and sensor.link is not None:
            _require_known(f"{where}.link", "link", [sensor.link], robot.link_names)
        if isinstance(sensor, JointSensor):
            if not robot.moving:
                raise InputError(f"{where}: the robot has no moving joint; remove this sensor")
            _require_known(f"{where}.joints", "moving joint", sensor.joints or (), robot.joint_names)
        if isinstance(sensor, ContactSensorConfig):
            _check_contact_sensor(where, sensor, robot, bodies)


def _check_contact_sensor(where: str, sensor: ContactSensorConfig, robot: Robot, bodies: tuple[str, ...]) -> None:
    _require_known(f"{where}.links", "link", sensor.links, robot.link_names)
    if sensor.other is not None:
        _require_known(f"{where}.other", "link or object", [sensor.other], bodies)
    solid = {link.name for link in robot.links if link.collisions} | {tag.link for tag in robot.tagged(Support)}
    for link in sensor.links:
        if link not in solid:
            others = sorted(solid & welded_to(robot, link) or solid)
            remedy = f"name a link that has one: {some_of(others)}" if others else "give it one"
            raise InputError(f"{where}.links: '{link}' has no collision shape, wheel, caster or foot; {remedy}")


def _require_known(where: str, kind: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{where}: {unknown(kind, name, known)}")
