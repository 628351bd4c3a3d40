"""Accuracy against time on one period of the two-link snake. The error is the largest in the final (x, y, θ)."""

from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from benchmarks.theory_cycle import AMPLITUDE, EXACT, L, R, derive_with_sympy, sympy_cycle
from linkwright.analysis.convergence import extrapolate, weights
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import STOCK_STEP
from linkwright.sim.run import simulate_on, simulate_stock

_ARMATURE = 1e7  # kg·m², so that a torque prescribes the joint
_MORE_PARTS = (1, 2, 3, 4, 6, 8)


def mujoco_cycle(start: lw.Trajectory, steps: int) -> np.ndarray:
    """An axle is a capsule, whose contact frame follows its axis. The run starts with the theory's velocity.

    The settings won a search over integrators, friction cones, no-slip iterations, impedances and time constants.
    """
    step = 2 * np.pi / steps
    axle = '<geom name="{}" type="capsule" size="0.02" fromto="{x} -0.05 0 {x} 0.05 0"/>'
    pair = '<pair geom1="floor" geom2="{}" friction="10 1e-5 0 0 0" solref="{} 1" solimp="0.99 0.99 0.001"/>'
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="{step}" integrator="implicit" cone="elliptic" tolerance="1e-12"/>
          <default><geom contype="0" conaffinity="0"/></default>
          <worldbody>
            <geom name="floor" type="plane" size="0 0 1"/>
            <body pos="0 0 0.019999999">
              <freejoint/>
              <inertial pos="0 0 0" mass="0.0526" diaginertia="0.005111 0.005111 0.01022"/>
              {axle.format("a", x=0)}
              <body pos="{L / 2} 0 0">
                <joint axis="0 0 1" armature="{_ARMATURE}"/>
                <inertial pos="{R / 2} 0 0" mass="0.07488" diaginertia="0.009951 0.009951 0.0199"/>
                {axle.format("b", x=R / 2)}
              </body>
            </body>
          </worldbody>
          <contact>{"".join(pair.format(name, 2 * step) for name in "ab")}</contact>
        </mujoco>""")
    data = mujoco.MjData(model)
    data.qvel[:] = *start.velocity[0], *start.angular_velocity[0], AMPLITUDE
    for torque in _ARMATURE * np.diff(AMPLITUDE * np.cos(np.linspace(0, 2 * np.pi, steps + 1))) / step:
        data.qfrc_applied[6] = torque
        mujoco.mj_step(model, data)
    return np.array([*data.qpos[:2], 2 * np.arctan2(data.qpos[6], data.qpos[3])])


def extrapolated(scenario: lw.Scenario, steps: int, refinements: tuple[int, ...]) -> np.ndarray:
    grid = Grid(scenario, scenario.duration / steps)
    runs = [simulate_on(grid.refined(parts)) for parts in refinements]
    return extrapolate(runs, weights([1 / parts for parts in refinements])).planar[-1]


def rows() -> list[Row]:
    snake, rate = lw.load("two-link-snake"), derive_with_sympy()
    sparse = lw.load(snake, {"engine.time_step": 0.126})
    peer = partial(mujoco_cycle, lw.predict(sparse))

    def engine() -> np.ndarray:
        return simulate_on(Grid(snake, STOCK_STEP)).planar[-1]

    pairs: dict[str, tuple[Callable[[], np.ndarray], ...]] = {
        "Engine / PyBullet's demo recipe, at 1/240 s": (engine, lambda: simulate_stock(snake).planar[-1]),
        "Engine / MuJoCo, at 1/240 s": (engine, partial(peer, 1508)),
        "Engine / MuJoCo, both extrapolated from 375 steps": (
            partial(extrapolated, snake, 375, (1, 2, 4)),
            lambda: (peer(375) - 6 * peer(750) + 8 * peer(1500)) / 3,
        ),
        "Engine / MuJoCo, both extrapolated from six runs of 50 to 400 steps": (
            partial(extrapolated, snake, 50, _MORE_PARTS),
            lambda: weights(1 / np.array(_MORE_PARTS)) @ [peer(50 * parts) for parts in _MORE_PARTS],
        ),
        "predict / SymPy, both derived already": (
            lambda: lw.predict(sparse).planar[-1],
            partial(sympy_cycle, rate, 1e-11),
        ),
    }
    found = []
    for name, cycles in pairs.items():
        errors = [float(np.abs(cycle() - EXACT).max()) for cycle in cycles]
        times = [1000 * time for time in best_times(*cycles, rounds=3)]
        found += [Row(f"{name}: error", *errors, "m, rad", "none"), Row(f"{name}: time", *times, "ms", "none")]
    return found
