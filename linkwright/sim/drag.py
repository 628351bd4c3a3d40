"""Drag on links: a force and a torque on each at every step.

A tag's probe sits at the middle of its segment, with x along it and z on a plate's normal. The flow across the segment
is then a + s·b, for s from −½ to ½.
"""

from math import asinh, hypot

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along, rotate
from linkwright.elements import Drag
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.effect import Effect, Steps
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.urdf import Probe
from linkwright.sim.backends.pybullet.world import World
from linkwright.trajectory.events import EventLog

_GAUSS = (np.transpose(np.polynomial.legendre.leggauss(5)) / 2).tolist()


def sheet(a: float, b: float) -> tuple[float, float]:
    """∫|u|·u ds and ∫s·|u|·u ds for a flow u = a + s·b in one direction."""
    if 2 * abs(a) >= abs(b):
        size = a * a + b * b / 12
        return (size, a * b / 6) if a >= 0 else (-size, -a * b / 6)
    still = -a / b  # where the flow reverses
    scale = b * abs(b)
    return -scale * still * (0.5 + 2 * still * still / 3), scale * (1 / 32 + still * still / 4 - still**4 / 6)


def rod(ay: float, az: float, by: float, bz: float) -> tuple[float, float, float, float]:
    """The same for a flow with two components: both of ∫|u|·u ds, then both of ∫s·|u|·u ds."""
    slope = hypot(by, bz)
    if 10 * slope <= hypot(ay, az):  # the closed form would cancel, and quadrature is exact to rounding
        zeroth = first = second = 0.0
        for s, weight in _GAUSS:
            part = weight * hypot(ay + s * by, az + s * bz)
            zeroth, first, second = zeroth + part, first + part * s, second + part * s * s
    else:  # |u| = slope·hypot(s − slowest, least)
        slowest, least = -(ay * by + az * bz) / slope / slope, abs(ay * bz - az * by) / slope / slope
        high, low = 0.5 - slowest, -0.5 - slowest
        far, near = hypot(high, least), hypot(low, least)
        arc = least * least * (asinh(high / least) - asinh(low / least)) if least > 1e-12 else 0.0
        m0, m1 = (high * far - low * near + arc) / 2, (far**3 - near**3) / 3
        m2 = (high * far**3 - low * near**3 - least * least * m0) / 4
        zeroth, first = slope * m0, slope * (m1 + slowest * m0)
        second = slope * (m2 + slowest * (2 * m1 + slowest * m0))
    return ay * zeroth + by * first, az * zeroth + bz * first, ay * first + by * second, az * first + bz * second


class Drags(Effect):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.tags = self.robot.tagged(Drag)
        self.probes = [
            Probe(tag.link, np.add(tag.start, tag.end) / 2, frame_along(np.subtract(tag.end, tag.start), tag.normal))
            for tag in self.tags
        ]
        self._wrenches: list[float] = []

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        super().attach(world, solver)
        self._laws = []
        for tag in self.tags:
            linear = tag.law == "linear"
            # From a coefficient to the force on the whole segment at PyBullet's unit of speed, in its unit of force.
            factor = -tag.length * self.units.length ** (1 if linear else 2) / self.units.force
            length = tag.length / self.units.length
            self._laws.append((length, factor * tag.along, factor * tag.across, linear, bool(tag.normal)))

    def before_step(self) -> None:
        client, body = self.client, self.body
        wrenches: list[float] = []
        push, twist, local = client.applyExternalForce, client.applyExternalTorque, client.LINK_FRAME
        for index, state, law in zip(self.indices, self.states(True), self._laws, strict=True):
            (x, y, z, w), (vx, vy, vz), (wx, wy, wz) = state[1], state[6], state[7]
            length, along, across, linear, plate = law
            # Both velocities in the probe's axes: v − 2w·(q × v) + 2·q × (q × v).
            i, j, k = 2 * (y * vz - z * vy), 2 * (z * vx - x * vz), 2 * (x * vy - y * vx)
            ax, ay, az = vx - w * i + y * k - z * j, vy - w * j + z * i - x * k, vz - w * k + x * j - y * i
            i, j, k = 2 * (y * wz - z * wy), 2 * (z * wx - x * wz), 2 * (x * wy - y * wx)
            by, bz = length * (wz - w * k + x * j - y * i), -length * (wy - w * j + z * i - x * k)
            if linear:
                fy, fz, my, mz = (0.0, az, 0.0, bz / 12) if plate else (ay, az, by / 12, bz / 12)
            else:
                ax *= abs(ax)
                if plate:
                    fy, my, (fz, mz) = 0.0, 0.0, sheet(az, bz)
                else:
                    fy, fz, my, mz = rod(ay, az, by, bz)
            force, torque = (along * ax, across * fy, across * fz), (0.0, -across * length * mz, across * length * my)
            push(body, index, force, (0.0, 0.0, 0.0), local)
            twist(body, index, torque, local)
            wrenches += force + torque
        self._applied = wrenches

    def after_step(self) -> None:
        self._wrenches += self._applied

    def digest(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        wrenches = np.fromiter(self._wrenches, float).reshape(-1, len(self.tags), 2, 3)[: len(steps.times)]
        wrenches = wrenches * [[self.units.force], [self.units.torque]]
        self._wrenches.clear()
        frames, forces, powers = steps.before.frames(self.robot), [], []
        for probe, wrench in zip(self.probes, wrenches.swapaxes(0, 1), strict=True):
            frame = frames[self.robot.link_index(probe.link)]
            force, torque = (rotate(frame.rotation, part @ probe.rotation.T) for part in wrench.swapaxes(0, 1))
            forces.append(force)
            powers.append(-(force * frame.velocity_at(frame.point(probe.xyz)) + torque * frame.angular_velocity).sum(1))
        (_, fy, fz), (_, ty, tz) = np.moveaxis(wrenches, (2, 3), (0, 1))
        # A pure couple has no centre; rounding would put it far away.
        couples = 1e-6 * np.hypot(ty, tz) / [tag.length for tag in self.tags]
        centres = (tz * fy - ty * fz) / (fy**2 + fz**2 + 1e-100) * (np.hypot(fy, fz) > couples)
        return {"drag_force": np.stack(forces, 1), "drag_centre": centres, "drag_power": np.stack(powers, 1)}

    def damping(self, motions: list[Frame], speed: float) -> Array | float:
        total: Array | float = 0.0
        for tag, probe in zip(self.tags, self.probes, strict=True):
            frame = motions[self.robot.link_index(tag.link)]
            axes = frame.rotation @ probe.rotation
            moving, spinning = frame.velocity_at(frame.point(probe.xyz)) @ axes, frame.angular_velocity @ axes
            edgewise, arm = 0.0 if tag.normal else tag.across, tag.length**2 / 12
            unit = moving * (tag.along, edgewise, tag.across) @ moving.T
            unit += spinning * (0.0, tag.across * arm, edgewise * arm) @ spinning.T
            total = total + tag.length * (1.0 if tag.law == "linear" else 2 * speed) * unit
        return total
