"""Supply the connection of Najafi and Golestanian's three-sphere swimmer, then plot, integrate and optimise it.

Three spheres in a row are joined by two arms that change length. Each sphere feels Stokes's drag, and is carried along
by the flow that the other two make. The swimmer moves by that interaction alone, which `drag` tags leave out.
"""

import numpy as np

import linkwright as lw

RADIUS, ARM, VISCOSITY = 1e-6, 20e-6, 1e-3  # m, m and Pa·s: a microswimmer in water
BY_ARMS = np.array([[-1.0, 0.0], [0.0, 0.0], [0.0, 1.0]])  # each sphere's place from the middle one, for the two arms


def resistance(arms: np.ndarray) -> np.ndarray:
    """The matrix from the spheres' speeds to their forces on the fluid: the inverse of Oseen's mobility."""
    places = BY_ARMS @ arms
    distances = np.abs(places[:, None] - places)
    # Along its own line, a force f moves the fluid at f/(4πμ·distance), and its own sphere at f/(6πμ·radius).
    return np.linalg.inv(1 / (4 * np.pi * VISCOSITY * (distances + 1.5 * RADIUS * np.eye(3))))


def connection(arms: np.ndarray) -> np.ndarray:
    """A(r) of the middle sphere. The spheres' speeds are ξ + BY_ARMS·ṙ, and their forces add up to zero."""
    total_force = resistance(arms).sum(axis=0)
    return np.array([total_force @ BY_ARMS / total_force.sum(), [0, 0], [0, 0]])


def metric(arms: np.ndarray) -> np.ndarray:
    """The dissipated power is ṙᵀ·M·ṙ."""
    speeds = BY_ARMS - connection(arms)[0]
    return speeds.T @ resistance(arms) @ speeds


def circle(amplitude: float) -> dict[str, object]:
    return {"kind": "sine", "offset": [ARM, ARM], "amplitude": [amplitude, amplitude], "phase": [np.pi / 2, 0]}


swimmer = lw.Connection(
    connection,
    metric,
    joints=["rear", "front"],
    limits=[[ARM / 2, 3 * ARM / 2]] * 2,  # Oseen's approximation needs the spheres far apart
    gait=circle(ARM / 4),
    name="three-sphere swimmer",
)

# To first order in radius/arm, a small stroke moves the swimmer by 7/12·radius/arm² times the area that it encloses.
amplitude = ARM / 100
formula = 7 / 12 * RADIUS / ARM**2 * np.pi * amplitude**2
ratio = swimmer.displacement(circle(amplitude))[0] / formula
assert abs(ratio - 1) < RADIUS / ARM + 2 * (amplitude / ARM) ** 2  # the next terms of the series
print(f"A small stroke goes {ratio:.4f} times as far as the formula says.")

best = lw.optimize(swimmer, "efficiency", 3).model
before, after = (1e6 * model.displacement()[0] for model in (swimmer, best))
print(f"The circle goes {before:.4f} µm in a cycle, and the most efficient stroke {after:.4f} µm.")
lw.analyze(best).save("three_sphere_swimmer.html")
