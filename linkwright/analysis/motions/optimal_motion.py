"""Trajectory optimisation: `optimize_motion`, and its result with the engine's confirmation."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from linkwright.analysis.controller_limits import controller_limits
from linkwright.analysis.energy import work
from linkwright.analysis.metrics import time_integral
from linkwright.analysis.motions.report import save_report
from linkwright.analysis.motions.search import FoundMotion, MotionSearch
from linkwright.analysis.motions.task import Braking, MotionTask, motion_task
from linkwright.analysis.sole import base_wrenches, friction_under, touched_bodies
from linkwright.core.errors import SimulationError
from linkwright.core.formatting import percent
from linkwright.scenario import Scenario, load, require_scenario
from linkwright.sim import simulate, stable_step
from linkwright.trajectory import Trajectory

_CONFIRMATION_TOLERANCE = 0.02  # between the engine's energy and the equations'
_STEPS_IN_AN_INTERVAL = 100
_CONVERGED = 0.05  # between the energies with all of the pieces and with half of them


@dataclass(frozen=True, eq=False, repr=False)
class OptimalMotion:
    """The result of `optimize_motion`: a motion that no small change improves, as a scenario, and what it takes."""

    scenario: Scenario
    """The given scenario, with a "spline" controller that prescribes the motion. `scenario.save(path)` writes it."""
    energy: float
    """What the motion takes from the battery in J, by the equations. `optimize_motion` defines it."""
    heat: float
    """The part of `energy` that heats the windings of the motors, in J."""
    restoring_energy: float
    """The part of `energy` that restores the mechanical energy that a periodic motion ends short of, in J."""
    margins: Mapping[str, float]
    """The least share of each limit that is left unused at any time: 0 on the limit, and 1 with none of it used.

    The names are "JOINT.position", "JOINT.speed", "JOINT.effort" and "JOINT.voltage", for the limits that exist, and
    with a sole "sole.centre_of_pressure", "sole.normal_force", "sole.friction" and "sole.twist".
    """
    iterations: int
    """The total number of iterations that IPOPT took."""
    _task: MotionTask
    _found: FoundMotion

    def __repr__(self) -> str:
        return f"<OptimalMotion of {self.scenario.name}: {self.energy:.6g} J>"

    @cached_property
    def run(self) -> Trajectory:
        """The engine's run of `scenario`. It is simulated on first access, which can raise `SimulationError`."""
        return simulate(self.scenario)

    @cached_property
    def coarse_energy(self) -> float | None:
        """The least energy with half as many pieces, in J, or None if no such motion is found.

        Its distance from `energy` shows how much more pieces may still save. It is sought on first access.
        """
        task = self._task
        intervals = task.options.intervals // 2
        if intervals < task.fewest_intervals:
            return None
        try:
            return _search(replace(task, options=task.options.model_copy(update={"intervals": intervals}))).energy
        except SimulationError:
            return None

    def as_dict(self) -> dict[str, Any]:
        """Run the motion in the engine, and return the results as JSON-compatible values.

        Returns:
            "energy", "heat", "restoring_energy", "coarse_energy", "margins" and "iterations", as in the members; the
            "end" position of each joint; the energy in the "engine" with `restoring_energy` added, and its "events" as
            text; "confirmed"; a "reason"; and a "warning", which is None if `coarse_energy` is within 5 %. The motion
            is confirmed if the engine logs no event, no link touches the ground, the sole neither tips nor
            slides, and the energy is within 2 %.

        Raises:
            SimulationError: The engine could not finish the run.
        """
        engine = self._engine_energy()
        difference = abs(engine - self.energy) / self._found.scale
        comparison = f"the engine's energy is {percent(difference)} from that of the equations"
        objection = self._objection()
        if not objection and difference > _CONFIRMATION_TOLERANCE:
            objection = f"{comparison}; shorten engine.time_step, unless the engine's robot is meant to differ"
        return {
            "energy": self.energy,
            "heat": self.heat,
            "restoring_energy": self.restoring_energy,
            "coarse_energy": self.coarse_energy,
            "margins": dict(self.margins),
            "end": dict(zip(self.scenario.drive.joints, self._found.points[-1].tolist(), strict=True)),
            "iterations": self.iterations,
            "engine": engine,
            "events": [str(event) for event in self.run.events],
            "confirmed": not objection,
            "reason": objection or comparison,
            "warning": self._convergence_warning(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Run the motion in the engine, and write a report as one self-contained HTML file.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
            SimulationError: The engine could not finish the run.
        """
        save_report(Path(path), self._task, self._found, self.run, self.as_dict())

    def _convergence_warning(self) -> str | None:
        if self._task.options.intervals // 2 < self._task.fewest_intervals:
            return "the energy may not have converged: there are too few pieces to try half as many; raise intervals"
        coarse = self.coarse_energy
        size = max(abs(self.energy), self._found.resolution)
        if coarse is not None and abs(coarse - self.energy) <= _CONVERGED * size:
            return None
        outcome = "no motion was found" if coarse is None else f"it is {coarse:.4g} J, against {self.energy:.4g} J"
        return f"the energy may not have converged: with half as many pieces {outcome}; raise intervals"

    def _engine_energy(self) -> float:
        run = self.run
        energy = float(np.dot(self._task.battery_factors, np.sum(work(run), axis=1)))
        for name, actuator in run.robot.actuators.items():
            if actuator.line:
                efforts = run.efforts[:, run.robot.joint_index(name)]
                energy += float(time_integral(run, efforts**2)) / actuator.back_emf_damping
        return energy + self.restoring_energy

    def _objection(self) -> str | None:
        """Return what the engine's run shows that the motion should have avoided, if anything."""
        if touched := touched_bodies(self.run):
            return f"link '{touched[0]}' meets the ground, which the optimiser does not see; try a pose in via"
        if self.run.events:
            return f"in the engine, {self.run.events[0]}; raise reserve, or shorten engine.time_step"
        sole = self._task.sole
        wrenches = base_wrenches(self.run) if sole else None
        first = 0 if self._task.rests[0] else 2  # the first step of a moving start has half the acceleration
        if not sole or wrenches is None:
            return None
        if not sole.contains(sole.centres_of_pressure(wrenches[first:])).all():
            return "in the engine, the centre of pressure leaves the sole; raise reserve"
        friction = self._task.options.friction or friction_under(sole, self.scenario, self.run.robot)
        shear_x, shear_y, normal = (sole.wrench_transform @ wrenches[first:].T)[:3]
        if np.any(np.hypot(shear_x, shear_y) > friction * normal):
            return f"in the engine, the sole needs more than its friction of {friction:g}; raise reserve"
        return None


def optimize_motion(
    scenario: Scenario,
    end: Mapping[str, float] | None = None,
    *,
    start: Mapping[str, float] | None = None,
    start_speeds: Mapping[str, float] | None = None,
    end_speeds: Mapping[str, float] | None = None,
    periodic: bool = False,
    reach: Mapping[str, Any] | None = None,
    via: Mapping[str, float] | None = None,
    locked: Sequence[str] = (),
    sole: bool | ArrayLike = False,
    friction: float | None = None,
    braking: Braking = "paid",
    efficiency: float = 0.7,
    reserve: float = 0.01,
    intervals: int = 20,
    degree: Literal[3, 5] = 3,
    progress: Callable[[int, float], object] = lambda iterations, energy: None,
) -> OptimalMotion:
    """Find the motion of least energy from one pose to another, in the scenario's duration.

    The energy is the battery figure of `analyze` for one run, in J, plus the heat in each motor that has a torque-speed
    line. The motion keeps within the joints' position, speed and effort limits and the motors' lines. The optimum is
    local: another `via` can lead to a better one. Collisions are not avoided.

    Args:
        scenario: A robot from `load` with a fixed base. If it has a controller, that must drive every joint that is
            not locked, and its effort and speed limits apply.
        end: The final position of joints by name, in rad or m. The others return to their start or, with `reach`, end
            where it is cheapest. With neither `end` nor `reach`, it is where the scenario's own gait ends.
        start: The first position of joints by name. The others start as in the scenario.
        start_speeds: The first speed of joints by name, in rad/s or m/s. The others start at rest.
        end_speeds: The same for the end.
        periodic: Leaves the speeds at both ends to the optimiser, but they must repeat. With `reach`, its point has the
            same velocity at both ends, along the line from its start to its target. Otherwise each joint has the same
            speed. Any mechanical energy that the robot ends short of is charged as the drives' work.
        reach: A point of a link that is to end on a target: `{"link": name, "target": [x, y, z]}` in m and world axes,
            with the point as "xyz" in the link's frame if it is not the origin.
        via: Positions of joints by name, near which the first guess passes halfway. They do not bind the result.
        locked: Joints that their drives hold at the start. Their effort limits and their heat still count.
        sole: Keeps the base from tipping, lifting, sliding and twisting, as if it were not bolted down. It is the
            corners [x, y, z] of a flat polygon in the root link's frame, or True for where the base's collision shapes
            lie on the ground.
        friction: The coefficient of friction under the sole. By default it is that between the base and the ground.
        braking: Whether work that a drive absorbs is "paid" for as well, "free", or "recovered".
        efficiency: The share of the energy that gets from the battery to a drive, or back, in (0, 1].
        reserve: The share of each limit on speed, effort, voltage and the sole to leave unused, from 0 to 0.9.
        intervals: The number of equal pieces of the spline, from 2 to 200.
        degree: The spline's degree. With 3 the efforts jump from and to rest; with 5 they are continuous,
            provided that both ends are at rest.
        progress: A function that is called after each refinement, with the iterations so far and the energy.

    Returns:
        The motion as a scenario, with its energy and its margin to each limit.

    Raises:
        InputError: An argument is wrong, a pose is outside the joints' ranges, or the target is out of reach.
        TheoryError: The scenario has a free base, loops, passive joints, obstacles or something else that the
            optimiser does not model. The message names it.
        SimulationError: No motion within the limits was found. The message names the limits in conflict.
    """
    arguments: dict[str, Any] = {"end": end, "reach": reach, "locked": locked, "periodic": periodic}
    by_joint = {"start": start, "via": via, "start_speeds": start_speeds, "end_speeds": end_speeds}
    arguments |= {name: {} if given is None else given for name, given in by_joint.items()}
    arguments |= {"friction": friction, "braking": braking, "efficiency": efficiency, "reserve": reserve}
    task = motion_task(require_scenario(scenario), sole, arguments | {"intervals": intervals, "degree": degree})
    found = _search(task, progress)
    result = _with_motion(task, found)
    return OptimalMotion(
        result, found.energy, found.heat, found.restoring, found.margins, found.iterations, task, found
    )


def _search(task: MotionTask, progress: Callable[[int, float], object] = lambda *_: None) -> FoundMotion:
    with threadpool_limits(1):
        return MotionSearch(task).run(progress)


def _with_motion(task: MotionTask, found: FoundMotion) -> Scenario:
    """Return the scenario that prescribes the motion, with the limits of the original controller."""
    scenario = task.scenario
    robot = scenario.robot
    controller: dict[str, Any] = {"kind": "spline", "degree": task.options.degree, "joints": robot.independent}
    controller |= controller_limits(scenario, robot.independent)
    controller["ends"] = "rest" if task.rests.all() else "moving"
    controller["times"] = np.linspace(0, scenario.duration, len(found.points))
    controller["points"] = found.points
    keys = {"controller": controller, "start.joints": None, "start.joint_speeds": None, "engine.record_every": None}
    moving = load(scenario, keys | {"description": "A motion of least energy", "start.impulse": False})
    fine_step = scenario.duration / task.options.intervals / _STEPS_IN_AN_INTERVAL
    step = min(scenario.settings.engine.time_step, fine_step, stable_step(moving) / 2)
    return load(moving, {"engine.time_step": step})
