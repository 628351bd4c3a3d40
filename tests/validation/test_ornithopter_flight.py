"""The ornithopters' flight, against a planar model that uses none of Linkwright's code, and their design targets."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import linkwright as lw
from linkwright.validation import ornithopter

GRAVITY = 9.81
STRIPS = (np.arange(100) + 0.5) / 100


class PlanarBird:
    """A body on a vertical line, with two mirrored wings of two uniform plates. Points are complex numbers y + iz."""

    def __init__(self, name, length, chord, body_mass, wing_mass):
        keys = tomllib.loads((Path(lw.__file__).parent / f"robots/builtin/{name}.toml").read_text())["controller"]
        self.times, self.angles = np.array(keys["times"]), np.cumsum(np.array(keys["points"])[:, :2], axis=1)
        self.length, self.wing_mass, self.mass = length, wing_mass, body_mass + 4 * wing_mass
        self.drag = 1.225 * 1.28 / 2 * chord * length / len(STRIPS)

    def loads(self, time, speed):
        """Return the lift, the body's acceleration, and the sum of the drives' absolute powers."""
        time %= self.times[-1]
        stage = np.searchsorted(self.times, time, "right") - 1
        span, travel = np.diff(self.times)[stage], np.diff(self.angles, axis=0)[stage]
        s = (time - self.times[stage]) / span
        along = np.exp(1j * (self.angles[stage] + travel * (10 * s**3 - 15 * s**4 + 6 * s**5)))
        rate = travel * 30 * s**2 * (1 - s) ** 2 / span
        rate_change = travel * 60 * s * (1 - s) * (1 - 2 * s) / span**2

        def on_strips(of_links):
            return self.length * np.array([of_links[0] * STRIPS, of_links[0] + of_links[1] * STRIPS])

        place, normal = on_strips(along), 1j * along[:, None]
        flow = ((1j * speed + on_strips(1j * rate * along)) * normal.conj()).real
        force = -self.drag * np.abs(flow) * flow * normal
        strip_mass = self.wing_mass / len(STRIPS)
        relative = on_strips((1j * rate_change - rate**2) * along)
        lift = 2 * force.imag.sum()
        acceleration = (lift - 2 * strip_mass * relative.imag.sum()) / self.mass - GRAVITY
        needed = strip_mass * (relative + 1j * (acceleration + GRAVITY)) - force
        shoulder = (place.conj() * needed).imag.sum()
        elbow = ((place[1] - self.length * along[0]).conj() * needed[1]).imag.sum()
        return lift, acceleration, 2 * (abs(shoulder * rate[0]) + abs(elbow * (rate[1] - rate[0])))


def test_the_validations_constants_come_from_the_planar_model():
    heavy = PlanarBird("ornithopter-free", 1.0, 0.5, 1.0, 1.0)
    lift = np.mean([heavy.loads(time, 0.0)[0] for time in np.arange(400) / 200])
    assert lift == pytest.approx(ornithopter.HELD_LIFT, rel=1e-4)

    light = PlanarBird("ornithopter-light", 0.3, 0.2, 0.012, 0.002)
    period = light.times[-1]
    flight = solve_ivp(
        lambda time, y: [y[1], *light.loads(time, y[1])[1:]],
        (0, 2 * period),
        [0, 0, 0],
        t_eval=[period, 2 * period],
        rtol=1e-7,
        atol=1e-8,
    )
    climb, _, power = np.diff(flight.y)[:, 0] / period
    assert (climb, power) == pytest.approx((ornithopter.CLIMB, ornithopter.POWER), rel=1e-4)


@pytest.mark.parametrize("springs", [False, True])
def test_the_light_one_climbs_steadily_on_little_power_and_no_less_than_its_drag_law_allows(springs):
    keys = {"parameters.shoulder_stiffness": 0.05, "parameters.elbow_stiffness": 0.03, "parameters.elbow_rest": -0.5}
    period = lw.load("ornithopter-light").drive.gait.period
    run = lw.predict(lw.load("ornithopter-light", {"duration": 3 * period} | (keys if springs else {})))
    last = run.time >= 2 * period
    climb, powers = run.speeds[last, 0].mean(), (run.efforts * run.speeds)[last]
    weight, drag = 0.02 * GRAVITY, 1.225 * 1.28 / 2 * 0.24
    assert climb > 0.44 and weight * climb + np.sqrt(weight**3 / drag) < np.abs(powers).sum(axis=1).mean() < 10
    # Springs give back what they take, so the drives' net work goes to the air and to the height.
    to_air = run.channels["drag_power"][last].sum(axis=1).mean()
    assert powers.sum(axis=1).mean() == pytest.approx(to_air + weight * climb, rel=2e-3)


def test_the_light_one_runs_for_whole_strokes_so_that_its_mean_climb_is_near_the_steady_one():
    run = lw.predict(lw.load("ornithopter-light"))
    assert run.joint("height")[-1] / run.time[-1] == pytest.approx(ornithopter.CLIMB, abs=0.05)


def test_the_springs_act_on_both_wings():
    keys = {"shoulder_stiffness": 0.05, "shoulder_rest": 0.2, "elbow_stiffness": 0.03, "elbow_rest": -0.5}
    sprung = lw.dynamics(lw.load("ornithopter-light", {f"parameters.{key}": value for key, value in keys.items()}))
    assert sprung.passive_force([0, 1, 1, 0, 0]) == pytest.approx([0, -0.04, -0.045, 0.01, -0.015])


def test_the_light_ones_wings_stay_outboard_of_its_body():
    run = lw.predict(lw.load("ornithopter-light"))
    for link in ("right_inner", "right_outer"):
        assert run.point(link, (0, 0.3, 0))[:, 1].min() > 0.15
