"""Reads the motion of sites from MuJoCo, and applies the forces of elements and pushes."""

from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.elements.laws import Forces, Site, SiteState
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel


def add_sites(mjcf: Mjcf, sites: Sequence[Site]) -> dict[Site, str]:
    """Give each site a massless body, since MuJoCo applies forces at centres of mass. Return the bodies' names."""
    names = {}
    for number, site in enumerate(sites):
        body = mjcf.add_frame(mjcf.bodies[site.link], f"{site.link}/site {number}", site.xyz, site.rotation)
        names[site] = body.attrib["name"]
    return names


class SiteAccess:
    """The sites of one run, by the names that `add_sites` gave their bodies. Everything here is in SI units."""

    def __init__(self, model: CompiledModel, names: dict[Site, str]) -> None:
        self._model = model
        self._bodies = {site: model.m.body(name).id for site, name in names.items()}
        self._wrench_units = np.repeat([model.units.force, model.units.torque], 3)
        self._wrenches, self._efforts = model.d.xfrc_applied, model.d.qfrc_applied
        self._rotations, self._quaternions = model.d.xmat.reshape(-1, 3, 3), model.d.xquat

    def site_states(self, sites: Sequence[Site]) -> list[SiteState]:
        states: list[SiteState] = []
        for site in sites:
            body = self._bodies[site]
            velocity, spin = self._model.velocities(body)
            w, x, y, z = self._quaternions[body].tolist()
            states.append(((x, y, z, w), velocity, spin))
        return states

    def apply(self, forces: Forces) -> Array | None:
        """Set the forces of the next step. Return the efforts on the moving joints in MuJoCo's units, if any."""
        model, wrenches = self._model, self._wrenches
        model.update_frames()
        if forces.site_wrenches:
            bodies = np.array([self._bodies[site] for site, _, _ in forces.site_wrenches])
            local = np.array([entry[1:] for entry in forces.site_wrenches], dtype=float)
            np.add.at(wrenches, bodies, (local @ self._rotations[bodies].swapaxes(1, 2)).reshape(-1, 6))
        for site, force in forces.site_forces:
            wrenches[self._bodies[site], :3] += force
        for link, at_origin, torque in forces.link_wrenches:
            body = model.bodies[link]
            arm = (model.d.xpos[body] - model.d.xipos[body]) * model.units.length
            wrenches[body, :3] += at_origin
            wrenches[body, 3:] += torque + cross(arm, at_origin)
        wrenches /= self._wrench_units
        if not forces.joint_efforts:
            return None
        efforts = np.zeros(len(model.robot.moving))
        for joint, effort in forces.joint_efforts:
            efforts[model.robot.joint_index(joint)] += effort
        efforts /= model.mjcf.effort_units
        self._efforts[model.joint_dofs] = efforts
        return efforts

    def are_finite(self) -> bool:
        """Return whether all that has been applied is a number. MuJoCo's solver would drop anything else."""
        return bool(np.isfinite(self._wrenches.sum() + self._efforts.sum()))

    def clear(self) -> None:
        self._wrenches.fill(0.0)
        self._efforts.fill(0.0)
