"""Reading and pushing single links and sites, in SI units.

PyBullet works in a link's principal-inertia frame. A site is a probe, for which that is the frame asked for.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.elements.laws import Floats, Forces, Site, SiteState
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.units import SI
from linkwright.sim.backends.pybullet.urdf import Probe, principal
from linkwright.sim.backends.pybullet.world import World, rotation_of

_ORIGIN = (0.0, 0.0, 0.0)
_POSITION, _QUATERNION, _VELOCITY, _ANGULAR_VELOCITY = 0, 1, 6, 7  # in PyBullet's state of a link


class Links:
    """Every read asks for the forward kinematics, without which PyBullet's poses would be one step old."""

    def __init__(self, world: World, probes: Mapping[Site, Probe]) -> None:
        self._world = world
        self._units = world.units
        self._is_si = world.units == SI
        self._indices = {site: world.probes[probe] for site, probe in probes.items()}
        self._joints = dict(
            zip(world.robot.joint_names, zip(world.joints, world.effort_units.tolist(), strict=True), strict=True)
        )

    @cached_property
    def _principal_axes(self) -> list[Array]:
        return [principal(link)[1] for link in self._world.robot.links]

    def site_states(self, sites: Sequence[Site]) -> list[SiteState]:
        world, indices, length = self._world, self._indices, self._units.length
        states = pybullet.getLinkStates(world.body, [indices[site] for site in sites], True, True, world.client.id)
        if self._is_si:
            return [(state[_QUATERNION], state[_VELOCITY], state[_ANGULAR_VELOCITY]) for state in states]
        return [(state[_QUATERNION], _times(state[_VELOCITY], length), state[_ANGULAR_VELOCITY]) for state in states]

    def frame(self, name: str) -> Frame:
        world = self._world
        number = world.robot.link_index(name)
        if number == 0:
            return world.posture(world.read()).root
        state = pybullet.getLinkState(world.body, world.links[name], True, True, world.client.id)
        rotation = rotation_of(state[_QUATERNION], self._principal_axes[number])
        to_centre, spin = rotation @ world.robot.links[number].com, np.array(state[_ANGULAR_VELOCITY])
        xyz = np.multiply(state[_POSITION], self._units.length) - to_centre
        velocity = np.multiply(state[_VELOCITY], self._units.length) - cross(spin, to_centre)
        return Frame(xyz, rotation, velocity, spin)

    def apply(self, forces: Forces) -> None:
        """Apply forces for one attempt at a step."""
        body, connection = self._world.body, self._world.client.id
        per_newton, per_newton_metre = 1 / self._units.force, 1 / self._units.torque
        force: Floats | Array
        torque: Floats | Array
        for site, force, torque in forces.site_wrenches:
            if not self._is_si:
                force, torque = _times(force, per_newton), _times(torque, per_newton_metre)
            index = self._indices[site]
            pybullet.applyExternalForce(body, index, force, _ORIGIN, pybullet.LINK_FRAME, connection)
            pybullet.applyExternalTorque(body, index, torque, pybullet.LINK_FRAME, connection)
        for site, force in forces.site_forces:
            index = self._indices[site]
            point = pybullet.getLinkState(body, index, False, True, connection)[_POSITION]
            pybullet.applyExternalForce(body, index, _times(force, per_newton), point, pybullet.WORLD_FRAME, connection)
        for link, force, torque in forces.link_wrenches:
            index = self._world.links[link]
            origin = (self.frame(link).xyz / self._units.length).tolist()
            force, torque = (force * per_newton).tolist(), (torque * per_newton_metre).tolist()
            pybullet.applyExternalForce(body, index, force, origin, pybullet.WORLD_FRAME, connection)
            pybullet.applyExternalTorque(body, index, torque, pybullet.WORLD_FRAME, connection)
        if forces.joint_efforts:
            self._apply_efforts(forces.joint_efforts)

    def _apply_efforts(self, efforts: Sequence[tuple[str, float]]) -> None:
        """PyBullet keeps one torque for each joint within a call, and adds that to those of other calls."""
        totals: dict[int, float] = {}
        for joint, effort in efforts:
            index, unit = self._joints[joint]
            totals[index] = totals.get(index, 0.0) + effort / unit
        client = self._world.client
        client.setJointMotorControlArray(
            self._world.body, list(totals), client.TORQUE_CONTROL, forces=list(totals.values())
        )


def _times(vector: Floats, factor: float) -> Floats:
    x, y, z = vector
    return x * factor, y * factor, z * factor
