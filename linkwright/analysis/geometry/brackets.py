"""The Lie brackets of two joints' motions, and the small manoeuvres that move a robot along them.

Moving one joint at unit speed, without momentum, is a vector field on the robot's pose and joints. The bracket of two
such fields leaves the shape as it is, and is given here by its body twist (x, y, θ).
"""

from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.groups import SE2
from linkwright.theory.planar import BODY
from linkwright.theory.reduction import Reduction, evaluate_at, symbols_of

_SAMPLE_COUNT = 201


class Manoeuvre(NamedTuple):
    """A closed path of two joints, for t from 0 to 2π: a·sin(harmonic·t) for `inner`, and b·(1 − cos t) for `outer`.

    With `harmonic` 1 it is a loop, which moves the robot along [inner, outer]. With 2 it is a figure of eight, whose
    lobes cancel that motion and leave the one along [outer, [inner, outer]].
    """

    inner: int
    outer: int
    harmonic: int

    def label(self, joints: tuple[str, ...]) -> str:
        """Write the bracket with the joints' names."""
        first = f"[{joints[self.inner]}, {joints[self.outer]}]"
        return first if self.harmonic == 1 else f"[{joints[self.outer]}, {first}]"

    def weight(self, a: float, b: float) -> float:
        """Return the factor that takes the bracket to the displacement, to the lowest order in the amplitudes."""
        return np.pi * a * b if self.harmonic == 1 else -np.pi / 2 * a * b**2


def bracket(reduction: Reduction, manoeuvre: Manoeuvre, coordinates: Array) -> Array:
    """Return the twist of a manoeuvre's bracket, at the given positions of the shape and of any trailing joints."""
    _, _, inertial, reduced = symbols_of(reduction)
    lift = reduced.horizontal_lift
    fields = ca.vertcat(lift[BODY, :], inertial.coordinate_rates(lift))
    joint_rows = slice(BODY.stop, fields.size1())

    def bracket_of(first: ca.SX, second: ca.SX) -> ca.SX:
        along_first = ca.jtimes(second, inertial.coordinates, ca.densify(first[joint_rows]))
        along_second = ca.jtimes(first, inertial.coordinates, ca.densify(second[joint_rows]))
        of_twists = ca.SX.zeros(fields.size1())
        for row, constants in enumerate(SE2.structure):
            of_twists[row] = ca.bilin(ca.sparsify(ca.DM(constants)), first[BODY], second[BODY])
        return along_first - along_second + of_twists

    field = bracket_of(fields[:, manoeuvre.inner], fields[:, manoeuvre.outer])
    if manoeuvre.harmonic == 2:
        field = bracket_of(fields[:, manoeuvre.outer], field)
    return evaluate_at(reduction, field[BODY], coordinates)[:, 0]


def perform(reduction: Reduction, manoeuvre: Manoeuvre, a: float, b: float, start: Array) -> tuple[Array, Array] | None:
    """Integrate the connection along a manoeuvre, from the positions `start` of the shape and any trailing joints.

    Returns:
        Those positions and the root's (x, y, θ), with a row for each of some evenly spaced times. None if the
        manoeuvre meets a singular shape.
    """
    from scipy.integrate import solve_ivp

    trailing = [reduction.dependent.index(name) for name in reduction.trailing]

    def rates(time: float, state: Array) -> Array:
        heading, coordinates = state[2], state[3:]
        speed = np.zeros(len(reduction.joints))
        speed[manoeuvre.inner] = a * manoeuvre.harmonic * np.cos(manoeuvre.harmonic * time)
        speed[manoeuvre.outer] = b * np.sin(time)
        forward, left, yaw_rate = -reduction.connection(coordinates) @ speed
        velocity = np.exp(1j * heading) * (forward + 1j * left)
        trailing_speeds = reduction.dependent_speeds(coordinates, speed)[trailing]
        return np.r_[velocity.real, velocity.imag, yaw_rate, speed, trailing_speeds]

    def regularity(_: float, state: Array) -> float:
        return float(reduction.regularity(state[3:]) / reduction.regularity(start)) - 0.05

    vars(regularity)["terminal"] = True
    times = np.linspace(0, 2 * np.pi, _SAMPLE_COUNT)
    solution = solve_ivp(
        rates, times[[0, -1]], np.r_[0, 0, 0, start], "DOP853", times, events=regularity, rtol=1e-10, atol=1e-13
    )
    return (solution.y[3:].T, solution.y[:3].T) if solution.status == 0 else None
