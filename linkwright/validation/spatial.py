"""Claims about the robots that move in three dimensions."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, agreement, near
from linkwright.validation.sources import CLOSED_FORM, INDEPENDENT, Source

SATELLITE_TURN = (-0.24537990434, -0.01308365373, -0.4063889849)
"""The rotation vector of the satellite's bus after its built-in loop, in rad."""
HELIX_FINAL_POSITION = (0.07980638438, 0.01098593283, -0.00430579575)
"""Where the helical swimmer's head is after one turn of its motor, without inertia, in m."""

_RESISTIVE_FORCE = Source(
    "resistive force theory",
    "closed form",
    "The balance of force and torque along the axis of a helix with local drag, joined to a Stokes sphere",
)
_CAT_INERTIA_RATIO = (3 * 0.05**2 + 0.24**2) / (6 * 0.05**2)  # a cylinder's moment across its axis to that about it
_CAT_LANDING = {"world.ground": True, "start.xyz": [0, 0, 1.5], "controller.cycles": 1, "duration": 0.9}


def _net_turn(run: Trajectory) -> Array:
    """Return the rotation vector from the root's first attitude to its last, in the axes of the first."""
    from scipy.spatial.transform import Rotation

    first, last = Rotation.from_quat(run.quaternion[[0, -1]])
    return np.asarray((first.inv() * last).as_rotvec())


def _cat_roll(side: Array, curl: Array) -> float:
    """Return the roll of two equal axisymmetric halves over a smooth loop of bends, given at evenly spaced times.

    With a bend of 2α in the direction φ, zero angular momentum about the line through the two centres of mass gives
    ∮ (cos α / (cos²α + k·sin²α) − 1) dφ, where k is a half's moment of inertia across its axis over that about it.
    """
    bend = -np.sin(curl / 2) + 1j * np.cos(curl / 2) * np.sin(side)  # sin α times the bend's axis, as y + iz
    harmonics = np.fft.fftfreq(len(bend), 1 / len(bend))
    turning = (np.fft.ifft(1j * harmonics * np.fft.fft(bend)) / bend).imag
    sine_squared = np.abs(bend) ** 2
    share = np.sqrt(1 - sine_squared) / (1 + (_CAT_INERTIA_RATIO - 1) * sine_squared) - 1
    return float(2 * np.pi * np.mean(share * turning))


def _cat_turns_over(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the cat rolls as Kane and Scher's model does, and about no other axis."""
    phases = np.outer((1, 2, 3), np.arange(0.5, 256) * 2 * np.pi / 256)  # never straight, where φ has no value
    roll = _cat_roll((0.47, -0.19, -0.03) @ np.sin(phases), 0.09 + (-0.77, 0.47, 0.21) @ np.cos(phases))
    yield near("The rotation vector of one cycle (rad)", CLOSED_FORM, (roll, 0, 0), _net_turn(case.theory), 1e-8)


def _cat_lands(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the engine's cat ends on its paws."""
    root = simulate(case.varied(_CAT_LANDING | {"engine.time_step": 0.001})).posture[-1].root
    claim = "After a drop of 1.5 m in the engine, the spine's height (m) and the cosine of its tilt"
    yield near(claim, CLOSED_FORM, (0.14, 1.0), (root.xyz[2], root.rotation[2, 2]), 1e-4)


def _satellite_turns(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the bus's turn for the built-in loop, and for a sweep of an arm that is mounted on the bus's axis."""
    yield near("The rotation vector of one loop (rad)", INDEPENDENT, SATELLITE_TURN, _net_turn(case.theory), 1e-8)
    upright_arm = {"kind": "waypoints", "points": [[0, 0, 0], [2, 0, 0]], "times": [0, 1]}
    run = predict(case.varied({"parameters.mount": 0, "controller": upright_arm, "duration": 1}))
    bus, arm = 100 * (1 + 0.8**2) / 12, 12 * 0.08**2 / 6
    claim = "The same when an upright arm on the bus's axis spins by 2 rad"
    yield near(claim, CLOSED_FORM, (0, 0, -2 * arm / (bus + arm)), _net_turn(run), 1e-10)


def _double_helix_motion(segments: float) -> Array:
    """Return the head's advance and roll in one turn of the motor, for two strands of so many straight segments each.

    The strands' sideways forces cancel. Infinitely many segments give a smooth helix.
    """
    radius, length, sweep, along, across = 0.12, 1.0, 3 * np.pi, 1.0, 2.0
    half_angle = sweep / segments / 2
    around = radius * sweep * np.sinc(half_angle / np.pi)  # a strand's length as seen along the axis
    inset = radius * np.cos(half_angle)  # of a segment's middle from the axis
    strand = np.hypot(length, around)
    tangent = np.array([length, inset * around]) / strand  # the speed along a segment, for a unit advance and roll
    mean_square_radius = inset**2 + (around / segments) ** 2 / 12
    tail = 2 * strand * (across * np.diag([1, mean_square_radius]) + (along - across) * np.outer(tangent, tangent))
    head = 0.5 * np.pi * np.diag([6 * 0.15, 8 * 0.15**3])
    return np.linalg.solve(head + tail, -2 * np.pi * tail[:, 1])


def _helix_swims(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the inertia-free motion of the built-in tail, which wobbles, and of a double helix, which does not."""
    viscous = {"theory.inertia": False}
    position = predict(case.varied(viscous)).xyz[-1]
    yield near("The head's final position without inertia (m)", INDEPENDENT, HELIX_FINAL_POSITION, position, 1e-8)
    motions = {}
    for segments in (12, 24):
        run = predict(case.varied(viscous | {"parameters.strands": 2, "parameters.segments": segments}))
        motions[segments] = np.array([run.xyz[-1, 0], run.angular_velocity[-1, 0]])
    claim = "With two strands of 12 segments, the head's advance (m) and roll (rad) in one turn"
    yield near(claim, _RESISTIVE_FORCE, _double_helix_motion(12), motions[12], 1e-8)
    claim = "The same for a smooth helix, extrapolated from 12 and 24 segments"
    yield near(claim, _RESISTIVE_FORCE, _double_helix_motion(np.inf), (4 * motions[24] - motions[12]) / 3, 2e-4)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "falling-cat": [_cat_turns_over, _cat_lands, agreement],
    "satellite": [_satellite_turns, agreement],
    "helical-swimmer": [_helix_swims, agreement],
}
