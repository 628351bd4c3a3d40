"""The motor and gear that drive a joint, as a datasheet describes them."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from linkwright.core.config import Config
from linkwright.core.errors import InputError

_Size = Annotated[float, Field(ge=1e-12, le=1e12)]
_SizeOrZero = Annotated[float, Field(ge=0, le=1e12)]
_Efficiency = Annotated[float, Field(ge=0.01, le=1)]

_MOTOR_KEYS = ({"stall_torque", "no_load_speed"}, {"voltage", "resistance", "torque_constant"})


class Actuator(Config):
    """An `[actuators.JOINT]` table or an `actuator` tag: the motor and gear of one joint. Every key is optional.

    A command, and an effort in a run, is the motor's torque times `gear_ratio`, before the gear's losses.
    """

    gear_ratio: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0
    """The motor's speed divided by the joint's: a pure number, or in rad/m for a prismatic joint. 1 by default."""
    rotor_inertia: _SizeOrZero = 0.0
    """The moment of inertia of all that turns with the motor's shaft, in kg·m². Zero by default."""
    stall_torque: _Size | None = None
    """The torque at the shaft of a DC motor that stands still under full voltage, in N·m."""
    no_load_speed: _Size | None = None
    """The speed of that shaft under full voltage without a load, in rad/s."""
    voltage: _Size | None = None
    """The supply in V. With the next two, it describes the motor in place of `stall_torque` and `no_load_speed`."""
    resistance: _Size | None = None
    """The motor's terminal resistance, in Ω."""
    torque_constant: _Size | None = None
    """In N·m/A. It is also the back-EMF constant, in V·s/rad."""
    efficiency: _Efficiency = 1.0
    """The share of the motor's power that the gear passes on to the joint. 1 by default."""
    backdrive_efficiency: _Efficiency | None = None
    """The share of the joint's power that it passes on to a motor that brakes. By default it is `efficiency`."""
    lag: _SizeOrZero = 0.0
    """The time constant with which the torque follows its command, in s. Zero by default."""
    backlash: _SizeOrZero = 0.0
    """The whole play between the gear and the joint, measured at the joint, in rad or m. Zero by default."""

    def require_complete(self) -> Self:
        """Return the actuator, or raise an `InputError` if some of its keys need others that it lacks."""
        given = {key for keys in _MOTOR_KEYS for key in keys if getattr(self, key) is not None}
        if given and given not in _MOTOR_KEYS:
            raise InputError(
                f"the motor has {', '.join(sorted(given))}; give either stall_torque and no_load_speed, or voltage, "
                "resistance and torque_constant"
            )
        if self.backlash and not self.rotor_inertia:
            raise InputError("backlash needs a rotor_inertia, since the rotor moves alone within the play; give one")
        return self

    @model_serializer(mode="wrap", when_used="json")
    def _only_given_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A stored default would replace the value of the robot's tag when it is read back."""
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}

    def updated(self, other: Self) -> Self:
        """Return this actuator with the keys that were given for `other`. A motor's other description is dropped."""
        keys = other.model_fields_set
        if any(keys & family for family in _MOTOR_KEYS):
            keys = keys.union(*(family for family in _MOTOR_KEYS if not keys & family))
        return self.model_copy(update={key: getattr(other, key) for key in keys}).require_complete()

    @property
    def reflected_inertia(self) -> float:
        """The rotor's inertia as the joint feels it, also known as armature, in kg·m² or kg."""
        return self.gear_ratio**2 * self.rotor_inertia

    @property
    def line(self) -> tuple[float, float] | None:
        """The stall torque and no-load speed at the motor's shaft, or None if no DC motor is described.

        Raises:
            InputError: Some of the keys need others that are not given.
        """
        self.require_complete()
        if self.voltage and self.resistance and self.torque_constant:
            return self.torque_constant * self.voltage / self.resistance, self.voltage / self.torque_constant
        return (self.stall_torque, self.no_load_speed) if self.stall_torque and self.no_load_speed else None

    @property
    def stall_effort(self) -> float:
        """The stall torque times the gear ratio, in N·m or N; ∞ if no DC motor is described."""
        return self.gear_ratio * self.line[0] if self.line else math.inf

    @property
    def back_emf_damping(self) -> float:
        """How much of that effort is lost for each unit of the joint's speed, in N·m·s/rad or N·s/m."""
        return self.gear_ratio**2 * self.line[0] / self.line[1] if self.line else 0.0

    @property
    def efficiencies(self) -> tuple[float, float]:
        """The gear's efficiency when the motor drives, and when it is driven back."""
        return self.efficiency, self.backdrive_efficiency or self.efficiency

    @property
    def has_losses(self) -> bool:
        """Whether either of the gear's efficiencies is below 1."""
        return self.efficiencies != (1.0, 1.0)


NEARLY_FULL_VOLTAGE = 1 - 1e-9
"""The share of the supply's voltage above which a motor counts as being on its torque-speed line."""

IDEAL = Actuator()
"""The actuator of a joint that is given none."""
