"""Rotors that have play against their joints: rigid teeth, whose impacts are inelastic.

Such a rotor is a flywheel with a state of its own. Its gear is engaged only in a step that ends with the teeth in
contact. As with a joint's stops, a step is repeated if teeth passed through each other, or pulled.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from linkwright.sim.backends.motor_laws import GearLosses
from linkwright.sim.backends.pybullet.rotors import Flywheels
from linkwright.sim.backends.pybullet.world import SPEEDS, RawState, World

_MAX_RELEASES = 4  # of one rotor in one step; the solver's own error could make its teeth meet and part for ever
_MARGIN = 1e-9  # of the play; teeth that merely touch may overlap by this


@dataclass
class _LooseRotor:
    """One rotor, as its joint sees it and in PyBullet's units."""

    column: int
    half_play: float
    losses: GearLosses
    speed: float = 0.0
    lead: float = 0.0
    """How far it is ahead of the middle of the play."""
    side: float = 0.0
    """1 or −1 if this step ends with it at that end of the play, and 0 if it is free."""
    releases: int = 0

    def closing_speed(self, time_step: float) -> float:
        """By how much it has to outrun the joint to end the step at its `side`."""
        return (self.side * self.half_play - self.lead) / time_step if self.side else 0.0


class Backlash:
    """The rotors of the named joints. Each starts in the middle of its play, at its joint's speed."""

    def __init__(self, world: World, names: Sequence[str]) -> None:
        self._world = world
        self._flywheels = Flywheels(world, names)
        self._rotors = []
        for index, (name, column) in enumerate(zip(names, self._flywheels.columns, strict=True)):
            actuator = world.robot.actuators[name]
            half_play = actuator.backlash / 2 / float(world.joint_units[column])
            self._rotors.append(_LooseRotor(column, half_play, GearLosses.of(actuator)))
            self._flywheels.engage(index, False)
        self._has_losses = any(rotor.losses.friction for rotor in self._rotors)
        self._has_started = False
        self._ends: list[tuple[float, float]] = []
        """The speed and the lead with which each rotor ended the last attempt."""

    def speed(self, column: int) -> float | None:
        """Return the speed of a joint's loose rotor after the last step; None if it has none, or before the first."""
        if not self._has_started:
            return None
        return next((rotor.speed for rotor in self._rotors if rotor.column == column), None)

    def send(self, efforts: Mapping[int, float]) -> None:
        """Set up an attempt in which the motors give these efforts, by column."""
        world, flywheels, rotors = self._world, self._flywheels, self._rotors
        client = world.client
        if not self._has_started:
            for rotor, speed in zip(rotors, flywheels.joint_speeds(), strict=True):
                rotor.speed = speed
        # A gear can only make two speeds equal, so a flywheel turns slower than its rotor by the closing speed.
        closing = [rotor.closing_speed(world.time_step) for rotor in rotors]
        flywheels.set_speeds([rotor.speed - speed for rotor, speed in zip(rotors, closing, strict=True)])
        torques = [rotor.losses.gain * efforts.get(rotor.column, 0.0) for rotor in rotors]
        client.setJointMotorControlArray(flywheels.body, flywheels.indices, client.TORQUE_CONTROL, forces=torques)
        if self._has_losses:
            client.setJointMotorControlArray(
                flywheels.body,
                flywheels.indices,
                client.VELOCITY_CONTROL,
                targetVelocities=[-speed for speed in closing],
                forces=[rotor.losses.friction * abs(efforts.get(rotor.column, 0.0)) for rotor in rotors],
            )

    def revise(self, state: RawState) -> bool:
        """Engage the first rotor that overran its play or release the first that pulled, and return whether one did."""
        time_step, joint_speeds = self._world.time_step, state[SPEEDS]
        self._ends = []
        for index, (rotor, speed) in enumerate(zip(self._rotors, self._flywheels.speeds(), strict=True)):
            speed += rotor.closing_speed(time_step)
            lead = rotor.lead + time_step * (speed - joint_speeds[rotor.column])
            self._ends.append((speed, lead))
            if not rotor.side and abs(lead) > rotor.half_play * (1 + _MARGIN):
                rotor.side = 1.0 if lead > 0 else -1.0
            elif rotor.side * self._flywheels.effort_on_joint(index) < 0 and rotor.releases < _MAX_RELEASES:
                rotor.side = 0.0
                rotor.releases += 1
            else:
                continue
            self._flywheels.engage(index, bool(rotor.side))
            return True
        return False

    def after_step(self) -> None:
        self._has_started = True
        for rotor, (speed, lead) in zip(self._rotors, self._ends, strict=True):
            rotor.speed = speed
            rotor.lead = lead
            rotor.releases = 0
