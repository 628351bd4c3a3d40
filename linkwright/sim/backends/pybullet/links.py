"""Reads the motion of single links and sites, and applies forces to them, in SI units.

PyBullet works in a link's principal-inertia frame. Each site is a probe, whose principal-inertia frame is the site's.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import from_quaternion, to_quaternion
from linkwright.elements.laws import Floats, Forces, Site, SiteState
from linkwright.sim.backends.pybullet.body import Probe, principal_inertia
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.fields import LINK_ANGULAR_VELOCITY, LINK_POSITION, LINK_QUATERNION, LINK_VELOCITY
from linkwright.sim.backends.pybullet.vectors import scaled
from linkwright.sim.backends.pybullet.world import World, link_rotation
from linkwright.sim.backends.units import SI

_ORIGIN = (0.0, 0.0, 0.0)
_SITE_PARTS = (LINK_QUATERNION, LINK_VELOCITY, LINK_ANGULAR_VELOCITY)


class LinkAccess:
    """Converts between the simulator's links and sites and PyBullet's. `probes` has the probe of each site.

    Every read asks for the forward kinematics, without which PyBullet's poses would be one step old.
    """

    def __init__(self, world: World, probes: Mapping[Site, Probe]) -> None:
        self._world = world
        self._units = world.units
        self._per_newton = 1 / world.units.force
        self._per_newton_metre = 1 / world.units.torque
        self._is_si = world.units == SI and not world.is_sloping
        """Whether PyBullet's units and axes are the simulator's."""
        self._site_indices = {site: world.probes[probe] for site, probe in probes.items()}
        joints = zip(world.robot.joint_names, world.joints, world.effort_units.tolist(), strict=True)
        self._joints = {name: (index, effort_unit) for name, index, effort_unit in joints}

    @cached_property
    def _principal_axes(self) -> dict[str, Array]:
        return {name: principal_inertia(link)[1] for name, link in self._world.built_links.items()}

    def site_states(self, sites: Sequence[Site]) -> list[SiteState]:
        """Return the quaternion, velocity and angular velocity of each site, in world axes."""
        world = self._world
        indices = self._site_indices
        states = pybullet.getLinkStates(world.body, [indices[site] for site in sites], True, True, world.client.id)
        if self._is_si:
            return [(state[LINK_QUATERNION], state[LINK_VELOCITY], state[LINK_ANGULAR_VELOCITY]) for state in states]
        length = self._units.length
        if world.is_sloping:
            quaternions, velocities, spins = ([state[part] for state in states] for part in _SITE_PARTS)
            turned = to_quaternion(world.axes @ from_quaternion(quaternions))
            moving = (length * np.dot(velocities, world.axes.T)).tolist(), np.dot(spins, world.axes.T).tolist()
            return [*zip(turned.tolist(), *moving, strict=True)]
        return [
            (state[LINK_QUATERNION], scaled(state[LINK_VELOCITY], length), state[LINK_ANGULAR_VELOCITY])
            for state in states
        ]

    def frame(self, name: str) -> Frame:
        """Return the pose and velocity of a link's URDF frame."""
        world = self._world
        number = world.robot.link_index(name)
        if number == 0:
            return world.decode_one(world.read()).root
        host, offset, turn = world.placements[name]
        state = pybullet.getLinkState(world.body, world.links[name], True, True, world.client.id)
        rotation = link_rotation(state[LINK_QUATERNION], self._principal_axes[host])
        origin_to_com = rotation @ (world.built_links[host].com - offset)
        if host != name:
            rotation = rotation @ turn
        angular_velocity = np.array(state[LINK_ANGULAR_VELOCITY])
        xyz = np.multiply(state[LINK_POSITION], self._units.length) - origin_to_com
        velocity = np.multiply(state[LINK_VELOCITY], self._units.length) - cross(angular_velocity, origin_to_com)
        frame = Frame(xyz, rotation, velocity, angular_velocity)
        return in_axes(frame, world.axes.T) if world.is_sloping else frame

    def apply(self, forces: Forces) -> None:
        """Apply forces for one attempt at a step."""
        body = self._world.body
        connection = self._world.client.id
        axes = self._world.axes
        per_newton = self._per_newton
        per_newton_metre = self._per_newton_metre
        force: Floats | Array
        torque: Floats | Array
        for site, force, torque in forces.site_wrenches:
            if not self._is_si:
                force, torque = scaled(force, per_newton), scaled(torque, per_newton_metre)
            index = self._site_indices[site]
            pybullet.applyExternalForce(body, index, force, _ORIGIN, pybullet.LINK_FRAME, connection)
            pybullet.applyExternalTorque(body, index, torque, pybullet.LINK_FRAME, connection)
        for site, force in forces.site_forces:
            index = self._site_indices[site]
            point = pybullet.getLinkState(body, index, False, True, connection)[LINK_POSITION]
            force = scaled((force @ axes).tolist() if self._world.is_sloping else force, per_newton)
            pybullet.applyExternalForce(body, index, force, point, pybullet.WORLD_FRAME, connection)
        for link, force, torque in forces.link_wrenches:
            index = self._world.links[link]
            origin = (self.frame(link).xyz @ axes / self._units.length).tolist()
            force, torque = (force @ axes * per_newton).tolist(), (torque @ axes * per_newton_metre).tolist()
            pybullet.applyExternalForce(body, index, force, origin, pybullet.WORLD_FRAME, connection)
            pybullet.applyExternalTorque(body, index, torque, pybullet.WORLD_FRAME, connection)
        if forces.joint_efforts:
            self._apply_efforts(forces.joint_efforts)

    def _apply_efforts(self, efforts: Sequence[tuple[str, float]]) -> None:
        """Apply the sum of the efforts on each joint.

        Within one call PyBullet keeps only one torque for each joint. It adds that to the torques of other calls.
        """
        totals: dict[int, float] = {}
        for joint, effort in efforts:
            index, unit = self._joints[joint]
            totals[index] = totals.get(index, 0.0) + effort / unit
        client = self._world.client
        client.setJointMotorControlArray(
            self._world.body, list(totals), client.TORQUE_CONTROL, forces=list(totals.values())
        )
