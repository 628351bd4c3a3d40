"""Find the stroke on which the light ornithopter climbs its guide with the least power, without springs and with them.

The unknowns are the four waypoints, the time between them, the springs, and the body's motion during one stroke. The
body must obey its equation of motion at the Gauss points of each stage, and end the stroke at the speed with which it
began. That is steady flight, found without simulating the approach to it. The engine then confirms the result.
"""

from functools import cache

import numpy as np
from numpy.polynomial import Polynomial, legendre
from scipy.optimize import minimize

import linkwright as lw

CLIMB = 0.45  # m/s
RANGES = np.radians([60, 90])  # of shoulder and elbow; within them a wing clears the body, the rail and the other wing
POINTS = 10  # Gauss points in a stage
NO_SPRINGS = {"parameters.shoulder_stiffness": 0, "parameters.elbow_stiffness": 0}

scenario = lw.load("ornithopter-light", NO_SPRINGS)
dynamics = lw.dynamics(scenario)
weight = 9.81 * scenario.robot.mass

nodes, weights = legendre.leggauss(POINTS)
phase, shares = (nodes + 1) / 2, weights / 2
# Takes a function's values at the Gauss points to its integral from the start of the stage up to each of them.
integral = legendre.legval(nodes, legendre.legint(np.linalg.inv(legendre.legvander(nodes, POINTS - 1)), lbnd=-1)).T / 2
minimum_jerk = [Polynomial([0, 0, 0, 10, -15, 6]).deriv(order)(phase)[:, None] for order in range(3)]


def unpack(x: np.ndarray) -> list[np.ndarray]:
    """Return the waypoints, stage times, stiffnesses, preloads, and the body's first speed and its accelerations."""
    points, times, stiffness, preload, speed, accelerations = np.split(x, [8, 12, 14, 16, 17])
    return [points.reshape(4, 2), times / 10, stiffness / 10, preload / 10, speed, 30 * accelerations.reshape(4, -1)]


@cache
def forces(*motion: float) -> np.ndarray:
    """Return the force that the body lacks and a wing's two torques, given positions, speeds and accelerations."""
    positions, speeds, accelerations = np.reshape(motion, (3, 3))[:, [0, 1, 2, 1, 2]]
    return dynamics.inverse_dynamics((positions, speeds), accelerations)[:3]


@cache
def flight(*x: float) -> tuple[float, np.ndarray]:
    """Return the drives' mean power, and the errors that vanish in a steady climb."""
    points, times, stiffness, preload, first_speed, accelerations = unpack(np.array(x))
    speed, energy, rise, errors = first_speed[0], 0.0, 0.0, []
    for start, end, time, acceleration in zip(points, np.roll(points, -1, axis=0), times, accelerations, strict=True):
        wing = [(end - start) * profile / time**order for order, profile in enumerate(minimum_jerk)]
        wing[0] += start
        speeds = speed + time * integral @ acceleration
        motion = np.column_stack([np.zeros(POINTS), wing[0], speeds, wing[1], acceleration, wing[2]])
        needed = np.array([forces(*row) for row in motion.tolist()])
        torques = needed[:, 1:] + stiffness * wing[0] - preload
        energy += 2 * time * shares @ np.hypot(torques * wing[1], 0.02).sum(axis=1)  # |power|, rounded off at zero
        errors.extend(needed[:, 0] / weight / 10)
        rise += time * shares @ speeds
        speed += time * shares @ acceleration
    return energy / times.sum(), np.array([*errors, speed - first_speed[0], rise / times.sum() - CLIMB])


def optimise(guess: np.ndarray, sprung: bool) -> np.ndarray:
    bounds = [(-limit, limit) for limit in RANGES] * 4 + [(0.15, 10)] * 4
    bounds += [(0, 30 * sprung)] * 2 + [(-30 * sprung, 30 * sprung)] * 2 + [(None, None)] * (1 + 4 * POINTS)
    steady = {"type": "eq", "fun": lambda x: flight(*x)[1]}
    options = {"maxiter": 200, "ftol": 1e-4}
    result = minimize(lambda x: np.log(flight(*x)[0]), guess, bounds=bounds, constraints=steady, options=options)
    if not result.success:
        raise SystemExit(f"The search failed: {result.message}")
    return result.x


def confirm(x: np.ndarray) -> None:
    """Print the stroke's keys, and the power and rate of climb of its third cycle in the engine."""
    points, times, stiffness, preload, _, _ = unpack(x)
    keys = {
        "controller.times": np.cumsum([0, *times]).round(3).tolist(),
        "controller.points": np.tile(points[[0, 1, 2, 3, 0]], 2).round(3).tolist(),
    }
    for joint, rate, torque in zip(("shoulder", "elbow"), stiffness.tolist(), preload.tolist(), strict=True):
        keys[f"parameters.{joint}_stiffness"] = round(rate, 4)
        keys[f"parameters.{joint}_rest"] = round(torque / rate, 3) if rate > 1e-4 else 0.0
    period = keys["controller.times"][-1]
    run = lw.simulate(lw.load("ornithopter-light", keys | {"duration": 3 * period, "engine.time_step": 2.5e-4}))
    last = run.time >= 2 * period
    power = np.abs(run.efforts * run.speeds)[last].sum(axis=1).mean()
    print(f"{power:.2f} W for a climb of {run.speeds[last, 0].mean():.3f} m/s, with {keys}")


paper = np.radians([[45, -90], [0, 45], [-45, 45], [0, -45]])
guess = np.concatenate([paper.ravel(), [0.4, 0.2, 0.4, 0.5], np.zeros(5 + 4 * POINTS)])
unsprung = optimise(guess, sprung=False)
confirm(unsprung)
confirm(optimise(unsprung, sprung=True))
